"""What a map does with located points."""

import numpy as np

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.jit import Size, hot_kernel, prefetch, scratch, size, with_columns

GROUP = 64  # points whose cache misses overlap
# Interpolation is compiled for each width of values up to this, so that a row stays in registers.
NARROW = 4


def interpolate(cells: Ints, values: Floats, cell: Ints, weights: Floats, out: Floats) -> None:
    """`out[i]` = the values at the corners of `cell[i]` mixed by `weights[i]`; NaN where the cell is -1."""
    width = values.shape[1]
    _interpolate(cells, values, cell, weights, out, size(cells.shape[1]), size(width if width <= NARROW else 0))


@hot_kernel
def _interpolate(
    cells: Ints, values: Floats, cell: Ints, weights: Floats, out: Floats, corners: Size, columns: Size
) -> None:
    cells, weights = with_columns(cells, 0, corners), with_columns(weights, 0, corners)
    values, out = with_columns(values, 0, columns), with_columns(out, 0, columns)
    vertices, mixed = scratch(np.uint64, (corners,)), scratch(np.float64, NARROW)
    for base in range(0, len(cell), GROUP):
        rows = range(np.uint64(base), np.uint64(min(base + GROUP, len(cell))))
        for row in rows:
            prefetch(cells, cell[row] * len(corners))
        for row in rows:
            for corner in range(len(corners)):
                prefetch(values, cells[np.uint64(max(cell[row], 0)), corner] * values.shape[1])
        for row in rows:
            for corner in range(len(corners)):
                vertices[corner] = cells[np.uint64(max(cell[row], 0)), corner]
            for column in range(values.shape[1]):
                # Differences keep a constant field exact, and a large offset out of the products.
                start, change = values[vertices[0], column], -0.0
                for corner in range(1, len(corners)):
                    change += weights[row, corner] * (values[vertices[corner], column] - start)
                if len(columns):
                    mixed[column] = start + change
                else:
                    out[row, column] = start + change
            for column in range(len(columns)):
                out[row, column] = mixed[column]
            if cell[row] < 0:
                for column in range(values.shape[1]):
                    out[row, column] = np.nan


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
