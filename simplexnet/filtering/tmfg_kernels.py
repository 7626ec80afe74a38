"""Kernels of the TMFG: two passes over the matrix, then greedy insertion."""

from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import hot_kernel, inline

TILE = 64


class Growth(NamedTuple):
    """A triangulated sphere that is being grown.

    A face keeps a shortlist of its best free vertices, and looks further only when it wins with a vertex
    that has gone elsewhere since. Until then its gain is an upper bound, so the order of insertion is exact.
    """

    cells: Ints  # (n - 3, 4)
    faces: Ints  # (slots, 3)
    shortlist: Ints  # (slots, k) vertices, best first; -1 past the end
    gains: Floats  # (slots, k) their summed weights to the face; -inf past the end
    winners: Ints  # (2 * slots,) a tournament over the slots, with the best at 1; slots is a power of two
    free: Ints  # (n - 4,) the vertices yet to insert, ascending, at the front
    placed: Array  # (n,) bool


@hot_kernel
def survey(weights: Array, start: int, stop: int) -> tuple[float, float, float]:
    """Over rows `start:stop` up to the diagonal, and their mirror image: sum, largest size, largest gap."""
    total = largest = gap = 0.0
    for left in range(0, stop, TILE):
        for i in range(max(start, left), stop):
            for j in range(left, min(left + TILE, i)):
                below, above = np.float64(weights[i, j]), np.float64(weights[j, i])
                total += below + above
                if abs(below - above) > gap:
                    gap = abs(below - above)
                if abs(below) > largest:
                    largest = abs(below)
    for i in range(start, stop):
        total += weights[i, i]
    return total, largest, gap


@hot_kernel
def strengths(weights: Array, mean: float, out: Floats, start: int, stop: int) -> None:
    """The sum of each row's weights above `mean`."""
    for i in range(start, stop):
        total = 0.0
        for j in range(len(weights)):
            total += weights[i, j] * np.float64(weights[i, j] > mean)
        out[i] = total


@inline
def _replay(growth: Growth, slot: int) -> None:
    """Update the tournament after the gain of `slot` changed. Ties go to the lower slot."""
    node = (len(growth.faces) + slot) // 2
    while node:
        left, right = growth.winners[2 * node], growth.winners[2 * node + 1]
        growth.winners[node] = left if growth.gains[left, 0] >= growth.gains[right, 0] else right
        node //= 2


@hot_kernel
def _scan(weights: Array, growth: Growth, slot: int, n_free: int) -> None:
    """Make the shortlist of a face from all free vertices. Ties go to the lower vertex."""
    shortlist, gains = growth.shortlist[slot], growth.gains[slot]
    last = len(gains) - 1
    for k in range(last + 1):
        shortlist[k], gains[k] = -1, -np.inf
    x, y, z = weights[growth.faces[slot, 0]], weights[growth.faces[slot, 1]], weights[growth.faces[slot, 2]]
    to_beat = -np.inf
    for i in range(n_free):
        v = np.uint64(growth.free[i])
        gain = np.float64(x[v]) + y[v] + z[v]
        if gain > to_beat:
            k = last
            while k and gains[k - 1] < gain:
                shortlist[k], gains[k] = shortlist[k - 1], gains[k - 1]
                k -= 1
            shortlist[k], gains[k] = v, gain
            to_beat = gains[last]
    _replay(growth, slot)


@inline
def _best_face(weights: Array, growth: Growth, n_free: int) -> int:
    """The slot with the largest gain, once its first choice is a free vertex."""
    while True:
        slot = growth.winners[1]
        shortlist, gains = growth.shortlist[slot], growth.gains[slot]
        if not growth.placed[shortlist[0]]:
            return slot
        kept = 0
        for k in range(len(gains)):
            vertex, gain = shortlist[k], gains[k]
            shortlist[k], gains[k] = -1, -np.inf
            if vertex >= 0 and not growth.placed[vertex]:
                shortlist[kept], gains[kept] = vertex, gain
                kept += 1
        if kept:
            _replay(growth, slot)
        else:
            _scan(weights, growth, slot, n_free)


@hot_kernel
def insert(weights: Array, growth: Growth, start: int, stop: int) -> None:
    """Add cells `start:stop`, each by placing the best vertex in the best face."""
    cells, faces, free = growth.cells, growth.faces, growth.free
    if start == 1:
        for slot in range(4):
            _scan(weights, growth, slot, len(free))
    for cell in range(start, stop):
        n_free = len(cells) - cell
        slot = _best_face(weights, growth, n_free)
        v, x, y, z = growth.shortlist[slot, 0], faces[slot, 0], faces[slot, 1], faces[slot, 2]
        cells[cell, 0], cells[cell, 1], cells[cell, 2], cells[cell, 3] = v, x, y, z
        growth.placed[v] = True
        for i in range(n_free - 1):
            free[i] = free[i + 1] if free[i] >= v else free[i]
        for new, a, b in ((slot, x, y), (2 * cell + 2, x, z), (2 * cell + 3, y, z)):
            faces[new, 0], faces[new, 1], faces[new, 2] = a, b, v
            _scan(weights, growth, new, n_free - 1)
