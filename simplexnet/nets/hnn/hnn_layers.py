"""The layers of an HNN, and their dense stand-in. Tensors here are (neurons, channels, batch)."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from simplexnet._base.arrays import aligned
from simplexnet._base.checks import Array, Ints
from simplexnet._base.simd import LANES
from simplexnet.nets.graph.tracing import tracing, transformed
from simplexnet.nets.hnn import hnn_kernels as kernels

Spans = Sequence[tuple[int, int]]  # ranges of neurons, each with its own units in the readout


def uniform(shape: tuple[int, ...], variance: float | Tensor, generator: torch.Generator | None) -> Tensor:
    """Initial weights with the given variance."""
    return (2 * torch.rand(shape, generator=generator) - 1) * (3 * variance) ** 0.5


def read_out(levels: list[Tensor], readout: Tensor, spans: Spans) -> Tensor:
    """(spans * units, batch) the weighted sums of each span of neurons."""
    values, first = torch.cat(levels), spans[0][0]
    return torch.cat(
        [readout[a - first : b - first].transpose(0, 1).flatten(1) @ values[a:b].flatten(0, 1) for a, b in spans]
    )


class HasseLayers(nn.Module):
    """One layer a dimension, in which a simplex reads only its facets.

    `facets` has, for each dimension d >= 1, the (f_d, d + 1) indices into the level below.
    """

    faces: Tensor

    def __init__(
        self, vertices: int, facets: list[Ints], spans: Spans, channels: int, generator: torch.Generator | None
    ) -> None:
        super().__init__()
        counts = [len(level) for level in facets]
        degrees = np.repeat(np.arange(2, len(facets) + 2), counts)
        below = np.cumsum([0, vertices, *counts])
        neurons = [(level + first).ravel() for level, first in zip(facets, below, strict=False)]
        self.counts, self.spans = counts, spans
        self.wiring = kernels.Wiring(
            faces=np.concatenate([np.empty(0, np.int64), *neurons]),
            starts=np.r_[0, degrees.cumsum()],
            groups=np.repeat(np.arange(len(spans)), [b - a for a, b in spans]),
        )
        local = np.concatenate([np.empty(0, np.int64), *(level.ravel() for level in facets)])
        self.register_buffer("faces", torch.tensor(local), persistent=False)
        fan_in = torch.tensor(np.repeat(degrees, degrees) * channels)[:, None, None]
        weight = uniform((len(local), channels, channels), 1 / fan_in, generator)
        if channels == 1:
            # Above the edges every input is positive, so a lone neuron with negative weights is born dead.
            weight[2 * sum(counts[:1]) :].abs_()
        self.weight = nn.Parameter(weight)  # (links, channels out, channels in)
        self.bias = nn.Parameter(torch.full((sum(counts), channels), 0.01))

    def by_level(self, weight: Tensor, bias: Tensor) -> list[tuple[Tensor, Tensor, Tensor]]:
        """For each dimension d: facets (f, d + 1), weights (f, d + 1, out, in) and biases (f, out)."""
        levels, link, simplex = [], 0, 0
        for degree, count in enumerate(self.counts, 2):
            links = slice(link, link + count * degree)
            faces, weights = (part[links].unflatten(0, (count, degree)) for part in (self.faces, weight))
            levels.append((faces, weights, bias[simplex : simplex + count]))
            link, simplex = links.stop, simplex + count
        return levels

    def plain(self, vertices: Tensor, weight: Tensor, bias: Tensor) -> list[Tensor]:
        """The neurons of each level, from ordinary torch operators. This is the definition."""
        levels = [vertices]
        for faces, weights, biases in self.by_level(weight, bias):
            inputs = levels[-1].index_select(0, faces.flatten()).unflatten(0, faces.shape).flatten(1, 2)
            levels.append(torch.relu(weights.transpose(1, 2).flatten(2) @ inputs + biases[..., None]))
        return levels

    def forward(self, vertices: Tensor, readout: Tensor) -> Tensor:
        weight, bias = self.weight, self.bias
        if _kernels_apply(vertices, weight, bias, readout):
            return _Kernels.apply(vertices, weight, bias, readout, self)
        return read_out(self.plain(vertices, weight, bias), readout, self.spans)


class DenseLayers(nn.Module):
    """Layers of the same widths, in which a neuron reads the whole level below."""

    def __init__(self, widths: list[int], spans: Spans, channels: int, generator: torch.Generator | None) -> None:
        super().__init__()
        self.spans = spans
        shapes = [(above * channels, below * channels) for below, above in itertools.pairwise(widths)]
        self.weights = nn.ParameterList(uniform(shape, 1 / shape[1], generator) for shape in shapes)
        self.biases = nn.ParameterList(torch.full((width, channels), 0.01) for width in widths[1:])

    def forward(self, vertices: Tensor, readout: Tensor) -> Tensor:
        levels = [vertices]
        for weight, bias in zip(self.weights, self.biases, strict=True):
            sums = (weight @ levels[-1].flatten(0, 1)).unflatten(0, bias.shape)
            levels.append(torch.relu(sums + bias[..., None]))
        return read_out(levels, readout, self.spans)


def _kernels_apply(vertices: Tensor, *parameters: Tensor) -> bool:
    return (
        not tracing()
        and vertices.is_cpu
        and vertices.dtype == parameters[0].dtype in (torch.float32, torch.float64)
        and not torch.is_autocast_enabled("cpu")
        and not transformed(vertices, *parameters)
    )


def _has_memory(tensor: Tensor) -> bool:
    """False for a batch of gradients that poses as one, as under `is_grads_batched`."""
    try:
        tensor.data_ptr()
    except RuntimeError:
        return False
    return True


def _array(tensor: Tensor) -> Array:
    return np.ascontiguousarray(tensor.numpy(force=True))


class _Kernels(torch.autograd.Function):
    """`read_out(layers.plain(...))` in one buffer, with no gathered copies."""

    @staticmethod
    def forward(ctx: Any, vertices: Tensor, weight: Tensor, bias: Tensor, readout: Tensor, layers: Any) -> Tensor:
        given, *parameters = vertices.numpy(force=True), _array(weight), _array(bias), _array(readout)
        n, channels, rows = given.shape
        batch = -(-rows // LANES) * LANES
        values = aligned((n + bias.shape[0], channels, batch), given.dtype)
        values[:n, :, :rows], values[:n, :, rows:] = given, 0
        outputs = aligned((len(layers.spans), readout.shape[1], batch), given.dtype)
        outputs.fill(0)
        ctx.block = kernels.block_for(channels, given.dtype)
        kernels.forward(values, outputs, *parameters, layers.wiring, ctx.block)
        ctx.save_for_backward(vertices, weight, bias, readout)
        ctx.values, ctx.layers = values, layers
        return torch.from_numpy(np.concatenate(outputs)[:, :rows])

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        vertices, weight, _, readout = inputs = ctx.saved_tensors
        if torch.is_grad_enabled() or not _has_memory(grad):
            return *_plain_gradients(ctx.layers, inputs, grad), None
        values, (n, _, rows) = ctx.values, vertices.shape
        shape = len(ctx.layers.spans), readout.shape[1]
        output_grads = aligned((*shape, values.shape[2]), values.dtype)
        output_grads[..., :rows], output_grads[..., rows:] = grad.numpy(force=True).reshape(*shape, rows), 0
        state = kernels.Pass(values, aligned(values.shape, values.dtype), np.zeros(len(values), bool))
        found = [np.empty(parameter.shape, values.dtype) for parameter in inputs[1:]]
        kernels.backward(state, output_grads, _array(weight), _array(readout), *found, ctx.layers.wiring, ctx.block)
        return *map(torch.from_numpy, [state.grads[:n, :, :rows], *found]), None


def _plain_gradients(layers: HasseLayers, inputs: tuple[Tensor, ...], grad: Tensor) -> list[Tensor | None]:
    """The same gradients from ordinary operators, which can be differentiated again."""
    differentiable = torch.is_grad_enabled()
    with torch.enable_grad():
        # Fresh views, since one input may descend from another, as when a unit is applied twice.
        inputs = tuple(tensor.view_as(tensor) for tensor in inputs)
        sums = read_out(layers.plain(*inputs[:3]), inputs[3], layers.spans)
    wanted = [tensor for tensor in inputs if tensor.requires_grad]
    found = iter(torch.autograd.grad(sums, wanted, grad, create_graph=differentiable, allow_unused=True))
    return [next(found) if tensor.requires_grad else None for tensor in inputs]
