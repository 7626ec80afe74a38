"""Tables as people save them."""

import contextlib
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from simplexnet._base.errors import FileError, InputError
from simplexnet._base.files import PathLike
from simplexnet.io.compressed import content_suffix, read_content, writing_text
from simplexnet.io.tables import cells as table_cells
from simplexnet.io.tables.layout import Layout, Record, find_layout, ragged, records

SEPARATORS = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": "\t", ".dat": "\t"}

# Lines of bare separators, comments and code fences. Their line ends stay, and with them the line numbers.
_FILLER = re.compile(rb'\n(?=[ \t",;|#`])(?:[ \t]+|(?:(?:"")? *[,;\t|] *)+(?:"")?|#(?: [^\n]*)?|```)(?=\n|\Z)')
_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum):?", re.IGNORECASE)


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

    Raises
    ------
    FileError
        If the file is malformed or ambiguous. The message gives the line, the value and the fix.
    """
    try:
        text = _read_text(path)
        layout = find_layout(_lines(text))
        return _table(_Body.of(text, layout), categories, dayfirst)
    except UnicodeDecodeError as error:
        raise FileError(f"cannot read {path}: it is not UTF-8 text; save it as CSV in UTF-8") from error
    except (InputError, csv.Error) as error:
        raise FileError(f"cannot read {path}: {error}") from error


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    """Write a table that `read_table` reads back exactly, and in which a spreadsheet finds no formula.

    Parameters
    ----------
    frame : DataFrame
        Its index is written first, unless it only counts the rows from zero and has no name.
    path : path
        Commas separate a .csv, and tabs a .tsv, .tab, .txt or .dat. Add .gz, .bz2 or .xz to compress it.
    """
    separator = table_separator(path)
    if frame.index.names != [None] or not frame.index.equals(pd.RangeIndex(len(frame))):
        frame = frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)
    columns = {i: _guarded(column) for i, (_, column) in enumerate(frame.items())}
    names = [_as_text(str(name)) for name in frame.columns]
    with writing_text(path) as file:
        table = pd.DataFrame(columns, copy=False)
        table.to_csv(file, sep=separator, header=names, index=False, na_rep="NaN", lineterminator="\n")


def table_separator(path: PathLike) -> str:
    """The separator that `write_table` uses for `path`. A name that it cannot write is refused."""
    if content_suffix(path) not in SEPARATORS:
        raise FileError(f"cannot write {path}: a table is written as one of {', '.join(SEPARATORS)}")
    return SEPARATORS[content_suffix(path)]


def _read_text(path: PathLike) -> bytes:
    """The file's bytes, with one kind of line end."""
    data = read_content(path)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b"\0" in data:
        line = data.count(b"\n", 0, data.index(b"\0")) + 1
        raise InputError(f"line {line} has a NUL byte, so it is not UTF-8 text; save it as CSV in UTF-8")
    return data


def _lines(text: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(text), encoding="utf-8-sig")


class _Body(NamedTuple):
    """The rows below the header. pandas parses them; `records` goes over them again only to find a fault."""

    text: bytes
    layout: Layout

    @classmethod
    def of(cls, text: bytes, layout: Layout) -> "_Body":
        start = sum(map(len, itertools.islice(io.BytesIO(text), layout.first_line - 1)))
        return cls(_FILLER.sub(b"\n", text[start:]), layout)

    def records(self) -> Iterator[Record]:
        return records(_lines(self.text), self.layout.separator, self.layout.first_line)

    def line(self, row: int) -> int:
        return next(itertools.islice(self.records(), row, None)).line

    def check_widths(self, least: int) -> None:
        for row in self.records():
            if not least <= len(row.cells) <= self.layout.width:
                raise ragged(row, self.layout.width)

    def parse(self, as_text: Collection[int]) -> pd.DataFrame:
        separator, decimal = self.layout.separator, self.layout.decimal
        try:
            return pd.read_csv(
                io.BytesIO(self.text),
                sep=r"\s+" if separator == " " else separator.replace("\0", "\x1f"),
                decimal=decimal if decimal and decimal != separator else ".",
                header=None,
                dtype=dict.fromkeys(as_text, object),
                na_values=table_cells.BLANKS,
                keep_default_na=False,
                skipinitialspace=True,
                low_memory=False,  # Otherwise a column's type is guessed anew in each chunk.
            )
        except pd.errors.ParserError as error:
            self.check_widths(self.layout.width)
            *_, last = self.records()
            raise InputError(f"a quote on line {last.line} is never closed") from error


def _table(body: _Body, categories: Collection[str], dayfirst: bool | None) -> pd.DataFrame:
    header = body.layout.names
    given = [
        name if isinstance(name, str) else "" for name in table_cells.categories(header or [""] * body.layout.width)
    ]
    names = [name or f"column{i + 1}" for i, name in enumerate(given)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"two columns are named {repeated[0]!r}; rename one")
    raw = body.parse([i for i, name in enumerate(names) if name in categories])
    for _ in range(body.layout.spare):
        if raw.iloc[:, -1].isna().all():
            raw = raw.iloc[:, :-1]
    if raw.iloc[:, -1].hasnans:  # pandas fills a short row without a word.
        body.check_widths(raw.shape[1])
    _check_for_totals(body, raw)
    columns = {
        name: _column(body, name, column, name in categories, dayfirst)
        for name, (_, column) in zip(names, raw.items(), strict=False)
    }
    frame = pd.DataFrame(columns, copy=False)
    if header and len(columns) > 1 and given[0] in ("", "#", "Unnamed: 0"):
        frame = frame.set_index(names[0]).rename_axis(None)
    frame.attrs["header"] = header is not None
    return frame


def _column(body: _Body, name: str, column: pd.Series, is_text: bool, dayfirst: bool | None) -> Any:
    if column.dtype.kind in "fiub":
        return _numbered_dates(column) if name.lower() == "date" else column
    codes, distinct = pd.factorize(column)
    texts = [str(text) for text in distinct.tolist()]

    def refuse(position: int, problem: str) -> NoReturn:
        line = body.line(int((codes == position).argmax()))
        raise InputError(f"line {line}, column {name!r}: {texts[position][:60]!r} {problem}")

    if is_text:
        values = table_cells.categories(texts)
    else:
        counts = np.bincount(codes[codes >= 0], minlength=len(texts))
        values = table_cells.interpret(texts, counts, body.layout.decimal, dayfirst, refuse)
    return pd.api.extensions.take(values, codes, allow_fill=True)


def _numbered_dates(column: pd.Series) -> pd.Series:
    """A column called date may hold 20240131, or a spreadsheet's count of days."""
    known = column.dropna()
    if len(known) and known.between(20_000, 80_000).all():
        return pd.to_datetime(column, unit="D", origin="1899-12-30").dt.round("s")
    if column.dtype.kind == "i" and column.between(1800_01_01, 2200_01_01).all():
        with contextlib.suppress(ValueError):
            return pd.to_datetime(column.astype(str), format="%Y%m%d")
    return column


def _check_for_totals(body: _Body, raw: pd.DataFrame) -> None:
    for position, cell in enumerate(raw.iloc[-1].tolist()):
        if isinstance(cell, str) and _TOTAL.fullmatch(cell.strip()) and (raw[position] == cell).sum() == 1:
            raise InputError(f"line {body.line(len(raw) - 1)} ({cell!r}) is a row of totals; delete it")


def _guarded(column: pd.Series) -> pd.Series:
    return column if column.dtype.kind in "fiubMm" else column.astype(object).map(_as_text)


def _as_text(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running `value`."""
    is_formula = isinstance(value, str) and table_cells.FORMULA.match(value) and not table_cells.is_number(value)
    return f"'{value}" if is_formula else value
