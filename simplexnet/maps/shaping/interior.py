"""Fill a closed surface or curve with simplices, for a cage.

The cells are those of a Delaunay triangulation, of points on the cage and a lattice inside it. Where they cut through
the cage it gets more points. Any that still do are kept, so the cells always cover all that is inside.
"""

import itertools
import math

import numpy as np
from scipy import sparse

from simplexnet._base.arrays import in_space, lengths, unit
from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.errors import InputError
from simplexnet.geometry.locate.locator import Locator
from simplexnet.geometry.meshing.delaunay import delaunay_cells
from simplexnet.geometry.subdivision.refine import Bisection
from simplexnet.geometry.subdivision.subdivide import MAX_CELLS
from simplexnet.topology.adjacency import facet_pairs, roots
from simplexnet.topology.complex import Complex
from simplexnet.topology.faces import corner_subsets
from simplexnet.topology.measures import signed_measures
from simplexnet.topology.quality import diameters, flat_cells, point_numbers, rounding
from simplexnet.topology.subcomplexes import boundary_facets

ROUNDS = 8  # of adding points where cells cut through the cage
FLAT = 1e-9  # of the cage's extent
PAIRS = 1 << 15  # of a cell and a facet, tested at a time
MAX_LATTICE = 4_000_000


def interior(cage: Complex, cells: int) -> tuple[Complex, sparse.csr_array]:
    """About so many cells, or as many as it takes, for a closed `cage` that faces outward and uses all its vertices.

    Its own vertices come first, then those added on it, then those inside. The sparse matrix takes values at the
    first to values at all that are on the cage.
    """
    dim, corners = cage.ambient_dim, cage.points
    extent = float(np.ptp(corners, axis=0).max())
    cones = np.column_stack([np.full(len(cage.cells), cage.cells[0, 0]), cage.cells])
    if (volume := float(signed_measures(cage.points, cones).sum())) < FLAT * extent**dim:
        raise InputError("the cage is flat, so nothing is inside it")
    side = max(
        (volume * math.factorial(dim) / cells) ** (1 / dim), (4 * cage.measures.sum() / cells) ** (1 / (dim - 1))
    )
    tolerance, skin = max(FLAT * extent, rounding(corners)), Bisection(cage)
    while len(long := np.flatnonzero(diameters(skin.points, skin.cells) > 2 * side)):
        skin.bisect(long)

    lattice, count = _lattice(cage, side), len(skin.cells)
    for turn in range(ROUNDS + 1):
        points, transfer = np.vstack([skin.points, lattice]), skin.transfer()
        simplices = delaunay_cells(points, tolerance, MAX_CELLS)
        K = Complex.trusted(np.delete(simplices, flat_cells(points, simplices, tolerance)[0], axis=0), points)
        absent = _absent(K, skin.cells)
        cut, cutting = _crossings(K, skin.cells[absent], tolerance)
        # Within one plane the cells may also join the cage's points in another way, which is worth a little.
        missed = absent[_missed(K, skin.cells[absent], transfer)]
        marked = np.union1d(absent[cut], missed if len(skin.cells) + 8 * len(missed) < 2 * count + 1000 else cut[:0])
        if not len(marked) or turn == ROUNDS or len(skin.cells) > 8 * count:
            break
        skin.bisect(marked)
    kept = np.union1d(_inside(K, cage, len(skin.points), cutting, tolerance), cutting)
    used = np.union1d(np.arange(len(skin.points)), K.cells[kept])
    K = Complex.trusted(np.searchsorted(used, K.cells[kept]), points[used])
    return _without_chords(K, len(skin.points)), transfer


def _missed(K: Complex, facets: Ints, transfer: sparse.csr_array) -> Ints:
    """The facets of the cage on which the cells do not give the cage's own values, as a random field shows."""
    rng = np.random.default_rng(0)
    field = rng.random(K.n_vertices)
    field[: transfer.shape[0]] = transfer @ rng.random(transfer.shape[1])
    probes = (4 * np.eye(K.dim) + 1) / (4 + K.dim)
    cell, weights, _ = Locator.of(K).closest(probes @ K.points[facets])
    misses = (weights * field[K.cells[cell]]).sum(axis=2) - field[facets] @ probes
    return np.flatnonzero((np.abs(misses) > 1e-7).any(axis=1))


def _absent(K: Complex, facets: Ints) -> Ints:
    """The rows of `facets` that are no facets of `K`."""
    own = K.simplices(K.dim - 1)
    numbers = point_numbers(np.vstack([np.sort(facets), own]))
    return np.flatnonzero(np.isin(numbers[: len(facets)], numbers[len(facets) :], invert=True))


def _without_chords(K: Complex, on_cage: int) -> Complex:
    """Halve the inner edges of the cells whose corners are all on the cage, which could not avoid being inverted."""
    cells, points, pairs = K.cells, K.points, corner_subsets(K.dim + 1, 2)

    def edges(simplices: Ints) -> Ints:
        ends = np.sort(simplices[:, corner_subsets(simplices.shape[1], 2)])
        return ends[..., 0] << 32 | ends[..., 1]

    outer = edges(boundary_facets(K)[0])
    while len(chords := np.setdiff1d(edges(cells[(cells < on_cage).all(axis=1)]), outer)):
        # Each cell chooses its first chord. Those that all their cells choose can be halved side by side.
        own = edges(cells)
        own[~np.isin(own, chords)] = chords[-1] + 1
        chosen = own.min(axis=1)
        ready = np.setdiff1d(chords, own[own != chosen[:, None]])
        rows = np.flatnonzero(np.isin(chosen, ready))
        middles, (one, other) = len(points) + np.searchsorted(ready, chosen[rows]), pairs[own[rows].argmin(axis=1)].T
        cells, halves = cells.copy(), cells[rows]
        cells[rows, one] = halves[np.arange(len(rows)), other] = middles
        cells = np.vstack([cells, halves])
        points = np.vstack([points, (points[ready >> 32] + points[ready & 0xFFFFFFFF]) / 2])
    return Complex.trusted(cells, points)


def _lattice(cage: Complex, side: float) -> Floats:
    """The points of a lattice that are well inside the cage, shaken a little so that no ties arise."""
    lower, upper = cage.points.min(axis=0), cage.points.max(axis=0)
    side = max(side, (np.prod(upper - lower) / MAX_LATTICE) ** (1 / len(lower)))
    counts = np.ceil((upper - lower) / side).astype(int)
    steps = np.indices(counts).reshape(len(counts), -1).T - (counts - 1) / 2
    points = (lower + upper) / 2 + side * (steps + np.random.default_rng(0).uniform(-0.1, 0.1, steps.shape))
    distances = Locator.of(cage).closest(points).distance
    # Neighbours that are both clear of the cage are on one side of it, so one point answers for many.
    clear, numbers = (distances > 0.65 * side).reshape(counts), np.arange(len(points)).reshape(counts)
    pairs = []
    for axis in range(len(counts)):
        is_clear, along = np.moveaxis(clear, axis, 0), np.moveaxis(numbers, axis, 0)
        pairs.append(np.column_stack([ends[is_clear[1:] & is_clear[:-1]] for ends in (along[1:], along[:-1])]))
    firsts, region = np.unique(roots(len(points), pairs)[clear.ravel()], return_inverse=True)
    return points[clear.ravel()][_encloses(cage, points[firsts])[region]]


def _encloses(cage: Complex, x: Floats) -> Array:
    """(N,) whether the cage winds round each point."""
    angles, corners = np.empty(len(x)), cage.points[cage.cells.T]
    for row, point in enumerate(x):
        a, b, *rest = unit(corners - point)
        if rest:
            cosines = 1 + (a * b + (a + b) * rest[0]).sum(axis=1)
            angles[row] = np.arctan2((np.cross(a, b) * rest[0]).sum(axis=1), cosines).sum()
        else:
            angles[row] = np.arctan2(a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0], (a * b).sum(axis=1)).sum()
    return angles > np.pi


def _crossings(K: Complex, facets: Ints, tolerance: float) -> tuple[Ints, Ints]:
    """The rows of `facets` that pass through a cell, and those cells: the pairs that no plane separates."""
    if not len(facets):
        return facets[:, 0], facets[:, 0]
    corners = K.points[facets]
    facet, cell = Locator.of(K).overlapping(corners.min(axis=1), corners.max(axis=1))
    points, meets = in_space(K.points), []
    for start in range(0, len(facet), PAIRS):
        rows = np.arange(start, min(start + PAIRS, len(facet)))
        corners = points[np.hstack([facets[facet[rows]], K.cells[cell[rows]]]).T]
        corners -= corners[0].copy()
        edges = [*itertools.combinations(range(K.dim), 2), *itertools.combinations(range(K.dim, len(corners)), 2)]
        for spanning in itertools.combinations(edges, K.dim - 1):
            sides = [corners[b] - corners[a] for a, b in spanning]
            axis = np.cross(sides[0], sides[1] if K.dim == 3 else [0, 0, 1])
            ours, theirs = np.split(np.einsum("cpd,pd->cp", corners, axis), [K.dim])
            overlap = np.minimum(ours.max(axis=0) - theirs.min(axis=0), theirs.max(axis=0) - ours.min(axis=0))
            rows, corners = rows[still := overlap >= 4 * tolerance * lengths(axis)], corners[:, still]
        meets.append(rows)
    return np.unique(facet[np.concatenate(meets)]), np.unique(cell[np.concatenate(meets)])


def _inside(K: Complex, cage: Complex, on_cage: int, cutting: Ints, tolerance: float) -> Ints:
    """The cells that are wholly inside. The first `on_cage` vertices lie on the cage."""
    whole = np.ones(len(K.cells), bool)
    whole[cutting] = False
    slots = np.column_stack(facet_pairs(K.faces(K.dim - 1).of_blocks[0]))
    pairs, sides = slots // (K.dim + 1), corner_subsets(K.dim + 1, K.dim)[slots[:, 0] % (K.dim + 1)]
    shared, joined = K.cells[pairs[:, :1], sides], whole[pairs[:, 0]] & whole[pairs[:, 1]]
    walls = np.flatnonzero((shared < on_cage).all(axis=1))
    joined[walls] &= Locator.of(cage).closest(K.points[shared[walls]].mean(axis=1)).distance > 1e3 * tolerance
    regions = roots(len(K.cells), [pairs[joined]])
    order = np.flatnonzero(whole)[np.argsort(-K.measures[whole], kind="stable")]
    firsts, largest = np.unique(regions[order], return_index=True)
    enclosed = _encloses(cage, K.points[K.cells[order[largest]]].mean(axis=1))
    return np.flatnonzero(np.isin(regions, firsts[enclosed]))
