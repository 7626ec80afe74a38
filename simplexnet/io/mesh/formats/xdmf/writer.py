"""Write XDMF 3, with its arrays in an HDF5 file of the same name."""

from collections.abc import Collection
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from simplexnet._base.checks import Array
from simplexnet._base.files import same_file
from simplexnet.io.mesh.fields import as_columns
from simplexnet.io.mesh.raw import RawMesh, rows_of

# For each kind, its code in a mixed topology and its name as a topology of its own.
TYPES = {
    "vertex": (1, "Polyvertex"),
    "line": (2, "Polyline"),
    "polygon": (3, "Polygon"),
    "triangle": (4, "Triangle"),
    "quad": (5, "Quadrilateral"),
    "tetra": (6, "Tetrahedron"),
    "pyramid": (7, "Pyramid"),
    "wedge": (8, "Wedge"),
    "hexahedron": (9, "Hexahedron"),
    "line3": (34, "Edge_3"),
    "quad9": (35, "Quadrilateral_9"),
    "triangle6": (36, "Triangle_6"),
    "quad8": (37, "Quadrilateral_8"),
    "tetra10": (38, "Tetrahedron_10"),
    "pyramid13": (39, "Pyramid_13"),
    "wedge15": (40, "Wedge_15"),
    "wedge18": (41, "Wedge_18"),
    "hexahedron20": (48, "Hexahedron_20"),
    "hexahedron24": (49, "Hexahedron_24"),
    "hexahedron27": (50, "Hexahedron_27"),
}
LISTS = (1, 2, 3)  # the types whose elements give their own number of nodes
# XDMF has a symmetric tensor as xx xy xz yy yz zz. These are their columns in VTK's xx yy zz xy yz xz.
SYMMETRIC = [0, 3, 5, 1, 4, 2]
_ATTRIBUTES = {1: "Scalar", 2: "Vector", 3: "Vector", 6: "Tensor6", 9: "Tensor"}


def holds(kinds: Collection[str]) -> bool:
    """Whether XDMF has a topology for each."""
    return all(kind in TYPES for kind in kinds)


def write(mesh: RawMesh, path: Path) -> None:
    """Write one grid."""
    root = Element("Xdmf", Version="3.0")
    arrays: dict[Element, Array] = {}
    grid = SubElement(SubElement(root, "Domain"), "Grid", Name="Grid")
    arrays[SubElement(SubElement(grid, "Geometry", GeometryType="XYZ"), "DataItem")] = mesh.points
    (kind, nodes), *others = mesh.blocks
    form = {"TopologyType": TYPES[kind][1], "NodesPerElement": str(nodes.shape[1])}
    if others:
        heads = [[TYPES[k][0], own.shape[1]][: 1 + (TYPES[k][0] in LISTS)] for k, own in mesh.blocks]
        tables = [
            np.insert(own, [0] * len(head), head, axis=1) for (_, own), head in zip(mesh.blocks, heads, strict=True)
        ]
        form, nodes = {"TopologyType": "Mixed"}, mesh.end_to_end(tables)[0]
    arrays[SubElement(SubElement(grid, "Topology", form, NumberOfElements=str(mesh.n_elements)), "DataItem")] = nodes
    for centre, fields in ("Node", mesh.point_data), ("Cell", rows_of(mesh.cell_data, mesh.order)):
        for name, field in fields.items():
            columns = as_columns(field)
            width = columns.shape[1]
            form = {"Name": name, "Center": centre, "AttributeType": _ATTRIBUTES.get(width, "Matrix")}
            values = columns[:, 0] if width == 1 else columns[:, SYMMETRIC] if width == 6 else columns
            item = SubElement(SubElement(grid, "Attribute", form), "DataItem")
            arrays[item] = values if width in _ATTRIBUTES else values[..., None]
    with Heavy(path) as heavy:
        for item, values in arrays.items():
            heavy.store(item, values)
    write_tree(root, path)


def write_tree(root: Element, path: Path) -> None:
    """Write the XML."""
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, "utf-8", xml_declaration=True)


class Heavy:
    """The HDF5 file beside an XDMF file that is being written. It is made when it is first needed."""

    def __init__(self, path: Path) -> None:
        self.path, self.file, self.count = path.with_suffix(".h5"), None, 0

    def __enter__(self) -> "Heavy":
        return self

    def __exit__(self, *error: Any) -> None:
        if self.file is not None:
            self.file.close()

    def store(self, item: Element, values: Array) -> None:
        """Make a DataItem stand for some values."""
        import h5py

        self.file = file = h5py.File(self.path, "w") if self.file is None else self.file
        if values.dtype.str[1:] in ("i2", "u2", "u4", "u8") and values.max(initial=0) < 2**63:
            values = values.astype(np.int64)  # VTK's readers of XDMF have no other wide integers.
        file[name := f"data{self.count}"], self.count = values, self.count + 1
        number = {"f": "Float", "i": "Int", "u": "UInt"}[values.dtype.kind]
        item[:], item.text = [], f"{self.path.name}:/{name}"
        item.attrib = {"Name": item.attrib["Name"]} if "Name" in item.attrib else {}
        item.set("DataType", number.replace("Int", "Char") if values.itemsize == 1 else number)
        item.attrib |= {
            "Dimensions": " ".join(map(str, values.shape)),
            "Format": "HDF",
            "Precision": str(values.itemsize),
        }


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
