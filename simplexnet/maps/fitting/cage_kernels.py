"""Kernels for the cage: following points into the parts of a cut cell, and the kinks between cells."""

import math

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import Size, hot_kernel, scratch
from simplexnet.geometry.chart_kernels import differentiate, dot, squared_gap, weigh


@hot_kernel
def follow(
    charts: Floats, parts: Ints, starts: Ints, x: Floats, cell: Ints, weights: Floats, corners: Size, space: Size
) -> None:
    """Move each point whose cell c was cut to the closest of `parts[starts[c]:starts[c + 1]]`.

    `charts` has one row for each of `parts`.
    """
    trial = scratch(np.float64, (corners,))
    for row in range(len(x)):
        best = np.inf
        for part in range(starts[cell[row]], starts[cell[row] + 1]):
            least, _ = weigh(charts, part, x, row, trial, corners, space)
            gap = squared_gap(charts, part, least, 0.0, corners, space)
            if gap < best:
                best, cell[row] = gap, parts[part]
                for j in range(len(corners)):
                    weights[row, j] = trial[j]
                if gap == 0:
                    break


@hot_kernel
def fill_kinks(
    charts: Floats,
    cells: Ints,
    facets: Ints,
    measures: Floats,
    stiffness: Floats,
    first: Ints,
    columns: Array,
    entries: Floats,
    corners: Size,
    space: Size,
) -> int:
    """Write one sparse row for each two cells that share a facet, and return the number of rows.

    The row gives the sum of the slopes with which a function leaves the facet into the two cells, which is
    zero where it has no kink. It is scaled so that its square is the bending energy of that kink.
    `facets` is (k, d + 1), the facet opposite each corner; `first` is working space, -1 for each facet.
    `columns` and `entries` are (rows, d + 2).
    """
    ours, theirs = scratch(np.float64, (corners, space)), scratch(np.float64, (corners, space))
    count, last = 0, len(corners)
    for cell in range(len(cells)):
        if not stiffness[cell] > 0:
            continue
        differentiate(charts, cell, ours, corners, space)
        for apex in range(last):
            if first[facets[cell, apex]] < 0:
                first[facets[cell, apex]] = cell * last + apex
                continue
            other, other_apex = divmod(first[facets[cell, apex]], last)
            differentiate(charts, other, theirs, corners, space)
            steepness = math.sqrt(dot(ours, apex, ours, apex, space))
            area = (last - 1) * measures[cell] * steepness
            scale = area / math.sqrt(measures[cell] / stiffness[cell] + measures[other] / stiffness[other])
            for j in range(last):
                columns[count, j] = cells[cell, j]
                entries[count, j] = scale / steepness * dot(ours, apex, ours, j, space)
            columns[count, last], entries[count, last] = cells[other, other_apex], 0.0
            scale /= math.sqrt(dot(theirs, other_apex, theirs, other_apex, space))
            for j in range(last):
                slot = 0
                while columns[count, slot] != cells[other, j]:
                    slot += 1
                entries[count, slot] += scale * dot(theirs, other_apex, theirs, j, space)
            count += 1
    return count
