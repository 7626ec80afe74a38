"""Kernels of the TMFG and the MFCF: two passes over the matrix, then greedy insertion.

A face is a facet of a clique, which a free vertex may join. `unrolled` is `size(corners of a face)`, or `size(0)` to
read that number at run time, so that one compilation serves every clique size.
"""

from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import Size, hot_kernel, inline

TILE = 64


class Growth(NamedTuple):
    """A tree of cliques of k vertices each, which is being grown.

    Each free vertex holds its best gain over all faces. Once other vertices have used that face up the gain
    is stale, but still an upper bound, so the vertex looks again only when it might win. Keeping a best
    vertex for each face instead takes many times more scans where a few factors drive all the weights.
    """

    cells: Ints  # (free + 1, k)
    faces: Array  # (slots, k - 1) uint32
    made: Ints  # (slots,) the cell that made the face now in each slot
    uses: Ints  # (slots,) how many vertices have joined that face
    free: Array  # (free,) uint32 the vertices yet to insert, ascending, at the front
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
def _find_best_face(weights: Array, growth: Growth, v: int, n_faces: int, unrolled: Size) -> None:
    """Find the best of all faces for `v`.

    None beats its stale gain, and one that equals it has a later slot. So the search starts at that slot
    and stops at an equal gain, which keeps matrices with many ties quick.
    """
    row, faces, bound, best = weights[v], growth.faces, growth.gains[v], -np.inf
    growth.gains[v] = best
    for start, stop in ((growth.slots[v], n_faces), (0, growth.slots[v])):
        for slot in range(np.uint64(start), np.uint64(stop)):
            gain = np.float64(row[faces[slot, 0]])
            for corner in range(1, len(unrolled) or faces.shape[1]):
                gain += row[faces[slot, corner]]
            if gain >= best:
                _keep_if_best(growth, v, gain, np.int64(slot))
                best = gain
                if gain == bound:
                    return


@inline
def _add_faces(growth: Growth, cell: int, first: int, others: int) -> None:
    """Put the faces around a cell's new vertex in slot `first`, and in those after `others`.

    Each leaves out one of the old corners, from the last to the first.
    """
    corners, width = growth.cells[cell], growth.faces.shape[1]
    for i in range(width):
        slot = others + i if i else first
        for j in range(1, width):
            growth.faces[slot, j - 1] = corners[j + (j >= width - i)]
        growth.faces[slot, width - 1], growth.made[slot], growth.uses[slot] = corners[0], cell, 0


@hot_kernel
def _try_new_faces(weights: Array, growth: Growth, cell: int, first: int, others: int, unrolled: Size) -> int:
    """Offer what `_add_faces` made to the free vertices. Returns one with the highest gain, stale or not."""
    free, gains, width = growth.free, growth.gains, len(unrolled) or growth.faces.shape[1]
    corners = growth.cells[cell].view(np.uint64)
    v = leader = growth.cells[cell, 0]
    to_v, highest = weights[v], -np.inf
    for i in range(len(growth.cells) - cell - 1):
        free[i] = u = free[i] if free[i] < v else free[i + 1]
        # The best new face leaves out the weakest old corner, so one pass tells whether any is worth a look.
        whole, but_one = np.float64(weights[corners[1], u]), 0.0
        for j in range(2, width + 1):
            but_one = max(but_one + weights[corners[j], u], whole)
            whole += weights[corners[j], u]
        gain = but_one + to_v[u]
        if gain > gains[u] or (gain == gains[u] and first <= growth.slots[u]):
            for k in range(width):
                slot, gain = others + k if k else first, 0.0
                for j in range(width):
                    gain += weights[growth.faces[np.uint64(slot), j], u]
                _keep_if_best(growth, u, gain, slot)
        if gains[u] > highest:
            leader, highest = u, gains[u]
    return leader


@hot_kernel
def insert(
    weights: Array, growth: Growth, start: int, stop: int, n_faces: int, threshold: float, max_uses: int, unrolled: Size
) -> tuple[int, int]:
    """Add cells `start:stop`, each by placing the best vertex in the best face, while it gains over `threshold`.

    Returns the numbers of cells and of faces that there are then.
    """
    best, width = growth.free[0], growth.faces.shape[1]
    for cell in range(start, stop):
        if _stale(growth, best):
            _find_best_face(weights, growth, best, n_faces, unrolled)
        to_beat = growth.gains[best]
        for i in range(len(growth.cells) - cell):
            v = growth.free[i]
            if growth.gains[v] >= to_beat and _beats(growth, v, best):
                if _stale(growth, v):
                    _find_best_face(weights, growth, v, n_faces, unrolled)
                if _beats(growth, v, best):
                    best, to_beat = v, growth.gains[v]
        if to_beat <= threshold:
            return cell, n_faces
        slot = growth.slots[best]
        growth.cells[cell, 0] = best
        for j in range(width):
            growth.cells[cell, j + 1] = growth.faces[slot, j]
        growth.uses[slot] += 1
        if growth.uses[slot] < max_uses:  # Otherwise the first new face takes its slot.
            slot, n_faces = n_faces, n_faces + 1
        _add_faces(growth, cell, slot, n_faces - 1)
        best = _try_new_faces(weights, growth, cell, slot, n_faces - 1, unrolled)
        n_faces += width - 1
    return stop, n_faces
