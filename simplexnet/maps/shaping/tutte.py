"""Tutte's embedding, in which each vertex is a positive mean of its neighbours. It is a one-to-one start."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from simplexnet._base.checks import Floats, Ints
from simplexnet.maps.distortion.preconditioner import Factors

LEAST_COTANGENT = 0.05
CRUSHED = 0.02  # A triangle with less than this share of its area is worth another round.
MAX_ROUNDS = 30


def tutte(
    cells: Ints, edges: Floats, rim: Ints, places: Floats, finish: Callable[[Floats], tuple[Floats, Floats]]
) -> Floats:
    """Embed triangles whose edges at rest are the columns of `edges`, (k, 2, 2), with the vertices `rim` at `places`.

    `finish` takes points in the plane to the final positions and each triangle's ratio of areas there.

    Cotangent weights keep angles, and so shrink a limb exponentially along its length. Each further round weakens
    the weights where the last has crushed the triangles, which widens them far sooner than a descent would.
    """
    count, (u, v) = int(max(cells.max(), rim.max())) + 1, np.moveaxis(edges, 2, 0)
    areas = u[:, 0] * v[:, 1] - u[:, 1] * v[:, 0]
    products = np.column_stack([(a * b).sum(axis=1) for a, b in ((u, v), (u, u - v), (v, v - u))])
    weights = np.maximum(products / areas[:, None], LEAST_COTANGENT)  # of the edge opposite each corner
    ends = cells[:, [1, 2, 0]].ravel(), cells[:, [2, 0, 1]].ravel()
    free, degrees, factors = np.delete(np.arange(count), rim), np.maximum(np.bincount(cells.ravel()), 1), Factors()
    held = np.zeros((count, 2))
    held[rim] = places
    best, record = held, np.inf
    for _ in range(MAX_ROUNDS):
        pulls, x = sparse.csr_array((weights.ravel(), ends), (count, count)), held.copy()
        pulls += pulls.T
        if len(free):
            rows = (sparse.diags_array(pulls.sum(axis=1), format="csr") - pulls)[free]
            x[free] = factors(rows[:, free])(-(rows @ held))
        x, ratios = finish(x)
        ratios = np.maximum(np.abs(ratios), 1e-30)
        crushing = float(np.average(1 / ratios, weights=areas))
        best = x if crushing < record else best
        if ratios.min() > CRUSHED or (crushing > 0.7 * record and record < 1e20):
            break
        record = min(crushing, record)
        logarithms = np.bincount(cells.ravel(), np.log(ratios).repeat(3)) / degrees
        weights *= np.exp(logarithms[cells].mean(axis=1, keepdims=True) / 2)
    return best
