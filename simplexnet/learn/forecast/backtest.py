"""A forecaster's record on rows that it has not seen, beside the forecasts that need no model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from simplexnet._base.checks import Floats
from simplexnet.learn.forecast.metrics import corr, rse
from simplexnet.learn.forecast.series import Series, filled, seasonal_lag, windows


@dataclass(frozen=True, repr=False)
class Backtest:
    """What `HNNForecaster.backtest` found. `sn.plot` draws it.

    Attributes
    ----------
    names, horizons
        The n series and the H horizons.
    index
        The dates or numbers of the T test rows.
    actual
        (T, n) their values, NaN where missing.
    predictions
        For "model", "last value", "seasonal" and "mean", the (T, H, n) forecasts of those rows. The mean is that of
        all the rows before them.
    season
        The period of the seasonal forecast, in rows.
    future
        Forecasts beyond the last row, if they were asked for.
    """

    names: list[str]
    horizons: list[int]
    index: pd.Index
    actual: Floats
    predictions: dict[str, Floats]
    season: int
    future: pd.DataFrame | None = None

    @property
    def scores(self) -> pd.DataFrame:
        """One row for each horizon and forecast, with its RSE and CORR."""
        rows = [
            (horizon, name, rse(self.actual, values[:, i]), corr(self.actual, values[:, i]))
            for i, horizon in enumerate(self.horizons)
            for name, values in self.predictions.items()
        ]
        return pd.DataFrame(rows, columns=["horizon", "forecast", "rse", "corr"])

    def __repr__(self) -> str:
        title = f"Backtest of {len(self.names)} series on {len(self.index)} rows (season {self.season})"
        return f"{title}\n{self.scores.to_string(index=False, float_format='{:.4f}'.format)}"


def score(
    predict: Callable[[Floats], Floats], series: Series, start: int, window: int, horizons: list[int], season: int
) -> Backtest:
    """Forecast every row from `start` on at every horizon, with `predict` giving (windows, H, n)."""
    values, longest = filled(series.values), max(horizons)
    rows = np.arange(start, len(values))
    ahead = predict(windows(values[start - longest - window + 1 : -min(horizons)], window))
    predictions = {
        "model": [ahead[longest - h :, i][: len(rows)] for i, h in enumerate(horizons)],
        "last value": [values[rows - h] for h in horizons],
        "seasonal": [values[np.maximum(rows - seasonal_lag(h, season), 0)] for h in horizons],
        "mean": [np.tile(np.nanmean(series.values[:start], axis=0), (len(rows), 1))] * len(horizons),
    }
    stacked = {name: np.stack(parts, axis=1) for name, parts in predictions.items()}
    return Backtest(series.names, horizons, series.index[start:], series.values[start:], stacked, season)
