"""The error of a function that can only be called: what samples show, plus a margin for what they hide.

Where the function is smooth its error is close to the polynomial of one degree more. Probes inside
the cell measure the misfit of that model, which is large at a kink or a singularity. The estimate is the
larger of model and samples, plus a multiple of the misfit that falls as more probes are spent.
"""

import functools

import numpy as np

from simplexnet._base.arrays import grown
from simplexnet._base.checks import Floats, Ints, whole
from simplexnet.geometry.subdivision.refine import Bisection, Cut
from simplexnet.maps.adaptive import sample_kernels as kernels
from simplexnet.maps.adaptive.estimator import Batch, ErrorEstimator, missed, model_bounds
from simplexnet.maps.adaptive.function import BATCH, Function
from simplexnet.maps.adaptive.lattice import lattice, shape_functions
from simplexnet.maps.adaptive.witnesses import Witnesses

SAMPLES = 1 << 20

# Probes for each edge of a cell, and the multiple of the misfit that covers what so many can hide.
# The multiples are about the most that was needed on random kinks and square roots in one to four dimensions.
_TIERS = ((2, 40.0), (8, 6.0), (48, 2.25))

# A costly function gets only one probe a dimension, and this multiple, unless a cell nearby has a misfit above this
# share of its goal. A kink crosses many cells, so it shows in some of them.
_FRUGAL_MARGIN, _ROUGH = 6.0, 0.2

# At a jump below eps the misfit never shrinks. So after this many halvings that only the margin asked for,
# a search closes in on the worst places, and the margin starts again from a small one that fades.
_PATIENCE = 3
_SEARCHED_MARGIN = 0.25
_ZOOMS = 0.25 * 0.4 ** np.arange(16)  # the search's reach at each step, as a share of the cell


class SampledEstimator(ErrorEstimator):
    """Errors from samples. Besides each cell's own probes, `samples` are spread evenly over the domain."""

    kind, aim = "sampled", 0.95

    def __init__(self, g: Function, mesh: Bisection, samples: int = SAMPLES, degree: int = 1) -> None:
        super().__init__(g, mesh, degree)
        K, samples = mesh.original, whole(samples, "samples")
        self._frugal = K.dim > 1 and degree == 1 and (samples == 0 or g.budget is not None)
        self._rough = np.zeros(0, np.int64)  # vertices
        samples = samples if g.budget is None else min(samples, g.budget // 10)
        self._quotas = np.zeros(len(mesh.cells))  # of `samples`, for each cell of the start
        self._quotas[: len(K.cells)] = samples * (K.measures / (K.measures.sum() or 1))
        self._weights = _spread(K.dim, degree)
        self._doubts = np.zeros(len(mesh.cells), np.int16)  # cuts in a row that only the margin asked for
        self.witnesses = Witnesses(mesh, self.values.shape[1])

    def follow(self, cut: Cut) -> None:
        super().follow(cut)
        if len(self._doubts) < len(self.mesh.cells):
            self._doubts = grown(self._doubts, 2 * len(self.mesh.cells))
        self._doubts[cut.cells] = self._doubts[cut.parents]
        self.witnesses.follow(cut)

    def errors(self, rows: Ints, goals: Floats) -> Floats:
        doubts = self._doubts[rows]
        errors = super().errors(rows, goals)
        self._doubts[rows[(errors > goals) & (self._doubts[rows] == doubts)]] = 0
        return errors

    def bound(self, batch: Batch) -> Floats:
        dim, goals = self.mesh.original.dim, batch.goals
        model = model_bounds(batch.errors, dim, self.degree + 1)
        if dim == 0:
            return model
        peaks = np.zeros((2, len(goals)))  # the worst error and the worst misfit at a probe
        places = np.zeros((2, len(goals)), np.int64)  # those probes
        plain = np.maximum(model, self.witnesses.errors(batch.rows, batch.nodal, self.degree))  # with no margin
        estimate, misfit, spent = plain.copy(), peaks[1], np.zeros(len(goals), np.int64)
        quotas = np.ldexp(self._quotas[self.mesh.roots[batch.rows]], -self.mesh.depths[batch.rows]).astype(np.int64)
        overdue = self._doubts[batch.rows] / dim - _PATIENCE
        least = np.where(overdue < 0, _TIERS[-1][1], _SEARCHED_MARGIN * 0.5**overdue)  # the final margin
        todo = np.flatnonzero(plain <= goals)
        tiers = [(_count(density, dim, self.degree), margin) for density, margin in _TIERS]
        # The last tier is repeated until the quota of the largest cell is spent, a batch at a time.
        for count, margin in [(dim, _FRUGAL_MARGIN)] * self._frugal + tiers + tiers[-1:] * int(quotas.max() // BATCH):
            wanted = np.maximum(count, np.minimum(quotas[todo], (spent[todo] + BATCH) * (spent[todo] > 0)))
            fresh, stops = todo[wanted > spent[todo]], wanted[wanted > spent[todo]]
            if (most := stops.max(initial=0)) > len(self._weights):
                self._weights = np.concatenate([self._weights, _scattered(dim, len(self._weights), most)])
            found, where = self._sample(batch.take(fresh), model[fresh], spent[fresh], stops, self._weights)
            places[:, fresh] = np.where(found > peaks[:, fresh], where, places[:, fresh])
            peaks[:, fresh], spent[fresh] = np.maximum(peaks[:, fresh], found), stops
            plain[fresh] = np.maximum(plain[fresh], found[0])
            estimate[todo] = plain[todo] + margin * misfit[todo]
            unsettled = estimate[todo] > goals[todo]
            if self._frugal and count < tiers[-1][0]:  # A cut costs fewer calls than many more probes.
                self._rough = np.union1d(self._rough, batch.cells[misfit > _ROUGH * goals])
                doubted = overdue[todo] > -_PATIENCE / 2
                rough = np.isin(batch.cells[todo], self._rough).any(axis=1)
                unsettled = rough | doubted if count == dim else unsettled & doubted
            todo = todo[
                (unsettled | (quotas[todo] > spent[todo])) & (plain[todo] + least[todo] * misfit[todo] <= goals[todo])
            ]
        if len(todo):  # Only overdue cells are left.
            searches = [self._zoom(batch.take(todo), model[todo], places[:, todo], peak) for peak in (0, 1)]
            plain[todo] = np.max([plain[todo], *searches], axis=0)
            estimate[todo] = plain[todo] + least[todo] * misfit[todo]
        self._doubts[batch.rows[(estimate > goals) & (plain <= goals)]] += 1
        return np.where(estimate <= goals, estimate, missed(plain, goals))

    def _zoom(self, batch: Batch, model: Floats, probes: Ints, peak: int) -> Floats:
        """(c,) the largest error met while closing in on the worst error (`peak` 0) or misfit (1)."""
        corners, centres = batch.cells.shape[1], self._weights[probes[peak]]
        moves = np.concatenate([np.eye(corners) - 1 / corners, 1 / corners - np.eye(corners)])
        moves = np.concatenate([np.zeros((1, corners)), moves, 0.4 * moves])
        starts, largest = len(moves) * np.arange(len(centres)), np.zeros(len(centres))
        for reach in _ZOOMS:
            weights = np.maximum(centres[:, None] + reach * moves, 1e-12).reshape(-1, corners)
            weights /= weights.sum(axis=1, keepdims=True)
            found, where = self._sample(batch, model, starts, starts + len(moves), weights)
            centres, largest = weights[where[peak]], np.maximum(largest, found[0])
        return largest

    def _sample(self, batch: Batch, model: Floats, starts: Ints, stops: Ints, weights: Floats) -> tuple[Floats, Ints]:
        """(2, c) each cell's largest error and misfit at `weights[start:stop]`, and their rows in `weights`."""
        found, places = np.empty((2, len(starts))), np.tile(starts, (2, 1))
        first, last = starts.min(initial=len(weights)), stops.max(initial=0)
        shapes, models = (shape_functions(weights[first:last], self.degree + more) for more in (0, 1))
        tables = shapes, models[:, weights.shape[1] :].copy()
        for part, x, y in self.probe(batch.cells, starts, stops, weights):
            some, span = batch.take(part), (starts[part] - first, stops[part] - first)
            result, worst = np.empty((2, len(some.rows))), np.zeros((2, len(some.rows)), np.int64)
            kernels.compare_probes(some.nodal, some.errors, *span, *tables, y, result, worst)
            found[:, part] = result
            places[:, part] += worst
            if (surprise := result[0] > np.maximum(some.goals / 2, 2 * model[part])).any():
                counts = stops[part] - starts[part]
                rows = (np.cumsum(counts) - counts + worst[0])[surprise]
                self.witnesses.add(some.rows[surprise], x[rows], y[rows])
        return found, places


def _count(density: int, dim: int, degree: int) -> int:
    """A cell's probes at so many an edge. A segment gets as many as a triangle."""
    return density * degree * max(dim * (dim + 1) // 2, 3)


def _scattered(dim: int, start: int, stop: int) -> Floats:
    """Barycentric weights of an evenly spread sequence: a Kronecker sequence in the cube, folded by sorting."""
    root = 2.0
    for _ in range(60):
        root = (1 + root) ** (1 / (dim + 1))
    cube = (0.5 + np.arange(start + 1, stop + 1)[:, None] * root ** -np.arange(1.0, dim + 1)) % 1
    return np.diff(np.sort(cube, axis=1), axis=1, prepend=0, append=1)


@functools.cache
def _spread(dim: int, degree: int) -> Floats:
    """The weights of a cell's first probes, each as far as can be from the nodes and the others."""
    count = _count(_TIERS[-1][0], dim, degree)
    # Cubing draws the candidates to the faces, where the error of a kink that clips a cell is largest.
    candidates = _scattered(dim, 0, 16 * count) ** 3
    candidates /= candidates.sum(axis=1, keepdims=True)
    nodes = np.vstack([lattice(dim, n) / n for n in (degree, degree + 1)])[:, None]
    gaps = ((candidates - nodes) ** 2).sum(axis=2).min(axis=0)
    chosen = np.empty((count, dim + 1))
    for weights in chosen:
        weights[:] = candidates[gaps.argmax()]
        gaps = np.minimum(gaps, ((candidates - weights) ** 2).sum(axis=1))
    return chosen
