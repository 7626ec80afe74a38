"""Covariates that are known ahead, such as a planned promotion: a regression whose errors are the forecaster's series.

Their effect is taken out of each series, the rest is forecast, and the effect of the rows ahead is put back.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from simplexnet._base.checks import Array, Floats, real_array
from simplexnet._base.errors import InputError, LimitError
from simplexnet._base.reports import listed
from simplexnet.learn.columns import Column
from simplexnet.learn.forecast.calendar import Calendar
from simplexnet.learn.forecast.network import ForecastNetwork, scaling
from simplexnet.learn.forecast.ridge import autoregression
from simplexnet.learn.forecast.series import Series, as_series, filled, find_season, usual_window

MAX_INPUTS = 500
ROUNDS = 4  # of fitting the errors' autoregression and the effects in turn
SPARSITY = 2.0  # An effect is kept if its t statistic is over twice the root of this.


class Effects(NamedTuple):
    """How covariates become c inputs, and what each input adds to each of n series."""

    columns: list[Column]
    centre: Floats  # (c,)
    slopes: Floats  # (c, n)

    @classmethod
    def none(cls, n: int) -> "Effects":
        """For n series with no covariates."""
        return cls([], np.zeros(0), np.zeros((0, n)))

    @classmethod
    def of(cls, data: Series, end: int, columns: list[Column] | None = None) -> "Effects":
        """From the rows before `end`. Without `columns`, those rows also show how to read the covariates."""
        if columns is None:
            training = data.covariates.reindex(data.index[:end])
            columns = [Column.of(name, values) for name, values in training.items()]
        self = cls.none(len(data.columns))._replace(columns=columns)
        if not (count := len(self.names)):
            return self
        if count > MAX_INPUTS:
            raise LimitError(f"the covariates have {count:,} numbers and labels, over the limit of {MAX_INPUTS}")
        inputs = self._beside(data.head(end))
        (centre, scale), (level, size) = scaling(inputs), scaling(data.values[:end])
        slopes = _regression((data.values[:end] - level) / size, (inputs - centre) / scale)
        return cls(columns, centre, slopes / scale[:, None] * size)

    @property
    def names(self) -> list[str]:
        """Of the inputs: a covariate's own, or for text one such as "holiday=Easter" for each label."""
        names = []
        for column in self.columns:
            labels = [f"{column.name}={column.categories[code]}" for code in _codes(column)]
            names += labels if column.kind == "category" else [column.name]
        return names

    def inputs(self, data: Series, rows: pd.Index, needed: Any = True) -> Floats:
        """(rows, c) the covariates at those times. Only the rows that are `needed` must have them."""
        table, parts = data.covariates, [np.empty((len(rows), 0))]
        if lacking := [column.name for column in self.columns if column.name not in table]:
            raise InputError(f"the model needs the covariates {listed(lacking)}")
        for column in self.columns:
            numbers = column.encode(table[column.name].reindex(rows))
            is_text = column.kind == "category"
            if (gaps := needed & (~rows.isin(table.index) if is_text else np.isnan(numbers))).any():
                raise InputError(
                    f"covariate {column.name!r} has no value at {rows[gaps][0]}; it needs one in each row that is "
                    "read or forecast, and 0 where nothing happens"
                )
            parts.append(numbers[:, None] == _codes(column) if is_text else filled(numbers[:, None]))
        return np.hstack(parts)

    def checked(self, inputs: Any, windows: int, rows: int) -> Array:
        """(windows, rows, c) the inputs that a caller gave as numbers."""
        shape = windows, int(rows), len(self.centre)
        found = np.empty((*shape[:2], 0)) if inputs is None else real_array(inputs, "covariates")
        if found.shape != shape:
            raise InputError(f"covariates must have shape {shape}, each window and the rows ahead, not {found.shape}")
        if not np.isfinite(found.sum()):
            raise InputError("covariates must be finite")
        return found

    def on(self, data: Series) -> Floats:
        """(T, n) what the covariates add to the series."""
        return self(self._beside(data))

    def _beside(self, data: Series) -> Floats:
        return self.inputs(data, data.index, ~np.isnan(data.values).all(axis=1))

    @property
    def notes(self) -> list[str]:
        """On the covariates that do nothing."""
        used = [name for name, slopes in zip(self.names, self.slopes, strict=True) if slopes.any()]
        idle = [
            c.name for c in self.columns if not any(name == c.name or name.startswith(f"{c.name}=") for name in used)
        ]
        return [f"no clear effect in the training rows: {listed(idle)}"] if idle else []

    def __call__(self, inputs: Array) -> Floats:
        """(..., n) what (..., c) inputs add to the series."""
        return (inputs - self.centre) @ self.slopes


def read_with(
    series: Any, covariates: Any, calendar: Calendar | None = None, keep: Sequence[str] = (), known: Sequence[str] = ()
) -> Series:
    """`as_series`, with `covariates`: a table, or names of its own columns, as those already `known` may be."""
    names = [covariates] if isinstance(covariates, str) else covariates
    if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
        data = as_series(series, calendar, keep, [*names, *known])
        if lacking := [name for name in names if name not in data.covariates]:
            raise InputError(f"the series have no column {listed(lacking)} to take as a covariate")
        return data
    data = as_series(series, calendar, keep, known)
    return data if covariates is None else data.with_covariates(covariates, known)


def _codes(column: Column) -> Array:
    """The labels that get an input. They are measured from the blank rows, or else from the commonest label."""
    return np.arange(column.blank_share == 0, len(column.categories))


def _regression(z: Floats, inputs: Floats) -> Floats:
    """(c, n) the slopes of standardised (T, n) series on (T, c) inputs, by the method of Cochrane and Orcutt.

    Both sides first lose what their own past predicts, so that a shared trend or season is not taken for an effect.
    """
    slopes = np.zeros((inputs.shape[1], z.shape[1]))
    for _ in range(ROUNDS):
        rest = filled(z - inputs @ slopes)
        taps = _error_filter(rest)
        x, y = (np.apply_along_axis(np.convolve, 0, side, taps, "valid") for side in (inputs, rest + inputs @ slopes))
        x, y = x - x.mean(axis=0), y - y.mean(axis=0)
        gram, moments = x.T @ x, x.T @ y
        dense = np.linalg.solve(gram + 1e-6 * np.eye(len(gram)), moments)
        noise = np.square(y - x @ dense).sum(axis=0) / max(len(y) - len(gram), 1) + 1e-12
        slopes = np.stack([_sparse(gram, *own) for own in zip(moments.T, dense.T, noise, strict=True)], axis=1)
    return slopes


def _error_filter(z: Floats) -> Floats:
    """The weights, latest row first, that give the error of a shared forecast one row ahead."""
    lags = min(usual_window(find_season(z), len(z), 1), max(1, z.size // 8))
    gram, moments = (part[0].numpy() for part in autoregression(torch.tensor(z), lags, [1], range(len(z))))
    weights = np.linalg.solve(gram + (1e-4 * gram.trace() / lags + 1e-12) * np.eye(lags), moments[:, 0])
    return np.r_[1, weights.mean() - weights[::-1] - np.eye(lags)[0]]


def _sparse(gram: Floats, moments: Floats, slopes: Floats, noise: float) -> Floats:
    """One series' slopes by adaptive ridge, which drops the doubtful ones and hardly shrinks the clear ones."""
    slopes = slopes.copy()
    for _ in range(16):
        kept = np.flatnonzero(slopes**2 * gram.diagonal() > 1e-3 * noise)
        penalised = gram[np.ix_(kept, kept)] + np.diag(SPARSITY * noise / slopes[kept] ** 2)
        slopes[:] = 0
        slopes[kept] = np.linalg.solve(penalised, moments[kept])
    return slopes


class WithCovariates(nn.Module):
    """A forecasting network that takes (batch, window + longest horizon, n + c): the series and then the inputs.

    The series' values after the window are not read.
    """

    centre: Tensor
    slopes: Tensor
    ahead: Tensor

    def __init__(self, network: ForecastNetwork, effects: Effects) -> None:
        super().__init__()
        self.network, self.names, shape = network, effects.names, network.shape
        self.register_buffer("centre", torch.tensor(effects.centre))
        self.register_buffer("slopes", torch.tensor(effects.slopes))
        self.register_buffer("ahead", torch.tensor(shape.horizons) + shape.window - 1)

    def forward(self, x: Tensor) -> Tensor:
        shape, n = self.network.shape, len(self.network.shape.names)
        added = (x[..., n:].double() - self.centre) @ self.slopes
        later = added.index_select(1, self.ahead)
        forecast = self.network(x[:, : shape.window, :n] - added[:, : shape.window])
        return forecast + (later[:, 0] if shape.single else later)

    def example_inputs(self) -> tuple[Tensor]:
        """Rows to trace and to check an export with."""
        series = nn.functional.pad(self.network.example_inputs()[0], (0, 0, 0, max(self.network.shape.horizons)))
        noise = torch.randn(*series.shape[:2], len(self.centre), generator=torch.Generator().manual_seed(0))
        reach = (self.slopes / self.network.scale).abs().amax(dim=1).clamp(min=1)
        return (torch.cat([series, self.centre + noise / reach], dim=2),)

    def metadata(self) -> dict[str, Any]:
        """The network's, and the names of the inputs that follow its columns."""
        return self.network.metadata() | {"covariates": self.names}
