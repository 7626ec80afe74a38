"""What the text in a table's column means: numbers, dates, booleans or labels."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simplexnet._base.checks import Ints

# Missing in any column, and missing only among values: "None" is a fine label.
BLANKS = {"", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "<NA>", "NaT"}
GAPS = {blank.lower() for blank in BLANKS} | {"none", "-nan", "n.a.", "?", "-", "--", ".", "\u2013", "\u2014"}
BOOLEANS = {"true": True, "false": False}
FORMULA = re.compile(r"\s*[=+\-@\t\r]")  # what a spreadsheet would run
TOTAL = re.compile(r"\s*(?:grand )?(?:totals?|sum):?\s*", re.IGNORECASE)

_WHOLE = r"[+-]?(?:\d+|[1-9]\d{{0,2}}(?:[{} ']\d{{3}})+)"
NUMBERS = {  # by decimal mark
    ".": re.compile(rf"(?ai)(?:{_WHOLE.format(',')}(?:\.\d*)?|[+-]?\.\d+)(?:e[+-]?\d+)?|[+-]?inf(?:inity)?"),
    ",": re.compile(rf"(?ai)(?:{_WHOLE.format('.')}(?:,\d+)?|[+-]?,\d+)(?:e[+-]?\d+)?|[+-]?inf(?:inity)?"),
}
_UNIT = r"[$€£¥₹%]|(?:°|[^\W\d])[\w/°]{0,7}"
_AMOUNT = re.compile(rf"([+-]?)([$€£¥₹]?) ?([+-]?[\d.,][\d.,' ]{{0,40}}?(?:e-?\d+)?) ?({_UNIT})?")
_NEGATIVE = re.compile(r"\(([$€£¥₹]?[\d.,' ]+)\)|([\d.,' ]*\d)-")

COMPACT_DATE = re.compile(r"(?:1[89]|2[01])\d\d(?:0[1-9]|1[0-2])[0-3]\d")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_CLOCK = r"(?:,?[ T]\d{1,2}:\d\d[\d:.]{0,13}(?: ?[AP]M)?(?P<zone> ?(?:Z|UTC|GMT|[+-][\d:]{2,5}))?)?"
_DATE = re.compile(
    r"(?i)(?:(?:(?!\d\.\d+\.\d\d\b|\d+\.\d\.\d\d\b)(?P<a>\d\d?)(?P<mark>[-/.])(?P<b>\d\d?)(?P=mark)"  # 1.2.10 is none
    rf"|(?:[a-z]{{3,9}}, )?(?:\d\d?\.?[- ]{_MONTH}[- ]|{_MONTH} \d\d?,? ))(?P<year>\d{{4}}|\d\d)"
    rf"|\d{{4}}(?:[-/.]\d\d?){{2}}){_CLOCK}|(?:1[89]|2[01])\d\d(?:[-/](?:0[1-9]|1[0-2])|-?Q[1-4])|{_MONTH}[- ]\d{{4}}"
)


class CellError(Exception):
    """Its arguments are the text of a cell, and what is wrong with it."""


class Spelling(NamedTuple):
    """What is known of how a file spells its values."""

    separator: str = ","
    decimal: str | None = None
    dayfirst: bool | None = None
    codes: bool = True  # whether 007 is a code, and not a number


def amount(text: str) -> tuple[str, str]:
    """The number and the unit in a text such as 1.5, (5), $5 or 12 kg. The number is empty if there is none."""
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2019", "'").strip()
    if negative := _NEGATIVE.fullmatch(text):
        text = f"-{negative[1] or negative[2]}"
    if is_number(text):
        return text, ""
    match = _AMOUNT.fullmatch(text)
    return (match[1] + match[3], match[2] + (match[4] or "")) if match and is_number(match[1] + match[3]) else ("", "")


def is_number(text: str) -> bool:
    """Whether `text` is a plain number, with either decimal mark."""
    return bool(NUMBERS["."].fullmatch(text) or NUMBERS[","].fullmatch(text))


def is_gap(text: str) -> bool:
    """Whether `text`, among values, stands for a missing one."""
    return text.strip().lower() in GAPS


def is_value(text: str) -> bool:
    """Whether `text` is a boolean, a date or a number, with or without a unit."""
    return bool(is_number(text) or text.lower() in BOOLEANS or _DATE.fullmatch(text) or amount(text)[0])


def is_word(text: str) -> bool:
    """Whether `text` is neither a value nor a gap."""
    return not (is_gap(text) or is_value(text))


def can_be_misread(text: str) -> bool:
    """Whether `text` needs an apostrophe before it to be sure of staying as it is, here or in a spreadsheet."""
    bare = text.lstrip("'")
    return bool(FORMULA.match(bare) or TOTAL.fullmatch(bare) or not is_word(bare) or bare != label(bare))


def label(text: str) -> str:
    """A cell as text: without the apostrophe that protects it, or else without the differences that nobody sees."""
    return text[1:] if text[:1] == "'" and can_be_misread(text) else unicodedata.normalize("NFC", text).strip()


def labels(texts: Iterable[str], keep_na: bool = True) -> Any:
    """An array of labels. NA may be missing, or stand for North America."""
    blanks = BLANKS - {"NA"} if keep_na else BLANKS
    return pd.array([None if text.strip() in blanks else label(text) for text in texts], dtype="str")


def decimal_marks(numbers: Iterable[str]) -> Counter[str]:
    """How many of the numbers need each decimal mark."""
    fits = ([mark for mark, pattern in NUMBERS.items() if pattern.fullmatch(number)] for number in numbers)
    return Counter(marks[0] for marks in fits if len(marks) == 1)


def interpret(name: str, texts: Sequence[str], which: Ints, spelling: Spelling) -> tuple[Any, str]:
    """The values of a column's distinct `texts`, and their unit. `which` is the position of each row's text.

    A column that is at least half numbers, or half dates, must be so throughout.
    """
    present = [i for i, text in enumerate(texts) if not is_gap(text)]
    cells, step = [texts[i].strip() for i in present], len(present) // 500 + 1
    is_one_unit = len({amount(cell)[1] for cell in cells[::step]}) == 1 and (len(cells) > 1 or not spelling.codes)
    is_code = spelling.codes and all(map(str.isalnum, cells)) and any(re.fullmatch(r"0\d+", cell) for cell in cells)

    def is_amount(cell: str) -> bool:  # 1st and 4WD are labels, and so is 007.
        return not is_code and bool(is_number(cell) or (amount(cell)[0] and (is_one_unit or not cell.isalnum())))

    def mostly(test: Callable[[str], Any]) -> bool:
        passed = np.array([bool(test(cell)) for cell in cells[::step]])
        return bool(passed.mean() >= 0.5 or np.average(passed, weights=np.bincount(which)[present[::step]]) >= 0.5)

    values, unit = np.zeros(0), ""
    if cells and all(cell.lower() in BOOLEANS for cell in cells):
        values = pd.array([BOOLEANS[cell.lower()] for cell in cells], bool if len(cells) == len(texts) else "boolean")
    elif cells and (mostly(_DATE.fullmatch) or (name.lower() == "date" and all(map(COMPACT_DATE.fullmatch, cells)))):
        values = _dates(cells, spelling.dayfirst)
    elif cells and mostly(is_amount):
        values, unit = _numbers(cells, spelling, has_gaps=len(cells) < len(texts))
    elif cells:
        return labels(texts, keep_na=all(cell == cell.upper() for cell in cells)), ""
    return pd.Series(values, index=present).reindex(range(len(texts))).array, unit


def _numbers(cells: Sequence[str], spelling: Spelling, has_gaps: bool) -> tuple[Any, str]:
    numbers, units = zip(*map(amount, cells), strict=True)
    usual, own = pd.Series(units).mode()[0], decimal_marks(numbers)
    mark = own.most_common(1)[0][0] if own else spelling.decimal
    # Where semicolons separate, or the amounts are money, a point may group thousands too.
    doubtful = "" if mark else ",." if spelling.separator == ";" or usual in {*"$€£¥₹"} else ","
    for cell, number, unit in zip(cells, numbers, units, strict=True):
        if not number:
            raise CellError(cell, "is not a number; correct it, or delete a row of units or names")
        if unit != usual:
            raise CellError(cell, f"is in another unit than its column ({usual or 'none'}); write plain numbers")
        if not NUMBERS[mark or "."].fullmatch(number):
            raise CellError(cell, f"does not use the column's decimal mark ({mark!r}); use one mark throughout")
        if any(sign in number for sign in doubtful):
            raise CellError(cell, "may have a decimal comma or point, or group thousands; write 1.2340 or 1234")
    to_python = {ord(sign): "." if sign == (mark or ".") else None for sign in ",. '"}
    plain = [number.translate(to_python) for number in numbers]
    if not all(number.lstrip("+-").isdigit() and len(number) < 300 for number in plain):
        return np.array(plain, dtype=np.float64), usual
    whole = pd.to_numeric(pd.Series([int(number) for number in plain], dtype=object))
    if whole.dtype.kind not in "iu":  # No integer type holds them.
        return (labels(cells) if spelling.codes else whole.astype(np.float64).array), usual
    return (whole.convert_dtypes() if has_gaps and np.abs(whole * 1.0).max() >= 2**53 else whole).array, usual


def _dates(cells: Sequence[str], dayfirst: bool | None) -> pd.DatetimeIndex:
    """Times with a zone are given in UTC, since the offset of local time changes in summer."""
    zoned = (first := _DATE.fullmatch(cells[0])) and first["zone"]
    dates = pd.to_datetime(pd.Index(cells), format="ISO8601", errors="coerce", utc=True)
    if dates.hasnans or not {"now", "today"}.isdisjoint(cells):  # pandas would look at the clock.
        if stray := next(itertools.filterfalse(_DATE.fullmatch, cells), None):
            raise CellError(stray, "is not a date; write it as 2024-01-31, or delete a row of units or names")
        matches: list[Any] = list(map(_DATE.fullmatch, cells))
        if dayfirst is None:
            dayfirst = next((int(m["a"]) > 12 for m in matches if m["a"] and max(int(m["a"]), int(m["b"])) > 12), None)
        plain = pd.Index([_unambiguous(match, dayfirst) for match in matches])
        dates = pd.to_datetime(plain, format="mixed", errors="coerce", utc=True)
    if dates.hasnans:
        raise CellError(cells[dates.isna().argmax()], "is not a date in the calendar; write it as 2024-01-31")
    return dates if zoned else dates.tz_localize(None)


def _unambiguous(date: re.Match[str], dayfirst: bool | None) -> str:
    """The date with its century, by the POSIX rule, and with the year first if its month is a number."""
    if not date["year"]:
        return re.sub(r"-?[Qq](\d)", lambda quarter: f"-{3 * int(quarter[1]) - 2:02}", date[0])
    year = date["year"] if len(date["year"]) == 4 else ("19" if date["year"] >= "69" else "20") + date["year"]
    clock = date[0][date.end("year") :].lstrip(",")
    if not date["a"]:
        return date[0][: date.start("year")] + year + clock
    a, b = int(date["a"]), int(date["b"])
    if dayfirst is None and date["mark"] != "." and a != b:
        raise CellError(date[0], "may have the day or the month first; write dates as 2024-01-31")
    month, day = (a, b) if dayfirst is False else (b, a)
    if month > 12:
        raise CellError(date[0], "has day and month in another order than its column; write dates as 2024-01-31")
    return f"{year}-{month:02}-{day:02}{clock}"
