"""Gmsh's numbers for the kinds of element."""

from simplexnet._base.checks import Ints
from simplexnet._base.errors import InputError
from simplexnet.geometry.elements.orders import reordered
from simplexnet.geometry.elements.table import kind_of
from simplexnet.topology.source import Block

PHYSICAL, GEOMETRICAL = "gmsh:physical", "gmsh:geometrical"

# For each shape, the number of nodes of each of its element types.
_COMPLETE = {
    "vertex": {15: 1},
    "line": {1: 2, 8: 3, 26: 4, 27: 5, 28: 6, 62: 7, 63: 8, 64: 9, 65: 10, 66: 11},
    "triangle": {2: 3, 9: 6, 21: 10, 23: 15, 25: 21, 42: 28, 43: 36, 44: 45, 45: 55, 46: 66},
    "quad": {3: 4, 16: 8, 10: 9, 36: 16, 37: 25, 38: 36, 47: 49, 48: 64, 49: 81, 50: 100, 51: 121},
    "tetra": {4: 4, 11: 10, 29: 20, 30: 35, 31: 56, 71: 84, 72: 120, 73: 165, 74: 220, 75: 286},
    "hexahedron": {5: 8, 17: 20, 12: 27, 92: 64, 93: 125, 94: 216, 95: 343, 96: 512, 97: 729, 98: 1000},
    "wedge": {6: 6, 18: 15, 13: 18, 90: 40, 91: 75, 106: 126, 107: 196, 108: 288, 109: 405, 110: 550},
    "pyramid": {7: 5, 19: 13, 14: 14},
}
_INCOMPLETE = {
    "triangle": {20: 9, 22: 12, 24: 15},
    "quad": {39: 12, 40: 16, 41: 20},
    "tetra": {137: 16, 32: 22, 33: 28},
    "hexahedron": {99: 32, 100: 44, 101: 56},
    "wedge": {111: 24, 112: 33, 113: 42},
}
TYPES = {
    code: (shape, nodes, family)
    for family, shapes in (("", _COMPLETE), ("incomplete", _INCOMPLETE))
    for shape, codes in shapes.items()
    for code, nodes in codes.items()
}
CODES = {f"{shape}{nodes}_{family}".rstrip("_"): code for code, (shape, nodes, family) in TYPES.items()}
CODES |= {shape: next(iter(codes)) for shape, codes in _COMPLETE.items()}


def node_count(code: int) -> int:
    """The number of nodes of an element type."""
    if code not in TYPES:
        raise InputError(f"Gmsh's element type {code} is not supported")
    return TYPES[code][1]


def block_of(code: int, nodes: Ints) -> Block:
    """Elements as Gmsh stores them."""
    return reordered("Gmsh", Block(kind_of(*TYPES[code]), nodes))
