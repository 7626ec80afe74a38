"""A map from pairs of points."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.arrays import in_space, lengths, nearby_order
from simplexnet._base.checks import Floats, Ints, finite_rows, one_of, positive, whole
from simplexnet._base.errors import InputError, OutsideError, ToleranceError
from simplexnet._base.reports import Progress, silent
from simplexnet.geometry.locate.locator import Locator
from simplexnet.maps.base import OUTSIDE, ErrorBound
from simplexnet.maps.deformation import paired_poses
from simplexnet.maps.fitting.cage import MARGIN, MAX_CELLS, Cage, Choice, Constraints, Round
from simplexnet.maps.fitting.least_squares import Trend, affine_trend, cage_solver
from simplexnet.maps.fitting.sampling import MOST_POINTS, Sampled, sampled_spline
from simplexnet.maps.fitting.spline import Spline
from simplexnet.maps.fitting.unfold import unfolded
from simplexnet.maps.fitting.validation import validate
from simplexnet.maps.plmap import PLMap
from simplexnet.topology.complex import Complex
from simplexnet.topology.quality import point_numbers

SMOOTHING = 1e-4  # with eps: enough to decide the space between the pairs, and little against the pairs
FEW = 0.02  # While under this share of the cells fail, cutting them deeply costs less than another solve.


def fit(
    x: ArrayLike | Complex,
    y: ArrayLike | Complex,
    eps: float | None = None,
    *,
    cage: Complex | None = None,
    one_to_one: bool | None = None,
    margin: float = MARGIN,
    outside: str = "raise",
    max_cells: int = MAX_CELLS,
    random_state: int = 0,
    progress: Progress | None = None,
) -> PLMap:
    """The smooth piecewise-linear map that sends the points `x` to `y`, defined in the space around them.

    Affine maps are reproduced exactly. Points may be repeated, or lie in a plane or on a line.

    Parameters
    ----------
    x, y
        (N, D) points and (N, m) their images; a flat array is one column. Or two poses of one mesh.
    eps
        The distance, in units of `y`, within which every pair must be met. Without it, resolution and
        smoothing are chosen by validation on held-out pairs, so that noise is not fitted. Up to 30 points that
        move within the plane or space are taken for landmarks, and met.
    cage
        A mesh that contains the points, to use in place of a box. It is refined only if `eps` needs that.
    one_to_one
        For a map of the plane or of space that would fold. True finds one that does not, or raises, and False leaves
        it. By default that is tried for up to 200 points, unless the pairs themselves show the fold.
    margin
        The least space between the points and the box, as a share of their longest extent.
    outside
        What a point outside the cage gives, as for `PLMap`.
    max_cells
        The most cells that refinement may make. Validation stops at half of it.
    random_state
        The seed that chooses the held-out pairs, where there are too many to hold out each in turn.
    progress
        Called with a line of text after each round.

    Returns
    -------
    PLMap
        `error.value` is the largest miss at any pair, held out or not. `notes` has "pairs", "rms_error" and,
        after validation, "held_out_rms", "held_out_max", "held_out_pairs" and "smoothing". A map of the plane or of
        space also has its number of "inverted_cells".

    Raises
    ------
    ToleranceError
        If `eps` or `one_to_one` cannot be met. Its `best` is the closest map found.
    """
    x, y = _pairs(x, y)
    one_of(outside, OUTSIDE, "outside")
    seed = whole(random_state, "random_state")
    eps = None if eps is None else positive(eps, "eps")
    if cage is not None:
        x = _inside(cage, x)
    is_motion = (x.shape[1], y.shape[1]) in ((2, 2), (3, 3)) and (cage is None or cage.dim == x.shape[1])
    if one_to_one and not is_motion:
        raise InputError("one_to_one applies to a map from the plane to the plane, or from space to space")
    sites, show = point_numbers(x), progress or silent
    by_spline = cage is None and x.shape[1] < sites.max() < MOST_POINTS.get(x.shape[1], 0)

    def fitted(cells: int | None) -> PLMap:
        growing = Cage(x if cage is None else cage, y.shape[1], margin=margin, max_cells=max_cells)
        sampled = sampled_spline(growing, x, y, sites, eps is not None, cells) if by_spline else None
        if eps is not None:
            return _meet(growing, x, y, sites, eps, sampled, show)
        return _validated(growing, x, y, sites, cage is None, seed, show) if sampled is None else _of_spline(sampled)

    try:
        return (unfolded(fitted, x, one_to_one, show) if is_motion else fitted(None)).replace(outside=outside)
    except ToleranceError as error:
        error.best = error.best.replace(outside=outside)
        raise


def _validated(cage: Cage, x: Floats, y: Floats, sites: Ints, refine: bool, seed: int, progress: Progress) -> PLMap:
    order = _by_place(x)
    chosen = validate(cage, x[order], y[order], sites[order], refine, seed, progress)
    f = _finished(chosen.cage.complex, chosen.cage.values, chosen.misses, chosen.history)
    # So few points are spent on the affine part, and none is left to test it.
    return f if sites.max() <= x.shape[1] else _with_held_out(f, chosen.held_out, chosen.smoothing)


def _of_spline(sampled: Sampled) -> PLMap:
    K, values, _, smoothing, misses, held_out = sampled
    return _with_held_out(_finished(K, values, misses, [[len(K.cells), _rms(held_out)]]), held_out, smoothing)


def _with_held_out(f: PLMap, held_out: Floats, smoothing: float) -> PLMap:
    notes = {"held_out_rms": _rms(held_out), "held_out_max": float(held_out.max()), "held_out_pairs": len(held_out)}
    error = max(f.error.value, held_out.max()), "sampled"
    return f.replace(error=error, notes=f.notes | notes | {"smoothing": float(smoothing)})


def _meet(
    cage: Cage, x: Floats, y: Floats, sites: Ints, eps: float, sampled: Sampled | None, progress: Progress
) -> PLMap:
    """The fit within `eps` of every pair, as measured through the finished map, or the reason for none."""
    centres, spreads = _reconciled(y, sites)
    conflict, rounding = spreads.max() >= eps, 64 * np.finfo(float).eps * np.abs(y).max()
    allowed = np.maximum(np.where(spreads < eps, eps - spreads, eps) - rounding, rounding / 16)
    order = _by_place(x)
    trend: Spline | Trend
    if sampled is not None:
        K, values, trend, _, misses, _ = sampled
        if misses.max() < eps - 16 * rounding:
            return _finished(K, values, misses, [[len(K.cells), float(misses.max())]])
        cage = Cage(K, y.shape[1], max_cells=cage.max_cells)
    else:
        trend = affine_trend(x[order], centres[order])
    history = _refine_until(cage, trend, x[order], centres[order], allowed[order], progress)
    misses = lengths(PLMap(cage.complex, cage.values)(x) - y)
    f = _finished(cage.complex, cage.values, misses, history)
    if f.error.value <= eps:
        return f
    row = spreads.argmax() if conflict else misses.argmax()
    if conflict:
        cause = f"it is repeated, with images up to {spreads[row]:.3g} from their centre. Leave eps out to smooth them"
    elif len(cage.complex.cells) > 0.9 * cage.max_cells:
        cause = f"the cage is at its limit of {cage.max_cells:,} cells. Raise max_cells, or leave eps out if y is noisy"
    else:
        cause = "float64 cannot resolve it there. Raise eps"
    raise ToleranceError(f"eps = {eps:.3g} is not met at point {row}, which is {misses[row]:.3g} off: {cause}", f)


def _refine_until(
    cage: Cage, trend: Spline | Trend, x: Floats, y: Floats, allowed: Floats, progress: Progress
) -> list[list[float]]:
    """Bring each pair within its `allowed` distance if the cage can, by a departure from the `trend`.

    Returns each round's cells and error.
    """
    constraints = Constraints(cage.complex, x)

    def fit_round() -> Round:
        solver = cage_solver(cage, constraints, SMOOTHING)
        targets = y - solver.design @ trend(cage.complex.points)
        departure = solver(targets, cage.values if cage.values.any() else None)
        misses = targets - solver.design @ departure
        excess = lengths(misses) / allowed
        # Fitting the misses again takes back what the penalty cost, until only the cage's coarseness is left.
        while excess.max() > 1:
            closer = departure + solver(misses)
            closer_misses = targets - solver.design @ closer
            closer_excess = lengths(closer_misses) / allowed
            if not closer_excess.max() < 0.7 * excess.max():
                break
            departure, misses, excess = closer, closer_misses, closer_excess
        cage.values, error, failing = departure, float(lengths(misses).max()), int((excess > 1).sum())

        def refine() -> bool:
            return cage.refine_near(constraints, _failing(cage.complex, constraints, excess))

        return Round(error, f"error {error:.3g}, {failing:,} pairs to meet", refine if failing else None)

    history = cage.grow(fit_round, progress)
    cage.values = cage.values + trend(cage.complex.points)
    return history


def _failing(K: Complex, constraints: Constraints, excess: Floats) -> Choice:
    """Cut the cells of the pairs that fail, each as often as a smooth map would need, within a doubling.

    Pairs far better than the worst wait, since they may fail only because it pulls at them.
    """
    cuts = np.ceil(K.dim / 2 * np.log2(np.maximum(excess, 1))) * (excess > excess.max() / 30)
    if np.count_nonzero(cuts) < FEW * len(K.cells):
        cuts[cuts > 0] += K.dim
    cuts = np.minimum(cuts, 2 * K.dim)

    def choose(halvings: Ints, count: int) -> Ints:
        return np.flatnonzero(np.bincount(constraints.cell[(halvings < cuts) & (count < 1.7 * len(K.cells))]))

    return choose


def _finished(K: Complex, values: Floats, misses: Floats, history: list[list[float]]) -> PLMap:
    notes: dict[str, Any] = {"pairs": len(misses), "rms_error": _rms(misses), "history": history}
    return PLMap(K, values, error=ErrorBound(misses.max(), "sampled"), notes=notes)


def _by_place(x: Floats) -> Ints:
    low = x.min(axis=0)
    return nearby_order(x, low, (x.max(axis=0) - low).max())


def _rms(distances: Floats) -> float:
    return math.sqrt(np.mean(distances**2))


def _pairs(x: ArrayLike | Complex, y: ArrayLike | Complex) -> tuple[Floats, Floats]:
    if isinstance(x, Complex) and isinstance(y, Complex) and x.dim > 0:
        x, y = paired_poses(x, y)  # It checks that they correspond, and matches welded vertices.
    points = finite_rows(x.points if isinstance(x, Complex) else x, "x")
    images = finite_rows(y.points if isinstance(y, Complex) else y, "y")
    if len(points) != len(images) or not len(points):
        raise InputError(f"x and y must have one row a pair, but they have {len(points):,} and {len(images):,}")
    if isinstance(x, Complex) and isinstance(y, Complex) and {points.shape[1], images.shape[1]} == {2, 3}:
        points, images = in_space(points), in_space(images)
    return points, images


def _inside(cage: Complex, x: Floats) -> Floats:
    """The points in the cage's coordinates, which must contain them."""
    if not isinstance(cage, Complex) or cage.dim == 0:
        raise InputError(f"cage must be a Complex of segments, triangles or tetrahedra, not {cage!r:.60}")
    found = Locator.of(cage)(x)
    if (outside := found.cell < 0).any():
        row = outside.argmax()
        raise OutsideError(
            f"{outside.sum():,} of {len(x):,} points lie outside the cage. The first, row {row} at {x[row].tolist()}, "
            f"is {found.distance[row]:.3g} away. Enlarge the cage, or leave it out to have one built."
        )
    return np.ascontiguousarray(x[:, : cage.ambient_dim])


def _reconciled(y: Floats, sites: Ints) -> tuple[Floats, Floats]:
    """For each pair, the centre of a small ball round all the images of its point, and its radius."""
    counts = np.bincount(sites)
    centres, radii = y.copy(), np.zeros(len(y))
    repeats = np.flatnonzero(counts[sites] > 1)
    if len(repeats):
        repeats, counts = repeats[np.argsort(sites[repeats])], counts[counts > 1]
        images, starts = y[repeats], counts.cumsum() - counts
        middles = (np.minimum.reduceat(images, starts) + np.maximum.reduceat(images, starts)) / 2
        options = np.stack([middles, np.add.reduceat(images, starts) / counts[:, None]]).repeat(counts, axis=1)
        reach = np.maximum.reduceat(np.linalg.norm(options - images, axis=2), starts, axis=1).repeat(counts, axis=1)
        centres[repeats], radii[repeats] = options[reach.argmin(axis=0), np.arange(len(repeats))], reach.min(axis=0)
    return centres, radii
