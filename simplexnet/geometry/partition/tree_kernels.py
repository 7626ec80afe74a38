"""Grow a tree of planes in each bin, until one cell can answer for each of its regions."""

import math
from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.jit import Size, hot_kernel, inline, scratch, step
from simplexnet.geometry.partition.leaf_kernels import ABSENT, DONE, examine
from simplexnet.geometry.partition.plane_kernels import OWN, shared_key, shared_plane
from simplexnet.geometry.partition.region_kernels import (
    CELL,
    FIRST,
    GRAZING,
    HALO,
    KIND,
    LOOSE,
    OWNER,
    SKIN,
    SLIVER,
    STOP,
    WEIGHT,
    Mesh,
    Region,
    add_part,
    add_simplex,
    has_room,
    level,
    move_piece,
    tighten,
)

NOTHING = -1  # the leaf with no cell; cell c is the leaf -2 - c, and a node is its own row
MAX_DEPTH = 96
CANDIDATES, JUDGES = 32, 48  # the most planes that are tried for a cut, and the most pieces that they are tried on
NO_ROOM, TOO_DEEP = -1, -2  # in place of a depth
# The columns of a region that waits for its turn.
START, END, ROWS, DEPTH, SLOT, KEY = range(6)


class Nodes(NamedTuple):
    """Decisions, each after its parent."""

    planes: Floats  # (room, D + 1)
    keys: Ints  # (room,)
    children: Ints  # (room, 2) below the plane, and above it


class Work(NamedTuple):
    """One thread's memory, besides its `Region`."""

    waiting: Ints  # (MAX_DEPTH + 2, 6)
    sides: Floats  # (MAX_DEPTH + 2, D + 1) the last plane of each waiting region
    planes: Floats  # (2 D + 1, D + 1) the walls of the bin, then a candidate


@inline
def _random(state: int) -> int:
    return (state * 6364136223846793005 + 1442695040888963407) & 0x7FFFFFFFFFFFFFFF


@step
def _score(m: Mesh, r: Region, judges: Ints, planes: Floats, plane: int, shared: bool, space: Size) -> float:
    """About the work that a cut leaves among the pieces `judges`, or infinite if it is no progress.

    Both sides must have some depth, or rounding could send a point into a region that has no pieces. There are
    only so many `shared` planes, so one of those may leave all the pieces on one of its sides.
    """
    below = above = flat = 0
    for piece in judges:
        low, high, thin = math.inf, -math.inf, SLIVER * m.noise[r.pieces[piece, OWNER]]
        for row in range(r.pieces[piece, FIRST], r.pieces[piece, STOP]):
            height = level(planes, plane, r.rows, row, space)
            low, high = min(low, height), max(high, height)
        below, above, flat = below + (low < -thin), above + (high > thin), flat + (-thin <= low and high <= thin)
    if min(below, above) == 0 or flat + (min(below, above) if shared else max(below, above)) == len(judges):
        return math.inf
    return max(below, above) + 0.5 * (below + above) + 2 * flat + (not shared)


@step
def _halve(
    m: Mesh, r: Region, w: Work, start: int, stop: int, depth: int, seed: int, corners: Size, space: Size
) -> int:
    """Write the plane that best halves the pieces to `r.path[depth]` and return its key, or DONE if none parts any."""
    judges, keys = scratch(np.int64, JUDGES), scratch(np.int64, CANDIDATES)
    count = cells = 0
    for piece in range(start, stop):
        if r.pieces[piece, WEIGHT]:
            seed, count = _random(seed), count + 1
            cells += r.pieces[piece, KIND] == CELL or len(corners) <= len(space)
            slot = count - 1 if count <= JUDGES else (seed >> 20) % count
            if slot < JUDGES:
                judges[slot] = piece
    if cells < 2:
        return DONE
    count, trial, ambient = min(count, JUDGES), len(w.planes) - 1, len(space)
    best, least, tried = DONE, math.inf, 0
    facets = count * len(corners) if len(corners) > 1 else 0
    for attempt in range(min(facets, 2 * CANDIDATES) + ambient):
        seed = _random(seed)
        if attempt < ambient:  # Across the middle of an axis, which parts sheets that share no facet.
            if len(corners) > ambient or count < 3:
                continue
            low, high = math.inf, -math.inf
            for piece in judges[:count]:
                for row in range(r.pieces[piece, FIRST], r.pieces[piece, STOP]):
                    low, high = min(low, r.rows[row, attempt]), max(high, r.rows[row, attempt])
            for axis in range(ambient):
                w.planes[trial, axis] = axis == attempt
            key, w.planes[trial, ambient] = OWN, low + 0.4987 * (high - low)
        else:
            choice = attempt - ambient if facets <= 2 * CANDIDATES else (seed >> 20) % facets
            owner = r.pieces[judges[choice // len(corners)], OWNER]
            key = shared_key(m, owner * len(corners) + choice % len(corners))
            known = tried == CANDIDATES
            for other in range(tried):
                known |= keys[other] == key
            for above in range(depth):
                known |= r.keys[above] == key
            if known:
                continue
            keys[tried], tried = key, tried + 1
            shared_plane(m, key, w.planes, trial, corners, space)
        score = _score(m, r, judges[:count], w.planes, trial, key != OWN, space) + (seed >> 53) / 1024
        if score < least:
            best, least = key, score
            for column in range(ambient + 1):
                r.path[depth, column] = w.planes[trial, column]
    return best


@step
def _settle(m: Mesh, r: Region, start: int, stop: int, depth: int, corners: Size, space: Size) -> tuple[int, int, int]:
    """`examine`, once the pieces of the cells that do not matter are dropped. Also returns where the rest stop."""
    while stop > start:
        cell, key = examine(m, r, start, stop, depth, corners, space)
        if key != ABSENT:
            return cell, key, stop
        for piece in range(stop - 1, start - 1, -1):
            if r.pieces[piece, OWNER] == cell:
                stop -= 1
                move_piece(r, stop, piece)
    return -1, DONE, stop


@step
def _slack(m: Mesh, r: Region, start: int, stop: int, planes: Floats, plane: int, space: Size) -> float:
    """How far below a plane a CELL must be kept: not at all, unless the side above may be a needle or a fin.

    Towards its tip such a region is thinner than rounding, and would have no pieces there.
    """
    noise = 0.0
    for piece in range(start, stop):
        if r.pieces[piece, KIND] == CELL:
            noise = max(noise, m.noise[r.pieces[piece, OWNER]])
            for row in range(r.pieces[piece, FIRST], r.pieces[piece, STOP]):
                if level(planes, plane, r.rows, row, space) > 0.1 * GRAZING * m.noise[r.pieces[piece, OWNER]]:
                    return 0.0
    return 3 * noise


@step
def _grow(
    m: Mesh,
    r: Region,
    w: Work,
    walls: Floats,
    blur: float,
    nodes: Nodes,
    used: int,
    seed: int,
    corners: Size,
    space: Size,
) -> tuple[int, int, int]:
    """Grow a tree for the pieces in `r`, with its nodes from row `used` on. Returns its root, depth and last row."""
    root, deepest, top, ambient = NOTHING, 0, 0, len(space)
    w.waiting[0, START], w.waiting[0, END], w.waiting[0, ROWS] = 0, r.tops[0], r.tops[1]
    w.waiting[0, DEPTH], w.waiting[0, SLOT] = 0, -1
    while top >= 0:
        start, stop, depth, slot = (
            w.waiting[top, START],
            w.waiting[top, END],
            w.waiting[top, DEPTH],
            w.waiting[top, SLOT],
        )
        r.tops[0], r.tops[1], deepest, seed = stop, w.waiting[top, ROWS], max(deepest, depth), _random(seed)
        for column in range(ambient + 1 if depth else 0):
            r.path[depth - 1, column], r.keys[depth - 1] = w.sides[top, column], w.waiting[top, KEY]
        if len(corners) > ambient:
            tighten(m, r, start, depth, walls, blur, space)
        top, stop, cell, key = top - 1, r.tops[0], -1, DONE
        if stop > start:
            key = _halve(m, r, w, start, stop, depth, seed, corners, space)
        # Deep down, one cell may cover all the others that overlap there.
        if key != DONE and depth > 8 and depth % 4 == 0:
            for column in range(ambient + 1):
                w.sides[top + 1, column] = r.path[depth, column]
            cell, verdict = examine(m, r, start, stop, depth, corners, space)
            for column in range(ambient + 1):
                r.path[depth, column] = w.sides[top + 1, column]
            key = DONE if verdict == DONE else key
        elif key == DONE:
            cell, key, stop = _settle(m, r, start, stop, depth, corners, space)
        child = -2 - cell if key == DONE else used
        if slot < 0:
            root = child
        else:
            nodes.children[slot // 2, slot % 2] = child
        if key != DONE and (used == len(nodes.keys) or depth == MAX_DEPTH):
            return root, TOO_DEEP if depth == MAX_DEPTH else NO_ROOM, used
        for side in range(0 if key == DONE else 2):
            top, first = top + 1, r.tops[0]
            for column in range(ambient + 1):
                nodes.planes[used, column] = r.path[depth, column]
                w.sides[top, column] = r.path[depth, column] * (2 * side - 1)
            slack = _slack(m, r, start, stop, w.sides, top, space)
            for piece in range(start, stop):
                add_part(m, r, piece, w.sides, top, slack * (r.pieces[piece, KIND] == CELL), space)
            w.waiting[top, START], w.waiting[top, END], w.waiting[top, ROWS] = first, r.tops[0], r.tops[1]
            w.waiting[top, DEPTH], w.waiting[top, SLOT], w.waiting[top, KEY] = depth + 1, 2 * used + side, key
            nodes.keys[used] = key
        used += key != DONE
        if not has_room(r):
            return root, NO_ROOM, used
    return root, deepest, used


@hot_kernel
def grow_trees(
    m: Mesh, r: Region, w: Work, boxes: Floats, blur: float, starts: Ints, members: Ints, seed: int, nodes: Nodes,
    roots: Ints, depths: Ints, corners: Size, space: Size,
) -> int:  # fmt: skip
    """Grow a tree in each of the (b, 2, D) `boxes`, for the cells `members[starts[b]:starts[b + 1]]`.

    A point may be put in a box that it misses by `blur`. Returns the number of nodes, or NO_ROOM or TOO_DEEP.
    """
    used, ambient = 0 * seed, len(space)
    for box in range(len(boxes)):
        r.tops[0] = r.tops[1] = 0
        for side in range(2):
            for axis in range(ambient):
                r.walls[side, axis] = boxes[box, side, axis] + (2 * side - 1) * blur
                for column in range(ambient):
                    w.planes[side * ambient + axis, column] = (1 - 2 * side) * (column == axis)
                w.planes[side * ambient + axis, ambient] = (1 - 2 * side) * boxes[box, side, axis]
        walls, whole = w.planes[: 2 * ambient], np.int64(-1)
        for cell in members[starts[box] : starts[box + 1]]:
            if len(corners) > ambient:
                add_simplex(m, r, cell, whole, np.int64(CELL), walls, blur, space)
            for without in range(len(corners) if len(corners) > ambient else 1):
                if len(corners) <= ambient or m.rim[cell, without]:
                    for kind in (SKIN, LOOSE if len(corners) > ambient else HALO):
                        add_simplex(m, r, cell, without if len(corners) > ambient else whole, kind, walls, blur, space)
        if not has_room(r):
            return NO_ROOM
        roots[box], depths[box], used = _grow(m, r, w, walls, blur, nodes, used, seed + box, corners, space)
        if depths[box] < 0:
            return depths[box]
    return used
