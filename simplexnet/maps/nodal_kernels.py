"""What a map does with located points, beyond interpolation."""

import numpy as np

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.jit import Size, hot_kernel, scratch


@hot_kernel
def add_offsets(
    points: Floats, cells: Ints, frames: Floats, x: Floats, cell: Ints, weights: Floats, distance: Floats,
    out: Floats, space: Size,
) -> None:  # fmt: skip
    """Add each point's offset from its closest point, times the frame interpolated there."""
    offset = scratch(np.float64, (space,))
    for row in range(len(x)):
        if not distance[row] > 0:
            continue
        vertices = cells[cell[row]]
        for axis in range(len(space)):
            start = points[vertices[0], axis]
            offset[axis] = x[row, axis] - start
            for corner in range(1, len(vertices)):
                offset[axis] -= weights[row, corner] * (points[vertices[corner], axis] - start)
        for column in range(out.shape[1]):
            moved = 0.0
            for corner in range(len(vertices)):
                for axis in range(len(space)):
                    moved += weights[row, corner] * frames[vertices[corner], column, axis] * offset[axis]
            out[row, column] += moved


@hot_kernel
def spread(cells: Ints, cell: Ints, weights: Floats, rows: Floats, totals: Floats) -> None:
    """The transpose of interpolation: add each of `rows` to its cell's corners, by its weights."""
    for row in range(len(cell)):
        if cell[row] >= 0:
            for corner in range(cells.shape[1]):
                vertex, weight = np.uint64(cells[cell[row], corner]), weights[row, corner]
                for column in range(rows.shape[1]):
                    totals[vertex, column] += weight * rows[row, column]
