"""What is joined to what: components, and sheets of simplices that meet in pairs."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from simplexnet._base.arrays import aligned, read_only
from simplexnet._base.checks import Array, Ints
from simplexnet.topology import adjacency_kernels as kernels
from simplexnet.topology.complex import Complex


class Sheets(NamedTuple):
    """The largest sets of simplices that are joined through facets with exactly two cofaces."""

    first: Ints  # (simplices,) the first simplex of each one's sheet
    reversed: Array  # (simplices,) whether it must be reversed to agree with that one
    twisted: Array  # (simplices,) whether its sheet cannot be oriented


def roots(count: int, groups: Iterable[Ints]) -> Ints:
    """(count,) the smallest node that each is joined to, if each row of each of `groups` is joined."""
    parents = np.arange(count)
    for rows in groups:
        kernels.join(read_only(rows), parents)
    return parents


def components(K: Complex) -> Ints:
    """Label the connected components.

    Returns
    -------
    (n,) array
        Each vertex's component, counted from 0 in order of first vertex; -1 if no simplex uses it.
        `components(K)[K.cells[:, 0]]` labels the cells.
    """
    used = K.simplices(0)[:, 0]
    first = roots(len(used), K.faces(0).of_blocks)
    labels = np.full(K.n_vertices, -1)
    labels[used] = np.cumsum(first == np.arange(len(used)))[first] - 1
    return labels


def facet_uses(facets: Ints, count: int) -> Ints:
    """(count, 2) how many places in `facets` name each facet, and the XOR of their flat indices."""
    uses = aligned((count, 2), np.int64)
    uses.fill(0)
    kernels.tally(read_only(facets), uses)
    return uses


def facet_pairs(facets: Ints) -> tuple[Ints, Ints]:
    """The flat indices in `facets` (simplices, corners) of the two uses of each facet that has just two."""
    uses = facet_uses(facets, facets.max(initial=-1) + 1)
    pairs = np.empty((len(uses) + 1, 2), np.int64)
    count = kernels.pair(read_only(facets).ravel(), uses, pairs)
    return pairs[:count, 0], pairs[:count, 1]


def sheets(facets: Ints, signs: Ints) -> Sheets:
    """Find and orient the sheets. `signs` broadcasts to `facets`: the orientation induced on each."""
    one, other = facet_pairs(facets)
    plus = np.broadcast_to(signs > 0, facets.shape).ravel()
    # Node 2s is simplex s and node 2s + 1 its reverse. Neighbours agree if they induce opposite signs.
    corners = facets.shape[1]
    pairs = np.column_stack([one // corners * 2, other // corners * 2 + (plus[one] == plus[other])])
    front, back = roots(2 * len(facets), [pairs, pairs ^ 1]).reshape(-1, 2).T
    return Sheets(front >> 1, front & 1 == 1, front == back)
