"""The two fields that graphics formats know by meaning, and fields as plain columns."""

import numpy as np

from simplexnet._base.checks import Array, Floats
from simplexnet.io.mesh.raw import Fields

COLOR, NORMALS = "color", "normals"


def color_of(fields: Fields) -> Array | None:
    """The RGB or RGBA field, if there is one: whole numbers up to 255, or fractions."""
    color = fields.get(COLOR)
    return color if color is not None and color.shape[1:] in ((3,), (4,)) else None


def normals_of(fields: Fields) -> Array | None:
    """The field of normals, if there is one."""
    normals = fields.get(NORMALS)
    return normals if normals is not None and normals.shape[1:] == (3,) else None


def as_fractions(color: Array) -> Floats:
    """Colours from 0 to 1."""
    return color / 255 if color.dtype.kind in "iu" else color.astype(np.float64)


def as_columns(field: Array) -> Array:
    """(rows, columns) a field of any shape."""
    return field.reshape(len(field), int(np.prod(field.shape[1:])))


def narrowed(values: Array, *dtypes: type) -> Array:
    """`values` in the first of `dtypes` that holds them exactly, or else in the last."""
    for dtype in dtypes:
        with np.errstate(over="ignore", invalid="ignore"):
            narrow: Array = values.astype(dtype)
        if (same := narrow == values).all() or (same | np.isnan(narrow) & np.isnan(values)).all():
            break
    return narrow
