"""The Triangulated Maximally Filtered Graph (Massara, Di Matteo and Aste, 2017)."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Array, Ints, frozen, real_array
from simplexnet._base.errors import InputError
from simplexnet._base.threads import run_blocks
from simplexnet.filtering import tmfg_kernels as kernels
from simplexnet.topology.complex import Complex

BLOCK = 512  # rows, or insertions, in one kernel call
ROUNDING = 1e-6  # of the largest weight; it admits matrices that were computed in float32


def tmfg(weights: ArrayLike, names: Iterable[Any] | None = None) -> Complex:
    """Keep the strongest links that fit in a planar, chordal graph.

    The four variables with the most weight above the mean form the first tetrahedron. Then the free
    variable with the largest summed weight to a boundary triangle is joined to it, until none is left.

    Parameters
    ----------
    weights
        (n, n) symmetric and finite; larger means more dependent. They are used as given, whatever their
        sign, and a float32 or float64 array is not copied.
    names
        The name of each variable. By default the columns of `weights`, if it is a data frame.

    Returns
    -------
    Complex
        An abstract complex of n - 3 tetrahedra, in the order of insertion, with 3n - 6 edges. Each cell
        after the first is the new vertex and then the triangle that it joined. Fewer than four variables
        give one simplex. The names are in `point_data["name"]`.
    """
    matrix = _square(weights)
    mean = _checked_mean(matrix)
    cells = _grow(matrix, _seed(matrix, mean)) if len(matrix) >= 4 else np.arange(len(matrix))[None]
    K = Complex.trusted(cells, None)
    names = getattr(weights, "columns", None) if names is None else names
    return K if names is None else K.with_data({"name": [str(name) for name in names]})


def _square(weights: ArrayLike) -> Array:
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
    limit = np.finfo(np.float64).max / 4  # Three weights are added up.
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


def _seed(matrix: Array, mean: float) -> Ints:
    """The four strongest vertices, strongest first."""
    strength = np.empty(len(matrix))
    run_blocks(lambda *rows: kernels.strengths(matrix, mean, strength, *rows), len(matrix), BLOCK)
    return np.argsort(strength, kind="stable")[::-1][:4]


def _grow(matrix: Array, seed: Ints) -> Ints:
    n = len(matrix)
    growth = kernels.Growth(
        cells=np.empty((n - 3, 4), np.int64),
        faces=np.empty((2 * n - 4, 3), np.uint32),
        made=np.zeros(2 * n - 4, np.int64),
        free=np.delete(np.arange(n, dtype=np.uint32), seed),
        # Every vertex starts with a stale gain that bounds nothing.
        gains=np.full(n, np.inf),
        slots=np.zeros(n, np.int64),
        found_at=np.full(n, -1),
    )
    growth.cells[0] = seed
    growth.faces[:4] = list(itertools.combinations(seed, 3))
    for start in range(1, n - 3, BLOCK):
        kernels.insert(matrix, growth, start, min(start + BLOCK, n - 3))
    return growth.cells
