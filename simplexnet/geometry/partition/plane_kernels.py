"""The planes that may cut a region. Each has a unit normal, and a key that it shares with its copies.

    2 * corner        between two cells: their facet, or on a curve or surface the plane that halves their angle
    2 * corner + 1    just outside a facet
    OWN               any other, which is stored for its one use

Corners are counted flat, and each stands for the facet opposite it.
"""

import math

import numpy as np

from simplexnet._base.checks import Floats
from simplexnet._base.jit import Size, inline, scratch, step
from simplexnet.geometry.chart_kernels import differentiate, dot
from simplexnet.geometry.partition.region_kernels import Mesh

OWN = -1


@inline
def _add_inward(m: Mesh, corner: int, sign: float, planes: Floats, plane: int, corners: Size, space: Size) -> None:
    gradients = scratch(np.float64, (corners, space))
    cell, i = divmod(corner, len(corners))
    differentiate(m.charts, cell, gradients, corners, space)
    scale = sign / math.sqrt(dot(gradients, i, gradients, i, space))
    for axis in range(len(space)):
        planes[plane, axis] += scale * gradients[i, axis]


@step
def support(m: Mesh, cell: int, offset: float, planes: Floats, plane: int, space: Size) -> None:
    """Scale a plane's normal to length 1, and place it `offset` below the whole of a cell."""
    scale, lowest = 1 / math.sqrt(dot(planes, plane, planes, plane, space)), math.inf
    for axis in range(len(space)):
        planes[plane, axis] *= scale
    for vertex in m.cells[cell]:
        lowest = min(lowest, dot(planes, plane, m.points, vertex, space))
    planes[plane, len(space)] = lowest - offset


@step
def outer_plane(m: Mesh, corner: int, offset: float, planes: Floats, plane: int, corners: Size, space: Size) -> int:
    """Write the plane that stands `offset` outside a facet, with its cell above it. Returns its key."""
    for axis in range(len(space)):
        planes[plane, axis] = 0.0
    _add_inward(m, corner, 1.0, planes, plane, corners, space)
    support(m, corner // len(corners), offset, planes, plane, space)
    return 2 * corner + 1


@inline
def shared_key(m: Mesh, corner: int) -> int:
    """The key of the plane between a corner's cell and the cell beyond its facet."""
    width = m.cells.shape[1]
    other = m.partners[corner // width, corner % width]
    return 2 * (other if 0 <= other < corner and m.partners[other // width, other % width] == corner else corner)


@step
def shared_plane(m: Mesh, key: int, planes: Floats, plane: int, corners: Size, space: Size) -> None:
    """Write the plane with a `shared_key`."""
    corner = key // 2
    cell, i = divmod(corner, len(corners))
    outer_plane(m, corner, 0.0, planes, plane, corners, space)
    if len(corners) <= len(space) and m.partners[cell, i] >= 0:
        _add_inward(m, m.partners[cell, i], -1.0, planes, plane, corners, space)
        square = dot(planes, plane, planes, plane, space)
        if square < 1e-16:  # The two cells lie on one another.
            outer_plane(m, corner, 0.0, planes, plane, corners, space)
            return
        for axis in range(len(space)):
            planes[plane, axis] /= math.sqrt(square)
        planes[plane, len(space)] = dot(planes, plane, m.points, m.cells[cell, (i + 1) % len(corners)], space)


@step
def slab_plane(m: Mesh, cell: int, side: int, offset: float, planes: Floats, plane: int, space: Size) -> None:
    """Write one of the 2 (D - d) planes that stand `offset` off a cell of a curve or surface."""
    row = m.cells.shape[1] + side // 2
    for axis in range(len(space)):
        planes[plane, axis] = m.charts[cell, len(space) * row + axis] * (1 - 2 * (side & 1))
    support(m, cell, offset, planes, plane, space)
