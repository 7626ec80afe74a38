"""The dates on which a series has a row: which are missing, and which come next."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

DAY = pd.Timedelta(days=1)
LONGEST_GRID = 50  # times the number of rows; daytime on weekdays is about a fifth of all hours


class Calendar(NamedTuple):
    """Equal steps in time, of which only some weekdays or times of day may count. All fields are JSON."""

    months: int  # in one step, or zero
    nanoseconds: int  # in one step, if it is not counted in months
    weekdays: list[int] | None = None  # Monday is 0
    times: list[int] | None = None  # seconds after midnight

    @classmethod
    def of(cls, dates: pd.DatetimeIndex) -> Calendar:
        """The calendar that two or more sorted, distinct dates suggest."""
        local = dates.tz_localize(None)
        step = pd.Series(local[1:] - local[:-1]).abs().mode().iloc[0] or DAY
        if step >= 28 * DAY and (_end_months(local) or local.day.nunique() == 1):
            return cls(int(pd.Series(np.diff(12 * local.year + local.month)).mode().iloc[0]), 0)
        # A weekday or an hour is off only if it had several chances to appear.
        span = local[-1] - local[0]
        weekdays = sorted(set(local.day_of_week)) if step <= DAY and span >= 16 * DAY else None
        daily = pd.Timedelta(seconds=1) <= step < DAY and DAY % step == pd.Timedelta(0) and span >= 3 * DAY
        return cls(0, step.value, weekdays, sorted(set(_seconds(local))) if daily else None)

    @property
    def period(self) -> int:
        """The rows in the usual cycle: a day, a week or a year. It is 7 if there is none."""
        if self.months:
            return 12 // self.months if self.months < 12 else 7
        if self.nanoseconds < DAY.value:
            return len(self.times) if self.times else round(DAY.value / self.nanoseconds)
        if self.nanoseconds == DAY.value:
            return len(self.weekdays or range(7))
        return max(2, round(365 * DAY.value / self.nanoseconds))

    def spanning(self, dates: pd.DatetimeIndex) -> pd.DatetimeIndex | None:
        """`dates` with their gaps filled, or None if they are off this calendar or miss most of it."""
        if not self.months and (dates[-1] - dates[0]) / pd.Timedelta(self.nanoseconds) > LONGEST_GRID * len(dates):
            return None
        grid = self._steps(dates, dates[0], end=dates[-1])
        return grid if len(grid) <= 2 * len(dates) and dates.isin(grid).all() else None

    def after(self, dates: pd.DatetimeIndex, count: int) -> pd.DatetimeIndex:
        """The `count` dates that follow `dates`."""
        for steps in (count, LONGEST_GRID * count, 7 * 86_400 + LONGEST_GRID * count):
            grid = self._steps(dates, dates[-1], periods=steps + 1)
            if len(later := grid[grid > dates[-1]]) >= count:
                return later[:count]
        return Calendar(self.months, self.nanoseconds).after(dates, count)

    def _steps(self, dates: pd.DatetimeIndex, start: pd.Timestamp, **limit: Any) -> pd.DatetimeIndex:
        days, rest = divmod(self.nanoseconds, DAY.value)
        if self.months:
            step = pd.offsets.MonthEnd(self.months) if _end_months(dates) else pd.DateOffset(months=self.months)
        else:
            step = pd.Timedelta(self.nanoseconds) if rest else pd.offsets.Day(days)  # A day may have 23 hours.
        grid = pd.date_range(start, freq=step, name=dates.name, **limit)
        if self.weekdays is not None:
            grid = grid[grid.day_of_week.isin(self.weekdays)]
        return grid if self.times is None else grid[_seconds(grid).isin(self.times)]


def _seconds(dates: pd.DatetimeIndex) -> pd.Index:
    return 3600 * dates.hour + 60 * dates.minute + dates.second


def _end_months(dates: pd.DatetimeIndex) -> bool:
    return bool((dates.day == dates.days_in_month).all())
