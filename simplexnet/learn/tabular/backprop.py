"""A default member's gradient without autograd, whose calls take longer than the sums of so small a network.

The member is three runs of the HNN's kernels, each writing into the next one's input. The embedding and the head are
readouts with no simplices below them. The torch modules are the definition.
"""

from typing import Any

import numpy as np
from torch import Tensor

from simplexnet._base.arrays import aligned
from simplexnet._base.checks import Array, Ints
from simplexnet._base.simd import LANES
from simplexnet.learn.tabular.backprop_kernels import add_vectors, expand, pull_vectors
from simplexnet.learn.tabular.ensemble import Classes, Numbers
from simplexnet.learn.training import Gradient
from simplexnet.nets.hnn import hnn_kernels as kernels

Arrays = dict[str, Array]  # by the names of a member's parameters
TABLE = "embedding.table"


class _Stage:
    """One run of the kernels, on its own (neurons, channels, batch) `values` and their `grads`.

    It is given the names of its readout's weights and biases, and of those of its simplices if it has any.
    """

    def __init__(self, shape: tuple[int, ...], names: list[str], wiring: kernels.Wiring | None = None) -> None:
        self.values, self.grads = (aligned(shape, np.dtype(np.float32)) for _ in range(2))
        self.wiring = wiring or kernels.Wiring(np.empty(0, np.int64), np.zeros(1, np.int64), np.arange(shape[0]))
        self.names, self.block = names, kernels.block_for(shape[1], self.values.dtype)

    def bind(self, weights: Arrays, found: Arrays) -> None:
        """Take views of this stage's weights, and of the places for their gradients, in the kernels' shapes."""
        self.weights, self.found = self._parts(weights), self._parts(found)

    def _parts(self, arrays: Arrays) -> list[Array]:
        readout, readout_bias, *simplices = (arrays[name] for name in self.names)
        readout = readout.reshape(len(self.values), -1, self.values.shape[1])
        weight, bias = simplices or (np.empty((0,) * axes, np.float32) for axes in (3, 2))
        return [weight, bias, readout, readout_bias.reshape(-1, readout.shape[1])]

    def forward(self, outputs: Array) -> None:
        weight, bias, readout, readout_bias = self.weights
        outputs = outputs.reshape(*readout_bias.shape, -1)
        outputs[:] = readout_bias[..., None]
        kernels.forward(self.values, outputs, weight, bias, readout, self.wiring, self.block)

    def backward(self, output_grads: Array) -> None:
        (weight, _, readout, _), (*grads, readout_bias_grad) = self.weights, self.found
        output_grads = output_grads.reshape(*readout_bias_grad.shape, -1)
        np.einsum("gub->gu", output_grads, out=readout_bias_grad)
        state = kernels.Pass(self.values, self.grads, np.zeros(len(self.values), bool))
        kernels.backward(state, output_grads, weight, readout, *grads, self.wiring, self.block)


class Backprop:
    """The weighted losses of a float32 `member` with an `Embedding` and a full HNN, up to `batch_size` rows at a time.

    `scaled` is the `Scaler`'s output for all rows, `answers` their (rows, outputs) targets and `shares` their weights.
    """

    def __init__(
        self, member: Any, targets: Numbers | Classes, scaled: Array, answers: Array, shares: Array, batch_size: int
    ) -> None:
        embedding, unit, batch = member.embedding, member.unit, -(-batch_size // LANES) * LANES
        self.targets, self.scaled, self.answers, self.shares = targets, scaled, answers, shares
        self.parameters: dict[str, Tensor] = dict(member.named_parameters())
        sizes = [parameter.numel() for parameter in self.parameters.values()]
        self.gradient = np.zeros(sum(sizes), np.float32)
        parts = zip(self.parameters.items(), np.split(self.gradient, np.cumsum(sizes)[:-1]), strict=True)
        self.found = {name: part.reshape(parameter.shape) for (name, parameter), part in parts}

        self.amplitudes, self.categorical = embedding.amplitudes.numpy()[..., 0], embedding.categorical.numpy()
        self.first_rows, self.gains = embedding.first_rows.numpy(), embedding.category_gains.numpy().ravel()
        self.embedding = _Stage((*self.amplitudes.shape, batch), ["embedding.layer.weight", "embedding.layer.bias"])
        names = ["unit.readout", "unit.readout_bias", "unit.layers.weight", "unit.layers.bias"]
        self.hasse = _Stage((sum(unit.widths), unit.channels, batch), names, unit.layers.wiring)
        self.head = _Stage((1, len(unit.readout_bias), batch), ["unit.head", "unit.head_bias"])
        self.scores, self.padded = aligned((targets.width, batch), self.gradient.dtype), np.zeros(batch, np.int64)
        self.address = 0

    def losses(self, rows: Ints) -> Array:
        """(rows,) the weighted loss of each, for any number of rows."""
        size = len(self.padded)
        return np.concatenate([self._forward(rows[i : i + size])[0] for i in range(0, len(rows), size)])

    def __call__(self, rows: Ints) -> Gradient:
        """Of the mean weighted loss on one batch. The next call overwrites it."""
        losses, slopes = self._forward(rows)
        self.scores[:, : len(rows)], self.scores[:, len(rows) :] = slopes / len(rows), 0
        self.head.backward(self.scores)
        self.head.grads *= self.head.values > 0
        self.hasse.backward(self.head.grads)
        self.embedding.backward(self.hasse.grads[: len(self.amplitudes)])
        if len(self.categorical):
            pull_vectors(self.hasse.grads, self.categorical, self._entries(), self.gains, self.found[TABLE])
        return Gradient(float(losses.sum()) / len(rows), self.gradient)

    def _forward(self, rows: Ints) -> tuple[Array, Array]:
        """The (rows,) weighted losses, and their (outputs, rows) slopes by the scores."""
        self._follow_weights()
        self.padded[: len(rows)], self.padded[len(rows) :] = rows, rows[0]
        expand(self.scaled, self.padded, self.amplitudes, self.embedding.values)
        self.embedding.forward(self.hasse.values[: len(self.amplitudes)])
        if len(self.categorical):
            add_vectors(self.hasse.values, self.categorical, self._entries(), self.gains, self.weights[TABLE])
        self.hasse.forward(self.head.values)
        np.maximum(self.head.values, 0, out=self.head.values)
        self.head.forward(self.scores)
        losses, slopes = self.targets.losses_and_slopes(self.scores[:, : len(rows)], self.answers[rows].T)
        shares = self.shares[rows]
        return losses * shares, slopes * shares

    def _follow_weights(self) -> None:
        """Training moves all parameters to other memory as it starts and ends."""
        if (address := self.parameters["unit.head"].data_ptr()) != self.address:
            self.address, self.weights = address, {name: p.numpy(force=True) for name, p in self.parameters.items()}
            for stage in (self.embedding, self.hasse, self.head):
                stage.bind(self.weights, self.found)

    def _entries(self) -> Ints:
        """(categorical columns, batch) the rows of the embedding's table."""
        return self.scaled[self.padded, self.categorical[:, None], 3].astype(np.int64) + self.first_rows
