"""Bounds on the distance from a formula to its linear interpolant, by halving each cell into pieces.

On a piece, each component of the error is a known quadratic plus a remainder; docs/proofs.md derives both.
"""

import math
from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.jit import hot_kernel, inline
from simplexnet.maps.adaptive.sample_kernels import quadratic_bound
from simplexnet.maps.formula.interval_kernels import DOUBTFUL, INF, ROUNDING, run

# What became of a cell. The last two end the call, and `Work.box` then holds the place.
MET, MISSED, LOOSE, UNDEFINED, UNBOUNDED = range(5)

HALVINGS = 44  # of a cell, after which a piece is near the rounding of its corners
_SLACK = 2.0**-44  # covers the rounding of the few dozen operations that combine enclosures
_UNDERFLOW = 1e-150  # covers lengths whose squares underflow
_CALL = 1 << 16  # pieces after which a call returns, so that Ctrl-C is seen


class Program(NamedTuple):
    """A formula's tape, with its derivatives."""

    code: Ints  # (r, 4)
    numbers: Floats
    plain: int  # the rows that the values need
    outputs: Ints  # (m,)
    gradients: Ints  # (m, D)
    hessians: Ints  # (m, D, D)


class Work(NamedTuple):
    """One thread's memory. The first five are a stack of s pieces."""

    x: Floats  # (s, d + 1, D) corners
    f: Floats  # (s, d + 1, m) the interpolant there
    error: Floats  # (s, d + 1, m) the formula minus that,
    radius: Floats  # (s, d + 1, m) give or take this
    depths: Ints  # (s,)
    frame: Floats  # (D, 2) the cell's bounding box
    sizes: Floats  # (m,) the interpolant's largest magnitude on the cell
    box: Floats  # (D, 2)
    rows: Floats  # (r, 2)
    net: Floats  # (d + 1, d + 1, m) the quadratic's Bernstein net


@inline
def _blur(w: Work, axis: int, depth: int) -> float:
    """How far rounding may have moved a corner of a piece: each midpoint adds half a unit in the last place."""
    return (depth + 2) * 0.5 * ROUNDING * max(abs(w.frame[axis, 0]), abs(w.frame[axis, 1]))


@inline
def _surround(w: Work, top: int, first: int, last: int) -> None:
    """Set `box` around some corners of a piece, but within the cell's own."""
    for axis in range(len(w.box)):
        low, high = INF, -INF
        for i in range(first, last):
            low, high = min(low, w.x[top, i, axis]), max(high, w.x[top, i, axis])
        blur = _blur(w, axis, w.depths[top])
        w.box[axis, 0], w.box[axis, 1] = max(low - blur, w.frame[axis, 0]), min(high + blur, w.frame[axis, 1])


@inline
def _examine_corner(p: Program, w: Work, top: int, i: int) -> float:
    """Enclose the error at a corner. Returns a length that it reaches there, or -1 if it is undefined."""
    _surround(w, top, i, i + 1)
    verdict, square = run(p.code, p.numbers, p.plain, w.box, w.rows), 0.0
    for k in range(len(p.outputs)):
        low, high = w.rows[p.outputs[k], 0], w.rows[p.outputs[k], 1]
        error, radius = 0.5 * (low + high) - w.f[top, i, k], 0.5 * (high - low)
        w.error[top, i, k], w.radius[top, i, k] = (error, radius) if radius < INF else (0.0, INF)
        square += max(abs(error) - radius, 0.0) ** 2 if radius < INF else 0.0
    if verdict >= 0:  # Look a little wider, since on a rim rounding alone can make an argument negative.
        for axis in range(len(w.box)):
            blur = _blur(w, axis, w.depths[top] + 16)
            w.box[axis, 0], w.box[axis, 1] = w.box[axis, 0] - blur, w.box[axis, 1] + blur
        verdict = run(p.code, p.numbers, p.plain, w.box, w.rows)
    return -1.0 if verdict >= 0 else math.sqrt(square)


@inline
def _first_order(p: Program, w: Work, k: int) -> float:
    """The remainder of a component, from the spread of its gradient."""
    total = 0.0
    for a in range(len(w.box)):
        row, width = p.gradients[k, a], w.box[a, 1] - w.box[a, 0]
        if width > 0:
            total += 0.25 * (w.rows[row, 1] - w.rows[row, 0]) * width
    return total


@inline
def _second_order(p: Program, w: Work, top: int, k: int) -> tuple[float, float]:
    """Write a component's bulges under its mean Hessian to `net`. Returns the remainder and the largest."""
    n, total, largest = len(w.net), 0.0, 0.0
    for i in range(n):
        for j in range(i):
            w.net[i, j, k] = 0.0
    for a in range(len(w.box)):
        for b in range(len(w.box)):
            low, high = w.rows[p.hessians[k, a, b], 0], w.rows[p.hessians[k, a, b], 1]
            wide, tall = w.box[a, 1] - w.box[a, 0], w.box[b, 1] - w.box[b, 0]
            if wide == 0 or tall == 0 or low == high == 0:
                continue
            if not high - low < INF:
                return INF, 0.0
            mean = 0.5 * (low + high)
            unsure = _SLACK * wide * tall + 2 * (_blur(w, a, w.depths[top]) * tall + _blur(w, b, w.depths[top]) * wide)
            total += (high - low) * wide * tall / 16 + abs(mean) * unsure
            for i in range(n):
                for j in range(i):
                    along = (w.x[top, i, a] - w.x[top, j, a]) * (w.x[top, i, b] - w.x[top, j, b])
                    w.net[i, j, k] -= 0.25 * mean * along
    for i in range(n):
        for j in range(i):
            largest = max(largest, abs(w.net[i, j, k]))
    return total, 0.5 * largest


@inline
def _bound_piece(p: Program, w: Work, top: int) -> tuple[float, float]:
    """A bound on a piece whose tape has been run, and the part of it that halving cannot remove."""
    n, square, floor = len(w.net), 0.0, 0.0
    for k in range(len(p.outputs)):
        low, high = w.rows[p.outputs[k], 0], w.rows[p.outputs[k], 1]
        if not high - low < INF:
            return INF, 0.0
        second, bulge = _second_order(p, w, top, k)
        first, spread = _first_order(p, w, k), 0.5 * (high - low)
        at_corners, centred, radius = 0.0, 0.0, 0.0
        for i in range(n):
            at_corners, radius = max(at_corners, abs(w.error[top, i, k])), max(radius, w.radius[top, i, k])
            centred = max(centred, abs(0.5 * (low + high) - w.f[top, i, k]))
        curved, remainder = second + bulge <= first, radius + (second if second + bulge <= first else first)
        flat = not remainder + at_corners <= spread + centred
        for i in range(n):
            w.net[i, i, k] = 0.5 * (low + high) - w.f[top, i, k] if flat else w.error[top, i, k]
            for j in range(i):
                bend = w.net[i, j, k] if curved and not flat else 0.0
                w.net[i, j, k] = bend + 0.5 * (w.net[i, i, k] + w.net[j, j, k])
        rounding = ROUNDING * ((w.depths[top] + 2) * w.sizes[k] + 2 * max(abs(low), abs(high)))
        square += ((spread if flat else remainder) + rounding) ** 2
        floor += (min(radius, spread) + rounding) ** 2
    bound = (quadratic_bound(w.net) + math.sqrt(square)) * (1 + _SLACK) + _UNDERFLOW
    return bound if bound < INF else INF, math.sqrt(floor) + _UNDERFLOW


@inline
def _copy_corner(w: Work, piece: int, i: int, source: int, j: int) -> None:
    for axis in range(w.x.shape[2]):
        w.x[piece, i, axis] = w.x[source, j, axis]
    for k in range(w.f.shape[2]):
        w.f[piece, i, k], w.error[piece, i, k] = w.f[source, j, k], w.error[source, j, k]
        w.radius[piece, i, k] = w.radius[source, j, k]


@inline
def _halve(p: Program, w: Work, top: int) -> float:
    """Replace a piece by its halves across its longest edge, and examine the new corner."""
    longest, a, b = -1.0, np.int64(0), np.int64(0)
    for i in range(len(w.net)):
        _copy_corner(w, top + 1, i, top, i)
        for j in range(i):
            square = 0.0
            for axis in range(len(w.box)):
                square += (w.x[top, i, axis] - w.x[top, j, axis]) ** 2
            if square > longest:
                longest, a, b = square, np.int64(i), np.int64(j)
    for axis in range(len(w.box)):
        w.x[top, a, axis] = 0.5 * (w.x[top, a, axis] + w.x[top, b, axis])
    for k in range(len(w.sizes)):
        w.f[top, a, k] = 0.5 * (w.f[top, a, k] + w.f[top, b, k])
    w.depths[top] += 1
    w.depths[top + 1] = w.depths[top]
    reached = _examine_corner(p, w, top, a)
    _copy_corner(w, top + 1, b, top, a)
    return reached


@inline
def _load(w: Work, points: Floats, values: Floats, cells: Ints, cell: int) -> None:
    w.depths[0] = 0
    for axis in range(len(w.box)):
        low, high = INF, -INF
        for i in range(len(w.net)):
            w.x[0, i, axis] = points[cells[cell, i], axis]
            low, high = min(low, w.x[0, i, axis]), max(high, w.x[0, i, axis])
        w.frame[axis, 0], w.frame[axis, 1] = low, high
    for k in range(len(w.sizes)):
        w.sizes[k] = 0.0
        for i in range(len(w.net)):
            w.f[0, i, k] = values[cells[cell, i], k]
            w.sizes[k] = max(w.sizes[k], abs(w.f[0, i, k]))


@inline
def _bound_cell(p: Program, w: Work, goal: float, budget: int, survey: bool) -> tuple[int, float, float, int]:
    """What became of the loaded cell, a bound if it met its goal, an error that it reaches, and the work."""
    n, pieces, bound, reached = len(w.net), 0, 0.0, 0.0
    top = np.int64(0)  # For a literal 0, Numba would compile each callee a second time.
    deepest = len(w.depths) - 2
    for i in range(n):
        if _examine_corner(p, w, top, i) < 0:
            return UNDEFINED, INF, reached, pieces
    while top >= 0:
        pieces += 1
        _surround(w, top, np.int64(0), n)
        verdict = run(p.code, p.numbers, p.plain if survey else len(p.code), w.box, w.rows)
        if survey:
            piece, floor = 0.0, 0.0
            for k in range(len(p.outputs)):
                piece = piece if w.rows[p.outputs[k], 1] - w.rows[p.outputs[k], 0] < INF else INF
            settled = piece < INF and (verdict != DOUBTFUL or 2 * w.depths[top] > deepest or 2 * pieces > budget)
        else:
            piece, floor = _bound_piece(p, w, top)
            settled = piece <= goal and piece < INF
        if settled:
            bound, top = max(bound, piece), top - 1
            continue
        if w.depths[top] == deepest:
            return MISSED if piece < INF else UNBOUNDED, INF, reached, pieces
        # The nearer the true error is to the goal, the dearer the proof, and the less a cut is wasted.
        if (reached > 0.95 * goal and pieces > 32) or (reached > 0.5 * goal and pieces > budget // 32):
            return MISSED, INF, reached, pieces
        if pieces > budget or (piece < 2 * floor and goal < floor):
            return LOOSE, INF, reached, pieces
        here = _halve(p, w, top)
        reached, top = max(reached, here), top + 1
        if here < 0 or here > goal:
            return UNDEFINED if here < 0 else MISSED, INF, reached, pieces
    return MET, bound, reached, pieces


@hot_kernel
def bound_cells(
    p: Program,
    w: Work,
    points: Floats,
    values: Floats,
    cells: Ints,
    goals: Floats,
    budget: int,
    survey: bool,
    outcomes: Ints,
    found: Floats,
) -> int:
    """Bound cells until the call has done its share or meets a fault, and return how many are done.

    `found`, (c, 2), gets each cell's bound and an error that it reaches. A `survey` call bounds nothing, and
    only looks for places where the formula is undefined or unbounded.
    """
    total = 0
    for cell in range(len(cells)):
        _load(w, points, values, cells, cell)
        outcomes[cell], found[cell, 0], found[cell, 1], pieces = _bound_cell(p, w, goals[cell], budget, survey)
        total += pieces
        if outcomes[cell] >= UNDEFINED or total > _CALL:
            return cell + 1
    return len(cells)
