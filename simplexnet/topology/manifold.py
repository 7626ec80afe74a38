"""Where a complex fails to be a manifold: the simplices whose link is neither a sphere nor a ball."""

import itertools

import numpy as np

from simplexnet._base.checks import Array, Ints
from simplexnet.topology.adjacency import roots
from simplexnet.topology.complex import Complex
from simplexnet.topology.faces import corner_subsets
from simplexnet.topology.hasse import hasse_diagram
from simplexnet.topology.homology import betti_numbers
from simplexnet.topology.subcomplexes import boundary, maximal_simplices


def is_manifold(K: Complex) -> bool:
    """Whether the complex is a manifold, with or without boundary.

    The answer is exact up to dimension 3. Above that, where spheres are hard or impossible to recognise,
    it says whether every link has the Z/2 homology of a sphere or of a ball.
    """
    if any(map(len, maximal_simplices(K)[1:])) or any(map(len, singular_simplices(K))):
        return False
    return all(_links_have_sphere_homology(K, dim) for dim in range(K.dim - 3))


def singular_simplices(K: Complex) -> list[Ints]:
    """The places where the cells do not form a manifold.

    Returns
    -------
    list
        For each dimension i below `K.dim`, the (s, i + 1) simplices whose link among the cells is not
        connected, or has the wrong Euler characteristic. The faces of such a simplex are not listed again.
    """
    pure = Complex.trusted(K.cells, None) if K.lower else K
    levels = hasse_diagram(pure)
    cofaces: list[Array] = []  # for each simplex of this level, its number of cofaces in each level above
    found = []
    for dim in reversed(range(K.dim)):
        facets = levels[dim]
        cofaces = [_summed(facets, 1), *(_summed(facets, c) / (up + 2) for up, c in enumerate(cofaces))]
        if dim == K.dim - 1:
            on_boundary, singular = cofaces[0] == 1, cofaces[0] > 2
            covered = np.zeros_like(singular)
        else:
            on_boundary, covered = _summed(facets, on_boundary) > 0, _summed(facets, singular | covered) > 0
            euler = sum((-1) ** up * count for up, count in enumerate(cofaces))
            expected = np.where(on_boundary, 1, 1 - (-1) ** (K.dim - dim))
            singular = ((euler != expected) | (_link_pieces(facets, levels[dim + 1]) > 1)) & ~covered
        found.append(pure.simplices(dim)[singular] if singular.any() else np.empty((0, dim + 1), np.int64))
    return found[::-1]


def _summed(facets: Ints, values: Array | int) -> Array:
    """For each facet, the sum of `values` over its cofaces."""
    return np.bincount(facets.ravel(), np.repeat(np.broadcast_to(values, len(facets)), facets.shape[1]))


def _link_pieces(facets: Ints, above: Ints) -> Ints:
    """The number of components of each simplex's link, from the two levels of the diagram above it.

    Each entry of `facets` is a vertex of a link, and each pair of entries in a row of `above` an edge.
    """
    width = facets.shape[1]
    pairs = itertools.combinations(range(width + 1), 2)
    edges = (np.column_stack([above[:, i] * width + j - 1, above[:, j] * width + i]) for i, j in pairs)
    return np.bincount(facets.ravel()[roots(facets.size, edges) == np.arange(facets.size)])


def _links_have_sphere_homology(K: Complex, dim: int) -> bool:
    """Check all links of one dimension at once, as the disjoint parts of one complex."""
    faces, vertices = K.faces(dim), K.faces(0)
    opposite = vertices.of_blocks[0][:, corner_subsets(K.dim + 1, K.dim - dim)[::-1]]
    links = faces.of_blocks[0][:, :, None] * len(vertices.simplices) + opposite
    balls = len(boundary(K).simplices(dim))
    expected = [len(faces.simplices), *[0] * (K.dim - dim - 2), len(faces.simplices) - balls]
    return betti_numbers(Complex.trusted(links.reshape(-1, K.dim - dim), None)) == expected
