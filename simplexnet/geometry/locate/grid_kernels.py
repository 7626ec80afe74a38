"""List the cells that meet each bin of a set of oriented grids.

A node is one grid, as one row. A point x falls in the bin `first + strides . clip(axes (x - origin), 0, last)`:

    origin (D) | axes, each divided by its bin width (D, D) | last bin of each axis (D) | strides (D) | first
"""

import math

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import Size, hot_kernel, inline, scratch
from simplexnet.geometry.chart_kernels import differentiate, dot

# While a list is sorted, each entry holds a cell in its low bits and its rank above them.
CELL_BITS = 27
# A list is sorted in runs, which keeps a long one linear in time, by comparing several entries at once.
RUN, LANES = 128, 8
ROOM = RUN + LANES


@inline
def coordinate(nodes: Floats, node: int, axis: int, x: Floats, row: int, space: Size) -> float:
    """`x[row]` along one axis of a node, in bins."""
    ambient = len(space)
    total = nodes[node, ambient * (axis + 1)] * (x[row, 0] - nodes[node, 0])
    for a in range(1, ambient):
        total += nodes[node, ambient * (axis + 1) + a] * (x[row, a] - nodes[node, a])
    return total


@inline
def clipped(nodes: Floats, node: int, axis: int, position: float, space: Size) -> int:
    """The bin nearest to `position` along one axis. NaN gives the first."""
    last = nodes[node, len(space) * (len(space) + 1) + axis]
    position = position if position > 0 else 0.0
    return int(position if position < last else last)


@inline
def stride(nodes: Floats, node: int, axis: int, space: Size) -> int:
    """The step in bin number along an axis; one past the last axis, the node's first bin."""
    return int(nodes[node, len(space) * (len(space) + 2) + axis])


@inline
def _span(
    nodes: Floats, node: int, axis: int, points: Floats, cells: Ints, cell: int, corners: Size, space: Size
) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for corner in range(len(corners)):
        position = coordinate(nodes, node, axis, points, cells[cell, corner], space)
        low, high = min(low, position), max(high, position)
    return low, high


@hot_kernel
def widen_spans(
    nodes: Floats,
    owners: Array,
    members: Array,
    points: Floats,
    cells: Ints,
    spans: Floats,
    corners: Size,
    space: Size,
) -> None:
    """Widen `spans` (nodes, 2, D) to hold each member cell, along the axes of the node that owns it."""
    for i in range(len(members)):
        node = owners[i]
        for axis in range(len(space)):
            low, high = _span(nodes, node, axis, points, cells, members[i], corners, space)
            if low < spans[node, 0, axis]:
                spans[node, 0, axis] = low
            if high > spans[node, 1, axis]:
                spans[node, 1, axis] = high


@inline
def _half_spaces(
    charts: Floats,
    cell: int,
    nodes: Floats,
    node: int,
    widths: Floats,
    pad: float,
    planes: Floats,
    corners: Size,
    space: Size,
) -> None:
    """The cell, grown by `pad`, as affine functions of a bin's index, (2D + 1 - d, D + 1).

    Each is the share of the bin on the inner side of one facet: at most 0 for none, at least 1 for all.
    """
    dim, ambient = len(corners) - 1, len(space)
    normals = scratch(np.float64, (space + space + corners, space))
    differentiate(charts, cell, normals, corners, space)
    for i in range(dim, ambient):
        for axis in range(ambient):
            normals[2 * i + 1 - dim, axis] = charts[cell, ambient * (i + 1) + axis]
            normals[2 * i + 2 - dim, axis] = -charts[cell, ambient * (i + 1) + axis]
    for k in range(2 * ambient + 1 - dim):
        highest = 1.0 if k == 0 else 0.0
        if dim < ambient:
            highest += pad * math.sqrt(dot(normals, k, normals, k, space))
        swing = 0.0
        for axis in range(ambient):
            slope = 0.0
            for a in range(ambient):
                slope += normals[k, a] * nodes[node, ambient * (axis + 1) + a]
            planes[k, axis] = slope = slope * widths[node, axis] ** 2
            swing += abs(slope)
            highest += max(slope, 0.0) + normals[k, axis] * (nodes[node, axis] - charts[cell, axis])
        planes[k, ambient] = highest
        scale = 1 / swing
        for axis in range(ambient + 1):
            planes[k, axis] *= scale


@inline
def _narrow(start: int, stop: int, share: float, slope: float) -> tuple[int, int]:
    """Cut a run of bins to about those where `share + slope * bin` is positive."""
    if slope == 0:
        return start, (stop if share > 0 else start)
    crossing = int(min(max(-share / slope, start), stop))
    return (crossing, stop) if slope > 0 else (start, min(crossing + 1, stop))


@inline
def _rank(chance: float) -> int:
    """From -16 for a chance of 1 to 15 for the least, two steps an octave, read off the float's bits."""
    return min(2 * 1023 - int(np.float64(chance).view(np.int64) >> 51), 31) - 16


@hot_kernel
def rasterise(
    nodes: Floats, widths: Floats, owners: Array, members: Array, points: Floats, cells: Ints, charts: Floats,
    pad: float, pairs: Array, counts: Array, corners: Size, space: Size,
) -> int:  # fmt: skip
    """Write a (bin, ranked cell) pair for every bin of its owner that a member cell comes within `pad` of.

    Returns the number of pairs, which `counts` gives by member. Those beyond the room in `pairs` are dropped.
    """
    ambient, inner = len(space), len(space) - 1
    facets = 2 * ambient + 2 - len(corners)
    planes = scratch(np.float64, (space + space + corners, space + space))
    shares = scratch(np.float64, (space + space + corners,))
    first = scratch(np.int64, (space,))
    last = scratch(np.int64, (space,))
    index = scratch(np.int64, (space,))
    total = 0
    for i in range(len(members)):
        node, cell, before = owners[i], members[i], total
        runs = 1
        for axis in range(ambient):
            low, high = _span(nodes, node, axis, points, cells, cell, corners, space)
            margin = pad / widths[node, axis]
            index[axis] = first[axis] = clipped(nodes, node, axis, low - margin, space)
            last[axis] = clipped(nodes, node, axis, high + margin, space)
            runs *= last[axis] - first[axis] + 1 if axis < inner else 1
        rarity = 1 / (runs * (last[inner] - first[inner] + 1))  # A small cell is likelier, bin for bin.
        _half_spaces(charts, cell, nodes, node, widths, pad, planes, corners, space)
        for _ in range(runs):
            base = stride(nodes, node, ambient, space)
            for axis in range(inner):
                base += index[axis] * stride(nodes, node, axis, space)
            for k in range(facets):
                shares[k] = planes[k, ambient]
                for axis in range(inner):
                    shares[k] += planes[k, axis] * index[axis]
            start, stop = first[inner], last[inner] + 1
            if stop - start > 6:
                for k in range(facets):
                    start, stop = _narrow(start, stop, shares[k], planes[k, inner])
            for step in range(start, stop):
                covered = 1.0
                for k in range(facets):
                    share = min(max(shares[k] + planes[k, inner] * step, 0.0), 1.0)
                    covered *= share * share * (3 - 2 * share)  # A plane cuts little from a bin's corner.
                slot = min(total, len(pairs) - 1)
                pairs[slot, 0] = base + step
                pairs[slot, 1] = _rank(covered * rarity) << CELL_BITS | cell
                total += covered > 0
            carry = True
            for axis in range(inner - 1, -1, -1):
                index[axis] += carry
                carry = index[axis] > last[axis]
                index[axis] = first[axis] if carry else index[axis]
        counts[i] = total - before
    return total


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
def count_pairs(pairs: Array, counts: Array) -> None:
    """Add each pair to its bin's count."""
    for i in range(len(pairs)):
        counts[np.uint32(pairs[i, 0])] += 1


@hot_kernel
def place_pairs(pairs: Array, cursors: Array, entries: Array) -> None:
    """Put each pair's cell at its bin's cursor."""
    for i in range(len(pairs)):
        number = np.uint32(pairs[i, 0])
        entries[np.uint32(cursors[number])] = pairs[i, 1]
        cursors[number] += 1


@hot_kernel
def rank_lists(starts: Array, entries: Array) -> None:
    """Put the likeliest cells first in each list, and strip the ranks."""
    ranked = scratch(np.int32, ROOM)
    for b in range(len(starts) - 1):
        first, stop = starts[b], starts[b + 1]
        while stop - first > 1:
            count = min(stop - first, RUN)
            for i in range(count):
                ranked[i] = entries[np.uint64(first + i)]
            for lane in range(LANES):
                ranked[np.uint64(count + lane)] = 2**31 - 1
            for i in range(count):  # An entry's place is the number below it. Counting has no branch to mispredict.
                entry, below = ranked[i], np.int32(0)
                for group in range((count + LANES - 1) // LANES):
                    for lane in range(LANES):
                        below = np.int32(below + (ranked[np.uint64(group * LANES + lane)] < entry))
                entries[np.uint64(first + below)] = entry
            first += count
    for i in range(starts[0], starts[-1]):
        entries[np.uint64(i)] &= (1 << CELL_BITS) - 1
