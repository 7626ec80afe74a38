"""The part of a mesh that shows, cut into flat pieces small enough to follow its curves and its colours."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simplexnet._base.checks import Floats, Ints, within_limit
from simplexnet._base.errors import InputError
from simplexnet.geometry.curved.mesh import ElementMesh
from simplexnet.geometry.elements.basis import Basis
from simplexnet.geometry.locate.index import interpolation_matrix
from simplexnet.geometry.meshing.shapes import box
from simplexnet.topology.complex import Complex
from simplexnet.topology.subcomplexes import boundary_facets, compact

if TYPE_CHECKING:
    from scipy import sparse

PIECES = 20_000  # about as many as cutting may make: matplotlib draws them in a second
INWARD = 1e-3  # the share of the way to its element's centre by which a place on a wall moves, to be in no other


class Places(NamedTuple):
    """Points of a mesh."""

    mix: sparse.csr_array  # (p, n); `mix @ table` interpolates a table with a row a node
    cells: Ints  # (p,) the element of each; -1 for a vertex of a lower simplex


class Pieces(NamedTuple):
    """Points, segments or triangles that cover the sides that show."""

    corners: Places
    blocks: list[Ints]  # each (s, 1 to 3) rows of `corners`: the pieces, then the complex's lower simplices
    centres: Places  # of the pieces
    edges: Ints  # (e, 2) rows of `corners`, along the edges of the elements
    beside: Ints  # (e,) a piece that has each of those


class _Side(NamedTuple):
    """One side of each of some elements of one kind. A curve's or a surface's element is its own side."""

    basis: Basis
    cells: Ints
    corners: Floats  # (2 to 4, d) reference coordinates, in order round it
    steps: int = 1  # the pieces along each edge


def eye(up: str) -> Floats:
    """The direction from which a picture in 3D is first seen: 25 degrees up, and 60 round."""
    elevation, azimuth = np.radians([25, -60])
    direction = [np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)]
    return np.roll(direction, "xyz".index(up) - 2)


def places(mesh: ElementMesh, own: Basis, cells: Ints, u: Floats) -> Places:
    """The points at the reference coordinates `u`, (p, d), in each of some elements of one kind."""
    weights, owners = np.tile(own.values(u), (len(cells), 1)), cells.repeat(len(u))
    return Places(interpolation_matrix(mesh.nodes[:, : len(own.nodes)], len(mesh.points), owners, weights), owners)


def joined(parts: list[Places]) -> Places:
    """Those of each part in turn."""
    from scipy import sparse

    return Places(sparse.vstack([part.mix for part in parts], "csr"), np.concatenate([part.cells for part in parts]))


def cut_up(K: Complex, mesh: ElementMesh | None, cut: float, up: str, across: int, max_drawn: int) -> Pieces:
    """The pieces of `K`, whose cells are the elements of `mesh`, or points if that is None.

    Long sides are cut, so that about `across` pieces span the mesh, as far as `PIECES` allows.
    """
    lower = [block for block in K.lower if len(block)]
    sides = [] if mesh is None else _cut_away(mesh, cut, up) if mesh.dim == 3 else _whole(mesh)
    if mesh is not None and not sides:
        raise InputError("the solid has no face on its outside to draw")
    count = sum(len(side.cells) * max(len(side.corners) - 2, 1) for side in sides) or len(K.cells)
    within_limit(count + sum(map(len, lower)), max_drawn, "simplices drawn", "max_drawn")
    if mesh is None:
        points, none = _vertices(K, K.cells)._replace(cells=np.arange(count)), np.empty((0, 2), np.int64)
        return Pieces(points, [points.cells[:, None]], points, none, none[:, 0])
    pieces = _stamped(mesh, _by_steps(mesh, sides, across))
    corners, blocks = [pieces.corners], pieces.blocks
    for block in lower:
        blocks.append(sum(len(part.cells) for part in corners) + np.arange(block.size).reshape(block.shape))
        corners.append(_vertices(K, block))
    return pieces._replace(corners=joined(corners), blocks=blocks)


def _vertices(K: Complex, numbers: Ints) -> Places:
    rows = np.arange(numbers.size)
    mix = interpolation_matrix(numbers.reshape(-1, 1), K.n_vertices, rows, np.ones((len(rows), 1)))
    return Places(mix, np.full(len(rows), -1))


def _whole(mesh: ElementMesh) -> list[_Side]:
    return [_Side(own, np.arange(rows.start, rows.stop), own.corners) for own, rows in mesh.by_kind()]


def _cut_away(mesh: ElementMesh, cut: float, up: str) -> list[_Side]:
    """The sides that show once the elements nearest the eye are gone."""
    # Cutting across the thinnest axis shows the largest section. An axis that faces the eye counts as thinner.
    toward = eye(up)
    axis = np.argmin(np.ptp(mesh.points, axis=0) * (1 - 0.5 * np.abs(toward)))
    depths = mesh.points[mesh.nodes, axis].mean(axis=1) * np.sign(toward[axis])
    kept = depths <= np.quantile(depths, cut, method="lower") + 1e-9 * np.ptp(depths)
    bare = kept[:, None] & ((mesh.facing == -1) | ((mesh.facing >= 0) & ~kept[mesh.neighbours]))
    sides = []
    for own, rows in mesh.by_kind():
        for wall, side in enumerate(own.sides):
            corners = own.corners[list(side)]
            if len(side) == 3 and own.simplex == 0:  # A pyramid is a cube whose top has collapsed.
                corners = np.vstack([corners[:2], corners[1::-1] + np.array([0, 0, 1])])
            if len(cells := rows.start + np.flatnonzero(bare[rows, wall])):
                sides.append(_Side(own, cells, corners))
    return sides


def _by_steps(mesh: ElementMesh, sides: list[_Side], across: int) -> list[_Side]:
    """The sides in groups that are cut alike."""
    hull = np.array([[axis.min(), axis.max()] for axis in (column[mesh.nodes] for column in mesh.points.T)])
    span, dim = np.ptp(hull, axis=1).max() or 1, min(mesh.dim, 2)
    shares = [np.ptp(mesh.points[mesh.nodes[side.cells]], axis=1).max(axis=1) / span for side in sides]
    unit = sum((own**dim).sum() * max(len(side.corners) - 2, 1) for own, side in zip(shares, sides, strict=True))
    density = min(across, (PIECES / (unit or 1)) ** (1 / dim))
    steps = [np.maximum(np.rint(own * density), 1) for own in shares]
    return [
        side._replace(cells=side.cells[own == count], steps=int(count))
        for side, own in zip(sides, steps, strict=True)
        for count in np.unique(own)
    ]


@functools.cache
def _pattern(corners: int, steps: int) -> tuple[Floats, Ints, Ints, Ints]:
    """A segment, triangle or square in pieces: the weights of their corners, the pieces, the rim and its pieces."""
    if corners == 2:
        line, none = box(0, 1, steps), np.empty((0, 2), np.int64)
        return np.c_[1 - line.points, line.points], line.cells, none, none[:, 0]
    K = box([0, 0], [1, 1], steps)
    if corners == 3:
        K = compact(Complex(K.cells[K.points[K.cells].sum(axis=1) @ [1, -1] > 0], K.points))
    x, y = K.points.T
    weights = [1 - x, x - y, y] if corners == 3 else [(1 - x) * (1 - y), x * (1 - y), x * y, (1 - x) * y]
    return np.column_stack(weights), K.cells, *boundary_facets(K)


def _stamped(mesh: ElementMesh, sides: list[_Side]) -> Pieces:
    corners, centres, rows = list[Places](), list[Places](), []
    for own, cells, ends, steps in sides:
        weights, simplices, rim, beside = _pattern(len(ends), steps)
        u, each = weights @ ends, np.arange(len(cells))[:, None]
        first_corner = (sum(len(part.cells) for part in corners) + len(u) * each)[:, None]
        first_piece = sum(len(part.cells) for part in centres) + len(simplices) * each
        rows.append([np.concatenate(a) for a in (first_corner + simplices, first_corner + rim, first_piece + beside)])
        corners.append(places(mesh, own, cells, u))
        centres.append(places(mesh, own, cells, u[simplices].mean(axis=1) * (1 - INWARD * (mesh.dim == 3))))
    (mix, cells), (simplices, edges, beside) = joined(corners), map(np.concatenate, zip(*rows, strict=True))
    mix.data[np.abs(mix.data) < 1e-12] = 0  # A node with no weight here must not pass on its NaN.
    mix.eliminate_zeros()
    # Neighbours share the corners that are nodes, and the edges between those.
    keys = np.where(np.diff(mix.indptr) == 1, mix.indices[mix.indptr[:-1]], len(mesh.points) + np.arange(len(cells)))
    _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
    _, once = np.unique(np.sort(numbers[edges]) @ [len(cells), 1], return_index=True)
    shared = Places(mix[firsts], cells[firsts])
    shared.mix.data[shared.mix.indptr[:-1][keys[firsts] < len(mesh.points)]] = 1
    return Pieces(shared, [numbers[simplices]], joined(centres), numbers[edges[once]], beside[once])
