"""The Locator's search as a graph of tensor operators with no loop, which every format and device can run.

It reads the Locator's own grids and tree. Each stage works only on the points that the stages before it
left unresolved. Points are columns, (D, N), and so are cells, so that every operator runs along the batch.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from simplexnet.geometry.grid_layout import node_parts
from simplexnet.geometry.locator import Locator
from simplexnet.geometry.search_kernels import SLACK
from simplexnet.nets import float32
from simplexnet.nets.descent import Descent
from simplexnet.nets.network import add_constant
from simplexnet.nets.projection import Projection
from simplexnet.nets.ragged import expand, indices, lowest, pick, put, winners

# How many candidates each stage tests, up to two dimensions and beyond. The rest of a list goes all at once.
STAGES = (1, 1, 1, 2, 3), (1, 1, 1, 1, 2, 2, 3, 4, 6, 10)


class _Limits(NamedTuple):
    """The thresholds of one precision. They are tensors, since ONNX would round Python floats to float32."""

    least_weight: Tensor
    rounding: Tensor  # squared, as are the next two
    pad: Tensor
    reach: Tensor


class _Test(NamedTuple):
    """Points against one cell each."""

    weights: list[Tensor]  # d + 1 of (N,)
    least: Tensor
    off_plane: Tensor | None  # squared; None for cells that fill their space


class Router(nn.Module):
    """Sends points (N, D) to finite columns (D, N), cells (N,) and d + 1 weights (N,), and lists those out of reach."""

    origins: Tensor
    directions: Tensor
    last_bins: Tensor
    strides: Tensor
    first_bins: Tensor
    starts: Tensor
    entries: Tensor
    corners: Tensor
    axes: Tensor
    couplings: Tensor
    heights: Tensor
    points: Tensor
    cells: Tensor
    surroundings: Tensor
    steps: Tensor
    limits: Tensor

    def __init__(self, locator: Locator, reach: float, dtype: torch.dtype) -> None:
        super().__init__()
        K, grid = locator.complex, locator.grid
        self.dim, self.ambient, self.grid_depth = K.dim, K.ambient_dim, grid.depth
        self.stages, self.wide = STAGES[K.dim > 2], reach > locator.tolerance
        self.first_cell = int(locator.usable.argmax())
        self.nowhere = len(grid.entries)  # a slot whose entry is -1
        origins, directions, last, strides, firsts = node_parts(grid.nodes, self.ambient)
        charts = np.nan_to_num(locator.charts.rows.T, posinf=0, neginf=0) * locator.usable
        corners, axes, couplings, (heights,) = np.split(charts, [self.ambient, self.ambient * (self.ambient + 1), -1])
        pad, coarse = min(grid.pad, locator.tolerance), float32.rounding(locator)
        lower, upper = locator.bounds
        extent = (upper - lower + 2 * (reach + coarse)) * np.sqrt(self.ambient)
        constants = {
            "origins": origins.T,
            "directions": directions.reshape(len(origins), -1).T,
            "last_bins": last.T,
            "strides": strides.T.astype(np.int64),
            "first_bins": firsts.astype(np.int64),
            "starts": grid.starts,
            "entries": np.pad(grid.entries, (0, sum(self.stages) + 1), constant_values=-1),
            "corners": corners,
            "axes": axes,
            "couplings": couplings,
            "heights": heights,
            "points": K.points,
            "cells": K.cells.T.astype(np.int32),
            "surroundings": np.array([(lower + upper) / 2, 1 / extent, K.points[K.cells[self.first_cell]].mean(0)]),
            "steps": np.arange(max(self.stages), dtype=np.int32)[:, None],
            "limits": [
                (-SLACK, locator.rounding**2, pad**2, reach**2),
                (-float32.SLACK, coarse**2, pad**2, max(reach, coarse) ** 2),
            ],
        }
        for name, array in constants.items():
            add_constant(self, name, array, dtype)
        self.descent = Descent(locator, self.wide, dtype)
        self.projection = Projection(self.dim, dtype)

    def forward(self, points: Tensor) -> tuple[Tensor, Tensor, list[Tensor], Tensor]:
        limits = _Limits(*self.limits[0 if points.dtype == torch.float64 else 1].split(1))
        # Far and non-finite points are swapped for one inside, so that no later operator meets a NaN.
        centre, scale, inside = self.surroundings[..., None].unbind()
        x = points.T.contiguous()
        offsets = (x.detach() - centre) * scale
        far = indices(~((offsets * offsets).sum(dim=0) < 1))
        x = put(x, far, inside)
        bins = self._bins(x.detach(), None, self.grid_depth)
        slots = self._search(x.detach(), bins, pick(self.starts, bins).long(), self.stages, limits)
        cell = pick(self.entries, slots).long()

        missed = indices(cell < 0)
        owner, closest, closest_weights = self._closest(pick(x, missed), limits)
        rows = pick(missed, owner)
        cell = put(cell, rows, closest)
        lost = pick(missed, indices(pick(cell, missed) < 0))
        cell = cell.clamp(min=self.first_cell)
        pairs = zip(self._test(x, cell).weights, closest_weights.unbind(), strict=True)
        return x, cell, [put(weight, rows, better) for weight, better in pairs], torch.cat([far, lost])

    def _bins(self, x: Tensor, node: Tensor | None, depth: int) -> Tensor:
        """The bin of each point in its node's grid, or in the grids below that."""
        tables = self.origins, self.directions, self.last_bins, self.strides, self.first_bins
        origin, directions, last, strides, first = (t[..., :1] if node is None else pick(t, node) for t in tables)
        index = torch.minimum(self._along(directions, x - origin).clamp(min=0), last).long()
        bins = sum((index * strides).unbind(), first)
        if depth == 0:
            return bins
        entry = pick(self.entries, pick(self.starts, bins).long())
        deeper = indices(entry < 0)
        return put(bins, deeper, self._bins(pick(x, deeper), (-1 - pick(entry, deeper)).long(), depth - 1))

    def _along(self, axes: Tensor, offsets: Tensor) -> Tensor:
        """(D, N) the products of each point's D axes, (D * D, N), with its offset."""
        return (axes.reshape(self.ambient, self.ambient, -1) * offsets).sum(dim=1)

    def _test(self, x: Tensor, cell: Tensor) -> _Test:
        """What `chart_kernels.weigh` computes."""
        along = list(self._along(pick(self.axes, cell), x - pick(self.corners, cell)).unbind())
        weights, normals = along[: self.dim], along[self.dim :]
        for j in reversed(range(self.dim)):
            for i in range(j):
                weights[i] = weights[i] - pick(self.couplings[j * (j - 1) // 2 + i], cell) * weights[j]
        weights.insert(0, 1 - sum(weights[1:], weights[0]) if weights else torch.ones_like(along[0]))
        off_plane = sum((n * n for n in normals[1:]), normals[0] * normals[0]) if normals else None
        least = weights[0]
        for weight in weights[1:]:
            least = torch.minimum(least, weight)
        return _Test(weights, least, off_plane)

    def _misses(self, test: _Test, limits: _Limits) -> Tensor:
        beside = test.least < limits.least_weight
        return beside if test.off_plane is None else beside | (test.off_plane > limits.rounding)

    def _gap(self, test: _Test, cell: Tensor) -> Tensor:
        """What `chart_kernels.squared_gap` computes."""
        beyond = test.least.clamp(max=0) * pick(self.heights, cell)
        return beyond * beyond if test.off_plane is None else beyond * beyond + test.off_plane

    def _candidates(self, slots: Tensor) -> Tensor:
        """Reading past the end of a short list gives some other cell to test, which does no harm."""
        return pick(self.entries, slots).clamp(min=self.first_cell).long()

    def _search(self, x: Tensor, bins: Tensor, slots: Tensor, stages: tuple[int, ...], limits: _Limits) -> Tensor:
        """The first slot, from `slots` on, whose cell contains each point."""
        if not stages:
            return self._scan(x, bins, slots, limits)
        if (width := stages[0]) == 1:
            found, misses = slots, self._misses(self._test(x, self._candidates(slots)), limits)
        else:
            steps = self.steps[:width]
            test = self._test(torch.cat([x] * width, dim=1), self._candidates((slots + steps).flatten()))
            failed = self._misses(test, limits).reshape(width, -1)
            step = (failed.int() * width + steps).amin(dim=0)
            found, misses = slots + step, step >= width
        left = indices(misses)
        return put(
            found, left, self._search(pick(x, left), pick(bins, left), pick(slots, left) + width, stages[1:], limits)
        )

    def _scan(self, x: Tensor, bins: Tensor, slots: Tensor, limits: _Limits) -> Tensor:
        """`_search` through the rest of each list at once; on a surface, `search_kernels._settle` too."""
        embedded = self.dim < self.ambient
        start = pick(self.starts, bins).long() if embedded else slots
        owner, place = expand((pick(self.starts, bins + 1) - start).clamp(min=0))
        slots = pick(start, owner) + place
        cell = self._candidates(slots)
        test = self._test(pick(x, owner), cell)
        contains = (~self._misses(test, limits)).to(x.dtype)
        # A cell that contains the point scores -1. Off a surface, the others score their lower bounds.
        score = self._gap(test, cell) * (1 - contains) - contains if embedded else 1 - 2 * contains
        hopeful = indices(score <= limits.pad)
        best = pick(hopeful, winners(pick(score, hopeful), pick(owner, hopeful), torch.zeros_like(x[0]) + limits.pad))
        best = pick(best, indices(pick(test.least, best) >= limits.least_weight))
        return put(torch.full_like(bins, self.nowhere), pick(owner, best), pick(slots, best))

    def _closest(self, x: Tensor, limits: _Limits) -> tuple[Tensor, Tensor, Tensor]:
        """The points with a cell in reach, their closest cells, and the weights there, (d + 1, M)."""
        reach = torch.zeros_like(x[0]).detach() + limits.reach
        owner, cell = self.descent(x.detach().T, reach)
        test, bound = self._test(pick(x.detach(), owner), cell), pick(reach, owner)
        if self.wide:  # Clamped weights give a point of the cell, and so a bound that few cells pass.
            clamped = torch.stack(test.weights, dim=1).clamp(min=0)[..., None]
            offset = (clamped * self._corners(x.detach(), owner, cell)).sum(dim=1) / clamped.sum(dim=1)
            bound = lowest((offset * offset).sum(dim=1), owner, reach)
        kept = indices(self._gap(test, cell) <= 1.0625 * bound + 32 * limits.rounding)
        owner, cell = pick(owner, kept), pick(cell, kept)
        weights, gap = self.projection(self._corners(x, owner, cell))
        best = winners(gap.detach(), owner, reach)
        return pick(owner, best), pick(cell, best), weights.index_select(0, best).T

    def _corners(self, x: Tensor, owner: Tensor, cell: Tensor) -> Tensor:
        """(P, d + 1, D) the corners of each cell, measured from its owner."""
        return self.points[pick(self.cells, cell).T.long()] - pick(x, owner).T[:, None]
