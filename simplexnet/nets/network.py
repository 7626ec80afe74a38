"""What the network forms of a map have in common."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from simplexnet._base.checks import Array, Floats
from simplexnet._base.errors import InputError
from simplexnet._base.threads import interruptible
from simplexnet.maps.base import Chain, Gradient, Map
from simplexnet.maps.plmap import PLMap
from simplexnet.nets import float32
from simplexnet.nets.graph.operators import Constants, add_constant, combined
from simplexnet.nets.graph.tracing import differentiated, folding, plain_operators, tracing
from simplexnet.topology.complex import Complex


class Layer(NamedTuple):
    """One line of a network's summary."""

    name: str
    width: int
    parameters: int  # weights and biases that are stored


class _Made(dict[str, Any]):
    """What a network has made for its graphs. Its copies share that, and a pickle leaves it behind."""

    def __deepcopy__(self, memo: Any) -> "_Made":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _Made, ()


class MapNetwork(nn.Module):
    """A map as a torch module: (..., D) -> (..., m), in the dtype of the input.

    A form sets `form`, and gives `rows` and `layers`. One whose graph is costly gives `plan` and `build` too, and
    has `graph()` call them when a graph is first needed.
    """

    form: str
    _like: Tensor

    def __init__(self, f: Map, dtype: torch.dtype) -> None:
        super().__init__()
        self.map: Any = f
        self.in_features, self.out_features = f.n_inputs, f.n_outputs
        self._float32_problem, self._made = float32.problem(f), _Made()
        add_constant(self, "_like", 0.0, dtype)
        self._check_dtype(dtype)

    def rows(self, x: Tensor) -> Tensor:
        """(N, D) -> (N, m), in the network's own dtype."""
        raise NotImplementedError

    def derivative(self, x: Tensor) -> Tensor:
        """(N, D) -> (m, D, N) the derivative, in plain operators."""
        raise InputError(f'the {self.form} form has no gradient as a network; use form="routed"')

    def layers(self) -> list[Layer]:
        """The layers after the input, in order."""
        raise NotImplementedError

    def plan(self, precision: float) -> Any:
        """The arrays of the graph that take long to make, with a method `describe`; or None."""

    def build(self, plan: Any, constants: Constants) -> Any:
        """The graph: an object with tensors of one dtype on one device. Without a plan it cannot route."""
        raise NotImplementedError

    def graph(self, routing: bool = True) -> Any:
        """The graph for the network's present dtype and device."""
        if folding():  # A file derives its tables itself, so the steps that do so must be recorded.
            return self.build(self._planned(), Constants(self.dtype, self._like.device))
        return self._made[self._prepare(routing)]

    @torch.compiler.assume_constant_result  # It must be a method: torch 2.11 takes no module as an argument.
    def _prepare(self, routing: bool) -> str:
        """Make the graph if there is none, and return its key. `torch.compile` runs this and does not trace it."""
        constants = Constants(self.dtype, self._like.device)
        if (key := _key(self, routing)) not in self._made:
            # A tracer sees only its own thread, so the tensors made in another are real ones.
            self._made[key] = interruptible(lambda: self.build(self._planned() if routing else None, constants))
        return key

    def graph_tensors(self) -> list[Tensor]:
        """The tensors of the graph for the present dtype and device, if that has been made."""
        found, waiting = {}, [self._made.get(_key(self, True))]
        while waiting:
            if isinstance(part := waiting.pop(), Tensor):
                found[id(part)] = part
            elif isinstance(part, list | tuple):
                waiting += part
            elif type(part).__module__.startswith(__package__):
                waiting += vars(part).values()
        return list(found.values())

    def _planned(self) -> Any:
        if (key := str(self.dtype)) not in self._made:
            self._made[key] = self.plan(torch.finfo(self.dtype).eps)
        return self._made[key]

    @property
    def dtype(self) -> torch.dtype:
        """The precision that the network computes in."""
        return self._like.dtype

    @property
    def tolerance(self) -> float:
        """The map's tolerance, or the rounding of its coordinates in this precision if that is more."""
        f = self.map
        return f.tolerance if self.dtype == torch.float64 else max(f.tolerance, float32.rounding(f.bounds))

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
        if rows.requires_grad and not y.requires_grad and torch.is_grad_enabled():  # Constant on each cell.
            y = y + 0 * rows[:, :1].nan_to_num().to(y.dtype)
        y = y.to(x.dtype) if x.is_floating_point() and x.dtype != y.dtype else y
        return y if x.dim() == 2 else y.reshape(*x.shape[:-1], y.shape[1])

    def by_map(self, x: Tensor) -> Tensor | None:
        """The rows from the map's own kernels, with NaN outside; None where a graph must compute them."""
        if tracing() or not x.is_cpu or differentiated(x):
            return None
        if "lenient" not in self._made:
            self._made["lenient"] = self.map.replace(outside="nan") if self.map.outside == "raise" else self.map
        return torch.from_numpy(self._made["lenient"](x.detach().numpy())).to(x.dtype)

    def extra_repr(self) -> str:
        """The layers, their widths and the parameter count."""
        layers = self.layers()
        lines = [f"{name}: width {width:,}, {count:,} parameters" for name, width, count in layers]
        total = f"{sum(layer.parameters for layer in layers):,} parameters in {self.dtype}"
        return "\n".join([f"input: width {self.in_features}", *lines, total])

    def metadata(self) -> dict[str, Any]:
        """What an exported file says about itself."""
        layers, plan = self.layers(), self._planned()
        facts = {"form": self.form, "dtype": str(self.dtype).removeprefix("torch.")} | self.to_map().describe()
        facts |= {"outside": "nan", "tolerance": self.tolerance} | ({"routing": plan.describe()} if plan else {})
        if self.dtype == torch.float32:
            facts |= {"rounding_error": self.rounding_error(), "rounding_error_kind": "sampled"}
        parameters = sum(layer.parameters for layer in layers)
        return facts | {"layers": [layer._asdict() for layer in layers], "parameters": parameters}

    def to_map(self) -> Any:
        """The map that the network computes."""
        return self.map

    def rounding_error(self) -> float:
        """The distance that this precision adds to the map's error, input and output rounding included.

        It is twice the largest found at 2,000 points, half of them in the steepest cells of a PLMap.
        """
        whole = self.to_map()
        f, x = Chain([whole]).maps[0], whole.sample_points(2000)
        if isinstance(f, PLMap):
            steepest = np.argsort(-np.square(f.gradients).sum(axis=(1, 2)))[: min(50, f.locator.usable.sum())]
            x[:1000] = PLMap(Complex(f.domain.cells[steepest], f.domain.points), f.values).sample_points(1000)
        x = x[self.settled(x)]
        exact = whole.replace(outside="nearest")(x)
        with torch.no_grad(), plain_operators():
            batches = torch.from_numpy(x).to(self._like).split(len(self.example_inputs()[0]))
            rounded = torch.cat([self.rows(batch) for batch in batches]).cpu().numpy()
        return 2 * float(np.nanmax(np.linalg.norm(np.nan_to_num(rounded - exact), axis=1), initial=0))

    def sample_points(self, count: int) -> Floats:
        """(count, D) seeded points well inside cells, where even a map with cracks has one value."""
        return self.map.sample_points(count)

    def settled(self, x: Floats) -> Array:
        """(N,) the points at which a graph has no choice: not where cells overlap, or just off the mesh."""
        distance = self.map.distance(x)
        return ~(distance > self.map.tolerance / 1000) | (distance > 5 * self.tolerance)

    def example_inputs(self) -> tuple[Tensor, ...]:
        """Points to trace and to verify an export with: most inside, and some outside."""
        x, (lower, upper) = self.sample_points(256), self.map.bounds
        x[-32:] += (upper - lower).max() * np.random.default_rng(1).normal(0, 0.04, x[-32:].shape)
        x = np.vstack([x[self.settled(x)], np.full((3, x.shape[1]), np.nan)])
        return (torch.from_numpy(x).to(self._like),)


def _key(network: MapNetwork, routing: bool) -> str:
    return f"{network.dtype} {network._like.device} {routing}"


class ChainNetwork(MapNetwork):
    """The networks of a chain's maps, one after another."""

    def __init__(self, networks: list[MapNetwork]) -> None:
        super().__init__(Chain(network.map for network in networks), networks[0].dtype)
        self.networks: Any = nn.ModuleList(networks)
        self.form = networks[0].form

    def rows(self, x: Tensor) -> Tensor:
        for network in self.networks:
            x = network(x)
        return x

    def derivative(self, x: Tensor) -> Tensor:
        product = self.networks[0].derivative(x)
        for before, network in zip(self.networks, self.networks[1:], strict=False):
            factors = network.derivative(x := before(x))
            product = combined((column[:, None] for column in factors.unbind(1)), product.unbind())
        return product

    def settled(self, x: Floats) -> Array:
        settled = np.ones(len(x), bool)
        for network in self.networks:
            settled &= network.settled(x)
            x = network.map.replace(outside="nearest")(x)
        return settled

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


class GradientNetwork(MapNetwork):
    """The derivative of another network, row by row."""

    def __init__(self, network: MapNetwork) -> None:
        super().__init__(Gradient(network.map), network.dtype)
        self.network, self.form = network, network.form

    def rows(self, x: Tensor) -> Tensor:
        plain = self.map.reach == self.map.tolerance and not any(p.requires_grad for p in self.parameters())
        if plain and (y := self.by_map(x)) is not None:
            return y
        return self.network.derivative(x).reshape(self.out_features, -1).T.contiguous()

    def settled(self, x: Floats) -> Array:
        return self.network.settled(x) & ~(self.map.distance(x) > 0)

    def layers(self) -> list[Layer]:
        *hidden, last = self.network.layers()
        return [*hidden, last._replace(width=self.out_features)]

    def metadata(self) -> dict[str, Any]:
        inner = self.network.metadata()
        shared = inner.keys() & {"outside", "reach", "routing", "input_origin"}
        return super().metadata() | {key: inner[key] for key in sorted(shared)}

    def to_map(self) -> Gradient:
        """The gradient of the inner network's present map."""
        return Gradient(self.network.to_map())
