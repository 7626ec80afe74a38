"""How fine a mesh's grids are: the trade between the time of a query and the time and memory of the index.

Finer bins list fewer cells, so a query tests fewer. But each cell is then listed in more bins, which costs time to
build and, once the index outgrows the cache, time to read. The figures here were tuned on the `maps` benchmark.
"""

import math
from typing import NamedTuple

from simplexnet.topology.complex import Complex

# The budget of int32 words a cell, which keeps the whole index of a planar or spatial mesh under 400 bytes a cell.
PLANAR_WORDS, SPATIAL_WORDS = 72, 50
# A small mesh may take this many words in all, though no more than `MOST_SPARE` times its budget.
FREE_WORDS, MOST_SPARE = 1 << 18, 6
# Beyond this many cells the grids get coarser unless `thorough`, or building them would outweigh millions of queries.
LARGE = 300_000
# The index of a mesh of up to so many cells fits the second and the third level of a usual cache.
IN_NEAR_CACHE, IN_FAR_CACHE = 1 << 15, 1 << 17


class Plan(NamedTuple):
    """The aims of the builder."""

    words: int  # that the grids may take
    root_bins: float  # for each cell
    nested_bins: float  # for each cell of a crowded bin
    entries: float  # the most bins of the root that a typical cell may be listed in
    long_list: float  # a bin with more cells is crowded,
    traffic: float  # if queries worth this many cells meet it


def plan(K: Complex, thorough: bool) -> Plan:
    """The plan for the cells of `K`."""
    count, embedded = len(K.cells), K.dim < K.ambient_dim
    doubling = 2.0 ** max(K.dim - 3, 0)  # Each further dimension about doubles the bins that a cell meets.
    coarsening = 1.0 if thorough else max(1.0, count / LARGE)
    words = count * (PLANAR_WORDS if K.ambient_dim <= 2 else SPATIAL_WORDS * doubling)
    spare = min(max(FREE_WORDS / words, 1), MOST_SPARE)
    # About twice the cells round one vertex, which no finer grid can part.
    long_list = 2 * math.factorial(K.dim + 1) + 4.0
    # A triangle meets about 10 bins, and a tetrahedron about 24, where bins are as large as cells.
    entries = 10.0 if K.dim <= 2 else 24 * doubling
    if coarsening == 1 and (K.dim > 2 or count < IN_FAR_CACHE):  # Here a shorter search is worth a longer build.
        long_list, entries = 0.65 * long_list, entries * (1.3 if K.dim > 2 else 2)
    # A surface fills few bins of its root and gains only by nesting, so its nested grids are coarsened less.
    least_nested, most_traffic = (1.5, 16) if embedded else (0.4, 40)
    return Plan(
        words=int(words * spare),
        root_bins=_root_bins(K, coarsening) * spare,
        nested_bins=max(2 / coarsening, least_nested),
        entries=entries * spare**0.7,  # Entries grow more slowly than bins.
        long_list=long_list,
        traffic=min(coarsening**3, most_traffic),
    )


def _root_bins(K: Complex, coarsening: float) -> float:
    """The bins of the root grid for each cell."""
    if K.dim < K.ambient_dim:
        return max(24 / coarsening, 6.0)  # Most of a surface's are empty.
    if K.dim <= 2:  # With ten, the first candidate nearly always answers. That pays while it is in the cache.
        return 10.0 if len(K.cells) < IN_NEAR_CACHE else 4.0 if len(K.cells) < IN_FAR_CACHE else 1.5
    return min(max(400 / coarsening**2, 0.6), 12.0)  # twelve up to 1.7 million cells, and then quickly fewer
