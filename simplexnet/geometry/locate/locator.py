"""Where points are in a complex."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.arrays import read_only
from simplexnet._base.checks import Array, Floats, Ints, real_array
from simplexnet._base.errors import InputError, LimitError
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.charts import Charts, build_charts
from simplexnet.geometry.locate import search_kernels, tree_kernels
from simplexnet.geometry.locate.grid import MAX_CELLS, Grid, build_grid
from simplexnet.geometry.locate.tree import Tree, build_tree
from simplexnet.geometry.rounding import default_tolerance, float_rounding
from simplexnet.topology.complex import Complex

if TYPE_CHECKING:
    from scipy import sparse

BLOCK = 1 << 14  # points a call of a kernel: their working arrays stay in the cache
MAX_DIM = 12
MAX_AMBIENT_DIM = 64


class Location(NamedTuple):
    """Places in a complex."""

    cell: Ints  # (...,) -1 for a point outside
    weights: Floats  # (..., d + 1) barycentric, in the order of the cell's corners; NaN outside
    distance: Floats  # (...,) to the complex; NaN for a point that is not finite


class Locator:
    """The spatial index of a complex's cells: `Locator(K)(x)` is the `Location` of each point.

    A cell that contains the point wins; failing that, the closest within `tolerance`. Cells of zero
    measure never answer. Each part of the index is built when a query first needs it.

    Parameters
    ----------
    K
        A complex with points. Only its cells of top dimension are indexed.
    tolerance
        How far from the cells a point still counts as inside. By default 1e-6 of the diagonal, and
        never less than the rounding of the coordinates.
    thorough
        Above 300,000 cells, spend several times as long on the index, for quicker queries.
    """

    def __init__(self, K: Complex, tolerance: float | None = None, thorough: bool = False) -> None:
        if not isinstance(K, Complex):
            raise InputError(f"expected a Complex, not {type(K).__name__}")
        if tolerance is not None and not (isinstance(tolerance, int | float | np.number) and 0 <= tolerance < np.inf):
            raise InputError(f"tolerance must be a distance of zero or more, not {tolerance!r}")
        if len(K.cells) > MAX_CELLS or K.dim > MAX_DIM or K.ambient_dim > MAX_AMBIENT_DIM:
            raise LimitError(
                f"cannot index {K}: the limits are {MAX_CELLS:,} cells, "
                f"of dimension {MAX_DIM}, in {MAX_AMBIENT_DIM} coordinates"
            )
        self.complex = K
        self.given_tolerance, self.thorough = tolerance, thorough
        self._ambient = K.ambient_dim

    @classmethod
    def of(cls, K: Complex) -> Locator:
        """The locator with the default tolerance that every map on `K` shares."""
        locator = cls(K)
        return vars(K).setdefault("_locator", locator)

    def __reduce__(self) -> tuple[Any, ...]:
        return Locator, (self.complex, self.given_tolerance, self.thorough)

    def __call__(self, x: ArrayLike) -> Location:
        """Locate points of shape (..., D)."""
        found = self.closest(x)
        outside = found.distance > self.tolerance
        found.cell[outside], found.weights[outside] = -1, np.nan
        return found

    def closest(self, x: ArrayLike, reach: float = np.inf) -> Location:
        """The closest point of the complex to each of `x`. Beyond `reach` the cell is -1 and the rest NaN."""
        rows, shape = self.as_rows(x)
        found = Location(
            np.empty(len(rows), np.int64), np.empty((len(rows), self.complex.dim + 1)), np.empty(len(rows))
        )

        def keep(start: int, stop: int, _: Floats, part: Location) -> None:
            for whole, piece in zip(found, part, strict=True):
                whole[start:stop] = piece

        if self.scan(rows, float(reach), keep):
            found.weights[found.cell < 0] = np.nan
        return Location._make(array.reshape(shape + array.shape[1:]) for array in found)

    def overlapping(self, lower: ArrayLike, upper: ArrayLike, within: ArrayLike = 0.0) -> tuple[Ints, Ints]:
        """The pairs (box, cell) in which the cell's bounding box comes `within` (q,) of one of the boxes (q, D)."""
        lows, highs = (self._block(self.as_rows(corner)[0]) for corner in (lower, upper))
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

    def as_rows(self, x: ArrayLike) -> tuple[Array, tuple[int, ...]]:
        """Points as rows, without a copy, and the shape of their batch."""
        array = real_array(x, "points")
        if self._ambient == 1 and array.ndim < 2:
            array = array[..., None]
        columns = array.shape[-1] if array.ndim else 0
        if columns != self._ambient and (columns, self._ambient) != (3, 2):
            raise InputError(f"points must have shape (..., {self._ambient}), not {array.shape}")
        return array.reshape(-1, columns), array.shape[:-1]

    def scan(self, rows: Array, reach: float, use: Callable[[int, int, Floats, Location], None]) -> int:
        """Call `use(start, stop, points, location)` on blocks of `rows`, on every core.

        Returns the number of points with no cell within `reach`. Their cell is -1, their weights undefined.
        """
        index = self._index

        def block(start: int, stop: int) -> int:
            x, count = self._block(rows[start:stop]), stop - start
            found = np.empty(count, np.int64), np.empty((count, len(index[-2]))), np.empty(count)
            missed = search_kernels.search(*index, x, *found)
            if missed:
                K, (boxes, children, _) = self.complex, self.tree
                mesh = K.points, K.cells, self.charts.rows
                missed = tree_kernels.closest(boxes, children, *mesh, reach, *index[-2:], x, *found)
            use(start, stop, x, Location(*found))
            return missed

        return sum(run_blocks(block, len(rows), BLOCK))

    def _block(self, rows: Array) -> Floats:
        """Rows in the one array type that the kernels are compiled for."""
        if rows.shape[1] != self._ambient:
            if (np.abs(rows[:, 2]) > self.tolerance).any():
                raise InputError(
                    "the mesh is planar, so a third coordinate must be zero; load it with dim=3 for a surface"
                )
            rows = np.where(np.isnan(rows[:, 2:]), np.nan, rows[:, :2])
        return read_only(rows, np.float64)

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

    @cached_property
    def bounds(self) -> Floats:
        """(2, D) the lower and upper corner of the box round the cells."""
        used = np.zeros(self.complex.n_vertices, dtype=bool)
        used[self.complex.cells] = True
        if not used.any():
            raise InputError("the complex has no cells")
        columns = self.complex.points.T if used.all() else self.complex.points[used].T
        return np.array([[column.min() for column in columns], [column.max() for column in columns]])

    @cached_property
    def rounding(self) -> float:
        """A distance that float64 cannot tell from zero at these coordinates."""
        return float_rounding(self.bounds)

    @cached_property
    def tolerance(self) -> float:
        """How far from the cells a point counts as inside."""
        if self.given_tolerance is not None:
            return max(float(self.given_tolerance), self.rounding)
        K = self.complex
        return default_tolerance(self.bounds, K.points[K.cells[:: 1 + len(K.cells) // 512]])


def interpolation_matrix(K: Complex, cell: Ints, weights: Floats) -> sparse.csr_array:
    """The sparse (N, n) matrix that takes values at the vertices of `K` to values at N places in it."""
    from scipy import sparse

    starts = np.arange(0, weights.size + 1, weights.shape[1])
    return sparse.csr_array((weights.flatten(), K.cells[cell].ravel(), starts), (len(cell), K.n_vertices))


def _spread(mask: Array) -> Ints:
    """About a thousand of the indices where `mask` holds."""
    indices = np.flatnonzero(mask)
    return indices[:: 1 + len(indices) // 1024]
