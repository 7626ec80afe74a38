"""The error of a function whose slope or curvature the caller bounds, proven on a lattice in each cell.

A point is a mean of the corners of one lattice simplex, at a mean square distance of at most r^2. So the
error there exceeds the largest on the lattice by at most `lipschitz * r`, or by `curvature * r^2 / 2`.
"""

import functools
import itertools
import math

import numpy as np

from simplexnet._base.checks import Floats, Ints, positive
from simplexnet._base.errors import InputError
from simplexnet.geometry.refine import Bisection
from simplexnet.maps.function import Function, place
from simplexnet.maps.gauge import Batch, Gauge, Stuck

_LATTICE = 1 << 16  # points in one cell, past which the cell is cut
_EVALUATIONS = 100  # for each cell of the budget


class RegularGauge(Gauge):
    """Errors that are proven if `|g(a) - g(b)| <= lipschitz * |a - b|`, or `|g''(v, v)| <= curvature * |v|^2`."""

    kind = "proven"

    def __init__(self, g: Function, mesh: Bisection, lipschitz: float | None, curvature: float | None) -> None:
        given = {"lipschitz": lipschitz, "curvature": curvature}
        constants = {name: 0.0 if c == 0 else positive(c, name) for name, c in given.items() if c is not None}
        super().__init__(g, mesh)
        self.notes |= constants
        self.lipschitz, self.curvature = (constants.get(name, math.inf) for name in given)

    def errors(self, rows: Ints, goals: Floats) -> Floats:
        cells = self.mesh.cells[rows]
        steps = self._steps(cells, goals)
        if (needed := (steps ** (dim := cells.shape[1] - 1)).sum() / math.factorial(dim)) > self._allowance:
            raise Stuck(
                f"a proof from these constants needs about {needed:.1e} evaluations of g, over the limit of "
                f"{_EVALUATIONS} for each of max_cells; raise eps or max_cells, or give curvature="
            )
        return super().errors(rows, goals)

    @property
    def _allowance(self) -> int:
        return _EVALUATIONS * self.mesh.max_cells

    def bound(self, batch: Batch) -> Floats:
        dim = batch.cells.shape[1] - 1
        model = self.model_bounds(batch)
        room = batch.goals - 1.05 * model
        # Near the goal a proof needs a lattice so fine that halving the cell is cheaper.
        rows = np.flatnonzero(room >= batch.goals * (0.25 if self.curvature == math.inf else 0.03))
        steps = np.maximum(self._steps(batch.cells[rows], room[rows]), 2)
        steps = np.ceil(2 ** (np.ceil(4 * np.log2(steps)) / 4))  # Few sizes, so that batches stay large.
        errors = np.maximum(batch.seen, np.nextafter(batch.goals, np.inf))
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
            seen = _lengths(y - corners[:, :1] - weights @ (corners - corners[:, :1])).max(axis=1)
            blur = (x.shape[2] + weights.shape[1]) * self.g.rounding * np.abs(x).max()
            slope = min(
                self.lipschitz,
                2
                * (_lengths(np.diff(y, axis=1)) / np.maximum(_lengths(np.diff(x, axis=1)), blur + 1e-300)).max(
                    initial=0
                ),
            )
            noise = 4 * (y.shape[2] + weights.shape[1]) * self.g.rounding * np.abs(y).max() + slope * blur
            self._check(x, y, runs, noise)
            errors[part] = seen + noise
        r = self._radii(cells) / n * (1 + 1e-12)
        with np.errstate(invalid="ignore"):
            return errors + np.fmin(self.lipschitz * r, self.curvature * r**2 / 2)

    def _check(self, x: Floats, y: Floats, runs: Ints, noise: float) -> None:
        """Raise if the (c, p) lattice samples contradict a constant."""
        lengths = _lengths(np.diff(x, axis=1))
        tests = [("lipschitz", "slope", self.lipschitz, _lengths(np.diff(y, axis=1)), lengths, x[:, 1:])]
        if self.curvature < math.inf:
            bends = _lengths(y[:, runs - 1] - 2 * y[:, runs] + y[:, runs + 1])
            tests.append(("curvature", "curvature", self.curvature, bends, lengths[:, runs] ** 2, x[:, runs]))
        for name, what, constant, change, scale, where in tests:
            if constant < math.inf and (wrong := change > constant * scale * (1 + 1e-9) + 4 * noise).any():
                ratios = np.where(wrong, change / np.maximum(scale, 1e-300), 0)
                worst = np.unravel_index(ratios.argmax(), ratios.shape)
                raise InputError(
                    f"the samples contradict {name}={constant:g}: near {place(where[worst])} the {what} of "
                    f"{self.g.name} is at least {ratios[worst]:.6g}"
                )


def _lengths(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


@functools.lru_cache(64)
def _lattice(dim: int, n: int) -> tuple[Floats, Ints]:
    """The weights of the points of a simplex cut into n steps, and those midway between their two neighbours."""
    cuts = np.array(list(itertools.combinations_with_replacement(range(n + 1), dim)), np.int64)
    counts = np.diff(cuts, axis=1, prepend=0, append=n)
    return counts / n, 1 + np.flatnonzero(~np.diff(counts, 2, axis=0).any(axis=1))
