"""What the text in a table's column means: numbers, dates or categories."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from simplexnet._base.checks import Array

# Missing in any column, and missing only among numbers or dates: "None" is a fine category.
BLANKS = ["", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "<NA>", "NaT"]
GAPS = {blank.lower() for blank in BLANKS} | {"none", "-nan", "n.a.", "?", "-", "--", ".", "\u2013", "\u2014"}

# What a spreadsheet would run as a formula, unless an apostrophe comes first.
FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")

Refuse = Callable[[int, str], NoReturn]  # Takes the position of a value, and what is wrong with it.


def _number(point: str, groups: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{groups} ']\d{{3}})+)"
    digits = rf"(?:{whole}(?:[{point}]\d*)?|[{point}]\d+)"
    return re.compile(rf"[+-]?(?:{digits}(?:e[+-]?\d+)?|inf(?:inity)?)", re.IGNORECASE | re.ASCII)


NUMBERS = {".": _number(".", ","), ",": _number(",", ".")}  # by decimal mark
_QUANTITY = re.compile(r"([+-]?)([$€£¥₹]?) ?([+-]?[\d.,][\d.,' ]{0,40}?) ?([$€£¥₹%]|[^\W\d][\w/°]{0,7}|°\w?)?")
_NEGATIVE = re.compile(r"\(([$€£¥₹]?[\d.,' ]+)\)|([\d.,' ]*\d)-")

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_CLOCK = r"(?:,?[ T]\d{1,2}:\d\d[\d:.]{0,13}(?: ?[AP]M)?(?: ?(?:Z|UTC|GMT|[+-][\d:]{2,5}))?)?"
_YEAR_LAST = re.compile(rf"(\d{{1,2}})([-/.])(\d{{1,2}})\2(\d{{4}}|\d\d)({_CLOCK})")
_DATE = re.compile(
    rf"{_YEAR_LAST.pattern}|\d{{4}}(?:[-/.]\d{{1,2}}){{2}}{_CLOCK}|(?:1[89]|2[01])\d\d(?:[-/](?:0[1-9]|1[0-2])|-?Q[1-4])"
    rf"|(?:[a-z]{{3,9}}, )?(?:\d{{1,2}}\.?[- ]{_MONTH}[- ]|{_MONTH} \d{{1,2}},? )(?:\d\d){{1,2}}{_CLOCK}"
    rf"|{_MONTH}[- ]\d{{4}}",
    re.IGNORECASE,
)


def plain(text: str) -> str:
    """`text` with ordinary digits, spaces and minus signs: (5) and 5- become -5."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2019", "'")
    text = text.strip()
    negative = _NEGATIVE.fullmatch(text)
    return f"-{negative[1] or negative[2]}" if negative else text


def is_gap(text: str) -> bool:
    """Whether `text`, among numbers or dates, stands for a missing value."""
    return text.strip().lower() in GAPS


def is_number(text: str) -> bool:
    """Whether `text` is a number, with either decimal mark."""
    return bool(NUMBERS["."].fullmatch(text) or NUMBERS[","].fullmatch(text))


def is_value(text: str) -> bool:
    """Whether `text` is a date or a number, with or without a unit."""
    text = plain(text)
    return is_number(text) or is_number(_split_unit(text)[0]) or bool(_DATE.fullmatch(text))


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark that more of the texts need, or None if they do not tell."""
    votes = sum(bool(NUMBERS["."].fullmatch(text)) - bool(NUMBERS[","].fullmatch(text)) for text in texts)
    return None if votes == 0 else "." if votes > 0 else ","


def interpret(texts: Sequence[str], counts: Array, decimal: str | None, dayfirst: bool | None, refuse: Refuse) -> Any:
    """The distinct `texts` of a column, which occur `counts` times, as numbers, dates or categories.

    A column that is at least half numbers, or half dates, must be so throughout.
    """
    present = [i for i, text in enumerate(texts) if not is_gap(text)]
    sample = present[:: len(present) // 500 + 1]
    cells = [plain(texts[i]) for i in sample]

    def mostly(test: Callable[[str], Any]) -> bool:
        passed = np.array([bool(test(cell)) for cell in cells])
        return bool(passed.mean() >= 0.5 or np.average(passed, weights=counts[sample]) >= 0.5)

    def refuse_present(position: int, problem: str) -> NoReturn:
        refuse(present[position], problem)

    if not present:
        return np.full(len(texts), np.nan)
    if mostly(_DATE.fullmatch):
        values = _dates([texts[i].strip() for i in present], dayfirst, refuse_present)
    elif mostly(_is_quantity) or (len(cells) > 1 and _common_unit(cells)):
        values = _numbers([plain(texts[i]) for i in present], decimal, refuse_present)
    else:
        return categories(texts)
    return pd.Series(values, index=present).reindex(range(len(texts))).array


def categories(texts: Iterable[str]) -> Any:
    """`texts` without the differences that nobody sees, and without the guard against formulas."""
    tidy = (unicodedata.normalize("NFC", text).strip() for text in texts)
    bare = (text[1:] if text.startswith("'") and FORMULA.match(text) else text for text in tidy)
    return pd.Series([text or None for text in bare], dtype=object).infer_objects().array


def _split_unit(text: str) -> tuple[str, str]:
    """The number and the unit of a text such as $5 or 12 kg. Any other text has no unit."""
    match = _QUANTITY.fullmatch(text)
    if match is None or is_number(text):
        return text, ""
    return match[1] + match[3], match[2] + (match[4] or "")


def _is_quantity(text: str) -> bool:
    """1st, 4WD and 3B are names; 12 kg, 1.5kg and 5% are amounts."""
    number, unit = _split_unit(text)
    return is_number(number) and not (unit and text.isalnum())


def _common_unit(cells: Sequence[str]) -> bool:
    parts = [_split_unit(cell) for cell in cells]
    return len({unit for _, unit in parts}) == 1 and all(is_number(number) for number, _ in parts)


def _numbers(cells: Sequence[str], decimal: str | None, refuse: Refuse) -> Array:
    numbers, units = zip(*map(_split_unit, cells), strict=True)
    own = decimal_mark(numbers)
    mark = own or decimal or "."
    usual = pd.Series(units).mode()[0]
    to_python = str.maketrans({",": None, ".": None, " ": None, "'": None} | {mark: "."})
    for position, (number, unit) in enumerate(zip(numbers, units, strict=True)):
        if not is_number(number):
            refuse(position, "is not a number, unlike most of its column; correct it, or empty the cell")
        if unit != usual:
            refuse(position, f"is in another unit than its column ({usual or 'none'}); write plain numbers")
        if not NUMBERS[mark].fullmatch(number):
            refuse(position, f"does not use the column's decimal mark ({mark!r}); use one mark throughout")
        if not (own or decimal) and "," in number:
            refuse(position, "may have a decimal comma or a thousands comma; write it as 1.234 or 1234")
    return np.array([float(number.translate(to_python)) for number in numbers])


def _dates(cells: Sequence[str], dayfirst: bool | None, refuse: Refuse) -> pd.DatetimeIndex:
    dates = _parse_dates(cells, "ISO8601")
    if dates.hasnans or not {"now", "today"}.isdisjoint(cells):  # pandas would look at the clock.
        for position, cell in enumerate(cells):
            if not _DATE.fullmatch(cell):
                refuse(position, "is not a date, unlike most of its column; write it as 2024-01-31")
        cells = _year_first(cells, dayfirst, refuse)
        dates = _parse_dates(cells, "ISO8601")
    if dates.hasnans:
        dates = _parse_dates(cells, "mixed")
    if dates.hasnans:
        refuse(int(dates.isna().argmax()), "is not a date in the calendar; write it as 2024-01-31")
    return dates


def _parse_dates(cells: Sequence[str], style: str) -> pd.DatetimeIndex:
    """Times with a zone are given in UTC, since the offset of local time changes in summer."""
    zoned = re.search(r":\d\d(?:\.\d+)? ?(?:Z|UTC|[+-]\d\d:?(?:\d\d)?)$", cells[0])
    dates = pd.to_datetime(pd.Index(cells), format=style, errors="coerce", utc=True)
    return dates if zoned else dates.tz_localize(None)


def _year_first(cells: Sequence[str], dayfirst: bool | None, refuse: Refuse) -> list[str]:
    """Rewrite 31/01/2024 and 1/31/24 as 2024-01-31, with one order of day and month for the whole column."""
    matches = {i: match for i, cell in enumerate(cells) if (match := _YEAR_LAST.fullmatch(cell))}
    if dayfirst is None:
        telling = (int(m[1]) > 12 for m in matches.values() if max(int(m[1]), int(m[3])) > 12)
        dayfirst = next(telling, None)
    rewritten = list(cells)
    for position, match in matches.items():
        first, mark, second, year, clock = match.groups()
        if dayfirst is None and mark != "." and int(first) != int(second):
            refuse(position, "may have the day or the month first; write dates as 2024-01-31")
        month, day = map(int, (first, second) if dayfirst is False else (second, first))
        if month > 12:
            refuse(position, "has day and month in another order than its column; write dates as 2024-01-31")
        century = "" if len(year) == 4 else "19" if year >= "69" else "20"  # the POSIX rule
        rewritten[position] = f"{century}{year}-{month:02}-{day:02}{clock.lstrip(',')}"
    return rewritten
