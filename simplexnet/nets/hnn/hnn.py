"""The Homological Neural Network unit (Wang, Briola and Aste, 2023)."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from simplexnet._base.checks import Ints, one_of, whole, within_limit
from simplexnet._base.errors import InputError
from simplexnet.nets.graph.tracing import tracing
from simplexnet.nets.hnn.architectures import ARCHITECTURES
from simplexnet.nets.hnn.hnn_layers import DenseLayers, HasseLayers, uniform
from simplexnet.topology.complex import Complex
from simplexnet.topology.hasse import facets_by_level
from simplexnet.topology.subcomplexes import skeleton

# Rows in one pass. An odd multiple of the vector width spreads the neurons over all the cache's sets.
CHUNK = 480
MAX_PARAMETERS = 500_000_000


class HNN(nn.Module):
    """A network with one ReLU neuron a simplex, which reads only its own faces and feeds the readout.

    It maps (..., n) to (..., out_features), where n is the number of vertices. Time and memory are linear
    in the number of simplices.

    Parameters
    ----------
    K
        Any complex. A vertex that no simplex uses feeds the readout alone.
    out_features
        The number of outputs.
    channels
        The number of values in each neuron. One gives the paper's unit.
    in_channels
        The number of inputs at each vertex. With more than one, the input is (..., n, in_channels). If it
        differs from `channels`, each vertex first passes its inputs through a ReLU layer of its own.
    readout_units
        With zero the readout is linear. Otherwise each level feeds this many ReLU units, and a linear layer
        joins them; the paper's tabular model has one.
    architecture
        "hnn", or one of the paper's ablations. "mlp-hnn" reads out the last level only. "mlp-res" has dense
        layers of the same widths. "mlp" has both changes. Where only the last level is read out, the
        readout is always linear, so that it is no bottleneck.
    max_dim
        Build no level above this dimension. A clique of k vertices has 2^k - 1 faces, so large ones need a bound.
    generator
        The source of the initial weights; by default torch's global one.
    max_parameters
        A unit with more weights than this is refused, before its neurons are listed.

    Attributes
    ----------
    complex
        `K`, or its skeleton of dimension `max_dim`.
    widths
        The number of neurons in each level.
    """

    def __init__(
        self,
        K: Complex,
        out_features: int = 1,
        channels: int = 1,
        *,
        in_channels: int = 1,
        readout_units: int = 0,
        architecture: str = "hnn",
        max_dim: int | None = None,
        generator: torch.Generator | None = None,
        max_parameters: int = MAX_PARAMETERS,
    ) -> None:
        super().__init__()
        if not isinstance(K, Complex) or not len(K.cells):
            raise InputError(f"an HNN is built on a Complex with at least one cell, not on {K!r:.80}")
        sparse, residual = ARCHITECTURES[one_of(architecture, ARCHITECTURES, "architecture")]
        self.architecture, self.max_dim, self.max_parameters = architecture, max_dim, max_parameters
        self.in_features, self.out_features = K.n_vertices, whole(out_features, "out_features", 1)
        self.channels, self.in_channels = whole(channels, "channels", 1), whole(in_channels, "in_channels", 1)
        self.readout_units = whole(readout_units, "readout_units") if residual else 0
        dim, links = K.dim if max_dim is None else min(K.dim, whole(max_dim, "max_dim")), 0
        for degree, count in enumerate(itertools.islice(_fewest_simplices(K), dim), 2):
            links += degree * count
            within_limit(links * channels**2, max_parameters, "weights or more", "max_parameters, or lower max_dim")
        self.complex = K = skeleton(K, dim)
        self.widths = [K.n_vertices, *K.f_vector[1:]]

        levels = list(itertools.pairwise([0, *itertools.accumulate(self.widths)]))
        read = levels if residual else levels[-1:]
        spans = read if self.readout_units else [(read[0][0], read[-1][1])]
        units = self.readout_units or out_features
        pairs = enumerate(itertools.pairwise(self.widths), 2)
        links = sum(above * (degree if sparse else below) for degree, (below, above) in pairs)
        weights = (links * channels + (read[-1][1] - read[0][0]) * units) * channels
        within_limit(weights, max_parameters, "weights", "max_parameters")

        self.lift = VertexLayer(K.n_vertices, in_channels, channels, generator) if in_channels != channels else None
        self.layers: HasseLayers | DenseLayers
        if sparse:
            self.layers = HasseLayers(K.n_vertices, facets_by_level(K), spans, channels, generator)
        else:
            self.layers = DenseLayers(self.widths, spans, channels, generator)
        parts = [uniform((b - a, units, channels), 0.3 / (b - a) / channels, generator) for a, b in spans]
        self.readout = nn.Parameter(torch.cat(parts))  # (neurons read, units, channels)
        joined = len(spans) * units
        self.readout_bias = nn.Parameter(torch.full((joined, 1), 0.5 if self.readout_units else 0.0))
        if self.readout_units:
            self.head = nn.Parameter(uniform((out_features, joined), 0.3 / joined, generator))
            self.head_bias = nn.Parameter(torch.zeros(out_features))

    def forward(self, x: Tensor) -> Tensor:
        row = (self.in_features,) if self.in_channels == 1 else (self.in_features, self.in_channels)
        if not isinstance(x, Tensor):
            raise InputError(f"the input must be a tensor, not {type(x).__name__}")
        if not tracing() and x.shape[-len(row) :] != row:
            raise InputError(f"the input's shape must end in {row}, not {tuple(x.shape)}")
        vertices = x.reshape(-1, self.in_features, self.in_channels).permute(1, 2, 0)
        if tracing() or vertices.shape[2] <= CHUNK or not x.is_cpu:
            y = self._by_columns(vertices)
        else:
            y = torch.cat([self._by_columns(part) for part in vertices.split(CHUNK, dim=2)])
        return y if x.ndim == len(row) + 1 else y.reshape(*x.shape[: -len(row)], self.out_features)

    def _by_columns(self, vertices: Tensor) -> Tensor:
        """(batch, out_features) from (n, in_channels, batch)."""
        if self.lift is not None:
            vertices = torch.relu(self.lift(vertices))
        sums = (self.layers(vertices, self.readout) + self.readout_bias).T
        if self.readout_units:
            return nn.functional.linear(torch.relu(sums), self.head, self.head_bias)
        return sums.contiguous()

    @torch.no_grad()
    def rewired(self, K: Complex, generator: torch.Generator | None = None) -> HNN:
        """A unit on another complex over the same vertices, with the weights of the simplices that remain.

        A new simplex starts with no weight in the readout, so it changes nothing until it is trained. In a
        dense ablation a neuron stands for no simplex, so there the widths must not change.
        """
        new = HNN(
            K,
            self.out_features,
            self.channels,
            in_channels=self.in_channels,
            readout_units=self.readout_units,
            architecture=self.architecture,
            max_dim=self.max_dim,
            generator=generator,
            max_parameters=self.max_parameters,
        ).to(self.readout)
        K = new.complex
        new.train(self.training)
        if (K.n_vertices, K.dim) != (self.in_features, self.complex.dim):
            raise InputError(f"{K} must have the vertices and the dimension of {self.complex}")
        if not (isinstance(new.layers, HasseLayers) and isinstance(self.layers, HasseLayers)):
            if new.widths != self.widths:
                raise InputError(f"a dense unit of widths {self.widths} cannot take widths {new.widths}")
            new.load_state_dict(self.state_dict())
            return new

        by_simplex = ("layers.weight", "layers.bias", "readout")
        shared = {name: value for name, value in self.state_dict().items() if name not in by_simplex}
        new.load_state_dict(shared, strict=False)
        kept = [_common_rows(K.simplices(d), self.complex.simplices(d)) for d in range(1, K.dim + 1)]
        tables = (unit.by_level(unit.weight, unit.bias) for unit in (new.layers, self.layers))
        for (to, source), (_, weight, bias), (_, old_weight, old_bias) in zip(kept, *tables, strict=True):
            weight[to], bias[to] = old_weight[source], old_bias[source]
        new.readout.zero_()
        kept.insert(0, (np.arange(K.n_vertices), np.arange(K.n_vertices)))
        first = 0 if self.layers.spans[0][0] == 0 else K.dim
        readouts = (unit.readout.split(unit.widths[first:]) for unit in (new, self))
        for (to, source), readout, old_readout in zip(kept[first:], *readouts, strict=True):
            readout[to] = old_readout[source]
        return new

    def example_inputs(self) -> tuple[Tensor]:
        """Rows to trace and to check an export with."""
        x = torch.randn(8, self.in_features, self.in_channels, generator=torch.Generator().manual_seed(0))
        return (x.squeeze(2).to(self.readout),)

    def extra_repr(self) -> str:
        return f"{self.architecture}, widths={self.widths}, channels={self.channels}, out={self.out_features}"


class VertexLayer(nn.Module):
    """A separate affine map at each vertex: (n, in_channels, batch) to (n, channels, batch)."""

    def __init__(self, n: int, in_channels: int, channels: int, generator: torch.Generator | None) -> None:
        super().__init__()
        self.weight = nn.Parameter(uniform((n, channels, in_channels), 1 / in_channels, generator))
        self.bias = nn.Parameter(uniform((n, channels, 1), 0.3, generator))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, self.weight, x)


def _fewest_simplices(K: Complex) -> Iterator[int]:
    """Lower bounds on the numbers of edges, triangles and so on, which are exact for a TMFG or an MFCF.

    The faces of a cell at the vertices that no earlier cell has are all new.
    """
    corners = K.dim + 1
    firsts = np.unique(K.cells, return_index=True)[1] // corners
    news, cells = np.unique(np.bincount(firsts), return_counts=True)
    for size in range(2, corners + 1):
        faces = (math.comb(corners, size) - math.comb(corners - new, size) for new in news.tolist())
        yield sum(each * count for each, count in zip(faces, cells.tolist(), strict=True))


def _common_rows(a: Ints, b: Ints) -> tuple[Ints, Ints]:
    """Where the rows that `a` and `b` share are in each. Neither repeats a row."""
    labels = np.unique(np.concatenate([a, b]), axis=0, return_inverse=True)[1]
    return np.intersect1d(labels[: len(a)], labels[len(a) :], assume_unique=True, return_indices=True)[1:]
