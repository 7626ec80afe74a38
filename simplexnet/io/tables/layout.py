"""Where a table lies in its text: the separator, the title rows and the header."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from simplexnet._base.errors import InputError
from simplexnet.io.tables.cells import decimal_mark, is_gap, is_number, is_value, plain

# In order of preference. A space stands for any run of blanks, and NUL for a table of one column.
SEPARATORS = "\t;|, \0"
SAMPLE_LINES, SAMPLE_CELLS = 200, 64
ALL_VALUES = 4  # the best fit of a separator
_COMMENT = re.compile(r"\s*(?:#+(?![N#,;\t]|DIV/|VALUE!|REF!)|%+ |// |```)\s*")


class Record(NamedTuple):
    """The cells of one row, and the line on which it starts, counted from 1."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        """How many cells hold something."""
        return sum(map(bool, self.cells))


class Layout(NamedTuple):
    """How to read a table's body. `names` has one entry a column, and is None without a header.

    The last columns are `spare` if they have neither a name nor a cell, as when lines end with a separator.
    """

    separator: str
    first_line: int
    width: int
    spare: int
    names: list[str] | None
    decimal: str | None


def records(lines: Iterable[str], separator: str, first_line: int = 1) -> Iterator[Record]:
    """The rows in `lines`, apart from blank lines."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = first_line
    for cells in reader:
        if len(cells) > 1 or (cells and cells[0].strip()):
            yield Record(line, [cell.strip() for cell in cells])
        line = first_line + reader.line_num


def find_layout(text: Iterable[str]) -> Layout:
    """The layout that the first lines of `text` show."""
    lines, comments = _head(text)
    separator = _separator(lines)
    rows = [row for row in records(lines, separator) if "".join(row.cells).strip("-=")]  # no rules
    if not rows:
        raise InputError("it is empty")
    width = _usual_width(rows)
    body = [row for row in rows if len(row.cells) == width]
    numeric = _value_columns(body[len(body) // 2 :])
    start = _first_data_row(rows, width, numeric)
    header = _header(rows[:start], rows[start:], width) if start else None
    if header is None and _names_among_numbers(rows[start:], numeric):
        header, start = rows[start].cells, start + 1
    if start == len(rows):
        raise InputError("it has a header but no rows")
    if header is None and (comment := comments.get(rows[start].line - 1)):
        header = _commented_header(comment, separator, width)
    cells = (plain(cell) for row in rows[start:] for cell in row.cells[:SAMPLE_CELLS])
    spare = width - _used([header or [], *(row.cells for row in rows[start:])])
    return Layout(separator, rows[start].line, width, spare, header, decimal_mark(cells))


def ragged(row: Record, width: int) -> InputError:
    """The error for a row that has the wrong number of cells."""
    shown = ", ".join(row.cells)[:60]
    return InputError(
        f"line {row.line} ({shown}) has {len(row.cells)} cells where the other rows have {width}; "
        "complete or delete it, and put quotes around values that hold the separator"
    )


def _head(text: Iterable[str]) -> tuple[list[str], dict[int, str]]:
    """The first lines with their comments blanked, and those comments by line."""
    lines: list[str] = []
    comments = {}
    rows = size = 0
    for line in text:
        if mark := _COMMENT.match(line) or re.match(r'"?sep=.', line):
            comments[len(lines) + 1], line = line[mark.end() :], "\n"
        lines.append(line)
        rows, size = rows + bool(line.strip(SEPARATORS + "\n")), size + len(line)
        if rows >= SAMPLE_LINES or (size > 100_000 and rows >= 30):
            break
    return lines, comments


def _used(rows: Iterable[list[str]]) -> int:
    """The number of columns up to the last that holds something."""
    return max(next((i for i in range(len(cells), 0, -1) if cells[i - 1]), 0) for cells in rows)


def _usual_width(rows: list[Record]) -> int:
    """The commonest width. Rows with numbers count for more, and the widest wins a tie: titles are short."""
    if len({len(row.cells) for row in rows}) == 1:
        return len(rows[0].cells)
    votes: Counter[int] = Counter()
    for row in rows:
        votes[len(row.cells)] += 4 if any(map(is_value, row.cells[:SAMPLE_CELLS])) else 1
    return max(votes, key=lambda width: (votes[width], width))


def _separator(lines: list[str]) -> str:
    """The first of those that fit best."""
    text, fits = "".join(lines), {}
    for separator in SEPARATORS:
        fits[separator] = _fit(lines, separator) if separator in text or separator in " \0" else 0
        if fits[separator] == ALL_VALUES:
            break
    return max(fits, key=fits.__getitem__)


def _fit(lines: list[str], separator: str) -> float:
    """How well `separator` cuts the last lines into equal rows of values, with no other separator left."""
    try:
        rows = [row for row in records(lines, separator) if row.filled]
    except csv.Error:
        return 0
    rows = rows[len(rows) // 2 :][-20:]
    width = _usual_width(rows) if rows else 0
    if width == 1 and separator != "\0":
        return 0
    score = 0.0
    for row in rows:
        if len(row.cells) == width:
            cells = [cell for cell in row.cells if cell][:SAMPLE_CELLS]
            marks = (ALL_VALUES if is_value(c) or is_gap(c) else 1 if re.search("[\t;|,]", c) else 3 for c in cells)
            score += sum(marks) / len(cells)
    return score / max(len(rows), 1)


def _value_columns(rows: list[Record]) -> list[int]:
    """The columns in which most of these rows have a number or a date."""
    columns = itertools.islice(zip(*(row.cells for row in rows[-20:]), strict=True), 100 * SAMPLE_CELLS)
    votes = (sum(1 if is_value(cell) else -1 for cell in column if not is_gap(cell)) for column in columns)
    return [column for column, vote in enumerate(votes) if vote > 0]


def _first_data_row(rows: list[Record], width: int, numeric: list[int]) -> int:
    full = [i for i, row in enumerate(rows) if len(row.cells) == width]
    if not numeric:  # Only text: the first row that is not a title names the columns.
        first = next((i for i in full if rows[i].filled > 1), full[0])
        return first if all(map(is_gap, rows[first].cells)) else first + 1
    for i in full:
        cells = [rows[i].cells[column] for column in numeric]
        values, words = sum(map(is_value, cells)), sum(not (is_gap(c) or is_value(c)) for c in cells)
        is_detail = rows[i].filled <= 2 and not is_value(rows[i].cells[0]) and _header_follows(rows[i:], numeric)
        is_flawed = values == words > 0 and not any(map(_is_name, cells))
        is_clean = words == 0 and (i > 0 or rows[i].filled == width)
        if not is_detail and (values > words or is_flawed or is_clean):
            return i
    return full[-1]


def _header_follows(rows: list[Record], numeric: list[int]) -> bool:
    """Whether a row of names comes soon after `rows[0]`, which is then a detail such as `Rows,120`."""
    width = len(rows[0].cells)
    for row in rows[1:10]:
        if len(row.cells) == width and is_value(row.cells[0]):
            return False
        if row.filled == width and not any(is_value(cell) or is_gap(cell) for cell in row.cells):
            return width > 2 or 0 in numeric
    return False


def _header(above: list[Record], body: list[Record], width: int) -> list[str] | None:
    """The names in the last row `above` the body, or None if those rows are only a title."""
    for row in above:
        if all(is_number(cell) for cell in row.cells):
            raise ragged(row, width)
    *titles, last = above
    names = last.cells[: _used([last.cells])]
    used = _used(row.cells for row in body) if body else width
    if titles and titles[-1].line == last.line - 1 and _could_name(titles[-1], used):
        raise InputError(
            f"lines {titles[-1].line} and {last.line} ({', '.join(names)[:60]}) both look like column names; "
            "keep one row of names, and no units or text among the numbers"
        )
    if len(names) == used - 1 and len(last.cells) < width and _labels_rows(body, names):
        names.insert(0, "")  # R writes no name above its row labels.
    if len(names) <= width and (len(names) >= min(used, width) or (len(last.cells) >= width and last.filled > 1)):
        return names + [""] * (width - len(names))
    adjoins = last.line == body[0].line - 1
    if adjoins and len(names) == 1 and all(re.fullmatch(r"-?\d+,\d+", ",".join(r.cells)) for r in body):
        raise InputError(
            f"line {body[0].line} ({','.join(body[0].cells)}) may be two numbers, or one with a decimal "
            "comma; name both columns, or write a decimal point"
        )
    if adjoins and len(names) > 1 and not any(map(is_value, names)):
        raise InputError(
            f"line {last.line} names {len(names)} columns, but line {body[0].line} has {width} cells; name "
            "every column, put quotes around values that hold the separator, or an empty line below a title"
        )
    if any(_could_name(row, used) for row in titles):
        raise ragged(last, width)
    return None


def _is_name(cell: str) -> bool:
    return bool(re.fullmatch(r"[^\W\d][\w ]*", cell)) and not (is_gap(cell) or is_value(cell))


def _could_name(row: Record, width: int) -> bool:
    names = {cell for cell in row.cells if cell}
    is_full = len(names) == width or (len(names) == width - 1 > 1 and not row.cells[0])
    return is_full and not any(map(is_value, names)) and not row.cells[0].endswith(":")


def _labels_rows(body: list[Record], names: list[str]) -> bool:
    labels = [row.cells[0] for row in body]
    counting = labels == [str(i + 1) for i in range(len(body))]
    return len(names) > 1 and len(set(labels)) == len(labels) and (counting or not any(map(is_number, labels)))


def _names_among_numbers(rows: list[Record], numeric: list[int]) -> bool:
    """Whether the first row is a header though mostly numbers: `date,101,102`, or pandas' `0,1,2`."""
    if len(rows) < 2:
        return False
    first = rows[0].cells
    if any(_is_name(first[column]) for column in numeric):
        return True
    if first[0] == "" and first[1:] == [str(i) for i in range(len(first) - 1)]:
        return True
    if len(first) < 2 or first != [str(i) for i in range(len(first))]:
        return False
    if len(rows) < 5 or any(cell.lstrip("-").isdigit() for row in rows[1:] for cell in row.cells):
        return False
    if len(first) <= 3:
        raise InputError(
            f"line {rows[0].line} ({', '.join(first)}) may number the columns or be a row of data; "
            "replace it with names, or write 0.0 for 0"
        )
    return True


def _commented_header(comment: str, separator: str, width: int) -> list[str] | None:
    """The names in a comment just above the body, where NumPy's `savetxt` puts them."""
    names = next((row.cells for row in records([comment], separator)), [])
    return names if len(names) == width and not any(map(is_value, names)) else None
