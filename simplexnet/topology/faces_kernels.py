"""Kernels of the face enumeration: a counting sort on the first vertex, then a hash and a sort a bucket.

A slot is one face of one simplex. Only `arrive` sees all slots at once; the others run on blocks, side by side.
"""

import numpy as np

from simplexnet._base.checks import Array, Ints
from simplexnet._base.jit import Size, hot_kernel, inline, scratch

GOLDEN = 0x61C8864680B583EB  # 2**64 times the golden ratio's square inverse, for Fibonacci hashing


@hot_kernel
def least_vertices(block: Ints, subsets: Ints, width: Size, buckets: Ints) -> None:
    """Each face's smallest vertex, which is its first bucket."""
    for row in range(len(block)):
        for subset in range(len(subsets)):
            least = block[row, np.uint64(subsets[subset, 0])]
            for i in range(1, len(width)):
                least = min(least, block[row, np.uint64(subsets[subset, i])])
            buckets[row, subset] = least


@hot_kernel
def arrive(buckets: Ints, counts: Array, places: Array) -> None:
    """Give each slot its place within its bucket. `counts` starts as zeros."""
    for slot in range(len(buckets)):
        bucket = np.uint64(buckets[slot])
        places[slot] = count = counts[bucket]
        counts[bucket] = count + 1


@hot_kernel
def pack_keys(
    block: Ints, subsets: Ints, width: Size, first: int, stop: int, bits: int, starts: Array, buckets: Ints,
    places: Array, keys: Ints,
) -> None:  # fmt: skip
    """Sort each face's vertices, and pack those at `first:stop` into its place in `keys`, which is made absolute."""
    face = scratch(np.int64, (width,))
    for row in range(len(block)):
        for subset in range(len(subsets)):
            places[row, subset] += starts[np.uint64(buckets[row, subset])]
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
            keys[np.uint32(places[row, subset])] = key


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
def rank_keys(keys: Ints, starts: Array, work: Ints, ranks: Array, counts: Array) -> None:
    """Rank each key among the distinct ones of its bucket, count those, and leave them sorted at the bucket's start.

    `work` is (3, a power of two at least four times the largest bucket).
    """
    table, numbers, places = work[0], work[1], work[2]
    table[:] = -1
    for bucket in range(len(counts)):
        start, count = np.int64(starts[bucket]), np.int64(starts[bucket + 1] - starts[bucket])
        mask = min(len(table) - 1, 1023)
        while mask < 2 * count:
            mask += mask + 1
        end = start
        for i in range(count):
            key = keys[np.uint64(start + i)]
            places[i] = place = _probe(table, mask, key)
            keys[np.uint64(end)] = key
            end += table[place] < 0
            table[place] = key
        _shell_sort(keys, start, end)
        for i in range(end - start):
            numbers[_probe(table, mask, keys[np.uint64(start + i)])] = i
        for i in range(count):
            ranks[np.uint64(start + i)] = numbers[np.uint64(places[i])]
            table[np.uint64(places[i])] = -1
        counts[bucket] = end - start


@hot_kernel
def unpack_keys(prefixes: Ints, starts: Array, firsts: Array, keys: Ints, bits: int, width: Size, rows: Ints) -> None:
    """Write each distinct face, from row `firsts[bucket]` on: its bucket's prefix, then the vertices in its key."""
    for bucket in range(len(prefixes)):
        for i in range(firsts[bucket + 1] - firsts[bucket]):
            row, key = np.uint64(firsts[bucket] + i), keys[np.uint64(starts[bucket] + i)]
            for column in range(len(width) - 1, -1, -1):
                rows[row, column] = prefixes[bucket, column] if column < prefixes.shape[1] else key & (1 << bits) - 1
                key >>= bits


@hot_kernel
def number_slots(places: Array, firsts: Array, ranks: Array, buckets: Ints) -> None:
    """Replace each slot's bucket by the row of its face."""
    for slot in range(len(buckets)):
        buckets[slot] = firsts[np.uint64(buckets[slot])] + ranks[np.uint32(places[slot])]
