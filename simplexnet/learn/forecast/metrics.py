"""The two scores of multivariate forecasting (Lai, Chang, Yang and Liu, 2018)."""

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Floats, real_array
from simplexnet._base.errors import InputError


def rse(actual: ArrayLike, predicted: ArrayLike) -> float:
    """The root of the summed squared error over the summed squared deviation from the pooled mean.

    Both arguments have shape (rows, series). Missing actual values are left out. It is NaN if the others
    are all the same.
    """
    y, p = _pair(actual, predicted)
    known = ~np.isnan(y)
    y, p = y[known], p[known]
    if not y.size or np.ptp(y) == 0:
        return np.nan
    return float(np.linalg.norm((p - y) / np.ptp(y)) / np.linalg.norm((y - y.mean()) / np.ptp(y)))


def corr(actual: ArrayLike, predicted: ArrayLike) -> float:
    """The mean over the series of the Pearson correlation between forecast and outcome.

    Both arguments have shape (rows, series). Missing actual values and constant series are left out, and a
    constant forecast of a series that varies counts as zero.
    """
    found = []
    for y, p in zip(*(part.T for part in _pair(actual, predicted)), strict=True):
        known = ~np.isnan(y)
        y, p = y[known], p[known]
        if y.size and np.ptp(y) > 0:
            found.append(np.corrcoef(y / np.ptp(y), p / np.ptp(p))[0, 1] if np.ptp(p) != 0 else 0.0)
    return float(np.mean(found)) if found else np.nan


def _pair(actual: ArrayLike, predicted: ArrayLike) -> tuple[Floats, Floats]:
    y, p = real_array(actual, "actual").astype(float), real_array(predicted, "predicted").astype(float)
    if y.shape != p.shape or y.ndim not in (1, 2):
        raise InputError(f"actual {y.shape} and predicted {p.shape} must have one shape, (rows, series)")
    return (y, p) if y.ndim == 2 else (y[:, None], p[:, None])
