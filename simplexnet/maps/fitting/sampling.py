"""The spline through a few pairs, on a cage that is fine enough for its creases not to show."""

from typing import NamedTuple

import numpy as np

from simplexnet._base.arrays import lengths
from simplexnet._base.checks import Floats, Ints
from simplexnet.geometry.subdivision.refine import Bisection
from simplexnet.maps.fitting.cage import Cage, Constraints
from simplexnet.maps.fitting.spline import Spline, smoothing_spline
from simplexnet.topology.complex import Complex

MOST_POINTS = {1: 400, 2: 1000, 3: 1000}  # Up to here one dense solve is quicker than a cage's many sparse ones.
TRUSTED = 30  # So few points of a motion cannot tell noise from shape, and are taken for landmarks.
CELLS, FEW = {1: 8000, 2: 60_000, 3: 200_000}, 20  # for up to so few points or outputs; in inverse proportion for more
EACH = {1: 20, 2: 20, 3: 40}  # cells for each point, at least
ROUNDS = {1: 14, 2: 12, 3: 17}  # of halving; landmarks get cells an eighth as wide
KINK = 0.02  # of the map's typical slope: the change of slope from one cell to the next that does not show
AT_PAIRS, IN_MARGIN = 3.0, 0.4  # how much a kink counts in a cell that holds a pair, and beyond the points' box
CLOSURE = 3.0  # about the factor by which whole halvings and conformity add to the cells that are needed
CORRECTIONS = 60


class Sampled(NamedTuple):
    """A cage with the spline's value at each vertex."""

    complex: Complex
    values: Floats  # (n, m)
    spline: Spline
    smoothing: float
    misses: Floats  # (N,) the distance from each pair
    held_out: Floats  # (N,) the same, for the fit without that point


def sampled_spline(cage: Cage, x: Floats, y: Floats, sites: Ints, trusted: bool, cells: int | None) -> Sampled:
    """Fit the mean image of each distinct point, which `sites` numbers, and sample that on a refinement of the box."""
    counts, points = np.bincount(sites), np.empty((sites.max() + 1, x.shape[1]))
    points[sites], means = x, np.column_stack([np.bincount(sites, column) for column in y.T]) / counts[:, None]
    are_landmarks = len(points) <= TRUSTED and x.shape[1] == y.shape[1] > 1
    spline, response, smoothing, predicted = smoothing_spline(points, means, trusted or are_landmarks)
    most = max(EACH[x.shape[1]] * len(points), CELLS[x.shape[1]] * FEW // max(len(points), y.shape[1], FEW))
    cells = min(most, cage.max_cells // 2, cells or most)
    constraints, at_pairs = Constraints(cage.complex, points), spline(points)
    K, table = _refined(Bisection(cage.complex, max(cells, len(cage.complex.cells))), spline, constraints, at_pairs)

    design, trend, weights = constraints.matrix(K), spline.trend(K.points), spline.weights
    effect = design @ table
    misses = -(coarseness := design @ trend + effect @ weights - at_pairs)
    for _ in range(0 if smoothing else CORRECTIONS):  # Move the spline until the cage itself passes through the pairs.
        left = misses - effect @ (change := response @ misses)
        if not np.linalg.norm(left) < 0.9 * np.linalg.norm(misses):
            break
        weights, misses = weights + change, left
    values = trend + table @ weights
    errors = (lengths(found[sites] - y) for found in (design @ values, predicted + coarseness))
    return Sampled(K, values, spline._replace(weights=weights), smoothing, *errors)


def _refined(mesh: Bisection, spline: Spline, constraints: Constraints, at_pairs: Floats) -> tuple[Complex, Floats]:
    """Halve the cells where the spline bends most. Returns the mesh, and the spline's basis at its vertices."""
    x, dim, tables = constraints.x, mesh.original.dim, [spline.basis(mesh.points)]
    values, side = tables[0] @ spline.weights, float(np.ptp(mesh.points[mesh.cells[0]], axis=0).max())
    slope = np.linalg.norm(at_pairs - at_pairs.mean(axis=0)) / np.linalg.norm(x - x.mean(axis=0))
    departures, lower, upper = at_pairs - spline.trend(x), x.min(axis=0) - side / 4, x.max(axis=0) + side / 4
    # A new vertex shows the curvature along the edge that it halves, and a pair shows it within its cell.
    curvatures = np.zeros(len(values))
    for turn in range(ROUNDS[dim] + 3 * dim * (len(x) <= TRUSTED)):
        sizes = side * np.exp2(mesh.depths / -dim)
        kinks = sizes * np.maximum.reduce([curvatures[corner] for corner in mesh.cells.T])
        found = np.einsum("ni,nim->nm", constraints.weights, values[mesh.cells[constraints.cell]])
        np.maximum.at(kinks, constraints.cell, 8 * lengths(found - departures) / sizes[constraints.cell])
        kinks[constraints.cell] *= AT_PAIRS
        limit = max(KINK * slope, (np.sum(kinks**dim) * CLOSURE / mesh.max_cells) ** (1 / dim), 1e-300)
        marked = np.flatnonzero(kinks > limit)
        if mesh.full or not len(marked):
            break
        known, marked = len(values), np.arange(len(kinks)) if turn < dim else marked[np.argsort(-kinks[marked])]
        constraints.follow(mesh, mesh.bisect(marked, partly=True))
        new, (one, other) = mesh.points[known:], mesh.ends[known:].T
        tables.append(spline.basis(new))
        values = np.vstack([values, tables[-1] @ spline.weights])
        surplus, edges = values[known:] - (values[one] + values[other]) / 2, mesh.points[one] - mesh.points[other]
        counts = np.where(((lower < new) & (new < upper)).all(axis=1), 1, IN_MARGIN)
        curvatures = np.append(curvatures, 8 * counts * lengths(surplus) / lengths(edges) ** 2)
    return mesh.complex(), np.concatenate(tables)
