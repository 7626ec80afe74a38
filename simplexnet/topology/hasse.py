"""Which simplex is a facet of which: the Hasse diagram, and its signed form, the boundary matrices."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from simplexnet._base.checks import Ints, whole
from simplexnet.topology.complex import Complex
from simplexnet.topology.faces import check_face_counts, enumerate_faces

if TYPE_CHECKING:
    from scipy import sparse


def level_below(K: Complex, simplices: Ints) -> tuple[Ints, Ints]:
    """The facets of `simplices`, joined by the simplices of that size which `K` was given.

    Returns them as (f, corners - 1) sorted rows, and the (simplices, corners) index among them of the
    facet opposite each corner.
    """
    size = simplices.shape[1] - 1
    found = enumerate_faces([simplices, *(block for block in K.blocks if block.shape[1] == size)], size - 1)
    return found.simplices, np.ascontiguousarray(found.of_blocks[0][:, ::-1])


def hasse_diagram(K: Complex) -> list[Ints]:
    """The facets of every simplex, as one array a dimension.

    Returns
    -------
    list
        `K.dim` arrays, for edges, triangles and so on. The one for dimension i has shape (f_i, i + 1),
        and its entry [s, j] is the row of `K.simplices(i - 1)` that is `K.simplices(i)[s]` without
        its vertex j.
    """
    check_face_counts(K.blocks)
    simplices, levels = K.simplices(K.dim), []
    for _ in range(K.dim):
        simplices, facets = level_below(K, simplices)
        levels.append(facets)
    return levels[::-1]


def boundary_matrix(K: Complex, dim: int) -> sparse.csr_array:
    """The signed incidence of `K.simplices(dim - 1)` (rows) and `K.simplices(dim)` (columns).

    Simplices are oriented by ascending vertex index, so the facet without vertex j has the sign (-1)^j.
    """
    from scipy import sparse

    simplices = K.simplices(whole(dim, "dim"))
    if dim == 0:
        return sparse.csr_array((0, len(simplices)), dtype=np.int64)
    below, facets = level_below(K, simplices)
    signs = np.tile((-1) ** np.arange(dim + 1), len(simplices))
    starts = np.arange(0, facets.size + 1, dim + 1)
    return sparse.csc_array((signs, facets.ravel(), starts), shape=(len(below), len(simplices))).tocsr()


def facets_by_level(K: Complex) -> list[Ints]:
    """`hasse_diagram`, but with edges that name vertices by index, so that unused vertices count too."""
    facets = hasse_diagram(K)
    return [K.simplices(0)[ends, 0] for ends in facets[:1]] + facets[1:]
