"""What all pictures share: colours, and users' words as plain text."""

from typing import Any

INK, PALE, ACCENT, SECOND = "#23303d", "#b4cde6", "#d9541e", "#2f7ab8"
MISSING = "#c8c8c8"  # where a colour has no value
SIGNED = "RdYlBu_r"  # the colour map of a field that has both signs
INSIDE_OUT = "#ff00c8"  # in none of the colour maps

# Keywords for any text of the user's, or matplotlib would read "$5 to $6" as mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def label(text: Any, longest: int = 80) -> str:
    """`text` on one line, without control codes, and cut short if it would crowd the picture out."""
    shown = "".join(c if c.isprintable() else " " for c in str(text)[: longest + 1])
    return shown if len(shown) <= longest else shown[: longest - 1] + "…"
