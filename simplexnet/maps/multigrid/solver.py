"""Conjugate gradients with a multigrid preconditioner, for positive definite systems on a refined mesh.

Nothing here calls BLAS: on arrays this small, waking its threads takes longer than the work.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from simplexnet._base.checks import Floats
from simplexnet._base.jit import size
from simplexnet._base.threads import THREADS, run_blocks
from simplexnet.maps.multigrid import cycle_kernels as kernels

DIRECT = 400  # unknowns that are quicker to factorise than to coarsen again
SETTLED = 1e-3  # the share of the objective that three steps must remove, for the iteration to go on
MAX_STEPS = 200
COLUMNS = 4  # right-hand sides a sweep, which then stay in registers
ENTRIES = 1 << 16, 1 << 21  # the fewest that are worth a thread, and the most between two chances for Ctrl-C


class Symmetric(NamedTuple):
    """A symmetric matrix on every level of a `Hierarchy`, as one block-diagonal L + D + L^T."""

    diagonal: Floats
    lower: sparse.csr_array


class Hierarchy:
    """A mesh of `count` vertices and its coarser selves, with all their unknowns in one numbering, finest first.

    `transfers` are, coarsest first, the matrices that interpolate from each mesh to the next.
    """

    def __init__(self, count: int, transfers: Sequence[sparse.csr_array]) -> None:
        self.prolongs = [prolong for prolong in reversed(transfers) if prolong.shape[0] > DIRECT]
        self.restricts = [prolong.T.tocsr() for prolong in self.prolongs]
        self.bounds = np.cumsum([0, count, *(prolong.shape[1] for prolong in self.prolongs)])
        self.rows = compressed_rows(_diagonal_blocks([sparse.csr_array((0, count)), *self.prolongs]))

    def coarsened(self, matrix: sparse.csr_array) -> Symmetric:
        """A symmetric matrix of the finest level, with its Galerkin products. They are linear in it."""
        levels = [matrix]
        for restrict, prolong in zip(self.restricts, self.prolongs, strict=True):
            levels.append(product(restrict, levels[-1], prolong))
        return self.stacked(levels)

    @staticmethod
    def stacked(levels: Sequence[sparse.csr_array]) -> Symmetric:
        """The same, from a matrix for each level, finest first."""
        diagonals, lowers = zip(*map(_halved, levels), strict=True)
        return Symmetric(np.concatenate(diagonals), _diagonal_blocks(lowers))

    def lumped(self, diagonal: Floats) -> Floats:
        """A diagonal matrix of the finest level, with the row sums of its Galerkin products."""
        levels = [diagonal]
        for restrict in self.restricts:
            levels.append(restrict @ levels[-1])
        return np.concatenate(levels)


class Multigrid:
    """A solver for the finest level of a `matrix` that is positive semi-definite."""

    def __init__(self, hierarchy: Hierarchy, matrix: Symmetric) -> None:
        self.hierarchy = hierarchy
        # An unknown that is in no equation gets the equation u = 0.
        self.matrix = kernels.Triangle(
            np.where(matrix.diagonal > 0, matrix.diagonal, 1.0), compressed_rows(matrix.lower)
        )
        start, stop = hierarchy.bounds[-2:]
        self.factor = np.zeros((stop - start, stop - start))
        kernels.factorise(self.matrix, start, self.factor)

    def solve(self, b: Floats, objectives: Floats) -> Floats:
        """(n, m) the `u` that minimises `objective - 2 u.b + u.A.u` in each column, which is never negative.

        The iteration stops when the objective does: a closer solution would not be a better fit.
        """
        blocks = [slice(start, start + COLUMNS) for start in range(0, b.shape[1], COLUMNS)]
        return np.hstack([self._descend(b[:, block], objectives[block].sum()) for block in blocks])

    def cycle(self, b: Floats) -> Floats:
        """(n, m) one V-cycle, which is a symmetric approximation of the inverse."""
        levels = self.hierarchy
        work = np.zeros((3, levels.bounds[-1], b.shape[1]))
        work[0, : len(b)] = b
        kernels.cycle(self.matrix, levels.rows, levels.bounds, self.factor, *work, size(b.shape[1]))
        return work[1, : len(b)]

    def _descend(self, b: Floats, objective: float) -> Floats:
        levels, width = self.hierarchy, size(b.shape[1])
        work, (u, direction, image) = np.zeros((3, levels.bounds[-1], b.shape[1])), np.zeros((3, *b.shape))
        residual, guess, _ = work[:, : len(b)]
        residual[:], previous, rounding = b, 1.0, 1e-13 * objective
        gains: list[float] = []
        while len(gains) < MAX_STEPS:
            kernels.cycle(self.matrix, levels.rows, levels.bounds, self.factor, *work, width)
            current = float(np.einsum("ij,ij", residual, guess))
            direction *= current / previous
            direction += guess
            kernels.multiply(self.matrix, direction, image, width)
            curvature = float(np.einsum("ij,ij", direction, image))
            if not (current > 0 and curvature > 0):
                break
            u += current / curvature * direction
            residual -= current / curvature * image
            gains.append(current / curvature * current)
            previous, objective = current, objective - gains[-1]
            if gains[-1] < max(rounding, SETTLED**2 * objective) or sum(gains[-3:]) < SETTLED * objective:
                break
        return u


def product(first: sparse.csr_array, *others: sparse.csr_array) -> sparse.csr_array:
    """The product of sparse matrices, in blocks of rows, so that it uses every core and Ctrl-C is seen."""
    count, entries = first.shape[0], max(matrix.nnz for matrix in (first, *others))
    parts = max(min(THREADS, entries // ENTRIES[0]), entries // ENTRIES[1], 1)

    def block(start: int, stop: int) -> sparse.csr_array:
        starts = first.indptr[start : stop + 1]  # SciPy's own slicing takes as long as the product.
        own = (part[starts[0] : starts[-1]] for part in (first.data, first.indices))
        rows = first if parts == 1 else sparse.csr_array((*own, starts - starts[0]), (stop - start, first.shape[1]))
        for other in others:
            rows = rows @ other
        return rows

    blocks = run_blocks(block, count, -(-count // parts))
    return blocks[0] if parts == 1 else sparse.vstack(blocks, format="csr")


def gram(matrix: sparse.csr_array) -> sparse.csr_array:
    """`matrix.T @ matrix`."""
    return product(matrix.T.tocsr(), matrix)


def _halved(matrix: sparse.csr_array) -> tuple[Floats, sparse.csr_array]:
    """The diagonal of a matrix, and what is below it."""
    diagonal, (starts, columns, entries) = np.zeros(matrix.shape[0]), compressed_rows(matrix)
    lower = kernels.Rows(np.zeros_like(starts), np.empty_like(columns), np.empty_like(entries))
    count = kernels.halve(kernels.Rows(starts, columns, entries), diagonal, lower)
    parts = lower.entries[:count], lower.columns[:count].view(np.int32), lower.starts.view(np.int32)
    return diagonal, sparse.csr_array(parts, matrix.shape)


def _diagonal_blocks(blocks: Sequence[sparse.csr_array]) -> sparse.csr_array:
    """`sparse.block_diag`, without its detour through coordinates."""
    sizes = [(0, 0, 0), *((*block.shape, block.nnz) for block in blocks)]
    heights, widths, counts = np.cumsum(sizes, axis=0).T.tolist()
    columns = np.concatenate([block.indices + left for block, left in zip(blocks, widths, strict=False)])
    ends = (block.indptr[1:] + before for block, before in zip(blocks, counts, strict=False))
    parts = np.concatenate([block.data for block in blocks]), columns, np.concatenate([np.zeros(1, np.int32), *ends])
    return sparse.csr_array(parts, (heights[-1], widths[-1]))


def compressed_rows(matrix: sparse.csr_array) -> kernels.Rows:
    """A matrix as the kernels take it, on the same entries."""
    starts, columns = (part.astype(np.int32, copy=False).view(np.uint32) for part in (matrix.indptr, matrix.indices))
    return kernels.Rows(starts, columns, matrix.data)
