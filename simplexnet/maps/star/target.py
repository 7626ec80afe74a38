"""The complex that a simplicial approximation lands in, as it is subdivided."""

from collections.abc import Callable
from typing import Any

import numpy as np

from simplexnet._base.checks import Array, Ints
from simplexnet._base.jit import size
from simplexnet.geometry.locate.locator import Locator
from simplexnet.geometry.subdivision.refine import Bisection
from simplexnet.maps.adaptive.choose import choose_estimator
from simplexnet.maps.adaptive.function import Function
from simplexnet.maps.adaptive.refinement import Refinement
from simplexnet.maps.star import star_kernels as kernels
from simplexnet.topology.complex import Complex
from simplexnet.topology.subcomplexes import boundary_facets

Homeomorphism = str | Callable[[Any], Any]

SAG = 1 / 16  # the share of eps by which a cell may stray from the curved space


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
