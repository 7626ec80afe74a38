"""Samples of a function on cells, and what they say of the error of its interpolant.

With the values on a lattice of one degree more than the interpolant's, the error has a polynomial model.
"""

import math
from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import Size, hot_kernel, inline

NONE = 0  # Node 0 is never used, so that new rows of zeros are empty.
WHOLE = 12  # Weights are counted in twelfths, so that lattices of degrees 2 to 4 share their nodes.


class Nodes(NamedTuple):
    """The points between vertices that were sampled. Those with one newest vertex form a binary trie on their keys."""

    first: Array  # (n, 1) int32: the root of each vertex's trie
    children: Array  # (e, 2) int32
    keys: Array  # (e,) uint64: the sum of each vertex's weight times a hash of its number
    values: Floats  # (e, m) the function there


@inline
def _hashed(vertex: int) -> np.uint64:
    bits = np.uint64(vertex + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return bits ^ bits >> np.uint64(32)


@hot_kernel
def find_nodes(nodes: Nodes, count: int, points: Floats, cells: Ints, weights: Ints, ids: Ints, x: Floats) -> int:
    """Write to `ids` the number of each cell's nodes with these `weights`, and return the new count of nodes.

    The positions of those not seen before go to `x`.
    """
    known = count
    for cell in range(len(cells)):
        for node in range(len(weights)):
            newest, key = 0, np.uint64(0)
            for i in range(cells.shape[1]):
                if weights[node, i]:
                    newest = max(newest, cells[cell, i])
                    key += np.uint64(weights[node, i]) * _hashed(cells[cell, i])
            table, row, side, bits = nodes.first, newest, 0, key
            while table[row, side] != NONE and nodes.keys[table[row, side]] != key:
                table, row, side, bits = nodes.children, table[row, side], int(bits >> np.uint64(63) != 0), bits + bits
            if table[row, side] == NONE:
                table[row, side], nodes.keys[count] = count, key
                for axis in range(points.shape[1]):
                    total, low, high = 0.0, math.inf, -math.inf
                    for i in range(cells.shape[1]):
                        if weights[node, i]:
                            own = points[cells[cell, i], axis]
                            total, low, high = total + weights[node, i] / WHOLE * own, min(low, own), max(high, own)
                    x[count - known, axis] = min(max(total, low), high)
                count += 1
            ids[cell, node] = table[row, side]
    return count


@hot_kernel
def node_errors(nodal: Floats, shapes: Floats, errors: Floats, largest: Floats) -> None:
    """Take the interpolants of `nodal`, (c, w, m), from the (c, r, m) values `errors` at nodes with (r, w) `shapes`.

    Writes the greatest length in each cell.
    """
    for cell in range(len(nodal)):
        most = 0.0
        for node in range(len(shapes)):
            square = 0.0
            for axis in range(nodal.shape[2]):
                error = errors[cell, node, axis] - nodal[cell, 0, axis]
                for i in range(1, nodal.shape[1]):
                    error -= shapes[node, i] * (nodal[cell, i, axis] - nodal[cell, 0, axis])
                errors[cell, node, axis] = error
                square += error * error
            most = max(most, square)
        largest[cell] = math.sqrt(most)


@inline
def hull_bound(values: Floats, hull: Floats, first: int, net: Floats) -> float:
    """The longest control point of the polynomial with (m, r) `values` at the nodes from `first` on, and else zero."""
    count, most = hull.shape[1], 0.0
    for point in range(count):
        net[1, point] = 0.0
    for axis in range(values.shape[0]):
        for point in range(count):
            net[0, point] = 0.0
        for node in range(values.shape[1]):
            value = values[axis, node]
            for point in range(count if value else 0):
                net[0, point] += value * hull[first + node, point]
        for point in range(count):
            net[1, point] += net[0, point] * net[0, point]
    for point in range(count):
        most = most if most >= net[1, point] or most != most else net[1, point]
    return math.sqrt(most)


@hot_kernel
def model_bounds(errors: Floats, hull: Floats, values: Floats, net: Floats, bounds: Floats) -> None:
    """Bound each cell's model, which vanishes at the corners. `values`, (m, r), and `net`, (2, q), are to work in."""
    for cell in range(len(errors)):
        for node in range(errors.shape[1]):
            for axis in range(errors.shape[2]):
                values[axis, node] = errors[cell, node, axis]
        bounds[cell] = hull_bound(values, hull, len(hull) - errors.shape[1], net)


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
    nodal: Floats, errors: Floats, starts: Ints, stops: Ints, shapes: Floats, models: Floats, y: Floats, found: Floats,
    worst: Ints,
) -> None:  # fmt: skip
    """Write each cell's largest error at its probes and largest misfit of its model to `found`, (2, c).

    `shapes` and `models` have the shape functions of both at each probe. `worst`, (2, c), gets the probes where the
    two are, counted from the cell's first.
    """
    row = 0
    for cell in range(len(nodal)):
        largest, misfit = -1.0, -1.0
        for probe in range(starts[cell], stops[cell]):
            square, residue = 0.0, 0.0
            for axis in range(nodal.shape[2]):
                error, model = y[row, axis] - nodal[cell, 0, axis], 0.0
                for i in range(1, nodal.shape[1]):
                    error -= shapes[probe, i] * (nodal[cell, i, axis] - nodal[cell, 0, axis])
                for i in range(errors.shape[1]):
                    model += models[probe, i] * errors[cell, i, axis]
                square += error * error
                residue += (error - model) ** 2
            if square > largest:
                largest, worst[0, cell] = square, probe - starts[cell]
            if residue > misfit:
                misfit, worst[1, cell] = residue, probe - starts[cell]
            row += 1
        found[0, cell], found[1, cell] = math.sqrt(largest), math.sqrt(misfit)
