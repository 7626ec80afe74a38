"""The error of a function that can only be called: what samples show, plus a margin for what they hide.

Where the function is smooth its error is close to the quadratic through the edges' midpoints. Probes inside
the cell measure the misfit of that model, which is large at a kink or a singularity. The estimate is the
larger of model and samples, plus a multiple of the misfit that falls as more probes are spent.
"""

import functools

import numpy as np

from simplexnet._base.checks import Floats, Ints, whole
from simplexnet.geometry.refine import Bisection, Cut, grown
from simplexnet.maps import sample_kernels as kernels
from simplexnet.maps.function import Function
from simplexnet.maps.gauge import Batch, Gauge, missed

SAMPLES = 1 << 20

# Probes for each edge of a cell, and the multiple of the misfit that covers what so many can hide.
# The multiples are about the most that was needed on random kinks and square roots in one to four dimensions.
_TIERS = ((2, 40.0), (8, 6.0), (48, 2.25))

# A margin does not shrink at a jump below eps. After this many halvings with no sample over eps, it is dropped.
_PATIENCE = 3


class SampledGauge(Gauge):
    """Errors from samples. Besides each cell's own probes, `samples` are spread evenly over the domain."""

    kind = "sampled"

    def __init__(self, g: Function, mesh: Bisection, samples: int = SAMPLES) -> None:
        super().__init__(g, mesh)
        K = mesh.original
        self._quotas = np.zeros(len(mesh.cells))  # of `samples`, for each cell of the start
        self._quotas[: len(K.cells)] = whole(samples, "samples") * (K.measures / (K.measures.sum() or 1))
        self._weights = _spread(K.dim)
        self._doubts = np.zeros(len(mesh.cells), np.int16)  # cuts in a row that only the margin asked for
        # Samples that the model did not foresee stay with their cells, lest the halves' probes miss the place.
        self._witness_rows = np.empty(0, np.int64)
        self._witness_x, self._witness_y = mesh.points[:0].copy(), self.values[:0].copy()

    def follow(self, cut: Cut) -> None:
        super().follow(cut)
        if len(self._doubts) < len(self.mesh.cells):
            self._doubts = grown(self._doubts, 2 * len(self.mesh.cells))
        self._doubts[cut.cells] = self._doubts[cut.parents]
        moved = np.flatnonzero(np.isin(self._witness_rows, cut.cells, kind="table"))
        if len(moved):
            self._witness_rows[moved] = self._holders(moved, cut)

    def errors(self, rows: Ints, goals: Floats) -> Floats:
        doubts = self._doubts[rows]
        errors = super().errors(rows, goals)
        self._doubts[rows[(errors > goals) & (self._doubts[rows] == doubts)]] = 0
        return errors

    def bound(self, batch: Batch) -> Floats:
        dim, goals, model = self.mesh.original.dim, batch.goals, self.model_bounds(batch)
        if dim == 0:
            return model
        plain, misfit = np.maximum(model, self._witnessed(batch.rows)), np.zeros(len(goals))
        estimate, spent = plain.copy(), np.zeros(len(goals), np.int64)
        quotas = np.ldexp(self._quotas[self.mesh.roots[batch.rows]], -self.mesh.depths[batch.rows])
        excused = self._doubts[batch.rows] >= _PATIENCE * dim
        least = np.where(excused, 0, _TIERS[-1][1])  # the margin that no further probes could remove
        todo = np.flatnonzero(plain <= goals)
        for tier, (density, margin) in enumerate(_TIERS):
            wanted = np.maximum(density * max(batch.errors.shape[1], 3), quotas[todo] * (tier > 0))
            fresh, stops = todo[wanted >= spent[todo] + 1], wanted[wanted >= spent[todo] + 1].astype(np.int64)
            found = self._sample(batch.take(fresh), model[fresh], spent[fresh], stops)
            plain[fresh], misfit[fresh] = np.maximum((plain[fresh], misfit[fresh]), found)
            spent[fresh] = stops
            estimate[todo] = plain[todo] + margin * misfit[todo]
            unsettled = (estimate[todo] > goals[todo]) | (quotas[todo] >= spent[todo] + 1)
            todo = todo[unsettled & (plain[todo] + least[todo] * misfit[todo] <= goals[todo])]
        estimate[todo] = goals[todo]  # Only the excused are left.
        self._doubts[batch.rows[(estimate > goals) & (plain <= goals)]] += 1
        return np.where(estimate <= goals, estimate, missed(plain, goals))

    def _sample(self, batch: Batch, model: Floats, starts: Ints, stops: Ints) -> Floats:
        """(2, c) each cell's largest error and largest misfit at its probes from `starts` to `stops`."""
        if (most := stops.max(initial=0)) > len(self._weights):
            more = _scattered(self.mesh.original.dim, len(self._weights), most)
            self._weights = np.concatenate([self._weights, more])
        found = np.empty((2, len(starts)))
        for part, x, y in self.probe(batch.cells, starts, stops, self._weights):
            some, span = batch.take(part), (starts[part], stops[part], self._weights)
            result, worst = np.empty((2, len(some.rows))), np.empty(len(some.rows), np.int64)
            kernels.compare_probes(self.values, some.cells, some.errors, *span, y, result, worst, self.mesh.corners)
            found[:, part] = result
            if (surprise := result[0] > np.maximum(some.goals / 2, 2 * model[part])).any():
                self._witness_rows = np.concatenate([self._witness_rows, some.rows[surprise]])
                self._witness_x = np.concatenate([self._witness_x, x[worst[surprise]]])
                self._witness_y = np.concatenate([self._witness_y, y[worst[surprise]]])
        return found

    def _witnessed(self, rows: Ints) -> Floats:
        """(c,) the largest error of each of these cells at the witnesses that it holds."""
        largest = np.zeros(len(rows))
        here = np.flatnonzero(np.isin(self._witness_rows, rows, kind="table"))
        if len(here):
            cells = self.mesh.cells[self._witness_rows[here]]
            weights = _barycentric(self.mesh.points[cells], self._witness_x[here])
            errors = self._witness_y[here] - np.einsum("wi,wim->wm", weights, self.values[cells])
            order = np.argsort(rows)
            owners = order[np.searchsorted(rows, self._witness_rows[here], sorter=order)]
            np.maximum.at(largest, owners, np.linalg.norm(errors, axis=1))
        return largest

    def _holders(self, witnesses: Ints, cut: Cut) -> Ints:
        """For witnesses whose cells were cut, the part that holds each."""
        rows = self._witness_rows[witnesses]
        parts = np.flatnonzero(np.isin(cut.parents, rows, kind="table"))
        parts = parts[np.argsort(cut.parents[parts], kind="stable")]
        first, last = (np.searchsorted(cut.parents[parts], rows, side) for side in ("left", "right"))
        starts = np.cumsum(last - first) - (last - first)
        owners = np.repeat(np.arange(len(rows)), last - first)
        candidates = cut.cells[parts[np.arange(len(owners)) + (first - starts)[owners]]]
        corners = self.mesh.points[self.mesh.cells[candidates]]
        inside = _barycentric(corners, self._witness_x[witnesses[owners]]).min(axis=1)
        return candidates[np.lexsort((-inside, owners))[starts]]


def _barycentric(corners: Floats, x: Floats) -> Floats:
    """(c, d + 1) the weights of one point in each of the simplices (c, d + 1, D), flat ones included."""
    rest = np.einsum("cx,cxi->ci", x - corners[:, 0], np.linalg.pinv(corners[:, 1:] - corners[:, :1]))
    return np.column_stack([1 - rest.sum(axis=1), rest])


def _scattered(dim: int, start: int, stop: int) -> Floats:
    """Barycentric weights of an evenly spread sequence: a Kronecker sequence in the cube, folded by sorting."""
    root = 2.0
    for _ in range(60):
        root = (1 + root) ** (1 / (dim + 1))
    cube = (0.5 + np.arange(start + 1, stop + 1)[:, None] * root ** -np.arange(1.0, dim + 1)) % 1
    return np.diff(np.sort(cube, axis=1), axis=1, prepend=0, append=1)


@functools.cache
def _spread(dim: int) -> Floats:
    """The weights of a cell's first probes, each as far as can be from the corners, midpoints and the others."""
    count = _TIERS[-1][0] * max(dim * (dim + 1) // 2, 3)
    # Cubing draws the candidates to the faces, where the error of a kink that clips a cell is largest.
    candidates = _scattered(dim, 0, 16 * count) ** 3
    candidates /= candidates.sum(axis=1, keepdims=True)
    corners = np.eye(dim + 1)
    nodes = (corners[:, None] + corners).reshape(-1, 1, dim + 1) / 2
    gaps = ((candidates - nodes) ** 2).sum(axis=2).min(axis=0)
    chosen = np.empty((count, dim + 1))
    for weights in chosen:
        weights[:] = candidates[gaps.argmax()]
        gaps = np.minimum(gaps, ((candidates - weights) ** 2).sum(axis=1))
    return chosen
