"""An inverse of the stiffness matrix: exact for surfaces and small solids, and a multigrid cycle for large solids."""

from collections.abc import Callable, Sequence

import numpy as np
import qdldl
from scipy import sparse

from simplexnet._base.checks import Floats
from simplexnet._base.jit import size
from simplexnet._base.threads import interruptible
from simplexnet.maps.multigrid import cycle_kernels as kernels
from simplexnet.maps.multigrid.solver import DIRECT, Hierarchy, Multigrid, compressed_rows, product

SHIFT = 1e-13  # of the diagonal is added to it, so that a mesh that nothing holds has an inverse too
STRONG = 0.25  # of an unknown's strongest coupling
LONG = 200_000  # unknowns from which on a factorisation outlasts a user's patience with Ctrl-C

Inverse = Callable[[Floats], Floats]  # (n, m) to (n, m)


class Factors:
    """Factorises one matrix after another, and keeps the ordering while their pattern stays the same."""

    def __init__(self) -> None:
        self._solver: qdldl.Solver | None = None
        self._last = sparse.csc_array((0, 0))

    def __call__(self, matrix: sparse.csr_array) -> Inverse:
        """The inverse of a symmetric positive semi-definite matrix with no zero on its diagonal."""
        lower = sparse.tril(matrix, format="csr")
        lower.sum_duplicates()
        lower.data[lower.indptr[1:] - 1] *= 1 + SHIFT
        upper, last = lower.T, self._last
        known = np.array_equal(upper.indptr, last.indptr) and np.array_equal(upper.indices, last.indices)

        def factorise() -> qdldl.Solver:
            if self._solver is None or not known:
                return qdldl.Solver(upper, upper=True)
            self._solver.update(upper, upper=True)
            return self._solver

        self._solver, self._last = interruptible(factorise) if upper.shape[0] > LONG else factorise(), upper
        factor, pivots, order = self._solver.factors()
        columns, back = compressed_rows(factor.T), np.argsort(order)
        pivots = np.maximum(np.abs(pivots), SHIFT * matrix.diagonal()[order])  # Rounding can take a pivot below zero.

        def inverse(b: Floats) -> Floats:
            x = b.take(order, axis=0)
            kernels.substitute(columns, pivots, x, size(b.shape[1]))
            return x.take(back, axis=0)

        return inverse


class Cycles:
    """Makes a multigrid cycle for one matrix after another, on the given `transfers` or else on aggregates."""

    def __init__(self, transfers: Sequence[sparse.csr_array] | None = None) -> None:
        self._transfers = transfers

    def __call__(self, matrix: sparse.csr_array) -> Inverse:
        """An approximate inverse of a symmetric positive semi-definite matrix."""
        levels, transfers = (None, self._transfers) if self._transfers else _aggregated(matrix)
        hierarchy = Hierarchy(matrix.shape[0], transfers)
        return Multigrid(hierarchy, hierarchy.stacked(levels) if levels else hierarchy.coarsened(matrix)).cycle


def _aggregated(matrix: sparse.csr_array) -> tuple[list[sparse.csr_array], list[sparse.csr_array]]:
    """Smoothed aggregation: the matrices, finest first, and the transfers between them, coarsest first.

    Aggregates follow the strong couplings, so they run across a boundary layer and not along it.
    """
    levels, transfers = [matrix], []
    while (count := matrix.shape[0]) > DIRECT:
        smoother, labels = matrix.copy(), np.full(count, -1, np.int32)
        found = kernels.aggregate(compressed_rows(smoother), STRONG, labels)
        smoother.eliminate_zeros()
        held = labels >= 0
        pieces = np.ones(held.sum()), labels[held], np.append(np.int32(0), held.cumsum(dtype=np.int32))
        transfers.append(prolong := product(smoother, sparse.csr_array(pieces, (count, max(found, 1)))))
        levels.append(matrix := product(prolong.T.tocsr(), product(matrix, prolong)))
    return levels, transfers[::-1]
