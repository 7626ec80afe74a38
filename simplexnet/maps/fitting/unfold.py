"""Make a fitted map of the plane or of space one-to-one, with the pairs where they are."""

from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import lsqr

from simplexnet._base.arrays import lengths
from simplexnet._base.checks import Array, Floats
from simplexnet._base.errors import ToleranceError
from simplexnet._base.reports import Progress, place
from simplexnet.geometry.rounding import float_rounding
from simplexnet.maps.conflicts import conflicts
from simplexnet.maps.distortion.energy import Distortion, Springs
from simplexnet.maps.distortion.preconditioner import Cycles
from simplexnet.maps.distortion.samples import edges_of, simplex_samples, sound_cells
from simplexnet.maps.distortion.solver import TOLERANCE, Solver
from simplexnet.maps.fitting.cage import Cage, Constraints
from simplexnet.maps.fitting.least_squares import kinks
from simplexnet.maps.fitting.sampling import MOST_POINTS
from simplexnet.maps.fitting.spline import smoothing_spline
from simplexnet.maps.plmap import PLMap
from simplexnet.topology.complex import Complex
from simplexnet.topology.measures import inverted_cells
from simplexnet.topology.quality import distinct_points
from simplexnet.topology.subcomplexes import boundary_facets

LANDMARKS = 200  # the most points that are unfolded unless that is asked for
PREDICTED = 0.25  # of the affine map's miss
ROUNDING_OFF = 0.5  # of the distance between neighbouring pairs: the length below which bending outweighs distortion
PULL = 1e1  # of the springs at the pairs at first, against the mesh's own stiffness there
MARGINS = 10.0, 1000.0  # the stiffness of the cage's rim, which must keep it from coming round onto itself
TIGHTENINGS = 8
SLIGHT = 1e-3  # of that length: a last correction that leaves no crease
CELLS = 40_000  # A finer cage is not worth the time that it takes.


def unfolded(fit: Callable[[int | None], PLMap], x: Floats, wanted: bool | None, progress: Progress) -> PLMap:
    """A fit with its number of inverted cells noted, and with none if that is wanted and can be had.

    `fit(cells)` fits the pairs at `x`, on at most so many cells if it can.
    """
    K = (f := fit(None)).domain
    folds = inverted_cells(K.points, f.values, K.cells)
    f = f.replace(notes=f.notes | {"inverted_cells": int(folds.sum())})
    if wanted is False or not (folds.any() or (wanted and _overlaps(f))):
        return f
    if wanted or (len(points := distinct_points(x)) <= LANDMARKS and not _show_fold(f, x[points], folds)):
        g = fit(CELLS) if len(K.cells) > CELLS and len(x) <= MOST_POINTS[K.dim] else f
        for stiffness in MARGINS:
            if (values := _without_folds(g, x, stiffness, progress)) is None:
                break
            if not _overlaps(g := PLMap(g.domain, values, error=g.error, notes=g.notes | {"inverted_cells": 0})):
                return g
            f = g
    if wanted:
        raise ToleranceError(f"no one-to-one map was found for these pairs: {_fault(f)}", f)
    return f


def _fault(f: PLMap) -> str:
    K = f.domain
    if not (folds := inverted_cells(K.points, f.values, K.cells)).any():
        return "the image of the cage comes round onto itself"
    return f"the fit inverts {folds.sum():,} cells, as at {place(K.points[K.cells[folds.argmax()]].mean(axis=0))}"


def _overlaps(f: PLMap) -> bool:
    """Whether the image of a map with no inverted cell comes round onto itself."""
    return len(conflicts(PLMap(f.domain.with_points(f.values), f.domain.points), tolerance=0).cells) > 0


def _show_fold(f: PLMap, x: Floats, folds: Array) -> bool:
    """Whether the pairs show a fold, as a field of two or three components may have.

    Several then lie in it, and each is well predicted by the others.
    """
    if folds[f.locate(x).cell].sum() <= f.n_inputs or len(x) <= f.n_inputs + 1:
        return False
    spline, _, _, held_out = smoothing_spline(x, y := f(x), False)
    return bool(np.median(lengths(held_out - y)) < PREDICTED * np.median(lengths(spline.trend(x) - y)))


def _without_folds(f: PLMap, x: Floats, stiffness: float, progress: Progress) -> Floats | None:
    """The values of a smooth map on the same cage that agrees with `f` at `x` and inverts no cell, if one is found.

    It starts as an affine map, and ever stiffer springs draw it to the pairs. No step inverts a cell. The cells at
    the cage's boundary have this `stiffness`.
    """
    K, dim = f.domain, f.domain.dim
    extent, cells = float(np.ptp(K.points, axis=0).max()), K.cells[sound_cells(K)]
    rest = Complex.trusted(cells, (K.points - K.points[0]) / extent)
    # The map's affine part is no distortion, so it is taken out.
    affine = np.linalg.lstsq(np.column_stack([rest.points, np.ones(len(rest.points))]), f.values - f.values[0])[0][:-1]
    left, stretches, right = np.linalg.svd(affine)
    if not stretches[-1] > 1e-9 * stretches[0]:
        return None
    # Unless the map follows it closely, a flattening affine part is an accident of the pairs.
    departure = np.std(f.values - rest.points @ affine, axis=0).max()
    affine = left * np.clip(stretches, min(8 * departure, stretches[0]), None) @ right
    design = Constraints(K, x).matrix(K)
    goals = (design @ f.values - f.values[0]) @ np.linalg.inv(affine)
    length = ROUNDING_OFF * len(x) ** (-1 / dim) * np.ptp(x, axis=0).max() / extent
    bends = kinks(rest, np.ones(len(cells)))
    bending = Springs(bends, np.zeros((bends.shape[0], dim)), np.full(bends.shape[0], length**2))
    springs = Springs(design, goals, np.full(len(x), PULL * length ** (dim - 2)))
    stiffnesses = np.where(np.isin(cells, boundary_facets(rest)[0]).any(axis=1), stiffness, 1.0)
    terms = Distortion(simplex_samples(cells, edges_of(rest.points, cells), stiffnesses)), bending, springs
    used = np.isin(np.arange(K.n_vertices), cells)
    inverter = (lambda: Cycles(Cage(K, 0).transfers)) if dim == 3 and used.all() else None
    solver = Solver(terms, used, inverter=inverter, progress=progress)
    y = rest.points + (goals - design @ rest.points).mean(axis=0)
    for _ in range(TIGHTENINGS):
        solver.renew(y)
        y = solver.descend(y, 10 * TOLERANCE, 60)
        # What the springs still miss is made up at the corners of the pairs' own cells.
        changes = [lsqr(design, miss, atol=1e-15, btol=1e-15)[0] for miss in (goals - design @ y).T]
        values = (y + np.column_stack(changes)) @ affine + f.values[0]
        is_met = np.abs(design @ (values - f.values)).max() <= float_rounding(f.values)
        if is_met and np.abs(changes).max() < SLIGHT * length and not inverted_cells(K.points, values, K.cells).any():
            return values
        springs.weights = 10 * springs.weights
    return None
