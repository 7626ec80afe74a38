"""The forward and backward pass through a Hasse diagram, vectorised over the batch.

All arrays are contiguous:

- `values`, `grads`: (neurons, channels, batch), the vertices first. The batch is a multiple of `LANES`.
- `weight`: (links, channels out, channels in), and `bias`: (simplices, channels), for dimension 1 and up.
- Simplex s is neuron `vertices + s`, and reads the neurons `faces[starts[s] : starts[s + 1]]`.

Channels go `len(block)` at a time, so that each loaded vector serves that many sums held in registers.
"""

import numpy as np

from simplexnet._base.checks import Array, Ints
from simplexnet._base.jit import Size, hot_kernel, inline, scratch
from simplexnet.nets.lanes import LANES, gate, load, multiply_add, splat, store, total

WIDTH = (0,) * LANES


@inline
def _add(sums: Array, k: int, a: object, b: object) -> None:
    store(sums, k * LANES, multiply_add(a, b, load(sums, k * LANES)))


@inline
def _at(index: int) -> np.uint64:
    """An index that is known not to be negative, which spares the test for counting from the end."""
    return np.uint64(index)


@hot_kernel
def forward(values: Array, weight: Array, bias: Array, faces: Ints, starts: Ints, block: Size) -> None:
    """Fill in `values` above the vertices."""
    _, channels, batch = values.shape
    vertices = len(values) - len(bias)
    sums = scratch(values.dtype.type, (block, WIDTH))
    for s in range(len(bias)):
        for row in range(0, batch, LANES):
            for out in range(0, channels, len(block)):
                for k in range(len(block)):
                    store(sums, k * LANES, splat(bias[_at(s), _at(out + k)]))
                for link in range(starts[s], starts[s + 1]):
                    face = faces[_at(link)] * channels * batch + row
                    for c in range(channels):
                        x = load(values, face + c * batch)
                        for k in range(len(block)):
                            _add(sums, k, splat(weight[_at(link), _at(out + k), _at(c)]), x)
                for k in range(len(block)):
                    y = load(sums, k * LANES)
                    store(values, ((vertices + s) * channels + out + k) * batch + row, gate(y, y))


@hot_kernel
def backward(
    values: Array,
    grads: Array,
    weight: Array,
    weight_grad: Array,
    bias_grad: Array,
    faces: Ints,
    starts: Ints,
    block: Size,
) -> None:
    """Pass `grads` down to the vertices, in place, and fill in the gradients of the parameters."""
    _, channels, batch = values.shape
    vertices = len(values) - len(bias_grad)
    zero, one = splat(values.dtype.type(0)), splat(values.dtype.type(1))
    sums = scratch(values.dtype.type, (block, WIDTH))
    for s in range(len(bias_grad) - 1, -1, -1):
        own = (vertices + s) * channels * batch
        for c in range(channels):
            summed = zero
            for at in range(own + c * batch, own + (c + 1) * batch, LANES):
                grad = gate(load(values, at), load(grads, at))
                store(grads, at, grad)
                summed = multiply_add(one, grad, summed)
            bias_grad[s, c] = total(summed)

        for link in range(starts[s], starts[s + 1]):
            for first in range(0, channels, len(block)):
                face = (faces[link] * channels + first) * batch
                for out in range(channels):
                    for k in range(len(block)):
                        store(sums, k * LANES, zero)
                    for row in range(0, batch, LANES):
                        grad = load(grads, own + out * batch + row)
                        for k in range(len(block)):
                            _add(sums, k, grad, load(values, face + k * batch + row))
                    for k in range(len(block)):
                        weight_grad[_at(link), _at(out), _at(first + k)] = total(load(sums, k * LANES))

                for row in range(0, batch, LANES):
                    for k in range(len(block)):
                        store(sums, k * LANES, load(grads, face + k * batch + row))
                    for out in range(channels):
                        grad = load(grads, own + out * batch + row)
                        for k in range(len(block)):
                            _add(sums, k, splat(weight[_at(link), _at(out), _at(first + k)]), grad)
                    for k in range(len(block)):
                        store(grads, face + k * batch + row, load(sums, k * LANES))
