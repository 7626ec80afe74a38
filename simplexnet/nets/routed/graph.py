"""The routed form in tensor operators: a router for the cells of each dimension, and the mixing of values."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from simplexnet.geometry.locate.index import parts_of
from simplexnet.maps.frames import FrameRule
from simplexnet.maps.nodal import NodalMap
from simplexnet.nets.graph.operators import Constants, combined
from simplexnet.nets.graph.place import Place
from simplexnet.nets.graph.tracing import folding
from simplexnet.nets.routed.simplices import SimplexPlan, SimplexRouter

FEW_OUTPUTS = 6  # With more, an affine map for each cell would take too much memory.


class Plan(NamedTuple):
    """The plans of the routers."""

    parts: list[Any]

    @classmethod
    def of(cls, f: NodalMap, tolerance: float, reach: float, precision: float) -> "Plan":
        """The plan for a map's cells, in arithmetic with the machine epsilon `precision`."""
        return cls([SimplexPlan.of(part, tolerance, reach, precision) for part in parts_of(f.index)])  # type: ignore[arg-type]

    def describe(self) -> dict[str, Any]:
        """What a file's metadata says of the routing."""
        facts = [part.describe() for part in self.parts]
        return {"steps": sum(own["steps"] for own in facts), "fixed_shape": all(own["fixed_shape"] for own in facts)}


class Graph:
    """Takes points (N, D) and vertex values (n, m). If the values `vary`, the frames of an extension follow them."""

    def __init__(self, f: NodalMap, plan: Plan | None, varies: bool, constants: Constants) -> None:
        self.points = constants(f.domain.points.T)
        self.routers = [part.router(self.points, constants) for part in plan.parts] if plan else []
        self.frames = constants(f.frames.reshape(len(f.values), -1).T) if f.outside == "extend" and not varies else None
        self.rules = []
        if f.outside == "extend" and varies:
            taken = np.zeros(len(f.values), bool)  # A vertex has the frame of its simplices of highest dimension.
            for part in parts_of(f.index):
                rule = FrameRule.of(part, f.values)  # type: ignore[arg-type]
                rule = rule._replace(shares=rule.shares * ~taken[rule.cells])
                taken[rule.cells] = True
                self.rules.append(FrameRule._make(None if table is None else constants(table) for table in rule))

    def __call__(self, x: Tensor, values: Tensor, fixed: bool) -> Tensor:
        """(N, m) the values at the points, or NaN. If they are `fixed`, a file may derive other tables from them."""
        if torch.is_grad_enabled() and (x.requires_grad or values.requires_grad):
            x = x.nan_to_num(torch.finfo(x.dtype).max).clamp(-1e18, 1e18)  # NaN would reach every gradient.
        columns = x.T.contiguous()
        coordinates, (router, *others) = list(columns.unbind()), self.routers
        simple = fixed and folding() and not others and values.shape[1] <= FEW_OUTPUTS
        if simple and isinstance(router, SimplexRouter) and (outputs := router.affine(coordinates, values.T)):
            return torch.stack(outputs).T
        places = [router(coordinates, gap=bool(others)) for router in self.routers]
        return _closest([self.mix(columns, values.T, place) for place in places], places).T.contiguous()

    def derivative(self, x: Tensor, values: Tensor) -> Tensor:
        """(m, D, N) the derivative in each point's cell."""
        coordinates = list(x.T.contiguous().unbind())
        places = [router(coordinates, gap=len(self.routers) > 1, slopes=True) for router in self.routers]
        slopes = [torch.stack([place.change(values.T, axis)[1] for axis in place.slopes], dim=1) for place in places]
        return _closest(slopes, places) + 0 * coordinates[0].clamp(0, 0)  # The last term is NaN where the point is.

    def mix(self, x: Tensor, values: Tensor, place: Place) -> Tensor:
        """(m, N) the (m, n) values at the places of the points (D, N)."""
        y = place.mix(values)
        if self.frames is None and not self.rules:
            return y
        start, along = place.change(self.points, place.weights)
        frames = place.mix(self._moving_frames(values.T) if self.frames is None else self.frames)
        return y + combined(
            frames.reshape(values.shape[0], len(self.points), -1).unbind(1), (x - start - along).unbind()
        )

    def _moving_frames(self, values: Tensor) -> Tensor:
        frames = torch.cat([torch.zeros_like(values)] * len(self.points), dim=1)
        for rule in self.rules:
            parts = (torch.cat(rule.rows(values), dim=1)[:, None] * rule.shares[..., None]).reshape(-1, frames.shape[1])
            frames = frames.scatter_add(0, rule.cells.long().reshape(-1, 1).expand_as(parts), parts)
        return frames.T


def _closest(results: list[Tensor], places: list[Place]) -> Tensor:
    """For each point the result of its closest place, or the first that is about as close; NaN if it has none."""
    result, found, least = results[0], places[0].found, places[0].gap
    for other, place in zip(results[1:], places[1:], strict=True):
        assert place.gap is not None and least is not None
        closer = place.found & (~found | (2 * place.gap < least))
        result, least = torch.where(closer, other, result), torch.where(closer, place.gap, least)
        found = found | closer
    return torch.where(found, result, torch.nan)
