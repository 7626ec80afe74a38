"""Fit a score for each class on a cage: logistic loss on balls round the rows, plus the cage's bending."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from simplexnet._base.arrays import nearby_order, unit
from simplexnet._base.checks import Floats, Ints, within_limit
from simplexnet._base.reports import Progress
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.meshing.shapes import box
from simplexnet.learn.simplicial.logistic import Examples, losses, minimise, preconditioner
from simplexnet.maps.fitting.cage import Cage, Constraints, Round
from simplexnet.maps.fitting.least_squares import Bending, bending
from simplexnet.maps.plmap import PLMap
from simplexnet.topology.complex import Complex

NARROWEST = 0.25  # A feature is stretched to at least this share of the widest one's spread.
BALL = 0.45  # times a row's distance from other classes, or times the median of those if that is more
NEAR, DRAWN = 6, 128  # Where rows are dense, the distance to so many of so many random ones replaces that median.
SAMPLES, MOST_COPIES = 16_000, 32  # points on all the balls together, and on each
PARTS, WITNESSES = 5, 800  # A fold holds out one part. Folds are added until so many rows have been held out.
SMOOTHINGS = 1e-5 * 3.0 ** np.arange(26)
START, STRIDE = 8, 4  # among SMOOTHINGS
CLEAR = 0.5  # standard errors, by which one held-out loss must be less than another
FLAT = 1e-4  # a share of the loss by which a change of smoothing changes nothing
GROWTH = 3  # of the cage in a round
CELLS = 20  # times D!, times the square root of rows times classes; on a line, the fourth root


class _Trial(NamedTuple):
    rung: int  # of SMOOTHINGS
    values: list[Floats]  # one solution a fold
    losses: Floats  # of each row that was held out

    def clearly_beats(self, other: "_Trial") -> bool:
        gains = other.losses - self.losses
        return bool(gains.mean() > CLEAR * gains.std() / math.sqrt(len(gains)) + FLAT * other.losses.mean())


def fit_scores(x: Floats, labels: Ints, max_cells: int, rng: np.random.Generator, progress: Progress) -> PLMap:
    """The map from a box round the (N, D) rows to a score for each label, whose softmax gives probabilities."""
    (count, dim), classes = x.shape, int(labels.max()) + 1
    centre, scale, corners = _frame(x, labels)
    x = ((x - centre) / scale).clip(*corners)
    sides = np.ptp(corners, axis=0)
    cubes = np.maximum(np.round(sides / sides.max() * max(8 - 2 * dim, 2)), 1)
    within_limit(cubes.prod() * math.factorial(dim), max_cells, "cells", "max_cells")
    cage = Cage(box(corners[0], corners[1], cubes.astype(np.int64)), classes, max_cells=max_cells)
    notes = {}
    if classes > 1:
        order = nearby_order(x, corners[0], sides.max())
        cells = min(max_cells, round(CELLS * math.factorial(dim) * (count * classes) ** min(dim / 4, 0.5)))
        notes = _grow(cage, x[order], labels[order], cells, rng, progress)
    K = Complex.trusted(cage.complex.cells, cage.complex.points * scale + centre)
    return PLMap(K, cage.values, "nearest", notes=notes)


def _frame(x: Floats, labels: Ints) -> tuple[Floats, Floats, Floats]:
    """The origin and the units that the fit works in, and in those the (2, D) corners of its box."""
    cores = [np.quantile(x[labels == label], [0.1, 0.9], axis=0, method="nearest") for label in range(labels.max() + 1)]
    bulk, centre = np.vstack([np.quantile(x, [0.01, 0.99], axis=0, method="nearest"), *cores]), np.median(x, axis=0)
    low, high = bulk.min(axis=0), bulk.max(axis=0)
    low, high = np.where(low < high, [low, high], [x.min(axis=0), x.max(axis=0)])
    inner = x.clip(low - (high - low) / 2, high + (high - low) / 2) - centre  # Outliers would waste the cells.
    spreads = inner.std(axis=0)
    spreads[spreads <= 1e-12 * np.abs(centre)] = 0  # float64 could not cut cells along such a feature.
    scale = np.where(spreads, np.minimum(spreads / NARROWEST, spreads.max()), np.maximum(np.abs(centre), 1))
    ends = np.array([inner.min(axis=0), inner.max(axis=0)]) / scale
    return centre, scale, ends + np.outer([-1, 1], np.where(spreads, 0.1 * np.ptp(ends, axis=0), 0.5))


def _ball_points(x: Floats, labels: Ints, rng: np.random.Generator) -> Floats:
    """(N, copies, D) points round each row, the further out the further the row is from every other class.

    To fit these in place of the rows pushes the boundary to the middle of a gap.
    """

    def nearest_rival(label: int, _: int) -> Floats:
        return KDTree(np.unique(x[labels != label], axis=0)).query(x[labels == label], eps=0.5)[0]

    gaps = np.empty(len(x))
    gaps[np.argsort(labels, kind="stable")] = np.concatenate(run_blocks(nearest_rival, labels.max() + 1, 1))
    copies = min(math.ceil(SAMPLES / len(x)), MOST_COPIES)
    ways = unit(rng.normal(size=(len(x), math.ceil(copies / 2), x.shape[1])))
    crowding = KDTree(rng.choice(x, DRAWN)).query(x, [NEAR])[0][:, 0]
    radii = BALL * np.maximum(gaps, np.minimum(np.median(gaps), crowding))
    return x[:, None] + radii[:, None, None] * np.hstack([ways, -ways])[:, :copies]


def _grow(
    cage: Cage, x: Floats, labels: Ints, cells: int, rng: np.random.Generator, progress: Progress
) -> dict[str, Any]:
    """Refine the cage where the class is in doubt, up to about `cells`, and fit its values. Returns the map's notes."""
    points = _ball_points(x, labels, rng).clip(cage.complex.points.min(axis=0), cage.complex.points.max(axis=0))
    copies, constraints = points.shape[1], Constraints(cage.complex, points.reshape(-1, x.shape[1]))
    parts = np.repeat(rng.permutation(len(x)) % PARTS, copies)
    folds = [parts == part for part in range(min(parts.max() + 1, math.ceil(WITNESSES * PARTS / len(x))))]
    cage.values = np.tile(cage.values, len(folds))  # The cage carries every fold's solution to the next round.
    rung = START
    finish: tuple[Examples, Bending, Floats]

    def fit_round() -> Round:
        nonlocal rung, finish
        design = constraints.matrix(cage.complex)
        energy = bending(cage, constraints, design / copies)
        everything = Examples(design, np.repeat(labels, copies), 1 / copies)
        training, testing = ([everything.where(held == side) for held in folds] for side in (False, True))

        def attempt(rung: int, starts: list[Floats]) -> _Trial:
            solver = preconditioner(everything, energy, SMOOTHINGS[rung], np.mean(starts, axis=0))
            values = run_blocks(lambda i, _: minimise(training[i], solver, starts[i]), len(folds), 1)
            held_out = np.concatenate([losses(*pair)[0] for pair in zip(testing, values, strict=True)])
            return _Trial(rung, values, held_out.reshape(-1, copies).mean(axis=1))

        best = _search(attempt, rung, np.hsplit(cage.values, len(folds)))
        rung, values, now = best.rung, np.mean(best.values, axis=0), len(cage.complex.cells)
        finish = everything, energy, values

        def refine() -> bool:
            steps = max(1, round(math.log(cells / now, GROWTH)))  # equal ones, that end at `cells`
            cage.values, doubts = np.hstack(best.values), losses(everything, values)[1]
            doubts += 0.01 * doubts.mean() + 1e-300
            return cage.refine_worst(constraints, doubts, round(now * (cells / now) ** (1 / steps)))

        loss = float(best.losses.mean())
        return Round(loss, f"held-out loss {loss:.3g}", refine if 1.3 * now < cells else None)

    history = cage.grow(fit_round, progress)
    everything, energy, values = finish
    cage.values = minimise(everything, preconditioner(everything, energy, SMOOTHINGS[rung], values), values)
    return {"held_out_loss": history[-1][1], "smoothing": float(SMOOTHINGS[rung])}


def _search(attempt: Callable[[int, list[Floats]], _Trial], rung: int, starts: list[Floats]) -> _Trial:
    """From `rung`, smooth less while that is clearly better; failing that, more while that is not clearly worse."""
    best = trial = attempt(rung, starts)
    # The loss is flat where smoothing does nothing and where it leaves nothing, so long strides come first.
    for higher in range(rung + STRIDE, len(SMOOTHINGS), STRIDE):
        if best.clearly_beats(trial := attempt(higher, trial.values)) and higher > START:
            break
        best = trial if trial.clearly_beats(best) else best
    for lower in range(rung - STRIDE, START - STRIDE, -STRIDE):
        best = trial if (trial := attempt(lower, best.values)).clearly_beats(best) else best
    first = least = best
    while best.rung > 0 and (trial := attempt(best.rung - 1, best.values)).clearly_beats(best):
        best = trial
    while first.rung <= best.rung < len(SMOOTHINGS) - 1:
        trial = attempt(best.rung + 1, best.values)
        if least.clearly_beats(trial) or np.abs(trial.losses - best.losses).sum() <= FLAT * best.losses.sum():
            break
        best, least = trial, min(least, trial, key=lambda each: each.losses.mean())
    return best
