"""The parts of an `Embedding` that are no matrix product. `scaled` is a `Scaler`'s (rows, n, 4) output."""

import numpy as np

from simplexnet._base.checks import Array, Ints
from simplexnet._base.jit import hot_kernel
from simplexnet._base.simd import LANES, load, multiply_add, splat, store
from simplexnet.learn.tabular.embedding import SOFT_LIMIT


@hot_kernel
def expand(scaled: Array, rows: Ints, amplitudes: Array, features: Array) -> None:
    """Fill the (n, waves + 2, batch) `features` with each column's squeezed score, waves and missing flag."""
    n, count, batch = features.shape
    real = features.dtype.type
    zero, minus = splat(real(0)), splat(real(-1))
    for j in range(n):
        for i in range(batch):
            score = scaled[rows[i], j, 0]
            features[j, 0, i] = amplitudes[j, 0] * score / np.sqrt(1 + (score / SOFT_LIMIT) ** 2)
            features[j, 1, i] = np.cos(real(np.pi) * scaled[rows[i], j, 1])
            features[j, count - 1, i] = amplitudes[j, count - 1] * scaled[rows[i], j, 2]
        for at in range(j * count * batch, (j * count + 1) * batch, LANES):
            # Chebyshev's recurrence, cos (k + 1)t = 2 cos t cos kt - cos (k - 1)t, gives all waves from the first.
            before, wave = splat(real(1)), load(features, at + batch)
            twice = multiply_add(splat(real(2)), wave, zero)
            for k in range(1, count - 1):
                store(features, at + k * batch, multiply_add(splat(amplitudes[j, k]), wave, zero))
                before, wave = wave, multiply_add(twice, wave, multiply_add(minus, before, zero))


@hot_kernel
def add_vectors(vertices: Array, columns: Ints, entries: Ints, gains: Array, table: Array) -> None:
    """Add the rows of `table` at the (columns, batch) `entries` to those columns of (n, channels, batch) `vertices`."""
    for c in range(len(columns)):
        for i in range(entries.shape[1]):
            for channel in range(table.shape[1]):
                vertices[columns[c], channel, i] += gains[c] * table[entries[c, i], channel]


@hot_kernel
def pull_vectors(grads: Array, columns: Ints, entries: Ints, gains: Array, table_grad: Array) -> None:
    """The gradient of `add_vectors`, from that of the vertices."""
    table_grad.fill(0)
    for c in range(len(columns)):
        for i in range(entries.shape[1]):
            for channel in range(table_grad.shape[1]):
                table_grad[entries[c, i], channel] += gains[c] * grads[columns[c], channel, i]
