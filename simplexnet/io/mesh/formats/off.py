"""Geomview OFF, as text or binary, with its C, N, ST, 4 and n variants."""

import contextlib
import re
from pathlib import Path

import numpy as np

from simplexnet._base.checks import Array, Floats
from simplexnet._base.errors import InputError
from simplexnet.io.mesh.connectivity import ragged
from simplexnet.io.mesh.fields import COLOR, NORMALS, color_of, narrowed, normals_of
from simplexnet.io.mesh.raw import Fields, Placed, RawMesh, raw_mesh
from simplexnet.io.text.cursor import Cursor, Property
from simplexnet.io.text.numerals import formatted
from simplexnet.io.text.scan import Lines, contents, truncated

# The keyword is optional, and some writers run it into the first count.
_HEADER = re.compile(rb"(?:\s|#[^\r\n]*)*+(?:((?:ST|[CN4n])*)OFF([ \t]+BINARY[^\n]*\n)?|(?=\d))")


def read(path: Path) -> RawMesh:
    """Polygons, with the colours, normals and texture coordinates that the file has."""
    cursor = Cursor(contents(path))
    if not (header := _HEADER.match(cursor.data)):
        raise InputError("it does not start with OFF")
    flags, cursor.at = (header[1] or b"").decode(), header.end()
    if header[2]:  # The format says big-endian, but some writers use their machine's order, and give faces no colours.
        counts = {order: np.frombuffer(cursor.data, order + "u4", 2, cursor.at).sum(dtype=np.int64) for order in "><"}
        cursor.byte_order = min(counts, key=counts.__getitem__)
    dim = cursor.integer() if "n" in flags else 3
    if not 1 <= dim <= 3:
        raise InputError(f"its points have {dim} coordinates, and a mesh has up to 3")
    n_vertices, n_faces = cursor.array(2, "i4").tolist()
    width = dim + ("4" in flags)
    if cursor.byte_order:
        cursor.integer()
        extra = 3 * ("N" in flags) + 4 * ("C" in flags) + 2 * ("ST" in flags)
        (vertices,) = cursor.table(n_vertices, ("f4", width + extra))
        elements, face_color, some_colors = _binary_faces(cursor, n_faces)
    else:
        vertices, elements, face_color, some_colors = _read_text(cursor, n_vertices, n_faces, width)
    with np.errstate(divide="ignore", invalid="ignore"):
        points = vertices[:, :dim] / vertices[:, dim:width] if "4" in flags else vertices[:, :dim]
    cell_data = {} if face_color is None else {COLOR: _colors(face_color)}
    point_data = _vertex_fields(vertices[:, width:], flags)
    left_out = ["the colours that only some faces have, or that index a map"] * (some_colors and not cell_data)
    if sum(field.shape[1] for field in point_data.values()) < vertices.shape[1] - width:
        left_out.append("the numbers that follow the coordinates")
    return raw_mesh(points, elements, point_data, cell_data, left_out)._replace(polygons=True)


def _binary_faces(cursor: Cursor, count: int) -> tuple[list[Placed], Array | None, bool]:
    """The faces, their colours if all have one, and whether any has."""
    start = cursor.at
    if cursor.byte_order == "<":
        with contextlib.suppress(InputError):
            (corners,) = cursor.records(count, [Property("i4", "u4")])
            if cursor.at == len(cursor.data) and corners.sizes is not None and corners.sizes.all():
                return ragged(corners.values, corners.sizes), None, False
    cursor.at = start
    corners, colors = cursor.records(count, [Property("i4", "u4"), Property("f4", "u4")])
    assert corners.sizes is not None and colors.sizes is not None
    color = colors.values.reshape(count, -1) if _are_colors(colors.sizes) else None
    return ragged(corners.values, corners.sizes), color, bool(colors.sizes.any())


def _read_text(
    cursor: Cursor, n_vertices: int, n_faces: int, width: int
) -> tuple[Floats, list[Placed], Array | None, bool]:
    text = Lines(cursor.data, start=cursor.at)
    # The number of edges ends the header's line, unless the writer left it out.
    skip = int(bool(re.match(rb"[ \t]*[^\s#]", cursor.data[cursor.at : cursor.at + 256])))
    if min(n_vertices, n_faces) < 0 or len(text) < skip + n_vertices + n_faces:
        raise truncated(f"its {n_vertices:,} vertices and {n_faces:,} faces do")
    vertex_lines, face_lines = np.split(skip + np.arange(n_vertices + n_faces), [n_vertices])
    vertices = text.columns(vertex_lines, 0, max(width, text.sizes[vertex_lines].min(initial=16)))
    sizes = text.leading(face_lines)
    elements = ragged(text.lists(face_lines, 1, sizes), sizes)
    extra = text.sizes[face_lines] - sizes - 1
    if not _are_colors(extra):
        return vertices, elements, None, bool(extra.any())
    return vertices, elements, text.lists(face_lines, 1 + sizes, extra, whole=False).reshape(n_faces, -1), True


def _are_colors(counts: Array) -> bool:
    return len(counts) > 0 and counts[0] in (3, 4) and bool((counts == counts[0]).all())


def _colors(values: Array) -> Array:
    """Colours are either fractions, or whole numbers up to 255."""
    return narrowed(values, np.uint8, np.float64) if values.max(initial=0) > 1 else values


def _vertex_fields(columns: Array, flags: str) -> Fields:
    fields = {}
    if "N" in flags and columns.shape[1] >= 3:
        fields[NORMALS], columns = columns[:, :3], columns[:, 3:]
    if "ST" in flags and columns.shape[1] >= 2:
        fields["uv"], columns = columns[:, -2:], columns[:, :-2]
    if columns.shape[1] in (3, 4):
        fields[COLOR] = _colors(columns)
    return fields


def write(mesh: RawMesh, path: Path) -> None:
    """Write text with every digit."""
    uv = mesh.point_data.get("uv")
    extras = {
        "N": normals_of(mesh.point_data),
        "C": color_of(mesh.point_data),
        "ST": uv if uv is not None and uv.shape[1:] == (2,) else None,
    }
    present = {flag: field for flag, field in extras.items() if field is not None}
    tables, color = [mesh.points, *present.values()], color_of(mesh.cell_data)
    with path.open("wb") as file:
        file.write(f"{''.join(reversed(present))}OFF\n{len(mesh.points)} {mesh.n_elements} 0\n".encode())
        file.writelines(formatted(" ".join(["{}"] * sum(table.shape[1] for table in tables)) + "\n", *tables))
        faces = [[nodes] if color is None else [nodes, color[rows]] for (_, nodes), rows in mesh.spans()]
        templates = [f"{own[0].shape[1]}" + " {}" * sum(table.shape[1] for table in own) + "\n" for own in faces]
        file.writelines(mesh.lines(formatted(template, *own) for template, own in zip(templates, faces, strict=True)))
