"""Arrays of points in files: .npy, text tables, or a mesh's vertices."""

import contextlib
import re
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Array, Floats, real_array
from simplexnet._base.errors import FileError, InputError
from simplexnet._base.files import PathLike, reading, replacing
from simplexnet.io.compressed import content_suffix, read_content, writing_text
from simplexnet.io.text.numerals import formatted

# Text formats by suffix: the separator, and whether the columns are named when written.
TEXT = {
    ".csv": (",", True),
    ".tsv": ("\t", True),
    ".tab": ("\t", True),
    ".txt": (" ", False),
    ".dat": (" ", False),
    ".xyz": (" ", False),
}

SMALL = 1 << 18  # bytes, which NumPy reads in less time than it takes to find a table's layout
# The header that `write_points` writes, or none and a decimal point; and then nothing but numbers.
_PLAIN = re.compile(rb"(?:(x(?:([, \t])y(?:\2z)?)?)\r?\n|(?=[^\n]*\.))(?=[-\d])([-+\d.eE, \t\r\n]+)")


def holds_points(path: PathLike) -> bool:
    """Whether the suffix names an array or a table, not a mesh."""
    return content_suffix(path) in (".npy", "", *TEXT)


def read_points(path: PathLike) -> Array:
    """Read points as an array of shape (n, D).

    Parameters
    ----------
    path : path
        A .npy file, which is memory-mapped and keeps its dtype; a text table (.csv, .tsv, .tab, .txt, .dat,
        .xyz, perhaps compressed); or a mesh, whose vertices are taken. In a table with a header the
        coordinates are the columns named x, y and z, in any order. Without one, all but a first column of text are.
    """
    if content_suffix(path) == ".npy":
        return _mapped(path)
    if holds_points(path):
        return read_columns(path)
    from simplexnet.io.mesh.meshes import load

    return load(path).points


def read_columns(path: PathLike, any_names: bool = False) -> Floats:
    """(n, D) the coordinates in a text table. With `any_names`, columns that are not named as axes will do."""
    if (points := plain_points(path)) is not None:
        return points
    from simplexnet.io.coordinates import coordinate_columns, coordinates
    from simplexnet.io.tables.tables import Table

    table = Table(path)
    return coordinates(table, coordinate_columns(table, any_names=any_names))[0]


def plain_points(path: PathLike) -> Floats | None:
    """(n, D) the points in a small text file that holds nothing else, without loading pandas; None for any other."""
    with contextlib.suppress(OSError, ValueError):
        if (
            Path(path).is_file()
            and Path(path).stat().st_size <= SMALL
            and (plain := _PLAIN.fullmatch(read_content(path)))
        ):
            header, _, body = plain.groups()
            points = np.loadtxt(body.decode().splitlines(), delimiter="," if b"," in body else None, ndmin=2)
            return points if header is None or points.shape[1] == (len(header) + 1) // 2 else None
    return None


def write_points(points: ArrayLike, path: PathLike) -> None:
    """Write points of shape (n, D) so that they read back exactly.

    Parameters
    ----------
    points : array
        A flat array is one column.
    path : path
        A .npy file; a text table, with a header (.csv, .tsv, .tab) or without (.txt, .dat, .xyz); or a
        mesh format that can hold a point cloud.
    """
    array = real_array(points, "points")
    if array.ndim not in (1, 2):
        raise InputError(f"points must have shape (rows, columns), not {array.shape}")
    array = array[:, None] if array.ndim == 1 else array
    suffix = content_suffix(path)
    if suffix == ".npy":
        if Path(path).suffix.lower() != suffix:
            raise FileError(f"cannot write {path}: only text is compressed; name it .npy or .csv.gz")
        with replacing(path) as draft, draft.open("wb") as file:
            np.save(file, array, allow_pickle=False)
    elif suffix in TEXT:
        write_text(array, path, axis_names(array.shape[1]))
    else:
        from simplexnet.io.mesh.meshes import save_mesh
        from simplexnet.topology.complex import Complex

        save_mesh(Complex(np.arange(len(array))[:, None], array), path)


def axis_names(count: int) -> list[str]:
    """The names that `count` coordinates are written under."""
    return list("xyz"[:count]) if count <= 3 else [f"x{i + 1}" for i in range(count)]


def write_text(array: Array, path: PathLike, names: list[str]) -> None:
    """Write (n, m) numbers in a format of `TEXT`, under m plain `names` if it has a header."""
    separator, has_header = TEXT[content_suffix(path)]
    line = separator.join(["{}"] * len(names)) + "\n"
    with writing_text(path) as file:
        if has_header:
            file.write(separator.join(names) + "\n")
        file.writelines(block.decode() for block in formatted(line, array.astype(np.float64, copy=False)))


def _mapped(path: PathLike) -> Array:
    try:
        array = np.asarray(np.lib.format.open_memmap(reading(path), mode="r"))
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror or error}") from error
    except Exception as error:  # A damaged header fails in NumPy's parser in many ways.
        raise FileError(f"cannot read {path}: it is not a complete .npy file of numbers ({error})") from error
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2):
        raise FileError(f"{path} must hold rows of real numbers, not {array.dtype} of shape {array.shape}")
    return array[:, None] if array.ndim == 1 else array
