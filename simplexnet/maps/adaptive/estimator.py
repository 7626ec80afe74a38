"""What the refinement loop asks of a way to know the error, and the samples that all of them share."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from simplexnet._base.arrays import grown, lengths
from simplexnet._base.checks import Floats, Ints
from simplexnet._base.threads import THREADS, run_blocks
from simplexnet.geometry.charts import build_charts
from simplexnet.geometry.subdivision.refine import Bisection, Cut
from simplexnet.maps.adaptive import sample_kernels as kernels
from simplexnet.maps.adaptive.function import BATCH, Function
from simplexnet.maps.adaptive.lattice import hull, lattice, shape_functions
from simplexnet.topology.complex import Complex
from simplexnet.topology.quality import diameters

ASPECT = 1000  # a cell's length over its height, past which rounding would grow in the networks
_NEARLY = 0.6  # the share of the greatest bend in a cell that another edge needs, to be cut for being longer


class Batch(NamedTuple):
    """Cells under examination."""

    rows: Ints  # (c,) where they are in the mesh
    cells: Ints  # (c, d + 1)
    goals: Floats  # (c,) the error that each may have
    nodal: Floats  # (c, w, m) g at the interpolant's nodes
    errors: Floats  # (c, r, m) g minus its interpolant, on the lattice of one degree more, without the corners
    seen: Floats  # (c,) the longest of those

    def take(self, chosen: Any) -> "Batch":
        """Some of the cells."""
        return Batch(*(field[chosen] for field in self))


class ErrorEstimator:
    """The values of `g` on a growing mesh, and the distance on each cell from `g` to their interpolant.

    The interpolant has some `degree`. A cell that misses its goal on the lattice of one degree more, such as at the
    midpoints of its edges, needs no more thought. For the others a subclass gives `bound`. A node is sampled once,
    however many cells share it, and a midpoint serves again as a vertex.

    Attributes
    ----------
    kind
        How the errors are known: "sampled", "proven" or "exact".
    aim
        The share of its goal that a cell's true error may be, for the estimator to accept it.
    notes
        What a map made with this estimator should say of itself.
    values
        (n, m) `g` at the vertices.
    """

    kind: str
    aim = 0.98

    def __init__(self, g: Function, mesh: Bisection, degree: int = 1) -> None:
        self.g, self.mesh, self.degree = g, mesh, degree
        self.notes: dict[str, Any] = {}
        self.values = self._values = _vertex_values(g, mesh)
        self._count, values = 1, np.zeros((1, self.values.shape[1]))
        self._nodes = kernels.Nodes(
            np.zeros((0, 1), np.int32), np.zeros((1, 2), np.int32), np.zeros(1, np.uint64), values
        )

    def follow(self, cut: Cut) -> None:
        """Take note of a round of bisection."""
        old, new = len(self.values), len(self.mesh.points)
        if new > len(self._values):
            self._values = grown(self.values, 2 * new)
        self._values[old:new] = self.sample(self.mesh.ends[old:], np.array([[1, 1]]))[1][:, 0]
        self.values = self._values[:new]

    def errors(self, rows: Ints, goals: Floats) -> Floats:
        """For these cells of the mesh, an error that is a bound if it meets its goal, and a guess if not."""
        batch = self.batch(rows, goals)
        errors, hopeful = batch.seen, np.flatnonzero(batch.seen <= goals)
        if len(hopeful):
            errors[hopeful] = self.bound(batch.take(hopeful))
        return errors

    def batch(self, rows: Ints, goals: Floats) -> Batch:
        """These cells of the mesh, with their errors on the finer lattice."""
        cells = self.mesh.cells[rows]
        finer, nodal = lattice(cells.shape[1] - 1, self.degree + 1)[cells.shape[1] :], self.nodal(cells)
        errors = self.sample(cells, finer)[1]
        return Batch(rows, cells, goals, nodal, errors, subtract_interpolants(nodal, errors, finer, self.degree))

    def nodal(self, cells: Ints) -> Floats:
        """(c, w, m) `g` at the nodes of these cells."""
        corners, others = self.values.take(cells, axis=0), lattice(cells.shape[1] - 1, self.degree)[cells.shape[1] :]
        return np.hstack([corners, self.sample(cells, others)[1]]) if len(others) else corners

    def worst_edges(self, rows: Ints, errors: Floats) -> Ints:
        """(c, 2) the ends of the edge of largest error in these cells of the mesh, whose own `errors` are known.

        Samples can miss a kink on one edge, and cutting the others would then flatten the cell for ever. So a cell that
        has become too flat gives its longest edge.
        """
        cells, points = self.mesh.cells[rows], self.mesh.points
        heights = build_charts(Complex.trusted(cells.view(), points.view())).heights
        errors = np.where(diameters(points, cells) < ASPECT * heights, errors, np.inf)
        counts = lattice(cells.shape[1] - 1, 3)[cells.shape[1] :]
        samples = self.sample(cells, counts)[1]
        subtract_interpolants(self.nodal(cells), samples, counts, 1)
        return np.take_along_axis(cells, worst_edges(points[cells], samples, errors), 1)

    def bound(self, batch: Batch) -> Floats:
        """As `errors`, for cells that meet their goals on the finer lattice."""
        raise NotImplementedError

    def overall(self, errors: Floats) -> float:
        """The error of the finished map, given a bound for each cell of the mesh."""
        return float(errors.max(initial=0.0))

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

    def sample(self, cells: Ints, counts: Ints) -> tuple[Ints, Floats]:
        """For the nodes `counts` of a lattice, (r, d + 1), in each cell: (c, r) their numbers, and `g` there."""
        points, (first, *tables) = self.mesh.points, self._nodes
        ids, known = np.empty((len(cells), len(counts)), np.int64), self._count
        if len(first) < len(points):
            first = grown(first, 2 * len(points))
        if len(tables[0]) < known + ids.size:
            tables = [grown(table[:known], 2 * (known + ids.size)) for table in tables]
        self._nodes, x = kernels.Nodes(first, *tables), np.empty((ids.size, points.shape[1]))
        weights = counts * kernels.WHOLE // counts.sum(axis=1, keepdims=True)
        self._count = kernels.find_nodes(self._nodes, known, points, cells, weights, ids, x)
        self._nodes.values[known : self._count] = self.g(x[: self._count - known])
        return ids, self._nodes.values.take(ids, axis=0)


def subtract_interpolants(nodal: Floats, values: Floats, counts: Ints, degree: int) -> Floats:
    """Turn (c, r, m) `values` at the nodes `counts` of a lattice into errors, and return each cell's longest."""
    shapes, seen = shape_functions(counts / counts.sum(axis=1, keepdims=True), degree), np.empty(len(nodal))
    on_cores(lambda at: kernels.node_errors(nodal[at], shapes, values[at], seen[at]), len(nodal))
    return seen


def model_bounds(errors: Floats, dim: int, degree: int) -> Floats:
    """(c,) a bound on the polynomials of a degree that vanish at the corners, and have `errors` at the other nodes."""
    matrix, bounds = hull(dim, degree), np.empty(len(errors))

    def work(at: slice) -> None:
        room = np.empty(errors.shape[:0:-1]), np.empty((2, matrix.shape[1]))
        kernels.model_bounds(errors[at], matrix, *room, bounds[at])

    on_cores(work, len(bounds))
    return bounds


def worst_edges(corners: Floats, samples: Floats, errors: Floats) -> Ints:
    """(c, 2) the corners of each cell's most bent edge, from its (c, r, m) errors at the cubic lattice's other nodes.

    The bend is the larger of two second differences, since an edge across an inflection has little error itself.
    Of the edges that bend nearly the most, or little beside the cell's own `errors`, the longest wins. Otherwise a
    needle could be halved for ever and keep its longest edge.
    """
    counts = lattice(corners.shape[1] - 1, 3)[corners.shape[1] :]
    near = np.flatnonzero(counts.max(axis=1) == 2)
    ends = np.argsort(-counts[near], axis=1)[:, :2]
    far = near[(ends[:, None] == ends[:, ::-1]).all(axis=2).argmax(axis=1)]
    spans = lengths(corners[:, ends[:, 0]] - corners[:, ends[:, 1]])
    bends = lengths(2 * samples[:, near] - samples[:, far])
    return ends[
        np.where(bends + 0.1 * errors[:, None] >= _NEARLY * bends.max(axis=1)[:, None], spans, 0).argmax(axis=1)
    ]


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
