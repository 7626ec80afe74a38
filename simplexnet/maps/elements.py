"""A map through a mesh's own finite elements, with fields at their nodes or constant on each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.arrays import lengths
from simplexnet._base.checks import Array, Floats, Ints, frozen, real_array
from simplexnet._base.errors import InputError
from simplexnet.geometry.curved.locator import ElementLocator, element_index
from simplexnet.geometry.curved.mesh import ElementMesh, element_blocks
from simplexnet.geometry.locate.index import Index, parts_of
from simplexnet.geometry.locate.locator import simplex_index
from simplexnet.maps.base import EXACT, ErrorBound, Outputs
from simplexnet.maps.grids.grid import GridMap
from simplexnet.maps.grids.voxels import voxel_grid
from simplexnet.maps.nodal import NodalMap
from simplexnet.maps.plmap import PLMap
from simplexnet.maps.tables import kept_table
from simplexnet.topology.complex import Complex

SUSPECTS = 64  # elements whose error is sampled densely


class ElementMap(NodalMap):
    """The map that the shape functions of a file's elements give. Their geometry may be curved.

    `field_map` and `deformation` make one from a result, and `approximate` one of higher degree.

    Parameters
    ----------
    domain
        A complex whose `source` has the elements. Polygons and polyhedra keep their split into simplices.
    values
        (n, m) one row a node. NaN is allowed, and spreads over the node's elements.
    outside, tolerance, error, notes, outputs
        As for `PLMap`.
    cell_values, cell_columns
        (E, c) further outputs that are constant on each element of top dimension, and the columns that they take.
    split
        Take each simplex for an element.
    """

    cell_values: Floats
    cell_columns: tuple[int, ...]
    split: bool

    def __init__(
        self,
        domain: Complex,
        values: ArrayLike,
        outside: str = "raise",
        *,
        cell_values: ArrayLike | None = None,
        cell_columns: Sequence[int] | None = None,
        split: bool = False,
        tolerance: float | None = None,
        error: ErrorBound = EXACT,
        notes: Mapping[str, Any] | None = None,
        outputs: Outputs | None = None,
    ) -> None:
        index = (simplex_index if split else element_index)(domain, tolerance)
        count, nodal = len(parts_of(index)[0].nodes), field_rows(values, "values")
        self.cell_values = field_rows(np.empty((count, 0)) if cell_values is None else cell_values, "cell_values")
        self.split, extra = bool(split), self.cell_values.shape[1]
        total = nodal.shape[1] + extra
        self.cell_columns = tuple(map(int, range(nodal.shape[1], total) if cell_columns is None else cell_columns))
        if len(self.cell_values) != count:
            raise InputError(f"cell_values must have one row an element ({count}), not {len(self.cell_values)}")
        if not total or len(set(self.cell_columns) & set(range(total))) != extra or len(self.cell_columns) != extra:
            raise InputError(f"cell_columns must be {extra} of the map's {total} columns, and it must have some")
        super().__init__(domain, index, nodal, outside, error, notes, outputs, extra)

    def to_state(self) -> dict[str, Any]:
        """The constructor's arguments."""
        cells = {"cell_values": self.cell_values, "cell_columns": self.cell_columns} if self.cell_columns else {}
        return super().to_state() | cells | {"split": self.split}

    def describe(self) -> dict[str, Any]:
        """The facts that `simplexnet info` shows and exported files carry."""
        kinds = [kind for part in parts_of(self.index) for kind in elements_of(part).names]
        return {"elements": ", ".join(dict.fromkeys(kinds))} | super().describe()

    @cached_property
    def order(self) -> Ints:
        """(m,) where each output is among the columns of `values` followed by those of `cell_values`."""
        nodal = [column for column in range(self.n_outputs) if column not in self.cell_columns]
        return np.argsort([*nodal, *self.cell_columns])

    def _with_cell_columns(self, nodal: Floats, cell: Array, derivative: bool = False) -> Floats:
        if not self.cell_columns:
            return nodal
        constant = cell_rows(self.cell_values, cell)
        constant = 0 * constant[..., None] * np.ones(self.n_inputs) if derivative else constant
        return np.hstack([nodal, constant])[:, self.order]

    def nodal_columns(self, outputs: slice) -> Floats:
        """(n, k) the values of those of some outputs that have values at the nodes."""
        columns = self.order[outputs]
        return self.values[:, columns[columns < self.values.shape[1]]]

    @cached_property
    def on_split(self) -> PLMap:
        """The nodal values on the simplices, with no claim to stand for this map. NaN counts as zero."""
        values = np.nan_to_num(self.values) if self.values.size else np.zeros(len(self.values))
        return PLMap(self.domain, values, self.outside, tolerance=self.index.given_tolerance)

    @cached_property
    def on_grid(self) -> GridMap | None:
        """The same map with no index, if its elements are the voxels of an image."""
        if self.split or self.cell_columns or self.outside == "extend":
            return None
        claims = {"tolerance": self.tolerance, "error": self.error, "notes": self.notes, "outputs": self.outputs}
        return voxel_grid(self.domain, self.values, self.outside, **claims)

    def __call__(self, x: ArrayLike) -> Floats:
        """(..., m) the values at points of shape (..., D)."""
        return super().__call__(x) if self.on_grid is None else self.on_grid(x)

    @cached_property
    def frames(self) -> Floats:
        """(n, m, D) the per-node frames of `outside="extend"`: those of the split, interpolated to the other nodes."""
        K, frames = self.domain, self.on_split.frames[:, : self.values.shape[1]].copy()
        others = np.setdiff1d(self.index.nodes, self.on_split.index.nodes)
        if len(others) and frames.size:
            carrier = PLMap(K, frames.reshape(len(frames), -1), "nearest")
            frames[others] = carrier(K.points[others]).reshape(len(others), *frames.shape[1:])
        return frozen(frames)

    def integral(self) -> Floats:
        """(m,) the integral over the elements of top dimension."""
        return np.ascontiguousarray(self.element_integrals().T).sum(axis=1)

    def element_integrals(self) -> Floats:
        """(E, m) the integral over each element of top dimension."""
        mesh = elements_of(parts_of(self.index)[0])
        nodal = np.empty((len(mesh.nodes), self.values.shape[1]))
        for column, values in enumerate(self.values.T):
            nodal[:, column] = np.einsum("ew,ew->e", mesh.masses, values[mesh.nodes])
        return np.hstack([nodal, self.cell_values * mesh.masses.sum(axis=1, keepdims=True)])[:, self.order]

    def linear(self) -> PLMap:
        """The PLMap on the split into simplices. Its error is its distance from this map, plus this map's own."""
        if self.cell_columns or np.isnan(self.values).any():
            raise InputError(
                "a field that is constant on each cell, or has NaN, is not continuous and piecewise linear; "
                "`to_point_data` averages a cell field to the vertices"
            )
        miss = split_error(self)
        error = ErrorBound(miss + self.error.value, "sampled") if miss else self.error
        return self.on_split.replace(error=error, notes=self.notes, outputs=self.outputs)

    def stretches(self) -> dict[str, Floats]:
        """Those of the simplices, as for `PLMap`."""
        return self.on_split.stretches()

    def inverse(self) -> ElementMap:
        """The exact inverse: the same elements, with points and values swapped. The split must be one-to-one."""
        if self.cell_columns or np.isnan(self.values).any():
            raise InputError("the map has no inverse: it is constant on its cells, or has NaN")
        image = self.on_split.inverse().domain
        return ElementMap(image, self.domain.points, self.outside, split=self.split)

    def _scales(self) -> tuple[Floats, Floats, float]:
        *cells, largest = super()._scales()
        return cells[0], cells[1], max(largest, float(np.nanmax(np.abs(self.cell_values), initial=0)))

    def _middle(self) -> Floats:
        constant = np.nan_to_num(self.cell_values)
        return np.r_[super()._middle(), (constant.min(axis=0) + constant.max(axis=0)) / 2][self.order]

    def _shifted(self, before: Floats, after: Floats) -> dict[str, Any]:
        nodal, constant = np.split(after[np.argsort(self.order)], [self.values.shape[1]])
        return super()._shifted(before, nodal) | {"cell_values": self.cell_values - constant}


def field_rows(value: ArrayLike, name: str) -> Floats:
    """A read-only float64 array with a row of any width, in which NaN stands for what is not finite."""
    if real_array(value, name).ndim == 0:
        raise InputError(f"{name} must have one row a node or an element")
    return kept_table(value, name, 1)


def cell_rows(table: Floats, cell: Ints) -> Floats:
    """(N, c) the rows of a table of the elements of top dimension; NaN outside, and on free beams and shells."""
    return np.where(((cell >= 0) & (cell < len(table)))[:, None], table[cell.clip(0, len(table) - 1)], np.nan)


def elements_of(part: Index) -> ElementMesh:
    """The cells of an index of one dimension, as elements."""
    if isinstance(part, ElementLocator):
        return part.mesh
    return ElementMesh(part.complex.points, element_blocks(part.nodes, None)[0])


def split_error(f: ElementMap) -> float:
    """The largest distance between `f` and its split that samples find: few in each element, and many in the worst."""
    g = f.on_split.replace(outside="nan") if f.outside == "raise" else f.on_split
    largest, rng = 0.0, np.random.default_rng(0)
    for part in (part for part in parts_of(f.index) if isinstance(part, ElementLocator)):
        for own, rows in part.mesh.by_kind():
            cells, dim = np.arange(rows.start, rows.stop), part.mesh.dim

            def misses(cells: Ints, cube: Floats, own: Any = own, nodes: Ints = part.nodes) -> Floats:
                weights, chosen = own.values(own.from_cube(cube)), nodes[cells, : len(own.nodes)]
                x, y = (
                    table[chosen[:, :1]] + weights @ (table[chosen] - table[chosen[:, :1]])
                    for table in (f.domain.points, f.values)
                )
                return np.nan_to_num(lengths(g(x) - y)).max(axis=1)

            coarse = np.r_[
                (own.nodes + own.centre) * (own.simplex == 0), rng.choice([0, 0.5, 1], (12, dim)), rng.random((8, dim))
            ]
            worst = np.concatenate([misses(some, coarse) for some in np.array_split(cells, 1 + len(cells) // 20_000)])
            dense = np.where(
                rng.random((6000, dim)) < 0.3, rng.choice([0, 0.5, 1], (6000, dim)), rng.random((6000, dim))
            )
            largest = max(largest, worst.max(), misses(cells[np.argsort(-worst)[:SUSPECTS]], dense).max())
    return float(1.02 * largest) if largest > 1e-13 * np.abs(np.nan_to_num(f.values)).max(initial=0) else 0.0
