"""The router of simplices: the cell of each point, and its barycentric weights there."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from simplexnet._base.checks import Floats
from simplexnet._base.errors import LimitError
from simplexnet.geometry.locate.clearance import clearances
from simplexnet.geometry.locate.locator import Locator
from simplexnet.geometry.locate.search_kernels import SLACK
from simplexnet.geometry.partition.partition import Partition, build_partition, can_partition, least_tolerance
from simplexnet.geometry.partition.region_kernels import SLAB
from simplexnet.nets import float32
from simplexnet.nets.graph.operators import Constants, at_least, combined, pick
from simplexnet.nets.graph.place import Place
from simplexnet.nets.graph.ragged import indices, put
from simplexnet.nets.routed.charts import Charts, with_first
from simplexnet.nets.routed.closest import Closest
from simplexnet.nets.routed.steps import Steps


class SimplexPlan(NamedTuple):
    """How a graph will find points in simplices. It is made once for each precision, and holds no tensor."""

    locator: Locator
    tolerance: float
    reach: float | None  # how far the closest-point stage looks; None where the partition answers alone
    partition: Partition | None
    clearances: Floats | None  # with which the partition also answers for most points near a hypersurface

    @classmethod
    def of(cls, locator: Locator, tolerance: float, reach: float, precision: float) -> "SimplexPlan":
        """The plan that answers within `reach`, or if that is no more than the tolerance, with fixed shapes.

        Fixed shapes are given up where a partition cannot be had: in many dimensions, in a dense tangle of cells,
        or for a tolerance as large as the cells.
        """
        K, tolerance = locator.complex, max(tolerance, least_tolerance(locator))
        sizes = np.ptp(K.points[K.cells[:: 1 + len(K.cells) // 1024]], axis=1).max(axis=1)
        alone = reach <= tolerance and (K.dim == 0 or tolerance <= np.median(sizes) / 4)
        try:
            partition = can_partition(K) and build_partition(
                locator, tolerance * alone, precision, 0 if alone else reach
            )
        except LimitError:
            partition = False
        if alone and partition:
            return cls(locator, tolerance, None, partition, None)
        limits = None
        if partition and 0 < K.dim == K.ambient_dim - 1:
            limits = np.minimum(clearances(locator), [np.inf] * (K.dim + 1) + [reach])
        return cls(locator, tolerance, max(reach, tolerance), partition or None, limits)

    def router(self, points: Tensor, constants: Constants) -> "SimplexRouter":
        """The graph, on the (D, n) vertices `points`."""
        return SimplexRouter(self, points, constants)

    def describe(self) -> dict[str, int | bool]:
        """What a file's metadata says of it."""
        return {"steps": self.partition.steps if self.partition else 0, "fixed_shape": self.reach is None}


class SimplexRouter:
    """Gives a `Place`. Within the mesh's tolerance a cell's weights go on linearly, unless there is a closest stage."""

    def __init__(self, plan: SimplexPlan, points: Tensor, constants: Constants) -> None:
        locator, self.count = plan.locator, len(plan.locator.nodes)
        self.charts = Charts(locator, points, constants)
        self.steps = plan.partition and Steps(plan.partition, self.count, constants)
        self.slab = constants((SLAB * plan.tolerance) ** 2)
        exact = constants.dtype == torch.float64
        rounding = locator.rounding if exact else float32.rounding(locator.bounds)
        self.least, self.rounding = constants([-(SLACK if exact else float32.SLACK), rounding**2]).unbind()
        self.clearances = []
        if plan.clearances is not None:
            limits = np.pad(plan.clearances, [(0, 1), (0, 0), (0, 0)], constant_values=-1)
            self.clearances = [constants(column) for column in limits.reshape(-1, limits.shape[2]).T]
        self.closest = None if plan.reach is None else Closest(locator, self.charts, plan.reach, rounding, constants)

    def __call__(self, x: list[Tensor], gap: bool = False, slopes: bool = False) -> Place:
        charts = self.charts
        near, cell = self.steps(x) if self.steps else (x, torch.full_like(x[0], self.count, dtype=torch.int32))
        offsets = charts.offsets(near, cell)
        weights, heights, found = charts.weights(offsets, cell), charts.heights(offsets, cell), cell < self.count
        off_plane = combined(heights, heights) if heights else None
        distance = None
        if self.closest is not None:
            inside = found & at_least(with_first(weights, x[0]), self.least)
            inside = inside if off_plane is None else inside & (off_plane <= self.rounding)
            if self.clearances:
                inside = inside | self._clear(cell, weights, heights[0])
            missed = indices(~inside)
            owner, closest, better, gaps = self.closest(
                [pick(coordinate, missed) for coordinate in x], pick(cell, missed)
            )
            rows = pick(missed, owner)
            cell = put(put(cell, missed, torch.full_like(missed, self.count, dtype=torch.int32)), rows, closest)
            weights = [put(old, rows, new) for old, new in zip(weights, better, strict=True)]
            found = cell < self.count
            distance = put(torch.zeros_like(x[0]) if off_plane is None else off_plane, rows, gaps)
        else:
            found = found if off_plane is None else found & (off_plane <= self.slab)
            distance = self._gap(near, cell, weights) if gap else None
        nodes = [pick(corner, cell) for corner in charts.corners]
        return Place(cell, nodes, weights, found, distance, charts.slopes(cell) if slopes else [])

    def _clear(self, cell: Tensor, weights: list[Tensor], height: Tensor) -> Tensor:
        """Where a point's cell is sure to be its closest."""
        *rates, ceiling = (pick(column, 2 * cell + (height > 0).int()) for column in self.clearances)
        limits = [ceiling, *(rate * weight for rate, weight in zip(rates, with_first(weights, height), strict=True))]
        return at_least(limits, height.abs())

    def _gap(self, x: list[Tensor], cell: Tensor, weights: list[Tensor]) -> Tensor:
        """The squared distance to the point of the clamped weights."""
        clamped = [weight.clamp(min=0) for weight in with_first(weights, x[0])]
        way = combined(clamped, self.charts.around(x, cell)).unbind()
        return combined(way, way)

    def affine(self, x: list[Tensor], values: Tensor) -> list[Tensor] | None:
        """The m outputs for (m, n) vertex values, through one affine map a cell, if the partition answers alone.

        That takes half the operators of weights. But the maps are derived from the values, so it pays only in a
        runtime that does so once.
        """
        if self.closest is not None or self.steps is None or self.charts.dim == 0:
            return None
        x, cell = self.steps(x)
        offsets = x if self.charts.coarse else self.charts.offsets(x, cell)
        sums = []
        for start, *slopes in self.charts.affine(values):
            change = combined((pick(slope, cell) for slope in slopes), offsets)
            sums.append(change if start is None else change + pick(start, cell))
        outputs, heights = sums[: values.shape[0]], sums[values.shape[0] :]
        if not heights:
            return outputs
        # A root of a negative number is NaN, and this is far quicker than `where`.
        poison = (self.slab - combined(heights, heights)).clamp(max=0).sqrt()
        return [output + poison for output in outputs]
