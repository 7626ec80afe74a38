"""The HNN as the default forecaster reads it: each series from the simplices around it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from simplexnet.nets.hnn.hnn import HNN
from simplexnet.nets.hnn.hnn_layers import HasseLayers, uniform
from simplexnet.topology.complex import Complex


class StarReadout(nn.Module):
    """An HNN from (batch, n, channels) to (n, batch, channels), read out over each vertex's star.

    The unit's own readout joins every simplex to every output, which overfits long before it finds that a
    series depends on its neighbours. A dense ablation has no stars, and keeps that readout.
    """

    neurons: Tensor
    corners: Tensor
    shares: Tensor

    def __init__(self, K: Complex, channels: int, generator: torch.Generator, **options: Any) -> None:
        super().__init__()
        self.unit = HNN(K, channels, channels, in_channels=channels, generator=generator, **options).float()
        if isinstance(self.unit.layers, HasseLayers):
            self.unit.readout.detach().copy_(uniform(self.unit.readout.shape, 1 / channels, generator))
        self._list_stars()

    def rewired(self, K: Complex, generator: torch.Generator) -> "StarReadout":
        """This module, moved to another complex as by `HNN.rewired`."""
        self.unit = self.unit.rewired(K, generator)
        self._list_stars()
        return self

    def _list_stars(self) -> None:
        """Pair each neuron that is read out with each corner of its simplex."""
        K = self.unit.complex
        levels = [K.simplices(d) for d in range(K.dim + 1)]
        sizes = np.concatenate([np.full(len(level), level.shape[1]) for level in levels])
        neurons = np.repeat(np.arange(len(sizes)) - (len(sizes) - len(self.unit.readout)), sizes)
        corners = np.concatenate([level.ravel() for level in levels])[neurons >= 0].astype(np.int64)
        shares = np.bincount(corners).astype(np.float32) ** -0.5
        for name, array in (("neurons", neurons[neurons >= 0]), ("corners", corners), ("shares", shares)):
            self.register_buffer(name, torch.tensor(array), persistent=False)

    def forward(self, vertices: Tensor) -> Tensor:
        unit, layers = self.unit, self.unit.layers
        if not isinstance(layers, HasseLayers):
            return unit(vertices if unit.channels > 1 else vertices[..., 0])[None]
        levels = layers.plain(vertices.permute(1, 2, 0), layers.weight, layers.bias)
        sent = (unit.readout @ torch.cat(levels)[-unit.readout.shape[0] :]).index_select(0, self.neurons)
        sums = torch.zeros_like(levels[0]).scatter_add(0, self.corners[:, None, None].expand_as(sent), sent)
        return sums.transpose(1, 2) * self.shares[:, None, None]
