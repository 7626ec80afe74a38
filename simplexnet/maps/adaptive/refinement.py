"""The one refinement loop: measure the new cells, halve those that miss eps, and again."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from simplexnet._base.arrays import grown, nearby_order
from simplexnet._base.checks import Floats, Ints
from simplexnet._base.errors import ToleranceError
from simplexnet._base.reports import Progress, place
from simplexnet.geometry.subdivision.refine import Cut
from simplexnet.maps.adaptive.estimator import ErrorEstimator
from simplexnet.maps.adaptive.function import Spent, Stuck
from simplexnet.maps.adaptive.interpolant import interpolant
from simplexnet.maps.adaptive.jumps import find_jump, resolution
from simplexnet.maps.base import ErrorBound
from simplexnet.maps.nodal import NodalMap

_BLOCK = 1 << 15  # cells measured at a time, so that their samples stay in the cache
_FORECAST_FROM = 100_000  # failing cells, from which on their typical error foretells the final size
_ROUNDING = 2.0**-45  # the least error that can be asked for, as a share of the values' size
_SUSPECTS = 16  # cells searched for a jump when the error stalls


class Refinement:
    """An estimator's mesh, with the error of each cell.

    A cell of a `stretched` mesh is cut at its edge of largest error, since it is meant to be long.

    Attributes
    ----------
    errors
        (k,) what the estimator last said of each row of `mesh.cells`; infinite if the cell is newer than that.
    history
        The number of cells and the largest error after each round of `run`.
    outgrown
        Whether it has failed for want of cells.
    """

    def __init__(self, estimator: ErrorEstimator, outside: str = "raise", stretched: bool = False) -> None:
        self.estimator, self.mesh, self.outside = estimator, estimator.mesh, outside
        self.stretched, self.outgrown = stretched, False
        self.errors = self._errors = np.full(len(self.mesh.cells), np.inf)
        self.history: list[list[Any]] = []
        self._low = self.mesh.points.min(axis=0)
        self._extent = float(np.ptp(self.mesh.points, axis=0).max())
        self._size = float(np.abs(estimator.values).max())
        self._searched = 0  # the round of the last search for a jump

    def bisect(self, marked: Ints) -> Cut:
        """Halve the marked cells, or as many as the budget allows, which then sets `mesh.full`."""
        edges = None
        if self.stretched:
            marked = marked[np.argsort(-self.errors[marked], kind="stable")]  # The worst get their own cut.
            edges = self.estimator.worst_edges(marked, self.errors[marked])
        cut = self.mesh.bisect(marked, edges, partly=True)
        self.estimator.follow(cut)
        if (count := len(self.mesh.cells)) > len(self._errors):
            self._errors = grown(self.errors, 2 * count)
        self.errors = self._errors[:count]
        self.errors[cut.cells] = np.inf
        return cut

    def measure(self, rows: Ints, goals: float | Floats) -> Floats:
        """Find the error of these cells: a bound where it meets the cell's goal, and a guess where not."""
        goals = np.broadcast_to(goals, len(rows))
        for start in range(0, len(rows), _BLOCK):
            part = slice(start, start + _BLOCK)
            try:
                self.errors[rows[part]] = self.estimator.errors(rows[part], goals[part].astype(np.float64))
            except Spent:
                raise
            except Stuck as reason:
                for rest in np.array_split(rows[start:], len(rows) // _BLOCK + 1):
                    self.errors[rest] = self.estimator.batch(rest, np.zeros(len(rest))).seen
                raise self.failure(str(reason)) from None
        return self.errors[rows]

    def run(self, eps: float, progress: Progress | None = None) -> None:
        """Refine until every cell meets `eps`, or raise a `ToleranceError` that says where one cannot."""
        for line in self.rounds(eps):
            if progress:
                progress(line)

    def rounds(self, eps: float) -> Iterator[str]:
        """Do as `run` does, a round at a time. Each yields a line on the progress."""
        rows, budget = np.flatnonzero(~(self.errors <= eps)), self.estimator.g.budget
        # A round that runs out of calls leaves nodes with no value, so the map of the round before is kept.
        last: Any = None
        try:
            last = budget and self._map(ErrorBound(np.inf, "sampled"))
            while True:
                rows = self._by_place(rows)
                marked = rows[~(self.measure(rows, eps) <= eps)]
                count, worst = len(self.mesh.cells), float(self.errors.max(initial=0.0))
                self.history.append([count, worst])
                yield f"{count:,} cells, error {worst:.3g}; {len(marked):,} cells above {eps:g}"
                if worst <= eps:
                    return
                last = budget and self._map(ErrorBound(worst, "sampled"))
                self._check_prospects(marked, eps)
                rows = self.bisect(marked).cells
        except Spent as reason:
            state = f" (with {len(last.domain.cells):,} cells the error is {last.error.value:.3g})" if last else ""
            raise ToleranceError(f"eps={eps:g} is not met: {reason}{state}", last) from None

    def _by_place(self, rows: Ints) -> Ints:
        """Cells in the order of a coarse grid, so that neighbours are measured, cut and stored together."""
        return rows[nearby_order(self.mesh.points.take(self.mesh.cells[rows, 0], axis=0), self._low, self._extent)]

    def _check_prospects(self, marked: Ints, eps: float) -> None:
        """Raise if halving the cells that miss `eps` will never do, or not within the budget."""
        dim, limit = self.mesh.original.dim, self.mesh.max_cells
        rounding = max(_ROUNDING, self.estimator.g.rounding)
        if eps < (noise := rounding * self._size):
            raise self.failure(f"eps={eps:g} is below the rounding of the values, about {noise:.1g}")
        window = self.history[self._searched :][-2 * dim - 1 :]
        if self.mesh.full or (len(window) > 2 * dim and window[-1][1] > 0.7 * window[0][1]):
            self._searched = len(self.history) - 1
            self._search(eps)
        if self.mesh.full:
            self.outgrown = True
            raise self.failure(f"eps={eps:g} needs more than {limit:,} cells; raise eps or max_cells")
        if dim > 1 and len(marked) >= _FORECAST_FROM:
            # A smooth function's error falls as a power of the cells' size, and along a crease it falls slower.
            needed = len(marked) * (np.median(self.errors[marked]) / eps) ** (dim / (self.estimator.degree + 1))
            if 2 * limit < needed < np.inf:
                self._search(eps)
                self.outgrown = True
                raise self.failure(
                    f"eps={eps:g} needs about {needed:.1e} cells, over the limit of {limit:,}; raise eps or max_cells"
                )

    def _search(self, eps: float) -> None:
        """Raise if one of the worst cells holds a jump, or is too small to halve."""
        count = min(_SUSPECTS, int((self.errors > eps).sum()))
        corners = self.mesh.points[self.mesh.cells[np.argpartition(-self.errors, count - 1)[:count]]]
        a, b = np.array(list(itertools.combinations(range(corners.shape[1]), 2))).reshape(-1, 2).T
        ends = (corners[:, side].reshape(-1, corners.shape[2]) for side in (a, b))
        if jump := find_jump(self.estimator.g, next(ends), next(ends), eps, self._extent):
            raise self.failure(
                f"g jumps by {jump.size:.3g} at {place(jump.point)}, which is more than eps={eps:g}; "
                "only a continuous map can be approximated"
            )
        smallest = resolution(corners[:, 0], self._extent).max(axis=1)
        if (np.ptp(corners, axis=1).max(axis=1) <= smallest).any():
            raise self.failure(f"eps={eps:g} is not met on a cell too small for float64 to halve")

    def failure(self, reason: str) -> ToleranceError:
        """The error to raise, which names the worst place and holds the map so far."""
        worst = int(self.errors.argmax())
        centre = self.mesh.points[self.mesh.cells[worst]].mean(axis=0)
        message = (
            f"{reason} (with {len(self.errors):,} cells the error is {self.errors[worst]:.3g} near {place(centre)})"
        )
        # Cells that failed were not examined to the end, so nothing is proven of them.
        return ToleranceError(message, self._map(ErrorBound(float(self.errors[worst]), "sampled")))

    def result(self) -> NodalMap:
        """The interpolating map, once every cell meets its goal."""
        error = self.estimator.overall(self.errors)
        if self.history:
            self.history[-1][1] = error
        return self._map(ErrorBound(error, self.estimator.kind))

    def _map(self, error: ErrorBound) -> NodalMap:
        notes = self.estimator.notes | {"history": [entry for entry in self.history if np.isfinite(entry[1])]}
        return interpolant(self.estimator, outside=self.outside, error=error, notes=notes)
