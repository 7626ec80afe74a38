"""Where a table lies in its text: the separator, the titles above it and the header."""

import csv
import io
import itertools
import re
import statistics
from collections.abc import Iterator
from typing import NamedTuple

from simplexnet._base.errors import InputError
from simplexnet.io.tables.cells import is_gap, is_number, is_value, is_word

BLANK, NONE = " ", "\x1f"  # the separators of a table aligned by blanks, and of a table of one column
SAMPLE_ROWS, SAMPLE_COLUMNS = 200, 64
# A line that is no row: bare separators, a comment, a code fence or a rule. #1001 is an id, and no comment.
_RULE = r"(?:[+:,;| \t]*+[-=]){2}[-=+:,;| \t]*+"
FILLER = re.compile(rf'(?:(?:[ \t,;|]|""(?!"))*+|[ \t]*#+(?: [^\r\n]*)?|```\w*|{_RULE})(?=\r|\n|\Z)')
COMMENT = re.compile(r"\s*(?:#+(?![#,;|\t]|N/A|DIV/|VALUE!|REF!)|%+ |//)\s*")  # above the data
NAME = re.compile(r"'.*|[^\W\d][\w ]*")  # One such word makes a header of a row of numbers.


class Record(NamedTuple):
    """One row: its line, counted from 1, its text as stored, and its cells unless it is filler."""

    line: int
    text: str
    cells: list[str]


def records(text: bytes, separator: str, line: int = 1) -> Iterator[Record]:
    """The rows in UTF-8 text."""
    taken: list[str] = []

    def lines() -> Iterator[str]:
        for stored in io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", newline=""):
            taken.append(stored)
            is_filler = len(taken) == 1 and FILLER.match(stored)
            yield "" if is_filler else stored.replace("\t", " ").strip() if separator == BLANK else stored
        if taken:
            raise InputError(f"a quote on line {line} is never closed")

    for cells in csv.reader(lines(), delimiter=separator, skipinitialspace=True):
        yield Record(line, "".join(taken), [cell if cell.startswith("'") else cell.strip() for cell in cells])
        line += len(taken)
        taken.clear()


def used(*rows: Record) -> int:
    """The number of columns up to the last that holds something. Lines may end with a separator."""
    return max(next((i for i in range(len(row.cells), 0, -1) if row.cells[i - 1]), 0) for row in rows)


def ragged(row: Record, width: int) -> InputError:
    """The error for a row that has the wrong number of cells."""
    count = used(row) if len(row.cells) == width else len(row.cells)
    return InputError(
        f"line {row.line} ({row.text.strip()[:60]}) has {count} cells where the other rows have {width}; "
        "complete it, put quotes around values such as 1,5 that hold the separator, or an empty line below a title"
    )


def find_separator(text: bytes) -> str:
    """The first that cuts the later lines into values, or else the one that is in the longest run of lines."""
    head = re.sub(r'"[^"]*"', "quoted", text[: 1 << 20].decode(errors="replace")).splitlines()
    lines = list(itertools.islice((line.strip(" ") for line in head if not FILLER.match(line)), SAMPLE_ROWS))
    last = lines[len(lines) // 2 :][-10:]

    def cells(separator: str) -> Iterator[str]:
        return (cell for line in last for cell in line.split(separator.strip(" ") or None)[:SAMPLE_COLUMNS])

    def longest_run(separator: str) -> int:
        return max(len(list(run)) * has for has, run in itertools.groupby(lines, lambda line: separator in line))

    found = [separator for separator in "\t;|, " if sum(separator in line for line in last) >= len(last) / 2 > 0]
    if clean := next((separator for separator in found if not any(map(is_word, cells(separator)))), None):
        return clean
    if found == [",", BLANK] and not any(
        "," in c and is_word(c) for line in lines for c in line.split()[:SAMPLE_COLUMNS]
    ):
        return BLANK  # Every comma is a decimal mark.
    if found != [BLANK]:
        return max((separator for separator in found if separator != BLANK), key=longest_run, default=NONE)
    is_regular = any(map(is_value, cells(BLANK))) or len({len(line.split()) for line in lines}) == 1
    return BLANK if is_regular and any(map(is_word, last)) else NONE  # 5 kg and New York are one cell each.


def find_header(rows: list[Record]) -> tuple[Record | None, int]:
    """The row of names among a table's first `rows`, if there is one, and the position of the first row of data.

    The later rows show which columns hold values. A header has words in those, and data does not.
    """
    voters = [row for row in rows if any(map(is_value, row.cells[:SAMPLE_COLUMNS]))] or rows
    width = statistics.mode(len(row.cells) for row in reversed(voters))
    full = [i for i, row in enumerate(rows) if len(row.cells) == width]
    last = [rows[i] for i in full[len(full) // 2 :][-10:]]
    columns, count = enumerate(zip(*(row.cells for row in last), strict=True)), used(*last)
    valued = [j for j, cells in columns if 0 < sum(map(is_value, cells)) >= sum(map(is_word, cells))]
    filled = [sum(map(bool, row.cells)) for row in rows]
    stands_apart = [i == 0 or rows[i - 1].line + 1 < row.line for i, row in enumerate(rows)]

    def has_values(i: int) -> bool:
        return any(map(is_value, rows[i].cells))

    def could_name(i: int) -> bool:
        cells = rows[i].cells
        if len(cells) < count or used(rows[i]) > width or (filled[i] <= count / 2 and not all(cells[1:count])):
            return False
        has_name = any(is_word(cells[j]) and NAME.fullmatch(cells[j]) for j in valued)
        return has_name or not (has_values(i) or all(map(is_gap, cells)))

    def is_title(i: int) -> bool:  # or a pair, such as `Rows,120`
        return is_word(rows[i].cells[0]) and (filled[i] < min(3, count) or (filled[i] == 2 and has_values(i)))

    top = next(itertools.filterfalse(is_title, range(len(rows))), 0)
    if has_values(top) or not could_name(top) or not (count > 2 or 0 in valued or stands_apart[top]):
        top = 0  # With no header below them, the pairs are data.
    data = [i for i in full if i >= top and valued and not any(is_word(rows[i].cells[j]) for j in valued)]
    if data[:1] == [top] and not rows[top].cells[0] and not has_values(top) and could_name(top):
        return rows[top], top + 1  # The only values are those of an index, which has no name.
    above = [i for i in range(top, min(data, default=len(rows))) if not (data and COMMENT.match(rows[i].text))]
    if named := list(filter(could_name, above)):
        # Words just below a header are a faulty row, which its columns refuse. After an empty line they replace it.
        at = max(i for i in named if i == named[0] or (data and stands_apart[i] and not has_values(i)))
        return rows[at], at + 1
    faulty = (i for i in above if i in full and has_values(i) and filled[i] >= min(3, count))
    start = min([*faulty, *(i for i in above if all(map(is_number, rows[i].cells))), *(data or full)])
    if start - 1 in above and not stands_apart[start] and not has_values(start - 1):
        row = rows[start - 1]
        if len(row.cells) == count - 1 and (rows[start].text[0] == '"' or 0 not in valued):
            return row._replace(cells=["", *row.cells]), start  # R writes no name above its row labels.
        if filled[start - 1] > 1 or all(is_value(rows[i].text.strip()) for i in data):  # 1,5 may be one value.
            raise ragged(row, width)
    return (rows[0], 1) if _is_numbering(rows) else (None, start)


def _is_numbering(rows: list[Record]) -> bool:
    """Whether the first row is `0,1,2`, as pandas names columns, and the rest show that it is no data."""
    first, numbers = rows[0].cells, [str(i) for i in range(len(rows[0].cells))]
    if first != numbers or len(first) < 2 or len(rows) < 5:
        return len(rows) > 1 and first == ["", *numbers[:-1]]
    is_header = not any(cell.lstrip("-").isdigit() for row in rows[1:] for cell in row.cells)
    if is_header and len(first) <= 3:
        raise InputError(f"line {rows[0].line} may number the columns or be data; name them, or write 0.0 for 0")
    return is_header
