"""The cells' barycentric charts, as `geometry/chart_kernels.py` has them, derived from the vertices in a graph."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from simplexnet.geometry.locate.locator import Locator
from simplexnet.nets.graph.operators import Constants, combined, pick, total

COARSE = 1e-11  # Where coordinates round by less than this share of every cell, sums need not start at its corner.


class Charts:
    """A chart for each of k cells, and one more for points with no cell. Every table is (k + 1,).

    Attributes
    ----------
    points
        (D, n) the vertices.
    corners
        d + 1 tables of vertex numbers.
    """

    def __init__(self, locator: Locator, points: Tensor, constants: Constants) -> None:
        K, spare = locator.complex, locator.usable.argmax()
        rows = np.r_[np.where(locator.usable, np.arange(len(K.cells)), spare), spare]
        self.points, self.dim = points, K.dim
        least_height = locator.charts.heights[locator.usable].min()
        self.coarse = np.abs(locator.bounds).max() * constants.precision < COARSE * least_height
        self.corners = [constants(column) for column in K.cells[rows].T]
        origin, *others = (pick(points, corner) for corner in self.corners)
        # A file holds only rough normals, which the same steps make exact.
        rough = np.rint(127 * locator.charts.normals(rows)).astype(np.int8).transpose(1, 2, 0)
        vectors = [*(other - origin for other in others), *(constants(v).to(points.dtype) for v in rough)]
        basis: list[Tensor] = []
        axes: list[Tensor] = []
        self.couplings: list[list[Tensor]] = []  # for each edge, the shares of the tangents before it
        for vector in vectors:
            sweeps = []
            for _ in range(2):  # A second sweep restores the orthogonality that a sliver cancels away.
                sweeps.append([(axis * vector).sum(dim=0) for axis in axes])
                vector = vector - combined(sweeps[-1], basis) if basis else vector
            square = (vector * vector).sum(dim=0)
            if len(axes) < K.dim:
                self.couplings.append([first + second for first, second in zip(*sweeps, strict=True)])
            else:
                vector = vector / square.sqrt()
            basis.append(vector)
            axes.append(vector / square if len(axes) < K.dim else vector)
        self.origin, self.matrices = list(origin.unbind()), axes
        self.axes = [list(axis.unbind()) for axis in axes]

    def offsets(self, x: list[Tensor], cell: Tensor) -> list[Tensor]:
        """The points, measured from the first corners of their cells."""
        return [coordinate - pick(origin, cell) for coordinate, origin in zip(x, self.origin, strict=True)]

    def heights(self, offsets: list[Tensor], cell: Tensor) -> list[Tensor]:
        """The D - d coordinates off each cell's plane."""
        return [combined((pick(part, cell) for part in axis), offsets) for axis in self.axes[self.dim :]]

    def weights(self, offsets: list[Tensor], cell: Tensor) -> list[Tensor]:
        """The d weights after the first."""
        along = [combined((pick(part, cell) for part in axis), offsets) for axis in self.axes[: self.dim]]
        return self._uncoupled(along, cell)

    def slopes(self, cell: Tensor) -> list[list[Tensor]]:
        """For each coordinate, the derivatives of those weights."""
        tangents = self.axes[: self.dim]
        return [self._uncoupled([pick(axis[a], cell) for axis in tangents], cell) for a in range(len(self.axes))]

    def _uncoupled(self, along: list[Tensor], cell: Tensor) -> list[Tensor]:
        for j in reversed(range(self.dim)):
            for i in range(j):
                along[i] = along[i] - pick(self.couplings[j][i], cell) * along[j]
        return along

    def around(self, x: list[Tensor], cell: Tensor) -> list[Tensor]:
        """d + 1 of (D, N): the corners of each cell, measured from its point."""
        point = torch.stack(x)
        return [pick(self.points, pick(corner, cell)) - point for corner in self.corners]

    def affine(self, values: Tensor) -> list[list[Any]]:
        """Affine maps for each cell, as a start and D slopes: the rows of (m, n) vertex values, then the heights.

        They start from zero in a `coarse` mesh, and otherwise from the cell's first corner, where a height has no
        start. The spare chart's values are NaN.
        """
        start, *others = (pick(values, corner) for corner in self.corners)
        rates: list[Tensor] = []  # along each tangent
        for other, couplings in zip(others, self.couplings, strict=True):
            rates.append(other - start - combined(couplings, rates) if rates else other - start)
        gradients = total(rate[:, None] * axis for rate, axis in zip(rates, self.matrices, strict=False))
        start = torch.cat([start[:, :-1], start[:, -1:] * torch.nan], dim=1)
        rows: list[list[Any]] = [
            [first, *slopes.unbind()] for first, slopes in zip(start.unbind(), gradients.unbind(), strict=True)
        ]
        rows += [[None, *normal] for normal in self.axes[self.dim :]]
        for row in rows if self.coarse else []:
            shift = combined(row[1:], self.origin)
            row[0] = -shift if row[0] is None else row[0] - shift
        return rows


def with_first(weights: list[Tensor], like: Tensor) -> list[Tensor]:
    """All d + 1 weights, from the d after the first."""
    return [1 - total(weights) if weights else torch.ones_like(like), *weights]
