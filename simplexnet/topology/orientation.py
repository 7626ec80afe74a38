"""Whether neighbouring cells agree on an orientation, and making them agree."""

import numpy as np

from simplexnet._base.checks import Ints
from simplexnet._base.errors import InputError
from simplexnet.topology.adjacency import Sheets, facet_pairs, sheets
from simplexnet.topology.complex import Complex, made_from, with_parts
from simplexnet.topology.faces import corner_subsets, flipped, permutation_signs
from simplexnet.topology.measures import signed_measures


def signed_facets(K: Complex) -> tuple[Ints, Ints]:
    """(k, d + 1) each cell's facets, as rows of `K.simplices(d - 1)`, and the sign that it gives them."""
    if K.dim == 0:
        return np.arange(len(K.cells))[:, None], np.ones_like(K.cells)
    subsets = corner_subsets(K.dim + 1, K.dim)
    signs = [(-1) ** (K.dim - i) * permutation_signs(K.cells[:, kept]) for i, kept in enumerate(subsets)]
    return K.faces(K.dim - 1).of_blocks[0], np.column_stack(signs)


def disagreements(K: Complex) -> int:
    """The number of facets whose two cells have opposite orientations."""
    facets, signs = signed_facets(K)
    one, other = facet_pairs(facets)
    return int((signs.ravel()[one] == signs.ravel()[other]).sum())


def is_oriented(K: Complex) -> bool:
    """Whether the cells, with their corners in the order given, agree across each facet that two share."""
    return disagreements(K) == 0


def is_orientable(K: Complex) -> bool:
    """Whether some cells could be reversed so that `is_oriented` holds."""
    return not sheets(*signed_facets(K)).twisted.any()


def orient(K: Complex) -> Complex:
    """Reverse cells so that neighbours agree.

    A piece that fills its space becomes positive, and a closed surface faces outward. Any other piece
    follows most of its cells. A complex that is not orientable is refused.
    """
    facets, signs = signed_facets(K)
    found = sheets(facets, signs)
    if found.twisted.any():
        raise InputError(f"the piece that holds cell {found.twisted.argmax()} is not orientable")
    votes = np.where(found.reversed, -1, 1) * _votes(K, facets, found)
    backwards = np.bincount(found.first, votes)[found.first] < 0
    if not (found.reversed ^ backwards).any():
        return K
    return made_from(
        K, with_parts(K, cells=flipped(K.cells, found.reversed ^ backwards), source=None, generations=None)
    )


def _votes(K: Complex, facets: Ints, found: Sheets) -> np.ndarray:
    """(k,) how much each cell speaks for the orientation that it has."""
    codimension = None if K.is_abstract else K.ambient_dim - K.dim
    if codimension == 0:
        return signed_measures(K.points, K.cells)
    if codimension != 1:
        return np.ones(len(K.cells))
    on_rim = (np.bincount(facets.ravel()) != 2)[facets].any(axis=1)
    is_open = np.bincount(found.first, on_rim)[found.first] > 0
    cones = np.column_stack([K.cells[found.first, 0], K.cells])
    return np.where(is_open, 1.0, signed_measures(K.points, cones))
