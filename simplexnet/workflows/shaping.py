"""The files of the commands that deform a mesh: handles and landmarks in, and a motion from a few options."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from simplexnet._base.arrays import in_space
from simplexnet._base.checks import Floats, typed_numbers
from simplexnet._base.errors import FileError, InputError
from simplexnet.io.compressed import content_suffix
from simplexnet.io.points import read_points

_NUMBER_NAMES = ("vertex", "node", "index", "id", "point", "handle", "landmark")


def read_handles(path: Path, dim: int) -> tuple[Floats, Floats]:
    """The vertex numbers and the points in a table or an array whose rows are a number and `dim` or 3 coordinates."""
    if content_suffix(path) == ".npy":
        rows = np.asarray(read_points(path), np.float64)
    else:
        from simplexnet.io.coordinates import coordinate_columns, coordinates
        from simplexnet.io.tables.tables import Table

        table = Table(path)
        names = [*table.places]
        if table.header:
            axes = coordinate_columns(table, dim)
            others = [name for name in table.places if name not in axes]
            named = [name for name in others if name.strip().lower().startswith(_NUMBER_NAMES)]
            if len(named or others) != 1:
                raise FileError(f'cannot read {path}: name the one column that numbers the vertices "vertex"')
            names = [*(named or others), *axes]
        rows = coordinates(table, names)[0]
    if rows.shape[1] - 1 not in (dim, 3):
        raise FileError(
            f"cannot read {path}: it has {rows.shape[1]} columns, not a vertex number and {dim} coordinates"
        )
    return rows[:, 0], rows[:, 1:]


def rigid_motion(
    degrees: float | None, about: str | None, axis: str | None, shift: str | None
) -> Callable[[Floats], Floats]:
    """A turn about an axis through a point, and then a shift. The vectors are as typed, such as "0.25,0"."""
    from scipy.spatial.transform import Rotation

    centre, direction, step = _vector(about, "--about"), _vector(axis or "0,0,1", "--axis"), _vector(shift, "--shift")
    if not direction.any() or not np.isfinite(degrees or 0):
        raise InputError("--rotate must be a finite angle, and --axis must not be zero")
    turn = Rotation.from_rotvec((degrees or 0) * direction / np.linalg.norm(direction), degrees=True).as_matrix()
    return lambda x: in_space(x) + (in_space(x) - centre) @ (turn - np.eye(3)).T + step


def _vector(text: str | None, option: str) -> Floats:
    numbers = np.array(typed_numbers(text or "0,0", option, "0.25,0"))
    if len(numbers) not in (2, 3) or not np.isfinite(numbers).all():
        raise InputError(f"{option} takes two or three numbers, such as 0.25,0, not {text!r}")
    return in_space(numbers[None])[0]
