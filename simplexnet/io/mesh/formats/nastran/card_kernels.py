"""Kernels that cut Nastran's bulk data into lines and fields."""

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import hot_kernel, inline
from simplexnet.io.text.scan_kernels import byte_at, nearest_double

_SPACE, _DOLLAR, _HASH, _COMMA, _STAR, _PLUS, _MINUS, _POINT, _SLASH, _ZERO, _A, _Z, _D, _E = b" $#,*+-./0azde"
_FEED, _RETURN = b"\n\r"
_LOWER_CASE = 32
START, STOP, NAME, LABEL, STYLE = range(5)  # the columns of the table of lines
FREE, LARGE = 1, 2  # the bits of a line's style


@inline
def _packed(data: Array, start: int, stop: int) -> int:
    """Up to eight characters of a field as one integer, in capitals and without blanks. The first is lowest."""
    word = shift = 0
    for i in range(start, stop):
        byte = byte_at(data, i) & 127
        if byte > _SPACE and shift < 64:
            word |= (byte - _LOWER_CASE * (_A <= byte <= _Z)) << shift
            shift += 8
    return word


@hot_kernel
def index_lines(data: Array, at: int, end: int, lines: Ints) -> int:
    """Fill in the span, first field, last field and style of each line that is no comment. Returns their number."""
    count = 0
    while at < end:
        start, stop, first_comma, last_comma, words = at, at, -1, -1, 0
        while at < end and data[at] != _FEED and data[at] != _RETURN and data[at] != _DOLLAR:
            if data[at] == _COMMA and (first_comma >= 0 or at < start + 10 or (words < 2 and at < start + 24)):
                first_comma, last_comma = at if first_comma < 0 else first_comma, at
            words += data[at] > _SPACE and stop < at + (at == start)
            at += 1
            stop = at if data[at - 1] > _SPACE else stop
        while at < end and data[at] != _FEED and data[at] != _RETURN:
            at += 1
        at += 1
        if stop == start or data[start] == _HASH or data[start] == _SLASH:
            continue
        free = first_comma >= 0
        head = first_comma if free else min(start + 8, stop)
        large = False
        for i in range(start, head):
            large |= data[i] == _STAR
        label = _packed(data, last_comma + 1, stop) if free else _packed(data, start + 72, min(start + 80, stop))
        lines[count, START], lines[count, STOP] = start, stop
        lines[count, NAME], lines[count, LABEL] = _packed(data, start, head), label
        lines[count, STYLE] = FREE * free + LARGE * large
        count += 1
    return count


@inline
def _number(data: Array, start: int, stop: int) -> float:
    """The number in a field, whose exponent may lack its E, as in 1.5-3. A blank is NaN, and text is infinite."""
    mantissa = power = exponent = digits = fraction = 0
    sign, exponent_sign, in_exponent, blank = 1.0, 1, False, True
    for i in range(start, stop):
        byte = byte_at(data, i)
        if byte == _SPACE:
            continue
        if 0 <= byte - _ZERO <= 9:
            if in_exponent:
                exponent = min(10 * exponent + byte - _ZERO, 999)
            elif mantissa < 10**17:
                mantissa, power, digits = 10 * mantissa + byte - _ZERO, power - fraction, digits + 1
            else:
                power += 1 - fraction
        elif byte == _POINT and not fraction and not in_exponent:
            fraction = 1
        elif (byte == _PLUS or byte == _MINUS) and blank:  # noqa: SIM109 (a tuple would be built each time)
            sign = -1.0 if byte == _MINUS else 1.0
        elif (byte == _PLUS or byte == _MINUS) and digits and not exponent:  # noqa: SIM109
            in_exponent, exponent_sign = True, -1 if byte == _MINUS else 1
        elif _D <= byte | _LOWER_CASE <= _E and digits and not in_exponent:
            in_exponent = True
        else:
            return np.inf
        blank = False
    if not digits:
        return np.nan if blank else np.inf
    power += exponent_sign * exponent
    value = nearest_double(mantissa, power, False)
    return sign * (mantissa * 10.0**power if np.isnan(value) else value)


@inline
def _free_fields(data: Array, at: int, stop: int, each: int, row: Floats, column: int) -> int:
    """Read a line of fields between commas into `row`, from `column` on. Returns the next column."""
    while data[at] != _COMMA:
        at += 1
    given, follows_mark = 0, False
    while at < stop:
        start = at = at + 1
        while at < stop and data[at] != _COMMA:
            at += 1
        value, first = _number(data, start, at), _packed(data, start, at) & 255
        at_end = given > 0 and given % each == 0
        is_mark = (first == _PLUS) | (first == _STAR) and (np.isinf(value) or (at_end and at == stop))
        # After a line's worth of fields comes a continuation mark, or else a long line runs on.
        if is_mark and (at_end or at == stop or follows_mark):
            follows_mark = True
        elif not (at_end and at == stop and not np.isfinite(value)):
            if column + given < len(row):
                row[column + given] = value
            given, follows_mark = given + 1, False
    return column + max((given + each - 1) // each, 1) * each


@hot_kernel
def card_fields(data: Array, lines: Ints, following: Ints, heads: Ints, out: Floats) -> None:
    """Fill a row of `out`, which is all NaN, with the fields after the name of each card that starts at `heads`."""
    for card in range(len(heads)):
        line, column, row = heads[card], 0, out[card]
        while line >= 0 and column < len(row):
            start, stop, style = lines[line, START], lines[line, STOP], lines[line, STYLE]
            each = 4 if style & LARGE else 8
            column = (column + each - 1) // each * each
            if style & FREE:
                column = _free_fields(data, start, stop, each, row, column)
            else:
                width = 64 // each
                for field in range(min(each, len(row) - column)):
                    at = start + 8 + width * field
                    row[column + field] = _number(data, at, min(at + width, stop))
                column += each
            line = following[line]
