"""What a file gives to a picture."""

import contextlib
from typing import Any

from numpy.typing import ArrayLike

from simplexnet._base.checks import given
from simplexnet._base.errors import FileError, InputError
from simplexnet._base.files import PathLike
from simplexnet.io.compressed import content_suffix
from simplexnet.io.grids.load import VTK, load_grid
from simplexnet.maps.deformation import deformation
from simplexnet.maps.fields import field_map
from simplexnet.workflows.results import read_map
from simplexnet.workflows.subjects import read_part, read_subject


def read_picture(
    path: PathLike,
    deformed: PathLike | None,
    displacement: str | None,
    *,
    view: str | None,
    color: str | None,
    step: int,
    group: str | None,
    box: ArrayLike | None,
    vectors: str | None,
) -> Any:
    """A grid, a deformation, a mesh or whatever else the file holds. An image is read without its cells if possible."""
    if deformed is not None and displacement is not None:
        raise InputError("give a second pose or --displacement, not both")
    if content_suffix(path) == ".nii" or given(box=box, vectors=vectors):
        return read_map(path, deformed, (), displacement, step=step, group=group, box=box, vectors=vectors)
    if content_suffix(path) in VTK and not given(deformed=deformed, group=group, view=view):
        with contextlib.suppress(FileError):  # Its mesh may have what is asked for, or else says what is wrong.
            return load_grid(path, color and color.split("[")[0], displacement=displacement, step=step)
    if deformed is not None:
        return deformation(read_part(path, group=group)[0], read_part(deformed, step, group)[0])
    if displacement is not None:
        return field_map(read_part(path, step, group)[0], displacement, displacement=True)
    return read_subject(path, view in ("graph", "layers"), step) if group is None else read_part(path, step, group)[0]
