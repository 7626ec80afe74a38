"""Delaunay triangulation that uses every distinct point and leaves no flat cell.

Qhull gives neither: it works on one set of lifted coordinates, in which close points drown, and it splits
cospherical cells into flat ones. Here every decision is exact. What remains is that rounding turns a tie,
such as the square of a turned grid, into a sliver that is truly Delaunay. So spheres are stretched a little
along one direction, which settles ties as it does on a slightly sheared grid, and stretched more only if
slivers remain.
"""

import functools
import math

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints, within_limit
from simplexnet._base.errors import LimitError
from simplexnet._base.jit import size
from simplexnet.geometry.meshing.delaunay_kernels import GHOST, UNUSED, Mesh, insert
from simplexnet.geometry.meshing.predicates_kernels import Space, exact_sign
from simplexnet.topology.faces import flipped
from simplexnet.topology.measures import signed_measures
from simplexnet.topology.quality import FLATNESS, distinct_points, flat_cells, squared_edges

# Squared distances change by a factor within 2^-stretch of 1. The first that leaves no sliver is taken.
STRETCHES = (32, 20, 10)
MAX_DIMENSION = 50


def delaunay_cells(points: Floats, tolerance: float, max_cells: int) -> Ints:
    """(k, r + 1) the cells, where r is the dimension of the flat within `tolerance` of all the points.

    Of repeated points the first is used. Cells that fill the space are positively oriented.
    """
    used = distinct_points(points)
    coordinates, seed = _span(points[used], tolerance)
    if len(seed) == 1:
        return used[seed, None]
    unit = 2.0 ** -math.frexp(np.abs(coordinates).max())[1]
    rest = np.delete(np.arange(len(used)), seed)
    order = np.concatenate([seed, rest[_insertion_order(coordinates[rest])]])
    order = order[distinct_points(coordinates[order] * unit)]  # Projection can merge very close points.
    if len(seed) == 2:
        line = used[order[np.argsort(coordinates[order, 0])]]
        return np.column_stack([line[:-1], line[1:]])
    return used[order][_without_slivers(coordinates[order] * unit, tolerance * unit, max_cells)]


def _without_slivers(points: Floats, tolerance: float, max_cells: int) -> Ints:
    """The cells under the least stretch that leaves no sliver, or failing that the fewest."""
    attempts = []
    for stretch in STRETCHES:
        cells, neighbours = _bowyer_watson(_space(points, stretch), max_cells)
        slivers = _slivers(points, cells, tolerance)
        kept = _peeled(points, cells, neighbours, slivers)
        attempts.append((slivers[kept].sum(), cells[kept]))
        if attempts[-1][0] == 0:
            break
    return min(attempts, key=lambda attempt: attempt[0])[1]


def _span(points: Floats, tolerance: float) -> tuple[Floats, Ints]:
    """Coordinates in the smallest flat that holds the points, and the rows of a large simplex in it."""
    offsets = points - points[0]
    extent = np.abs(offsets).max() or 1.0
    offsets /= extent
    seed = [0]
    axes: list[Floats] = []
    for _ in range(points.shape[1]):
        farthest = int(np.einsum("ij,ij->i", offsets, offsets).argmax())
        height = np.linalg.norm(offsets[farthest])
        # Taking the farthest point each time keeps the frame's own error to a few roundings.
        if height <= min(4 * tolerance / extent, FLATNESS):
            break
        if len(axes) == MAX_DIMENSION:
            raise LimitError(f"the points span more than {MAX_DIMENSION} dimensions, which is the limit")
        seed.append(farthest)
        axes.append(offsets[farthest] / height)
        for _ in range(2):  # Gram-Schmidt needs a second pass when little is left.
            offsets -= np.outer(offsets @ axes[-1], axes[-1])
    # Where the flat lies along the axes, the given coordinates serve, and no rounding is added.
    widths = np.ptp(points, axis=0)
    if len(axes) == len(widths):
        return points, np.array(seed)
    if (varies := widths > min(tolerance, FLATNESS * extent)).sum() == len(axes):
        return points[:, varies], np.array(seed)
    return (points - points[0]) @ np.reshape(axes, (-1, len(widths))).T, np.array(seed)


def _insertion_order(points: Floats) -> Ints:
    """Random rounds of growing size, each along a Z-curve: short walks, and no bad case on ordered input."""
    count, dim = points.shape
    bits = min(56 // dim, count.bit_length())
    codes = np.zeros(count, np.int64)
    for axis in range(dim):
        values, ranks = np.unique(points[:, axis], return_inverse=True)
        levels = (ranks << bits) // max(len(values), 1)
        for bit in range(bits):
            codes |= (levels >> bit & 1) << bit * dim + axis
    rounds = np.random.default_rng(0).geometric(0.8, count)
    return np.argsort(codes - (rounds << 56), kind="stable")


def _space(points: Floats, stretch: int) -> Space:
    dim = points.shape[1]
    shear = np.random.default_rng(stretch).integers(1 << 8, 1 << 10, (dim,))
    # Elimination with pivoting disturbs an entry by n 2^n roundings at most; Hadamard's bound does the rest.
    slack = np.array([n * (n + 2) * 2.0 ** (n - 53) * n ** (n / 2) for n in (dim, dim + 1)])
    primes = _primes(40 * (dim + 3))  # enough for coordinates that span all of float64 below 1
    return Space(
        points=np.ascontiguousarray(points),
        shear=shear,
        shift=stretch + int(shear @ shear).bit_length(),
        slack=slack,
        primes=primes,
        corners=np.arange(dim + 2),
        matrix=np.empty((dim + 1, dim + 1)),
        residues=np.empty((dim + 2, dim + 1), np.int64),
        digits=np.empty_like(primes),
    )


@functools.cache
def _primes(count: int) -> Ints:
    """The first `count` primes above 2^30."""
    is_prime = np.ones(32 * count, bool)
    is_prime[::2] = False
    for factor in range(3, 1 << 15 | 1 << 10, 2):
        is_prime[-(1 << 30) % factor :: factor] = False
    return (1 << 30) + np.flatnonzero(is_prime)[:count]


def _bowyer_watson(space: Space, max_cells: int) -> tuple[Ints, Ints]:
    """The cells, and their neighbours: -1 across the hull. The first d + 1 points must span the space."""
    count, dim = space.points.shape
    if dim > 4:
        within_limit(_fewest_cells(count, dim), max_cells, "cells or more", "max_cells")
    point, last, (mesh, spare) = dim + 1, 0, _grown(*_first_simplex(space))
    while point < count:
        stop = min(point + max((1 << 22) >> 2 * dim + 2, 1), count)  # short calls, so that Ctrl-C works
        point, last, spare = insert(space, mesh, point, stop, last, spare, size(dim + 1))
        if point < stop:
            within_limit(
                (functools.reduce(np.minimum, mesh.cells.T) >= 0).sum(), max_cells, "cells or more", "max_cells"
            )
            mesh, spare = _grown(mesh.cells, mesh.neighbours)
    real = functools.reduce(np.minimum, mesh.cells.T) >= 0
    within_limit(real.sum(), max_cells, "cells", "max_cells")
    return mesh.cells.compress(real, 0), np.where(real, np.cumsum(real) - 1, -1).take(mesh.neighbours.compress(real, 0))


def _fewest_cells(count: int, dim: int) -> float:
    """A low forecast of the cells on so many scattered points, which grow steeply with the dimension.

    The cells are the lower facets of a hull in one more dimension. This is half the mean number of facets for
    Gaussian points, whose hull has few.
    """
    corners, y = dim + 1, np.linspace(-8, 40, 481)
    below = np.log([math.erfc(-level / math.sqrt(2 * corners)) / 2 for level in y])
    subsets = math.lgamma(count + 1) - math.lgamma(corners + 1) - math.lgamma(count - dim)
    return float(np.trapezoid(np.exp(subsets + (count - corners) * below - y**2 / 2), y)) / math.sqrt(math.tau)


def _first_simplex(space: Space) -> tuple[Ints, Ints]:
    """The cell on the first d + 1 points, and a ghost on each facet. Row v + 1 is the one without vertex v."""
    corners = np.arange(space.points.shape[1] + 1)
    first = flipped(corners[None], np.array([exact_sign(space, len(corners) - 1) < 0]))
    ghosts = flipped(np.where(first == corners[:, None], GHOST, first), corners >= 0)
    cells = np.concatenate([first, ghosts])
    return cells, cells + 1


def _grown(cells: Ints, neighbours: Ints) -> tuple[Mesh, int]:
    """The same triangulation with twice the room, and its number of free rows."""
    cells, neighbours = (np.concatenate([rows, np.full_like(rows, UNUSED)]) for rows in (cells, neighbours))
    unused = np.flatnonzero(cells[:, 0] == UNUSED)
    marks, free, cavity = np.zeros((3, len(cells)), np.int64)
    free[: len(unused)] = unused[::-1]
    return Mesh(cells, neighbours, marks, free, cavity), len(unused)


def _slivers(points: Floats, cells: Ints, tolerance: float) -> Array:
    """(k,) which cells are flat, except those that are so only because two points nearly coincide."""
    rows, heights = flat_cells(points, cells, tolerance)
    shortest = functools.reduce(np.minimum, squared_edges(points, cells[rows]))
    slivers = np.zeros(len(cells), bool)
    slivers[rows] = heights**2 <= FLATNESS**2 * shortest
    return slivers


def _peeled(points: Floats, cells: Ints, neighbours: Ints, slivers: Array) -> Array:
    """(k,) the cells left once slivers are peeled off the hull, where points meant for one side leave them."""
    if not slivers.any():
        return ~slivers
    held = np.zeros(len(points), bool)
    held[cells[~slivers]] = True
    loose = np.append(slivers & held[cells].all(axis=1), False)  # The last entry answers for cell -1.
    peeled = np.zeros_like(loose)
    front = np.flatnonzero(loose[:-1] & (neighbours < 0).any(axis=1))
    while len(front):
        peeled[front] = True
        behind = np.unique(neighbours[front])
        front = behind[loose[behind] & ~peeled[behind]]
    # Slivers inside can touch those outside. Peeling them cuts a slit, one side of which faces inward.
    rows, corners = np.nonzero(peeled[neighbours] & ~peeled[:-1, None])
    cones = cells[rows]
    cones[np.arange(len(rows)), corners] = len(points)
    centre = np.random.default_rng(0).dirichlet(np.full(cells.shape[1], 9)) @ points[: cells.shape[1]]
    if (signed_measures(np.vstack([points, centre]), cones) <= 0).any():
        return np.ones(len(cells), bool)
    return ~peeled[:-1]
