"""The routed form of a grid: arithmetic finds a point's box, and comparing its fractions finds the simplex."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from simplexnet._base.checks import Floats
from simplexnet._base.errors import LimitError
from simplexnet.maps.grids.grid import GridMap
from simplexnet.maps.grids.lattice import AxisSearch, Lattice
from simplexnet.nets.graph.operators import Constants, combined, pick, total
from simplexnet.nets.graph.tracing import differentiated, folding
from simplexnet.nets.network import Layer
from simplexnet.nets.routed.graph import finite_columns
from simplexnet.nets.routed.grid_table import from_brief
from simplexnet.nets.routed.native import as_float64
from simplexnet.nets.routed.nodal import NodalNetwork

MAX_VALUES = 2**31 - 1  # A graph numbers them in int32.
ALL_BINS = 4096  # for the uneven axes of a grid together, which keeps its file small


class GridNetwork(NodalNetwork):
    """A routed network whose `values` are (n1, ..., nD, m)."""

    def __init__(self, f: GridMap, dtype: torch.dtype = torch.float64, **options: Any) -> None:
        if f.values.size > MAX_VALUES:
            raise LimitError(f"the grid has {f.values.size:,} values, and a network holds {MAX_VALUES:,}")
        super().__init__(f, dtype, **options)

    def build(self, plan: None, constants: Constants) -> "GridGraph":
        return GridGraph(self.map, self.tolerance, max(self.reach, self.tolerance), constants)

    def _by_kernels(self, x: Tensor, values: Tensor, reach: float) -> Tensor | None:
        if differentiated(x, values):
            return None
        if values.dtype != torch.float64 and values.numel() > 16 * len(x):  # The kernels would need a wider copy.
            return None
        table = as_float64(values).reshape(-1, self.out_features)
        return torch.from_numpy(self.map.evaluate(x.detach().numpy(), reach, table)[0]).to(x.dtype)

    def layers(self) -> list[Layer]:
        f = self.map
        mixing = self.values.numel() + sum(side.values.size for side in f.sides)
        return [Layer("fractions", f.n_inputs, sum(f.lattice.shape)), Layer("output", f.n_outputs, mixing)]

    def metadata(self) -> dict[str, Any]:
        steps = max(len(search.strides) for search in _searches(self.map.lattice))
        return super().metadata() | {"routing": {"steps": steps, "fixed_shape": True}}


class GridGraph:
    """Takes points (N, D) and values (n1, ..., nD, m)."""

    def __init__(self, f: GridMap, tolerance: float, reach: float, constants: Constants) -> None:
        self.map, lattice = f, f.lattice
        self.boxes, self.sides = Boxes(f, constants), [Boxes(side, constants) for side in f.sides]
        self.side_values = [constants(side.values) for side in f.sides]
        self.ends = [constants(ends).unbind() for ends in lattice.ends.T]
        self.tolerance, self.reach = constants(np.square([tolerance, reach])).unbind()
        self.placed, self.origin = f.placement is not None, constants(lattice.origin).unbind()
        self.matrix, self.inverse, self.transposed = (
            Matrix(matrix, constants) for matrix in (lattice.matrix, lattice.inverse, lattice.inverse.T)
        )

    def _clamped(self, x: Tensor, values: Tensor) -> tuple[list[Tensor], list[Tensor], Tensor]:
        """Coordinates within the axes, how far beyond them the points are, and whether that is within reach."""
        u = list(finite_columns(x, values).unbind())
        if self.placed:
            u = self.inverse([own - start for own, start in zip(u, self.origin, strict=True)])
        near = [own.clamp(*ends) for own, ends in zip(u, self.ends, strict=True)]
        beyond = [own - kept for own, kept in zip(u, near, strict=True)]
        away = self.matrix(beyond) if self.placed else beyond
        gap = combined(away, away)
        if x.requires_grad:  # Within the tolerance a point has the slopes of its cell.
            close = gap <= self.tolerance
            near = [own + close * (off - off.detach()) for own, off in zip(near, beyond, strict=True)]
            beyond = [torch.where(close, off.detach(), off) for off in beyond]
        return near, beyond, gap <= self.reach

    def __call__(self, x: Tensor, values: Tensor, fixed: bool) -> Tensor:
        """(N, m) the values at the points, or NaN. If they are `fixed`, a file stores them as briefly as it can."""
        near, beyond, found = self._clamped(x, values)
        y = self.boxes.mix(near, from_brief(self.map, values) if fixed and folding() else values)
        for side, slopes, offset in zip(self.sides, self.side_values, beyond, strict=False):
            y = y + offset * side.mix(near, slopes)
        return torch.where(found, y, torch.nan).T.contiguous()

    def derivative(self, x: Tensor, values: Tensor) -> Tensor:
        """(m, D, N) the derivative in each point's cell."""
        near, _, found = self._clamped(x, values)
        slopes = self.boxes.slopes(near, from_brief(self.map, values) if folding() else values)
        return torch.where(found, torch.stack(self.transposed(slopes) if self.placed else slopes, dim=1), torch.nan)


class Boxes:
    """Interpolates a table of a grid's shape, at coordinates that are within its axes."""

    def __init__(self, f: GridMap, constants: Constants) -> None:
        lattice, self.multilinear, self.has_gaps = f.lattice, f.multilinear, f.has_gaps
        self.axes = [Axis(*own, constants) for own in zip(f.axes, lattice.rates, _searches(lattice), strict=True)]
        self.steps: list[int] = (lattice.steps * f.n_outputs).tolist()
        self.columns = constants(np.arange(f.n_outputs)[:, None])

    def mix(self, u: list[Tensor], values: Tensor) -> Tensor:
        """(m, N) the values."""
        boxes, fractions, _ = self._places(u, exact=self.has_gaps)
        if self.multilinear:
            return _multilinear(self._corners(boxes, values), fractions)
        start, changes = self._edges(boxes, fractions, values)
        return start + combined(fractions, changes)

    def slopes(self, u: list[Tensor], values: Tensor) -> list[Tensor]:
        """For each axis, (m, N) the derivative along it."""
        boxes, fractions, widths = self._places(u, exact=True)
        if self.multilinear:
            corners = self._corners(boxes, values)
            changes = [_multilinear(corners, fractions, along) for along in range(len(u))]
        else:
            changes = self._edges(boxes, fractions, values)[1]
            changes = [change + 0 * total(changes) for change in changes] if self.has_gaps else changes
        return [change / width for change, width in zip(changes, widths, strict=True)]

    def _places(self, u: list[Tensor], exact: bool) -> Iterator[tuple[Tensor, ...]]:
        return zip(*(axis(own, exact) for axis, own in zip(self.axes, u, strict=True)), strict=True)

    def _lowest(self, boxes: tuple[Tensor, ...]) -> Tensor:
        return total(box if step == 1 else box * step for box, step in zip(boxes, self.steps, strict=True))

    def _read(self, values: Tensor, nodes: list[Tensor]) -> list[Tensor]:
        """(m, N) the values at each of the nodes, which are given by their first entries in the flat table."""
        flat, count = values.reshape(-1), len(self.columns)
        if values.requires_grad:  # The gradient of each reading is a whole table, so there is only one.
            entries = torch.stack(nodes)[:, None] + self.columns
            return list(pick(flat, entries.reshape(-1)).reshape(entries.shape).unbind())
        if count == 1:
            return [pick(flat, node)[None] for node in nodes]
        return [pick(flat, (node + self.columns).reshape(-1)).reshape(count, -1) for node in nodes]

    def _corners(self, boxes: tuple[Tensor, ...], values: Tensor) -> list[Tensor]:
        """The values at the corners of each point's box, the last axis fastest."""
        nodes = [self._lowest(boxes)]
        for step in reversed(self.steps):
            nodes += [node + step for node in nodes]
        return self._read(values, nodes)

    def _edges(
        self, boxes: tuple[Tensor, ...], fractions: tuple[Tensor, ...], values: Tensor
    ) -> tuple[Tensor, list[Tensor]]:
        """The value at each point's lowest corner, and for each axis the change along its simplex's edge that way.

        That edge starts after a step along every axis with a greater fraction, and every earlier one with the same.
        """
        lowest, dim = self._lowest(boxes), len(boxes)
        starts = [lowest + earlier if earlier else lowest for earlier in itertools.accumulate([0, *self.steps[:-1]])]
        for first, second in itertools.combinations(range(dim), 2):
            swapped = (fractions[first] < fractions[second]).int()
            starts[first] = starts[first] + swapped * self.steps[second]
            starts[second] = starts[second] - swapped * self.steps[first]
        ends = [start + step for start, step in zip(starts, self.steps, strict=True)]
        start, *read = self._read(values, [lowest, *starts, *ends])
        return start, [after - before for before, after in zip(read[:dim], read[dim:], strict=True)]


class Axis:
    """Finds the interval of each coordinate, and its fraction of the way through."""

    def __init__(self, axis: Floats, rate: float, search: AxisSearch, constants: Constants) -> None:
        self.last, self.strides, self.last_bin = len(axis) - 2, search.strides, len(search.firsts) - 1
        self.lower, self.scale, self.rate = (constants(number) for number in (axis[0], search.scale, rate))
        self.nodes, self.firsts, self.is_even = constants(axis), constants(search.firsts), rate > 0

    def __call__(self, u: Tensor, exact: bool) -> tuple[Tensor, Tensor, Tensor]:
        """The intervals, the fractions and the intervals' widths. `exact` is as for `Lattice.boxes`."""
        if self.is_even and not exact:
            place = (u - self.lower) * self.rate
            box = place.int().clamp(0, self.last)
            return box, place - box.to(place.dtype), 1 / self.rate
        box = pick(self.firsts, ((u - self.lower) * self.scale).int().clamp(0, self.last_bin))
        for stride in self.strides:
            further = (box + stride).clamp(0, self.last)
            box = box + (u >= pick(self.nodes, further)).int() * (further - box)
        before = pick(self.nodes, box)
        width = pick(self.nodes[1:], box) - before
        return box, (u - before) / width, width


class Matrix:
    """Multiplies a list of coordinates. Most images are only flipped, so zeros cost no operator."""

    def __init__(self, matrix: Floats, constants: Constants) -> None:
        self.rows = [[(i, constants(entry)) for i, entry in enumerate(row) if entry] for row in matrix]

    def __call__(self, x: list[Tensor]) -> list[Tensor]:
        return [total(entry * x[i] for i, entry in row) for row in self.rows]


def _searches(lattice: Lattice) -> list[AxisSearch]:
    return [AxisSearch.of(axis, ALL_BINS // lattice.dim) for axis in lattice.axes]


def _multilinear(corners: list[Tensor], fractions: tuple[Tensor, ...], along: int | None = None) -> Tensor:
    """Interpolate along each axis in turn; `along` one of them, take the difference instead."""
    for axis, fraction in enumerate(fractions):
        pairs = zip(corners, corners[len(corners) // 2 :], strict=False)
        corners = [high - low if axis == along else low + fraction * (high - low) for low, high in pairs]
    return corners[0]
