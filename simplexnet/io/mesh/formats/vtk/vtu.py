"""VTK's XML formats .vtu and .vtp: inline or appended, as text, base64 or raw bytes, compressed or not."""

import binascii
import lzma
import re
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from simplexnet._base.arrays import ranges
from simplexnet._base.checks import Array, Ints
from simplexnet._base.errors import InputError
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.elements.table import WEIGHTS
from simplexnet.io.mesh.fields import as_columns, narrowed
from simplexnet.io.mesh.formats.vtk import cells as vtk_cells
from simplexnet.io.mesh.formats.vtk.cells import DEGREES, Faces
from simplexnet.io.mesh.pieces import welded
from simplexnet.io.mesh.raw import Edited, Fields, Mover, Placed, RawMesh, Steps, count_of
from simplexnet.io.text.scan import contents, text_numbers, truncated, xml_root
from simplexnet.maps.normals import is_normals, turned_normals

_BLOCK = 1 << 18  # bytes that are compressed together
_APPENDED = re.compile(rb"<AppendedData([^>]*)>\s*_")
_DECOMPRESSORS: dict[str, Any] = {
    "vtkZLibDataCompressor": zlib.decompressobj,
    "vtkLZMADataCompressor": lzma.LZMADecompressor,
}
_FACE_LISTS = ("face_connectivity", "face_offsets", "polyhedron_to_faces", "polyhedron_offsets")
_NOT_NUMBERS = ("String", "Bit")
_POLYDATA = {
    "Verts": vtk_cells.POLY_VERTEX,
    "Lines": vtk_cells.POLY_LINE,
    "Polys": vtk_cells.POLYGON,
    "Strips": vtk_cells.STRIP,
}


def steps(path: Path) -> Steps:
    """The steps of a file, each with its pieces welded and with the numeric arrays of its points and cells."""
    file = _File(contents(path))
    if file.compressor and file.compressor not in _DECOMPRESSORS:
        from simplexnet.io.mesh.formats.vtk import results

        return results.steps(path)
    return Steps(file.times(), file.step)


def holds(kinds: Collection[str]) -> bool:
    """Whether VTK has a cell type for each."""
    return all(map(vtk_cells.cell_type, kinds))


def write(mesh: RawMesh, path: Path) -> None:
    """Write one piece, compressed with zlib."""
    cells = vtk_cells.as_cells(mesh)
    # Only the node order of Lagrange hexahedra needs version 2, which meshio does not open.
    newer = any(kind.startswith("hexahedron") and (vtk_cells.cell_type(kind) or 0) > 70 for kind, _ in mesh.blocks)
    root = Element("VTKFile", type="UnstructuredGrid", version="2.2" if newer else "1.0", byte_order="LittleEndian")
    counts = {"NumberOfPoints": str(len(mesh.points)), "NumberOfCells": str(len(cells.types))}
    piece = SubElement(SubElement(root, "UnstructuredGrid"), "Piece", counts)
    for tag, fields, role in (
        ("PointData", mesh.point_data, WEIGHTS * cells.rational),
        ("CellData", cells.data, DEGREES * (DEGREES in cells.data)),
        ("Points", {"Points": mesh.points}, ""),
        ("Cells", _cell_arrays(cells), ""),
    ):
        section = SubElement(piece, tag, {role: role} if role else {})
        for name, field in fields.items():
            _store(SubElement(section, "DataArray", Name=name), field, "<")
    _write_tree(root, path)


def rewrite(source: Path, motion: Mover) -> Edited | None:
    """The file with the points and normals of every piece and step moved, and every array inline."""
    file, moved = _File(contents(source)), {}
    if file.compressor and file.compressor not in _DECOMPRESSORS:
        return None
    for piece in file.root.iter("Piece"):
        for array in piece.iterfind("Points/DataArray") if int(piece.attrib["NumberOfPoints"]) else ():
            points = file.array(array).astype(np.float64)
            moved[array] = narrowed(motion.moved(points), np.float32, np.float64)
            for tag, array_of_normals in file.normals(piece):
                jacobians = motion.jacobians(points)
                if tag == "CellData":
                    jacobians = _on_cells(jacobians, file.elements(piece, 0))
                normals = file.array(array_of_normals)
                moved[array_of_normals] = turned_normals(normals, jacobians).astype(normals.dtype)
    order = ">" if file.big_endian else "<"
    for array in [*file.root.iter("DataArray"), *file.root.iter("Array")]:
        if array in moved:
            _store(array, moved[array], order)
        elif array.get("format", "ascii") != "ascii":
            _store_bytes(array, file.payload(array), order)
    return Edited(lambda path: _write_tree(file.root, path))


def _on_cells(values: Array, elements: list[Placed]) -> Array:
    """The sum over each cell's nodes."""
    sums = np.zeros((count_of(elements), *values.shape[1:]))
    for block, places in elements:
        sums[places] = values[block.nodes].sum(axis=1)
    return sums


def _cell_arrays(cells: vtk_cells.Cells) -> Fields:
    """A polyhedron has its distinct vertices in the connectivity, and its faces in two further arrays."""
    connectivity, sizes, own = cells.connectivity, np.diff(cells.offsets), cells.types == vtk_cells.POLYHEDRON
    if (faces := vtk_cells.stream_faces(connectivity, cells.offsets[:-1], sizes, cells.types)) is None:
        indices = {"connectivity": connectivity, "offsets": cells.offsets[1:]}
        kind = (
            np.int32 if max(len(connectivity), connectivity.max(initial=0)) < 2**31 else np.int64
        )  # Less to compress.
        return {name: array.astype(kind) for name, array in indices.items()} | {"types": cells.types}
    owners, count = np.arange(len(sizes)).repeat(sizes), faces.nodes.max() + 1
    corners = faces.nodes[ranges(faces.starts, faces.sizes)]
    keys = np.unique(np.flatnonzero(own).repeat(faces.counts).repeat(faces.sizes) * count + corners)
    others = ~own[owners]
    owners, nodes = np.r_[owners[others], keys // count], np.r_[connectivity[others], keys % count]
    return {
        "connectivity": nodes[np.argsort(owners, kind="stable")],
        "offsets": np.cumsum(np.bincount(owners)),
        "types": cells.types,
        "faces": faces.nodes,
        "faceoffsets": np.where(own, np.cumsum(sizes * own), -1),
    }


def _store(array: Element, values: Array, byte_order: str) -> None:
    """Give a DataArray new values, and drop what it said of the old ones."""
    array[:], width = [], as_columns(values).shape[1]
    array.attrib = {key: value for key, value in array.items() if not key.startswith("Range")}
    array.set("type", values.dtype.name.title().replace("Uint", "UInt"))
    if width > 1:
        array.set("NumberOfComponents", str(width))
    _store_bytes(array, np.ascontiguousarray(values, byte_order + values.dtype.str[1:]).tobytes(), byte_order)


def _store_bytes(array: Element, data: bytes | memoryview, byte_order: str) -> None:
    view = memoryview(data)
    blocks = run_blocks(lambda start, stop: zlib.compress(view[start:stop], 1), len(view), _BLOCK) if len(view) else []
    header = np.array([len(blocks), _BLOCK, len(view) % _BLOCK, *map(len, blocks)], byte_order + "u8")
    array.text = "".join(binascii.b2a_base64(part, newline=False).decode() for part in (header.data, b"".join(blocks)))
    array.set("format", "binary")
    array.attrib.pop("offset", None)
    for child in array:
        child.tail = None


def _write_tree(root: Element, path: Path) -> None:
    root.attrib |= {"header_type": "UInt64", "compressor": "vtkZLibDataCompressor"}
    if root.get("version", "0.1") == "0.1":  # That version has no header_type.
        root.set("version", "1.0")
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, "utf-8", xml_declaration=True)


class _File:
    def __init__(self, data: bytes) -> None:
        # Raw appended data is not XML, so it is cut off before parsing.
        found = _APPENDED.match(data, max(data.find(b"<AppendedData"), 0))
        self.appended = memoryview(data)[found.end() :] if found else None
        self.raw = found is not None and b"raw" in found[1]
        self.root = root = xml_root(data[: found.start()] + b"</VTKFile>" if found else data)
        if root.tag != "VTKFile" or root.get("type") not in ("UnstructuredGrid", "PolyData"):
            raise InputError(f"it holds {root.get('type', root.tag)}, not a VTK UnstructuredGrid or PolyData")
        self.big_endian = root.get("byte_order") == "BigEndian"
        self.header = self._dtype(root.get("header_type", "UInt32"))
        self.compressor = root.get("compressor")
        self.old = tuple(map(int, re.findall(r"\d+", root.get("version", "")))) < (2, 1)
        self.left_out = [f"the field data {array.get('Name')!r}" for array in root.iterfind("*/FieldData/*")]
        self.pieces = list(root.iter("Piece"))
        stated = next((data.get("TimeValues") for data in root.iterfind(root.attrib["type"])), None)
        self.stated = text_numbers(stated, whole=False) if stated else ()
        self._by_step: dict[Element, dict[str, dict[int, Element]]] = {}
        # Either the arrays of a piece say which step they belong to, or each step has pieces of its own.
        self.in_turn = len(self.stated) > 1 and all(a.get("TimeStep", "0") == "0" for a in root.iter("DataArray"))
        self.in_turn &= len(self.pieces) % max(len(self.stated), 1) == 0

    def times(self) -> Any:
        time = self.root.find("*/FieldData/DataArray[@Name='TimeValue']")
        return self.stated if len(self.stated) or time is None else self.array(time).ravel()[:1]

    def step(self, step: int) -> RawMesh:
        each = len(self.pieces) // len(self.stated) if self.in_turn else 0
        pieces = self.pieces[step * each : (step + 1) * each] if each else self.pieces
        mesh = welded([self._piece(piece, step) for piece in pieces if int(piece.attrib["NumberOfPoints"])], True)
        return mesh.without(*self.left_out)

    def normals(self, piece: Element) -> Iterator[tuple[str, Element]]:
        for tag in "PointData", "CellData":
            for section in piece.iterfind(tag):
                for array in section.iterfind("DataArray[@NumberOfComponents='3']"):
                    name = "normals" if array.get("Name") == section.get("Normals") else array.get("Name", "")
                    if array.attrib["type"].startswith("Float") and is_normals(name, np.empty((0, 3))):
                        yield tag, array

    def _arrays(self, piece: Element, tag: str, step: int) -> dict[str, Element]:
        """The arrays of a section at a step. One that the step lacks is as it last was."""
        if (section := piece.find(tag)) is None:
            return {}
        if section not in self._by_step:
            versions = self._by_step.setdefault(section, {})
            for i, array in enumerate(child for child in section if child.tag in ("DataArray", "Array")):
                name = "" if tag == "Points" else array.get("Name", f"array{i}")
                versions.setdefault(name, {}).update((int(at), array) for at in array.get("TimeStep", "0").split())
        found = {}
        for name, own in self._by_step[section].items():
            if (at := step if step in own else max((at for at in own if at < step), default=-1)) >= 0:
                found[name] = own[at]
        return found

    def _piece(self, piece: Element, step: int) -> RawMesh:
        if not (coordinates := self._arrays(piece, "Points", step)):
            raise InputError("a piece has no Points")
        if len(points := self.array(coordinates[""])) != int(piece.attrib["NumberOfPoints"]):
            raise InputError(f"a piece has {len(points):,} points, and says {piece.attrib['NumberOfPoints']}")
        arrays = [self._arrays(piece, tag, step) for tag in ("PointData", "CellData")]
        skipped = [name for own in arrays for name, array in own.items() if array.get("type") in _NOT_NUMBERS]
        point_data, cell_data = ({n: self.array(a) for n, a in own.items() if n not in skipped} for own in arrays)
        if (weights := self._role(piece, "PointData", WEIGHTS)) in point_data:
            point_data[WEIGHTS] = point_data.pop(weights)
        cell_data.pop(self._role(piece, "CellData", DEGREES), None)
        left_out = [f"the text or bit field {name!r}" for name in skipped]
        left_out += [
            f"the component names of {n!r}" for own in arrays for n, a in own.items() if a.get("ComponentName0")
        ]
        return vtk_cells.data_set(points, self.elements(piece, step), point_data, cell_data, left_out)

    def _role(self, piece: Element, tag: str, role: str) -> str:
        """The name of the array that has a role, if one has."""
        return next((section.get(role, "") for section in piece.iterfind(tag)), "")

    def elements(self, piece: Element, step: int) -> list[Placed]:
        def named(tag: str, name: str) -> Array:
            if name not in (arrays := self._arrays(piece, tag, step)):
                raise InputError(f"its {tag} have no array called {name}")
            return self.array(arrays[name]).ravel()

        def cell_list(tag: str, count: int) -> tuple[Array, Ints]:
            if len(ends := named(tag, "offsets").astype(np.int64, copy=False)) != count:
                raise InputError(f"a piece has {len(ends):,} offsets for its {count:,} cells")
            return named(tag, "connectivity"), np.diff(ends, prepend=0)

        if self.root.get("type") == "PolyData" or not int(piece.get("NumberOfCells", 0)):
            counts = {tag: int(piece.get(f"NumberOf{tag}", 0)) for tag in _POLYDATA}
            return vtk_cells.polydata([(_POLYDATA[tag], *cell_list(tag, n), None) for tag, n in counts.items() if n])
        faces, types = None, named("Cells", "types")
        if "faces" in (arrays := self._arrays(piece, "Cells", step)) and vtk_cells.POLYHEDRON in types:
            ends = named("Cells", "faceoffsets")[types == vtk_cells.POLYHEDRON].astype(np.int64)
            faces = Faces.of_stream(named("Cells", "faces"), np.diff(ends, prepend=0))
        elif "face_connectivity" in arrays:
            nodes, ends, own, last = (named("Cells", name) for name in _FACE_LISTS)
            faces = Faces.of_lists(nodes, ends, own, np.diff(last.astype(np.int64), prepend=0))
        degrees = self._arrays(piece, "CellData", step).get(self._role(piece, "CellData", DEGREES) or DEGREES)
        return vtk_cells.cells(
            *cell_list("Cells", int(piece.attrib["NumberOfCells"])),
            types,
            faces=faces,
            degrees=None if degrees is None else self.array(degrees),
            rational=bool(self._role(piece, "PointData", WEIGHTS)),
            old=self.old,
        )

    def _dtype(self, name: str) -> np.dtype:
        if not re.fullmatch(r"(U?Int|Float)\d+", name):
            raise InputError(f"it has an array of type {name[:40]!r}, which is not supported")
        return np.dtype(name.lower()).newbyteorder(">" if self.big_endian else "<")

    def array(self, array: Element) -> Array:
        """(tuples, components)"""
        dtype = self._dtype(array.attrib["type"])
        if array.get("format", "ascii") == "ascii":
            values = text_numbers(_text(array), whole=dtype.kind != "f")
        else:
            values = np.frombuffer(self.payload(array), dtype)
        return values.reshape(-1, int(array.get("NumberOfComponents") or 1))

    def payload(self, array: Element) -> bytes | memoryview:
        if array.get("format") == "binary":
            return self._payload(memoryview(_text(array).encode().translate(None, b" \t\r\n")), False)
        if self.appended is None:
            raise truncated("its appended data")
        return self._payload(self.appended[int(array.attrib["offset"]) :], self.raw)

    def _payload(self, stream: memoryview, raw: bool) -> bytes | memoryview:
        """The bytes of an array, which follow a header that gives their length or their blocks' lengths."""
        take, unit = (_raw if raw else _decoded), self.header.itemsize
        first = int(np.frombuffer(take(stream, 0, unit), self.header)[0])
        if not self.compressor:
            return take(stream, unit, first)
        _, block, _, *lengths = np.frombuffer(take(stream, 0, unit * (3 + first)), self.header).tolist()
        packed, ends = take(stream, unit * (3 + first), sum(lengths)), np.cumsum([0, *lengths])
        decompressor = _DECOMPRESSORS[self.compressor]

        def unpack(start: int, stop: int) -> list[bytes]:
            return [decompressor().decompress(packed[ends[i] : ends[i + 1]], block + 1) for i in range(start, stop)]

        parts = [np.frombuffer(part, np.uint8) for parts in run_blocks(unpack, first, 8) for part in parts]
        return np.concatenate(parts).data if parts else b""


def _text(array: Element) -> str:
    return "".join([array.text or "", *(child.tail or "" for child in array)])


def _raw(stream: memoryview, skip: int, length: int) -> memoryview:
    if skip + length > len(stream):
        raise truncated("an array does")
    return stream[skip : skip + length]


def _decoded(stream: memoryview, skip: int, length: int) -> memoryview:
    """Bytes of a base64 stream. The `skip` bytes of a header may have been encoded on their own."""
    header = _characters(skip)
    if stream[header - 1 : header] == b"=" and skip:
        stream, skip = stream[header:], 0
    return _raw(memoryview(binascii.a2b_base64(stream[: _characters(skip + length)])), skip, length)


def _characters(n_bytes: int) -> int:
    return (n_bytes + 2) // 3 * 4
