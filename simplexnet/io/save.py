"""Write whatever can be saved, in the format that its file's suffix names."""

from typing import Any

from simplexnet._base.errors import FileError, InputError
from simplexnet._base.files import PathLike, is_archive
from simplexnet.io.stored import stored_kind, write_archive
from simplexnet.topology.complex import Complex


def save(thing: Any, path: PathLike, lossy: bool = False) -> None:
    """Write a mesh in the format that its suffix names, or any complex, map or fitted model as .npz.

    A format that has no place for the mesh's groups, such as .vtu or .xdmf, is written without them, unless that would
    replace the file that they came from.

    Parameters
    ----------
    lossy
        Accept a mesh format that cannot hold every digit, field or curved element.
    """
    if isinstance(thing, Complex):
        from simplexnet.io.mesh.meshes import save_mesh

        save_mesh(thing, path, lossy)
    elif stored_kind(thing) is None:
        raise InputError(f"cannot save a {type(thing).__name__}; a network is written by export")
    elif not is_archive(path):
        raise FileError(f"cannot write {path}: a {stored_kind(thing)} is saved as .npz")
    else:
        write_archive(thing, path)
