"""The first hidden layer of the paper's network, with the gate that passes one cell."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from simplexnet._base.checks import Array, Floats
from simplexnet.geometry.locate.index import Index, parts_of
from simplexnet.nets import float32
from simplexnet.nets.graph.operators import Constants, pick
from simplexnet.nets.graph.projection import Projection
from simplexnet.nets.graph.ragged import indices, put
from simplexnet.nets.graph.tracing import tracing

# A graph cannot loop over its batch, so it takes the cells in blocks, and holds the neurons of one at a time.
BLOCKS, SMALLEST_BLOCK = 32, 256
FARTHEST = {torch.float64: 1e6, torch.float32: 1e2}  # diagonals from the domain, past which rounding hides the closest
BLUR = {torch.float64: 1e-7, torch.float32: 2e-3}  # the relative error of a distance that is computed from squares


def gate_reach(index: Index, reach: float, dtype: torch.dtype) -> tuple[float, float]:
    """The rounding of a point in this precision, and how far from the domain a point then has a cell."""
    rounding = index.rounding if dtype == torch.float64 else float32.rounding(index.bounds)
    extent = float(np.linalg.norm(np.ptp(index.bounds, axis=0)))
    return rounding, max(rounding, min(reach, extent * FARTHEST[dtype]))


class CellGate:
    """Computes every cell's barycentric coordinates, and passes those of the first of the closest cells.

    The coordinates rule out nearly all cells. For the few that remain, the closest point is solved from the
    corners, which keeps the digits that an inverse matrix loses in a sliver. A free beam or shell counts as a cell
    that repeats a corner, and its spare coordinates are zero.

    Attributes
    ----------
    weight, bias
        (n + 1, k, D) and (n + 1, k): the coordinates, as affine functions of `x - centre`.
    wide
        Whether points beyond the tolerance have a cell too.
    """

    def __init__(self, index: Index, reach: float, constants: Constants) -> None:
        K, centre = index.complex, index.bounds.mean(axis=0)
        weight, normals, usable = _slopes(index)
        self.wide, self.embedded, self.count = reach == np.inf, normals.size > 0, len(usable)
        self.spare_cell, self.block = int(usable.argmax()), max(SMALLEST_BLOCK, math.ceil(len(usable) / BLOCKS))
        corners = K.points[index.nodes] - centre
        bias = np.eye(K.dim + 1)[0] - np.einsum("kid,kd->ki", weight, corners[:, 0])
        # A flat cell gets the coordinates -1 and an endless height, so that it is far from every point.
        steepest = np.linalg.norm(weight, axis=2).max(axis=1)
        self.heights = constants(np.divide(1, steepest, out=np.where(usable, 0, np.inf), where=steepest > 0))
        self.weight, self.bias = constants(weight.transpose(1, 0, 2)), constants(np.where(usable, bias.T, -1.0))
        self.normals = constants(normals.transpose(1, 0, 2))
        self.levels = constants(-np.einsum("kid,kd->ik", normals, corners[:, 0]))
        middles = np.where(usable[:, None], corners.mean(axis=1), corners[self.spare_cell, 0])
        self.middles = constants(middles)
        self.radii = constants(np.linalg.norm(corners - middles[:, None], axis=2).max(axis=1))
        self.centre, self.points, self.cells = constants(centre), constants(K.points.T), constants(index.nodes.T)
        self.spare_point = constants(K.points[index.nodes[self.spare_cell, 0]])
        limits = *gate_reach(index, reach, constants.dtype), float(np.linalg.norm(np.ptp(index.bounds, axis=0)))
        self.rounding, self.reach, self.extent, self.blur = constants([*limits, BLUR[constants.dtype]]).unbind()
        self.projection = Projection(K.dim, constants)

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Each point's cell (N,), coordinates (n + 1, N), offset from it (D, N), and whether it has one (N,)."""
        # Far and non-finite points are swapped for one inside, so that no later operator meets a NaN.
        near = ((x - self.centre).abs() <= self.extent + self.reach).int().amin(dim=1) > 0
        x = torch.where(near[:, None], x, self.spare_point)
        owner, candidate = self._candidates(x.detach() - self.centre, self.reach + 16 * self.rounding)
        nothing, floor = torch.zeros_like(x[:, 0]).detach(), self.rounding * self.rounding
        corners = self._corners(pick(x.T, owner), candidate)
        best, closest, gap = self.projection.select(corners, owner, floor, nothing + self.reach * self.reach)
        rows = pick(owner, best)
        cell = put(torch.full_like(nothing, -1, dtype=torch.int64), rows, pick(candidate, best))
        found, cell = near & (cell >= 0), torch.where(cell >= 0, cell, self.spare_cell)
        weights = torch.stack([put(nothing, rows, weight) for weight in closest.unbind()])
        if not tracing():  # On a face the closest point moves only along it, but the coordinates move freely.
            slopes = (self.weight.index_select(1, cell) * (x - x.detach())).sum(dim=2)
            weights = torch.where(put(nothing, rows, gap) <= floor, weights.detach() + slopes, weights)
        return cell, weights, -(weights * self._corners(x.T, cell)).sum(dim=1), found

    def _corners(self, x: Tensor, cell: Tensor) -> Tensor:
        """(D, n + 1, N) the corners of each cell, measured from its point."""
        return torch.stack([pick(self.points, corner) - x for corner in pick(self.cells, cell).unbind()], dim=1)

    def _candidates(self, x: Tensor, bound: Tensor) -> tuple[Tensor, Tensor]:
        """The pairs (point, cell) in which the coordinates allow the cell to be the closest, within `bound`."""
        step = self.block if tracing() else self.count
        blocks = [slice(start, min(start + step, self.count)) for start in range(0, self.count, step)]
        if self.wide:  # No cell can be closest that is further than the middle of another.
            nearest = torch.stack([self._from_middles(x, block).amin(dim=1) for block in blocks]).amin(dim=0)
            bound = (nearest + self.blur * (nearest + self.extent))[:, None]
        owners, cells = [], []
        for block in blocks:
            least = _affine(x, self.weight[:, block], self.bias[:, block]).amin(dim=1)
            possible = least * self.heights[block] >= -bound
            if self.embedded:
                heights = _affine(x, self.normals[:, block], self.levels[:, block])
                possible = possible & (heights.abs().amax(dim=1) <= bound)
            if self.wide:
                possible = possible & (self._from_middles(x, block) - self.radii[block] <= bound)
            pairs, width = indices(possible.reshape(-1)), block.stop - block.start
            owners.append(pairs.div(width, rounding_mode="trunc"))
            cells.append(pairs - owners[-1] * width + block.start)
        return torch.cat(owners), torch.cat(cells)

    def _from_middles(self, x: Tensor, block: slice) -> Tensor:
        """(N, cells) distances, good to half the digits."""
        middles = self.middles[block]
        squares = x @ (-2 * middles).T + (middles * middles).sum(dim=1) + (x * x).sum(dim=1)[:, None]
        return squares.abs().sqrt()


def _slopes(index: Index) -> tuple[Floats, Floats, Array]:
    """The gradients (k, n + 1, D) of each cell's coordinates, its normals (k, c, D), and whether it is usable."""
    parts: Any = parts_of(index)
    corners, normals = index.nodes.shape[1], index.complex.ambient_dim - parts[-1].complex.dim

    def filled(rows: Floats, count: int, usable: Array) -> Floats:
        return np.pad(np.where(usable[:, None, None], rows, 0), [(0, 0), (0, count - rows.shape[1]), (0, 0)])

    every = [(part.charts, np.arange(len(part.nodes))) for part in parts]
    return (
        np.concatenate([filled(charts.gradients(cells), corners, charts.usable) for charts, cells in every]),
        np.concatenate([filled(charts.normals(cells), normals, charts.usable) for charts, cells in every]),
        np.concatenate([part.usable for part in parts]),
    )


def _affine(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """(N, rows, cells) from a (rows, cells, D) weight."""
    return (x @ weight.reshape(-1, weight.shape[2]).T + bias.reshape(-1)).reshape(-1, *bias.shape)
