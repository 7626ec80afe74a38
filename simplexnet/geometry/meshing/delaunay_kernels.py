"""Bowyer-Watson insertion in any dimension.

Each facet of the hull has a ghost cell on its outer side, with one vertex at infinity, so a point
outside needs no case of its own. Every cell is positively oriented.
"""

from typing import NamedTuple

from simplexnet._base.checks import Ints
from simplexnet._base.jit import Size, hot_kernel, inline
from simplexnet.geometry.meshing.predicates_kernels import Space, exact_sign, quick_sign
from simplexnet.topology.adjacency_kernels import place_in

GHOST, UNUSED = -1, -2
INSIDE, OUTSIDE, NEW = 1, 2, 3  # what a cell is to the current cavity


class Mesh(NamedTuple):
    """A triangulation with room to grow."""

    cells: Ints  # (room, d + 1); a free row starts with UNUSED
    neighbours: Ints  # (room, d + 1) the cell opposite each corner
    marks: Ints  # (room,) 4 * point + INSIDE, OUTSIDE or NEW
    free: Ints  # (room,) a stack of free rows
    cavity: Ints  # (room,)


@inline
def _sign(space: Space, cells: Ints, cell: int, corner: int, point: int, exact: bool, width: int) -> int:
    """The orientation of `cell` with `point` for one corner; or, past its last corner, the lifted one."""
    for i in range(width):
        space.corners[i] = cells[cell, i]
    space.corners[corner] = point
    n = width if corner == width else width - 1
    sign = quick_sign(space, n)
    return exact_sign(space, n) if sign == 2 and exact else sign


@inline
def _conflicts(space: Space, cells: Ints, neighbours: Ints, cell: int, point: int, width: int) -> bool:
    """Whether `point` is strictly inside the cell's sphere, which for a ghost is a half-space."""
    ghost = place_in(cells, cell, GHOST, width)
    if ghost >= 0:
        side = _sign(space, cells, cell, ghost, point, True, width)
        if side:
            return side == 1
        cell = neighbours[cell, ghost]
    return _sign(space, cells, cell, width, point, True, width) == -1


@inline
def _walk(space: Space, cells: Ints, neighbours: Ints, cell: int, point: int, width: int) -> int:
    """Walk from `cell` towards `point`, as far as a cell in conflict with it."""
    ghost = place_in(cells, cell, GHOST, width)
    if ghost >= 0:
        cell = neighbours[cell, ghost]
    previous, exact = -1, False
    while place_in(cells, cell, GHOST, width) < 0:
        for i in range(width):
            if neighbours[cell, i] != previous and _sign(space, cells, cell, i, point, exact, width) == -1:
                previous, cell, exact = cell, neighbours[cell, i], False
                break
        else:
            # On grids a point often lies in a facet's plane. That seldom needs settling.
            if exact or _conflicts(space, cells, neighbours, cell, point, width):
                break
            exact = True
    return cell


@inline
def _across(mesh: Mesh, cell: int, leave: int, keep: int, new: int, width: int) -> int:
    """Turn about the ridge of a cavity cell that lacks two vertices, until a new cell comes."""
    while True:
        following = mesh.neighbours[cell, place_in(mesh.cells, cell, leave, width)]
        if mesh.marks[following] == new:
            return following
        leave, keep = keep, mesh.cells[following, place_in(mesh.neighbours, following, cell, width)]
        cell = following


@hot_kernel
def insert(
    space: Space, mesh: Mesh, start: int, stop: int, last: int, spare: int, corners: Size
) -> tuple[int, int, int]:
    """Insert the points `start:stop`, or stop early for want of room.

    `last` is any cell, and `spare` the height of the free stack. Returns the next point, and these two.
    """
    cells, neighbours, marks, free, cavity = mesh
    width = len(corners)
    for point in range(start, stop):
        inside, outside, new = 4 * point + INSIDE, 4 * point + OUTSIDE, 4 * point + NEW
        cavity[0] = _walk(space, cells, neighbours, last, point, width)
        marks[cavity[0]] = inside
        size, done, walls = 1, 0, 0
        while done < size:
            for i in range(width):
                other = neighbours[cavity[done], i]
                if marks[other] < inside:
                    hit = _conflicts(space, cells, neighbours, other, point, width)
                    marks[other] = inside if hit else outside
                    cavity[size] = other
                    size += hit
                walls += marks[other] == outside
            done += 1
        if walls >= spare:
            return point, last, spare

        for cell in cavity[:size]:  # Join the point to each wall of the cavity.
            for i in range(width):
                other = neighbours[cell, i]
                if marks[other] == outside:
                    spare -= 1
                    last = free[spare]
                    for j in range(width):
                        cells[last, j] = cells[cell, j]
                    cells[last, i], neighbours[last, i], marks[last] = point, other, new
                    neighbours[other, place_in(neighbours, other, cell, width)] = neighbours[cell, i] = last
        for cell in cavity[:size]:  # Join the new cells to each other.
            for i in range(width):
                if marks[neighbours[cell, i]] == new:
                    for j in range(width):
                        if j != i:
                            beside = _across(mesh, cell, cells[cell, j], cells[cell, i], new, width)
                            neighbours[neighbours[cell, i], j] = beside
        for cell in cavity[:size]:
            cells[cell, 0] = UNUSED
            free[spare] = cell
            spare += 1
    return stop, last, spare
