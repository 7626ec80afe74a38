"""The distance between two piecewise-linear maps, computed and not sampled.

Where a cell of one map meets a cell of the other, their difference is linear, so it is longest at a vertex
of the intersection. The largest of those lengths is the error.
"""

import numpy as np

from simplexnet._base.checks import Floats
from simplexnet._base.errors import OutsideError
from simplexnet._base.reports import place
from simplexnet.geometry.charts import build_charts
from simplexnet.geometry.locate.overlay import (
    as_cutters,
    border_points,
    largest_gaps,
    nearby_pairs,
    worst_of_each,
)
from simplexnet.geometry.locate.overlay_kernels import Pieces
from simplexnet.geometry.subdivision.refine import Bisection
from simplexnet.maps.adaptive.estimator import Batch, ErrorEstimator
from simplexnet.maps.adaptive.function import Function
from simplexnet.maps.plmap import PLMap
from simplexnet.topology.complex import Complex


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


class OverlayEstimator(ErrorEstimator):
    """The error of interpolating a PLMap on a mesh that lies within its domain.

    It is exact for cells that fill their space. A curve or a surface is thickened by the map's tolerance, to
    meet the cells that it lies on, which makes the figure an upper bound.
    """

    def __init__(self, g: PLMap, mesh: Bisection) -> None:
        K = mesh.original
        self.fine = g
        self.kind = "exact" if K.dim == K.ambient_dim else "proven"
        super().__init__(Function(self._values_within), mesh)
        self._values_within(K.points[K.cells].mean(axis=1))
        # A cell can span a hole or a notch with its corners, midpoints and centre all in the domain.
        for points in border_points(g.locator, K, 4 * g.tolerance):
            self._values_within(points)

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
