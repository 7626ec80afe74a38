"""The Maximally Filtered Clique Forest (Massara and Aste, 2019)."""

import math
import numbers
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Array, Ints, whole
from simplexnet._base.errors import InputError, LimitError
from simplexnet.filtering.growth import grow, others, square, strongest_first
from simplexnet.filtering.weighted import WeightedComplex, clique_forest, tree_edges

MAX_CORNERS = 250_000_000  # of all the separators on offer; each takes 4 bytes
SEVERAL_STARTS = 2000  # Up to so many variables, other first cliques are tried too.


def mfcf(
    weights: ArrayLike,
    clique_size: int = 4,
    names: Iterable[Any] | None = None,
    *,
    threshold: float | None = None,
    max_uses: int | None = None,
) -> WeightedComplex:
    """Keep the strongest links that fit in a chordal graph with cliques of at most `clique_size` variables.

    A clique below that size offers itself as a separator, and a full one offers its facets. The free variable with
    the greatest gain, which is its summed weight to a separator, joins that separator, until none is left.

    Parameters
    ----------
    weights, names
        As for `tmfg`.
    clique_size
        With 2 the result is the maximum spanning tree.
    threshold
        A variable joins only if it gains more than this. When none does, the strongest free one starts a new tree.
    max_uses
        How many variables may join one facet; by default any number. Size 4 with one use gives a TMFG.

    Returns
    -------
    Complex
        An abstract complex of the maximal cliques. Each after the first of its tree is the new vertex and then the
        separator that it joined. The names are in `point_data["name"]`, and `weights` has those of `simplices(1)`.
    """
    matrix = square(weights)
    n, size = len(matrix), min(whole(clique_size, "clique_size", 2), len(matrix))
    uses = None if max_uses is None else whole(max_uses, "max_uses", 1)
    if threshold is not None and (not isinstance(threshold, numbers.Real) or math.isnan(threshold)):
        raise InputError(f"threshold must be a number, not {threshold!r}")
    if (corners := (n - size) * (size - 1) ** 2) > MAX_CORNERS:
        raise LimitError(
            f"cliques of {size} among {n:,} variables have separators with {corners:,} corners, over the limit of "
            f"{MAX_CORNERS:,}; lower clique_size"
        )
    order = strongest_first(matrix)
    trees = list(_trees(matrix, order, size, -math.inf if threshold is None else float(threshold), uses))
    if threshold is None and 2 < size < n <= SEVERAL_STARTS:
        trees = [_heaviest_start(matrix, order, trees[0], uses)]
    return clique_forest(trees, matrix, getattr(weights, "columns", None) if names is None else names)


def _trees(matrix: Array, order: Ints, size: int, threshold: float, max_uses: int | None) -> Iterator[Ints]:
    """The cells of each tree. What could not join a tree never can, so they grow one after another."""
    free = np.ones(len(matrix), bool)
    for root in order.tolist():
        if not free[root]:
            continue
        clique, gains, free[root] = [root], np.zeros(len(matrix)), False
        while len(clique) < size:
            gains = np.where(free, gains + matrix[clique[-1]], -np.inf)
            if gains[best := int(gains.argmax())] <= threshold:
                break
            clique.append(best)
            free[best] = False
        cells = np.array([clique])
        if len(clique) == size:
            cells = grow(matrix, cells[0], np.flatnonzero(free), threshold, max_uses)
            free[cells[:, 0]] = False
        yield cells


def _heaviest_start(matrix: Array, order: Ints, cells: Ints, max_uses: int | None) -> Ints:
    """The heaviest of the tree `cells` and those that grow from three other first cliques.

    Many variables end up beside the first clique, so one of hubs often beats one of close neighbours. Hubs are the
    strongest vertices, those in the most cells so far, or those with many fair links rather than a few strong ones.
    """
    size, tried = cells.shape[1], [set(cells[0].tolist())]

    def heavier(cells: Ints, ranking: Ints) -> Ints:
        if set(seed := ranking[:size]) in tried:
            return cells
        tried.append(set(seed))
        rival = grow(matrix, seed, others(len(matrix), seed), max_uses=max_uses)
        return max(cells, rival, key=lambda tree: matrix[tree_edges(tree)].sum(dtype=np.float64))

    cells = heavier(cells, order)
    cells = heavier(cells, np.argsort(-np.bincount(cells.ravel()), kind="stable"))
    breadth = np.concatenate([np.sqrt(np.maximum(rows, 0)).sum(axis=1) for rows in np.array_split(matrix, 32)])
    return heavier(cells, np.argsort(-breadth, kind="stable"))
