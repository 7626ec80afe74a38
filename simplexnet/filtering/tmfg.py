"""The Triangulated Maximally Filtered Graph (Massara, Di Matteo and Aste, 2017)."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simplexnet.filtering.growth import grow, others, square, strongest_first
from simplexnet.filtering.weighted import WeightedComplex, clique_forest


def tmfg(weights: ArrayLike, names: Iterable[Any] | None = None) -> WeightedComplex:
    """Keep the strongest links that fit in a planar, chordal graph.

    The four variables with the most weight above the mean form the first tetrahedron. Then the free
    variable with the largest summed weight to a boundary triangle is joined to it, until none is left.

    Parameters
    ----------
    weights
        (n, n) symmetric and finite; larger means more dependent. They are used as given, whatever their
        sign, and a float32 or float64 array is not copied.
    names
        The name of each variable. By default the columns of `weights`, if it is a data frame.

    Returns
    -------
    Complex
        An abstract complex of n - 3 tetrahedra, in the order of insertion, with 3n - 6 edges. Each cell
        after the first is the new vertex and then the triangle that it joined. Fewer than four variables
        give one simplex. The names are in `point_data["name"]`, and `weights` has those of `simplices(1)`.
    """
    matrix = square(weights)
    seed = strongest_first(matrix)[:4]
    cells = grow(matrix, seed, others(len(matrix), seed), max_uses=1) if len(seed) == 4 else np.sort(seed)[None]
    return clique_forest([cells], matrix, getattr(weights, "columns", None) if names is None else names)
