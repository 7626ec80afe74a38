"""Gather the entries of the grids into one list a bin, the likeliest first.

An entry is one int64: a cell in the high half, and in the low half a bit for each part of the bin that the cell meets.
So a query passes over most of a list without reading a chart.
"""

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import hot_kernel, inline, scratch
from simplexnet._base.simd import bit_count

PARTS = 32
ALL_PARTS = (1 << PARTS) - 1
# Until its list is sorted, an entry has a rank above these bits of its cell.
CELL_BITS = 27
# A list is sorted in runs, which keeps a long one linear in time, by comparing several entries at once.
RUN, LANES = 128, 8
ROOM = RUN + LANES


@inline
def rank_cell(entries: Ints, start: int, stop: int, parts: int) -> None:
    """Rank one cell's entries by their share of its `parts`: from -16 for all to 15, two steps an octave."""
    each = 1 / parts
    for slot in range(np.uint64(start), np.uint64(stop)):
        share = np.float64(bit_count(entries[slot] & ALL_PARTS) * each)
        entries[slot] |= (min(2 * 1023 - int(share.view(np.int64) >> 51), 31) - 16) << PARTS + CELL_BITS


@hot_kernel
def divide_shares(members: Array, counts: Array, shares: Array, sums: Array) -> None:
    """Spread each cell's share over the `counts` entries that its memberships became. `sums` (k, 2) is zero."""
    for i in range(len(members)):
        sums[members[i], 0] += 1
        sums[members[i], 1] += counts[i]
    for cell in range(len(shares)):
        if sums[cell, 1] > 0:
            shares[cell] *= sums[cell, 0] / sums[cell, 1]


@hot_kernel
def count_entries(bins: Array, counts: Array) -> None:
    """Add each entry to its bin's count."""
    for i in range(len(bins)):
        counts[np.uint32(bins[i])] += 1


@hot_kernel
def place_entries(bins: Array, entries: Ints, cursors: Array, lists: Ints) -> None:
    """Put each entry at its bin's cursor."""
    for i in range(len(bins)):
        number = np.uint32(bins[i])
        lists[np.uint32(cursors[number])] = entries[i]
        cursors[number] += 1


@hot_kernel
def rank_lists(starts: Array, entries: Ints) -> None:
    """Put the likeliest cells first in each list, and strip the ranks."""
    keys, places, run = scratch(np.int32, ROOM), scratch(np.uint32, RUN), scratch(np.int64, RUN)
    for b in range(len(starts) - 1):
        first, stop = np.uint64(starts[b]), np.uint64(starts[b + 1])
        while stop > first + np.uint64(1):
            count = min(stop - first, np.uint64(RUN))
            for i in range(count):
                run[i] = entries[first + i]
                keys[i] = run[i] >> PARTS
            for lane in range(np.uint64(LANES)):
                keys[count + lane] = 2**31 - 1
            for i in range(count):  # An entry's place is the number below it. Counting has no branch to mispredict.
                key, below = keys[i], np.int32(0)
                for group in range((np.int64(count) + LANES - 1) // LANES):
                    for lane in range(LANES):
                        below = np.int32(below + (keys[np.uint64(group * LANES + lane)] < key))
                places[i] = below
            for i in range(count):
                entries[first + places[i]] = run[i]
            first += count
    for i in range(starts[0], starts[-1]):
        entries[np.uint64(i)] &= (1 << PARTS + CELL_BITS) - 1


@hot_kernel
def sum_shares(entries: Ints, firsts: Array, lengths: Array, shares: Array, sums: Floats) -> None:
    """Add up the shares of the cells in each of some lists."""
    for i in range(len(firsts)):
        total = 0.0
        for slot in range(firsts[i], firsts[i] + lengths[i]):
            total += shares[entries[slot] >> PARTS]
        sums[i] = total


@hot_kernel
def link(entries: Ints, firsts: Array, lengths: Array, first_node: int, taken: Array) -> int:
    """Move the cells of some lists to `taken`, leave a link for each, and close the gaps. Returns the new length."""
    moved = 0
    for i in range(len(firsts)):
        for slot in range(lengths[i]):
            taken[np.uint64(moved + slot)] = entries[np.uint64(firsts[i] + slot)] >> PARTS
        entries[firsts[i] - moved + i] = ~(first_node + i) << PARTS | ALL_PARTS
        moved += lengths[i]
        for slot in range(firsts[i] + lengths[i], firsts[i + 1] if i + 1 < len(firsts) else len(entries)):
            entries[np.uint64(slot - moved + i + 1)] = entries[np.uint64(slot)]
    return len(entries) - moved + len(firsts)
