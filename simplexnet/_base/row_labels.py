"""Which columns only label a table's rows, as an id or a time does. Every command asks here.

A column is a pandas Series, of which both the name and the values count.
"""

import re
from typing import Any

import numpy as np

ID_WORDS = {"id", "uuid", "guid", "key", "no", "nr", "num", "number", "code", "name"}  # as the last word of a name
ID_NAMES = {"", "index", "idx", "row", "node", "point", "vertex", "label"}  # as the whole name
DATE_WORDS = {"date", "datetime", "timestamp", "datum", "fecha"}
TIME_WORDS = DATE_WORDS | {"t", "ts", "time", "unix", "epoch", "step", "period", "year", "quarter", "month", "week"}
TIME_WORDS |= {"day", "hour", "minute", "second", "seconds", "zeit", "jahr", "monat", "tag", "année", "año"}
TIME_UNITS = {"s", "ms", "ns", "sec", "min", "h", "utc", "elapsed"}


def words(name: Any) -> list[str]:
    """The words of a name in lower case, without a unit in brackets: `nodeID (-)` gives node and id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"[(\[].*", "", str(name)))
    return re.findall(r"[^\W\d_]+|\d+", spaced.lower())


def is_id(column: Any) -> bool:
    """Whether a column tells the rows apart and no more: distinct text, a count of the rows, or a named id."""
    if column.dtype.kind != "O" and not _is_whole(column):
        return False
    name, present, distinct = words(column.name), column.count(), column.nunique()
    if " ".join(name) in ID_NAMES or name[-1] in ID_WORDS or name[0] == "id":
        return bool(distinct >= max(0.9 * present, 2))
    return bool(distinct == present > 1) if column.dtype.kind == "O" else is_count(column)


def is_count(column: Any) -> bool:
    """Whether a column counts the rows from any start. Some may have been dropped, and the rest shuffled."""
    if not _is_whole(column) or len(known := column.dropna()) < 4 or not known.is_unique:
        return False
    # In a few rows, only its order tells a count from chance.
    return bool(
        np.median(_steps(known)) == 1 and (len(known) > 12 or _is_sorted(known)) and "rank" not in words(column.name)
    )


def is_date(column: Any) -> bool:
    """Whether a column holds dates, as such or as numbers under a name like `date`."""
    return column.dtype.kind == "M" or (column.dtype.kind in "iuf" and bool(DATE_WORDS & {*words(column.name)[-1:]}))


def is_time(column: Any) -> bool:
    """Whether a column gives each row's time. A name is not enough: t may be a temperature."""
    if is_date(column):
        return True
    if column.dtype.kind not in "iuf" or len(known := column.dropna()) < 3:
        return False
    name, low, high = set(words(column.name)), known.min(), known.max()
    is_named = bool(name & TIME_WORDS)
    is_year, is_stamp = low >= 1500 and high <= 2200, 1e5 <= low < high < 2 * float(low)  # 202401, or Unix time
    if low == high or not (is_named or is_year or is_stamp):
        return False
    steps = _steps(known)
    step = np.median(steps)
    is_even = bool(step > 0 and np.isclose(steps, step, rtol=0.01, atol=0).mean() > 0.75)
    if not is_named:
        return is_even and (step == 1 if is_year else low >= 1e7 or step == 1)
    return is_even or (name <= TIME_WORDS | TIME_UNITS and (_is_sorted(known) or (is_stamp and step > 0)))


def _is_whole(column: Any) -> bool:
    return column.dtype.kind in "iu" or (column.dtype.kind == "f" and not (np.floor(column) < column).any())


def _steps(column: Any) -> Any:
    return np.diff(np.sort(column.to_numpy())).astype(np.float64)


def _is_sorted(column: Any) -> bool:
    return bool(column.is_monotonic_increasing or column.is_monotonic_decreasing)
