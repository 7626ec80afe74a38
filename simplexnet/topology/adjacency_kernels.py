"""Kernels that follow incidences. A slot is a place in a flattened (simplices, corners) array of facets."""

import numpy as np

from simplexnet._base.checks import Array, Ints
from simplexnet._base.jit import hot_kernel, inline, prefetch


@inline
def place_in(rows: Ints, row: int, value: int, width: int = 0) -> int:
    """The last place of `value` in a row, or -1. A constant `width` unrolls the search."""
    place = -1
    for i in range(width or rows.shape[1]):
        place = i if rows[row, i] == value else place
    return place


@inline
def _root(parents: Ints, node: int) -> int:
    while parents[np.uint64(node)] != node:
        above = parents[np.uint64(parents[np.uint64(node)])]
        parents[np.uint64(node)] = above
        node = above
    return node


@hot_kernel
def join(rows: Ints, parents: Ints) -> None:
    """Union-find: join the nodes of each row. Then `parents` gives the smallest node joined to each."""
    for row in range(len(rows)):
        root = _root(parents, rows[row, 0])
        for i in range(1, rows.shape[1]):
            other = _root(parents, rows[row, i])
            parents[np.uint64(max(root, other))] = min(root, other)
            root = min(root, other)
    for node in range(len(parents)):
        parents[node] = parents[np.uint64(parents[node])]


@hot_kernel
def tally(facets: Ints, uses: Ints) -> None:
    """Fill `uses` (facets, 2), which starts as zeros: each facet's number of slots, and their XOR.

    That finds a facet's one simplex, or the other of its two, with no list of cofaces.
    """
    corners = facets.shape[1]
    for simplex in range(len(facets)):
        for i in range(corners):
            facet = np.uint64(facets[simplex, i])
            uses[facet, 0] += 1
            uses[facet, 1] ^= simplex * corners + i


@hot_kernel
def pair(slots: Ints, uses: Ints, pairs: Ints) -> int:
    """List the two slots of each facet that has just two, and count them. `pairs` has a row to spare."""
    count = 0
    for slot in range(len(slots)):
        mate = uses[slots[slot], 1] ^ slot
        pairs[count, 0], pairs[count, 1] = slot, mate
        count += (uses[slots[slot], 0] == 2) & (slot < mate)
    return count


@hot_kernel
def collapse(facets: Ints, uses: Ints, holes: Ints, queue: Ints, tail: int, alive: Array, facet_alive: Array) -> None:
    """Remove the simplices `holes`, then each simplex together with a facet that no other has.

    `queue[:tail]` are the free facets to start from, and the queue has room for all and one more. It is
    first in, first out: an even front seldom strands a part that could have gone.
    """
    corners = facets.shape[1]
    head = 0
    opened = 0
    while opened < len(holes) or head < tail:
        if opened < len(holes):
            simplex = holes[opened]
            opened += 1
        else:
            free = queue[head]
            head += 1
            if head + 16 < tail:  # In two stages, since a facet's simplex is known only once its row has come.
                prefetch(uses, 2 * queue[head + 16])
                prefetch(facets, uses[queue[head + 8], 1])
            if uses[free, 0] != 1:
                continue
            simplex = uses[free, 1] // corners
            facet_alive[free] = False
        alive[simplex] = False
        for i in range(corners):
            facet = np.uint64(facets[np.uint64(simplex), i])
            uses[facet, 0] -= 1
            uses[facet, 1] ^= simplex * corners + i
            queue[tail] = facet
            tail += uses[facet, 0] == 1
