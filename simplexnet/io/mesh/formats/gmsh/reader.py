"""Gmsh MSH, versions 2 and 4, as text or binary."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Array, Ints
from simplexnet._base.errors import InputError
from simplexnet.io.mesh.connectivity import Numbering, after, in_sequence, ragged
from simplexnet.io.mesh.formats.gmsh.elements import CODES, GEOMETRICAL, PHYSICAL, TYPES, block_of, node_count
from simplexnet.io.mesh.formats.gmsh.reader_kernels import gmsh_runs
from simplexnet.io.mesh.groups import by_label, with_numbered
from simplexnet.io.mesh.raw import Edited, Fields, Mover, Placed, RawMesh, Steps, join, raw_mesh
from simplexnet.io.text.cursor import Cursor
from simplexnet.io.text.scan import Lines, contents, truncated
from simplexnet.maps.normals import is_normals
from simplexnet.topology.source import Block

_NOTHING_LOST = ("$Comments", "$GhostElements")


def steps(path: Path) -> Steps:
    """Elements with their physical groups, and the views at each step."""
    reader = _Reader(contents(path))
    mesh = reader.read()
    # Some writers give every step one number, and tell them apart by their times.
    if len({(view.name, view.time) for view in reader.views}) > len({(view.name, view.step) for view in reader.views}):
        order = {time: step for step, time in enumerate(sorted({view.time for view in reader.views}))}
        reader.views = [view._replace(step=order[view.time]) for view in reader.views]
    numbers = sorted({view.step for view in reader.views})
    by_step: dict[int, list[_View]] = {number: [] for number in numbers}
    own_steps: dict[str, set[int]] = {}
    for view in reader.views:
        by_step[view.step].append(view)
        own_steps.setdefault(view.name, set()).add(view.step)
    lasting = [view for view in reader.views if len(own_steps[view.name]) == 1 < len(numbers)]
    times = [max(by_step[number], key=lambda view: len(own_steps[view.name])).time for number in numbers]
    if len(numbers) > 1:  # Views are read from the file again, so that only one step is in memory.
        reader.forget(path)

    def read(step: int) -> RawMesh:
        views = list(dict.fromkeys(by_step[numbers[step]] + lasting)) if numbers else []
        on_cells = reader.fields(views, "$ElementData", reader.element_tags)
        cell_data = mesh.cell_data | {
            name: f if mesh.places is None else f[mesh.places] for name, f in on_cells.items()
        }
        return mesh._replace(point_data=reader.fields(views, "$NodeData", reader.node_tags), cell_data=cell_data)

    return Steps(times if len(set(times)) == len(times) and times != [0] else numbers * (len(numbers) > 1), read)


def holds(kinds: Collection[str]) -> bool:
    """Whether Gmsh has an element type for each."""
    return all(kind in CODES for kind in kinds)


def rewrite(source: Path, motion: Mover) -> Edited | None:
    """The file with its nodes moved, unless it has normals to turn."""
    reader = _Reader(contents(source))
    mesh = reader.read()
    if any(is_normals(view.name, np.empty((0, view.width))) for view in reader.views):
        return None
    moved, places = motion.moved(mesh.points), reader.node_places()
    return Edited(lambda path: reader.write_moved(places, moved, path))


class _View(NamedTuple):
    """One step of a view, or one partition's part of it."""

    section: str
    name: str
    time: float
    step: int
    width: int
    rows: int
    start: int  # the bytes of its values
    stop: int


class _Reader(Cursor):
    version = 0.0
    size = "i4"  # the type of a count
    tag = "i4"  # the type of an element's tag, which is that of a count from version 4.1 on
    path: Path | None = None

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self.physical: dict[tuple[int, int], list[int]] = {}  # of each entity, by dimension and tag
        self.parents: dict[tuple[int, int], tuple[int, int]] = {}  # of each entity of a partition
        self.names: dict[tuple[int, int], str] = {}  # of the physical groups
        self.node_rows: list[Ints | tuple[int, int, int, int]] = []  # first byte, rows, and tags and reals in each
        self.views: list[_View] = []

    def read(self) -> RawMesh:
        nodes: list[list[Array]] = []
        placed: list[Placed] = []
        tags, left_out = [], []
        while section := self.line():
            if not section.startswith("$") or not (self.version or section in ("$MeshFormat", "$Comments")):
                raise InputError(f"it has {section[:40]!r} where a section of Gmsh's format 2 or 4 should start")
            if section == "$MeshFormat":
                self._format()
            elif section == "$PhysicalNames":
                self._names()
            elif section in ("$Entities", "$PartitionedEntities"):
                self._entities(partitioned=section != "$Entities")
            elif section == "$Nodes":
                nodes += self._nodes() if self.version >= 4 else [self._node_rows(int(self.line()), 1, 3)]
            elif section == "$ParametricNodes":
                nodes.append(self._parametric_nodes())
            elif section == "$Elements":
                more, labels = self._elements() if self.version >= 4 else self._old_elements()
                placed += after(placed, more) if placed else more
                tags.append(labels)
            elif section in ("$NodeData", "$ElementData"):
                self._view(section)
            elif section not in _NOTHING_LOST:
                left_out.append(section[:40])
            self.at = self._end_of(section)
            self.line()
        if not nodes or not tags:
            raise truncated("its $Nodes and $Elements")
        self.node_tags, points = (join(column) for column in zip(*nodes, strict=True))
        self.element_tags, *columns = (join(column) for column in zip(*tags, strict=True))
        numbering = Numbering(self.node_tags)
        placed = [(Block(kind, numbering(nodes)), places) for (kind, nodes), places in placed]
        fields = {name: column for name, column in zip((PHYSICAL, GEOMETRICAL), columns, strict=True) if column.any()}
        return self._with_groups(
            raw_mesh(points, placed, None, fields, left_out + ["the partitions"] * bool(self.parents))
        )

    def _with_groups(self, mesh: RawMesh) -> RawMesh:
        """The label has an element's first physical group, and its entity may be in more."""
        numbered = by_label(mesh, mesh.cell_data.get(PHYSICAL))
        if any(len(groups) > 1 for groups in self.physical.values()):
            more: dict[tuple[int, int], list[Ints]] = {}
            for (dim, tag), rows in by_label(mesh, mesh.cell_data.get(GEOMETRICAL)).items():
                for number in self.physical.get((dim, tag), ())[1:]:
                    more.setdefault((dim, number), [numbered.get((dim, number), rows[:0])]).append(rows)
            numbered |= {key: np.unique(join(parts)) for key, parts in more.items()}
        return with_numbered(mesh, numbered, self.names)

    def forget(self, path: Path) -> None:
        """Let go of the file's bytes."""
        self.path, self.data, self.bytes = path.absolute(), b"", self.bytes[:0].copy()

    def fields(self, views: Sequence[_View], section: str, tags: Ints) -> Fields:
        """The views of one kind. A node or element that a view omits gets NaN."""
        fields: Fields = {}
        for view in (view for view in views if view.section == section):
            cursor = Cursor(self._bytes(view.start, view.stop))
            cursor.byte_order = self.byte_order
            wanted, values = cursor.table(view.rows, ("i4", 1), ("f8", view.width))
            field = fields.setdefault(view.name, np.full((len(tags), view.width), np.nan))
            in_order = np.array_equal(wanted.ravel(), tags.ravel())  # Some writers repeat element tags.
            field[slice(None) if in_order else Numbering(tags, section[1:-4].lower())(wanted.ravel())] = values
        return {name: field[:, 0] if field.shape[1] == 1 else field for name, field in fields.items()}

    def _bytes(self, start: int, stop: int) -> bytes:
        if self.path is None:
            return self.data[start:stop]
        with self.path.open("rb") as file:
            file.seek(start + 3 * (file.read(3) == b"\xef\xbb\xbf"))  # `contents` drops a byte-order mark.
            return file.read(stop - start)

    def _end_of(self, section: str) -> int:
        if (end := self.data.find(f"$End{section[1:]}".encode(), self.at)) < 0:
            raise truncated(f"its {section[:40]} section does")
        return end

    def _format(self) -> None:
        version, binary, size = self.line().split()[:3]
        self.version = float(version)
        if not 2 <= self.version < 5 or int(self.version) == 3:
            raise InputError(f"it has version {version} of Gmsh's format; versions 2 and 4 are supported")
        self.size = f"i{int(size)}"
        self.tag = self.size if self.version > 4 else "i4"
        if binary == "1":
            self.byte_order = "<" if self.data[self.at : self.at + 1] == b"\1" else ">"

    def _names(self) -> None:
        for line in self._tag_lines():
            numbers, _, name = line.partition('"') if '"' in line else line.rpartition(" ")
            *dim, number = map(int, numbers.split())  # Version 2.0 gives no dimension.
            self.names |= {(own, number): name.removesuffix('"') for own in dim or range(4)}

    def _entities(self, partitioned: bool) -> None:
        if partitioned:  # The number of partitions, and the ghost entities.
            self.integer(self.tag)
            self.array(2 * self.integer(self.tag), "i4")
        for dim, count in enumerate(self.array(4, self.size)):
            for _ in range(count):
                key = dim, self.integer()
                if partitioned:
                    self.parents[key] = self.integer(), self.integer()
                    self.array(self.integer(self.size), "i4")
                self.array(3 if dim == 0 and self.version > 4 else 6, "f8")
                # A minus sign says that the group has the entity reversed.
                self.physical[key] = np.abs(self.array(self.integer(self.size), "i4")).tolist()
                if partitioned:  # One that only divides two partitions has a parent of higher dimension.
                    own = self.physical[key] or self.physical.get(self.parents[key], [])
                    self.physical[key] = own if self.parents[key][0] == dim else []
                if dim:
                    self.array(self.integer(self.size), "i4")

    def _entity_blocks(self) -> Iterator[tuple[int, int, int, int]]:
        """Each block's dimension, entity, type (or whether its nodes are parametric) and length."""
        for _ in range(self.array(4 if self.version > 4 else 2, self.size)[0]):
            dim, tag, code = self.array(3, "i4").tolist()
            yield (*((dim, tag) if self.version > 4 else (tag, dim)), code, self.integer(self.size))

    def _nodes(self) -> Iterator[list[Array]]:
        for dim, _, parametric, count in self._entity_blocks():
            width = 3 + dim * bool(parametric)
            if self.version > 4:
                labels, (_, values) = self.array(count, self.size), self._node_rows(count, 0, width)
            else:
                labels, values = self._node_rows(count, 1, width)
            yield [labels.ravel(), values[:, :3]]

    def _node_rows(self, count: int, n_tags: int, width: int) -> list[Array]:
        self.node_rows.append((self.at, count, n_tags, width))
        tags, values = self.table(count, ("i4", n_tags), ("f8", width))
        return [tags.ravel(), values]

    def _parametric_nodes(self) -> list[Array]:
        """Each node is followed by its entity's dimension and tag, and by its place on a curve or a surface."""
        count = int(self.line())
        if self.byte_order:
            rows = []
            for _ in range(count):
                rows.append(self._node_rows(1, 1, 3))
                self.array(self.array(2, "i4")[0] % 3, "f8")
            return [join(column) for column in zip(*rows, strict=True)]
        text = Lines(self.data, start=self.at, stop=self._end_of("$ParametricNodes"))
        if len(text) != count:
            raise InputError(f"it has {len(text):,} nodes, and says {count:,}")
        points = text.columns(np.arange(count), 1, 4)
        self.node_rows.append(text.starts[text.first[:, None] + np.arange(1, 4)])
        return [text.leading(np.arange(count)), points]

    def node_places(self) -> Ints:
        """(nodes, 3) the byte at which each coordinate starts, once the file has been read."""
        places = []
        for rows in self.node_rows:
            if isinstance(rows, tuple):
                self.at, count, n_tags, width = rows
                rows = self.coordinate_places(count, ("i4", n_tags), 3, ("f8", width - 3))
            places.append(rows)
        return join(places)

    def _elements(self) -> tuple[list[Placed], Sequence[Ints]]:
        """The elements, and the tag, first physical group and entity of each."""
        blocks, tags, groups = [], [], []
        for dim, entity, code, count in self._entity_blocks():
            (rows,) = self.table(count, (self.tag, 1 + node_count(code)))
            blocks.append(block_of(code, rows[:, 1:]))
            tags.append(rows[:, 0])
            groups.append(((self.physical.get((dim, entity)) or [0])[0], entity))
        labels = np.array(groups, np.int64).reshape(-1, 2).T.repeat([len(t) for t in tags], axis=1)
        return in_sequence(blocks), [join(tags), *labels]

    def _old_elements(self) -> tuple[list[Placed], Sequence[Ints]]:
        count = int(self.line())
        end = self._end_of("$Elements")
        widths = np.zeros(max(TYPES) + 2, np.int64)
        widths[list(TYPES)] = [nodes for _, nodes, _ in TYPES.values()]
        if self.byte_order:
            values: Array = self.array((end - self.at) // 4, "i4").astype(np.int32)
            if not 0 <= count <= len(values) or not gmsh_runs(values, widths, found := np.empty((3, count), np.int64)):
                raise truncated(f"its {count:,} elements do")
            firsts, types, n_tags = found
            tags_at = firsts + 1
        else:
            text = Lines(self.data, start=self.at, stop=end)
            if len(text) != count:
                raise InputError(f"it has {len(text):,} lines of elements, and says {count:,}")
            text.require(np.arange(count), 4)
            values, firsts = text.numbers_at(text.starts, whole=True), text.first
            types, n_tags, tags_at = values[firsts + 1], values[firsts + 2], firsts + 3
            text.require(np.arange(count), 3 + n_tags + widths.take(types, mode="clip"))
        sizes = widths.take(types, mode="clip")
        if not sizes.all():
            node_count(int(types[sizes.argmin()]))
        labels = [np.where(n_tags > i, np.abs(values.take(tags_at + i, mode="clip")), 0) for i in range(2)]
        return ragged(values, sizes, block_of, types, tags_at + n_tags), [values[firsts], *labels]

    def _view(self, section: str) -> None:
        strings, reals, integers = (self._tag_lines() for _ in range(3))
        name = strings[0].removeprefix('"').removesuffix('"') if strings else "view"
        (step, width, count), start = map(int, integers[:3]), self.at
        self.at += count * (4 + 8 * width) if self.byte_order and min(count, width) > 0 else 0
        time = float(reals[0]) if reals else 0.0
        self.views.append(_View(section, name, time, step, width, count, start, self._end_of(section)))

    def _tag_lines(self) -> list[str]:
        count = int(self.line())
        lines = list(itertools.islice(iter(self.line, ""), count))
        if len(lines) < count:
            raise truncated("a list of names or tags does")
        return lines
