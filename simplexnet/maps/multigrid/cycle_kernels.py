"""The V-cycle on a symmetric sparse matrix, and its parts, for several right-hand sides at once."""

from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import Size, hot_kernel, inline, scratch

DEPENDENT = 1e-10  # of its diagonal is added to each coarsest unknown, since their functions may be dependent


class Rows(NamedTuple):
    """A sparse matrix as compressed rows."""

    starts: Array  # (n + 1,) uint32
    columns: Array  # (entries,) uint32
    entries: Floats  # (entries,)


class Triangle(NamedTuple):
    """A symmetric matrix L + D + L^T."""

    diagonal: Floats  # (n,)
    lower: Rows


@inline
def _gather(a: Rows, i: int, sign: float, x: Floats, row: Floats, width: Size) -> None:
    """row += sign * (a x)[i]"""
    for at in range(a.starts[i], a.starts[i + 1]):
        for k in range(len(width)):
            row[k] += sign * a.entries[at] * x[a.columns[at], k]


@inline
def _scatter(a: Rows, i: int, sign: float, row: Floats, y: Floats, width: Size) -> None:
    """y += sign * a[i]^T row"""
    for at in range(a.starts[i], a.starts[i + 1]):
        for k in range(len(width)):
            y[a.columns[at], k] += sign * a.entries[at] * row[k]


@inline
def _relax(a: Triangle, i: int, b: Floats, x: Floats, upper: Floats, width: Size) -> None:
    """Gauss-Seidel: solve equation `i` for x[i], taking -(L^T x)[i] out of `upper`, and add its own share to that."""
    row = scratch(np.float64, (width,))
    for k in range(len(width)):
        row[k], upper[i, k] = b[i, k] + upper[i, k], 0.0
    _gather(a.lower, i, -1.0, x, row, width)
    for k in range(len(width)):
        x[i, k] = row[k] = row[k] / a.diagonal[i]
    _scatter(a.lower, i, -1.0, row, upper, width)


@inline
def _solve(factor: Floats, b: Floats, x: Floats, width: Size) -> None:
    """Solve U^T D U x = b."""
    row = scratch(np.float64, (width,))
    for i in range(len(factor)):
        for k in range(len(width)):
            x[i, k] = b[i, k]
    for i in range(len(factor)):
        for k in range(len(width)):
            row[k], x[i, k] = x[i, k], x[i, k] / factor[i, i]
        for j in range(i + 1, len(factor)):
            for k in range(len(width)):
                x[j, k] -= factor[i, j] * row[k]
    for i in range(len(factor) - 1, -1, -1):
        for k in range(len(width)):
            row[k] = x[i, k]
        for j in range(i + 1, len(factor)):
            for k in range(len(width)):
                row[k] -= factor[i, j] * x[j, k]
        for k in range(len(width)):
            x[i, k] = row[k]


@hot_kernel
def cycle(
    a: Triangle, prolong: Rows, bounds: Ints, factor: Floats, b: Floats, x: Floats, upper: Floats, width: Size
) -> None:
    """One symmetric V-cycle from zero, from the finest rows of `b` to those of `x`. `upper` is zero, and stays so."""
    row, coarsest = scratch(np.float64, (width,)), bounds[-2]
    for i in range(bounds[1], len(b)):
        for k in range(len(width)):
            b[i, k] = 0.0
    for level in range(len(bounds) - 2):
        for i in range(bounds[level], bounds[level + 1]):
            _relax(a, i, b, x, upper, width)
        for i in range(bounds[level], bounds[level + 1]):  # A sweep from zero leaves the residual in `upper`.
            for k in range(len(width)):
                row[k], upper[i, k] = upper[i, k], 0.0
            _scatter(prolong, i, 1.0, row, b, width)
    _solve(factor, b[coarsest:], x[coarsest:], width)
    for level in range(len(bounds) - 3, -1, -1):
        for i in range(bounds[level], bounds[level + 1]):
            _gather(prolong, i, 1.0, x, x[i], width)
        for i in range(bounds[level + 1] - 1, bounds[level] - 1, -1):
            _relax(a, i, b, x, upper, width)


@hot_kernel
def multiply(a: Triangle, x: Floats, y: Floats, width: Size) -> None:
    """y = A x, on as many of the first rows as `x` has."""
    own, row = scratch(np.float64, (width,)), scratch(np.float64, (width,))
    for i in range(len(x)):
        for k in range(len(width)):
            own[k], row[k] = x[i, k], a.diagonal[i] * x[i, k]
        _gather(a.lower, i, 1.0, x, row, width)
        _scatter(a.lower, i, 1.0, own, y, width)
        for k in range(len(width)):
            y[i, k] = row[k]


@hot_kernel
def halve(a: Rows, diagonal: Floats, lower: Rows) -> int:
    """Copy the diagonal of `a`, and the entries below it. Returns the number of those."""
    count = 0
    for i in range(len(diagonal)):
        for at in range(a.starts[i], a.starts[i + 1]):
            lower.columns[count], lower.entries[count] = a.columns[at], a.entries[at]
            count += a.columns[at] < i
            if a.columns[at] == i:
                diagonal[i] += a.entries[at]
        lower.starts[i + 1] = count
    return count


@hot_kernel
def factorise(a: Triangle, first: int, factor: Floats) -> None:
    """Write the block of `a` from row `first` on as U^T D U, with D in place of U's ones. `factor` is zero."""
    for i in range(len(factor)):
        factor[i, i] = a.diagonal[first + i] * (1 + DEPENDENT)
        for at in range(a.lower.starts[first + i], a.lower.starts[first + i + 1]):
            factor[a.lower.columns[at] - first, i] = a.lower.entries[at]
    for i in range(len(factor)):
        factor[i, i] = max(factor[i, i], DEPENDENT * a.diagonal[first + i])
        for j in range(i + 1, len(factor)):
            share, source, target = factor[i, j] / factor[i, i], factor[i, j:], factor[j, j:]
            for k in range(len(target) if share else 0):
                target[k] -= share * source[k]
            factor[i, j] = share


@hot_kernel
def substitute(columns: Rows, pivots: Floats, x: Floats, width: Size) -> None:
    """Solve (1 + L) D (1 + L)^T x = b in place, given the `columns` of a sparse L."""
    row = scratch(np.float64, (width,))
    for i in range(len(x)):
        for k in range(len(width)):
            row[k], x[i, k] = x[i, k], x[i, k] / pivots[i]
        _scatter(columns, i, -1.0, row, x, width)
    for i in range(len(x) - 1, -1, -1):
        for k in range(len(width)):
            row[k] = x[i, k]
        _gather(columns, i, -1.0, x, row, width)
        for k in range(len(width)):
            x[i, k] = row[k]


@hot_kernel
def aggregate(a: Rows, share: float, labels: Array) -> int:
    """Gather each unknown with those that pull at it with that `share` of the strongest, and count the aggregates.

    `labels` is -1, and stays so for an unknown that nothing pulls at. `a` becomes a damped step of Jacobi's
    iteration on the strong couplings.
    """
    count = 0
    for i in range(len(labels)):
        row, strongest, total, pulls = range(a.starts[i], a.starts[i + 1]), 0.0, 0.0, 0.0
        for at in row:
            strongest, total = max(strongest, -a.entries[at]), total + a.entries[at]
        untouched = labels[i] < 0
        for at in row:
            a.entries[at] = -a.entries[at] if -a.entries[at] >= share * strongest else 0.0
            pulls += a.entries[at]
            untouched &= a.entries[at] == 0 or labels[a.columns[at]] < 0
        for at in row if pulls > 0 else range(a.starts[i], a.starts[i]):
            a.entries[at] = 1 / 3 if a.columns[at] == i else 2 / 3 * a.entries[at] / (pulls + max(total, 0.0))
            if untouched and a.entries[at] > 0:
                labels[a.columns[at]] = count
        count += untouched and pulls > 0
    for i in range(len(labels)):  # The others join the first aggregates, and are marked as later members.
        strongest = 0.0
        for at in range(a.starts[i], a.starts[i + 1]):
            if labels[i] < 0 and labels[a.columns[at]] >= 0 and a.entries[at] > strongest:
                strongest, labels[i] = a.entries[at], -2 - labels[a.columns[at]]
    for i in range(len(labels)):
        labels[i] = -2 - labels[i] if labels[i] < -1 else labels[i]
    return count
