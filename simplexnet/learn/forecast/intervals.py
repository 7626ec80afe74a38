"""Intervals from a forecaster's errors on its validation rows.

Calm and wild periods alternate, so an error is measured in units of how much its series moved within the window. An
interval is a quantile of those errors, times the same measure of the new window.
"""

import numbers
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from simplexnet._base.checks import Array, Floats
from simplexnet._base.errors import InputError
from simplexnet.learn.forecast.network import ForecastNetwork
from simplexnet.learn.forecast.series import filled, windows

LEVELS = np.array([0, 0.25, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.925, 0.95, 0.975, 0.99])  # the others are interpolated
MOVES = 120  # the most that are measured in a window
USUAL_MOVES = 4  # of the usual size, are added to those, so that a short or flat window gives a sound measure
STORED_ERRORS = 1e7


class Intervals(NamedTuple):
    """How far the forecasts of n series at H horizons may be off."""

    lag: int  # the rows in one move: a season, or one
    usual: Floats  # (n,) the mean size of a move
    quantiles: Array  # (LEVELS, H, n) of the errors' sizes, over their windows' spreads

    @classmethod
    def of(cls, network: ForecastNetwork, values: Floats, end: int) -> "Intervals":
        """From the network's forecasts of the (T, n) `values` from row `end` on."""
        window, horizons, season = network.shape.window, network.shape.horizons, network.shape.season
        lag, complete = season if season and 2 * season <= window else 1, filled(values)
        moves = np.abs(values[lag:] - complete[:-lag])
        self = cls(lag, np.nansum(moves, axis=0) / np.maximum((~np.isnan(moves)).sum(axis=0), 1), np.empty(0))
        count = max(64 + max(horizons), int(STORED_ERRORS / len(horizons) / values.shape[1]))
        lasts = np.arange(max(end - min(horizons), window - 1), len(values) - min(horizons))[-count:]
        given = windows(complete[lasts[0] - window + 1 : lasts[-1] + 1], window)
        ahead = np.vstack([values[lasts[0] :], np.full((max(horizons), values.shape[1]), np.nan)])
        errors = ahead[(lasts - lasts[0])[:, None] + horizons] - network.predict(given)
        with np.errstate(invalid="ignore", divide="ignore"):  # A constant series has no errors to measure.
            errors /= self.spreads(given)[:, None]
        errors[np.isinf(errors)] = np.nan
        return self._replace(quantiles=_quantiles(errors).astype(np.float32))

    def spreads(self, given: Array) -> Floats:
        """(B, n) the mean size of the latest moves in (B, window, n) windows."""
        total, count = np.tile(USUAL_MOVES * self.usual, (len(given), 1)), USUAL_MOVES
        for row in range(max(self.lag, given.shape[1] - MOVES), given.shape[1]):
            total += np.abs(given[:, row] - given[:, row - self.lag])
            count += 1
        return total / count

    def radii(self, given: Array, level: float) -> Floats:
        """(B, H, n) how far from each forecast the outcome lies at most, with the chance `level`."""
        above = int(np.searchsorted(LEVELS, level))
        share = (level - LEVELS[above - 1]) / (LEVELS[above] - LEVELS[above - 1])
        return self.spreads(given)[:, None] * ((1 - share) * self.quantiles[above - 1] + share * self.quantiles[above])


def checked_level(level: Any) -> float:
    """The chance that an interval should hold its outcome."""
    if not isinstance(level, numbers.Real) or not 0 < float(level) <= LEVELS[-1]:
        raise InputError(f"level must be above 0 and at most {LEVELS[-1]}, such as 0.9, not {level!r}")
    return float(level)


def _quantiles(errors: Floats) -> Floats:
    """(LEVELS, H, n) from (windows, H, n) errors in order of time, with NaN for those that are not known."""
    counts, known = np.count_nonzero(~np.isnan(errors), axis=0), np.nan_to_num(errors)
    # The rank of split conformal prediction: a new error is below the k-th of m with the chance k / (m + 1).
    ranks = np.clip(LEVELS[:, None, None] * (counts + 1) - 1, 0, np.maximum(counts - 1, 0))
    sizes = np.sort(np.abs(errors), axis=0)
    below, above = (np.take_along_axis(sizes, whole(ranks).astype(int), axis=0) for whole in (np.floor, np.ceil))
    # Neighbouring windows err alike, so the errors tell less than their number suggests. Student's t allows for that.
    alike = ((known[1:] * known[:-1]).sum(axis=0) / (np.square(known).sum(axis=0) + 1e-300)) ** 2
    tails, counts = (1 + np.maximum(LEVELS, 0.01)[:, None, None]) / 2, np.maximum(counts, 3)
    widening = stdtrit(np.maximum(counts * (1 - alike) / (1 + alike), 3), tails) / stdtrit(counts, tails)
    quantiles = (below + ranks % 1 * (above - below)) * widening
    return np.where(np.isnan(quantiles), np.nan_to_num(quantiles).max(axis=2, keepdims=True), quantiles)
