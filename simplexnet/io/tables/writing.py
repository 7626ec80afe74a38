"""Writing a table so that it reads back as it is, or changing some cells of one and nothing else."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping

import pandas as pd

from simplexnet._base.errors import FileError
from simplexnet._base.files import PathLike
from simplexnet.io.compressed import content_suffix, writing_text
from simplexnet.io.tables import cells
from simplexnet.io.tables.layout import BLANK, NAME
from simplexnet.io.tables.tables import Table

SEPARATORS = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": "\t", ".dat": "\t"}
CELLS_AT_ONCE = 1 << 18
# Any separator, since the reader is not told which, but for the blank before a time; or a comment or rule.
_NEEDS_QUOTES = re.compile(r'[,;|"\t\r\n]| (?!\d\d:\d\d)|^[#%/`]|^[-=+:]+$')


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    """Write a table that `read_table` reads back exactly, and in which a spreadsheet finds no formula.

    Parameters
    ----------
    frame : DataFrame
        Its index is written first, unless it only counts the rows from zero and has no name.
    path : path
        Commas separate a .csv, and tabs a .tsv, .tab, .txt or .dat. Add .gz, .bz2 or .xz to compress it.
    """
    index = frame.index
    if index.names != [None] or index.dtype.kind != "i" or not index.equals(pd.RangeIndex(len(frame))):
        frame = frame.reset_index(names=[name or "" for name in index.names], allow_duplicates=True)
    columns = {i: _protected(str(name), column) for i, (name, column) in enumerate(frame.items())}
    write_cells(pd.DataFrame(columns, copy=False).set_axis(frame.columns, axis=1), path, table_separator(path))


def write_cells(frame: pd.DataFrame, path: PathLike, separator: str, header: bool = True) -> None:
    """Write the columns of `frame`. Text stays as it is, unless a spreadsheet would run it."""
    with writing_text(path) as file:
        file.writelines(table_lines(frame, separator, header))


def table_lines(frame: pd.DataFrame, separator: str, header: bool) -> Iterator[str]:
    """The text that `write_cells` writes, some lines at a time."""
    if header:
        yield separator.join(_header(frame)) + "\n"
    step = max(1, CELLS_AT_ONCE // max(frame.shape[1], 1))
    for start in range(0, len(frame), step):
        columns = (_spelled(column, separator) for _, column in frame.iloc[start : start + step].items())
        yield "\n".join(map(separator.join, zip(*columns, strict=True))) + "\n"


def beside(copied: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """The columns that a command copies from its input, and then its results, which keep their names."""
    copied = copied.rename(columns=lambda name: f"{name} (input)" if name in results.columns else name)
    return pd.concat([copied, results.set_axis(copied.index)], axis=1)


def table_separator(path: PathLike) -> str:
    """The separator that `write_table` uses for `path`. A name that it cannot write is refused."""
    if content_suffix(path) not in SEPARATORS:
        raise FileError(f"cannot write {path}: a table is written as one of {', '.join(SEPARATORS)}")
    return SEPARATORS[content_suffix(path)]


def rewrite(table: Table, changes: Mapping[str, Iterable[str | None]], path: PathLike) -> None:
    """Copy a table's file, with new text in some columns. Where that is None, the cell stays."""
    separator, quoted = table.separator, r'"(?:[^"]|"")*+"'
    pattern = rf"(?:^|(?<=[{separator}]))( *{quoted}[^{separator}\r\n]*|[^{separator}\r\n]*)"
    split = re.compile(rf"({quoted}[^ \t\r\n]*|[^ \t\r\n]+)" if separator == BLANK else pattern).split
    columns = [(2 * table.places[name] + 1, iter(texts)) for name, texts in changes.items()]
    with writing_text(path) as file:
        file.write("\ufeff" * table.bom + "".join(record.text for record in table.above))
        for record in table.records():
            parts = split(record.text)  # The cells are at the odd places.
            for place, texts in columns:
                if record.cells and (new := next(texts)):
                    new = f'"{new}"' if separator in new and '"' not in parts[place] else new
                    parts[place] = parts[place].replace(parts[place].strip(' "'), new, 1)
            file.write("".join(parts))


def _protected(name: str, column: pd.Series) -> pd.Series:
    """The column, with a sign before the cells that would be read back as something else."""
    if name.lower() == "date" and column.dtype.kind in "iu" and column.between(1800_00_00, 2200_00_00).all():
        return "+" + column.astype("str")
    if column.dtype.kind != "O" or pd.api.types.infer_dtype(column.astype(object)) != "string":
        return column.astype("str") if column.dtype.kind == "M" else column  # Dates at midnight lose the time.
    which, distinct = pd.factorize(column.dropna().astype("str"))
    texts = distinct.tolist()
    with contextlib.suppress(cells.CellError):
        found = cells.interpret(name, texts, which, cells.Spelling())[0]
        if found.dtype == "str" and found.tolist() == texts and not any(map(cells.TOTAL.fullmatch, texts)):
            return column
    return column.astype("str").map({text: "'" * cells.can_be_misread(text) + text for text in texts})


def _header(frame: pd.DataFrame) -> Iterator[str]:
    """Names that are values, such as years, need an apostrophe, unless a word above numbers shows the header."""
    numeric = (str(name) for name, column in frame.items() if column.dtype.kind in "fiu" and not column.hasnans)
    is_shown = any(NAME.fullmatch(name) and cells.is_word(name) for name in numeric)
    for i, name in enumerate(map(str, frame.columns)):
        is_safe = (is_shown or cells.is_word(name)) and cells.label(name) == name and not cells.FORMULA.match(name)
        yield "" if i == len(name) == 0 else _quoted(name if is_safe and name else f"'{name}")


def _spelled(column: pd.Series, separator: str) -> Iterable[str]:
    texts = map(str, (column.astype(object).fillna("NaN") if column.hasnans else column).tolist())
    if column.dtype.kind in "fiub":
        return texts
    safe = (f"'{text}" if cells.FORMULA.match(text) and cells.is_word(text) else text for text in texts)
    return (_quoted(text) or '""' * (separator == BLANK) for text in safe)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
