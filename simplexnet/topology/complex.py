"""The simplicial complex: an immutable value made of arrays."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Array, Floats, Ints, finite_rows, frozen, whole
from simplexnet._base.errors import InputError
from simplexnet.topology.faces import Faces, enumerate_faces
from simplexnet.topology.measures import signed_measures
from simplexnet.topology.source import Source

if TYPE_CHECKING:
    from scipy import sparse


class Complex:
    """A simplicial complex, with or without coordinates.

    Parameters
    ----------
    cells
        (k, d + 1) vertex indices; or, for mixed sizes, vertex tuples or a list of such arrays.
    points
        (n, D) coordinates, with d <= D. Without them the complex is abstract.
    point_data, cell_data
        Named arrays with one row a vertex, or one row a cell of top dimension.

    Attributes
    ----------
    cells
        (k, d + 1) the simplices of top dimension, in the order given.
    lower
        The simplices given with fewer corners: one array a size, largest first.
    source
        For a loaded complex, how its file was split and welded.
    """

    cells: Ints
    lower: tuple[Ints, ...]
    point_data: dict[str, Array]
    cell_data: dict[str, Array]
    source: Source | None
    _points: Floats | None
    _faces: dict[int, Faces]

    def __init__(
        self,
        cells: ArrayLike | Iterable[Iterable[int]],
        points: ArrayLike | None = None,
        point_data: Mapping[str, ArrayLike] | None = None,
        cell_data: Mapping[str, ArrayLike] | None = None,
        *,
        source: Source | None = None,
    ) -> None:
        top, *lower = _blocks(cells)
        coordinates = None if points is None else finite_rows(points, "points")
        self._assign(top, coordinates, lower, {}, {}, source)
        for block in self.blocks:
            _check_simplices(block, self.n_vertices)
        if coordinates is not None and self.dim > self.ambient_dim:
            raise InputError(f"cells of dimension {self.dim} do not fit in {self.ambient_dim} coordinates")
        self.point_data.update(_fields(point_data, self.n_vertices, "vertex"))
        self.cell_data.update(_fields(cell_data, len(top), "cell"))

    @classmethod
    def trusted(
        cls,
        cells: Ints,
        points: Floats | None,
        *,
        lower: Iterable[Ints] = (),
        point_data: Mapping[str, Array] | None = None,
        cell_data: Mapping[str, Array] | None = None,
        source: Source | None = None,
    ) -> Complex:
        """Adopt C-contiguous int64 and float64 arrays that are known to be valid, with no check or copy."""
        self = cls.__new__(cls)
        self._assign(cells, points, lower, point_data or {}, cell_data or {}, source)
        return self

    def _assign(
        self,
        cells: Ints,
        points: Floats | None,
        lower: Iterable[Ints],
        point_data: Mapping[str, Array],
        cell_data: Mapping[str, Array],
        source: Source | None,
    ) -> None:
        vars(self).update(
            cells=frozen(cells),
            _points=None if points is None else frozen(points),
            lower=tuple(map(frozen, lower)),
            point_data=dict(point_data),
            cell_data=dict(cell_data),
            source=source,
            _faces={},
        )

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("a Complex is immutable: use with_points or with_data")

    def __getstate__(self) -> tuple[Any, ...]:
        return self.cells, self._points, self.lower, self.point_data, self.cell_data, self.source

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._assign(*state)

    def __repr__(self) -> str:
        space = "abstract" if self.is_abstract else f"in {self.ambient_dim}D"
        cells = f"{len(self.cells):,} cells of dimension {self.dim}"
        return f"Complex({cells}, {self.n_vertices:,} vertices, {space})"

    @property
    def is_abstract(self) -> bool:
        """Whether the complex has no coordinates."""
        return self._points is None

    @property
    def points(self) -> Floats:
        """(n, D) coordinates."""
        if self._points is None:
            raise InputError("this needs a complex with points, and this one is abstract")
        return self._points

    @property
    def dim(self) -> int:
        """The dimension of the cells."""
        return self.cells.shape[1] - 1

    @property
    def ambient_dim(self) -> int:
        """The number of coordinates of a point."""
        return self.points.shape[1]

    @property
    def blocks(self) -> tuple[Ints, ...]:
        """Every simplex that was given: `cells`, then `lower`."""
        return (self.cells, *self.lower)

    @cached_property
    def n_vertices(self) -> int:
        """The number of vertex indices, whether or not a simplex uses them."""
        if self._points is not None:
            return len(self._points)
        return max(int(block.max(initial=-1)) for block in self.blocks) + 1

    def faces(self, dim: int) -> Faces:
        """The simplices of dimension `dim`, and where the faces of each of `blocks` are among them."""
        if whole(dim, "dim") not in self._faces:
            found = enumerate_faces(self.blocks, dim)
            self._faces[dim] = Faces(frozen(found.simplices), tuple(map(frozen, found.of_blocks)))
        return self._faces[dim]

    def simplices(self, dim: int) -> Ints:
        """(f, dim + 1) the distinct simplices of one dimension: ascending rows, in lexicographic order."""
        return self.faces(dim).simplices

    @property
    def f_vector(self) -> tuple[int, ...]:
        """The number of simplices of each dimension. A vertex that no simplex uses is not counted."""
        return tuple(len(self.simplices(dim)) for dim in range(self.dim + 1))

    def boundary_matrix(self, dim: int) -> sparse.csr_array:
        """The signed incidence of `simplices(dim - 1)` (rows) and `simplices(dim)` (columns)."""
        from simplexnet.topology.hasse import boundary_matrix

        return boundary_matrix(self, dim)

    @cached_property
    def measures(self) -> Floats:
        """(k,) the length, area or volume of each cell."""
        return frozen(np.abs(signed_measures(self.points, self.cells)))

    def with_points(self, points: ArrayLike) -> Complex:
        """The same simplices and data at other coordinates."""
        moved = finite_rows(points, "points")
        if len(moved) != self.n_vertices or moved.shape[1] < self.dim:
            raise InputError(
                f"points must have {self.n_vertices} rows and at least {self.dim} columns, not {moved.shape}"
            )
        return self._changed(moved, self.point_data, self.cell_data)

    def with_data(
        self,
        point_data: Mapping[str, ArrayLike] | None = None,
        cell_data: Mapping[str, ArrayLike] | None = None,
    ) -> Complex:
        """The same complex with fields added or replaced."""
        return self._changed(
            self._points,
            self.point_data | _fields(point_data, self.n_vertices, "vertex"),
            self.cell_data | _fields(cell_data, len(self.cells), "cell"),
        )

    def _changed(self, points: Floats | None, point_data: dict[str, Array], cell_data: dict[str, Array]) -> Complex:
        return Complex.trusted(
            self.cells,
            points,
            lower=self.lower,
            point_data=point_data,
            cell_data=cell_data,
            source=self.source,
        )


def _blocks(cells: Any) -> list[Ints]:
    """The given simplices as one int64 array a size, largest first."""
    try:
        if hasattr(cells, "shape") and np.asarray(cells).dtype != object:
            blocks = [np.asarray(cells)]
        elif isinstance(cells, list | tuple) and all(getattr(block, "ndim", 0) == 2 for block in cells):
            by_size = sorted(map(np.asarray, cells), key=lambda block: -block.shape[1])
            blocks = [np.vstack([*alike]) for _, alike in itertools.groupby(by_size, lambda block: block.shape[1])]
        else:
            rows = sorted(map(tuple, cells), key=len, reverse=True)
            blocks = [np.array([*alike]) for _, alike in itertools.groupby(rows, key=len)]
    except (TypeError, ValueError) as error:
        raise InputError(f"cells must be rows of vertex indices: {error}") from error
    if not blocks or any(block.ndim != 2 or block.shape[1] == 0 for block in blocks):
        raise InputError("cells must be rows of vertex indices, with shape (cells, corners)")
    for block in blocks:
        whole_floats = block.dtype.kind == "f" and (np.abs(block) < 2**53).all() and not (block % 1).any()
        if block.dtype.kind not in "iu" and not whole_floats:
            raise InputError(f"cells must be integer vertex indices, not {block.dtype} values")
    return [np.array(block, dtype=np.int64, order="C") for block in blocks]


def _check_simplices(block: Ints, n_vertices: int) -> None:
    if block.size and (block.min() < 0 or block.max() >= n_vertices):
        row = np.flatnonzero(((block < 0) | (block >= n_vertices)).any(axis=1))[0]
        raise InputError(f"cell {row}, {block[row].tolist()}, has an index outside 0 to {n_vertices - 1}")
    for first, second in itertools.combinations(block.T, 2):
        if (repeats := first == second).any():
            row = repeats.argmax()
            raise InputError(f"cell {row}, {block[row].tolist()}, repeats a vertex")


def _fields(data: Mapping[str, ArrayLike] | None, rows: int, per: str) -> dict[str, Array]:
    fields = {str(name): np.array(value) for name, value in (data or {}).items()}
    for name, field in fields.items():
        if field.shape[:1] != (rows,):
            raise InputError(f"field {name!r} must have one row a {per} ({rows}), not shape {field.shape}")
    return fields
