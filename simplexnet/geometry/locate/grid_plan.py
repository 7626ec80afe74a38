"""How fine a mesh's grids are: the trade between the time of a query and the time and memory of the index."""

import math
from typing import NamedTuple

from simplexnet.topology.complex import Complex

# The budget of int32 words a cell, which keeps the whole index of a planar or spatial mesh under 400 bytes a cell.
PLANAR_WORDS, SPATIAL_WORDS = 72, 50
# A small mesh may take this many words in all, though no more than `MOST_SPARE` times its budget.
FREE_WORDS, MOST_SPARE = 1 << 18, 6
# Beyond this many cells the grids get coarser unless `thorough`, or building them would outweigh millions of queries.
LARGE = 300_000


class Plan(NamedTuple):
    """The aims of the builder."""

    words: int  # that the grids may take
    root_bins: float  # for each cell
    nested_bins: float  # for each cell of a crowded bin
    entries: float  # for a typical cell, in the root
    long_list: float  # a bin with more cells is crowded,
    traffic: float  # if queries worth this many cells meet it


def plan(K: Complex, thorough: bool) -> Plan:
    """The plan for the cells of `K`."""
    count, doubling = len(K.cells), 2.0 ** max(K.dim - 3, 0)
    thrift = 1.0 if thorough else max(1.0, count / LARGE)
    words = count * (PLANAR_WORDS if K.ambient_dim <= 2 else SPATIAL_WORDS * doubling)
    spare = min(max(FREE_WORDS / words, 1), MOST_SPARE)
    if K.dim < K.ambient_dim:
        bins = max(24 / thrift, 6.0)  # Most of a surface's are empty.
    elif K.dim <= 2:
        bins = 10.0 if count < 1 << 15 else 4.0 if count < 1 << 17 else 1.5
    else:
        bins = min(max(400 / thrift**2, 0.6), 12.0)
    # About twice the cells round one vertex, which no finer grid can part.
    long_list = 2 * math.factorial(K.dim + 1) + 4.0
    entries = 10.0 if K.dim <= 2 else 24 * doubling
    if thrift == 1 and (K.dim > 2 or count < 1 << 17):  # Here a shorter search is worth a longer build.
        long_list, entries = 0.65 * long_list, entries * (1.3 if K.dim > 2 else 2)
    least_bins, most_traffic = (1.5, 16) if K.dim < K.ambient_dim else (0.4, 40)  # A surface gains only by nesting.
    nested_bins, traffic = max(2 / thrift, least_bins), min(thrift**3, most_traffic)
    return Plan(int(words * spare), bins * spare, nested_bins, entries * spare**0.7, long_list, traffic)
