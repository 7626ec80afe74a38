"""Carry one surface or planar mesh onto another, by closest points and ever stiffer springs."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.arrays import in_space, lengths
from simplexnet._base.checks import Array, Floats, Ints, one_of
from simplexnet._base.errors import InputError, ToleranceError
from simplexnet._base.reports import Progress, silent
from simplexnet.geometry.locate.locator import Locator
from simplexnet.maps.base import OUTSIDE, ErrorBound
from simplexnet.maps.distortion.energy import Bending, Distortion, Term
from simplexnet.maps.distortion.energy_kernels import Samples
from simplexnet.maps.distortion.rigid import rigidly_moved, similarly_moved
from simplexnet.maps.distortion.samples import distortion_notes, edges_of, simplex_samples, sound_cells
from simplexnet.maps.distortion.solver import TOLERANCE, Solver
from simplexnet.maps.plmap import PLMap
from simplexnet.maps.shaping.handles import Vertices, targets, vertex_numbers
from simplexnet.maps.shaping.matches import Corners, Matcher, Matches
from simplexnet.maps.shaping.seams import distinct, level_axis, lifted, planar, twins
from simplexnet.topology.complex import Complex
from simplexnet.topology.subcomplexes import boundary

# Lengths are shares of the root of the area. At each level a miss of one `slack` costs as much as a strain of one
# half, and matches that are further apart than its `reach` fade.
LEVELS = tuple(zip(np.geomspace(0.1, 0.001, 7), np.geomspace(0.1, 0.01, 7), strict=True))
ALIGNMENTS = 25  # rounds of matching by a similarity, which come first if landmarks do not give one
ROUNDS, STEPS = 4, 8  # of matching at each level, and of descent after each
THICKNESS = 0.03
RIM = 0.1  # the width of surface that pulls as hard as its boundary does
NEAR = 0.005  # A vertex this close to the target is put on it, even at the edge of a hole.
PROJECTIONS, UNFOLDINGS = 3, 30
CRUSHED = 0.01  # A triangle that landing leaves with less of its area, on its own side, counts as folded.


def register(
    A: Complex,
    B: Complex,
    landmarks: tuple[Vertices, ArrayLike] | None = None,
    *,
    outside: str = "raise",
    progress: Progress | None = None,
) -> PLMap:
    """The map of least distortion that lays the surface or planar mesh `A` onto a different mesh `B`.

    `B` may have another size, noise and holes. The vertices of `A` end on `B`, except over a hole or beyond its
    edge, where `A` keeps its own shape. No cell of a planar mesh is inverted.

    Parameters
    ----------
    A, B
        Two surfaces or planar meshes.
    landmarks
        A pair: vertex numbers of `A`, and the (h, D) points on `B` where they belong. Without them, the meshes must
        be roughly aligned.
    outside
        As for `PLMap`.
    progress
        Called with a line of text after each level.

    Returns
    -------
    PLMap
        `error` is the largest distance from the image to `B`, at the vertices and the middles of the cells. `notes`
        has that and the distance from `B` to the image, each as a mean and a maximum; the "scale"; the "distortion"
        and "largest_stretch" apart from that scale; the numbers of "unmatched_vertices" and "folded_cells"; and the
        largest "landmark_error".

    Raises
    ------
    ToleranceError
        If the meshes are too far apart to match, or the landmarks fold a planar mesh.
    """
    one_of(outside, OUTSIDE, "outside")
    for name, K in (("the source", A), ("the target", B)):
        if not isinstance(K, Complex) or K.dim != 2 or not len(K.cells) or K.ambient_dim > 3:
            hint = {0: "; a point cloud needs triangles first", 3: "; sn.boundary gives its surface"}.get(
                getattr(K, "dim", 2), ""
            )
            raise InputError(f"{name} must be a surface or a planar mesh, not {K!r:.80}{hint}")
    dim = max(A.ambient_dim, B.ambient_dim)
    marked, goals = _landmarks(A, landmarks, dim)
    if (axis := level_axis(A.points, B.points, goals)) is not None:
        flat = planar(A, axis), planar(B, axis), (marked, np.delete(goals, axis, axis=1))
        return lifted(A, axis, outside, lambda: register(*flat, progress=progress))
    twin, start = twins(A), in_space(A.points, dim)
    cells, marked = distinct(twin[A.cells[sound_cells(A)]]), twin[marked]
    target = Complex.trusted(distinct(twins(B)[B.cells[sound_cells(B)]]), in_space(B.points, dim))

    # Both are solved at an area of about 1, near the origin.
    size, centre = math.sqrt(Complex.trusted(cells, start).measures.sum()), target.points[target.cells[0, 0]]
    rest = Complex.trusted(cells, (start - start[cells[0, 0]]) / size)
    spreads = [lengths(x - x.mean(axis=0)).mean() for x in (start[marked], goals)] if len(marked) else [0, 0]
    scale = size * (spreads[1] / spreads[0] if min(spreads) > 0 else 1)
    x, moves = (start - centre) / scale, (goals - centre) / scale
    if len(marked):
        x = rigidly_moved(rest.points, np.zeros(len(x), np.int64), marked, moves)
    fitting = _Fitting(rest, target.with_points((target.points - centre) / scale), marked)
    x = fitting.posed(x if len(marked) >= dim else fitting.aligned(x), moves)
    for slack, reach in LEVELS:
        x, distance = fitting.level(x, slack, reach)
        (progress or silent)(f"mean distance {distance * scale:.3g}")
    x, unmatched, folded = fitting.landed(x)

    values = x * scale + centre
    if len(loose := np.setdiff1d(twin, cells)):
        follow = PLMap(Complex.trusted(cells, A.points), values, "extend")
        values[loose] = fitting.faces.closest((follow(A.points[loose]) - centre) / scale) * scale + centre
    image = Complex.trusted(cells, values)
    notes: dict[str, Any] = {}
    for name, (one, other) in {"to_target": (image, target), "from_target": (target, image)}.items():
        middles, corners = (Locator.of(other).closest(p).distance for p in _probes(one))
        notes[f"mean_distance_{name}"] = float(np.average(middles, weights=one.measures))
        notes[f"max_distance_{name}"] = float(max(middles.max(), corners.max()))
    samples = fitting.scaled(x)
    unfolded = samples._replace(weights=samples.weights * (~folded | folded.all())[:, None])
    notes |= {"scale": math.sqrt(image.measures.sum()) / size} | distortion_notes(unfolded, x)
    notes |= {"unmatched_vertices": unmatched, "folded_cells": int(folded.sum())}
    notes |= {"landmark_error": float(lengths(values[marked] - goals).max())} if len(marked) else {}
    return PLMap(A, values[twin], outside, error=ErrorBound(notes["max_distance_to_target"], "sampled"), notes=notes)


def _landmarks(A: Complex, landmarks: tuple[Vertices, ArrayLike] | None, dim: int) -> tuple[Ints, Floats]:
    if landmarks is None:
        return np.empty(0, np.int64), np.empty((0, dim))
    if not isinstance(landmarks, Sequence) or len(landmarks) != 2:
        raise InputError("landmarks must be a pair: vertex numbers of A, and the points on B where they belong")
    marked = vertex_numbers(A, landmarks[0], "landmarks")
    if len(loose := np.setdiff1d(marked, A.cells)):
        raise InputError(f"the landmark at vertex {loose[0]} is in no triangle of the source")
    if not len(marked):
        return _landmarks(A, None, dim)
    goals = targets(A, marked, landmarks[1], "the landmarks' points")
    if goals.shape[1] > dim:
        raise InputError("both meshes are planar, so the landmarks' third coordinate must be zero")
    return marked, in_space(goals, dim)


def _probes(K: Complex) -> tuple[Floats, Floats]:
    return K.points[K.cells].mean(axis=1), K.points[np.unique(K.cells)]


class _Fitting:
    """The state of one registration. A planar mesh is matched by its outline, and a surface by its faces too."""

    def __init__(self, rest: Complex, target: Complex, marked: Ints) -> None:
        self.rest, self.is_planar = rest, rest.ambient_dim == 2
        self.samples = simplex_samples(rest.cells, edges_of(rest.points, rest.cells))
        self.faces, self.marked = Matcher(rest, target), marked
        self.matchers: list[tuple[Callable[[Floats], Matches], float]] = [] if self.is_planar else [(self.faces, 1.0)]
        if len(self.faces.moving.rim) and len(self.faces.still.rim):
            self.outline = Matcher(*(outlines := (boundary(rest), boundary(target))))
            self.matchers.append((self.outline, RIM))
            if self.is_planar and (corners := Corners(*outlines)).count:
                self.matchers.append((corners, RIM))
        self.free = np.isin(np.arange(rest.n_vertices), rest.cells)
        self.free[marked] = False
        self.membrane = Distortion(self.samples)
        self.own: list[Term] = [self.membrane, *([] if self.is_planar else [Bending(rest, THICKNESS)])]
        self.solver = Solver(self.own, self.free)

    def scaled(self, x: Floats) -> Samples:
        """The triangles at rest, at the size that gives them the area that they have at `x`."""
        area = Complex.trusted(self.rest.cells, x.view()).measures.sum()
        return self.samples._replace(
            inverses=self.samples.inverses / math.sqrt(area), weights=self.samples.weights * area
        )

    def _matches(self, x: Floats, reach: float) -> list[tuple[Matches, float]]:
        found = [(match(x), weight) for match, weight in self.matchers]
        if not found[0][0].measures[found[0][0].distances < 10 * reach].any():
            raise ToleranceError(
                "no part of the source is near a part of the target that faces its way; align them, or give landmarks"
            )
        return found

    def aligned(self, x: Floats) -> Floats:
        """Moved by the similarity that matches best."""
        for reach in np.geomspace(0.3, LEVELS[0][1], ALIGNMENTS):
            springs = [matches.springs(weight, reach) for matches, weight in self._matches(x, reach)]
            x, before = similarly_moved(x, springs), x
            if np.abs(x - before).max() < 1e-4:
                break
        return x

    def posed(self, x: Floats, goals: Floats) -> Floats:
        """The landmarks met, and nothing else."""
        if not len(self.marked):
            return x
        self.membrane.samples = self.scaled(x)
        x = self._moved(self.solver, x, self.marked, goals)
        if self.is_planar and len(faults := np.flatnonzero(self.solver.least() <= 0)):
            raise ToleranceError(
                f"the landmarks fold the mesh, as at the triangle {self.rest.cells[faults[0]].tolist()}; "
                "check that none are swapped, and that the target is no mirror image of the source"
            )
        return x

    @staticmethod
    def _moved(solver: Solver, x: Floats, vertices: Ints, goals: Floats) -> Floats:
        moves = np.zeros(x.shape)
        moves[vertices] = goals - x[vertices]
        solver.renew(x)
        return solver.descend(solver.untangle(x + solver.spread(moves)), 10 * TOLERANCE)

    def level(self, x: Floats, slack: float, reach: float) -> tuple[Floats, float]:
        """Some rounds of matching and descent. Returns the positions, and the mean distance at the last round."""
        for turn in range(ROUNDS):
            found = self._matches(x, reach)
            self.membrane.samples = self.scaled(x)
            self.solver.terms = [*self.own, *(matches.springs(weight / slack**2, reach) for matches, weight in found)]
            if turn == 0:
                self.solver.renew(x)
            x = self.solver.descend(x, 10 * TOLERANCE, STEPS)
        return x, float(np.average(found[0][0].distances, weights=found[0][0].measures))

    def landed(self, x: Floats) -> tuple[Floats, int, Array]:
        """The positions with each matched vertex on the target, how many are not, and (k,) the folded cells."""
        side = self.faces.moving
        if self.is_planar:
            near, points = self._landings(self.outline, x)
            x = self._landed_outline(x, self.outline.moving.vertices[near], points[near])
            # Between two vertices the outline is straight, so an inner one can be left just outside.
            gaps = lengths((points := self.faces.closest(x[side.vertices])) - x[side.vertices])
            near = (gaps > 1e-12) & (gaps < NEAR)
            x = self._landed_outline(x, side.vertices[near], points[near], rigid=True)
            return x, int((lengths(points - x[side.vertices]) > 1e-9).sum()), np.zeros(len(side.cells), bool)
        near, points = self._landings(self.faces, x)
        landing, points, y = side.vertices[near], points[near], x.copy()
        # Closest points gather on the target's edges and corners. Those along the normals stay apart.
        start, normals = x[landing], side.normals(x, 2)[landing]
        for _ in range(PROJECTIONS):
            points = self.faces.closest(start + np.einsum("ij,ij->i", points - start, normals)[:, None] * normals)
        y[landing], before = points, side.cell_normals(x)
        movable, cells_of = np.isin(np.arange(len(x)), landing) & self.free, side.corners.T.tocsr()
        for turn in range(UNFOLDINGS + 1):
            folded = np.einsum("ij,ij->i", side.cell_normals(y) - CRUSHED * before, before) <= 0
            corners = np.flatnonzero(movable & (cells_of @ folded.astype(float) > 0))
            if not len(corners) or turn == UNFOLDINGS:
                break
            around = cells_of[corners] @ side.corners
            y[corners] = self.faces.closest(around @ y / around.sum(axis=1)[:, None])
        return y, int((~near).sum()), folded

    @staticmethod
    def _landings(match: Matcher, x: Floats) -> tuple[Array, Floats]:
        """For each moving vertex, whether it is to go to its closest point, and that point."""
        found, count = match(x), len(match.moving.vertices)
        distances, is_whole = found.distances[:count], match.still.cells.shape[1] == 3 and not len(match.still.rim)
        matched = (found.measures[:count] > 0) & (distances < 10 * NEAR)
        return matched | (distances < NEAR) | is_whole, found.targets[:count]

    def _landed_outline(self, x: Floats, vertices: Ints, goals: Floats, rigid: bool = False) -> Floats:
        """Some vertices of a planar mesh moved, with the others unless `rigid`, if that inverts no cell."""
        free = self.free & np.isin(np.arange(len(x)), self.faces.moving.rim, invert=True) & (not rigid)
        free[vertices] = False
        y = self._moved(solver := Solver(self.own, free), x, vertices, goals)
        return y if solver.least().min() > 0 else x
