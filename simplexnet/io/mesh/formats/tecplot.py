"""Tecplot's text format: finite-element and ordered zones, with shared variables and solution times."""

import functools
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Array
from simplexnet._base.errors import InputError
from simplexnet.geometry.elements.table import SHAPES
from simplexnet.io.mesh.connectivity import in_sequence
from simplexnet.io.mesh.formats.vtk import cells as vtk_cells
from simplexnet.io.mesh.pieces import named, welded
from simplexnet.io.mesh.raw import RawMesh, Steps, raw_mesh
from simplexnet.io.text.scan import Lines, contents, syntax_of, truncated
from simplexnet.topology.source import Block

_SYNTAX = syntax_of(spaces=b",")
_RECORD = re.compile(rb"(?i)\n[ \t]*(ZONE|TEXT|GEOMETRY|CUSTOMLABELS|DATASETAUXDATA|VARAUXDATA)\b")
_QUOTED = r'"(?:\\.|[^"\\])*"'
_PARAMETER = re.compile(
    rf"(?:[\s,]|#[^\n]*)*+(AUXDATA\s+[\w.]+|[A-Za-z]\w*)\s*=\s*({_QUOTED}|\([^)]*\)|\[[^]]*\]|[^\s,]+)".encode(), re.I
)
_AXIS = re.compile(r"(?i)(?:coordinate)?([xyz])(?: *[(\[].*)?")
_KINDS = {
    "LINESEG": "line",
    "TRIANGLE": "triangle",
    "QUADRILATERAL": "quad",
    "TETRAHEDRON": "tetra",
    "BRICK": "hexahedron",
}


class _Zone(NamedTuple):
    parameters: dict[str, str]
    start: int  # the bytes of its numbers
    stop: int


def steps(path: Path) -> Steps:
    """The zones of each time, welded where they meet. Each of several is a group."""
    data = b"\n" + contents(path).replace(b"\r", b"\n")
    if data.startswith(b"\n#!TDV"):
        raise InputError("it is binary; have Tecplot save it as text")
    records = list(_RECORD.finditer(data))
    head = data[: next((match.start() for match in records if match[1].upper() == b"ZONE"), len(data))]
    listed = re.search(
        r"(?is)\bVARIABLES\s*=(.*?)(?:\n\s*(?:TITLE|FILETYPE|\w*AUXDATA|TEXT|GEOMETRY)\b|\Z)",
        re.sub(r"\n\s*#.*", "", head.decode(errors="replace")),
    )
    names = [word.strip('"') for word in re.findall(rf"{_QUOTED}|[^\s,]+", listed[1] if listed else "")]
    stops = [*(match.start() for match in records[1:]), len(data)]
    zones = [
        _zone(data, match.end(), stop)
        for match, stop in zip(records, stops, strict=False)
        if match[1].upper() == b"ZONE"
    ]
    if not names or not zones:
        raise InputError("it has no VARIABLES and ZONE, as Tecplot's format must")
    left_out = [f"its {match[1].decode().upper()} records" for match in records if match[1].upper() != b"ZONE"]
    by_time: dict[float, list[int]] = {}
    for i, zone in enumerate(zones):  # A zone of strand 0 is there at every time.
        is_static = zone.parameters.get("STRANDID") == "0" or "SOLUTIONTIME" not in zone.parameters
        by_time.setdefault(np.inf if is_static else float(zone.parameters["SOLUTIONTIME"]), []).append(i)
    always = by_time.pop(np.inf, [])
    times, reader = sorted(by_time), _Reader(data, names, zones)

    def read(step: int) -> RawMesh:
        own = sorted(always + (by_time[times[step]] if times else []))
        meshes = [reader.mesh(i) for i in own]
        if len(own) > 1:
            meshes = [
                named(mesh, zones[i].parameters.get("T") or f"zone_{i + 1}")
                for mesh, i in zip(meshes, own, strict=True)
            ]
        return welded(meshes, partition=False).without(*left_out)

    return Steps(times, read)


def holds(kinds: Collection[str]) -> bool:
    """A zone has elements of one kind."""
    return len(set(kinds)) == 1 and set(kinds) <= set(_KINDS.values())


def _zone(data: bytes, at: int, stop: int) -> _Zone:
    parameters = {}
    while match := _PARAMETER.match(data, at, stop):
        parameters[match[1].decode().upper()], at = match[2].decode(errors="replace").strip('"'), match.end()
    return _Zone(parameters, at, stop)


def _variables(text: str) -> list[int]:
    """The columns, counted from 0, in a list such as 1,3-5."""
    spans = [(int(first), int(last or first)) for first, last in re.findall(r"(\d+)(?:\s*-\s*(\d+))?", text)]
    return [i for first, last in spans for i in range(first - 1, min(last, 1 << 16))]


class _Reader:
    def __init__(self, data: bytes, names: list[str], zones: list[_Zone]) -> None:
        self.data, self.names, self.zones = data, names, zones
        self.sources: list[dict[int, int]] = []  # for each zone, the one that stores each variable that it shares
        for index in range(len(zones)):
            self.sources.append({i: self.sources[zone].get(i, zone) for i, zone in self._shared(index).items()})

    def mesh(self, index: int) -> RawMesh:
        parameters, stored = self.zones[index].parameters, functools.cache(self._own)
        columns, on_cells, nodes = self._own(index)
        for column, source in self.sources[index].items():
            theirs, centred, _ = stored(source)
            columns |= {name: theirs[name] for name in self.names[column : column + 1] if name in theirs}
            on_cells |= centred & set(self.names[column : column + 1])
        if "CONNECTIVITYSHAREZONE" in parameters:
            nodes = stored(int(parameters["CONNECTIVITYSHAREZONE"]) - 1)[2]
        axes = {match[1].lower(): name for name in reversed(columns) if (match := _AXIS.fullmatch(name))}
        if "".join(sorted(axes)) not in ("x", "xy", "xyz"):
            raise InputError(f"its variables {', '.join(self.names[:8])} do not name the coordinates X, Y and Z")
        points = np.column_stack([columns.pop(axes[axis]) for axis in sorted(axes)])
        if nodes is None:
            elements = vtk_cells.grid_cells(np.array([int(parameters.get(axis, 1)) for axis in "IJK"]), len(points))
        else:
            elements = in_sequence([nodes])
        cell_data = {name: columns.pop(name) for name in list(columns) if name in on_cells}
        return raw_mesh(points, elements, columns, cell_data)

    def _shared(self, index: int) -> dict[int, int]:
        """The zone from which each of some variables is taken."""
        parameters = self.zones[index].parameters
        shared = dict.fromkeys(_variables(parameters.get("D", "")), index - 1)
        for columns, zone in re.findall(r"\[([^]]*)\](?:\s*=\s*(\d+))?", parameters.get("VARSHARELIST", "")):
            shared |= dict.fromkeys(_variables(columns), int(zone or index) - 1)
        if any(not 0 <= zone < index for zone in shared.values()) or "FECONNECT" in parameters.get("D", "").upper():
            raise InputError(f"its zone {index + 1} shares data in a way that is not supported")
        return shared

    def _own(self, index: int) -> tuple[dict[str, Array], set[str], Block | None]:
        """The variables that a zone stores, those of them that are on cells, and its elements."""
        given, start, stop = self.zones[index]
        shape = given.get("ET", given.get("ZONETYPE", "ORDERED")).upper().removeprefix("FE")
        if shape not in (*_KINDS, "ORDERED") or int(given.get("FACENEIGHBORCONNECTIONS", 0)) or "NV" in given:
            raise InputError(f"its zone {index + 1}, of type {shape[:40]}, is laid out in a way that is not supported")
        counts = [int(given.get(axis, 1)) for axis in "IJK"]
        n_points, n_cells = counts[0] * counts[1] * counts[2], int(np.prod([max(count - 1, 1) for count in counts]))
        if shape != "ORDERED":
            n_points = int(given.get("NODES", given.get("N", counts[0])))
            n_cells = int(given.get("ELEMENTS", given.get("E", counts[1])))
        absent = {*self._shared(index), *_variables(given.get("PASSIVEVARLIST", ""))}
        centred = _variables(
            " ".join(re.findall(r"(?i)(\[[^]]*\]|\d+)\s*=\s*CELLCENTERED", given.get("VARLOCATION", "")))
        )
        sizes = {name: n_cells if i in centred else n_points for i, name in enumerate(self.names) if i not in absent}
        width = 0 if shape == "ORDERED" or "CONNECTIVITYSHAREZONE" in given else SHAPES[_KINDS[shape]].corners or 0
        values, total = _numbers(self.data[start:stop]), sum(sizes.values())
        if len(values) != total + width * n_cells:
            if len(values) < total + width * n_cells and stop == len(self.data):
                raise truncated(f"its zone {index + 1} does")
            raise InputError(f"its zone {index + 1} has {len(values):,} numbers, and needs {total + width * n_cells:,}")
        # The old keyword F means points by default, and the new one blocks.
        is_new = centred or given.keys() & {"ZONETYPE", "NODES", "ELEMENTS"}
        if given.get("DATAPACKING", given.get("F", "BLOCK" if is_new else "POINT")).upper().endswith("POINT"):
            columns = list(values[:total].reshape(n_points, -1).T)
        else:
            columns = np.split(values[:total], np.cumsum(list(sizes.values()))[:-1])
        block = Block(_KINDS[shape], values[total:].astype(np.int64).reshape(-1, width) - 1) if width else None
        return dict(zip(sizes, columns, strict=False)), {self.names[i] for i in centred}, block


def _numbers(span: bytes) -> Array:
    """The numbers in a text, where 3*0.5 stands for three of them."""
    if b"*" in span:
        if sum(map(int, re.findall(rb"(\d+)\*", span))) > vtk_cells.MAX_GRID_POINTS:
            raise InputError(f"it repeats more than {vtk_cells.MAX_GRID_POINTS:,} numbers")
        span = re.sub(rb"(\d+)\*([^\s,]+)", lambda match: (match[2] + b" ") * int(match[1]), span)
    text = Lines(span, _SYNTAX)
    return text.numbers_at(text.starts, whole=False)
