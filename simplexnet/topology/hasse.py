"""Which simplex is a facet of which: the Hasse diagram."""

from simplexnet._base.checks import Ints
from simplexnet.topology.complex import Complex
from simplexnet.topology.faces import check_face_counts, level_below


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
        simplices, facets = level_below(K.blocks, simplices)
        levels.append(facets)
    return levels[::-1]


def facets_by_level(K: Complex) -> list[Ints]:
    """`hasse_diagram`, but with edges that name vertices by index, so that unused vertices count too."""
    facets = hasse_diagram(K)
    return [K.simplices(0)[ends, 0] for ends in facets[:1]] + facets[1:]
