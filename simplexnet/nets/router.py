"""The Locator's search as a graph of tensor operators with no loop, which every format and device can run.

It reads the Locator's own grids and tree. Each stage works only on the points that the stages before it
left unresolved. Points are columns, (D, N), so that every operator runs along the batch.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from simplexnet._base.checks import Floats
from simplexnet.geometry.grid_layout import node_parts
from simplexnet.geometry.locator import Locator
from simplexnet.geometry.search_kernels import SLACK
from simplexnet.geometry.tree_kernels import FAN
from simplexnet.nets import float32
from simplexnet.nets.network import add_constant
from simplexnet.nets.projection import Projection
from simplexnet.nets.ragged import expand, indices, lowest, winners

# The first few candidates of a list are tested one at a time; the rest of it, all at once.
SINGLE_TESTS = 3


class _Limits(NamedTuple):
    """The thresholds of one precision. They are tensors, since ONNX would round Python floats to float32."""

    least_weight: Any
    rounding: Any  # squared, as are the next two
    pad: Any
    reach: Any


class _Test(NamedTuple):
    """Points against one cell each."""

    weights: list[Tensor]  # d + 1 of (N,)
    least: Tensor
    off_plane: Tensor | None  # squared; None for cells that fill their space
    height: Tensor


class Router(nn.Module):
    """Sends points (N, D) to their cells (N,), with the weights (N, d + 1) and whether a cell was in reach (N,)."""

    frames: Tensor
    numbering: Tensor
    starts: Tensor
    entries: Tensor
    charts: Tensor
    boxes: Tensor
    branches: Tensor
    points: Tensor
    cells: Tensor
    surroundings: Tensor
    limits: Tensor

    def __init__(self, locator: Locator, reach: float, dtype: torch.dtype) -> None:
        super().__init__()
        K, grid, tree = locator.complex, locator.grid, locator.tree
        self.dim, self.ambient = K.dim, K.ambient_dim
        self.grid_depth, self.tree_depth = grid.depth, tree.depth
        self.wide = reach > locator.tolerance
        self.first_cell = int(locator.usable.argmax())
        origins, axes, last, strides, firsts = node_parts(grid.nodes, self.ambient)
        pad, coarse = min(grid.pad, locator.tolerance), float32.rounding(locator)
        lower, upper = locator.bounds
        middle = K.points[K.cells[self.first_cell]].mean(axis=0)
        constants = {
            "frames": np.hstack([origins, axes.reshape(len(axes), -1), last]),
            "numbering": np.column_stack([strides, firsts]).astype(np.int32),
            "starts": grid.starts,
            "entries": np.pad(grid.entries, (0, SINGLE_TESTS), "edge"),
            "charts": np.where(locator.usable[:, None], locator.charts.rows, 0),
            "boxes": np.hstack([tree.boxes, _anchors(locator)]) if self.wide else tree.boxes,
            "branches": tree.children.ravel(),
            "points": K.points,
            "cells": K.cells.astype(np.int32),
            "surroundings": np.array([(lower + upper) / 2, upper - lower + 2 * (reach + coarse), middle])[..., None],
            "limits": [
                _Limits(-SLACK, locator.rounding**2, pad**2, reach**2),
                _Limits(-float32.SLACK, coarse**2, pad**2, max(reach, coarse) ** 2),
            ],
        }
        for name, array in constants.items():
            add_constant(self, name, array, dtype)
        self.projection = Projection(self.dim, dtype)

    def forward(self, points: Tensor) -> tuple[Tensor, list[Tensor], Tensor]:
        limits = _Limits(*self.limits[0 if points.dtype == torch.float64 else 1].split(1))
        # Far and non-finite points are swapped for one inside, so that no later operator meets a NaN.
        centre, extent, inside = self.surroundings.unbind()
        near = ((points.T - centre).abs() <= extent).all(dim=0)
        x = torch.where(near, points.T, inside)
        bins = self._bins(x.detach(), None, self.grid_depth)
        cell = self._search(x.detach(), bins, self.starts.index_select(0, bins), SINGLE_TESTS, limits)

        missed = indices(cell < 0)
        owner, closest, closest_weights = self._closest(x.index_select(1, missed), limits)
        rows = missed.index_select(0, owner)
        cell = cell.scatter(0, rows, closest)
        found, cell = near & (cell >= 0), cell.clamp(min=self.first_cell)
        pairs = zip(self._test(x, cell).weights, closest_weights.unbind(), strict=True)
        return cell, [weight.scatter(0, rows, better) for weight, better in pairs], found

    def _bins(self, x: Tensor, node: Tensor | None, depth: int) -> Tensor:
        """The bin of each point in its node's grid, or in the grids below that."""
        frame = (self.frames[:1] if node is None else self.frames.index_select(0, node)).T
        numbering = (self.numbering[:1] if node is None else self.numbering.index_select(0, node)).T
        origin, axes, last = frame.split([self.ambient, self.ambient**2, self.ambient])
        index = torch.minimum(self._along(axes, x - origin).clamp(min=0), last).to(torch.int32)
        bins = (index * numbering[:-1]).sum(dim=0, dtype=torch.int32) + numbering[-1]
        if depth == 0:
            return bins
        entry = self.entries.index_select(0, self.starts.index_select(0, bins))
        deeper = indices(entry < 0)
        below = self._bins(x.index_select(1, deeper), -1 - entry.index_select(0, deeper), depth - 1)
        return bins.scatter(0, deeper, below)

    def _along(self, axes: Tensor, offsets: Tensor) -> Tensor:
        """(D, N) the products of each point's D axes, (D * D, N), with its offset."""
        return (axes.reshape(self.ambient, self.ambient, axes.shape[1]) * offsets).sum(dim=1)

    def _test(self, x: Tensor, cell: Tensor) -> _Test:
        """What `chart_kernels.weigh` computes."""
        dim, ambient = self.dim, self.ambient
        chart = self.charts.index_select(0, cell).T
        corner, axes, rest = chart.split([ambient, ambient**2, dim * (dim - 1) // 2 + 1])
        along, (*couplings, height) = list(self._along(axes, x - corner).unbind()), rest.unbind()
        weights, normals = along[:dim], along[dim:]
        for j in reversed(range(dim)):
            for i in range(j):
                weights[i] = weights[i] - couplings[j * (j - 1) // 2 + i] * weights[j]
        weights.insert(0, 1 - sum(weights[1:], weights[0]) if weights else torch.ones_like(height))
        off_plane = sum((n * n for n in normals[1:]), normals[0] * normals[0]) if normals else None
        least = weights[0]
        for weight in weights[1:]:
            least = torch.minimum(least, weight)
        return _Test(weights, least, off_plane, height)

    def _misses(self, test: _Test, limits: _Limits) -> Tensor:
        beside = test.least < limits.least_weight
        return beside if test.off_plane is None else beside | (test.off_plane > limits.rounding)

    def _gap(self, test: _Test) -> Tensor:
        """What `chart_kernels.squared_gap` computes."""
        beyond = test.least.clamp(max=0) * test.height
        return beyond * beyond if test.off_plane is None else beyond * beyond + test.off_plane

    def _search(self, x: Tensor, bins: Tensor, cursor: Tensor, singles: int, limits: _Limits) -> Tensor:
        """The first cell from `cursor` on that contains each point, or -1."""
        if singles == 0:
            return self._scan(x, bins, cursor, limits)
        # Reading past the end of a short list tests a neighbour's cell, which does no harm.
        cell = self.entries.index_select(0, cursor).clamp(min=self.first_cell)
        left = indices(self._misses(self._test(x, cell), limits))
        rest = x.index_select(1, left), bins.index_select(0, left), cursor.index_select(0, left) + 1
        return cell.scatter(0, left, self._search(*rest, singles - 1, limits))

    def _scan(self, x: Tensor, bins: Tensor, cursor: Tensor, limits: _Limits) -> Tensor:
        """`_search` through the rest of each list at once; on a surface, `search_kernels._settle` too."""
        embedded = self.dim < self.ambient
        start = self.starts.index_select(0, bins) if embedded else cursor
        owner, place = expand((self.starts.index_select(0, bins + 1) - start).clamp(min=0).long())
        cell = self.entries.index_select(0, start.index_select(0, owner) + place.int()).clamp(min=self.first_cell)
        test = self._test(x.index_select(1, owner), cell)
        misses = self._misses(test, limits)
        if embedded:
            score = torch.where(misses, self._gap(test), -1)
            cell = torch.where(test.least < limits.least_weight, -1, cell)
        else:
            score = misses.to(x.dtype)
        ceiling = torch.zeros_like(x[0]) + (limits.pad if embedded else 0)
        hopeful = indices(score <= (limits.pad if embedded else 0))
        best = hopeful.index_select(0, winners(score.index_select(0, hopeful), owner.index_select(0, hopeful), ceiling))
        return torch.full_like(bins, -1).scatter(0, owner.index_select(0, best), cell.index_select(0, best))

    def _closest(self, x: Tensor, limits: _Limits) -> tuple[Tensor, Tensor, Tensor]:
        """The points with a cell in reach, their closest cells, and the weights there, (d + 1, M)."""
        reach = torch.zeros_like(x[0]).detach() + limits.reach
        owner, cell = self._descend(x.detach().T, reach)
        test = self._test(x.detach().index_select(1, owner), cell)
        bound = reach.index_select(0, owner)
        if self.wide:  # Clamped weights give a point of the cell, and so a bound that few cells pass.
            clamped = torch.stack(test.weights, dim=1).clamp(min=0)[..., None]
            offset = (clamped * self._corners(x.detach(), owner, cell)).sum(dim=1) / clamped.sum(dim=1)
            bound = lowest((offset * offset).sum(dim=1), owner, reach)
        kept = indices(self._gap(test) <= 1.0625 * bound + 32 * limits.rounding)
        owner, cell = owner.index_select(0, kept), cell.index_select(0, kept)
        weights, gap = self.projection(self._corners(x, owner, cell))
        best = winners(gap.detach(), owner, reach)
        return owner.index_select(0, best), cell.index_select(0, best), weights.index_select(0, best).T

    def _corners(self, x: Tensor, owner: Tensor, cell: Tensor) -> Tensor:
        """(P, d + 1, D) the corners of each cell, measured from its owner."""
        return self.points[self.cells.index_select(0, cell).long()] - x.T.index_select(0, owner)[:, None]

    def _descend(self, points: Tensor, bound: Tensor) -> tuple[Tensor, Tensor]:
        """The pairs (point, cell) that the tree's boxes cannot rule out, a level at a time."""
        owner = torch.ones_like(bound, dtype=torch.int64).cumsum(0) - 1
        node = torch.zeros_like(owner)
        for _ in range(self.tree_depth):
            point = points.index_select(0, owner)[..., None]
            lower, upper, *anchors = self.boxes.index_select(0, node).split(self.ambient, dim=1)
            beyond = point - torch.minimum(torch.maximum(point, lower), upper)
            for anchor in anchors:
                way = anchor - point
                bound = bound.scatter_reduce(0, owner, (way * way).sum(dim=1).amin(dim=1), "amin")
            pair, child = ((beyond * beyond).sum(dim=1) <= bound.index_select(0, owner)[:, None]).nonzero().unbind(1)
            owner = owner.index_select(0, pair)
            node = self.branches.index_select(0, node.index_select(0, pair) * FAN + child)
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
