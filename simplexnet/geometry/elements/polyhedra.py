"""General polyhedra: how a block holds them, and their split into tetrahedra.

A row of nodes is the element's faces end to end, smallest first, and the kind says how many there are of each size:
"polyhedron_3x2_4x3" has two triangles and three quadrilaterals.
"""

from typing import NamedTuple

import numpy as np

from simplexnet._base.arrays import ranges
from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.errors import InputError
from simplexnet.geometry.elements.split import split_polygons
from simplexnet.geometry.elements.table import shape_of
from simplexnet.topology.complex import Complex
from simplexnet.topology.measures import signed_measures
from simplexnet.topology.orientation import orient
from simplexnet.topology.source import Block

# A tetrahedron with less than this share of its polyhedron's volume is flat.
_FLAT = 1e-7


class Centres(NamedTuple):
    """New vertices, each an affine combination of its polyhedron's nodes."""

    nodes: Ints  # (centres, nodes of each)
    weights: Floats  # (centres, nodes of each)

    def of(self, field: Array) -> Array:
        """A point field at the centres. Labels are those of the first node."""
        if field.dtype.kind != "f":
            return field[self.nodes[:, 0]]
        return np.einsum("cn,cn...->c...", self.weights, field[self.nodes]).astype(field.dtype)


def polyhedra(nodes: Array, starts: Ints, sizes: Ints, counts: Ints) -> list[tuple[Block, Ints]]:
    """Blocks of like polyhedra, with their places among all. Each has the next `counts` of some lists in `nodes`."""
    if counts.min() < 4 or counts.sum() != len(sizes) or sizes.min() < 3 or (starts + sizes).max() > len(nodes):
        raise InputError("a polyhedron has too few faces, or a face too few vertices")
    owners = np.arange(len(counts)).repeat(counts)
    order = np.lexsort((sizes, owners))
    widths, column = np.unique(sizes, return_inverse=True)
    tally = np.bincount(owners * len(widths) + column, minlength=len(counts) * len(widths)).reshape(len(counts), -1)
    kinds, alike = np.unique(tally, axis=0, return_inverse=True)
    members = np.split(np.argsort(alike, kind="stable"), np.cumsum(np.bincount(alike))[:-1])
    firsts, blocks = np.cumsum(counts) - counts, []
    for numbers, places in zip(kinds, members, strict=True):
        faces = order[ranges(firsts[places], counts[places])]
        kind = "polyhedron" + "".join(f"_{width}x{n}" for width, n in zip(widths, numbers, strict=True) if n)
        blocks.append((Block(kind, nodes[ranges(starts[faces], sizes[faces])].reshape(len(places), -1)), places))
    return blocks


def faces_of(kind: str) -> list[tuple[int, ...]]:
    """The columns of each face of a polyhedron or a prism."""
    if shape_of(kind).faces:
        return list(shape_of(kind).faces)
    sizes = [int(width) for part in kind.split("_")[1:] for width, n in [part.split("x")] for _ in range(int(n))]
    return [tuple(range(end - size, end)) for size, end in zip(sizes, np.cumsum(sizes).tolist(), strict=True)]


def split_polyhedra(block: Block, points: Floats, first_new: int) -> tuple[Ints, Ints, Centres]:
    """Tetrahedra, the element that each came from, and new vertices, which are numbered from `first_new`.

    Each polyhedron is a cone from its lowest vertex, or else from a new one that sees all of its faces.
    """
    triangles = _face_triangles(block, points)
    proper = (triangles != np.roll(triangles, 1, axis=2)).all(axis=2)  # A face may have collapsed.
    triangles[proper] = _outward(triangles[proper], np.nonzero(proper)[0], points)
    count, each = triangles.shape[:2]
    apexes = block.nodes.min(axis=1)
    cones = np.concatenate([apexes[:, None, None].repeat(each, 1), triangles], axis=2)
    volumes = signed_measures(points, cones.reshape(-1, 4)).reshape(count, each)
    kept = proper & (triangles != apexes[:, None, None]).all(axis=2)
    blind = np.flatnonzero((kept & (volumes <= _FLAT * volumes.sum(axis=1, keepdims=True))).any(axis=1))
    cones[blind, :, 0], kept[blind] = first_new + np.arange(len(blind))[:, None], proper[blind]
    nodes = block.nodes[blind]
    weights = _kernel_weights(points[nodes], points[triangles[blind]], proper[blind])
    return cones[kept], np.nonzero(kept)[0], Centres(nodes, weights)


def _face_triangles(block: Block, points: Floats) -> Ints:
    """(elements, triangles, 3) every face split in a way that depends on the face alone, so that neighbours agree."""
    faces, parts = faces_of(block.kind), []
    for size in sorted(set(map(len, faces))):
        rings = block.nodes[:, [face for face in faces if len(face) == size]].reshape(-1, size)
        rings = np.take_along_axis(rings, (rings.argmin(axis=1)[:, None] + np.arange(size)) % size, axis=1)
        backwards = rings[:, 1] > rings[:, -1]
        rings[backwards, 1:] = rings[backwards, :0:-1]
        parts.append(split_polygons(np.ascontiguousarray(rings), points).reshape(len(block.nodes), -1, 3))
    return np.concatenate(parts, axis=1)


def _outward(triangles: Ints, owners: Ints, points: Floats) -> Ints:
    """The triangles of each polyhedron facing outward. Files list faces either way round."""
    keys, apart = np.unique(owners[:, None] * len(points) + triangles, return_inverse=True)
    surfaces = Complex.trusted(apart.reshape(-1, 3), points[keys % len(points)])
    if (np.bincount(surfaces.faces(1).of_blocks[0].ravel()) != 2).any():
        raise InputError("the faces of a polyhedron do not form a closed surface")
    return (keys % len(points))[orient(surfaces).cells]


def _kernel_weights(nodes: Floats, triangles: Floats, proper: Array) -> Floats:
    """(elements, nodes) weights that give a point from which every triangle is seen from inside."""
    middle = nodes.mean(axis=1, keepdims=True)
    size = np.abs(nodes - middle).max(axis=(1, 2), keepdims=True, initial=0)
    nodes, corners = (nodes - middle) / size, (triangles - middle[:, None]) / size[:, None]
    normals = np.cross(corners[:, :, 1] - corners[:, :, 0], corners[:, :, 2] - corners[:, :, 0])
    volumes = (normals * corners[:, :, 0]).sum(axis=2)
    weights = np.full(nodes.shape[:2], 1 / nodes.shape[1])
    for row in np.flatnonzero((proper & (volumes <= _FLAT * volumes.sum(axis=1, keepdims=True))).any(axis=1)):
        from scipy.optimize import linprog

        # The centre of the largest ball behind the planes of all the triangles.
        planes = np.column_stack([normals[row], np.linalg.norm(normals[row], axis=1)])
        best = linprog([0, 0, 0, -1], planes[proper[row]], volumes[row, proper[row]], bounds=(-1, 1))
        if not best.success or best.x[3] <= _FLAT:
            where = ", ".join(f"{x:.6g}" for x in middle[row, 0])
            raise InputError(f"the polyhedron at ({where}) is not star-shaped, so it cannot be split into tetrahedra")
        weights[row] += best.x[:3] @ np.linalg.pinv(nodes[row])
    return weights
