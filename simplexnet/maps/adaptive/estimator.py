"""What the refinement loop asks of a way to know the error, and the samples that all of them share."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from simplexnet._base.arrays import grown
from simplexnet._base.checks import Floats, Ints
from simplexnet._base.threads import THREADS, run_blocks
from simplexnet.geometry.subdivision.refine import Bisection, Cut
from simplexnet.maps.adaptive import sample_kernels as kernels
from simplexnet.maps.adaptive.function import BATCH, Function


class Stuck(Exception):
    """An estimator cannot go on. The loop turns this into a `ToleranceError` that holds the map so far."""


class Batch(NamedTuple):
    """Cells under examination."""

    rows: Ints  # (c,) where they are in the mesh
    cells: Ints  # (c, d + 1)
    goals: Floats  # (c,) the error that each may have
    errors: Floats  # (c, edges, m) g minus its interpolant, at the midpoints of the edges (i, j), j < i
    seen: Floats  # (c,) the longest of those

    def take(self, chosen: Any) -> "Batch":
        """Some of the cells."""
        return Batch(*(field[chosen] for field in self))


class ErrorEstimator:
    """The values of `g` on a growing mesh, and the distance on each cell from `g` to their interpolant.

    A cell that misses its goal at the midpoint of an edge needs no more thought. For the others a subclass
    gives `bound`. Midpoints are sampled once, however many cells share them, and serve again as vertices.

    Attributes
    ----------
    kind
        How the errors are known: "sampled", "proven" or "exact".
    notes
        What a map made with this estimator should say of itself.
    values
        (n, m) `g` at the vertices.
    """

    kind: str

    def __init__(self, g: Function, mesh: Bisection) -> None:
        self.g, self.mesh = g, mesh
        self.notes: dict[str, Any] = {}
        self.values = self._values = _vertex_values(g, mesh)
        self._n_edges = 1
        self._edges = kernels.Edges(
            np.zeros((0, 1), np.int32), np.zeros((1, 3), np.int32), np.zeros((1, self.values.shape[1]))
        )

    def follow(self, cut: Cut) -> None:
        """Take note of a round of bisection."""
        old, new = len(self.values), len(self.mesh.points)
        if new > len(self._values):
            self._values = grown(self.values, 2 * new)
        ids = self._sample_edges(self.mesh.ends[old:])
        self._values[old:new] = self._edges.values[ids[:, 0]]
        self.values = self._values[:new]

    def errors(self, rows: Ints, goals: Floats) -> Floats:
        """For these cells of the mesh, an error that is a bound if it meets its goal, and a guess if not."""
        batch = self.batch(rows, goals)
        errors, hopeful = batch.seen, np.flatnonzero(batch.seen <= goals)
        if len(hopeful):
            errors[hopeful] = self.bound(batch.take(hopeful))
        return errors

    def batch(self, rows: Ints, goals: Floats) -> Batch:
        """These cells of the mesh, with their errors at the midpoints of their edges."""
        cells = self.mesh.cells[rows]
        ids = self._sample_edges(cells)
        errors, seen = np.empty((*ids.shape, self.values.shape[1])), np.empty(len(rows))
        middles = self._edges.values
        on_cores(
            lambda at: kernels.midpoint_errors(self.values, cells[at], ids[at], middles, errors[at], seen[at]),
            len(rows),
        )
        return Batch(rows, cells, goals, errors, seen)

    def bound(self, batch: Batch) -> Floats:
        """As `errors`, for cells that meet their goals at their edges' midpoints."""
        raise NotImplementedError

    def overall(self, errors: Floats) -> float:
        """The error of the finished map, given a bound for each cell of the mesh."""
        return float(errors.max(initial=0.0))

    def model_bounds(self, batch: Batch) -> Floats:
        """(c,) a bound on the quadratic through each cell's errors at its corners and midpoints."""
        corners, bounds = batch.cells.shape[1], np.empty(len(batch.cells))
        net = corners, corners, self.values.shape[1]
        on_cores(lambda at: kernels.model_bounds(batch.errors[at], np.zeros(net), bounds[at]), len(bounds))
        return bounds

    def probe(self, cells: Ints, starts: Ints, stops: Ints, weights: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """Sample each cell at `weights[start:stop]`. Yields some cells at a time, the points and `g` there."""
        offsets = np.concatenate([[0], np.cumsum(stops - starts)])
        first = 0
        while first < len(cells):
            last = max(first + 1, int(np.searchsorted(offsets, offsets[first] + BATCH, "right")) - 1)
            part = slice(first, last)
            x = np.empty((offsets[last] - offsets[first], self.mesh.points.shape[1]))
            kernels.place_probes(
                self.mesh.points, cells[part], starts[part], stops[part], weights, x, self.mesh.corners
            )
            yield part, x, self.g(x)
            first = last

    def _sample_edges(self, cells: Ints) -> Ints:
        """(c, edges) the rows of the stored midpoint values, once those that were missing are sampled."""
        points, (first, nodes, values) = self.mesh.points, self._edges
        ids = np.empty((len(cells), cells.shape[1] * (cells.shape[1] - 1) // 2), np.int64)
        if len(first) < len(points):
            first = grown(first, 2 * len(points))
        if len(nodes) < (most := self._n_edges + ids.size):
            nodes, values = (grown(table[: self._n_edges], 2 * most) for table in (nodes, values))
        self._edges = kernels.Edges(first, nodes, values)
        midpoints = np.empty((ids.size, points.shape[1]))
        known = self._n_edges
        self._n_edges = kernels.find_edges(self._edges, known, points, cells, ids, midpoints)
        values[known : self._n_edges] = self.g(midpoints[: self._n_edges - known])
        return ids


def on_cores(work: Callable[[slice], None], cells: int) -> None:
    """Share a kernel's cells among the cores. The function under test stays on the calling thread."""
    run_blocks(lambda start, stop: work(slice(start, stop)), cells, max(-(-cells // THREADS), 1024))


def missed(guesses: Floats, goals: Floats) -> Floats:
    """What `ErrorEstimator.errors` says of cells that are not known to meet their goals."""
    return np.maximum(guesses, np.nextafter(goals, np.inf))


def _vertex_values(g: Function, mesh: Bisection) -> Floats:
    """`g` at the vertices. It may be undefined at one that no cell uses, which copies its nearest neighbour."""
    used = np.zeros(len(mesh.points), bool)
    used[mesh.cells] = True
    values = g(mesh.points[used])
    if used.all():
        return values
    from scipy.spatial import KDTree

    source = np.cumsum(used) - 1
    source[~used] = KDTree(mesh.points[used]).query(mesh.points[~used])[1]
    return values[source]
