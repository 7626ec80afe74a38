"""Medit and libMeshb: .mesh as text, .meshb as binary."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from simplexnet._base.checks import Array
from simplexnet._base.errors import InputError
from simplexnet.geometry.elements.table import shape_of
from simplexnet.io.mesh.fields import narrowed
from simplexnet.io.mesh.raw import Fields, RawMesh, in_sequence, join, raw_mesh, sized
from simplexnet.io.text.cursor import Cursor
from simplexnet.io.text.numerals import formatted
from simplexnet.io.text.scan import contents, truncated

REFERENCE = "medit:ref"

_ELEMENTS = {
    "edges": ("line", 2),
    "triangles": ("triangle", 3),
    "quadrilaterals": ("quad", 4),
    "tetrahedra": ("tetra", 4),
    "prisms": ("wedge", 6),
    "pentahedra": ("wedge", 6),
    "pyramids": ("pyramid", 5),
    "hexahedra": ("hexahedron", 8),
    "hexaedra": ("hexahedron", 8),
    "edgesp2": ("line", 3),
    "trianglesp2": ("triangle", 6),
    "quadrilateralsq2": ("quad", 9),
    "tetrahedrap2": ("tetra", 10),
    "hexahedraq2": ("hexahedron", 27),
}
# The linear elements are written, each under its first name.
_KEYWORDS = {element: name.title() for name, element in reversed(_ELEMENTS.items()) if not name.endswith("2")}
_CODES = {3: "dimension", 4: "vertices", 5: "edges", 6: "triangles", 7: "quadrilaterals", 8: "tetrahedra"}
_CODES |= {9: "prisms", 10: "hexahedra", 24: "trianglesp2", 25: "edgesp2", 27: "quadrilateralsq2"}
_CODES |= {30: "tetrahedrap2", 33: "hexahedraq2", 49: "pyramids", 54: "end"}
_OTHER_ELEMENTS = re.compile(rf"({'|'.join(_ELEMENTS)})[pq]\d|polygons|polyhedra")
_NUMBER = re.compile(rb"\s*[-+.\d]")
_NEXT_KEYWORD = re.compile(rb"#[^\r\n]*|(?<!\S)([A-Za-z]\w*)(?!\S)")


def read(path: Path) -> RawMesh:
    """Vertices and elements with their references. Text keeps all its digits, whatever its version."""
    cursor = Cursor(contents(path))
    cursor.byte_order = {b"\1\0\0\0": "<", b"\0\0\0\1": ">"}.get(cursor.data[:4], "")
    version = cursor.array(2, "i4")[1] if cursor.byte_order else 2
    whole, real = "i8" if version == 4 else "i4", "f4" if version == 1 else "f8"
    dim, vertices, blocks, references, keyword = 3, None, [], [], ""
    for keyword in _binary_keywords(cursor, version) if cursor.byte_order else _text_keywords(cursor):
        if keyword == "dimension":
            dim = cursor.integer()
        elif keyword == "vertices":
            vertices = cursor.table(cursor.integer(whole), (real, dim), (whole, 1))
        elif keyword in _ELEMENTS:
            shape, width = _ELEMENTS[keyword]
            (rows,) = cursor.table(cursor.integer(whole), (whole, width + 1))
            blocks.append(sized(shape, np.subtract(rows[:, :width], 1, dtype=np.int64)))
            references.append(rows[:, width])
        elif keyword == "end":
            break
        elif _OTHER_ELEMENTS.fullmatch(keyword):
            raise InputError(f"its {keyword} are not supported")
    if vertices is None:
        raise InputError("it has no Vertices section, as Medit's format must")
    if keyword != "end" and (not blocks or cursor.byte_order):
        raise truncated("its End")
    return raw_mesh(vertices[0], in_sequence(blocks), _references(vertices[1]), _references(join(references)))


def write(mesh: RawMesh, path: Path) -> None:
    """Write text. meshio writes the binary form, but takes a call for each row of this one."""
    mesh = with_references(mesh)
    sections: list[tuple[str, Array, Array]] = [("Vertices", mesh.points, mesh.point_data[REFERENCE])]
    for block, rows in mesh.spans():
        keyword = _KEYWORDS.get((shape_of(block.kind).name, block.nodes.shape[1]))
        sections += [(keyword, block.nodes + 1, mesh.cell_data[REFERENCE][rows])] if keyword else []
    with path.open("wb") as file:
        file.write(b"MeshVersionFormatted 2\nDimension 3\n")
        for keyword, table, references in sections:
            file.write(f"\n{keyword}\n{len(table)}\n".encode())
            file.writelines(formatted("{} " * table.shape[1] + "{}\n", table, references))
        file.write(b"\nEnd\n")


def with_references(mesh: RawMesh) -> RawMesh:
    """The mesh with the only fields that Medit has: a whole number for each vertex and element."""

    def reference(fields: Fields, rows: int) -> Fields:
        given = fields.get(REFERENCE, np.empty(0))
        return {REFERENCE: narrowed(given, np.int32) if given.shape == (rows,) else np.zeros(rows, np.int32)}

    on_points, on_cells = reference(mesh.point_data, len(mesh.points)), reference(mesh.cell_data, mesh.n_elements)
    return mesh._replace(point_data=on_points, cell_data=on_cells)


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
        keyword = _CODES.get(cursor.integer(), "")
        following = 0 if keyword == "end" else cursor.integer("i8" if version >= 3 else "i4")
        yield keyword
        if not keyword:  # A section that is not read gives the place of the next.
            cursor.at = following if following >= cursor.at else len(cursor.data)
