"""The geometry of a Nastran deck: its grid points in their coordinate systems, and its solids, shells and lines."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simplexnet._base.arrays import unit
from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.errors import InputError
from simplexnet.geometry.elements.orders import reordered
from simplexnet.geometry.elements.table import element, kind_of
from simplexnet.io.mesh.connectivity import Numbering
from simplexnet.io.mesh.formats.includes import expanded
from simplexnet.io.mesh.formats.nastran.cards import Cards, includes, plain, sections
from simplexnet.io.mesh.groups import rows_by_value, with_label_groups
from simplexnet.io.mesh.pieces import merged
from simplexnet.io.mesh.raw import Edited, Mover, Placed, RawMesh, counted, join, raw_mesh
from simplexnet.topology.source import Block

PROPERTY = "nastran:ref"
MAX_NESTING = 200  # of coordinate systems that are defined in others

# The cards of each kind. The nodes follow the element's number and its property, and those past the corners may lack.
_CARDS = {
    "line": "CROD CONROD CTUBE CBAR CBEAM CBEND",
    "line3": "CBEAM3",
    "triangle": "CTRIA3 CTRIAR CTRIA1 CTRIA2 CTRMEM CTRPLT CTRAX3 CPLSTN3 CPLSTS3",
    "triangle6": "CTRIA6 CTRIAX CTRIAX6 CTRAX6 CPLSTN6 CPLSTS6",
    "quad": "CQUAD4 CQUADR CSHEAR CQUAD1 CQUAD2 CQDMEM CQDPLT CQUADX4 CPLSTN4 CPLSTS4",
    "quad8": "CQUAD8 CQUADX8 CPLSTN8 CPLSTS8",
    "quad9": "CQUAD CQUADX CQUAD9",
    "tetra10": "CTETRA",
    "pyramid13": "CPYRAM CPYRA",
    "wedge15": "CPENTA CPENTCZ",
    "hexahedron": "CHEXA1 CHEXA2 CIHEX1",
    "hexahedron20": "CHEXA CHEXCZ",
}
_ELEMENTS = {card: kind for kind, cards in _CARDS.items() for card in cards.split()}
_CONNECTORS = dict.fromkeys(["CBUSH", "CBUSH1D", "CGAP", "CVISC"], "line")  # cells only where there are no others
_SYSTEMS = [f"CORD{points}{letter}" for points in "12" for letter in "RCS"]
_PLACING = ("SELOC", "SEMPLN", "MDLOC", "MDMPLN", "MDMOVE", "GRIDB", "EGRID", "GRIDG", "GRIDU", "CGEN")
_NAME = re.compile(r"[A-Z][A-Z0-9]*")
_MISALIGNED = re.compile(rf"(?:GRID|{'|'.join(_ELEMENTS)})[\d.]+")  # a name with the next field run into it
_HAS_GEOMETRY = re.compile(rb"(?i)GRID|GRDSET|CORD|BEGIN|ENDDATA")


def read(path: Path) -> RawMesh:
    """The main bulk data and each partitioned superelement. An element's property is its label and its group."""
    data = plain(expanded(path, includes)[0])
    parts, others = _parts(data)
    mesh = merged([_mesh(cards) for cards in parts])
    control = ["its executive and case control"] * bool(re.search(rb"(?im)^ *CEND", data[: sections(data)[0][1]]))
    return with_label_groups(mesh, PROPERTY).without(*others, *control)


def rewrite(source: Path, motion: Mover) -> Edited:
    """The deck with each GRID moved, in large fields and in the basic system. Files that hold grids are taken in."""
    data, companions = expanded(source, includes, stays=lambda text: not _HAS_GEOMETRY.search(text))
    edits, whole = [], _parts(plain(expanded(source, includes)[0]))[0]
    for cards, with_elements in zip(_parts(data := plain(data))[0], whole, strict=True):
        fields, moved = cards.fields("GRID", 8, slice(5)), motion.moved(_mesh(with_elements).points)
        feed = "\r\n" if b"\r\n" in data[:4096] else "\n"
        for row, point, spans in zip(
            fields, moved[_Grids(cards).numbering(_whole(fields[:, 0]))], cards.spans("GRID"), strict=True
        ):
            number, *rest = (f"{value:.0f}" if np.isfinite(value) else "" for value in row[[0, 5, 6, 7]])
            words = [f"{word:>16}" for word in (number, "0", *map(_real, point.tolist()), *rest)]
            text = f"GRID*   {''.join(words[:4])}{feed}*       {''.join(words[4:])}".rstrip()
            edits += [(*spans[0], text.encode()), *((*span, b"$") for span in spans[1:])]
    pieces, at = [], 0
    for start, stop, new in sorted(edits):
        pieces += [data[at:start], new] if new != b"$" or data[at:start].strip() else []
        at = stop
    return Edited(lambda path: path.write_bytes(b"".join([*pieces, data[at:]])), included=companions)


def _real(x: float) -> str:
    """As many digits as 16 characters hold."""
    for digits in None, *range(14, 8, -1):
        short = np.format_float_scientific(x, digits, trim=".", exp_digits=1).replace("e", "")
        for text in np.format_float_positional(x, digits and digits + 1, fractional=False, trim="."), short:
            if len(text := re.sub(r"^(-?)0\.(?=\d)", r"\1.", text)) <= 16:
                return text
    return text


def _parts(data: bytes) -> tuple[list[Cards], list[str]]:
    """The sections that have grid points of the model, and in words the others."""
    parts: list[Cards] = []
    main: list[Cards] = []
    others = []
    for title, start, stop in sections(data):
        if not re.fullmatch(r"BULK|(BULK )?(SUPER|MODULE)\b.*", title):
            others.append(f"the section BEGIN {title[:40]}")
        elif title == "BULK" and len(main) == len(parts):  # An included file may say BEGIN BULK again.
            main = [Cards(data, main[0].start if main else start, stop)]
            parts = main.copy()
        else:
            parts.append(Cards(data, start, stop))
    if placing := [name for cards in parts for name in _PLACING if name in cards.heads]:
        raise InputError(f"it makes or moves grid points with {placing[0]}, which is not supported")
    for cards in parts:
        for name in cards.replicated() & {"GRID", *_ELEMENTS, *_SYSTEMS}:
            raise InputError(f"it replicates a {name} card of several lines with =, which is not supported")
        for name in filter(_MISALIGNED.fullmatch, cards.heads.keys() - _ELEMENTS):
            raise cards.error(name, np.ones(1), "is not known, or is neither in columns of 8 nor between commas")
    if not (parts := [cards for cards in parts if "GRID" in cards.heads or cards.heads.keys() & _ELEMENTS]):
        raise InputError("it has no GRID cards")
    return parts, others


def _whole(values: Floats, blank: float | Array = 0) -> Ints:
    values = np.where(np.isnan(values), blank, values)
    if (wrong := (values % 1 != 0) | (np.abs(values) > 2**53)).any():
        raise InputError(f"it has {values[wrong][0]:g} where a whole number belongs")
    return values.astype(np.int64)


class _Frame(NamedTuple):
    letter: str  # Rectangular, Cylindrical or Spherical
    origin: Floats
    axes: Floats  # (3, 3) a row each

    def to_basic(self, local: Floats) -> Floats:
        from scipy.special import cosdg, sindg  # These are exact at right angles.

        r, a, b = local.T
        if self.letter == "C":
            local = np.column_stack([r * cosdg(a), r * sindg(a), b])
        elif self.letter == "S":
            local = np.column_stack([r * sindg(a) * cosdg(b), r * sindg(a) * sindg(b), r * cosdg(a)])
        return self.origin + local @ self.axes


class _Grids:
    """The grid points of a section. A system may be defined in another, or by grid points that are."""

    def __init__(self, cards: Cards) -> None:
        if "GRID" not in cards.heads:
            raise InputError("it has elements but no GRID cards")
        fields, default = cards.fields("GRID", 5), _whole(cards.fields("GRDSET", 2, [1])[:1, 1]).sum()
        tags = _whole(fields[:, 0])
        fields = np.column_stack([_whole(fields[:, 1], default), np.nan_to_num(fields[:, 2:])])
        if (np.diff(tags) <= 0).any():  # A card may be given twice.
            _, first, which = np.unique(tags, return_index=True, return_inverse=True)
            if (differs := (fields != fields[first[which]]).any(axis=1)).any():
                raise cards.error("GRID", differs, "repeats the number of a grid point that is elsewhere")
            tags, fields = tags[np.sort(first)], fields[np.sort(first)]
        self.numbering, self.systems, self.local = Numbering(tags, "GRID"), fields[:, 0].astype(np.int64), fields[:, 1:]
        self.frames: dict[int, _Frame] = {}
        self.definitions: dict[int, tuple[str, Floats]] = {}
        for name in _SYSTEMS:
            rows = cards.fields(name, 8).reshape(-1, 4) if name[4] == "1" else cards.fields(name, 11)
            self.definitions |= {int(row[0]): (name, np.nan_to_num(row[1:])) for row in rows if row[0] > 0}

    def points(self, rows: Ints, depth: int = 0) -> Floats:
        """Some grid points in the basic system."""
        points = self.local[rows]
        for system, own in rows_by_value(self.systems[rows]).items():
            if system:
                points[own] = self._frame(system, depth).to_basic(points[own])
        return points

    def _frame(self, number: int, depth: int) -> _Frame:
        if number in self.frames:
            return self.frames[number]
        if number not in self.definitions:
            raise InputError(f"its coordinate system {number} is defined by no CORD1 or CORD2 card")
        if depth > MAX_NESTING:
            raise InputError(f"its coordinate system {number} is defined in terms of itself")
        name, fields = self.definitions[number]
        if name[4] == "1":
            a, b, c = self.points(self.numbering(_whole(fields)), depth + 1)
        else:
            given = fields[1:].reshape(3, 3)
            a, b, c = self._frame(int(fields[0]), depth + 1).to_basic(given) if fields[0] else given
        # The origin, a point on the z axis, and a point in the plane of x and z.
        z, y = unit(b - a), unit(np.cross(b - a, c - a))
        if not y.any():
            raise InputError(f"the three points of its coordinate system {number} lie on a line")
        return self.frames.setdefault(number, _Frame(name[5], a, np.array([np.cross(y, z), y, z])))


def _mesh(cards: Cards) -> RawMesh:
    grids = _Grids(cards)
    points = grids.points(np.arange(len(grids.local)))
    kinds = {name: _ELEMENTS[name] for name in cards.heads if name in _ELEMENTS}
    kinds = kinds or {name: _CONNECTORS[name] for name in cards.heads if name in _CONNECTORS}
    labels = np.zeros(max((cards.heads[name][-1] for name in kinds), default=0) + 1, np.int64)
    placed: list[Placed] = []
    for name, kind in kinds.items():
        first, count = 1 if name == "CONROD" else 2, len(element(kind).nodes)
        fields, lines = cards.fields(name, first + count, [0, *range(first, first + count)]), cards.heads[name]
        if name != "CONROD":  # It has no property. A blank one has the element's number, and OptiStruct's may be text.
            labels[lines] = _whole(np.where(np.isinf(fields[:, 1]), 0, fields[:, 1]), fields[:, 0])
        program = "Nastran ring" if name == "CTRIAX6" else "Nastran"
        tags = reordered(program, Block(kind, _whole(fields[:, first:]))).nodes
        if (lacking := (tags[:, : element(kind).shape.corners] == 0).any(axis=1)).any() and name not in _CONNECTORS:
            raise cards.error(name, lacking, "lacks a corner")
        placed += _by_order(kind, tags[~lacking], lines[~lacking], grids.numbering)
    points, placed = _with_missing_nodes(points, placed)
    others = sorted(filter(_NAME.fullmatch, cards.heads.keys() - {"GRID", "BEGINBU", "BEGINBUL", *_SYSTEMS, *kinds}))
    left_out = [f"its cards {', '.join(others[:60])}{' and others' * (len(others) > 60)}"] * bool(others)
    left_out += counted(len(cards.heads.get("CBEND", ())), "arc(s) of CBEND, for which the chord stands")
    left_out += ["its coordinate systems"] * bool(grids.definitions) + ["its numbering and the elements' other fields"]
    return raw_mesh(points, placed, None, {PROPERTY: labels} if placed else None, left_out)


def _by_order(kind: str, tags: Ints, lines: Ints, numbering: Numbering) -> list[Placed]:
    """Elements with only their corners, and those with more nodes, where -1 stands for one that lacks."""
    shape, given = element(kind).shape, tags != 0
    nodes = np.full(tags.shape, -1)
    nodes[given] = numbering(tags[given])
    widths = np.where(given[:, shape.corners :].any(axis=1), tags.shape[1], shape.corners or 0)
    if kind == "quad9":
        widths[(widths == 9) & ~given[:, 8]] = 8
    return [(Block(kind_of(shape.name, n), nodes[rows, :n]), lines[rows]) for n, rows in rows_by_value(widths).items()]


def _with_missing_nodes(points: Floats, placed: list[Placed]) -> tuple[Floats, list[Placed]]:
    """An edge that lacks its node is straight, which is what a new node in its middle makes it."""
    gaps = [np.nonzero(block.nodes < 0) for block, _ in placed]
    edges = [
        np.sort(np.take_along_axis(nodes[rows], np.argsort(-element(kind).straight[columns])[:, :2], axis=1))
        for ((kind, nodes), _), (rows, columns) in zip(placed, gaps, strict=True)
    ]
    if not sum(map(len, edges)):
        return points, placed
    ends, which = np.unique(join(edges), axis=0, return_inverse=True)
    for (block, _), gap, own in zip(placed, gaps, np.split(which, np.cumsum([*map(len, edges)])[:-1]), strict=True):
        block.nodes[gap] = len(points) + own
    return np.vstack([points, points[ends].mean(axis=1)]), placed
