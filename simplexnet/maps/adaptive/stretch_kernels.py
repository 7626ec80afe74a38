"""One local change serves for every edit of a mesh: take the cells round a face, and join what is left to an apex.

Round a vertex that is a collapse if the apex is a neighbour, and a move if it is a new point. Round an edge it is a
flip, or a split. Each cell gives one new cell for each corner of the face, with the apex in that corner's place.

A vertex's carrier is the smallest simplex of the first mesh that holds it. The apex must lie in the face's carrier,
and no new cell may be inside out, so the mesh always remains a subdivision of the first.

Changes are chosen by a quadratic model of each cell's error, which its bulges at the edges' midpoints fix.
"""

import math
from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import Size, hot_kernel, inline, scratch, step

NONE = -1
COLLAPSE, FLIP, MOVE = 1, 2, 4  # what is still to be tried at a vertex
MOST_CELLS = 256  # round a face that is changed for the better
GAIN = 0.01  # the least share of its cost that a change must save


class Vertices(NamedTuple):
    points: Floats  # (n, D)
    values: Floats  # (n, m)
    carriers: Ints  # (n, d + 1) vertices of the first mesh, ascending after any NONE
    untried: Array  # (n,) uint8


class Cells(NamedTuple):
    vertices: Ints  # (k, d + 1)
    roots: Ints  # (k,) the cell of the first mesh
    worst: Ints  # (k, 2) the corners of the edge to split
    errors: Floats  # (k,)
    excess: Floats  # (k,) what the model misses of that
    floors: Floats  # (k,) the least height that each should have
    gradients: Floats  # (k, d + 1, D) of the barycentric weights
    bulges: Floats  # (k, d + 1, d + 1, m) symmetric


class Changes(NamedTuple):
    """Changes of which no two share a cell. Change i has the new point n + i, if it has one."""

    owners: Ints  # (k,) the change that replaces each cell, or NONE
    faces: Ints  # (c, d + 1) filled up with NONE
    points: Floats  # (c, D)
    cells: Ints  # (new, d + 1)
    sources: Ints  # (new,) the cell that each comes from


class Aims(NamedTuple):
    level: float  # the error that a cell may have; a flip or a move may leave it as bad as it was
    price: float  # what a cell at that error costs, besides 1
    stride: float  # of a move, as a share of an edge


class Work(NamedTuple):
    starts: Ints  # (n + 1,) where each vertex's cells are in `stars`
    stars: Ints
    cavity: Ints  # (k,) the cells round the face
    link: Ints  # (n,) the vertices that could be its apex
    seen: Ints  # (n + 1,) the last face for which each was considered, and the number of faces
    flipped: Ints  # (n + 1,) the last vertex whose edge to each was considered
    face: Ints  # (d + 1,)
    carrier: Ints  # (d + 1,)
    ceiling: Floats  # (1,) the error that no new cell may pass
    trial: Floats  # (2, D) an apex, and the best so far


@inline
def cost(error: float, shortfall: float, aims: Aims) -> float:
    """What the mesh pays for a cell: for being there, for its error, and for being thinner than it should."""
    return 1 + aims.price * (error / aims.level) ** 4 + max(shortfall - 1, 0.0) ** 2


@inline
def _holds(row: Ints, vertex: int) -> bool:
    found = False
    for i in range(len(row)):
        found |= row[i] == vertex
    return found


@hot_kernel
def costs(c: Cells, aims: Aims, out: Floats) -> None:
    """Write the cost of each cell."""
    for cell in range(len(out)):
        steepest = 0.0
        for i in range(c.gradients.shape[1]):
            square = 0.0
            for axis in range(c.gradients.shape[2]):
                square += c.gradients[cell, i, axis] ** 2
            steepest = max(steepest, square)
        out[cell] = cost(c.errors[cell], c.floors[cell] * math.sqrt(steepest), aims)


@inline
def _model_error(c: Cells, cell: int, s: int, weights: Floats, corners: Size) -> float:
    """The model's error on the cell with the point of these `weights` in corner s: at midpoints and the centre."""
    n = len(corners)
    squares, means, centre = scratch(np.float64, (corners, corners)), scratch(np.float64, (corners,)), 0.0
    for i in range(n):
        for j in range(n):
            squares[i, j] = 0.0
    for k in range(c.bulges.shape[3]):
        own, total = 0.0, 0.0
        for i in range(n):
            means[i] = 0.0
            for j in range(n):
                means[i] += weights[j] * c.bulges[cell, i, j, k]
            own += 0.5 * weights[i] * means[i]
        for i in range(n):
            for j in range(i):  # Stewart's theorem gives the bulge of an edge from the point.
                bulge = means[j] - own if i == s else means[i] - own if j == s else c.bulges[cell, i, j, k]
                squares[i, j] += bulge * bulge
                total += bulge
        centre += (4 / n**2 * total) ** 2
    for i in range(n):
        for j in range(i):
            centre = max(centre, squares[i, j])
    return math.sqrt(centre)


@step
def _foreseen(v: Vertices, c: Cells, w: Work, count: int, apex: int, aims: Aims, most: float, corners: Size) -> float:
    """The cost of the cavity with the apex `w.trial[0]`. It is infinite if above `most`, or if a cell would turn."""
    n, total, weights = len(corners), 0.0, scratch(np.float64, (corners,))
    for place in range(count):
        cell = w.cavity[place]
        if _holds(c.vertices[cell], apex):
            continue
        for i in range(n):
            weights[i] = i == 0
            for axis in range(w.trial.shape[1]):
                weights[i] += c.gradients[cell, i, axis] * (w.trial[0, axis] - v.points[c.vertices[cell, 0], axis])
        for s in range(n):
            if not _holds(w.face, c.vertices[cell, s]):
                continue
            if not weights[s] > 1e-4:
                return np.inf
            steepest, rate = 0.0, 1 / weights[s]
            for i in range(n):
                square = 0.0
                for axis in range(w.trial.shape[1]):
                    square += (
                        c.gradients[cell, i, axis] - (weights[i] - (i == s)) * rate * c.gradients[cell, s, axis]
                    ) ** 2
                steepest = max(steepest, square)
            error = _model_error(c, cell, s, weights, corners) + c.excess[cell]
            if error > w.ceiling[0]:
                return np.inf
            total += cost(error, c.floors[cell] * math.sqrt(steepest), aims)
        if total > most:
            return np.inf
    return total


@hot_kernel
def find_excess(c: Cells, corners: Size) -> None:
    """Write what the model misses of each cell's error."""
    weights = scratch(np.float64, (corners,))
    for i in range(len(corners)):
        weights[i] = i == 0
    for cell in range(len(c.errors)):
        c.excess[cell] = c.errors[cell] - _model_error(c, cell, 0, weights, corners)


@step
def _gather(v: Vertices, c: Cells, w: Work, owners: Ints) -> int:
    """List the cells round the face, and find its carrier. Returns their number, or 0 if one is taken."""
    count = 0
    for place in range(w.starts[w.face[0]], w.starts[w.face[0] + 1]):
        cell, whole = w.stars[place], True
        for i in range(1, len(w.face)):
            whole &= w.face[i] == NONE or _holds(c.vertices[cell], w.face[i])
        if whole and owners[cell] != NONE:
            return 0
        w.cavity[count] = cell
        count += whole
    filled = 0
    for i in range(len(w.face)):
        w.carrier[i] = NONE
    for i in range(len(w.face)):
        for j in range(len(w.face) if w.face[i] != NONE else 0):
            own = v.carriers[w.face[i], j]
            if own != NONE and not _holds(w.carrier, own):
                w.carrier[filled] = own
                filled += 1
    return count


@step
def _apexes(v: Vertices, c: Cells, w: Work, count: int) -> int:
    """List the cavity's other vertices that lie in the face's carrier, and return their number."""
    found = 0
    w.seen[len(w.seen) - 1] += 1
    for place in range(count):
        for i in range(len(w.face)):
            vertex = c.vertices[w.cavity[place], i]
            fits = w.seen[vertex] != w.seen[len(w.seen) - 1] and not _holds(w.face, vertex)
            w.seen[vertex] = w.seen[len(w.seen) - 1]
            for j in range(len(w.face) if fits else 0):
                fits &= v.carriers[vertex, j] == NONE or _holds(w.carrier, v.carriers[vertex, j])
            w.link[found] = vertex
            found += fits
    return found


@step
def _best_apex(v: Vertices, c: Cells, w: Work, count: int, moves: bool, aims: Aims, most: float, corners: Size) -> int:
    """The vertex that costs least as the apex, and below `most`, or NONE.

    If the vertex `moves`, that is `len(v.points)`: the new point `w.trial[1]`, which a search along each edge finds.
    """
    best, vertex, none = NONE, w.face[0], len(v.points)
    for axis in range(w.trial.shape[1]):
        w.trial[1, axis] = v.points[vertex, axis]
    for place in range(_apexes(v, c, w, count) if count <= MOST_CELLS else 0):
        other = w.link[place]
        for side in range(1 + moves):
            for axis in range(w.trial.shape[1]):
                way = (1 - 2 * side) * aims.stride * (v.points[other, axis] - v.points[vertex, axis])
                w.trial[0, axis] = w.trial[1, axis] + way if moves else v.points[other, axis]
            total = _foreseen(v, c, w, count, none if moves else other, aims, most, corners)
            if total < most:
                best, most = none if moves else other, total
                for axis in range(w.trial.shape[1]):
                    w.trial[1, axis] = w.trial[0, axis]
                break
    return best


@step
def _record(c: Cells, w: Work, count: int, apex: int, out: Changes, change: int, made: int) -> int:
    """Write a change, and return the new number of cells made."""
    for axis in range(w.trial.shape[1]):
        out.points[change, axis] = w.trial[1, axis]
    for i in range(len(w.face)):
        out.faces[change, i] = w.face[i]
    for place in range(count):
        cell = w.cavity[place]
        out.owners[cell] = change
        for s in range(0 if _holds(c.vertices[cell], apex) else len(w.face)):
            if _holds(w.face, c.vertices[cell, s]):
                for i in range(len(w.face)):
                    out.cells[made, i] = apex if i == s else c.vertices[cell, i]
                out.sources[made] = cell
                made += 1
    return made


@inline
def _set_face(w: Work, a: int, b: int) -> None:
    for i in range(len(w.face)):
        w.face[i] = a if i == 0 else b if i == 1 else NONE


@hot_kernel
def list_stars(cells: Ints, w: Work) -> None:
    """List the cells at each vertex. `w.starts` has where each list ends."""
    for cell in range(len(cells)):
        for i in range(cells.shape[1]):
            w.starts[cells[cell, i]] -= 1
            w.stars[w.starts[cells[cell, i]]] = cell


@hot_kernel
def propose_splits(v: Vertices, c: Cells, w: Work, edges: Ints, out: Changes) -> tuple[int, int]:
    """Halve as many of `edges` as share no cell. Returns the numbers of changes and of cells made."""
    changes, made = 0, 0
    for edge in range(len(edges)):
        _set_face(w, edges[edge, 0], edges[edge, 1])
        count = _gather(v, c, w, out.owners)
        if count:
            for axis in range(w.trial.shape[1]):
                w.trial[1, axis] = 0.5 * (v.points[w.face[0], axis] + v.points[w.face[1], axis])
            made = _record(c, w, count, len(v.points) + changes, out, changes, made)
            changes += 1
    return changes, made


@hot_kernel
def propose_gains(
    v: Vertices, c: Cells, w: Work, prices: Floats, order: Ints, aims: Aims, out: Changes, corners: Size
) -> tuple[int, int]:
    """At each vertex of `order`, find the first untried change that should lower the cells' `prices`."""
    changes, made, n = 0, 0, len(corners)
    for vertex in order:
        for kind in (COLLAPSE, FLIP, MOVE):
            added = v.carriers[vertex, n - 2] != NONE
            faces = (w.starts[vertex + 1] - w.starts[vertex]) * n if kind == FLIP else added
            apex, blocked = NONE, False
            for place in range(faces if v.untried[vertex] & kind else 0):
                other = c.vertices[w.stars[w.starts[vertex] + place // n], place % n] if kind == FLIP else NONE
                if kind == FLIP and (other <= vertex or w.flipped[other] == vertex):
                    continue
                w.flipped[other] = vertex
                _set_face(w, vertex, other)
                count, most = _gather(v, c, w, out.owners), 0.0
                w.ceiling[0] = aims.level
                for i in range(count):
                    w.ceiling[0] = max(w.ceiling[0], c.errors[w.cavity[i]] * (kind != COLLAPSE))
                    most += (1 - GAIN) * prices[w.cavity[i]]
                apex, blocked = _best_apex(v, c, w, count, kind == MOVE, aims, most, corners), blocked or not count
                if apex != NONE:
                    made = _record(c, w, count, apex + changes * (kind == MOVE), out, changes, made)
                    changes += 1
                    break
            if not blocked:
                v.untried[vertex] &= ~kind
            if apex != NONE:
                break
    return changes, made
