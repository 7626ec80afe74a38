"""Interval arithmetic, rounded outward, and the machine that runs a formula's tape in it.

An interval (low, high) holds real numbers only: an infinite end means "unbounded", so zero times it is zero.
"""

import math
import sys

import numpy as np

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.jit import hot_kernel, inline

Interval = tuple[float, float]

# A tape's operations. Each reads up to three earlier rows; those of the first line hold a number instead.
CONSTANT, VARIABLE = range(2)
ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, MIN, MAX = range(2, 9)
NEGATE, SIN, COS, TAN, EXP, LOG, SQRT, TANH, ATAN, ABS = range(9, 19)
WHOLE_POWER = 19  # (base, exponent as a number from 2 up)
SLOPE = 20  # (s, a, b): a where s >= 0 and b where s <= 0; across a kink, anything between them
BEND = 21  # the same, but unbounded across a kink: the derivative of a SLOPE

# What `run` finds of the arguments of roots, logarithms and powers. A row number means that one is negative.
DEFINED, DOUBTFUL = -2, -1

INF, HUGE = math.inf, sys.float_info.max
ROUNDING = 2.0**-51  # more than one IEEE operation's relative error, plus that of adding this margin
LIBRARY = 2.0**-48  # the same for the math library, which may be 15 units in the last place off
TINY = 1e-300  # more than is lost to underflow


@inline
def _outward(low: float, high: float, relative: float, absolute: float) -> Interval:
    low, high = min(low, HUGE), max(high, -HUGE)
    return low - (abs(low) * relative + absolute), high + (abs(high) * relative + absolute)


@inline
def _library(low: float, high: float, least: float, most: float) -> Interval:
    """Results of the math library, for a function with values from `least` to `most`."""
    low, high = _outward(low, high, LIBRARY, TINY)
    return max(low, least), min(high, most)


@inline
def _times(a: float, b: float) -> float:
    return 0.0 if a == 0 or b == 0 else a * b


@inline
def _multiply(a: float, b: float, c: float, d: float) -> Interval:
    p, q, r, s = _times(a, c), _times(a, d), _times(b, c), _times(b, d)
    low, high = _outward(min(min(p, q), min(r, s)), max(max(p, q), max(r, s)), ROUNDING, TINY)
    # The sign is known exactly, which keeps a product with zero at zero and a root's argument in range.
    if (a >= 0 and c >= 0) or (b <= 0 and d <= 0):
        low = max(low, 0.0)
    if (a >= 0 and d <= 0) or (b <= 0 and c >= 0):
        high = min(high, 0.0)
    return (0.0, 0.0) if a == b == 0 or c == d == 0 else (low, high)


@inline
def _reciprocal(a: float, b: float) -> Interval:
    if a >= 0 and b > 0:
        return _library(1 / b, 1 / abs(a), 0.0, INF)
    if a < 0 and b <= 0:
        return _library(-1 / abs(b), 1 / a, -INF, 0.0)
    return -INF, INF


@inline
def _magnitude(a: float, b: float) -> Interval:
    return max(max(a, -b), 0.0), max(-a, b)


@inline
def _whole_power(a: float, b: float, n: int) -> Interval:
    if n % 2 == 0:
        a, b = _magnitude(a, b)
    low, high = (a * a, b * b) if n == 2 else (math.pow(a, float(n)), math.pow(b, float(n)))
    return _library(low, high, 0.0 if a >= 0 else -INF, 0.0 if b <= 0 else INF)


@inline
def _power(a: float, b: float, c: float, d: float) -> Interval:
    """For a base from zero up, which makes it monotone in each argument."""
    p, q, r, s = math.pow(a, c), math.pow(a, d), math.pow(b, c), math.pow(b, d)
    return _library(min(min(p, q), min(r, s)), max(max(p, q), max(r, s)), 0.0, INF)


@inline
def _passes(a: float, b: float, period: float, phase: float) -> bool:
    """Whether the interval may hold a point (k + phase) * period, for a whole k."""
    first, last = _outward(a / period - phase, b / period - phase, LIBRARY, LIBRARY)
    return np.ceil(first) <= last


@inline
def _wave(a: float, b: float, at_a: float, at_b: float, crest: float) -> Interval:
    """A sine or cosine, from its values at the ends and the share of a period at which it is 1."""
    low = -1.0 if _passes(a, b, math.tau, crest + 0.5) else min(at_a, at_b)
    high = 1.0 if _passes(a, b, math.tau, crest) else max(at_a, at_b)
    return _library(low, high, -1.0, 1.0)


@inline
def _unary(op: int, a: float, b: float) -> Interval:
    if op == NEGATE:
        return -b, -a
    if op == ABS:
        return _magnitude(a, b)
    if op == SIN:
        return _wave(a, b, math.sin(a), math.sin(b), 0.25)
    if op == COS:
        return _wave(a, b, math.cos(a), math.cos(b), 0.0)
    if op == TAN:
        return (-INF, INF) if _passes(a, b, math.pi, 0.5) else _library(math.tan(a), math.tan(b), -INF, INF)
    if op == EXP:
        return _library(math.exp(a), math.exp(b), 0.0, INF)
    if op == LOG:
        return _library(math.log(a), math.log(b), -INF, INF)
    if op == SQRT:
        return _outward(math.sqrt(a), math.sqrt(b), ROUNDING, 0.0)
    if op == TANH:
        return _library(math.tanh(a), math.tanh(b), -1.0, 1.0)
    return _library(math.atan(a), math.atan(b), -INF, INF)


@inline
def _binary(op: int, a: float, b: float, c: float, d: float) -> Interval:
    if op == ADD:
        return _outward(a + c, b + d, ROUNDING, 0.0)
    if op == SUBTRACT:
        return _outward(a - d, b - c, ROUNDING, 0.0)
    if op == MIN:
        return min(a, c), min(b, d)
    if op == MAX:
        return max(a, c), max(b, d)
    if op == POWER:
        return _power(a, b, c, d)
    if op == DIVIDE:
        c, d = _reciprocal(c, d)
    return _multiply(a, b, c, d)


@hot_kernel
def run(code: Ints, numbers: Floats, stop: int, box: Floats, rows: Floats) -> int:
    """Enclose the first `stop` rows of a tape, (r, 4), over a box, (D, 2), in `rows`, (r, 2).

    A negative argument of a root, logarithm or power counts as zero. Returns the first row where it is
    negative on the whole box; failing that DOUBTFUL if it may be on a part, and DEFINED if not.
    """
    verdict = DEFINED
    for row in range(stop):
        op, i, j, k = code[row, 0], code[row, 1], code[row, 2], code[row, 3]
        if op == CONSTANT:
            low, high = numbers[i], numbers[i]
        elif op == VARIABLE:
            low, high = box[i, 0] - numbers[j], box[i, 1] + numbers[j]  # The blur is zero but for `Tape.lift`.
        else:
            a, b = rows[i, 0], rows[i, 1]
            if a <= 0 and op in (SQRT, LOG, POWER):
                if a < 0 and verdict < 0:
                    verdict = row if b < 0 else DOUBTFUL
                a, b = 0.0, abs(max(b, 0.0))
            if op < NEGATE:
                low, high = _binary(op, a, b, rows[j, 0], rows[j, 1])
            elif op < WHOLE_POWER:
                low, high = _unary(op, a, b)
            elif op == WHOLE_POWER:
                low, high = _whole_power(a, b, j)
            elif a >= 0 or b <= 0:
                low, high = rows[j if a >= 0 else k, 0], rows[j if a >= 0 else k, 1]
            elif op == SLOPE:
                low, high = min(rows[j, 0], rows[k, 0]), max(rows[j, 1], rows[k, 1])
            else:
                low, high = -INF, INF
        rows[row, 0], rows[row, 1] = low, high
    return verdict


@hot_kernel
def enclose(
    code: Ints, numbers: Floats, outputs: Ints, boxes: Floats, rows: Floats, out: Floats, verdicts: Ints
) -> None:
    """Enclose the rows `outputs` over each of the (n, D, 2) `boxes`, in `out`, (n, m, 2)."""
    for box in range(len(boxes)):
        verdicts[box] = run(code, numbers, len(code), boxes[box], rows)
        for i in range(len(outputs)):
            out[box, i, 0], out[box, i, 1] = rows[outputs[i], 0], rows[outputs[i], 1]
