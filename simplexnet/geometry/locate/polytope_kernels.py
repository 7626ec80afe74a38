"""Cut a convex polytope by a plane, in any dimension.

A polytope of dimension a is kept as its vertices. Each is a row of numbers that are linear in position, so a cut
only interpolates rows. Each also has a bit mask of the `a` planes that it lies on, and two vertices span an edge
when their masks differ in one plane.
"""

import math

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.jit import inline


def most_vertices(dim: int, planes: int) -> int:
    """Room for the vertices of a polytope with so many facets: the upper bound theorem, with some to spare."""
    return 4 * math.comb(planes - dim // 2, dim // 2) + 16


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
