"""The problem that a fit solves on one cage: squared misses at the pairs, plus smoothing times bending."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from simplexnet._base.checks import Array, Floats
from simplexnet.geometry.charts import Charts, build_charts
from simplexnet.maps.fitting.cage import Cage, Constraints
from simplexnet.maps.fitting.cage_kernels import fill_kinks
from simplexnet.maps.multigrid.solver import Hierarchy, Multigrid, Symmetric, gram
from simplexnet.topology.complex import Complex
from simplexnet.topology.faces import enumerate_faces

VOID = 0.1  # the stiffness of empty space, against that of the cells at the points
STIFFEST = 16.0  # how much stiffer than a typical cell a small one may be: more, and refining would not help
THIN = 1e-3  # the share of their extent below which points count as flat, unless their images are exact


class Trend(NamedTuple):
    """An affine map."""

    centre: Floats  # (D,)
    slopes: Floats  # (D, m)
    value: Floats  # (m,) at the centre

    def __call__(self, x: Floats) -> Floats:
        return (x - self.centre) @ self.slopes + self.value


def affine_trend(x: Floats, y: Floats) -> Trend:
    """The affine map of least squares.

    Points in a plane or on a line leave it open across them. A deformation is then completed as a
    similarity would be, so that it does not flatten space; any other map is constant across them.
    """
    centre, value = x.mean(axis=0), y.mean(axis=0)
    offsets, changes = x - centre, y - value
    drift = offsets.mean(axis=0)  # what the first mean rounded away
    offsets -= drift
    value = value + changes.mean(axis=0)
    changes = y - value
    basis, spreads, axes = np.linalg.svd(offsets, full_matrices=False)
    shares = basis.T @ changes
    unexplained = np.linalg.norm(changes - basis @ shares) / max(np.linalg.norm(changes), np.finfo(float).tiny)
    rounding = 16 * np.finfo(float).eps * np.abs(x).max() * math.sqrt(len(x))
    known = spreads > max(rounding, spreads[0] * THIN)
    # A thin direction counts if the images follow it closely, which proves nothing without a point to spare.
    followed = spreads > max(rounding, spreads[0] * unexplained / THIN)
    if followed.sum() > known.sum() and len(np.unique(x, axis=0)) > followed.sum() + 1:
        known = followed
    slopes = axes[known].T @ (shares[known] / spreads[known, None])
    if known.sum() < x.shape[1] == y.shape[1]:
        across = np.eye(x.shape[1]) - axes[known].T @ axes[known]
        stretch = np.linalg.norm(slopes) / math.sqrt(known.sum()) if known.any() else 1.0
        left, _, right = np.linalg.svd(slopes + 1e-12 * stretch * across)  # Of equal turns, take the least.
        left[:, -1] *= np.sign(np.linalg.det(left @ right))
        slopes = slopes + stretch * across @ left @ right
    return Trend(centre, slopes, value - drift @ slopes)


class Bending(NamedTuple):
    """The two parts of the penalty on a function's departure u from its trend, on a cage and its coarser selves."""

    kinks: sparse.csr_array  # zero for affine functions alone
    energy: Symmetric  # the same on every level
    tether: Floats  # the diagonal of a faint pull to the trend, which decides where the points leave u open
    hierarchy: Hierarchy


def bending(cage: Cage, constraints: Constraints, design: sparse.csr_array) -> Bending:
    """The energy of a thin plate on the cage, in units that make a kink in a typical cell cost about one miss.

    From 3D on, a plate of even stiffness comes to a point at each pair, like a tent. This one is stiffer at the
    points than between them, which rounds it there, and lets parts that are near but apart move apart.
    """
    K = cage.complex
    charts, dim = build_charts(K), K.dim
    sizes = (math.factorial(dim) * np.where(charts.usable, K.measures, np.nan)) ** (1 / dim)
    typical = np.nanmedian(sizes[constraints.cell])
    stiffness = sizes ** (4 - dim) * np.minimum((typical / sizes) ** max(4.5 - dim, 0.5), STIFFEST)
    stiffness[~charts.usable] = 0
    if dim >= 3:
        presence = design.sum(axis=0)[K.cells].mean(axis=1)  # about the number of points near each corner
        stiffness *= VOID + presence / (presence + 0.05)

    pull = 0.1 * stiffness * K.measures / np.ptp(K.points, axis=0).max() ** 4
    tether: Array = np.bincount(K.cells.ravel(), pull.repeat(dim + 1), K.n_vertices)
    energy, hierarchy = gram(kinks(K, stiffness, charts)), Hierarchy(K.n_vertices, cage.transfers)
    return Bending(energy, hierarchy.coarsened(energy), hierarchy.lumped(tether), hierarchy)


def kinks(K: Complex, stiffness: Floats, charts: Charts | None = None) -> sparse.csr_array:
    """A sparse row for each two cells that share a facet, whose square is the energy of a function's kink there."""
    charts, dim = charts or build_charts(K), K.dim
    facets, (of_cells,) = enumerate_faces([K.cells], dim - 1)
    shape = of_cells.size - len(facets), dim + 2
    columns, entries = np.empty(shape, np.int32), np.empty(shape)
    mesh = charts.rows, K.cells, of_cells[:, ::-1].copy(), K.measures, stiffness
    count = fill_kinks(*mesh, np.full(len(facets), -1), columns, entries, charts.corners, charts.space)
    starts = np.arange(count + 1, dtype=np.int32) * (dim + 2)
    return sparse.csr_array((entries[:count].ravel(), columns[:count].ravel(), starts), (count, K.n_vertices))


class Problem:
    """Least squares for values at a cage's vertices, from the pairs whose rows the `design` matrix has."""

    def __init__(self, design: sparse.csr_array, bending: Bending) -> None:
        self.design, self.bending = design, bending
        self.gram = bending.hierarchy.coarsened(gram(design))

    def solver(self, smoothing: float) -> "Solver":
        """Prepare the solution for one weight of the penalty."""
        normal, (bends, energy, tether, hierarchy) = self.gram, self.bending
        pull = min(smoothing, 1e-3) * tether
        matrix = Symmetric(
            normal.diagonal + smoothing * energy.diagonal + pull, normal.lower + smoothing * energy.lower
        )
        return Solver(self.design, smoothing, bends, pull[: bends.shape[1], None], Multigrid(hierarchy, matrix))


def cage_solver(cage: Cage, constraints: Constraints, smoothing: float) -> "Solver":
    """The solver for all the pairs, on the cage as it is now."""
    design = constraints.matrix(cage.complex)
    return Problem(design, bending(cage, constraints, design)).solver(smoothing)


class Solver(NamedTuple):
    """A `Problem` with its smoothing chosen."""

    design: sparse.csr_array
    smoothing: float
    kinks: sparse.csr_array
    pull: Floats  # (n, 1)
    multigrid: Multigrid

    def __call__(self, targets: Floats, start: Floats | None = None) -> Floats:
        """(n, m) the best vertex values for `targets`, (N, m). A `start` near them saves steps."""
        if start is None:
            return self.multigrid.solve(self.design.T @ targets, _squares(targets, targets))
        misses = targets - self.design @ start
        forces = self.smoothing * (self.kinks @ start) + self.pull * start
        objectives = _squares(misses, misses) + np.abs(_squares(start, forces))
        return start + self.multigrid.solve(self.design.T @ misses - forces, objectives)


def _squares(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->j", a, b)
