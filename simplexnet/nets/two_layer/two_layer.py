"""The paper's network with two hidden layers, and the gates that it needs to be right.

    hidden 1    h = φ(W1 x + b1)    every cell's barycentric coordinates; φ passes only the cell that holds x
    hidden 2    y = W2 h            W2 is 1 where the vertex map sends a corner of K to a corner of L
    output      the mean of W3_j y_j over the cells j of L that ψ accepts: those where y_j sums to 1

Every cell that ψ accepts gives the same point, so `rows` computes only one of them. `activations` gives all.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from simplexnet._base.checks import Array, Floats, Ints, whole, within_limit
from simplexnet.maps.plmap import PLMap
from simplexnet.maps.simplicial import SimplicialMap, holders
from simplexnet.nets.graph.operators import Constants, add_constant, combined, pick
from simplexnet.nets.graph.place import Place
from simplexnet.nets.graph.tracing import tracing
from simplexnet.nets.network import Layer, MapNetwork
from simplexnet.nets.two_layer.cell_gate import CellGate, gate_reach

if TYPE_CHECKING:
    from scipy import sparse

MAX_PARAMETERS = 100_000_000
ACTIVATIONS_AT_ONCE = 1 << 21


class Activations(NamedTuple):
    """Every neuron of the network, for N points. A point outside leaves them all at zero."""

    hidden1: Tensor  # (N, k (n + 1)) after the gate φ
    hidden2: Tensor  # (N, l (m + 1))
    accepted: Tensor  # (N, l) the gate ψ


class TwoLayerNetwork(MapNetwork):
    """A map from k cells of dimension n to l cells of dimension m, as the paper's network.

    Parameters
    ----------
    f
        A `SimplicialMap`. For any other map, L is the domain's own cells, placed at the map's values.
    dtype
        The precision of the weights and the arithmetic.
    max_parameters
        A network with more weights and biases, zeros of `weight2` aside, is refused.

    Attributes
    ----------
    weight3
        (outputs, l (m + 1)) the position of each corner of each cell of L. A simplex of L that has fewer
        corners counts as a cell, and its spare neurons have no weights.
    """

    form = "two-layer"
    weight3: Tensor
    feeds: Tensor
    frames: Tensor

    def __init__(self, f: PLMap, dtype: torch.dtype = torch.float64, max_parameters: int = MAX_PARAMETERS) -> None:
        super().__init__(f, dtype)
        cells = f.index.nodes
        if isinstance(f, SimplicialMap):
            L, points, images = f.codomain, f.codomain.points, f.vertex_map[cells]
            padded = (np.pad(b, [(0, 0), (0, L.dim + 1 - b.shape[1])], constant_values=-1) for b in L.blocks)
            corners, owners = np.concatenate(list(padded)), holders(L, images)
        else:
            points, images, corners, owners = f.values, cells, cells, np.arange(len(cells))
        # The vertex of L that each neuron of the two hidden layers stands for: W2 is 1 where they are equal.
        self._images: Ints = images
        self._corners: Ints = corners
        total = sum(layer.parameters for layer in self.layers())
        within_limit(total, whole(max_parameters, "max_parameters"), "parameters", "max_parameters")

        add_constant(self, "weight3", np.vstack([points, np.zeros_like(points[0])])[corners.ravel()].T, dtype)
        # For each neuron of hidden 1, the neuron that it feeds in a cell that ψ accepts whenever φ passes it.
        slots = (corners[owners, None] == images[..., None]).argmax(axis=2)
        add_constant(self, "feeds", owners[:, None] * corners.shape[1] + slots, dtype)
        self.extends = f.outside == "extend"
        if self.extends:
            add_constant(self, "frames", f.frames.reshape(len(f.values), -1).T, dtype)

    def build(self, plan: None, constants: Constants) -> CellGate:
        return CellGate(self.map.index, self.map.reach, constants)

    @property
    def gate(self) -> CellGate:
        """The first hidden layer."""
        return self.graph()

    @property
    def weight1(self) -> Tensor:
        """(k (n + 1), D) the gradient of each barycentric coordinate; zero for a cell of zero measure."""
        return self.gate.weight.transpose(0, 1).flatten(0, 1)

    @property
    def bias1(self) -> Tensor:
        """(k (n + 1),) each barycentric coordinate at the origin."""
        return self.gate.bias.T.flatten() - self.weight1 @ self.gate.centre

    @property
    def weight2(self) -> Tensor:
        """(l (m + 1), k (n + 1)) the 0/1 matrix of the vertex map, as a sparse tensor."""
        ones = self._ones().tocoo()
        places, values = torch.from_numpy(np.stack(ones.coords)), torch.ones(ones.nnz, dtype=self.dtype)
        matrix = torch.sparse_coo_tensor(places, values, ones.shape, check_invariants=False)
        return matrix.coalesce().to(self.weight3.device)

    def _ones(self) -> sparse.csr_array:
        from scipy import sparse

        def at_vertices(vertices: Ints) -> sparse.csr_array:
            neurons = np.flatnonzero(vertices >= 0)
            shape = vertices.size, self._corners.max() + 1
            return sparse.csr_array((np.ones(len(neurons), bool), (neurons, vertices.flat[neurons])), shape)

        return at_vertices(self._corners) @ at_vertices(self._images).T

    def activations(self, x: Tensor) -> Activations:
        """Both hidden layers in full, for a few points (N, D)."""
        cell, weights, _, found = self.gate(x.to(self.dtype))
        first = weights.new_zeros((len(x), *self._images.shape))
        first[torch.arange(len(x)), cell] = torch.where(found, weights, 0).T
        second = (self.weight2 @ first.flatten(1).T).T
        sums = second.unflatten(1, self._corners.shape).sum(dim=2)
        return Activations(first.flatten(1), second, sums >= 1 - 16 * torch.finfo(self.dtype).eps)

    def rows(self, x: Tensor) -> Tensor:
        if tracing():
            return self._evaluate(x)
        parts = x.split(max(1, ACTIVATIONS_AT_ONCE // self._images.size))
        return torch.cat([self._evaluate(part) for part in parts])

    def _evaluate(self, x: Tensor) -> Tensor:
        gate = self.gate
        cell, weights, offset, found = gate(x)
        neurons, mixing = list(pick(self.feeds.T, cell).unbind()), list(weights.unbind()[1:])
        y = Place(cell, neurons, mixing, found, None, []).mix(self.weight3)
        if self.extends:
            frames = Place(cell, list(pick(gate.cells, cell).unbind()), mixing, found, None, []).mix(self.frames)
            y = y + combined(frames.reshape(self.out_features, self.in_features, -1).unbind(1), offset.unbind())
        return torch.where(found, y, torch.nan).T.contiguous()

    def settled(self, x: Floats) -> Array:
        return np.ones(len(x), bool)  # Its graph is the same in every runtime.

    def layers(self) -> list[Layer]:
        first, second = self._images.size, self._corners.size
        ones = int(np.bincount(self._corners[self._corners >= 0])[self._images].sum())
        return [
            Layer("hidden 1", first, first * (self.in_features + 1)),
            Layer("hidden 2", second, ones),
            Layer("output", self.out_features, second * self.out_features),
        ]

    def metadata(self) -> dict[str, Any]:
        f, facts = self.map, super().metadata()
        wide = {"outside": f.outside, "reach": gate_reach(f.index, f.reach, self.dtype)[1]}
        return facts | wide if f.reach == np.inf else facts
