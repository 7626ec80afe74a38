"""What a router says of each point, whatever its cells are.

A router is called with D coordinates (N,), and finds those points in cells of one dimension.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from simplexnet.nets.graph.operators import combined, pick


class Place(NamedTuple):
    """N places in cells of w nodes. A point with no cell gets some finite place."""

    cell: Tensor  # (N,)
    nodes: list[Tensor]  # w of (N,)
    weights: list[Tensor]  # w - 1 of (N,), for the nodes after the first
    found: Tensor  # (N,) whether the point has a cell
    gap: Tensor | None  # (N,) about its squared distance from that cell, if asked for
    slopes: list[list[Tensor]]  # for each axis, the derivatives of `weights`, if asked for

    def change(self, table: Tensor, weights: list[Tensor]) -> tuple[Tensor, Tensor]:
        """An (m, n) table's column at the first node, and the others' differences from it, mixed by `weights`.

        Differences keep a constant field exact, and a large offset out of the products.
        """
        start, *others = (pick(table, node) for node in self.nodes)
        return start, combined(weights, (other - start for other in others)) if others else torch.zeros_like(start)

    def mix(self, table: Tensor) -> Tensor:
        """(m, N) an (m, n) table, interpolated."""
        return torch.add(*self.change(table, self.weights))
