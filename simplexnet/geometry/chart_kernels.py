"""A cell's chart: the numbers that turn a point into barycentric weights.

A chart is the QR factorisation of the edges from corner 0, as one row:

    corner 0 (D) | tangents q / |q|^2 (d, D) | unit normals (D - d, D) | couplings (d(d-1)/2) | least height

Solving with it is backward stable, so the weights reproduce the point even in a sliver, where an inverse
matrix would lose as many digits as the cell's aspect ratio has. Kernels take `corners = size(d + 1)` and
`space = size(D)`.
"""

import math

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import Size, hot_kernel, inline, prefetch, scratch

# A cell no higher than this share of its coordinates has zero measure, as far as float64 can tell.
FLAT = 4 * np.finfo(np.float64).eps


@inline
def coupling_column(i: int, j: int, space: Size) -> int:
    """Where a chart holds the share of tangent `i` in edge `j`, for i < j."""
    return len(space) * (len(space) + 1) + j * (j - 1) // 2 + i


@inline
def height_column(corners: Size, space: Size) -> int:
    """Where a chart holds the cell's least height."""
    return coupling_column(0, len(corners) - 1, space)


@inline
def fetch_chart(charts: Floats, cell: int, space: Size) -> None:
    """Start loading a chart."""
    prefetch(charts, cell * charts.shape[1])
    if len(space) > 2:
        prefetch(charts, cell * charts.shape[1] + 8)
        prefetch(charts, (cell + 1) * charts.shape[1] - 1)


@inline
def dot(a: Floats, i: int, b: Floats, j: int, space: Size) -> float:
    """The product of row `i` of `a` and row `j` of `b`."""
    total = a[i, 0] * b[j, 0]
    for axis in range(1, len(space)):
        total += a[i, axis] * b[j, axis]
    return total


@inline
def weigh(
    charts: Floats, cell: int, x: Floats, row: int, weights: Floats, corners: Size, space: Size
) -> tuple[float, float]:
    """Fill in the `weights` of `x[row]`; return the least of them and the squared distance to the plane."""
    dim, ambient = len(corners) - 1, len(space)
    off_plane = 0.0
    for i in range(ambient):
        along = charts[cell, ambient * (i + 1)] * (x[row, 0] - charts[cell, 0])
        for axis in range(1, ambient):
            along += charts[cell, ambient * (i + 1) + axis] * (x[row, axis] - charts[cell, axis])
        if i < dim:
            weights[i + 1] = along
        else:
            off_plane += along * along
    first = least = 1.0
    for i in range(dim - 1, -1, -1):
        for j in range(i + 1, dim):
            weights[i + 1] -= charts[cell, coupling_column(i, j, space)] * weights[j + 1]
        first -= weights[i + 1]
        least = least if least < weights[i + 1] else weights[i + 1]
    weights[0] = first
    return (least if least < first else first), off_plane


@inline
def squared_gap(charts: Floats, cell: int, least: float, off_plane: float, corners: Size, space: Size) -> float:
    """A lower bound on the squared distance to the cell, exact where `least` is not negative."""
    beyond = least * charts[cell, height_column(corners, space)] if least < 0 else 0.0
    return off_plane + beyond * beyond


@inline
def differentiate(charts: Floats, cell: int, gradients: Floats, corners: Size, space: Size) -> None:
    """Fill in the gradient of each weight, (d + 1, D)."""
    dim, ambient = len(corners) - 1, len(space)
    for axis in range(ambient):
        gradients[0, axis] = 0.0
        for i in range(dim - 1, -1, -1):
            slope = charts[cell, ambient * (i + 1) + axis]
            for j in range(i + 1, dim):
                slope -= charts[cell, coupling_column(i, j, space)] * gradients[j + 1, axis]
            gradients[i + 1, axis] = slope
            gradients[0, axis] -= slope


@inline
def _least_spanned_axis(basis: Floats, duals: Floats, count: int, space: Size) -> int:
    best, least = 0, np.inf
    for axis in range(len(space)):
        spanned = 0.0
        for i in range(count):
            spanned += basis[i, axis] * duals[i, axis]
        if spanned < least:
            best, least = axis, spanned
    return best


@hot_kernel
def fill_charts(points: Floats, cells: Ints, charts: Floats, usable: Array, corners: Size, space: Size) -> None:
    """Factorise each cell, and mark those of positive measure as `usable`."""
    dim, ambient = len(corners) - 1, len(space)
    basis = scratch(np.float64, (space, space))
    duals = scratch(np.float64, (space, space))
    gradients = scratch(np.float64, (corners, space))
    for cell in range(len(cells)):
        magnitude = 0.0
        for column in range(coupling_column(0, 0, space), height_column(corners, space)):
            charts[cell, column] = 0.0
        for axis in range(ambient):
            charts[cell, axis] = points[cells[cell, 0], axis]
            magnitude = max(magnitude, abs(charts[cell, axis]))
        for j in range(ambient):
            if j < dim:
                for axis in range(ambient):
                    basis[j, axis] = points[cells[cell, j + 1], axis] - charts[cell, axis]
                    magnitude = max(magnitude, abs(basis[j, axis]))
            else:
                free = _least_spanned_axis(basis, duals, j, space)
                for axis in range(ambient):
                    basis[j, axis] = axis == free
            for _ in range(2):  # A second sweep restores the orthogonality that a sliver cancels away.
                for i in range(j):
                    share = dot(duals, i, basis, j, space)
                    for axis in range(ambient):
                        basis[j, axis] -= share * basis[i, axis]
                    if j < dim:
                        charts[cell, coupling_column(i, j, space)] += share
            scale = 1 / dot(basis, j, basis, j, space)
            stored = scale if j < dim else math.sqrt(scale)
            for axis in range(ambient):
                duals[j, axis] = basis[j, axis] * scale
                charts[cell, ambient * (j + 1) + axis] = basis[j, axis] * stored
        differentiate(charts, cell, gradients, corners, space)
        steepest = dot(gradients, 0, gradients, 0, space)
        for i in range(1, dim + 1):
            steepest = max(steepest, dot(gradients, i, gradients, i, space))
        height = 1 / math.sqrt(steepest)
        charts[cell, height_column(corners, space)] = height
        usable[cell] = height > FLAT * magnitude


@hot_kernel
def fill_gradients(charts: Floats, chosen: Ints, gradients: Floats, corners: Size, space: Size) -> None:
    """`differentiate` for each chosen cell."""
    for row in range(len(chosen)):
        differentiate(charts, chosen[row], gradients[row], corners, space)
