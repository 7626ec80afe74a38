"""Build and walk the tree of bounding boxes.

`boxes[node]` is (2D, FAN): the lower, then the upper corners of its children, with empty slots at
+-infinity. `children[node]` has a node, or ~cell. The root is node 0.
"""

import math

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import Size, hot_kernel, inline, prefetch, scratch
from simplexnet.geometry.chart_kernels import dot, fetch_chart, squared_gap, weigh

FAN = 8
VISITED = 2**63 - 1
LEVELS = 9  # of the largest tree

# This many points walk the tree in step, so that their cache misses overlap and no branch waits for one.
WALKERS = 64
PATHS = WALKERS * LEVELS
KEYS = PATHS * FAN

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
def _closest_on_edges(vertices: Floats, face: int, bound: float, best: Floats, corners: Size, space: Size) -> float:
    """`closest_on_face` among the face's edges. Trying them all is quicker than a branch that picks one."""
    edge = scratch(np.float64, (space, space))
    least, start, end, share = bound, 0, 0, 0.0
    for j in range(1, len(corners)):
        for i in range(j):
            for axis in range(len(space)):
                edge[0, axis] = vertices[j, axis] - vertices[i, axis]
            along = -dot(vertices, i, edge, 0, space) / dot(edge, 0, edge, 0, space)
            along = along if along > 0 else 0.0
            along = along if along < 1 else 1.0
            gap = 0.0
            for axis in range(len(space)):
                gap += (vertices[i, axis] + along * edge[0, axis]) ** 2
            if (gap < least) & (face >> i & face >> j & 1 == 1):
                least, start, end, share = gap, i, j, along
    if least < bound:
        for corner in range(len(corners)):
            best[corner] = share if corner == end else 1 - share if corner == start else 0.0
    return least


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
        negative = members = 0
        for corner in range(len(corners)):
            negative += weights[corner] < 0
            members += face >> corner & 1
        if gap < bound and not negative:
            bound = gap
            for corner in range(len(corners)):
                best[corner] = weights[corner]
        elif gap < bound and (len(corners) <= 3 or members <= 3):
            bound = _closest_on_edges(vertices, face, bound, best, corners, space)
        elif gap < bound:  # The closest point is on a facet opposite a negative weight.
            for corner in range(len(corners)):
                faces[waiting] = face & ~(1 << corner)
                waiting += weights[corner] < 0
        if not waiting:
            return bound
        waiting -= 1
        face = faces[waiting]
        gap = project(vertices, face, weights, corners, space)


@inline
def closest_in_cell(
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


@inline
def _measure_children(boxes: Floats, node: int, x: Floats, row: int, keys: Ints, first: int, space: Size) -> None:
    """Write each child's squared distance as the bits of a float, which sort alike, ending in its slot."""
    for child in range(FAN):
        gap = 0.0
        for axis in range(len(space)):
            below, above = boxes[node, axis, child] - x[row, axis], x[row, axis] - boxes[node, len(space) + axis, child]
            beyond = below if below > above else above
            beyond = beyond if beyond > 0 else 0.0
            gap += beyond * beyond
        keys[np.uint64(first + child)] = np.float64(gap).view(np.int64) & -FAN | child


@hot_kernel
def closest(
    boxes: Floats, children: Array, points: Floats, cells: Ints, charts: Floats, reach: float, corners: Size,
    space: Size, x: Floats, cell: Ints, weights: Floats, distance: Floats,
) -> int:  # fmt: skip
    """For each point with cell -1, find the closest cell within `reach`. Returns how many have none."""
    rows = scratch(np.uint64, WALKERS)
    bounds = scratch(np.float64, WALKERS)  # squared
    tops = scratch(np.int64, WALKERS)  # each walker's place in `path`, which is below its own part when it is done
    path = scratch(np.uint32, PATHS)  # for each walker, the node at each level
    keys = scratch(np.int64, KEYS)  # for each of those, its children that are still to visit
    targets = scratch(np.int32, WALKERS)
    walking, at_nodes, at_cells = scratch(np.uint32, WALKERS), scratch(np.uint32, WALKERS), scratch(np.uint32, WALKERS)
    row = missed = 0
    while row < len(x):
        started = 0
        while row < len(x) and started < WALKERS:
            rows[started], tops[started], targets[started] = row, started * LEVELS - 1, 0
            bounds[started] = max(reach * reach * (1 + 1e-15), 1e-300)
            walking[started] = at_nodes[started] = started
            wanted = finite = cell[row] < 0
            for axis in range(len(space)):
                finite &= math.isfinite(x[row, axis])
            if wanted and not finite:
                distance[row], missed = np.nan, missed + 1
            started, row = started + finite, row + 1
        active = nodes = started
        while active:
            for k in range(nodes):
                i = at_nodes[k]
                tops[i] += 1
                path[np.uint64(tops[i])] = node = np.uint32(targets[i])
                _measure_children(boxes, node, x, rows[i], keys, tops[i] * FAN, space)
            left = nodes = leaves = 0
            for k in range(active):  # Each walker takes its nearest child, or goes back up, without a branch.
                i = walking[k]
                top, nearest = tops[i], VISITED
                for child in range(FAN):
                    nearest = min(nearest, keys[np.uint64(top * FAN + child)])
                onward, slot = nearest & -FAN < np.float64(bounds[i]).view(np.int64), nearest & FAN - 1
                keys[np.uint64(top * FAN + slot)] = VISITED
                targets[i] = target = children[path[np.uint64(top)], np.uint64(slot)]
                tops[i] = top - (not onward)
                walking[np.uint64(left)] = at_nodes[np.uint64(nodes)] = at_cells[np.uint64(leaves)] = i
                left += tops[i] >= i * LEVELS
                nodes += onward & (target >= 0)
                leaves += onward & (target < 0)
            active = left
            for k in range(nodes):
                prefetch(children, targets[at_nodes[k]] * FAN)
                for side in range(2 * len(space)):
                    prefetch(boxes, (targets[at_nodes[k]] * 2 * len(space) + side) * FAN)
            for k in range(leaves):
                fetch_chart(charts, ~targets[at_cells[k]], space)
                prefetch(cells, ~targets[at_cells[k]] * len(corners))
            for k in range(leaves):
                i = at_cells[k]
                candidate, best = np.uint32(~targets[i]), weights[rows[i]]
                gap = closest_in_cell(points, cells, charts, candidate, x, rows[i], bounds[i], best, corners, space)
                if gap < bounds[i]:
                    bounds[i], cell[rows[i]] = gap, candidate
        for i in range(started):
            distance[rows[i]] = math.sqrt(bounds[i]) if cell[rows[i]] >= 0 else np.nan
            missed += cell[rows[i]] < 0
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
