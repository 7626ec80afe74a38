"""From a table of series to a backtest and a forecast: what `simplexnet forecast` does."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import pandas as pd

from simplexnet._base.files import PathLike
from simplexnet._base.reports import Progress, silent
from simplexnet.io.tables.tables import Table
from simplexnet.learn.forecast.backtest import Backtest
from simplexnet.learn.forecast.forecaster import HNNForecaster
from simplexnet.learn.forecast.series import Series, as_series
from simplexnet.workflows.selection import without


def read_series(path: PathLike, ignore: Collection[str] = (), dayfirst: bool | None = None) -> Series:
    """The series in a table, oldest row first, without the columns to `ignore`."""
    table = Table(path, dayfirst)
    return as_series(table.frame(without(table, ignore), codes=False))


def forecast_series(
    model: HNNForecaster, series: Series, test: float = 0.2, progress: Progress = silent
) -> tuple[Backtest, pd.DataFrame, dict[str, Any]]:
    """Backtest `model`, update it on all rows, and forecast. Returns the backtest, the forecast and facts to report."""
    backtest = model.backtest(series, test, progress=progress)
    parts = model.parts_
    progress("continuing the training on the latest rows")
    future = model.update(series, progress=progress).forecast(series)
    facts = {
        "series": len(series.names),
        "rows": len(series),
        "test_rows": len(backtest.index),
        "window": model.window_,
        "season": model.season_,
        "seasonal_baseline": backtest.season,
        "notes": model.notes_,
        "backtest": backtest.scores.to_dict("records"),
        "parts": parts,
    }
    return replace(backtest, future=future), future, facts
