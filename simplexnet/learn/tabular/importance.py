"""How much a column, or a few columns acting together, matter to a fitted function."""

import functools
import heapq
import itertools
import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from simplexnet._base.checks import Floats

Simplex = tuple[int, ...]


def strongest(
    function: Callable[[Floats], Floats], x: Floats, other: Floats, simplices: Iterable[Simplex], top: int
) -> dict[Simplex, float]:
    """The `top` simplices with the largest share of the variance of `function`, largest first.

    A simplex's share is that of all the terms of the function's ANOVA expansion which involve every one of
    its columns: Sobol's total index for a vertex, and zero for an edge whose two effects merely add up. It
    comes from the mixed difference as those columns of the rows `x` are swapped for those of `other`. No
    simplex has more than its faces, which spares measuring most of them.
    """

    @functools.cache
    def swapped(columns: Simplex) -> Floats:
        mixed = x.copy()
        mixed[:, columns] = other[:, columns]
        return function(mixed)

    variance = swapped(()).var(axis=0).sum()
    known: dict[Simplex, float] = {(): math.inf}

    def measure(simplex: Simplex) -> None:
        if simplex not in known:
            difference = sum((-1) ** len(face) * swapped(face) for face in _faces(simplex))
            known[simplex] = np.square(difference).sum() / (len(x) * 2 ** len(simplex) * (variance or 1))

    found: dict[Simplex, float] = {}
    queue = [(-math.inf, simplex) for simplex in sorted(simplices)]
    while queue and len(found) < top:
        bound, simplex = heapq.heappop(queue)
        if simplex in known and -bound == known[simplex]:
            found[simplex] = known[simplex]
            continue
        if -bound <= min(known.get(face, math.inf) for face in _faces(simplex)):
            measure(next((face for face in _faces(simplex) if face not in known), simplex))
        tighter = known.get(simplex, min(known.get(face, math.inf) for face in _faces(simplex)))
        heapq.heappush(queue, (-tighter, simplex))
    return dict(sorted(found.items(), key=lambda item: -item[1]))


def _faces(simplex: Simplex) -> Iterator[Simplex]:
    """Every subset, from the empty one to the whole."""
    for size in range(len(simplex) + 1):
        yield from itertools.combinations(simplex, size)
