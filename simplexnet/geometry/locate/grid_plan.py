"""How fine a mesh's grids are: the trade between the time of a query and the time and memory of the index.

Finer bins list fewer cells, so a query tests fewer. But each cell is then listed in more bins, which costs time to
build and, once the index outgrows the cache, time to read. The figures here were tuned on the `maps` benchmark.
"""

import math
from typing import NamedTuple

from simplexnet.topology.complex import Complex

# The budget of entries a cell, which keeps the whole index of a planar or spatial mesh under 400 bytes a cell.
PLANAR_ENTRIES, SPATIAL_ENTRIES = 36, 26
# A small mesh may take this many entries in all, though no more than `MOST_SPARE` times its budget.
FREE_ENTRIES, MOST_SPARE = 1 << 17, 4
# Beyond this many cells the grids get coarser unless `thorough`, or building them would outweigh millions of queries.
LARGE = 300_000
# The index of a planar mesh of up to so many cells fits the second and the third level of a usual cache.
IN_NEAR_CACHE, IN_FAR_CACHE = 1 << 15, 1 << 17


class Plan(NamedTuple):
    """The aims of the builder."""

    budget: int  # of entries, where two bins count as one
    root_bins: float  # for each cell
    nested_bins: float  # for each cell of a crowded bin
    entries: float  # the most bins of the root that a typical cell may be listed in
    long_list: float  # a bin with more cells is crowded,
    traffic: float  # if queries worth this many cells meet it


def plan(K: Complex, thorough: bool) -> Plan:
    """The plan for the cells of `K`."""
    count = len(K.cells)
    doubling = 2.0 ** max(K.dim - 3, 0)  # Each further dimension about doubles the bins that a cell meets.
    coarsening = 1.0 if thorough else max(1.0, count / LARGE)
    budget = count * (PLANAR_ENTRIES if K.ambient_dim <= 2 else SPATIAL_ENTRIES * doubling)
    spare = min(max(FREE_ENTRIES / budget, 1), MOST_SPARE)
    # Some three times the cells round one vertex, which no finer grid can part.
    long_list = 3 * math.factorial(K.dim + 1) + 6.0
    return Plan(
        budget=int(budget * spare),
        root_bins=_root_bins(K, coarsening) * spare,
        nested_bins=max(1.5 / coarsening, 1.0 if K.dim < K.ambient_dim else 0.5),
        entries=(16.0 if K.dim <= 2 else 19 * doubling) * spare**0.7,  # Entries grow more slowly than bins.
        long_list=long_list * min(coarsening, 2),
        traffic=min(coarsening**3, 16),
    )


def _root_bins(K: Complex, coarsening: float) -> float:
    """The bins of the root grid for each cell."""
    if K.dim < K.ambient_dim:
        return max(24 / coarsening, 6.0)  # Most of a surface's are empty.
    if K.dim <= 2:  # With eight, the first candidate nearly always answers. That pays while it is in the cache.
        return 8.0 if len(K.cells) < IN_NEAR_CACHE else 4.0 if len(K.cells) < IN_FAR_CACHE else max(2 / coarsening, 0.6)
    return max(8 / coarsening, 0.5)
