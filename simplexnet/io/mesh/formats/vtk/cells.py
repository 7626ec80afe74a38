"""The cell types and data sets that VTK's legacy and XML formats share."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from simplexnet._base.arrays import ranges
from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.errors import InputError
from simplexnet.geometry.elements.orders import reordered
from simplexnet.geometry.elements.table import MAX_ORDER, SHAPES, WEIGHTS, element, kind_of, shape_of
from simplexnet.io.mesh.connectivity import chain, in_sequence, ragged
from simplexnet.io.mesh.raw import Fields, Placed, RawMesh, counted, raw_mesh
from simplexnet.io.text.scan import record_starts
from simplexnet.topology.source import Block

# The cell type of each list of a PolyData, in the order in which its cell data counts them.
POLY_VERTEX, POLY_LINE, POLYGON, STRIP = 2, 4, 7, 6

# A few numbers describe a grid of any size.
MAX_GRID_POINTS = 20_000_000

DEGREES, GHOSTS = "HigherOrderDegrees", "vtkGhostType"

_KINDS = {1: "vertex", 3: "line", 5: "triangle", 9: "quad", 10: "tetra", 12: "hexahedron", 13: "wedge", 14: "pyramid"}
_KINDS |= {15: "penta_prism", 16: "hexa_prism", 21: "line3", 22: "triangle6", 23: "quad8", 24: "tetra10"}
_KINDS |= {25: "hexahedron20", 26: "wedge15", 27: "pyramid13", 28: "quad9", 29: "hexahedron27", 30: "quad6"}
_KINDS |= {31: "wedge12", 32: "wedge18", 33: "hexahedron24", 34: "triangle7", 35: "line4", 37: "pyramid19"}
_CODES = {kind: code for code, kind in _KINDS.items()}
_CHAINS = {POLY_VERTEX: 1, POLY_LINE: 2, STRIP: 3}
_PIXEL, _VOXEL, POLYHEDRON = 8, 11, 42
# Pixels and voxels count their corners along the axes.
_ALONG_AXES = {_PIXEL: ("quad", [0, 1, 3, 2]), _VOXEL: ("hexahedron", [0, 1, 3, 2, 4, 5, 7, 6])}
# The cells of any order: their first type, and their shapes from there on.
_LAGRANGE, _BEZIER = 68, 75
_ANY_ORDER = ("line", "triangle", "quad", "tetra", "hexahedron", "wedge", "pyramid")
_DUPLICATE, _REFINED, _HIDDEN_CELL, _HIDDEN_POINT = 1, 8, 32, 2
_BASE = 256  # A key for like cells has their type and their three degrees as its digits.


class Faces(NamedTuple):
    """The faces of the polyhedra among some cells."""

    nodes: Array
    starts: Ints  # (faces,) in `nodes`, polyhedron after polyhedron
    sizes: Ints  # (faces,)
    counts: Ints  # (polyhedra,) the number of faces of each

    @classmethod
    def of_stream(cls, stream: Array, lengths: Ints) -> "Faces":
        """From lists end to end, each with a polyhedron's number of faces and then every face's size and vertices."""
        firsts, steps = np.cumsum(lengths) - lengths, stream.astype(np.int64) + 1
        steps[firsts] = 1
        heads = np.setdiff1d(record_starts(steps), firsts, assume_unique=True)
        return cls(stream, heads + 1, steps[heads] - 1, stream[firsts].astype(np.int64))

    @classmethod
    def of_lists(cls, nodes: Array, ends: Array, faces: Array, counts: Array) -> "Faces":
        """From a list of faces that `ends` divides, and each cell's `counts` of their numbers, end to end."""
        sizes: Array = np.diff(ends.astype(np.int64), prepend=0)
        return cls(nodes, (ends.astype(np.int64) - sizes)[faces], sizes[faces], counts[counts > 0])


def cells(
    connectivity: Array,
    sizes: Ints,
    types: Array,
    starts: Ints | None = None,
    *,
    faces: Faces | None = None,
    degrees: Array | None = None,
    rational: bool = False,
    old: bool = False,
) -> list[Placed]:
    """Elements from VTK's arrays. An `old` file, before version 2.1, numbers Lagrange hexahedra in another way."""
    if len(sizes) != len(types):
        raise InputError(f"it has {len(sizes):,} cells and {len(types):,} cell types")

    def build(key: int, nodes: Ints) -> Block:
        code, *given = (key // _BASE**digit % _BASE for digit in range(4))
        if not _LAGRANGE <= code < _BEZIER + len(_ANY_ORDER):
            return _block(code, nodes)
        shape = _ANY_ORDER[(code - _LAGRANGE) % len(_ANY_ORDER)]
        family = "" if code < _BEZIER else "rational" if rational else "bezier"
        own = {"quad": given[:2], "hexahedron": given, "wedge": [given[0], given[0], given[2]]}.get(shape, [])
        block = Block(kind_of(shape, nodes.shape[1], family, tuple(own)), nodes)
        if shape == "hexahedron" and element(block.kind).family == "serendipity":
            raise InputError(f"a Lagrange hexahedron with {nodes.shape[1]} nodes needs its {DEGREES}")
        return reordered("VTK 8", block) if old else block

    keys = types
    if degrees is not None:
        keys = types + (types >= _LAGRANGE) * (degrees.clip(0, MAX_ORDER + 1).astype(np.int64) @ _BASE ** np.r_[1:4])
    if not len(places := np.flatnonzero(types == POLYHEDRON)):
        return ragged(connectivity, sizes, build, keys, starts)
    if faces is None or len(faces.counts) != len(places):
        raise InputError("it does not give the faces of each polyhedron")
    from simplexnet.geometry.elements.polyhedra import polyhedra

    starts, others = np.cumsum(sizes) - sizes if starts is None else starts, np.where(types == POLYHEDRON, 0, sizes)
    return ragged(connectivity, others, build, keys, starts) + [(b, places[own]) for b, own in polyhedra(*faces)]


def _block(code: int, nodes: Ints) -> Block:
    if code in _CHAINS:
        return chain(nodes, _CHAINS[code])
    if code == POLYGON:
        return Block({1: "vertex", 2: "line", 3: "triangle"}.get(nodes.shape[1], "polygon"), nodes)
    if code not in _KINDS | _ALONG_AXES:
        raise InputError(f"VTK's cell type {code} is not supported")
    kind, order = _ALONG_AXES.get(code) or (_KINDS[code], slice(None))
    if nodes.shape[1] != (SHAPES[kind].corners if kind in SHAPES else len(element(kind).nodes)):
        raise InputError(f"it has a {kind} with {nodes.shape[1]} nodes")
    return Block(kind, nodes[:, order])


def data_set(
    points: Array, elements: Sequence[Placed], point_data: Fields, cell_data: Fields, left_out: Iterable[str] = ()
) -> RawMesh:
    """A mesh without its ghost cells, which copy another piece's, and without the cells that are blanked."""
    mesh = raw_mesh(points, elements, point_data, {n: f for n, f in cell_data.items() if n != DEGREES}, left_out)
    on_cells, on_points = mesh.cell_data.pop(GHOSTS, None), mesh.point_data.pop(GHOSTS, None)
    if on_cells is None and on_points is None:
        return mesh
    gone = np.zeros(mesh.n_elements, bool)
    if on_cells is not None:
        gone |= on_cells.astype(np.uint8) & (_DUPLICATE | _REFINED | _HIDDEN_CELL) > 0
    if on_points is not None:
        hidden = on_points.astype(np.uint8) & _HIDDEN_POINT > 0
        for block, rows in mesh.spans():
            gone[rows] |= hidden[block.nodes].any(axis=1)
    if not gone.any():
        return mesh
    ghostly = np.zeros(len(mesh.points), bool)
    for block, _ in mesh.blocks_of(np.flatnonzero(gone)):
        ghostly[block.nodes] = True
    return mesh.only(~gone).without(*counted(int(gone.sum()), "ghost or blanked cell(s)"))._replace(ghostly=ghostly)


def cell_type(kind: str) -> int | None:
    """VTK's number for a kind, if it has one."""
    if (shape := shape_of(kind).name).startswith("poly"):
        return POLYGON if shape == "polygon" else POLYHEDRON
    if kind in _CODES or element(kind).family == "incomplete" or shape == "pyramid":
        return _CODES.get(kind)
    return (_BEZIER if element(kind).family in ("bezier", "rational") else _LAGRANGE) + _ANY_ORDER.index(shape)


class Cells(NamedTuple):
    """The elements of a mesh as VTK's arrays, in the file's order."""

    connectivity: Ints
    offsets: Ints  # (cells + 1,)
    types: Array
    data: Fields  # with `DEGREES` if a cell's axes differ in theirs
    rational: bool


def as_cells(mesh: RawMesh) -> Cells:
    """The arrays of a mesh. In `connectivity` a polyhedron is its stream of faces: see `Faces.of_stream`."""
    codes = [cell_type(kind) or 0 for kind, _ in mesh.blocks]
    tables = [
        _stream(block) if code == POLYHEDRON else block.nodes for block, code in zip(mesh.blocks, codes, strict=True)
    ]
    connectivity, sizes = mesh.end_to_end(tables)
    free = [element(kind) if code >= _LAGRANGE else None for (kind, _), code in zip(mesh.blocks, codes, strict=True)]
    data, order = dict(mesh.cell_data), mesh.order
    if any(own and len(set(own.degrees)) > 1 for own in free):
        data[DEGREES] = mesh.each([(*(own.degrees if own else ()), 0, 0, 0)[:3] for own in free], np.int32)
    rational = WEIGHTS in mesh.point_data and any(own and own.family == "rational" for own in free)
    types, offsets = mesh.each(codes, np.uint8)[order], np.concatenate([[0], np.cumsum(sizes)])
    return Cells(connectivity, offsets, types, {name: field[order] for name, field in data.items()}, rational)


def _stream(block: Block) -> Ints:
    from simplexnet.geometry.elements.polyhedra import faces_of

    faces = faces_of(block.kind)
    return np.insert(block.nodes, [0, *(face[0] for face in faces)], [len(faces), *map(len, faces)], axis=1)


def stream_faces(values: Array, starts: Ints, sizes: Ints, types: Array) -> Faces | None:
    """The faces of those cells of a list that are polyhedra, and are given as their streams of faces."""
    own = types == POLYHEDRON
    return Faces.of_stream(values[ranges(starts[own], sizes[own])], sizes[own]) if own.any() else None


def grid_cells(counts: Ints, n_points: int) -> list[Placed]:
    """The cells of a structured grid with `counts` points along x, y and z, x running fastest."""
    if counts.min() < 1 or np.prod(counts, dtype=float) != n_points:
        raise InputError(f"its grid of {counts.tolist()} does not match its {n_points:,} points")
    index = np.arange(n_points).reshape(counts[::-1]).squeeze()
    if index.ndim == 0:
        return []
    nodes = np.lib.stride_tricks.sliding_window_view(index, (2,) * index.ndim).reshape(-1, 2**index.ndim)
    return in_sequence([_block((3, _PIXEL, _VOXEL)[index.ndim - 1], nodes)])


def grid_points(axes: list[Array]) -> Floats:
    """(n, 3) the points of a rectilinear grid, x running fastest."""
    if (count := np.prod([len(axis) for axis in axes], dtype=float)) > MAX_GRID_POINTS:
        raise InputError(f"its grid has {count:,.0f} points, over the limit of {MAX_GRID_POINTS:,}")
    return np.stack(np.meshgrid(*axes[::-1], indexing="ij")[::-1], axis=-1, dtype=np.float64).reshape(-1, 3)


def polydata(lists: Sequence[tuple[int, Array, Ints, Ints | None]]) -> list[Placed]:
    """Elements from the lists of a PolyData: each one's cell type, then what `cells` takes."""
    elements: list[Placed] = []
    count = 0
    for code, connectivity, sizes, starts in lists:
        found = cells(connectivity, sizes, np.full(len(sizes), code), starts)
        if code == POLYGON:  # In a PolyData, VTK takes four corners for a bilinear quadrilateral.
            found = [(Block("quad", b.nodes) if b.nodes.shape[1] == 4 else b, places) for b, places in found]
        elements += [(block, places + count) for block, places in found]
        count += len(sizes)
    return elements
