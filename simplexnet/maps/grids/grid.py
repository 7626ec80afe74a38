"""A map with its values on a grid. It stores no cells: arithmetic finds a point's box, and a sort its simplex."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.arrays import lengths, read_only
from simplexnet._base.checks import Array, Floats, Ints, frozen, real_array
from simplexnet._base.errors import InputError, LimitError
from simplexnet._base.jit import size
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.locate.index import BLOCK, as_rows, kernel_rows, outside_error
from simplexnet.geometry.subdivision.subdivide import MAX_CELLS
from simplexnet.maps.base import EXACT, ErrorBound, Map, Outputs
from simplexnet.maps.grids.grid_kernels import mix_boxes, mix_simplices
from simplexnet.maps.grids.lattice import Lattice
from simplexnet.maps.plmap import PLMap
from simplexnet.maps.tables import kept_table
from simplexnet.topology.complex import Complex

if TYPE_CHECKING:
    from scipy import sparse

MAX_MULTILINEAR_DIM = 8  # A box has 2^D corners.


def grid_map(axes: Iterable[ArrayLike], values: ArrayLike, outside: str = "raise", **options: Any) -> GridMap:
    """The map that takes `values` at the nodes of a grid, and is linear on the Kuhn simplices of its boxes.

    Parameters
    ----------
    axes
        D increasing arrays, which need not be evenly spaced.
    values
        (n1, ..., nD, m) finite numbers. Without the last axis there is one output.
    outside, **options
        As for `GridMap`: `multilinear`, `placement`, `tolerance` and the rest.
    """
    f = GridMap(axes, values, outside, **options)
    if f.has_gaps:
        node = tuple(np.argwhere(np.isnan(f.values))[0, :-1].tolist())
        raise InputError(f"values must be finite, but those at node {node} are not; GridMap takes NaN for a gap")
    return f


class GridMap(Map):
    """A table of values, interpolated between the nodes of a grid. `grid_map` and `load_grid` make one.

    Parameters
    ----------
    axes
        D increasing arrays.
    values
        (n1, ..., nD, m). NaN or a masked entry is a gap, and spreads over the node's cells.
    outside, tolerance, error, notes, outputs
        As for `PLMap`.
    multilinear
        Interpolate along each axis in turn, as images do. By default the map is linear on Kuhn simplices: from a
        box's lowest corner, step along the axes in order of decreasing fraction.
    placement
        (D + 1, D + 1) an affine matrix that takes coordinates along the axes to points, for an oblique image.
    """

    lattice: Lattice
    axes: tuple[Floats, ...]
    values: Floats
    multilinear: bool
    placement: Floats | None
    given_tolerance: float | None

    def __init__(
        self,
        axes: Iterable[ArrayLike],
        values: ArrayLike,
        outside: str = "raise",
        *,
        multilinear: bool = False,
        placement: ArrayLike | None = None,
        tolerance: float | None = None,
        error: ErrorBound = EXACT,
        notes: Mapping[str, Any] | None = None,
        outputs: Outputs | None = None,
    ) -> None:
        self.lattice = lattice = Lattice(axes, placement)
        if tolerance is not None and not (isinstance(tolerance, int | float | np.number) and 0 <= tolerance < np.inf):
            raise InputError(f"tolerance must be a distance of zero or more, not {tolerance!r}")
        if multilinear and lattice.dim > MAX_MULTILINEAR_DIM:
            raise LimitError(f"a multilinear grid has at most {MAX_MULTILINEAR_DIM} axes, not {lattice.dim}")
        self.axes, self.placement, self.values = lattice.axes, lattice.placement, _table(values, lattice.shape)
        self.multilinear, self.given_tolerance = bool(multilinear), tolerance
        super().__init__((lattice.dim, self.values.shape[-1]), outside, error, notes, outputs)

    def to_state(self) -> dict[str, Any]:
        """The constructor's arguments."""
        own = {"axes": self.axes, "values": self.values, "multilinear": self.multilinear, "placement": self.placement}
        return own | {"tolerance": self.given_tolerance} | super().to_state()

    def describe(self) -> dict[str, Any]:
        """The facts that `simplexnet info` shows and exported files carry."""
        cells = self.lattice.n_boxes * (1 if self.multilinear else math.factorial(self.n_inputs))
        grid = {"grid": list(self.lattice.shape), "interpolation": "multilinear" if self.multilinear else "simplices"}
        own = {"cells": cells, "cell_dimension": self.n_inputs, "bounds": self.bounds.tolist()}
        return grid | own | super().describe()

    def _source(self) -> str:
        return " x ".join(map(str, self.lattice.shape)) + " nodes" + ", multilinear" * self.multilinear

    @cached_property
    def domain(self) -> Complex:  # type: ignore[override]
        """The Kuhn simplices, made when they are first asked for. The map itself never needs them."""
        return self.lattice.complex(MAX_CELLS, "max_cells of the grid's linear(), and use that map")

    @cached_property
    def tolerance(self) -> float:
        """How far from the grid a point counts as inside."""
        return self.lattice.tolerance(self.given_tolerance)

    @property
    def bounds(self) -> Floats:
        """(2, D) the lower and upper corner of the box round the grid."""
        return self.lattice.bounds

    @property
    def has_time(self) -> bool:
        """Whether its last input is a time, as that of a series of scans is."""
        return "t" in self.notes.get("input_names", ())

    def at_time(self, t: float) -> GridMap:
        """The map of space alone at one time, for a series of scans."""
        if not (self.has_time and self.multilinear):
            raise InputError("at_time takes a multilinear grid whose last input is the time")
        *space, times = self.axes
        steps = np.moveaxis(self.values, -2, 0).reshape(len(times), -1)
        values = GridMap([times], steps, self.outside if self.reach < np.inf else "nearest")([t])
        values = values.reshape(*self.lattice.shape[:-1], self.n_outputs)
        placement = None if self.placement is None else np.delete(np.delete(self.placement, -2, 0), -2, 1)
        notes = {name: note for name, note in self.notes.items() if name != "input_names"}
        claims = {"error": self.error, "notes": notes, "outputs": self.outputs}
        return self.replace(axes=space, values=values, placement=placement, **claims)

    @cached_property
    def has_gaps(self) -> bool:
        """Whether some values are NaN."""
        return bool(np.isnan(self.values.max()))

    def at_vertices(self) -> Floats:
        """(n, m) the value at each vertex of the domain, by index."""
        return self.values.reshape(-1, self.n_outputs)

    def _rows(self, rows: Array) -> Floats:
        return kernel_rows(rows, self.n_inputs, self.tolerance)

    def distance(self, x: ArrayLike) -> Floats:
        """(...,) how far each point is from the grid; NaN for one that is not finite."""
        rows, shape = as_rows(x, self.n_inputs)
        away = lengths(self.lattice.clamped(self._rows(rows))[1] @ self.lattice.matrix.T)
        return np.where(away <= self.lattice.tolerance(0), 0, away).reshape(shape)

    def sample_points(self, count: int) -> Floats:
        """(count, D) seeded points well inside cells."""
        rng = np.random.default_rng(0)
        fractions = rng.permuted(rng.dirichlet(np.full(self.n_inputs + 1, 4.0), count).cumsum(axis=1)[:, :-1], axis=1)
        places = rng.integers(np.array(self.lattice.shape) - 1, size=fractions.shape) + fractions
        u = [np.interp(own, np.arange(len(axis)), axis) for own, axis in zip(places.T, self.axes, strict=True)]
        return self.lattice.placed(np.column_stack(u))

    def __call__(self, x: ArrayLike) -> Floats:
        """(..., m) the values at points of shape (..., D)."""
        rows, shape = as_rows(x, self.n_inputs)
        out, missed = self.evaluate(rows, self.reach, self.at_vertices())
        if missed:
            self._refuse_outside(rows)
        return out.reshape(*shape, self.n_outputs)

    def evaluate(self, rows: Array, reach: float, table: Floats) -> tuple[Floats, int]:
        """(N, m) the map with the (n, m) values `table`, with NaN beyond `reach`, and how many rows are that far."""
        out, sides = np.empty((len(rows), self.n_outputs)), self.sides

        def block(start: int, stop: int) -> int:
            x, part = self._rows(rows[start:stop]), out[start:stop]
            corner, fractions, missed = self.lattice.boxes(x, reach, self.has_gaps)
            self._mix(table, corner, fractions, -1, part)
            if sides:
                near, beyond = self.lattice.clamped(x)
                for side, offset in zip(sides, beyond.T, strict=True):
                    far = np.flatnonzero(offset)
                    part[far] += offset[far, None] * side(near[far])
            return missed

        return out, sum(run_blocks(block, len(rows), BLOCK))

    def _mix(self, table: Floats, corner: Ints, fractions: Floats, along: int, out: Floats) -> Floats:
        lattice, sizes = self.lattice, (size(self.n_inputs), size(self.n_outputs if self.n_outputs <= 4 else 0))
        places = corner, fractions, along, out.reshape(-1)
        if self.multilinear:
            mix_boxes(table.reshape(-1), lattice.offsets, *places, *sizes, size(len(lattice.offsets)))
        else:
            mix_simplices(table.reshape(-1), lattice.steps, *places, *sizes)
        return out

    def _refuse_outside(self, rows: Array) -> None:
        if self.outside == "raise":
            outside = self.lattice.boxes(self._rows(rows), self.reach)[0] < 0
            raise outside_error(rows, outside, self.distance, self.tolerance)

    @cached_property
    def sides(self) -> tuple[GridMap, ...]:
        """For `outside="extend"`, each axis's slopes on its two faces: the frames that the map's PLMap has there.

        Each is a map of the coordinates along the axes, with nodes on those faces alone.
        """

        def side(number: int) -> GridMap:
            def with_nodes(nodes: list[int]) -> list[Floats]:
                return [axis[nodes] if i == number else axis for i, axis in enumerate(self.axes)]

            faces = []
            for end, layer in (0, [0, 1]), (1, [-2, -1]):
                slab = GridMap(with_nodes(layer), np.nan_to_num(self.values.take(layer, number)))
                faces.append(slab.linear().frames[..., number].reshape(slab.values.shape).take(end, number))
            return GridMap(with_nodes([0, -1]), np.stack(faces, number), "nan", multilinear=self.multilinear)

        return tuple(map(side, range(self.n_inputs))) if self.outside == "extend" else ()

    def _jacobian(self, x: ArrayLike, sliding: bool) -> Floats:
        (rows, shape), lattice, sides = as_rows(x, self.n_inputs), self.lattice, self.sides
        out = np.empty((len(rows), self.n_outputs, self.n_inputs))

        def block(start: int, stop: int) -> int:
            x, slopes = self._rows(rows[start:stop]), out[start:stop]
            corner, fractions, missed = lattice.boxes(x, self.reach)
            for axis, width in enumerate(lattice.widths(corner).T):
                changes = self._mix(self.at_vertices(), corner, fractions, axis, np.empty(slopes.shape[:2]))
                slopes[:, :, axis] = changes / width[:, None]
            if sliding and self.reach == np.inf and len(far := np.flatnonzero(self.distance(x) > self.tolerance)):
                near, beyond = lattice.clamped(x[far])
                across = np.stack([side(near) for side in sides], axis=2) if sides else 0
                turning = sum(beyond[:, i, None, None] * side.jacobian(near) for i, side in enumerate(sides))
                slopes[far] = np.where(beyond[:, None] == 0, slopes[far] + turning, across)
            if self.placement is not None:
                slopes[:] = (slopes.reshape(-1, self.n_inputs) @ lattice.inverse).reshape(slopes.shape)
            return missed

        if sum(run_blocks(block, len(rows), BLOCK)):
            self._refuse_outside(rows)
        return out.reshape(shape + out.shape[1:])

    def bind(self, x: ArrayLike) -> sparse.csr_array:
        """Locate fixed points once: the sparse (N, n) matrix `B` for which `B @ f.at_vertices()` is the map at `x`."""
        from scipy import sparse

        if self.outside == "extend":
            raise InputError('outside="extend" is not linear in the vertex values, so it cannot be bound')
        rows, lattice = as_rows(x, self.n_inputs)[0], self.lattice
        corner, fractions, missed = lattice.boxes(self._rows(rows), self.reach)
        if missed:
            self._refuse_outside(rows)
        if self.multilinear:
            offsets, weights = lattice.offsets, np.ones((len(rows), 1))
            for share in fractions[::-1, :, None]:
                weights = np.hstack([(1 - share) * weights, share * weights])
        else:
            order = np.argsort(-fractions.T, axis=1, kind="stable")
            offsets = np.pad(lattice.steps[order].cumsum(axis=1), [(0, 0), (1, 0)])
            weights = -np.diff(np.take_along_axis(fractions.T, order, 1), prepend=1, append=0)
        weights[corner < 0] = np.nan
        nodes, starts = corner.clip(0)[:, None] + offsets, np.arange(0, weights.size + 1, weights.shape[1])
        return sparse.csr_array((weights.ravel(), nodes.ravel(), starts), (len(rows), len(self.at_vertices())))

    def integral(self) -> Floats:
        """(m,) the integral over the grid."""
        # A corner k steps from the lowest has the share k! (D - k)! / (D + 1)! of a box's simplices. That is the mean
        # of t^k (1 - t)^(D - k), so a few rules that go axis by axis add up to it. The one at t = 1/2 is multilinear.
        roots, shares = np.polynomial.legendre.leggauss(1 if self.multilinear else self.n_inputs // 2 + 1)
        total = np.zeros(self.n_outputs)
        for t, share in zip((roots + 1) / 2, shares / 2, strict=True):
            rest = self.values
            for widths in map(np.diff, self.axes):
                rest = np.tensordot((1 - t) * np.r_[widths, 0] + t * np.r_[0, widths], rest, 1)
            total += share * rest
        return total * abs(np.linalg.det(self.lattice.matrix))

    def on_simplices(self) -> GridMap:
        """The grid that is linear on Kuhn simplices. Its error is its distance from this map, plus this map's own."""
        if not self.multilinear:
            return self
        miss, (value, kind) = _split_bound(self.values), self.error
        error = ErrorBound(value + miss, "sampled" if kind == "sampled" else "proven") if miss else self.error
        return self.replace(multilinear=False, error=error, notes=self.notes)

    def linear(self, max_cells: int = MAX_CELLS) -> PLMap:
        """The PLMap of `on_simplices()`, with D! cells a box. More than `max_cells` are refused."""
        if self.has_gaps:
            raise InputError("a grid that has NaN is not continuous and piecewise linear")
        K, f = self.domain if max_cells == MAX_CELLS else self.lattice.complex(max_cells), self.on_simplices()
        claims: dict[str, Any] = {"error": f.error, "notes": f.notes, "outputs": f.outputs}
        return PLMap(K, f.at_vertices(), f.outside, tolerance=f.given_tolerance, **claims)

    def stretches(self) -> dict[str, Floats]:
        """Those of the simplices, as for `PLMap`."""
        return self.linear().stretches()

    def inverse(self) -> PLMap:
        """The exact inverse, which is on no grid. A multilinear map has none."""
        if self.multilinear:
            raise InputError("the inverse of a multilinear grid is no map of its kind; invert its linear()")
        return self.linear().inverse()

    def _scales(self) -> tuple[Floats, Floats, float]:
        x = self.sample_points(1024)
        widths = self.lattice.widths(self.lattice.boxes(read_only(x), np.inf)[0]) * lengths(self.lattice.matrix.T)
        largest = np.fmax(np.fmax.reduce(self.values, axis=None), -np.fmin.reduce(self.values, axis=None))
        return widths.max(axis=1), np.abs(x), float(np.nan_to_num(largest))

    def _middle(self) -> Floats:
        table = self.at_vertices()
        return np.nan_to_num((np.fmin.reduce(table) + np.fmax.reduce(table)) / 2)

    def _shifted(self, before: Floats, after: Floats) -> dict[str, Any]:
        middle, placement = before, None
        if self.placement is not None:
            middle, placement = self.lattice.ends.mean(axis=0), self.placement.copy()
            placement[:-1, -1] = self.lattice.placed(middle) - before
        axes = [axis - own for axis, own in zip(self.axes, middle, strict=True)]
        return {"axes": axes, "placement": placement, "values": frozen(self.values - after)}


def _table(value: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """(n1, ..., nD, m) the values at the nodes of a grid of this shape."""
    array = real_array(value, "values")
    if array.shape[: len(shape)] != shape or array.ndim > len(shape) + 1 or not array.size:
        raise InputError(f"values must have shape ({', '.join(map(str, shape))}, m), as the axes do, not {array.shape}")
    return kept_table(value, "values", len(shape))


def _split_bound(values: Floats) -> float:
    """A bound on the distance between a table's multilinear interpolant and that on its simplices.

    In a box, each set of k axes adds its mixed difference times the product of its fractions to the one, and times
    their least to the other. Those differ by at most (k - 1) / k^(k / (k - 1)). In the plane the bound is attained.
    """
    dim, largest = values.ndim - 1, 0.0
    layers = max(1, (1 << 20) // values[0].size)
    for start in range(0, len(values) - 1, layers):
        slab, bound = values[start : start + layers + 1], np.zeros(1)
        for chosen in itertools.product((False, True), repeat=dim):
            if (k := sum(chosen)) > 1:
                mixed = slab
                for axis, differenced in enumerate(chosen):
                    mixed = np.diff(mixed, axis=axis) if differenced else np.delete(mixed, -1, axis)
                bound = bound + lengths(mixed) * (k - 1) / k ** (k / (k - 1))
        largest = max(largest, float(np.nan_to_num(bound).max()))
    return largest if largest > 1e-13 * np.fmax.reduce(np.abs(values), axis=None) else 0.0
