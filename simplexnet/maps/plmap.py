"""A piecewise-linear map: a value at each vertex, interpolated over the cells."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Floats, finite_rows, frozen
from simplexnet._base.errors import InputError
from simplexnet.geometry.charts import build_charts
from simplexnet.geometry.locate.index import parts_of
from simplexnet.geometry.locate.locator import Locator, simplex_index
from simplexnet.maps.base import EXACT, ErrorBound, Outputs
from simplexnet.maps.conflicts import conflicts
from simplexnet.maps.frames import vertex_frames
from simplexnet.maps.nodal import NodalMap
from simplexnet.maps.strain import cell_gradients, stretches
from simplexnet.topology.complex import Complex

SHOWN = 10  # cells that a message names


class PLMap(NodalMap):
    """The map that is linear on each cell of `domain` and takes `values` at its vertices.

    `f(x)` takes points of shape (..., D) and gives float64 values of shape (..., m).

    Parameters
    ----------
    domain
        A complex with points. Beams and shells that stand free of its cells belong to the map too.
    values
        (n, m) one row a vertex. A flat array is one column.
    outside
        What a point outside the domain gives: "raise", "nan", "nearest" (the value at the closest point)
        or "extend" (that value, plus the offset times a frame interpolated from the vertices).
    tolerance
        How far from the domain a point still counts as inside; see `Locator`.
    error
        How far the map is from what it stands for.
    notes
        JSON values that travel with saved and exported files.
    outputs
        Names for slices of the columns.
    """

    def __init__(
        self,
        domain: Complex,
        values: ArrayLike,
        outside: str = "raise",
        *,
        tolerance: float | None = None,
        error: ErrorBound = EXACT,
        notes: Mapping[str, Any] | None = None,
        outputs: Outputs | None = None,
    ) -> None:
        index = simplex_index(domain, tolerance)
        super().__init__(domain, index, frozen(finite_rows(values, "values")), outside, error, notes, outputs)

    @property
    def locator(self) -> Locator:
        """The index of the cells of top dimension."""
        return parts_of(self.index)[0]  # type: ignore[return-value]

    @cached_property
    def gradients(self) -> Floats:
        """(k, m, D) the map's derivative in each cell; NaN in a cell of zero measure."""
        return frozen(cell_gradients(self.locator, self.values))

    @cached_property
    def frames(self) -> Floats:
        """(n, m, D) the per-vertex frames of `outside="extend"`."""
        return frozen(vertex_frames(self.index, self.values))

    def _steepest(self) -> float:
        return max(float(np.linalg.norm(each, 2, axis=(1, 2)).max()) for each in cell_slopes(self))

    def integral(self) -> Floats:
        """(m,) the integral over the cells of top dimension."""
        K = self.domain
        shares = np.bincount(K.cells.ravel(), np.repeat(K.measures / (K.dim + 1), K.dim + 1), K.n_vertices)
        return (np.ascontiguousarray(self.values.T) * shares).sum(axis=1)

    def stretches(self) -> dict[str, Floats]:
        """Each cell's volume change and principal stretches, ready for `with_data(cell_data=...)`.

        "volume_change", (k,), is the length, area or volume of each cell's image over its own. Where cells fill
        the space on both sides it is the Jacobian's determinant, negative for a cell turned inside out.
        "principal_stretches", (k, d), are the singular values of the Jacobian along the cell, largest first.
        Both are NaN for a cell of zero measure.
        """
        return stretches(self.gradients, self.domain.dim)

    def inverse(self) -> PLMap:
        """The exact inverse. A map whose image cells collapse or overlap is refused, naming them.

        It keeps `outside`. Its error is zero: it stands for the inverse of this map itself, even where that
        approximates another.
        """
        K = self.domain
        if self.n_outputs < K.dim:
            raise InputError(
                f"the map has no inverse: every cell collapses, since cells of dimension {K.dim} "
                f"do not fit in {self.n_outputs} coordinates"
            )
        image = K.with_points(self.values)
        collapsed = np.flatnonzero(self.locator.usable & ~build_charts(image).usable)
        if len(collapsed):
            named = ", ".join(map(str, collapsed[:SHOWN])) + (", ..." if len(collapsed) > SHOWN else "")
            raise InputError(f"the map has no inverse: {len(collapsed):,} of its cells collapse (cells {named})")
        backward = PLMap(image, K.points, self.outside)
        # Images that come close without touching leave the map one-to-one, so there is no tolerance here.
        if len((found := conflicts(backward, tolerance=0)).cells):
            raise InputError(f"the map has no inverse: in its image, {found.describe()}")
        return backward


def cell_slopes(f: PLMap) -> Iterator[Floats]:
    """For the cells of each dimension, the (k, m, D) derivatives in those of positive measure."""
    return (cell_gradients(part, f.values)[part.usable] for part in parts_of(f.index))  # type: ignore[attr-defined,arg-type]
