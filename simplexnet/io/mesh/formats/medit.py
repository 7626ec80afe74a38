"""Medit and libMeshb: .mesh as text, .meshb as binary."""

import re
import struct
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from simplexnet._base.checks import Array
from simplexnet._base.errors import InputError
from simplexnet.geometry.elements.orders import reordered, stored_order
from simplexnet.geometry.elements.table import element
from simplexnet.io.mesh.connectivity import in_sequence
from simplexnet.io.mesh.fields import narrowed
from simplexnet.io.mesh.groups import with_label_groups
from simplexnet.io.mesh.raw import Edited, Fields, Mover, RawMesh, join, raw_mesh
from simplexnet.io.text.cursor import Cursor
from simplexnet.io.text.numerals import formatted
from simplexnet.io.text.scan import contents, truncated
from simplexnet.topology.source import Block

REFERENCE = "medit:ref"

# For each kind, its keyword in text and its code in binary.
_SECTIONS = {
    "line": ("Edges", 5),
    "triangle": ("Triangles", 6),
    "quad": ("Quadrilaterals", 7),
    "tetra": ("Tetrahedra", 8),
    "wedge": ("Prisms", 9),
    "hexahedron": ("Hexahedra", 10),
    "pyramid": ("Pyramids", 49),
    "line3": ("EdgesP2", 25),
    "triangle6": ("TrianglesP2", 24),
    "quad9": ("QuadrilateralsQ2", 27),
    "tetra10": ("TetrahedraP2", 30),
    "hexahedron27": ("HexahedraQ2", 33),
}
_KINDS = {keyword.lower(): kind for kind, (keyword, _) in _SECTIONS.items()}
_KINDS |= {"pentahedra": "wedge", "hexaedra": "hexahedron"}
_DIMENSION, _VERTICES, _END = 3, 4, 54
_CODES = {code: keyword.lower() for keyword, code in _SECTIONS.values()}
_CODES |= {_DIMENSION: "dimension", _VERTICES: "vertices", _END: "end", 60: "normals", 59: "tangents"}
# The binary sections that are known to hold no element: features, links to geometry, solutions and the like.
_NO_ELEMENTS = {*range(11, 24), 26, 28, 29, 31, 32, *range(34, 46), 48, 50, 51, 52, 53, *range(55, 86)}
_OTHER_ELEMENTS = re.compile(rf"({'|'.join(_KINDS)})[pq]\d(ordering)?|polygons|polyhedra|\w*polygon(header|vertice)s")
_NUMBER = re.compile(rb"\s*[-+.\d]")
_NEXT_KEYWORD = re.compile(rb"#[^\r\n]*|(?<!\S)([A-Za-z]\w*)(?!\S)")


def read(path: Path) -> RawMesh:
    """Vertices and elements with their references, which are groups too. Text keeps all its digits."""
    return _Reader(contents(path)).read()


def holds(kinds: Collection[str]) -> bool:
    """Whether Medit has a section for each."""
    return all(kind in _SECTIONS for kind in kinds)


def write(mesh: RawMesh, path: Path) -> None:
    """Write binary if the suffix is .meshb, and otherwise text."""

    def references(fields: Fields, rows: int) -> Array:
        given = fields.get(REFERENCE, np.empty(0))
        return narrowed(given, np.int32) if given.shape == (rows,) else np.zeros(rows, np.int32)

    labels = references(mesh.cell_data, mesh.n_elements)
    sections: list[tuple[str, int, Array, Array]] = [
        ("Vertices", _VERTICES, mesh.points, references(mesh.point_data, len(mesh.points)))
    ]
    for (kind, nodes), rows in mesh.spans():
        sections.append((*_SECTIONS[kind], nodes[:, stored_order("Medit", kind)].astype(np.int32) + 1, labels[rows]))
    with path.open("wb") as file:
        if path.suffix.lower() != ".meshb":
            file.write(b"MeshVersionFormatted 2\nDimension 3\n")
            for keyword, _, table, own in sections:
                file.write(f"\n{keyword}\n{len(table)}\n".encode())
                file.writelines(formatted("{} " * table.shape[1] + "{}\n", table, own))
            file.write(b"\nEnd\n")
            return
        file.write(struct.pack("=iiiqi", 1, 3, _DIMENSION, 24, 3))  # Each section gives the place of the next.
        for _, code, table, own in sections:
            records = np.empty(len(table), [("row", table.dtype, table.shape[1:]), ("reference", "i4")])
            records["row"], records["reference"] = table, own
            file.write(struct.pack("=iqi", code, file.tell() + 16 + records.nbytes, len(table)))
            file.write(records.view(np.uint8).data)
        file.write(struct.pack("=iq", _END, 0))


def rewrite(source: Path, motion: Mover) -> Edited | None:
    """The file with its vertices moved, unless it has directions to turn, or no room for the new coordinates."""
    reader = _Reader(contents(source))
    mesh = reader.read()
    if reader.real == "f4" or any(word in what for what in mesh.left_out for word in ("normals", "tangents")):
        return None
    if (moved := motion.moved(mesh.points))[:, reader.dim :].any():
        return None
    reader.at = reader.vertices_at
    places = reader.coordinate_places(len(moved), ("i4", 0), reader.dim, (reader.whole, 1))
    return Edited(lambda path: reader.write_moved(places, moved[:, : reader.dim], path))


class _Reader(Cursor):
    def read(self) -> RawMesh:
        if self.data.startswith(b"MFEM"):
            raise InputError("it is an MFEM mesh, not Medit's; have MFEM save it as .vtk or .vtu")
        self.byte_order = {b"\1\0\0\0": "<", b"\0\0\0\1": ">"}.get(self.data[:4], "")
        version = self.array(2, "i4")[1] if self.byte_order else 2
        self.whole, self.real, self.dim = "i8" if version == 4 else "i4", "f4" if version == 1 else "f8", 3
        vertices, blocks, references, left_out, keyword = None, [], [], [], ""
        for keyword in _binary_keywords(self, version) if self.byte_order else _text_keywords(self):
            if keyword == "dimension":
                self.dim = self.integer()
            elif keyword == "vertices":
                count, self.vertices_at = self.integer(self.whole), self.at
                vertices = self.table(count, (self.real, self.dim), (self.whole, 1))
            elif keyword in _KINDS:
                (rows,) = self.table(self.integer(self.whole), (self.whole, len(element(_KINDS[keyword]).nodes) + 1))
                blocks.append(reordered("Medit", Block(_KINDS[keyword], np.subtract(rows[:, :-1], 1, dtype=np.int64))))
                references.append(rows[:, -1])
            elif keyword == "end":
                break
            elif _OTHER_ELEMENTS.fullmatch(keyword):
                raise InputError(f"its {keyword} are not supported")
            elif keyword != "meshversionformatted":
                left_out.append(f"its {keyword[:40]}")
        if vertices is None:
            raise InputError("it has no Vertices section, as Medit's format must")
        if keyword != "end" and (not blocks or self.byte_order):
            raise truncated("its End")
        mesh = raw_mesh(
            vertices[0], in_sequence(blocks), _references(vertices[1]), _references(join(references)), left_out
        )
        return with_label_groups(mesh, REFERENCE)


def _references(values: Array) -> dict[str, Array]:
    return {REFERENCE: values} if np.any(values) else {}


def _text_keywords(cursor: Cursor) -> Iterator[str]:
    """Each keyword. The numbers under one that the caller does not read are passed over."""
    while match := _NEXT_KEYWORD.search(cursor.data, cursor.at):
        cursor.at = match.end()
        if match[1]:
            yield match[1].decode().lower()
            if cursor.at > match.end() and (extra := _NUMBER.match(cursor.data, cursor.at)):
                raise cursor.error(extra.end() - 1, f"has more numbers than its {match[1].decode()} need")


def _binary_keywords(cursor: Cursor, version: int) -> Iterator[str]:
    while cursor.at < len(cursor.data):
        if (code := cursor.integer()) not in _CODES and code not in _NO_ELEMENTS:
            raise InputError(f"its section with the code {code} may hold elements, and is not supported")
        following = 0 if code == _END else cursor.integer("i8" if version >= 3 else "i4")
        start = cursor.at
        yield _CODES.get(code, f"section with the code {code}")
        if cursor.at == start:  # A section that is not read gives the place of the next.
            cursor.at = following if following >= cursor.at else len(cursor.data)
