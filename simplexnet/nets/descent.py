"""The Locator's tree of boxes, walked a level at a time in tensor operators."""

import numpy as np
import torch
from torch import Tensor, nn

from simplexnet._base.checks import Floats
from simplexnet.geometry.locator import Locator
from simplexnet.geometry.tree_kernels import FAN
from simplexnet.nets.network import add_constant
from simplexnet.nets.ragged import pick


class Descent(nn.Module):
    """Finds the pairs (point, cell) that the boxes cannot rule out.

    With `tighten`, each point's bound falls to the nearest vertex seen, which pays when the reach is wide.
    """

    boxes: Tensor
    branches: Tensor

    def __init__(self, locator: Locator, tighten: bool, dtype: torch.dtype) -> None:
        super().__init__()
        boxes, children, self.depth = locator.tree
        self.ambient = locator.complex.ambient_dim
        add_constant(self, "boxes", np.hstack([boxes, _anchors(locator)]) if tighten else boxes, dtype)
        add_constant(self, "branches", children.ravel(), dtype)

    def forward(self, points: Tensor, bound: Tensor) -> tuple[Tensor, Tensor]:
        """`points` is (N, D), and `bound` (N,) the squared distance within which each wants its closest cell."""
        owner = torch.ones_like(bound, dtype=torch.int64).cumsum(0) - 1
        node = torch.zeros_like(owner)
        for _ in range(self.depth):
            point = points.index_select(0, owner)[..., None]
            lower, upper, *anchors = self.boxes.index_select(0, node).split(self.ambient, dim=1)
            beyond = point - torch.minimum(torch.maximum(point, lower), upper)
            for anchor in anchors:
                way = anchor - point
                bound = bound.scatter_reduce(0, owner, (way * way).sum(dim=1).amin(dim=1), "amin")
            pair, child = ((beyond * beyond).sum(dim=1) <= pick(bound, owner)[:, None]).nonzero().unbind(1)
            owner, node = pick(owner, pair), pick(self.branches, pick(node, pair) * FAN + child).long()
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
