"""Cut a convex polytope by a plane, in any dimension.

A polytope of dimension a is kept as its vertices. Each is a row of numbers that are linear in position, so a cut
only interpolates rows. Each also has a bit mask of the `a` planes that it lies on, and two vertices span an edge
when their masks differ in one plane.
"""

import math
from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.errors import LimitError
from simplexnet._base.jit import inline

MOST_PLANES = 63  # the bits of a mask


class Polytope(NamedTuple):
    """One thread's room for a polytope."""

    rows: Floats  # (2 * capacity, columns); each cut writes to the other half
    masks: Ints  # (2 * capacity,)
    levels: Floats  # (capacity,) how far inside the current plane each vertex is


def most_vertices(dim: int, planes: int) -> int:
    """Room for the vertices of a polytope with so many facets: the upper bound theorem, with some to spare."""
    return 4 * math.comb(planes - dim // 2, dim // 2) + 16


def room_for_polytope(dim: int, cuts: int, columns: int) -> Polytope:
    """Room for a simplex that is cut so many times."""
    if (planes := dim + 1 + cuts) > MOST_PLANES:
        raise LimitError(f"a cell of dimension {dim} is clipped by up to {MOST_PLANES - dim - 1} planes, not {cuts}")
    capacity = most_vertices(dim, planes)
    return Polytope(np.empty((2 * capacity, columns)), np.empty(2 * capacity, np.int64), np.empty(capacity))


@inline
def start_simplex(work: Polytope, corners: int) -> tuple[int, int]:
    """Take the first rows for the corners of a simplex. Returns where they start and stop."""
    for corner in range(corners):
        work.masks[corner] = (1 << corners) - 1 - (1 << corner)
    return 0 * corners, corners  # For a literal 0, Numba would compile `clip` twice.


@inline
def keep_part(work: Polytope, start: int, stop: int, bit: int) -> tuple[int, int]:
    """Keep the part where `work.levels` is not negative, as plane number `bit`. Returns its rows."""
    half = len(work.levels)
    for vertex in range(stop - start):
        if work.levels[vertex] < 0:
            out = half - start
            return out, clip(work.rows, work.masks, work.levels, start, stop, bit, out, out + half, work.rows.shape[1])
    return start, stop


@inline
def clip(
    rows: Floats, masks: Ints, levels: Floats, start: int, stop: int, bit: int, out: int, room: int, width: int
) -> int:
    """Write the part of `rows[start:stop]` where `levels[row - start]` is not negative from row `out` on.

    The cut is plane number `bit`. Returns the row after the last one written, which never passes `room`.
    """
    for inner in range(start, stop):
        if levels[inner - start] >= 0 and out < room:
            for column in range(width):
                rows[out, column] = rows[inner, column]
            masks[out] = masks[inner]
            out += 1
    for outer in range(start, stop):
        for inner in range(start, stop if levels[outer - start] < 0 else start):
            left = masks[inner] & ~masks[outer]
            if left & (left - 1) == 0 and levels[inner - start] >= 0 and out < room:
                share = levels[inner - start] / (levels[inner - start] - levels[outer - start])
                for column in range(width):
                    rows[out, column] = rows[inner, column] + share * (rows[outer, column] - rows[inner, column])
                masks[out] = masks[inner] & masks[outer] | 1 << bit
                out += 1
    return out


@inline
def moments(rows: Floats, masks: Ints, start: int, stop: int, path: Ints, edges: Floats, centre: Floats) -> float:
    """The measure of a polytope within a simplex, as a share of that, from the weights that each row starts with.

    Writes the weights of its `centre`, after the first. A face is the cone from its first vertex over each facet
    that does not hold that vertex. `path`, (a + 1, 3), and `edges`, (a + 1, a + 1), are room to work in.
    """
    dim, total, depth = len(centre), 0.0, 0
    for axis in range(dim):
        centre[axis] = 0.0
    path[0, 0], edges[0, dim] = 0, 1.0  # For each depth: the planes of a face, its first vertex, and facets to come.
    while depth >= 0:
        face, apex, planes = path[depth, 0], -1, 0
        for vertex in range(stop - 1, start - 1, -1):
            if masks[vertex] & face == face:
                apex, planes = vertex, planes | masks[vertex]
        path[depth, 1], path[depth, 2] = apex, planes & ~masks[apex]
        if depth and not _rises(rows, path[0, 1], apex, edges, depth):
            path[depth, 2] = 0
        elif depth == dim:
            share = math.sqrt(edges[dim, dim])
            total += share
            for corner in range(dim + 1):
                for axis in range(dim):
                    centre[axis] += share * rows[path[corner, 1], axis + 1]
        while depth >= 0 and (depth == dim or path[depth, 2] == 0):
            depth -= 1
        if depth >= 0:
            facet = path[depth, 2] & -path[depth, 2]
            path[depth, 2] ^= facet
            path[depth + 1, 0] = path[depth, 0] | facet
            depth += 1
    for axis in range(dim):
        centre[axis] /= total * (dim + 1)
    return total


@inline
def _rises(rows: Floats, first: int, vertex: int, edges: Floats, depth: int) -> bool:
    """Gram-Schmidt: make row `depth` the edge to `vertex`, less its parts along the rows before.

    Its last column is the product of the squared lengths so far. Returns whether that is positive.
    """
    dim, square = edges.shape[1] - 1, 0.0
    for axis in range(dim):
        edges[depth, axis] = rows[vertex, axis + 1] - rows[first, axis + 1]
    for earlier in range(1, depth):
        along = 0.0
        for axis in range(dim):
            along += edges[depth, axis] * edges[earlier, axis]
        along *= edges[earlier - 1, dim] / edges[earlier, dim]
        for axis in range(dim):
            edges[depth, axis] -= along * edges[earlier, axis]
    for axis in range(dim):
        square += edges[depth, axis] ** 2
    edges[depth, dim] = edges[depth - 1, dim] * square
    return edges[depth, dim] > 1e-200
