"""The routed form in tensor operators: a router for the cells of each dimension, and the mixing of values."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from simplexnet._base.checks import Floats
from simplexnet.geometry.curved.locator import ElementLocator
from simplexnet.geometry.locate.index import parts_of
from simplexnet.geometry.locate.locator import Locator
from simplexnet.maps.elements import ElementMap
from simplexnet.maps.frames import FrameRule
from simplexnet.maps.nodal import NodalMap
from simplexnet.nets.graph.operators import Constants, combined, pick, total
from simplexnet.nets.graph.place import Place
from simplexnet.nets.graph.tracing import folding
from simplexnet.nets.routed.elements import ElementPlan
from simplexnet.nets.routed.simplices import SimplexPlan, SimplexRouter

FEW_OUTPUTS = 6  # With more, an affine map for each cell would take too much memory.


class Plan(NamedTuple):
    """The plans of the routers."""

    parts: list[Any]

    @classmethod
    def of(cls, f: NodalMap, tolerance: float, reach: float, precision: float) -> "Plan":
        """The plan for a map's cells, in arithmetic with the machine epsilon `precision`."""
        kinds: Any = {Locator: SimplexPlan, ElementLocator: ElementPlan}
        return cls([kinds[type(part)].of(part, tolerance, reach, precision) for part in parts_of(f.index)])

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
        self.constant = None if f.values.shape[1] == f.n_outputs else CellColumns(f, f.cell_values, constants)  # type: ignore[attr-defined,arg-type]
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
        columns = finite_columns(x, values)
        coordinates, (router, *others) = list(columns.unbind()), self.routers
        simple = fixed and folding() and not others and self.constant is None and values.shape[1] <= FEW_OUTPUTS
        if simple and isinstance(router, SimplexRouter) and (outputs := router.affine(coordinates, values.T)):
            return torch.stack(outputs).T
        places = self.places(coordinates)
        results = [self.whole(self.mix(columns, values.T, place), place, not i) for i, place in enumerate(places)]
        return closest_of(results, places).T.contiguous()

    def places(self, x: list[Tensor], slopes: bool = False) -> list[Place]:
        """The place of each point among the cells of each dimension."""
        places = [router(x, gap=len(self.routers) > 1, slopes=slopes) for router in self.routers]
        # A point that is NaN gets any cell, and that cell's slopes do not show it.
        return [place._replace(found=place.found & (total(x).abs() >= 0)) for place in places] if slopes else places

    def whole(self, nodal: Tensor, place: Place, top: bool) -> Tensor:
        """(m, N) all the outputs, from those that have values at the nodes."""
        return nodal if self.constant is None else self.constant.join(nodal, self.constant.at(place.cell, top))

    def derivative(self, x: Tensor, values: Tensor) -> Tensor:
        """(m, D, N) the derivative in each point's cell."""
        coordinates = list(x.T.contiguous().unbind())
        places, results = self.places(coordinates, slopes=True), []
        for i, place in enumerate(places):
            slopes = [place.change(values.T, axis)[1] for axis in place.slopes]
            if self.constant is not None:
                slopes = [self.constant.join(own, 0 * self.constant.at(place.cell, not i)) for own in slopes]
            results.append(torch.stack(slopes, dim=1))
        return closest_of(results, places)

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


class CellColumns:
    """The outputs of a map that are constant on each element, from a table (..., E, c) with any steps in front."""

    def __init__(self, f: ElementMap, table: Floats, constants: Constants) -> None:
        rows = np.pad(table, [(0, 0)] * (table.ndim - 2) + [(0, 1), (0, 0)])  # A router has one spare cell.
        self.table, self.order = constants(rows.reshape(-1, table.shape[-1]).T), f.order.tolist()

    def at(self, cell: Tensor, top: bool) -> Tensor:
        """(c, N) their values, which are NaN unless the cells are those of `top` dimension."""
        return pick(self.table, cell) if top else pick(self.table, 0 * cell) * torch.nan

    def join(self, nodal: Tensor, constant: Tensor) -> Tensor:
        """(m, N) both kinds of output, in the map's order."""
        rows = [*(nodal.unbind() if nodal.shape[0] else ()), *constant.unbind()]
        return torch.stack([rows[place] for place in self.order])


def finite_columns(x: Tensor, values: Tensor) -> Tensor:
    """(D, N) the points. NaN would reach every gradient, so where one is taken such a point is moved far away."""
    if torch.is_grad_enabled() and (x.requires_grad or values.requires_grad):
        x = x.nan_to_num(torch.finfo(x.dtype).max).clamp(-1e18, 1e18)
    return x.T.contiguous()


def closest_of(results: list[Tensor], places: list[Place]) -> Tensor:
    """For each point the result of its closest place, or the first that is about as close; NaN if it has none."""
    result, found, least = results[0], places[0].found, places[0].gap
    for other, place in zip(results[1:], places[1:], strict=True):
        assert place.gap is not None and least is not None
        closer = place.found & (~found | (2 * place.gap < least))
        result, least = torch.where(closer, other, result), torch.where(closer, place.gap, least)
        found = found | closer
    return torch.where(found, result, torch.nan)
