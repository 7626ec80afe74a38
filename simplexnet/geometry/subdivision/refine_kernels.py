"""Bisection in place.

All edges are ranked in one order, and a simplex is only ever cut at its leading edge. An edge is cut once it
leads in every simplex around it, and in all of them at once, so the complex conforms after each cut.

Up to three dimensions the longest edge leads (Rivara's rule). Above that, shapes decay under this rule, so
the edge whose midpoint has the earliest generation leads. That is Maubach's rule on cells whose corners are
sorted by index, in the form that Diening, Gehring and Storn gave it; it makes finitely many shapes.

A simplex with fewer corners than its row repeats its last vertex.
"""

import math
from typing import NamedTuple

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import Size, hot_kernel, inline

END = -1
BY_LENGTH = 3  # the highest dimension in which the longest edge leads


class Tables(NamedTuple):
    """A growing complex, with room for n vertices and k cells. Corner j of cell c is `c * (d + 1) + j`."""

    points: Floats  # (n, D)
    ends: Ints  # (n, 2) the edge that a vertex halves
    generations: Ints  # (n,) level * period + place within the level
    period: int  # the number of vertices of level 0
    first: Array  # (n,) int32: a corner at this vertex
    degree: Array  # (n,) int32: the number of corners at this vertex
    cells: Ints  # (k, d + 1)
    following: Array  # (k, d + 1) int32: the next corner at the same vertex, or END
    depths: Array  # (k,) int32: how often the cell's first ancestor was halved to make it
    origin: Ints  # (k,) the cell that this was part of when the round began, or END if it is uncut
    path: Ints  # (k, 2) edges of rising rank, each of which waits for the next to be cut


@inline
def _link(t: Tables, cell: int, corners: Size) -> None:
    for j in range(len(corners)):
        if j == 0 or t.cells[cell, j] != t.cells[cell, j - 1]:
            _link_corner(t, cell, j, corners)


@inline
def _link_corner(t: Tables, cell: int, j: int, corners: Size) -> None:
    vertex = t.cells[cell, j]
    t.following[cell, j] = t.first[vertex]
    t.first[vertex] = cell * len(corners) + j
    t.degree[vertex] += 1


@inline
def _generation(t: Tables, a: int, b: int) -> int:
    """The generation of an edge's midpoint."""
    early, late = min(t.generations[a], t.generations[b]), max(t.generations[a], t.generations[b])
    level = late // t.period
    return late + t.period if early < level * t.period else (level + 2) * t.period - (late - early)


@inline
def _rank(t: Tables, a: int, b: int, corners: Size) -> float:
    if len(corners) > BY_LENGTH + 1:
        return -float(_generation(t, a, b))
    square = 0.0
    for axis in range(t.points.shape[1]):
        square += (t.points[a, axis] - t.points[b, axis]) ** 2
    return square


@inline
def _leading_edge(t: Tables, cell: int, corners: Size) -> tuple[int, int]:
    """The newer and the older end. Ties go to older edges, so that all cells rank their edges alike."""
    best, newer, older = -math.inf, 0, 0
    for i in range(len(corners)):
        for j in range(i):
            a, b = max(t.cells[cell, i], t.cells[cell, j]), min(t.cells[cell, i], t.cells[cell, j])
            rank = _rank(t, a, b, corners)
            if a != b and (rank > best or (rank == best and (a, b) < (newer, older))):
                best, newer, older = rank, a, b
    return newer, older


@inline
def _holds(t: Tables, cell: int, vertex: int, corners: Size) -> bool:
    found = False
    for j in range(len(corners)):
        found |= t.cells[cell, j] == vertex
    return found


@inline
def _higher_edge(t: Tables, a: int, b: int, corners: Size) -> tuple[int, int]:
    """The leading edge of a cell around this edge, if it is another one."""
    corner = t.first[a]
    while corner != END:
        cell, j = divmod(corner, len(corners))
        if _holds(t, cell, b, corners):
            newer, older = _leading_edge(t, cell, corners)
            if newer != max(a, b) or older != min(a, b):
                return newer, older
        corner = t.following[cell, j]
    return END, END


@inline
def _cut(t: Tables, a: int, b: int, middle: int, n_cells: int, corners: Size) -> int:
    """Halve the edge in all its cells, and return the new number of cells. Each keeps its half at `b`."""
    for axis in range(t.points.shape[1]):
        t.points[middle, axis] = 0.5 * (t.points[a, axis] + t.points[b, axis])
    t.ends[middle, 0], t.ends[middle, 1] = a, b
    if len(corners) > BY_LENGTH + 1:
        t.generations[middle] = _generation(t, a, b)
    corner = t.first[a]
    t.first[a], t.degree[a] = END, 0
    t.first[middle], t.degree[middle] = END, 0
    while corner != END:
        cell, j = divmod(corner, len(corners))
        corner = t.following[cell, j]
        if _holds(t, cell, b, corners):
            # The midpoint takes the place of an end, which keeps the orientation.
            for i in range(len(corners)):
                vertex = t.cells[cell, i]
                t.cells[n_cells, i] = middle if vertex == b else vertex
                t.cells[cell, i] = middle if vertex == a else vertex
            _link(t, n_cells, corners)
            t.depths[cell] += 1
            t.depths[n_cells] = t.depths[cell]
            if t.origin[cell] == END:
                t.origin[cell] = cell
            t.origin[n_cells] = t.origin[cell]
            n_cells += 1
        _link_corner(t, cell, j, corners)
    return n_cells


@hot_kernel
def link_cells(t: Tables, n_cells: int, corners: Size) -> None:
    """List the corners at each vertex."""
    for cell in range(n_cells):
        _link(t, cell, corners)


@hot_kernel
def bisect_cells(
    t: Tables, marked: Ints, edges: Ints, n_points: int, n_cells: int, room: int, corners: Size
) -> tuple[int, int, int]:
    """Cut each marked cell that is still uncut, while there is room for a vertex and for `room` cells.

    If `edges` has rows, each is the edge to cut in a marked cell, whichever leads there.
    Returns how many of `marked` are done, and the new numbers of vertices and cells.
    """
    for done in range(len(marked)):
        if t.origin[marked[done]] != END:
            continue
        edge = (edges[done, 0], edges[done, 1]) if len(edges) else _leading_edge(t, marked[done], corners)
        t.path[0, 0], t.path[0, 1] = edge
        depth = 0
        while depth >= 0:
            a, b = t.path[depth, 0], t.path[depth, 1]
            if t.degree[b] < t.degree[a]:
                a, b = b, a
            if n_points == len(t.points) or n_cells + t.degree[a] > room:
                return done, n_points, n_cells
            higher = (END, END) if len(edges) else _higher_edge(t, a, b, corners)
            if higher[0] == END:
                n_cells = _cut(t, a, b, n_points, n_cells, corners)
                n_points += 1
                depth -= 1
            else:
                depth += 1
                t.path[depth, 0], t.path[depth, 1] = higher
    return len(marked), n_points, n_cells


@hot_kernel
def trace_weights(ends: Ints, start: int, columns: Ints, weights: Floats) -> None:
    """Write each vertex from `start` on as a mean of the vertices before `start`.

    `columns` and `weights` are (n, d + 1) and zero from row `start` on; a weight of zero is a free slot.
    """
    for vertex in range(start, len(ends)):
        for end in (ends[vertex, 0], ends[vertex, 1]):
            for j in range(columns.shape[1]):
                if weights[end, j] > 0:
                    slot = 0
                    while weights[vertex, slot] > 0 and columns[vertex, slot] != columns[end, j]:
                        slot += 1
                    columns[vertex, slot] = columns[end, j]
                    weights[vertex, slot] += 0.5 * weights[end, j]
