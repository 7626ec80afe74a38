"""Approximating a map on a mesh by a smaller one on a cage, which is fitted by least squares."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from simplexnet._base.arrays import lengths
from simplexnet._base.checks import Floats, Ints, one_of, positive
from simplexnet._base.errors import InputError, ToleranceError
from simplexnet._base.reports import Progress, place, silent
from simplexnet.geometry.locate.locator import Locator
from simplexnet.geometry.locate.overlay_kernels import Pieces
from simplexnet.geometry.rounding import float_rounding
from simplexnet.geometry.subdivision.refine import Bisection
from simplexnet.maps.adaptive.estimator import ErrorEstimator
from simplexnet.maps.adaptive.function import Function
from simplexnet.maps.adaptive.interpolant import interpolant
from simplexnet.maps.adaptive.lattice import lattice
from simplexnet.maps.adaptive.overlay import distances
from simplexnet.maps.base import OUTSIDE, ErrorBound
from simplexnet.maps.conflicts import conflicts
from simplexnet.maps.elements import ElementMap
from simplexnet.maps.fitting.cage import MARGIN, MAX_CELLS, Cage, Constraints, Round
from simplexnet.maps.fitting.least_squares import affine_trend, cage_solver
from simplexnet.maps.nodal import NodalMap
from simplexnet.maps.plmap import PLMap
from simplexnet.topology.complex import Complex

SMOOTHING = 1e-2  # firm, since every cell has samples and the largest error counts, not the mean
AIM = 0.85  # Cells above this share of eps are halved too, since the next fit may push them over it.
LAG = 8  # Cells this many times better than the worst wait: they may miss only because it pulls at them.
FEW = 0.02  # the share of the cells below which the marked ones are cut more than once a round
DAMPING = 1e-3  # the weight of a node's old value, where a sample has 1
HIDDEN = 1.1  # the error between dense samples is taken to be this many times theirs

Samples = tuple[Floats, Floats]


def compress(
    g: PLMap | ElementMap,
    eps: float,
    *,
    degree: int = 1,
    outside: str = "raise",
    margin: float = MARGIN,
    max_cells: int = MAX_CELLS,
    progress: Progress | None = None,
) -> NodalMap:
    """`approximate(g, None, eps)`: a map on a cage, within `eps` of `g` over the whole of `g`'s domain.

    Each round fits the cage, finds the error of each cell, and halves those that miss. Between two piecewise-linear
    maps that error is computed. Otherwise it is sampled.
    """
    eps, outside = positive(eps, "eps"), one_of(outside, OUTSIDE, "outside")
    if g.values.shape[1] < g.n_outputs or np.isnan(g.values).any():
        raise InputError("a cage is continuous, so it cannot hold a field that has NaN or is constant on each cell")
    linear = g if isinstance(g, PLMap) else g.on_split
    used = np.unique(g.domain.cells[linear.locator.usable] if g is linear else g.index.nodes)
    x, y = g.domain.points[used], g.values[used]
    cage, trend = Cage(x, y.shape[1], margin=margin, max_cells=max_cells), affine_trend(x, y)
    exact = degree == 1 and g is linear
    obstacle = _obstacle(linear, eps)
    f: Any = trend
    errors, positions = np.empty(0), np.empty(0)

    def fit_round() -> Round:
        nonlocal f, errors, positions
        K = cage.complex
        sources, targets = map(np.vstack, zip((x, y), _samples_near(K, g, 1 if exact else degree + 2), strict=True))
        if exact:
            cage.values = cage_solver(cage, Constraints(K, sources), SMOOTHING)(targets - trend(sources), cage.values)
            f = PLMap(K, cage.values + trend(K.points))
            errors, positions = distances(linear, Pieces(K.points, K.cells, f.values))
        else:
            f = _corrected(interpolant(ErrorEstimator(Function(f), Bisection(K), degree)), sources, targets)
            errors, positions = _sampled_errors(f, [(sources, targets)])
            if errors.max() <= eps:
                errors, positions = _sampled_errors(f, [(sources, targets), *_dense_samples(K, g, degree)])
        worst, failing = float(errors.max()), int((errors > eps).sum())
        remark = f"error {worst:.3g}; {failing:,} cells above {eps:g}"
        return Round(worst, remark, refine if failing and not obstacle else None)

    def refine() -> bool:
        nonlocal x, y
        marked = np.flatnonzero(errors > max(AIM * eps, errors.max() / LAG))
        # The worst points stay among the samples, which leans the fit towards the least largest error.
        x, y = np.vstack([x, positions[marked]]), np.vstack([y, g.at(g.index.closest(positions[marked]))])
        return _refine(cage, marked, positions[marked])

    history = cage.grow(fit_round, progress or silent)
    worst = float(errors.max())
    notes = {"error_holds_on": "the domain of the map that was compressed", "history": history}
    error = ErrorBound(worst, "exact" if exact else "sampled")
    f = f.replace(outside=outside, error=error, notes=notes, outputs=g.outputs)
    if worst <= eps:
        return f
    cause = obstacle or f"the cage cannot be refined further within max_cells={max_cells:,}"
    where = place(positions[errors.argmax()])
    raise ToleranceError(f"eps={eps:g} is not met: {cause} (the error is {worst:.3g} at {where})", f)


def _obstacle(g: PLMap, eps: float) -> str | None:
    """Why no cage can come within `eps` of `g`, if that is known beforehand."""
    if eps < (noise := 64 * float_rounding(g.values)):
        return f"it is below the rounding of the values, about {noise:.1g}"
    torn = conflicts(g, tolerance=0)
    return f"a cage is continuous, and {torn.describe()}" if (torn.gaps > 2 * eps).any() else None


def _closest(g: NodalMap, x: Floats) -> Samples:
    """The points of `g`'s domain that are closest to `x`, and `g` there."""
    found = g.index.closest(x)
    return g.at(found, g.domain.points), g.at(found)


def _spread(points: Floats, cells: Ints, steps: int) -> Floats:
    """The centres of some cells, and the points of a lattice of so many steps in them, without the corners."""
    corners = cells.shape[1]
    weights = np.vstack([np.full(corners, 1 / corners), lattice(corners - 1, steps)[corners:] / steps])
    return (weights @ points[cells]).reshape(-1, points.shape[1])


def _samples_near(K: Complex, g: NodalMap, steps: int) -> Samples:
    """Samples of `g` as close as can be to a lattice in each cell that is near its domain.

    Without samples that grow denser with the cage, the fit would swing freely between the vertices of `g`.
    """
    corners = K.points[K.cells.T]  # (D + 1, k, D)
    centres = corners.mean(axis=0)
    near = K.cells[g.distance(centres) < np.abs(corners - centres).max(axis=(0, 2))]
    return _closest(g, np.vstack([_spread(K.points, near, steps), K.points[np.unique(near)]]))


def _dense_samples(K: Complex, g: NodalMap, degree: int) -> Iterator[Samples]:
    """Samples to check a fit on, in the cells of both meshes."""
    yield _samples_near(K, g, 2 * degree + 4)
    for cells, steps in itertools.product(g.domain.blocks, (2, 3)):
        yield _closest(g, _spread(g.domain.points, cells, steps))


def _corrected(f: NodalMap, x: Floats, y: Floats) -> NodalMap:
    """`f` with the values that fit these pairs. Those that the pairs say little of stay nearly as they are."""
    design = f.bind(x)
    normal = design.T @ design + DAMPING * sparse.eye_array(len(f.values))
    scaling = sparse.diags_array(1 / normal.diagonal())
    steps = [cg(normal, side, rtol=1e-4, maxiter=300, M=scaling)[0] for side in (y - design @ f.values).T @ design]
    return f.replace(values=f.values + np.transpose(steps))


def _sampled_errors(f: NodalMap, samples: Iterable[Samples]) -> tuple[Floats, Floats]:
    """For each cell of `f`, the largest error at the samples with a margin for what they hide, and where that is."""
    errors, positions = np.zeros(len(f.domain.cells)), f.domain.points[f.domain.cells[:, 0]]
    for x, y in samples:
        misses, cells = HIDDEN * lengths(f(x) - y), Locator.of(f.domain)(x).cell
        np.maximum.at(errors, cells, misses)
        positions[cells[misses == errors[cells]]] = x[misses == errors[cells]]
    return errors, positions


def _refine(cage: Cage, marked: Ints, worst_points: Floats) -> bool:
    """Halve the marked cells. While they are few, cutting again at their worst points saves whole rounds."""
    K = cage.complex
    constraints, again = Constraints(K, worst_points), K.dim - 1 if len(marked) < FEW * len(K.cells) else 0
    later = (np.unique(constraints.cell) for _ in range(again))
    rounds = itertools.chain([marked], later)
    return cage.refine_near(constraints, lambda *_: next(rounds, marked[:0]))
