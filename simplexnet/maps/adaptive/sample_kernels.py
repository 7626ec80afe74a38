"""Samples of a function on cells, and what they say of the error of its linear interpolant.

The error vanishes at a cell's corners. With its values at the edges' midpoints it has a quadratic model.
"""

import math
from typing import NamedTuple

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import Size, hot_kernel, inline

NONE = 0  # Edge 0 is never used, so that new rows of zeros are empty.


class Edges(NamedTuple):
    """The edges whose midpoints were sampled. Those with one newer end form a binary trie on the older."""

    first: Array  # (n, 1) int32: the root of each vertex's trie
    nodes: Array  # (e, 3) int32: two children, and the older end
    values: Floats  # (e, m) the function at the midpoint


@hot_kernel
def find_edges(edges: Edges, count: int, points: Floats, cells: Ints, ids: Ints, midpoints: Floats) -> int:
    """Write the number of each cell's edges (i, j), j < i, to `ids`, and return the new count of edges.

    The midpoints of edges not seen before go to `midpoints`.
    """
    known = count
    for cell in range(len(cells)):
        pair = 0
        for i in range(cells.shape[1]):
            for j in range(i):
                newer, older = max(cells[cell, i], cells[cell, j]), min(cells[cell, i], cells[cell, j])
                table, row, side, bits = edges.first, newer, 0, older
                while table[row, side] != NONE and edges.nodes[table[row, side], 2] != older:
                    table, row, side, bits = edges.nodes, table[row, side], bits & 1, bits >> 1
                if table[row, side] == NONE and newer != older:
                    table[row, side], edges.nodes[count, 2] = count, older
                    for axis in range(points.shape[1]):
                        midpoints[count - known, axis] = 0.5 * (points[newer, axis] + points[older, axis])
                    count += 1
                ids[cell, pair] = table[row, side]
                pair += 1
    return count


@hot_kernel
def midpoint_errors(values: Floats, cells: Ints, ids: Ints, middles: Floats, errors: Floats, largest: Floats) -> None:
    """Write the (c, pairs, m) error at each edge's midpoint, and the greatest length in each cell."""
    for cell in range(len(cells)):
        pair, most = 0, 0.0
        for i in range(cells.shape[1]):
            for j in range(i):
                square = 0.0
                for axis in range(values.shape[1]):
                    mean = 0.5 * (values[cells[cell, i], axis] + values[cells[cell, j], axis])
                    error = 0.0 if ids[cell, pair] == NONE else middles[ids[cell, pair], axis] - mean
                    errors[cell, pair, axis] = error
                    square += error * error
                most = max(most, square)
                pair += 1
        largest[cell] = math.sqrt(most)


@inline
def quadratic_bound(net: Floats) -> float:
    """A bound over a simplex on the length of the quadratic with this (d + 1, d + 1, m) Bernstein net.

    It is the longest control point after one edgewise subdivision. For a quadratic that vanishes at the
    corners, the longest one before it, times d / (d + 1), is a bound as well.
    """
    n = len(net)
    finer, corner, edge = 0.0, 0.0, 0.0
    for i in range(n):
        for k in range(i, n):
            for j in range(k, n):
                for h in range(j, n):
                    square = 0.0
                    for axis in range(net.shape[2]):
                        square += (net[k, i, axis] + net[h, i, axis] + net[j, k, axis] + net[h, j, axis]) ** 2
                    finer = max(finer, square)
            square, bulge = 0.0, 0.0
            for axis in range(net.shape[2]):
                square += net[i, i, axis] ** 2
                bulge += (net[k, i, axis] - 0.5 * (net[i, i, axis] + net[k, k, axis])) ** 2
            corner, edge = max(corner, square), max(edge, bulge)
    return min(0.25 * math.sqrt(finer), math.sqrt(corner) + math.sqrt(edge) * (n - 1) / n)


@hot_kernel
def model_bounds(errors: Floats, net: Floats, bounds: Floats) -> None:
    """Bound each cell's quadratic model. `net` is (d + 1, d + 1, m) zeros."""
    for cell in range(len(errors)):
        pair = 0
        for i in range(len(net)):
            for j in range(i):
                for axis in range(net.shape[2]):
                    net[i, j, axis] = 2 * errors[cell, pair, axis]
                pair += 1
        bounds[cell] = quadratic_bound(net)


@hot_kernel
def place_probes(
    points: Floats, cells: Ints, starts: Ints, stops: Ints, weights: Floats, x: Floats, corners: Size
) -> None:
    """Write to `x`, cell after cell, the points with barycentric `weights[start:stop]`."""
    row = 0
    for cell in range(len(cells)):
        for axis in range(points.shape[1]):
            low = high = origin = points[cells[cell, 0], axis]
            for i in range(1, len(corners)):
                low, high = min(low, points[cells[cell, i], axis]), max(high, points[cells[cell, i], axis])
            for probe in range(starts[cell], stops[cell]):
                offset = 0.0
                for i in range(1, len(corners)):
                    offset += weights[probe, i] * (points[cells[cell, i], axis] - origin)
                # Rounding must not take a point past a side of a box.
                x[row + probe - starts[cell], axis] = min(max(origin + offset, low), high)
        row += stops[cell] - starts[cell]


@hot_kernel
def compare_probes(
    values: Floats,
    cells: Ints,
    errors: Floats,
    starts: Ints,
    stops: Ints,
    weights: Floats,
    y: Floats,
    found: Floats,
    worst: Ints,
    corners: Size,
) -> None:
    """Write each cell's largest error at its probes and largest misfit of its model to `found`, (2, c).

    `worst`, (2, c), gets the probes where they are, counted from the cell's first.
    """
    row = 0
    for cell in range(len(cells)):
        largest, misfit = -1.0, -1.0
        for probe in range(starts[cell], stops[cell]):
            square, residue = 0.0, 0.0
            for axis in range(values.shape[1]):
                origin = values[cells[cell, 0], axis]
                error, model, pair = y[row, axis] - origin, 0.0, 0
                for i in range(1, len(corners)):
                    error -= weights[probe, i] * (values[cells[cell, i], axis] - origin)
                    for j in range(i):
                        model += weights[probe, i] * weights[probe, j] * errors[cell, pair, axis]
                        pair += 1
                square += error * error
                residue += (error - 4 * model) ** 2
            if square > largest:
                largest, worst[0, cell] = square, probe - starts[cell]
            if residue > misfit:
                misfit, worst[1, cell] = residue, probe - starts[cell]
            row += 1
        found[0, cell], found[1, cell] = math.sqrt(largest), math.sqrt(misfit)
