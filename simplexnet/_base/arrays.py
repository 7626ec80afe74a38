"""Small operations on arrays that several layers need."""

import math

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from simplexnet._base.checks import Array, Floats, Ints, frozen

CACHE_LINE, HUGE_PAGE = 64, 1 << 21  # bytes


def read_only(array: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """A contiguous read-only view, or copy. It gives a kernel one argument type, and so one compilation."""
    return frozen(np.ascontiguousarray(array, dtype).view())


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An empty array that starts on a cache line or, if it is large, lies wholly in huge pages.

    NumPy asks for those and torch does not. The ends of a plain array miss them, and take a fault every 4 kB.
    """
    count = math.prod(shape) * np.dtype(dtype).itemsize
    unit = HUGE_PAGE if count >= HUGE_PAGE else CACHE_LINE
    memory = np.empty(count + 2 * unit, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.__array_interface__["data"][0] % unit)


def in_space(vectors: Array, columns: int = 3) -> Array:
    """Rows filled up with zeros to that many columns."""
    return vectors if vectors.shape[1] >= columns else np.pad(vectors, ((0, 0), (0, columns - vectors.shape[1])))


def grown(array: Array, rows: int) -> Array:
    """A copy of `array` with zero rows added, up to `rows`."""
    larger = np.zeros((rows, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def lengths(vectors: Array) -> Floats:
    """The Euclidean lengths along the last axis. For short vectors this is far quicker than `np.linalg.norm`."""
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def unit(vectors: Array) -> Floats:
    """Rows scaled to length 1. A zero row stays zero."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)


def ranges(starts: Array, sizes: Array, step: int = 1) -> Ints:
    """`start, start + step, ...` with `size` terms for each start, end to end."""
    if len(sizes) and sizes.min() == sizes.max():
        return outer_sum(starts, step * np.arange(sizes[0])).ravel()
    return np.repeat(starts - step * (np.cumsum(sizes) - sizes), sizes) + step * np.arange(sizes.sum())


def outer_sum(starts: Ints, offsets: Ints) -> Ints:
    """(starts, offsets) every sum. NumPy is slow along a short last axis, so that case goes by columns."""
    if len(offsets) > 8:
        return starts[:, None] + offsets
    sums = np.empty((len(starts), len(offsets)), np.int64)
    for column, offset in zip(sums.T, offsets, strict=True):
        np.add(starts, offset, out=column)
    return sums


def nearby_order(x: Floats, low: Floats, extent: float) -> Ints:
    """The points of a cube in the order of a coarse grid, so that a pass over them stays in the cache."""
    x = x[:, :4]
    bins = int(2 ** (16 / x.shape[1]))
    places = ((x - low[:4]) * ((bins - 1) / (extent or 1))).astype(np.uint16)
    keys = np.ravel_multi_index(tuple(places.T), (bins,) * x.shape[1]).astype(np.uint16)
    return np.argsort(keys, kind="stable")  # a radix sort
