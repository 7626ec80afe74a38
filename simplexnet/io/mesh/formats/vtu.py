"""VTK's XML formats .vtu and .vtp: inline or appended, as text, base64 or raw bytes, compressed or not."""

import binascii
import lzma
import re
import zlib
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from simplexnet._base.checks import Array, Ints
from simplexnet._base.errors import InputError
from simplexnet._base.threads import run_blocks
from simplexnet.io.mesh.formats import vtk_cells
from simplexnet.io.mesh.raw import Fields, RawMesh, merged, raw_mesh
from simplexnet.io.text.scan import contents, text_numbers, truncated

_APPENDED = re.compile(rb"<AppendedData([^>]*)>\s*_")
_DECOMPRESSORS: dict[str, Any] = {
    "vtkZLibDataCompressor": zlib.decompressobj,
    "vtkLZMADataCompressor": lzma.LZMADecompressor,
}
_NOT_NUMBERS = ("String", "Bit")
_POLYDATA = {
    "Verts": vtk_cells.POLY_VERTEX,
    "Lines": vtk_cells.POLY_LINE,
    "Polys": vtk_cells.POLYGON,
    "Strips": vtk_cells.STRIP,
}


def read(path: Path) -> RawMesh:
    """Every piece, with the numeric arrays of its points and cells."""
    file = _File(contents(path))
    return merged([mesh for piece in file.root.iter("Piece") if (mesh := file.piece(piece))])


class _File:
    def __init__(self, data: bytes) -> None:
        # Raw appended data is not XML, so it is cut off before parsing.
        found = _APPENDED.match(data, max(data.find(b"<AppendedData"), 0))
        self.appended = memoryview(data)[found.end() :] if found else None
        self.raw = found is not None and b"raw" in found[1]
        self.root = root = ElementTree.fromstring(data[: found.start()] + b"</VTKFile>" if found else data)
        if root.tag != "VTKFile" or root.get("type") not in ("UnstructuredGrid", "PolyData"):
            raise InputError(f"it holds {root.get('type', root.tag)}, not a VTK UnstructuredGrid or PolyData")
        self.big_endian = root.get("byte_order") == "BigEndian"
        self.header = self._dtype(root.get("header_type", "UInt32"))
        self.compressor = root.get("compressor")
        if self.compressor and self.compressor not in _DECOMPRESSORS:
            raise InputError(f"it is compressed with {self.compressor}; save it with zlib, LZMA or none")

    def piece(self, piece: Element) -> RawMesh | None:
        n_points = int(piece.attrib["NumberOfPoints"])
        if not n_points:
            return None
        if (coordinates := piece.find("Points/DataArray")) is None:
            raise InputError("a piece has no Points")
        points = self._array(coordinates)
        if len(points) != n_points:
            raise truncated(f"its {n_points:,} points do")
        if int(piece.get("NumberOfCells", 0)) and self.root.get("type") == "UnstructuredGrid":
            connectivity, sizes = self._cell_list(piece, "Cells", int(piece.attrib["NumberOfCells"]))
            elements = vtk_cells.cells(connectivity, sizes, self._named(piece, "Cells", "types"))
        else:
            counts = {tag: int(piece.get(f"NumberOf{tag}", 0)) for tag in _POLYDATA}
            lists = [(_POLYDATA[tag], *self._cell_list(piece, tag, n), None) for tag, n in counts.items() if n]
            elements = vtk_cells.polydata(lists)
        arrays = [*piece.iterfind("PointData/*"), *piece.iterfind("CellData/*")]
        left_out = [array.get("Name", "") for array in arrays if array.get("type") in _NOT_NUMBERS]
        return raw_mesh(points, elements, self._fields(piece, "PointData"), self._fields(piece, "CellData"), left_out)

    def _cell_list(self, piece: Element, tag: str, count: int) -> tuple[Array, Ints]:
        ends = self._named(piece, tag, "offsets").astype(np.int64, copy=False)
        if len(ends) != count:
            raise truncated(f"its {count:,} cells do")
        return self._named(piece, tag, "connectivity"), np.diff(ends, prepend=0)

    def _named(self, piece: Element, tag: str, name: str) -> Array:
        if (array := piece.find(f"{tag}/DataArray[@Name='{name}']")) is None:
            raise InputError(f"its {tag} have no array called {name}")
        return self._array(array).ravel()

    def _fields(self, piece: Element, tag: str) -> Fields:
        arrays = [array for array in piece.iterfind(f"{tag}/DataArray") if array.get("type") not in _NOT_NUMBERS]
        return {array.get("Name", f"array{i}"): self._array(array) for i, array in enumerate(arrays)}

    def _dtype(self, name: str) -> np.dtype:
        if not re.fullmatch(r"(U?Int|Float)\d+", name):
            raise InputError(f"it has an array of type {name[:40]!r}, which is not supported")
        return np.dtype(name.lower()).newbyteorder(">" if self.big_endian else "<")

    def _array(self, array: Element) -> Array:
        """(tuples, components)"""
        dtype, encoding = self._dtype(array.attrib["type"]), array.get("format", "ascii")
        text = "".join([array.text or "", *(child.tail or "" for child in array)])
        if encoding == "ascii":
            values = text_numbers(text, whole=dtype.kind != "f")
        elif encoding == "binary":
            values = np.frombuffer(self._payload(memoryview(text.encode().translate(None, b" \t\r\n")), False), dtype)
        elif self.appended is None:
            raise truncated("its appended data")
        else:
            values = np.frombuffer(self._payload(self.appended[int(array.attrib["offset"]) :], self.raw), dtype)
        return values.reshape(-1, int(array.get("NumberOfComponents") or 1))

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
