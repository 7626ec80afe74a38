"""The optimiser's step. `torch.optim` spends longer on the calls of a step than a small network spends on its sums."""

from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import hot_kernel

BETAS, EPSILON = (0.9, 0.99), 1e-8


class Adam(NamedTuple):
    """All p parameters of a model end to end, as w weights."""

    weights: Array  # (w,)
    average: Array  # (w,) of the weights,
    first: Array  # (w,) of their gradients,
    second: Array  # (w,) and of the squares of those
    bounds: Ints  # (p + 1,) where each parameter starts
    rates: Floats  # (p,)
    decays: Floats  # (p,)


@hot_kernel
def adamw(state: Adam, gradient: Array, count: int, pace: float, blend: float) -> None:
    """Take AdamW's step number `count` at `pace` times the rates, and move the average by the share `blend`."""
    weights, average, first, second, bounds, rates, decays = state
    real = weights.dtype.type  # Sums in float32 go twice as many to an instruction.
    to_first, to_second, to_average = real(1 - BETAS[0]), real(1 - BETAS[1]), real(blend)
    correction = np.sqrt(1 - BETAS[1] ** count)
    floor = real(EPSILON * correction)
    for p in range(len(rates)):
        stride = real(pace * rates[p] * correction / (1 - BETAS[0] ** count))
        kept = real(1 - pace * rates[p] * decays[p])
        for i in range(np.uint64(bounds[p]), np.uint64(bounds[p + 1])):
            g = gradient[i]
            first[i] = m = first[i] + to_first * (g - first[i])
            second[i] = v = second[i] + to_second * (g * g - second[i])
            weights[i] = w = kept * weights[i] - stride * m / (np.sqrt(v) + floor)
            average[i] += to_average * (w - average[i])
