"""The error of a function whose slope or curvature the caller bounds, proven on a lattice in each cell.

A point is a mean of the corners of one lattice simplex, at a mean square distance of at most r^2. So the
error there exceeds the largest on the lattice by at most `lipschitz * r`, or by `curvature * r^2 / 2`.
"""

import functools
import itertools
import math

import numpy as np

from simplexnet._base.arrays import lengths
from simplexnet._base.checks import Floats, Ints, positive
from simplexnet._base.errors import InputError
from simplexnet._base.reports import place
from simplexnet.geometry.subdivision.refine import Bisection
from simplexnet.maps.adaptive.estimator import Batch, ErrorEstimator, missed, model_bounds
from simplexnet.maps.adaptive.function import Function, Stuck

_LATTICE = 1 << 16  # points in one cell, past which the cell is cut
_EVALUATIONS = 100  # for each cell of the budget
_HALVED = np.array([[1, 0], [0.5, 0.5], [0, 1]])  # an edge's ends to its start, middle and end


class LipschitzEstimator(ErrorEstimator):
    """Errors that are proven if `|g(a) - g(b)| <= lipschitz * |a - b|`, or `|g''(v, v)| <= curvature * |v|^2`."""

    kind = "proven"

    def __init__(self, g: Function, mesh: Bisection, lipschitz: float | None, curvature: float | None) -> None:
        given = {"lipschitz": lipschitz, "curvature": curvature}
        constants = {name: 0.0 if c == 0 else positive(c, name) for name, c in given.items() if c is not None}
        super().__init__(g, mesh)
        self.notes |= constants
        self.lipschitz, self.curvature = (constants.get(name, math.inf) for name in given)
        self.aim = 0.7 if curvature is None else 0.9
        # Rounding inside g follows its overall size and slope, even where its value is near zero.
        self._size = lengths(self.values).max()
        self._slope = lengths(np.ptp(self.values, axis=0)) / (lengths(np.ptp(mesh.points, axis=0)) or 1)

    def errors(self, rows: Ints, goals: Floats) -> Floats:
        dim = self.mesh.original.dim
        needed = (self._steps(self.mesh.cells[rows], goals) ** dim).sum() / math.factorial(dim)
        if needed > (limit := _EVALUATIONS * self.mesh.max_cells):
            raise Stuck(
                f"this proof needs about {needed:.1e} evaluations of {self.g.name}, over the limit of "
                f"{limit:.1e}; raise eps or max_cells, or give a bound on the curvature"
            )
        return super().errors(rows, goals)

    def batch(self, rows: Ints, goals: Floats) -> Batch:
        batch = super().batch(rows, goals)
        ends = batch.cells[:, np.transpose(np.tril_indices(batch.cells.shape[1], -1))].reshape(-1, 2)
        x, y = (_HALVED @ array[ends] for array in (self.mesh.points, self.values))
        y[:, 1] += batch.errors.reshape(len(y), y.shape[2])
        self._check(x, y, np.array([1]))
        return batch

    def bound(self, batch: Batch) -> Floats:
        dim = batch.cells.shape[1] - 1
        room = batch.goals - 1.05 * model_bounds(batch.errors, dim, 2)
        # Near the goal a proof needs a lattice so fine that halving the cell is cheaper.
        rows = np.flatnonzero(room >= batch.goals * (0.25 if self.curvature == math.inf else 0.03))
        steps = np.maximum(self._steps(batch.cells[rows], room[rows]), 2)
        steps = np.ceil(2 ** (np.ceil(4 * np.log2(steps)) / 4))  # Few sizes, so that batches stay large.
        errors = missed(batch.seen, batch.goals)
        for n in np.unique(steps):
            if math.comb(int(n) + dim, dim) <= max(_LATTICE, math.comb(2 + dim, dim)):
                chosen = rows[steps == n]
                errors[chosen] = self._on_lattice(batch.cells[chosen], int(n))
        return errors

    def _radii(self, cells: Ints) -> Floats:
        """(c,) r for a lattice of one step: Jung's bound, from the longest edge that its simplices can have."""
        dim = cells.shape[1] - 1
        sums = np.array(list(itertools.product((0.0, 1.0), repeat=dim)))
        edges = sums @ np.diff(self.mesh.points[cells], axis=1)
        return np.sqrt((edges**2).sum(axis=2).max(axis=1) * dim / (2 * dim + 2))

    def _steps(self, cells: Ints, room: Floats) -> Floats:
        """(c,) the steps along an edge at which a lattice hides no more than `room`."""
        with np.errstate(invalid="ignore"):
            return self._radii(cells) * np.fmin(self.lipschitz / room, np.sqrt(self.curvature / (2 * room)))

    def _on_lattice(self, cells: Ints, n: int) -> Floats:
        weights, runs = _lattice(cells.shape[1] - 1, n)
        starts, errors = np.zeros(len(cells), np.int64), np.empty(len(cells))
        for part, x, y in self.probe(cells, starts, starts + len(weights), weights):
            x, y = (array.reshape(-1, len(weights), array.shape[1]) for array in (x, y))
            corners = self.values[cells[part]]
            seen = lengths(y - corners[:, :1] - weights @ (corners - corners[:, :1])).max(axis=1)
            errors[part] = seen + self._check(x, y, runs)
        r = self._radii(cells) / n * (1 + 1e-12)
        with np.errstate(invalid="ignore"):
            return errors + np.fmin(self.lipschitz * r, self.curvature * r**2 / 2)

    def _check(self, x: Floats, y: Floats, runs: Ints) -> Floats:
        """Raise if (c, p) samples contradict a constant; those in `runs` lie midway between their neighbours.

        Returns (c,) how far rounding, of the points and of the values, may have moved the samples.
        """
        steps, changes = lengths(np.diff(x, axis=1)), lengths(np.diff(y, axis=1))
        slopes = np.divide(changes, steps, out=np.zeros_like(changes), where=steps > 0)
        steepest = np.minimum(self.lipschitz, self._slope + slopes.max(axis=1, initial=0))
        sizes = self._size + lengths(y[:, 0]) + steepest * (lengths(x[:, 0]) + lengths(x[:, -1]))
        noise = (x.shape[2] + 2) * self.g.rounding * sizes
        if self.lipschitz < math.inf:
            self._compare("lipschitz", "slope", changes - 2 * noise[:, None], steps, x)
        if self.curvature < math.inf:
            bends = lengths(y[:, runs - 1] - 2 * y[:, runs] + y[:, runs + 1])
            self._compare("curvature", "curvature", bends - 4 * noise[:, None], steps[:, runs] ** 2, x[:, runs])
        return noise

    def _compare(self, name: str, what: str, change: Floats, scale: Floats, x: Floats) -> None:
        if (wrong := change > self.notes[name] * scale * (1 + 1e-9)).any():
            ratios = np.where(wrong, change / np.maximum(scale, 1e-200), 0)
            worst = np.unravel_index(ratios.argmax(), ratios.shape)
            raise InputError(
                f"the samples contradict {name}={self.notes[name]:g}: near {place(x[worst])} the {what} of "
                f"{self.g.name} is at least {ratios[worst]:.6g}"
            )


@functools.lru_cache(64)
def _lattice(dim: int, n: int) -> tuple[Floats, Ints]:
    """The weights of the points of a simplex cut into n steps, and those midway between their two neighbours."""
    cuts = np.array(list(itertools.combinations_with_replacement(range(n + 1), dim)), np.int64)
    counts = np.diff(cuts, axis=1, prepend=0, append=n)
    return counts / n, 1 + np.flatnonzero(~np.diff(counts, 2, axis=0).any(axis=1))
