"""Where a simplicial classifier gives each class."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection

from simplexnet.plotting.style import INK, LITERAL, group_colors, label, name_groups

PIXELS = 400  # along each feature


def draw_regions(ax: Any, model: Any) -> None:
    """For one feature, each class's probability. For more, the classes over the first two, with the others held."""
    facts = model.describe()
    (lower, upper), names = model.map_.bounds, [label(name, 30) for name in facts["columns"]]
    colors, shares = group_colors(len(model.classes_)), (np.arange(PIXELS) + 0.5) / PIXELS
    ax.set_xlabel(names[0], **LITERAL)
    if len(names) == 1:
        from simplexnet.learn.simplicial.logistic import softmax  # Other pictures need not load the solvers.

        x = lower + shares[:, None] * (upper - lower)
        for probability, color in zip(softmax(model.map_(x))[0].T, colors, strict=True):
            ax.plot(x, probability, color=color)
        ax.set(ylabel="probability", ylim=(-0.02, 1.02))
    else:
        colors[:, :3] = 0.45 * colors[:, :3] + 0.55  # Pale, so that rows can be drawn on top.
        x = np.tile((lower + upper) / 2, (PIXELS, PIXELS, 1))
        x[..., :2] = lower[:2] + np.stack(np.meshgrid(shares, shares), axis=-1) * (upper - lower)[:2]
        box = lower[0], upper[0], lower[1], upper[1]
        ax.imshow(colors[model.map_(x).argmax(axis=-1)], origin="lower", extent=box, aspect="auto")
        ax.set_ylabel(names[1], **LITERAL)
    if len(names) == 2:
        boundary = model.decision_boundary()
        ax.add_collection(LineCollection(list(boundary.points[boundary.cells]), colors=INK, linewidths=1))
    elif len(names) > 2:
        held = ", ".join(f"{name} = {at:.3g}" for name, at in zip(names[2:], x[0, 0, 2:], strict=True))
        ax.set_xlabel(f"{names[0]}\n(a slice at {held})", **LITERAL)
    name_groups(ax, model.classes_, colors)
