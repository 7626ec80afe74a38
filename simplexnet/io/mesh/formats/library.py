"""What goes through meshio: writing finite-element formats, and reading the rarer ones."""

import importlib
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.sax.saxutils import escape

import meshio
import numpy as np

from simplexnet._base.arrays import in_space
from simplexnet._base.checks import Array
from simplexnet._base.errors import InputError
from simplexnet.io.mesh.fields import as_columns
from simplexnet.io.mesh.formats.medit import with_references
from simplexnet.io.mesh.raw import Fields, RawMesh, in_sequence, join, raw_mesh
from simplexnet.io.text.scan import truncated
from simplexnet.topology.source import Block

_READ_AS_TEXT = ("nastran", "netgen", "su2", "avsucd", "tecplot", "permas")


def raw_from_meshio(mesh: meshio.Mesh) -> RawMesh:
    """A meshio mesh, checked and in this machine's types."""
    if polyhedra := [block.type for block in mesh.cells if block.type.startswith("polyhedron")]:
        raise InputError(f"cells of kind {polyhedra[0]!r} are not supported")
    blocks = [Block(block.type, np.array(block.data)) for block in mesh.cells if len(block)]
    point_data = {name: np.array(f) for name, f in mesh.point_data.items() if name != "gmsh:dim_tags"}
    cell_data = {name: join([np.array(f) for f in parts if len(f)]) for name, parts in mesh.cell_data.items()}
    return raw_mesh(np.array(mesh.points), in_sequence(blocks), point_data, cell_data)


def raw_to_meshio(mesh: RawMesh) -> meshio.Mesh:
    """A meshio mesh with arrays of its own, since some of its writers change them."""
    cells = [(kind, nodes.copy()) for kind, nodes in mesh.blocks]
    point_data = {name: field.copy() for name, field in mesh.point_data.items()}
    cell_data = {name: [field[rows].copy() for _, rows in mesh.spans()] for name, field in mesh.cell_data.items()}
    return meshio.Mesh(mesh.points.copy(), cells, point_data, cell_data)


class _Bounded(io.FileIO):
    """A file that raises when it is read again and again at its end, as meshio does if it is cut short."""

    misses = 0

    def readinto(self, buffer: Any) -> int | None:
        count = super().readinto(buffer)
        self.misses += not count
        if self.misses > 64:
            raise truncated("a section does")
        return count


def read(path: Path, name: str) -> RawMesh:
    """Read with one format's own reader, since `meshio.read` exits the interpreter when it fails."""
    reader = importlib.import_module(f"meshio.{name}").read
    if name not in (*_READ_AS_TEXT, "mdpa"):
        return raw_from_meshio(reader(str(path)))
    with io.BufferedReader(_Bounded(path)) as file:
        return raw_from_meshio(reader(io.TextIOWrapper(file, errors="replace") if name in _READ_AS_TEXT else file))


def write(mesh: RawMesh, path: Path, name: str) -> None:
    """Write one of meshio's formats, with the fields that it can hold."""
    prepare, options = _WRITERS.get(name, (lambda mesh: mesh._replace(point_data={}, cell_data={}), {}))
    meshio.write(str(path), raw_to_meshio(prepare(mesh)), file_format="gmsh22" if name == "gmsh" else name, **options)


def _mapped(mesh: RawMesh, rename: Callable[[str], str], shape: Callable[[Array], Array | None]) -> RawMesh:
    def fields(data: Fields) -> Fields:
        shaped = {rename(name): shape(as_columns(field)) for name, field in data.items()}
        return {name: f[:, 0] if f.shape[1] == 1 else f for name, f in shaped.items() if f is not None}

    return mesh._replace(point_data=fields(mesh.point_data), cell_data=fields(mesh.cell_data))


def _spatial(field: Array) -> Array:
    return in_space(field) if field.shape[1] == 2 else field


def _for_vtu(mesh: RawMesh) -> RawMesh:
    # meshio writes names into the XML as they are.
    return _mapped(
        mesh, lambda name: escape(name, {'"': "&quot;"}).encode("ascii", "xmlcharrefreplace").decode(), np.asarray
    )


def _for_vtk(mesh: RawMesh) -> RawMesh:
    return _mapped(mesh, lambda name: quote(name, safe=":"), _spatial)


def _for_xdmf(mesh: RawMesh) -> RawMesh:
    # XDMF's scalars, vectors and tensors have set widths. Any other field is a matrix.
    return _mapped(mesh, str, lambda field: field if field.shape[1] in (1, 2, 3, 6, 9) else field[..., None])


def _for_gmsh(mesh: RawMesh) -> RawMesh:
    mesh = _mapped(
        mesh, lambda name: " ".join(name.split()), lambda f: _spatial(f) if f.shape[1] in (1, 2, 3, 9) else None
    )
    tags = {name: np.zeros(mesh.n_elements, int) for name in ("gmsh:physical", "gmsh:geometrical")}
    return mesh._replace(cell_data=tags | mesh.cell_data)


_WRITERS: dict[str, tuple[Callable[[RawMesh], RawMesh], dict[str, Any]]] = {
    "vtu": (_for_vtu, {"header_type": "UInt64"}),
    "vtk": (_for_vtk, {}),
    "xdmf": (_for_xdmf, {}),
    "med": (lambda mesh: _mapped(mesh, str, np.asarray), {}),
    "gmsh": (_for_gmsh, {}),
    "medit": (with_references, {}),
}
