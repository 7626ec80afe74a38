"""What all pictures share: colours, and users' words as plain text."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.lines import Line2D

from simplexnet._base.checks import Array, Floats

INK, PALE, ACCENT, SECOND = "#23303d", "#b4cde6", "#d9541e", "#2f7ab8"
MISSING = "#c8c8c8"  # where a colour has no value
SIGNED = "RdYlBu_r"  # the colour map of a field that has both signs
GROUPS = 20  # as many as have colours of their own
INSIDE_OUT = "#ff00c8"  # in none of the colour maps

# Keywords for any text of the user's, or matplotlib would read "$5 to $6" as mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def label(text: Any, longest: int = 80) -> str:
    """`text` on one line, without control codes, and cut short if it would crowd the picture out."""
    shown = "".join(c if c.isprintable() else " " for c in str(text)[: longest + 1])
    return shown if len(shown) <= longest else shown[: longest - 1] + "…"


def group_colors(count: int) -> Floats:
    """(count, 4) colours that tell groups apart, the strong ones first."""
    return colormaps["tab20"](np.resize(np.r_[0:GROUPS:2, 1:GROUPS:2], count))


def name_groups(ax: Any, names: Array, colors: Floats) -> None:
    """A legend beside the axes, unless there are so many groups that colours repeat."""
    if len(names) <= GROUPS:
        keys = [Line2D([], [], linestyle="", marker="o", color=color) for color in colors]
        legend = ax.legend(keys, [" "] * len(names), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set(text=label(name, 30), **LITERAL)
