"""The closest simplex to points off the mesh. This is the one stage whose sizes depend on the data.

A stage of fixed shape would need a partition by which cell is closest. Its borders are curved, and near the middle
of a hollow one point is equally close to any number of cells, so no fixed list of candidates would do.
"""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from simplexnet._base.checks import Floats
from simplexnet.geometry.locate.locator import Locator
from simplexnet.geometry.locate.tree_kernels import FAN
from simplexnet.nets.graph.operators import Constants, combined, pick, total
from simplexnet.nets.graph.projection import Projection, distance_bounds
from simplexnet.nets.graph.ragged import indices, lowest, numbers
from simplexnet.nets.routed.charts import Charts, with_first


class Descent:
    """The Locator's tree of boxes, walked a level at a time. A point's bound falls to the nearest vertex seen."""

    def __init__(self, locator: Locator, anchors: Floats, constants: Constants) -> None:
        boxes, children, self.depth = locator.tree
        self.boxes = [constants(table) for table in np.hstack([boxes, anchors]).transpose(1, 2, 0)]  # (FAN, nodes)
        self.branches = constants(children.ravel())

    def __call__(self, x: list[Tensor], bound: Tensor) -> tuple[Tensor, Tensor]:
        """The pairs (point, cell) that the boxes cannot rule out, within each point's squared distance `bound`."""
        owner = numbers(bound)
        node = torch.zeros_like(owner)
        for _ in range(self.depth):
            point = [pick(coordinate, owner) for coordinate in x]
            ways = [pick(table, node) - coordinate for table, coordinate in zip(self.boxes, itertools.cycle(point))]
            lower, upper, anchor = (ways[i * len(x) : (i + 1) * len(x)] for i in range(3))
            bound = bound.scatter_reduce(0, owner, combined(anchor, anchor).amin(dim=0), "amin")
            beyond = [low.clamp(min=0) - high.clamp(max=0) for low, high in zip(lower, upper, strict=True)]
            hits = indices((combined(beyond, beyond) <= pick(bound, owner)).T.reshape(-1))
            pair = hits.div(FAN, rounding_mode="trunc")
            owner, node = pick(owner, pair), pick(self.branches, (pick(node, pair) - pair) * FAN + hits).long()
        return owner, (-1 - node).int()


def anchors(locator: Locator, points: Floats) -> Floats:
    """(nodes, D, FAN) for each box of the tree, the row of `points` of a cell in it; infinite for an empty slot."""
    boxes, children, depth = locator.tree
    occupied = np.isfinite(boxes[:, 0])
    middle = children[np.arange(len(children)), occupied.sum(axis=1) // 2]
    below = children
    for _ in range(depth - 1):
        below = np.where(below < 0, below, middle[below.clip(0)])
    return np.where(occupied[..., None], points[(~below).clip(0)], np.inf).mT


class Surroundings:
    """A box with a margin. Far and non-finite points must stay out of a `Descent`, whose operators may meet no NaN."""

    def __init__(self, bounds: Floats, margin: float, constants: Constants) -> None:
        self.centre = constants(bounds.mean(axis=0)).unbind()
        self.extent = constants(np.ptp(bounds, axis=0) / 2 + margin).unbind()

    def hold(self, x: Sequence[Tensor]) -> Tensor:
        """(N,) whether each point is within them."""
        axes = zip(x, self.centre, self.extent, strict=True)
        return total(((c.detach() - middle).abs() <= half).int() for c, middle, half in axes) == len(x)


class Closest:
    """Finds the closest cell within `reach`."""

    def __init__(self, locator: Locator, charts: Charts, reach: float, rounding: float, constants: Constants) -> None:
        K = locator.complex
        self.charts, self.projection = charts, Projection(K.dim, constants)
        self.descent = Descent(locator, anchors(locator, K.points[K.cells[:, 0]]), constants)
        self.reach, self.rounding = constants([max(reach, rounding) ** 2, rounding**2]).unbind()
        self.surroundings = Surroundings(locator.bounds, 2 * (reach + rounding), constants)

    def __call__(self, x: list[Tensor], guess: Tensor) -> tuple[Tensor, Tensor, list[Tensor], Tensor]:
        """The points that have a cell in reach; those cells; the d weights after the first; the squared distances.

        The nearer each point's cell `guess` is, the less is searched.
        """
        near = indices(self.surroundings.hold(x))
        x = [pick(coordinate, near) for coordinate in x]
        fixed = [coordinate.detach() for coordinate in x]
        reach = torch.zeros_like(fixed[0]) + self.reach
        bound = (1 + 2**-8) * self._bounds(fixed, pick(guess, near))[1] + 4096 * self.rounding
        owner, cell = self.descent(fixed, torch.minimum(bound, reach))
        least, most = self._bounds([pick(coordinate, owner) for coordinate in fixed], cell)
        # The margins cover the rounding of the lower bounds.
        kept = indices(least <= (1 + 2**-8) * lowest(most, owner, reach) + 4096 * self.rounding)
        owner, cell = pick(owner, kept), pick(cell, kept)
        corners = torch.stack(self.charts.around([pick(coordinate, owner) for coordinate in x], cell), dim=1)
        best, closest, gap = self.projection.select(corners, owner, self.rounding, reach)
        return pick(near, pick(owner, best)), pick(cell, best), list(closest.unbind()[1:]), gap

    def _bounds(self, x: list[Tensor], cell: Tensor) -> tuple[Tensor, Tensor]:
        weights = with_first(self.charts.weights(self.charts.offsets(x, cell), cell), x[0])
        return distance_bounds(self.charts.around(x, cell), weights)
