"""XDMF 2 and 3, with heavy data in HDF5, in the XML itself or in binary files."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from simplexnet._base.checks import Array, Ints
from simplexnet._base.errors import InputError
from simplexnet._base.files import reading, same_file
from simplexnet.geometry.elements.table import SHAPES
from simplexnet.io.mesh.raw import Fields, Placed, RawMesh, chain, in_sequence, merged, ragged, raw_mesh, sized
from simplexnet.io.text.scan import contents, record_starts, text_numbers, truncated
from simplexnet.topology.source import Block

# By its code in a mixed topology: each element's shape and number of nodes, or 0 if the file gives that.
_TYPES = {1: ("vertex", 0), 2: ("line", 0), 3: ("polygon", 0), 4: ("triangle", 3), 5: ("quad", 4)}
_TYPES |= {6: ("tetra", 4), 7: ("pyramid", 5), 8: ("wedge", 6), 9: ("hexahedron", 8), 34: ("line", 3)}
_TYPES |= {35: ("quad", 9), 36: ("triangle", 6), 37: ("quad", 8), 38: ("tetra", 10), 39: ("pyramid", 13)}
_TYPES |= {40: ("wedge", 15), 41: ("wedge", 18), 48: ("hexahedron", 20), 49: ("hexahedron", 24)}
_TYPES |= {50: ("hexahedron", 27)}
_LISTS = {"polyvertex": 1, "polyline": 2, "polygon": 3}
_SHAPES = {"edg": "line", "tri": "triangle", "qua": "quad", "tet": "tetra", "pyr": "pyramid", "wed": "wedge"}
_SHAPES |= {"hex": "hexahedron"}


def read(path: Path) -> RawMesh:
    """The grids of a file side by side, each at its last time step."""
    file = _File(path)
    meshes: list[RawMesh] = []
    for grid in _leaves(file.root.find("Domain")):
        mesh = file.grid(grid)
        if same := next((other for other in meshes if _same_cells(mesh, other)), None):
            same.point_data.update(mesh.point_data)
            same.cell_data.update(mesh.cell_data)
        elif meshes and grid.find("Geometry") is None:  # Tags on some of the first grid's entities.
            meshes[0] = meshes[0]._replace(left_out=(*meshes[0].left_out, *mesh.cell_data))
        else:
            meshes.append(mesh)
    steps = any(len(g.findall("Grid")) > 1 for g in file.root.iter("Grid") if g.get("CollectionType") == "Temporal")
    mesh = merged(meshes)
    return mesh._replace(left_out=mesh.left_out + ("the other time steps",) * steps)


def own_side_files(path: Path) -> list[Path]:
    """The HDF5 file of the same name, if `path` refers to every array in it."""
    import h5py

    heavy, arrays = path.with_suffix(".h5"), set()
    try:
        texts = [(item.text or "").strip().rpartition(":") for item in ElementTree.parse(path).iter("DataItem")]
        with h5py.File(heavy, "r") as file:
            file.visititems(lambda name, item: arrays.add(name) if isinstance(item, h5py.Dataset) else None)
    except (OSError, ElementTree.ParseError):
        return []
    used = {array.strip("/") for name, _, array in texts if name and same_file(path.parent / name, heavy)}
    return [heavy] if used and arrays <= used else []


def _leaves(parent: Element | None) -> Iterator[Element]:
    grids = [] if parent is None else parent.findall("Grid")
    if parent is not None and parent.get("CollectionType", "").lower() == "temporal":
        grids = grids[-1:]
    for grid in grids:
        yield from _leaves(grid) if grid.find("Grid") is not None else [grid]


def _same_cells(a: RawMesh, b: RawMesh) -> bool:
    arrays = [[mesh.points, *(block.nodes for block in mesh.blocks)] for mesh in (a, b)]
    return len(a.blocks) == len(b.blocks) and all(map(np.array_equal, *arrays))


def _type_of(element: Element, default: str = "") -> str:
    return element.get(f"{element.tag}Type", element.get("Type", default)).lower()


class _File:
    def __init__(self, path: Path) -> None:
        self.folder = path.parent
        self.root = ElementTree.fromstring(contents(path))
        if self.root.tag != "Xdmf":
            raise InputError(f"it holds {self.root.tag}, not Xdmf")

    def grid(self, grid: Element) -> RawMesh:
        geometry, topology = self._part(grid, "Geometry"), self._part(grid, "Topology")
        layout, arrays = _type_of(geometry, "xyz"), [self._array(item) for item in geometry.findall("DataItem")]
        if layout not in ("xyz", "xy", "x_y_z", "x_y"):
            raise InputError(f"its geometry of type {layout.upper()} is not supported")
        points = np.column_stack([a.ravel() for a in arrays]) if "_" in layout else arrays[0].reshape(-1, len(layout))
        fields: dict[str, Fields] = {"node": {}, "cell": {}}
        left_out = []
        for attribute in grid.findall("Attribute"):
            name, centre, items = (
                attribute.get("Name", ""),
                attribute.get("Center", "Node").lower(),
                attribute.findall("DataItem"),
            )
            if centre in fields and len(items) == 1 and items[0].get("ItemType", "Uniform") == "Uniform":
                values = self._array(items[0])
                flat_vectors = values.ndim == 1 and _type_of(attribute) == "vector"
                fields[centre][name] = values.reshape(-1, points.shape[1]) if flat_vectors else values
            else:
                left_out.append(name)
        return raw_mesh(points, self._elements(topology), fields["node"], fields["cell"], left_out)

    def _part(self, grid: Element, tag: str) -> Element:
        """A grid's own part. One that includes another's, as time steps do, gets the file's first."""
        for part in grid.find(tag), self.root.find(f".//{tag}"):
            if part is not None and len(part := self._followed(part)):
                return part
        raise InputError(f"it has no {tag} with a DataItem; structured grids are not supported")

    def _followed(self, element: Element) -> Element:
        if (reference := element.get("Reference")) is None:
            return element
        xpath = ((element.text or "") if reference == "XML" else reference).strip()
        if (target := self.root.find("." + xpath.removeprefix("/Xdmf"))) is None:
            raise InputError(f"its reference {xpath[:80]!r} leads nowhere")
        return target

    def _elements(self, topology: Element) -> list[Placed]:
        name, stored = _type_of(topology), self._array(topology.findall("DataItem")[0])
        nodes = stored.astype(np.int64).ravel()
        if name == "mixed":
            return _mixed(nodes)
        nodes -= int(topology.get("BaseOffset", 0))
        if name in _LISTS:
            width = int(topology.get("NodesPerElement", stored.shape[1] if stored.ndim == 2 else _LISTS[name]))
            return ragged(nodes, np.full(len(nodes) // width, width), lambda _, rows: _block(_LISTS[name], rows))
        if name[:3] not in _SHAPES:
            raise InputError(f"its topology of type {name[:40]!r} is not supported")
        shape, digits = _SHAPES[name[:3]], re.findall(r"\d+", name)
        return in_sequence([sized(shape, nodes.reshape(-1, int(digits[0]) if digits else SHAPES[shape].corners or 0))])

    def _array(self, item: Element) -> Array:
        item = self._followed(item)
        if (kind := item.get("ItemType", "Uniform")) != "Uniform":
            raise InputError(f"its DataItem of type {kind} is not supported")
        text, storage = (item.text or "").strip(), item.get("Format", "XML").upper()
        if storage.startswith("HDF"):
            import h5py

            name, _, dataset = text.rpartition(":")
            if not (self.folder / name).is_file():
                raise InputError(f"its data file {name} is missing")
            with h5py.File(reading(self.folder / name), "r") as heavy:
                return heavy[dataset][()]
        number = item.get("NumberType", item.get("DataType", "Float")).lower()
        shape = [int(length) for length in item.attrib["Dimensions"].split()]
        if storage == "XML":
            return text_numbers(text, whole=number != "float").reshape(shape)
        code = {"float": "f", "int": "i", "char": "i"}.get(number, "u")
        size = "1" if number.endswith("char") else item.get("Precision", "4")
        dtype = (">" if item.get("Endian") == "Big" else "<") + code + size
        data = contents(self.folder / text, text=False)
        return np.frombuffer(data, dtype, int(np.prod(shape)), int(item.get("Seek", 0))).reshape(shape)


def _mixed(values: Ints) -> list[Placed]:
    """Elements stored as a type, for some types a length, and then nodes."""
    widths = np.full(max(_TYPES) + 2, -1)
    widths[list(_TYPES)] = [nodes for _, nodes in _TYPES.values()]
    fixed = widths.take(values, mode="clip")
    skip, sizes = 1 + (fixed == 0), np.where(fixed == 0, np.roll(values, -1), fixed)
    heads = record_starts(skip + sizes)
    if (end := (heads + skip[heads] + sizes[heads]).max(initial=0)) < len(values):
        if values[end] not in _TYPES:
            raise InputError(f"XDMF's element type {values[end]} is not supported")
        raise truncated("its mixed topology does")
    return ragged(values, sizes[heads], _block, values[heads], heads + skip[heads])


def _block(code: int, nodes: Ints) -> Block:
    return chain(nodes, code) if code in (1, 2) else sized(_TYPES[code][0], nodes)
