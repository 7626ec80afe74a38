"""The matching that shrinks a chain complex to a few critical simplices."""

import numpy as np

from simplexnet._base.checks import Array, Ints
from simplexnet._base.jit import kernel


@kernel
def match_facets(facets: Ints, starts: Ints, cofaces: Ints, free: Array, pairs: Ints, critical: Ints) -> tuple:
    """Pair each `free` facet with a simplex that has no other free facet left, or else call it critical.

    `facets` is (simplices, corners), and `cofaces[starts[f] : starts[f + 1]]` are the simplices on facet f.
    Fills `pairs` with (facet, simplex) rows and `critical` with facets, and returns how many of each.
    """
    left = np.zeros(len(facets), np.int64)
    queue = np.empty(len(facets), np.int64)  # Breadth first: that leaves the fewest critical simplices.
    head = tail = n_pairs = n_critical = next_free = 0
    for simplex in range(len(facets)):
        for corner in range(facets.shape[1]):
            left[simplex] += free[facets[simplex, corner]]
        if left[simplex] == 1:
            queue[tail] = simplex
            tail += 1
    while next_free < len(free):
        facet = next_free
        if head < tail:
            simplex = queue[head]
            head += 1
            if left[simplex] == 0:
                continue
            for corner in range(facets.shape[1]):
                if free[facets[simplex, corner]]:
                    facet = facets[simplex, corner]
            pairs[n_pairs, 0], pairs[n_pairs, 1] = facet, simplex
            n_pairs += 1
        elif free[facet]:
            critical[n_critical] = facet
            n_critical += 1
        else:
            next_free += 1
            continue
        free[facet] = False
        for slot in range(starts[facet], starts[facet + 1]):
            left[cofaces[slot]] -= 1
            if left[cofaces[slot]] == 1:
                queue[tail] = cofaces[slot]
                tail += 1
    return n_pairs, n_critical
