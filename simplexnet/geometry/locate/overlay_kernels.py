"""Clip one simplex by another, in any dimensions, and compare two linear maps on what is left.

The intersection is a convex polytope; see `polytope_kernels`. A vertex's row holds the weights in the clipped simplex
(a + 1), the weights in the cutter (b + 1), then the heights above the cutter's plane (D - b).

The kernels are not specialised on the dimensions: one compilation serves every mesh.
"""

from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.jit import hot_kernel, inline, scratch
from simplexnet.geometry.locate.polytope_kernels import Polytope, keep_part, moments, start_simplex

MOST_CORNERS = 16


class Pieces(NamedTuple):
    """Simplices with a value at each vertex."""

    points: Floats  # (n, D)
    cells: Ints  # (k, d + 1)
    values: Floats  # (n, m)


class Cutters(NamedTuple):
    """Simplices with a value at each vertex, and the planes that bound each."""

    points: Floats  # (n, D)
    cells: Ints  # (k, b + 1)
    values: Floats  # (n, m)
    slopes: Floats  # (k, D + 1, D) the gradients of a cell's weights, then of the heights above it
    slack: Floats  # (k, D + 1) how far a weight may fall below zero, or a height differ from it


class Gaps(NamedTuple):
    """For each pair of simplices, the point of their intersection where their values differ most."""

    sizes: Floats  # (pairs,) the distance between the two values; -1 where the simplices do not meet
    positions: Floats  # (pairs, D) on the clipped simplex
    misses: Floats  # (pairs,) at least the distance from there to the cutter, which slack lets exceed zero


@hot_kernel
def measure_gaps(
    clipped: Pieces, cutters: Cutters, first: Ints, second: Ints, one_mesh: bool, work: Polytope, gaps: Gaps
) -> None:
    """Fill `gaps` for the pairs `clipped.cells[first]`, `cutters.cells[second]`."""
    corners, walls = clipped.cells.shape[1], cutters.cells.shape[1]
    twins = scratch(np.int64, MOST_CORNERS)
    for pair in range(len(first)):
        cell, cutter = first[pair], second[pair]
        gaps.sizes[pair] = -1.0
        if not _start(clipped, cell, cutters, cutter, one_mesh, twins, work):
            continue
        start, stop = _intersect(corners, walls, cutters.slack, cutter, work, 0 * walls)
        for vertex in range(start, stop):
            if not _on_shared_face(vertex, corners, twins, work):
                _compare(clipped, cell, cutters, cutter, vertex, work, gaps, pair)


@hot_kernel
def centre_borders(
    clipped: Pieces, cutters: Cutters, first: Ints, second: Ints, work: Polytope, centres: Floats
) -> None:
    """For each pair, write the centre of the facet that each of the cutter's planes gives the intersection.

    `centres` is (pairs, planes, D), and keeps its NaN where a plane cuts nothing.
    """
    corners, walls = clipped.cells.shape[1], cutters.cells.shape[1]
    twins = scratch(np.int64, MOST_CORNERS)
    for pair in range(len(first)):
        cell, cutter = first[pair], second[pair]
        if not _start(clipped, cell, cutters, cutter, False, twins, work):
            continue
        start, stop = _intersect(corners, walls, cutters.slack, cutter, work, 0 * walls)
        for plane in range(centres.shape[1]):
            for axis in range(centres.shape[2]):
                total, count = 0.0, 0
                for vertex in range(start, stop):
                    if work.masks[vertex] >> (corners + plane) & 1:
                        total += _blend(clipped.points, clipped.cells, cell, axis, work.rows, vertex, 0)
                        count += 1
                if count:
                    centres[pair, plane, axis] = clipped.points[clipped.cells[cell, 0], axis] + total / count


@hot_kernel
def measure_pieces(
    clipped: Pieces, cutters: Cutters, first: Ints, second: Ints, work: Polytope, path: Ints, edges: Floats,
    shares: Floats, centres: Floats,
) -> None:  # fmt: skip
    """For each pair, write the share of the clipped simplex that is in the cutter, and the centre of that part.

    The slack of the cutter's walls is rounding here: a vertex so near a wall is on it.
    """
    corners, walls = clipped.cells.shape[1], cutters.cells.shape[1]
    twins = scratch(np.int64, MOST_CORNERS)
    for pair in range(len(first)):
        cell, cutter = first[pair], second[pair]
        shares[pair] = 0.0
        if not _start(clipped, cell, cutters, cutter, False, twins, work):
            continue
        start, stop = _intersect(corners, walls, cutters.slack, cutter, work, walls)
        if start < stop:
            shares[pair] = moments(work.rows, work.masks, start, stop, path, edges, work.levels[: corners - 1])
            for corner in range(1, corners):
                work.rows[0, corner] = work.levels[corner - 1]
            for axis in range(centres.shape[1]):
                offset = _blend(clipped.points, clipped.cells, cell, axis, work.rows, 0, 0)
                centres[pair, axis] = clipped.points[clipped.cells[cell, 0], axis] + offset


@inline
def _start(
    clipped: Pieces, cell: int, cutters: Cutters, cutter: int, one_mesh: bool, twins: Ints, work: Polytope
) -> bool:
    """Make the polytope the whole of the clipped simplex. `twins` gets the cutter's corner at each of its own, or -1.

    Returns False, early, if one of the cutter's planes cuts off all but the shared vertices that lie on it.
    """
    corners, walls, space = clipped.cells.shape[1], cutters.cells.shape[1], clipped.points.shape[1]
    origin = cutters.cells[cutter, 0]
    for corner in range(corners):
        twins[corner] = -1
        for other in range(walls if one_mesh else 0):
            if cutters.cells[cutter, other] == clipped.cells[cell, corner]:
                twins[corner] = other
    for row in range(space, -1, -1):  # Heights first: they part most neighbours on a surface.
        lowest, highest = np.inf, -np.inf
        for corner in range(corners):
            vertex, twin = clipped.cells[cell, corner], twins[corner]
            value = 1.0 if row == max(twin, 0) else 0.0
            for axis in range(space if twin < 0 else 0):
                step = clipped.points[vertex, axis] - cutters.points[origin, axis]
                value += cutters.slopes[cutter, row, axis] * step
            work.rows[corner, corners + row] = value
            if twin < 0 or twin == row:
                lowest, highest = min(lowest, value), max(highest, value)
        if highest < -cutters.slack[cutter, row] or (row >= walls and lowest > cutters.slack[cutter, row]):
            return False
    for corner in range(corners):
        for column in range(corners):
            work.rows[corner, column] = 1.0 if column == corner else 0.0
    return True


@inline
def _intersect(corners: int, walls: int, slack: Floats, cutter: int, work: Polytope, sharp: int) -> tuple[int, int]:
    """Cut the polytope by the cutter's walls and by both sides of its plane. Returns the rows of what is left.

    The first `sharp` planes are not moved out by their slack, and leave nothing of a polytope that only touches.
    """
    rows, levels, (start, stop) = work.rows, work.levels, start_simplex(work, corners)
    for plane in range(2 * slack.shape[1] - walls):
        row, side = (plane, 1.0) if plane < slack.shape[1] else (plane - slack.shape[1] + walls, -1.0)
        highest = 0.0
        for vertex in range(start, stop):
            level = side * rows[vertex, corners + row]
            level = level + slack[cutter, row] if plane >= sharp else level * (abs(level) > slack[cutter, row])
            levels[vertex - start], highest = level, max(highest, level)
        if plane < sharp and highest == 0:
            return start, start
        start, stop = keep_part(work, start, stop, corners + plane)
    return start, stop


@inline
def _on_shared_face(vertex: int, corners: int, twins: Ints, work: Polytope) -> bool:
    """Whether a vertex of the polytope is, up to slack, on the face that the two simplices share.

    Any other vertex gives each shared corner no weight in one simplex or the other, or it could slide both
    ways along the ray from that corner. So the weight held in common is near 1 or near 0.
    """
    common = 0.0
    for corner in range(corners):
        if twins[corner] >= 0:
            common += min(work.rows[vertex, corner], work.rows[vertex, corners + twins[corner]])
    return common > 0.5


@inline
def _blend(table: Floats, cells: Ints, cell: int, column: int, rows: Floats, vertex: int, start: int) -> float:
    """A column of `table` interpolated with the weights `rows[vertex, start:]`, less its first corner."""
    total = 0.0
    for corner in range(1, cells.shape[1]):
        step = table[cells[cell, corner], column] - table[cells[cell, 0], column]
        total += rows[vertex, start + corner] * step
    return total


@inline
def _compare(
    clipped: Pieces,
    cell: int,
    cutters: Cutters,
    cutter: int,
    vertex: int,
    work: Polytope,
    gaps: Gaps,
    pair: int,
) -> None:
    """Record this vertex of the polytope if the values differ more here than at those before it."""
    rows, corners, walls = work.rows, clipped.cells.shape[1], cutters.cells.shape[1]
    ours, theirs = clipped.cells[cell, 0], cutters.cells[cutter, 0]
    square = 0.0
    for column in range(clipped.values.shape[1]):
        gap = clipped.values[ours, column] - cutters.values[theirs, column]
        gap += _blend(clipped.values, clipped.cells, cell, column, rows, vertex, 0)
        gap -= _blend(cutters.values, cutters.cells, cutter, column, rows, vertex, corners)
        square += gap * gap
    if np.sqrt(square) <= gaps.sizes[pair]:
        return
    gaps.sizes[pair] = np.sqrt(square)
    total = 0.0
    for column in range(corners, corners + walls):
        total += max(rows[vertex, column], 0.0)
    for column in range(corners, corners + walls):
        rows[vertex, column] = max(rows[vertex, column], 0.0) / total
    square = 0.0
    for axis in range(clipped.points.shape[1]):
        offset = _blend(clipped.points, clipped.cells, cell, axis, rows, vertex, 0)
        gaps.positions[pair, axis] = clipped.points[ours, axis] + offset
        offset += clipped.points[ours, axis] - cutters.points[theirs, axis]
        offset -= _blend(cutters.points, cutters.cells, cutter, axis, rows, vertex, corners)
        square += offset * offset
    gaps.misses[pair] = np.sqrt(square)


@hot_kernel
def link_rings(labels: Ints, first: Ints, following: Ints) -> None:
    """Link the items of each label in a ring, and mark a lone one with -1. `first` is -1 for each label."""
    for item in range(len(labels)):
        head = first[labels[item]]
        if head < 0:
            first[labels[item]], following[item] = item, -1
        else:
            following[item], following[head] = head if following[head] < 0 else following[head], item
