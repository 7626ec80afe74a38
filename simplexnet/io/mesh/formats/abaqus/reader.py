"""Abaqus and CalculiX input files: flat, or as an assembly of placed parts."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simplexnet._base.arrays import in_space, unit
from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.errors import InputError
from simplexnet.geometry.elements.orders import side_of
from simplexnet.geometry.elements.table import shape_of
from simplexnet.io.mesh.connectivity import Numbering, in_sequence
from simplexnet.io.mesh.formats.abaqus import elements as types
from simplexnet.io.mesh.formats.abaqus.writer import node_lines
from simplexnet.io.mesh.formats.includes import Include, expanded
from simplexnet.io.mesh.groups import rows_by_value
from simplexnet.io.mesh.raw import NO_ROWS, Edited, Members, Mover, Placed, RawMesh, distinct, join, raw_mesh
from simplexnet.io.text.scan import Edit, Lines, Text, syntax_of, truncated
from simplexnet.topology.source import Block

_SYNTAX = syntax_of(spaces=b",", comment=b"*")
# A keyword's line goes on after a comma, if parameters follow.
_MORE = rb"[^\r\n]*,[ \t]*\r?\n(?=[ \t]*(?:[A-Za-z][^\r\n]*=|(?i:generate|internal|unsorted)\b))"
_KEYWORD = re.compile(rb"\*(?:\*[^\r\n]*|((?:" + _MORE + rb")*[^\r\n]*))")
_BLANK = re.compile(rb",[ \t]*(?=,)")
_GENERATING = ("NGEN", "NFILL", "NCOPY", "NMAP", "ELGEN", "ELCOPY")
_READ = {"HEADING", "PART", "ENDPART", "ASSEMBLY", "ENDASSEMBLY", "INSTANCE", "ENDINSTANCE", "SYSTEM"}
_READ |= {"NODE", "ELEMENT", "NSET", "ELSET", "SURFACE"}
_FACES = 8  # An element's place times this, plus a face's number from 1, stands for that face; plus 0 for itself.


class _Card(NamedTuple):
    """A keyword, its parameters and its lines of data."""

    keyword: str
    parameters: dict[str, str]
    text: Lines


def read(path: Path) -> RawMesh:
    """Nodes, elements, sets and surfaces, with each instance of a part where the assembly puts it."""
    data = expanded(path, _includes)[0]
    if not (cards := list(_cards(data))) or not any(card.keyword == "NODE" and card.text for card in cards):
        is_avs = data[:1] == b"\7" or re.match(rb"(?:\s|#[^\n]*)*+\d+(?: +\d+){4}\s", data)
        raise InputError(
            "it is an AVS-UCD file, not Abaqus's; those are read as text, named .avs" if is_avs else "it has no *Node"
        )
    own: list[_Card] = []
    parts: dict[str, tuple[str, list[_Card], Lines | None]] = {}
    current, instances = own, []
    for card in cards:
        if card.keyword == "PART":
            parts[card.parameters["NAME"].upper()] = card.parameters["NAME"], (current := []), None
        elif card.keyword == "INSTANCE":
            current = parts[card.parameters["PART"].upper()][1].copy()
            instances.append((card.parameters.get("NAME", ""), current, card.text))
        elif card.keyword in ("ENDPART", "ENDINSTANCE"):
            current = own
        elif card.keyword in _GENERATING or (card.keyword == "SYSTEM" and card.text):
            raise InputError(f"it makes or moves nodes or elements with *{card.keyword}, which is not supported")
        else:
            current.append(card)
    if current is not own:
        raise truncated("its last part does")
    model = _Model(cards)
    for scope in [*(instances or parts.values()), ("", own, None)]:
        model.add(*scope)
    return model.mesh()


def rewrite(source: Path, motion: Mover) -> Edited | None:
    """The file with its nodes moved, unless it places or repeats a part, or has normals.

    The files that it includes are taken in if they hold nodes or parts.
    """
    holds_nodes = re.compile(rb"(?im)^[ \t]*\*[ \t]*(?:NODE[ \t]*(?:,|\r?$)|PART|INSTANCE)|\A(?:\s|\*\*[^\n]*)*+\d")
    data, companions = expanded(source, _includes, stays=lambda text: not holds_nodes.search(text))
    cards = list(_cards(data))
    parts = sorted(card.parameters["NAME"].upper() for card in cards if card.keyword == "PART")
    instances = sorted(card.parameters["PART"].upper() for card in cards if card.keyword == "INSTANCE")
    if any(card.keyword == "INSTANCE" and card.text for card in cards) or instances not in ([], parts):
        return None
    texts = [card.text for card in cards if card.keyword == "NODE" and card.text]
    if (words := max(text.sizes.max() for text in texts)) > 4:  # Normals follow the coordinates.
        return None
    moved = motion.moved(join([_coordinates(text, "R") for text in texts]))
    width = 3 if moved[:, 2].any() or words > 3 else 2
    tags = join([text.leading(np.arange(len(text))) for text in texts])
    first = join([text.starts[text.first] for text in texts])
    last = join([text.starts[text.first + text.sizes - 1] for text in texts])
    edit = Edit(first, last, node_lines(tags, moved[:, :width]))
    companions += [card.parameters["INPUT"] for card in cards if "INPUT" in card.parameters]
    return Edited(lambda path: Text(data, _SYNTAX).write_edited(path, [edit]), included=companions)


class _Labels:
    """Where the nodes or the elements of one instance are among all. A number that is given again means the later."""

    def __init__(self, tags: Ints, places: Ints) -> None:
        if not (tags[1:] > tags[:-1]).all():
            tags, last = np.unique(tags[::-1], return_index=True)
            places = places[::-1][last]
        self.tags, self.places = tags, places

    def among(self, wanted: Ints) -> Ints:
        """The places of those that exist. A set may list others, such as springs, which are no cells."""
        found = np.searchsorted(self.tags, wanted)
        return self.places[found[self.tags.take(found, mode="clip") == wanted]] if len(self.tags) else NO_ROWS

    def between(self, first: int, last: int = 0, step: int = 1) -> Ints:
        span = slice(*np.searchsorted(self.tags, [first, (last or first) + 1]))
        return self.places[span][(self.tags[span] - first) % (step or 1) == 0]


class _Model:
    """The instances of a deck side by side. Names are in capitals, and those within an instance follow its own."""

    def __init__(self, cards: list[_Card]) -> None:
        self.points: list[Floats] = []
        self.blocks: list[Block] = []
        self.types: list[str] = []
        self.n_points = self.n_elements = 0
        self.labels: dict[tuple[str, str], _Labels] = {}  # by NSET or ELSET, and instance
        self.sets: dict[tuple[str, str], list[Ints]] = {}  # by NSET, ELSET or SURFACE, and name
        self.shown: dict[str, tuple[str, str]] = {}  # how the instance and the name of each group are spelled
        names = [card.parameters["TYPE"].upper() for card in cards if card.keyword == "ELEMENT"]
        self.has_cells = any(not types.CONNECTOR.match(name) and not types.NO_CELL.match(name) for name in names)
        self.user = {
            c.parameters["TYPE"].upper(): int(c.parameters["NODES"]) for c in cards if c.keyword == "USERELEMENT"
        }
        others = list(dict.fromkeys(f"*{card.keyword[:40]}" for card in cards if card.keyword not in _READ))
        self.left_out = [f"its keywords {', '.join(others[:60])}"] * bool(others)
        self.left_out += ["its division into parts"] * any(card.keyword == "PART" for card in cards)

    def add(self, instance: str, cards: list[_Card], placement: Lines | None) -> None:
        nodes = [card for card in cards if card.keyword == "NODE" and card.text]
        tags = [card.text.leading(np.arange(len(card.text))) for card in nodes]
        points = join([_coordinates(c.text, c.parameters.get("SYSTEM", "R").upper()) for c in nodes]).reshape(-1, 3)
        if any(card.text.sizes.max() > 4 for card in nodes):
            self.left_out.append("the normals at its nodes")
        kept = np.sort(_Labels(join(tags), np.arange(len(points))).places)
        numbers, points = (join(tags), points) if len(kept) == len(points) else (join(tags)[kept], points[kept])
        self.labels["NSET", instance.upper()] = labels = _Labels(numbers, self.n_points + np.arange(len(points)))
        for card, own in zip(nodes, tags, strict=True):
            if "NSET" in card.parameters:
                self._extend("NSET", instance, card, labels.among(own))
        self._add_elements(instance, cards, numbers, points)
        self.points.append(_placed(points, placement) if placement else points)
        self.n_points += len(points)
        for card in cards:
            if card.keyword in ("NSET", "ELSET"):
                members = self._members(card, card.parameters.get("INSTANCE", instance))
                self._extend(card.keyword, instance, card, members)
            elif card.keyword == "SURFACE":
                self._surface(card, instance)

    def _add_elements(self, instance: str, cards: list[_Card], node_tags: Ints, points: Floats) -> None:
        tags, first, numbering = [], self.n_elements, None
        for card in (card for card in cards if card.keyword == "ELEMENT" and card.text):
            name = card.parameters["TYPE"].upper()
            if types.NO_CELL.match(name) or (types.CONNECTOR.match(name) and self.has_cells):
                self.left_out.append(f"its elements of type {name[:40]}")
                continue
            for numbers, (kind, nodes) in types.elements(name, card.text, self.user.get(name, 0)):
                nodes = (numbering := numbering or Numbering(node_tags))(nodes)
                if types.GASKET.match(name) and kind == "quad":
                    nodes = types.untwisted(nodes, points)
                if len(nodes) and name not in types.WRITTEN.get(kind, ()):
                    lacking = name.startswith(("C3D27", "C3D15V")) and kind in ("hexahedron20", "wedge15")
                    self.left_out.append(f"the element type {name[:40]}" + ", and its nodes on some faces" * lacking)
                self.blocks.append(Block(kind, nodes + self.n_points if self.n_points else nodes))
                self.types.append(name)
                tags.append(numbers)
                if "ELSET" in card.parameters:
                    self._extend("ELSET", instance, card, self.n_elements + np.arange(len(numbers)))
                self.n_elements += len(numbers)
        self.labels["ELSET", instance.upper()] = labels = _Labels(join(tags), np.arange(first, self.n_elements))
        if len(labels.tags) < self.n_elements - first:
            self.left_out.append("the numbers of elements that share one")
        if len(node_tags) and (node_tags[0] != 1 or (np.diff(node_tags) != 1).any()):
            self.left_out.append("the numbers of its nodes")

    def _extend(self, family: str, instance: str, card: _Card, members: Ints) -> None:
        name = card.parameters["NAME" if card.keyword == "SURFACE" else family]
        key = f"{instance}.{name}".removeprefix(".").upper()
        self.sets.setdefault((family, key), []).append(members)
        if "INTERNAL" not in card.parameters:
            self.shown.setdefault(key, (instance, name))

    def _named(self, family: str, instance: str, word: str) -> Ints:
        """What a number or the name of a set stands for. Either may follow the name of an instance and a dot."""
        key = f"{instance}.{word}".removeprefix(".").upper()
        if (family, key) in self.sets:
            self.sets[family, key] = [distinct(join(self.sets[family, key]))]
            return self.sets[family, key][0]
        instance, _, number = key.rpartition(".")
        known = number.isdigit() and (family, instance) in self.labels
        return self.labels[family, instance].among(np.array([int(number)])) if known else NO_ROWS

    def _members(self, card: _Card, instance: str) -> Ints:
        text, family = card.text, card.keyword
        if family == "NSET" and "ELSET" in card.parameters:
            places = self._named("ELSET", instance, card.parameters["ELSET"])
            return join([block.nodes[rows].ravel() for block, _, rows in self._elements_at(places)])
        if not len(text) or (family, instance.upper()) not in self.labels:
            return NO_ROWS
        labels = self.labels[family, instance.upper()]
        if any(name.startswith("GEN") for name in card.parameters):
            return join([labels.between(*map(int, words[:3])) for words in _data_lines(text)])
        with contextlib.suppress(InputError):  # Most sets list numbers alone.
            return labels.among(text.numbers_at(text.starts, whole=True))
        return join([self._named(family, instance, word) for words in _data_lines(text) for word in words])

    def _elements_at(self, places: Ints) -> Iterator[tuple[Block, str, Ints]]:
        """Each block that has some of the places, its type, and those rows of it."""
        firsts = np.cumsum([0, *(len(block.nodes) for block in self.blocks)])
        for index, own in rows_by_value(np.searchsorted(firsts, places, "right") - 1).items():
            yield self.blocks[index], self.types[index], places[own] - firsts[index]

    def _surface(self, card: _Card, instance: str) -> None:
        kind, lines = card.parameters.get("TYPE", "ELEMENT").upper(), list(_data_lines(card.text))
        if kind == "NODE":
            self._extend("NSET", instance, card, join([self._named("NSET", instance, words[0]) for words in lines]))
            return
        sides = [
            re.fullmatch(r"[SE]([1-6])|SPOS|SNEG", words[1].upper()) if len(words) > 1 else None for words in lines
        ]
        if kind != "ELEMENT" or not all(sides):
            self.left_out.append(f"the surface {card.parameters['NAME']!r}")
            return
        by_side: dict[str, list[Ints]] = {}
        for words in lines:
            by_side.setdefault(words[1].upper(), []).append(self._named("ELSET", instance, words[0]))
        for side, parts in by_side.items():
            places, number = np.sort(join(parts)), int(side[1]) if side[1].isdigit() else 0
            for block, name, rows in self._elements_at(places):
                # CalculiX calls the two sides of a shell S1 and S2, and its edges S3 and on.
                is_shell = shape_of(block.kind).dim == 2 and types.SHELL.match(name)
                own = max(number - 2, 0) if side[0] == "S" and is_shell else number
                own *= own <= len(types.SIDES.get(shape_of(block.kind).name, ()))
                self._extend("SURFACE", instance, card, places[: len(rows)] * _FACES + own)
                places = places[len(rows) :]

    def mesh(self) -> RawMesh:
        faces = distinct(
            join([part for (family, _), parts in self.sets.items() if family == "SURFACE" for part in parts])
        )
        faces, placed = faces[faces % _FACES > 0], in_sequence(self.blocks)
        placed += self._face_elements(faces)
        spelled = [name.upper() for _, name in self.shown.values()]
        repeated = {name for name, count in zip(*np.unique(spelled, return_counts=True), strict=True) if count > 1}
        groups = {}
        for key, (instance, name) in self.shown.items():
            nodes, elements, sides = (join(self.sets.get((family, key), [])) for family in ("NSET", "ELSET", "SURFACE"))
            sides = np.where(sides % _FACES, self.n_elements + np.searchsorted(faces, sides), sides // _FACES)
            shown = f"{instance}.{name}" if instance and name.upper() in repeated else name
            groups[shown] = Members(np.r_[elements, sides], nodes)
        mesh = raw_mesh(join(self.points), placed, left_out=self.left_out, groups=groups)
        return mesh._replace(implied=bool(len(faces)))

    def _face_elements(self, faces: Ints) -> Iterator[Placed]:
        for number, own in rows_by_value(faces % _FACES).items():
            for (kind, nodes), _, rows in self._elements_at(faces[own] // _FACES):
                face, columns = side_of(kind, types.SIDES[shape_of(kind).name][number - 1])
                yield Block(face, nodes[rows][:, columns]), self.n_elements + own[: len(rows)]
                own = own[len(rows) :]


def _includes(data: bytes) -> Iterator[Include]:
    for match in _KEYWORD.finditer(data):
        keyword, parameters = _parse(match[1] or b"")
        if keyword in ("INCLUDE", "NODE", "ELEMENT", "NSET", "ELSET") and "INPUT" in parameters:
            head = re.sub(rb'(?i),\s*INPUT\s*=\s*(?:"[^"]*"|[^,]*)', b"", match[0]) + b"\n"
            yield Include(*match.span(), parameters["INPUT"], head * (keyword != "INCLUDE"))


def _cards(data: bytes) -> Iterator[_Card]:
    keywords = [match for match in _KEYWORD.finditer(data) if match[1]]
    for match, stop in zip(keywords, [*(k.start() for k in keywords[1:]), len(data)], strict=False):
        yield _Card(*_parse(match[1]), Lines(data, _SYNTAX, match.end(), stop))


def _parse(line: bytes) -> tuple[str, dict[str, str]]:
    keyword, *rest = line.decode(errors="surrogateescape").split(",")
    pairs = [item.partition("=") for item in rest]
    return "".join(keyword.upper().split()), {key.strip().upper(): value.strip().strip('"') for key, _, value in pairs}


def _data_lines(text: Lines) -> Iterator[list[str]]:
    """The entries of each line, where they may be names."""
    span = text.data[text.starts[0] : text.stop].decode(errors="surrogateescape") if len(text) else ""
    for line in span.splitlines():
        words = [word.strip().replace('"', "") for word in line.split(",") if word.strip()]
        if words and not words[0].startswith("*"):
            yield words


def _coordinates(text: Lines, system: str) -> Floats:
    """Coordinates that a line leaves blank, or leaves off its end, are zero."""
    if system != "R":
        raise InputError("its nodes are in a cylindrical or spherical system, which is not supported")
    span = text.data[text.starts[0] : text.stop]
    has_spare_commas = span.count(b",") != len(text.starts) - len(text)
    if has_spare_commas and (filled := _BLANK.sub(b",0", span)) != span:
        text = Lines(filled, _SYNTAX)
    points = np.zeros((len(text), 3))
    for count in (1, 2, 3):
        lines = np.flatnonzero(np.minimum(text.sizes - 1, 3) == count)
        points[lines, :count] = text.columns(lines, 1, 1 + count)
    return points


def _placed(points: Floats, placement: Lines) -> Floats:
    """An instance's points: shifted, and then perhaps turned."""
    points = points + in_space(placement.columns(np.arange(1), 0, min(placement.sizes[0], 3)))
    if len(placement) == 1:
        return points
    return _rotated(points, *np.split(placement.columns(np.arange(1, 2), 0, 7)[0], [3, 6]))


def _rotated(points: Floats, a: Array, b: Array, degrees: Array) -> Floats:
    """Points turned about the axis from `a` to `b`, by Rodrigues' formula."""
    axis, angle, arms = unit((b - a)[None])[0], np.radians(degrees), points - a
    return points + np.sin(angle) * np.cross(axis, arms) + (1 - np.cos(angle)) * np.cross(axis, np.cross(axis, arms))
