"""The element types of Abaqus and CalculiX, and their faces."""

import re

import numpy as np

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.errors import InputError
from simplexnet.geometry.elements.orders import reordered
from simplexnet.geometry.elements.table import rows
from simplexnet.io.mesh.connectivity import sized
from simplexnet.io.text.scan import Lines
from simplexnet.topology.source import Block

# The corners of the faces S1, S2, ... of each shape, in the order that faces outward.
SIDES = {
    "triangle": rows("01 12 20"),
    "quad": rows("01 12 23 30"),
    "tetra": rows("021 013 123 203"),
    "pyramid": rows("0321 014 124 234 304"),
    "wedge": rows("021 345 0143 1254 2035"),
    "hexahedron": rows("0321 4567 0154 1265 2376 3047"),
}
# The type that each kind is written as: in space, and in the plane if that differs.
WRITTEN = {
    "line": ("T3D2",),
    "line3": ("T3D3",),
    "triangle": ("S3", "CPS3"),
    "triangle6": ("STRI65", "CPS6"),
    "quad": ("S4", "CPS4"),
    "quad8": ("S8R", "CPS8"),
    "quad9": ("M3D9",),
    "tetra": ("C3D4",),
    "tetra10": ("C3D10",),
    "pyramid": ("C3D5",),
    "wedge": ("C3D6",),
    "wedge15": ("C3D15",),
    "wedge18": ("C3D15V",),
    "hexahedron": ("C3D8",),
    "hexahedron20": ("C3D20",),
    "hexahedron27": ("C3D27",),
}
CONNECTOR = re.compile(r"CONN[23]D2|(SPRING|DASHPOT)[A2]|GAP|JOINT|ITSUNI|GK(2D|3D|AX)2|D$")  # between two nodes
NO_CELL = re.compile(r"MASS|ROTARYI|(SPRING|DASHPOT)1|DCOUP|HEATCAP|DGAP|ITSCYL|ITT|DRAG|CIN\w+R$")
SHELL = re.compile(r"D?S|M3D|R3D|US")
GASKET = re.compile(r"GK(?:(?:P[ES]|AX)([46])|3D([46])L)")  # a quadrilateral, given as its bottom edge and its top

# The families of elements, by the dimension of their cells. The group is the number of nodes.
_FAMILIES = [
    (3, re.compile(r"(?:[A-Z]*C3D|Q3D|SC|CSS|COH3D|GK3D(?=[68])|F3D(?=[68])|CIN3D)(\d+)")),
    (
        2,
        re.compile(
            r"(?:C?C?P[ES]G?|CG?AX|[AD]?C?C?AX|[A-Z]*C2D|COH2D|COHAX|CIN(?:P[ES]|AX)|STRI|[DU]?S|(?:SF)?M3D|[RF]3D|WARP2D)(\d)"
        ),
    ),
    (1, re.compile(r"(?:T[23]D|R2D|RB[23]D|RAX|F2D|FAX|[A-Z]*C1D)(\d)")),
]
_BEAM = re.compile(r"(?:B|PIPE|ELBOW)[23](\d)|(?:SAX|DSAX|(?:SF)?MG?AX)(\d)|FRAME[23](D)")
_SHAPES = {
    3: {4: "tetra", 10: "tetra", 5: "pyramid", 13: "pyramid", 6: "wedge", 15: "wedge", 18: "wedge"},
    2: {3: "triangle", 6: "triangle"},
}
_VARIABLE = {"C3D27": (20, 27), "C3D15V": (15, 18)}  # the nodes that each must have, and may have


def elements(name: str, text: Lines, user_nodes: int = 0) -> list[tuple[Ints, Block]]:
    """The numbers and the node numbers of the elements of a type. `user_nodes` is what *USER ELEMENT gives it."""
    lines = np.arange(len(text))
    beam, gasket = _BEAM.match(name), GASKET.match(name)
    families = [(dim, int(match[1])) for dim, family in _FAMILIES if (match := family.match(name))]
    if CONNECTOR.match(name):  # One that is tied to the ground, or lets a fluid in, lacks an end.
        table = text.columns(lines[text.sizes > 2 + (name == "D")], 0, 3 + (name == "D"), whole=True)
        table = table[table.all(axis=1)]
        return [(table[:, 0], Block("line", table[:, [1, -1]]))]
    if gasket:
        table = _rows(name, text, width := int(gasket[1] or gasket[2]))
        return [(table[:, 0], sized("quad", table[:, [1, 2, 3, 4] if width == 4 else [1, 3, 6, 4, 2, 5]]))]
    if beam or (user_nodes == 2 and not families):  # A beam may end with a node that only orients it.
        families = [(1, 3 if beam and "2" in beam.groups() else 2)]
    if not families:
        raise InputError(f"Abaqus's element type {name[:40]} is not supported")
    dim, width = families[0]
    if variable := next((counts for start, counts in _VARIABLE.items() if name.startswith(start)), None):
        tables = _variable_rows(name, text, *variable)
    else:
        tables = [text.columns(lines, 0, 1 + width, whole=True) if dim == 1 else _rows(name, text, width)]
    shapes = [_SHAPES.get(dim, {}).get(t.shape[1] - 1, ("line", "quad", "hexahedron")[dim - 1]) for t in tables]
    return [(t[:, 0], reordered("Abaqus", sized(shape, t[:, 1:]))) for t, shape in zip(tables, shapes, strict=True)]


def untwisted(nodes: Ints, points: Floats) -> Ints:
    """Quadrilaterals as rings, though the top edge may be given in the direction of the bottom one."""
    a, b, c, d = (points[column] for column in nodes.T)
    return np.where(((b - a) * (d - c)).sum(axis=1, keepdims=True) > 0, nodes[:, [0, 1, 3, 2]], nodes)


def _rows(name: str, text: Lines, width: int) -> Ints:
    """(elements, 1 + width) rows that may run over several lines. CalculiX ignores what a line has in excess."""
    if (text.sizes == 1 + width).all():
        return text.numbers_at(text.starts.reshape(-1, 1 + width), whole=True)
    if text.sizes.min() > width and (text.sizes.min() == text.sizes.max() or not _open(text).any()):
        return text.columns(np.arange(len(text)), 0, 1 + width, whole=True)
    starts = np.arange(0, len(text.starts) + 1, 1 + width)
    if len(wrong := starts[~np.isin(starts, np.r_[text.first, len(text.starts)])]) or len(text.starts) % (1 + width):
        at = text.starts[wrong[0] - 1 - width if len(wrong) else starts[-1]]
        raise text.error(at, f"starts an element of type {name[:40]} that does not have {width} nodes")
    return text.numbers_at(text.starts.reshape(-1, 1 + width), whole=True)


def _open(text: Lines) -> np.ndarray:
    """(lines,) whether each ends with a comma, and so goes on."""
    ends = text.starts[text.first + text.sizes - 1].tolist()
    return np.array([re.match(rb"[^\s,]*[ \t]*,", text.data[at : at + 64]) is not None for at in ends])


def _variable_rows(name: str, text: Lines, least: int, most: int) -> list[Ints]:
    """The rows that have every node, and the others without those on their faces."""
    firsts = text.first[np.r_[True, ~_open(text)[:-1] | (text.sizes[:-1] < 2)]]
    if not len(text.starts) % (1 + most) and np.isin(np.arange(0, len(text.starts), 1 + most), text.first).all():
        firsts = np.arange(0, len(text.starts), 1 + most)
    sizes = np.diff(firsts, append=len(text.starts))
    if (wrong := (sizes <= least) | (sizes > 1 + most)).any():
        raise text.error(
            text.starts[firsts[wrong][0]], f"starts an element of type {name[:40]} with too few or many nodes"
        )
    table = np.zeros((len(firsts), 1 + most), np.int64)
    table[np.arange(1 + most) < sizes[:, None]] = text.numbers_at(text.starts, whole=True)
    return [table[table.all(axis=1)], table[~table.all(axis=1), : 1 + least]]
