"""Where simplices meet one another: candidate pairs, their intersections, and the rim of a mesh."""

import functools
import math
from collections.abc import Iterator

import numpy as np

from simplexnet._base.arrays import lengths, read_only, unit
from simplexnet._base.checks import Floats, Ints
from simplexnet._base.errors import LimitError
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.charts import Charts
from simplexnet.geometry.locate.locator import Locator
from simplexnet.geometry.locate.overlay_kernels import Cutters, Gaps, Pieces, Workspace, measure_gaps
from simplexnet.topology.faces import enumerate_faces
from simplexnet.topology.measures import signed_measures

MOST_COORDINATES = 12  # an intersection's vertices grow exponentially with the dimension
MOST_GROWTH = 0.01  # of a cell by slack, so that tiny cells do not reach across their neighbours
PAIRS_AT_ONCE = 500_000
BOXES_AT_ONCE = 8192
SAMPLE_STRIDE = 256


def nearby_pairs(
    locator: Locator, points: Floats, cells: Ints, reach: float, *, scaled: bool = True
) -> Iterator[tuple[Ints, Ints]]:
    """Yield `(rows of cells, usable cells of the locator)` whose bounding boxes lie within `reach`.

    Each batch holds about `PAIRS_AT_ONCE` pairs at most, and all the pairs of the rows in it. With `scaled`,
    a small cell reaches only as far as `as_cutters` would let it grow.
    """
    for start in range(0, len(cells), BOXES_AT_ONCE):
        corners = points[cells[start : start + BOXES_AT_ONCE].T]  # (d + 1, boxes, D)
        lower, upper = corners.min(axis=0), corners.max(axis=0)
        growth = MOST_GROWTH * (upper - lower).sum(axis=1, keepdims=True)
        margin = np.minimum(reach, growth) if scaled else reach
        lower, upper = lower - margin, upper + margin
        sampled, _ = locator.overlapping(lower[::SAMPLE_STRIDE], upper[::SAMPLE_STRIDE])
        step = max(1, len(lower) // (1 + len(sampled) * min(SAMPLE_STRIDE, len(lower)) // PAIRS_AT_ONCE))
        for first in range(0, len(lower), step):
            rows, found = locator.overlapping(lower[first : first + step], upper[first : first + step])
            yield rows + (start + first), found


def as_cutters(pieces: Pieces, charts: Charts, along: float, across: float) -> Cutters:
    """`pieces` with their bounding planes, moved out by the distances `along` each cell and `across` it."""
    if len(charts.space) > MOST_COORDINATES:
        raise LimitError(f"cells are intersected in up to {MOST_COORDINATES} dimensions, not {len(charts.space)}")
    every = np.arange(len(pieces.cells))
    gradients, normals = charts.gradients(every), charts.normals(every)
    steepness = lengths(gradients)  # one over each corner's height
    thickness = np.minimum(across, MOST_GROWTH / functools.reduce(np.minimum, steepness.T))
    slack = np.column_stack([np.minimum(along * steepness, MOST_GROWTH), *[thickness] * normals.shape[1]])
    return Cutters(*pieces, np.concatenate([gradients, normals], axis=1), slack)


def largest_gaps(clipped: Pieces, cutters: Cutters, first: Ints, second: Ints) -> Gaps:
    """Intersect `clipped.cells[first]` with `cutters.cells[second]`, and compare their values there.

    The difference of two linear maps is longest at a vertex of the intersection, so the result is exact.
    Cutters must have nonzero measure. If both sides hold the same array of points, they are parts of one
    mesh, and a face that two cells share is not a meeting.
    """
    corners, space = clipped.cells.shape[1], clipped.points.shape[1]
    one_mesh = clipped.points is cutters.points
    clipped, cutters = Pieces(*map(read_only, clipped)), Cutters(*map(read_only, cutters))
    first, second = read_only(first), read_only(second)
    gaps = Gaps(np.empty(len(first)), np.zeros((len(first), space)), np.zeros(len(first)))
    # The upper bound theorem, with room for a cut's old and new vertices at once.
    planes, dim = corners + 2 * (space + 1) - cutters.cells.shape[1], corners - 1
    capacity = 8 * math.comb(planes - dim // 2, dim // 2) + 32

    def measure(start: int, stop: int) -> None:
        rows = np.empty((capacity, corners + space + 1))
        work = Workspace(np.empty(corners, np.int64), rows, np.empty(capacity, np.int64), np.empty(capacity))
        results = Gaps(*(array[start:stop] for array in gaps))
        measure_gaps(clipped, cutters, first[start:stop], second[start:stop], one_mesh, work, results)

    run_blocks(measure, len(first), 16_384)
    return gaps


def worst_of_each(groups: Ints, sizes: Floats) -> Ints:
    """The index of the largest of `sizes` in each group, by ascending group."""
    if len(groups) == 0:
        return groups
    lowest = groups.min()
    largest = np.full(groups.max() - lowest + 1, -np.inf)
    np.maximum.at(largest, groups - lowest, sizes)
    tied = np.flatnonzero(sizes == largest[groups - lowest])
    return tied[np.unique(groups[tied], return_index=True)[1]]


def rim(points: Floats, cells: Ints) -> tuple[Ints, Ints]:
    """`(cell, opposite corner)` for each facet that does not have exactly one cell on either side.

    That is the boundary, with both banks of each crack and the creases of each fold. The cells must fill
    their space and have nonzero measure.
    """
    dim = cells.shape[1] - 1
    order = np.argsort(cells, axis=1)
    ascending = np.take_along_axis(cells, order, axis=1)
    facets = enumerate_faces([ascending], dim - 1).of_blocks[0][:, ::-1]  # column i leaves out corner i
    orientations = np.sign(signed_measures(points, ascending))
    sides = orientations[:, None] * (-1.0) ** np.arange(dim + 1)
    flat = facets.ravel()
    inner = (np.bincount(flat) == 2) & (np.bincount(flat, sides.ravel()) == 0)
    cell, rank = np.nonzero(~inner[facets])
    return cell, order[cell, rank]


def outward_facets(locator: Locator, owners: Ints, opposite: Ints) -> tuple[Ints, Floats]:
    """Vertices (b, d) and outward unit normals (b, D) of each owner's facet that is `opposite` a corner."""
    cells = locator.complex.cells
    others = (opposite[:, None] + np.arange(1, cells.shape[1])) % cells.shape[1]
    inward = locator.charts.gradients(owners)[np.arange(len(owners)), opposite]
    return cells[owners[:, None], others], -unit(inward)
