"""Find each point's box in a grid, and interpolate there.

Fractions are (D, N), and each pass over the points does one thing, so that most passes become vector instructions.
"""

import numpy as np

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.jit import Size, hot_kernel, inline, prefetch, scratch, step

GROUP = 512  # points whose working arrays stay in the first cache
AHEAD = 16  # points whose values are on their way from memory
CACHED = 1 << 16  # values: a table this small is at hand without that
NO_BOX = -(2**62)  # It stays negative whatever steps are added to it.


@inline
def _clamp(
    x: Floats,
    ranges: Floats,
    frame: Floats,
    reach: float,
    corner: Ints,
    u: Floats,
    first: int,
    space: Size,
    placed: bool,
) -> None:
    """Bring the points from row `first` within the axes, as `u`, and start each `corner` at 0 or `NO_BOX`."""
    dim = len(space)
    lower, upper = scratch(np.float64, (space,)), scratch(np.float64, (space,))
    beyond = scratch(np.float64, (space,))
    for axis in range(dim):
        lower[axis], upper[axis] = ranges[axis, 0], ranges[axis, 1]
    for i in range(min(GROUP, len(corner) - first)):
        row = np.uint64(first + i)
        for axis in range(dim):
            own = x[np.uint64((first + i) * dim + axis)]
            if placed:
                own = 0.0
                for other in range(dim):
                    own += frame[axis, other] * (x[np.uint64((first + i) * dim + other)] - frame[2 * dim, other])
            near = own if own > lower[axis] else lower[axis]  # NaN too
            u[axis, row] = near = near if near < upper[axis] else upper[axis]
            beyond[axis] = own - near
        gap = 0.0
        for axis in range(dim):
            away = beyond[axis]
            if placed:
                away = 0.0
                for other in range(dim):
                    away += frame[dim + axis, other] * beyond[other]
            gap += away * away + 0 * away  # NaN unless the point is finite
        corner[row] = 0 if gap <= reach * reach else NO_BOX


@step
def _divide(u: Floats, lower: float, rate: float, last: int, stride: int, corner: Ints) -> None:
    """Turn coordinates along an even axis into fractions, and add their intervals' `stride` to `corner`."""
    for i in range(len(u)):
        place = (u[i] - lower) * rate
        box = np.int32(min(place, last))
        u[i] = place - box
        corner[i] += np.uint32(box) * np.uint32(stride)


@step
def _search(
    u: Floats, nodes: Floats, firsts: Ints, scale: float, leap: int, last: int, stride: int, corner: Ints
) -> None:
    """`_divide` for any axis, as `AxisSearch` describes. `leap` is the first stride of the bisection."""
    boxes, lower = scratch(np.uint32, GROUP), nodes[0]
    for i in range(len(u)):
        boxes[i] = np.int32((u[i] - lower) * scale)
    for i in range(len(u)):
        boxes[i] = firsts[boxes[i]]
    while leap:
        for i in range(len(u)):
            boxes[i] += np.uint32(leap) * (u[i] >= nodes[boxes[i] + np.uint32(leap)])
        leap >>= 1
    for i in range(len(u)):
        box = min(boxes[i], np.uint32(last))
        u[i] = (u[i] - nodes[box]) / (nodes[box + np.uint32(1)] - nodes[box])
        corner[i] += box * np.uint32(stride)


@hot_kernel
def find_boxes(
    nodes: Floats, firsts: Ints, ranges: Floats, layout: Ints, frame: Floats, space: Size, x: Floats, reach: float,
    exact: bool, corner: Ints, fractions: Floats,
) -> int:  # fmt: skip
    """Fill in the lowest `corner` of each point's closest box, negative beyond `reach`, and its `fractions` there.

    Returns the number of points beyond it. `x` is flat, and `Lattice._tables` describes the arguments before it.
    """
    missed = 0
    for first in range(0, len(corner), GROUP):
        if len(frame):
            _clamp(x, ranges, frame, reach, corner, fractions, first, space, True)
        else:
            _clamp(x, ranges, frame, reach, corner, fractions, first, space, False)
        own = corner[first : first + GROUP]
        for axis in range(len(space)):
            u, (lower, _, scale, rate) = fractions[axis][first : first + GROUP], ranges[axis]
            start, bins, leap, last, stride = layout[axis]
            if rate and not exact:
                _divide(u, lower, rate, last, stride, own)
            else:
                _search(u, nodes[start:], firsts[bins:], scale, leap, last, stride, own)
        for i in range(len(own)):
            missed += own[i] < 0
    return missed


@hot_kernel
def mix_simplices(
    table: Floats, steps: Ints, corner: Ints, fractions: Floats, along: int, out: Floats, space: Size, columns: Size
) -> None:
    """Interpolate on Kuhn simplices: from the `corner`, step along the axes in order of decreasing fraction.

    `table` and `out` are flat, with `steps` between nodes. `columns` may be empty, to leave their number to run time.
    With `along` an axis and not -1, the result is the derivative by that fraction.
    """
    dim, width = len(space), len(columns) or len(out) // max(len(corner), 1)
    strides, starts = scratch(np.uint64, (space,)), scratch(np.uint64, (space,))
    weights = scratch(np.float64, (space,))
    for axis in range(dim):
        strides[axis] = steps[axis] * width
    for row in range(len(corner)):
        if len(table) > CACHED:
            ahead = corner[min(row + AHEAD, len(corner) - 1)] * width
            for axis in range(dim - 1):
                prefetch(table, ahead + steps[axis] * width)
            prefetch(table, ahead)
            for axis in range(dim - 1):
                ahead += steps[axis] * width
            prefetch(table, ahead)
        first = np.uint64(max(corner[row], 0) * width)
        for axis in range(dim):
            starts[axis], weights[axis] = first, fractions[axis, row] if along < 0 else 1.0 * (axis == along)
        for axis in range(dim):  # Where the edge along each axis starts. Of equal fractions the earlier goes first.
            for later in range(dim):
                if later > axis:
                    # A mask from the sign bit: a comparison would become a branch, and half would be mispredicted.
                    lead = np.float64(fractions[axis, row] - fractions[later, row] + 0.0)
                    swapped = np.uint64(lead.view(np.int64) >> 63)
                    starts[axis] += swapped & strides[later]
                    starts[later] += ~swapped & strides[axis]
        for column in range(width):
            # Differences keep a constant field exact, and a large offset out of the products.
            change = 0.0
            for axis in range(dim):
                start = starts[axis] + np.uint64(column)
                change += weights[axis] * (table[start + strides[axis]] - table[start])
            change += table[first + np.uint64(column)] if along < 0 else 0.0
            out[np.uint64(row * width + column)] = change if corner[row] >= 0 else np.nan


@hot_kernel
def mix_boxes(
    table: Floats,
    offsets: Ints,
    corner: Ints,
    fractions: Floats,
    along: int,
    out: Floats,
    space: Size,
    columns: Size,
    corners: Size,
) -> None:
    """`mix_simplices` for the multilinear interpolant. `offsets` lead to a box's corners, the last axis fastest."""
    width = len(columns) or len(out) // max(len(corner), 1)
    held, places = scratch(np.float64, (corners,)), scratch(np.uint64, (corners,))
    for i in range(len(corners)):
        places[i] = offsets[i] * width
    for row in range(len(corner)):
        if len(table) > CACHED:
            ahead = corner[min(row + AHEAD, len(corner) - 1)] * width
            for i in range(len(corners) // 2):
                prefetch(table, ahead + np.int64(places[2 * i]))
                prefetch(table, ahead + np.int64(places[2 * i]) + 2 * width - 1)
        for column in range(width):
            first = np.uint64(max(corner[row], 0) * width + column)
            for i in range(len(corners)):
                held[i] = table[first + places[i]]
            for axis in range(len(space)):
                half = len(corners) >> (axis + 1)
                for i in range(half):
                    change = held[half + i] - held[i]
                    held[i] = change if axis == along else held[i] + fractions[axis, row] * change
            out[np.uint64(row * width + column)] = held[0] if corner[row] >= 0 else np.nan
