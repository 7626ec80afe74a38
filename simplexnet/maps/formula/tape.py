"""A formula as a straight list of operations, and its derivatives as more rows of that list."""

import itertools
from fractions import Fraction
from typing import Any

import numpy as np

from simplexnet._base.checks import Floats, Ints
from simplexnet.maps.formula import interval_kernels as op

UFUNCS: dict[int, Any] = {
    op.ADD: np.add,
    op.SUBTRACT: np.subtract,
    op.MULTIPLY: np.multiply,
    op.DIVIDE: np.divide,
    op.POWER: np.power,
    op.MIN: np.minimum,
    op.MAX: np.maximum,
    op.NEGATE: np.negative,
    op.SIN: np.sin,
    op.COS: np.cos,
    op.TAN: np.tan,
    op.EXP: np.exp,
    op.LOG: np.log,
    op.SQRT: np.sqrt,
    op.TANH: np.tanh,
    op.ATAN: np.arctan,
    op.ABS: np.abs,
}


class Tape:
    """Rows (operation, a, b, c), each of which reads earlier ones. Equal rows are stored once."""

    def __init__(self) -> None:
        self.rows: list[tuple[int, int, int, int]] = []
        self.numbers: list[float] = []
        self._known: dict[Any, int] = {}
        self.zero, self.one = self.constant(0.0), self.constant(1.0)

    def add(self, operation: int, a: int, b: int = 0, c: int = 0) -> int:
        """The row that holds this operation."""
        if a == b:  # Intervals would not know that both operands are one number.
            if operation == op.SUBTRACT:
                return self.zero
            if operation == op.MULTIPLY:
                operation, b = op.WHOLE_POWER, 2
        row = self._known.setdefault((operation, a, b, c), len(self.rows))
        if row == len(self.rows):
            self.rows.append((operation, a, b, c))
        return row

    def constant(self, number: float) -> int:
        """The row that holds this number."""
        if number not in self._known:
            self._known[number] = self.add(op.CONSTANT, len(self.numbers))
            self.numbers.append(number)
        return self._known[number]

    def number(self, row: int) -> float | None:
        """The row's value, if it is a constant."""
        return self.numbers[self.rows[row][1]] if self.rows[row][0] == op.CONSTANT else None

    def whole_power(self, base: int, n: int) -> int:
        """The row that holds a whole power, for a base of either sign."""
        if n < 0:
            return self.add(op.DIVIDE, self.one, self.whole_power(base, -n))
        return (self.one, base)[n] if n < 2 else self.add(op.WHOLE_POWER, base, n)

    def arrays(self) -> tuple[Ints, Floats]:
        """The rows and the constants, as the kernels take them."""
        return np.array(self.rows, np.int64), np.array(self.numbers)

    def evaluate(self, x: Floats, outputs: list[int], clamp: bool = False) -> Floats:
        """(n, m) these rows at the points `x`. With `clamp`, roots and powers take a negative base as zero."""
        values: list[Any] = []
        with np.errstate(all="ignore"):
            for operation, a, b, _ in self.rows:
                if operation == op.CONSTANT:
                    values.append(self.numbers[a])
                elif operation == op.VARIABLE:
                    values.append(np.ascontiguousarray(x[:, a]))
                elif operation == op.WHOLE_POWER:
                    values.append(values[a] ** b)
                else:
                    first = np.maximum(values[a], 0) if clamp and operation in (op.SQRT, op.POWER) else values[a]
                    values.append(UFUNCS[operation](*(first, values[b])[: UFUNCS[operation].nin]))
        return np.column_stack([np.broadcast_to(values[row], len(x)) for row in outputs])

    def lift(self, sizes: Floats, most: int) -> Floats:
        """Make new variables of up to `most` affine sums of several variables, such as the x + y of tanh(x + y).

        A box in those is tight round a thin cell that lies along their level sets. Returns the (D + 1, k) matrix
        that gives them from (x, 1). Each is blurred by the rounding of that product, for coordinates up to `sizes`.
        """
        forms = self._affine_forms(len(sizes))
        arguments = {a for row in range(len(self.rows)) if row not in forms for a in self._operands(row)}
        chosen = [row for row in sorted(arguments & set(forms)) if np.count_nonzero(forms[row][:-1]) > 1]
        chosen = [row for row in chosen if all(not c or 1e-100 < abs(c) < 1e100 for c in forms[row])][:most]
        matrix = np.array([forms[row] for row in chosen], np.float64).reshape(-1, len(sizes) + 1)
        for axis, (row, form) in enumerate(zip(chosen, matrix, strict=True), len(sizes)):
            self.rows[row] = (op.VARIABLE, axis, len(self.numbers), 0)
            self.numbers.append((len(sizes) + 4) * op.ROUNDING * (np.abs(form) @ np.append(sizes, 1)) + op.TINY)
        return matrix.T

    def _affine_forms(self, dim: int) -> dict[int, Any]:
        """For each row that is affine in the variables, its exact coefficients and then its constant."""
        forms: dict[int, Any] = {}
        units = np.eye(dim + 1, dtype=object) * Fraction(1)
        for row, (operation, a, b, _) in enumerate(self.rows):
            if operation <= op.VARIABLE:
                forms[row] = units[a] if operation == op.VARIABLE else units[dim] * Fraction(self.numbers[a])
            elif not set(self._operands(row)) <= forms.keys():
                continue
            elif operation in (op.ADD, op.SUBTRACT, op.NEGATE):
                forms[row] = -forms[a] if operation == op.NEGATE else UFUNCS[operation](forms[a], forms[b])
            elif operation in (op.MULTIPLY, op.DIVIDE) and self.number(b):
                forms[row] = UFUNCS[operation](forms[a], forms[b][dim])
            elif operation == op.MULTIPLY and self.number(a):
                forms[row] = forms[b] * forms[a][dim]
        return forms

    def derivatives(self, outputs: list[int], dim: int, order: int) -> tuple[Ints, Ints, Ints, Ints]:
        """Append the T derivatives of these rows up to an order, from the lowest order up.

        Returns the length of the tape after each order; the (m, T) rows; where each order starts among the T; and
        for each the earlier one that it is the derivative of, along which axis, and its order along that.
        """
        places: dict[tuple[int, ...], int] = {(): 0}
        rows, steps = [outputs], [(0, 0, 1)]
        stops, starts = [len(self.rows)], [0, 1]
        for count in range(1, order + 1):
            for axes in itertools.combinations_with_replacement(range(dim), count):
                places[axes] = len(rows)
                steps.append((earlier := places[axes[:-1]], axes[-1], axes.count(axes[-1])))
                rows.append(self._partial(rows[earlier], axes[-1]))
            stops.append(len(self.rows))
            starts.append(len(rows))
        return np.array(stops), np.array(rows).T.copy(), np.array(starts), np.array(steps)

    def _partial(self, outputs: list[int], axis: int) -> list[int]:
        needed = set(outputs)
        for row in range(max(outputs), -1, -1):
            if row in needed:
                needed.update(self._operands(row))
        slopes: dict[int, int] = {}
        for row in sorted(needed):
            operation, a = self.rows[row][:2]
            inner = [slopes[operand] for operand in self._operands(row)]
            if operation == op.VARIABLE and a == axis:
                slopes[row] = self.one
            elif all(slope == self.zero for slope in inner):
                slopes[row] = self.zero
            else:
                slopes[row] = self._chain(row, *inner)
        return [slopes[row] for row in outputs]

    def _operands(self, row: int) -> tuple[int, ...]:
        operation, *operands = self.rows[row]
        count = 0 if operation <= op.VARIABLE else 2 if operation < op.NEGATE else 1 if operation < op.SLOPE else 3
        return tuple(operands[:count])

    def _chain(self, row: int, da: int, db: int = 0, dc: int = 0) -> int:
        """The derivative of a row, from those of its operands."""
        operation, a, b, _ = self.rows[row]
        add, plus, minus, times, one = self.add, self._plus, self._minus, self._times, self.one
        match operation:
            case op.ADD:
                return plus(da, db)
            case op.SUBTRACT:
                return minus(da, db)
            case op.NEGATE:
                return minus(self.zero, da)
            case op.MULTIPLY:
                return plus(times(da, b), times(a, db))
            case op.DIVIDE:
                return add(op.DIVIDE, minus(da, times(row, db)), b)
            case op.WHOLE_POWER:
                return times(times(self.constant(float(b)), self.whole_power(a, b - 1)), da)
            case op.POWER:
                by_base = times(times(b, add(op.POWER, a, minus(b, one))), da)
                return by_base if db == self.zero else plus(by_base, times(times(row, add(op.LOG, a)), db))
            case op.SIN:
                return times(add(op.COS, a), da)
            case op.COS:
                return minus(self.zero, times(add(op.SIN, a), da))
            case op.TAN:
                return times(plus(one, times(row, row)), da)
            case op.TANH:
                return times(minus(one, times(row, row)), da)
            case op.ATAN:
                return add(op.DIVIDE, da, plus(one, times(a, a)))
            case op.EXP:
                return times(row, da)
            case op.LOG:
                return add(op.DIVIDE, da, a)
            case op.SQRT:
                return add(op.DIVIDE, times(self.constant(0.5), da), row)
            case op.ABS:
                return add(op.SLOPE, a, da, minus(self.zero, da))
            case op.MAX | op.MIN:
                lead = minus(a, b) if operation == op.MAX else minus(b, a)
                return da if da == db else add(op.SLOPE, lead, da, db)
        return add(op.BEND, a, db, dc)

    def _plus(self, a: int, b: int) -> int:
        return b if a == self.zero else a if b == self.zero else self.add(op.ADD, a, b)

    def _minus(self, a: int, b: int) -> int:
        return a if b == self.zero else self.add(op.NEGATE, b) if a == self.zero else self.add(op.SUBTRACT, a, b)

    def _times(self, a: int, b: int) -> int:
        if self.zero in (a, b):
            return self.zero
        return b if a == self.one else a if b == self.one else self.add(op.MULTIPLY, a, b)
