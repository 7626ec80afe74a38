"""Kernels of the dependence measures. A table is (columns, rows), with NaN for what is missing."""

import math

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import hot_kernel, kernel


@hot_kernel
def rank(columns: Floats, orders: Ints) -> None:
    """Replace each value by its rank, counted from 0.5; ties share their mean. `orders` sort the columns, NaN last."""
    for c in range(len(columns)):
        column, order, start = columns[c], orders[c], 0
        while start < len(column) and not math.isnan(column[order[start]]):
            value, stop = column[order[start]], start + 1
            while stop < len(column) and column[order[stop]] == value:
                stop += 1
            for i in range(start, stop):
                column[order[i]] = (start + stop) / 2
            start = stop


@kernel
def mutual_information(codes: Array, bins: int, x_log_x: Floats, out: Floats, start: int, stop: int) -> None:
    """Fill rows `start:stop` of `out` up to the diagonal, and their mirror image.

    `codes` is (columns, rows), with the code `bins` for a missing value. `x_log_x[k]` is k log k.
    """
    joint = np.zeros((bins + 1, bins + 1), np.int64)
    for i in range(start, stop):
        for j in range(i + 1):
            joint.fill(0)
            for row in range(codes.shape[1]):
                joint[codes[i, row], codes[j, row]] += 1
            count, total = 0, 0.0
            for a in range(bins):
                across = down = 0
                for b in range(bins):
                    total += x_log_x[joint[a, b]]
                    across += joint[a, b]
                    down += joint[b, a]
                total -= x_log_x[across] + x_log_x[down]
                count += across
            information = (total + x_log_x[count]) / count if count >= 3 else 0.0
            out[i, j] = out[j, i] = information if information > 1e-12 else 0.0
