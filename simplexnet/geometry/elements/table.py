"""The one table of elements: each kind's shape, and where its nodes lie on the reference element.

Node order and reference coordinates are VTK's. A kind is a shape and its number of nodes, as in "tetra10", with a
suffix where that is not enough: "triangle6_bezier", "quad12_3x2" (a degree for each axis) or "quad12_incomplete".
"""

import functools
import itertools
import re
from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Floats, Ints, frozen
from simplexnet._base.errors import InputError

MAX_ORDER = 20


class Shape(NamedTuple):
    """The straight-sided element under a kind. Its corners are an element's first nodes."""

    name: str
    dim: int
    corners: int | None  # a polygon or a polyhedron has any number
    faces: tuple[tuple[int, ...], ...] = ()  # of a solid, anticlockwise from outside

    @property
    def simplex(self) -> int:
        """How many of the first reference axes span a simplex. Each of the others spans an interval."""
        return {"triangle": 2, "wedge": 2, "tetra": 3}.get(self.name, 0)


class Element(NamedTuple):
    """One kind of finite element.

    Attributes
    ----------
    order, degrees
        The highest degree along an edge, and the degree along each reference axis.
    nodes
        (n, dim) reference coordinates in [0, 1]. A pyramid is a cube whose top has collapsed to its apex.
    family
        "complete": Lagrange, with a node at every point of the lattice. "serendipity": quadratic, with nodes on
        its edges; hexahedron24 has them on four faces too. "incomplete": the same above order 2. "bubble":
        quadratic, with a node in the middle of each face and of the cell. "bezier": complete, but the nodes are
        control points. "rational": Bezier, with the weights in the point field `WEIGHTS`.
    """

    kind: str
    shape: Shape
    order: int
    nodes: Floats
    family: str
    degrees: tuple[int, ...]

    @property
    def straight(self) -> Floats:
        """(n, corners) each node of a straight-sided element, as weights on its corners."""
        return corner_weights(self.shape.name, self.nodes)


def rows(text: str) -> tuple[tuple[int, ...], ...]:
    """Lists of corners, written a digit a corner: "01 12" is ((0, 1), (1, 2))."""
    return tuple(tuple(int(digit, 16) for digit in word) for word in text.split())


SHAPES = {
    shape.name: shape
    for shape in [
        Shape("vertex", 0, 1),
        Shape("line", 1, 2),
        Shape("triangle", 2, 3),
        Shape("quad", 2, 4),
        Shape("polygon", 2, None),
        Shape("tetra", 3, 4, rows("021 013 123 203")),
        Shape("pyramid", 3, 5, rows("0321 014 124 234 304")),
        Shape("wedge", 3, 6, rows("021 345 0143 1254 2035")),
        Shape("hexahedron", 3, 8, rows("0321 4567 0154 1265 2376 3047")),
        Shape("penta_prism", 3, 10, rows("04321 56789 0165 1276 2387 3498 4059")),
        Shape("hexa_prism", 3, 12, rows("054321 6789ab 0176 1287 2398 34a9 45ba 506b")),
        Shape("polyhedron", 3, None),
    ]
}
SIMPLEX_KINDS = ("vertex", "line", "triangle", "tetra")
WEIGHTS = "RationalWeights"

# The corners of each reference element. Only these shapes are finite elements.
CORNERS = {
    "vertex": ((),),
    "line": rows("0 1"),
    "triangle": rows("00 10 01"),
    "quad": rows("00 10 11 01"),
    "tetra": rows("000 100 010 001"),
    "pyramid": rows("000 100 110 010 001"),
    "wedge": rows("000 100 010 001 101 011"),
    "hexahedron": rows("000 100 110 010 001 101 111 011"),
}
# For each shape, the edges and then the faces in the order in which their nodes are numbered.
Outline = dict[str, tuple[tuple[int, ...], ...]]
_OUTLINE: Outline = {
    "line": rows("01"),
    "triangle": rows("01 12 20"),
    "quad": rows("01 12 32 03"),
    "tetra": rows("01 12 20 03 13 23 013 231 032 021"),
    "pyramid": rows("01 12 23 30 04 14 24 34 0123"),
    "wedge": rows("01 12 20 34 45 53 03 14 25 012 345 0143 1254 2035"),
    "hexahedron": rows("01 12 32 03 45 56 76 47 04 15 26 37 0374 1265 0154 3267 0123 4567"),
}
# Quadratic kinds that no rule gives: the family, and the corners between which each node lies after those on edges.
_SPECIAL = {
    "quad8": ("serendipity", ""),
    "pyramid13": ("serendipity", ""),
    "wedge15": ("serendipity", ""),
    "hexahedron20": ("serendipity", ""),
    "hexahedron24": ("serendipity", "0374 1265 0154 3267"),
    "pyramid14": ("complete", "0123"),
    "triangle7": ("bubble", "012"),
    "tetra15": ("bubble", "012 013 123 023 0123"),
    "wedge21": ("bubble", "012 345 0143 1254 2035 012345"),
    "pyramid19": ("bubble", "0123 014 124 234 304 01234"),
}
_SHORT_NAMES = {"quad6_2x1": "quad6", "wedge12_2x2x1": "wedge12"}
_KIND = re.compile(r"([a-z]+?(?:_prism)?)(\d*)(?:_(\d+(?:x\d+)+))?(?:_(bezier|rational|incomplete))?")


@functools.lru_cache(4096)
def shape_of(kind: str) -> Shape:
    """The shape of any kind, polygons and polyhedra included."""
    name = "polyhedron" if kind.startswith("polyhedron") else match[1] if (match := _KIND.fullmatch(kind)) else ""
    if name not in SHAPES:
        raise InputError(f"cells of kind {kind[:40]!r} are not supported")
    return SHAPES[name]


@functools.cache
def element(kind: str) -> Element:
    """The finite element of a kind. A polygon, a polyhedron and a prism on five or six sides are none."""
    long_name = next((long for long, short in _SHORT_NAMES.items() if short == kind), kind)
    if (shape := shape_of(kind)).name not in CORNERS or not (match := _KIND.fullmatch(long_name)):
        raise InputError(f"a {shape.name} is not a finite element")
    count, family = int(match[2] or shape.corners or 0), match[4] or "complete"
    if kind in _SPECIAL:
        family, degrees, nodes = _SPECIAL[kind][0], (2,) * shape.dim, _special_nodes(shape, kind)
    else:
        order = next((p for p in range(1, MAX_ORDER + 1) if _count(shape, p, family) == count), 0)
        degrees = tuple(map(int, match[3].split("x"))) if match[3] else (order,) * shape.dim
        if len(degrees) != shape.dim or not all(1 <= degree <= MAX_ORDER for degree in degrees):
            raise InputError(f"a {shape.name} with {count} nodes is not supported")
        nodes = _lattice(shape, degrees)[: count if family == "incomplete" else None] / degrees
    if len(nodes) != count:
        raise InputError(f"a {shape.name} of degrees {degrees} cannot have {count} nodes")
    return Element(kind, shape, max(degrees, default=1), frozen(nodes), family, degrees)


def kind_of(shape: str, count: int, family: str = "", degrees: tuple[int, ...] = ()) -> str:
    """The name of the element with a shape and a number of nodes, if there is one."""
    if count == SHAPES[shape].corners:
        return shape
    uneven = "x".join(map(str, degrees)) if len(set(degrees)) > 1 else ""
    kind = "_".join(filter(None, [f"{shape}{count}", uneven, family]))
    return element(_SHORT_NAMES.get(kind, kind)).kind


def is_curved(kind: str) -> bool:
    """Whether a kind has nodes besides its corners."""
    return shape_of(kind).name in CORNERS and kind not in CORNERS


def corner_weights(shape: str, at: Floats) -> Floats:
    """(n, corners) the linear shape functions at (n, dim) reference points."""
    simplex = SHAPES[shape].simplex
    weights = np.ones((len(at), len(CORNERS[shape])))
    for column, corner in zip(weights.T, CORNERS[shape], strict=True):
        if simplex:
            column *= at[:, :simplex] @ corner[:simplex] if any(corner[:simplex]) else 1 - at[:, :simplex].sum(axis=1)
        axes = [2] if shape == "pyramid" and corner[2] else range(simplex, len(corner))
        for axis in axes:
            column *= at[:, axis] if corner[axis] else 1 - at[:, axis]
    return weights


def shells(shape: str, order: int, outline: Outline) -> Ints:
    """(n, dim) a lattice from the outside in: corners, edges, faces, and then a smaller element of the same shape."""
    corners = np.array(CORNERS[shape])
    if order <= 0:
        return corners[: order + 1 if order == 0 else 0]
    parts = [order * corners]
    for side in outline[shape]:
        face = ("line", "triangle", "quad")[len(side) - 2]
        inner = np.arange(1, order)[:, None] if face == "line" else 1 + shells(face, order - _rim(face), outline)
        parts.append(_on_side(corners[list(side)], inner, order))
    if shape == "wedge":
        layers = itertools.product(shells("triangle", order - 3, outline), shells("line", order - 2, outline))
        parts += [1 + np.r_[place, height][None] for place, height in layers]
    elif shape not in ("line", "pyramid"):
        parts.append(1 + shells(shape, order - _rim(shape), outline))
    return np.concatenate(parts)


def _rim(shape: str) -> int:
    """By how much the order of the lattice inside a shape is less than its own."""
    return {"triangle": 3, "tetra": 4}.get(shape, 2)


def _on_side(corners: Ints, steps: Ints, scale: int | Ints) -> Ints:
    """Lattice points on an edge or a face, at some steps from its first corner towards its second and its last."""
    return scale * corners[0] + steps @ (corners[[1, -1][: steps.shape[1]]] - corners[0])


def _lattice(shape: Shape, degrees: tuple[int, ...]) -> Ints:
    """VTK numbers a simplex in shells, and any other shape row by row on each edge and face and inside."""
    corners = np.array(CORNERS[shape.name], np.int64)
    if max(degrees, default=1) == 1:
        return corners
    if shape.name in SIMPLEX_KINDS:
        return shells(shape.name, degrees[0], _OUTLINE)

    def inside(lengths: list[int], triangular: bool) -> Ints:
        steps = [step[::-1] for step in itertools.product(*(range(1, length) for length in lengths[::-1]))]
        return np.array([s for s in steps if not triangular or s[0] + s[1] < lengths[0]], int).reshape(-1, len(lengths))

    parts = [corners * degrees]
    for side in _OUTLINE[shape.name]:
        ends = corners[list(side)]
        lengths = [int(np.abs((end - ends[0]) * degrees).max()) for end in ends[[1, -1][: len(side) - 1]]]
        parts.append(_on_side(ends, inside(lengths, len(side) == 3), np.array(degrees)))
    return np.concatenate([*parts, inside(list(degrees), shape.name == "wedge")])


def _count(shape: Shape, order: int, family: str) -> int:
    """The number of nodes of a Lagrange element."""
    if family == "incomplete":
        return len(CORNERS[shape.name]) + (order - 1) * sum(len(side) == 2 for side in _OUTLINE[shape.name])
    line, triangle = order + 1, (order + 1) * (order + 2) // 2
    counts = {"triangle": triangle, "tetra": triangle * (order + 3) // 3, "wedge": triangle * line}
    return 5 if shape.name == "pyramid" else counts.get(shape.name, line**shape.dim)


def _special_nodes(shape: Shape, kind: str) -> Floats:
    corners = np.array(CORNERS[shape.name], np.float64)
    if kind == "pyramid19":  # VTK gives this one a true pyramid, in the upper half of the cube.
        corners[:, 2] = (corners[:, 2] + 1) / 2
        corners[4, :2] = 0.5
    between = [side for side in _OUTLINE[shape.name] if len(side) == 2] + list(rows(_SPECIAL[kind][1]))
    nodes = np.array([*corners, *(corners[list(side)].mean(axis=0) for side in between)])
    if kind == "pyramid19":
        nodes[-1, 2] = 5 / 8
    elif shape.name == "pyramid":
        nodes[9:13, :2] = corners[:4, :2]
    return nodes
