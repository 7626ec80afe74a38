"""The first hidden layer of the paper's network, with the gate that passes one cell."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from simplexnet.geometry.locate.locator import Locator
from simplexnet.nets import float32
from simplexnet.nets.graph.projection import Projection
from simplexnet.nets.graph.tracing import tracing
from simplexnet.nets.network import add_constant

# A graph cannot loop over its batch, so it takes the cells in blocks, and holds the neurons of one at a time.
BLOCKS, SMALLEST_BLOCK = 32, 256

# For float64 and float32:
FARTHEST = np.array([1e6, 1e2])  # diagonals from the domain, past which rounding hides which cell is closest
BLUR = np.array([1e-7, 2e-3])  # the relative error of a distance that is computed from squares


class CellGate(nn.Module):
    """Computes every cell's barycentric coordinates, and passes those of the first of the closest cells.

    The coordinates rule out nearly all cells. For the few that remain, the closest point is solved from the
    corners, which keeps the digits that an inverse matrix loses in a sliver.

    Attributes
    ----------
    weight, bias
        (n + 1, k, D) and (n + 1, k): the coordinates, as affine functions of `x - centre`.
    wide
        Whether points beyond the tolerance have a cell too.
    """

    weight: Tensor
    bias: Tensor
    centre: Tensor
    normals: Tensor
    levels: Tensor
    heights: Tensor
    middles: Tensor
    radii: Tensor
    points: Tensor
    cells: Tensor
    limits: Tensor

    def __init__(self, locator: Locator, reach: float, dtype: torch.dtype) -> None:
        super().__init__()
        K, usable, charts = locator.complex, locator.usable, locator.charts
        self.wide, self.embedded = reach == np.inf, K.dim < K.ambient_dim
        self.spare_cell = int(usable.argmax())
        centre, every = locator.bounds.mean(axis=0), np.arange(len(K.cells))
        corners = K.points[K.cells] - centre
        weight = np.where(usable[:, None, None], charts.gradients(every), 0)
        bias = np.eye(K.dim + 1)[0] - np.einsum("kid,kd->ki", weight, corners[:, 0])
        normals = np.where(usable[:, None, None], charts.normals(every), 0)
        # A flat cell gets the coordinates -1 and an endless height, so that it is far from every point.
        steepest = np.linalg.norm(weight, axis=2).max(axis=1)
        heights = np.divide(1, steepest, out=np.where(usable, 0, np.inf), where=steepest > 0)
        middles = np.where(usable[:, None], corners.mean(axis=1), corners[self.spare_cell, 0])
        rounding = np.array([locator.rounding, float32.rounding(locator)])
        extent = np.full(2, np.linalg.norm(np.ptp(locator.bounds, axis=0)))
        constants = {
            "weight": weight.transpose(1, 0, 2),
            "bias": np.where(usable, bias.T, -1.0),
            "centre": centre,
            "normals": normals.transpose(1, 0, 2),
            "levels": -np.einsum("kid,kd->ik", normals, corners[:, 0]),
            "heights": heights,
            "points": K.points,
            "cells": K.cells,
            # For float64 and float32. They are tensors, since ONNX would round Python floats to float32.
            "limits": np.column_stack([rounding, np.clip(reach, rounding, extent * FARTHEST), extent, BLUR]),
        }
        if self.wide:
            constants |= {"middles": middles, "radii": np.linalg.norm(corners - middles[:, None], axis=2).max(axis=1)}
        for name, array in constants.items():
            add_constant(self, name, array, dtype)
        self.projection = Projection(K.dim, dtype)
        self.block = max(SMALLEST_BLOCK, math.ceil(len(K.cells) / BLOCKS))
        self.count = len(K.cells)

    @property
    def reach(self) -> float:
        """How far from the domain a point has a cell."""
        return float(self._limits()[1])

    def _limits(self) -> tuple[Tensor, ...]:
        return self.limits[0 if self.limits.dtype == torch.float64 else 1].split(1)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Each point's cell (N,), coordinates (N, n + 1), offset from it (N, D), and whether it has one (N,)."""
        rounding, reach, extent, blur = self._limits()
        # Far and non-finite points are swapped for one inside, so that no later operator meets a NaN.
        near = ((x - self.centre).abs() <= extent + reach).all(dim=1)
        x = torch.where(near[:, None], x, self.points[self.cells[self.spare_cell, :1]])
        owner, cell = self._candidates(x.detach() - self.centre, reach + 16 * rounding, extent, blur)
        # One spare pair after the others is what a point with no cell gets.
        owner = torch.cat([owner, owner.new_full((1,), -1)]) + 1
        cell = torch.cat([cell, cell.new_full((1,), self.spare_cell)])
        sources = torch.cat([self.centre[None], x]).index_select(0, owner)
        corners = self.points[self.cells.index_select(0, cell)] - sources[:, None]
        weights, gap = self.projection(corners.permute(2, 1, 0))

        # Within rounding all cells tie, so that every runtime takes the same one where cells overlap.
        score = torch.maximum(gap, rounding * rounding)
        ceiling = torch.cat([reach * reach, torch.zeros_like(x[:, 0]).detach() + reach * reach])
        best = score <= ceiling.scatter_reduce(0, owner, score, "amin").index_select(0, owner)
        pairs = torch.ones_like(owner).cumsum(0) - 1
        spare = pairs[-1:]
        nobody = torch.zeros_like(ceiling, dtype=torch.int64) + spare
        pair = nobody.scatter_reduce(0, owner, torch.where(best, pairs, spare), "amin")[1:]
        cell, weights, corners, score = (t.index_select(0, pair) for t in (cell, weights.T, corners, score))

        if not tracing():  # On a face the closest point moves only along it, but the coordinates move freely.
            slopes = (self.weight.index_select(1, cell) * (x - x.detach())).sum(dim=2).T
            weights = torch.where(score[:, None] <= rounding * rounding, weights.detach() + slopes, weights)
        return cell, weights, -(weights[..., None] * corners).sum(dim=1), near & (pair < spare)

    def _candidates(self, x: Tensor, bound: Tensor, extent: Tensor, blur: Tensor) -> tuple[Tensor, Tensor]:
        """The pairs (point, cell) in which the coordinates allow the cell to be the closest, within `bound`."""
        step = self.block if tracing() else self.count
        blocks = [slice(start, start + step) for start in range(0, self.count, step)]
        if self.wide:  # No cell can be closest that is further than the middle of another.
            nearest = torch.stack([self._from_middles(x, block).amin(dim=1) for block in blocks]).amin(dim=0)
            bound = (nearest + blur * (nearest + extent))[:, None]
        pairs = []
        for block in blocks:
            least = _affine(x, self.weight[:, block], self.bias[:, block]).amin(dim=1)
            possible = least * self.heights[block] >= -bound
            if self.embedded:
                possible = possible & (
                    _affine(x, self.normals[:, block], self.levels[:, block]).abs().amax(dim=1) <= bound
                )
            if self.wide:
                possible = possible & (self._from_middles(x, block) - self.radii[block] <= bound)
            owner, cell = possible.nonzero().unbind(1)
            pairs.append((owner, cell + block.start))
        owners, cells = zip(*pairs, strict=True)
        return torch.cat(owners), torch.cat(cells)

    def _from_middles(self, x: Tensor, block: slice) -> Tensor:
        """(N, cells) distances, good to half the digits."""
        middles = self.middles[block]
        squares = (middles * middles).sum(dim=1) + (x * x).sum(dim=1, keepdim=True) - 2 * x @ middles.T
        return squares.abs().sqrt()


def _affine(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """(N, rows, cells) from a (rows, cells, D) weight."""
    return torch.addmm(bias.flatten(), x, weight.flatten(0, 1).T).reshape(x.shape[0], *bias.shape)
