"""The elements of one dimension of a complex, each as a polynomial map from its reference shape."""

import itertools
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from simplexnet._base.arrays import lengths
from simplexnet._base.checks import Array, Floats, Ints, frozen
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.elements.basis import Basis, Monomials, basis, simplex_kind
from simplexnet.geometry.elements.table import SIMPLEX_KINDS
from simplexnet.geometry.locate.locator import Locator
from simplexnet.topology.complex import Complex
from simplexnet.topology.source import Block, Source

STRAIGHT = 1e-13  # the share of its size by which an affine element's nodes may be out of place


def element_blocks(cells: Ints, source: Source | None) -> tuple[list[Block], Ints]:
    """The elements behind some simplices, and the element of each. A polygon's simplices stand for themselves."""
    plain = Block(simplex_kind(cells.shape[1] - 1, 1), cells)
    if source is None or not has_elements(source):
        return [plain], np.arange(len(cells))
    blocks, owners, first = list[Block](), np.full(len(cells), -1), 0
    for block, finite in zip(source.blocks, source.finite_elements, strict=True):
        rows = np.flatnonzero((source.parents >= first) & (source.parents < first + len(block.nodes)))
        if finite and len(rows):  # A repeated element has no simplex.
            used = np.bincount(source.parents[rows] - first, minlength=len(block.nodes)) > 0
            owners[rows] = sum(len(own.nodes) for own in blocks) + (used.cumsum() - 1)[source.parents[rows] - first]
            blocks.append(Block(block.kind, block.nodes[used]))
        first += len(block.nodes)
    if len(rest := np.flatnonzero(owners < 0)):
        owners[rest] = owners.max() + 1 + np.arange(len(rest))
        blocks.append(Block(plain.kind, cells[rest]))
    return blocks, owners


def has_elements(source: Source | None) -> bool:
    """Whether a file has finite elements other than linear simplices."""
    if source is None or source.weld is not None:
        return False
    pairs = zip(source.blocks, source.finite_elements, strict=True)
    return any(finite and kind not in SIMPLEX_KINDS for (kind, _), finite in pairs)


def unknown_kinds(source: Source | None) -> list[str]:
    """The kinds of a file's elements that have no shape functions here."""
    sources = [own for own in (source, *source.lower) if has_elements(own)] if source else []
    blocks = [block for own in sources for block, finite in zip(own.blocks, own.finite_elements, strict=True) if finite]
    return sorted({kind for kind, _ in blocks if kind != "vertex" and basis(kind) is None})


class Patches(NamedTuple):
    """Where a closest point can be: the facets on the boundary, or on a curve or surface the elements themselves.

    Each is the image of the unit interval, square or triangle under `origin + v @ axes`, in its element's reference
    coordinates.
    """

    cells: Ints  # (p,)
    origins: Floats  # (p, d)
    axes: Floats  # (p, j, d)
    triangular: Floats  # (p,) 1 for a triangle, and otherwise 0

    def some(self, rows: Array) -> "Patches":
        """Those that an index or a mask chooses."""
        return Patches._make(part[rows] for part in self)


class ElementMesh:
    """Elements of several kinds, written in one set of monomials.

    Attributes
    ----------
    nodes
        (E, w) vertex numbers. A row of an element with fewer repeats its last.
    kinds
        (E,) each element's place among `bases`.
    functions
        (kinds, w, M) the coefficients of each kind's shape functions.
    walls
        (kinds, F, d + 1) the walls of its reference shape. Spare ones are 1 everywhere.
    """

    def __init__(self, points: Floats, blocks: list[Block]) -> None:
        self.points, self.names = points, [kind for kind, _ in blocks]
        self.bases: list[Basis] = [basis(kind) for kind in self.names]  # type: ignore[misc]
        self.dim, width = self.bases[0].nodes.shape[1], max(block.nodes.shape[1] for block in blocks)
        rows = [np.pad(nodes, [(0, 0), (0, width - nodes.shape[1])], "edge") for _, nodes in blocks]
        self.nodes = frozen(np.concatenate(rows))
        self.kinds = np.repeat(np.arange(len(blocks)), [len(nodes) for _, nodes in blocks])
        self.monomials = Monomials([row for own in self.bases for row in own.monomials.places])
        self.functions = np.zeros((len(blocks), width, len(self.monomials)))
        self.walls = np.zeros((len(blocks), max(len(own.sides) for own in self.bases), self.dim + 1))
        self.walls[..., -1] = 1
        for kind, own in enumerate(self.bases):
            columns = [self.monomials.places[row] for row in own.monomials.places]
            self.functions[kind][: len(own.nodes), columns] = own.coefficients
            self.walls[kind, : len(own.sides)] = own.walls

    @property
    def tapers(self) -> Floats:
        """(kinds,) 1 for a pyramid, which is a cube whose top has collapsed, and otherwise 0."""
        return np.array([name.startswith("pyramid") for name in self.names], np.float64)

    def by_kind(self) -> list[tuple[Basis, slice]]:
        """Each kind's shape functions, and its elements."""
        ends = np.searchsorted(self.kinds, np.arange(len(self.bases) + 1))
        return [(own, slice(ends[kind], ends[kind + 1])) for kind, own in enumerate(self.bases)]

    @cached_property
    def origins(self) -> Floats:
        """(E, D) each element's first node."""
        return self.points[self.nodes[:, 0]]

    @cached_property
    def geometry(self) -> Floats:
        """(E, M, D) the coefficients of each element's position, measured from its origin."""
        coefficients = np.empty((len(self.nodes), len(self.monomials), self.points.shape[1]))

        def block(start: int, stop: int) -> None:
            offsets = self.points[self.nodes[start:stop]] - self.origins[start:stop, None]
            np.matmul(self.functions[self.kinds[start:stop]].mT, offsets, out=coefficients[start:stop])

        run_blocks(block, len(self.nodes), 2048)
        return coefficients

    @cached_property
    def sizes(self) -> Floats:
        """(E,) about each element's length."""
        return lengths(self.geometry[:, 1 : self.dim + 1]).max(axis=1)

    @cached_property
    def bulges(self) -> Floats:
        """(E, D) how far each element can be from its affine part, along each axis."""
        reach = np.array([np.abs(own.corners).max(axis=0) for own in self.bases])
        bounds = (reach[:, None] ** self.monomials.exponents[self.dim + 1 :]).prod(axis=2)
        return np.einsum("em,emd->ed", bounds[self.kinds], np.abs(self.geometry[:, self.dim + 1 :]))

    @cached_property
    def is_affine(self) -> bool:
        """Whether every element is, up to rounding, the image of its reference shape under an affine map."""
        for own, rows in self.by_kind():
            places = np.c_[own.nodes, np.ones(len(own.nodes))]
            misfit = np.eye(len(places)) - places @ np.linalg.pinv(places)
            for start in range(rows.start, rows.stop, 4096):
                x = self.points[self.nodes[start : min(start + 4096, rows.stop), : len(places)]]
                offsets, rounding = x - x[:, :1], 8 * np.finfo(np.float64).eps * np.abs(x[:, :1])
                sizes = np.abs(offsets).max(axis=(1, 2), keepdims=True)
                if self.tapers.any() or (np.abs(misfit @ offsets) > STRAIGHT * sizes + rounding).any():
                    return False
        return True

    @cached_property
    def is_straight(self) -> bool:
        """Whether the elements are the simplices of their corners."""
        return all(own.is_simplex for own in self.bases) and (len(self.monomials) == self.dim + 1 or self.is_affine)

    def from_cube(self, cells: Ints, cube: Floats) -> Floats:
        """Points of the unit cube (N, d), squeezed into the reference shapes of some elements."""
        return np.array([own.from_cube(cube) for own in self.bases])[self.kinds[cells], np.arange(len(cells))]

    def positions(self, cells: Ints, u: Floats) -> Floats:
        """(N, D) the points at the reference coordinates `u`, (N, d), of some elements."""
        return self.origins[cells] + (self.monomials.table(u)[:, None] @ self.geometry[cells])[:, 0]

    def tangents(self, cells: Ints, u: Floats) -> Floats:
        """(N, d, D) the derivatives of those."""
        return self.slopes(u) @ self.geometry[cells]

    def slopes(self, u: Floats) -> Floats:
        """(N, d, M) the derivatives of the monomials."""
        return self.monomials.table(u)[:, self.monomials.lower.T] * self.monomials.exponents.T

    def boxes(self, cells: Ints, corners: Floats) -> Locator:
        """An index of boxes round the parts of some elements that lie between reference `corners`, (N, c, d)."""
        flat = corners @ self.geometry[cells, 1 : self.dim + 1]
        middles = self.origins[cells] + self.geometry[cells, 0]
        margins = self.bulges[cells] + 1e-9 * self.sizes[cells, None] + 1e-14 * np.abs(middles)
        ends = np.stack([flat.min(axis=1) - margins, flat.max(axis=1) + margins], axis=1) + middles[:, None]
        return Locator(Complex.trusted(np.arange(2 * len(cells)).reshape(-1, 2), ends.reshape(-1, ends.shape[2])))

    @cached_property
    def hulls(self) -> Locator:
        """An index of boxes round the elements."""
        cube = np.indices([2] * self.dim).reshape(self.dim, -1).T - 0.5  # A pyramid fills its cube too.
        frames = np.array([np.resize(own.corners if own.simplex else cube, cube.shape) for own in self.bases])
        return self.boxes(np.arange(len(self.nodes)), frames[self.kinds])

    @cached_property
    def facing(self) -> Ints:
        """(E, F) for each wall, the same facet as a wall of another element, counted flat; -1 if there is none, and -2
        if the facet has collapsed or the element has no such wall."""
        codes = np.random.default_rng(0).integers(1 << 60, size=len(self.points))
        keys = np.full((len(self.nodes), self.walls.shape[1]), -1)
        for own, rows in self.by_kind():
            for wall, side in enumerate(own.sides):
                corners = np.sort(self.nodes[rows][:, list(side)], axis=1)
                distinct = np.diff(corners, prepend=-1) > 0
                keys[rows, wall] = np.where(
                    distinct.sum(axis=1) < self.dim, -1, (codes[corners] * distinct).sum(axis=1)
                )
        order = np.argsort(keys, axis=None)
        facing, ascending = np.where(keys < 0, -2, -1).ravel(), keys.ravel()[order]
        pairs = np.flatnonzero((ascending[1:] == ascending[:-1]) & (ascending[1:] >= 0))
        facing[order[pairs]], facing[order[pairs + 1]] = order[pairs + 1], order[pairs]
        return facing.reshape(keys.shape)

    @cached_property
    def neighbours(self) -> Ints:
        """(E, F) the element beyond each wall, or -1."""
        return np.where(self.facing < 0, -1, self.facing // self.facing.shape[1])

    @cached_property
    def crossings(self) -> tuple[Ints, Floats]:
        """(E, F) a code for each wall, and for each code the (d, d + 1) affine map from an element's reference
        coordinates to its neighbour's. It is exact on the wall, unless that has collapsed. Code 0 changes nothing."""
        codes, maps = np.zeros(self.facing.shape, np.int64), [np.eye(self.dim, self.dim + 1)]
        for own, rows in self.by_kind():
            for wall, side in enumerate(map(list, own.sides)):
                cells = rows.start + np.flatnonzero(self.neighbours[rows, wall] >= 0)
                beyond = self.neighbours[cells, wall]
                corners = (self.nodes[beyond, None] == self.nodes[cells][:, side, None]).argmax(axis=2)
                keys, numbers = np.unique(np.c_[self.kinds[beyond], corners], axis=0, return_inverse=True)
                codes[cells, wall] = len(maps) + numbers
                here = np.c_[np.vstack([own.corners[side], np.zeros(self.dim)]), np.ones(len(side) + 1)]
                for kind, *matched in keys:  # The centre goes to its mirror image.
                    there = self.bases[kind].corners[matched]
                    maps.append(np.linalg.lstsq(here, np.vstack([there, 2 * there.mean(axis=0)]))[0].T)
        return codes, np.array(maps)

    @cached_property
    def patches(self) -> Patches:
        """The parts of the mesh on which the closest point to a point outside can lie."""
        embedded = self.dim < self.points.shape[1]
        cells, walls = (np.arange(len(self.nodes)), 0) if embedded else np.nonzero(self.facing == -1)
        frames = np.zeros((*self.walls.shape[:2], self.dim + embedded + 1, self.dim))
        for kind, own in enumerate(self.bases):
            for wall, side in enumerate([range(len(own.corners))] if embedded else own.sides):
                frames[kind, wall] = _frame(own, list(side), None if embedded else own.walls[wall])
        chosen = frames[self.kinds[cells], walls]
        patches = Patches(cells, chosen[:, 0], chosen[:, 1:-1], chosen[:, -1, 0])
        # On a strongly curved patch the distance from a point can have several minima, so it is cut up.
        curved = lengths(self.bulges) / (self.sizes + 1e-300) if self.monomials.exponents.max() > 1 else 0 * self.sizes
        for limit in (0.1, 0.3):
            patches = _halved(patches, curved[patches.cells] > limit)
        return patches

    @cached_property
    def patch_boxes(self) -> tuple[Locator, Floats]:
        """An index of boxes round the patches, and (p, D) a point on each."""
        cells, origins, axes, triangular = self.patches
        far = axes.sum(axis=1, keepdims=True) * (1 - triangular[:, None, None])
        corners = origins[:, None] + np.concatenate([0 * far, axes, far], axis=1)
        return self.boxes(cells, corners), self.positions(cells, corners.mean(axis=1))

    @cached_property
    def masses(self) -> Floats:
        """(E, w) the integral of each shape function over its element."""
        masses, ambient = np.zeros(self.nodes.shape), self.points.shape[1]
        for kind, (own, rows) in enumerate(self.by_kind()):
            order = int(own.monomials.exponents.max())
            # On a curved shell the density is a root, and no polynomial.
            curved = 0 if self.is_affine else self.dim * order + 10 * (self.dim < ambient)
            u, weights = own.quadrature(order + curved)
            values = weights[:, None] * self.monomials.table(u) @ self.functions[kind].T
            slopes = self.slopes(u[:1] if self.is_affine else u)

            def block(start: int, stop: int, rows: slice = rows, slopes: Floats = slopes, values: Any = values) -> None:
                some = slice(rows.start + start, rows.start + stop)
                densities = _measures(np.tensordot(self.geometry[some], slopes, (1, 2)).transpose(3, 1, 0, 2))
                masses[some] = np.broadcast_to(densities, (stop - start, len(values))) @ values

            run_blocks(block, rows.stop - rows.start, 1 + 20_000 // len(slopes))
        return masses


def _measures(tangents: Floats) -> Floats:
    """(...) the measure that the vectors (d, D, ...) span."""
    if tangents.shape[:2] == (3, 3):
        return np.abs((np.cross(tangents[0], tangents[1], axis=0) * tangents[2]).sum(axis=0))
    matrices = np.moveaxis(tangents, (0, 1), (-1, -2))
    return np.abs(np.diagonal(np.linalg.qr(matrices, "r"), axis1=-2, axis2=-1).prod(axis=-1))


def _halved(patches: Patches, chosen: Array) -> Patches:
    """The patches, with the `chosen` ones cut in half along each axis."""
    (cells, origins, axes, triangular), parts = patches.some(chosen), [patches.some(~chosen)]
    for start in itertools.product((0, 0.5), repeat=axes.shape[1]):
        turned = triangular[:, None, None] * (sum(start) == 1)  # A triangle's middle quarter points the other way.
        parts.append(Patches(cells, origins + np.array(start) @ axes, axes * (0.5 - turned), triangular))
    return Patches._make(map(np.concatenate, zip(*parts, strict=True)))


def _frame(own: Basis, side: list[int], wall: Floats | None) -> Floats:
    """A patch's origin, its axes, and a last row that says whether it is a triangle."""
    corners, triangular = own.corners[side], len(side) == 3
    if wall is not None and triangular and own.simplex == 0:  # A pyramid's side is a square of the cube.
        corners, triangular = np.array([corners[0], corners[1], corners[0] + [0, 0, 1]]), False
    axes = corners[[1, -1][: min(len(side) - 1, 2)]] - corners[0]
    return np.vstack([corners[0], axes, np.full(corners.shape[1], triangular)])
