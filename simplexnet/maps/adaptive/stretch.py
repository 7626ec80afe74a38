"""A mesh whose cells are long where a function is straight, and thin where it bends.

The error that cells may have is lowered step by step. Those above it are split at their worst edge, and the others
are collapsed, flipped and moved to lower a cost that counts cells and errors. Each round makes changes that share no
cell, calls the function once for all of them, and keeps those that it finds to be gains.

The errors here are those of a cubic through samples, so the result is only a start for the refinement loop.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from simplexnet._base.arrays import lengths
from simplexnet._base.checks import Floats, Ints
from simplexnet._base.jit import size
from simplexnet.geometry.charts import build_charts
from simplexnet.geometry.locate.index import interpolation_matrix
from simplexnet.geometry.subdivision.subdivide import subdivision
from simplexnet.maps.adaptive import stretch_kernels as kernels
from simplexnet.maps.adaptive.estimator import ASPECT, ErrorEstimator, model_bounds, subtract_interpolants, worst_edges
from simplexnet.maps.adaptive.lattice import lattice, shape_functions
from simplexnet.maps.adaptive.stretch_kernels import COLLAPSE, FLIP, MOVE, NONE, Aims, Cells, Changes, Vertices
from simplexnet.topology.complex import Complex

TILT = 0.05  # of a deformation's slope: the most error over a cell's height, so that the cell does not turn
PRICE = 0.4  # of a cell's error when that is at the level, beside 1 for the cell itself
FALL = 0.8  # of the level, in a step
LAG = 0.2  # the share of the cells that may stay above the level after a step's splits
SPLITS, CHANGES, POLISH = 4, 3, 10  # rounds: the most splits in a step, the other changes in it, and those at the end
MOST = 150_000  # cells times their corners, from which on a mesh is left to bisection, since a round looks at them all


def can_stretch(K: Complex) -> bool:
    """Whether `K` is pure, has room to grow, and has neither flat cells nor too many dimensions for cubic samples."""
    return 2 <= K.dim <= 4 and not K.lower and 2 * K.cells.size <= MOST and bool(build_charts(K).usable.all())


class Stretching:
    """The mesh of an estimator, as it is being changed."""

    def __init__(self, estimator: ErrorEstimator) -> None:
        self.original = K = estimator.mesh.original
        self.most = min(MOST // (K.dim + 1), estimator.mesh.max_cells)
        self.g, self.rng, self.corners = estimator.g, np.random.default_rng(0), size(K.dim + 1)
        carriers = np.full((K.n_vertices, K.dim + 1), NONE)
        carriers[:, -1] = np.arange(K.n_vertices)
        values = estimator.values[: K.n_vertices]
        self.vertices = Vertices(K.points.copy(), values.copy(), carriers, np.zeros(K.n_vertices, np.uint8))
        self.extent = float(np.ptp(K.points, axis=0).max())
        self.slope = np.ptp(values, axis=0).max() / self.extent * (K.dim == K.ambient_dim == values.shape[1])
        self.cells = self._measured(self.vertices, K.cells.copy(), np.arange(len(K.cells)))

    def _measured(self, v: Vertices, cells: Ints, roots: Ints) -> Cells:
        dim, corners, nodal = self.original.dim, v.points.take(cells, axis=0), v.values.take(cells, axis=0)
        counts, edges = lattice(dim, 3)[dim + 1 :], corners - corners[:, :1]
        x = corners[:, :1] + (counts / 3) @ edges
        samples = self.g(x.reshape(-1, x.shape[2])).reshape(len(cells), len(counts), nodal.shape[2])
        subtract_interpolants(nodal, samples, counts, 1)
        errors, middles = model_bounds(samples, dim, 3), (np.eye(dim + 1)[:, None] + np.eye(dim + 1)) / 2
        bulges = shape_functions(middles.reshape(-1, dim + 1), 3)[:, dim + 1 :] @ samples
        floors = np.maximum(lengths(edges).max(axis=1) / ASPECT, errors / (TILT * self.slope) if self.slope else 0)
        charts = build_charts(Complex.trusted(cells.view(), v.points.view()))
        gradients = np.where(charts.usable[:, None, None], charts.gradients(np.arange(len(cells))), np.nan)
        shape = len(cells), dim + 1, dim + 1, nodal.shape[2]
        worst = worst_edges(corners, samples, errors)
        measured = Cells(cells, roots, worst, errors, np.empty(len(cells)), floors, gradients, bulges.reshape(shape))
        kernels.find_excess(measured, self.corners)
        return measured

    def _room(self) -> tuple[kernels.Work, Changes]:
        (n, ambient), (k, corners) = self.vertices.points.shape, self.cells.vertices.shape
        ends = np.bincount(self.cells.vertices.ravel(), minlength=n + 1).cumsum()
        lists = [np.empty(count, np.int64) for count in (k * corners, k + 1, n + 1)]
        marks, small = np.full((2, n + 1), NONE), np.empty((2, corners), np.int64)
        work = kernels.Work._make([ends, *lists, *marks, *small, np.empty(1), np.empty((2, ambient))])
        kernels.list_stars(self.cells.vertices, work)
        rows = np.empty((k, corners), np.int64), np.empty((k, ambient)), np.empty((2 * k, corners), np.int64)
        return work, Changes(np.full(k, NONE), *rows, np.empty(2 * k, np.int64))

    def _costs(self, cells: Cells, aims: Aims) -> Floats:
        kernels.costs(cells, aims, out := np.empty(len(cells.errors)))
        return out

    def split(self, level: float) -> int:
        """Halve the worst edge of cells above `level`, the worst cells first. Returns how many those are."""
        c = self.cells
        rows = np.flatnonzero(c.errors > level)
        if len(rows := rows[np.argsort(-c.errors[rows])]):
            work, changes = self._room()
            edges = np.take_along_axis(c.vertices[rows], c.worst[rows], 1)
            self._make(changes, *kernels.propose_splits(self.vertices, c, work, edges, changes))
        return len(rows)

    def improve(self, level: float, price: float) -> None:
        """Make one round of collapses, flips and moves."""
        aims, (work, changes) = Aims(level, price, 0.3 * 0.2 ** self.rng.random()), self._room()
        order, prices = np.flatnonzero(self.vertices.untried), self._costs(self.cells, aims)
        order = self.rng.permutation(order)
        count, made = kernels.propose_gains(self.vertices, self.cells, work, prices, order, aims, changes, self.corners)
        if count:
            self._make(changes, count, made, aims, prices)

    def _make(self, changes: Changes, count: int, made: int, aims: Aims | None = None, prices: Any = None) -> None:
        """Measure the new cells, and make the changes: all, or with `aims` those that are gains."""
        v, old, n = self.vertices, self.cells, len(self.vertices.points)
        cells, sources, faces = changes.cells[:made], changes.sources[:made], changes.faces[:count, :2]
        fresh = np.bincount(cells.ravel(), minlength=n + count)[n:] > 0
        values = np.zeros((count, v.values.shape[1]))
        values[fresh] = self.g(changes.points[:count][fresh])
        carriers = np.sort(v.carriers[np.where(faces == NONE, faces[:, :1], faces)].reshape(count, -1), axis=1)
        carriers[:, 1:][carriers[:, 1:] == carriers[:, :-1]] = NONE
        more: Any = (
            changes.points[:count],
            values,
            np.sort(carriers, axis=1)[:, cells.shape[1] :],
            np.zeros(count, np.uint8),
        )
        v = Vertices._make(np.concatenate(tables) for tables in zip(v, more, strict=True))
        new = self._measured(v, cells, old.roots[sources])
        owners, taken = changes.owners[sources], changes.owners != NONE
        kept = np.ones(count + 1, bool)
        if aims is not None:
            saving = np.bincount(changes.owners[taken], prices[taken], count)
            kept[:-1] = np.bincount(owners, self._costs(new, aims), count) < saving
            kept[owners[np.isnan(new.gradients[:, 0, 0])]] = False
            ceilings = np.full(count, aims.level)
            np.maximum.at(ceilings, changes.owners[taken], old.errors[taken])
            ceilings[~fresh & (faces[:, 1] == NONE)] = aims.level  # or a collapse could undo a split for ever
            kept[owners[new.errors > ceilings[owners]]] = False
        kept[NONE] = False
        stay, come = np.flatnonzero(~kept[changes.owners]), np.flatnonzero(kept[owners])
        v.untried[cells[come]] = COLLAPSE | FLIP | MOVE
        merged = Cells._make(np.concatenate([a.take(stay, 0), b.take(come, 0)]) for a, b in zip(old, new, strict=True))
        used = np.bincount(merged.vertices.ravel(), minlength=n + count) > 0
        used[: self.original.n_vertices] = True
        self.vertices = Vertices._make(table.compress(used, 0) for table in v)
        self.cells = merged._replace(vertices=(used.cumsum() - 1).take(merged.vertices))

    def rounds(self, eps: float) -> Iterator[float]:
        """Lower the level of the errors to `eps`, unless the mesh grows too large. Yields it after each step."""
        level = max(float(self.cells.errors.max()), 1.01 * eps)
        while level > eps:
            level = max(FALL * level, eps)
            for _ in range(SPLITS):
                failing = self.split(level)
                if len(self.cells.errors) > self.most:
                    return
                if failing <= LAG * len(self.cells.errors):
                    break
            for _ in range(CHANGES):
                self.improve(level, PRICE)
            yield level
        for price in (PRICE, PRICE / 4):
            self.vertices.untried[:] = COLLAPSE | FLIP | MOVE
            for _ in range(POLISH):
                self.split(eps)
                self.improve(eps, price)
            yield level

    def complex(self) -> Complex:
        """The mesh, with the data of the first carried over."""
        K, (points, _, carriers, _), (cells, roots, *_) = self.original, self.vertices, self.cells
        holders = np.zeros(len(points), np.int64)
        holders[cells] = roots[:, None]
        columns, offsets = K.cells[holders], points - K.points[K.cells[holders, 0]]
        weights = (build_charts(K).gradients(holders) @ offsets[..., None])[..., 0] + np.eye(K.dim + 1)[0]
        weights *= (columns[..., None] == carriers[:, None]).any(axis=2)
        columns[: K.n_vertices], weights[: K.n_vertices] = carriers[: K.n_vertices].clip(0), np.eye(K.dim + 1)[-1]
        transfer = interpolation_matrix(columns, K.n_vertices, np.arange(len(points)), weights)
        order = np.argsort(roots, kind="stable")
        return subdivision(K, [cells[order]], roots[order], transfer, points).complex
