"""VTK's images and rectilinear grids, from the readers of its mesh formats, before any cell is made."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from simplexnet._base.checks import Array, Floats, within_limit
from simplexnet._base.errors import InputError
from simplexnet.io.grids.image import Image, NeedsCells
from simplexnet.io.mesh.formats.vtk import legacy, results
from simplexnet.io.mesh.formats.vtk.cells import GHOSTS
from simplexnet.io.mesh.formats.vtk.objects import fields_of
from simplexnet.io.mesh.raw import Fields

_NO_GRID = "it holds no image and no rectilinear grid"


def read(path: Path, step: int | None, max_values: int) -> Image:
    """One time step of the file. It is planar if it has one layer, at z = 0."""
    if path.suffix.lower() == ".vtk":
        if (grid := legacy.read_grid(path, max_values)) is None:
            raise NeedsCells(_NO_GRID)
        _checked(step, 1)
        return _image(grid[0], np.eye(3), np.zeros(3), *grid[1:])
    reader, times = results.opened(path)
    data = reader.reader.GetOutputDataObject(0)
    if data is None or not (data.IsA("vtkImageData") or data.IsA("vtkRectilinearGrid")):
        raise NeedsCells(_NO_GRID)
    extent = reader.reader.GetOutputInformation(0).Get(reader.reader.GetExecutive().WHOLE_EXTENT())
    within_limit(np.prod(np.diff(extent)[::2] + 1.0), max_values, "values", "max_values")
    results.update(reader, times, _checked(step, len(times) or 1))
    data = reader.reader.GetOutputDataObject(0)
    fields = fields_of(data.GetPointData(), []), fields_of(data.GetCellData(), [])
    if data.IsA("vtkRectilinearGrid"):
        axes = [np.array(getattr(data, f"Get{axis}Coordinates")(), np.float64) for axis in "XYZ"]
        return _image(axes, np.eye(3), np.zeros(3), *fields)
    axes = [np.arange(first, last + 1.0) for first, last in np.reshape(data.GetExtent(), (3, 2))]
    matrix = np.reshape(data.GetDirectionMatrix().GetData(), (3, 3)) * data.GetSpacing()
    return _image(axes, matrix, np.array(data.GetOrigin()), *fields)


def _checked(step: int | None, count: int) -> int:
    if step is None and count > 1:
        raise NeedsCells(f"it has {count} time steps, and step= chooses none")
    if not -count <= (step or 0) < count:
        raise InputError(f"it has no time step {step}: its last is {count - 1}")
    return (step or 0) % count


def _image(axes: Sequence[Array], matrix: Floats, origin: Floats, on_points: Fields, on_cells: Fields) -> Image:
    shape = [len(axis) for axis in axes]
    if any(np.any(fields.pop(GHOSTS, 0)) for fields in (on_points, on_cells)):
        raise NeedsCells("some of its cells are blanked, or belong to another piece")
    if min(shape) < 1 or any(len(field) != np.prod(shape) for field in on_points.values()):
        raise InputError(f"its grid of {shape} does not match its point fields")
    if shape[2] == 1 and not np.any([*matrix[2, :2], (origin := origin + matrix[:, 2] * axes[2][0])[2]]):
        shape.pop()
    if min(shape) < 2:
        raise NeedsCells("it is a curve or a sheet in space")
    dim = len(shape)  # VTK's points go with x fastest.
    fields = {name: np.moveaxis(field.reshape(*shape[::-1], -1).T, 0, -1) for name, field in on_points.items()}
    axes = [np.asarray(axis, np.float64) for axis in axes[:dim]]
    return Image(axes, fields, matrix[:dim, :dim], origin[:dim], cell_fields=on_cells)
