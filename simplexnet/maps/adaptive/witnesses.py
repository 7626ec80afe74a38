"""Sample points whose error exceeded their cell's estimate.

They stay with their cells through bisection, since the probes of the halves might miss the place.
"""

import numpy as np

from simplexnet._base.arrays import ranges
from simplexnet._base.checks import Floats, Ints
from simplexnet.geometry.subdivision.refine import Bisection, Cut
from simplexnet.maps.adaptive.lattice import shape_functions


class Witnesses:
    """Points `x` with values `y`, each in the cell `rows` of a growing mesh."""

    def __init__(self, mesh: Bisection, outputs: int) -> None:
        self.mesh = mesh
        self.rows, self.x, self.y = np.empty(0, np.int64), mesh.points[:0].copy(), np.empty((0, outputs))

    def add(self, rows: Ints, x: Floats, y: Floats) -> None:
        """Keep one more sample in each of these cells."""
        self.rows, self.x, self.y = np.append(self.rows, rows), np.vstack([self.x, x]), np.vstack([self.y, y])

    def follow(self, cut: Cut) -> None:
        """Hand each witness of a cell that was cut to the part that holds it."""
        moved = np.flatnonzero(np.isin(self.rows, cut.cells, kind="table"))
        if not len(moved):
            return
        parts = np.flatnonzero(np.isin(cut.parents, self.rows[moved], kind="table"))
        parts = parts[np.argsort(cut.parents[parts], kind="stable")]
        first, last = (np.searchsorted(cut.parents[parts], self.rows[moved] + step) for step in (0, 1))
        starts, owners = np.cumsum(last - first) - (last - first), np.repeat(np.arange(len(moved)), last - first)
        candidates = cut.cells[parts[ranges(first, last - first)]]
        inside = self._weights(candidates, moved[owners]).min(axis=1)
        self.rows[moved] = candidates[np.lexsort((-inside, owners))[starts]]

    def errors(self, rows: Ints, nodal: Floats, degree: int) -> Floats:
        """(c,) the largest error of the interpolants of `nodal` at the witnesses in each of these cells."""
        largest = np.zeros(len(rows))
        here = np.flatnonzero(np.isin(self.rows, rows, kind="table"))
        if len(here):
            holders, order = self.rows[here], np.argsort(rows)
            owners = order[np.searchsorted(rows, holders, sorter=order)]
            f = np.einsum("wi,wim->wm", shape_functions(self._weights(holders, here), degree), nodal[owners])
            np.maximum.at(largest, owners, np.linalg.norm(self.y[here] - f, axis=1))
        return largest

    def _weights(self, rows: Ints, witnesses: Ints) -> Floats:
        """(c, d + 1) the barycentric weights of a witness in each cell, which may be flat."""
        rows, which = np.unique(rows, return_inverse=True)
        corners = self.mesh.points[self.mesh.cells[rows]]
        inverses = np.linalg.pinv(corners[:, 1:] - corners[:, :1])
        rest = np.einsum("cx,cxi->ci", self.x[witnesses] - corners[which, 0], inverses[which])
        return np.column_stack([1 - rest.sum(axis=1), rest])
