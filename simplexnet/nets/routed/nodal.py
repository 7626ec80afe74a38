"""What the routed networks of meshes and of grids share: a table of values at the nodes."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from simplexnet._base.checks import Array, positive
from simplexnet._base.errors import InputError
from simplexnet.maps.plmap import PLMap
from simplexnet.nets.graph.tracing import tracing
from simplexnet.nets.network import MapNetwork

DEFAULT_REACH = 0.1  # of the domain's diagonal


class NodalNetwork(MapNetwork):
    """A routed network. Its graph takes the points and the values, which may be trained or be a second input.

    Attributes
    ----------
    values
        The map's values at its nodes: a parameter if the network is trainable.
    reach
        How far from the domain the network has values. Beyond that it gives NaN.
    """

    form = "routed"
    values: Tensor

    def __init__(
        self,
        f: Any,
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
        values = torch.tensor(f.values, dtype=dtype)
        if trainable:
            self.values = nn.Parameter(values)
        else:
            self.register_buffer("values", values)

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
        raise NotImplementedError

    def derivative(self, x: Tensor) -> Tensor:
        return self.graph().derivative(x, self.values)

    def to_map(self) -> Any:
        """The map with the network's present vertex values. Training voids the error bound and the formula."""
        values = self.values.detach().cpu()
        same = torch.equal(values.nan_to_num(), torch.tensor(self.map.values, dtype=self.dtype).nan_to_num())
        return self.map if same else self._unclaimed(values.numpy())

    def _unclaimed(self, values: Array) -> Any:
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
