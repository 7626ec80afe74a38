"""Cut simplices at a level, and number the points where their edges cross it."""

from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import Size, hot_kernel, inline, scratch

SNAP = 1e-12  # A crossing within this share of its edge from a vertex is that vertex.
LAST = 1 << 62  # added to a vertex's number, to sort it after those that are inside


class Crossings(NamedTuple):
    """Points on edges. A vertex is a point on the edge from itself to itself."""

    first: Array  # (n,) int32: for each vertex, one more than its latest point as a lower end; or 0
    following: Array  # (room,) int32: the same, for the point before this one
    ends: Ints  # (room, 2) ascending
    shares: Floats  # (room,) of the way from the lower end


class Staircases(NamedTuple):
    """How to cut a simplex whose corners are sorted, with the p that are inside first."""

    starts: Ints  # (corners + 2,) the rows for p run from `starts[p]` to `starts[p + 1]`
    slots: Ints  # (rows, width) `i * corners + j` for the crossing between corners i and j; j is i for corner i


@hot_kernel
def select_cells(cells: Ints, inside: Array, most: int, corners: Size, first: int, rows: Ints) -> int:
    """List the cells that have from one to `most` corners inside, counted from `first`. Returns how many."""
    found = 0
    for cell in range(len(cells)):
        count = 0
        for corner in range(len(corners)):
            count += inside[np.uint64(cells[cell, corner])]
        if (count > 0) & (count <= most):
            rows[found] = first + cell
            found += 1
    return found


@hot_kernel
def count_pieces(cells: Ints, inside: Array, starts: Ints, corners: Size) -> int:
    """The most simplices that `cut_cells` can write."""
    total = 0
    for cell in range(len(cells)):
        count = 0
        for corner in range(len(corners)):
            count += inside[np.uint64(cells[cell, corner])]
        total += starts[count + 1] - starts[count]
    return total


@inline
def _number(crossings: Crossings, count: int, a: int, b: int, from_a: float, from_b: float) -> int:
    """The number of the crossing on an edge whose ends are so far from the level. A new one gets `count`."""
    total = from_a + from_b
    b = a if from_a <= SNAP * total else b
    a = b if from_b <= SNAP * total else a
    lower, upper = np.uint64(min(a, b)), max(a, b)
    point = crossings.first[lower]
    while point:
        if crossings.ends[np.uint64(point - 1), 1] == upper:
            return point - 1
        point = crossings.following[np.uint64(point - 1)]
    crossings.following[count], crossings.first[lower] = crossings.first[lower], count + 1
    crossings.ends[count, 0], crossings.ends[count, 1] = lower, upper
    crossings.shares[count] = 0.0 if a == b else (from_a if a < b else from_b) / total
    return count


@hot_kernel
def cut_cells(
    cells: Ints, inside: Array, values: Floats, level: float, table: Staircases, crossings: Crossings, count: int,
    corners: Size, width: Size, pieces: Ints, parents: Ints,
) -> tuple[int, int]:  # fmt: skip
    """Write each cell's `pieces`, as numbers of crossings. Returns how many, and the new `count` of crossings."""
    keys, vertices = scratch(np.int64, (corners,)), scratch(np.int64, (corners,))
    heights, numbers = scratch(np.float64, (corners,)), scratch(np.int64, 256)
    solid, written = table.starts[-1] > table.starts[-2], 0
    for cell in range(len(cells)):
        within = odd = 0
        for i in range(len(corners)):
            is_inside = inside[np.uint64(cells[cell, i])]
            keys[i], within = cells[cell, i] + LAST * (1 - is_inside), within + is_inside
        if table.starts[within] == table.starts[within + 1]:
            continue
        for i in range(len(corners)):  # Sorting by rank takes no branch.
            rank = 0
            for j in range(len(corners)):
                rank += keys[j] < keys[i]
                odd ^= (j < i) & (keys[j] > keys[i])
            vertices[np.uint64(rank)] = cells[cell, i]
            heights[np.uint64(rank)] = abs(values[np.uint64(cells[cell, i])] - level)
        for i in range(within):
            for step in range(within - solid, len(corners)):
                j = i if step < within else step
                number = _number(crossings, count, vertices[i], vertices[j], heights[i], heights[j])
                numbers[np.uint64(i * len(corners) + j)], count = number, max(count, number + 1)
        for row in range(table.starts[within], table.starts[within + 1]):
            distinct = True
            for i in range(len(width)):
                place = i if i < len(width) - 2 or not odd or len(width) == 1 else 2 * len(width) - 3 - i
                pieces[written, i] = numbers[np.uint64(table.slots[row, place])]
                for j in range(i):
                    distinct &= pieces[written, i] != pieces[written, j]
            parents[written] = cell
            written += distinct
    return written, count


@hot_kernel
def place_on_grid(axes: Floats, steps: Ints, ends: Ints, shares: Floats, space: Size, points: Floats) -> None:
    """Write the coordinates of crossings on a grid, where an edge goes up to one step along each axis."""
    for point in range(len(points)):
        node, way = np.uint64(ends[point, 0]), ends[point, 1] - ends[point, 0]
        for axis in range(len(space)):
            place = node // np.uint64(steps[axis]) if axis < len(space) - 1 else node
            onward = way >= steps[axis]
            node, way = node - place * np.uint64(steps[axis]), way - onward * steps[axis]
            lower = axes[axis, place]
            points[point, axis] = lower + shares[point] * (axes[axis, place + np.uint64(onward)] - lower)
