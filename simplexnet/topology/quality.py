"""The size and shape of cells."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet.topology.complex import Complex
from simplexnet.topology.faces import corner_subsets
from simplexnet.topology.measures import signed_measures

# How far a few operations can move a point, in units of the relative precision of its coordinates.
ROUNDING = 8
# A cell is never called flat if its height is a larger share of its size than this.
FLATNESS = 1e-3


def squared_edges(points: Floats, cells: Ints) -> Iterator[Floats]:
    """For each pair of corners, the (k,) squared length of that edge of each cell."""
    for one, other in itertools.combinations(cells.T, 2):
        edges = points.take(one, axis=0) - points.take(other, axis=0)
        yield np.einsum("ij,ij->i", edges, edges)


def diameters(points: Floats, cells: Ints) -> Floats:
    """(k,) the length of each cell's longest edge."""
    longest = np.zeros(len(cells))
    for squares in squared_edges(points, cells):
        np.maximum(longest, squares, out=longest)
    return np.sqrt(longest)


def mesh_size(K: Complex) -> float:
    """The length of the longest edge, which is the largest diameter of a simplex."""
    return max(float(diameters(K.points, block).max(initial=0)) for block in K.blocks)


def cell_quality(K: Complex) -> Floats:
    """(k,) each cell's mean ratio: 1 for a regular simplex, and 0 for a flat one.

    It is the squared edge of the regular simplex of equal measure, over the cell's mean squared edge.
    """
    if K.dim == 0:
        return np.ones(len(K.cells))
    regular = math.sqrt((K.dim + 1) / 2**K.dim) / math.factorial(K.dim)
    mean = sum(squared_edges(K.points, K.cells), np.zeros(len(K.cells))) / math.comb(K.dim + 1, 2)
    ideal = (K.measures / regular) ** (2 / K.dim)
    return np.minimum(np.divide(ideal, mean, out=np.zeros_like(mean), where=mean > 0), 1)


def rounding(points: Array) -> float:
    """The distance below which these coordinates cannot tell positions apart."""
    precision = np.finfo(points.dtype if points.dtype == np.float32 else np.float64).eps
    return ROUNDING * float(precision) * max(float(points.max(initial=0)), -float(points.min(initial=0)))


def flat_cells(points: Floats, cells: Ints, tolerance: float) -> tuple[Ints, Floats]:
    """The cells in which a corner is within `tolerance` of the opposite facet's plane, and that height.

    A cell that is merely small is not flat.
    """
    dim = cells.shape[1] - 1
    measures, longest = np.abs(signed_measures(points, cells)), diameters(points, cells)
    limits = np.minimum(tolerance, FLATNESS * longest)
    # No facet is larger than the cube on the longest edge, so most cells need no second look.
    rows = np.flatnonzero(measures * math.factorial(dim) <= limits * longest ** (dim - 1))
    facets = cells[rows][:, corner_subsets(dim + 1, dim)].reshape(-1, dim)
    largest = signed_measures(points, facets).reshape(-1, dim + 1).max(axis=1)
    heights = np.divide(dim * measures[rows], largest, out=np.zeros(len(rows)), where=largest > 0)
    flat = heights <= limits[rows]
    return rows[flat], heights[flat]


def point_numbers(points: Floats) -> Ints:
    """(N,) a number for each distinct point, from 0."""
    order = np.argsort(points[:, 0])
    if (points[order[1:], 0] == points[order[:-1], 0]).any():
        order = np.lexsort(points.T[::-1])
    numbers = np.zeros(len(points), np.int64)
    numbers[order[1:]] = (points[order[1:]] != points[order[:-1]]).any(axis=1).cumsum()
    return numbers


def distinct_points(points: Floats) -> Ints:
    """The rows that do not repeat an earlier one, in ascending order."""
    numbers, rows = point_numbers(points), np.arange(len(points))
    first = np.full(numbers.max(initial=-1) + 1, len(points))
    np.minimum.at(first, numbers, rows)
    return np.flatnonzero(first[numbers] == rows)
