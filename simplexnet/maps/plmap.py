"""A piecewise-linear map: a value at each vertex, interpolated over the cells."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Array, Floats, finite_rows, frozen, one_of
from simplexnet._base.errors import InputError, OutsideError
from simplexnet._base.jit import size
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.locate.locator import BLOCK, Location, Locator, interpolation_matrix
from simplexnet.geometry.locate.search_kernels import interpolate
from simplexnet.maps.base import EXACT, KINDS, ErrorBound, Map
from simplexnet.maps.frames import vertex_frames
from simplexnet.maps.jacobian import jacobians
from simplexnet.maps.plmap_kernels import add_offsets
from simplexnet.topology.complex import Complex

if TYPE_CHECKING:
    from scipy import sparse

OUTSIDE = ("raise", "nan", "nearest", "extend")


class PLMap(Map):
    """The map that is linear on each cell of `domain` and takes `values` at its vertices.

    `f(x)` takes points of shape (..., D) and gives float64 values of shape (..., m).

    Parameters
    ----------
    domain
        A complex with points.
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
    ) -> None:
        self.locator = Locator.of(domain) if tolerance is None else Locator(domain, tolerance)
        self.domain = domain
        self.values: Floats = frozen(finite_rows(values, "values"))
        if len(self.values) != domain.n_vertices:
            raise InputError(f"values must have one row a vertex ({domain.n_vertices}), not {len(self.values)}")
        self.outside = one_of(outside, OUTSIDE, "outside")
        self.error = ErrorBound(float(error[0]), one_of(error[1], KINDS, "the error's kind"))
        self.notes = dict(notes or {})
        self._corners = size(domain.dim + 1)

    def to_state(self) -> dict[str, Any]:
        """The constructor's arguments."""
        state = {name: getattr(self, name) for name in ("domain", "values", "outside", "error", "notes")}
        return state | {"tolerance": self.locator.given_tolerance}

    def __repr__(self) -> str:
        name, (value, kind) = type(self).__name__, self.error
        return f"{name}({self.domain} -> {self.values.shape[1]}D, outside={self.outside!r}, error {value:.3g} {kind})"

    def describe(self) -> dict[str, Any]:
        """The facts that `simplexnet info` shows and exported files carry."""
        return {
            "cells": len(self.domain.cells),
            "cell_dimension": self.domain.dim,
            "inputs": self.domain.ambient_dim,
            "outputs": self.values.shape[1],
            "outside": self.outside,
            "tolerance": self.tolerance,
            "error": self.error.value,
            "error_kind": self.error.kind,
        } | {name: note for name, note in self.notes.items() if name != "history"}

    @property
    def tolerance(self) -> float:
        """How far from the domain a point counts as inside."""
        return self.locator.tolerance

    @property
    def reach(self) -> float:
        """How far from the domain the map has values."""
        return np.inf if self.outside in ("nearest", "extend") else self.locator.tolerance

    def __call__(self, x: ArrayLike) -> Floats:
        """(..., m) the values at points of shape (..., D)."""
        rows, shape = self.locator.as_rows(x)
        out = np.empty((len(rows), self.values.shape[1]))
        if self.fill(rows, out, self.reach, self.values) and self.outside == "raise":
            raise self.outside_error(rows, np.isnan(out[:, 0]))
        return out.reshape(*shape, out.shape[1])

    def fill(self, rows: Array, out: Floats, reach: float, values: Floats) -> int:
        """Interpolate the vertex `values` at `rows` into `out`, with NaN beyond `reach`, and count those."""
        K = self.domain
        frames = self.frames if self.outside == "extend" else None

        def write(start: int, stop: int, x: Floats, found: Location) -> None:
            interpolate(K.cells, values, found.cell, found.weights, out[start:stop], self._corners)
            if frames is not None:
                add_offsets(K.points, K.cells, frames, x, *found, out[start:stop], size(K.ambient_dim))

        return self.locator.scan(rows, reach, write)

    def outside_error(self, rows: Array, outside: Array, offset: int = 0) -> OutsideError:
        """The error for the `rows` marked as `outside`, which are numbered from `offset`."""
        first = int(outside.argmax())
        distance = self.locator.closest(rows[first : first + 1]).distance[0]
        how = f"is {distance:.3g} away" if np.isfinite(distance) else "is not finite"
        return OutsideError(
            f"{outside.sum():,} of {len(rows):,} points lie outside the domain. The first, row {offset + first} at "
            f"{rows[first].tolist()}, {how}, and the tolerance is {self.tolerance:.3g}. "
            'Raise tolerance, or set outside to "nan", "nearest" or "extend".'
        )

    def locate(self, x: ArrayLike) -> Location:
        """Where the map takes its value for each point, by its rule for points outside."""
        found = self.locator.closest(x, self.reach)
        if self.outside == "raise" and (found.cell < 0).any():
            raise self.outside_error(self.locator.as_rows(x)[0], found.cell.ravel() < 0)
        return found

    def at(self, location: Location, values: Floats | None = None) -> Floats:
        """(..., m) the map's values, or other vertex `values`, at places in the domain; NaN where the cell is -1."""
        values = self.values if values is None else values
        cell = np.require(location.cell, np.int64, ["C", "W"]).ravel()
        weights = np.require(location.weights, np.float64, ["C", "W"]).reshape(-1, len(self._corners))
        if len(weights) != len(cell) or cell.max(initial=-1) >= len(self.domain.cells):
            raise InputError("this location is not in the map's domain")
        if values.ndim != 2 or len(values) != len(self.values):
            raise InputError(f"values must have shape ({len(self.values)}, m), not {values.shape}")
        out, cells = np.empty((len(cell), values.shape[1])), self.domain.cells
        run_blocks(
            lambda a, b: interpolate(cells, values, cell[a:b], weights[a:b], out[a:b], self._corners), len(cell), BLOCK
        )
        return out.reshape(*np.shape(location.cell), out.shape[1])

    def at_vertices(self) -> Floats:
        """(n, m) the value at each vertex of the domain, by index."""
        return self.values

    def bind(self, x: ArrayLike) -> sparse.csr_array:
        """Locate fixed points once: the sparse (N, n) matrix `B` for which `B @ values` is the map at `x`.

        Any other vertex values, such as each frame of an animation, replay with the same matrix.
        """
        if self.outside == "extend":
            raise InputError('outside="extend" is not linear in the vertex values, so it cannot be bound')
        cell, weights, _ = self.locate(self.locator.as_rows(x)[0])
        return interpolation_matrix(self.domain, cell, weights)

    @cached_property
    def gradients(self) -> Floats:
        """(k, m, D) the map's derivative in each cell; NaN in a cell of zero measure."""
        cells = self.domain.cells
        changes = self.values[cells[:, 1:]] - self.values[cells[:, :1]]
        slopes = self.locator.charts.gradients(np.arange(len(cells)))[:, 1:]
        slopes[~self.locator.usable] = np.nan
        return frozen(changes.mT @ slopes)

    @cached_property
    def frames(self) -> Floats:
        """(n, m, D) the per-vertex frames of `outside="extend"`."""
        return frozen(vertex_frames(self))

    def jacobian(self, x: ArrayLike) -> Floats:
        """(..., m, D) the derivative at each point, by the same rule for points outside as `f(x)`."""
        rows, shape = self.locator.as_rows(x)
        out = np.empty((len(rows), self.values.shape[1], self.domain.ambient_dim))

        def write(start: int, stop: int, block: Floats, found: Location) -> None:
            out[start:stop] = jacobians(self, block, found)

        if self.locator.scan(rows, self.reach, write) and self.outside == "raise":
            raise self.outside_error(rows, np.isnan(out[:, 0, 0]))
        return out.reshape(shape + out.shape[1:])

    def stretches(self) -> dict[str, Floats]:
        """Each cell's volume change and principal stretches, ready for `with_data(cell_data=...)`."""
        from simplexnet.maps.strain import stretches

        return stretches(self)

    def inverse(self) -> PLMap:
        """The exact inverse. A map whose image cells collapse or overlap is refused, naming them."""
        from simplexnet.maps.inverse import inverse

        return inverse(self)
