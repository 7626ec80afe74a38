"""The routed form: of all the neurons of the paper's first layer, only those near the point are evaluated."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from simplexnet._base.checks import Array, Floats
from simplexnet.geometry.curved.locator import simplices_of
from simplexnet.geometry.locate.grid_plan import LARGE
from simplexnet.geometry.locate.index import Index, parts_of
from simplexnet.geometry.locate.locator import simplex_index
from simplexnet.geometry.locate.overlay import overlapped
from simplexnet.maps.nodal import NodalMap, evaluate
from simplexnet.maps.plmap import PLMap
from simplexnet.maps.timed import TimeMap
from simplexnet.nets.graph.operators import Constants
from simplexnet.nets.graph.place import Place
from simplexnet.nets.graph.tracing import differentiated, transformed
from simplexnet.nets.network import Layer
from simplexnet.nets.routed.graph import Graph, Plan
from simplexnet.nets.routed.native import Interpolate, Locate, as_float64
from simplexnet.nets.routed.nodal import NodalNetwork


class RoutedNetwork(NodalNetwork):
    """Route each point to its cell, compute its weights there, and mix the values at the cell's nodes."""

    def __init__(self, f: NodalMap | TimeMap, dtype: torch.dtype = torch.float64, **options: Any) -> None:
        super().__init__(f, dtype, **options)
        # A network is made to be called often, so it is worth the finest grids.
        large = isinstance(f, PLMap) and len(f.domain.cells) > LARGE
        self.index: Index = simplex_index(f.domain, f.index.given_tolerance, thorough=True) if large else f.index

    def plan(self, precision: float) -> Plan:
        return Plan.of(self.map, self.tolerance, self.reach, precision)

    def build(self, plan: Plan, constants: Constants) -> Graph:
        return Graph(self.map, plan, self.varies, constants)

    def _by_kernels(self, x: Tensor, values: Tensor, reach: float) -> Tensor | None:
        f = self.map
        if differentiated(x) or transformed(values) or (f.outside == "extend" and self.varies):
            return self._differentiable(x, values, reach) if isinstance(f, PLMap) else None
        if torch.is_grad_enabled() and values.requires_grad:
            nodal = f.values.shape[1] == f.n_outputs
            return Interpolate.apply(values, f, self.index.closest(x.detach().numpy(), reach)) if nodal else None
        return torch.from_numpy(evaluate(f, self.index, x.detach().numpy(), reach, as_float64(values))[0]).to(x.dtype)

    def _differentiable(self, x: Tensor, values: Tensor, reach: float) -> Tensor:
        """The weights are linear near each point, so this is exact for derivatives of every order."""
        cell, nodes, weights, slopes = Locate.apply(x.detach(), self.index, reach)
        x = torch.where(cell[:, None] >= 0, x, 0)
        weights = weights + (slopes * (x - x.detach())[:, None]).sum(dim=2)
        place = Place(cell.clamp(min=0), list(nodes.unbind(1)), list(weights.unbind(1)[1:]), cell >= 0, None, [])
        return torch.where(place.found, self.graph(routing=False).mix(x.T, values.T, place), torch.nan).T

    def settled(self, x: Floats) -> Array:
        parts = map(simplices_of, parts_of(self.index))
        doubtful = [overlapped(part, x[:, : part.complex.ambient_dim]) for part in parts]
        if self.map.values.shape[-1] < self.out_features:  # A closest point is often where cells meet.
            doubtful.append(self.map.distance(x) > 0)
        return super().settled(x) & ~np.any(doubtful, axis=0)

    def layers(self) -> list[Layer]:
        f = self.map
        neurons, mixing = f.index.nodes.size, self.values.numel() * (1 + f.n_inputs * (f.outside == "extend"))
        mixing += np.size(getattr(f, "cell_values", ()))
        return [Layer("barycentric", neurons, neurons * (f.n_inputs + 1)), Layer("output", f.n_outputs, mixing)]
