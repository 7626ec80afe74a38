"""List the cells that meet each bin of a set of oriented grids.

A node is one grid, as one row. A point x falls in the bin `first + strides . clip(axes (x - origin), 0, last)`:

    origin (D) | axes, each divided by its bin width (D, D) | last bin of each axis (D) | strides (D) | first

A bin is halved five times, along each axis in turn, into the 32 parts that the entries of its list have a bit for.
"""

import math

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import Size, hot_kernel, inline, scratch, size
from simplexnet._base.simd import above, bit_count, load, multiply_add, splat, store
from simplexnet.geometry.chart_kernels import differentiate, dot
from simplexnet.geometry.locate.list_kernels import ALL_PARTS, PARTS, rank_cell

HALVINGS = PARTS.bit_length() - 1
PART_SIZE = size(PARTS)
MARGIN = 1e-5  # of a bin, for the rounding of float32


@inline
def _halvings(axis: int, space: Size) -> int:
    """How often a bin is halved along an axis."""
    return (HALVINGS + len(space) - 1 - axis) // len(space)


@inline
def _shift(axis: int, space: Size) -> int:
    """The first of an axis's bits in the number of a part."""
    return axis * (HALVINGS // len(space)) + min(axis, HALVINGS % len(space))


@inline
def _coordinate(nodes: Floats, node: int, axis: int, x: Floats, row: int, space: Size) -> float:
    """`x[row]` along one axis of a node, in bins."""
    ambient = len(space)
    total = nodes[node, ambient * (axis + 1)] * (x[row, 0] - nodes[node, 0])
    for a in range(1, ambient):
        total += nodes[node, ambient * (axis + 1) + a] * (x[row, a] - nodes[node, a])
    return total


@inline
def _slab(nodes: Floats, node: int, axis: int, position: float, space: Size) -> np.int32:
    """The slab of parts nearest to `position` along one axis. NaN gives the first."""
    last = nodes[node, len(space) * (len(space) + 1) + axis] + 0.99
    position = position if position > 0 else 0.0
    return np.int32((position if position < last else last) * (1 << _halvings(axis, space)))


@inline
def _stride(nodes: Floats, node: int, axis: int, space: Size) -> np.int32:
    """The step in bin number along an axis; one past the last axis, the node's first bin."""
    return np.int32(nodes[node, len(space) * (len(space) + 2) + axis])


@inline
def place(nodes: Floats, node: int, x: Floats, row: int, space: Size) -> tuple[np.int32, np.int32]:
    """The bin of a node that `x[row]` falls in, and the part of that."""
    number, part = _stride(nodes, node, len(space), space), np.int32(0)
    for axis in range(len(space)):
        slab = _slab(nodes, node, axis, _coordinate(nodes, node, axis, x, row, space), space)
        halvings = _halvings(axis, space)
        number = np.int32(number + (slab >> halvings) * _stride(nodes, node, axis, space))
        part = np.int32(part | (slab & (1 << halvings) - 1) << _shift(axis, space))
    return number, part


@inline
def _span(
    nodes: Floats, node: int, axis: int, points: Floats, cells: Ints, cell: int, corners: Size, space: Size
) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for corner in range(len(corners)):
        position = _coordinate(nodes, node, axis, points, cells[cell, corner], space)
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
        scale = 1 / (swing + 1e-300)  # A vertex has no facet to slope.
        for axis in range(ambient + 1):
            planes[k, axis] *= scale


@inline
def _narrow(start: int, stop: int, shares: Floats, reaches: Floats, facets: int) -> tuple[int, int]:
    """Cut a run of bins to those where every share is positive. In `reaches[k]` bins, share k falls by 1."""
    first, last = float(start), float(stop)
    for k in range(facets):
        crossing = (shares[k] + MARGIN) * reaches[k] + 1
        first = crossing if (reaches[k] < 0) & (crossing > first) else first
        last = crossing if (reaches[k] > 0) & (crossing < last) else last
    return int(min(first, stop)), int(max(last, start))


@inline
def _part_tables(offsets: Array, before: Ints, space: Size) -> None:
    """Along each axis: where each part starts in its bin, and the parts that are in the first 0, 1, 2, ... slabs."""
    for axis in range(len(space)):
        slabs = 1 << _halvings(axis, space)
        for count in range(slabs + 1):
            before[axis, count] = 0
        for part in range(PARTS):
            slab = part >> _shift(axis, space) & slabs - 1
            offsets[axis, part] = slab / slabs
            for count in range(slab + 1, slabs + 1):
                before[axis, count] |= 1 << part


@inline
def _drops(planes: Floats, facets: int, offsets: Array, drops: Array, space: Size) -> None:
    """For each of `_half_spaces`, its highest value in each part less its highest in the whole bin."""
    for k in range(facets):
        top = 0.0
        for axis in range(len(space)):
            top += max(planes[k, axis], 0.0) * (1 - 1 / (1 << _halvings(axis, space)))
        drop = splat(np.float32(MARGIN - top))
        for axis in range(len(space)):
            drop = multiply_add(splat(np.float32(planes[k, axis])), load(offsets, axis * PARTS), drop)
        store(drops, k * PARTS, drop)


@inline
def _between(before: Array, axis: int, index: int, low: Ints, high: Ints, space: Size) -> int:
    """The parts of the bins at `index` along an axis that lie in the slabs from `low` to `high`."""
    first, count = index << _halvings(axis, space), 1 << _halvings(axis, space)
    start, stop = max(low[axis] - first, 0), min(high[axis] + 1 - first, count)
    return before[axis, np.uint64(stop)] & ~before[axis, np.uint64(start)]


@hot_kernel
def rasterise(
    nodes: Floats, widths: Floats, owners: Array, members: Array, points: Floats, cells: Ints, charts: Floats,
    pad: float, bins: Array, entries: Ints, counts: Array, corners: Size, space: Size,
) -> int:  # fmt: skip
    """Write an entry, and its bin, for every bin of its owner that a member cell comes within `pad` of.

    Returns the number of entries, which `counts` gives by member. Those beyond the room in `entries` are dropped.
    """
    ambient, inner = len(space), len(space) - 1
    facets = 2 * ambient + 2 - len(corners)
    planes = scratch(np.float64, (space + space + corners, space + space))
    drops = scratch(np.float32, (space + space + corners, PART_SIZE))
    shares = scratch(np.float64, (space + space + corners,))
    low, high, index = scratch(np.int64, (space,)), scratch(np.int64, (space,)), scratch(np.int64, (space,))
    reaches = scratch(np.float64, (space + space + corners,))
    offsets, before = scratch(np.float32, (space, PART_SIZE)), scratch(np.int64, (space, PART_SIZE + space))
    _part_tables(offsets, before, space)
    total = 0
    for i in range(len(members)):
        node, cell, earlier, covered = owners[i], members[i], total, 0
        runs = 1
        for axis in range(ambient):
            least, most = _span(nodes, node, axis, points, cells, cell, corners, space)
            margin, halvings = pad / widths[node, axis], _halvings(axis, space)
            low[axis] = _slab(nodes, node, axis, least - margin, space)
            high[axis] = _slab(nodes, node, axis, most + margin, space)
            index[axis] = low[axis] >> halvings
            runs *= (high[axis] >> halvings) - index[axis] + 1 if axis < inner else 1
        _half_spaces(charts, cell, nodes, node, widths, pad, planes, corners, space)
        _drops(planes, facets, offsets, drops, space)
        for k in range(facets):
            reaches[k] = -1 / (planes[k, inner] + 1e-30)
        for _ in range(runs):
            base, boxed = np.int64(_stride(nodes, node, ambient, space)), ALL_PARTS
            for axis in range(inner):
                base += index[axis] * _stride(nodes, node, axis, space)
                boxed &= _between(before, axis, index[axis], low, high, space)
            for k in range(facets):
                shares[k] = planes[k, ambient]
                for axis in range(inner):
                    shares[k] += planes[k, axis] * index[axis]
            start, stop = low[inner] >> _halvings(inner, space), (high[inner] >> _halvings(inner, space)) + 1
            if stop - start > 3:
                start, stop = _narrow(start, stop, shares, reaches, facets)
            for step in range(start, stop):
                parts = np.uint32(ALL_PARTS)
                for k in range(facets):
                    parts = np.uint32(parts & above(load(drops, k * PARTS), -shares[k] - planes[k, inner] * step))
                met = np.int64(parts) & boxed & _between(before, inner, step, low, high, space)
                slot = np.uint64(min(total, len(entries) - 1))
                bins[slot], entries[slot] = base + step, np.int64(cell) << PARTS | met
                total += met != 0
                covered += bit_count(met)
            carry = True
            for axis in range(inner - 1, -1, -1):
                index[axis] += carry
                carry = index[axis] > high[axis] >> _halvings(axis, space)
                index[axis] = low[axis] >> _halvings(axis, space) if carry else index[axis]
        counts[i] = total - earlier
        rank_cell(entries, earlier, min(total, len(entries)), covered)
    return total
