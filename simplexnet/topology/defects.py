"""What is wrong with a mesh, or at least worth knowing."""

import numpy as np

from simplexnet.topology.adjacency import sheets
from simplexnet.topology.complex import Complex
from simplexnet.topology.faces import check_face_counts
from simplexnet.topology.manifold import singular_simplices
from simplexnet.topology.measures import signed_measures
from simplexnet.topology.orientation import disagreements, signed_facets
from simplexnet.topology.quality import distinct_points, flat_cells, rounding
from simplexnet.topology.subcomplexes import maximal_simplices

_PLURALS = {0: "vertices", 1: "edges", 2: "triangles", 3: "tetrahedra"}


def defects(K: Complex) -> dict[str, int]:
    """Count a complex's defects. Only those that occur are listed, so a sound mesh gives `{}`.

    Returns
    -------
    dict
        "unused vertices"; "repeated points", which are vertices at the position of an earlier one;
        "repeated cells"; "flat cells", of zero measure up to the coordinates' rounding; "inverted cells",
        whose sign is that of the minority; "loose simplices", which lie in no cell; "non-manifold
        vertices", "non-manifold edges" and so on; "misoriented facets", across which two cells disagree;
        and "non-orientable pieces".
    """
    check_face_counts(K.blocks)
    counts = {
        "unused vertices": K.n_vertices - len(K.simplices(0)),
        "repeated cells": len(K.cells) - len(K.simplices(K.dim)),
        **({} if K.is_abstract else _geometric(K)),
        "loose simplices": sum(map(len, maximal_simplices(K)[1:])),
    }
    for dim, simplices in enumerate(singular_simplices(K)):
        counts[f"non-manifold {_PLURALS.get(dim, f'{dim}-simplices')}"] = len(simplices)
    if misoriented := disagreements(K):
        found = sheets(*signed_facets(K))
        counts["misoriented facets"] = misoriented
        counts["non-orientable pieces"] = len(np.unique(found.first[found.twisted]))
    return {name: int(count) for name, count in counts.items() if count}


def _geometric(K: Complex) -> dict[str, int]:
    counts = {"repeated points": K.n_vertices - len(distinct_points(K.points))}
    if K.dim > 0:
        flat, _ = flat_cells(K.points, K.cells, rounding(K.points))
        counts["flat cells"] = len(flat)
        if K.ambient_dim == K.dim:
            signed = np.delete(signed_measures(K.points, K.cells), flat)
            counts["inverted cells"] = min((signed < 0).sum(), (signed > 0).sum())
    return counts
