"""A mesh as a file stores it: before any split, weld or removal of repeats."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from simplexnet._base.arrays import in_space
from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.errors import InputError
from simplexnet._base.files import Origin
from simplexnet.geometry.elements.table import SHAPES, shape_of
from simplexnet.topology.source import Block

Fields = dict[str, Array]
Placed = tuple[Block, Ints]  # elements, and the place of each among the file's elements


class RawMesh(NamedTuple):
    """Vertices, elements of every dimension and their data. `raw_mesh` makes a checked one."""

    points: Floats  # (n, 3)
    blocks: tuple[Block, ...]
    point_data: Fields
    cell_data: Fields  # one row an element, counted through the blocks
    places: Ints | None = None  # (elements,) sorts them into the file's order, if they are not in it
    left_out: tuple[str, ...] = ()  # what else the file has, in words
    files: tuple[Path, ...] = ()  # those that it was read from

    @property
    def origin(self) -> Origin:
        """The files, and what of them is not here."""
        return Origin(self.files, self.left_out)

    @property
    def n_elements(self) -> int:
        """The number of elements of every dimension."""
        return sum(len(block.nodes) for block in self.blocks)

    def spans(self) -> Iterator[tuple[Block, slice]]:
        """Each block, and its rows of the cell data."""
        start = 0
        for block in self.blocks:
            yield block, slice(start, start + len(block.nodes))
            start += len(block.nodes)

    def in_file_order(self) -> "RawMesh":
        """The same mesh with one block for each run of like elements."""
        if self.places is None:
            return self
        order = np.argsort(self.places, kind="stable")
        firsts = np.array([rows.start for _, rows in self.spans()])
        owner = np.searchsorted(firsts, order, side="right") - 1
        cuts = np.flatnonzero(np.diff(owner)) + 1
        runs = zip(owner[np.r_[0, cuts]], np.split(order - firsts[owner], cuts), strict=True)
        blocks = tuple(Block(self.blocks[b].kind, self.blocks[b].nodes[rows]) for b, rows in runs)
        return self._replace(blocks=blocks, cell_data=rows_of(self.cell_data, order), places=None)


class Mover(Protocol):
    """What a format's `rewrite` asks of a map."""

    lossy: bool

    def moved(self, points: Floats) -> Floats:
        """(n, 3) where (n, 3) points go."""

    def jacobians(self, points: Floats) -> Floats:
        """(n, m, D) the derivative at (n, 3) points."""


class Edited(NamedTuple):
    """A file whose vertices have been moved, and in which all else is as it was."""

    write: Callable[[Path], object]
    companions: Sequence[str] = ()  # the material and texture files that it names


def raw_mesh(
    points: Array,
    elements: Sequence[Placed],
    point_data: Mapping[str, Array] | None = None,
    cell_data: Mapping[str, Array] | None = None,
    left_out: Sequence[str] = (),
) -> RawMesh:
    """Check what a reader found, and gather like elements. `cell_data` has its rows in the file's order."""
    points = _coordinates(points)
    alike: dict[tuple[int, str], list[Placed]] = {}
    for block, places in elements:
        if len(places):
            alike.setdefault((block.nodes.shape[1], block.kind), []).append((block, places))
    groups = [_in_order(alike[key]) for key in sorted(alike)]
    blocks = tuple(block for block, _ in groups)
    for kind, nodes in blocks:
        if nodes.view(np.uint64).max() >= len(points):
            row = ((nodes < 0) | (nodes >= len(points))).any(axis=1).argmax()
            raise InputError(
                f"an index is out of range: {kind} {row} has vertices {nodes[row, :12].tolist()}, "
                f"counted from 0, and there are {len(points):,} vertices"
            )
    places = join([places for _, places in groups])
    ordered = bool((places[1:] > places[:-1]).all())
    on_points, on_cells = _native(point_data), _native(cell_data)
    last = int(places.max(initial=-1))
    wrong = [name for name, field in on_points.items() if len(field) != len(points)]
    if wrong := wrong + [name for name, field in on_cells.items() if len(field) <= last]:
        raise InputError(f"field {wrong[0]!r} has the wrong number of rows")
    on_cells = rows_of(on_cells, slice(last + 1) if ordered and last + 1 == len(places) else places)
    return RawMesh(points, blocks, on_points, on_cells, None if ordered else places, tuple(left_out))


def _in_order(group: list[Placed]) -> Placed:
    """Elements of one kind as one block."""
    nodes, places = join([block.nodes for block, _ in group]), join([places for _, places in group])
    if len(group) > 1 and (places[1:] < places[:-1]).any():
        order = np.argsort(places, kind="stable")
        nodes, places = nodes[order], places[order]
    return Block(group[0][0].kind, nodes.astype(np.int64, "C", copy=False)), places


def _coordinates(stored: Array) -> Floats:
    if not len(stored):
        raise InputError("it has no vertices")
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


def in_sequence(blocks: Sequence[Block]) -> list[Placed]:
    """Blocks that a file stores one after another."""
    ends = np.cumsum([len(block.nodes) for block in blocks])
    return [(block, np.arange(end - len(block.nodes), end)) for block, end in zip(blocks, ends, strict=True)]


def sized(shape: str, nodes: Ints) -> Block:
    """Elements of a shape, under the name that their number of nodes gives them."""
    width = nodes.shape[1]
    if shape == "polygon":
        return Block({1: "vertex", 2: "line", 3: "triangle", 4: "quad"}.get(width, shape), nodes)
    return Block(shape if width == SHAPES[shape].corners else f"{shape}{width}", nodes)


def chain(nodes: Ints, corners: int) -> Block:
    """The vertices, segments or triangles along rows that are point lists, polylines or triangle strips."""
    if nodes.shape[1] < corners:
        return sized("polygon", np.empty((0, corners), np.int64))
    windows = sliding_window_view(nodes, corners, axis=1).copy()
    if corners == 3:
        windows[:, 1::2] = windows[:, 1::2][..., [1, 0, 2]]
    return sized("polygon", windows.reshape(-1, corners))


def ragged(
    nodes: Array,
    sizes: Ints,
    build: Callable[[int, Ints], Block] = lambda _, rows: sized("polygon", rows),
    types: Array | None = None,
    starts: Ints | None = None,
) -> list[Placed]:
    """Group elements whose node lists have any length, and by default are polygons stored end to end.

    `build(type, rows)` names the elements of one type and size, and may make several of each row.
    """
    if not len(sizes):
        return []
    least, most = int(sizes.min()), int(sizes.max())
    alike = least == most and (types is None or types.min() == types.max())
    if alike and starts is None and 0 < most * len(sizes) <= len(nodes):
        groups = [(np.arange(len(sizes)), nodes[: most * len(sizes)].reshape(-1, most))]
    else:
        starts = np.cumsum(sizes) - sizes if starts is None else starts
        if least < 0 or most > len(nodes) or (starts + sizes).max() > len(nodes):
            raise InputError("its cells' sizes do not fit their list of vertices")
        keys = sizes if types is None else types.astype(np.int64) * (most + 1) + sizes
        order = np.argsort(keys, kind="stable")
        runs = [run for run in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if sizes[run[0]]]
        groups = [(run, sliding_window_view(nodes, sizes[run[0]])[starts[run]]) for run in runs]
    elements = []
    for places, rows in groups:
        block = build(0 if types is None else int(types[places[0]]), rows)
        each = len(block.nodes) // len(places)
        elements.append((block, places if each == 1 else places.repeat(each)))
    return elements


def chains(nodes: Array, sizes: Ints, corners: int) -> list[Placed]:
    """The `chain` along each of some lists that are stored end to end."""
    return ragged(nodes, sizes, lambda _, rows: chain(rows, corners))


def count_of(elements: Sequence[Placed]) -> int:
    """How many places in the file some elements take."""
    return max((int(places.max(initial=-1)) for _, places in elements), default=-1) + 1


def after(earlier: Sequence[Placed], later: Sequence[Placed]) -> list[Placed]:
    """The `later` elements, placed behind the `earlier`."""
    return [(block, places + count_of(earlier)) for block, places in later]


class Numbering:
    """The labels that a file gives its nodes or elements. Called with labels, it gives their positions."""

    def __init__(self, tags: Array, what: str = "node") -> None:
        self.tags, self.what = tags.astype(np.int64, copy=False).ravel(), what
        if not len(self.tags):
            raise InputError(f"it has no {what}s")
        self.order = None if (np.diff(self.tags) == 1).all() else np.argsort(self.tags, kind="stable")
        self.ascending = self.tags if self.order is None else self.tags[self.order]
        if self.order is not None and (repeats := np.diff(self.ascending) == 0).any():
            raise InputError(f"it has two {what}s numbered {self.ascending[repeats.argmax()]}")

    def __call__(self, wanted: Array) -> Ints:
        first, count = self.ascending[0], len(self.tags)
        found = np.subtract(wanted, first, dtype=np.int64, order="C")
        if self.ascending[-1] - first != count - 1:  # The labels have gaps.
            found = np.searchsorted(self.ascending, wanted).clip(max=count - 1)
            found[self.ascending[found] != wanted] = -1
        if found.size and found.view(np.uint64).max() >= count:
            missing = wanted[found.view(np.uint64) >= count][0]
            raise InputError(f"an index is out of range: there is no {self.what} {missing}")
        return found if self.order is None else self.order[found]


def merged(pieces: Sequence[RawMesh]) -> RawMesh:
    """The pieces of one file side by side, with the fields that all of them have."""
    if len(pieces) == 1:
        return pieces[0]
    if not pieces:
        raise InputError("it has no vertices")
    elements, vertices, count = [], 0, 0
    pieces = [piece.in_file_order() for piece in pieces]
    for piece in pieces:
        for (kind, nodes), rows in piece.spans():
            elements.append((Block(kind, nodes + vertices), np.arange(count + rows.start, count + rows.stop)))
        vertices, count = vertices + len(piece.points), count + piece.n_elements
    point_data = _common([piece.point_data for piece in pieces])
    cell_data = _common([piece.cell_data for piece in pieces])
    partial = {name for p in pieces for name in p.point_data | p.cell_data} - {*point_data, *cell_data}
    left_out = sorted({*partial, *(what for piece in pieces for what in piece.left_out)})
    return raw_mesh(join([piece.points for piece in pieces]), elements, point_data, cell_data, left_out)


def _common(tables: Sequence[Fields]) -> Fields:
    return {
        name: join([table[name] for table in tables])
        for name, first in tables[0].items()
        if all(name in table and table[name].shape[1:] == first.shape[1:] for table in tables)
    }


def top_dimension(blocks: Sequence[Block]) -> int:
    """The largest dimension of an element."""
    return max((shape_of(block.kind).dim for block in blocks), default=0)
