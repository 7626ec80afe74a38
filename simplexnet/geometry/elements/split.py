"""Split polygons, hexahedra, wedges and pyramids into simplices, with no new vertices."""

import numpy as np

from simplexnet._base.arrays import in_space, read_only
from simplexnet._base.checks import Floats, Ints
from simplexnet._base.errors import InputError, LimitError
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.elements import split_kernels as kernels
from simplexnet.geometry.elements.table import shape_of
from simplexnet.topology.source import Block

# Ear clipping takes time quadratic in a polygon's corners.
MAX_CONCAVE_CORNERS = 20_000


def corners(block: Block) -> Ints:
    """(elements, corners) a block's nodes without the higher-order ones."""
    shape = shape_of(block.kind)
    if block.nodes.shape[1] < (shape.corners or 3):
        raise InputError(f"a {shape.name} cannot have {block.nodes.shape[1]} nodes")
    return (
        block.nodes if block.nodes.shape[1] == shape.corners else np.ascontiguousarray(block.nodes[:, : shape.corners])
    )


def split(block: Block, points: Floats) -> tuple[Ints, Ints]:
    """The simplices of a block's elements, and the element that each came from.

    A quadrilateral face of a solid is cut through its lowest vertex, so neighbours always agree.
    """
    shape, nodes = shape_of(block.kind), corners(block)
    if nodes.shape[1] == shape.dim + 1:
        return nodes, np.arange(len(nodes))
    if shape.dim == 2:
        return split_polygons(nodes, points).reshape(-1, 3), np.arange(len(nodes)).repeat(nodes.shape[1] - 2)
    if shape.name == "wedge":  # Programs disagree on which way a wedge's base turns.
        nodes = np.where(wedge_signs(nodes, points)[:, None] < 0, nodes[:, [0, 2, 1, 3, 5, 4]], nodes)
    faces = np.array([(*face, face[-1])[:4] for face in shape.faces])
    room = 2 * (len(faces) - 3) * len(nodes)  # The apex lies on three faces or more.
    tetrahedra, parents = np.empty((room, 4), np.int64), np.empty(room, np.int64)
    count = kernels.pull_solids(read_only(nodes), faces, tetrahedra, parents)
    return tetrahedra[:count], parents[:count]


def wedge_signs(nodes: Ints, points: Floats) -> Floats:
    """(elements,) 1 where a wedge's base turns anticlockwise as seen from its top, as in the table, and else -1."""
    a, b, c, d, e = (points[nodes[:, corner]] - points[nodes[:, 0]] for corner in range(1, 6))
    return np.sign((np.cross(a, b) * (c + d + e - a - b)).sum(axis=1))


def split_polygons(rings: Ints, points: Floats) -> Ints:
    """(p, n - 2, 3) triangles for (p, n) polygons, which may be non-convex and non-planar.

    A polygon is a fan from its first corner unless that would fold; then its ears are clipped.
    """
    count, n = rings.shape
    rings, points = read_only(rings), read_only(in_space(points))
    triangles = np.empty((count, n - 2, 3), np.int64)

    def work(start: int, stop: int) -> None:
        some, out = rings[start:stop], triangles[start:stop]
        flat, folded = np.empty((n, 2)), np.empty(len(some), bool)
        kernels.fan_polygons(points, some, flat, out, folded)
        if folded.any():
            if n > MAX_CONCAVE_CORNERS:
                raise LimitError(f"a non-convex polygon has {n:,} corners, over the limit of {MAX_CONCAVE_CORNERS:,}")
            links = np.empty((2, n), np.int64)
            kernels.clip_ears(points, some, np.flatnonzero(folded), flat, links, np.empty(n), out)

    run_blocks(work, count, 2**20 // n**2 + 1)
    return triangles
