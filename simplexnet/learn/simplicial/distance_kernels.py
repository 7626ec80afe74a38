"""The distances of groups of points from a hypersurface, given the cells that can be closest to each group."""

import math

import numpy as np

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.jit import Size, hot_kernel, scratch
from simplexnet.geometry.locate.tree_kernels import closest_in_cell

GROUP = 32  # points


@hot_kernel
def measure_groups(
    points: Floats, cells: Ints, charts: Floats, discs: Floats, corners: Size, space: Size, x: Floats, firsts: Ints,
    guesses: Ints, starts: Ints, candidates: Ints, room: Floats, gaps: Floats, distances: Floats,
) -> None:  # fmt: skip
    """Group g is the rows of `x` from `firsts[g]` on, and has `candidates[starts[g]:starts[g + 1]]`.

    `discs`, (k, 2D + 1), has the centre, normal and radius of a disc that holds each cell. `room` takes the discs of
    a group's candidates as columns, and `gaps` the squared distances to them.
    """
    point, weights = scratch(np.float64, (space,)), scratch(np.float64, (corners,))
    for group in range(len(firsts)):
        own, best = candidates[starts[group] : starts[group + 1]], guesses[group]
        for i in range(len(own)):
            for column in range(2 * len(space) + 1):
                room[column, i] = discs[own[i], column]
        for row in range(firsts[group], min(firsts[group] + GROUP, len(x))):
            for axis in range(len(space)):
                point[axis] = x[row, axis]
            for i in range(np.uint64(len(own))):
                height = square = 0.0
                for axis in range(len(space)):
                    step = point[axis] - room[axis, i]
                    height, square = height + step * room[len(space) + axis, i], square + step * step
                beside = math.sqrt(abs(square - height * height)) - room[2 * len(space), i]
                gaps[i] = height * height + (beside * beside if beside > 0 else 0.0)
            bound = closest_in_cell(points, cells, charts, best, x, row, np.inf, weights, corners, space)
            for i in range(np.uint64(len(own))):
                if gaps[i] < bound and own[i] != best:
                    gap = closest_in_cell(points, cells, charts, own[i], x, row, bound, weights, corners, space)
                    best, bound = own[i] if gap < bound else best, gap
            distances[row] = math.sqrt(bound)
