"""Small array shapes and layouts that several layers need."""

import math

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from simplexnet._base.checks import Array, frozen

CACHE_LINE = 64  # bytes


def read_only(array: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """A contiguous read-only view, or copy. It gives a kernel one argument type, and so one compilation."""
    return frozen(np.ascontiguousarray(array, dtype).view())


def aligned(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """An empty array that starts on a cache line. NumPy's large blocks get huge pages, and torch's do not."""
    memory = np.empty(math.prod(shape) * dtype.itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.__array_interface__["data"][0] % CACHE_LINE)


def in_space(vectors: Array, columns: int = 3) -> Array:
    """Rows filled up with zeros to that many columns."""
    return vectors if vectors.shape[1] >= columns else np.pad(vectors, ((0, 0), (0, columns - vectors.shape[1])))
