"""The distance from a point to the nearest one at which another output of a map is the greatest."""

import itertools
from functools import cached_property
from typing import Any

import numpy as np

from simplexnet._base.checks import Floats, Ints
from simplexnet.geometry.charts import build_charts
from simplexnet.geometry.locate.gridless import Gridless
from simplexnet.learn.simplicial.distances import distances
from simplexnet.maps.levels.argmax import contenders
from simplexnet.maps.levels.cut import Cut
from simplexnet.maps.plmap import PLMap
from simplexnet.topology.complex import Complex


class Margins:
    """For a map `f` on a box, with the value at the closest point outside it. Each index is built on first use.

    A point leaves its class where another score first equals that class's. So the nearest such point is on a level
    set of the difference of two scores, and those need not be cut where a third score is greater.
    """

    def __init__(self, f: PLMap) -> None:
        self.f = f
        self._walls: dict[int, Gridless | None] = {}
        self._sides: dict[tuple[int, int], Margins] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Margins, (self.f,)

    def __call__(self, x: Floats, labels: Ints, skipped: int = 0) -> Floats:
        """(N,) the distances, given the greatest output at each of the (N, D) points.

        Beyond a side of the box the map does not change across it. So a point there may also keep that coordinate,
        and move as it would within the side. The axes before `skipped` have been tried.
        """
        radii, (lower, upper) = np.full(len(x), np.inf), self.f.bounds
        for label in np.flatnonzero(np.bincount(labels)).tolist():
            if (wall := self._wall(label)) is not None:
                rows = np.flatnonzero(labels == label)
                radii[rows] = distances(wall, x.take(rows, axis=0))
        for axis, end in itertools.product(range(skipped, len(lower) if len(lower) > 1 else 0), (0, 1)):
            if len(beyond := np.flatnonzero(x[:, axis] > upper[axis] if end else x[:, axis] < lower[axis])):
                within = self._side(axis, end)(np.delete(x[beyond], axis, axis=1), labels[beyond], axis)
                radii[beyond] = np.minimum(radii[beyond], within)
        return radii

    def _side(self, axis: int, end: int) -> "Margins":
        """Those of the map on one side of the box, without the coordinate across it."""
        if (axis, end) not in self._sides:
            K = self.f.domain
            on_side = (K.points[:, axis] == self.f.bounds[end, axis])[K.cells]
            meets = on_side.sum(axis=1) == K.dim
            facets = K.cells[meets][on_side[meets]].reshape(-1, K.dim)
            side = Complex.trusted(facets, np.delete(K.points, axis, axis=1))
            self._sides[axis, end] = Margins(PLMap(side, self.f.values))
        return self._sides[axis, end]

    def _wall(self, label: int) -> Gridless | None:
        if label not in self._walls:
            K = self._ties(label)
            self._walls[label] = Gridless(K) if len(K.cells) and build_charts(K).usable.any() else None
        return self._walls[label]

    @cached_property
    def _contenders(self) -> Ints:
        return contenders(self.f.values, self.f.domain.cells)

    def _ties(self, label: int) -> Complex:
        """Simplices on which another score equals this one. They cover the border of its region."""
        K, values, count = self.f.domain, self.f.values, 0
        points, simplices = [K.points[:0]], [K.cells[:0, 1:]]
        for rival in set(range(self.f.n_outputs)) - {label}:
            both = 1 << label | 1 << rival
            cut = Cut(values[:, max(label, rival)] - values[:, min(label, rival)], 0.0)
            pieces, _ = cut.pieces(K.cells[self._contenders & both == both], cut.values > 0, False)
            if self.f.n_outputs > 2:  # Leave out the pieces that a third score exceeds throughout.
                scores = cut.carry(values)
                scores[:, rival] = -np.inf
                pieces = pieces[contenders(scores, pieces) >> label & 1 == 1]
            simplices.append(pieces + count)
            points.append(cut.carry(K.points))
            count += len(points[-1])
        return Complex.trusted(np.concatenate(simplices), np.concatenate(points))
