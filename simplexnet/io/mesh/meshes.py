"""Load and save mesh files."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from simplexnet._base.checks import Array
from simplexnet._base.errors import FileError, InputError, OutsideError, SimplexnetError
from simplexnet._base.files import Origin, PathLike, editing, is_archive, job, reading, replacing
from simplexnet.geometry.elements.table import shape_of
from simplexnet.io.mesh.assemble import as_stored, assemble
from simplexnet.io.mesh.formats.registry import Format, format_of
from simplexnet.io.mesh.losses import LABELS, losses, same_elements
from simplexnet.io.mesh.raw import Fields, RawMesh
from simplexnet.io.stored import load_stored, write_archive
from simplexnet.topology.complex import Complex
from simplexnet.topology.source import Block

_PLURALS = {"vertex": "lone vertices", "tetra": "tetrahedra", "hexahedron": "hexahedra"}


def load(path: PathLike, dim: int | None = None) -> Complex:
    """Read a mesh file as a simplicial complex.

    Vertices keep their number and order; only STL and glTF, which share none, are welded. Polygons,
    hexahedra, wedges and pyramids are split with no new vertices, and higher-order cells use their corners.
    Repeated cells count once, boundary elements do not become cells, and a file with no cells is a point
    cloud: a complex of dimension 0.

    Parameters
    ----------
    path
        The suffix gives the format: .obj, .off, .ply, .stl, .glb, .gltf, .msh, .mesh, .meshb, .vtk, .vtu,
        .vtp, .xdmf, .node, .ele, .inp, .npz, or one of the rarer ones that meshio reads.
    dim
        The number of coordinates to keep. By default a third that is zero everywhere is dropped.

    Returns
    -------
    Complex
        With the file's point and cell data, and in `source` how it was split and welded.

    Raises
    ------
    FileError
        If the file is missing, damaged or not what its suffix says.
    """
    return load_with_origin(path, dim)[0]


def load_with_origin(path: PathLike, dim: int | None = None) -> tuple[Complex, Origin]:
    """`load`, with the files that it read and in words what else they have, such as materials."""
    if is_archive(path):
        K = load_stored(path, ["Complex"])
        if dim is not None and dim != K.ambient_dim:
            raise FileError(f"{path} holds a complex with {K.ambient_dim} coordinates, which dim cannot change")
        return K, Origin((Path(path),))
    mesh = read_mesh(path)
    with explaining("read", path):
        return assemble(mesh, dim, format_of(path).welded), mesh.origin


def save_mesh(K: Complex, path: PathLike, lossy: bool = False, origin: Origin | None = None) -> list[str]:
    """Write a complex in the format that the suffix of `path` names.

    The file is read back before it takes its name. It is refused if it lacks a cell, a digit or a field.

    Parameters
    ----------
    lossy
        Accept a file that lacks digits or fields, and write STL as binary. Every cell is still written.
    origin
        The files that `K` was made from, if not those of its source. They are replaced only if nothing is lost.

    Returns
    -------
    list of str
        In words, what `lossy` gave up.
    """
    origin = origin or (K.source.origin if K.source else None)
    if is_archive(path):
        with editing(origin, path):
            write_archive(K, path)
        return []
    with explaining("write", path):
        mesh = as_stored(K)
    return write_mesh(mesh, path, lossy, origin)


def read_mesh(path: PathLike) -> RawMesh:
    """A file's own vertices and elements."""
    with explaining("read", path):
        if Path(path).stat().st_size == 0 or not Path(path).is_file():
            raise InputError("it is empty" if Path(path).is_file() else "it is not a file")
        with job() as files:
            return format_of(path).read(reading(path))._replace(files=tuple(files))


def write_mesh(mesh: RawMesh, path: PathLike, lossy: bool = False, origin: Origin | None = None) -> list[str]:
    """Write vertices and elements as `save_mesh` does."""
    with (
        explaining("write", path),
        editing(origin, path) as check_lost,
        replacing(path, own_side_files(path)) as draft,
    ):
        format = format_of(path)
        mesh = _suited(mesh, format)
        written = mesh._replace(point_data=_numeric(mesh.point_data), cell_data=_numeric(mesh.cell_data))
        if lossy and format.welded:
            written = written._replace(points=mesh.points.astype(np.float32).astype(np.float64))
        format.write(written, draft)
        stored = format.read(draft)
        if not same_elements(mesh, stored, format.welded):
            raise InputError(f"{format.title} cannot hold these cells; .vtu holds any")
        if (lost := losses(mesh, stored, format.welded)) and not lossy:
            raise InputError(
                f"{format.title} cannot hold {', '.join(lost)}. Choose a format such as .vtu, "
                "or accept the loss with lossy=True (--lossy on the command line)"
            )
        check_lost(lost)
    return lost


def own_side_files(path: PathLike) -> list[Path]:
    """The files that belong to the mesh now at `path` and hold nothing else, and so may be replaced with it."""
    find = getattr(format_of(path).code, "own_side_files", None)
    return find(Path(path)) if find and Path(path).is_file() else []


@contextlib.contextmanager
def explaining(verb: str, path: PathLike) -> Iterator[None]:
    """Turn whatever goes wrong with a file into one error that names it."""
    try:
        yield
    except (FileError, OutsideError):
        raise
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


def _suited(mesh: RawMesh, format: Format) -> RawMesh:
    """The mesh with its labels under the format's own name, or a refusal of its cells."""
    if not format.shapes:
        raise InputError(f"{format.title} is read but not written; .vtu holds any mesh")
    cloud = np.arange(len(mesh.points))[:, None]
    blocks = mesh.blocks or (Block("vertex", cloud),)
    if not len(blocks[0].nodes):
        raise InputError("the complex has no cells")
    if format.bare and len(blocks) == 1 and not mesh.cell_data and np.array_equal(blocks[0].nodes, cloud):
        return mesh._replace(blocks=())
    mesh = mesh._replace(blocks=blocks)
    for block in mesh.blocks:
        if (shape := shape_of(block.kind).name) not in format.shapes:
            raise InputError(f"{format.title} cannot hold {_PLURALS.get(shape, shape + 's')}; .vtu holds any mesh")
    return mesh._replace(point_data=_relabelled(mesh.point_data, format), cell_data=_relabelled(mesh.cell_data, format))


def _relabelled(fields: Fields, format: Format) -> Fields:
    label = next((name for name in LABELS if name in fields), None)
    if format.label is None or format.label in fields:
        return fields
    return {format.label if name == label else name: field for name, field in fields.items()}


def _numeric(fields: Fields) -> Fields:
    """The fields of numbers, in types that every writer knows."""

    def stored(field: Array) -> Array:
        if field.dtype.kind == "f":
            return field.astype(np.float32 if field.itemsize <= 4 else np.float64, copy=False)
        return field.astype(np.uint8) if field.dtype.kind == "b" else field

    return {name: stored(field) for name, field in fields.items() if field.dtype.kind in "fiub" and field.size}
