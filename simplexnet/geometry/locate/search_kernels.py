"""Find the cell that contains each point, through the grids."""

import math

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import Size, hot_kernel, inline, prefetch, scratch, with_columns
from simplexnet._base.simd import WINDOW, first_with
from simplexnet.geometry.chart_kernels import fetch_chart, squared_gap, weigh
from simplexnet.geometry.locate.grid_kernels import place
from simplexnet.geometry.locate.list_kernels import PARTS

# A weight this far below zero is rounding, so a point on a shared face is inside either cell.
SLACK = 1e-12

# Points advance one memory access at a time in groups of this size, so that their cache misses overlap.
GROUP = 128


@inline
def _seek(entries: Ints, charts: Floats, cursor: Array, stop: Array, part: Array, i: int, space: Size) -> int:
    """The next cell or link in point `i`'s list that meets its part. Past the list's end, some cell that is usable."""
    at = np.uint64(cursor[i])
    while True:
        passed = first_with(entries, at, part[i])
        at += passed
        if (passed < WINDOW) | (at >= stop[i]):
            break
    cursor[i] = at
    found = entries[at if at < stop[i] else np.uint64(len(entries) - 1)] >> PARTS
    fetch_chart(charts, found, space)
    return found


@inline
def _keep(waiting: Array, count: int, chosen: Array) -> np.uint64:
    """Move the `chosen` of the first `count` points in `waiting` to its front, and count them.

    This has a loop of its own since a processor may hold back every load until it knows where each earlier store goes.
    """
    kept = np.uint64(0)
    for k in range(count):
        waiting[kept] = waiting[k]
        kept += np.uint64(chosen[k])
    return kept


@inline
def _settle(
    entries: Ints,
    start: int,
    stop: int,
    part: int,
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
        if not entries[slot] >> part & 1:
            continue
        cell = entries[slot] >> PARTS
        least, off_plane = weigh(charts, cell, x, row, weights, corners, space)
        gap = squared_gap(charts, cell, least, off_plane, corners, space)
        if gap < smallest:
            best, smallest = (cell if least >= 0 else -1), gap
    return best


@hot_kernel
def search(
    nodes: Floats, starts: Array, entries: Ints, charts: Floats, rounding: float, pad: float, corners: Size,
    space: Size, x: Floats, cell: Ints, weights: Floats, distance: Floats,
) -> int:  # fmt: skip
    """Fill in each point's `cell`, `weights` and `distance`, and return how many were left at cell -1."""
    embedded, weights = len(corners) <= len(space), with_columns(weights, 0, corners)
    local = scratch(np.float64, (corners,))
    first, cursor, stop = scratch(np.uint32, GROUP), scratch(np.uint32, GROUP), scratch(np.uint32, GROUP)
    part, candidate, waiting = scratch(np.uint32, GROUP), scratch(np.int32, GROUP), scratch(np.uint32, GROUP)
    again = scratch(np.bool_, GROUP)
    missed = 0
    for base in range(0, len(x), GROUP):
        offset, group = np.uint64(base), np.uint64(min(GROUP, len(x) - base))
        points = with_columns(x, base, space)
        for i in range(group):
            waiting[i], distance[offset + i] = i, 0.0
        for i in range(group):
            cursor[i], part[i] = place(nodes, 0, points, i, space)
        count = group
        while count:  # Descend until each point's bin is a list of cells.
            for k in range(count):
                i = waiting[k]
                stop[i] = starts[cursor[i] + np.uint64(1)]
                first[i] = cursor[i] = starts[cursor[i]]
                prefetch(entries, cursor[i])
                prefetch(entries, cursor[i] + WINDOW - 1)
            for k in range(count):
                i = waiting[k]
                candidate[i] = _seek(entries, charts, cursor, stop, part, i, space)
                again[k] = candidate[i] < 0
            count = _keep(waiting, count, again)
            for k in range(count):
                i = waiting[k]
                cursor[i], part[i] = place(nodes, np.uint32(~candidate[i]), points, i, space)
        count, lost = group, 0
        for i in range(group):
            waiting[i] = i
        while count:  # Test the next candidate of each point that has no cell yet, without a branch.
            for k in range(count):
                i = waiting[k]
                tried = np.uint32(candidate[i])
                least, off_plane = weigh(charts, tried, points, i, local, corners, space)
                for corner in range(len(corners)):
                    weights[offset + i, corner] = local[corner]
                cell[offset + i] = tried
                again[k] = not ((least >= -SLACK) & (off_plane <= rounding * rounding or not embedded))
            left = _keep(waiting, count, again)
            for k in range(left):
                i = waiting[k]
                cursor[i] += 1
                candidate[i] = _seek(entries, charts, cursor, stop, part, i, space)
                cell[offset + i] = -1
                again[k] = cursor[i] < stop[i]
            count = _keep(waiting, left, again)
            lost += int(np.int64(left - count))
        for i in range(group if embedded and lost else np.uint64(0)):
            row = offset + i
            if cell[row] < 0:
                cell[row] = _settle(entries, first[i], stop[i], part[i], charts, x, row, pad, corners, space)
                if cell[row] >= 0:
                    distance[row] = math.sqrt(weigh(charts, cell[row], x, row, weights[row], corners, space)[1])
                    lost -= 1
        missed += lost
    return missed
