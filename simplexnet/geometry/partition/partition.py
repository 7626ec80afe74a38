"""A grid with a tree of planes in each bin: a binary space partition whose leaves name one cell each.

Every point takes as many steps as the deepest tree has, so the deepest trees are grown again until luck ends.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from simplexnet._base.arrays import lengths
from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.errors import LimitError
from simplexnet._base.jit import size
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.locate.locator import Locator
from simplexnet.geometry.locate.overlay import facing_corners, rim
from simplexnet.geometry.partition import tree_kernels as kernels
from simplexnet.geometry.partition.bins import Bins, plan_bins
from simplexnet.geometry.partition.plane_kernels import OWN
from simplexnet.geometry.partition.region_kernels import FAR, NEAR, Mesh, Region
from simplexnet.geometry.partition.tree_kernels import MAX_DEPTH, NOTHING, TOO_DEEP, Nodes, Work
from simplexnet.topology.complex import Complex

# Regions are kept as their vertices, whose number doubles with each dimension.
MAX_DIM, MAX_CODIMENSION = 5, 3
ROUNDING = 8 * np.finfo(np.float64).eps  # of a coordinate, by the few cuts that make a vertex
LEAST_TOLERANCE = 64  # roundings
TRIES, SECOND_THOUGHTS = 12, 0.25  # how often a deep tree is grown again, for at most this share of the first pass
MAX_ROOM = 1024  # nodes for each cell that a bin lists


class Partition(NamedTuple):
    """Where a point goes. It is clamped to `box`, and then measured from `origin` as x.

    It starts in the slot with the number of its bin. A slot's code is a plane p, or
    -1 for no cell, or -2 - cell. The i-th slot with a plane has two children, from `bins + 2 * i` on, and the point
    takes the second if `x[-1] > planes[p, :-1] . x[:-1] + planes[p, -1]`.
    """

    box: Floats  # (2, D)
    origin: Floats  # (D,)
    bins: Bins
    codes: Array  # (slots,) int32
    planes: Floats  # (p, D)
    depth: int

    @property
    def steps(self) -> int:
        """The number of steps that every point takes: through the nested grids, and then down a tree."""
        return len(self.bins.splits) + self.depth


def can_partition(K: Complex) -> bool:
    """Whether the dimensions of `K` allow a partition."""
    return K.ambient_dim <= MAX_DIM and K.ambient_dim - K.dim <= MAX_CODIMENSION


def nearest_corner(bounds: Floats) -> Floats:
    """The point of a box that is nearest to zero. Measuring from it loses no digit of any point in the box."""
    return np.clip(0.0, *bounds)


def least_tolerance(locator: Locator) -> float:
    """The least tolerance that a partition can tell from rounding."""
    return LEAST_TOLERANCE * ROUNDING * float(np.abs(locator.bounds - nearest_corner(locator.bounds)).max())


def build_partition(locator: Locator, tolerance: float | Floats, precision: float, reach: float = 0.0) -> Partition:
    """Partition space for the cells of `locator`, to be read in arithmetic with the machine epsilon `precision`.

    A point in a cell gets a cell that holds it, and one within `tolerance` of a cell gets one nearby. The
    tolerance may be one for each cell. A point four times as far from all gets none, or on a curve or surface is
    more than `SLAB` tolerances off the plane of the cell that it gets. With a `reach` that is left to the caller, and
    points up to so far from the cells are not clamped.
    """
    K, origin = locator.complex, nearest_corner(locator.bounds)
    shifted = Locator(Complex.trusted(K.cells, K.points - origin)) if origin.any() else locator
    mesh = _mesh(shifted, locator.usable & shifted.usable, tolerance, not reach)
    margin = (
        (FAR + 1) * mesh.tolerances.max() + 1.01 * reach + 2 * locator.rounding * precision / np.finfo(np.float64).eps
    )
    box = locator.bounds + margin * np.array([[-1], [1]])
    bins = plan_bins(shifted.complex, mesh.tolerances > 0, box - origin)
    forest = _Forest(shifted, mesh, bins, 4 * precision * float(np.abs(box - origin).max()))
    forest.grow(np.arange(bins.size), 0)
    budget = SECOND_THOUGHTS * forest.sizes.sum() + 4.0 ** (9 - K.dim)
    for seed in itertools.count(1):
        deepest = np.flatnonzero(forest.depths == forest.depths.max())
        budget -= forest.sizes[deepest].sum()
        if budget < 0 or forest.attempts[deepest].max() == TRIES or forest.depths.max() == 0:
            break
        forest.grow(deepest, seed)
    return Partition(box, origin, bins, *forest.flattened())


def _mesh(locator: Locator, usable: Array, tolerance: float | Floats, strict: bool) -> Mesh:
    K, rows = locator.complex, np.flatnonzero(usable)
    corners = K.dim + 1
    partners, on_rim = np.full(K.cells.shape, -1), np.zeros(K.cells.shape, bool)
    if K.dim:
        facing = facing_corners(K.cells[rows])
        partners[rows] = np.where(facing < 0, -1, rows[facing // corners] * corners + facing % corners)
    if K.dim == K.ambient_dim:
        owners, opposite = rim(K.points, K.cells[rows], facing)
        on_rim[rows[owners], opposite] = True
    sizes = lengths(np.ptp(K.points[K.cells.T], axis=0))
    noise = ROUNDING * np.abs(K.points).max(axis=1)[K.cells].max(axis=1) + 1e-300
    tolerances = np.where(usable, np.maximum(tolerance, least_tolerance(locator) + 1e-290), 0)
    return Mesh(K.points, K.cells, locator.charts.rows, partners, on_rim, noise, sizes, tolerances, strict)


class _Forest:
    """The trees of all the bins. Nodes that a better tree has replaced stay where they are."""

    def __init__(self, locator: Locator, mesh: Mesh, bins: Bins, blur: float) -> None:
        self.locator, self.mesh, self.bins, self.blur = locator, mesh, bins, blur
        self.reach = (NEAR * mesh.tolerances.max() + blur) * math.sqrt(len(bins.shape))  # of a cell, into a bin
        self.boxes = bins.boxes(np.arange(bins.size))
        self.roots, self.depths = np.full((2, bins.size), [[NOTHING], [MAX_DEPTH + 1]])
        self.attempts, self.sizes = np.zeros((2, bins.size), np.int32)
        self.parts: list[Nodes] = []
        self.count = 0

    def grow(self, bins: Ints, seed: int) -> None:
        """Grow a tree in each of these bins, and keep those that are shallower than the one that is there."""
        block = min(max(len(bins) // 16, 1), 2048)
        for some, roots, depths, nodes in run_blocks(lambda a, b: self._block(bins[a:b], seed), len(bins), block):
            better = depths < self.depths[some]
            roots[roots >= 0] += self.count
            nodes.children[nodes.children >= 0] += self.count
            self.roots[some[better]], self.depths[some[better]] = roots[better], depths[better]
            self.attempts[some] = np.where(better, 0, self.attempts[some] + 1)
            self.parts.append(nodes)
            self.count += len(nodes.keys)

    def _block(self, bins: Ints, seed: int) -> tuple[Ints, Ints, Ints, Nodes]:
        K, mesh = self.locator.complex, self.mesh
        boxes = self.boxes[bins]
        owners, members = self.locator.overlapping(boxes[:, 0], boxes[:, 1], self.reach)
        usable = mesh.tolerances[members] > 0
        self.sizes[bins] = counts = np.bincount(owners[usable], minlength=len(bins))
        roots, depths = np.full((2, len(bins)), [[NOTHING], [0]])
        lists, room = (np.r_[0, counts.cumsum()], members[usable]), 4
        while True:
            nodes = _nodes(room * (len(members) + 64), K.ambient_dim)
            memory = _memory(
                min(room, 64) * (int(counts.max()) + 64) * (K.dim + 1), room << K.ambient_dim + 1, K.ambient_dim
            )
            arguments = boxes, self.blur, *lists, seed << 32, nodes, roots, depths
            used = kernels.grow_trees(mesh, *memory, *arguments, size(K.dim + 1), size(K.ambient_dim))
            if used >= 0:
                return bins, roots, depths, Nodes._make(part[:used].copy() for part in nodes)
            if used == TOO_DEEP or (room := 4 * room) > MAX_ROOM:
                raise LimitError(f"the cells of {K} overlap in too many ways for a graph to route between them")

    def flattened(self) -> tuple[Array, Floats, int]:
        """The codes of the slots, level after level, their planes, and the number of steps."""
        planes, keys, children = map(np.concatenate, zip(*self.parts, strict=True))
        levels, current = [], self.roots
        while len(current):
            levels.append(current)
            inner = current[current >= 0]
            current = np.where(planes[inner, -2:-1] < 0, children[inner, ::-1], children[inner]).ravel()
        codes = np.concatenate(levels)
        inner = codes[codes >= 0]
        names = np.where(keys[inner] == OWN, -1 - inner, keys[inner])
        _, first, codes[codes >= 0] = np.unique(names, return_index=True, return_inverse=True)
        planes = planes[inner[first]]
        # Solving for the last coordinate saves a step two operators. A plane along it is tilted by less than rounding.
        last = np.where(planes[:, -2] < 0, -1, 1) * np.maximum(np.abs(planes[:, -2]), 2.0**-60)
        return codes.astype(np.int32), np.c_[-planes[:, :-2], planes[:, -1]] / last[:, None], len(levels) - 1


def _nodes(room: int, ambient: int) -> Nodes:
    return Nodes(np.empty((room, ambient + 1)), np.empty(room, np.int64), np.empty((room, 2), np.int64))


def _memory(pieces: int, most: int, ambient: int) -> tuple[Region, Work]:
    rows, deep = pieces * 2 ** (ambient - 1) + 64 * most, MAX_DEPTH + 3 * ambient + 4
    region = Region(
        pieces=np.empty((pieces, 5), np.int64),
        rows=np.empty((rows, ambient)),
        masks=np.empty(rows, np.int64),
        levels=np.empty(most),
        tops=np.zeros(2, np.int64),
        walls=np.empty((2, ambient)),
        path=np.empty((deep, ambient + 1)),
        keys=np.empty(deep, np.int64),
    )
    return region, Work(
        np.empty((deep, 6), np.int64), np.empty((deep, ambient + 1)), np.empty((2 * ambient + 1, ambient + 1))
    )
