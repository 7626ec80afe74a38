"""What goes through meshio: its meshes in memory, and the rarer formats, with what its readers get wrong put right."""

import importlib
import io
import re
from pathlib import Path
from typing import Any

import meshio
import numpy as np

from simplexnet._base.errors import InputError
from simplexnet.geometry.elements.orders import mirrored_order, reordered
from simplexnet.geometry.elements.table import is_curved, kind_of, shape_of
from simplexnet.io.mesh.connectivity import in_sequence
from simplexnet.io.mesh.groups import by_label, with_label_groups, with_numbered
from simplexnet.io.mesh.raw import Members, RawMesh, join, raw_mesh
from simplexnet.io.text.scan import contents, truncated
from simplexnet.topology.source import Block

_VTK_SHAPES = {"curve": "line", "quadrilateral": "quad", "tetrahedron": "tetra"}
# meshio puts these into VTK's order, and leaves Gmsh's other elements in Gmsh's.
_IN_VTK_ORDER = ("tetra10", "pyramid13", "wedge15", "hexahedron20", "hexahedron27")
_ONLY_GMSH = re.compile(r"(?:triangle|quad|tetra|wedge|hexahedron)(?:10|15|16|2[0158]|[3-9]\d|\d{3,})|pyramid14")


def raw_from_meshio(mesh: meshio.Mesh, sets_by_block: bool = True) -> RawMesh:
    """A meshio mesh, checked and in this machine's types, with its sets and physical groups."""
    from_gmsh = "gmsh:geometrical" in mesh.cell_data
    blocks = [_block(block.type, block.data, from_gmsh) for block in mesh.cells if len(block)]
    point_data = {name: np.array(f) for name, f in mesh.point_data.items() if name != "gmsh:dim_tags"}
    cell_data = {name: join([np.array(f) for f in parts if len(f)]) for name, parts in mesh.cell_data.items()}
    firsts = np.cumsum([0, *map(len, mesh.cells)]) * sets_by_block
    groups = {name: Members(nodes=np.array(nodes, np.int64)) for name, nodes in mesh.point_sets.items()}
    for name, parts in mesh.cell_sets.items() if not from_gmsh else ():
        rows = [
            np.array(part, np.int64) + first for part, first in zip(parts, firsts, strict=False) if part is not None
        ]
        groups[name] = groups.get(name, Members())._replace(elements=join(rows))
    raw = raw_mesh(np.array(mesh.points), in_sequence(blocks), point_data, cell_data, groups=groups)
    names = {(int(pair[1]), int(pair[0])): name for name, pair in mesh.field_data.items() if np.shape(pair) == (2,)}
    return with_numbered(
        raw, by_label(raw, raw.cell_data.get("gmsh:physical", raw.cell_data.get("netgen:index"))), names
    )


def _block(name: str, nodes: Any, from_gmsh: bool) -> Block:
    if name.startswith("polyhedron"):
        raise InputError(f"meshio's cells of kind {name!r} are not supported; load their file, or use from_pyvista")
    if name.startswith(("VTK_LAGRANGE_", "VTK_BEZIER_")):
        shape, family = name.rpartition("_")[2].lower(), "bezier" * ("BEZIER" in name)
        return Block(kind_of(_VTK_SHAPES.get(shape, shape), np.shape(nodes)[1], family), np.array(nodes))
    block = Block("polygon" if shape_of(name).name == "polygon" else name, np.array(nodes))
    if is_curved(name):
        kind_of(shape_of(name).name, block.nodes.shape[1])
        if name not in _IN_VTK_ORDER and (from_gmsh or _ONLY_GMSH.fullmatch(name)):
            return reordered("Gmsh", block)
    return block


def raw_to_meshio(mesh: RawMesh) -> meshio.Mesh:
    """A meshio mesh with arrays of its own, since some of its writers change them."""
    cells = [meshio.CellBlock("vertex", nodes.copy()) for _, nodes in mesh.blocks]
    for cell, (kind, _) in zip(cells, mesh.blocks, strict=True):  # Its constructor lacks some kinds that it writes.
        cell.type, cell.dim = kind, shape_of(kind).dim
    point_data = {name: field.copy() for name, field in mesh.point_data.items()}
    cell_data = {name: [field[rows].copy() for _, rows in mesh.spans()] for name, field in mesh.cell_data.items()}
    return meshio.Mesh(mesh.points.copy(), cells, point_data, cell_data)


class _Bounded(io.BytesIO):
    """A file that raises when it is read again and again at its end, as meshio does if it is cut short."""

    misses = 0

    def read1(self, size: int | None = -1, /) -> bytes:
        self.misses += not (data := super().read1(size))
        if self.misses > 64:
            raise truncated("a section does")
        return data


def read(path: Path, name: str) -> RawMesh:
    """Read with one format's own reader, since `meshio.read` exits the interpreter when it fails."""
    data, module = contents(path), importlib.import_module(f"meshio.{name}._{name}")
    text = io.TextIOWrapper(_Bounded(data), errors="replace")
    return {"netgen": _netgen, "avsucd": _avs, "flac3d": _flac3d, "ugrid": _ugrid}[name](module, path, data, text)


def _netgen(module: Any, path: Path, data: bytes, text: io.TextIOWrapper) -> RawMesh:
    stored = module.read(text)
    stored.cells = [meshio.CellBlock(*reordered("meshio's Netgen", Block(c.type, c.data))) for c in stored.cells]
    skipped = re.findall(rb"\n(identifications|face_colours|singular_\w+)\s+[1-9]", data)
    on_geometry = re.search(rb"\n(surfaceelements(gi|uv)|edgesegmentsgi2)\s+[1-9]", data)
    return raw_from_meshio(stored).without(
        *(f"its {w.decode()}" for w in skipped), *["its links to geometry"] * bool(on_geometry)
    )


def _avs(module: Any, path: Path, data: bytes, text: io.TextIOWrapper) -> RawMesh:
    if not (counts := re.match(rb"(?:\s|#[^\n]*)*+(?:\d+[ \t]+){4}(\d+)\s", data)):
        raise InputError("it does not start with five counts; AVS-UCD is read as text, with one time step")
    mesh = with_label_groups(raw_from_meshio(module.read(text)), "avsucd:material")
    return mesh.without(*["its model data"] * bool(int(counts[1])))


def _flac3d(module: Any, path: Path, data: bytes, text: io.TextIOWrapper) -> RawMesh:
    stored = module.read(str(path)) if b"\0" in data[:8] else module.read_buffer(_flac3d_text(data), False)
    for block in stored.cells:  # meshio gives a sound wedge the other orientation.
        block.data = block.data[:, mirrored_order("wedge")] if block.type == "wedge" else block.data
    mesh = raw_from_meshio(stored, sets_by_block=False)
    names = [name.split(":", 1)[1].rpartition(":")[0] for name in mesh.groups]  # from zone:NAME:SLOT
    if len(set(names)) < len(names):
        return mesh
    return mesh._replace(groups=dict(zip(names, mesh.groups.values(), strict=True)))


def _flac3d_text(data: bytes) -> io.StringIO:
    # meshio knows only the short keywords, and passes over any other line.
    data = re.sub(
        rb"(?im)^[ \t]*(?:(G)RIDPOINT|(Z)ONE|(F)ACE)\b", lambda m: m[m.lastindex or 0].upper(), data.replace(b",", b" ")
    )
    if other := re.search(rb"(?m)^[ \t]*(?!(?:[GZF]|[ZF]GROUP)\s)([A-Za-z]\S*)", data):
        raise InputError(f"FLAC3D's keyword {other[1][:40].decode(errors='replace')} is not supported")
    data = re.sub(rb'(?m)^([ZF]GROUP +(?:"[^"\n]*"|\'[^\'\n]*\'))[ \t\r]*$', rb"\1 SLOT 1", data)
    return io.StringIO(data.decode(errors="replace"), None)


def _ugrid(module: Any, path: Path, data: bytes, text: io.TextIOWrapper) -> RawMesh:
    types = module.determine_file_type(path)
    with path.open("rb") as file:  # meshio would round the digits of a text to float32.
        mesh = module.read_buffer(file, types | {"float_type": "d"} if types["type"] == "ascii" else types)
        rest = file.read().strip()
    return with_label_groups(raw_from_meshio(mesh), "ugrid:ref").without(*["its optional records"] * bool(rest))


def write(mesh: RawMesh, path: Path, name: str) -> None:
    """Write the vertices and elements in one of meshio's formats."""
    meshio.write(str(path), raw_to_meshio(mesh._replace(point_data={}, cell_data={})), file_format=name)
