"""Closest points between a moving surface or curve and a still one, in both directions, without the implausible."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from simplexnet._base.arrays import in_space, lengths, unit
from simplexnet._base.checks import Array, Floats, Ints
from simplexnet.geometry.locate.gridless import Gridless
from simplexnet.geometry.locate.index import Location, interpolation_matrix
from simplexnet.geometry.locate.locator import Locator
from simplexnet.maps.distortion.energy import Springs
from simplexnet.topology.adjacency import sheets
from simplexnet.topology.complex import Complex
from simplexnet.topology.faces import flipped
from simplexnet.topology.orientation import signed_facets
from simplexnet.topology.subcomplexes import boundary_facets

MOST = 20_000  # vertices of the still side that seek a match
FACING = 0.3  # the least cosine between the normals of a match
GRIP = 0.005  # the share of a match's pull that acts along the surface
SOUGHT = 0.2  # of its measure must be matched to a sheet, or it is a stray fragment or the rim of a hole
SHARP, ALIKE = 0.7, 0.8  # twice the sine of half a corner's turn; the least cosine between two that match
CORNER_REACH = 0.25  # of the root of the area. Within it, a pair of corners never fades.
MOST_CORNERS = 40  # An outline with more is jagged, as one from pixels is, and they mean nothing.


class Side:
    """Triangles or segments, on vertex numbers that they need not all use.

    Attributes
    ----------
    cells
        They agree on an orientation within each sheet, where that can be had.
    sheets
        (n,) a label for the sheet that each vertex is in.
    vertices, measures
        The vertices in use, and the area or length that each stands for.
    corners
        The sparse (k, n) incidence of cells and vertices.
    """

    def __init__(self, K: Complex) -> None:
        found, self.count = sheets(*signed_facets(K)), K.n_vertices
        self.cells, self.sheets = flipped(K.cells, found.reversed), np.zeros(self.count, np.int64)
        self.sheets[K.cells] = found.first[:, None]
        starts = np.arange(0, K.cells.size + 1, K.dim + 1)
        self.corners = sparse.csr_array((np.ones(K.cells.size), K.cells.ravel(), starts), (len(K.cells), self.count))
        measures = self.corners.T @ K.measures / (K.dim + 1)
        self.vertices = np.flatnonzero(measures)
        self.measures = measures[self.vertices]
        self.rim = boundary_facets(K)[0]
        self._on_rim = np.isin(np.arange(self.count), self.rim)

    def cell_normals(self, x: Floats) -> Floats:
        """(k, D) as long as each cell is large. A curve in space and a planar triangle have none, and give zeros."""
        edges = x[self.cells[:, 1:]] - x[self.cells[:, :1]]
        if edges.shape[1] == 2:
            return np.cross(in_space(edges[:, 0]), in_space(edges[:, 1]))[:, : x.shape[1]]
        return edges[:, 0, ::-1] * [1, -1] if x.shape[1] == 2 else 0 * edges[:, 0]

    def normals(self, x: Floats, rings: int = 0) -> Floats:
        """(n, D) unit normals at the vertices, averaged over so many more rings."""
        normals = self.corners.T @ self.cell_normals(x)
        for _ in range(rings):
            normals = self.corners.T @ (self.corners @ normals)
        return unit(normals)

    def mixing(self, found: Location) -> sparse.csr_array:
        """The sparse matrix from values at the vertices to values at some places."""
        return interpolation_matrix(self.cells, self.count, found.cell, found.weights)

    def on_rim(self, found: Location) -> Array:
        """Whether each place is on the boundary, where a point beyond the edge or over a hole has its closest."""
        support = found.weights > 1e-9
        return np.logical_and(~support.all(axis=1), (self._on_rim[self.cells[found.cell]] | ~support).all(axis=1))


class Matches(NamedTuple):
    """Pairs of a place on the moving side and a point on the still one. The moving side's own vertices come first."""

    design: sparse.csr_array  # (N, n) from the moving vertices to the places
    targets: Floats  # (N, D)
    normals: Floats  # (N, D) of the moving side
    distances: Floats  # (N,)
    measures: Floats  # (N,) zero for a pair that is implausible

    def springs(self, stiffness: float, reach: float) -> Springs:
        """Springs that let go of the pairs that are much further apart than `reach`."""
        weights = stiffness * self.measures / (1 + (self.distances / reach) ** 2) ** 2
        if not self.normals.any():
            return Springs(self.design, self.targets, weights * np.sqrt(GRIP))
        return Springs(self.design, self.targets, weights, self.normals, GRIP)


class Matcher:
    """Matches the cells of `moving`, wherever their vertices are, with those of `still`."""

    def __init__(self, moving: Complex, still: Complex) -> None:
        self.moving, self.still, self._points = Side(moving), Side(still), still.points
        self._locator = Locator(Complex.trusted(self.still.cells, still.points))
        self._normals, count = self.still.normals(still.points, 1), len(self.still.vertices)
        self._seekers = np.sort(np.random.default_rng(0).permutation(count)[:MOST])

    def closest(self, x: Floats) -> Floats:
        """The closest points of the still side."""
        return self.still.mixing(self._locator.closest(x)) @ self._points

    def __call__(self, x: Floats) -> Matches:
        """The matches for the moving side's vertices at `x`."""
        a, b = self.moving, self.still
        ours, theirs = a.vertices, b.vertices[self._seekers]
        there = self._locator.closest(x[ours])
        here = Gridless(Complex.trusted(a.cells, x.view())).closest(self._points[theirs])
        design = sparse.vstack([sparse.eye_array(a.count, format="csr")[ours], a.mixing(here)], format="csr")
        targets = np.vstack([(onto := b.mixing(there)) @ self._points, self._points[theirs]])
        normals, distances = unit(design @ a.normals(x)), np.append(there.distance, here.distance)

        landings = b.sheets[b.cells[there.cell, 0]]
        matched = np.bincount(landings, a.measures, len(b.cells))
        whole = np.bincount(b.sheets[b.vertices], b.measures, len(b.cells))
        sought = (matched >= SOUGHT * np.minimum(whole, a.measures.sum()))[b.sheets[theirs]] & ~a.on_rim(here)
        measures = np.append(
            a.measures * ~b.on_rim(there), b.measures[self._seekers] * sought * len(b.vertices) / len(theirs)
        )
        if normals.any():
            cosines = np.einsum("ij,ij->i", normals, np.vstack([unit(onto @ self._normals), self._normals[theirs]]))
            # The files need not agree on which side is out, so each two sheets settle that by a vote.
            own, other = a.sheets[np.append(ours, a.cells[here.cell, 0])], np.append(landings, b.sheets[theirs])
            pairs = np.unique(own * len(b.cells) + other, return_inverse=True)[1]
            measures *= cosines * np.sign(np.bincount(pairs, cosines * measures))[pairs] > FACING
        return Matches(design, targets, normals, distances, measures)


class Corners:
    """Matches the sharp corners of two outlines in the plane, which would otherwise slide along one another."""

    def __init__(self, moving: Complex, still: Complex) -> None:
        self._edges, self._identity = moving.cells, sparse.eye_array(moving.n_vertices, format="csr")
        ours, theirs = (_turns(K.cells, K.points) for K in (moving, still))
        self._ours, sharp = np.flatnonzero(lengths(ours) > SHARP), lengths(theirs) > SHARP
        self._points, self._turns = still.points[sharp], theirs[sharp]
        self.count = len(self._ours) * (0 < sharp.sum() <= MOST_CORNERS and len(self._ours) <= MOST_CORNERS)

    def __call__(self, x: Floats) -> Matches:
        """The pairs that are nearest to each other, among those that point the same way."""
        distances = cdist(x[self._ours], self._points)
        distances[unit(_turns(self._edges, x)[self._ours]) @ unit(self._turns).T < ALIKE] = np.inf
        nearest, rows = distances.argmin(axis=1), np.arange(len(self._ours))
        mutual = (distances.argmin(axis=0)[nearest] == rows) & (distances[rows, nearest] < CORNER_REACH)
        targets = self._points[nearest]
        return Matches(self._identity[self._ours], targets, 0 * targets, np.zeros(len(rows)), 1.0 * mutual)


def _turns(edges: Ints, x: Floats) -> Floats:
    """(n, 2) the sum of the unit vectors along the edges that leave each vertex. It is zero on a straight line."""
    turns, along = np.zeros(x.shape), unit(x[edges[:, 1]] - x[edges[:, 0]])
    np.add.at(turns, edges, along[:, None] * [[1], [-1]])
    return turns
