"""Split polygons, hexahedra, wedges and pyramids into simplices, with no new vertices."""

from typing import NamedTuple

import numpy as np

from simplexnet._base.arrays import in_space
from simplexnet._base.checks import Floats, Ints
from simplexnet._base.errors import InputError, LimitError
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.elements import split_kernels as kernels
from simplexnet.topology.source import Block

# Ear clipping takes time quadratic in a polygon's corners.
MAX_CONCAVE_CORNERS = 20_000


class Shape(NamedTuple):
    """The straight-sided element under a kind. Its corners are an element's first nodes."""

    name: str
    dim: int
    corners: int | None  # a polygon has any number
    faces: tuple[tuple[int, ...], ...] = ()  # of a solid to be split, anticlockwise from outside


SHAPES = {
    shape.name: shape
    for shape in [
        Shape("vertex", 0, 1),
        Shape("line", 1, 2),
        Shape("triangle", 2, 3),
        Shape("quad", 2, 4),
        Shape("polygon", 2, None),
        Shape("tetra", 3, 4),
        Shape("pyramid", 3, 5, ((0, 3, 2, 1), (0, 1, 4), (1, 2, 4), (2, 3, 4), (3, 0, 4))),
        Shape("wedge", 3, 6, ((0, 2, 1), (3, 4, 5), (0, 1, 4, 3), (1, 2, 5, 4), (2, 0, 3, 5))),
        Shape(
            "hexahedron",
            3,
            8,
            ((0, 3, 2, 1), (4, 5, 6, 7), (0, 1, 5, 4), (1, 2, 6, 5), (2, 3, 7, 6), (3, 0, 4, 7)),
        ),
    ]
}
SIMPLEX_KINDS = ("vertex", "line", "triangle", "tetra")
_VTK_NAMES = {"curve": "line", "quadrilateral": "quad", "tetrahedron": "tetra"}


def shape_of(kind: str) -> Shape:
    """The shape of a kind as meshio names it: "quad", "tetra10", "VTK_LAGRANGE_HEXAHEDRON", ..."""
    name = kind.rstrip("0123456789").rpartition("_")[2].lower()
    if (name := _VTK_NAMES.get(name, name)) not in SHAPES:
        raise InputError(f"cells of kind {kind!r} are not supported")
    return SHAPES[name]


def corners(block: Block) -> Ints:
    """(elements, corners) a block's nodes without the higher-order ones."""
    shape = shape_of(block.kind)
    if block.nodes.shape[1] < (shape.corners or 3):
        raise InputError(f"a {shape.name} cannot have {block.nodes.shape[1]} nodes")
    return np.ascontiguousarray(block.nodes[:, : shape.corners])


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
        a, b, c, d = (points[nodes[:, corner]] - points[nodes[:, 0]] for corner in (1, 2, 4, 5))
        height = c + d - a - b + points[nodes[:, 3]] - points[nodes[:, 0]]
        nodes = np.where((np.cross(a, b) * height).sum(axis=1, keepdims=True) < 0, nodes[:, [0, 2, 1, 3, 5, 4]], nodes)
    faces = np.array([(*face, face[-1])[:4] for face in shape.faces])
    room = 2 * (len(faces) - 3) * len(nodes)  # The apex lies on three faces or more.
    tetrahedra, parents = np.empty((room, 4), np.int64), np.empty(room, np.int64)
    count = kernels.pull_solids(nodes, faces, tetrahedra, parents)
    return tetrahedra[:count], parents[:count]


def split_polygons(rings: Ints, points: Floats) -> Ints:
    """(p, n - 2, 3) triangles for (p, n) polygons, which may be non-convex and non-planar.

    A polygon is a fan from its first corner unless that would fold; then its ears are clipped.
    """
    count, n = rings.shape
    points = in_space(points) if points.shape[1] == 2 else points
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
