"""Where points are in a complex."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.errors import InputError, LimitError
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.charts import Charts, build_charts
from simplexnet.geometry.locate import search_kernels, tree_kernels
from simplexnet.geometry.locate.grid import MAX_CELLS, Grid, build_grid
from simplexnet.geometry.locate.index import BLOCK, Index, Location, Union, as_rows, kernel_rows
from simplexnet.geometry.locate.tree import Tree, build_tree
from simplexnet.topology.complex import Complex, derived
from simplexnet.topology.subcomplexes import maximal_simplices

MAX_DIM = 12
MAX_AMBIENT_DIM = 64


class Locator(Index):
    """The spatial index of a complex's cells: `Locator(K)(x)` is the `Location` of each point.

    A cell that contains the point wins; failing that, the closest within `tolerance`. Cells of zero
    measure never answer. Each part of the index is built when a query first needs it.

    Parameters
    ----------
    K
        A complex with points. Only its cells of top dimension are indexed.
    tolerance
        How far from the cells a point still counts as inside. By default 1e-6 of the diagonal, or the
        rounding of the coordinates if that is more, and always far less than the narrowest side of a solid.
    thorough
        Above 300,000 cells, spend several times as long on the index, for quicker queries.
    """

    thorough: bool

    def __init__(self, K: Complex, tolerance: float | None = None, thorough: bool = False) -> None:
        super().__init__(K, tolerance)
        if len(K.cells) > MAX_CELLS or K.dim > MAX_DIM or K.ambient_dim > MAX_AMBIENT_DIM:
            raise LimitError(
                f"cannot index {K}: the limits are {MAX_CELLS:,} cells, "
                f"of dimension {MAX_DIM}, in {MAX_AMBIENT_DIM} coordinates"
            )
        self.nodes, self.thorough = K.cells, thorough

    @classmethod
    def of(cls, K: Complex) -> Locator:
        """The locator with the default tolerance that every map on `K` shares."""
        return derived(K, cls) if isinstance(K, Complex) else cls(K)  # The constructor refuses the rest.

    def __reduce__(self) -> tuple[Any, ...]:
        return Locator, (self.complex, self.given_tolerance, self.thorough)

    def overlapping(self, lower: ArrayLike, upper: ArrayLike, within: ArrayLike = 0.0) -> tuple[Ints, Ints]:
        """The pairs (box, cell) in which the cell's bounding box comes `within` (q,) of one of the boxes (q, D)."""
        lows, highs = (kernel_rows(as_rows(c, self._ambient)[0], self._ambient, self.tolerance) for c in (lower, upper))
        if lows.shape != highs.shape:
            raise InputError(f"lower and upper must have one shape, not {lows.shape} and {highs.shape}")
        tree, reach = self.tree, np.full(len(lows), within, np.float64)

        def block(start: int, stop: int) -> Ints:
            queries = lows[start:stop], highs[start:stop], reach[start:stop]
            total, room = 32 * (stop - start), -1
            while total > room:
                pairs = np.empty((2, room := total), np.int64)
                total = tree_kernels.overlapping(tree.boxes, tree.children, *queries, pairs)
            pairs[0, :total] += start
            return pairs[:, :total]

        box, cell = np.hstack(run_blocks(block, len(lows), BLOCK // 4))
        return box, cell

    def _search(self, x: Floats, reach: float) -> tuple[Location, int]:
        found, missed = grid_search(self, x)
        if missed:
            K, (boxes, children, _), (rows, _, *sizes) = self.complex, self.tree, self.charts
            missed = tree_kernels.closest(boxes, children, K.points, K.cells, rows, reach, *sizes, x, *found)
        return found, missed

    def _differentiate(self, x: Floats, reach: float, sliding: bool) -> tuple[Location, Floats]:
        K, (found, _) = self.complex, self._search(x, reach)
        slopes = self.charts.gradients(found.cell.clip(0))
        if sliding and (far := found.distance > self.tolerance).any():
            slopes[far] = _face_slopes(K.points[K.cells[found.cell[far]]], found.weights[far])
        slopes[found.cell < 0] = 0
        return found, slopes

    def _sample(self, count: int, rng: np.random.Generator) -> Floats:
        corners = self.complex.points[self.nodes[rng.choice(np.flatnonzero(self.usable), count)]]
        weights = rng.dirichlet(np.full(self.nodes.shape[1], 4.0), count)
        return corners[:, 0] + np.einsum("ni,nid->nd", weights, corners - corners[:, :1])

    @cached_property
    def _index(self) -> tuple[Any, ...]:
        """The leading arguments of the search kernel."""
        nodes, starts, entries, _, pad = self.grid
        rows, _, corners, space = self.charts
        return nodes, starts, entries, rows, self.rounding, min(pad, self.tolerance), corners, space

    @cached_property
    def charts(self) -> Charts:
        """Each cell's barycentric chart."""
        charts = build_charts(self.complex)
        if not charts.usable.any():
            raise InputError(f"{self.complex} has no cell of positive measure")
        return charts

    @property
    def usable(self) -> Array:
        """(k,) False for the cells of zero measure."""
        return self.charts.usable

    @cached_property
    def grid(self) -> Grid:
        """The nested grids, which answer for points in or just off the cells."""
        K, pad = self.complex, self.rounding
        if 0 < K.dim < K.ambient_dim:
            # Padding a surface lets its lists answer for rounded points, but must not swamp its small cells.
            corners = K.points[K.cells[_spread(self.usable)]]
            small = np.abs(corners[:, 1:] - corners[:, :1]).max(axis=(1, 2)).min()
            pad = max(pad, min(self.tolerance, small / 8))
        return build_grid(K, self.charts, float(pad), self.thorough)

    @cached_property
    def tree(self) -> Tree:
        """The tree of boxes, which answers for all other points."""
        return build_tree(self.complex, self.usable)


def grid_search(locator: Locator, x: Floats) -> tuple[Location, int]:
    """The places that the grids alone find for a block of points, and how many they leave at cell -1."""
    index, count = locator._index, len(x)
    found = Location(np.empty(count, np.int64), np.empty((count, len(index[-2]))), np.empty(count))
    return found, search_kernels.search(*index, x, *found)


def simplex_index(K: Complex, tolerance: float | None, thorough: bool = False) -> Index:
    """The index of the cells of `K`, and of the beams and shells that stand free of them."""
    top = Locator.of(K) if tolerance is None and not thorough else Locator(K, tolerance, thorough)
    free = [Complex.trusted(block, K.points) for block in (maximal_simplices(K)[1:] if K.lower else [])]
    free = [part for part in free if part.dim > 0 and build_charts(part).usable.any()]
    return Union([top, *(Locator(part, top.tolerance) for part in free)]) if free else top


def _face_slopes(corners: Floats, weights: Floats) -> Floats:
    """(N, d + 1, D) the gradients of the weights of a closest point, which slides within its own face."""
    rows, base = np.arange(len(weights)), weights.argmax(axis=1)
    edges = (corners - corners[rows, base][:, None]) * (weights > 0)[..., None]
    slopes = np.linalg.pinv(edges, rtol=1e-14).mT
    slopes[rows, base] -= slopes.sum(axis=1)
    return slopes


def _spread(mask: Array) -> Ints:
    """About a thousand of the indices where `mask` holds."""
    indices = np.flatnonzero(mask)
    return indices[:: 1 + len(indices) // 1024]
