"""Find the cell that contains each point, through the grids, and interpolate there."""

import math

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import Size, hot_kernel, inline, prefetch, scratch
from simplexnet.geometry.chart_kernels import fetch_chart, squared_gap, weigh
from simplexnet.geometry.locate.grid_kernels import clipped, coordinate, stride

# A weight this far below zero is rounding, so a point on a shared face is inside either cell.
SLACK = 1e-12

# Points advance one memory access at a time in groups of this size, so that their cache misses overlap.
GROUP = 256


@inline
def _bin(nodes: Floats, node: int, x: Floats, row: int, space: Size) -> int:
    number = stride(nodes, node, len(space), space)
    for axis in range(len(space)):
        position = coordinate(nodes, node, axis, x, row, space)
        number += clipped(nodes, node, axis, position, space) * stride(nodes, node, axis, space)
    return number


@inline
def _settle(
    entries: Array,
    start: int,
    stop: int,
    charts: Floats,
    x: Floats,
    row: int,
    pad: float,
    corners: Size,
    space: Size,
) -> int:
    """The closest cell to a point just off a surface, or -1 if the list cannot prove which that is.

    The list has every cell within `pad`, so the least lower bound wins if it is an exact distance.
    """
    weights = scratch(np.float64, (corners,))
    best, smallest = -1, pad * pad
    for slot in range(start, stop):
        least, off_plane = weigh(charts, entries[slot], x, row, weights, corners, space)
        gap = squared_gap(charts, entries[slot], least, off_plane, corners, space)
        if gap < smallest:
            best, smallest = (entries[slot] if least >= 0 else -1), gap
    return best


@hot_kernel
def search(
    nodes: Floats, starts: Array, entries: Array, charts: Floats, rounding: float, pad: float, corners: Size,
    space: Size, x: Floats, cell: Ints, weights: Floats, distance: Floats,
) -> int:  # fmt: skip
    """Fill in each point's `cell`, `weights` and `distance`, and return how many were left at cell -1."""
    embedded = len(corners) <= len(space)
    local = scratch(np.float64, (corners,))
    first = scratch(np.uint32, GROUP)
    cursor = scratch(np.uint32, GROUP)
    stop = scratch(np.uint32, GROUP)
    waiting = scratch(np.uint32, GROUP)
    grazed = scratch(np.bool_, GROUP)  # whether the point is within `pad` of a candidate's plane
    missed = 0
    for base in range(0, len(x), GROUP):
        offset = np.uint64(base)
        count = group = min(GROUP, len(x) - base)
        for i in range(group):
            waiting[i] = i
            cursor[i] = _bin(nodes, 0, x, offset + np.uint64(i), space)
            prefetch(starts, cursor[i])
        while count:  # Descend until each point's bin is a list of cells.
            for k in range(count):
                i = waiting[k]
                stop[i] = starts[cursor[i] + np.uint64(1)]
                first[i] = cursor[i] = starts[cursor[i]]
                prefetch(entries, cursor[i])
            deeper = 0
            for k in range(count):
                i = waiting[k]
                entry = entries[cursor[i]]
                fetch_chart(charts, entry, space)
                waiting[np.uint64(deeper)] = i
                deeper += entry < 0
            count = deeper
            for k in range(count):
                i = waiting[k]
                cursor[i] = _bin(nodes, np.uint32(~entries[cursor[i]]), x, offset + i, space)
                prefetch(starts, cursor[i])
        count = group
        for i in range(group):
            waiting[i], grazed[i] = i, False
        while count:  # Test the next candidate of each point that has no cell yet, without a branch.
            left = 0
            for k in range(count):
                i = waiting[k]
                row, candidate = offset + i, np.uint32(entries[cursor[i]])
                least, off_plane = weigh(charts, candidate, x, row, local, corners, space)
                inside = (least >= -SLACK) & (off_plane <= rounding * rounding)
                cell[row] = np.int64(candidate) if inside else -1
                for corner in range(len(corners)):
                    weights[row, corner] = local[corner]
                if embedded:
                    grazed[i] |= off_plane < pad * pad
                cursor[i] += 1
                waiting[np.uint64(left)] = i
                left += (not inside) & (cursor[i] < stop[i])
            count = left
            for k in range(count):
                fetch_chart(charts, entries[cursor[waiting[k]]], space)
        for i in range(group):
            row = offset + np.uint64(i)
            distance[row] = 0.0
            if embedded and cell[row] < 0 and grazed[i]:
                cell[row] = _settle(entries, first[i], stop[i], charts, x, row, pad, corners, space)
                if cell[row] >= 0:
                    distance[row] = math.sqrt(weigh(charts, cell[row], x, row, weights[row], corners, space)[1])
            missed += cell[row] < 0
    return missed


@hot_kernel
def interpolate(cells: Ints, values: Floats, cell: Ints, weights: Floats, out: Floats, corners: Size) -> None:
    """`out[i]` = the values at the corners of `cell[i]` mixed by `weights[i]`; NaN where the cell is -1."""
    width = values.shape[1]
    vertices = scratch(np.uint64, (corners,))
    for row in range(len(cell)):
        if row + 32 < len(cell):
            prefetch(cells, cell[row + 32] * len(corners))
            for corner in range(len(corners)):
                prefetch(values, cells[np.uint64(max(cell[row + 16], 0)), corner] * width)
        for corner in range(len(corners)):
            vertices[corner] = cells[np.uint64(max(cell[row], 0)), corner]
        for column in range(width):
            # Differences keep a constant field exact, and a large offset out of the products.
            start, change = values[vertices[0], column], 0.0
            for corner in range(1, len(corners)):
                change += weights[row, corner] * (values[vertices[corner], column] - start)
            out[row, column] = start + change if cell[row] >= 0 else np.nan
