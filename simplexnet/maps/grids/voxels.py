"""Recognise a mesh that was made from an image, so that its fields need no index."""

from typing import Any

import numpy as np

from simplexnet._base.checks import Floats
from simplexnet._base.errors import InputError
from simplexnet.geometry.rounding import float_rounding
from simplexnet.maps.grids.grid import GridMap
from simplexnet.topology.complex import Complex

# For each kind of voxel, the place among its nodes of each corner of a box, with the first axis fastest.
_CORNERS = {("quad", 2): [0, 1, 3, 2], ("hexahedron", 3): [0, 1, 3, 2, 4, 5, 7, 6]}


def voxel_grid(K: Complex, values: Floats, outside: str, **options: Any) -> GridMap | None:
    """The multilinear grid with these (n, m) values, if the elements of `K` are a whole grid in VTK's order."""
    if K.source is None or K.lower or len(K.source.blocks) != 1 or not all(K.source.finite_elements):
        return None
    (kind, nodes), dim = K.source.blocks[0], K.ambient_dim
    if (order := _CORNERS.get((kind, dim))) is None:
        return None
    steps = np.r_[nodes[0, order][1 << np.arange(dim)], K.n_vertices]
    if steps[0] != 1 or (np.diff(steps) <= 0).any() or (steps[1:] % steps[:-1]).any():
        return None
    shape = (steps[1:] // steps[:-1])[::-1]
    boxes = np.lib.stride_tricks.sliding_window_view(np.arange(K.n_vertices).reshape(shape), (2,) * dim)
    if not np.array_equal(nodes[:, order], boxes.reshape(-1, 2**dim)):
        return None
    lines = [K.points[: step * count : step] for step, count in zip(steps, shape[::-1], strict=False)]
    matrix = np.column_stack([line[-1] - line[0] for line in lines])
    table, points = (np.moveaxis(array.reshape(*shape, -1).T, 0, -1) for array in (values, K.points))
    try:
        if np.array_equal(matrix, np.diag(matrix.diagonal().clip(0))):
            f = GridMap([line[:, i] for i, line in enumerate(lines)], table, outside, multilinear=True, **options)
        else:
            axes = [np.linalg.norm(line - line[0], axis=1) for line in lines]
            columns = np.c_[matrix / np.maximum([axis[-1] for axis in axes], 1e-300), K.points[0]]
            placement = np.vstack([columns, np.eye(dim + 1)[-1]])
            f = GridMap(axes, table, outside, multilinear=True, placement=placement, **options)
    except InputError:
        return None
    return f if np.abs(f.lattice.points() - points).max() <= 2 * float_rounding(f.bounds) else None
