"""How other programs number an element's nodes.

Each order is an array `order` such that `stored[:, order]` is in the table's order. It is derived by matching where
the nodes lie on a straight-sided element, so no permutation is written out.
"""

import functools

import numpy as np

from simplexnet._base.checks import Floats, Ints
from simplexnet.geometry.elements.table import Outline, corner_weights, element, kind_of, rows, shells
from simplexnet.topology.source import Block

_GMSH: Outline = {
    "line": rows("01"),
    "triangle": rows("01 12 20"),
    "quad": rows("01 12 23 30"),
    "tetra": rows("01 12 20 30 32 31 021 013 032 312"),
    "pyramid": rows("01 03 04 12 14 23 24 34 0321"),
    "wedge": rows("01 02 03 12 14 25 34 35 45 021 345 0143 0352 1254"),
    "hexahedron": rows("01 03 04 12 15 23 26 37 45 47 56 67 0321 0154 0473 1265 2376 4567"),
}
_HEXAHEDRON = "0 1 2 3 4 5 6 7 01 12 23 30 45 56 67 74 04 15 26 37"
# Where a program differs from the table: the corners between which each of its nodes lies, in its own order.
_LISTED = {
    "Abaqus": {
        "line3": "0 01 1",
        "hexahedron27": f"{_HEXAHEDRON} 01234567 0123 4567 0154 1265 2376 3047",
    },
    "Nastran": {
        "wedge15": "0 1 2 3 4 5 01 12 20 03 14 25 34 45 53",
        "hexahedron20": "0 1 2 3 4 5 6 7 01 12 23 30 04 15 26 37 45 56 67 74",
    },
    "Nastran ring": {"triangle6": "0 01 1 12 2 20"},
    "TetGen": {"triangle6": "0 1 2 12 20 01", "tetra10": "0 1 2 3 23 03 01 12 13 02"},
    "MED": {"hexahedron27": f"{_HEXAHEDRON} 0123 0154 1265 2376 3047 4567 01234567"},
    "Medit": {"hexahedron27": f"{_HEXAHEDRON} 0123 4567 0154 1265 2376 3047 01234567"},
    "meshio's Netgen": {"hexahedron20": "0 1 2 3 4 5 6 7 01 12 23 30 04 15 26 37 45 56 67 74"},
}
_MIRRORS = {"tetra": "0213", "pyramid": "03214", "wedge": "021354", "hexahedron": "03214765"}


@functools.cache
def node_order(program: str, kind: str) -> Ints | slice:
    """What puts the nodes of a kind, as a program stores them, into the table's order."""
    own = element(kind)
    if program == "Gmsh" and own.order > 1:
        lattice = shells(own.shape.name, own.order, _GMSH)[: len(own.nodes)] / own.order
        if own.shape.name == "pyramid":
            lattice[5:, :2] /= 1 - lattice[5:, 2:]
        return _matching(kind, corner_weights(own.shape.name, lattice))
    if program == "VTK 8" and own.shape.name == "hexahedron":
        # Before file version 2.1, the last two upright edges of a Lagrange or Bezier hexahedron were swapped.
        x, y, z = (nodes := own.nodes.copy()).T
        swapped = (y == 1) & (x % 1 == 0) & (z % 1 != 0)
        x[swapped] = 1 - x[swapped]
        return _matching(kind, corner_weights("hexahedron", nodes))
    if kind not in _LISTED.get(program, ()):
        return slice(None)
    corners = np.eye(own.shape.corners or 0)
    return _matching(kind, np.array([corners[list(side)].mean(axis=0) for side in rows(_LISTED[program][kind])]))


def stored_order(program: str, kind: str) -> Ints | slice:
    """What puts nodes in the table's order into a program's."""
    order = node_order(program, kind)
    return order if isinstance(order, slice) else np.argsort(order)


def reordered(program: str, block: Block) -> Block:
    """Elements as a program stores them, in the table's order."""
    return Block(block.kind, block.nodes[:, node_order(program, block.kind)])


@functools.cache
def side_of(kind: str, side: tuple[int, ...]) -> tuple[str, Ints]:
    """The kind of an element's face or edge with the given corners, and which of its nodes that has."""
    weights = element(kind).straight
    on_side = np.flatnonzero(np.isclose(weights[:, side].sum(axis=1), 1))
    own = kind_of(("line", "triangle", "quad")[len(side) - 2], len(on_side))
    return own, on_side[_matching(own, weights[on_side][:, side])]


@functools.cache
def mirrored_order(kind: str) -> Ints:
    """The order that gives the same solid with the other orientation."""
    own = element(kind)
    return _matching(kind, own.straight[:, list(rows(_MIRRORS[own.shape.name])[0])])


def _matching(kind: str, stored: Floats) -> Ints:
    """For each of the table's nodes, the row of `stored` that has the same weights on the corners."""
    places = {weights.tobytes(): row for row, weights in enumerate(np.rint(stored * 2**24).astype(np.int64))}
    return np.array([places[weights.tobytes()] for weights in np.rint(element(kind).straight * 2**24).astype(np.int64)])
