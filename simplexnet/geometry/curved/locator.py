"""Where points are in a mesh of finite elements.

The index of the simplices suggests an element, and Newton's method finds the point's reference coordinates there.
A point that lies beyond a wall walks on to the neighbour. The few that are left try every element whose box holds
them, and then the closest point of the boundary. A point that does not converge is never given a place.
"""

import itertools
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from simplexnet._base.arrays import lengths, read_only
from simplexnet._base.checks import Floats, Ints, frozen
from simplexnet._base.errors import InputError
from simplexnet._base.jit import size
from simplexnet.geometry.curved import newton_kernels as kernels
from simplexnet.geometry.curved.mesh import ElementMesh, element_blocks, has_elements, unknown_kinds
from simplexnet.geometry.curved.newton import SURE_STRIDE, closest_start, closest_step, duals, on_patch, quotient
from simplexnet.geometry.locate.index import Index, Location, Union, parts_of
from simplexnet.geometry.locate.locator import Locator, simplex_index
from simplexnet.geometry.locate.overlay import worst_of_each
from simplexnet.topology.complex import Complex
from simplexnet.topology.source import Source

HOPS = 5
SLACK = 1e-12  # of an element's size, by which a point on a wall may be beyond it
CLOSEST_STEPS = 40
PAIRS_AT_ONCE = 8192


class _Found(NamedTuple):
    cell: Ints
    places: Floats  # (N, d) reference coordinates
    distance: Floats
    sliding: Floats | None = None  # (N, d, D) how the places of points outside follow them; NaN for those inside


class ElementLocator(Index):
    """The index of the elements behind the cells of `simplices`. Its weights are their shape functions.

    Attributes
    ----------
    owners
        (k,) the element of each simplex.
    """

    simplices: Locator
    mesh: ElementMesh
    owners: Ints
    _block = 1 << 13

    def __init__(self, simplices: Locator, source: Source | None) -> None:
        super().__init__(simplices.complex, simplices.given_tolerance)
        blocks, owners = element_blocks(simplices.nodes, source)
        self.simplices, self.owners = simplices, frozen(owners)
        self.mesh = ElementMesh(self.complex.points, blocks)
        self.nodes = self.mesh.nodes
        if self._ambient > 3 and not self.mesh.is_straight:
            raise InputError(f"curved elements can have up to 3 coordinates, and these have {self._ambient}")

    @property
    def tolerance(self) -> float:
        """How far from the elements a point counts as inside."""
        return self.simplices.tolerance

    @cached_property
    def bounds(self) -> Floats:
        """(2, D) the lower and upper corner of a box round the elements."""
        if self.mesh.is_affine:
            return self.simplices.bounds
        return self.mesh.hulls.bounds

    @cached_property
    def margins(self) -> Floats:
        """(k,) about how far the elements stand out of each simplex and its neighbours, with some to spare."""
        mesh, (cells, origins, axes, triangular) = self.mesh, self.mesh.patches
        gaps = np.zeros(self.complex.n_vertices)
        for v in itertools.product(np.linspace(0, 1, 2 * mesh.monomials.exponents.max() + 1), repeat=axes.shape[1]):
            shares = np.array(v) / np.where(triangular[:, None] > 0, max(sum(v), 1), 1)
            points = mesh.positions(cells, origins + (shares[:, None] @ axes)[:, 0])
            distances = np.repeat(self.simplices.closest(points).distance, self.nodes.shape[1])
            np.maximum.at(gaps, self.nodes[cells].ravel(), distances)
        return 1.5 * gaps[self.simplices.nodes].max(axis=1)

    @cached_property
    def _elements(self) -> kernels.Elements:
        m = self.mesh
        arrays = m.origins, m.geometry, m.sizes, m.kinds, m.tapers, m.walls, m.neighbours
        return kernels.Elements._make(map(read_only, (m.monomials.exponents, m.monomials.lower, *arrays)))

    def weights(self, cell: Ints, places: Floats) -> Floats:
        """(N, w) the shape functions at reference coordinates."""
        mesh, weights = self.mesh, np.empty((len(cell), self.nodes.shape[1]))
        kernels.weigh(mesh.monomials.exponents, mesh.monomials.lower, mesh.functions, mesh.kinds, cell, places, weights)
        return weights

    def _search(self, x: Floats, reach: float) -> tuple[Location, int]:
        cell, places, distance, _ = self._find(x, reach, False)
        return Location(cell, self.weights(cell, places), distance), int((cell < 0).sum())

    def _differentiate(self, x: Floats, reach: float, sliding: bool) -> tuple[Location, Floats]:
        mesh = self.mesh
        if mesh.is_straight:
            found, linear = self.simplices._differentiate(x, reach, sliding)
            (cell, places, distance, _), inverse = self._straight(found), linear[:, 1:]
        else:
            cell, places, distance, slides = self._find(x, reach, sliding)
            inverse = _pseudo_inverse(mesh.tangents(cell, places))
            inverse = inverse if slides is None else np.where(np.isnan(slides), inverse, slides)
        slopes = mesh.functions[mesh.kinds[cell]] @ mesh.slopes(places).mT @ inverse
        slopes[cell < 0] = 0
        return Location(cell, self.weights(cell, places), distance), slopes

    def _sample(self, count: int, rng: np.random.Generator) -> Floats:
        cells = self.owners[rng.choice(np.flatnonzero(self.simplices.usable), count)]
        return self.mesh.positions(cells, self.mesh.from_cube(cells, rng.uniform(0.1, 0.9, (count, self.mesh.dim))))

    def _straight(self, found: Location) -> _Found:
        """The places in straight simplices, which need no iteration."""
        missing = found.cell < 0
        places = np.where(missing[:, None], 0, found.weights[:, 1:] - self.mesh.bases[0].centre)
        return _Found(np.where(missing, -1, self.owners[found.cell]), places, found.distance)

    def _find(self, x: Floats, reach: float, sliding: bool) -> _Found:
        if self.mesh.is_straight:
            return self._straight(self.simplices._search(x, reach)[0])
        seeds = self.simplices._search(x, self._seed_reach)[0].cell
        found = _Found(np.full(len(x), -1), np.zeros((len(x), self.mesh.dim)), np.full(len(x), np.nan))
        rows = np.flatnonzero(seeds >= 0)
        cells = self.owners[seeds[rows]]
        for _ in range(HOPS):
            inside, onward = self._try(x, rows, cells, np.inf, reach, found)
            walking = np.flatnonzero(~inside & (onward >= 0))
            rows, cells = rows[walking], onward[walking]
            if not len(rows):
                break
        if len(left := np.flatnonzero(found.cell < 0)):
            left = left[np.isfinite(x[left]).all(axis=1)]
            self._try_all(x, left[seeds[left] >= 0], reach, found)
            found = found._replace(sliding=np.full((*found.places.shape, x.shape[1]), np.nan) if sliding else None)
            left = left[found.cell[left] < 0]
            for start in range(0, len(left), PAIRS_AT_ONCE // 8):
                self._closest(x, left[start : start + PAIRS_AT_ONCE // 8], reach, found)
        return found

    @cached_property
    def _seed_reach(self) -> float:
        """A bound on the distance between an element and its simplices, and the tolerance."""
        return 2 * float(lengths(self.mesh.bulges).max()) + self.tolerance

    def _try(self, x: Floats, rows: Ints, cells: Ints, stride: float, reach: float, found: _Found) -> tuple[Any, Ints]:
        """Record the pairs in which the element holds the point. Returns those, and a neighbour to try instead."""
        mesh, (beyond, off), onward = self.mesh, np.empty((2, len(rows))), np.empty(len(rows), np.int64)
        places, sizes = np.empty((len(rows), mesh.dim)), (size(mesh.dim), size(self._ambient))
        kernels.invert(self._elements, x, rows, cells, places, beyond, off, onward, stride, *sizes)
        inside = beyond <= self.rounding
        if len(doubtful := np.flatnonzero(~inside)):
            inside[doubtful] = beyond[doubtful] <= SLACK * mesh.sizes[cells[doubtful]]
        if mesh.dim < self._ambient:
            off[off <= self.rounding + SLACK * mesh.sizes[cells]] = 0
            # Just off a surface, another element can be closer only near a wall.
            walls = mesh.walls[mesh.kinds[cells]]
            levels = (walls[..., :-1] @ places[..., None])[..., 0] + walls[..., -1]
            clear = (off <= min(reach, self.tolerance)) & (100 * off < levels.min(axis=1) * mesh.sizes[cells])
            inside &= (off == 0) | clear
        if len(rows) == len(x) and stride == np.inf:  # A walk's rows ascend, so these are all, and need no scatter.
            found.cell[:], found.places[:] = np.where(inside, cells, -1), places
            found.distance[:] = np.where(inside, off, np.nan)
        else:
            kept = rows[inside]
            found.cell[kept], found.places[kept], found.distance[kept] = cells[inside], places[inside], off[inside]
        return inside, onward

    def _try_all(self, x: Floats, rows: Ints, reach: float, found: _Found) -> None:
        """Try each element whose box holds the point."""
        owners, cells = self.mesh.hulls.overlapping(x[rows], x[rows])
        self._try(x, rows[owners], cells, SURE_STRIDE, reach, found)

    @cached_property
    def _anchors(self) -> Locator:
        points = self.mesh.patch_boxes[1]
        return Locator(Complex.trusted(np.arange(len(points))[:, None], points))

    def _closest(self, x: Floats, rows: Ints, reach: float, found: _Found) -> None:
        """Record the closest point of the patches to each of `x[rows]`, if that is within reach."""
        mesh, bounds = self.mesh, np.full(len(rows), reach)
        if reach > self._seed_reach:
            bounds = np.minimum(bounds, self._anchors.closest(x[rows]).distance)
        owners, patches = mesh.patch_boxes[0].overlapping(x[rows], x[rows], bounds)
        if not len(owners):
            return
        cells, origins, axes, triangular = mesh.patches.some(patches)
        geometry, offsets = mesh.geometry[cells].transpose(1, 2, 0).copy(), (x[rows[owners]] - mesh.origins[cells]).T
        frame, gaps = (list(origins.T), list(axes.transpose(1, 2, 0)), triangular), np.empty(len(cells))
        v = np.reshape(closest_start(np, mesh.monomials, list(geometry), offsets, frame), axes.shape[1::-1])
        hessians, active = np.zeros((len(v), *v.shape)), np.arange(len(cells))
        for _ in range(CLOSEST_STEPS):
            frame = list(origins[active].T), list(axes[active].transpose(1, 2, 0)), triangular[active]
            arguments = list(geometry[..., active]), offsets[:, active], frame, list(v[:, active])
            new, gaps[active], hessian = closest_step(np, mesh.monomials, *arguments)
            moved = np.reshape(new, (-1, len(active)))
            steps = np.abs(moved - v[:, active]).sum(axis=0)
            v[:, active], hessians[..., active] = moved, np.reshape(hessian, hessians[..., active].shape)
            if not len(active := active[steps > 1e-13]):
                break
        best = worst_of_each(owners, -gaps)
        best = best[gaps[best] <= reach * reach]
        rows, distance = rows[owners[best]], np.sqrt(gaps[best])
        places = np.transpose(on_patch(list(origins[best].T), list(axes[best].transpose(1, 2, 0)), list(v[:, best])))
        found.cell[rows], found.places[rows], found.distance[rows] = cells[best], places, distance
        if found.sliding is not None:
            inner = _free_directions(v.T[best], triangular[best])
            free = inner @ axes[best]  # (N, j, d)
            inverse = np.linalg.pinv(inner @ hessians.transpose(2, 0, 1)[best] @ inner.mT)
            slides = free.mT @ inverse @ free @ mesh.tangents(cells[best], places)
            found.sliding[rows[distance > self.tolerance]] = slides[distance > self.tolerance]


def _free_directions(v: Floats, triangular: Floats) -> Floats:
    """(N, j, j) the projection on the directions in which the points `v`, (N, j), of patches can move both ways."""
    free = np.eye(v.shape[1]) * ((v > 0) & (v < 1))[:, None]
    if v.shape[1] == 2:
        slanted = (triangular > 0) & (v.sum(axis=1) > 1 - 1e-14)
        free[slanted] = np.array([[0.5, -0.5], [-0.5, 0.5]]) * (v[slanted] > 0).all(axis=1)[:, None, None]
    return free


def _pseudo_inverse(tangents: Floats) -> Floats:
    """(N, d, D) the gradients of the reference coordinates."""
    rows, scale = duals([list(tangent) for tangent in tangents.transpose(1, 2, 0)])
    return np.transpose(quotient(np.array(rows), scale), (2, 0, 1))


def simplices_of(part: Any) -> Locator:
    """The index of the simplices of an index of one dimension."""
    return part.simplices if isinstance(part, ElementLocator) else part


def element_index(K: Complex, tolerance: float | None) -> Index:
    """The index of a complex through its file's own elements, and through its simplices where it has none."""
    if unknown := unknown_kinds(K.source):
        raise InputError(f"there are no shape functions for {', '.join(unknown)} elements; use linear=True")
    simplices: Any = parts_of(simplex_index(K, tolerance))
    sources = {K.dim: K.source}
    if K.source is not None and K.source.lower:
        sources |= {block.shape[1] - 1: own for block, own in zip(K.lower, K.source.lower, strict=True)}
    parts = []
    for part in simplices:
        source = sources.get(part.complex.dim)
        whole = has_elements(source) and len(source.parents) == len(part.nodes)  # type: ignore[union-attr]
        parts.append(ElementLocator(part, source) if whole else part)
    return Union(parts) if len(parts) > 1 else parts[0]
