"""Formulas: text such as "x, y, 0.1*sin(6*x)", read against a whitelist and never run as Python."""

import contextlib
import copy
import functools
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Floats, Ints, real_array
from simplexnet._base.errors import InputError
from simplexnet.maps.formula import interval_kernels as op
from simplexnet.maps.formula.tape import UFUNCS, Tape

MAX_LENGTH = 20_000
MAX_NESTING = 100
MAX_EXPONENT = 1000

CONSTANTS = {"pi": math.pi, "e": math.e}
FUNCTIONS = {
    "sin": op.SIN,
    "cos": op.COS,
    "tan": op.TAN,
    "exp": op.EXP,
    "log": op.LOG,
    "sqrt": op.SQRT,
    "tanh": op.TANH,
    "atan": op.ATAN,
    "abs": op.ABS,
    "min": op.MIN,
    "max": op.MAX,
}
_LETTERS = ("x", "y", "z", "w")
_TOKEN = re.compile(r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)|(?P<name>\w+)|\*\*|\S")
_BLOCK = 1 << 22  # numbers held at a time while evaluating


class Formula:
    """A function from (n, `dim`) to (n, m), given as m expressions with commas between them.

    Its numbers, and any part without a variable, stand for the float64 values that they round to.
    """

    def __init__(self, text: str, dim: int) -> None:
        self.text, self.dim, self.tape = text, dim, Tape()
        self._places: dict[int, tuple[str, int]] = {}  # the text and the place in it, for rows of the tape
        variables = [self.tape.add(op.VARIABLE, axis) for axis in range(dim)]
        self.outputs = _Parser(text, self.tape, variables, self._places).formula()
        self._stages = [text]

    def after(self, inner: "Formula") -> "Formula":
        """The composite, in which this formula's variables stand for the values of `inner`."""
        both = copy.deepcopy(inner)
        for text in self._stages:
            both.outputs = _Parser(text, both.tape, both.outputs, both._places).formula()
        both._stages += self._stages
        both.text = f"{self.text} after {inner.text}"
        return both

    def __repr__(self) -> str:
        return f"Formula({self.text!r})"

    def __call__(self, x: ArrayLike) -> Floats:
        """(n, m) the values at (n, dim) points; NaN or infinite where the formula is undefined."""
        x = real_array(x, "x").astype(np.float64, copy=False)
        y = np.empty((len(x), len(self.outputs)))
        step = min(_BLOCK // len(self.tape.rows), 1 << 13)
        for start in range(0, len(x), step):
            y[start : start + step] = self.tape.evaluate(x[start : start + step], self.outputs)
        if np.isnan(y).any():
            # On the rim of a disc, rounding alone can make 1 - x^2 - y^2 negative.
            rows = np.flatnonzero(np.isnan(y).any(axis=1))
            blur = 16 * np.spacing(np.abs(x[rows]))
            rows = rows[self.enclose(x[rows] - blur, x[rows] + blur)[1] < 0]
            y[rows] = self.tape.evaluate(x[rows], self.outputs, clamp=True)
        return y

    def enclose(self, lower: Floats, upper: Floats) -> tuple[Floats, Ints]:
        """(n, m, 2) bounds on the values over the boxes from `lower` to `upper`, and (n,) the verdicts of `op.run`."""
        code, numbers = self.tape.arrays()
        boxes = np.stack([lower, upper], axis=2, dtype=np.float64).copy()
        bounds, verdicts = np.empty((len(boxes), len(self.outputs), 2)), np.empty(len(boxes), np.int64)
        op.enclose(code, numbers, np.array(self.outputs), boxes, np.empty((len(code), 2)), bounds, verdicts)
        return bounds, verdicts

    def blame(self, row: int, problem: str) -> InputError:
        """An error that points at the operation in a row of the tape."""
        return _pointing(*self._places.get(row, (self.text, 0)), problem)


def _pointing(text: str, place: int, problem: str) -> InputError:
    start = max(place - 40, 0)
    excerpt = "".join(c if c.isprintable() else " " for c in text[start : place + 40])
    return InputError(f"{problem}, at character {place + 1} of the formula:\n  {excerpt}\n  {'^':>{place - start + 1}}")


class _Token(NamedTuple):
    kind: str | None  # "number", "name", or None for a sign
    text: str
    place: int


class _Parser:
    """Recursive descent with Python's precedence, straight onto a tape."""

    def __init__(self, text: str, tape: Tape, variables: list[int], places: dict[int, tuple[str, int]]) -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(f"the formula has {len(text):,} characters, over the limit of {MAX_LENGTH:,}")
        self.text, self.tape, self.variables, self.places = text, tape, variables, places
        tokens = [_Token(m.lastgroup, m[0].lower(), m.start()) for m in _TOKEN.finditer(text)]
        self.tokens = [_Token(None, "", len(text.rstrip())), *reversed(_unwrapped(tokens))]
        self.depth = 0

    def formula(self) -> list[int]:
        outputs = self.sums()
        self.expect("", "an operator or a comma")
        return outputs

    def sums(self) -> list[int]:
        rows = [self.sum()]
        while self.accept(","):
            rows.append(self.sum())
        return rows

    def sum(self) -> int:
        row = self.product()
        while sign := self.accept("+", "-"):
            row = self.apply(sign, op.ADD if sign.text == "+" else op.SUBTRACT, row, self.product())
        return row

    def product(self) -> int:
        row = self.factor()
        while sign := self.accept("*", "/"):
            row = self.apply(sign, op.MULTIPLY if sign.text == "*" else op.DIVIDE, row, self.factor())
        return row

    def factor(self) -> int:
        with self.nested():
            if sign := self.accept("+", "-"):
                return self.factor() if sign.text == "+" else self.apply(sign, op.NEGATE, self.factor())
            base = self.atom()
            sign = self.accept("**", "^")
            return self.power(sign, base, self.factor()) if sign else base

    def power(self, sign: _Token, base: int, exponent: int) -> int:
        n = self.tape.number(exponent)
        if n is not None and abs(n) > MAX_EXPONENT:
            raise self.error(sign, f"the exponent {n:g} is past the limit of {MAX_EXPONENT}")
        if n == 0.5:
            return self.apply(sign, op.SQRT, base)
        if n is None or n % 1 or self.tape.number(base) is not None:
            return self.apply(sign, op.POWER, base, exponent)
        row = self.tape.whole_power(base, int(n))
        self.places.setdefault(row, (self.text, sign.place))
        return row

    def atom(self) -> int:
        if self.accept("("):
            row = self.sum()
            self.expect(")", "an operator or a closing bracket")
            return row
        token = self.tokens[-1]
        if token.kind is None:
            raise self.unexpected("a number, a name or an opening bracket")
        self.tokens.pop()
        if token.kind == "number" or token.text in CONSTANTS:
            return self.constant(token, CONSTANTS.get(token.text) or float(token.text))
        return self.call(token) if token.text in FUNCTIONS else self.variable(token)

    def call(self, name: _Token) -> int:
        self.expect("(", f"an opening bracket after {name.text}")
        operation, arguments = FUNCTIONS[name.text], self.sums()
        self.expect(")", "an operator, a comma or a closing bracket")
        if (len(arguments) > 1) != (many := operation in (op.MIN, op.MAX)):
            raise self.error(name, f"{name.text} takes {'two arguments or more' if many else 'one argument'}")
        apply = functools.partial(self.apply, name, operation)
        return functools.reduce(apply, arguments) if many else apply(*arguments)

    def variable(self, name: _Token) -> int:
        dim = len(self.variables)
        known = ", ".join(_LETTERS[:dim]) if dim <= len(_LETTERS) else f"x0 to x{dim - 1}"
        if name.text in _LETTERS:
            axis = _LETTERS.index(name.text)
        elif re.fullmatch("x[0-9]{1,6}", name.text):
            axis = int(name.text[1:])
        else:
            names = ", ".join([known, *CONSTANTS, *FUNCTIONS])
            raise self.error(name, f"unknown name {name.text[:40]!r} (the names are {names})")
        if axis >= dim:
            raise self.error(name, f"the domain has no coordinate {name.text}, only {known}")
        return self.variables[axis]

    def apply(self, token: _Token, operation: int, *operands: int) -> int:
        numbers = [self.tape.number(row) for row in operands]
        if None not in numbers:
            with np.errstate(all="ignore"):
                return self.constant(token, float(UFUNCS[operation](*numbers)))
        row = self.tape.add(operation, *operands)
        self.places.setdefault(row, (self.text, token.place))
        return row

    def constant(self, token: _Token, number: float) -> int:
        if not math.isfinite(number):
            raise self.error(token, f"this gives {number}, not a finite number")
        return self.tape.constant(number)

    def accept(self, *texts: str) -> _Token | None:
        return self.tokens.pop() if self.tokens[-1].text in texts else None

    def expect(self, text: str, what: str) -> None:
        if not self.accept(text):
            raise self.unexpected(what)

    @contextlib.contextmanager
    def nested(self) -> Iterator[None]:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise self.error(self.tokens[-1], f"the nesting is deeper than the limit of {MAX_NESTING}")
        yield
        self.depth -= 1

    def unexpected(self, what: str) -> InputError:
        token = self.tokens[-1]
        return self.error(token, f"expected {what}, not {repr(token.text[:40]) if token.text else 'the end'}")

    def error(self, token: _Token, problem: str) -> InputError:
        return _pointing(self.text, token.place, problem)


def _unwrapped(tokens: list[_Token]) -> list[_Token]:
    """Without the brackets around the whole formula, if it is written as a tuple or a list."""
    depths = np.cumsum([(token.text in "([") - (token.text in ")]") for token in tokens])
    wrapped = len(tokens) > 2 and tokens[0].text + tokens[-1].text in ("()", "[]") and depths[:-1].all()
    return tokens[1:-1] if wrapped else tokens
