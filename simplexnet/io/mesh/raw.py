"""A mesh as a file stores it: before any split, weld or removal of repeats."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

import numpy as np

from simplexnet._base.arrays import grown, in_space, ranges
from simplexnet._base.checks import Array, Floats, Ints, frozen
from simplexnet._base.errors import InputError
from simplexnet._base.files import Origin
from simplexnet.geometry.elements.table import shape_of
from simplexnet.topology.source import Block

Fields = dict[str, Array]
Placed = tuple[Block, Ints]  # elements, and the place of each among the file's elements


NO_ROWS = frozen(np.empty(0, np.int64))
_EMPTY: Mapping[str, Any] = MappingProxyType({})


class NoVertices(InputError):
    """A file is sound but empty, as a piece of a partition may be."""

    def __init__(self) -> None:
        super().__init__("it has no vertices")


class Members(NamedTuple):
    """What belongs to a named group."""

    elements: Ints = NO_ROWS  # ascending, counted through the blocks; or for `raw_mesh`, places in the file
    nodes: Ints | None = None  # those of a node set, ascending
    number: int | None = None


class RawMesh(NamedTuple):
    """Vertices, elements of every dimension and their data. `raw_mesh` makes a checked one."""

    points: Floats  # (n, 3)
    blocks: tuple[Block, ...]
    point_data: Fields
    cell_data: Fields  # one row an element, counted through the blocks
    places: Ints | None = None  # (elements,) sorts them into the file's order, if they are not in it
    left_out: tuple[str, ...] = ()  # what else the file has, in words
    groups: Mapping[str, Members] = _EMPTY
    polygons: bool = False  # whether its faces are polygons, and no finite elements
    implied: bool = False  # whether its boundary elements stand for faces that the file only names
    ghostly: Array | None = None  # (n,) whether a ghost cell that was dropped had each vertex
    files: tuple[Path, ...] = ()  # those that it was read from

    @property
    def origin(self) -> Origin:
        """The files, and what of them is not here."""
        return Origin(self.files, self.left_out)

    @property
    def n_elements(self) -> int:
        """The number of elements of every dimension."""
        return sum(len(block.nodes) for block in self.blocks)

    @property
    def dims(self) -> Array:
        """(elements,) the dimension of each."""
        return self.each([shape_of(block.kind).dim for block in self.blocks], np.int8)

    @property
    def order(self) -> Ints | slice:
        """What puts the elements into the file's order."""
        return slice(None) if self.places is None else np.argsort(self.places, kind="stable")

    @property
    def ranks(self) -> Ints:
        """(elements,) the place of each in the file, counted without gaps."""
        ranks = np.arange(self.n_elements)
        if self.places is not None:
            ranks[self.order] = ranks.copy()
        return ranks

    def each(self, values: Sequence[Any], dtype: type = np.int64) -> Array:
        """(elements,) a value that is given for each block."""
        return np.array(values, dtype).repeat([len(block.nodes) for block in self.blocks], axis=0)

    def spans(self) -> Iterator[tuple[Block, slice]]:
        """Each block, and its rows of the cell data."""
        start = 0
        for block in self.blocks:
            yield block, slice(start, start + len(block.nodes))
            start += len(block.nodes)

    def blocks_of(self, rows: Ints) -> Iterator[tuple[Block, Ints]]:
        """The elements in some ascending rows, as blocks, each with its own rows."""
        for (kind, nodes), span in self.spans():
            if len(own := rows[slice(*np.searchsorted(rows, [span.start, span.stop]))]):
                yield Block(kind, nodes if len(own) == len(nodes) else nodes[own - span.start]), own

    def end_to_end(self, tables: Sequence[Array]) -> tuple[Array, Ints]:
        """A table for each block as one list in the file's order, and the length of each element's row."""
        values, sizes = join([table.ravel() for table in tables]), self.each([table.shape[1] for table in tables])
        if self.places is None:
            return values, sizes
        order = self.order
        return values[ranges((np.cumsum(sizes) - sizes)[order], sizes[order])], sizes[order]

    def lines(self, texts: Iterable[Iterable[bytes]]) -> Iterable[bytes]:
        """A text for each block, with a line an element, in the file's order."""
        joined = itertools.chain.from_iterable(texts)
        return joined if self.places is None else np.array(b"".join(joined).splitlines(True), object)[self.order]

    def only(self, kept: Array) -> "RawMesh":
        """The mesh with the elements of a mask, and with like elements gathered into one block."""
        ranks = self.ranks
        placed = [(block, ranks[rows]) for block, rows in self.blocks_of(np.flatnonzero(kept))]
        groups = {name: group._replace(elements=ranks[group.elements]) for name, group in self.groups.items()}
        mesh = raw_mesh(self.points, placed, self.point_data, rows_of(self.cell_data, self.order), groups=groups)
        return self._replace(blocks=mesh.blocks, cell_data=mesh.cell_data, places=mesh.places, groups=mesh.groups)

    def without(self, *what: str) -> "RawMesh":
        """The mesh with more that is named as left out."""
        return self._replace(left_out=tuple(dict.fromkeys([*self.left_out, *what])))


class Steps(NamedTuple):
    """The time steps of a file, each read when it is asked for."""

    times: Sequence[float]  # none if the file has one step and gives it no time
    read: Callable[[int], RawMesh]


class Mover(Protocol):
    """What a format's `rewrite` asks of a map."""

    lossy: bool

    def moved(self, points: Floats) -> Floats:
        """(n, 3) where (n, 3) points go."""

    def followed(self, points: Floats) -> Floats:
        """(n, 3) where points go that are no vertices, and so may lie outside the map: NaN there."""

    def jacobians(self, points: Floats) -> Floats:
        """(n, m, D) the derivative at (n, 3) points."""


class Edited(NamedTuple):
    """A file whose vertices have been moved, and in which all else is as it was."""

    write: Callable[[Path], object]
    companions: Sequence[str] = ()  # the material and texture files that it names
    included: Sequence[str] = ()  # the files that a deck includes
    facts: Mapping[str, Any] = _EMPTY  # for the report


def raw_mesh(
    points: Array,
    elements: Sequence[Placed],
    point_data: Mapping[str, Array] | None = None,
    cell_data: Mapping[str, Array] | None = None,
    left_out: Iterable[str] = (),
    groups: Mapping[str, Members] = _EMPTY,
) -> RawMesh:
    """Check what a reader found, and gather like elements. `cell_data` and `groups` go by the file's order."""
    points = _coordinates(points)
    alike: dict[tuple[int, str], list[Placed]] = {}
    for block, places in elements:
        if len(places):
            alike.setdefault((block.nodes.shape[1], block.kind), []).append((block, places))
    gathered = [_in_order(alike[key]) for key in sorted(alike)]
    blocks = tuple(block for block, _ in gathered)
    for kind, nodes in blocks:
        if nodes.view(np.uint64).max() >= len(points):
            row = ((nodes < 0) | (nodes >= len(points))).any(axis=1).argmax()
            raise InputError(
                f"an index is out of range: {kind} {row} has vertices {nodes[row, :12].tolist()}, "
                f"counted from 0, and there are {len(points):,} vertices"
            )
    places = join([places for _, places in gathered])
    ordered = bool((places[1:] > places[:-1]).all())
    on_points, on_cells = _native(point_data), _native(cell_data)
    last = int(places.max(initial=-1))
    wrong = [name for name, field in on_points.items() if len(field) != len(points)]
    if wrong := wrong + [name for name, field in on_cells.items() if len(field) <= last]:
        raise InputError(f"field {wrong[0]!r} has the wrong number of rows")
    on_cells = rows_of(on_cells, slice(last + 1) if ordered and last + 1 == len(places) else places)
    named = _by_row(groups, places, len(points)) if groups else groups
    return RawMesh(points, blocks, on_points, on_cells, None if ordered else places, (*dict.fromkeys(left_out),), named)


def _by_row(groups: Mapping[str, Members], places: Ints, n_points: int) -> dict[str, Members]:
    """Groups that list places in the file, as groups that list rows. Those with nothing in them are dropped."""
    order, found = np.argsort(places, kind="stable"), {}
    ascending, are_rows = places[order], np.array_equal(places, np.arange(len(places)))
    for name, (wanted, nodes, number) in groups.items():
        wanted, nodes = distinct(wanted), None if nodes is None or not len(nodes) else distinct(nodes)
        if nodes is not None and not 0 <= nodes[0] <= nodes[-1] < n_points:
            raise InputError(f"an index is out of range: the group {name!r} has a vertex that does not exist")
        if are_rows:
            rows = wanted[slice(*np.searchsorted(wanted, [0, len(places)]))]
        else:
            first, stop = np.searchsorted(ascending, wanted), np.searchsorted(ascending, wanted, "right")
            rows = np.sort(order[ranges(first, stop - first)])
        if len(rows) or nodes is not None:
            found[name] = Members(rows, nodes, number)
    return found


def distinct(numbers: Array) -> Ints:
    """The numbers in an array, each once and ascending. For integers this is quicker than `np.unique`."""
    ascending = np.sort(numbers, axis=None).astype(np.int64, copy=False)
    return ascending[np.diff(ascending, prepend=ascending[:1] - 1) > 0]


def _in_order(group: list[Placed]) -> Placed:
    """Elements of one kind as one block."""
    nodes, places = join([block.nodes for block, _ in group]), join([places for _, places in group])
    if len(group) > 1 and (places[1:] < places[:-1]).any():
        order = np.argsort(places, kind="stable")
        nodes, places = nodes[order], places[order]
    return Block(group[0][0].kind, nodes.astype(np.int64, "C", copy=False)), places


def _coordinates(stored: Array) -> Floats:
    if not len(stored):
        raise NoVertices
    if stored.ndim != 2 or not 1 <= stored.shape[1] <= 3:
        raise InputError(f"its coordinates have shape {stored.shape}")
    with np.errstate(invalid="ignore"):
        points = in_space(stored.astype(np.float64, "C", copy=not stored.flags.writeable))
    if not np.isfinite(points).all():
        row = np.isfinite(points).all(axis=1).argmin()
        raise InputError(f"vertex {row}, counted from 0, is not finite: {points[row].tolist()}")
    return points


def _native(fields: Mapping[str, Array] | None) -> Fields:
    """Fields that own their memory, in this machine's byte order, without a last axis of length 1."""
    flat = {name: f[..., 0] if f.ndim > 1 and f.shape[-1] == 1 else f for name, f in (fields or {}).items()}
    return {name: f.astype(f.dtype.newbyteorder("="), "C", copy=not f.flags.writeable) for name, f in flat.items()}


def join(arrays: Sequence[Array]) -> Array:
    """Arrays end to end. One is not copied, and none make an empty array of integers."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays or [np.empty(0, np.int64)])


def rows_of(fields: Fields, rows: Array | slice) -> Fields:
    """Some rows of every field."""
    return {name: field[rows] for name, field in fields.items()}


def padded(fields: Fields, rows: int) -> Fields:
    """Every field with zeros added, up to that many rows."""
    return {name: grown(field, rows) if rows > len(field) else field for name, field in fields.items()}


def count_of(elements: Sequence[Placed]) -> int:
    """How many places in the file some elements take."""
    return max((int(places.max(initial=-1)) for _, places in elements), default=-1) + 1


def counted(count: int, what: str) -> list[str]:
    """Words for a list of what is left out: "1 ghost cell", "2 ghost cells", or none."""
    return [f"{count:,} {what.replace('(s)', 's' * (count > 1))}"] if count else []


def top_dimension(blocks: Sequence[Block]) -> int:
    """The largest dimension of an element."""
    return max((shape_of(block.kind).dim for block in blocks), default=0)
