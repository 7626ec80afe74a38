"""Series as a forecaster needs them: in order, evenly spaced, and cut into windows without a copy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from simplexnet._base.checks import Array, Floats, real_array
from simplexnet._base.errors import InputError
from simplexnet.learn.calendar import Calendar

TIME_NAMES = {"t", "time", "timestamp", "date", "year", "day", "week", "month", "period", "step", "index"}


@dataclass(frozen=True)
class Series:
    """Checked series, and `notes` on what had to be done to them."""

    values: Floats  # (T, n), NaN where missing
    columns: pd.Index  # (n,)
    index: pd.Index  # (T,)
    calendar: Calendar | None
    notes: list[str]

    def __len__(self) -> int:
        return len(self.values)

    @property
    def names(self) -> list[str]:
        """The columns as text."""
        return [str(name) for name in self.columns]

    def head(self, rows: int) -> Series:
        """The first rows."""
        return replace(self, values=self.values[:rows], index=self.index[:rows])

    def with_columns(self, names: list[str]) -> Series:
        """The series with these names, in this order. Where either side has no names, they go by position."""
        given, unnamed = self.names, [str(i) for i in range(len(names))]
        order = pd.Index(given).get_indexer(names)
        if (order >= 0).all():
            return replace(self, values=self.values[:, order], columns=self.columns[order])
        if len(given) == len(names) and unnamed in (names, given):
            return self
        missing = listed(np.array(names)[order < 0])
        raise InputError(f"the model has {len(names)} series, and the {len(given)} given lack {missing}")

    def labels_ahead(self, horizons: Sequence[int]) -> pd.Index:
        """The labels of the rows that lie `horizons` after the last."""
        ahead = np.array(horizons)
        if self.calendar:
            return self.calendar.after(self.index, ahead.max())[ahead - 1]
        step = pd.Series(np.diff(self.index)).mode().iloc[0] if len(self) > 1 else 1
        return pd.Index(self.index[-1] + step * ahead, name=self.index.name)


def as_series(data: Any, calendar: Calendar | None = None) -> Series:
    """Check an array or a data frame, sort it by time, and add a row of NaN for each missing date.

    The dates follow `calendar` if they can, and otherwise one of their own.
    """
    if isinstance(data, Series):
        return data
    if isinstance(data, pd.Series):
        data = data.to_frame()
    if not isinstance(data, pd.DataFrame):
        array = real_array(data, "series")
        if array.ndim not in (1, 2):
            raise InputError(f"series must have shape (rows, series), not {array.shape}")
        data = pd.DataFrame(array, copy=False)
    frame, notes = _in_order(_by_time(data))
    if frame.empty:
        raise InputError(f"there is nothing to forecast: {frame.shape[1]} series of {len(frame)} rows")
    if not isinstance(frame.index, pd.DatetimeIndex):
        calendar = None
    else:
        frame, calendar = _without_gaps(frame, calendar, notes)
    values = _numbers(frame)
    if missing := int(np.isnan(values).sum()):
        notes.append(f"{missing:,} missing values repeat the one before as inputs, and are not scored")
    return Series(values, frame.columns, frame.index, calendar, notes)


def windows(series: Any, window: int) -> Array:
    """Every run of `window` rows of a (T, n) array, as a read-only view of shape (T - window + 1, window, n)."""
    values = real_array(series, "series")
    if values.ndim != 2 or not 1 <= window <= len(values):
        raise InputError(f"cannot cut windows of {window} rows from an array of shape {values.shape}")
    return sliding_window_view(values, window, axis=0).swapaxes(1, 2)


def filled(values: Array) -> Array:
    """(..., rows, n) with each NaN replaced by the value before it, or at the start by the first value."""
    missing = np.isnan(values)
    if not missing.any():
        return values
    first = missing.argmin(axis=-2, keepdims=True)
    latest = np.where(missing, first, np.arange(values.shape[-2])[:, None])
    return np.take_along_axis(values, np.maximum.accumulate(latest, axis=-2), axis=-2)


def find_season(values: Floats, longest: int) -> int | None:
    """The period, up to `longest`, at which (T, n) series come back to their values, if any."""
    rows = len(values)
    lags = np.arange(1, min(longest, rows // 2) + 1)
    if len(lags) < 2:
        return None
    values = filled(values) - np.nanmean(values, axis=0)
    values /= np.maximum(np.abs(values).max(axis=0), np.finfo(float).tiny)
    values /= np.maximum(values.std(axis=0), 1e-3)
    power = sum(np.abs(np.fft.rfft(column, 2 * rows)) ** 2 for column in values.T)
    products = np.fft.irfft(power)[lags]
    squares = np.square(values).sum(axis=1).cumsum()
    change = (squares[-1] - squares[lags - 1] + squares[-lags - 1] - 2 * products) / (rows - lags)
    change = np.maximum(change, 0) + 1e-9
    dips = change < 0.75 * np.maximum.accumulate(change)
    if not dips.any():
        return None
    # The multiples of a period dip about as low as it does, so take the bottom of the first deep dip.
    lag = int(np.argmax(dips & (change <= 1.1 * change[dips].min())))
    while lag + 1 < len(lags) and change[lag + 1] < change[lag]:
        lag += 1
    return int(lags[lag])


def seasonal_lag(horizon: int, season: int) -> int:
    """How far before a target lies the latest known row of the same phase."""
    return -(-horizon // season) * season


def listed(names: Any) -> str:
    """A few of the names, for a message."""
    shown = ", ".join(repr(str(name)) for name in list(names)[:5])
    return shown + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _by_time(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame` with dates or numbers as its index."""
    if frame.columns.has_duplicates:
        raise InputError(f"more than one column is named {listed(frame.columns[frame.columns.duplicated()])}")
    frame = frame.to_timestamp() if isinstance(frame.index, pd.PeriodIndex) else frame
    if isinstance(frame.index, pd.DatetimeIndex) or frame.empty:
        return frame
    if frame.index.inferred_type in ("date", "datetime"):
        return frame.set_axis(pd.to_datetime(frame.index))
    for name, column in frame.items():
        if pd.api.types.infer_dtype(column) in ("datetime64", "datetime", "date"):
            return frame.drop(columns=name).set_axis(pd.DatetimeIndex(column))
    first = frame.iloc[:, 0]
    if frame.shape[1] > 1 and str(first.name).lower() in TIME_NAMES and first.dtype.kind in "fiu":
        return frame.set_index(first.name)
    if frame.index.inferred_type == "string" and frame.index.str.match(r"\d{4}-\d\d-\d\d").all():
        return frame.set_axis(pd.to_datetime(frame.index, format="ISO8601", errors="coerce"))
    counts = frame.index.dtype.kind in "fiu" and frame.index.is_monotonic_increasing and frame.index.is_unique
    return frame if counts else frame.reset_index(drop=True)


def _in_order(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    if frame.index.hasnans:
        raise InputError(f"row {frame.index.isna().argmax() + 1} of the series has no date")
    if frame.index.has_duplicates:
        raise InputError(
            f"more than one row is dated {frame.index[frame.index.duplicated()][0]}; give each date one row, "
            "and each series a column of its own"
        )
    if frame.index.is_monotonic_increasing:
        return frame, []
    return frame.sort_index(), ["the rows were sorted by date"]


def _without_gaps(frame: pd.DataFrame, calendar: Calendar | None, notes: list[str]) -> tuple[pd.DataFrame, Calendar]:
    dates = frame.index
    grid = calendar.spanning(dates) if calendar else None
    if calendar is None or grid is None:
        if len(dates) < 2:
            raise InputError("one date does not show how far apart the rows are")
        calendar = Calendar.of(dates)
        grid = calendar.spanning(dates)
    if grid is None:
        notes.append("the dates are not evenly spaced, so each row counts as one step")
    elif len(grid) > len(dates):
        notes.append(f"{len(grid) - len(dates):,} dates have no row, the first being {grid.difference(dates)[0]}")
        frame = frame.reindex(grid)
    return frame, calendar


def _numbers(frame: pd.DataFrame) -> Floats:
    for name, column in frame.select_dtypes(exclude=["number", "bool"]).items():
        if pd.api.types.infer_dtype(column) not in ("floating", "integer", "mixed-integer-float", "boolean"):
            raise InputError(
                f"column {name!r} holds {column.iloc[0]!r}, not numbers; drop it, or if it holds dates, "
                "convert it with pandas.to_datetime"
            )
    values = np.ascontiguousarray(frame.to_numpy(np.float64, na_value=np.nan))
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        raise InputError(f"series {frame.columns[column]!r} is infinite at {frame.index[row]}")
    return values
