"""Which suffix means which format, and what each format can hold.

A format's modules have `read(path)`, or `steps(path)` if it has time steps. They may have `write(mesh, path)`, with
`suited(mesh)` to adapt a mesh first and `own_side_files(path)`; and `rewrite(path, motion)` for `warp`.
"""

import contextlib
import importlib
from collections.abc import Collection, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from simplexnet._base.errors import FileError, InputError, MissingExtraError, OutsideError, SimplexnetError
from simplexnet._base.files import PathLike
from simplexnet.io.mesh.raw import RawMesh, Steps


class Format(NamedTuple):
    """One mesh format. Its code is imported when it is first used."""

    title: str
    modules: str  # here in `formats`, with spaces between them
    kinds: Collection[str] | None = None  # of the elements that are written, unless its own `holds` says
    meshio: str | None = None  # meshio's name for it, if meshio reads or writes it
    welded: bool = False  # whether it lacks shared vertices
    bare: bool = False  # whether a point cloud is stored as vertices with no elements
    label: str | None = None  # the name under which it stores a whole number for each element
    boundaries: bool = False  # whether it holds the groups of boundary elements
    beside: tuple[str, ...] = ()  # the suffixes of the files that are written with it
    vtk: bool = False  # whether it has VTK's cell types

    def function(self, name: str) -> Any:
        """The format's function of that name, or None."""
        return next((getattr(code, name) for code in map(_module, self.modules.split()) if hasattr(code, name)), None)

    def holds(self, kinds: Collection[str]) -> bool:
        """Whether one file can hold elements of all these kinds."""
        if self.kinds is not None and (own := self.function("holds")):
            return bool(own(kinds))
        return set(kinds) <= set(self.kinds or ())

    def open(self, path: Path) -> Steps:
        """The steps of a file, as it stores them."""
        if steps := self.function("steps"):
            return steps(path)
        arguments = (path, self.meshio) if self.modules == "library" else (path,)
        return Steps((), lambda _: self.function("read")(*arguments))

    def write(self, mesh: RawMesh, path: Path) -> None:
        """Write what the format can hold."""
        if self.meshio:
            _module("library").write(mesh, path, self.meshio)
        else:
            self.function("write")(mesh, path)


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"{__package__}.{name}")


_SURFACES = ("line", "triangle", "quad", "polygon")
_SOLIDS = ("tetra", "pyramid", "wedge", "hexahedron")
_LINEAR = ("line", "triangle", "quad", *_SOLIDS)
_QUADRATIC = ("line3", "triangle6", "quad8", "tetra10", "pyramid13", "wedge15", "hexahedron20")

_FORMATS = {
    ".obj": Format("OBJ", "obj", ("vertex", *_SURFACES), bare=True),
    ".off": Format("OFF", "off", ("vertex", *_SURFACES), bare=True),
    ".ply": Format("PLY", "ply.mesh", _SURFACES, bare=True),
    ".stl": Format("STL", "stl", ("triangle",), welded=True),
    ".glb .gltf": Format("glTF", "gltf.scene gltf.warp", ("vertex", "line", "triangle"), welded=True),
    ".msh": Format("Gmsh", "gmsh.reader gmsh.writer", (), label="gmsh:physical", boundaries=True),
    ".mesh .meshb": Format("Medit", "medit", (), label="medit:ref", boundaries=True),
    ".vtk": Format("legacy VTK", "vtk.legacy", (), vtk=True),
    ".vtu": Format("VTU", "vtk.vtu", (), vtk=True),
    ".vtp": Format("VTP", "vtk.vtu"),
    ".pvd .vtm .vtmb .pvtu .pvtp .pvti .pvts .pvtr": Format("a collection of VTK files", "vtk.collections"),
    ".xdmf .xmf": Format("XDMF", "xdmf.reader xdmf.writer", (), beside=(".h5",)),
    ".node .ele": Format("TetGen", "tetgen", (), label="tetgen:ref", beside=(".node", ".ele")),
    ".inp": Format("Abaqus", "abaqus.reader abaqus.writer", (), boundaries=True),
    ".bdf .nas .fem": Format("Nastran", "nastran.reader"),
    ".su2": Format("SU2", "su2", _LINEAR, boundaries=True),
    ".med .rmed": Format("MED", "med", ("vertex", *_LINEAR, *_QUADRATIC), boundaries=True),
    ".tec": Format("Tecplot", "tecplot", (), "tecplot"),
    ".xml": Format("DOLFIN XML", "dolfin"),
    ".vol": Format("Netgen", "library", (*_LINEAR, "triangle6", "quad8", "tetra10"), "netgen"),
    ".avs": Format("AVS-UCD", "library", _LINEAR, "avsucd"),
    ".f3grid": Format("FLAC3D", "library", _SOLIDS, "flac3d"),
    ".ugrid": Format("UGRID", "library", None, "ugrid"),
    ".vti .vts .vtr": Format("a VTK grid", "vtk.results"),
    ".vtkhdf .hdf": Format("VTKHDF", "vtk.results"),
    ".case": Format("EnSight", "vtk.results"),
    ".e .exo .ex2 .exii .g .gen": Format("Exodus", "vtk.results"),
    ".cgns": Format("CGNS", "vtk.results"),
    ".frd": Format("a CalculiX result", "vtk.results"),
}
FORMATS = {suffix: format for suffixes, format in _FORMATS.items() for suffix in suffixes.split()}
_WITHDRAWN = {".mdpa": "Kratos", ".post": "PERMAS", ".dato": "PERMAS"}


def format_of(path: PathLike) -> Format:
    """The format that a path's suffix names, in either case."""
    if (suffix := Path(path).suffix.lower()) in _WITHDRAWN:
        raise InputError(f"{_WITHDRAWN[suffix]} files are not supported; export the mesh in a format such as .vtu")
    if suffix not in FORMATS:
        what = f"{suffix} is not a mesh format" if suffix else "it has no suffix to give its format"
        raise InputError(f"{what}; the suffixes are {' '.join(FORMATS)}")
    return FORMATS[suffix]


@contextlib.contextmanager
def explaining(verb: str, path: PathLike) -> Iterator[None]:
    """Turn whatever goes wrong with a file into one error that names it."""
    try:
        yield
    except (FileError, OutsideError):
        raise
    except MissingExtraError as error:
        raise _NeedsExtra(f"cannot {verb} {path}: {error}") from error
    except SimplexnetError as error:
        raise FileError(f"cannot {verb} {path}: {error}") from error
    except ModuleNotFoundError as error:
        raise FileError(f"cannot {verb} {path}: that needs the package {error.name}") from error
    except OSError as error:
        other = f" ({error.filename})" if error.filename and Path(error.filename) != Path(path) else ""
        raise FileError(f"cannot {verb} {path}: {error.strerror or error}{other}") from error
    except Exception as error:  # Damage can surface anywhere in NumPy, XML, JSON, zlib, HDF5 or meshio.
        title = format_of(path).title
        why = f"{title} cannot hold this mesh" if verb == "write" else f"it is damaged, or is not {title}"
        raise FileError(f"cannot {verb} {path}: {why} ({type(error).__name__}: {str(error)[:200]})") from error


class _NeedsExtra(FileError, MissingExtraError):
    """A file cannot be read without an optional dependency."""
