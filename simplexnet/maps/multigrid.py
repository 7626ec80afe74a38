"""Conjugate gradients with a multigrid preconditioner, for positive definite systems on a refined mesh."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from simplexnet._base.checks import Floats
from simplexnet._base.jit import size
from simplexnet.maps.multigrid_kernels import Triangle, sweep

DIRECT = 400  # unknowns that are quicker to factorise than to coarsen again
SETTLED = 1e-3  # the share of the objective that three steps must remove, for the iteration to go on
MAX_STEPS = 200
COLUMNS = 4  # right-hand sides a sweep, which then stay in registers


class _Level(NamedTuple):
    matrix: Triangle
    prolong: sparse.csr_array
    restrict: sparse.csr_array


class Multigrid:
    """A solver for `matrix @ u = b`.

    Parameters
    ----------
    matrix
        (n, n) symmetric and positive semi-definite.
    transfers
        Coarsest first, the matrices that interpolate from each mesh to the next; the last has n rows.
    """

    def __init__(self, matrix: sparse.csr_array, transfers: Sequence[sparse.csr_array]) -> None:
        self.matrix = matrix
        self._levels: list[_Level] = []
        for prolong in reversed(transfers):
            if matrix.shape[0] <= DIRECT:
                break
            restrict = prolong.T.tocsr()
            self._levels.append(_Level(_triangle(matrix), prolong, restrict))
            matrix = restrict @ (matrix @ prolong)
        dense = matrix.toarray()
        np.fill_diagonal(dense, _diagonal(matrix) * (1 + 1e-10))  # Coarse functions may be dependent.
        self._factor = linalg.lu_factor(dense, check_finite=False)

    def solve(self, b: Floats, objectives: Floats) -> Floats:
        """(n, m) the `u` that minimises `objective - 2 u.b + u.A.u` in each column, which is never negative.

        The iteration stops when the objective does: a closer solution would not be a better fit.
        """
        blocks = [slice(start, start + COLUMNS) for start in range(0, b.shape[1], COLUMNS)]
        return np.hstack([self._descend(b[:, block].copy(), objectives[block].sum()) for block in blocks])

    def _descend(self, residual: Floats, objective: float) -> Floats:
        u, direction = np.zeros_like(residual), np.zeros_like(residual)
        previous, rounding = 1.0, 1e-13 * objective
        gains: list[float] = []
        while len(gains) < MAX_STEPS:
            guess = self._cycle(residual, 0)
            current = float(np.vdot(residual, guess))
            direction = guess + current / previous * direction
            image = self.matrix @ direction
            curvature = float(np.vdot(direction, image))
            if not (current > 0 and curvature > 0):
                break
            u += current / curvature * direction
            residual -= current / curvature * image
            gains.append(current / curvature * current)
            previous, objective = current, objective - gains[-1]
            if gains[-1] < max(rounding, SETTLED**2 * objective) or sum(gains[-3:]) < SETTLED * objective:
                break
        return u

    def _cycle(self, b: Floats, depth: int) -> Floats:
        """One symmetric V-cycle, from zero."""
        if depth == len(self._levels):
            return linalg.lu_solve(self._factor, b, check_finite=False)
        matrix, prolong, restrict = self._levels[depth]
        x, residual, width = np.empty_like(b), np.zeros_like(b), size(b.shape[1])
        sweep(matrix, True, b, x, residual, width)
        x += prolong @ self._cycle(restrict @ residual, depth + 1)
        sweep(matrix, False, b, x, np.zeros_like(b), width)
        return x


def _diagonal(matrix: sparse.csr_array) -> Floats:
    """An unknown that is in no equation gets the equation u = 0."""
    diagonal = matrix.diagonal()
    return np.where(diagonal > 0, diagonal, 1.0)


def _triangle(matrix: sparse.csr_array) -> Triangle:
    rows = np.arange(matrix.shape[0], dtype=matrix.indices.dtype)
    below = np.flatnonzero(matrix.indices < rows.repeat(np.diff(matrix.indptr)))
    starts = np.searchsorted(below, matrix.indptr).astype(np.uint32)
    return Triangle(_diagonal(matrix), starts, matrix.indices[below].astype(np.uint32), matrix.data[below])
