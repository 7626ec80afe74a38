"""Bounds on the distance from a formula to its interpolant, by halving each cell into pieces.

On a piece, each component of the error is a known polynomial plus a remainder; docs/approximation.md derives both.
"""

import math
from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.jit import hot_kernel, inline, step
from simplexnet.maps.adaptive.sample_kernels import hull_bound
from simplexnet.maps.formula.interval_kernels import DEFINED, DOUBTFUL, INF, ROUNDING, TINY, run

# What became of a cell. The last two end the call, and `Work.box` then holds the place.
MET, MISSED, LOOSE, UNDEFINED, UNBOUNDED = range(5)

HALVINGS = 44  # of a cell, after which a piece is near the rounding of its corners
_SLACK = 2.0**-44  # covers the rounding of the few dozen operations that combine enclosures
_UNDERFLOW = 1e-150  # covers lengths whose squares underflow
_CALL = 1 << 16  # pieces after which a call returns, so that Ctrl-C is seen


class Program(NamedTuple):
    """A formula's tape, with its T derivatives up to an order n, from the lowest order up."""

    code: Ints  # (r, 4)
    numbers: Floats
    stops: Ints  # (n + 1,) the rows that the derivatives up to each order need
    derivatives: Ints  # (m, T) their rows
    starts: Ints  # (n + 2,) the first of each order
    steps: Ints  # (T, 3) each is that of an earlier one, along an axis, along which it then has this order


class Shapes(NamedTuple):
    """The L nodes of degree n on a piece, and the interpolant's w shape functions of degree n - 1; see `lattice`."""

    nodes: Floats  # (d + 1, L) barycentric
    corners: Ints  # (w, n - 1)
    shifts: Ints  # (w, n - 1)
    hull: Floats  # (L, q)
    growth: float  # the most by which the hull multiplies an error in the values


class Work(NamedTuple):
    """One thread's memory. The first two are a stack of s pieces."""

    weights: Floats  # (s, d + 1, d + 1) each corner's, in the cell
    marks: Ints  # (s, 2) the number of halvings, and the newest corner
    frame: Floats  # (D, 3) the cell's bounding box, and its first corner
    edges: Floats  # (d + 1, D) its corners, from the first
    nodal: Floats  # (w + 2, m) the interpolant's values, less the first; then that first; then their largest
    x: Floats  # (d + 1, D) the piece's corners, from the cell's first
    box: Floats  # (D, 2) round the piece
    centre: Floats  # (D, 2) its centre, as a box
    rows: Floats  # (r, 2) the tape over the box
    central: Floats  # (r, 2) and at the centre
    reaches: Floats  # (2, T) each Taylor term's largest on the box for a derivative of 1; and on one a little wider
    blame: Floats  # (T,) the remainder that is due to each term, and in the end to each axis
    places: Floats  # (d + 2, L) the nodes' weights in the cell, and one row to work in
    terms: Floats  # (T, L) each Taylor term at the nodes, for a derivative of 1
    f: Floats  # (m, L) the interpolant there, less its first value
    error: Floats  # (m, L) the Taylor polynomial, less the interpolant
    net: Floats  # (2, q)


@inline
def _surround(w: Work, first: int, last: int, depth: int) -> None:
    """Set `box` round some corners of the piece, within the cell's own. Each halving may have moved them a little."""
    for axis in range(len(w.box)):
        low, high = INF, -INF
        for i in range(first, last):
            low, high = min(low, w.x[i, axis]), max(high, w.x[i, axis])
        blur = (depth + len(w.x) + 2) * ROUNDING * max(abs(w.frame[axis, 0]), abs(w.frame[axis, 1]))
        w.box[axis, 0] = max(w.frame[axis, 2] + low - blur, w.frame[axis, 0])
        w.box[axis, 1] = min(w.frame[axis, 2] + high + blur, w.frame[axis, 1])


@step
def _examine_corner(p: Program, w: Work, i: int, depth: int) -> float:
    """A length that the error reaches at a corner of the piece, or -1 if the formula is undefined there."""
    _surround(w, i, i + 1, depth)
    verdict, square = run(p.code, p.numbers, p.stops[0], w.box, w.central), 0.0
    for k in range(len(p.derivatives)):
        f = w.nodal[len(w.nodal) - 2, k] + w.f[k, i]
        square += max(w.central[p.derivatives[k, 0], 0] - f, f - w.central[p.derivatives[k, 0], 1], 0.0) ** 2
    if verdict >= 0:  # Look a little wider, since on a rim rounding alone can make an argument negative.
        for axis in range(len(w.box)):
            blur = 8 * ROUNDING * max(abs(w.frame[axis, 0]), abs(w.frame[axis, 1]))
            w.box[axis, 0], w.box[axis, 1] = w.box[axis, 0] - blur, w.box[axis, 1] + blur
        verdict = run(p.code, p.numbers, p.stops[0], w.box, w.central)
    return -1.0 if verdict >= 0 else math.sqrt(square)


@inline
def _interpolate(s: Shapes, w: Work, top: int) -> None:
    """Write the interpolant at the piece's nodes."""
    count, degree, spare = s.nodes.shape[1], s.corners.shape[1], len(w.x)
    for j in range(len(w.x)):
        for node in range(count):
            w.places[j, node] = 0.0
        for i in range(len(w.x)):
            share = degree * w.weights[top, i, j]
            for node in range(count):
                w.places[j, node] += share * s.nodes[i, node]
    for k in range(len(w.f)):
        for node in range(count):
            w.f[k, node] = 0.0
    for function in range(1, len(s.corners)):
        for factor in range(degree):
            j, shift = s.corners[function, factor], s.shifts[function, factor]
            rate = 1 / (shift + 1)
            for node in range(count):
                w.places[spare, node] = (w.places[spare, node] if factor else 1.0) * (w.places[j, node] - shift) * rate
        for k in range(len(w.f)):
            value = w.nodal[function, k]
            for node in range(count):
                w.f[k, node] += value * w.places[spare, node]


@inline
def _expand(p: Program, s: Shapes, w: Work, depth: int) -> None:
    """Write the Taylor terms about the centre of the box: at the nodes, and their largest."""
    count = s.nodes.shape[1]
    for axis in range(len(w.box)):
        low, high = w.box[axis, 0], w.box[axis, 1]
        w.centre[axis, 0] = w.centre[axis, 1] = centre = min(max(0.5 * (low + high), low), high)
        half, width = max(centre - low, high - centre), w.frame[axis, 1] - w.frame[axis, 0]
        w.reaches[0, axis + 1], w.reaches[1, axis + 1] = half, half + (depth + 2 * len(w.x) + 4) * ROUNDING * width
        for node in range(count):
            w.terms[axis + 1, node] = w.frame[axis, 2] - centre
        for i in range(len(w.x)):
            for node in range(count):
                w.terms[axis + 1, node] += w.x[i, axis] * s.nodes[i, node]
    for term in range(len(w.box) + 1, len(p.steps)):
        earlier, along, rate = p.steps[term, 0], p.steps[term, 1] + 1, 1 / p.steps[term, 2]
        flat = w.reaches[0, earlier] == 0 or w.reaches[0, along] == 0
        for side in range(2):
            reach = w.reaches[side, earlier] * w.reaches[side, along] * rate
            w.reaches[side, term] = 0.0 if flat else reach + (side + 1) * TINY
        for node in range(count):
            w.terms[term, node] = w.terms[earlier, node] * w.terms[along, node] * rate


@inline
def _spread(p: Program, w: Work, rows: Floats, k: int, order: int) -> float:
    """How far the terms of one order can be from those with the middles of the enclosures `rows`."""
    total = 0.0
    for term in range(p.starts[order], p.starts[order + 1]):
        if w.reaches[0, term] > 0:
            total += 0.5 * (rows[p.derivatives[k, term], 1] - rows[p.derivatives[k, term], 0]) * w.reaches[0, term]
    return total


@inline
def _taylor(p: Program, s: Shapes, w: Work, k: int, depth: int) -> tuple[float, float, int]:
    """Write a component's polynomial. Returns its remainder, the part of that which is rounding, and its order."""
    remainder, order, lower, floor = INF, 0, 0.0, 0.0
    for trial in range(len(p.stops)):
        total = lower + _spread(p, w, w.rows, k, trial)
        if total <= remainder:
            remainder, order, floor = total, trial, lower
        if trial < len(p.stops) - 1:
            lower += _spread(p, w, w.central, k, trial)
    first, sizes, blur, count = w.nodal[len(w.nodal) - 2, k], w.nodal[len(w.nodal) - 1, k], 0.0, w.f.shape[1]
    for node in range(count):
        w.error[k, node] = -w.f[k, node]
    for term in range(p.starts[order + 1]):
        rows, row = w.central if term < p.starts[order] else w.rows, p.derivatives[k, term]
        low, high = rows[row, 0], rows[row, 1]
        coefficient = 0.5 * (low + high) - (first if term == 0 else 0.0)
        if w.reaches[0, term] == 0:
            continue
        blur += abs(coefficient) * (w.reaches[1, term] - w.reaches[0, term]) + (term == 0) * ROUNDING * abs(low + high)
        sizes += abs(coefficient) * w.reaches[1, term]
        if term >= p.starts[order] and order:
            w.blame[term] += (high - low) * w.reaches[0, term]
        for node in range(count):
            w.error[k, node] += coefficient * w.terms[term, node]
    rounding = s.growth * (blur + ROUNDING * sizes * (depth + count))
    return remainder + rounding, floor + rounding, order


@step
def _bound_piece(p: Program, s: Shapes, w: Work, top: int) -> tuple[float, float, float, float, int]:
    """For a piece whose tape has been run: a bound, its remainder, the part of that which halving cannot remove, a
    length that the error reaches, and the lowest order used."""
    depth, remainder, floor, lowest, reached = w.marks[top, 0], 0.0, 0.0, len(p.stops), 0.0
    _expand(p, s, w, depth)
    run(p.code, p.numbers, p.stops[len(p.stops) - 2], w.centre, w.central)
    for term in range(len(w.blame)):
        w.blame[term] = 0.0
    for k in range(len(w.f)):
        own, rounding, order = _taylor(p, s, w, k, depth)
        remainder, floor, lowest = remainder + own * own, floor + rounding * rounding, min(lowest, order)
    for node in range(w.f.shape[1]):
        square = 0.0
        for k in range(len(w.f)):
            square += w.error[k, node] ** 2
        reached = max(reached, square)
    remainder = math.sqrt(remainder)
    if not remainder < INF:
        return INF, INF, 0.0, 0.0, 0
    bound = (hull_bound(w.error, s.hull, 0, w.net) + remainder) * (1 + _SLACK) + _UNDERFLOW
    return (
        bound if bound < INF else INF,
        remainder,
        math.sqrt(floor) + _UNDERFLOW,
        math.sqrt(reached) - remainder,
        lowest,
    )


@inline
def _halve(p: Program, w: Work, top: int, rough: bool, tight: bool) -> None:
    """Replace a piece by its halves. The edge that is cut is the longest: in space if the formula is `rough` there,
    in the cell's own weights if the remainder is `tight` already, and otherwise along the axes that are to blame."""
    for term in range(len(p.steps) - 1, len(w.box), -1):
        w.blame[p.steps[term, 0]] += w.blame[term] / 2
        w.blame[p.steps[term, 1] + 1] += w.blame[term] / 2
    longest, a, b, most = -1.0, 0, 0, TINY
    for axis in range(len(w.box)):
        most = max(most, w.blame[axis + 1])
    for i in range(len(w.x)):
        for j in range(len(w.x)):
            w.weights[top + 1, i, j], square = w.weights[top, i, j], 0.0
            for axis in range(0 if j >= i else len(w.x) if tight else len(w.box)):
                way = w.weights[top, i, axis] - w.weights[top, j, axis] if tight else w.x[i, axis] - w.x[j, axis]
                if not (tight or rough) and way != 0:
                    way *= (w.blame[axis + 1] / most + 0.01) / (w.reaches[0, axis + 1] + TINY)
                square += way * way
            if j < i and square > longest:
                longest, a, b = square, i, j
    for j in range(len(w.x)):
        w.weights[top, a, j] = w.weights[top + 1, b, j] = 0.5 * (w.weights[top, a, j] + w.weights[top, b, j])
    w.marks[top + 1, 0] = w.marks[top, 0] = w.marks[top, 0] + 1
    w.marks[top, 1], w.marks[top + 1, 1] = -1, b


@inline
def _load(w: Work, points: Floats, cells: Ints, nodal: Floats, cell: int) -> None:
    w.marks[0, 0] = 0
    for i in range(len(w.x)):
        for j in range(len(w.x)):
            w.weights[0, i, j] = i == j
    for axis in range(len(w.box)):
        low = high = w.frame[axis, 2] = points[cells[cell, 0], axis]
        for i in range(len(w.x)):
            w.edges[i, axis] = points[cells[cell, i], axis] - w.frame[axis, 2]
            low, high = min(low, points[cells[cell, i], axis]), max(high, points[cells[cell, i], axis])
        w.frame[axis, 0], w.frame[axis, 1] = low, high
    for k in range(nodal.shape[2]):
        largest = 0.0
        for node in range(nodal.shape[1]):
            w.nodal[node, k] = nodal[cell, node, k] - nodal[cell, 0, k]
            largest = max(largest, abs(w.nodal[node, k]))
        w.nodal[len(w.nodal) - 2, k], w.nodal[len(w.nodal) - 1, k] = nodal[cell, 0, k], largest


@inline
def _bound_cell(
    p: Program, s: Shapes, w: Work, goal: float, budget: int, survey: bool
) -> tuple[int, float, float, int]:
    """What became of the loaded cell, a bound if it met its goal, an error that it reaches, and the work."""
    n, pieces, bound, reached = len(w.x), 0, 0.0, 0.0
    top = np.int64(0)  # For a literal 0, Numba would compile each callee a second time.
    deepest = len(w.marks) - 2
    while top >= 0:
        pieces, depth = pieces + 1, w.marks[top, 0]
        for i in range(n):
            for axis in range(len(w.box)):
                w.x[i, axis] = 0.0
                for j in range(1, n):
                    w.x[i, axis] += w.weights[top, i, j] * w.edges[j, axis]
        _surround(w, 0, n, depth)
        verdict = run(p.code, p.numbers, p.stops[0] if survey else len(p.code), w.box, w.rows)
        if survey:
            piece, remainder, floor, here, order = 0.0, INF, 0.0, 0.0, 0
            for k in range(len(p.derivatives)):
                piece = piece if w.rows[p.derivatives[k, 0], 1] - w.rows[p.derivatives[k, 0], 0] < INF else INF
            settled = piece < INF and (verdict != DOUBTFUL or 2 * depth > deepest or 2 * pieces > budget)
        else:
            _interpolate(s, w, top)
            piece, remainder, floor, here, order = _bound_piece(p, s, w, top)
            settled = piece <= goal and piece < INF
        if verdict != DEFINED or (not settled and order < len(p.stops) - 1):
            newest = w.marks[top, 1]
            for i in range(0 if depth == 0 else max(newest, 0), n if depth == 0 else newest + 1):
                corner = _examine_corner(p, w, i, depth)
                if corner < 0:
                    return UNDEFINED, INF, reached, pieces
                here = max(here, corner)
            _surround(w, 0, n, depth)
        reached = max(reached, here)
        if settled:
            bound, top = max(bound, piece), top - 1
            continue
        if depth == deepest:
            return MISSED if piece < INF else UNBOUNDED, INF, reached, pieces
        # The nearer the true error is to the goal, the dearer the proof, and the less a cut is wasted.
        if reached > goal or (reached > 0.98 * goal and pieces > 64) or (reached > 0.5 * goal and pieces > budget // 8):
            return MISSED, INF, reached, pieces
        if pieces > budget or (piece < 2 * floor and goal < floor):
            return LOOSE, INF, reached, pieces
        _halve(p, w, top, order == 0, order > 0 and 4 * remainder < piece - here)
        top += 1
    return MET, bound, reached, pieces


@hot_kernel
def bound_cells(
    p: Program, s: Shapes, w: Work, points: Floats, cells: Ints, nodal: Floats, goals: Floats, budget: int,
    survey: bool, outcomes: Ints, found: Floats,
) -> int:  # fmt: skip
    """Bound cells until the call has done its share or meets a fault, and return how many are done.

    `found`, (c, 2), gets each cell's bound and an error that it reaches. A `survey` call bounds nothing, and
    only looks for places where the formula is undefined or unbounded.
    """
    total = 0
    for cell in range(len(cells)):
        _load(w, points, cells, nodal, cell)
        outcomes[cell], found[cell, 0], found[cell, 1], pieces = _bound_cell(p, s, w, goals[cell], budget, survey)
        total += pieces
        if outcomes[cell] >= UNDEFINED or total > _CALL:
            return cell + 1
    return len(cells)
