"""A convex region of space, and the pieces of a mesh that lie in it.

A piece is what is left of a cell, or of a facet of the rim, after the cuts that made the region:

    CELL   a cell that fills its space. A cut drops what is thinner than rounding, since a neighbour covers that.
    SKIN   a facet of the rim, or a cell of a curve or surface. Nothing covers these, so a cut also keeps a face
           that only touches its side.
    HALO   the same, but a cut keeps all that comes within the tolerance of its side.
    LOOSE  a HALO that is kept whole or dropped. That will do, and costs far less, while its region has a CELL.
"""

import math
from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import Size, inline, scratch, step
from simplexnet.geometry.chart_kernels import differentiate, dot
from simplexnet.geometry.locate.polytope_kernels import clip

CELL, SKIN, HALO, LOOSE = range(4)
# The columns of a piece. Its vertices are the rows FIRST up to STOP. WEIGHT is 0 for a halo or a sliver.
OWNER, KIND, WEIGHT, FIRST, STOP = range(5)
SLIVER = 1000.0  # roundings, within which a cut may only be in the place of another
GRAZING = 1e11  # roundings; a cut this near a vertex may cross the piece at a very small angle
# Distances, in tolerances. The margins cover the rounding of the graph, which is at most a quarter of one.
NEAR = 1.25  # a point this near to the mesh must answer
OFFSET = 2.0  # a plane that bounds an answer stands this far off its cell
SLAB = 2.25  # the graph answers up to here off the plane of a curve's or surface's cell
FAR = 3.75  # no point further than this answers


class Mesh(NamedTuple):
    """What the kernels read of a complex."""

    points: Floats  # (n, D)
    cells: Ints  # (k, d + 1)
    charts: Floats  # see `chart_kernels`
    partners: Ints  # (k, d + 1) another corner, counted flat, that faces the same facet; or -1
    rim: Array  # (k, d + 1) whether the facet opposite a corner is on the rim
    noise: Floats  # (k,) a distance that covers the rounding of each cell's coordinates
    sizes: Floats  # (k,) the diagonal of each cell's box
    tolerances: Floats  # (k,)
    strict: bool  # whether the regions must keep to the tolerances, or only name a cell nearby


class Region(NamedTuple):
    """One thread's memory."""

    pieces: Ints  # (room, 5)
    rows: Floats  # (room, D) vertices; see `polytope_kernels`
    masks: Ints  # (room,)
    levels: Floats  # (most vertices of one piece,)
    tops: Ints  # (2,) the pieces and the rows in use
    walls: Floats  # (2, D) the bin
    path: Floats  # (depth, D + 1) the region is where `plane[:D] . x >= plane[D]` for each of these
    keys: Ints  # (depth,) which plane each is


@inline
def level(planes: Floats, plane: int, x: Floats, row: int, space: Size) -> float:
    """How far `x[row]` is above a plane with a unit normal."""
    total = -planes[plane, len(space)]
    for axis in range(len(space)):
        total += planes[plane, axis] * x[row, axis]
    return total


@inline
def has_room(r: Region) -> bool:
    """Whether one more piece fits. Once it does not, all that follows is void, and the caller starts again."""
    if r.tops[0] + 2 >= len(r.pieces):
        r.tops[1] = len(r.masks)
    return r.tops[1] + len(r.levels) <= len(r.masks)


@inline
def move_piece(r: Region, source: int, target: int) -> None:
    """Copy one row of the pieces over another."""
    for column in range(r.pieces.shape[1]):
        r.pieces[target, column] = r.pieces[source, column]


@inline
def _copy_row(r: Region, row: int, space: Size) -> None:
    for axis in range(len(space)):
        r.rows[r.tops[1], axis] = r.rows[row, axis]
    r.masks[r.tops[1]] = r.masks[row]


@step
def cut(r: Region, first: int, stop: int, space: Size) -> tuple[int, int]:
    """The rows of the part of a polytope where `r.levels` is not negative."""
    used = 0
    for row in range(first, stop):
        used |= r.masks[row]
    bit = 0
    while used >> bit & 1 and bit < 62:
        bit += 1
    out = r.tops[1]
    room = min(out + len(r.levels), len(r.masks))
    stop = clip(r.rows, r.masks, r.levels, first, stop, bit, out, room, len(space))
    r.tops[1] = len(r.masks) if stop == room else stop
    return out, stop


@step
def add_part(m: Mesh, r: Region, piece: int, planes: Floats, plane: int, least: float, space: Size) -> None:
    """Add the part of a piece above a plane as a new piece, if there is one. The cut's slack is at least `least`."""
    owner, kind, weight = r.pieces[piece, OWNER], r.pieces[piece, KIND], r.pieces[piece, WEIGHT]
    first, stop, noise = r.pieces[piece, FIRST], r.pieces[piece, STOP], m.noise[owner]
    slack, low, high = least + (NEAR * m.tolerances[owner] if kind >= HALO else 0.0), math.inf, -math.inf
    grazing = False
    for row in range(first, stop):
        height = level(planes, plane, r.rows, row, space) + slack
        r.levels[row - first] = height = height if abs(height) > noise else 0.0
        low, high, grazing = min(low, height), max(high, height), grazing or -GRAZING * noise < height < 0
    if grazing and kind == SKIN:  # Rounding moves such a cut a long way, so it is made beyond the plane.
        for row in range(stop - first):
            r.levels[row] += 2 * noise
        high += 2 * noise
    if high < 0 or (high == 0 and kind == CELL) or not has_room(r):
        return
    weight = 0 if low < 0 and high < SLIVER * noise else weight
    if low < 0 and high == 0 and kind == SKIN:
        start = r.tops[1]
        for row in range(first, stop):
            _copy_row(r, row, space)
            r.tops[1] += r.levels[row - first] == 0
        first, stop = start, r.tops[1]
    elif low < 0 and kind != LOOSE:
        first, stop = cut(r, first, stop, space)
    new = r.tops[0]
    r.pieces[new, OWNER], r.pieces[new, KIND], r.pieces[new, WEIGHT] = owner, kind, weight
    r.pieces[new, FIRST], r.pieces[new, STOP] = first, stop
    r.tops[0] += 1


@step
def narrow(m: Mesh, r: Region, planes: Floats, least: float, space: Size) -> None:
    """Cut the last piece by each of `planes`, and drop it if nothing is left."""
    piece, free = r.tops[0] - 1, r.tops[1]
    for plane in range(len(planes) - 1, -1, -1):
        add_part(m, r, piece, planes, plane, least, space)
        r.tops[0] -= 1
        if r.tops[0] == piece:
            break
        move_piece(r, piece + 1, piece)
    if has_room(r):  # Take back the rows of the cuts before the last.
        r.tops[1] = free
        if r.tops[0] > piece and r.pieces[piece, FIRST] >= free:
            for row in range(r.pieces[piece, FIRST], r.pieces[piece, STOP]):
                _copy_row(r, row, space)
                r.tops[1] += 1
            r.pieces[piece, FIRST], r.pieces[piece, STOP] = free, r.tops[1]


@step
def tighten(m: Mesh, r: Region, start: int, depth: int, walls: Floats, blur: float, space: Size) -> None:
    """If the pieces from `start` on have no CELL, cut each LOOSE one down to a HALO."""
    stop = r.tops[0]
    for piece in range(start, stop):
        if r.pieces[piece, KIND] == CELL:
            return
    r.tops[0] = start
    for piece in range(start, stop):
        # A cut writes one row beyond the last piece, and there one may still be waiting.
        kept, after = r.tops[0], min(stop, len(r.pieces) - 1)
        move_piece(r, piece, after)
        r.tops[0] = after + 1
        if r.pieces[after, KIND] == LOOSE:
            r.pieces[after, KIND] = HALO
            narrow(m, r, r.path[:depth], 0.0 * blur, space)
            if r.tops[0] > after:
                narrow(m, r, walls, blur, space)
        move_piece(r, after, kept)
        r.tops[0] = kept + (r.tops[0] > after)


@step
def add_simplex(
    m: Mesh, r: Region, cell: int, without: int, kind: int, walls: Floats, blur: float, space: Size
) -> None:
    """Add the part of a cell, or of its facet `without` one corner, that is within the planes `walls` of the bin."""
    if not has_room(r):
        return
    piece, first = r.tops[0], r.tops[1]
    count = m.cells.shape[1] - (without >= 0)
    for i in range(count):
        for axis in range(len(space)):
            r.rows[first + i, axis] = m.points[m.cells[cell, i + (0 <= without <= i)], axis]
        r.masks[first + i] = (1 << count) - 1 - (1 << i)
    r.pieces[piece, OWNER], r.pieces[piece, KIND], r.pieces[piece, WEIGHT] = cell, kind, kind <= SKIN
    r.pieces[piece, FIRST], r.pieces[piece, STOP] = first, first + count
    r.tops[1] += count
    r.tops[0] += 1
    narrow(m, r, walls, blur, space)
    if r.tops[0] == piece and has_room(r):
        r.tops[1] = first


@step
def trimmed_box(m: Mesh, r: Region, cell: int, margin: float, depth: int, space: Size) -> tuple[int, int]:
    """The rows of the region's part, by the first `depth` planes of its path, of a cell's box with a margin."""
    first, ambient = r.tops[1], len(space)
    if not has_room(r):
        return first, first
    stop = r.tops[1] = first + (1 << ambient)
    for row in range(first, stop):
        r.masks[row] = 0
    for axis in range(ambient):
        low, high = math.inf, -math.inf
        for vertex in m.cells[cell]:
            low, high = min(low, m.points[vertex, axis]), max(high, m.points[vertex, axis])
        low, high = max(low - margin, r.walls[0, axis]), min(high + margin, r.walls[1, axis])
        if low > high:
            return first, first
        for corner in range(1 << ambient):
            side = corner >> axis & 1
            r.rows[first + corner, axis] = high if side else low
            r.masks[first + corner] |= 1 << 2 * axis + side
    return _trimmed(r, first, stop, depth, m.noise[cell], space)


@step
def trimmed_cell(
    m: Mesh, r: Region, cell: int, margin: float, depth: int, corners: Size, space: Size
) -> tuple[int, int]:
    """`trimmed_box` for a cell that fills its space, grown by moving its facets out. It has far fewer corners."""
    first, gradients, growth = r.tops[1], scratch(np.float64, (corners, space)), scratch(np.float64, (corners,))
    if not has_room(r):
        return first, first
    differentiate(m.charts, cell, gradients, corners, space)
    for corner in range(len(corners)):
        growth[corner] = margin * math.sqrt(dot(gradients, corner, gradients, corner, space))
    for corner in range(len(corners)):
        r.masks[first + corner] = (1 << len(corners)) - 1 - (1 << corner)
        for axis in range(len(space)):
            r.rows[first + corner, axis] = own = m.points[m.cells[cell, corner], axis]
            for other in range(len(corners)):
                r.rows[first + corner, axis] += growth[other] * (own - m.points[m.cells[cell, other], axis])
    r.tops[1], planes = first + len(corners), depth
    for side in range(2):
        for axis in range(len(space)):
            for column in range(len(space)):
                r.path[planes, column] = (1 - 2 * side) * (column == axis)
            r.path[planes, len(space)] = (1 - 2 * side) * r.walls[side, axis]
            planes += 1
    return _trimmed(r, first, first + len(corners), planes, m.noise[cell], space)


@step
def _trimmed(r: Region, first: int, stop: int, depth: int, noise: float, space: Size) -> tuple[int, int]:
    for plane in range(depth - 1, -1, -1):  # The last cuts take the most away.
        lowest = 0.0
        for row in range(first, stop):
            height = level(r.path, plane, r.rows, row, space)
            r.levels[row - first] = height = height if abs(height) > noise else 0.0
            lowest = min(lowest, height)
        if lowest < 0:
            first, stop = cut(r, first, stop, space)
    return first, stop
