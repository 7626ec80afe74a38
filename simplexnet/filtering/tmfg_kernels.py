"""Kernels of the TMFG: two passes over the matrix, then greedy insertion."""

from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import hot_kernel, inline

TILE = 64


class Growth(NamedTuple):
    """A triangulated sphere that is being grown.

    Each free vertex holds its best gain over all faces. Once that face has gone to another vertex the gain
    is stale, but still an upper bound, so the vertex looks again only when it might win. Keeping a best
    vertex for each face instead takes many times more scans where a few factors drive all the weights.
    """

    cells: Ints  # (n - 3, 4)
    faces: Array  # (2n - 4, 3) uint32, by slot
    made: Ints  # (2n - 4,) the cell that made the face now in each slot
    free: Array  # (n - 4,) uint32 the vertices yet to insert, ascending, at the front
    gains: Floats  # (n,) each vertex's best gain: its summed weight to a face,
    slots: Ints  # (n,) the slot of that face,
    found_at: Ints  # (n,) and the cell that had made it; the gain is stale if `made` has changed since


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
def _keep_if_best(growth: Growth, v: int, gain: float, slot: int) -> None:
    """Ties go to the lower slot."""
    if gain > growth.gains[v] or (gain == growth.gains[v] and slot <= growth.slots[v]):
        growth.gains[v], growth.slots[v], growth.found_at[v] = gain, slot, growth.made[slot]


@inline
def _stale(growth: Growth, v: int) -> bool:
    return growth.found_at[v] != growth.made[growth.slots[v]]


@inline
def _beats(growth: Growth, v: int, other: int) -> bool:
    """Ties go to the lower slot, then to the lower vertex."""
    if growth.gains[v] != growth.gains[other]:
        return growth.gains[v] > growth.gains[other]
    return growth.slots[v] < growth.slots[other] or (growth.slots[v] == growth.slots[other] and v < other)


@hot_kernel
def _find_best_face(weights: Array, growth: Growth, v: int, n_faces: int) -> None:
    """Find the best of all faces for `v`.

    None beats its stale gain, and one that equals it has a later slot. So the search starts at that slot
    and stops at an equal gain, which keeps matrices with many ties quick.
    """
    row, faces, bound, best = weights[v], growth.faces, growth.gains[v], -np.inf
    growth.gains[v] = best
    for start, stop in ((growth.slots[v], n_faces), (0, growth.slots[v])):
        for slot in range(np.uint64(start), np.uint64(stop)):
            gain = np.float64(row[faces[slot, 0]]) + row[faces[slot, 1]] + row[faces[slot, 2]]
            if gain >= best:
                _keep_if_best(growth, v, gain, np.int64(slot))
                best = gain
                if gain == bound:
                    return


@hot_kernel
def _join(weights: Array, growth: Growth, cell: int, v: int) -> int:
    """Put `v` in its face and try the three new ones. Returns a vertex with the highest gain, stale or not."""
    faces, free, gains, slot = growth.faces, growth.free, growth.gains, growth.slots[v]
    x, y, z = faces[slot, 0], faces[slot, 1], faces[slot, 2]
    growth.cells[cell, 0], growth.cells[cell, 1], growth.cells[cell, 2], growth.cells[cell, 3] = v, x, y, z
    for new, a, b in ((slot, x, y), (2 * cell + 2, x, z), (2 * cell + 3, y, z)):
        faces[new, 0], faces[new, 1], faces[new, 2], growth.made[new] = a, b, v, cell
    to_x, to_y, to_z, to_v = weights[x], weights[y], weights[z], weights[v]
    leader, highest = v, -np.inf
    for i in range(len(growth.cells) - cell - 1):
        free[i] = u = free[i] if free[i] < v else free[i + 1]
        xyv = np.float64(to_x[u]) + to_y[u] + to_v[u]
        xzv = np.float64(to_x[u]) + to_z[u] + to_v[u]
        yzv = np.float64(to_y[u]) + to_z[u] + to_v[u]
        if max(xyv, xzv, yzv) >= gains[u]:
            _keep_if_best(growth, u, xyv, slot)
            _keep_if_best(growth, u, xzv, 2 * cell + 2)
            _keep_if_best(growth, u, yzv, 2 * cell + 3)
        if gains[u] > highest:
            leader, highest = u, gains[u]
    return leader


@hot_kernel
def insert(weights: Array, growth: Growth, start: int, stop: int) -> None:
    """Add cells `start:stop`, each by placing the best vertex in the best face."""
    best = growth.free[0]
    for cell in range(start, stop):
        if _stale(growth, best):
            _find_best_face(weights, growth, best, 2 * cell + 2)
        to_beat = growth.gains[best]
        for i in range(len(growth.cells) - cell):
            v = growth.free[i]
            if growth.gains[v] >= to_beat and _beats(growth, v, best):
                if _stale(growth, v):
                    _find_best_face(weights, growth, v, 2 * cell + 2)
                if _beats(growth, v, best):
                    best, to_beat = v, growth.gains[v]
        best = _join(weights, growth, cell, best)
