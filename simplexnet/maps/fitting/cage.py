"""The cage: a mesh round some points, refined where a fit needs it, with a value at each vertex."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from simplexnet._base.checks import Floats, Ints, positive, whole, within_limit
from simplexnet._base.errors import LimitError
from simplexnet._base.reports import Progress
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.charts import build_charts
from simplexnet.geometry.locate.gridless import Gridless
from simplexnet.geometry.locate.index import interpolation_matrix
from simplexnet.geometry.locate.locator import Locator
from simplexnet.geometry.meshing.shapes import box
from simplexnet.geometry.rounding import float_rounding
from simplexnet.geometry.subdivision.refine import Bisection, Cut
from simplexnet.maps.fitting.cage_kernels import follow
from simplexnet.maps.multigrid.solver import DIRECT
from simplexnet.topology.complex import Complex

MARGIN = 0.25
MAX_CELLS = 2_000_000
MAX_DIM = 6  # A cube has d! cells.
FINEST = 1e3  # times the rounding of the coordinates: smaller cells are left whole
LEVEL_GROWTH = 1.7  # A mesh is a level of the solver only if the next has this many times its vertices.


class Constraints:
    """Points, and where they are in a cage. `Cage.refine_near` keeps that true.

    Attributes
    ----------
    x
        (N, D) the points.
    cell, weights
        (N,) and (N, d + 1) their places.
    """

    def __init__(self, K: Complex, x: Floats) -> None:
        self.x = x
        self.cell, self.weights, _ = (Gridless(K) if len(x) <= len(K.cells) < 1000 else Locator.of(K))(x)

    def matrix(self, K: Complex) -> sparse.csr_array:
        """The sparse (N, n) matrix that takes values at the vertices of `K` to values at the points."""
        return interpolation_matrix(K.cells, K.n_vertices, self.cell, self.weights)

    def follow(self, bisection: Bisection, cut: Cut) -> None:
        """Go from the cells that were cut into their parts."""
        held = np.isin(cut.parents, self.cell, kind="table")
        parts = cut.cells[held][np.argsort(cut.parents[held], kind="stable")]
        starts = np.bincount(cut.parents[held] + 1, minlength=len(bisection.cells) + 1).cumsum()
        rows, _, *sizes = build_charts(Complex.trusted(bisection.cells[parts], bisection.points))

        def block(a: int, b: int) -> None:
            follow(rows, parts, starts, self.x[a:b], self.cell[a:b], self.weights[a:b], *sizes)

        run_blocks(block, len(self.x), 1 << 16)


# choose(halvings, cells) -> the cells to halve next, or none to end the round. It is told how often each
# constraint's cell has been cut in this round, (N,), and how many cells there are now.
Choice = Callable[[Ints, int], Ints]


class Round(NamedTuple):
    """How a fit did on one cage."""

    error: float
    remark: str  # for the line of progress
    refine: Callable[[], bool] | None  # makes the next cage and says whether it could; None if this one will do


class Cage:
    """A mesh that is refined in place, and remembers its coarser selves for the solver.

    Parameters
    ----------
    points
        (N, D) the cage is a box of cubes round them, each cut into simplices. Or a Complex, to use as it is.
    outputs
        The number of values at a vertex.
    margin
        The least space between the points and the box, as a share of their longest extent.
    max_cells
        Refinement stops here.

    Attributes
    ----------
    complex
        The mesh.
    values
        (n, outputs) at first zero.
    transfers
        Coarsest first, the sparse matrices that interpolate from each coarser mesh to the next.
    """

    def __init__(
        self, points: Floats | Complex, outputs: int, *, margin: float = MARGIN, max_cells: int = MAX_CELLS
    ) -> None:
        self.max_cells = whole(max_cells, "max_cells", 1)
        self.transfers: list[sparse.csr_array] = []
        if isinstance(points, Complex):
            self.complex = points
            if points.n_vertices > 2 * DIRECT:
                self.transfers = _coarse_spaces(points.points)
        else:
            self.complex = _box_around(points, positive(margin, "margin"), self.max_cells)
        self.values = np.zeros((self.complex.n_vertices, outputs))

    def grow(self, fit: Callable[[], Round], progress: Progress) -> list[list[float]]:
        """Call `fit` on ever finer cages, until one will do or none is left. Returns each round's cells and error."""
        history: list[list[float]] = []
        while True:
            error, remark, refine = fit()
            history.append([len(self.complex.cells), error])
            progress(f"{len(self.complex.cells):,} cells: {remark}")
            if refine is None or not refine():
                return history

    def refine_near(self, constraints: Constraints, choose: Choice) -> bool:
        """Halve the cells that `choose` names until it names none, and say whether any could be halved.

        The constraints follow, and `values` go on standing for the same function.
        """
        K = self.complex
        # Loose lower simplices carry no values, and would get among the rows that the constraints count.
        bisection = Bisection(Complex.trusted(K.cells, K.points) if K.lower else K, self.max_cells)
        finest = FINEST * float_rounding(Locator(K).bounds)
        halvings = np.zeros(len(constraints.x), np.int64)
        while not bisection.full:
            marked = choose(halvings, len(bisection.cells))
            corners = bisection.points[bisection.cells[marked]]
            marked = marked[np.abs(corners - corners[:, :1]).max(axis=(1, 2)) > finest]
            if not len(marked):
                break
            cut = bisection.bisect(marked, partly=True)
            halvings += np.isin(constraints.cell, cut.parents, kind="table")
            constraints.follow(bisection, cut)
        return self._adopt(bisection)

    def refine_worst(self, constraints: Constraints, scores: Floats, cells: int) -> bool:
        """Grow to about `cells` cells, by halving those whose constraints have the greatest sum of `scores`."""
        per_vertex = math.factorial(self.complex.dim)
        stride = len(self.complex.cells) // (4 * per_vertex)

        def choose(halvings: Ints, count: int) -> Ints:
            if count >= 0.95 * cells:
                return np.empty(0, np.int64)
            sums = np.bincount(constraints.cell, np.ldexp(scores, -halvings))
            held = np.flatnonzero(sums)
            wanted = 1 + min(stride, (cells - count) // per_vertex)
            return held if len(held) <= wanted else held[np.argpartition(-sums[held], wanted)[:wanted]]

        return self.refine_near(constraints, choose)

    def _adopt(self, bisection: Bisection) -> bool:
        if len(bisection.points) == self.complex.n_vertices:
            return False
        transfer = bisection.transfer()
        self.complex, self.values = bisection.complex(), transfer @ self.values
        levels = self.transfers
        if levels and levels[-1].shape[0] < LEVEL_GROWTH * levels[-1].shape[1]:
            levels, transfer = levels[:-1], transfer @ levels[-1]
        self.transfers = [*levels, transfer]  # a new list, so that a shallow copy of the cage stays whole
        return True


def _box_around(points: Floats, margin: float, max_cells: int) -> Complex:
    dim = points.shape[1]
    if dim > MAX_DIM:
        raise LimitError(f"a cage is built for points of at most {MAX_DIM} coordinates, and these have {dim}")
    lower, upper = points.min(axis=0), points.max(axis=0)
    extents = upper - lower
    longest = max(extents.max() or 1.0, 100 * FINEST * float_rounding(np.array([lower, upper])))
    side = (1 + 2 * margin) * longest / (4 if dim <= 3 else 2)
    cubes = np.ceil((extents + 2 * margin * longest) / side * (1 - 1e-9)).astype(np.int64)
    within_limit(cubes.prod() * math.factorial(dim), max_cells, "cells", "max_cells")
    centre = lower + extents / 2
    return box(centre - cubes * side / 2, centre + cubes * side / 2, cubes)


def _coarse_spaces(vertices: Floats) -> list[sparse.csr_array]:
    """Transfers for a mesh that has no coarser selves: those of a cage round its vertices."""
    cage = Cage(vertices, 0, margin=1e-3)
    constraints = Constraints(cage.complex, vertices)
    while 4 * cage.complex.n_vertices < len(vertices):
        if not cage.refine_worst(constraints, np.ones(len(vertices)), 2 * len(cage.complex.cells)):
            break
    return [*cage.transfers, constraints.matrix(cage.complex)]
