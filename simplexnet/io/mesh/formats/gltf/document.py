"""The container of a glTF 2.0 file: its JSON and its buffers."""

import base64
import json
import struct
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from simplexnet._base.checks import Array
from simplexnet._base.errors import InputError
from simplexnet.io.text.scan import contents, truncated

Json = dict[str, Any]

_COMPONENTS = {5120: "<i1", 5121: "<u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_UNSUPPORTED = ("draco_mesh_compression", "meshopt_compression", "mesh_gpu_instancing")
_JSON, _BINARY = b"JSON", b"BIN\0"
VERTICES, INDICES = 34962, 34963


class Document:
    """A glTF file in memory. Arrays that are added go to a buffer of their own."""

    def __init__(self, tree: Json, buffers: list[bytes]) -> None:
        self.tree = tree
        self.buffers = buffers

    @classmethod
    def read(cls, path: Path) -> "Document":
        """Read a .glb or a .gltf, and the buffers that it names."""
        data = contents(path)
        chunks = _chunks(data) if data[:4] == b"glTF" else {_JSON: data}
        tree = json.loads(chunks[_JSON])
        if not str(tree["asset"]["version"]).startswith("2"):
            raise InputError(f"it is glTF {tree['asset']['version']}; only version 2 is supported")
        for extension in tree.get("extensionsRequired", []) + tree.get("extensionsUsed", []):
            if extension.endswith(_UNSUPPORTED):
                raise InputError(f"it uses {extension}, which is not supported; export it without")
        buffers = tree.get("buffers", [])
        return cls(tree, [_fetch(b["uri"], path.parent) if "uri" in b else chunks[_BINARY] for b in buffers])

    def array(self, index: int) -> Array:
        """(count, width) the values of an accessor."""
        accessor = self.tree["accessors"][index]
        dtype, width = np.dtype(_COMPONENTS[accessor["componentType"]]), _WIDTHS[accessor["type"]]
        if not 0 <= accessor["count"] <= sum(map(len, self.buffers)):
            raise truncated(f"accessor {index} does")
        shape = (accessor["count"], width)
        values = self._view(accessor, shape, dtype) if "bufferView" in accessor else np.zeros(shape, dtype)
        if sparse := accessor.get("sparse"):
            index_type = np.dtype(_COMPONENTS[sparse["indices"]["componentType"]])
            rows = self._view(sparse["indices"], (sparse["count"], 1), index_type)[:, 0]
            values = values.copy()
            values[rows] = self._view(sparse["values"], (sparse["count"], width), dtype)
        return np.maximum(values / np.iinfo(dtype).max, -1) if accessor.get("normalized") else values

    def _view(self, user: Json, shape: tuple[int, int], dtype: np.dtype) -> Array:
        view = self.tree["bufferViews"][user["bufferView"]]
        buffer, offset = self.buffers[view["buffer"]], view.get("byteOffset", 0) + user.get("byteOffset", 0)
        row = shape[1] * dtype.itemsize
        stride = view.get("byteStride") or row
        if stride < row or offset + stride * (shape[0] - 1) + row > len(buffer):
            raise truncated(f"buffer view {user['bufferView']} does")
        return np.ndarray(shape, dtype, buffer, offset, (stride, dtype.itemsize))

    def add(self, values: Array, target: int | None = VERTICES) -> int:
        """Store (count, width) values as float32, or indices as uint32. Returns the new accessor."""
        component = 5125 if target == INDICES else 5126
        with np.errstate(over="ignore"):
            stored = values.astype(_COMPONENTS[component])
        views, accessors = self.tree.setdefault("bufferViews", []), self.tree.setdefault("accessors", [])
        views.append(
            {"buffer": len(self.buffers), "byteLength": stored.nbytes} | ({"target": target} if target else {})
        )
        self.buffers.append(stored.tobytes())
        accessors.append(
            {
                "bufferView": len(views) - 1,
                "componentType": component,
                "count": len(stored),
                "type": next(name for name, width in _WIDTHS.items() if width == stored.shape[1]),
                "min": [column.min().item() for column in stored.T],
                "max": [column.max().item() for column in stored.T],
            }
        )
        return len(accessors) - 1

    def write(self, path: Path) -> None:
        """Write one file, binary if its suffix is .glb, with all the buffers joined inside it."""
        padded = [buffer + bytes(-len(buffer) % 4) for buffer in self.buffers]
        offsets, data = np.cumsum([0, *map(len, padded)]).tolist(), b"".join(padded)
        views = [
            view | {"buffer": 0, "byteOffset": offsets[view["buffer"]] + view.get("byteOffset", 0)}
            for view in self.tree["bufferViews"]
        ]
        buffer: Json = {"byteLength": len(data)}
        if not (binary := path.suffix.lower() == ".glb"):
            buffer["uri"] = "data:application/octet-stream;base64," + base64.b64encode(data).decode()
        text = json.dumps(self.tree | {"bufferViews": views, "buffers": [buffer]}, allow_nan=False).encode()
        if binary:
            text += b" " * (-len(text) % 4)
            head = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(data), len(text), _JSON)
            text = b"".join([head, text, struct.pack("<I4s", len(data), _BINARY), data])
        path.write_bytes(text)


def _chunks(data: bytes) -> dict[bytes, bytes]:
    chunks: dict[bytes, bytes] = {}
    at, end = 12, int.from_bytes(data[8:12], "little")
    if end > len(data):
        raise truncated(f"its {end:,} bytes do")
    while at + 8 <= end:
        length, kind = struct.unpack_from("<I4s", data, at)
        chunks.setdefault(kind, data[at + 8 : at + 8 + length])
        at += 8 + length
    return chunks


def _fetch(uri: str, folder: Path) -> bytes:
    if uri.startswith("data:"):
        return base64.b64decode(uri.partition(",")[2])
    # A buffer is copied whole into a warped file, so it must not be just any file on this machine.
    if not (file := folder / unquote(uri)).resolve().is_relative_to(folder.resolve()):
        raise InputError(f"its buffer {uri!r} is outside its own folder")
    return contents(file, text=False)
