"""The dates on which a series has a row: which are missing, and which come next."""

from __future__ import annotations

from collections.abc import Callable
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
        months = pd.Series(np.diff(12 * local.year + local.month))
        if step >= 26 * DAY and months.all() and _day_rule(local)[1] > 0.75 and not _is_weekly(local):
            return cls(int(months.mode().iloc[0]), 0)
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
        if self.months:  # The last date may be off its usual day, for a holiday.
            return self._steps(dates, dates[-1], periods=count + 1)[1:]
        for steps in (count, LONGEST_GRID * count, 7 * 86_400 + LONGEST_GRID * count):
            grid = self._steps(dates, dates[-1], periods=steps + 1)
            if len(later := grid[grid > dates[-1]]) >= count:
                return later[:count]
        return Calendar(self.months, self.nanoseconds).after(dates, count)

    def _steps(self, dates: pd.DatetimeIndex, start: pd.Timestamp, **limit: Any) -> pd.DatetimeIndex:
        if self.months:
            first = start.tz_localize(None).replace(day=1)
            limit = {name: value.tz_localize(None) if name == "end" else value for name, value in limit.items()}
            months = pd.date_range(first, freq=pd.offsets.MonthBegin(self.months), name=dates.name, **limit)
            grid = months + pd.to_timedelta(_day_rule(dates)[0](months) - 1, unit="D").as_unit(months.unit)
            return grid.tz_localize(dates.tz, ambiguous=True, nonexistent="shift_forward").rename(dates.name)
        days, rest = divmod(self.nanoseconds, DAY.value)
        step = pd.Timedelta(self.nanoseconds) if rest else pd.offsets.Day(days)  # A day may have 23 hours.
        grid = pd.date_range(start, freq=step, name=dates.name, **limit)
        if self.weekdays is not None:
            grid = grid[grid.day_of_week.isin(self.weekdays)]
        return grid if self.times is None else grid[_seconds(grid).isin(self.times)]


def _seconds(dates: pd.DatetimeIndex) -> pd.Index:
    return 3600 * dates.hour + 60 * dates.minute + dates.second


def _is_weekly(dates: pd.DatetimeIndex) -> bool:
    """Whether every step is the same number of weeks, as no rule of months makes it for long."""
    steps = (dates[1:] - dates[:-1]).unique()
    return len(dates) > 3 and len(steps) == 1 and steps[0] % (7 * DAY) == pd.Timedelta(0)


def _day_rule(dates: pd.DatetimeIndex) -> tuple[Callable[[pd.DatetimeIndex], Any], float]:
    """The rule that best gives the day of each date from the first of its month, and the share that it gets right."""
    dates = dates.tz_localize(None).normalize()
    day, weekday, week = dates.day.max(), dates[-1].day_of_week, (dates[-1].day - 1) // 7
    rules: list[Callable[[pd.DatetimeIndex], Any]] = [
        lambda first: first.days_in_month,
        lambda first: np.minimum(day, first.days_in_month),
        lambda first: (first + pd.offsets.BMonthEnd(0)).day,
        lambda first: (first + pd.offsets.BMonthBegin(0)).day,
        lambda first: 1 + 7 * min(week, 3) + (weekday - first.day_of_week) % 7,  # such as the third Friday
        lambda first: first.days_in_month - (first.day_of_week + first.days_in_month - 1 - weekday) % 7,  # the last
    ]
    firsts = dates - pd.to_timedelta(dates.day - 1, unit="D")
    return max(((rule, float(np.mean(rule(firsts) == dates.day))) for rule in rules), key=lambda pair: pair[1])
