"""What the network forms of a map have in common."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.errors import InputError
from simplexnet.maps.base import Chain
from simplexnet.maps.plmap import PLMap
from simplexnet.nets import float32
from simplexnet.nets.graph.tracing import plain_operators, tracing


class Layer(NamedTuple):
    """One line of a network's summary."""

    name: str
    width: int
    parameters: int  # weights and biases that are stored


def add_constant(module: nn.Module, name: str, array: ArrayLike, dtype: torch.dtype) -> None:
    """Give `module` a buffer that moves with it but stays out of its `state_dict`. Floats take `dtype`."""
    tensor = torch.tensor(np.asarray(array, order="C"))  # torch.export cannot save an empty tensor that NumPy owns.
    module.register_buffer(name, tensor.to(dtype) if tensor.is_floating_point() else tensor, persistent=False)


class MapNetwork(nn.Module):
    """A map as a torch module: (..., D) -> (..., m), in the dtype of the input.

    A form sets `form`, and gives `rows` and `layers`.
    """

    form: str
    _like: Tensor

    def __init__(self, f: PLMap | Chain, dtype: torch.dtype) -> None:
        super().__init__()
        self.map: Any = f
        self.links: list[Any] = list(Chain([f]).maps)
        self.in_features: int = f.domain.ambient_dim
        self.out_features: int = self.links[-1].values.shape[1]
        self._float32_problem = next(filter(None, map(float32.problem, self.links)), None)
        add_constant(self, "_like", 0.0, dtype)
        self._check_dtype(dtype)

    def rows(self, x: Tensor) -> Tensor:
        """(N, D) -> (N, m), in the network's own dtype."""
        raise NotImplementedError

    def layers(self) -> list[Layer]:
        """The layers after the input, in order."""
        raise NotImplementedError

    @property
    def dtype(self) -> torch.dtype:
        """The precision that the network computes in."""
        return self._like.dtype

    @property
    def tolerance(self) -> float:
        """The map's tolerance, or the rounding of its coordinates in this precision if that is more."""
        f = self.links[0]
        return f.tolerance if self.dtype == torch.float64 else max(f.tolerance, float32.rounding(f.locator))

    def _check_dtype(self, dtype: torch.dtype) -> None:
        if dtype not in (torch.float32, torch.float64):
            raise InputError(f"a network's dtype must be torch.float32 or torch.float64, not {dtype}")
        if dtype == torch.float32 and self._float32_problem:
            raise InputError(self._float32_problem)

    def forward(self, x: Tensor, *more: Tensor) -> Tensor:
        """The map's values at points of shape (..., D)."""
        self._check_dtype(self.dtype)  # It changes with `.to()` and `.float()`.
        if not isinstance(x, Tensor):
            raise InputError(f"a network takes a tensor, not {type(x).__name__}")
        if x.dim() == 0 or (not tracing() and x.shape[-1] != self.in_features):
            raise InputError(f"points must have shape (..., {self.in_features}), not {tuple(x.shape)}")
        if not x.is_meta and torch.is_autocast_enabled(x.device.type):  # Half precision would lose the cell.
            with torch.autocast(x.device.type, enabled=False):
                return self.forward(x, *more)
        rows = x if x.dim() == 2 else x.reshape(-1, self.in_features)
        y = self.rows(rows if x.dtype == self.dtype else rows.to(self.dtype), *more)
        y = y.to(x.dtype) if x.is_floating_point() and x.dtype != y.dtype else y
        return y if x.dim() == 2 else y.reshape(*x.shape[:-1], y.shape[1])

    def extra_repr(self) -> str:
        """The layers, their widths and the parameter count."""
        layers = self.layers()
        lines = [f"{name}: width {width:,}, {count:,} parameters" for name, width, count in layers]
        total = f"{sum(layer.parameters for layer in layers):,} parameters in {self.dtype}"
        return "\n".join([f"input: width {self.in_features}", *lines, total])

    def metadata(self) -> dict[str, Any]:
        """What an exported file says about itself."""
        layers = self.layers()
        facts = {"form": self.form, "dtype": str(self.dtype).removeprefix("torch.")} | self.to_map().describe()
        facts |= {"outside": "nan", "tolerance": self.tolerance}
        if self.dtype == torch.float32:
            facts |= {"rounding_error": self.rounding_error(), "rounding_error_kind": "sampled"}
        parameters = sum(layer.parameters for layer in layers)
        return facts | {"layers": [layer._asdict() for layer in layers], "parameters": parameters}

    def to_map(self) -> Any:
        """The map that the network computes."""
        return self.map

    def rounding_error(self) -> float:
        """The distance that this precision adds to the map's error, input and output rounding included.

        It is twice the largest found at 2,000 points, half of them in the map's steepest cells.
        """
        whole = self.to_map()
        f: Any = Chain([whole]).maps[0]
        steepest = np.argsort(-np.square(f.gradients).sum(axis=(1, 2)))[: min(50, f.locator.usable.sum())]
        x = np.vstack([self.sample_points(1000), self.sample_points(1000, steepest)])
        exact = whole.replace(outside="nearest")(x)
        with torch.no_grad(), plain_operators():
            batches = torch.from_numpy(x).to(self._like).split(len(self.example_inputs()[0]))
            rounded = torch.cat([self.rows(batch) for batch in batches]).cpu().numpy()
        return 2 * float(np.nanmax(np.linalg.norm(rounded - exact, axis=1), initial=0))

    def sample_points(self, count: int, among: Ints | None = None) -> Floats:
        """(count, D) seeded points well inside cells, where even a map with cracks has one value."""
        f, rng = self.links[0], np.random.default_rng(0)
        cells = f.domain.cells[rng.choice(np.flatnonzero(f.locator.usable) if among is None else among, count)]
        weights = rng.dirichlet(np.full(cells.shape[1], 4.0), count)
        corners = f.domain.points[cells]
        return corners[:, 0] + np.einsum("ni,nid->nd", weights, corners - corners[:, :1])

    def example_inputs(self) -> tuple[Tensor, ...]:
        """Points to trace and to verify an export with: most inside, and some outside."""
        x = self.sample_points(256)
        lower, upper = self.links[0].locator.bounds
        x[-32:] += np.linalg.norm(upper - lower) * np.random.default_rng(1).normal(0, 0.03, x[-32:].shape)
        return (torch.from_numpy(x).to(self._like),)


class ChainNetwork(MapNetwork):
    """The networks of a chain's maps, one after another."""

    def __init__(self, chain: Chain, networks: list[MapNetwork]) -> None:
        super().__init__(chain, networks[0].dtype)
        self.networks: Any = nn.ModuleList(networks)
        self.form = networks[0].form

    def rows(self, x: Tensor) -> Tensor:
        for network in self.networks:
            x = network(x)
        return x

    def layers(self) -> list[Layer]:
        numbered = enumerate(self.networks, 1)
        return [layer._replace(name=f"{layer.name} {i}") for i, network in numbered for layer in network.layers()]

    def metadata(self) -> dict[str, Any]:
        own = {str(i): network.metadata() for i, network in enumerate(self.networks, 1)}
        maps = {i: {name: fact for name, fact in facts.items() if name != "layers"} for i, facts in own.items()}
        first, last = own["1"], own[str(len(own))]
        ends = {name: end[name] for name, end in (("input_origin", first), ("output_origin", last)) if name in end}
        return super().metadata() | {"outside": first["outside"], "maps": maps} | ends

    def to_map(self) -> Chain:
        """The chain with the networks' present vertex values."""
        return Chain(network.to_map() for network in self.networks)
