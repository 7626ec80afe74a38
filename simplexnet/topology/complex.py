"""The simplicial complex: an immutable value made of arrays."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Array, Floats, Ints, finite_rows, frozen, real_array, whole
from simplexnet._base.errors import InputError
from simplexnet._base.files import Origin
from simplexnet._base.values import Immutable
from simplexnet.topology.faces import Faces, check_face_counts, enumerate_faces, level_below
from simplexnet.topology.measures import signed_measures
from simplexnet.topology.read_only import ReadOnlyDict
from simplexnet.topology.source import Group, Source

if TYPE_CHECKING:
    from scipy import sparse

T = TypeVar("T")


class Complex(Immutable):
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
        For a loaded complex, its file's elements, and how they were split and welded.
    generations
        Where bisection goes on from, for a refined complex: each vertex's generation, and their period.
    origin
        The file that it was loaded or made from, and what that has and this complex lacks. It is not saved.
    """

    cells: Ints
    lower: tuple[Ints, ...]
    point_data: ReadOnlyDict[Array]
    cell_data: ReadOnlyDict[Array]
    source: Source | None
    _groups: Callable[[], Mapping[str, Group]]
    generations: tuple[Ints, int] | None
    origin: Origin | None
    _points: Floats | None
    _faces: dict[int, Faces]
    _derived: dict[Callable[[Complex], Any], Any]
    _PARTS: tuple[str, ...] = (
        "cells",
        "_points",
        "lower",
        "point_data",
        "cell_data",
        "source",
        "groups",
        "generations",
        "origin",
    )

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
        bare = Complex.trusted(top, coordinates, lower=lower)
        for block in bare.blocks:
            _check_simplices(block, bare.n_vertices)
        if coordinates is not None and bare.dim > bare.ambient_dim:
            raise InputError(f"cells of dimension {bare.dim} do not fit in {bare.ambient_dim} coordinates")
        if source is not None:
            source.check(bare.blocks, bare.n_vertices)
        self.__setstate__(bare.with_data(point_data, cell_data).__getstate__() | {"source": source})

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
        groups: Mapping[str, Group] | Callable[[], Mapping[str, Group]] | None = None,
        generations: tuple[Ints, int] | None = None,
    ) -> Complex:
        """Adopt C-contiguous int64 and float64 arrays that are known to be valid, with no check or copy.

        `groups` may be a function, which is called when they are first needed.
        """
        self = cls.__new__(cls)
        state = {"cells": cells, "_points": points, "lower": lower, "source": source, "generations": generations}
        self.__setstate__(state | {"point_data": point_data, "cell_data": cell_data, "groups": groups})
        return self

    def _refusal(self, name: str) -> AttributeError:
        return AttributeError("a Complex is immutable: use with_points or with_data")

    def __getstate__(self) -> dict[str, Any]:
        """What the complex is made of, without what is cached."""
        return {name: getattr(self, name) for name in self._PARTS}

    def __setstate__(self, state: dict[str, Any]) -> None:
        parts = state | {name: ReadOnlyDict(state[name] or {}) for name in ("point_data", "cell_data")}
        groups = parts.pop("groups") or {}
        parts["origin"] = state.get("origin") or (state["source"].origin if state["source"] else None)
        for name, part in (parts | {"lower": tuple(state["lower"])}).items():
            setattr(self, name, part)
        self._groups = groups if callable(groups) else dict(groups).copy
        self._faces, self._derived = {}, {}
        arrays = [*self.blocks, self._points, *self.point_data.values(), *self.cell_data.values()]
        for array in [*arrays, self.generations and self.generations[0]]:
            if array is not None:
                frozen(array)
        if self.source is not None:
            self.source.freeze()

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
    def groups(self) -> ReadOnlyDict[Group]:
        """The named parts, such as a file's physical groups, sets and boundary markers."""
        groups = ReadOnlyDict(self._groups())
        for group in groups.values():
            group.freeze()
        return groups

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
        check_face_counts(self.blocks)
        return tuple(len(self.simplices(dim)) for dim in range(self.dim + 1))

    def boundary_matrix(self, dim: int) -> sparse.csr_array:
        """The signed incidence of `simplices(dim - 1)` (rows) and `simplices(dim)` (columns).

        Simplices are oriented by ascending vertex index, so the facet without vertex j has the sign (-1)^j.
        """
        from scipy import sparse

        simplices = self.simplices(dim)
        if dim == 0:
            return sparse.csr_array((0, len(simplices)), dtype=np.int64)
        below, facets = level_below(self.blocks, simplices)
        signs = np.tile((-1) ** np.arange(dim + 1), len(simplices))
        starts = np.arange(0, facets.size + 1, dim + 1)
        return sparse.csc_array((signs, facets.ravel(), starts), shape=(len(below), len(simplices))).tocsr()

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
        return with_parts(self, _points=moved)

    def with_data(
        self,
        point_data: Mapping[str, ArrayLike] | None = None,
        cell_data: Mapping[str, ArrayLike] | None = None,
    ) -> Complex:
        """The same complex with fields added or replaced."""
        return with_parts(
            self,
            point_data=self.point_data | _fields(point_data, self.n_vertices, "vertex"),
            cell_data=self.cell_data | _fields(cell_data, len(self.cells), "cell"),
        )

    def with_groups(self, groups: Mapping[str, Group | ArrayLike]) -> Complex:
        """The same complex with named groups added or replaced. Each is a `Group`, or vertex numbers."""
        added = {str(name): group if isinstance(group, Group) else _node_set(group) for name, group in groups.items()}
        for group in added.values():
            group.check(len(self.cells), self.n_vertices)
        return with_parts(self, groups=self.groups | added)


def with_parts(K: Complex, **parts: Any) -> Complex:
    """`K` with some of its parts replaced, with no check or copy."""
    changed = type(K).__new__(type(K))
    changed.__setstate__(K.__getstate__() | parts)
    return changed


def derived(K: Complex, build: Callable[[Complex], T]) -> T:
    """`build(K)`, kept for as long as `K` lives: a cached property for the layers that `Complex` cannot import."""
    if build not in K._derived:
        K._derived.setdefault(build, build(K))  # Of two threads, both get the first one's.
    return K._derived[build]


def made_from(K: Complex, made: Complex) -> Complex:
    """`made` with the origin of `K`, so that it does not replace a file of which it has lost something."""
    if K.origin is None or made is K:
        return made
    sources = (K.source, *K.source.lower) if K.source and not made.source else ()
    split = [kind for own in sources for kind, _ in own.blocks if kind not in ("vertex", "line", "triangle", "tetra")]
    groups = [repr(name) for name in K.groups if name not in made.groups]
    words = {"the elements": split, "the groups": groups}
    more = [f"{what} {', '.join(dict.fromkeys(names))}" for what, names in words.items() if names]
    return with_origin(made, K.origin, *more)


def with_origin(K: Complex, origin: Origin, *lost: str) -> Complex:
    """`K` as made from a file, of which it lacks these things too."""
    return with_parts(K, origin=origin._replace(left_out=tuple(dict.fromkeys([*origin.left_out, *lost]))))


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


def _node_set(vertices: ArrayLike) -> Group:
    numbers = real_array(vertices, "a group")
    if np.asarray(vertices).dtype == bool:
        raise InputError("a group lists vertex numbers; np.flatnonzero gives those of a mask")
    return Group(np.unique(numbers if numbers.size else np.empty(0, np.int64)))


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
