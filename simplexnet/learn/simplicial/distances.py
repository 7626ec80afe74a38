"""Distances from very many points to one hypersurface.

The index's tree takes each point through every box that is nearer than the surface. Where points are crowded, a
group of neighbours can share one such search, and then sift its cells by the discs that they lie in.
"""

import numpy as np

from simplexnet._base.arrays import lengths, read_only
from simplexnet._base.checks import Floats
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.locate.locator import Locator
from simplexnet.geometry.locate.tree_kernels import halve_runs
from simplexnet.learn.simplicial.distance_kernels import GROUP, measure_groups

CROWDED = 8  # points a cell
BLOCK = 1 << 13  # points that are split into groups together
WIDEST = 4  # times the typical cell's radius: a wider group would share too many cells


def distances(index: Locator, x: Floats) -> Floats:
    """(N,) how far each of the (N, D) points is from the cells of `index`, which have the dimension D - 1."""
    K = index.complex
    if len(x) < max(CROWDED * len(K.cells), BLOCK) or K.dim == 0:
        return index.closest(x).distance
    corners = K.points[K.cells]
    centres = corners.mean(axis=1)
    radii = lengths(corners - centres[:, None]).max(axis=1) * (1 + 1e-7) + index.rounding
    discs = np.column_stack([centres, index.charts.normals(np.arange(len(centres)))[:, 0], radii])
    mesh, widest = (K.points, K.cells, index.charts.rows, discs), WIDEST * np.median(radii)
    x, order, found = x.copy(), np.arange(len(x), dtype=np.int32), np.empty(len(x))

    def halve(start: int, stop: int, longest: int, shortest: int) -> None:
        for power in range((longest - 1).bit_length(), shortest.bit_length() - 1, -1):
            halve_runs(x[start:stop], order[start:stop], 1 << power)

    def block(start: int, stop: int) -> None:
        halve(start, stop, BLOCK, GROUP)
        own = read_only(x[start:stop])
        firsts = np.arange(0, len(own), GROUP)
        lower, upper = np.minimum.reduceat(own, firsts), np.maximum.reduceat(own, firsts)
        spreads = lengths(upper - lower) / 2
        groups = np.flatnonzero(spreads < widest)
        lower, upper, result = lower[groups], upper[groups], np.full(len(own), np.nan)
        nearest = index.closest((lower + upper) / 2)
        owners, cells = index.overlapping(lower, upper, nearest.distance + spreads[groups] + index.rounding)
        starts = np.searchsorted(owners, np.arange(len(groups) + 1))
        room = np.empty((discs.shape[1], most := np.diff(starts).max(initial=0))), np.empty(most)
        tasks = firsts[groups], nearest.cell, starts, np.ascontiguousarray(cells)
        measure_groups(*mesh, index.charts.corners, index.charts.space, own, *tasks, *room, result)
        left = np.isnan(result)
        result[left] = index.closest(own[left]).distance
        found[order[start:stop]] = result

    halve(0, len(x), len(x), BLOCK)
    run_blocks(block, len(x), BLOCK)
    return found
