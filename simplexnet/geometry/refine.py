"""Conforming local refinement by bisection."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Array, Floats, Ints, whole, within_limit
from simplexnet._base.errors import InputError, LimitError
from simplexnet._base.jit import size
from simplexnet.geometry import refine_kernels as kernels
from simplexnet.geometry.refine_kernels import BY_LENGTH, END, Tables
from simplexnet.topology.complex import Complex

MAX_CELLS = 50_000_000
_BLOCK = 1 << 16  # marked cells a kernel call, so that Ctrl-C is seen

# The generations of a refined complex's vertices, and their period, so that the next call goes on from there.
_LINEAGE: WeakKeyDictionary[Complex, tuple[Ints, int]] = WeakKeyDictionary()


class Cut(NamedTuple):
    """What one round of bisection made."""

    cells: Ints  # (c,) the rows of `Bisection.cells` that are new or have changed, ascending
    parents: Ints  # (c,) the row that each was part of before the round


class Bisection:
    """A complex that is refined in place, round after round, at a cost that follows the cells cut.

    Vertices keep their indices, and new ones are appended. A cell that is cut leaves one of its parts in
    its own row, and the others are appended.

    Attributes
    ----------
    original
        The complex at the start.
    points
        (n, D) coordinates: a view, valid until the next round.
    cells
        (k, d + 1) at first `original.cells`, then its `lower` simplices, which repeat their last vertex to
        fill the row: a view, valid until the next round.
    ends
        (n, 2) the edge that each added vertex halves.
    roots
        (k,) the row that each cell was part of at the start.
    """

    def __init__(self, K: Complex, max_cells: int = MAX_CELLS) -> None:
        self.original = K
        self._corners = size(K.dim + 1)
        self._max_cells = whole(max_cells, "max_cells", 1)
        cells = np.concatenate([np.pad(b, [(0, 0), (0, K.dim + 1 - b.shape[1])], "edge") for b in K.blocks])
        self._n_points, self._n_cells = n, k = len(K.points), len(cells)
        self._roots = np.arange(k)
        generations, period = _LINEAGE.get(K, (np.arange(n), n))
        self._tables = Tables(
            points=K.points.copy(),
            ends=np.full((n, 2), END),
            generations=generations.copy(),
            period=period,
            first=np.full(n, END, np.int32),
            degree=np.zeros(n, np.int32),
            cells=cells,
            following=np.empty(cells.shape, np.int32),
            origin=np.full(k, END),
            path=np.empty((k, 2), np.int64),
        )
        kernels.link_cells(self._tables, k, self._corners)

    @property
    def points(self) -> Floats:
        return self._tables.points[: self._n_points]

    @property
    def cells(self) -> Ints:
        return self._tables.cells[: self._n_cells]

    @property
    def ends(self) -> Ints:
        return self._tables.ends[: self._n_points]

    @property
    def roots(self) -> Ints:
        return self._roots[: self._n_cells]

    def bisect(self, marked: Ints) -> Cut:
        """Halve the cells in rows `marked`, and whatever others keep the complex conforming."""
        marked = np.array(marked, np.int64)
        marked = marked[self.cells[marked, 0] != self.cells[marked, -1]]  # A point has no edge.
        while len(marked):
            done, self._n_points, self._n_cells = kernels.bisect_cells(
                self._tables, marked[:_BLOCK], self._n_points, self._n_cells, self._corners
            )
            within_limit(self._n_cells, self._max_cells, "cells or more", "max_cells")
            if done < min(len(marked), _BLOCK):
                self._grow()
            marked = marked[done:]
        origin = self._tables.origin[: self._n_cells]
        changed = np.flatnonzero(origin != END)
        cut = Cut(changed, origin[changed])
        origin[changed] = END
        self._roots[changed] = self._roots[cut.parents]
        return cut

    def _grow(self) -> None:
        """Double the room for vertices if that is full, and otherwise the room for cells."""
        t = self._tables
        if self._n_points == len(t.points):
            n = 2 * len(t.points) + 1024
            self._tables = t._replace(
                points=grown(t.points, n),
                ends=grown(t.ends, n),
                generations=grown(t.generations, n),
                first=grown(t.first, n),
                degree=grown(t.degree, n),
            )
            return
        k = min(2 * len(t.cells) + 1024, np.iinfo(np.int32).max // len(self._corners))
        if k <= len(t.cells):
            raise LimitError(f"bisection holds at most {k:,} cells of this dimension")
        self._roots = grown(self._roots, k)
        self._tables = t._replace(
            cells=grown(t.cells, k),
            following=grown(t.following, k),
            origin=grown(t.origin, k),
            path=np.empty((k, 2), np.int64),
        )

    def interpolate(self, values: Floats) -> Floats:
        """(n, m) values at every vertex, from `values` at the vertices of an earlier round."""
        filled = grown(np.asarray(values, np.float64), self._n_points)
        kernels.average_ends(self.ends, filled, len(values))
        return filled

    @property
    def top(self) -> Ints:
        """The rows of `cells` that are of top dimension: the cells of `complex()`, in its order."""
        return np.flatnonzero(self.roots < len(self.original.cells))

    def blocks(self) -> list[Ints]:
        """The simplices, as one array for each of `original.blocks`."""
        if not self.original.lower:
            return [self.cells.copy()]
        starts = np.cumsum([len(block) for block in self.original.blocks])
        kinds = np.searchsorted(starts, self.roots, side="right")
        return [self.cells[kinds == i, : b.shape[1]] for i, b in enumerate(self.original.blocks)]

    def transfer(self) -> Any:
        """The sparse (n, original vertices) matrix that interpolates vertex values."""
        from scipy import sparse

        old, shape = len(self.original.points), (self._n_points, len(self._corners))
        columns, weights = np.zeros(shape, np.int64), np.zeros(shape)
        columns[:old, 0], weights[:old, 0] = np.arange(old), 1.0
        kernels.trace_weights(self.ends, old, columns, weights)
        used = weights > 0
        starts = np.concatenate([[0], used.sum(axis=1).cumsum()])
        return sparse.csr_array((weights[used], columns[used], starts), shape=(self._n_points, old))

    def complex(self) -> Complex:
        """The refined complex, with the original's data carried over."""
        cells, *lower = self.blocks()
        refined = Complex.trusted(cells, self.points.copy(), lower=lower)
        if refined.dim > BY_LENGTH:
            _LINEAGE[refined] = self._tables.generations[: self._n_points].copy(), self._tables.period
        return refined


def grown(array: Array, rows: int) -> Array:
    """A copy of `array` with zero rows added, up to `rows`."""
    larger = np.zeros((rows, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def refine(K: Complex, marked: ArrayLike, *, max_cells: int = MAX_CELLS) -> Complex:
    """Halve the marked cells, and as few others as keep the complex conforming."""
    bisection = Bisection(K, max_cells)
    bisection.bisect(_indices(marked, len(K.cells)))
    return bisection.complex()


def _indices(marked: ArrayLike, count: int) -> Ints:
    chosen = np.atleast_1d(marked)
    if chosen.dtype == bool and chosen.shape == (count,):
        return np.flatnonzero(chosen)
    if chosen.ndim != 1 or (chosen.size and chosen.dtype.kind not in "iu"):
        raise InputError(f"marked must be cell indices, or one true or false a cell ({count})")
    if (wrong := (chosen < 0) | (chosen >= count)).any():
        raise InputError(f"marked holds {chosen[wrong][0]}, but the cells are 0 to {count - 1}")
    return chosen.astype(np.int64)
