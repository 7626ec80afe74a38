"""The star condition, cell by cell.

The image of a cell lies within its interpolation error of the *hull* of its corners' images. A point's
projection on L is in the open star of w if the point is nearer to L than to every simplex that lacks w. A
cell's *room* for w is the largest interpolation error at which that holds for its whole image.
"""

import math
from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import Size, hot_kernel, inline, scratch
from simplexnet.geometry.locate.tree_kernels import STACK, closest_on_face, project
from simplexnet.topology.adjacency_kernels import place_in

_DIRECTIONS = 7  # separating planes that are tried between a hull and a face


class Hulls(NamedTuple):
    """c cells of K, and what is known of their images."""

    corners: Floats  # (c, d + 1, D) g at the corners
    heights: Floats  # (c, d + 1) an affine function on the hull that is at least the distance to L
    least: Floats  # (c,) room below this counts as none
    candidates: Ints  # (c, m + 1) vertices of L
    rooms: Floats  # (c, m + 1) for each candidate: zero, or lowered from a cap as faces are met


@hot_kernel
def share_homes(cells: Ints, homes: Ints, shared: Array) -> None:
    """Mark which vertices of the home of each cell's first corner are in the homes of all its corners."""
    for cell in range(len(cells)):
        for slot in range(homes.shape[1]):
            shared[cell, slot] = True
            for corner in range(1, cells.shape[1]):
                shared[cell, slot] &= place_in(homes, cells[cell, corner], homes[cells[cell, 0], slot]) >= 0


@hot_kernel
def choose_vertices(
    cells: Ints, homes: Ints, rooms: Floats, snaps: Floats, favourites: Ints, chosen: Ints, least: Floats
) -> None:
    """Send each vertex to the nearest vertex of its home that all its cells have room for, or its favourite.

    `snaps` (n, m + 1) holds the distances, and is overwritten with infinity where there is no room.
    `least` (k,) gets each cell's least room for the vertices that its corners go to.
    """
    for cell in range(len(cells)):
        for vertex in cells[cell]:
            for slot in range(homes.shape[1]):
                found = place_in(homes, cells[cell, 0], homes[vertex, slot])
                if found < 0 or rooms[cell, found] == 0:
                    snaps[vertex, slot] = np.inf
    for vertex in range(len(homes)):
        best = favourites[vertex]
        for slot in range(homes.shape[1]):
            best = slot if snaps[vertex, slot] < snaps[vertex, best] else best
        chosen[vertex] = best
    for cell in range(len(cells)):
        least[cell] = np.inf
        for vertex in cells[cell]:
            found = place_in(homes, cells[cell, 0], homes[vertex, chosen[vertex]])
            least[cell] = min(least[cell], rooms[cell, found] if found >= 0 else 0.0)


@inline
def _closest_on_face(vertices: Floats, face: int, best: Floats, corners: Size, space: Size) -> None:
    """Fill in the weights of the point closest to the origin on a face, which is a bit mask of `vertices`."""
    weights = scratch(np.float64, (corners,))
    gap = project(vertices, face, weights, corners, space)
    closest_on_face(vertices, face, gap, weights, np.inf, best, corners, space)


@inline
def _face_room(
    hulls: Hulls, hull: int, points: Floats, cells: Ints, cell: int, face: int, wanted: float, corners: Size,
    space: Size,
) -> float:  # fmt: skip
    """A lower bound on half of how much further the hull is from a face than from L; zero if too little.

    Any plane gives a bound. The first is normal to the line between the centres, which is cheap, and gives
    the `wanted` room for most faces. The others are normal to the shortest way from the face to a probe,
    which starts at the hull's centre and moves towards the corner that limits the bound.
    """
    vertices = scratch(np.float64, (corners, space))
    weights = scratch(np.float64, (corners,))
    probe = scratch(np.float64, (space,))
    normal = scratch(np.float64, (space,))
    y, count = hulls.corners, hulls.corners.shape[1]
    height = room = 0.0
    for axis in range(len(space)):
        probe[axis] = 0.0
        for i in range(count):
            probe[axis] += y[hull, i, axis] / count
    for i in range(count):
        height += hulls.heights[hull, i] / count
    for attempt in range(_DIRECTIONS):
        for j in range(len(corners)):
            weights[j] = (face >> j & 1) / (len(corners) - (face + 1 < 1 << len(corners)))
            for axis in range(len(space)):
                vertices[j, axis] = points[cells[cell, j], axis] - probe[axis]
        if attempt:
            _closest_on_face(vertices, face, weights, corners, space)
        length = 0.0
        for axis in range(len(space)):
            normal[axis] = 0.0
            for j in range(len(corners)):
                normal[axis] -= weights[j] * vertices[j, axis]
            length += normal[axis] ** 2
        length = math.sqrt(length)
        if not length - height > 2 * hulls.least[hull]:
            return 0.0
        support, lowest, worst = -np.inf, np.inf, 0
        for j in range(len(corners)):
            along = 0.0
            for axis in range(len(space)):
                along += normal[axis] * vertices[j, axis]
            support = max(support, along) if face >> j & 1 else support
        for i in range(count):
            along = -support - hulls.heights[hull, i] * length
            for axis in range(len(space)):
                along += normal[axis] * (y[hull, i, axis] - probe[axis])
            if along < lowest:
                lowest, worst = along, i
        room = max(room, lowest / length / 2)
        if room >= (2 * hulls.least[hull] if attempt else wanted):
            break
        step = 2 / (attempt + 2) if attempt else 0.0
        height += step * (hulls.heights[hull, worst] - height)
        for axis in range(len(space)):
            probe[axis] += step * (y[hull, worst, axis] - probe[axis])
    return room if room > hulls.least[hull] else 0.0


@hot_kernel
def lower_rooms(hulls: Hulls, pairs: Ints, points: Floats, cells: Ints, corners: Size, space: Size) -> None:
    """For each (hull, cell of L) column of `pairs`, lower each candidate's room to what that cell leaves."""
    whole = (1 << len(corners)) - 1
    for pair in range(pairs.shape[1]):
        hull, cell, of_whole = pairs[0, pair], pairs[1, pair], -1.0
        for slot in range(len(corners)):
            room, corner = hulls.rooms[hull, slot], place_in(cells, cell, hulls.candidates[hull, slot])
            found = of_whole
            if room > 0 and (corner >= 0 or of_whole < 0):
                face = whole if corner < 0 else whole & ~(1 << corner)
                found = _face_room(hulls, hull, points, cells, cell, face, room, corners, space)
                of_whole = found if corner < 0 else of_whole
            hulls.rooms[hull, slot] = max(min(room, found), 0.0)


@hot_kernel
def measure_heights(
    y: Floats, anchors: Ints, points: Floats, cells: Ints, heights: Floats, corners: Size, space: Size
) -> None:
    """The distances from each hull's corners `y` to one of its `anchors`, (c, d + 1) cells: the nearest in sum.

    The distance to a simplex is convex, so their interpolant bounds it, and so the distance to L. A hull
    with one anchor for all its corners keeps the `heights` that it came with.
    """
    vertices = scratch(np.float64, (corners, space))
    weights = scratch(np.float64, (corners,))
    trial = scratch(np.float64, STACK)
    for hull in range(len(y)):
        best, same = np.inf, True
        for anchor in anchors[hull]:
            same &= anchor == anchors[hull, 0]
        for a in range(0 if same else y.shape[1]):
            if place_in(anchors, hull, anchors[hull, a]) > a:
                continue
            total = 0.0
            for i in range(y.shape[1]):
                for j in range(len(corners)):
                    for axis in range(len(space)):
                        vertices[j, axis] = points[cells[anchors[hull, a], j], axis] - y[hull, i, axis]
                _closest_on_face(vertices, (1 << len(corners)) - 1, weights, corners, space)
                square = 0.0
                for axis in range(len(space)):
                    offset = 0.0
                    for j in range(len(corners)):
                        offset += weights[j] * vertices[j, axis]
                    square += offset * offset
                trial[i] = math.sqrt(square)
                total += trial[i]
            if total < best:
                best = total
                for i in range(y.shape[1]):
                    heights[hull, i] = trial[i]
