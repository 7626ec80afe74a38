"""Series as a forecaster needs them: in order, evenly spaced, and cut into windows without a copy."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from simplexnet._base.checks import Array, Floats, real_array
from simplexnet._base.errors import InputError
from simplexnet._base.reports import listed
from simplexnet.learn.forecast.calendar import Calendar
from simplexnet.learn.order import SORTED, in_time_order
from simplexnet.learn.units import Units, units_of

LONGEST_SEASON = 400  # that is looked for, unless the window is longer
UNIT_ROOT = 20  # One long random walk in a hundred passes it; see `wanders`.


@dataclass(frozen=True)
class Series:
    """Checked series, and `notes` on what had to be done to them."""

    values: Floats  # (T, n), NaN where missing
    columns: pd.Index  # (n,)
    index: pd.Index  # (T,)
    calendar: Calendar | None
    notes: list[str]
    units: Units = None
    is_as_given: bool = True  # whether no row was moved or added
    covariates: pd.DataFrame = field(default_factory=pd.DataFrame)  # by the same times, and perhaps later ones

    def __len__(self) -> int:
        return len(self.values)

    @property
    def names(self) -> list[str]:
        """The columns as text."""
        return [str(name) for name in self.columns]

    def head(self, rows: int) -> Series:
        """The first rows."""
        return replace(self, values=self.values[:rows], index=self.index[:rows])

    def tail(self, rows: int) -> Series:
        """The last rows."""
        return replace(self, values=self.values[-rows:], index=self.index[-rows:])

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

    def with_covariates(self, table: Any, keep: Collection[str] = ()) -> Series:
        """These series with the covariates of another table too: matched by its times, or else row by row.

        The columns to `keep` are covariates, even if they look like times.
        """
        frame = _as_frame(table, "covariates")
        if len(keep) == frame.shape[1] and not any(isinstance(name, str) for name in frame):
            frame = frame.set_axis(list(keep), axis=1)
        frame = in_time_order(frame, list(frame) if frame.index.dtype.kind == "M" else keep)[0].rename(columns=str)
        is_counted = frame.index.name is None and frame.index.equals(pd.RangeIndex(len(frame)))
        if is_counted and (
            self.index.dtype.kind not in "iu" or self.index.name or not isinstance(table, pd.DataFrame | pd.Series)
        ):
            if not self.is_as_given or len(frame) < len(self):
                raise InputError(
                    "covariates without times go row by row with the series, which must then be in order, have no "
                    "absent rows, and be no longer than they are; or give both the same index of dates"
                )
            frame = frame.set_axis(self.index.append(self.labels_ahead(range(1, len(frame) - len(self) + 1))))
        elif _kind_of_times(frame.index) != _kind_of_times(self.index):
            raise InputError(f"the covariates' times are {frame.index.dtype}, and the series' are {self.index.dtype}")
        if both := [name for name in frame if name in self.names and not name.isdigit()]:
            raise InputError(f"{listed(both)} cannot be both a series and a covariate")
        own = self.covariates
        merged = frame.combine_first(own)[list(dict.fromkeys([*own, *frame]))] if own.shape[1] else frame
        units = units_of(table)
        return replace(self, covariates=merged, units=self.units if units is None else {**(self.units or {}), **units})

    def labels_ahead(self, horizons: Sequence[int]) -> pd.Index:
        """The labels of the rows that lie `horizons` after the last."""
        if not len(ahead := np.array(horizons)):
            return self.index[:0]
        if self.calendar:
            return self.calendar.after(self.index, ahead.max())[ahead - 1]
        return pd.Index(self.index[-1] + _usual_step(self.index) * ahead, name=self.index.name)


def as_series(
    data: Any, calendar: Calendar | None = None, keep: Collection[str] = (), covariates: Collection[str] = ()
) -> Series:
    """Check an array or a data frame, sort it by time, and add a row of NaN for each missing date.

    The dates follow `calendar` if they can, and otherwise one of their own. The columns to `keep` are series,
    even if they look like times. Those among `covariates` are set apart, and may go on after the series end.
    """
    if isinstance(data, Series):
        return data
    data = _as_frame(data, "series")
    frame, notes = in_time_order(data, [*keep, *covariates])
    beside = frame[[name for name in frame if isinstance(name, str) and name in covariates]]
    if beside.shape[1]:
        frame = frame.drop(columns=list(beside))
        frame = frame.iloc[: np.flatnonzero(frame.notna().any(axis=1)).max(initial=-1) + 1]
    if frame.empty:
        raise InputError(f"there is nothing to forecast: {frame.shape[1]} series of {len(frame)} rows")
    grid, calendar = _grid(frame.index, calendar)
    is_as_given = SORTED not in notes and (grid is None or len(grid) == len(frame))
    if grid is None:
        notes.append("the rows are not evenly spaced in time, and each counts as one step")
    elif len(grid) > len(frame):
        notes.append(f"{len(grid) - len(frame):,} rows are absent, the first at {grid.difference(frame.index)[0]}")
        frame = frame.reindex(grid)
    values = _numbers(frame)
    if missing := int(np.isnan(values).sum()):
        notes.append(f"{missing:,} missing values repeat the one before as inputs, and are not scored")
    return Series(values, frame.columns, frame.index, calendar, notes, units_of(data), is_as_given, beside)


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


def find_season(values: Floats, longest: int = LONGEST_SEASON) -> int | None:
    """The period, up to `longest`, at which (T, n) series come back to their values, if there is one.

    It is the first deep dip in the variogram: the mean squared change over each lag.
    """
    rows = len(values)
    lags = np.arange(1, min(longest, rows // 3) + 1)
    if len(lags) < 2:
        return None
    z = _normalised(values)
    time = np.linspace(-1, 1, rows)
    z -= z.mean(axis=0) + time[:, None] * (time @ z) / (time @ time)
    z /= np.maximum(z.std(axis=0), 1e-6)
    products = np.fft.irfft(sum(np.abs(np.fft.rfft(column, 2 * rows)) ** 2 for column in z.T))[lags]
    squares = np.square(z).sum(axis=1).cumsum()
    change = (squares[-1] - squares[lags - 1] + squares[-lags - 1] - 2 * products) / (rows - lags)
    change = np.maximum(change, 1e-9)
    peaks = np.maximum.accumulate(change)
    # With few rows, or few cycles, chance alone makes deep dips.
    dips = change < np.minimum(max(0.4, 0.9 - 5 / rows**0.5), rows / lags / 16) * peaks
    if not dips.any():
        return None
    # The multiples of a period dip about as low as it does.
    deep = dips & (change <= 0.85 * change[dips].min() + 0.15 * peaks)
    first = int(deep.argmax())
    width = int(np.append(deep[first:], False).argmin())
    return int(min(lags[first : first + width], key=lambda lag: change[lag - 1 :: lag].mean()))


def usual_window(season: int | None, rows: int, horizon: int) -> int:
    """30 rows or three seasons, and less if there are few `rows` to train on."""
    return min(max(30, 3 * (season or 0)), 512, max(1, (rows - horizon) // 3))


def wanders(values: Floats) -> Array:
    """For each of (T, n) series, whether it may be a random walk or follow a trend, and not return to its mean.

    It is the test of Dickey and Fuller, in the form T (1 - r) for the correlation r of neighbouring rows.
    """
    z = _normalised(values)
    return np.square(np.diff(z, axis=0)).sum(axis=0) <= 2 * z.var(axis=0) * min(UNIT_ROOT, 0.6 * len(z))


def seasonal_lag(horizon: int, season: int) -> int:
    """How far before a target lies the latest known row of the same phase."""
    return -(-horizon // season) * season


def _normalised(values: Floats) -> Floats:
    """(T, n) series with no gaps, centred and at most 1 in size, so that their squares stay in range."""
    z = filled(values) - np.nanmean(values, axis=0)
    return z / np.maximum(np.abs(z).max(axis=0), np.finfo(float).tiny)


def _as_frame(data: Any, what: str) -> pd.DataFrame:
    if isinstance(data, pd.Series):
        data = data.to_frame()
    if not isinstance(data, pd.DataFrame):
        array = real_array(data, what)
        if array.ndim not in (1, 2):
            raise InputError(f"{what} must have shape (rows, {what}), not {array.shape}")
        data = pd.DataFrame(array, copy=False)
    if data.columns.has_duplicates:
        raise InputError(f"more than one column is named {listed(data.columns[data.columns.duplicated()])}")
    return data


def _kind_of_times(labels: pd.Index) -> tuple[str, bool]:
    return labels.dtype.kind if labels.dtype.kind in "mM" else "number", getattr(labels, "tz", None) is None


def _usual_step(labels: pd.Index) -> Any:
    return pd.Series(np.diff(labels)).mode().iloc[0] if len(labels) > 1 else 1


def _grid(labels: pd.Index, calendar: Calendar | None) -> tuple[pd.Index | None, Calendar | None]:
    """Sorted `labels` with their gaps filled, or None if they are irregular; and their calendar."""
    if isinstance(labels, pd.DatetimeIndex):
        if calendar and (grid := calendar.spanning(labels)) is not None:
            return grid, calendar
        if len(labels) < 2:
            raise InputError("one date does not show how far apart the rows are")
        calendar = Calendar.of(labels)
        return calendar.spanning(labels), calendar
    step = _usual_step(labels)
    if labels.dtype.kind in "fm":
        return labels if np.allclose(np.diff(labels) / step, 1, rtol=0.01, atol=0) else None, None
    grid = pd.RangeIndex(labels[0], labels[-1] + 1, step, name=labels.name)
    return grid if len(grid) <= 2 * len(labels) and not (np.diff(labels) % step).any() else None, None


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
