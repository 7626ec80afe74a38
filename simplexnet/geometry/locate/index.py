"""What every spatial index offers: a place for each point, as weights on the nodes of a cell."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.arrays import read_only
from simplexnet._base.checks import Array, Floats, Ints, frozen, real_array
from simplexnet._base.errors import InputError, OutsideError
from simplexnet._base.threads import run_blocks
from simplexnet._base.values import Immutable
from simplexnet.geometry.rounding import default_tolerance, float_rounding
from simplexnet.topology.complex import Complex

if TYPE_CHECKING:
    from scipy import sparse

BLOCK = 1 << 14  # points a call of a kernel: their working arrays stay in the cache


class Location(NamedTuple):
    """Places in a complex."""

    cell: Ints  # (...,) -1 for a point outside
    weights: Floats  # (..., d + 1) barycentric, in the order of the cell's corners; NaN outside
    distance: Floats  # (...,) to the complex; NaN for a point that is not finite


class Index(Immutable, ABC):
    """Finds points in the cells of `complex`. Row c of `nodes` lists the vertices that the weights in cell c mix."""

    complex: Complex
    given_tolerance: float | None
    nodes: Ints
    _ambient: int
    _block = BLOCK

    def __init__(self, K: Complex, tolerance: float | None) -> None:
        if not isinstance(K, Complex):
            raise InputError(f"expected a Complex, not {type(K).__name__}")
        if tolerance is not None and not (isinstance(tolerance, int | float | np.number) and 0 <= tolerance < np.inf):
            raise InputError(f"tolerance must be a distance of zero or more, not {tolerance!r}")
        self.complex, self.given_tolerance, self._ambient = K, tolerance, K.ambient_dim

    @abstractmethod
    def _search(self, x: Floats, reach: float) -> tuple[Location, int]:
        """The closest places to a block of points, and how many have none within `reach`."""

    @abstractmethod
    def _differentiate(self, x: Floats, reach: float, sliding: bool) -> tuple[Location, Floats]:
        """The same places, and the (N, nodes, D) gradients of their weights: zero where the cell is -1.

        With `sliding`, the place of a point outside moves only within its closest face.
        """

    @abstractmethod
    def _sample(self, count: int, rng: np.random.Generator) -> Floats:
        """(count, D) points well inside cells."""

    @property
    def _parts(self) -> Sequence[Index]:
        """The indices whose cells these are, in order. Each has cells of one dimension."""
        return (self,)

    def __call__(self, x: ArrayLike) -> Location:
        """Locate points of shape (..., D)."""
        found = self.closest(x)
        outside = found.distance > self.tolerance
        found.cell[outside], found.weights[outside] = -1, np.nan
        return found

    def closest(self, x: ArrayLike, reach: float = np.inf) -> Location:
        """The closest point of the complex to each of `x`. Beyond `reach` the cell is -1 and the rest NaN."""
        rows, shape = as_rows(x, self._ambient)
        count = len(rows)
        found = Location(np.empty(count, np.int64), np.empty((count, self.nodes.shape[1])), np.empty(count))

        def keep(start: int, stop: int, _: Floats, part: Location) -> None:
            for whole, piece in zip(found, part, strict=True):
                whole[start:stop] = piece

        if scan(self, rows, float(reach), keep):
            found.weights[found.cell < 0] = np.nan
        return Location._make(array.reshape(shape + array.shape[1:]) for array in found)

    @cached_property
    def bounds(self) -> Floats:
        """(2, D) the lower and upper corner of the box round the cells."""
        used = np.zeros(self.complex.n_vertices, dtype=bool)
        used[self.nodes] = True
        if not used.any():
            raise InputError("the complex has no cells")
        columns = self.complex.points.T if used.all() else self.complex.points[used].T
        return frozen(np.array([[column.min() for column in columns], [column.max() for column in columns]]))

    @cached_property
    def rounding(self) -> float:
        """A distance that float64 cannot tell from zero at these coordinates."""
        return float_rounding(self.bounds)

    @cached_property
    def tolerance(self) -> float:
        """How far from the cells a point counts as inside."""
        if self.given_tolerance is not None:
            return max(float(self.given_tolerance), self.rounding)
        return default_tolerance(self.complex, self.bounds)


class Union(Index):
    """The cells of several indices on the same vertices, such as solids and the beams that stand free of them.

    Of equally close cells the earliest wins. Rows of `nodes` are filled up with vertices of weight zero.
    """

    parts: tuple[Index, ...]
    firsts: Ints

    def __init__(self, parts: Sequence[Index]) -> None:
        super().__init__(parts[0].complex, parts[0].given_tolerance)
        self.parts, self.firsts = tuple(parts), np.cumsum([0, *(len(part.nodes) for part in parts)])
        width = max(part.nodes.shape[1] for part in parts)
        rows = [np.pad(part.nodes, [(0, 0), (0, width - part.nodes.shape[1])], "edge") for part in parts]
        self.nodes = frozen(np.concatenate(rows))

    @property
    def _parts(self) -> Sequence[Index]:
        return self.parts

    @property
    def tolerance(self) -> float:
        """That of the first part."""
        return self.parts[0].tolerance

    def _search(self, x: Floats, reach: float) -> tuple[Location, int]:
        found, _ = self._closest(x, lambda part, some: (part._search(some, reach)[0], None))
        return found, int((found.cell < 0).sum())

    def _differentiate(self, x: Floats, reach: float, sliding: bool) -> tuple[Location, Floats]:
        return self._closest(x, lambda part, some: part._differentiate(some, reach, sliding))

    def _closest(
        self, x: Floats, ask: Callable[[Index, Floats], tuple[Location, Floats | None]]
    ) -> tuple[Location, Floats]:
        shape = len(x), self.nodes.shape[1]
        found = Location(np.full(len(x), -1), np.zeros(shape), np.full(len(x), np.nan))
        slopes = np.zeros((*shape, x.shape[1]))
        for part, first in zip(self.parts, self.firsts, strict=False):
            rows, width = np.flatnonzero(found.distance != 0), part.nodes.shape[1]
            (cell, weights, distance), gradients = ask(part, read_only(x[rows]))
            closer = (cell >= 0) & ~(found.distance[rows] <= distance)
            rows = rows[closer]
            found.cell[rows], found.distance[rows] = first + cell[closer], distance[closer]
            found.weights[rows, :width], found.weights[rows, width:] = weights[closer], 0
            if gradients is not None:
                slopes[rows, :width], slopes[rows, width:] = gradients[closer], 0
        return found, slopes

    def _sample(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.permutation(np.vstack([part._sample(count, rng) for part in self.parts]))[:count]


def as_rows(x: ArrayLike, columns: int) -> tuple[Array, tuple[int, ...]]:
    """Points as rows, without a copy, and the shape of their batch. Planar points may have a third column."""
    array = real_array(x, "points")
    if columns == 1 and array.ndim < 2:
        array = array[..., None]
    given = array.shape[-1] if array.ndim else 0
    if given != columns and (given, columns) != (3, 2):
        raise InputError(f"points must have shape (..., {columns}), not {array.shape}")
    return array.reshape(-1, given), array.shape[:-1]


def kernel_rows(rows: Array, columns: int, tolerance: float) -> Floats:
    """Rows from `as_rows` in the one array type that the kernels are compiled for."""
    if rows.shape[1] != columns:
        if (np.abs(rows[:, 2]) > tolerance).any():
            raise InputError("the mesh is planar, so a third coordinate must be zero; load it with dim=3 for a surface")
        rows = np.where(np.isnan(rows[:, 2:]), np.nan, rows[:, :2])
    return read_only(rows, np.float64)


def scan(index: Index, rows: Array, reach: float, use: Callable[[int, int, Floats, Location], None]) -> int:
    """Call `use(start, stop, points, location)` on blocks of `rows`, on every core.

    Returns the number of points with no cell within `reach`. Their cell is -1, their weights undefined.
    """
    tolerance = index.tolerance

    def block(start: int, stop: int) -> int:
        x = kernel_rows(rows[start:stop], index._ambient, tolerance)
        found, missed = index._search(x, reach)
        use(start, stop, x, found)
        return missed

    return sum(run_blocks(block, len(rows), index._block))


def scan_slopes(
    index: Index,
    rows: Array,
    reach: float,
    use: Callable[[int, int, Floats, Location, Floats], None],
    sliding: bool = True,
) -> int:
    """`scan`, with the (N, nodes, D) gradients of the weights as a last argument."""

    def block(start: int, stop: int) -> int:
        x = kernel_rows(rows[start:stop], index._ambient, index.tolerance)
        found, slopes = index._differentiate(x, reach, sliding)
        use(start, stop, x, found, slopes)
        return int((found.cell < 0).sum())

    return sum(run_blocks(block, len(rows), index._block // 4))


def parts_of(index: Index) -> Sequence[Index]:
    """The indices of one dimension each, the highest first, whose cells make up those of `index`."""
    return index._parts


def inner_points(index: Index, count: int, seed: int = 0) -> Floats:
    """(count, D) points well inside cells, where even a map with cracks has one value."""
    return index._sample(count, np.random.default_rng(seed))


def outside_error(rows: Array, outside: Array, distance: Callable[[Array], Floats], tolerance: float) -> OutsideError:
    """The error for the `rows` marked as `outside`, of which `distance` tells how far they are from the domain."""
    first = int(outside.argmax())
    away = distance(rows[first : first + 1])[0]
    how = f"is {away:.3g} away" if np.isfinite(away) else "is not finite"
    return OutsideError(
        f"{outside.sum():,} of {len(rows):,} points lie outside the domain. The first, row {first} at "
        f"{rows[first].tolist()}, {how}, and the tolerance is {tolerance:.3g}. "
        'Raise tolerance, or set outside to "nan", "nearest" or "extend".'
    )


def interpolation_matrix(nodes: Ints, count: int, cell: Ints, weights: Floats) -> sparse.csr_array:
    """The sparse (N, count) matrix that takes values at the vertices to values at N places in rows of `nodes`."""
    from scipy import sparse

    starts = np.arange(0, weights.size + 1, weights.shape[1])
    return sparse.csr_array((weights.flatten(), nodes[cell].ravel(), starts), (len(cell), count))
