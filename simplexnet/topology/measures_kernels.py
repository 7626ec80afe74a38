"""The kernel that measures simplices."""

import math

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.jit import hot_kernel, inline


@inline
def _eliminate(edges: Floats) -> float:
    """Gaussian elimination with column swaps, which keeps the volume. Gives the signed pivot product."""
    rows, columns = edges.shape
    product = 1.0
    for i in range(rows):
        best = i
        for j in range(i + 1, columns):
            if abs(edges[i, j]) > abs(edges[i, best]):
                best = j
        pivot = edges[i, best]
        if pivot == 0:
            return 0.0
        product *= pivot if best == i else -pivot
        for row in range(rows):
            edges[row, i], edges[row, best] = edges[row, best], edges[row, i]
        for row in range(i + 1, rows):
            factor = edges[row, i]
            for j in range(i, columns):
                edges[row, j] = (edges[row, j] * pivot - edges[i, j] * factor) / pivot
    return product


@inline
def _heights(edges: Floats) -> float:
    """The product of the rows' lengths after Gram-Schmidt."""
    rows, columns = edges.shape
    product = 1.0
    for i in range(rows):
        square = 0.0
        for j in range(columns):
            square += edges[i, j] ** 2
        product *= math.sqrt(square)
        for row in range(i + 1, rows):
            dot = 0.0
            for j in range(columns):
                dot += edges[row, j] * edges[i, j]
            share = dot / square
            for j in range(columns):
                edges[row, j] -= share * edges[i, j]
    return product


@hot_kernel
def span_volumes(points: Floats, cells: Ints, edges: Floats, volumes: Floats) -> None:
    """The volume of the parallelotope on each cell's edges, signed if it fills the space.

    `edges` is (d, D) working space. No Gram matrix is formed, since that would lose half the digits.
    """
    rows, columns = edges.shape
    for cell in range(len(cells)):
        for i in range(rows):
            for j in range(columns):
                edges[i, j] = points[cells[cell, i + 1], j] - points[cells[cell, 0], j]
        volume = _eliminate(edges)
        volumes[cell] = volume if rows == columns or volume == 0 else _heights(edges)
