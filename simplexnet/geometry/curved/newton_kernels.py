"""Newton's method on elements, and their shape functions, for several points side by side in vector registers."""

import math
from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.jit import Size, hot_kernel, inline, prefetch, scratch
from simplexnet.geometry.curved.newton import PYRAMID_REACH, REACH
from simplexnet.geometry.elements.basis import MAX_MONOMIALS

LANES = 16
VALUES, COEFFICIENTS, VECTORS = MAX_MONOMIALS * LANES, 3 * MAX_MONOMIALS * LANES, 12 * LANES
TRIPLES = 3 * LANES
MAX_STEPS = 24
SETTLED = 1e-7  # After a step this short the error is about its square.
EXACT = 1e-14  # of the element's size; so near a point has converged even at a collapsed corner, where steps are noise

APEX = 1e-13  # how near an iterate may come to the apex of a pyramid

Triple = tuple[float, float, float]


class Elements(NamedTuple):
    """What the kernel reads of an `ElementMesh`."""

    exponents: Ints
    lower: Ints
    origins: Floats
    geometry: Floats
    sizes: Floats
    kinds: Ints
    tapers: Floats
    walls: Floats
    neighbours: Ints


@inline
def _powers(exponents: Ints, lower: Ints, u: Floats, values: Floats) -> None:
    for lane in range(LANES):
        values[lane] = 1.0
    for monomial in range(1, len(exponents)):
        axis = 0
        while exponents[monomial, axis] == 0:
            axis += 1
        to, source, factor = (
            np.uint64(monomial * LANES),
            np.uint64(lower[monomial, axis] * LANES),
            np.uint64(axis * LANES),
        )
        for lane in range(np.uint64(LANES)):
            values[to + lane] = values[source + lane] * u[factor + lane]


@inline
def _add(
    sums: Floats,
    vector: int,
    coefficients: Floats,
    monomial: int,
    values: Floats,
    source: int,
    factor: float,
    space: Size,
) -> None:
    to, first, start = np.uint64(3 * vector * LANES), np.uint64(3 * monomial * LANES), np.uint64(source * LANES)
    for lane in range(np.uint64(LANES)):
        value = factor * values[start + lane]
        for axis in range(len(space)):
            sums[to + np.uint64(axis * LANES) + lane] += coefficients[first + np.uint64(axis * LANES) + lane] * value


@inline
def _vector(sums: Floats, vector: int, lane: int) -> Triple:
    return sums[3 * vector * LANES + lane], sums[(3 * vector + 1) * LANES + lane], sums[(3 * vector + 2) * LANES + lane]


@inline
def _dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def _cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def _within(value: float, limit: float) -> float:
    value = value if value > -limit else -limit
    return value if value < limit else limit


@inline
def _duals(sums: Floats, lane: int, dims: Size) -> tuple[tuple[Triple, Triple, Triple], float]:
    """As `newton.duals`, for the tangents that are vectors 1 to d of `sums`."""
    first, second = _vector(sums, 1, lane), _vector(sums, 2, lane)
    if len(dims) == 1:
        return (first, second, second), _dot(first, first)
    normal = _cross(first, second)
    last = _vector(sums, 3, lane) if len(dims) == 3 else normal
    return (_cross(second, last), _cross(last, first), normal), _dot(normal, last)


@hot_kernel
def invert(
    e: Elements, x: Floats, rows: Ints, cells: Ints, places: Floats, beyond: Floats, off: Floats, onward: Ints,
    stride: float, dims: Size, space: Size,
) -> None:  # fmt: skip
    """Find the reference coordinates `places`, (N, d), of `x[rows]` in `cells`, in steps no longer than `stride`.

    Writes how far each point is `beyond` its element's farthest wall, or infinity if it did not converge; how far it is
    `off` a curve or surface; and the neighbour that it lies towards, or -1.
    """
    coefficients, values = scratch(np.float64, COEFFICIENTS), scratch(np.float64, VALUES)
    sums, u, target = scratch(np.float64, VECTORS), scratch(np.float64, TRIPLES), scratch(np.float64, TRIPLES)
    near, settled, count = scratch(np.float64, LANES), scratch(np.int64, LANES), len(e.exponents)
    taper = scratch(np.float64, LANES)
    for start in range(0, len(rows), LANES):
        for lane in range(LANES):
            pair = min(start + lane, len(rows) - 1)
            cell, ahead = np.uint64(cells[pair]), cells[min(pair + LANES, len(rows) - 1)] * count * len(space)
            for line in range(0, count * len(space), 8):
                prefetch(e.geometry, ahead + line)
            for monomial in range(count):
                for axis in range(len(space)):
                    coefficients[np.uint64((3 * monomial + axis) * LANES + lane)] = e.geometry[
                        cell, np.uint64(monomial), axis
                    ]
            for axis in range(3):
                u[axis * LANES + lane] = 0.0
                target[axis * LANES + lane] = x[rows[pair], axis] - e.origins[cell, axis] if axis < len(space) else 0.0
            taper[lane] = e.tapers[np.uint64(e.kinds[cell])]
            near[lane] = ((EXACT + 10 * APEX * taper[lane]) * e.sizes[cell]) ** 2
        for _ in range(MAX_STEPS):
            _powers(e.exponents, e.lower, u, values)
            for i in range(VECTORS):
                sums[i] = -target[i] if i < TRIPLES else 0.0
            for monomial in range(count):
                _add(sums, 0, coefficients, monomial, values, monomial, 1.0, space)
                for axis in range(len(dims)):
                    power, lower = float(e.exponents[monomial, axis]), e.lower[monomial, axis]
                    if power > 0:
                        _add(sums, axis + 1, coefficients, monomial, values, lower, power, space)
            waiting = 0
            for lane in range(LANES):
                miss, longest = _vector(sums, 0, lane), 0.0
                duals, scale = _duals(sums, lane, dims)
                there = _dot(miss, miss) <= near[lane]
                inverse = 0.0 if there | (scale == 0) else 1 / scale
                rise, shrink = -_dot(duals[2], miss) * inverse, 1.0
                if len(dims) == 3:  # A pyramid's step is taken in its true shape, and stays off the apex.
                    width = 1 - taper[lane] * (0.5 + u[2 * LANES + lane])
                    new = width - taper[lane] * _within(rise, stride)
                    rise, new = (width - APEX, APEX) if abs(new) < APEX else (rise, new)
                    shrink = width / new
                for axis in range(len(dims)):
                    step = rise if axis == 2 else -_dot(duals[axis], miss) * inverse * shrink
                    reach = REACH if axis == 2 else REACH + (PYRAMID_REACH - REACH) * taper[lane]
                    u[axis * LANES + lane] = _within(u[axis * LANES + lane] + _within(step, stride), reach)
                    longest += abs(step)
                settled[lane] = there | ((longest <= SETTLED) & (scale != 0))
                waiting += 1 - settled[lane]
            if not waiting:
                break
        for lane in range(min(LANES, len(rows) - start)):
            pair, cell = start + lane, cells[start + lane]
            for axis in range(len(dims)):
                places[pair, axis] = u[axis * LANES + lane]
            farthest, onward[pair] = _walls(e, cell, sums, u, lane, dims)
            beyond[pair], off[pair] = farthest if settled[lane] else np.inf, 0.0
            if len(dims) < len(space):
                miss, tangent = _vector(sums, 0, lane), _vector(sums, 1, lane)
                normal = _cross(tangent, _vector(sums, 2, lane))
                square = (
                    _dot(_cross(miss, tangent), _cross(miss, tangent)) if len(dims) == 1 else _dot(miss, normal) ** 2
                )
                off[pair] = math.sqrt(square / (_dot(tangent, tangent) if len(dims) == 1 else _dot(normal, normal)))


@inline
def _walls(e: Elements, cell: int, sums: Floats, u: Floats, lane: int, dims: Size) -> tuple[float, int]:
    """The distance beyond the farthest wall, or 0; and the neighbour beyond the farthest that has one."""
    farthest, onward, least, kind = 0.0, -1, 0.0, e.kinds[cell]
    for wall in range(e.walls.shape[1]):
        level = e.walls[kind, wall, len(dims)]
        for axis in range(len(dims)):
            level += e.walls[kind, wall, axis] * u[axis * LANES + lane]
        if level < 0:
            (duals, scale), square = _duals(sums, lane, dims), 0.0
            for component in range(3):
                slope = 0.0
                for axis in range(len(dims)):
                    slope += e.walls[kind, wall, axis] * duals[axis][component]
                square += slope * slope
            distance = -level * abs(scale) / math.sqrt(square) if square > 0 else 0.0
            farthest = max(farthest, distance)
            if distance > least and e.neighbours[cell, wall] >= 0:
                least, onward = distance, e.neighbours[cell, wall]
    return farthest, onward


@hot_kernel
def weigh(
    exponents: Ints, lower: Ints, functions: Floats, kinds: Ints, cells: Ints, places: Floats, weights: Floats
) -> None:
    """Write the (N, w) shape functions at the reference coordinates `places` of `cells`, in any dimension."""
    values, u, sums = scratch(np.float64, COEFFICIENTS), scratch(np.float64, VALUES), scratch(np.float64, LANES)
    own = scratch(np.int64, LANES)
    for start in range(0, len(cells), LANES):
        count = min(LANES, len(cells) - start)
        for lane in range(LANES):
            row = start + min(lane, count - 1)
            own[lane] = kinds[max(cells[row], 0)] if len(functions) > 1 else 0
            for axis in range(places.shape[1]):
                u[axis * LANES + lane] = places[row, axis]
        _powers(exponents, lower, u, values)
        for kind in range(len(functions)):
            present = False
            for lane in range(LANES):
                present |= own[lane] == kind
            for node in range(functions.shape[1] if present else 0):
                for lane in range(LANES):
                    sums[lane] = 0.0
                for monomial in range(len(exponents)):
                    factor, first = functions[kind, node, monomial], np.uint64(monomial * LANES)
                    for lane in range(np.uint64(LANES)):
                        sums[lane] += factor * values[first + lane]
                for lane in range(count):
                    if own[lane] == kind:
                        weights[np.uint64(start + lane), np.uint64(node)] = sums[lane]
