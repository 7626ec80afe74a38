"""A map with a value at each node of a mesh, mixed by the weights that an index finds for a point."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.arrays import read_only
from simplexnet._base.checks import Array, Floats
from simplexnet._base.errors import InputError
from simplexnet._base.jit import size
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.locate.index import (
    BLOCK,
    Index,
    Location,
    as_rows,
    inner_points,
    interpolation_matrix,
    outside_error,
    scan,
    scan_slopes,
)
from simplexnet.maps.base import ErrorBound, Map, Outputs
from simplexnet.maps.nodal_kernels import add_offsets, interpolate
from simplexnet.topology.complex import Complex

if TYPE_CHECKING:
    from scipy import sparse


class NodalMap(Map):
    """What `PLMap` and `ElementMap` share: all but the `index`, which gives the cells their shape functions."""

    index: Index
    values: Floats

    def __init__(
        self,
        domain: Complex,
        index: Index,
        values: Floats,
        outside: str,
        error: ErrorBound,
        notes: Mapping[str, Any] | None,
        outputs: Outputs | None,
        more_columns: int = 0,
    ) -> None:
        if len(values) != domain.n_vertices:
            raise InputError(f"values must have one row a vertex ({domain.n_vertices}), not {len(values)}")
        super().__init__((domain.ambient_dim, values.shape[1] + more_columns), outside, error, notes, outputs)
        self.domain, self.index, self.values = domain, index, values

    def to_state(self) -> dict[str, Any]:
        """The constructor's arguments."""
        own = {"domain": self.domain, "values": self.values, "tolerance": self.index.given_tolerance}
        return own | super().to_state()

    def describe(self) -> dict[str, Any]:
        """The facts that `simplexnet info` shows and exported files carry."""
        return {"cells": len(self.index.nodes), "cell_dimension": self.domain.dim} | super().describe()

    @property
    def tolerance(self) -> float:
        """How far from the domain a point counts as inside."""
        return self.index.tolerance

    @property
    def bounds(self) -> Floats:
        """(2, D) the lower and upper corner of the box round the domain."""
        return self.index.bounds

    @property
    @abstractmethod
    def frames(self) -> Floats:
        """(n, m, D) the per-vertex frames of `outside="extend"`."""

    def distance(self, x: ArrayLike) -> Floats:
        """(...,) how far each point is from the domain; NaN for one that is not finite."""
        return self.index.closest(x).distance

    def sample_points(self, count: int) -> Floats:
        """(count, D) seeded points well inside cells, where even a map with cracks has one value."""
        return inner_points(self.index, count)

    def __call__(self, x: ArrayLike) -> Floats:
        """(..., m) the values at points of shape (..., D)."""
        index = self.index
        rows, shape = as_rows(x, self.n_inputs)
        out, missed = evaluate(self, index, rows, self.reach, self.values)
        if missed:
            self._refuse_outside(rows)
        return out.reshape(*shape, self.n_outputs)

    def _refuse_outside(self, rows: Array) -> None:
        if self.outside == "raise":
            raise outside_error(rows, self.index.closest(rows, self.reach).cell < 0, self.distance, self.tolerance)

    def _with_cell_columns(self, nodal: Floats, cell: Array, derivative: bool = False) -> Floats:
        """The whole rows, given those of the columns that have values at the nodes."""
        return nodal

    def _scales(self) -> tuple[Floats, Floats, float]:
        corners = self.domain.points[self.index.nodes[:: 1 + len(self.index.nodes) // 1024]]
        largest = np.nanmax(np.abs(self.values), initial=0)
        return np.ptp(corners, axis=1).max(axis=1), np.abs(corners).max(axis=1), float(largest)

    def _middle(self) -> Floats:
        values = np.nan_to_num(self.values[np.unique(self.index.nodes)])
        return (values.min(axis=0) + values.max(axis=0)) / 2

    def _shifted(self, before: Floats, after: Floats) -> dict[str, Any]:
        return {"domain": self.domain.with_points(self.domain.points - before), "values": self.values - after}

    def locate(self, x: ArrayLike) -> Location:
        """Where the map takes its value for each point, by its rule for points outside."""
        found = self.index.closest(x, self.reach)
        if (found.cell < 0).any():
            self._refuse_outside(as_rows(x, self.n_inputs)[0])
        return found

    def at(self, location: Location, values: Floats | None = None) -> Floats:
        """(..., m) the map's values, or other vertex `values`, at places in the domain; NaN where the cell is -1."""
        table, nodes = self.values if values is None else read_only(values), self.index.nodes
        cell = np.require(location.cell, np.int64, ["C", "W"]).ravel()
        weights = np.require(location.weights, np.float64, ["C", "W"]).reshape(-1, nodes.shape[1])
        if len(weights) != len(cell) or cell.max(initial=-1) >= len(nodes):
            raise InputError("this location is not in the map's domain")
        if table.ndim != 2 or len(table) != len(self.values):
            raise InputError(f"values must have shape ({len(self.values)}, m), not {table.shape}")
        out = np.empty((len(cell), table.shape[1]))
        run_blocks(lambda a, b: interpolate(nodes, table, cell[a:b], weights[a:b], out[a:b]), len(cell), BLOCK)
        out = self._with_cell_columns(out, cell) if values is None else out
        return out.reshape(*np.shape(location.cell), out.shape[1])

    def is_own_rest(self, points: Floats) -> bool:
        """Whether `points` are the domain's own vertices, in order, at which the map stores its values."""
        own, extra = points[:, : self.n_inputs], points[:, self.n_inputs :]
        return self.values.shape[1] == self.n_outputs and np.array_equal(own, self.domain.points) and not extra.any()

    def at_vertices(self) -> Floats:
        """(n, m) the value at each vertex of the domain, by index."""
        return self.values if self.values.shape[1] == self.n_outputs else super().at_vertices()

    def bind(self, x: ArrayLike) -> sparse.csr_array:
        """Locate fixed points once: the sparse (N, n) matrix `B` for which `B @ values` is the map at `x`.

        Any other vertex values, such as each frame of an animation, replay with the same matrix.
        """
        if self.outside == "extend":
            raise InputError('outside="extend" is not linear in the vertex values, so it cannot be bound')
        cell, weights, _ = self.locate(as_rows(x, self.n_inputs)[0])
        return interpolation_matrix(self.index.nodes, len(self.values), cell, weights)

    def _jacobian(self, x: ArrayLike, sliding: bool) -> Floats:
        rows, shape = as_rows(x, self.n_inputs)
        out = np.empty((len(rows), self.n_outputs, self.n_inputs))

        def write(start: int, stop: int, block: Floats, found: Location, slopes: Floats) -> None:
            out[start:stop] = self._with_cell_columns(
                self._nodal_slopes(block, found, slopes, sliding), found.cell, True
            )
            out[start:stop][found.cell < 0] = np.nan

        if scan_slopes(self.index, rows, self.reach, write, sliding):
            self._refuse_outside(rows)
        return out.reshape(shape + out.shape[1:])

    def _nodal_slopes(self, x: Floats, found: Location, slopes: Floats, sliding: bool) -> Floats:
        missing, vertices = found.cell[:, None] < 0, self.index.nodes[found.cell]
        result = (self.values[vertices] - self.values[vertices[:, :1]]).mT @ slopes
        if self.outside == "extend" and sliding:
            corners, weights = self.domain.points[vertices], np.where(missing, 0, found.weights)
            edges, frames = corners - corners[:, :1], self.frames[vertices]
            offsets = np.where(missing, 0, x - corners[:, 0] - (weights[:, None] @ edges)[:, 0])
            result += np.einsum("nimd,nd->nmi", frames, offsets) @ slopes
            result += np.einsum("ni,nimd->nmd", weights, frames) @ (np.eye(x.shape[1]) - edges.mT @ slopes)
        return result


def evaluate(f: NodalMap, index: Index, rows: Array, reach: float, values: Floats) -> tuple[Floats, int]:
    """The map with these vertex `values` at `rows`, with NaN beyond `reach`, and how many are that far.

    `index` has the map's own cells.
    """
    nodes = index.nodes
    frames = f.frames if f.outside == "extend" else None
    out = np.empty((len(rows), f.n_outputs))

    def write(start: int, stop: int, x: Floats, found: Location) -> None:
        nodal = out[start:stop] if values.shape[1] == f.n_outputs else np.empty((len(x), values.shape[1]))
        interpolate(nodes, values, found.cell, found.weights, nodal)
        if frames is not None:
            add_offsets(f.domain.points, nodes, frames, x, *found, nodal, size(f.n_inputs))
        if values.shape[1] < f.n_outputs:
            out[start:stop] = f._with_cell_columns(nodal, found.cell)

    return out, scan(index, rows, reach, write)
