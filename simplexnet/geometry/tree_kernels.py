"""Build and walk the tree of bounding boxes.

`boxes[node]` is (2D, FAN): the lower, then the upper corners of its children, with empty slots at
+-infinity. `children[node]` has a node, or ~cell. The root is node 0.
"""

import math

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import Size, hot_kernel, inline, scratch
from simplexnet.geometry.chart_kernels import dot, squared_gap, weigh

FAN = 8
STACK = 256  # enough for the siblings that wait at each level of the tree, or of the faces of a cell


@inline
def _partition(centres: Floats, order: Array, start: int, stop: int, nth: int, axis: int) -> None:
    """Hoare's selection: move the `nth` smallest row along `axis` to its place, the smaller ones before it."""
    low, high = start, stop - 1
    while low < high:
        a, b, c = centres[low, axis], centres[nth, axis], centres[high, axis]
        pivot = max(min(a, b), min(max(a, b), c))
        i, j = low, high
        while i <= j:
            while centres[i, axis] < pivot:
                i += 1
            while centres[j, axis] > pivot:
                j -= 1
            if i <= j:
                order[i], order[j] = order[j], order[i]
                for column in range(centres.shape[1]):
                    centres[i, column], centres[j, column] = centres[j, column], centres[i, column]
                i, j = i + 1, j - 1
        low, high = (i if j < nth else low), (j if nth < i else high)


@hot_kernel
def halve_runs(centres: Floats, order: Array, length: int) -> None:
    """Split each run of `length` rows into two halves, across the axis on which it is widest."""
    for start in range(0, len(order) - length // 2, length):
        stop = min(start + length, len(order))
        widest, width = 0, -1.0
        for axis in range(centres.shape[1]):
            low, high = np.inf, -np.inf
            for row in range(start, stop, 1 + (stop - start) // 64):
                low, high = min(low, centres[row, axis]), max(high, centres[row, axis])
            if high - low > width:
                widest, width = axis, high - low
        _partition(centres, order, start, stop, start + length // 2, widest)


@hot_kernel
def bound_cells(points: Floats, cells: Ints, order: Array, boxes: Floats) -> None:
    """Widen the empty `boxes` of the lowest level to hold the cells, FAN to a node."""
    ambient = points.shape[1]
    for slot in range(len(order)):
        node, child = divmod(slot, FAN)
        for vertex in cells[order[slot]]:
            for axis in range(ambient):
                boxes[node, axis, child] = min(boxes[node, axis, child], points[vertex, axis])
                boxes[node, ambient + axis, child] = max(boxes[node, ambient + axis, child], points[vertex, axis])


@inline
def project(vertices: Floats, face: int, weights: Floats, corners: Size, space: Size) -> float:
    """Project the origin on the span of the `vertices` in the bit mask `face`; return the squared distance."""
    edges = scratch(np.float64, (corners, space))
    shares = scratch(np.float64, (corners, corners))
    members = scratch(np.int64, (corners,))
    count = 0
    for corner in range(len(corners)):
        weights[corner] = 0.0
        if face >> corner & 1:
            members[count] = corner
            count += 1
    count -= 1
    base = members[count]
    # Modified Gram-Schmidt on the edges from `base`, with the way to the origin as a last column.
    for j in range(count + 1):
        for axis in range(len(space)):
            edges[j, axis] = (vertices[members[j], axis] if j < count else 0.0) - vertices[base, axis]
    for i in range(count):
        scale = 1 / dot(edges, i, edges, i, space)
        for j in range(i + 1, count + 1):
            shares[i, j] = dot(edges, i, edges, j, space) * scale
            for axis in range(len(space)):
                edges[j, axis] -= shares[i, j] * edges[i, axis]
    weights[base] = 1.0
    for i in range(count - 1, -1, -1):
        weight = shares[i, count]
        for j in range(i + 1, count):
            weight -= shares[i, j] * weights[members[j]]
        weights[members[i]] = weight
        weights[base] -= weight
    return dot(edges, count, edges, count, space)


@inline
def closest_on_face(
    vertices: Floats, face: int, gap: float, weights: Floats, bound: float, best: Floats, corners: Size, space: Size
) -> float:
    """The squared distance from the origin to a face, with its weights in `best`, if under `bound`; else `bound`.

    `gap` and `weights` are those of the projection on the face's span.
    """
    faces = scratch(np.int64, STACK)
    waiting = 0
    while True:
        if gap < bound:
            # If the projection falls outside, the closest point is on a facet opposite a negative weight.
            before = waiting
            for corner in range(len(corners)):
                faces[waiting] = face & ~(1 << corner)
                waiting += weights[corner] < 0
            if waiting == before:
                bound = gap
                for corner in range(len(corners)):
                    best[corner] = weights[corner]
        if not waiting:
            return bound
        waiting -= 1
        face = faces[waiting]
        gap = project(vertices, face, weights, corners, space)


@inline
def _closest_in_cell(
    points: Floats, cells: Ints, charts: Floats, cell: int, x: Floats, row: int, bound: float, best: Floats,
    corners: Size, space: Size,
) -> float:  # fmt: skip
    """`closest_on_face` for a whole cell, whose chart gives the projection and rules most cells out."""
    weights = scratch(np.float64, (corners,))
    vertices = scratch(np.float64, (corners, space))
    least, gap = weigh(charts, cell, x, row, weights, corners, space)
    if not squared_gap(charts, cell, least, gap, corners, space) < bound:
        return bound
    for corner in range(len(corners)):
        for axis in range(len(space)):
            vertices[corner, axis] = points[cells[cell, corner], axis] - x[row, axis]
    return closest_on_face(vertices, (1 << len(corners)) - 1, gap, weights, bound, best, corners, space)


@hot_kernel
def closest(
    boxes: Floats, children: Array, points: Floats, cells: Ints, charts: Floats, reach: float, corners: Size,
    space: Size, x: Floats, cell: Ints, weights: Floats, distance: Floats,
) -> int:  # fmt: skip
    """For each point with cell -1, find the closest cell within `reach`. Returns how many have none."""
    ambient = len(space)
    gaps = scratch(np.float64, FAN)
    waiting = scratch(np.int32, STACK)
    waiting_gaps = scratch(np.float64, STACK)
    missed = 0
    for row in range(len(x)):
        if cell[row] >= 0:
            continue
        bound = max(reach * reach * (1 + 1e-15), 5e-324)
        waiting[0], waiting_gaps[0], count = 0, 0.0, 1
        for axis in range(ambient):
            count &= math.isfinite(x[row, axis])
        while count:
            count -= 1
            node = waiting[count]
            if waiting_gaps[count] >= bound:
                continue
            if node < 0:
                gap = _closest_in_cell(points, cells, charts, ~node, x, row, bound, weights[row], corners, space)
                if gap < bound:
                    bound, cell[row] = gap, ~node
                continue
            for child in range(FAN):
                gap = 0.0
                for axis in range(ambient):
                    below, above = (
                        boxes[node, axis, child] - x[row, axis],
                        x[row, axis] - boxes[node, ambient + axis, child],
                    )
                    gap += max(max(below, above), 0.0) ** 2
                gaps[child] = gap
            floor = count
            for child in range(FAN):
                if gaps[child] < bound:  # Insert it so that the nearest child is on top.
                    slot = count
                    while slot > floor and waiting_gaps[slot - 1] < gaps[child]:
                        waiting[slot], waiting_gaps[slot] = waiting[slot - 1], waiting_gaps[slot - 1]
                        slot -= 1
                    waiting[slot], waiting_gaps[slot] = children[node, child], gaps[child]
                    count += 1
        distance[row] = math.sqrt(bound) if cell[row] >= 0 else np.nan
        missed += cell[row] < 0
    return missed


@hot_kernel
def overlapping(boxes: Floats, children: Array, lower: Floats, upper: Floats, within: Floats, pairs: Ints) -> int:
    """Write a (query, cell) column of `pairs` for each two boxes `within` reach, while there is room; count all."""
    ambient = lower.shape[1]
    waiting = scratch(np.int32, STACK)
    total = 0
    for query in range(len(lower)):
        waiting[0], count = 0, 1
        while count:
            count -= 1
            node = waiting[count]
            if node < 0:
                if total < pairs.shape[1]:
                    pairs[0, total], pairs[1, total] = query, ~node
                total += 1
                continue
            for child in range(FAN):
                gap = 0.0
                for axis in range(ambient):
                    below = boxes[node, axis, child] - upper[query, axis]
                    gap += max(max(below, lower[query, axis] - boxes[node, ambient + axis, child]), 0.0) ** 2
                waiting[count] = children[node, child]
                count += (gap <= within[query] ** 2) & (boxes[node, 0, child] < np.inf)
    return total
