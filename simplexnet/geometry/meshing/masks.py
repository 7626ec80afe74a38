"""Masks and label images as complexes."""

import math

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import real_array, within_limit
from simplexnet._base.errors import InputError
from simplexnet.geometry.meshing.shapes import grid_steps, kuhn_cells, per_axis
from simplexnet.geometry.subdivision.subdivide import MAX_CELLS
from simplexnet.topology.complex import Complex
from simplexnet.topology.faces import enumerate_faces


def from_mask(
    mask: ArrayLike,
    spacing: ArrayLike = 1.0,
    origin: ArrayLike = 0.0,
    *,
    labels: ArrayLike | None = None,
    max_cells: int = MAX_CELLS,
) -> Complex:
    """Triangulate the voxels of a mask or label image, in any dimension.

    Each voxel becomes d! positively oriented cells, which conform across labels too. Array axis i is
    coordinate i, and voxel `index` spans from `origin + index * spacing` to one spacing further.

    Parameters
    ----------
    mask
        Booleans, or whole-number labels, which become `cell_data["label"]`.
    spacing, origin
        A voxel's size, and the first voxel's lower corner: one number, or one an axis.
    labels
        The labels to keep. By default all are, except 0.
    max_cells
        A larger result is refused.
    """
    image = real_array(mask, "mask")
    if image.ndim == 0:
        raise InputError("mask must be an array with an axis for each coordinate, not one number")
    sizes, corner = per_axis(spacing, image.ndim, "spacing"), per_axis(origin, image.ndim, "origin")
    if not (sizes > 0).all():
        raise InputError(f"spacing must be positive, not {sizes.tolist()}")
    chosen = image != 0 if labels is None else np.isin(image, real_array(labels, "labels"))
    per_voxel = math.factorial(image.ndim)
    within_limit(int(np.count_nonzero(chosen)) * per_voxel, max_cells, "cells", "max_cells")
    values = image[chosen]
    if not len(values):
        raise InputError("the mask has no voxel " + ("but 0" if labels is None else f"labelled {labels}"))
    if values.dtype.kind == "f" and not (np.isfinite(values) & (values == np.round(values))).all():
        raise InputError("the mask must hold whole-number labels; threshold a grey image first")

    shape = tuple(n + 1 for n in image.shape)
    origins = np.ravel_multi_index(np.nonzero(chosen), shape)
    vertices, (cells,) = enumerate_faces([kuhn_cells(origins, grid_steps(shape))], 0)
    points = corner + np.column_stack(np.unravel_index(vertices[:, 0], shape)) * sizes
    data = {} if image.dtype == bool else {"label": np.repeat(values.astype(np.int64), per_voxel)}
    return Complex.trusted(cells, points, cell_data=data)
