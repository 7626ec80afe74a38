"""Where simplices meet one another: candidate pairs, their intersections, and the rim of a mesh."""

import functools
from collections.abc import Iterator

import numpy as np

from simplexnet._base.arrays import lengths, read_only, unit
from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.errors import LimitError
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.charts import Charts
from simplexnet.geometry.locate.locator import Locator
from simplexnet.geometry.locate.overlay_kernels import (
    Cutters,
    Gaps,
    Pieces,
    centre_borders,
    link_rings,
    measure_gaps,
    measure_pieces,
)
from simplexnet.geometry.locate.polytope_kernels import Polytope, room_for_polytope
from simplexnet.topology.complex import Complex
from simplexnet.topology.faces import enumerate_faces
from simplexnet.topology.measures import signed_measures

MOST_COORDINATES = 12  # an intersection's vertices grow exponentially with the dimension
MOST_GROWTH = 0.01  # of a cell by slack, so that tiny cells do not reach across their neighbours
PAIRS_AT_ONCE = 500_000
BOXES_AT_ONCE = 8192
SAMPLE_STRIDE = 256
HUB = 256  # A vertex of more cells than this is the hub of a fan.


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


def neighbouring_pairs(locator: Locator, chosen: Ints, reach: float) -> Iterator[tuple[Ints, Ints]]:
    """`nearby_pairs` for some of the locator's own cells, as `(rows of chosen, other cells)`.

    Round a vertex of very many cells, as in a fan, all the boxes meet. Those cells are paired by their directions.
    """
    K = locator.complex
    degrees = np.bincount(K.cells.ravel())
    hubs = np.full(len(K.cells), -1)
    if K.dim > 1 and degrees.max() > HUB:
        busiest = np.take_along_axis(K.cells, degrees[K.cells].argmax(axis=1, keepdims=True), axis=1)[:, 0]
        hubs = np.where((degrees[busiest] > HUB) & locator.usable, busiest, -1)
    for hub in np.unique(hubs[chosen]):
        rows = np.flatnonzero(hubs[chosen] == hub)
        if hub < 0:
            yield from ((rows[i], found) for i, found in nearby_pairs(locator, K.points, K.cells[chosen[rows]], reach))
            continue
        star = np.flatnonzero(hubs == hub)
        own, found = _pairs_by_direction(K, hub, star, reach)
        row_of = np.full(len(K.cells), -1)
        row_of[chosen[rows]] = rows
        yield row_of[own[row_of[own] >= 0]], found[row_of[own] >= 0]
        corners = K.points[K.cells[star].ravel()]
        others = locator.overlapping(corners.min(axis=0), corners.max(axis=0), reach)[1]
        if len(others := others[hubs[others] != hub]):
            around = Locator(Complex.trusted(K.cells[others], K.points))
            for i, found in nearby_pairs(around, K.points, K.cells[chosen[rows]], reach):
                yield rows[i], others[found]


def _pairs_by_direction(K: Complex, hub: int, star: Ints, reach: float) -> tuple[Ints, Ints]:
    """The pairs among the cells `star` round one vertex that may meet elsewhere too, both ways round."""
    spokes = K.points[K.cells[star][K.cells[star] != hub].reshape(len(star), -1)] - K.points[hub]
    directions = unit(spokes)
    lower, upper = directions.min(axis=1), directions.max(axis=1)
    # The sphere bulges over a chord by less than the chord's square.
    margin = (lengths(upper - lower) ** 2 + reach / lengths(spokes).min(axis=1))[:, None] + 1e-12
    boxes = Complex.trusted(np.arange(2 * len(star)).reshape(2, -1).T.copy(), np.r_[lower - margin, upper + margin])
    first, second = Locator(boxes).overlapping(lower - margin, upper + margin)
    return star[first], star[second]


def overlapped(locator: Locator, x: Floats) -> Array:
    """(N,) whether each point is in more than one cell, or within the tolerance of more than one."""
    K, rows = locator.complex, np.flatnonzero(np.isfinite(x).all(axis=1))
    owner, cell = locator.overlapping(x[rows], x[rows], locator.tolerance)
    offsets, gradients = x[rows[owner]] - K.points[K.cells[cell, 0]], locator.charts.gradients(cell)
    weights = np.einsum("nid,nd->ni", gradients, offsets) + np.eye(K.dim + 1)[0]
    beyond = (weights < -locator.tolerance * lengths(gradients)).any(axis=1)
    off_plane = lengths(np.einsum("nid,nd->ni", locator.charts.normals(cell), offsets)) > locator.tolerance
    return np.bincount(rows[owner[~beyond & ~off_plane]], minlength=len(x)) > 1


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
    one_mesh = clipped.points is cutters.points
    clipped, cutters = Pieces(*map(read_only, clipped)), Cutters(*map(read_only, cutters))
    first, second = read_only(first), read_only(second)
    gaps = Gaps(np.empty(len(first)), np.zeros((len(first), clipped.points.shape[1])), np.zeros(len(first)))

    def measure(start: int, stop: int) -> None:
        results = Gaps(*(array[start:stop] for array in gaps))
        work = _workspace(clipped, cutters)
        measure_gaps(clipped, cutters, first[start:stop], second[start:stop], one_mesh, work, results)

    run_blocks(measure, len(first), 16_384)
    return gaps


def common_pieces(locator: Locator, K: Complex) -> Iterator[tuple[Ints, Floats, Floats]]:
    """Yield the intersections of the cells of `K` with the locator's: the row in `K`, the measure and the centre."""
    rounding = max(locator.rounding, Locator.of(K).rounding)
    cutters = as_cutters(bare(locator.complex), locator.charts, rounding, locator.tolerance)
    clipped, cutters, corners = Pieces(*map(read_only, bare(K))), Cutters(*map(read_only, cutters)), K.dim + 1
    measures = K.measures
    for first, second in nearby_pairs(locator, K.points, K.cells, locator.tolerance * (K.dim < K.ambient_dim)):

        def measure(start: int, stop: int, first: Ints = first, second: Ints = second) -> tuple[Ints, Floats, Floats]:
            shares, centres = np.empty(stop - start), np.empty((stop - start, K.ambient_dim))
            room = _workspace(clipped, cutters), np.empty((corners, 3), np.int64), np.empty((corners, corners))
            measure_pieces(clipped, cutters, first[start:stop], second[start:stop], *room, shares, centres)
            rows = first[start:stop][met := shares > 0]
            return rows, shares[met] * measures[rows], centres[met]

        rows, sizes, centres = map(np.concatenate, zip(*run_blocks(measure, len(first), 16_384), strict=True))
        yield rows, sizes, centres


def _workspace(clipped: Pieces, cutters: Cutters) -> Polytope:
    corners, space = clipped.cells.shape[1], clipped.points.shape[1]
    return room_for_polytope(corners - 1, 2 * (space + 1) - cutters.cells.shape[1], corners + space + 1)


def bare(K: Complex) -> Pieces:
    """The cells of `K`, with no values."""
    return Pieces(K.points, K.cells, read_only(np.empty((K.n_vertices, 0))))


def border_points(locator: Locator, K: Complex, margin: float) -> Iterator[Floats]:
    """Batches of points of `K`, each `margin` beyond a side of one of the locator's cells.

    If a cell of `K` is partly covered by those cells, and leaves them by more than the margin, some of the points
    are outside them too.
    """
    cutters = Cutters(*map(read_only, as_cutters(bare(locator.complex), locator.charts, margin, margin)))
    planes = 2 * K.ambient_dim + 1 - locator.complex.dim
    for rows, found in nearby_pairs(locator, K.points, K.cells, margin):
        centres = np.full((len(rows), planes, K.ambient_dim), np.nan)
        centre_borders(bare(K), cutters, read_only(rows), read_only(found), _workspace(bare(K), cutters), centres)
        yield centres[~np.isnan(centres[..., 0])]


def worst_of_each(groups: Ints, sizes: Floats) -> Ints:
    """The index of the largest of `sizes` in each group, by ascending group."""
    if len(groups) == 0:
        return groups
    lowest = groups.min()
    largest = np.full(groups.max() - lowest + 1, -np.inf)
    np.maximum.at(largest, groups - lowest, sizes)
    tied = np.flatnonzero(sizes == largest[groups - lowest])
    return tied[np.unique(groups[tied], return_index=True)[1]]


def facing_corners(cells: Ints) -> Ints:
    """(k, d + 1) for each corner, the next one round the facet opposite it, counted flat; or -1 if it is alone."""
    order = np.argsort(cells, axis=1)
    ascending = np.take_along_axis(cells, order, axis=1)
    facets = np.empty_like(cells)
    np.put_along_axis(facets, order, enumerate_faces([ascending], cells.shape[1] - 2).of_blocks[0][:, ::-1], axis=1)
    facing = np.empty(cells.size, np.int64)
    link_rings(facets.ravel(), np.full(cells.size, -1), facing)
    return facing.reshape(cells.shape)


def rim(points: Floats, cells: Ints, facing: Ints | None = None) -> tuple[Ints, Ints]:
    """`(cell, opposite corner)` for each facet that does not have exactly one cell on either side.

    That is the boundary, with both banks of each crack and the creases of each fold. The cells must fill
    their space and have nonzero measure. `facing` is their `facing_corners`, if that is at hand.
    """
    facing = (facing_corners(cells) if facing is None else facing).ravel()
    order = np.argsort(cells, axis=1)
    orientations = np.sign(signed_measures(points, np.take_along_axis(cells, order, axis=1)))
    sides = (orientations[:, None] * (1 - 2 * (np.argsort(order, axis=1) & 1))).ravel()
    inner = (facing >= 0) & (facing[facing] == np.arange(len(facing))) & (sides[facing] == -sides)
    return np.divmod(np.flatnonzero(~inner), cells.shape[1])


def outward_facets(locator: Locator, owners: Ints, opposite: Ints) -> tuple[Ints, Floats]:
    """Vertices (b, d) and outward unit normals (b, D) of each owner's facet that is `opposite` a corner."""
    cells = locator.complex.cells
    others = (opposite[:, None] + np.arange(1, cells.shape[1])) % cells.shape[1]
    inward = locator.charts.gradients(owners)[np.arange(len(owners)), opposite]
    return cells[owners[:, None], others], -unit(inward)
