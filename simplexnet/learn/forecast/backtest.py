"""A forecaster's record on rows that it has not seen, beside the forecasts that need no model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from simplexnet._base.checks import Floats
from simplexnet.learn.forecast.intervals import Intervals
from simplexnet.learn.forecast.metrics import corr, rse
from simplexnet.learn.forecast.network import ForecastNetwork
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
    level, lower, upper
        The chance with which the model's intervals should hold the outcome, and their (T, H, n) ends.
    """

    names: list[str]
    horizons: list[int]
    index: pd.Index
    actual: Floats
    predictions: dict[str, Floats]
    season: int
    future: pd.DataFrame | None = None
    level: float | None = None
    lower: Floats | None = None
    upper: Floats | None = None

    @property
    def coverage(self) -> float:
        """The share of the known outcomes that lie in their intervals, over all horizons."""
        return float(np.mean([self._coverage(i) for i in range(len(self.horizons))]))

    def _coverage(self, horizon: int) -> float:
        known = ~np.isnan(self.actual)
        if self.lower is None or self.upper is None or not known.any():
            return np.nan
        return float(((self.lower[:, horizon] <= self.actual) & (self.actual <= self.upper[:, horizon]))[known].mean())

    @property
    def scores(self) -> pd.DataFrame:
        """One row for each horizon and forecast, with its RSE and CORR, and for the model its intervals' coverage."""
        rows = [
            (horizon, name, rse(self.actual, values[:, i]), corr(self.actual, values[:, i]))
            for i, horizon in enumerate(self.horizons)
            for name, values in self.predictions.items()
        ]
        scores = pd.DataFrame(rows, columns=["horizon", "forecast", "rse", "corr"])
        coverages = {horizon: self._coverage(i) for i, horizon in enumerate(self.horizons)}
        return scores.assign(coverage=scores["horizon"].map(coverages).where(scores["forecast"] == "model"))

    def __repr__(self) -> str:
        title = f"Backtest of {len(self.names)} series on {len(self.index)} rows (season {self.season})"
        title += f", with {100 * self.level:g}% intervals" if self.level else ""
        return f"{title}\n{self.scores.to_string(index=False, float_format='{:.4f}'.format, na_rep='')}"


def score(
    network: ForecastNetwork,
    intervals: Intervals,
    level: float,
    series: Series,
    effects: Floats,
    start: int,
    season: int,
) -> Backtest:
    """Forecast every row from `start` on at every horizon. `effects` is what the covariates add to each row."""
    window, horizons = network.shape.window, network.shape.horizons
    values, longest, rows = filled(series.values), max(horizons), np.arange(start, len(series))
    given = windows(filled(series.values - effects)[start - longest - window + 1 : -min(horizons)], window)

    def by_target(by_window: Floats) -> list[Floats]:
        return [by_window[longest - h :, i][: len(rows)] for i, h in enumerate(horizons)]

    predictions = {
        "model": [forecasts + effects[start:] for forecasts in by_target(network.predict(given))],
        "last value": [values[rows - h] for h in horizons],
        "seasonal": [values[np.maximum(rows - seasonal_lag(h, season), 0)] for h in horizons],
        "mean": [np.tile(np.nanmean(series.values[:start], axis=0), (len(rows), 1))] * len(horizons),
    }
    stacked = {name: np.stack(parts, axis=1) for name, parts in predictions.items()}
    radii = np.stack(by_target(intervals.radii(given, level)), axis=1)
    ends = stacked["model"] - radii, stacked["model"] + radii
    return Backtest(
        series.names, horizons, series.index[start:], series.values[start:], stacked, season, None, level, *ends
    )
