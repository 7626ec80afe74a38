"""XDMF 2 and 3, with heavy data in HDF5, in the XML itself or in binary files."""

import copy
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from simplexnet._base.arrays import in_space
from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.errors import InputError
from simplexnet._base.files import reading
from simplexnet.geometry.elements.table import SHAPES, element
from simplexnet.io.mesh.connectivity import chain, in_sequence, ragged, sized
from simplexnet.io.mesh.formats.xdmf.document import MAX_DEPTH, Document, Unsupported, is_include, type_of
from simplexnet.io.mesh.formats.xdmf.writer import LISTS, SYMMETRIC, TYPES, Heavy, write_tree
from simplexnet.io.mesh.groups import rows_by_value
from simplexnet.io.mesh.pieces import merged, named, welded
from simplexnet.io.mesh.raw import (
    NO_ROWS,
    Edited,
    Fields,
    Members,
    Mover,
    Placed,
    RawMesh,
    Steps,
    raw_mesh,
    top_dimension,
)
from simplexnet.io.text.scan import record_starts, text_numbers
from simplexnet.maps.normals import is_normals
from simplexnet.topology.source import Block

_KINDS = {code: kind for kind, (code, _) in TYPES.items()}
_LISTS = {"polyvertex": 1, "polyline": 2, "polygon": 3}
_SHAPES = {"edg": "line", "tri": "triangle", "qua": "quad", "tet": "tetra", "pyr": "pyramid", "wed": "wedge"}
_SHAPES |= {"hex": "hexahedron"}

_Timeline = dict[float | None, list[Element]]  # the grids at each time; under None, those that are always there


def steps(path: Path) -> Steps:
    """The grids at each time. Those with the same cells are one mesh, and others are welded where they meet."""
    document = Document(path)
    timelines = [line for domain in document.children(document.root, "Domain") for line in _timelines(document, domain)]
    times = sorted({time for line in timelines for time in line if time is not None})
    own_times = [np.array(sorted(time for time in line if time is not None)) for line in timelines]
    for file in {document.heavy_file(item) for item in document.root.iter("DataItem") if not item.get("Reference")}:
        reading(file or path)
    # A grid that is there for the steps to take their cells from is no further part of any of them.
    lent = {
        _part(document, grid, "Topology")
        for line in timelines
        for t, grids in line.items()
        if t is not None
        for grid in grids
    }

    def read(step: int) -> RawMesh:
        grids: list[Element] = []
        spares: list[Element] = []
        for line, own in zip(timelines, own_times, strict=True):
            if len(own):  # One that lacks this time is as it last was.
                at = own[max(int(np.searchsorted(own, times[step], "right")) - 1, 0)]
                (grids if at == times[step] else spares).extend(line[at])
            for grid in line.get(None, ()):
                if _part(document, grid, "Topology") not in lent:
                    grids.append(grid)
                elif any(True for _ in document.children(grid, "Attribute")):
                    spares.append(grid)
        return _joined(document, grids, spares)

    return Steps(times, read)


def rewrite(source: Path, motion: Mover) -> Edited | None:
    """The file with every step's geometry moved and all its arrays in one HDF5 file, unless it has normals."""
    document = Document(source)
    if any(is_normals(field.get("Name", ""), np.empty((0, 3))) for field in document.root.iter("Attribute")):
        return None

    def write_copy(path: Path) -> None:
        done: dict[tuple[object, ...], Element] = {}

        def copied(old: Element, heavy: Heavy, depth: int) -> Element:
            if depth > MAX_DEPTH:
                raise InputError("its inclusions or references lead in a circle")
            new = Element(old.tag, old.attrib)
            items = [old] if old.tag == "DataItem" else list(document.children(old, "DataItem"))
            key = (old.tag, *((document.heavy_file(item), item.text, *item.items(), *item) for item in items))
            if old.tag in ("Geometry", "DataItem") and key in done:
                return copy.deepcopy(done[key])
            if old.tag == "Geometry":
                moved = motion.moved(in_space(points := _points(document, old).astype(np.float64)))
                moved = moved[:, : 3 if moved[:, 2].any() else max(points.shape[1], 2)]
                new.attrib.pop("Type", None)
                new.set("GeometryType", "XYZ"[: moved.shape[1]])
                new.append(Element("DataItem"))
                heavy.store(new[0], moved)
            elif old.tag == "DataItem" and document.heavy_file(old):
                heavy.store(new, document.array(old))
            else:
                new.text = old.text
                for child in old:  # What the file includes of itself is still there in the copy.
                    stays = is_include(child) and not child.get("href") and document.is_own(child)
                    new.extend(
                        [copy.copy(child)]
                        if stays
                        else (copied(own, heavy, depth + 1) for own in document.followed(child))
                    )
            return done.setdefault(key, new) if old.tag in ("Geometry", "DataItem") else new

        with Heavy(path) as heavy:
            write_tree(copied(document.root, heavy, 0), path)

    return Edited(write_copy)


def _timelines(document: Document, parent: Element, depth: int = 0) -> Iterator[_Timeline]:
    """Each temporal collection under an element, and each grid that is in none."""
    if depth > MAX_DEPTH:
        raise InputError("its grids include themselves")
    for grid in document.children(parent, "Grid"):
        members = list(document.children(grid, "Grid"))
        if grid.get("CollectionType", "").lower() == "temporal":
            line: _Timeline = {}
            listed = _times(document, grid, len(members))
            for i, member in enumerate(members):
                leaves = _leaves(document, member, depth)
                stated = [time for own in (member, *leaves[:1]) for time in _times(document, own, 1)]
                time = listed[i] if len(listed) == len(members) else stated[0] if stated else float(i)
                while time in line:  # A step that was written twice is still two.
                    time = float(np.nextafter(time, np.inf))
                line[time] = leaves
            yield line
        elif members:
            yield from _timelines(document, grid, depth + 1)
        else:
            yield {next(iter(_times(document, grid, 1)), None): [grid]}


def _leaves(document: Document, grid: Element, depth: int) -> list[Element]:
    inner = [own for line in _timelines(document, grid, depth + 1) for grids in line.values() for own in grids]
    return inner or [grid]


def _times(document: Document, grid: Element, count: int) -> list[float]:
    for time in document.children(grid, "Time"):
        items = document.arrays(time)
        values = items[0].ravel() if items else text_numbers(time.get("Value"), whole=False)
        values = values[0] + values[1] * np.arange(count) if type_of(time) == "hyperslab" else values
        return values.astype(float).tolist()
    return []


def _part(document: Document, grid: Element, tag: str) -> Element:
    """A grid's own Geometry or Topology, or else the file's only one."""
    part = next(document.children(grid, tag), None)
    if part is None and len(others := document.root.findall(f".//{tag}")) == 1:
        part = others[0]
    if part is None or not len(part):
        raise InputError(f"it has no {tag} with a DataItem; structured grids are not supported")
    return part


def _joined(document: Document, grids: list[Element], spares: list[Element]) -> RawMesh:
    """One mesh from some grids. The `spares` only add their fields to a mesh with the same cells."""
    meshes: list[tuple[str, RawMesh]] = []
    for grid in grids + spares:
        mesh = _grid(document, grid)
        same = next((i for i, (_, other) in enumerate(meshes) if _same_cells(mesh, other)), None)
        if same is not None:
            name, other = meshes[same]
            first, last = (mesh, other) if grid in spares else (other, mesh)
            both = other._replace(
                point_data=first.point_data | last.point_data, cell_data=first.cell_data | last.cell_data
            )
            meshes[same] = name, both._replace(groups={**other.groups, **mesh.groups}).without(*mesh.left_out)
        elif grid not in spares:
            meshes.append((grid.get("Name", ""), mesh))
        else:
            name, first = meshes[0]
            meshes[0] = name, first.without(f"the grid {grid.get('Name', '')!r}, which is not of this time step")
    if len(meshes) < 2:
        return merged([mesh for _, mesh in meshes])
    meshes.sort(key=lambda pair: (-top_dimension(pair[1].blocks), -pair[1].n_elements))
    if all(np.array_equal(mesh.points, meshes[0][1].points) for _, mesh in meshes[1:]):
        mesh = merged([meshes[0][1], *(_as_tags(*pair) for pair in meshes[1:])], shared_points=True)
        return mesh._replace(implied=True)
    return welded([named(mesh, name) if name else mesh for name, mesh in meshes], partition=False)


def _as_tags(name: str, mesh: RawMesh) -> RawMesh:
    """A grid on another's points, as FEniCS writes its mesh tags: a group for each value of each field."""
    tags = {own: field for own, field in mesh.cell_data.items() if field.ndim == 1 and field.dtype.kind in "iu"}
    groups = {
        f"{own}_{value}": Members(rows, None, value)
        for own, f in tags.items()
        for value, rows in rows_by_value(f).items()
    }
    others = {own: field for own, field in mesh.cell_data.items() if own not in tags}
    return mesh._replace(groups=groups, cell_data=others) if tags else named(mesh, name or "grid")


def _same_cells(a: RawMesh, b: RawMesh) -> bool:
    arrays = [[mesh.points, *(block.nodes for block in mesh.blocks)] for mesh in (a, b)]
    return len(a.blocks) == len(b.blocks) and all(map(np.array_equal, *arrays))


def _points(document: Document, geometry: Element) -> Floats:
    layout, arrays = type_of(geometry, "xyz"), document.arrays(geometry)
    if layout not in ("xyz", "xy", "x_y_z", "x_y"):
        raise InputError(f"its geometry of type {layout.upper()} is not supported")
    return np.column_stack([a.ravel() for a in arrays]) if "_" in layout else arrays[0].reshape(-1, len(layout))


def _grid(document: Document, grid: Element) -> RawMesh:
    points = _points(document, _part(document, grid, "Geometry"))
    elements = _elements(document, _part(document, grid, "Topology"))
    fields: dict[str, Fields] = {"node": {}, "cell": {}}
    left_out = [f"the information {own.get('Name', '')!r}" for own in document.children(grid, "Information")]
    for attribute in document.children(grid, "Attribute"):
        name, centre = attribute.get("Name", ""), attribute.get("Center", "Node").lower()
        try:
            arrays = document.arrays(attribute)
            if attribute.get("ItemType") == "FiniteElementFunction":
                centre, arrays = _finite_element_function(attribute, arrays, elements, len(points))
            if centre not in fields or len(arrays) != 1:
                raise Unsupported
        except Unsupported:
            left_out.append(f"the field {name!r}")
            continue
        width = {"vector": points.shape[1], "tensor6": 6, "tensor": 9}.get(type_of(attribute), 1)
        (values,) = arrays
        if centre == "node" and values.ndim > 1 and len(values) == 1 < len(points) == values.shape[1]:
            values = values[0]
        values = values.reshape(-1, width) if values.ndim == 1 else values
        fields[centre][name] = values.reshape(len(values), 6)[:, np.argsort(SYMMETRIC)] if width == 6 else values
    groups = {}
    for own in document.children(grid, "Set"):
        name, numbers = own.get("Name", "set"), [array.ravel() for array in document.arrays(own)]
        if type_of(own) in fields and len(numbers) == 1:
            groups[name] = Members(*((NO_ROWS, numbers[0]) if type_of(own) == "node" else (numbers[0], None)))
        if name not in groups or own.find("Attribute") is not None:
            left_out.append(f"the {'fields of the ' * (name in groups)}set {name!r}")
    return raw_mesh(points, elements, fields["node"], fields["cell"], left_out, groups)


def _finite_element_function(
    attribute: Element, arrays: list[Array], elements: list[Placed], n: int
) -> tuple[str, list[Array]]:
    """A linear or constant checkpoint of FEniCS, which lists each cell's unknowns, component by component."""
    family, degree = attribute.get("ElementFamily"), attribute.get("ElementDegree")
    kinds = [block.kind for block, _ in elements]
    if (family, degree) not in (("CG", "1"), ("DG", "0")) or kinds not in (["line"], ["triangle"], ["tetra"]):
        raise Unsupported
    cells = elements[0][0].nodes
    values = arrays[1].ravel()[arrays[0].astype(np.int64).ravel()]
    values = values.reshape(len(cells), -1, cells.shape[1] if family == "CG" else 1)
    if family == "DG":
        return "cell", [values[..., 0]]
    field = np.full((n, values.shape[1]), np.nan)
    field[cells] = values.mT
    return "node", [field]


def _elements(document: Document, topology: Element) -> list[Placed]:
    name, stored = type_of(topology), document.array(next(document.children(topology, "DataItem")))
    nodes = stored.astype(np.int64).ravel()
    if name == "mixed":
        return _mixed(nodes)
    nodes -= int(topology.get("BaseOffset", 0))
    if "Order" in topology.attrib:
        raise InputError("its topology has a node order of its own, which is not supported")
    if name in _LISTS:
        width = int(topology.get("NodesPerElement", stored.shape[1] if stored.ndim == 2 else _LISTS[name]))
        return ragged(nodes, np.full(len(nodes) // width, width), lambda _, rows: _block(_LISTS[name], rows))
    shape, digits = _SHAPES.get(name[:3], ""), re.findall(r"\d+", name)
    block = sized(shape, nodes.reshape(-1, int(digits[0]) if digits else SHAPES[shape].corners or 0)) if shape else None
    if block is None or block.kind not in TYPES:
        raise InputError(f"its topology of type {name[:40]!r} is not supported")
    return in_sequence([block])


def _mixed(values: Ints) -> list[Placed]:
    """Elements stored as a type, for some types a length, and then nodes."""
    widths = np.full(max(_KINDS) + 2, -1)
    widths[list(_KINDS)] = [0 if code in LISTS else len(element(kind).nodes) for code, kind in _KINDS.items()]
    fixed = widths.take(values, mode="clip")
    skip, sizes = 1 + (fixed == 0), np.where(fixed == 0, np.roll(values, -1), fixed)
    heads = record_starts(skip + sizes)
    if (end := (heads + skip[heads] + sizes[heads]).max(initial=0)) < len(values):
        if values[end] not in _KINDS:
            raise InputError(f"XDMF's element type {values[end]} is not supported")
        raise InputError("the last element of its mixed topology lacks some nodes")
    return ragged(values, sizes[heads], _block, values[heads], heads + skip[heads])


def _block(code: int, nodes: Ints) -> Block:
    if code in (1, 2):
        return chain(nodes, code)
    return Block(_KINDS[code] if code != 3 or nodes.shape[1] > 3 else sized("polygon", nodes).kind, nodes)
