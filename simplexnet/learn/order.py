"""Time runs forward: the rows of a frame are put in order by its index or its time column, or it is refused."""

from collections.abc import Collection

import pandas as pd

from simplexnet._base.errors import InputError
from simplexnet._base.row_labels import ID_NAMES, ID_WORDS, is_count, is_time, words

DATE_PARTS = ("year", "quarter", "month", "day", "hour", "minute")
SORTED = "the rows were sorted by date"


def in_time_order(frame: pd.DataFrame, keep: Collection[str] = ()) -> tuple[pd.DataFrame, list[str]]:
    """The series of `frame`, oldest row first and with the times as their index; and notes on what was done.

    The columns to `keep` are series, even if they look like times.
    """
    if frame.empty:
        return frame, []
    frame = frame.reset_index() if isinstance(frame.index, pd.MultiIndex) else frame
    # An array's columns have numbers for names, and are all series.
    named = {name: _as_dates(column) for name, column in frame.items() if isinstance(name, str) and name not in keep}
    labels = {name: column for name, column in named.items() if _labels_rows(column) and frame.shape[1] > 1}
    time, sources = _time(_as_dates(frame.index.to_series(index=frame.index, name=frame.index.name)), named, labels)
    others = [name for name in labels if name not in sources]
    notes = [f"these columns label the rows, and are not forecast: {', '.join(others)}"] * bool(others)
    frame = frame.drop(columns=[*sources, *others]).set_axis(time)
    if time.hasnans:
        raise InputError(f"row {time.isna().argmax() + 1} of the series has no date")
    if time.has_duplicates:
        raise InputError(
            f"more than one row is dated {time[time.duplicated()][0]}; give each date one row, "
            "and each series a column of its own"
        )
    return (frame, notes) if time.is_monotonic_increasing else (frame.sort_index(), [*notes, SORTED])


def _time(index: pd.Series, named: dict[str, pd.Series], labels: dict[str, pd.Series]) -> tuple[pd.Index, list[str]]:
    """The time of each row, and the columns that gave it. Dates come first, and then times, and then ids."""
    if index.dtype.kind in "mM":
        return pd.Index(index), []
    ranked = sorted(labels.values(), key=lambda c: (c.dtype.kind != "M", not is_time(c), not c.is_unique))
    parts = {part: name for name in named if (part := name.lower()) in DATE_PARTS}
    if "year" in parts and parts.keys() & {"quarter", "month"} and not (ranked and ranked[0].dtype.kind == "M"):
        return _assembled({part: named[name] for part, name in parts.items()}), [*parts.values()]
    if ranked:
        return pd.Index(_spelled_out(ranked[0])), [ranked[0].name]
    first = next(iter(named.values()), None)
    if first is not None and len(named) > 1 and is_count(first) and first.is_monotonic_decreasing:
        raise InputError(f"column {first.name!r} counts down; if it is the time, name it so, or else move it")
    return _by_index(index), []


def _by_index(index: pd.Series) -> pd.Index:
    fix = "or if the rows are in order, call reset_index(drop=True)"
    if index.dtype.kind not in "fiu":
        raise InputError(f"the row label {index.iloc[0]!r} is not a time; write it as 2024-01-31, {fix}")
    # pandas' own numbers move with the rows, so they do not tell whether those were put in order or out of it.
    if index.name is None and index.min() < len(index) and not index.is_monotonic_increasing and index.is_unique:
        raise InputError(f"the numbers of the rows are out of order; call sort_index(), {fix}")
    is_renumbered = index.name is None and index.min() < len(index) and not index.is_unique  # as by `concat`
    return pd.RangeIndex(len(index)) if is_renumbered else pd.Index(_spelled_out(index))


def _labels_rows(column: pd.Series) -> bool:
    is_named_count = bool({*words(column.name)} & (ID_NAMES | ID_WORDS)) and is_count(column)
    return column.dtype.kind == "m" or is_named_count or is_time(column)


def _as_dates(column: pd.Series) -> pd.Series:
    """A column as dates if it holds them in another type: periods, `datetime` objects or text such as 2024-01-31."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    kind = pd.api.types.infer_dtype(column) if column.dtype.kind == "O" else None
    if kind in ("date", "datetime") or (kind == "string" and column.str.match(r"\d{4}-\d\d(-\d\d|$)").all()):
        is_zoned = bool(column.astype(str).str.contains(r":\d\d ?(?:Z|[+-]\d\d:?\d\d)$").any())
        return pd.to_datetime(column, format="ISO8601", errors="coerce", utc=is_zoned)
    return column


def _spelled_out(times: pd.Series) -> pd.Series:
    """Whole numbers such as 20240131 or 202401 as dates, so that a new month or year is no gap."""
    for first, pattern in ((1800_01_01, "%Y%m%d"), (1800_01, "%Y%m")):
        if times.dtype.kind in "iu" and times.between(first, first * 11 // 9).all():
            dates = pd.to_datetime(times.astype(str), format=pattern, errors="coerce")
            if not dates.hasnans and ("%d" in pattern or dates.dt.month.max() == 12):  # 202404 may be a quarter.
                return dates
    return times


def _assembled(parts: dict[str, pd.Series]) -> pd.Index:
    """Dates from columns for the year, the quarter or month, and perhaps more."""
    try:
        numbers = {part: pd.to_numeric(column).to_numpy() for part, column in parts.items()}
        months = {"month": 3 * numbers.pop("quarter") - 2} if "quarter" in numbers else {}
        return pd.DatetimeIndex(pd.to_datetime(pd.DataFrame({"day": 1} | months | numbers)), name="date")
    except ValueError as error:
        raise InputError(f"the columns {', '.join(parts)} do not make dates; give one column, as 2024-01-31") from error
