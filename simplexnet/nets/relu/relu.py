"""A map as nothing but affine layers and ReLU. `relu_layers` gives the construction."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from simplexnet._base.checks import whole, within_limit
from simplexnet.maps.plmap import PLMap
from simplexnet.nets.graph.operators import add_constant
from simplexnet.nets.graph.tracing import tracing
from simplexnet.nets.network import Layer, MapNetwork
from simplexnet.nets.relu.relu_layers import Affine, relu_layers

MAX_DENSE_WEIGHTS = 32_000_000  # zeros included: 256 MB in float64
ACTIVATIONS_AT_ONCE = 1 << 21

OUTSIDE = (
    "never NaN for a finite input: continuous across the boundary, within the range of the vertex values, "
    "and falling to each output's least vertex value"
)


class AffineLayer(nn.Module):
    """One layer, with its few nonzero weights a unit and, if `dense`, its whole matrix."""

    columns: Tensor  # (width, fan) the inputs that each unit reads
    weights: Tensor  # (width, fan) padded with zeros
    bias: Tensor  # (width,)
    matrix: Tensor  # (width, inputs)

    def __init__(self, layer: Affine, dense: bool, dtype: torch.dtype) -> None:
        super().__init__()
        fans = np.diff(layer.weight.indptr)
        filled = np.arange(max(1, fans.max())) < fans[:, None]
        columns, weights = np.zeros(filled.shape, np.int64), np.zeros(filled.shape)
        columns[filled], weights[filled] = layer.weight.indices, layer.weight.data
        for name, array in {"columns": columns, "weights": weights, "bias": layer.bias}.items():
            add_constant(self, name, array, dtype)
        if dense:
            self.register_buffer("matrix", torch.from_numpy(layer.weight.toarray()).to(dtype), persistent=False)

    def forward(self, units: Tensor) -> Tensor:
        """(inputs, N) -> (width, N). With the batch last, reading a unit is one contiguous copy."""
        if not tracing():
            sums = functional.embedding_bag(self.columns, units, per_sample_weights=self.weights, mode="sum")
            return sums.add_(self.bias[:, None])
        sums = self.bias[:, None]
        for columns, weights in zip(self.columns.unbind(1), self.weights.unbind(1), strict=True):
            sums = sums + units.index_select(0, columns) * weights[:, None]
        return sums


class ReluNetwork(MapNetwork):
    """A map on a full-dimensional mesh as a plain ReLU network, exact on the whole domain.

    Parameters
    ----------
    f
        A continuous map. Its rule for points outside is not used: this form cannot return NaN.
    dtype
        The precision of the weights and the arithmetic.
    max_dense_weights
        Up to this many weights, zeros included, the network is exported as Gemm and Relu only. A larger one
        is exported with the same layers and only its nonzero weights, which takes Gather, Mul and Add.

    Attributes
    ----------
    affine
        The layers in order, each with a `name`, a SciPy sparse `weight` and a `bias`, in float64.
    dense_weights
        The number of weights, zeros included.
    dense
        Whether that is within `max_dense_weights`.
    """

    form = "relu"
    affine: list[Affine]

    def __init__(
        self, f: PLMap, dtype: torch.dtype = torch.float64, max_dense_weights: int = MAX_DENSE_WEIGHTS
    ) -> None:
        super().__init__(f, dtype)
        self.max_dense_weights = whole(max_dense_weights, "max_dense_weights")
        self._build()

    def _build(self) -> None:
        self.affine = relu_layers(self.map, torch.finfo(self.dtype).eps)
        self.dense_weights = sum(math.prod(layer.weight.shape) for layer in self.affine)
        self.dense = self.dense_weights <= self.max_dense_weights
        stack = nn.ModuleList(AffineLayer(layer, self.dense, self.dtype) for layer in self.affine)
        self.stack: Any = stack.to(self._like.device)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """The margins of the walls suit one precision, so `.float()` and `.double()` build them again."""
        before = self.dtype
        super()._apply(fn, recurse)
        if self.dtype != before and self.dtype in (torch.float32, torch.float64):
            self._build()
        return self

    def rows(self, x: Tensor) -> Tensor:
        if not tracing():
            step = max(1, ACTIVATIONS_AT_ONCE // max(len(layer.bias) for layer in self.affine))
            out = x.new_empty((len(x), self.out_features))
            for start in range(0, len(x), step):
                out[start : start + step] = self._sparse(x[start : start + step])
            return out
        if not self.dense:
            return self._sparse(x)
        *hidden, last = self.stack
        for layer in hidden:
            x = functional.linear(x, layer.matrix, layer.bias).relu()
        return functional.linear(x, last.matrix, last.bias)

    def _sparse(self, x: Tensor) -> Tensor:
        *hidden, last = self.stack
        units = x.T.contiguous()
        for layer in hidden:
            units = layer(units).relu_()
        return last(units).T

    def sequential(self) -> nn.Sequential:
        """The same network as `nn.Linear` and `nn.ReLU` modules, for tools that read those."""
        within_limit(self.dense_weights, self.max_dense_weights, "dense weights", "max_dense_weights")
        modules: list[nn.Module] = []
        for layer in self.stack:
            width, inputs = layer.matrix.shape
            linear = nn.Linear(inputs, width, device="meta")  # draws no random numbers
            linear.weight, linear.bias = nn.Parameter(layer.matrix.clone()), nn.Parameter(layer.bias.clone())
            modules += [linear, nn.ReLU()]
        return nn.Sequential(*modules[:-1])

    def layers(self) -> list[Layer]:
        return [Layer(name, len(bias), weight.nnz + int(np.count_nonzero(bias))) for name, weight, bias in self.affine]

    @property
    def operators(self) -> str:
        """What an exported file is made of."""
        if self.dense:
            return "Gemm and Relu only"
        return f"Gather, Mul, Add and Relu; Gemm and Relu only would need max_dense_weights={self.dense_weights}"

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}\nexports as {self.operators}"

    def metadata(self) -> dict[str, Any]:
        facts = {name: fact for name, fact in super().metadata().items() if name != "tolerance"}
        return facts | {"outside": OUTSIDE, "operators": self.operators}

    def example_inputs(self) -> tuple[Tensor, ...]:
        """Fewer points than other forms take, since a traced graph holds every unit of each at once."""
        return (torch.from_numpy(self.sample_points(16)).to(self._like),)
