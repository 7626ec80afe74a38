"""Approximating one piecewise-linear map by a smaller one, with an error that is computed and not sampled.

Where a cell of one map meets a cell of the other, their difference is linear, so it is longest at a vertex
of the intersection. The largest of those lengths is the error.
"""

import itertools
from typing import Any

import numpy as np

from simplexnet._base.checks import Floats, Ints, one_of, positive
from simplexnet._base.errors import InputError, OutsideError, ToleranceError
from simplexnet._base.reports import Progress, place
from simplexnet.geometry.charts import build_charts
from simplexnet.geometry.locate.locator import Locator
from simplexnet.geometry.locate.overlay import (
    as_cutters,
    largest_gaps,
    nearby_pairs,
    outward_facets,
    rim,
    worst_of_each,
)
from simplexnet.geometry.locate.overlay_kernels import Pieces
from simplexnet.geometry.rounding import float_rounding
from simplexnet.geometry.subdivision.refine import Bisection
from simplexnet.maps.adaptive.estimator import Batch, Gauge
from simplexnet.maps.adaptive.function import Function
from simplexnet.maps.base import ErrorBound
from simplexnet.maps.conflicts import conflicts
from simplexnet.maps.fitting.cage import MARGIN, MAX_CELLS, Cage, Pins
from simplexnet.maps.fitting.least_squares import Problem, Trend, affine_trend, bending
from simplexnet.maps.plmap import OUTSIDE, PLMap
from simplexnet.topology.complex import Complex

SMOOTHING = 1e-2  # firm, since every cell has samples and the largest error counts, not the mean
AIM = 0.85  # Cells above this share of eps are halved too, since the next fit may push them over it.
LAG = 8  # Cells this many times better than the worst wait: they may miss only because it pulls at them.
FEW = 0.02  # the share of the cells below which the marked ones are cut more than once a round


def distances(g: PLMap, pieces: Pieces, across: float = 0.0) -> tuple[Floats, Floats]:
    """For each of `pieces`, the largest distance between its values and `g`, and the point where that is.

    Parts of `g` up to `across` off a piece's plane count too. The distance is 0 where there are none.
    """
    charts = build_charts(Complex.trusted(pieces.cells.view(), pieces.points.view()))
    usable, noise = np.flatnonzero(charts.usable), g.locator.rounding
    cutters = as_cutters(pieces, charts, noise, max(noise, across))
    fine = Pieces(g.domain.points, g.domain.cells, g.values)
    largest, positions = np.zeros(len(pieces.cells)), pieces.points[pieces.cells[:, 0]]
    for rows, found in nearby_pairs(g.locator, pieces.points, pieces.cells[usable], max(noise, across)):
        gaps = largest_gaps(fine, cutters, found, usable[rows])
        worst = worst_of_each(rows, gaps.sizes)
        worst = worst[gaps.sizes[worst] > 0]
        cells = usable[rows[worst]]
        largest[cells], positions[cells] = gaps.sizes[worst], gaps.positions[worst]
    return largest, positions


class OverlayGauge(Gauge):
    """The error of interpolating a PLMap on a mesh that lies within its domain.

    It is exact for cells that fill their space. A curve or a surface is thickened by the map's tolerance, to
    meet the cells that it lies on, which makes the figure an upper bound.
    """

    def __init__(self, g: PLMap, mesh: Bisection) -> None:
        K = mesh.original
        if K.ambient_dim != g.domain.ambient_dim:
            raise InputError(f"K has {K.ambient_dim} coordinates, and the map's domain has {g.domain.ambient_dim}")
        self.fine = g
        self.kind = "exact" if K.dim == K.ambient_dim else "proven"
        super().__init__(Function(self._values_within), mesh)
        self._values_within(K.points[K.cells].mean(axis=1))
        if K.dim == K.ambient_dim == g.domain.dim:
            # A cell can span a hole or a notch with its corners, midpoints and centre all in the domain.
            self._values_within(_beyond_rim(g, K))

    def _values_within(self, x: Floats) -> Floats:
        found = self.fine.locator(x)
        if (found.cell < 0).any():
            raise OutsideError(
                f"K must lie within the map's domain, and leaves it at {place(x[found.cell.argmin()])}. "
                "With K=None the map is compressed onto a cage round its domain."
            )
        return self.fine.at(found)

    def bound(self, batch: Batch) -> Floats:
        across = 0.0 if self.kind == "exact" else self.fine.tolerance
        pieces = Pieces(self.mesh.points, batch.cells, self.values)
        return np.maximum(batch.seen, distances(self.fine, pieces, across)[0])


def _beyond_rim(g: PLMap, K: Complex) -> Floats:
    """Points of `K` on the boundary facets of `g`, once each facet is moved out beyond the tolerance.

    They are the facets' middles, and a corner of each piece that a cell of `K` cuts from a facet.
    """
    domain, usable, locator = g.domain, np.flatnonzero(g.locator.usable), Locator(K, 0.0)
    owners, opposite = rim(domain.points, domain.cells[usable])
    facets, outward = outward_facets(g.locator, usable[owners], opposite)
    corners = domain.points[facets] + 4 * g.tolerance * outward[:, None]
    points, middles = corners.reshape(-1, K.dim), corners.mean(axis=1)
    moved = Pieces(points, np.arange(facets.size).reshape(facets.shape), np.zeros((len(points), 1)))
    cutters = as_cutters(Pieces(K.points, K.cells, np.zeros((K.n_vertices, 1))), locator.charts, 0.0, 0.0)
    cuts = [largest_gaps(moved, cutters, *pair) for pair in nearby_pairs(locator, points, moved.cells, 0.0)]
    return np.vstack([middles[locator(middles).cell >= 0], *(cut.positions[cut.sizes >= 0] for cut in cuts)])


def compress(
    g: PLMap,
    eps: float,
    *,
    outside: str = "raise",
    margin: float = MARGIN,
    max_cells: int = MAX_CELLS,
    progress: Progress | None = None,
) -> PLMap:
    """`approximate(g, None, eps)`: a map on a cage, within `eps` of `g` over the whole of `g`'s domain.

    Each round fits the cage by least squares, computes the error of each cell, and halves those that miss.
    """
    eps, outside = positive(eps, "eps"), one_of(outside, OUTSIDE, "outside")
    used = np.unique(g.domain.cells[g.locator.usable])
    x, y = g.domain.points[used], g.values[used]
    cage, trend = Cage(x, y.shape[1], margin=margin, max_cells=max_cells), affine_trend(x, y)
    obstacle = _obstacle(g, eps)
    notes: dict[str, Any] = {"error_holds_on": "the domain of the map that was compressed", "history": []}
    while True:
        K = cage.complex
        _solve(cage, trend, *map(np.vstack, zip((x, y), _samples_near(K, g), strict=True)))
        values = cage.values + trend(K.points)
        errors, positions = distances(g, Pieces(K.points, K.cells, values))
        worst = float(errors.max())
        notes["history"].append([len(K.cells), worst])
        if progress:
            progress(f"{len(K.cells):,} cells, error {worst:.3g}; {(errors > eps).sum():,} cells above {eps:g}")
        f = PLMap(K, values, outside, error=ErrorBound(worst, "exact"), notes=notes)
        if worst <= eps:
            return f
        marked = np.flatnonzero(errors > max(AIM * eps, worst / LAG))
        if obstacle or not _refine(cage, marked, positions[marked]):
            cause = obstacle or f"the cage cannot be refined further within max_cells={max_cells:,}"
            where = place(positions[errors.argmax()])
            raise ToleranceError(f"eps={eps:g} is not met: {cause} (the error is {worst:.3g} at {where})", f)
        # The worst points stay among the samples, which leans the fit towards the least largest error.
        x, y = np.vstack([x, positions[marked]]), np.vstack([y, g.at(g.locator.closest(positions[marked]))])


def _obstacle(g: PLMap, eps: float) -> str | None:
    """Why no cage can come within `eps` of `g`, if that is known beforehand."""
    if eps < (noise := 64 * float_rounding(g.values)):
        return f"it is below the rounding of the values, about {noise:.1g}"
    torn = conflicts(g, tolerance=0)
    return f"a cage is continuous, and {torn.describe()}" if (torn.gaps > 2 * eps).any() else None


def _samples_near(K: Complex, g: PLMap) -> tuple[Floats, Floats]:
    """The points of `g`'s domain that are closest to the corners and centres of the cells near it, and `g` there.

    Without samples that grow denser with the cage, the fit would swing freely between the vertices of `g`.
    """
    corners = K.points[K.cells.T]  # (D + 1, k, D)
    centres = corners.mean(axis=0)
    at_centres = g.locator.closest(centres)
    near = at_centres.distance < np.abs(corners - centres).max(axis=(0, 2))
    at_corners = g.locator.closest(K.points[np.unique(K.cells[near])])
    graph = PLMap(g.domain, np.hstack([g.domain.points, g.values]))
    pairs = np.vstack([graph.at(at_centres)[near], graph.at(at_corners)])
    return pairs[:, : K.dim], pairs[:, K.dim :]


def _solve(cage: Cage, trend: Trend, x: Floats, y: Floats) -> None:
    """Fit `cage.values` to the departure of the pairs from `trend`, starting from the last fit."""
    pins = Pins(cage.complex, x)
    design = pins.matrix(cage.complex)
    solver = Problem(design, bending(cage, pins, design)).solver(SMOOTHING)
    cage.values = solver(y - trend(x), cage.values)


def _refine(cage: Cage, marked: Ints, worst_points: Floats) -> bool:
    """Halve the marked cells. While they are few, cutting again at their worst points saves whole rounds."""
    K = cage.complex
    pins, again = Pins(K, worst_points), K.dim - 1 if len(marked) < FEW * len(K.cells) else 0
    later = (np.unique(pins.cell) for _ in range(again))
    rounds = itertools.chain([marked], later)
    return cage.refine_near(pins, lambda *_: next(rounds, marked[:0]))
