"""Kernels that find words, numbers and records in a file's bytes.

A `syntax` is a table of 256 entries that gives each byte one of the classes below.
"""

from fractions import Fraction

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import hot_kernel, inline

WORD, SPACE, NEWLINE, COMMENT, CONTINUATION = range(5)
NOT_AN_INTEGER = np.iinfo(np.int64).min

_PLUS, _MINUS, _POINT, _SLASH, _ZERO, _D, _E = b"+-./0de"
_LOWER_CASE = 32
_FULL = 10**17  # A mantissa this large takes no further digit in an int64.

# Ten to each power from -_REACH to _REACH, as the sum of two doubles.
_REACH = 64
_POWERS = [Fraction(10) ** power for power in range(-_REACH, _REACH + 1)]
_POWER_HIGH = np.array([float(power) for power in _POWERS])
_POWER_LOW = np.array([float(power - Fraction(float(power))) for power in _POWERS])


@hot_kernel
def find_words(data: Array, at: int, syntax: Array, starts: Ints, opens: Array) -> tuple[int, int]:
    """Fill `starts` with where the next words start, and `opens` with whether each opens a line.

    Returns how many were found, and where the last one ends.
    """
    found, end = 0, np.uint64(len(data))
    i, one = np.uint64(at), np.uint64(1)  # Unsigned, so that indexing has no test for wrapping.
    fresh, continued = True, False
    while i < end and found < len(starts):
        kind = syntax[data[i]]
        if kind == WORD:
            starts[found], opens[found] = i, fresh
            found += 1
            fresh = continued = False
            while i < end and syntax[data[i]] == WORD:
                i += one
        elif kind == COMMENT:
            while i < end and syntax[data[i]] != NEWLINE:
                i += one
        else:
            continued |= kind == CONTINUATION
            fresh |= kind == NEWLINE and not continued
            i += one
    return found, np.int64(i)  # type: ignore[return-value]


@inline
def byte_at(data: Array, i: int) -> int:
    """The byte at `i`, or a line feed past the end."""
    return np.int64(data[np.uint64(i)]) if i < len(data) else 10  # type: ignore[return-value]


@inline
def _integer(data: Array, i: int) -> tuple[int, int]:
    """The signed integer at `i`, and where it ends."""
    sign = byte_at(data, i)
    i += (sign == _MINUS) | (sign == _PLUS)
    first, value = i, 0
    while _ZERO <= byte_at(data, i) <= _ZERO + 9:
        value = 10 * value + byte_at(data, i) - _ZERO
        i += 1
    if not 0 < i - first <= 18:
        return NOT_AN_INTEGER, i
    return -value if sign == _MINUS else value, i


@hot_kernel
def parse_integers(data: Array, starts: Ints, syntax: Array, out: Ints) -> int:
    """The integer at each start, which a slash may end. Returns how many are NOT_AN_INTEGER."""
    left = 0
    for word in range(len(starts)):
        value, end = _integer(data, starts[word])
        after = byte_at(data, end)
        out[word] = value if syntax[after] != WORD or after == _SLASH else NOT_AN_INTEGER
        left += out[word] == NOT_AN_INTEGER
    return left


@inline
def _halves(x: float) -> tuple[float, float]:
    """Veltkamp's split into two parts whose products are exact."""
    scaled = 134217729.0 * x
    high = scaled - (scaled - x)
    return high, x - high


@inline
def nearest_double(mantissa: int, power: int, cut: bool) -> float:
    """The double nearest to mantissa * 10**power, or NaN if that is too close to call.

    `cut` says that further digits were left off the mantissa.
    """
    if abs(power) > _REACH:
        return np.nan
    a = float(mantissa)
    if mantissa <= 2**53 and abs(power) <= 22:  # Both factors are exact, so one rounding is the right one.
        return a / _POWER_HIGH[_REACH - power] if power < 0 else a * _POWER_HIGH[_REACH + power]
    b = _POWER_HIGH[_REACH + power]
    (a1, a2), (b1, b2) = _halves(a), _halves(b)
    high = a * b
    low = ((a1 * b1 - high) + a1 * b2 + a2 * b1) + a2 * b2
    low += a * _POWER_LOW[_REACH + power] + float(mantissa - np.int64(a)) * b
    doubt = high * 2.0**-90
    below, above = high + (low - doubt), high + (low + doubt + (b if cut else 0.0))
    return below if below == above else np.nan


@hot_kernel
def parse_floats(data: Array, starts: Ints, syntax: Array, out: Floats) -> int:
    """The correctly rounded number at each start. Returns how many are left as NaN, for Python to read."""
    left = 0
    for word in range(len(starts)):
        sign = byte_at(data, starts[word])
        first = i = starts[word] + ((sign == _MINUS) | (sign == _PLUS))
        mantissa = power = fraction = 0
        cut = False
        while True:
            byte = byte_at(data, i)
            if 0 <= byte - _ZERO <= 9:
                if mantissa < _FULL:
                    mantissa = 10 * mantissa + byte - _ZERO
                    power -= fraction
                else:
                    power += 1 - fraction
                    cut = True
            elif byte == _POINT and not fraction:
                fraction = 1
            else:
                break
            i += 1
        valid = i - first > fraction
        if _D <= byte | _LOWER_CASE <= _E:  # Fortran writes D.
            exponent, i = _integer(data, i + 1)
            valid &= exponent != NOT_AN_INTEGER
            power += exponent
        value = nearest_double(mantissa, power, cut) if valid and syntax[byte_at(data, i)] != WORD else np.nan
        out[word] = -value if sign == _MINUS else value
        left += np.isnan(value)
    return left


@hot_kernel
def hop(lengths: Ints, starts: Ints) -> int:
    """Fill `starts` by hopping from 0, where a record at i has `lengths[i]` items. Returns their number."""
    found = at = 0
    while at < len(lengths) and 0 < lengths[at] <= len(lengths) - at:
        starts[found] = at
        at += lengths[at]
        found += 1
    return found


@hot_kernel
def walk_records(data: Array, at: int, layout: Ints, big_endian: bool, starts: Ints, sizes: Ints) -> int:
    """Find the items of binary records. Returns where they end, or -1 if the data ends first.

    `layout` is (properties, 2): the bytes of a list's count, or 0 for a scalar, and the bytes of an item.
    `starts` and `sizes` are (properties, records): each property's first byte and number of items.
    """
    for record in range(starts.shape[1]):
        for part in range(len(layout)):
            width = layout[part, 0]
            if at + width > len(data):
                return -1
            size = 0 if width else 1
            for k in range(width):
                size = 256 * size + data[at + (k if big_endian else width - 1 - k)]
            starts[part, record], sizes[part, record] = at + width, size
            at += width + size * layout[part, 1]
            if not 0 <= size <= len(data) or at > len(data):
                return -1
    return at
