"""Approximating one piecewise-linear map by a smaller one, with an error that is computed and not sampled."""

import itertools

import numpy as np

from simplexnet._base.checks import Floats, Ints, one_of, positive
from simplexnet._base.errors import ToleranceError
from simplexnet._base.reports import Progress, place, silent
from simplexnet.geometry.locate.overlay_kernels import Pieces
from simplexnet.geometry.rounding import float_rounding
from simplexnet.maps.adaptive.overlay import distances
from simplexnet.maps.base import OUTSIDE, ErrorBound
from simplexnet.maps.conflicts import conflicts
from simplexnet.maps.fitting.cage import MARGIN, MAX_CELLS, Cage, Constraints, Round
from simplexnet.maps.fitting.least_squares import affine_trend, cage_solver
from simplexnet.maps.plmap import PLMap
from simplexnet.topology.complex import Complex

SMOOTHING = 1e-2  # firm, since every cell has samples and the largest error counts, not the mean
AIM = 0.85  # Cells above this share of eps are halved too, since the next fit may push them over it.
LAG = 8  # Cells this many times better than the worst wait: they may miss only because it pulls at them.
FEW = 0.02  # the share of the cells below which the marked ones are cut more than once a round


def compress(
    g: PLMap,
    eps: float,
    *,
    outside: str = "raise",
    margin: float = MARGIN,
    max_cells: int = MAX_CELLS,
    progress: Progress | None = None,
) -> PLMap:
    """`approximate(g, None, eps)`: a map on a cage, within `eps` of `g` over the whole of `g`'s domain.

    Each round fits the cage by least squares, computes the error of each cell, and halves those that miss.
    """
    eps, outside = positive(eps, "eps"), one_of(outside, OUTSIDE, "outside")
    used = np.unique(g.domain.cells[g.locator.usable])
    x, y = g.domain.points[used], g.values[used]
    cage, trend = Cage(x, y.shape[1], margin=margin, max_cells=max_cells), affine_trend(x, y)
    obstacle = _obstacle(g, eps)
    errors, positions = np.empty(0), np.empty(0)

    def fit_round() -> Round:
        nonlocal errors, positions
        K = cage.complex
        sources, targets = map(np.vstack, zip((x, y), _samples_near(K, g), strict=True))
        cage.values = cage_solver(cage, Constraints(K, sources), SMOOTHING)(targets - trend(sources), cage.values)
        errors, positions = distances(g, Pieces(K.points, K.cells, cage.values + trend(K.points)))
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
    K, worst = cage.complex, float(errors.max())
    notes = {"error_holds_on": "the domain of the map that was compressed", "history": history}
    f = PLMap(K, cage.values + trend(K.points), outside, error=ErrorBound(worst, "exact"), notes=notes)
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


def _samples_near(K: Complex, g: PLMap) -> tuple[Floats, Floats]:
    """The points of `g`'s domain that are closest to the corners and centres of the cells near it, and `g` there.

    Without samples that grow denser with the cage, the fit would swing freely between the vertices of `g`.
    """
    corners = K.points[K.cells.T]  # (D + 1, k, D)
    centres = corners.mean(axis=0)
    at_centres = g.locator.closest(centres)
    near = at_centres.distance < np.abs(corners - centres).max(axis=(0, 2))
    at_corners = g.locator.closest(K.points[np.unique(K.cells[near])])
    graph = PLMap(Complex.trusted(g.domain.cells, g.domain.points), np.hstack([g.domain.points, g.values]))
    pairs = np.vstack([graph.at(at_centres)[near], graph.at(at_corners)])
    return pairs[:, : K.dim], pairs[:, K.dim :]


def _refine(cage: Cage, marked: Ints, worst_points: Floats) -> bool:
    """Halve the marked cells. While they are few, cutting again at their worst points saves whole rounds."""
    K = cage.complex
    constraints, again = Constraints(K, worst_points), K.dim - 1 if len(marked) < FEW * len(K.cells) else 0
    later = (np.unique(constraints.cell) for _ in range(again))
    rounds = itertools.chain([marked], later)
    return cage.refine_near(constraints, lambda *_: next(rounds, marked[:0]))
