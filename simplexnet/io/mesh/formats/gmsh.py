"""Gmsh MSH, versions 2 and 4, as text or binary."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from simplexnet._base.checks import Array, Ints
from simplexnet._base.errors import InputError
from simplexnet.io.mesh.raw import (
    Edited,
    Fields,
    Mover,
    Numbering,
    Placed,
    RawMesh,
    in_sequence,
    join,
    ragged,
    raw_mesh,
    sized,
)
from simplexnet.io.text.cursor import Cursor
from simplexnet.io.text.numerals import vector_words
from simplexnet.io.text.scan import Edit, Lines, contents, every_byte, truncated
from simplexnet.io.text.scan_kernels import gmsh_runs
from simplexnet.maps.normals import is_normals
from simplexnet.topology.source import Block

# For each shape, the number of nodes of each of its element types.
_NODES = {
    "vertex": {15: 1},
    "line": {1: 2, 8: 3, 26: 4, 27: 5, 28: 6, 62: 7, 63: 8, 64: 9, 65: 10, 66: 11},
    "triangle": {2: 3, 9: 6, 20: 9, 21: 10, 22: 12, 23: 15, 24: 15, 25: 21, 42: 28, 43: 36, 44: 45, 45: 55, 46: 66},
    "quad": {3: 4, 16: 8, 10: 9, 36: 16, 37: 25, 38: 36, 47: 49, 48: 64, 49: 81, 50: 100, 51: 121},
    "tetra": {4: 4, 11: 10, 29: 20, 30: 35, 31: 56, 71: 84, 72: 120, 73: 165, 74: 220, 75: 286},
    "hexahedron": {5: 8, 17: 20, 12: 27, 92: 64, 93: 125, 94: 216, 95: 343, 96: 512, 97: 729, 98: 1000},
    "wedge": {6: 6, 18: 15, 13: 18, 90: 40, 91: 75, 106: 126, 107: 196, 108: 288, 109: 405, 110: 550},
    "pyramid": {7: 5, 19: 13, 14: 14},
}
_TYPES = {code: (shape, nodes) for shape, codes in _NODES.items() for code, nodes in codes.items()}
_HEXAHEDRON_EDGES = [8, 11, 13, 9, 16, 18, 19, 17, 10, 12, 14, 15]
# Blocks hold higher-order nodes in meshio's order, which is VTK's.
_ORDER = {
    "tetra10": [*range(8), 9, 8],
    "hexahedron20": [*range(8), *_HEXAHEDRON_EDGES],
    "hexahedron27": [*range(8), *_HEXAHEDRON_EDGES, 22, 23, 21, 24, 20, 25, 26],
    "wedge15": [*range(6), 6, 9, 7, 12, 14, 13, 8, 10, 11],
    "pyramid13": [*range(5), 5, 8, 10, 6, 7, 9, 11, 12],
}
PHYSICAL, GEOMETRICAL = "gmsh:physical", "gmsh:geometrical"


def read(path: Path) -> RawMesh:
    """Elements with their physical and geometrical tags, and the last step of each view."""
    return _Reader(contents(path)).read()


def rewrite(source: Path, motion: Mover) -> Edited | None:
    """The file with its nodes moved, unless it has normals to turn."""
    reader = _Reader(contents(source))
    mesh = reader.read()
    if any(is_normals(name, field) for name, field in mesh.point_data.items()):
        return None
    moved, places = motion.moved(mesh.points), reader.coordinate_places()
    if not reader.byte_order:
        return Edited(lambda path: reader.write_edited(path, [Edit(places[:, 0], places[:, 2], vector_words(moved))]))
    data = reader.bytes.copy()
    every_byte(data, np.dtype(reader.byte_order + "f8"))[places] = moved
    return Edited(data.tofile)


class _Reader(Cursor):
    version = 0.0
    size = "i4"  # the type of a count

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self.physical: dict[tuple[int, int], int] = {}  # of each entity, by dimension and tag
        self.node_rows: list[tuple[int, int, int, int]] = []  # first byte, rows, and tags and reals in each
        self.views: list[tuple[str, str, Ints, Array]] = []

    def read(self) -> RawMesh:
        nodes = elements = None
        left_out = set()
        while section := self.line():
            if not section.startswith("$") or not (self.version or section in ("$MeshFormat", "$Comments")):
                raise InputError(f"it has {section[:40]!r} where a section of Gmsh's format 2 or 4 should start")
            if section == "$MeshFormat":
                self._format()
            elif section == "$Entities":
                self._entities()
            elif section == "$Nodes":
                nodes = self._nodes() if self.version >= 4 else self._node_rows(int(self.line()), 1, 3)
            elif section == "$Elements":
                elements = self._elements() if self.version >= 4 else self._old_elements()
            elif section in ("$NodeData", "$ElementData"):
                self._view(section)
            elif section in ("$ElementNodeData", "$PhysicalNames", "$Periodic"):
                left_out.add(section)
            self.at = self._end_of(section)
            self.line()
        if nodes is None or elements is None:
            raise truncated("its $Nodes and $Elements")
        (node_tags, points), (placed, tags) = nodes, elements
        numbering = Numbering(node_tags)
        placed = [(Block(kind, numbering(nodes)), places) for (kind, nodes), places in placed]
        labels = {name: column for name, column in zip((PHYSICAL, GEOMETRICAL), tags[1:], strict=True) if column.any()}
        point_data, cell_data = self._fields("$NodeData", node_tags), self._fields("$ElementData", tags[0])
        return raw_mesh(points, placed, point_data, labels | cell_data, sorted(left_out))

    def _end_of(self, section: str) -> int:
        if (end := self.data.find(f"$End{section[1:]}".encode(), self.at)) < 0:
            raise truncated(f"its {section[:40]} section does")
        return end

    def _format(self) -> None:
        version, binary, size = self.line().split()[:3]
        self.version = float(version)
        if not 2 <= self.version < 5:
            raise InputError(f"it has version {version} of Gmsh's format; versions 2 and 4 are supported")
        self.size = f"i{int(size)}"
        if binary == "1":
            self.byte_order = "<" if self.data[self.at : self.at + 1] == b"\1" else ">"

    def _entities(self) -> None:
        for dim, count in enumerate(self.array(4, self.size)):
            for _ in range(count):
                tag = self.integer()
                self.array(3 if dim == 0 and self.version > 4 else 6, "f8")
                groups = self.array(self.integer(self.size), "i4")
                self.physical[dim, tag] = int(groups[0]) if len(groups) else 0
                if dim:
                    self.array(self.integer(self.size), "i4")

    def _entity_blocks(self) -> Iterator[tuple[int, int, int, int]]:
        """Each block's dimension, entity, type (or whether its nodes are parametric) and length."""
        for _ in range(self.array(4 if self.version > 4 else 2, self.size)[0]):
            dim, tag, code = self.array(3, "i4").tolist()
            yield (*((dim, tag) if self.version > 4 else (tag, dim)), code, self.integer(self.size))

    def _nodes(self) -> list[Array]:
        tags, points = [], []
        for dim, _, parametric, count in self._entity_blocks():
            width = 3 + dim * bool(parametric)
            if self.version > 4:
                labels, (_, values) = self.array(count, self.size), self._node_rows(count, 0, width)
            else:
                labels, values = self._node_rows(count, 1, width)
            tags.append(labels.ravel())
            points.append(values[:, :3])
        return [join(tags), join(points)]

    def _node_rows(self, count: int, n_tags: int, width: int) -> list[Array]:
        self.node_rows.append((self.at, count, n_tags, width))
        return self.table(count, ("i4", n_tags), ("f8", width))

    def coordinate_places(self) -> Ints:
        """(nodes, 3) the byte at which each coordinate starts, once the file has been read."""
        places: list[Array] = []
        for start, count, n_tags, width in self.node_rows:
            self.at = start
            if self.byte_order:
                places.append(start + 4 * n_tags + (4 * n_tags + 8 * width) * np.arange(count)[:, None] + [0, 8, 16])
            else:
                places.append(self.words(count, n_tags + width)[:, n_tags : n_tags + 3])
        return join(places)

    def _elements(self) -> tuple[list[Placed], Sequence[Ints]]:
        """The elements, and the tag, physical group and entity of each."""
        blocks, tags, groups = [], [], []
        for dim, entity, code, count in self._entity_blocks():
            (rows,) = self.table(count, (self.size if self.version > 4 else "i4", 1 + _type(code)[1]))
            blocks.append(_block(code, rows[:, 1:]))
            tags.append(rows[:, 0])
            groups.append((self.physical.get((dim, entity), 0), entity))
        labels = np.array(groups, np.int64).reshape(-1, 2).T.repeat([len(t) for t in tags], axis=1)
        return in_sequence(blocks), [join(tags), *labels]

    def _old_elements(self) -> tuple[list[Placed], Sequence[Ints]]:
        count = int(self.line())
        end = self._end_of("$Elements")
        widths = np.zeros(max(_TYPES) + 2, np.int64)
        widths[list(_TYPES)] = [nodes for _, nodes in _TYPES.values()]
        if self.byte_order:
            values: Array = self.array((end - self.at) // 4, "i4").astype(np.int32)
            if not 0 <= count <= len(values) or not gmsh_runs(values, widths, found := np.empty((3, count), np.int64)):
                raise truncated(f"its {count:,} elements do")
            firsts, types, n_tags = found
            tags_at = firsts + 1
        else:
            text = Lines(self.data, start=self.at, stop=end)
            if len(text) != count:
                raise truncated(f"its {count:,} elements do")
            text.require(np.arange(count), 4)
            values, firsts = text.numbers_at(text.starts, whole=True), text.first
            types, n_tags, tags_at = values[firsts + 1], values[firsts + 2], firsts + 3
            text.require(np.arange(count), 3 + n_tags + widths.take(types, mode="clip"))
        sizes = widths.take(types, mode="clip")
        if not sizes.all():
            _type(int(types[sizes.argmin()]))
        labels = [np.where(n_tags > i, values.take(tags_at + i, mode="clip"), 0) for i in range(2)]
        return ragged(values, sizes, _block, types, tags_at + n_tags), [values[firsts], *labels]

    def _view(self, section: str) -> None:
        strings, _, integers = (self._tag_lines() for _ in range(3))
        tags, values = self.table(int(integers[2]), ("i4", 1), ("f8", int(integers[1])))
        self.views.append((section, strings[0].strip('"') if strings else "view", tags[:, 0], values))

    def _tag_lines(self) -> list[str]:
        count = int(self.line())
        lines = list(itertools.islice(iter(self.line, ""), count))
        if len(lines) < count:
            raise truncated("a view's tags do")
        return lines

    def _fields(self, section: str, tags: Ints) -> Fields:
        """The views of one kind. A node or element that a view omits gets NaN."""
        fields: Fields = {}
        for kind, name, wanted, values in self.views:
            if kind == section:
                field = fields.setdefault(name, np.full((len(tags), values.shape[1]), np.nan))
                in_order = np.array_equal(wanted, tags.ravel())  # Some writers repeat element tags.
                field[slice(None) if in_order else Numbering(tags, section[1:-4].lower())(wanted)] = values
        return fields


def _type(code: int) -> tuple[str, int]:
    if code not in _TYPES:
        raise InputError(f"Gmsh's element type {code} is not supported")
    return _TYPES[code]


def _block(code: int, nodes: Ints) -> Block:
    kind, nodes = sized(_type(code)[0], nodes)
    return Block(kind, nodes[:, _ORDER[kind]] if kind in _ORDER else nodes)
