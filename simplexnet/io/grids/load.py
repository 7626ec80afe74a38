"""Read a file of values on a grid as a map."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import finite_rows, frozen, given, within_limit
from simplexnet._base.errors import FileError, InputError, LimitError, MissingExtraError
from simplexnet._base.files import PathLike, reading
from simplexnet.io.compressed import content_suffix
from simplexnet.io.grids import nifti
from simplexnet.io.grids.image import MAX_VALUES, Image, NeedsCells
from simplexnet.maps.grids.grid import GridMap
from simplexnet.maps.grids.lattice import Lattice
from simplexnet.maps.names import position_name

ONLY_GRIDS = (".npy", ".nii")
VTK = (".vti", ".vtr", ".pvti", ".pvtr", ".vtk", ".vtkhdf", ".hdf")  # The last three may hold any mesh.


def load_grid(
    path: PathLike,
    fields: str | Sequence[str] | None = (),
    *,
    displacement: str | None = None,
    box: ArrayLike | None = None,
    vectors: str | None = None,
    step: int | None = None,
    linear: bool = False,
    max_values: int = MAX_VALUES,
) -> GridMap:
    """Read an array, a NIfTI file or a VTK image as a map, without making its cells.

    An array is linear on Kuhn simplices. Images are multilinear, as the programs that own them take them to be.
    A NIfTI displacement field gives the map from each point to where it moves, both in the file's RAS axes.

    Parameters
    ----------
    path
        Ends in .npy, .nii, .nii.gz, .vti, .vtr, .pvti, .pvtr, .vtk or .vtkhdf.
    fields
        Point fields, which stand side by side; None for all. A file with one needs no name. That of an array or a
        scan is "values", and that of a NIfTI displacement field is "displacement": naming it gives the bare vectors.
    displacement
        A field to add the position to.
    box
        For an array (n1, ..., nD) or (n1, ..., nD, m): the positions of its first and last node, (2, D).
    vectors
        For NIfTI, in place of its intent code: "lps" or "ras" for displacements along those axes, or "none".
    step
        The time step, counted from 0. Without it, the time of a NIfTI series is the last input.
    linear
        Interpolate on Kuhn simplices. The map's error is then its distance from the multilinear one.
    max_values
        A larger file is refused.
    """
    suffix, file = content_suffix(path), reading(path)
    if box is not None and suffix != ".npy":
        raise InputError(f"a box places the values of a .npy array, and {path} is none")
    if vectors is not None and suffix != ".nii":
        raise InputError(f"--vectors applies to a NIfTI file, and {path} is none")
    if not is_grid(path):
        raise FileError(f"cannot read {path} as a grid: the suffixes are .npy .nii .nii.gz {' '.join(VTK)}")
    with _explaining(path):
        file.open("rb").close()
        if suffix == ".npy":
            image = _array(file, box, step, max_values)
        elif suffix == ".nii":
            image = nifti.read(file, vectors, step, max_values)
        else:
            from simplexnet.io.grids import vtk

            image = vtk.read(file, step, max_values)
        fields = [fields] if isinstance(fields, str) else fields
        if displacement and displacement in image.fields.keys() & (fields or ()):  # both the position and the field
            position = position_name(image.fields)
            image = image._replace(fields={**image.fields, position: image.fields[displacement]})
            displacement = position
        names = _chosen(image, fields, displacement)
        f = _as_map(image, names, displacement or (None if fields else image.displacement), suffix != ".npy")
    return f.on_simplices() if linear else f


def is_grid(path: PathLike) -> bool:
    """Whether the suffix of `path` names a format that can hold a grid."""
    return content_suffix(path) in (*ONLY_GRIDS, *VTK)


class NoGrid(FileError):
    """What is asked of a file takes its mesh."""


@contextlib.contextmanager
def _explaining(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (FileError, MissingExtraError):
        raise
    except LimitError as error:
        raise LimitError(f"cannot read {path}: {error} of load_grid") from error
    except NeedsCells as error:
        raise NoGrid(f"cannot read {path} as a grid: {error}; use field_map on its mesh") from error
    except (InputError, OSError) as error:
        why = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise FileError(f"cannot read {path}: {why}") from error
    except Exception as error:  # Damage can surface anywhere in NumPy, zlib, nibabel or VTK.
        why = f"{type(error).__name__}: {str(error)[:200]}"
        raise FileError(f"cannot read {path}: it is damaged, or is not what its suffix says ({why})") from error


def _array(path: Path, box: ArrayLike | None, step: int | None, max_values: int) -> Image:
    array = np.lib.format.open_memmap(path, mode="r")
    within_limit(array.size, max_values, "values", "max_values")
    if array.dtype.kind not in "fiub":
        raise InputError(f"it must hold real numbers, not {array.dtype}")
    if box is None:
        raise InputError(f"an array of shape {array.shape} needs its ranges, one an axis, such as --box 0:1,-2:2")
    if len(corners := finite_rows(box, "box")) != 2 or not (corners[0] < corners[1]).all():
        raise InputError(f"its box must be a lower and an upper corner, not {corners.tolist()}")
    if array.ndim - (dim := corners.shape[1]) not in (0, 1) or min(array.shape[:dim]) < 2 or not array.size:
        raise InputError(
            f"a box of {dim} ranges needs {dim} axes of two nodes or more, and perhaps one of outputs after them, "
            f"not shape {array.shape}"
        )
    if step not in (None, 0, -1):
        raise InputError(f"it has no time step {step}")
    axes = [np.linspace(low, high, count) for low, high, count in zip(*corners, array.shape, strict=False)]
    return Image(axes, {"values": array if array.ndim > dim else array[..., None]}, multilinear=False)


def _chosen(image: Image, fields: Sequence[str] | None, displacement: str | None) -> list[str]:
    every = {**image.cell_fields, **image.fields}
    if fields is None:
        fields = [name for name, field in every.items() if field.dtype.kind == "f"] or list(every)
    names = list(dict.fromkeys([displacement, *fields] if displacement and displacement not in fields else fields))
    names = names or list(every)[: len(every) == 1]
    if constant := [name for name in names if name in every.keys() - image.fields.keys()]:
        raise NeedsCells(f"the field {constant[0]!r} is constant on each cell")
    if not names or not every.keys() >= set(names):
        listed = ", ".join(f"{name} ({field.shape[-1]})" for name, field in image.fields.items())
        missing = next((f"there is no point field {name!r}" for name in names if name not in every), None)
        advice = f"the point fields (and their components) are: {listed}" if listed else "it has no point fields"
        advice += f"; the cell fields are: {', '.join(image.cell_fields)}" if image.cell_fields else ""
        raise InputError(f"{missing or 'give --displacement NAME or --field NAME'}; {advice}")
    return names


def _as_map(image: Image, names: list[str], moved: str | None, named: bool) -> GridMap:
    axes, placement = image.frame()
    lattice, tables = Lattice(axes, placement), {name: image.fields[name] for name in names}
    if moved:
        if (lattice.dim, width := tables[moved].shape[-1]) == (2, 3) and np.nan_to_num(tables[moved][..., 2]).any():
            raise NeedsCells(f"the field {moved!r} leaves the plane")
        if width != lattice.dim and (lattice.dim, width) != (2, 3):
            raise InputError(f"field {moved!r} has {width} components, so it cannot displace {lattice.dim}D points")
        tables[moved] = lattice.points() + tables[moved][..., : lattice.dim]
    ends = np.cumsum([0, *(table.shape[-1] for table in tables.values())]).tolist()
    values = np.concatenate(list(tables.values()), axis=-1, out=np.empty((*lattice.shape, ends[-1])))
    options: dict[str, Any] = {"notes": {**image.notes, **given(displacement=moved)}, "placement": placement}
    outputs = {name: (ends[i], ends[i + 1]) for i, name in enumerate(names)} if named else None
    return GridMap(axes, frozen(values), multilinear=image.multilinear, outputs=outputs, **options)
