"""The Locator's tree of boxes, walked a level at a time in tensor operators."""

import itertools

import numpy as np
import torch
from torch import Tensor, nn

from simplexnet._base.checks import Floats
from simplexnet.geometry.locate.locator import Locator
from simplexnet.geometry.locate.tree_kernels import FAN
from simplexnet.nets.graph.columns import Columns, total
from simplexnet.nets.graph.ragged import indices, pick
from simplexnet.nets.network import add_constant


class Descent(nn.Module):
    """Finds the pairs (point, cell) that the boxes cannot rule out.

    With `tighten`, each point's bound falls to the nearest vertex seen, which pays when the reach is wide.
    """

    branches: Tensor

    def __init__(self, locator: Locator, tighten: bool, dtype: torch.dtype) -> None:
        super().__init__()
        boxes, children, self.depth = locator.tree
        tables = np.hstack([boxes, _anchors(locator)]) if tighten else boxes
        self.boxes = Columns(tables.transpose(1, 2, 0), dtype)  # (FAN, nodes) for each coordinate of each corner
        add_constant(self, "branches", children.ravel(), dtype)

    def forward(self, x: Tensor, bound: Tensor) -> tuple[Tensor, Tensor]:
        """`x` is (D, N), and `bound` (N,) the squared distance within which each point wants its closest cell."""
        owner = torch.ones_like(bound, dtype=torch.int64).cumsum(0) - 1
        node = torch.zeros_like(owner)
        for _ in range(self.depth):
            point, tables = pick(x, owner).unbind(), self.boxes(node)
            ways = [table - coordinate for table, coordinate in zip(tables, itertools.cycle(point))]
            lower, upper, anchor = (ways[i * len(point) : (i + 1) * len(point)] for i in range(3))
            if anchor:
                bound = bound.scatter_reduce(0, owner, total(way * way for way in anchor).amin(dim=0), "amin")
            beyond = (low.clamp(min=0) - high.clamp(max=0) for low, high in zip(lower, upper, strict=True))
            hits = indices((total(way * way for way in beyond) <= pick(bound, owner)).T.flatten())
            pair = hits.div(FAN, rounding_mode="trunc")
            owner, node = pick(owner, pair), pick(self.branches, (pick(node, pair) - pair) * FAN + hits).long()
        return owner, -1 - node


def _anchors(locator: Locator) -> Floats:
    """(nodes, D, FAN) a vertex within each box of the tree; infinite for an empty slot."""
    K, (boxes, children, depth) = locator.complex, locator.tree
    occupied = np.isfinite(boxes[:, 0])
    middle = children[np.arange(len(children)), occupied.sum(axis=1) // 2]
    below = children
    for _ in range(depth - 1):
        below = np.where(below < 0, below, middle[below.clip(0)])
    return np.where(occupied[..., None], K.points[K.cells[(~below).clip(0), 0]], np.inf).mT
