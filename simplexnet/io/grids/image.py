"""What a file of values on a grid holds, whatever its format."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from simplexnet._base.checks import Array, Floats
from simplexnet._base.errors import InputError

MAX_VALUES = 1 << 30  # 8.6 GB in float64


class NeedsCells(InputError):
    """What is asked of a file takes its mesh, and a grid will not do."""


class Image(NamedTuple):
    """Fields at the nodes `matrix @ u + origin`, where `u` takes one number from each axis."""

    axes: Sequence[Floats]  # each increasing or decreasing
    fields: Mapping[str, Array]  # (n1, ..., nD, components)
    matrix: Floats | None = None  # the identity if it is not given
    origin: Floats | float = 0.0
    multilinear: bool = True
    displacement: str | None = None  # the field that the file itself calls one
    cell_fields: Mapping[str, Array] = {}
    notes: Mapping[str, Any] = {}

    def frame(self) -> tuple[list[Floats], Floats | None]:
        """Increasing axes with the nodes in the file's order, and their placement if they need one."""
        dim = len(self.axes)
        matrix, origin = np.eye(dim) if self.matrix is None else self.matrix, np.broadcast_to(self.origin, dim)
        signs = np.array([-1 if axis[-1] < axis[0] else 1 for axis in self.axes])
        matrix, axes = matrix * signs, [sign * axis for sign, axis in zip(signs, self.axes, strict=True)]
        if np.array_equal(matrix, np.diag(matrix.diagonal().clip(0))) and matrix.diagonal().all():
            return [
                start + step * axis for start, step, axis in zip(origin, matrix.diagonal(), axes, strict=True)
            ], None
        return axes, np.vstack([np.c_[matrix, origin], np.eye(dim + 1)[-1]])
