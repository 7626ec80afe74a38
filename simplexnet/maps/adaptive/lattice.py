"""Polynomials on a simplex, by their values on its lattice of equal steps."""

import functools
import itertools
import math

import numpy as np

from simplexnet._base.checks import Floats, Ints, frozen
from simplexnet.geometry.subdivision.subdivide import subdivide
from simplexnet.topology.complex import Complex

_MOST_CONTROL_POINTS = 170  # past which a simplex is not subdivided again for a tighter hull


@functools.cache
def lattice(dim: int, degree: int) -> Ints:
    """(nodes, dim + 1) each node's barycentric weights, times the degree. The corners come first.

    At degree 2 the others are the midpoints of the edges (i, j), j < i, in order.
    """
    mixes = sorted(
        itertools.combinations_with_replacement(range(dim + 1), degree), key=lambda m: (m[0] < m[-1], m[::-1])
    )
    return frozen(np.array([np.bincount(mix, minlength=dim + 1) for mix in mixes]))


@functools.cache
def factors(dim: int, degree: int) -> tuple[Ints, Ints]:
    """Two of (nodes, degree), i and j: a node's shape function is the product of `(degree * w[i] - j) / (j + 1)`."""
    pairs = np.array([[(i, j) for i, count in enumerate(row) for j in range(count)] for row in lattice(dim, degree)])
    return frozen(pairs[..., 0].copy()), frozen(pairs[..., 1].copy())


def shape_functions(weights: Floats, degree: int) -> Floats:
    """(N, nodes) at the barycentric `weights`, (N, dim + 1)."""
    if degree == 1:
        return weights
    i, j = factors(weights.shape[1] - 1, degree)
    return math.prod(
        ((degree * weights[:, i[:, k]] - j[:, k]) / (j[:, k] + 1) for k in range(degree)), start=np.ones(1)
    )


@functools.cache
def hull(dim: int, degree: int) -> Floats:
    """(nodes, q) the matrix from a polynomial's values to control points, whose convex hull holds it.

    They are its Bernstein coefficients on the simplex, subdivided a few times.
    """
    counts = lattice(dim, degree)
    ways = math.factorial(degree) / np.vectorize(math.factorial)(counts).prod(axis=1)
    to_bernstein = np.linalg.inv(ways * ((counts[:, None] / degree) ** counts).prod(axis=2))
    times = int(dim <= 6) + (math.comb(dim + 4 * degree, dim) <= _MOST_CONTROL_POINTS)
    K = subdivide(Complex(np.arange(dim + 1)[None], np.eye(dim + 1)), "edgewise", times)
    places = (counts @ K.points[K.cells]).reshape(-1, dim + 1)
    values = shape_functions(places / degree, degree).reshape(len(K.cells), len(counts), -1)
    _, first = np.unique(places, axis=0, return_index=True)
    return frozen((to_bernstein @ values).reshape(len(places), -1)[first].T.copy())
