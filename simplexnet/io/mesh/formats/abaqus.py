"""Abaqus and CalculiX input files: flat, or as an assembly of placed parts."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simplexnet._base.arrays import in_space, unit
from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.errors import InputError
from simplexnet.io.mesh.raw import Edited, Mover, Numbering, RawMesh, in_sequence, join, merged, raw_mesh, sized
from simplexnet.io.text.numerals import formatted
from simplexnet.io.text.scan import Edit, Lines, Text, contents, syntax_of, truncated
from simplexnet.topology.source import Block

_SYNTAX = syntax_of(spaces=b",", comment=b"*")
_KEYWORD = re.compile(rb"\*(?:\*[^\r\n]*|((?:[^\r\n]*,[ \t]*\r?\n(?=[ \t]*[A-Za-z]))*[^\r\n]*))")
_BLANK = re.compile(rb",[ \t]*(?=,)")
_MAX_FILES = 200

# The families of elements, by the dimension of their cells. The group is the number of nodes.
_FAMILIES = [
    (3, re.compile(r"(?:[A-Z]*C3D|SC|CSS|COH3D|GK3D|F3D(?=[68])|CIN3D|CCL)(\d+)")),
    (2, re.compile(r"(?:C?C?P[ES]G?|CG?AX|[AD]?C?AX|[A-Z]*C2D|COH2D|COHAX|STRI|D?S|(?:SF)?M3D|[RF]3D)(\d)")),
    (1, re.compile(r"(?:T[23]D|R2D|RB[23]D|RAX|[A-Z]*C1D)(\d)")),
]
_BEAM = re.compile(r"(?:B|PIPE|ELBOW)[23](\d)|(?:SAX|DSAX|MAX|MGAX)(\d)")
_NO_CELLS = re.compile(r"CONN|MASS|ROTARYI|SPRING|DASHPOT|DCOUP|GAP|HEATCAP|JOINT")
_SHAPES = {
    3: {4: "tetra", 10: "tetra", 5: "pyramid", 13: "pyramid", 6: "wedge", 15: "wedge"},
    2: {3: "triangle", 6: "triangle"},
}
_WRITTEN = {"line": "T3D2", "triangle": "S3", "quad": "S4", "triangle6": "STRI65", "quad8": "S8R"}
_WRITTEN |= {kind: f"C3D{n}" for kind, n in [("tetra", 4), ("pyramid", 5), ("wedge", 6), ("hexahedron", 8)]}
_WRITTEN |= {kind: f"C3D{kind[-2:]}" for kind in ("tetra10", "wedge15", "hexahedron20")}


class _Card(NamedTuple):
    """A keyword, its parameters and its lines of data."""

    keyword: str
    parameters: dict[str, str]
    text: Lines


class _Part(NamedTuple):
    tags: list[Ints]
    points: list[Floats]
    blocks: list[Block]

    def placed(self, placement: Lines | None = None) -> RawMesh:
        points = join(self.points)
        if placement:
            points = points + in_space(placement.columns(np.arange(1), 0, min(placement.sizes[0], 3)))
            if len(placement) > 1:
                points = _rotated(points, *np.split(placement.columns(np.arange(1, 2), 0, 7)[0], [3, 6]))
        numbering = Numbering(join(self.tags))
        blocks = [Block(kind, numbering(nodes)) for kind, nodes in self.blocks]
        return raw_mesh(points, in_sequence(blocks), left_out=["sets, sections and steps"])


def read(path: Path) -> RawMesh:
    """Nodes and elements, with each instance of a part where the assembly puts it."""
    model = current = _Part([], [], [])
    parts: dict[str, _Part] = {}
    instances: list[tuple[_Part, Lines | None]] = []
    for keyword, parameters, text in _cards(_included(path, itertools.count())):
        if keyword == "PART":
            current = parts[parameters["NAME"].upper()] = _Part([], [], [])
        elif keyword == "INSTANCE":
            current = _Part(*(list(items) for items in parts[parameters["PART"].upper()]))  # type: ignore[arg-type]
            instances.append((current, text))
        elif keyword in ("ENDPART", "ENDINSTANCE"):
            current = model
        elif keyword == "NODE" and len(text):
            current.tags.append(text.columns(np.arange(len(text)), 0, 1, whole=True))
            current.points.append(_coordinates(text, parameters.get("SYSTEM", "R").upper()))
        elif keyword == "ELEMENT" and not _NO_CELLS.match(name := parameters["TYPE"].upper()):
            current.blocks.append(_elements(name, text))
        elif keyword in ("NGEN", "NFILL", "NCOPY", "NMAP", "ELGEN", "ELCOPY") or (keyword == "SYSTEM" and text):
            raise InputError(f"it makes or moves nodes or elements with *{keyword}, which is not supported")
    placed = [*(instances or [(part, None) for part in parts.values()]), (model, None)]
    if current is not model or not any(part.blocks for part, _ in placed):
        raise truncated("its elements do") if current.points else InputError("it has no *Node and *Element")
    return merged([part.placed(placement) for part, placement in placed if part.points or part.blocks])


def write(mesh: RawMesh, path: Path) -> None:
    """Write a flat file. Planar cells are plane-stress elements, and cells on a surface are shells."""
    planar = not mesh.points[:, 2].any()
    with path.open("wb") as file:
        file.write(b"*HEADING\nsimplexnet\n*NODE\n")
        file.writelines(line + b"\n" for line in _node_lines(np.arange(1, len(mesh.points) + 1), mesh.points))
        for (kind, nodes), rows in mesh.spans():
            name = f"CPS{nodes.shape[1]}" if planar and _WRITTEN[kind][0] == "S" else _WRITTEN[kind]
            file.write(f"*ELEMENT, TYPE={name}\n".encode())
            entries = [",\n{}" if column == 15 else ", {}" for column in range(nodes.shape[1])]  # 16 a line
            file.writelines(formatted("{}" + "".join(entries) + "\n", np.arange(rows.start, rows.stop) + 1, nodes + 1))


def rewrite(source: Path, motion: Mover) -> Edited | None:
    """The file with its nodes moved, unless it includes other files, places or repeats a part, or has normals."""
    data = contents(source)
    cards = list(_cards(data))
    parts = sorted(card.parameters["NAME"].upper() for card in cards if card.keyword == "PART")
    instances = sorted(card.parameters["PART"].upper() for card in cards if card.keyword == "INSTANCE")
    placed = any(card.keyword == "INSTANCE" and card.text for card in cards)
    if placed or instances not in ([], parts) or any("INPUT" in card.parameters for card in cards):
        return None
    texts = [card.text for card in cards if card.keyword == "NODE" and card.text]
    if (words := max(text.sizes.max() for text in texts)) > 4:  # Normals follow the coordinates.
        return None
    moved = motion.moved(join([_coordinates(text, "R") for text in texts]))
    width = 3 if moved[:, 2].any() or words > 3 else 2
    tags = join([text.columns(np.arange(len(text)), 0, 1, whole=True)[:, 0] for text in texts])
    first = join([text.starts[text.first] for text in texts])
    last = join([text.starts[text.first + text.sizes - 1] for text in texts])
    edit = Edit(first, last, _node_lines(tags, moved[:, :width]))
    return Edited(lambda path: Text(data, _SYNTAX).write_edited(path, [edit]))


def _node_lines(tags: Ints, points: Floats) -> list[bytes]:
    """CalculiX reads only a number's first 20 characters, so no exponent may come after them."""

    def word(x: float) -> str:
        return np.format_float_positional(x) if 1e-40 < abs(x) < 1e-4 else repr(x)

    rows = zip(tags.tolist(), points.tolist(), strict=True)
    return [", ".join([str(tag), *map(word, row)]).encode() for tag, row in rows]


def _included(path: Path, opened: Iterator[int]) -> bytes:
    """A file's text, with that of the files it includes."""

    def expand(match: re.Match[bytes]) -> bytes:
        keyword, parameters = _parse(match[1] or b"")
        if keyword not in ("INCLUDE", "NODE", "ELEMENT") or "INPUT" not in parameters:
            return match[0]
        return match[0] * (keyword != "INCLUDE") + b"\n" + _included(path.parent / parameters["INPUT"], opened)

    if next(opened) > _MAX_FILES:
        raise InputError(f"it includes itself, or more than {_MAX_FILES} files")
    return _KEYWORD.sub(expand, contents(path))


def _cards(data: bytes) -> Iterator[_Card]:
    keywords = [match for match in _KEYWORD.finditer(data) if match[1]]
    for match, stop in zip(keywords, [*(k.start() for k in keywords[1:]), len(data)], strict=False):
        yield _Card(*_parse(match[1]), Lines(data, _SYNTAX, match.end(), stop))


def _parse(line: bytes) -> tuple[str, dict[str, str]]:
    keyword, *rest = line.decode(errors="surrogateescape").split(",")
    pairs = [item.partition("=") for item in rest]
    return "".join(keyword.upper().split()), {key.strip().upper(): value.strip().strip('"') for key, _, value in pairs}


def _coordinates(text: Lines, system: str) -> Floats:
    """Coordinates that a line leaves blank, or leaves off its end, are zero."""
    if system != "R":
        raise InputError("its nodes are in a cylindrical or spherical system, which is not supported")
    span = text.data[text.starts[0] : text.stop]
    if (filled := _BLANK.sub(b",0", span)) != span:
        text = Lines(filled, _SYNTAX)
    points = np.zeros((len(text), 3))
    for count in (1, 2, 3):
        lines = np.flatnonzero(np.minimum(text.sizes - 1, 3) == count)
        points[lines, :count] = text.columns(lines, 1, 1 + count)
    return points


def _elements(name: str, text: Lines) -> Block:
    if beam := _BEAM.match(name):  # A beam may end with a node that only orients it.
        dim, width = 1, 3 if (beam[1] or beam[2]) == "2" else 2
    else:
        families = [(dim, int(match[1])) for dim, family in _FAMILIES if (match := family.match(name))]
        if not families:
            raise InputError(f"Abaqus's element type {name[:40]} is not supported")
        dim, width = families[0]
    if dim == 1:  # The middle node of three is stored in the middle.
        nodes = text.columns(np.arange(len(text)), 1, 1 + width, whole=True)
        return sized("line", nodes[:, [0, 2, 1]] if width == 3 else nodes)
    if len(text.starts) % (1 + width):
        raise truncated(f"its elements of type {name} do")
    nodes = text.numbers_at(text.starts.reshape(-1, 1 + width)[:, 1:], whole=True)
    return sized(_SHAPES[dim].get(width, "hexahedron" if dim == 3 else "quad"), nodes)


def _rotated(points: Floats, a: Array, b: Array, degrees: Array) -> Floats:
    """Points turned about the axis from `a` to `b`, by Rodrigues' formula."""
    axis, angle, arms = unit((b - a)[None])[0], np.radians(degrees), points - a
    return points + np.sin(angle) * np.cross(axis, arms) + (1 - np.cos(angle)) * np.cross(axis, np.cross(axis, arms))
