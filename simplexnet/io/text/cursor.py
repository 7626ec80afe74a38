"""Step through a mesh file whose arrays may be text or binary."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simplexnet._base.arrays import ranges
from simplexnet._base.checks import Array, Floats, Ints
from simplexnet.io.text import scan_kernels as kernels
from simplexnet.io.text.numerals import vector_words
from simplexnet.io.text.scan import Edit, Lines, Text, every_byte, truncated

_LINE = re.compile(rb"\s*([^\r\n]*)(?:\r\n|\n|\r)?")
_WORD = re.compile(rb"(?:\s|#[^\r\n]*)*+(\S*)")


class Property(NamedTuple):
    """One part of a record: a scalar, or a list that follows its own length."""

    dtype: str
    count_dtype: str | None = None


class Column(NamedTuple):
    """One property of every record."""

    values: Array  # for a list, all the items end to end
    sizes: Ints | None = None  # (records,) for a list


class Cursor(Text):
    """A place in a file that has lines of text, and between them arrays as text or binary."""

    at = 0
    byte_order = ""  # "<" or ">" while arrays are binary

    def line(self) -> str:
        """The next line that is not blank, or "" at the end."""
        return self._match(_LINE).strip()

    def word(self) -> str:
        """The next word, or "" at the end."""
        return self._match(_WORD)

    def _match(self, pattern: re.Pattern[bytes]) -> str:
        match = pattern.match(self.data, self.at)
        assert match
        self.at = match.end()
        return match[1].decode(errors="replace")

    def integer(self, dtype: str = "i4") -> int:
        """The next number."""
        return int(self.array(1, dtype)[0])

    def array(self, count: int, dtype: str) -> Array:
        """The next `count` numbers. Text keeps all its digits, whatever `dtype` says."""
        return self.table(count, (dtype, 1))[0][:, 0]

    def table(self, rows: int, *parts: tuple[str, int]) -> list[Array]:
        """The next rows, made of parts that each have a type and a width: one (rows, width) array a part."""
        rows, widths = int(rows), [int(width) for _, width in parts]
        if self.byte_order:
            types = [self.byte_order + dtype for dtype, _ in parts]
            row = np.dtype([("", dtype, (width,)) for dtype, width in zip(types, widths, strict=True)])
            self._expect(rows, row.itemsize)
            records = np.frombuffer(self.data, row, rows, self.at)
            self.at += records.nbytes
            return [records[name] for name in row.names or ()]
        starts = self.words(rows, sum(widths))
        pieces = np.split(starts, np.cumsum(widths)[:-1], axis=1) if len(parts) > 1 else [starts]
        return [self.numbers_at(at, np.dtype(p[0]).kind in "iu") for at, p in zip(pieces, parts, strict=True)]

    def records(self, count: int, properties: Sequence[Property]) -> list[Column]:
        """The next binary records, some of whose properties may be lists."""
        if (columns := self._uniform_records(count, properties)) is not None:
            return columns
        columns = []
        for part, starts, sizes in zip(properties, *self.walk(count, properties), strict=True):
            dtype = np.dtype(self.byte_order + part.dtype)
            values = every_byte(self.bytes, dtype)[ranges(starts, sizes, dtype.itemsize)]
            columns.append(Column(values, sizes if part.count_dtype else None))
        return columns

    def _uniform_records(self, count: int, properties: Sequence[Property]) -> list[Column] | None:
        """The records as a plain table, if every list is as long as the first record's. Most files are so."""
        start = self.at
        widths = self.walk(1, properties)[1][:, 0].tolist() if count > 0 else [1] * len(properties)
        length, self.at = self.at - start, start
        if count * length > len(self.data) - start:
            return None
        parts = [
            piece
            for part, width in zip(properties, widths, strict=True)
            for piece in [(part.count_dtype or "u1", int(bool(part.count_dtype))), (part.dtype, width)]
        ]
        tables, columns = self.table(count, *parts), []
        for part, width, sizes, values in zip(properties, widths, tables[::2], tables[1::2], strict=True):
            if (sizes != width).any():
                self.at = start
                return None
            columns.append(Column(values.reshape(-1), np.broadcast_to(width, count) if part.count_dtype else None))
        return columns

    def walk(self, count: int, properties: Sequence[Property]) -> tuple[Ints, Ints]:
        """Pass the next binary records: (properties, count) the first byte and the number of items of each."""
        layout = np.array([[np.dtype(t).itemsize if t else 0 for t in part[::-1]] for part in properties])
        self._expect(count, len(properties))
        starts, sizes = np.empty((2, len(properties), count), np.int64)
        self.at = kernels.walk_records(self.bytes, self.at, layout, self.byte_order == ">", starts, sizes)
        if self.at < 0:
            raise truncated(f"its {count:,} records do")
        return starts, sizes

    def coordinate_places(self, count: int, skip: tuple[str, int], width: int, rest: tuple[str, int]) -> Ints:
        """(count, width) the byte at which each double starts, in the next rows of `skip`, doubles and `rest`."""
        if not self.byte_order:
            return self.words(count, skip[1] + width + rest[1])[:, skip[1] : skip[1] + width]
        before, after = (np.dtype(dtype).itemsize * columns for dtype, columns in (skip, rest))
        return self.at + before + (before + 8 * width + after) * np.arange(count)[:, None] + 8 * np.arange(width)

    def write_moved(self, places: Ints, points: Floats, path: Path) -> None:
        """Write these bytes with other coordinates at `places`."""
        if not self.byte_order:
            return self.write_edited(path, [Edit(places[:, 0], places[:, -1], vector_words(points))])
        data = self.bytes.copy()
        every_byte(data, np.dtype(self.byte_order + "f8"))[places] = points
        return data.tofile(path)

    def remaining_numbers(self) -> Floats:
        """Every number from here to the end of a text."""
        return self.numbers_at(Lines(self.data, self.syntax, self.at).starts, whole=False)

    def _expect(self, rows: int, least_bytes: int) -> None:
        """Check a count against the file's length, before any memory is spent on it."""
        if rows < 0 or least_bytes < 0 or rows * max(least_bytes, 1) > len(self.data) - self.at:
            raise truncated(f"its {rows:,} entries do")

    def words(self, rows: int, width: int) -> Ints:
        """Pass the next words: (rows, width) the byte at which each starts."""
        self._expect(rows, width)
        starts = np.empty(rows * width, np.int64)
        found, self.at = kernels.find_words(self.bytes, self.at, self.syntax, starts, np.empty(len(starts), bool))
        if found < len(starts):
            raise truncated(f"its {rows:,} entries do")
        return starts.reshape(rows, width)
