"""Kernels that weld vertices and find the cells that a file stores in excess."""

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import Size, hot_kernel, inline

# The side of a cell of the welding grid, in tolerances. Few points are then near a wall.
_GRID = 64


@inline
def _mix(value: int) -> int:
    """A hash whose every bit depends on all of `value`."""
    value = (value ^ (value >> 31)) * 0x2545F4914F6CDD1D
    value = (value ^ (value >> 29)) * 0x5851F42D4C957F2D
    return value ^ (value >> 32)


@inline
def _cell(offset: float, scale: float) -> int:
    return int(offset * scale + 0.618)  # The shift keeps round coordinates away from the walls.


@hot_kernel
def weld_points(points: Floats, low: Floats, tolerance: float, table: Array, weld: Ints, kept: Ints) -> int:
    """Give each point the number of an earlier kept one within `tolerance` on every axis, or keep it.

    `table` is a hash table full of -1, whose size is a power of two. Returns how many were kept.
    """
    mask, scale, count = len(table) - 1, 1 / (_GRID * tolerance), 0
    for p in range(len(points)):
        x, y, z = points[p, 0] - low[0], points[p, 1] - low[1], points[p, 2] - low[2]
        match = -1
        for i in range(_cell(x - tolerance, scale), _cell(x + tolerance, scale) + 1):
            for j in range(_cell(y - tolerance, scale), _cell(y + tolerance, scale) + 1):
                for k in range(_cell(z - tolerance, scale), _cell(z + tolerance, scale) + 1):
                    slot = _mix(i + (j << 21) + (k << 42)) & mask
                    while match < 0 and table[slot] >= 0:
                        q, gap = table[slot], 0.0
                        for axis in range(3):
                            gap = max(gap, abs(points[p, axis] - points[q, axis]))
                        match = weld[q] if gap <= tolerance else -1
                        slot = (slot + 1) & mask
        if match < 0:
            slot = _mix(_cell(x, scale) + (_cell(y, scale) << 21) + (_cell(z, scale) << 42)) & mask
            while table[slot] >= 0:
                slot = (slot + 1) & mask
            table[slot], kept[count], match = p, p, count
            count += 1
        weld[p] = match
    return count


@hot_kernel
def hash_cells(cells: Ints, keys: Ints, proper: Array, corners: Size) -> None:
    """Write a hash of each cell that ignores the order of its vertices, and whether they all differ."""
    for c in range(len(cells)):
        key, distinct = 0, True
        for i in range(len(corners)):
            key += _mix(cells[c, i] + 1)
            for j in range(i):
                distinct &= cells[c, j] != cells[c, i]
        keys[c], proper[c] = key, distinct


@hot_kernel
def mark_faces(elements: Ints, lower: Ints, head: Ints, following: Ints, is_face: Array) -> None:
    """Mark each row of `lower` whose vertices all belong to one of `elements`.

    `head` and `following` are linked lists, which file each row under one of its vertices.
    """
    for e in range(len(elements)):
        for corner in range(elements.shape[1]):
            anchor = elements[e, corner]
            row, previous = head[anchor], -1
            while row >= 0:
                inside = True
                for i in range(lower.shape[1]):
                    found = False
                    for j in range(elements.shape[1]):
                        found |= elements[e, j] == lower[row, i]
                    inside &= found
                if not inside:
                    previous = row
                elif previous < 0:
                    is_face[row], head[anchor] = True, following[row]
                else:
                    is_face[row], following[previous] = True, following[row]
                row = following[row]


@hot_kernel
def file_rows(lower: Ints, valence: Ints, head: Ints, following: Ints) -> None:
    """Link each row into the list of its least used vertex, so that no list is walked often."""
    for row in range(len(lower)):
        anchor = lower[row, 0]
        for v in lower[row]:
            anchor = v if valence[v] < valence[anchor] else anchor
        following[row], head[anchor] = head[anchor], row
