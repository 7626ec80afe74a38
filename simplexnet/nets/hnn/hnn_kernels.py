"""The forward and backward pass through a Hasse diagram and its readout, vectorised over the batch.

All arrays are contiguous, and the batch is a multiple of `LANES`:

- `values`, `grads`: (neurons, channels, batch), the vertices first.
- `weight`: (links, channels out, channels in), and `bias`: (simplices, channels), for dimension 1 and up.
- `readout`: (neurons read, units, channels), for the last neurons. `outputs`: (groups, units, batch).

Channels go `len(block)` at a time, so that each loaded vector serves that many sums held in registers.
"""

from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Array, Ints
from simplexnet._base.jit import Size, hot_kernel, inline, prefetch, scratch, size
from simplexnet._base.simd import LANES, REGISTER_BYTES, gate, load, multiply_add, splat, store, total

WIDTH = (0,) * LANES
AHEAD = 4  # links


class Wiring(NamedTuple):
    """Simplex s is neuron `vertices + s`, and reads the neurons `faces[starts[s] : starts[s + 1]]`."""

    faces: Ints  # (links,)
    starts: Ints  # (simplices + 1,)
    groups: Ints  # (neurons read,) which of the outputs each one feeds


def block_for(channels: int, dtype: np.dtype) -> Size:
    """The most channels to take at once whose sums leave half of the registers free. Spilling them halves the speed."""
    room = REGISTER_BYTES // 2 // (LANES * dtype.itemsize)
    return size(next((k for k in (4, 2) if k <= room and channels % k == 0), 1))


@inline
def _add(sums: Array, k: int, a: object, b: object) -> None:
    store(sums, k * LANES, multiply_add(a, b, load(sums, k * LANES)))


@inline
def _at(index: int) -> np.uint64:
    """An index that is known not to be negative, which spares the test for counting from the end."""
    return np.uint64(index)


@inline
def _fetch(array: Array, neuron: int) -> None:
    """Start loading the head of a neuron. Faces lie far apart, so the processor cannot guess them."""
    length = array.shape[1] * array.shape[2]
    for at in range(0, min(length, 256), 16):
        prefetch(array, neuron * length + at)


@inline
def _fire(values: Array, neuron: int, weight: Array, bias: Array, wiring: Wiring, block: Size) -> None:
    """Compute the neuron of a simplex from its faces."""
    neurons, channels, batch = values.shape
    s = neuron - neurons + len(bias)
    sums = scratch(values.dtype.type, (block, WIDTH))
    for row in range(0, batch, LANES):
        for out in range(0, channels, len(block)):
            for k in range(len(block)):
                store(sums, k * LANES, splat(bias[_at(s), _at(out + k)]))
            for link in range(wiring.starts[_at(s)], wiring.starts[_at(s + 1)]):
                face = wiring.faces[_at(link)] * channels * batch + row
                for c in range(channels):
                    x = load(values, face + c * batch)
                    for k in range(len(block)):
                        _add(sums, k, splat(weight[_at(link), _at(out + k), _at(c)]), x)
            for k in range(len(block)):
                y = load(sums, k * LANES)
                store(values, (neuron * channels + out + k) * batch + row, gate(y, y))


@inline
def _feed(values: Array, neuron: int, readout: Array, link: int, outputs: Array, group: int, block: Size) -> None:
    """Add a neuron to the units of its group."""
    _, channels, batch = values.shape
    units = outputs.shape[1]
    held = scratch(values.dtype.type, (block, WIDTH))
    for row in range(0, batch, LANES):
        for first in range(0, channels, len(block)):
            for k in range(len(block)):
                store(held, k * LANES, load(values, (neuron * channels + first + k) * batch + row))
            for unit in range(units):
                at = (group * units + unit) * batch + row
                y = load(outputs, at)
                for k in range(len(block)):
                    y = multiply_add(splat(readout[_at(link), _at(unit), _at(first + k)]), load(held, k * LANES), y)
                store(outputs, at, y)


@hot_kernel
def forward(
    values: Array, outputs: Array, weight: Array, bias: Array, readout: Array, wiring: Wiring, block: Size
) -> None:
    """Fill in `values` above the vertices, and add to `outputs` while each neuron is still in the cache."""
    for neuron in range(len(values)):
        if neuron >= len(values) - len(bias):
            _fire(values, neuron, weight, bias, wiring, block)
        link = neuron - len(values) + len(readout)
        if link >= 0:
            _feed(values, neuron, readout, link, outputs, wiring.groups[link], block)


class Pass(NamedTuple):
    """The state of a backward pass."""

    values: Array
    grads: Array
    reached: Array  # (neurons,) bool; until then a neuron's `grads` hold nothing, and count as zero


@inline
def _pull(
    state: Pass, neuron: int, above: Array, reader: int, weight: Array, weight_grad: Array, link: int, block: Size
) -> None:
    """Go back along the link by which `above[reader]`, a gradient, read `neuron`."""
    values, grads, reached = state
    _, channels, batch = values.shape
    outs = above.shape[1]
    zero = splat(values.dtype.type(0))
    sums = scratch(values.dtype.type, (block, WIDTH))
    for first in range(0, channels, len(block)):
        own = (neuron * channels + first) * batch
        for out in range(outs):
            for k in range(len(block)):
                store(sums, k * LANES, zero)
            for row in range(0, batch, LANES):
                grad = load(above, (reader * outs + out) * batch + row)
                for k in range(len(block)):
                    _add(sums, k, grad, load(values, own + k * batch + row))
            for k in range(len(block)):
                weight_grad[_at(link), _at(out), _at(first + k)] = total(load(sums, k * LANES))

        for row in range(0, batch, LANES):
            for k in range(len(block)):
                store(sums, k * LANES, load(grads, own + k * batch + row) if reached[_at(neuron)] else zero)
            for out in range(outs):
                grad = load(above, (reader * outs + out) * batch + row)
                for k in range(len(block)):
                    _add(sums, k, splat(weight[_at(link), _at(out), _at(first + k)]), grad)
            for k in range(len(block)):
                store(grads, own + k * batch + row, load(sums, k * LANES))
    reached[neuron] = True


@hot_kernel
def backward(
    state: Pass,
    output_grads: Array,
    weight: Array,
    readout: Array,
    weight_grad: Array,
    bias_grad: Array,
    readout_grad: Array,
    wiring: Wiring,
    block: Size,
) -> None:
    """Fill in the gradients of the parameters, and those of the neurons down to the vertices."""
    values, grads, reached = state
    neurons, channels, batch = values.shape
    zero, one = splat(values.dtype.type(0)), splat(values.dtype.type(1))
    for neuron in range(neurons - 1, -1, -1):
        link = neuron - neurons + len(readout)
        if link >= 0:
            _pull(state, neuron, output_grads, wiring.groups[link], readout, readout_grad, link, block)
        own = neuron * channels * batch
        if not reached[neuron]:
            for at in range(own, own + channels * batch, LANES):
                store(grads, at, zero)
        s = neuron - neurons + len(bias_grad)
        if s >= 0:
            for c in range(channels):
                summed = zero
                for at in range(own + c * batch, own + (c + 1) * batch, LANES):
                    grad = gate(load(values, at), load(grads, at))
                    store(grads, at, grad)
                    summed = multiply_add(one, grad, summed)
                bias_grad[s, c] = total(summed)
            for link in range(wiring.starts[s + 1] - 1, wiring.starts[s] - 1, -1):
                _fetch(values, wiring.faces[max(link - AHEAD, 0)])
                _fetch(grads, wiring.faces[max(link - AHEAD, 0)])
                _pull(state, wiring.faces[link], grads, neuron, weight, weight_grad, link, block)
