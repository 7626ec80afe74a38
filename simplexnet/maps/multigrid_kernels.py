"""Gauss-Seidel sweeps over a symmetric sparse matrix, for several right-hand sides at once."""

from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Array, Floats
from simplexnet._base.jit import Size, hot_kernel, inline, scratch


class Triangle(NamedTuple):
    """A symmetric matrix L + D + L^T, as its diagonal and the compressed rows of L."""

    diagonal: Floats  # (n,)
    starts: Array  # (n + 1,) uint32
    columns: Array  # (entries,) uint32
    entries: Floats  # (entries,)


@inline
def _relax(a: Triangle, i: int, b: Floats, x: Floats, upper: Floats, width: Size) -> None:
    """Solve equation `i` for x[i], given -(L^T x)[i] in `upper`, and add its share to the rows before it."""
    row = scratch(np.float64, (width,))
    for k in range(len(width)):
        row[k] = b[i, k] + upper[i, k]
    for at in range(a.starts[i], a.starts[i + 1]):
        for k in range(len(width)):
            row[k] -= a.entries[at] * x[a.columns[at], k]
    for k in range(len(width)):
        row[k] /= a.diagonal[i]
        x[i, k] = row[k]
    for at in range(a.starts[i], a.starts[i + 1]):
        for k in range(len(width)):
            upper[a.columns[at], k] -= a.entries[at] * row[k]


@hot_kernel
def sweep(a: Triangle, forward: bool, b: Floats, x: Floats, upper: Floats, width: Size) -> None:
    """One sweep on A x = b, in one pass over L. `upper` must be zero, and ends as -L^T x.

    A forward sweep starts from zero, whatever `x` holds, and so leaves the residual b - A x in `upper`.
    """
    for step in range(len(b)):
        _relax(a, step if forward else len(b) - 1 - step, b, x, upper, width)
