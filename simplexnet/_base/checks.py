"""Checks that turn a caller's input into plain values, or say what is wrong with it."""

import importlib
import math
import numbers
from collections.abc import Collection
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simplexnet._base.errors import InputError, LimitError, MissingExtraError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Array = NDArray[Any]


def real_array(value: ArrayLike, name: str) -> Array:
    """`value` as an array of real numbers, in its own dtype and without a copy."""
    try:
        array = np.asarray(value)
        if array.dtype.kind == "O":
            array = array.astype(np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error
    if array.dtype.kind not in "fiub":
        raise InputError(f"{name} must be real numbers, not {array.dtype}")
    return array


def finite_rows(value: ArrayLike, name: str) -> Floats:
    """A float64 copy of `value` with shape (n, m). A flat array is one column."""
    array = np.array(real_array(value, name), dtype=np.float64, order="C")
    if hasattr(value, "mask") and np.ma.is_masked(value):
        raise InputError(f"{name} must be finite, but some are masked")
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2 or array.shape[1] == 0:
        raise InputError(f"{name} must have shape (rows, columns), not {array.shape}")
    if not np.isfinite(array).all():
        row = np.flatnonzero(~np.isfinite(array).all(axis=1))[0]
        raise InputError(f"{name} must be finite, but row {row} is {array[row].tolist()}")
    return array


def frozen(array: Array) -> Array:
    """Make `array` read-only, so that what is cached from it cannot go stale."""
    array.flags.writeable = False
    return array


def positive(value: Any, name: str) -> float:
    """`value` as a finite float above zero."""
    if not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a positive number, not {value!r}")
    return float(value)


def whole(value: Any, name: str, least: int = 0) -> int:
    """`value` as an integer no smaller than `least`."""
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def one_of(value: Any, options: Collection[str], name: str) -> str:
    """`value`, which must be among `options`."""
    if not isinstance(value, str) or value not in options:
        raise InputError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return value


def within_limit(size: float, limit: float, what: str, option: str) -> None:
    """Refuse work of `size` above `limit`, naming the `option` that raises the limit."""
    if size > limit:
        raise LimitError(f"that needs {int(size):,} {what}, over the limit of {int(limit):,}; raise {option}")


def optional_module(module: str, extra: str) -> ModuleType:
    """Import a module that comes with an optional extra."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'this needs {module}: in a clone of simplexnet, run  pip install ".[{extra}]"'
        ) from error


def given(**options: Any) -> dict[str, Any]:
    """The options that were set: neither None nor False."""
    return {name: value for name, value in options.items() if value is not None and value is not False}


def typed_numbers(text: str, option: str, example: str) -> list[float]:
    """The numbers in an option's text, which commas, spaces or an x separate."""
    try:
        return [float(word) for word in text.replace(",", " ").replace("x", " ").split()]
    except ValueError:
        raise InputError(f"{option} must be numbers with commas between them, as {example}, not {text!r}") from None
