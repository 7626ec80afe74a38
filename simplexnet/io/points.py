"""Arrays of points in files: .npy, text tables, or a mesh's vertices."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Array, real_array
from simplexnet._base.errors import FileError, InputError
from simplexnet._base.files import PathLike, replacing
from simplexnet.io.compressed import content_suffix, writing_text
from simplexnet.io.text.numerals import formatted

if TYPE_CHECKING:
    import pandas as pd

# Text formats by suffix: the separator, and whether the columns are named when written.
TEXT = {
    ".csv": (",", True),
    ".tsv": ("\t", True),
    ".tab": ("\t", True),
    ".txt": (" ", False),
    ".dat": (" ", False),
    ".xyz": (" ", False),
}

# x, X, "x (mm)", "x_mm", "pos_x", and ParaView's "Points:0".
_AXIS = re.compile(r"(?:(?:points?|pos|position|coords?)[ _.:]?)?([xyz])(?:[ _]*[(\[].*|_[cm]?m)?|points[:_]([012])")
_LABELS = {"id", "index", "idx", "no", "nr", "node", "point", "vertex", "row", "name", "label"}


def holds_points(path: PathLike) -> bool:
    """Whether the suffix names an array or a table, not a mesh."""
    return content_suffix(path) in (".npy", "", *TEXT)


def read_points(path: PathLike) -> Array:
    """Read points as an array of shape (n, D).

    Parameters
    ----------
    path : path
        A .npy file, which is memory-mapped and keeps its dtype; a text table (.csv, .tsv, .tab, .txt, .dat,
        .xyz, perhaps compressed); or a mesh, whose vertices are taken. If a table has columns named x, y
        and z, in any order, those are the coordinates. Otherwise all are, but a first column of labels.
    """
    suffix = content_suffix(path)
    if suffix == ".npy":
        return _mapped(path)
    if holds_points(path):
        from simplexnet.io.tables.tables import read_table

        table = read_table(path)
        return np.ascontiguousarray(table[coordinate_columns(table, path)].to_numpy(np.float64))
    from simplexnet.io.mesh.meshes import load

    return load(path).points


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
        with replacing(path) as draft, draft.open("wb") as file:
            np.save(file, array, allow_pickle=False)
    elif suffix in TEXT:
        _write_text(array, path, *TEXT[suffix])
    else:
        from simplexnet.io.mesh.meshes import save_mesh
        from simplexnet.topology.complex import Complex

        save_mesh(Complex(np.arange(len(array))[:, None], array), path)


def _mapped(path: PathLike) -> Array:
    try:
        array = np.asarray(np.lib.format.open_memmap(Path(path), mode="r"))
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror or error}") from error
    except Exception as error:  # A damaged header fails in NumPy's parser in many ways.
        raise FileError(f"cannot read {path}: it is not a complete .npy file of numbers ({error})") from error
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2):
        raise FileError(f"{path} must hold rows of real numbers, not {array.dtype} of shape {array.shape}")
    return array[:, None] if array.ndim == 1 else array


def coordinate_columns(table: "pd.DataFrame", path: PathLike) -> list[str]:
    """The names of the columns that hold the coordinates, in the table that was read from `path`."""
    matches = {name: match for name in table.columns if (match := _AXIS.fullmatch(name.lower()))}
    axes = sorted((match[1] or "xyz"[int(match[2])], name) for name, match in matches.items())
    letters = "".join(letter for letter, _ in axes)
    if letters in ("xy", "xyz"):
        table = table[[name for _, name in axes]]
    elif table.shape[1] > 1 and (table.columns[0].lower() in _LABELS or table.dtypes.iloc[0].kind == "O"):
        table = table.iloc[:, 1:]
    for name, column in table.items():
        if column.dtype.kind not in "fiu":
            raise FileError(
                f"cannot read {path}: column {name!r} holds {column.iloc[0]!r}, which is not a coordinate; "
                "delete it, or name the coordinates x, y and z"
            )
    return list(table.columns)


def _write_text(array: Array, path: PathLike, separator: str, named: bool) -> None:
    width = array.shape[1]
    line = separator.join(["{}"] * width) + "\n"
    with writing_text(path) as file:
        if named:
            file.write(separator.join("xyz"[:width] if width <= 3 else (f"x{i + 1}" for i in range(width))) + "\n")
        file.writelines(block.decode() for block in formatted(line, array.astype(np.float64, copy=False)))
