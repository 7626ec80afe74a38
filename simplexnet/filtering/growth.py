"""What the TMFG and the MFCF share: the checks of the weights, and the greedy growth of a tree of cliques."""

import itertools

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Array, Ints, frozen, real_array
from simplexnet._base.errors import InputError
from simplexnet._base.jit import size
from simplexnet._base.threads import run_blocks
from simplexnet.filtering import growth_kernels as kernels

BLOCK = 512  # rows, or insertions, in one kernel call
ROUNDING = 1e-6  # of the largest weight; it admits matrices that were computed in float32


def square(weights: ArrayLike) -> Array:
    """`weights` as a read-only matrix of float32 or float64, with no copy if it is one."""
    matrix = real_array(weights, "weights")
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        raise InputError(f"weights must be a square matrix, not shape {matrix.shape}; dependence(table) makes one")
    if matrix.dtype not in (np.float32, np.float64):
        matrix = matrix.astype(np.float64)
    # The kernels read along rows, and a symmetric matrix is its own transpose.
    return frozen(matrix.T if abs(matrix.strides[0]) < abs(matrix.strides[1]) else matrix.view())


def _checked_mean(matrix: Array) -> float:
    """The mean weight, from the same pass that checks the matrix."""
    n = len(matrix)
    totals, sizes, gaps = zip(*run_blocks(lambda *rows: kernels.survey(matrix, *rows), n, BLOCK), strict=True)
    limit = np.finfo(np.float64).max / n**2  # so that any sum of weights is finite
    if not np.isfinite(sum(totals)) or max(sizes) > limit:
        for i, row in enumerate(matrix):
            for j in np.flatnonzero(~np.isfinite(row)):
                raise InputError(f"weights must be finite, but variables {i} and {j} have {row[j]}")
        raise InputError("weights are too large to add up; scale them down")
    if max(gaps) > ROUNDING * max(sizes):
        i = int(np.argmax([np.abs(matrix[i] - matrix[:, i]).max() for i in range(n)]))
        j = np.abs(matrix[i] - matrix[:, i]).argmax()
        raise InputError(f"weights must be symmetric, but variables {i} and {j} have {matrix[i, j]} and {matrix[j, i]}")
    return sum(totals) / n**2


def strongest_first(matrix: Array) -> Ints:
    """The vertices by the sum of their weights above the mean. The matrix is checked on the way."""
    mean, strength = _checked_mean(matrix), np.empty(len(matrix))
    run_blocks(lambda *rows: kernels.strengths(matrix, mean, strength, *rows), len(matrix), BLOCK)
    return np.argsort(strength, kind="stable")[::-1]


def grow(matrix: Array, seed: Ints, free: Ints, threshold: float = -np.inf, max_uses: int | None = None) -> Ints:
    """(cells, k) the clique `seed`, and those that the ascending vertices `free` make by joining its tree.

    Each cell after the first is the new vertex and then the face that it joined.
    """
    n, width = len(matrix), len(seed) - 1
    if not len(free):
        return np.array([seed], np.int64)
    cells, faces = 1, width + 1
    slots = faces + len(free) * width
    growth = kernels.Growth(
        cells=np.empty((len(free) + 1, width + 1), np.int64),
        faces=np.empty((slots, width), np.uint32),
        made=np.zeros(slots, np.int64),
        uses=np.zeros(slots, np.int64),
        free=free.astype(np.uint32),
        # Every vertex starts with a stale gain that bounds nothing.
        gains=np.full(n, np.inf),
        slots=np.zeros(n, np.int64),
        found_at=np.full(n, -1),
    )
    growth.cells[0] = seed
    growth.faces[:faces] = list(itertools.combinations(seed.tolist(), width))
    limits, unrolled = (threshold, min(max_uses or n, n)), size(3 if width == 3 else 0)
    for start in range(1, len(growth.cells), BLOCK):
        if cells == start:
            stop = min(start + BLOCK, len(growth.cells))
            cells, faces = kernels.insert(matrix, growth, start, stop, faces, *limits, unrolled)
    return growth.cells[:cells]


def others(n: int, vertices: Ints) -> Ints:
    """The numbers below `n` that are not among `vertices`, ascending."""
    return np.delete(np.arange(n), vertices)
