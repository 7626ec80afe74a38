"""Choose a fit's resolution and smoothing by how well it predicts pairs that it has not seen."""

import copy
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simplexnet._base.arrays import lengths
from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.reports import Progress
from simplexnet._base.threads import run_blocks
from simplexnet.maps.fitting.cage import Cage, Constraints, Round
from simplexnet.maps.fitting.least_squares import Problem, affine_trend, bending

PARTS = 8  # A fold holds out one part of the points.
WITNESSES = 400  # Folds are added until this many points have been held out, or all have.
RUNGS = range(15)
SMOOTHINGS = 1e-4 * 5.0 ** np.array(RUNGS)
WORTHWHILE = 0.99  # a share of the held-out error that is worth more cells, or less smoothing
PATIENCE = 2  # rounds without a worthwhile gain
EXPLORED = 2000  # Until the cage has this many vertices, or one a point, it may be too coarse to show any gain.
VERTICES_A_POINT = 4


class Validated(NamedTuple):
    """What validation chose, and how well that did."""

    cage: Cage
    smoothing: float
    misses: Floats  # (N,) the final fit's distance from each pair
    held_out: Floats  # (held,) each held-out pair's distance from the fit that did not see it
    history: list[list[float]]  # the cells and the held-out RMS error of each round


class _Trial(NamedTuple):
    rung: int  # of SMOOTHINGS
    values: list[Floats]  # one solution a fold
    held_out: Floats
    error: float

    def clearly_beats(self, other: "_Trial") -> bool:
        """By a worthwhile share or, where noise leaves no such share to gain, by two standard errors."""
        gains = other.held_out**2 - self.held_out**2
        return self.error < WORTHWHILE * other.error or gains.mean() > 2 * gains.std() / math.sqrt(len(gains))


class _Folds:
    """The folds' problems on one cage."""

    def __init__(self, cage: Cage, constraints: Constraints, targets: Floats, folds: list[Array]) -> None:
        self.cage, self.targets, self.folds = copy.copy(cage), targets, folds
        self.design = constraints.matrix(cage.complex)
        self.bending = bending(cage, constraints, self.design)
        self.problems = [Problem(self.design[~held], self.bending) for held in folds]
        self.tests = [(self.design[held], targets[held]) for held in folds]

    def attempts(self, rungs: Sequence[int], starts: list[Floats]) -> list[_Trial]:
        """Solve every fold at each of these smoothings, side by side."""
        count = len(self.folds)

        def solve(job: int, _: int) -> tuple[Floats, Floats]:
            rung, fold = rungs[job // count], job % count
            values = self.problems[fold].solver(SMOOTHINGS[rung])(self.targets[~self.folds[fold]], starts[fold])
            design, targets = self.tests[fold]
            return values, lengths(design @ values - targets)

        solved, trials = iter(run_blocks(solve, len(rungs) * count, 1)), []
        for rung in rungs:
            values, misses = zip(*itertools.islice(solved, count), strict=True)
            held_out = np.concatenate(misses)
            trials.append(_Trial(rung, list(values), held_out, math.sqrt(np.mean(held_out**2))))
        return trials

    def scan(self, starts: list[Floats]) -> _Trial:
        """The best of a few smoothings from the whole range."""
        return min(self.attempts(RUNGS[::3], starts), key=lambda trial: trial.error)

    def climb(self, best: _Trial) -> _Trial:
        """Smooth more while that is any better; failing that, smooth less while that is clearly better."""
        steps = [1, -1]
        while rungs := [best.rung + step for step in steps if best.rung + step in RUNGS]:
            trials = self.attempts(rungs, best.values)
            better = [t for t in trials if (t.error < best.error if t.rung > best.rung else t.clearly_beats(best))]
            if not better:
                break
            steps, best = [better[0].rung - best.rung], better[0]
        return best

    def scores(self, trial: _Trial) -> Floats:
        """(N,) the squared misses at the pairs that were fitted. Held-out pairs have no say in the cage."""
        scores = np.zeros(len(self.targets))
        for values, held in zip(trial.values, self.folds, strict=True):
            scores += lengths(self.design @ values - self.targets) ** 2 * ~held
        return scores


def validate(cage: Cage, x: Floats, y: Floats, sites: Ints, refine: bool, seed: int, progress: Progress) -> Validated:
    """Fit on ever finer cages while that predicts better, then fit all the pairs on the best.

    `sites` numbers the distinct points. The repeats of a point are held out together, or they would vouch
    for each other.
    """
    trend, constraints, n_sites = affine_trend(x, y), Constraints(cage.complex, x), int(sites.max()) + 1
    targets = y - trend(x)
    parts = np.random.default_rng(seed).permutation(n_sites)[sites] % PARTS
    folds = [parts == part for part in range(min(PARTS, n_sites, math.ceil(WITNESSES * PARTS / n_sites)))]
    most_cells = min(math.factorial(x.shape[1]) * (VERTICES_A_POINT * n_sites + 200), cage.max_cells // 2)
    rounding = 64 * np.finfo(float).eps * np.abs(y).max()

    best: tuple[_Folds, _Trial]
    rung: int | None = None
    idle = 0

    def fit_round() -> Round:
        nonlocal best, rung, idle
        current = _Folds(cage, constraints, targets, folds)
        if rung is None:
            trial = current.climb(current.scan([cage.values] * len(folds)))
        else:
            trial = current.climb(*current.attempts([rung], np.hsplit(cage.values, len(folds))))
        best, idle = ((current, trial), 0) if rung is None or trial.clearly_beats(best[1]) else (best, idle + 1)
        rung, cells = trial.rung, len(cage.complex.cells)

        def double() -> bool:
            steps = max(1, round(math.log2(most_cells / cells)))  # equal ones, that end at the most cells
            cage.values = np.hstack(trial.values)  # So the cage carries every fold's solution over.
            wanted = round(cells * (most_cells / cells) ** (1 / steps))
            return cage.refine_worst(constraints, current.scores(trial), wanted)

        settled = idle >= PATIENCE and cage.complex.n_vertices >= min(EXPLORED, n_sites)
        done = not refine or settled or trial.error <= rounding or 1.2 * cells > most_cells
        return Round(trial.error, f"held-out error {trial.error:.3g}", None if done else double)

    history = cage.grow(fit_round, progress)
    current, trial = best
    cage, smoothing = current.cage, SMOOTHINGS[trial.rung]
    departure = Problem(current.design, current.bending).solver(smoothing)(targets, np.mean(trial.values, axis=0))
    cage.values = trend(cage.complex.points) + departure
    return Validated(cage, smoothing, lengths(current.design @ cage.values - y), trial.held_out, history)
