"""Stanford PLY."""

import itertools
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np

from simplexnet._base.arrays import in_space
from simplexnet._base.checks import Array, Floats
from simplexnet._base.errors import InputError
from simplexnet.io.mesh.connectivity import after, chains, ragged
from simplexnet.io.mesh.fields import COLOR, NORMALS, as_columns, narrowed
from simplexnet.io.mesh.formats.ply.elements import Element, Ply, read_ply, write_ply
from simplexnet.io.mesh.raw import Edited, Fields, Mover, Placed, RawMesh, count_of, padded, raw_mesh, rows_of
from simplexnet.io.text.cursor import Column
from simplexnet.maps.normals import turned_normals
from simplexnet.topology.source import Block

_AXES = ("x", "y", "z")
_ENDS = ("vertex1", "vertex2")
_INDICES = ("vertex_indices", "vertex_index")
# Any other field with several columns is stored as name_0, name_1, ...
_GROUPS = {NORMALS: ("nx", "ny", "nz"), COLOR: ("red", "green", "blue", "alpha")}


def read(path: Path) -> RawMesh:
    """Faces, triangle strips and edges. Scalar properties become fields."""
    elements, comments = read_ply(path)
    points = _points(elements)
    face, edge = elements.get("face", {}), elements.get("edge", {})
    placed: list[Placed] = []
    cell_data: Fields = {}
    if face:
        values, sizes = _indices(face)
        placed, cell_data = ragged(values, sizes), _fields(face)
    if strips := elements.get("tristrips"):
        placed += after(placed, _strips(*_indices(strips)))
    if all(end in edge for end in _ENDS):
        ends = _whole(np.column_stack([edge[end].values for end in _ENDS]))
        cell_data = cell_data if placed else _fields(edge, _ENDS)
        placed += after(placed, [(Block("line", ends), np.arange(len(ends)))])
    cell_data = padded(cell_data, count_of(placed))
    left_out = [name for element in elements.values() for name, c in element.items() if c.sizes is not None]
    left_out = ["texture coordinates" if name == "texcoord" else name for name in left_out if name not in _INDICES]
    used = ("vertex", "face", "tristrips", *["edge"] * all(end in edge for end in _ENDS))
    left_out += [f"its elements called {name!r}" for name in elements if name not in used]
    left_out += ["the fields on edges"] * (bool(face) and "edge" in used and len(edge) > len(_ENDS))
    left_out += ["textures"] * bool(_textures(comments))
    return raw_mesh(points, placed, _fields(elements["vertex"], _AXES), cell_data, left_out)._replace(polygons=True)


def write(mesh: RawMesh, path: Path) -> None:
    """Write binary, with coordinates in float32 only if that loses nothing."""
    elements = {"vertex": _coordinates(mesh.points) | _properties(mesh.point_data)}
    for name, kinds in ("face", ("triangle", "quad", "polygon")), ("edge", ("line",)):
        if any(chosen := [block.kind in kinds for block in mesh.blocks]):
            part = mesh if all(chosen) else mesh.only(mesh.each(chosen, bool))
            nodes, sizes = part.end_to_end([block.nodes for block in part.blocks])
            own = {_INDICES[0]: Column(nodes, sizes)}
            if name == "edge":
                own = {end: Column(nodes[i::2]) for i, end in enumerate(_ENDS)}
            properties = _properties(rows_of(part.cell_data, part.order))
            elements[name] = own | {label: column for label, column in properties.items() if label not in own}
    write_ply(Ply(elements, []), path)


def rewrite(source: Path, motion: Mover) -> Edited:
    """The file with its vertices and normals moved."""
    ply = read_ply(source)
    points, vertex, face = _points(ply.elements), ply.elements["vertex"], ply.elements.get("face", {})
    vertex |= _coordinates(motion.moved(points))
    for element in vertex, face:
        if all(axis in element for axis in _GROUPS[NORMALS]):
            jacobians = motion.jacobians(points)
            if element is face:
                corners, sizes = _indices(face)
                jacobians = np.add.reduceat(jacobians[corners], np.cumsum(sizes) - sizes)
            normals = np.column_stack([element[axis].values for axis in _GROUPS[NORMALS]])
            turned = turned_normals(normals, jacobians).astype(np.result_type(normals, np.float32))
            element |= dict(zip(_GROUPS[NORMALS], map(Column, turned.T), strict=True))
    return Edited(lambda path: write_ply(ply, path), _textures(ply.comments))


def _textures(comments: list[str]) -> list[str]:
    named = [line.split(maxsplit=2) for line in comments]
    return [words[2] for words in named if len(words) == 3 and words[1].lower() == "texturefile"]


def _points(elements: dict[str, Element]) -> Floats:
    vertex = elements.get("vertex", {})
    if "x" not in vertex or "y" not in vertex:
        raise InputError("it has no vertices with properties x and y")
    with np.errstate(invalid="ignore"):
        return in_space(np.stack([vertex[a].values for a in _AXES if a in vertex], axis=1, dtype=np.float64))


def _coordinates(points: Floats) -> Element:
    return dict(zip(_AXES, map(Column, narrowed(points, np.float32, np.float64).T), strict=True))


def _whole(indices: Array) -> Array:
    if indices.dtype.kind == "f" and (indices := narrowed(indices, np.int64, np.float64)).dtype.kind == "f":
        raise InputError("a vertex index is not a whole number")
    return indices


def _indices(element: Element) -> tuple[Array, Array]:
    for name in _INDICES:
        if name in element and (sizes := element[name].sizes) is not None:
            return _whole(element[name].values), sizes
    raise InputError("its faces have no list called vertex_indices")


def _strips(values: Array, sizes: Array) -> list[Placed]:
    """Triangles from lists in which -1 starts a new strip."""
    values = np.insert(values, np.cumsum(sizes), -1)
    lengths = np.diff(np.flatnonzero(values < 0), prepend=-1) - 1
    return chains(values[values >= 0], lengths, 3)


def _fields(element: Element, skip: tuple[str, ...] = ()) -> Fields:
    columns = {name: c.values for name, c in element.items() if c.sizes is None and name not in skip}
    groups = {name: [c for c in labels if c in columns] for name, labels in _GROUPS.items()}
    groups = {name: labels for name, labels in groups.items() if len(labels) >= 3}
    for stem in [name[:-2] for name in columns if name.endswith("_0") and name[:-1] + "1" in columns]:
        if stem not in columns and stem not in groups:
            labels = (f"{stem}_{i}" for i in itertools.count())
            groups[stem] = list(itertools.takewhile(columns.__contains__, labels))
    grouped = {name: np.column_stack([columns.pop(c) for c in labels]) for name, labels in groups.items()}
    return {unquote(name): field for name, field in (grouped | columns).items()}


def _properties(fields: Fields) -> Element:
    properties: Element = {}
    for name, field in fields.items():
        columns, stem = as_columns(field).T, quote(name, safe=":")
        labels = [f"{stem}_{i}" for i in range(len(columns))] if len(columns) > 1 else [stem]
        if 3 <= len(columns) <= len(_GROUPS.get(name, ())):
            labels = list(_GROUPS[name])
        properties |= {label: Column(c) for label, c in zip(labels, columns, strict=False) if label not in _AXES}
    return properties
