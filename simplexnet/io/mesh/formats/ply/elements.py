"""The container of a PLY file: named elements, each a table of scalar and list properties."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from simplexnet._base.arrays import ranges
from simplexnet._base.checks import Array
from simplexnet._base.errors import InputError
from simplexnet.io.mesh.fields import narrowed
from simplexnet.io.text.cursor import Column, Cursor, Property
from simplexnet.io.text.scan import contents, every_byte, truncated

_NAMES = {"i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort", "i4": "int", "u4": "uint"}
_NAMES |= {"f4": "float", "f8": "double"}
_TYPES = {name: code for code, name in _NAMES.items()}
_TYPES |= {np.dtype(code).name: code for code in [*_NAMES, "i8", "u8"]}
_BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}

Element = dict[str, Column]


class Ply(NamedTuple):
    """Everything that a PLY file holds."""

    elements: dict[str, Element]
    comments: list[str]  # whole header lines; one may name a texture


def read_ply(path: Path) -> Ply:
    """Read text or binary of either byte order."""
    cursor = Cursor(contents(path))
    if cursor.line().lower() != "ply":
        raise InputError("it does not start with 'ply'")
    layout: dict[str, tuple[int, dict[str, Property]]] = {}
    properties: dict[str, Property] = {}
    comments = []
    while (line := cursor.line()) != "end_header":
        match line.split():
            case []:
                raise truncated("its header does")
            case ["format", encoding, *_] if encoding in _BYTE_ORDERS:
                cursor.byte_order = _BYTE_ORDERS[encoding]
            case ["element", name, count]:
                layout[name] = (int(count), properties := {})
            case ["property", "list", count, item, name] if count in _TYPES and item in _TYPES:
                properties[name] = Property(_TYPES[item], _TYPES[count])
            case ["property", item, name] if item in _TYPES:
                properties[name] = Property(_TYPES[item])
            case ["format" | "element" | "property", *_]:
                raise InputError(f"its header has the malformed line {line[:80]!r}")
            case ["comment" | "obj_info", *_]:
                comments.append(line)
    numbers = None if cursor.byte_order else _Numbers(cursor)
    elements = {}
    for name, (rows, properties) in layout.items():
        if properties:
            columns = (numbers or cursor).records(rows, list(properties.values()))
            elements[name] = dict(zip(properties, columns, strict=True))
    return Ply(elements, comments)


class _Numbers:
    """The body of a text file, in which line breaks mean nothing."""

    def __init__(self, cursor: Cursor) -> None:
        self.values = cursor.remaining_numbers()
        # As 4-byte integers, the numbers make binary records whose items tell where the values are.
        with np.errstate(invalid="ignore"):
            self.counts = Cursor(self.values.astype("<i4").tobytes())
        self.counts.byte_order = "<"

    def records(self, count: int, properties: list[Property]) -> list[Column]:
        starts, sizes = self.counts.walk(count, [Property("i4", part.count_dtype and "u4") for part in properties])
        columns = []
        for part, first, size in zip(properties, starts, sizes, strict=True):
            values = self.values[ranges(first // 4, size)]
            if part.dtype[0] in "iu":
                values = narrowed(values, np.dtype(part.dtype).type, np.int64, np.float64)
            columns.append(Column(values, size if part.count_dtype else None))
        return columns


def write_ply(ply: Ply, path: Path) -> None:
    """Write little-endian binary."""
    header, bodies = ["ply", "format binary_little_endian 1.0", *ply.comments], []
    for name, element in ply.elements.items():
        values, sizes = next(iter(element.values()))
        rows = len(values if sizes is None else sizes)
        header.append(f"element {name} {rows}")
        parts: list[Column] = []
        for label, (values, sizes) in element.items():
            if sizes is not None:
                parts.append(Column(narrowed(sizes, np.uint8, np.int32)))
            parts.append(Column(_storable(values), sizes))
            types = [_NAMES[part.values.dtype.str[1:]] for part in parts[-1 if sizes is None else -2 :]]
            header.append(f"property {'list ' * (sizes is not None)}{' '.join(types)} {label}")
        bodies.append(_interleaved(parts, rows))
    with path.open("wb") as file:
        file.write("\n".join([*header, "end_header\n"]).encode())
        file.writelines(body.data for body in bodies)


def _storable(values: Array) -> Array:
    if values.dtype.str[1:] in _NAMES:
        return values
    return narrowed(values, *([np.int32] if values.dtype.kind in "iu" else []), np.float64)


def _interleaved(parts: list[Column], rows: int) -> Array:
    """The bytes of records, given property by property."""
    if rows and all(sizes is None or sizes.min() == sizes.max() for _, sizes in parts):  # A plain table, as most are.
        columns = [values.reshape(rows, -1) for values, _ in parts]
        table = np.empty(rows, [("", column.dtype.newbyteorder("<"), column.shape[1:]) for column in columns])
        for name, column in zip(table.dtype.names or (), columns, strict=True):
            table[name] = column
        return table.view(np.uint8)
    sizes = [np.ones(rows, np.int64) if part.sizes is None else part.sizes for part in parts]
    lengths = sum(size * part.values.itemsize for part, size in zip(parts, sizes, strict=True))
    at = np.cumsum(lengths) - lengths
    body = np.empty(np.sum(lengths), np.uint8)
    for (values, _), size in zip(parts, sizes, strict=True):
        if len(values):
            every_byte(body, values.dtype.newbyteorder("<"))[ranges(at, size, values.itemsize)] = values
            at += size * values.itemsize
    return body
