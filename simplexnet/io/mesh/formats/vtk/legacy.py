"""Legacy VTK up to version 5.1, as text or binary: unstructured grids, polygonal data and structured grids."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np

from simplexnet._base.arrays import in_space
from simplexnet._base.checks import Array, Ints, within_limit
from simplexnet._base.errors import InputError
from simplexnet.geometry.elements.table import WEIGHTS
from simplexnet.io.mesh.fields import as_columns
from simplexnet.io.mesh.formats.vtk import cells as vtk_cells
from simplexnet.io.mesh.raw import Edited, Fields, Mover, Placed, RawMesh, Steps
from simplexnet.io.text.cursor import Cursor
from simplexnet.io.text.numerals import formatted
from simplexnet.io.text.scan import contents, record_starts, truncated
from simplexnet.maps.normals import is_normals

_HEADER = re.compile(rb"\s*#\s*vtk\s+DataFile\s+Version[^\r\n]*(?:.*?)^[ \t]*(ASCII|BINARY)\s*$", re.I | re.M | re.S)
_GRID = re.compile(rb"[\r\n]\s*DATASET\s+(STRUCTURED_POINTS|RECTILINEAR_GRID)\s", re.I)
_BLANK_LINE = re.compile(rb"\n[ \t\r]*\n|\Z")
_TYPES = {"char": "i1", "short": "i2", "int": "i4", "long": "i8", "signed_char": "i1", "vtkidtype": "i4"}
_TYPES |= {f"unsigned_{name}": "u" + _TYPES[name][1] for name in ("char", "short", "int", "long")}
_TYPES |= {f"vtktype{u}int{8 * n}": f"{u or 'i'}{n}" for u in ("", "u") for n in (1, 2, 4, 8)}
_TYPES |= {"float": "f4", "double": "f8", "vtktypefloat32": "f4", "vtktypefloat64": "f8"}
_NAMES = {"i1": "signed_char", "i2": "short", "i4": "int", "i8": "vtktypeint64", "f4": "float", "f8": "double"}
_NAMES |= {"u1": "unsigned_char", "u2": "unsigned_short", "u4": "unsigned_int", "u8": "vtktypeuint64"}
_WIDTHS = {"VECTORS": 3, "NORMALS": 3, "TENSORS": 9, "TENSORS6": 6, "GLOBAL_IDS": 1, "PEDIGREE_IDS": 1}
_WIDTHS |= {"EDGE_FLAGS": 1}
_POLYDATA = {
    "VERTICES": vtk_cells.POLY_VERTEX,
    "LINES": vtk_cells.POLY_LINE,
    "POLYGONS": vtk_cells.POLYGON,
    "TRIANGLE_STRIPS": vtk_cells.STRIP,
}

_CellList = tuple[Array, Ints, Ints | None]  # vertices, each cell's size, and its start if they have gaps


def steps(path: Path) -> Steps:
    """A data set with the attributes of its points and cells, and the time that its field data may give."""
    reader = _Reader(contents(path))
    mesh = reader.read()
    times = [reader.fields[""][name].flat[0] for name in ("TimeValue", "TIME") if name in reader.fields[""]]
    return Steps(times[:1], lambda _: mesh)


def read_grid(path: Path, max_values: int) -> tuple[list[Array], Fields, Fields] | None:
    """The axes and the point and cell fields of an image or a rectilinear grid; None for any other data set."""
    with path.open("rb") as file:
        if not _GRID.search(file.read(4096)):
            return None
    (reader := _Reader(contents(path))).parse()
    if (counts := reader.arrays.get("DIMENSIONS")) is None:
        raise truncated("its DIMENSIONS")
    within_limit(np.prod(counts, dtype=float), max_values, "values", "max_values")
    return reader.axes(counts), reader.fields["POINT_DATA"], reader.fields["CELL_DATA"]


def holds(kinds: Collection[str]) -> bool:
    """The format has no place for a cell's degrees or weights."""
    needs_more = [kind for kind in kinds if not kind.startswith("polyhedron") and re.search(r"_rational|\dx\d", kind)]
    return all(map(vtk_cells.cell_type, kinds)) and not needs_more


def write(mesh: RawMesh, path: Path) -> None:
    """Write version 5.1, in binary."""
    cells = vtk_cells.as_cells(mesh)
    with path.open("wb") as file:
        file.write(b"# vtk DataFile Version 5.1\nsimplexnet\nBINARY\nDATASET UNSTRUCTURED_GRID\n")
        file.writelines(_binary(f"POINTS {len(mesh.points)}", mesh.points))
        file.writelines(_binary(f"CELLS {len(cells.offsets)} {len(cells.connectivity)}\nOFFSETS", cells.offsets))
        file.writelines(_binary("CONNECTIVITY", cells.connectivity))
        file.writelines([f"CELL_TYPES {len(cells.types)}\n".encode(), cells.types.astype(">i4").data, b"\n"])
        for owner, rows, fields in ("POINT", len(mesh.points), mesh.point_data), ("CELL", len(cells.types), cells.data):
            file.write(f"{owner}_DATA {rows}\nFIELD FieldData {len(fields)}\n".encode() * bool(fields))
            for name, field in fields.items():
                columns = in_space(field) if field.shape[1:] == (2,) else as_columns(field)
                file.writelines(_binary(f"{quote(name, safe=':')} {columns.shape[1]} {rows}", columns))


def rewrite(source: Path, motion: Mover) -> Edited | None:
    """The file with its POINTS moved, unless it has none or has normals to turn."""
    reader = _Reader(contents(source))
    mesh = reader.read()
    if "POINTS" not in reader.arrays or any(is_normals(*named) for named in (mesh.point_data | mesh.cell_data).items()):
        return None
    moved, (start, stop), head = motion.moved(mesh.points), reader.points_span, f"POINTS {len(mesh.points)}"
    new = _binary(head, moved) if reader.byte_order else [f"{head} double\n".encode(), *formatted("{} {} {}\n", moved)]
    text = b"".join([reader.data[:start], b"".join(new)[:-1], reader.data[stop:]])
    return Edited(lambda path: path.write_bytes(text))


def _binary(head: str, values: Array) -> Iterator[bytes | memoryview]:
    yield f"{head} {_NAMES[values.dtype.str[1:]]}\n".encode()
    yield np.ascontiguousarray(values, values.dtype.newbyteorder(">")).data
    yield b"\n"


class _Reader(Cursor):
    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self.arrays: dict[str, Array] = {}
        self.cell_lists: dict[str, _CellList] = {}
        self.fields: dict[str, Fields] = {"POINT_DATA": {}, "CELL_DATA": {}, "": {}}
        self.owner, self.rows = "", 0  # what the attributes now being read belong to
        self.width = 0  # of the last array
        self.left_out: list[str] = []
        self.points_span = 0, 0  # from the keyword POINTS to the end of its array

    def parse(self) -> None:
        if not (header := _HEADER.match(self.data[:4096].replace(b"\r", b"\n"))):
            raise InputError("it does not start with a VTK header that says ASCII or BINARY")
        self.at, self.byte_order = header.end(1), ">" if header[1].upper() == b"BINARY" else ""
        while keyword := self._keyword():
            self._section(keyword)

    def read(self) -> RawMesh:
        self.parse()
        points, elements = self._geometry()
        left_out = self.left_out + [f"the field data {name!r}" for name in self.fields[""]]
        return vtk_cells.data_set(points, elements, self.fields["POINT_DATA"], self.fields["CELL_DATA"], left_out)

    def _keyword(self) -> str:
        self._skip_metadata()
        return self.word().upper()

    def _skip_metadata(self) -> None:
        if not self._follows("METADATA"):
            return
        if self._follows("COMPONENT_NAMES"):  # One a line, and blank for a component that has none.
            for _ in range(self.width + 1):
                self._finish_line()
            self.at -= 1
        if blank := _BLANK_LINE.search(self.data, self.at):
            self.at = blank.end()

    def _follows(self, keyword: str) -> bool:
        """Whether `keyword` is next. If so, it is passed."""
        match = re.compile(rb"\s*" + keyword.encode() + rb"\b", re.I).match(self.data, self.at)
        self.at = match.end() if match else self.at
        return bool(match)

    def _section(self, keyword: str) -> None:
        if keyword == "DATASET":
            self.word()
        elif keyword in ("DIMENSIONS", "ORIGIN", "SPACING", "ASPECT_RATIO"):
            numbers = np.array([self.word() for _ in "xyz"], np.int64 if keyword == "DIMENSIONS" else np.float64)
            self.arrays[keyword.replace("ASPECT_RATIO", "SPACING")] = numbers
        elif keyword == "POINTS" or (keyword.endswith("_COORDINATES") and keyword[0] in "XYZ"):
            start, rows = self.at - len(keyword), int(self.word())
            self.arrays[keyword] = self._values(rows, 3 if keyword == "POINTS" else 1, self.word())
            self.points_span = start, self.at
        elif keyword == "CELLS" or keyword in _POLYDATA:
            self.cell_lists[keyword] = self._cell_list(int(self.word()), int(self.word()))
        elif keyword == "CELL_TYPES":
            self.arrays[keyword] = self._values(int(self.word()), 1, "int")[:, 0]
        elif keyword in self.fields:
            self.owner, self.rows = keyword, int(self.word())
        elif keyword == "FIELD":
            self.word()
            for _ in range(int(self.word())):
                self._skip_metadata()
                if (name := self.word()) != "NULL_ARRAY":
                    width, rows = int(self.word()), int(self.word())
                    self._field(name, rows, width, self.word())
        else:
            self._attribute(keyword, self.word())

    def _attribute(self, keyword: str, name: str) -> None:
        color = "unsigned_char" if self.byte_order else "float"
        if keyword == "SCALARS":
            dtype, *width = self.line().split()
            self.at -= 1
            if self._follows("LOOKUP_TABLE"):
                self.word()
            self._field(name, self.rows, int(width[0]) if width else 1, dtype)
        elif keyword == "COLOR_SCALARS":
            self._field(name, self.rows, int(self.word()), color)
            if not self.byte_order:  # Text has each byte as a fraction of 255.
                fields = self.fields[self.owner]
                fields[unquote(name)] = np.rint(255 * fields[unquote(name)].clip(0, 1)).astype(np.uint8)
        elif keyword == "TEXTURE_COORDINATES":
            self._field(name, self.rows, int(self.word()), self.word())
        elif keyword == "LOOKUP_TABLE":
            self._values(int(self.word()), 4, color)
            self.left_out.append(f"the lookup table {name!r}")
        elif keyword in _WIDTHS:
            self._field(name, self.rows, _WIDTHS[keyword], self.word())
        else:
            raise self.error(self.at - 1, f"has {keyword[:40]!r} where a VTK keyword belongs")

    def _field(self, name: str, rows: int, width: int, dtype: str) -> None:
        if dtype.lower() in ("string", "utf8_string"):
            self._skip_strings(rows * width)
            self.left_out.append(f"the text field {unquote(name)!r}")
        else:
            self.fields[self.owner][unquote(name)] = self._values(rows, width, dtype)

    def _finish_line(self) -> None:
        if not (end := self.data.find(b"\n", self.at) + 1):
            raise truncated("an array does")
        self.at = end

    def _skip_strings(self, count: int) -> None:
        self._finish_line()
        for _ in range(count):
            if self.byte_order:  # The first two bits say how many bytes the length takes.
                width = 8 >> (self.data[self.at] >> 6)
                self.at += width + int.from_bytes(self.data[self.at : self.at + width]) % 2 ** (8 * width - 2)
            else:
                self._finish_line()

    def _values(self, rows: int, width: int, name: str) -> Array:
        self.width = width
        if self.byte_order:
            self._finish_line()
        if (name := name.lower()) == "bit":
            if not self.byte_order:
                return self.table(rows, ("u1", width))[0]
            return np.unpackbits(self.array((rows * width + 7) // 8, "u1"))[: rows * width].reshape(rows, width)
        if name not in _TYPES:
            raise InputError(f"it has an array of the unknown type {name[:40]!r}") if name else truncated("an array")
        return self.table(rows, (_TYPES[name], width))[0]

    def _cell_list(self, count: int, length: int) -> _CellList:
        if self._follows("OFFSETS"):
            offsets = self._values(count, 1, self.word())[:, 0].astype(np.int64)
            if self._keyword() != "CONNECTIVITY":
                raise truncated("its CONNECTIVITY")
            return self._values(length, 1, self.word())[:, 0], np.diff(offsets), None
        values = self._values(length, 1, "int")[:, 0].astype(np.int64, copy=False)
        if len(heads := record_starts(values + 1)) != count:
            raise truncated(f"its {count:,} cells do")
        return values, values[heads], heads + 1

    def _geometry(self) -> tuple[Array, list[Placed]]:
        arrays = self.arrays
        if "DIMENSIONS" in arrays:
            counts = arrays["DIMENSIONS"]
            points = arrays["POINTS"] if "POINTS" in arrays else vtk_cells.grid_points(self.axes(counts))
            return points, vtk_cells.grid_cells(counts, len(points))
        if "POINTS" not in arrays:
            raise truncated("its POINTS")
        if "CELLS" in self.cell_lists:
            if "CELL_TYPES" not in arrays:
                raise truncated("its CELL_TYPES")
            values, sizes, starts = self.cell_lists["CELLS"]
            types, faces = arrays["CELL_TYPES"], None
            if len(types) == len(sizes) and (types == vtk_cells.POLYHEDRON).any():
                faces = vtk_cells.stream_faces(
                    values, np.cumsum(sizes) - sizes if starts is None else starts, sizes, types
                )
            degrees, rational = self.fields["CELL_DATA"].get(vtk_cells.DEGREES), WEIGHTS in self.fields["POINT_DATA"]
            elements = vtk_cells.cells(values, sizes, types, starts, faces=faces, degrees=degrees, rational=rational)
            return arrays["POINTS"], elements
        lists = [(_POLYDATA[keyword], *self.cell_lists[keyword]) for keyword in _POLYDATA if keyword in self.cell_lists]
        return arrays["POINTS"], vtk_cells.polydata(lists)

    def axes(self, counts: Ints) -> list[Array]:
        if "X_COORDINATES" in self.arrays:
            return [self.arrays[f"{axis}_COORDINATES"][:, 0] for axis in "XYZ"]
        origin, spacing = self.arrays.get("ORIGIN", np.zeros(3)), self.arrays.get("SPACING", np.ones(3))
        steps = [np.arange(min(count, vtk_cells.MAX_GRID_POINTS + 1)) for count in counts]
        return [origin[axis] + spacing[axis] * steps[axis] for axis in range(3)]
