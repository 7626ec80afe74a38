"""Whether one cell can answer for a whole region, and if not, a plane that cuts off a point where it cannot.

It can if three things hold:

1. All of the mesh that is in the region is in that cell, up to rounding. So the answer is exact on the mesh.
2. Every point within the tolerance of the mesh answers. On a curve or surface, it must be within the cell's slab.
3. No point that answers is far from the mesh.
"""

import math

import numpy as np

from simplexnet._base.checks import Floats
from simplexnet._base.jit import Size, inline, scratch, step
from simplexnet.geometry.chart_kernels import dot, weigh
from simplexnet.geometry.locate.tree_kernels import closest_in_cell
from simplexnet.geometry.partition.plane_kernels import OWN, outer_plane, shared_key, shared_plane, slab_plane, support
from simplexnet.geometry.partition.region_kernels import (
    CELL,
    FAR,
    FIRST,
    HALO,
    KIND,
    LOOSE,
    NEAR,
    OFFSET,
    OWNER,
    SLAB,
    STOP,
    WEIGHT,
    Mesh,
    Region,
    level,
    trimmed_box,
    trimmed_cell,
)

# In place of a key: the cell can answer for the region; or it is too far from all of it to matter.
DONE, ABSENT = -2, -3
EXACT = 1e-11  # A cell answers exactly this share of its height beyond itself, and some roundings more.
THIN = 100.0  # A slice less than this many times that is cut off beside a facet, where no point is likely to fall.
SPIKE = 8.0  # tolerances that a sharp corner of a region may reach along the mesh, beyond its own cell


@step
def _offset(m: Mesh, cell: int, x: Floats, row: int, along: bool, way: Floats, corners: Size, space: Size) -> float:
    """Write the way from `x[row]` to the closest point of a cell to `way[0]`, and return its length.

    With `along`, the way starts at the point's projection on the cell's plane.
    """
    weights = scratch(np.float64, (corners,))
    closest_in_cell(m.points, m.cells, m.charts, cell, x, row, math.inf, weights, corners, space)
    for axis in range(len(space)):
        way[0, axis] = 0.0
        for corner in range(len(corners)):
            way[0, axis] += weights[corner] * (m.points[m.cells[cell, corner], axis] - x[row, axis])
    for normal in range(len(corners), len(space) + 1 if along else 0):
        share = 0.0
        for axis in range(len(space)):
            share += way[0, axis] * m.charts[cell, len(space) * normal + axis]
        for axis in range(len(space)):
            way[0, axis] -= share * m.charts[cell, len(space) * normal + axis]
    square = 0.0
    for axis in range(len(space)):
        square += way[0, axis] ** 2
    return math.sqrt(square)


@inline
def _at_most(m: Mesh, cell: int, x: Floats, row: int, along: bool, corners: Size, space: Size) -> float:
    """An upper bound on `_offset`, which settles most points for far less work."""
    weights, beyond = scratch(np.float64, (corners,)), 0.0
    off_plane = weigh(m.charts, cell, x, row, weights, corners, space)[1]
    for corner in range(len(corners)):
        beyond -= min(weights[corner], 0.0)
    return beyond * m.sizes[cell] + (0.0 if along else math.sqrt(off_plane))


@step
def _away(m: Mesh, cell: int, x: Floats, row: int, along: bool, way: Floats, corners: Size, space: Size) -> None:
    """`_offset`, made square to the closest face. A short way has lost the digits that would give its direction."""
    weights, edges = scratch(np.float64, (corners,)), scratch(np.float64, (corners, space))
    _offset(m, cell, x, row, along, way, corners, space)
    closest_in_cell(m.points, m.cells, m.charts, cell, x, row, math.inf, weights, corners, space)
    base, count = 0, 0
    for corner in range(len(corners)):
        base = corner if weights[corner] > weights[base] else base
    weights[base] = -1.0
    for turn in range(3 * len(corners)):  # Later turns take in the corners that rounding left out of that face.
        corner = turn % len(corners)
        for axis in range(len(space)):
            edges[count, axis] = m.points[m.cells[cell, corner], axis] - m.points[m.cells[cell, base], axis]
        behind = turn >= len(corners) and dot(way, 0, edges, count, space) < 0 and count + 1 < len(space)
        if weights[corner] > 0 or (weights[corner] == 0 and behind):
            for earlier in range(2 * count):
                _reject(edges, count, edges, earlier % count, space)
            _reject(way, 0, edges, count, space)
            weights[corner], count = -1.0, count + 1


@inline
def _reject(a: Floats, i: int, b: Floats, j: int, space: Size) -> None:
    """Take from `a[i]` its part along `b[j]`."""
    share = dot(a, i, b, j, space) / dot(b, j, b, j, space)
    for axis in range(len(space)):
        a[i, axis] -= share * b[j, axis]


@inline
def _largest(r: Region, start: int, stop: int, space: Size) -> int:
    """The owner of the widest piece of the first kind that there is. A sliver is the last of its kind."""
    owner, best, first = -1, -1.0, 2 * LOOSE + 1
    for piece in range(start, stop):
        rank = 2 * r.pieces[piece, KIND] + 1 - r.pieces[piece, WEIGHT]
        if rank <= first:
            width = 0.0
            for axis in range(len(space)):
                low, high = math.inf, -math.inf
                for row in range(r.pieces[piece, FIRST], r.pieces[piece, STOP]):
                    low, high = min(low, r.rows[row, axis]), max(high, r.rows[row, axis])
                width += high - low
            if width > best or rank < first:
                owner, best, first = r.pieces[piece, OWNER], width, rank
    return owner


@step
def _stray(m: Mesh, r: Region, start: int, stop: int, cell: int, depth: int, corners: Size, space: Size) -> int:
    """Rule 1."""
    out, across = r.path[depth:], depth < 0  # For a literal False, Numba would compile each callee again.
    for piece in range(start, stop):
        if r.pieces[piece, KIND] >= HALO or r.pieces[piece, OWNER] == cell:
            continue
        other = r.pieces[piece, OWNER]
        near = EXACT * min(m.charts[cell, -1], m.charts[other, -1]) + 32 * max(m.noise[cell], m.noise[other])
        for row in range(r.pieces[piece, FIRST], r.pieces[piece, STOP]):
            if _at_most(m, cell, r.rows, row, across, corners, space) <= near:
                continue
            if _offset(m, cell, r.rows, row, across, out, corners, space) <= near:
                continue
            for corner in range(cell * len(corners), (cell + 1) * len(corners) if len(corners) > 1 else 0):
                key, unused = shared_key(m, corner), True
                for above in range(depth):
                    unused &= r.keys[above] != key
                shared_plane(m, key, out, 1, corners, space)
                side = 1.0 if key == 2 * corner else -1.0
                if unused and side * level(out, 1, r.rows, row, space) < -THIN * near:
                    shared_plane(m, key, out, 0, corners, space)
                    return key
            _away(m, cell, r.rows, row, across, out, corners, space)
            support(m, cell, near / 2, out, np.int64(0), space)
            return OWN
    return DONE


@step
def _unanswered(m: Mesh, r: Region, start: int, stop: int, cell: int, depth: int, corners: Size, space: Size) -> int:
    """Rule 2."""
    weights, slab = scratch(np.float64, (corners,)), SLAB * m.tolerances[cell] - (NEAR - 1) * m.tolerances[cell]
    for piece in range(start, stop):
        other = r.pieces[piece, OWNER]
        if r.pieces[piece, KIND] != HALO or other == cell:
            continue
        margin, highest = NEAR * m.tolerances[other], 0.0
        for row in range(r.pieces[piece, FIRST], r.pieces[piece, STOP]):
            highest = max(highest, weigh(m.charts, cell, r.rows, row, weights, corners, space)[1])
        if math.sqrt(highest) + margin <= slab:
            continue
        planes = depth
        for corner in range(other * len(corners), (other + 1) * len(corners) if len(corners) > 1 else 0):
            outer_plane(m, corner, margin, r.path, planes, corners, space)
            planes += 1
        for side in range(2 * (len(space) + 1 - len(corners))):
            slab_plane(m, other, side, margin, r.path, planes, space)
            planes += 1
        first, last = trimmed_box(m, r, other, margin, planes, space)
        for row in range(first, last):
            if weigh(m.charts, cell, r.rows, row, weights, corners, space)[1] > slab * slab:
                for axis in range(len(space)):  # the way from there to the cell's plane
                    r.path[depth, axis] = m.points[m.cells[cell, 0], axis] - r.rows[row, axis]
                    for corner in range(1, len(corners)):
                        edge = m.points[m.cells[cell, corner], axis] - m.points[m.cells[cell, 0], axis]
                        r.path[depth, axis] += weights[corner] * edge
                support(m, cell, 1.2 * NEAR * m.tolerances[cell], r.path, depth, space)
                return OWN
    return DONE


@step
def _too_far(m: Mesh, r: Region, start: int, stop: int, cell: int, depth: int, corners: Size, space: Size) -> int:
    """Rule 3."""
    tolerance, planes, out, along = m.tolerances[cell], depth, r.path[depth:], depth >= 0
    for side in range(2 * (len(space) + 1 - len(corners))):
        slab_plane(m, cell, side, (SLAB + NEAR - 1) * tolerance, r.path, planes, space)
        planes += 1
    allowed = math.sqrt(FAR**2 - (SLAB + NEAR - 1) ** 2 * (planes > depth)) * tolerance
    margin = 2 * SPIKE * tolerance
    if len(corners) > len(space) and margin < 100 * m.charts[cell, -1]:  # A sliver would grow beyond its digits.
        first, last = trimmed_cell(m, r, cell, margin, planes, corners, space)
    else:
        first, last = trimmed_box(m, r, cell, margin, planes, space)
    if first == last:
        return ABSENT
    worst, farthest = -1, 0.0
    for row in range(first, last):
        if _at_most(m, cell, r.rows, row, along, corners, space) <= allowed:
            continue
        distance = _offset(m, cell, r.rows, row, along, out, corners, space)
        if distance <= max(allowed, farthest):
            continue
        excused = False
        for piece in range(start, stop if distance <= SPIKE * tolerance else start):
            other = r.pieces[piece, OWNER]
            if r.pieces[piece, KIND] >= HALO and not excused:
                excused = _offset(m, other, r.rows, row, not along, out, corners, space) <= FAR * m.tolerances[other]
        if not excused:
            worst, farthest = row, distance
    if worst < 0:
        return DONE
    best, deepest = -1, -0.25 * tolerance
    for corner in range(cell * len(corners), (cell + 1) * len(corners) if len(corners) > 1 else 0):
        outer_plane(m, corner, OFFSET * tolerance, out, np.int64(0), corners, space)
        if level(out, 0, r.rows, worst, space) < deepest:
            best, deepest = corner, level(out, 0, r.rows, worst, space)
    if best >= 0:
        return outer_plane(m, best, OFFSET * tolerance, out, np.int64(0), corners, space)
    _away(m, cell, r.rows, worst, along, out, corners, space)
    support(m, cell, OFFSET * tolerance, out, np.int64(0), space)
    return OWN


@step
def examine(m: Mesh, r: Region, start: int, stop: int, depth: int, corners: Size, space: Size) -> tuple[int, int]:
    """The cell that should answer for these pieces, and DONE, ABSENT or the key of a plane at `path[depth]`."""
    cell, on_rim = _largest(r, start, stop, space), False
    key = _stray(m, r, start, stop, cell, depth, corners, space)
    for piece in range(start, stop):
        on_rim |= m.strict and r.pieces[piece, KIND] != CELL
    if key == DONE and on_rim and len(corners) <= len(space):
        key = _unanswered(m, r, start, stop, cell, depth, corners, space)
    if key == DONE and on_rim:
        key = _too_far(m, r, start, stop, cell, depth, corners, space)
    return cell, key
