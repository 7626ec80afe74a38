"""The routed form of a map of time: a point is routed once, and the values of two steps are blended."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from simplexnet._base.errors import InputError
from simplexnet.maps.timed import TimeMap
from simplexnet.nets import float32
from simplexnet.nets.graph.operators import Constants, pick
from simplexnet.nets.graph.place import Place
from simplexnet.nets.graph.tracing import differentiated
from simplexnet.nets.routed.graph import CellColumns, Graph, Plan, closest_of, finite_columns
from simplexnet.nets.routed.routed import RoutedNetwork


class TimeGraph:
    """Takes points and times (N, D + 1), and values (T, n, m)."""

    def __init__(self, f: TimeMap, plan: Plan, constants: Constants) -> None:
        self.space, self.last = Graph(f.first, plan, False, constants), len(f.times) - 1
        self.constant = CellColumns(f.first, f.cell_values, constants) if f.first.cell_columns else None
        self.rows = f.values.shape[1], f.cell_values.shape[1] + 1
        self.strides = [1 << power for power in reversed(range(self.last.bit_length()))]
        beyond = np.full(2 * len(f.times), torch.finfo(constants.dtype).max)
        self.times, self.spans = constants(np.r_[f.times, beyond]), constants(np.r_[np.diff(f.times), 1.0])
        self.start, self.stop = constants(f.times[[0, -1]]).unbind()
        rounding = 0 if constants.dtype == torch.float64 else float32.rounding(f.times[[0, -1], None])
        self.tolerance = constants(beyond[0] if f.reach == np.inf else max(f.time_tolerance, rounding))

    def _located(self, x: Tensor, values: Tensor, slopes: bool) -> tuple[list[Place], Tensor, Tensor]:
        """The places, the last step that is not after each time, and the share of the way to the next."""
        *coordinates, given = finite_columns(x, values).unbind()
        t = given.clamp(self.start, self.stop)
        step = torch.zeros_like(t, dtype=torch.int32)
        for stride in self.strides:
            step = step + (t >= pick(self.times, step + stride)).int() * stride
        step, timely = step.clamp(0, self.last), (given - t).abs() <= self.tolerance
        places = [place._replace(found=place.found & timely) for place in self.space.places(coordinates, slopes)]
        return places, step, (t - pick(self.times, step)) / pick(self.spans, step)

    def _at(self, step: Tensor, values: Tensor, place: Place, top: bool, axis: int | None = None) -> Tensor:
        """(m, N) the outputs at each point's own step, or their derivatives along an axis."""
        table, first = values.reshape(values.shape[0] * self.rows[0], values.shape[2]).T, step * self.rows[0]
        place = place._replace(nodes=[node + first for node in place.nodes])
        nodal = place.mix(table) if axis is None else place.change(table, place.slopes[axis])[1]
        if self.constant is None:
            return nodal
        constant = self.constant.at(place.cell + step * self.rows[1], top)
        return self.constant.join(nodal, constant if axis is None else 0 * constant)

    def _blend(self, step: Tensor, share: Tensor, *where: Any) -> Tensor:
        # At a step the next is not read, since it may have NaN.
        later = (step + 1).clamp(0, self.last) if share.requires_grad else step + (share > 0).int()
        earlier = self._at(step, *where)
        return earlier + share * (self._at(later, *where) - earlier)

    def __call__(self, x: Tensor, values: Tensor, fixed: bool) -> Tensor:
        """(N, m) the values at the points and times, or NaN."""
        places, step, share = self._located(x, values, False)
        results = [self._blend(step, share, values, place, not i) for i, place in enumerate(places)]
        return closest_of(results, places).T.contiguous()

    def derivative(self, x: Tensor, values: Tensor) -> Tensor:
        """(m, D + 1, N) the derivative in each point's cell, and between its steps."""
        (places, step, share), results = self._located(x, values, True), []
        before = step.clamp(0, max(self.last - 1, 0))
        for i, place in enumerate(places):
            slopes = [self._blend(step, share, values, place, not i, axis) for axis in range(len(place.slopes))]
            earlier, later = (self._at(own, values, place, not i) for own in (before, before + min(self.last, 1)))
            results.append(torch.stack([*slopes, (later - earlier) / pick(self.spans, before)], dim=1))
        return closest_of(results, places)


class TimeNetwork(RoutedNetwork):
    """A routed network whose `values` are (T, n, m)."""

    def __init__(self, f: TimeMap, dtype: torch.dtype = torch.float64, **options: Any) -> None:
        if f.outside == "extend":
            raise InputError('a network of time has no outside="extend"; use "nearest", or compile f.at_time(t)')
        super().__init__(f, dtype, **options)

    def plan(self, precision: float) -> Plan:
        return Plan.of(self.map.first, self.tolerance, self.reach, precision)

    def build(self, plan: Plan, constants: Constants) -> Any:
        return TimeGraph(self.map, plan, constants)

    def _by_kernels(self, x: Tensor, values: Tensor, reach: float) -> Tensor | None:
        if self.varies or values is not self.values or differentiated(x):
            return None
        return torch.from_numpy(self.map.evaluate(x.detach().numpy(), reach)[0]).to(x.dtype)
