"""A one-to-one map of a surface into the plane or onto the sphere."""

import math

import numpy as np

from simplexnet._base.arrays import in_space, lengths, unit
from simplexnet._base.checks import Floats, Ints, one_of
from simplexnet._base.errors import InputError, ToleranceError
from simplexnet._base.reports import Progress, place, silent
from simplexnet.maps.distortion.energy import Distortion
from simplexnet.maps.distortion.preconditioner import Factors
from simplexnet.maps.distortion.samples import distortion_notes, edges_of, flattened, simplex_samples
from simplexnet.maps.distortion.solver import Solver, Surface
from simplexnet.maps.plmap import PLMap
from simplexnet.maps.shaping.scaffold import flatten
from simplexnet.maps.shaping.seams import distinct, twins
from simplexnet.maps.shaping.tutte import tutte
from simplexnet.topology.adjacency import roots, sheets
from simplexnet.topology.complex import Complex
from simplexnet.topology.faces import flipped
from simplexnet.topology.manifold import singular_simplices
from simplexnet.topology.measures import signed_measures
from simplexnet.topology.orientation import orient, signed_facets
from simplexnet.topology.subcomplexes import boundary_facets, maximal_simplices

SHAPES = {"disc": 1, "sphere": 0}  # with their numbers of boundaries
BOUNDARIES = ("free", "circle")
FLAT = 1e-7  # of its longest side: a lower triangle is taken to be this high


def parametrize(
    K: Complex, shape: str, *, boundary: str = "free", outside: str = "raise", progress: Progress | None = None
) -> PLMap:
    """A one-to-one map of a surface into the plane or onto the unit sphere, with the least distortion found.

    Parameters
    ----------
    K
        One piece of triangles or polygons, with no handle: with one boundary for a disc, and none for a sphere.
        If it is not, but is so once the repeated vertices on its seams are joined, they are.
    shape
        "disc" or "sphere".
    boundary
        For a disc. "free" lets the outline find its own shape, at the surface's own size. "circle" puts it on the
        unit circle by its length, anticlockwise from its lowest-numbered vertex at (1, 0).
    outside
        As for `PLMap`.
    progress
        Called with a line of text now and then.

    Returns
    -------
    PLMap
        `notes` has the "distortion", which is 1 for a map that keeps all lengths up to one scale, and the
        "largest_stretch".

    Raises
    ------
    InputError
        If the surface has another topology. The message gives its genus and its number of boundaries.
    """
    one_of(shape, SHAPES, "shape")
    if one_of(boundary, BOUNDARIES, "boundary") != "free" and shape == "sphere":
        raise InputError('boundary applies to a "disc"; a sphere has none')
    _check_surface(K)
    twin = np.arange(K.n_vertices)
    try:
        used, surface, rim = _checked(K, shape)  # A seam may be the cut that makes it a disc.
    except InputError:
        if np.array_equal(twin, twin := twins(K)):
            raise
        used, surface, rim = _checked(Complex.trusted(distinct(twin[K.cells]), K.points), shape)
    edges, progress = _rest_edges(surface), progress or silent
    area = float((edges[:, 0, 0] * edges[:, 1, 1]).sum()) / 2
    scale = math.sqrt(area / (math.pi if shape == "disc" else 4 * math.pi))
    if shape == "sphere":
        x, faulty = _onto_sphere(surface, edges / scale, progress)
    else:
        x, faulty = _into_plane(surface, edges / scale, rim, boundary == "free", progress)
    values = np.zeros((K.n_vertices, x.shape[1]))
    values[used] = x * (scale if shape == "disc" and boundary == "free" else 1)
    if len(unused := np.setdiff1d(twin, used)):
        values[unused] = PLMap(Complex.trusted(used[surface.cells], K.points), values, "nearest")(K.points[unused])
    f = PLMap(K, values[twin], outside, notes=distortion_notes(simplex_samples(surface.cells, edges / scale), x))
    if len(faulty):
        raise ToleranceError(
            f"no one-to-one map was found: {len(faulty):,} triangles stay flipped, as at "
            f"{place(K.points[used[surface.cells[faulty[0]]]].mean(axis=0))}. "
            "Remesh the surface there, or cut off long thin parts",
            f,
        )
    return f


def _check_surface(K: Complex) -> None:
    if not isinstance(K, Complex) or K.dim != 2 or not len(K.cells) or K.ambient_dim > 3:
        hint = "; sn.boundary(K) is a solid's surface" if isinstance(K, Complex) and K.dim == 3 else ""
        raise InputError(f"only a surface of triangles can be parametrized, not {K!r:.80}{hint}")
    if loose := [block[0].tolist() for block in maximal_simplices(K)[1:] if block[:, 1:].size]:
        raise InputError(f"this is more than a surface: the edge {loose[0]} is in no triangle")


def _checked(K: Complex, shape: str) -> tuple[Ints, Complex, Ints]:
    """The vertices in use, the oriented surface on them alone, and the (b, 2) edges of its boundary."""
    used, cells = np.unique(K.cells, return_inverse=True)
    surface = Complex.trusted(cells.reshape(-1, 3), in_space(K.points[used]))
    if (repeats := len(K.cells) - len(surface.simplices(2))) > 0:
        raise InputError(f"this is not a manifold: {repeats:,} triangles repeat another")
    for name, faults in zip(("vertices", "edges"), singular_simplices(surface), strict=True):
        if len(faults):
            raise InputError(
                f"this is not a manifold: sheets of the surface meet at {len(faults):,} {name}, such as "
                f"{used[faults[0]].tolist()} at {place(surface.points[faults[0]].mean(axis=0))}"
            )
    found, rim = sheets(*signed_facets(surface)), boundary_facets(surface)[0]
    pieces, loops = len(np.unique(found.first)), len(np.unique(roots(len(used), [rim])[rim]))
    lack = 2 * pieces - loops - (len(used) - len(surface.simplices(1)) + len(K.cells))
    genus = f"is not orientable, has {lack} cross-caps" if found.twisted.any() else f"has genus {lack // 2}"
    if (pieces, lack, loops) != (1, 0, SHAPES[shape]):
        other = [name for name, count in SHAPES.items() if (pieces, lack, loops) == (1, 0, count)]
        raise InputError(
            f"a {shape} is one piece of genus 0 with {'one' if SHAPES[shape] else 'no'} boundary, but this surface "
            f"{f'is in {pieces:,} pieces, ' * (pieces > 1)}{genus} and has {loops:,} "
            f"{'boundary' if loops == 1 else 'boundaries'}{f'; it is a {other[0]}' if other else ''}"
        )
    if not surface.measures.any():
        raise InputError("the surface has no area")
    own = surface if K.ambient_dim == 3 else surface.with_points(K.points[used])
    cells = orient(own).cells if K.ambient_dim == 2 or not loops else flipped(surface.cells, _minority(found.reversed))
    surface = Complex.trusted(cells, surface.points)
    return used, surface, rim if np.array_equal(cells, own.cells) else boundary_facets(surface)[0]


def _minority(mask: np.ndarray) -> np.ndarray:
    return mask ^ (mask.mean() > 0.5)


def _rest_edges(K: Complex) -> Floats:
    """(k, 2, 2) each triangle in its own plane. One with no area gets the shape of a small, regular one."""
    edges = edges_of(K.points, K.cells)
    longest = np.maximum(lengths(edges.mT).max(axis=1), lengths(edges[..., 0] - edges[..., 1]))
    flat = 2 * K.measures <= FLAT * np.maximum(longest**2, FLAT * K.measures.mean())
    edges[flat] = 0.1 * np.median(longest[~flat]) * np.array([[1, 0.5], [0, 0.75**0.5], [0, 0]])
    return flattened(edges)


def _loop(rim: Ints) -> Ints:
    """The vertices of a cycle of (b, 2) edges, in order from the lowest."""
    following, loop = dict(rim.tolist()), [int(rim.min())]
    while len(loop) < len(rim):
        loop.append(following[loop[-1]])
    return np.array(loop)


def _on_circle(points: Floats) -> Floats:
    """(b, 2) places on the unit circle for a closed polygon, by its length."""
    sides = lengths(np.roll(points, -1, axis=0) - points)
    sides = np.maximum(sides, 1e-2 * sides.mean()) if sides.min() < FLAT * sides.mean() else sides
    sides = np.minimum(sides, 0.9 * (sides.sum() - sides))  # The centre must be well inside.
    angles = 2 * np.pi * (sides.cumsum() - sides) / sides.sum()
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _into_plane(K: Complex, edges: Floats, rim: Ints, is_free: bool, progress: Progress) -> tuple[Floats, Ints]:
    """The positions, and the triangles that stay flipped."""
    samples, loop = simplex_samples(K.cells, edges), _loop(rim)

    def finish(x: Floats) -> tuple[Floats, Floats]:
        return x, signed_measures(x, K.cells) / samples.weights[:, 0]

    x = tutte(K.cells, edges, loop, _on_circle(K.points[loop]), finish)
    inner = np.isin(np.arange(len(x)), loop, invert=True)
    solver = Solver([cells := Distortion(samples)], inner, progress=progress)
    x = solver.untangle(x)  # Only rounding can have flipped a triangle.
    if not len(faulty := np.flatnonzero(solver.least() <= 0)):
        x = flatten(cells, x, loop, progress) if is_free else solver.descend(x)
    return x, faulty


class _Sphere(Surface):
    """The unit sphere. The last vertex is its centre."""

    def tangent(self, x: Floats, v: Floats) -> Floats:
        return v - np.einsum("ij,ij->i", x, v)[:, None] * x

    def closest(self, x: Floats) -> Floats:
        return x / np.maximum(lengths(x), 1e-300)[:, None]


def _onto_sphere(K: Complex, edges: Floats, progress: Progress) -> tuple[Floats, Ints]:
    """The positions, and the triangles that stay flipped.

    A triangle faces outward if the tetrahedron between it and the centre is positive, so the surface is solved as
    the solid of those tetrahedra.
    """
    count, areas = K.n_vertices, edges[:, 0, 0] * edges[:, 1, 1] / 2
    cones = np.zeros((len(edges), 3, 3))
    cones[:, :2, 1:], cones[:, 2] = edges, 1
    cones[:, :2] -= edges.sum(axis=2, keepdims=True) / 3
    samples = simplex_samples(np.column_stack([np.full(len(edges), count), K.cells]), cones)
    shares = np.bincount(K.cells.ravel(), areas.repeat(3))

    # The plane gets all but the star of one vertex. One near the middle of the body leaves the rest least crushed.
    slenderness = np.bincount(K.cells.ravel(), ((edges**2).sum(axis=(1, 2)) / areas).repeat(3))
    pole = int(np.argmin(slenderness * lengths(K.points - np.average(K.points, axis=0, weights=shares))))
    star = (K.cells == pole).any(axis=1)
    link = _loop(boundary_facets(Complex.trusted(K.cells[star], None))[0])[::-1]

    def project(plane: Floats) -> tuple[Floats, Floats]:
        """From the centre, so that lines become great circles and nothing flips. The star covers the south."""
        x = np.vstack([unit(np.column_stack([plane, np.full(count, 0.5)])), np.zeros(3)])
        x[pole] = 0, 0, -1
        return x, (signed_measures(x, samples.nodes) / samples.weights[:, 0])[~star]

    places = np.vstack([_on_circle(K.points[link]), [0, 0]])
    x = tutte(K.cells[~star], edges[~star], np.append(link, pole), places, project)
    free = np.arange(count + 1) < count
    solver = Solver([Distortion(samples)], free, surface=_Sphere(), inverter=Factors, progress=progress)
    x = solver.descend(solver.untangle(x))[:-1]
    a, b, c = x[K.cells.T]
    angles = 2 * np.arctan2((a * np.cross(b, c)).sum(axis=1), 1 + (a * b + b * c + c * a).sum(axis=1))
    covers_twice = solver.least().min() > 0 and angles.sum() > 6 * np.pi
    return x, np.flatnonzero((solver.least() <= 0) | covers_twice)
