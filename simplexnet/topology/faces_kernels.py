"""Kernels of the face enumeration: a counting sort on the first vertex, then a hash and a sort a bucket."""

import numpy as np

from simplexnet._base.checks import Ints
from simplexnet._base.jit import Size, hot_kernel, inline, prefetch, scratch

GOLDEN = 0x61C8864680B583EB  # 2**64 times the golden ratio's square inverse, for Fibonacci hashing


@hot_kernel
def pack_keys(
    block: Ints, subsets: Ints, width: Size, first: int, stop: int, bits: int, buckets: Ints, keys: Ints
) -> None:
    """Sort each face's vertices, and pack those at `first:stop` into its key.

    In the first round (`first` is 1) the smallest vertex becomes the face's bucket.
    """
    face = scratch(np.int64, (width,))
    slot = 0
    for row in range(len(block)):
        for subset in range(len(subsets)):
            for i in range(len(width)):
                vertex = block[row, np.uint64(subsets[subset, i])]
                for j in range(i):
                    face[j], vertex = min(face[j], vertex), max(face[j], vertex)
                face[i] = vertex
            key = 0
            for i in range(1, len(width)):
                if first <= i < stop:
                    key = key << bits | face[i]
            keys[slot] = key
            if first == 1:
                buckets[slot] = face[0]
            slot += 1


@hot_kernel
def group_slots(buckets: Ints, ends: Ints, order: Ints) -> int:
    """Counting sort: list the slots in `order` by bucket. `ends` starts as zeros. Gives the largest size."""
    for bucket in buckets:
        ends[np.uint64(bucket)] += 1
    total = largest = 0
    for bucket in range(len(ends)):
        count = ends[bucket]
        ends[bucket] = total
        total += count
        largest = max(largest, count)
    for slot in range(len(buckets)):
        at = np.uint64(buckets[slot])
        order[np.uint64(ends[at])] = slot
        ends[at] += 1
    return largest


@inline
def _probe(table: Ints, mask: int, key: int) -> np.uint64:
    place = key * GOLDEN >> 33 & mask
    while (table[np.uint64(place)] != key) & (table[np.uint64(place)] >= 0):
        place = place + 1 & mask
    return np.uint64(place)


@inline
def _shell_sort(values: Ints, start: int, stop: int) -> None:
    gap = 1
    while gap * 16 < stop - start:
        gap = 3 * gap + 1
    while gap:
        for i in range(start + gap, stop):
            value = values[np.uint64(i)]
            j = i
            while j >= start + gap and values[np.uint64(j - gap)] > value:
                values[np.uint64(j)] = values[np.uint64(j - gap)]
                j -= gap
            values[np.uint64(j)] = value
        gap //= 3


@hot_kernel
def rank_keys(keys: Ints, ends: Ints, order: Ints, work: Ints, ranks: Ints) -> int:
    """Number the distinct (bucket, key) pairs in ascending order, and give their count.

    Each slot's number goes to `ranks`. Then `order` starts with the distinct keys, and `ends` delimits
    them by bucket. `work` is (4, a power of two at least four times the largest bucket).
    """
    table, numbers, places, distinct = work[0], work[1], work[2], work[3]
    table[:] = -1
    start = total = 0
    for bucket in range(len(ends)):
        stop = ends[bucket]
        mask = min(len(table) - 1, 1023)
        while mask < 2 * (stop - start):
            mask += mask + 1
        found = 0
        for i in range(stop - start):
            ahead = order[np.uint64(min(start + i + 24, len(order) - 1))]
            prefetch(keys, ahead)
            prefetch(ranks, ahead)
            key = keys[np.uint64(order[np.uint64(start + i)])]
            place = _probe(table, mask, key)
            distinct[np.uint64(found)] = key
            found += table[place] < 0
            table[place] = key
            places[i] = place
        _shell_sort(distinct, 0, found)
        for i in range(found):
            numbers[_probe(table, mask, distinct[i])] = total + i
        for i in range(stop - start):
            ranks[np.uint64(order[np.uint64(start + i)])] = numbers[np.uint64(places[i])]
            table[np.uint64(places[i])] = -1
        for i in range(found):
            order[np.uint64(total + i)] = distinct[i]
        total += found
        ends[bucket] = total
        start = stop
    return total


@hot_kernel
def unpack_keys(prefixes: Ints, ends: Ints, keys: Ints, bits: int, rows: Ints) -> None:
    """Write each distinct face: its bucket's prefix, then the vertices in its key."""
    known, start = prefixes.shape[1], 0
    for bucket in range(len(ends)):
        for row in range(start, ends[bucket]):
            for i in range(known):
                rows[row, i] = prefixes[bucket, i]
            key = keys[row]
            for i in range(rows.shape[1] - 1, known - 1, -1):
                rows[row, i] = key & (1 << bits) - 1
                key >>= bits
        start = ends[bucket]
