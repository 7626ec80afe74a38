"""Bases of homology: cycles, and the cocycles that read off any cycle's coordinates in them.

A matching of simplices with facets removes nearly all of the complex without changing its homology. What
is left, the critical simplices, is small enough for exact elimination.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simplexnet._base.checks import Array, Ints, whole
from simplexnet._base.errors import LimitError
from simplexnet.topology.complex import Complex
from simplexnet.topology.cycles_kernels import match_facets
from simplexnet.topology.faces import check_face_counts, permutation_signs
from simplexnet.topology.homology import check_field
from simplexnet.topology.orientation import is_orientable, orient

if TYPE_CHECKING:
    from scipy import sparse

MAX_ENTRIES = 100_000_000  # simplices times critical simplices; each takes about 32 bytes


class HomologyBasis(NamedTuple):
    """Chains and cochains on `K.simplices(dim)`, with `cocycles @ cycles` the identity."""

    cycles: Ints  # (simplices, rank)
    cocycles: Ints  # (rank, simplices)


class _Level(NamedTuple):
    """A boundary matrix whose block [facets, simplices] is upper triangular, with units on its diagonal."""

    boundary: sparse.csr_array
    facets: Ints
    simplices: Ints
    critical: Ints  # the facets that are matched neither here nor on the level below

    def solve(self, known: sparse.sparray, transposed: bool = False) -> Ints:
        """The integers that the triangular block, or its transpose, sends to minus `known`."""
        from scipy.sparse import safely_cast_index_arrays
        from scipy.sparse.linalg import spsolve_triangular

        if not known.count_nonzero():
            return np.zeros(known.shape, np.int64)
        block = self.boundary[self.facets][:, self.simplices].astype(np.float64)
        block.indices, block.indptr = safely_cast_index_arrays(block)  # SuperLU takes 32 bits.
        solution = spsolve_triangular(block.T if transposed else block, -known.toarray(), lower=transposed)
        return _reduced(solution, None).astype(np.int64)


def homology_basis(K: Complex, dim: int, field: int | None = None) -> HomologyBasis:
    """A basis of the homology of `K` in one dimension.

    Parameters
    ----------
    K
        Any complex. Its simplices are oriented by ascending vertex index, as in `K.boundary_matrix`.
    dim
        The dimension of the cycles.
    field
        A prime to count modulo. By default the coefficients are integers, and torsion is left out.

    Returns
    -------
    HomologyBasis
        The same complex always gives the same basis. Integer cycles of top dimension follow `orient`.
    """
    if field is not None:
        check_field(field)
    if whole(dim, "dim") > K.dim:
        return HomologyBasis(*np.zeros((2, 0, 0), np.int64))
    check_face_counts(K.blocks, range(dim + 2))
    below, above = _levels(K, dim)[-2:]
    count, critical = below.boundary.shape[1], above.critical
    if count * len(critical) > MAX_ENTRIES:
        raise LimitError(
            f"a basis of up to {len(critical):,} cycles on {count:,} simplices has more than "
            f"{MAX_ENTRIES:,} entries; betti_numbers gives the ranks alone"
        )
    # Extend each critical simplex along the matching: down to a chain, and up to a cochain.
    chains, cochains = np.zeros((2, count, len(critical)), np.int64)
    chains[critical, np.arange(len(critical))] = cochains[critical, np.arange(len(critical))] = 1
    chains[below.simplices] = below.solve(below.boundary[below.facets][:, critical])
    cochains[above.facets] = above.solve(above.boundary[critical][:, above.simplices].T, transposed=True)

    closed, coordinates = _kernel(below.boundary[below.critical] @ chains, field)
    boundaries = above.boundary.T @ cochains
    blind, duals = _kernel(_product(boundaries[boundaries.any(axis=1)], coordinates.T, field), field)
    cycles = _product(chains, _product(closed, duals.T, field), field)
    cocycles = _product(cochains, _product(coordinates.T, blind, field), field)
    if dim == K.dim and field is None and is_orientable(K):
        signs = np.where(fundamental_chain(K) @ cycles < 0, -1, 1)
        cycles, cocycles = cycles * signs, cocycles * signs
    return HomologyBasis(cycles, cocycles.T)


def fundamental_chain(K: Complex) -> Ints:
    """(f,) the sum of the cells as `orient` turns them: 1 or -1 for each of `K.simplices(K.dim)`."""
    top = K.faces(K.dim)
    chain = np.zeros(len(top.simplices), np.int64)
    chain[top.of_blocks[0][:, 0]] = permutation_signs(orient(K).cells)
    return chain


def _levels(K: Complex, dim: int) -> list[_Level]:
    """The matchings of simplices with their facets, for each dimension up to `dim + 1`."""
    levels, free = [], np.zeros(0, bool)
    for level in range(dim + 2):
        boundary = K.boundary_matrix(level)
        facets = boundary.tocsc().indices.astype(np.int64).reshape(-1, level + 1 if level else 1)
        pairs, critical = np.empty((len(free), 2), np.int64), np.empty(len(free), np.int64)
        starts, cofaces = boundary.indptr.astype(np.int64), boundary.indices.astype(np.int64)
        n_pairs, n_critical = match_facets(facets, starts, cofaces, free, pairs, critical)
        levels.append(_Level(boundary, pairs[:n_pairs, 0], pairs[:n_pairs, 1], critical[:n_critical]))
        free = np.ones(boundary.shape[1], bool)
        free[levels[-1].simplices] = False
    return levels


def _product(a: Ints, b: Ints, field: int | None) -> Ints:
    from scipy import sparse

    return _reduced(a @ sparse.csr_array(b), field)  # Elimination leaves `b` close to the identity.


def _reduced(values: Array, field: int | None) -> Array:
    """`values` modulo the field; without one, checked to be so small that the next product is exact."""
    if field is not None:
        return values % field
    if not np.abs(values).max(initial=0) < 2**24:
        raise LimitError("this complex's cycles have coefficients above 2^24, too large for exact arithmetic")
    return values


def _kernel(matrix: Ints, field: int | None) -> tuple[Ints, Ints]:
    """A basis of the integer vectors that `matrix` sends to zero, as columns, and its left inverse.

    Euclid's algorithm on the columns clears one row at a time, and each step has an integer inverse.
    """
    rows, width = matrix.shape
    columns = _reduced(np.hstack([matrix.T, np.eye(width, dtype=np.int64)]), field)
    inverse, spare = np.eye(width, dtype=np.int64), np.ones(width, bool)
    for row in range(rows):
        while len(live := np.flatnonzero(spare & (columns[:, row] != 0))) > 1:
            pivot = live[np.abs(columns[live, row]).argmin()]
            others = live[live != pivot]
            multiples = columns[others, row] // columns[pivot, row]
            columns[others] = _reduced(columns[others] - multiples[:, None] * columns[pivot], field)
            inverse[pivot] = _reduced(inverse[pivot] + multiples @ inverse[others], field)
        spare[live] = False
    return columns[spare, rows:].T, inverse[spare]
