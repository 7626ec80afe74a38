"""From a table of series to a backtest and a forecast: what `simplexnet forecast` does."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from simplexnet._base.errors import InputError
from simplexnet._base.files import PathLike
from simplexnet._base.reports import Progress, silent
from simplexnet.io.tables.tables import Table
from simplexnet.learn.forecast.backtest import Backtest
from simplexnet.learn.forecast.forecaster import HNNForecaster
from simplexnet.learn.forecast.series import Series, as_series
from simplexnet.learn.forecast.settings import checked_shape
from simplexnet.workflows.selection import find_columns, without


def read_series(
    path: PathLike, ignore: Collection[str] = (), dayfirst: bool | None = None, covariates: Collection[str] = ()
) -> Series:
    """The series in a table, oldest row first, without the columns to `ignore` and with the `covariates` set apart."""
    table = Table(path, dayfirst)
    names = find_columns(table, covariates)
    return as_series(table.frame(without(table, ignore, names), codes=False), covariates=names)


def forecast_series(
    model: HNNForecaster, series: Series, test: float = 0.2, level: float | None = None, progress: Progress = silent
) -> tuple[Backtest, pd.DataFrame, dict[str, Any]]:
    """Backtest `model`, update it on all rows, and forecast. Returns the backtest, the forecast and facts to report.

    With a `level`, the forecast has two more columns for each series, with the ends of its intervals.
    """
    ahead = series.labels_ahead(checked_shape(model, series.names).horizons)
    if series.covariates.shape[1] and (absent := ~ahead.isin(series.covariates.index)).any():
        raise InputError(
            f"the covariates end before {ahead[absent][0]}; add a row for each time to forecast, with the covariates "
            "filled in and the series blank"
        )
    backtest = model.backtest(series, test, level=0.9 if level is None else level, progress=progress)
    parts = model.parts_
    progress("continuing the training on the latest rows")
    table = future = model.update(series, progress=progress).forecast(series)
    if level is not None:
        lower, upper = model.forecast_interval(series, level=level)
        table = pd.concat([future, lower.add_suffix(" lower"), upper.add_suffix(" upper")], axis=1)
        table = table.iloc[:, np.arange(table.shape[1]).reshape(3, -1).T.ravel()]
    facts = {
        "series": len(series.names),
        "rows": len(series),
        "test_rows": len(backtest.index),
        "window": model.window_,
        "season": model.season_,
        "seasonal_baseline": backtest.season,
        "notes": model.notes_,
        "backtest": backtest.scores.to_dict("records"),
        "intervals": {"level": backtest.level, "coverage": backtest.coverage},
        "parts": parts,
    }
    if series.covariates.shape[1]:
        effects = model.effects_.stack().rename_axis(["covariate", "series"]).rename("effect")
        facts["effects"] = effects[effects != 0].reset_index().to_dict("records")
    return replace(backtest, future=future), table, facts
