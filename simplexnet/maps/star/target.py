"""The complex that a simplicial approximation lands in, as it is subdivided."""

import heapq
from collections.abc import Callable
from typing import Any

import numpy as np

from simplexnet._base.arrays import lengths
from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import size
from simplexnet.geometry.locate.locator import Locator
from simplexnet.geometry.subdivision.refine import Bisection
from simplexnet.maps.adaptive.choose import choose_estimator
from simplexnet.maps.adaptive.function import Function
from simplexnet.maps.adaptive.refinement import Refinement
from simplexnet.maps.star import star_kernels as kernels
from simplexnet.topology.adjacency import facet_pairs
from simplexnet.topology.complex import Complex
from simplexnet.topology.faces import corner_subsets
from simplexnet.topology.subcomplexes import boundary_facets

Homeomorphism = str | Callable[[Any], Any]

SAG = 1 / 16  # the share of eps by which a cell may stray from the curved space
MOST_SEARCHED = 50  # cells, for a way round a crease


class Target:
    """A subdivision of L. With a homeomorphism, its vertices are placed on the curved space.

    Attributes
    ----------
    complex
        The present subdivision, where its vertices are placed.
    curved
        How far each cell is from its image under the homeomorphism, if there is one.
    allowance
        The most that this distance may be.
    """

    def __init__(self, L: Complex, homeomorphism: Homeomorphism | None, eps: float, max_cells: int) -> None:
        self.curved: Refinement | None = None
        self.allowance = 0.0
        if homeomorphism is None:
            self.mesh = Bisection(L, max_cells)
        else:
            named = homeomorphism if isinstance(homeomorphism, str) else Function(homeomorphism, "target_homeomorphism")
            self.curved = Refinement(choose_estimator(named, L, max_cells=max_cells))
            self.mesh, self.allowance = self.curved.mesh, SAG * eps
        self._place()
        self._on_rim = np.ones(len(L.cells), bool)
        if L.dim == self.complex.ambient_dim and self.locator.usable.all():
            self._on_rim = np.bincount(boundary_facets(L)[1], minlength=len(L.cells)) > 0

    def _place(self) -> None:
        points = self.curved.estimator.values if self.curved else self.mesh.points
        self.complex = Complex.trusted(self.mesh.cells.copy(), points.copy())
        self.locator = Locator(self.complex)
        # A flat cell of the start is a larger convex piece of L than any of its parts.
        if self.curved or len(self.complex.cells) == len(self.mesh.original.cells):
            self._anchors = self.complex

    def bisect(self, marked: Ints) -> Array:
        """Halve the marked cells. Returns, for each vertex, whether its star may have changed."""
        cut = self.curved.bisect(marked) if self.curved else self.mesh.bisect(marked, partly=True)
        self._place()
        touched = np.zeros(self.complex.n_vertices, bool)
        touched[self.complex.cells[cut.cells]] = True
        return touched

    def sagging(self) -> Ints:
        """The cells that stray from the curved space by more than the allowance."""
        if self.curved is None:
            return np.empty(0, np.int64)
        rows = np.flatnonzero(~(self.curved.errors <= self.allowance))
        return rows[~(self.curved.measure(rows, self.allowance) <= self.allowance)]

    def codomain(self) -> Complex:
        """The present subdivision, with the data of L."""
        return self.mesh.complex().with_points(self.complex.points)

    def creases(self, pairs: Floats, reach: float) -> Floats:
        """(c, D) for (c, 2, D) points of L, a point halfway along a way between them through neighbouring cells.

        It is infinite if there is no way within `reach`. The cells are those before any halving, which are largest.
        """
        L, nearest = self._anchors, self.locator.closest(pairs).cell
        slots, across = facet_pairs(L.faces(L.dim - 1).of_blocks[0]), np.full(L.cells.shape, -1)
        across.flat[slots[0]], across.flat[slots[1]] = slots[1] // (L.dim + 1), slots[0] // (L.dim + 1)
        ends = (nearest if self.curved else self.mesh.roots[nearest]).tolist()
        return np.array([_halfway(L, across, a, b, tips, reach) for (a, b), tips in zip(ends, pairs, strict=True)])

    def lower_rooms(self, hulls: kernels.Hulls, nearest: Ints) -> None:
        """Lower the hulls' rooms to what the cells around them leave.

        `nearest` (c, d + 1) is the closest cell to each corner, and `hulls.heights` the distance to it.
        """
        L, anchors, y = self.complex, self._anchors, hulls.corners
        sizes = size(L.dim + 1), size(L.ambient_dim)
        within = hulls.heights.max(axis=1) == 0
        choices = nearest if self.curved else self.mesh.roots[nearest]
        kernels.measure_heights(y, choices, anchors.points, anchors.cells, hulls.heights, *sizes)
        reach = hulls.heights.max(axis=1) + 2 * hulls.rooms.max(axis=1)
        pairs = np.stack(self.locator.overlapping(y.min(axis=1), y.max(axis=1), reach))
        # A hull that starts within a solid L and is clear of its boundary stays within it.
        within[pairs[0, self._on_rim[self.mesh.roots[pairs[1]]]]] = False
        hulls.heights[within] = 0
        kernels.lower_rooms(hulls, pairs, L.points, L.cells, *sizes)


def _halfway(L: Complex, across: Ints, start: int, goal: int, tips: Floats, reach: float) -> Floats:
    """Of the points where a way between two `tips` crosses facets, the one that best halves its length.

    The way goes from the cell `start` to `goal`, and stays as near as it can to the middle of the tips. A tip may
    itself lie on a facet, so the middle crossing by count could be that tip again.
    """
    sides, y = corner_subsets(L.dim + 1, L.dim)[:, [0, -1]], tips.mean(axis=0)
    waiting: list[tuple[float, int, list[list[float]]]] = [(0.0, start, [])]
    seen: set[int] = set()
    while waiting and len(seen) < MOST_SEARCHED:
        cost, cell, way = heapq.heappop(waiting)
        if cell == goal and way:
            walked = lengths(np.diff([tips[0], *way, tips[1]], axis=0)).cumsum()
            return np.array(way[np.abs(walked[:-1] - walked[-1] / 2).argmin()])
        if cell not in seen and cell != goal:
            seen.add(cell)
            tails, heads = L.points[L.cells[cell, sides.T]]
            along = ((y - tails) * (heads - tails)).sum(axis=1) / np.maximum(lengths(heads - tails) ** 2, 1e-300)
            points = tails + along.clip(0, 1)[:, None] * (heads - tails)
            for other, point, distance in zip(across[cell], points.tolist(), lengths(points - y), strict=True):
                if other >= 0 and distance < reach:
                    heapq.heappush(waiting, (cost + distance, other, [*way, point]))
    return np.full(len(y), np.inf)
