"""Tables as people save them. pandas parses the rows; `records` goes over them again only to find a fault."""

import codecs
import contextlib
import csv
import functools
import io
import itertools
import re
import statistics
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from simplexnet._base.errors import FileError, InputError
from simplexnet._base.files import PathLike
from simplexnet.io.compressed import read_content
from simplexnet.io.tables import cells, layout
from simplexnet.io.tables.layout import Record, ragged, records, used

_FILLER = re.compile(rb'\n(?=[ \t",;|#`=+:-])' + layout.FILLER.pattern.encode())


def read_table(path: PathLike, *, categories: Collection[str] = (), dayfirst: bool | None = None) -> pd.DataFrame:
    """Read a text table, whatever its separator, decimal mark, title rows and spelling of dates.

    Parameters
    ----------
    path : path
        UTF-8 text, which may be compressed (.gz, .bz2, .xz).
    categories : collection of str
        Columns to keep as text even if they look like numbers or dates.
    dayfirst : bool, optional
        How to read 01/02/2024. By default the column's other dates must settle it.

    Returns
    -------
    DataFrame
        Each column holds numbers, dates, booleans or text. A first column with no name is the index.
        Without a header the names are column1, column2, ..., and ``attrs["header"]`` is False.
        ``attrs["units"]`` has the unit of each column whose cells gave one.

    Raises
    ------
    FileError
        If the file is malformed or ambiguous. The message gives the line, the value and the fix.
    """
    return Table(path, dayfirst).frame(categories=categories)


class Table:
    """A text table, whose columns are given as values or as text. Only those asked for need make sense.

    `places` numbers the columns by name, and an index has the empty name. The file is `above` and then `body`.
    """

    def __init__(self, path: PathLike, dayfirst: bool | None = None) -> None:
        self.path, content = path, read_content(path)
        self.bom, text = content.startswith(codecs.BOM_UTF8), content.removeprefix(codecs.BOM_UTF8)
        if re.match(rb'[^\r\n"]*\r(?!\n)', text):
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        with self._explaining():
            if b"\0" in text:
                raise InputError("it has a NUL byte, so it is not UTF-8 text; save it as CSV in UTF-8")
            self.separator = layout.find_separator(text)
            sample = self._read_top(text)
            marks = cells.decimal_marks(cells.amount(cell)[0] for row in sample for cell in row.cells)
            self.spelling = cells.Spelling(self.separator, min(marks) if len(marks) == 1 else None, dayfirst)
            self._parsed = self._parse_checked(sample)
            given = dict(enumerate(self.header.cells if self.header else ()))
            names = [cells.label(given[i]) if given.get(i) else f"column{i + 1}" for i in self._parsed]
            names[0] = "" if given.get(0) == "" and len(names) > 1 else names[0]
            self.places = {name: i for i, name in enumerate(names)}
            if repeated := [name for i, name in enumerate(names) if self.places[name] != i]:
                raise InputError(f"two columns are named {repeated[0]!r}; rename one")

    def frame(self, names: Collection[str] | None = None, categories: Collection[str] = (), codes: bool = True) -> Any:
        """The values of some columns or all, as `read_table` gives them. Without `codes`, 007 is a number."""
        columns = {name: self._parsed[self.places[name]] for name in (self.places if names is None else names)}
        doubtful = [name for name in columns if name in categories or self._may_differ(name, columns[name], codes)]
        spelling, units = self.spelling._replace(codes=codes), {}
        for name, column in (columns | dict(self.text(doubtful).items())).items():
            if column.dtype.kind == "O":
                columns[name], units[name] = self._interpret(name, column, name in categories, spelling)
        frame = pd.DataFrame(columns, self._parsed.index, copy=False)
        frame = frame.set_index("").rename_axis(None) if "" in frame else frame
        frame.attrs = {"header": self.header is not None, "units": {name: u for name, u in units.items() if u}}
        return frame

    def text(self, names: Sequence[str]) -> pd.DataFrame:
        """The cells of some columns, as they are written."""
        places = [self.places[name] for name in names]
        found = self._parse(usecols=places, dtype=object, na_filter=False) if places else self._parsed
        return found[places].set_axis(names, axis=1)

    def records(self) -> Iterator[Record]:
        """The rows of the body, and the filler between them."""
        return records(self.body, self.separator, self._first_line)

    def _read_top(self, text: bytes) -> list[Record]:
        """Set what lies above the data, and give its first rows."""
        top, rows, size = [], [], 0
        for record in records(text, self.separator):
            top.append(record)
            rows += [record] * bool(record.cells)
            if len(rows) == layout.SAMPLE_ROWS or ((size := size + len(record.cells)) > 20_000 and len(rows) > 30):
                break
        self.header, start = layout.find_header(rows) if rows else (None, 0)
        if start == len(rows):
            raise InputError("it has a header but no rows" if rows else "it is empty")
        self.above, self._first_line = top[: top.index(rows[start])], rows[start].line
        self.body = text[sum(len(record.text.encode()) for record in self.above) :]
        if not self.header and self.above and (mark := layout.COMMENT.match(self.above[-1].text)):  # as NumPy writes it
            names = next(records(self.above[-1].text[mark.end() :].encode() + b"\n", self.separator))
            if len(names.cells) == len(rows[start].cells) and not any(map(cells.is_value, names.cells)):
                self.header = self.above[-1]._replace(cells=names.cells)
        return rows[start:]

    @functools.cached_property
    def _rows(self) -> bytes:
        """The body without its filler."""
        ends = [0, *(filler.start() for filler in _FILLER.finditer(self.body))]
        if any(self.body.count(b'"', *span) % 2 for span in itertools.pairwise(ends)):  # It may be inside a cell.
            return "".join(record.text for record in self.records() if record.cells).encode()
        return _FILLER.sub(b"\n", self.body) if len(ends) > 1 else self.body

    def _parse(self, **options: Any) -> pd.DataFrame:
        """With `low_memory`, pandas would guess a column's type anew in each chunk."""
        options |= {"sep": r"\s+" if self.separator == layout.BLANK else self.separator, "names": range(self._width)}
        return pd.read_csv(io.BytesIO(self._rows), header=None, skipinitialspace=True, low_memory=False, **options)

    def _parse_checked(self, sample: list[Record]) -> pd.DataFrame:
        """pandas fills a short row without a word, and takes a long first row for one with an index."""
        rows, parsed = [self.header or sample[0], *sample], None
        self._width = width = statistics.mode(len(row.cells) for row in [sample[-1], *rows])
        least, decimal = min(used(*rows), width), "," if self.spelling.decimal == "," != self.separator else "."
        with contextlib.suppress(pd.errors.ParserError):
            parsed = self._parse(decimal=decimal, na_values=cells.BLANKS, keep_default_na=False)
            least = next((i for i in range(width, least, -1) if parsed[i - 1].notna().any()), max(least, 1))
        if parsed is None or len(sample[0].cells) > width or parsed[least - 1].hasnans:
            for row in self.records():
                if row.cells and not least <= len(row.cells) <= width:
                    raise ragged(row, width)
        if parsed is None:
            raise InputError("its quotes do not pair up")
        for i, cell in enumerate(parsed.iloc[-1].tolist()):
            if isinstance(cell, str) and cells.TOTAL.fullmatch(cell) and (parsed[i] == cell).sum() == 1:
                raise InputError(f"line {self._line(len(parsed) - 1)} ({cell!r}) is a row of totals; delete it")
        return parsed.iloc[:, :least]

    def _may_differ(self, name: str, column: pd.Series, codes: bool) -> bool:
        """Whether pandas may have changed the meaning of a column: NA, 20240131, 1.234, 007, or 19 digits."""
        kind = column.dtype.kind
        if kind not in "fiu":
            return column.hasnans and b"NA" in self.body
        if name.lower() == "date" or (kind == "f" and self.separator == ";" and not self.spelling.decimal):
            return True
        values = column.to_numpy()  # Its first rows nearly always show a column of fractions.
        is_whole = kind != "f" or not any((np.floor(part) < part).any() for part in (values[:99], values))
        return codes and is_whole and (self._has_padding or (kind == "f" and column.abs().max() >= 2**53))

    @functools.cached_property
    def _has_padding(self) -> bool:
        """Whether a cell may be a whole number with a zero in front. A search that starts with a literal is quick."""
        leads = (re.escape(lead) for lead in {*self.separator, *'\n\t" '} if lead.encode() in self.body)
        found = (re.search(rf"{lead}0\d++(?![-:./])".encode(), self.body) for lead in leads)
        return bool(re.match(rb"0\d", self.body) or any(found))

    def _interpret(self, name: str, column: pd.Series, is_category: bool, spelling: cells.Spelling) -> tuple[Any, str]:
        parsed, is_plain = self._parsed[self.places[name]], not is_category and name.lower() != "date"
        if is_plain and parsed.dtype.kind == "i" and not re.search(r"\n\s*0\d", "\n".join(["", *column.tolist()])):
            return parsed, ""  # The zeros in front are in another column.
        which, distinct = pd.factorize(column, use_na_sentinel=False)
        texts = ["" if text != text else str(text) for text in distinct.tolist()]
        try:
            found = (cells.labels(texts), "") if is_category else cells.interpret(name, texts, which, spelling)
        except cells.CellError as error:
            cell, problem = error.args
            line = self._line(int((which == [text.strip() for text in texts].index(cell)).argmax()))
            raise FileError(f"cannot read {self.path}: line {line}, column {name!r}: {cell[:60]!r} {problem}") from None
        return found[0].take(which), found[1]

    def _line(self, row: int) -> int:
        return next(itertools.islice((record.line for record in self.records() if record.cells), row, None))

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError as error:
            raise FileError(f"cannot read {self.path}: it is not UTF-8 text; save it as CSV in UTF-8") from error
        except (InputError, csv.Error) as error:
            hint = "; a quote may never be closed" * isinstance(error, csv.Error)
            raise FileError(f"cannot read {self.path}: {error}{hint}") from error
