"""Find each point's box in a grid, and interpolate there."""

import numpy as np

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.jit import Size, hot_kernel, prefetch, scratch

AHEAD = 12  # points whose values are on their way from memory


@hot_kernel
def find_boxes(
    nodes: Floats, firsts: Ints, ranges: Floats, layout: Ints, frame: Floats, space: Size, x: Floats, reach: float,
    corner: Ints, fractions: Floats,
) -> int:  # fmt: skip
    """Fill in the lowest `corner` of each point's closest box and its `fractions` there, or -1 beyond `reach`.

    Returns the number of points beyond it. `Lattice._tables` describes the leading arguments.
    """
    dim, placed, missed = len(space), len(frame) > 0, 0
    u, offset = scratch(np.float64, (space,)), scratch(np.float64, (space,))
    for row in range(len(x)):
        for axis in range(dim):
            u[axis] = x[row, axis]
        if placed:
            for axis in range(dim):
                u[axis] = 0.0
                for other in range(dim):
                    u[axis] += frame[axis, other] * (x[row, other] - frame[2 * dim, other])
        number, gap = 0, 0.0
        for axis in range(dim):
            lower, upper = ranges[axis, 0], ranges[axis, 1]
            near = u[axis] if u[axis] > lower else lower  # NaN too
            near = near if near < upper else upper
            offset[axis] = u[axis] - near
            gap += offset[axis] * offset[axis] + 0 * offset[axis]  # NaN unless the point is finite
            start, last, stride = layout[axis, 0], layout[axis, 1], layout[axis, 3]
            box = firsts[np.uint64(layout[axis, 2] + np.int64((near - lower) * ranges[axis, 2]))]
            while stride:
                box += stride * (near >= nodes[np.uint64(start + box + stride)])
                stride >>= 1
            box = min(box, last)
            before = nodes[np.uint64(start + box)]
            fractions[row, axis] = (near - before) / (nodes[np.uint64(start + box + 1)] - before)
            number = number * (last + 2) + box
        if placed and gap > 0:
            gap = 0.0
            for axis in range(dim):
                moved = 0.0
                for other in range(dim):
                    moved += frame[dim + axis, other] * offset[other]
                gap += moved * moved
        found = gap <= reach * reach
        corner[row] = number if found else -1
        missed += not found
    return missed


@hot_kernel
def mix_simplices(
    values: Floats, steps: Ints, corner: Ints, fractions: Floats, along: int, out: Floats, space: Size
) -> None:
    """Interpolate on Kuhn simplices: from the `corner`, step along the axes in order of decreasing fraction.

    With `along` an axis and not -1, the result is the derivative by that fraction.
    """
    dim, width = len(space), values.shape[1]
    walks, weights = scratch(np.uint64, (space,)), scratch(np.float64, (space,))
    for row in range(len(corner)):
        if row + AHEAD < len(corner):
            ahead = corner[row + AHEAD]
            prefetch(values, ahead * width)
            for axis in range(dim - 1):
                prefetch(values, (corner[row + AHEAD] + steps[axis]) * width)
                ahead += steps[axis]
            prefetch(values, (ahead + 1) * width)
        first = max(corner[row], 0)
        for axis in range(dim):
            rank, node = 0, first + steps[axis]
            for other in range(dim):  # Of equal fractions the earlier axis goes first.
                own, theirs = fractions[row, axis], fractions[row, other]
                earlier = theirs >= own if other < axis else theirs > own
                rank += earlier
                node += earlier * steps[other]
            walks[np.uint64(rank)] = node
            weights[np.uint64(rank)] = fractions[row, axis] if along < 0 else 1.0 * (axis == along)
        for column in range(width):
            # Differences keep a constant field exact, and a large offset out of the products.
            start = before = values[np.uint64(first), column]
            change = 0.0
            for rank in range(dim):
                after = values[walks[rank], column]
                change += weights[rank] * (after - before)
                before = after
            out[row, column] = np.nan if corner[row] < 0 else start + change if along < 0 else change


@hot_kernel
def mix_boxes(
    values: Floats, offsets: Ints, corner: Ints, fractions: Floats, along: int, out: Floats, space: Size, corners: Size
) -> None:
    """`mix_simplices` for the multilinear interpolant. `offsets` lead to a box's corners, the last axis fastest."""
    width = values.shape[1]
    held = scratch(np.float64, (corners,))
    for row in range(len(corner)):
        if row + AHEAD < len(corner):
            for i in range(len(corners)):
                prefetch(values, (corner[row + AHEAD] + offsets[i]) * width)
        first = max(corner[row], 0)
        for column in range(width):
            for i in range(len(corners)):
                held[i] = values[np.uint64(first + offsets[i]), column]
            for axis in range(len(space)):
                half = len(corners) >> (axis + 1)
                for i in range(half):
                    change = held[half + i] - held[i]
                    held[i] = change if axis == along else held[i] + fractions[row, axis] * change
            out[row, column] = held[0] if corner[row] >= 0 else np.nan
