"""The routed form: of all the neurons of the paper's first layer, only those near the point are evaluated."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from simplexnet._base.checks import Array, Floats, positive
from simplexnet._base.errors import InputError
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
from simplexnet.nets.graph.tracing import tracing, transformed
from simplexnet.nets.network import Layer, MapNetwork
from simplexnet.nets.routed.graph import Graph, Plan
from simplexnet.nets.routed.native import Interpolate, Locate, as_float64

DEFAULT_REACH = 0.1  # of the domain's diagonal


class RoutedNetwork(MapNetwork):
    """Route each point to its cell, compute its weights there, and mix the values at the cell's nodes.

    Attributes
    ----------
    values
        (n, m) the vertex values: a parameter if the network is trainable.
    reach
        How far from the domain the network has values. Beyond that it gives NaN.
    """

    form = "routed"
    values: Tensor

    def __init__(
        self,
        f: NodalMap | TimeMap,
        dtype: torch.dtype = torch.float64,
        *,
        trainable: bool = False,
        values_input: bool = False,
        reach: float | None = None,
    ) -> None:
        super().__init__(f, dtype)
        self.values_input, self.varies, self.reach = values_input, trainable or values_input, f.tolerance
        if f.outside == "extend" and self.varies and not isinstance(f, PLMap):
            raise InputError('values that vary can have outside="extend" only in a PLMap; use "nearest" or linear=True')
        if f.reach > f.tolerance:
            default = DEFAULT_REACH * float(np.linalg.norm(np.ptp(f.bounds, axis=0)))
            self.reach = max(default if reach is None else positive(reach, "reach"), f.tolerance)
        # A network is made to be called often, so it is worth the finest grids.
        large = isinstance(f, PLMap) and len(f.domain.cells) > LARGE
        self.index: Index = simplex_index(f.domain, f.index.given_tolerance, thorough=True) if large else f.index
        values = torch.tensor(f.values, dtype=dtype)
        if trainable:
            self.values = nn.Parameter(values)
        else:
            self.register_buffer("values", values)

    def plan(self, precision: float) -> Plan:
        return Plan.of(self.map, self.tolerance, self.reach, precision)

    def build(self, plan: Plan, constants: Constants) -> Graph:
        return Graph(self.map, plan, self.varies, constants)

    def rows(self, x: Tensor, values: Tensor | None = None) -> Tensor:
        """(N, D) -> (N, m), with the network's own vertex values unless others are given."""
        own = values is None
        if values is None:
            values = self.values
        elif not tracing() and values.shape != self.values.shape:
            raise InputError(f"values must have shape {tuple(self.values.shape)}, not {tuple(values.shape)}")
        elif self.map.outside == "extend" and not self.varies:
            raise InputError('with outside="extend", other vertex values need compile(f, values_input=True)')
        values = values if values.dtype == x.dtype else values.to(x.dtype)
        y = None if tracing() or not x.is_cpu else self._by_kernels(x, values, max(self.reach, self.tolerance))
        return self.graph()(x, values, own) if y is None else y

    def _by_kernels(self, x: Tensor, values: Tensor, reach: float) -> Tensor | None:
        """The rows on the CPU without a graph that routes, or None if that is needed."""
        f, grad = self.map, torch.is_grad_enabled()
        if transformed(x, values) or (grad and x.requires_grad) or (f.outside == "extend" and self.varies):
            return self._differentiable(x, values, reach) if isinstance(f, PLMap) else None
        if grad and values.requires_grad:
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

    def derivative(self, x: Tensor) -> Tensor:
        return self.graph().derivative(x, self.values)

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

    def to_map(self) -> NodalMap:
        """The map with the network's present vertex values. Training voids the error bound and the formula."""
        values = self.values.detach().cpu()
        same = torch.equal(values.nan_to_num(), torch.tensor(self.map.values, dtype=self.dtype).nan_to_num())
        return self.map if same else self._unclaimed(values.numpy())

    def _unclaimed(self, values: Array) -> NodalMap:
        origins = {name: note for name, note in self.map.notes.items() if name.endswith("_origin")}
        return self.map.replace(values=values, notes=origins)

    def metadata(self) -> dict[str, Any]:
        f, facts = self.map, super().metadata()
        if self.values_input:  # Nothing is known of the values that the file will be given.
            facts = {name: fact for name, fact in facts.items() if name not in f.notes or name.endswith("_origin")}
            facts |= {"error": 0.0, "error_kind": "exact", "values_shape": list(f.values.shape)}
        return facts | ({"outside": f.outside, "reach": self.reach} if self.reach > f.tolerance else {})

    def example_inputs(self) -> tuple[Tensor, ...]:
        return super().example_inputs() + ((self.values.detach().flip(0),) if self.values_input else ())
