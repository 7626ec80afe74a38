"""Which suffix means which format, and what each format can hold."""

import importlib
from collections.abc import Collection
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from simplexnet._base.errors import InputError
from simplexnet._base.files import PathLike
from simplexnet.io.mesh.raw import RawMesh


class Format(NamedTuple):
    """One mesh format. Its code is imported when it is first used."""

    title: str
    module: str | None  # here in `formats`; without one, meshio reads it
    shapes: Collection[str]  # of the elements that can be written
    meshio: str | None = None  # meshio's name for it, if meshio writes it
    welded: bool = False  # whether it lacks shared vertices
    bare: bool = False  # whether a point cloud is stored as vertices with no elements
    label: str | None = None  # the name under which it stores a whole number for each element

    @property
    def code(self) -> ModuleType:
        """The module that reads the format."""
        return _module(self.module or "library")

    def read(self, path: Path) -> RawMesh:
        """The mesh as the file stores it."""
        return self.code.read(path) if self.module else self.code.read(path, self.meshio)

    def write(self, mesh: RawMesh, path: Path) -> None:
        """Write what the format can hold."""
        if self.meshio:
            _module("library").write(mesh, path, self.meshio)
        else:
            self.code.write(mesh, path)


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"{__package__}.{name}")


_SURFACES = ("line", "triangle", "quad", "polygon")
_SOLIDS = ("tetra", "pyramid", "wedge", "hexahedron")
_ELEMENTS = ("line", "triangle", "quad", *_SOLIDS)
_ALL = ("vertex", "polygon", *_ELEMENTS)

_FORMATS = {
    ".obj": Format("OBJ", "obj", ("vertex", *_SURFACES), bare=True),
    ".off": Format("OFF", "off", ("vertex", *_SURFACES), bare=True),
    ".ply": Format("PLY", "ply", _SURFACES, bare=True),
    ".stl": Format("STL", "stl", ("triangle",), welded=True),
    ".glb .gltf": Format("glTF", "gltf", ("vertex", "line", "triangle"), welded=True),
    ".msh": Format("Gmsh", "gmsh", ("vertex", *_ELEMENTS), "gmsh", label="gmsh:physical"),
    ".mesh": Format("Medit", "medit", _ELEMENTS, label="medit:ref"),
    ".meshb": Format("Medit", "medit", _ELEMENTS, "medit", label="medit:ref"),
    ".vtk": Format("legacy VTK", "vtk", _ALL, "vtk"),
    ".vtu": Format("VTU", "vtu", _ALL, "vtu"),
    ".vtp": Format("VTP", "vtu", ()),
    ".xdmf .xmf": Format("XDMF", "xdmf", ("vertex", *_ELEMENTS), "xdmf"),
    ".node .ele": Format("TetGen", "tetgen", ("tetra",), label="tetgen:ref"),
    ".inp": Format("Abaqus", "abaqus", _ELEMENTS),
    ".med": Format("MED", None, ("vertex", *_ELEMENTS), "med"),
    ".bdf .nas .fem": Format("Nastran", None, (), "nastran"),
    ".su2": Format("SU2", None, _SOLIDS, "su2"),
    ".vol": Format("Netgen", None, _ELEMENTS, "netgen"),
    ".xml": Format("DOLFIN XML", None, (), "dolfin"),
    ".avs": Format("AVS-UCD", None, _ELEMENTS, "avsucd"),
    ".tec": Format("Tecplot", None, _ELEMENTS, "tecplot"),
    ".mdpa": Format("Kratos", None, _ELEMENTS, "mdpa"),
    ".f3grid": Format("FLAC3D", None, _SOLIDS, "flac3d"),
    ".ugrid": Format("UGRID", None, (), "ugrid"),
    ".post .dato": Format("PERMAS", None, _ELEMENTS, "permas"),
    ".e .exo .ex2": Format("Exodus", None, (), "exodus"),
}
FORMATS = {suffix: format for suffixes, format in _FORMATS.items() for suffix in suffixes.split()}


def format_of(path: PathLike) -> Format:
    """The format that a path's suffix names, in either case."""
    if (suffix := Path(path).suffix.lower()) not in FORMATS:
        what = f"{suffix} is not a mesh format" if suffix else "it has no suffix to give its format"
        raise InputError(f"{what}; the suffixes are {' '.join(FORMATS)}")
    return FORMATS[suffix]
