"""Exact orientation and in-sphere tests in any dimension.

Both are the sign of a determinant. It is taken in floating point, with a bound on the error. Where that
leaves the sign open, it is taken again in integers, modulo enough primes to fix its value.

A sphere here is a level set of |x|^2 - (shear . x)^2 / 2^shift, a very slightly stretched sphere.
"""

import math
from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.jit import hot_kernel, inline, scratch, size

_FOUR = size(4)


class Space(NamedTuple):
    """The points, the metric, and the tests' working memory."""

    points: Floats  # (n, d), within [-1, 1]
    shear: Ints  # (d,), below 2^10
    shift: int
    slack: Floats  # (2,) bounds on the error of the two determinants, if no entry is above 1
    primes: Ints  # between 2^30 and 2^31
    corners: Ints  # (d + 2,) the points under test
    matrix: Floats  # (d + 1, d + 1)
    residues: Ints  # (d + 2, d + 1)
    digits: Ints  # as many as primes


@hot_kernel
def quick_sign(space: Space, n: int) -> int:
    """The sign of det(corners[1 : n + 1] - corners[0]), lifted if n is d + 1. It is 2 if in doubt."""
    d = space.points.shape[1]
    # With constant sizes the compiler unrolls the loops, and one compilation serves every dimension.
    small = scratch(np.float64, (_FOUR, _FOUR))
    if d == 2:
        return _filtered(space, small, 2, 2) if n == 2 else _filtered(space, small, 2, 3)
    if d == 3:
        return _filtered(space, small, 3, 3) if n == 3 else _filtered(space, small, 3, 4)
    return _filtered(space, space.matrix, d, n)


@inline
def _filtered(space: Space, matrix: Floats, d: int, n: int) -> int:
    points, corners, stretch = space.points, space.corners, 1 / (1 << space.shift)
    origin = np.uint64(corners[0])
    for i in range(n):
        square = along = 0.0
        for j in range(d):
            x = points[np.uint64(corners[i + 1]), j] - points[origin, j]
            matrix[j, i] = x
            square += x * x
            along += x * space.shear[j]
        matrix[d, i] = square - along * along * stretch
    bound = space.slack[n - d]
    for j in range(n):
        largest = 0.0
        for i in range(n):
            largest = max(largest, abs(matrix[j, i]))
        if largest == 0 and j < d:
            return 0
        bound *= largest
    determinant = _expanded(matrix, n) if n <= 4 else _eliminated(matrix, n)
    if abs(determinant) > bound > 1e-250:
        return 1 if determinant > 0 else -1
    return 2


@inline
def _minor(matrix: Floats, row: int, a: int, b: int) -> float:
    return matrix[row, a] * matrix[row + 1, b] - matrix[row, b] * matrix[row + 1, a]


@inline
def _expanded(m: Floats, n: int) -> float:
    """A determinant of two to four rows by Laplace's rule, which has no branch and rounds less than elimination."""
    if n == 2:
        return _minor(m, 0, 0, 1)
    if n == 3:
        return m[2, 0] * _minor(m, 0, 1, 2) - m[2, 1] * _minor(m, 0, 0, 2) + m[2, 2] * _minor(m, 0, 0, 1)
    total = 0.0
    for a, b, c, d in ((0, 1, 2, 3), (0, 2, 3, 1), (0, 3, 1, 2)):
        total += _minor(m, 0, a, b) * _minor(m, 2, c, d) + _minor(m, 0, c, d) * _minor(m, 2, a, b)
    return total


@inline
def _eliminated(matrix: Floats, n: int) -> float:
    determinant = 1.0
    for j in range(n):
        best = j
        for i in range(j + 1, n):
            best = i if abs(matrix[j, i]) > abs(matrix[j, best]) else best
        pivot = matrix[j, best]
        determinant *= pivot if best == j else -pivot
        matrix[j, best] = matrix[j, j]
        for k in range(j + 1, n):
            factor = matrix[k, best] / pivot
            matrix[k, best] = matrix[k, j]
            for i in range(j + 1, n):
                matrix[k, i] -= factor * matrix[j, i]
    return determinant


@inline
def _power(base: int, exponent: int, prime: int) -> int:
    result = 1
    while exponent:
        if exponent & 1:
            result = result * base % prime
        base = base * base % prime
        exponent >>= 1
    return result


@hot_kernel
def _residue(space: Space, n: int, lowest: int, prime: int) -> tuple[int, int]:
    """The determinant modulo `prime`, as a fraction. Coordinates are in units of 2^(lowest - 53)."""
    points, rows = space.points, space.residues
    d = points.shape[1]
    for i in range(n + 1):
        square = along = 0
        for j in range(d):
            fraction, exponent = math.frexp(points[space.corners[i], j])
            x = int(fraction * 2.0**53) % prime * _power(2, max(exponent - lowest, 0), prime) % prime
            rows[i, j] = x = (x - rows[0, j]) % prime if i else x
            square += x * x % prime
            along += x * space.shear[j]
        along %= prime  # Some releases of Numba take a power of an integer in floating point.
        rows[i, d] = (square % prime * ((1 << space.shift) % prime) - along * along) % prime
    numerator = denominator = 1
    for j in range(n):
        best = j + 1
        while rows[best, j] == 0:
            if best == n:
                return 0, 1
            best += 1
        for k in range(j, n):
            rows[j + 1, k], rows[best, k] = rows[best, k], rows[j + 1, k]
        pivot = rows[j + 1, j]
        numerator = numerator * (pivot if best == j + 1 else -pivot) % prime
        for i in range(j + 2, n + 1):
            denominator = denominator * pivot % prime
            for k in range(j + 1, n):
                rows[i, k] = (rows[i, k] * pivot - rows[i, j] * rows[j + 1, k]) % prime
    return numerator, denominator


@hot_kernel
def exact_sign(space: Space, n: int) -> int:
    """The sign that `quick_sign` may leave open.

    Garner's algorithm writes the determinant in the mixed base of the primes. With digits of either sign,
    its sign is that of the last digit that is not zero.
    """
    d = space.points.shape[1]
    lowest, highest = 1, -1100
    for i in range(n + 1):
        for j in range(d):
            fraction, exponent = math.frexp(space.points[space.corners[i], j])
            if fraction != 0:
                lowest, highest = min(lowest, exponent), max(highest, exponent)
    bits = max(highest - lowest, 0) + 54 + math.log2(n)  # of one column's length
    sign = 0
    for k in range(int((d * bits + (n - d) * (2 * bits + space.shift + 1)) / 30) + 2):
        prime = space.primes[k]
        known, unit = 0, 1
        for j in range(k):
            known = (known + space.digits[j] * unit) % prime
            unit = unit * space.primes[j] % prime
        numerator, denominator = _residue(space, n, lowest, prime)
        digit = (numerator - known * denominator) % prime
        if digit:
            digit = digit * _power(denominator * unit % prime, prime - 2, prime) % prime
            sign = -1 if 2 * digit > prime else 1
        space.digits[k] = digit - prime if 2 * digit > prime else digit
    return sign
