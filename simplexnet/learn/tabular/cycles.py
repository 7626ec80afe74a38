"""A date's hour, weekday and season, as further columns. They are made inside the network, so exports have them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from simplexnet._base.checks import Floats
from simplexnet.learn.columns import Column

HOUR, DAY, YEAR = 3600.0, 86_400.0, 31_556_952.0  # seconds; the year is the Gregorian mean
# For each cycle: the seconds in one unit and in one turn, and those of the turn in which 1970 began, on a Thursday.
CYCLES = {"hour": (HOUR, DAY, 0.0), "weekday": (DAY, 7 * DAY, 3 * DAY), "season": (DAY, YEAR, 0.0)}
WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
LEAST_TURNS = 1.5  # With fewer, a cycle cannot be told from a trend.
YEARS_AROUND = 30  # the training rows, for which a time zone's changes are kept


class Clock(NamedTuple):
    """The cycles of one column of dates, which follow its local time."""

    column: int
    cycles: list[str]
    moments: Floats  # (m,) in seconds since 1970 UTC, at which the zone's offset changes; the first is far back
    shifts: Floats  # (m,) by how many seconds


def find_clocks(table: pd.DataFrame, columns: list[Column], x: Floats) -> list[Clock]:
    """For each column of dates, the cycles that its training rows `x` go round and vary in."""
    clocks = []
    for j, (column, (_, values)) in enumerate(zip(columns, table.items(), strict=True)):
        if column.kind == "time" and values.dtype.kind != "m" and len(known := x[~np.isnan(x[:, j]), j]):
            zone = getattr(values.dropna().iloc[0], "tzinfo", None)
            clock = Clock(0, list(CYCLES), *_offsets(zone, known.min(), known.max()))
            hours, weekdays, _ = Cycles([clock])(torch.tensor(known[:, None])).numpy()[:, 1:].T
            steps = np.diff(np.unique(known))
            # Monthly dates fall on every weekday, and yearly ones drift through a day of the mean year.
            is_fine = steps.min(initial=np.inf) < np.array([np.inf, 28 * DAY - HOUR, 364 * DAY])
            cycles = [
                name
                for name, varies in zip(CYCLES, is_fine & [np.ptp(hours) > 0, np.ptp(weekdays) > 0, True], strict=True)
                if varies and np.ptp(known) >= LEAST_TURNS * CYCLES[name][1]
            ]
            clocks += [clock._replace(column=j, cycles=cycles)] if cycles else []
    return clocks


def _offsets(zone: object, first: float, last: float) -> tuple[Floats, Floats]:
    """The `moments` and `shifts` of a time zone, to the hour."""
    if zone is None:
        return np.array([-1e18]), np.zeros(1)
    ends = np.clip([first - YEARS_AROUND * YEAR, last + YEARS_AROUND * YEAR], -70 * YEAR, 130 * YEAR)
    hours = np.arange(ends[0] // HOUR, ends[1] // HOUR + 1).astype(np.int64) * int(HOUR)
    local = pd.to_datetime(hours, unit="s", utc=True).tz_convert(zone).tz_localize(None)
    shifts = np.diff(local.to_numpy("datetime64[s]").astype(np.int64) - hours, prepend=0).astype(np.float64)
    changes = np.flatnonzero(shifts[1:]) + 1
    return np.r_[-1e18, hours[changes]], shifts[np.r_[0, changes]]


def cycle_columns(clocks: list[Clock], columns: list[Column]) -> list[Column]:
    """What `Cycles` adds to a table. A weekday is a category; an hour, and a season in days, are numbers."""
    kinds: dict[str, tuple[str, list[str]]] = {"weekday": ("category", WEEKDAYS)}
    return [
        Column(f"{columns[clock.column].name}.{name}", *kinds.get(name, ("number", [])))
        for clock in clocks
        for name in clock.cycles
    ]


class Cycles(nn.Module):
    """(batch, n) raw numbers to the same, followed by the cycles of each clock."""

    def __init__(self, clocks: list[Clock]) -> None:
        super().__init__()
        self.clocks = clocks
        for i, clock in enumerate(clocks):
            self.register_buffer(f"zone{i}", torch.tensor(np.array([clock.moments, clock.shifts])))

    def forward(self, x: Tensor) -> Tensor:
        parts = [x]
        for i, clock in enumerate(self.clocks):
            seconds, (moments, shifts) = x[:, clock.column, None], self.get_buffer(f"zone{i}").unbind()
            local = seconds + ((seconds >= moments).to(x.dtype) * shifts).sum(dim=1, keepdim=True)
            for name in clock.cycles:
                unit, turn, before = CYCLES[name]
                phase = (local + before - ((local + before) / turn).floor() * turn) / unit
                parts.append(phase.floor() if name == "weekday" else phase)
        return torch.cat(parts, dim=1) if self.clocks else x
