"""Conforming local refinement by bisection."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.arrays import grown
from simplexnet._base.checks import Array, Floats, Ints, whole
from simplexnet._base.errors import InputError, LimitError
from simplexnet._base.jit import size
from simplexnet.geometry.subdivision import refine_kernels as kernels
from simplexnet.geometry.subdivision.refine_kernels import BY_LENGTH, END, Tables
from simplexnet.geometry.subdivision.subdivide import MAX_CELLS, Subdivision, subdivision
from simplexnet.topology.complex import Complex, made_from, with_parts

if TYPE_CHECKING:
    from scipy import sparse

_BLOCK = 1 << 16  # marked cells a kernel call, so that Ctrl-C is seen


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
    depths
        (k,) how often that cell was halved to make it.
    corners
        d + 1, as kernels take it.
    full
        Whether a round has stopped at `max_cells`.
    """

    def __init__(self, K: Complex, max_cells: int = MAX_CELLS) -> None:
        self.original = K
        self.full = False
        self.corners = size(K.dim + 1)
        self.max_cells = min(whole(max_cells, "max_cells", 1), np.iinfo(np.int32).max // (K.dim + 1))
        cells = np.concatenate([np.pad(b, [(0, 0), (0, K.dim + 1 - b.shape[1])], "edge") for b in K.blocks])
        self._n_points, self._n_cells = n, k = len(K.points), len(cells)
        self._roots = np.arange(k)
        generations, period = K.generations or (np.arange(n), n)
        self._tables = Tables(
            points=K.points.copy(),
            ends=np.full((n, 2), END),
            generations=generations.copy(),
            period=period,
            first=np.full(n, END, np.int32),
            degree=np.zeros(n, np.int32),
            cells=cells,
            following=np.empty(cells.shape, np.int32),
            depths=np.zeros(k, np.int32),
            origin=np.full(k, END),
            path=np.empty((k, 2), np.int64),
        )
        kernels.link_cells(self._tables, k, self.corners)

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

    @property
    def depths(self) -> Array:
        return self._tables.depths[: self._n_cells]

    def bisect(self, marked: Ints, edges: Ints | None = None, *, partly: bool = False) -> Cut:
        """Halve the cells in rows `marked`, and whatever others keep the complex conforming.

        `edges`, (c, 2) vertices, says where to cut each cell, and then shapes are not looked after.
        A round that would pass `max_cells` raises, or with `partly` stops there and sets `full`.
        """
        marked = np.array(marked, np.int64)
        if edges is None:  # A point has no edge.
            marked, edges = marked[self.cells[marked, 0] != self.cells[marked, -1]], np.empty((0, 2), np.int64)
        while len(marked) and not self.full:
            t, block = self._tables, marked[:_BLOCK]
            done, self._n_points, self._n_cells = kernels.bisect_cells(
                t, block, edges, self._n_points, self._n_cells, min(len(t.cells), self.max_cells), self.corners
            )
            marked, edges = marked[done:], edges[done:]
            if done < len(block):
                self._make_room()
        if self.full and not partly:
            raise LimitError(f"that needs more cells than the limit of {self.max_cells:,}; raise max_cells")
        origin = self._tables.origin[: self._n_cells]
        changed = np.flatnonzero(origin != END)
        cut = Cut(changed, origin[changed])
        origin[changed] = END
        self._roots[changed] = self._roots[cut.parents]
        return cut

    def _make_room(self) -> None:
        """Double the tables of vertices if they are full, and otherwise those of cells."""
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
        k = min(2 * len(t.cells) + 1024, self.max_cells)
        if k <= len(t.cells):
            self.full = True
            return
        self._roots = grown(self._roots, k)
        self._tables = t._replace(
            cells=grown(t.cells, k),
            following=grown(t.following, k),
            depths=grown(t.depths, k),
            origin=grown(t.origin, k),
            path=np.empty((k, 2), np.int64),
        )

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

    def transfer(self) -> sparse.csr_array:
        """The sparse (n, original vertices) matrix that interpolates vertex values."""
        from scipy import sparse

        old, shape = len(self.original.points), (self._n_points, len(self.corners))
        columns, weights = np.zeros(shape, np.int64), np.zeros(shape)
        columns[:old, 0], weights[:old, 0] = np.arange(old), 1.0
        kernels.trace_weights(self.ends, old, columns, weights)
        used = weights > 0
        starts = np.concatenate([[0], used.sum(axis=1).cumsum()])
        return sparse.csr_array((weights[used], columns[used], starts), shape=(self._n_points, old))

    def subdivision(self) -> Subdivision:
        """The refined complex with the original's data, its cells' parents and the transfer matrix."""
        result = subdivision(self.original, self.blocks(), self.roots[self.top], self.transfer(), self.points.copy())
        return result._replace(complex=self._record(result.complex))

    def complex(self) -> Complex:
        """The refined complex, with the original's data carried over."""
        if self.original.point_data or self.original.cell_data:
            return self.subdivision().complex
        cells, *lower = self.blocks()
        return self._record(Complex.trusted(cells, self.points.copy(), lower=lower))

    def _record(self, refined: Complex) -> Complex:
        """The complex with its vertices' generations, so that a later bisection goes on from there."""
        if refined.dim <= BY_LENGTH:
            return made_from(self.original, refined)
        generations = self._tables.generations[: self._n_points].copy(), self._tables.period
        return made_from(self.original, with_parts(refined, generations=generations))


@overload
def refine(K: Complex, marked: ArrayLike, *, return_maps: Literal[False] = ..., max_cells: int = ...) -> Complex: ...
@overload
def refine(K: Complex, marked: ArrayLike, *, return_maps: Literal[True], max_cells: int = ...) -> Subdivision: ...
def refine(
    K: Complex, marked: ArrayLike, *, return_maps: bool = False, max_cells: int = MAX_CELLS
) -> Complex | Subdivision:
    """Halve the marked cells, and the neighbours that must follow for the complex to conform.

    Orientation is kept, and point and cell data are carried over. Repeated calls do not wear the shapes
    down: a cell is cut at its longest edge, or from four dimensions on by Maubach's rule.

    Parameters
    ----------
    K
        A complex with points, of any dimension, pure or not, manifold or not.
    marked
        Indices into `K.cells`, or one true or false a cell.
    return_maps
        Return a `Subdivision`: the complex, each new cell's parent, and the matrix that carries vertex
        values over.
    max_cells
        A larger result is refused.
    """
    bisection = Bisection(K, max_cells)
    bisection.bisect(_indices(marked, len(K.cells)))
    return bisection.subdivision() if return_maps else bisection.complex()


def _indices(marked: ArrayLike, count: int) -> Ints:
    chosen = np.atleast_1d(marked)
    if chosen.dtype == bool and chosen.shape == (count,):
        return np.flatnonzero(chosen)
    if chosen.ndim != 1 or (chosen.size and chosen.dtype.kind not in "iu"):
        raise InputError(f"marked must be cell indices, or one true or false a cell ({count})")
    if (wrong := (chosen < 0) | (chosen >= count)).any():
        raise InputError(f"marked holds {chosen[wrong][0]}, but the cells are 0 to {count - 1}")
    return chosen.astype(np.int64)
