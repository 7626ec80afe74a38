"""LSTM-HNN: many series forecast at once (Wang, Briola and Aste, 2023)."""

from __future__ import annotations

import copy
import numbers
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from simplexnet._base.checks import Array, Floats, real_array, whole
from simplexnet._base.errors import InputError
from simplexnet._base.reports import Progress, listed, silent
from simplexnet.filtering.dependence import dependence
from simplexnet.learn.checks import NotFittedError, as_input_errors
from simplexnet.learn.columns import Column
from simplexnet.learn.forecast.backtest import Backtest, score
from simplexnet.learn.forecast.calendar import Calendar
from simplexnet.learn.forecast.covariates import Effects, WithCovariates, read_with
from simplexnet.learn.forecast.intervals import Intervals, checked_level
from simplexnet.learn.forecast.network import DefaultNetwork, ForecastNetwork, PaperNetwork, Shape, scaling
from simplexnet.learn.forecast.ridge import choose_window
from simplexnet.learn.forecast.series import LONGEST_SEASON, Series, filled, find_season, usual_window
from simplexnet.learn.forecast.settings import before, check_length, checked_shape, share, training_rows
from simplexnet.learn.forecast.training import train_network
from simplexnet.learn.graphs import filtered, on_columns
from simplexnet.learn.units import Units, check_units
from simplexnet.topology.complex import Complex

_STORED_NAMES = {"epochs": "max_epochs", "validation": "validation_fraction"}  # in files of format version 1


class HNNForecaster(BaseEstimator):
    """Forecast many series at once: one LSTM encodes each, and an HNN on their TMFG joins them.

    Parameters
    ----------
    horizon : int or sequence of int
        How many rows after a window's last row its target lies. Several horizons share one model.
    window : int, optional
        The rows that a forecast reads. By default validation chooses, from 30 or three seasons up to 1,024.
    preset : {"default", "paper"}
        The default starts from a shared ridge regression or a naive forecast, and adds other regressions, the LSTM
        and the HNN, each only where validation shows a gain. "paper" is the LSTM and the HNN alone.
    architecture : {"hnn", "mlp-hnn", "mlp-res", "mlp", None}
        The HNN or one of the paper's ablations of it. None leaves the default model without it.
    season : int, optional
        The period in rows. By default it is found in the training rows.
    validation_fraction : float
        The share of the rows, at the end, that only selects and never trains.
    dependence : {"pearson", "spearman", "mutual-information"}
        The weights of the graph: between the series' changes, or for the paper between their values.
    clique_size : int, optional
        The series in a clique of the graph: 4, the default, for the TMFG, 1 for no edges, and any other for the MFCF.
    complex : Complex, optional
        Your own, in place of a learned one. Its vertices are the series of the same name, or else number.
    max_dim, max_parameters : int
        The largest dimension of a simplex that gets a neuron, and the most weights that the HNN may have.
    hidden, channels : int, optional
        The LSTM's width and the values in each neuron of the HNN; by default the preset's.
    max_epochs : int
        The most rounds of training for each network. A round is a bounded number of steps.
    max_outputs : int
        More series times horizons than this are refused.
    random_state : int, optional
        The seed.

    Attributes
    ----------
    complex_ : Complex
        The graph, with the series' names in ``point_data["name"]``.
    notes_ : list of str
        What was done about gaps, missing values, unsorted dates and constant series.
    history_ : dict
        For each stage of the latest training, its losses by epoch.
    """

    def __init__(
        self,
        horizon: int | Sequence[int] = 1,
        window: int | None = None,
        *,
        preset: str = "default",
        architecture: str | None = "hnn",
        season: int | None = None,
        validation_fraction: float = 0.25,
        dependence: str = "pearson",
        clique_size: int | None = None,
        complex: Complex | None = None,
        max_dim: int = 3,
        max_parameters: int = 100_000_000,
        hidden: int | None = None,
        channels: int | None = None,
        max_epochs: int = 10,
        max_outputs: int = 200_000,
        random_state: int | None = 0,
    ) -> None:
        self.horizon = horizon
        self.window = window
        self.preset = preset
        self.architecture = architecture
        self.season = season
        self.validation_fraction = validation_fraction
        self.dependence = dependence
        self.clique_size = clique_size
        self.complex = complex
        self.max_dim = max_dim
        self.max_parameters = max_parameters
        self.hidden = hidden
        self.channels = channels
        self.max_epochs = max_epochs
        self.max_outputs = max_outputs
        self.random_state = random_state

    def fit(self, series: Any, *, covariates: Any = None, progress: Progress | None = None) -> Self:
        """Train on the first rows of `series`, and select on the last.

        Parameters
        ----------
        series : array or DataFrame
            (T, n) numbers, which may be missing. A frame may have dates as its index or in a column.
        covariates : str, list of str, array or DataFrame, optional
            What is known ahead, as numbers or labels: the names of columns of `series`, or a table of its own.
        progress : callable, optional
            Called with a line of text at each stage and epoch.
        """
        data = read_with(series, covariates)
        shape, generator = checked_shape(self, data.names), self._generator()
        end = training_rows(data, shape, self.validation_fraction)
        effects = Effects.of(data, end)
        values = data.values - effects.on(data)
        known, (centre, scale) = values[:end], scaling(values[:end])
        season = self.season or find_season(known, max(shape.window, LONGEST_SEASON))
        shape, z = shape._replace(season=season), torch.tensor((filled(values) - centre) / scale)
        if self.window is None:
            usual = usual_window(season, end, max(shape.horizons))
            window = usual if self.preset == "paper" else choose_window(z, end, shape.horizons, usual, season)
            shape = shape._replace(window=window, recent=usual)
        K = self._graph(known, shape)
        network: ForecastNetwork = (PaperNetwork if self.preset == "paper" else DefaultNetwork)(shape, K, generator)
        network.centre, network.scale = torch.tensor(centre), torch.tensor(scale)
        if isinstance(network, DefaultNetwork):
            network.linear.fit_factors(z[:end])
        self.history_ = train_network(network, values, end, self.max_epochs, generator, progress or silent)
        self._intervals: Intervals | None = Intervals.of(network, values, end)
        self.network_, self.complex_, self._effects, self.calendar_ = network, K, effects, data.calendar
        self.units_: Units = dict(data.units or {})
        self.notes_ = data.notes + effects.notes
        if (constant := np.nanmax(known, axis=0) == np.nanmin(known, axis=0)).any():
            self.notes_.append(f"constant in the training rows: {listed(data.columns[constant])}")
        return self

    def update(
        self,
        series: Any,
        *,
        covariates: Any = None,
        recent: int | None = None,
        train: bool = True,
        progress: Progress | None = None,
    ) -> Self:
        """Rebuild the graph on recent rows, and go on training from the present weights.

        Simplices that remain keep their weights, and new ones start silent. The window and the scaling stay.

        Parameters
        ----------
        series : array or DataFrame
            The same series, usually with newer rows. Its last part validates, as in `fit`.
        covariates : array or DataFrame, optional
            The model's, unless they are columns of `series`.
        recent : int, optional
            Build the graph on only this many rows, the last before the validation part.
        train : bool
            With False, only the graph and the intervals change.
        """
        network, generator = copy.deepcopy(self._network), self._generator()
        data = self._matched(series, covariates)
        end = training_rows(data, network.shape, self.validation_fraction)
        effects = Effects.of(data, end, self._effects.columns) if train else self._effects
        values = data.values - effects.on(data)
        K = self._graph(values[:end][0 if recent is None else -whole(recent, "recent", 4) :], network.shape)
        if network.hnn is not None:
            network.hnn = network.hnn.rewired(K, generator)
        if train:
            self.history_ = train_network(network, values, end, self.max_epochs, generator, progress or silent)
        self._intervals = Intervals.of(network, values, end)
        self.network_, self.complex_, self._effects = network, K, effects
        return self

    def predict(self, windows: Any, covariates: Any = None) -> Floats:
        """Forecast from each of some windows.

        Parameters
        ----------
        windows : array
            (B, window, n), oldest row first. A view is not copied. A NaN repeats the value before it.
        covariates : array, optional
            (B, window + longest horizon, c) for each window and the rows after it, as the rows of `effects_`.

        Returns
        -------
        ndarray
            (B, n), or (B, horizons, n) if `horizon` is a sequence.
        """
        forecasts = self._predict(windows, covariates)[0]
        return forecasts[:, 0] if self._network.shape.single else forecasts

    def predict_interval(self, windows: Any, covariates: Any = None, level: float = 0.9) -> tuple[Floats, Floats]:
        """The lower and upper ends, each shaped as by `predict`, that hold an outcome with the chance `level`."""
        _, lower, upper = self._predict(windows, covariates, checked_level(level))
        return (lower[:, 0], upper[:, 0]) if self._network.shape.single else (lower, upper)

    def forecast(self, series: Any, covariates: Any = None) -> Any:
        """Continue `series` from its last `window_` rows.

        A model's covariates are needed in those rows and in the rows that are forecast. They are a table of their
        own, or columns of `series` that go on after the other columns end.

        Returns
        -------
        DataFrame or ndarray
            One row for each horizon. A frame gives a frame with its column names and the dates ahead.
        """
        return self._continued(series, covariates)[0]

    def forecast_interval(self, series: Any, covariates: Any = None, level: float = 0.9) -> tuple[Any, Any]:
        """The lower and upper ends, each shaped as by `forecast`, that hold an outcome with the chance `level`."""
        _, lower, upper = self._continued(series, covariates, checked_level(level))
        return lower, upper

    def backtest(
        self,
        series: Any,
        test: float = 0.2,
        *,
        covariates: Any = None,
        level: float = 0.9,
        progress: Progress | None = None,
    ) -> Backtest:
        """Fit on all but the last rows, and score on those beside the last value, the season and the mean.

        Parameters
        ----------
        series, covariates
            As for `fit`. The defaults split the rows 60/20/20 into training, validation and test rows.
        test : float
            The share of the rows to score on.
        level : float
            Of the intervals, whose coverage is scored too.
        """
        data, level = read_with(series, covariates), checked_level(level)
        check_length(len(data), checked_shape(self, data.names), self.validation_fraction, share(test, "test"))
        start = before(len(data), test)
        network = self.fit(data.head(start), progress=progress).network_
        season = network.shape.season or (data.calendar.period if data.calendar else 7)
        return score(network, self._calibration, level, data, self._effects.on(data), start, season)

    @property
    def effects_(self) -> pd.DataFrame:
        """What one unit of each covariate, or each of its labels, adds to each series."""
        names = self._network.shape.names
        return pd.DataFrame(self._effects.slopes, self._effects.names, names)

    @property
    def window_(self) -> int:
        """The rows that a forecast reads."""
        return self._network.shape.window

    @property
    def season_(self) -> int | None:
        """The period in rows, if there is one."""
        return self._network.shape.season

    @property
    def parts_(self) -> dict[int, list[str]]:
        """For each horizon, the parts of the model that are in use."""
        network = self._network
        return {horizon: network.parts(i) for i, horizon in enumerate(network.shape.horizons)}

    def to_module(self) -> ForecastNetwork | WithCovariates:
        """A copy of the network, with the scaling inside. It takes the windows of `predict`, without NaN.

        With covariates it takes (B, window + longest horizon, n + c): the series, and then those.
        """
        network = copy.deepcopy(self._network)
        return (WithCovariates(network, self._effects) if self._effects.names else network).eval()

    def to_state(self) -> dict[str, Any]:
        """What `save` stores."""
        network = self._network
        seed = self.random_state if isinstance(self.random_state, numbers.Integral) else None
        horizon = network.shape.horizons[0] if network.shape.single else network.shape.horizons
        return {
            "parameters": self.get_params() | {"horizon": horizon, "random_state": seed},
            "shape": network.shape,
            "stages": list(network.linear.stages) if isinstance(network, DefaultNetwork) else None,
            "weights": {name: tensor.numpy() for name, tensor in network.state_dict().items()},
            "complex": self.complex_,
            "calendar": self.calendar_,
            "notes": self.notes_,
            "units": self.units_,
            "effects": self._effects,
            "intervals": self._intervals,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The inverse of `to_state`."""
        model = cls(**{_STORED_NAMES.get(name, name): value for name, value in state["parameters"].items()})
        parts = Shape(*state["shape"]), state["complex"], torch.Generator()
        network = PaperNetwork(*parts) if state["stages"] is None else DefaultNetwork(*parts, state["stages"])
        network.load_state_dict({name: torch.tensor(array) for name, array in state["weights"].items()})
        model.network_, model.complex_ = network.eval(), state["complex"]
        model.calendar_ = state["calendar"] and Calendar(*state["calendar"])
        model.notes_, model.history_, model.units_ = state["notes"], {}, state.get("units")
        columns, *numbers = state.get("effects") or Effects.none(len(network.shape.names))
        model._effects = Effects([Column(*parts) for parts in columns], *numbers)
        model._intervals = Intervals(*state["intervals"]) if state.get("intervals") else None
        return model

    @property
    def _network(self) -> ForecastNetwork:
        if "network_" not in vars(self):
            raise NotFittedError("this HNNForecaster is not fitted yet; call fit first")
        return self.network_

    @property
    def _calibration(self) -> Intervals:
        if self._intervals is None:
            raise InputError("this model was saved without intervals; call update(series, train=False) to add them")
        return self._intervals

    def _generator(self) -> torch.Generator:
        with as_input_errors():
            source = np.random.RandomState() if self.random_state is None else check_random_state(self.random_state)
        return torch.Generator().manual_seed(int(source.randint(2**31)))

    def _graph(self, rows: Floats, shape: Shape) -> Complex:
        """Levels that trend are correlated by accident, so the default compares changes."""
        if self.complex is not None:
            K = on_columns(self.complex, shape.names, shape.names != [str(i) for i in range(len(shape.names))])
        else:
            table = rows if self.preset == "paper" else np.diff(rows, axis=0)
            K = filtered(dependence(table, self.dependence), self.clique_size or 4)
        return K.with_data({"name": shape.names})

    def _matched(self, series: Any, covariates: Any) -> Series:
        names, inputs = self._network.shape.names, [column.name for column in self._effects.columns]
        if covariates is not None and not inputs:
            raise InputError("this model was fitted without covariates")
        data = read_with(series, covariates, self.calendar_, names, inputs).with_columns(names)
        check_units([*names, *(name for name in inputs if name in data.covariates)], self.units_, data.units)
        return data

    def _continued(self, series: Any, covariates: Any, level: float | None = None) -> list[Any]:
        """The forecasts after the last row, and with a `level` their lower and upper ends."""
        data, shape = self._matched(series, covariates), self._network.shape
        if len(data) < shape.window:
            raise InputError(f"a forecast reads {shape.window} rows, and the series has {len(data)}")
        # The window, and before it the latest value of each series, which fills a gap at its start.
        start = len(data) - shape.window
        recent = data.tail(shape.window + np.isnan(data.values[start::-1]).argmin(axis=0).max())
        window = filled(recent.values - self._effects.on(recent))[None, -shape.window :]
        ahead = data.labels_ahead(shape.horizons)
        found = [part[0] + self._effects(self._effects.inputs(data, ahead)) for part in self._forecasts(window, level)]
        is_frame = isinstance(series, pd.DataFrame | pd.Series | Series)
        return [pd.DataFrame(values, ahead, data.columns) if is_frame else values for values in found]

    def _predict(self, windows: Any, covariates: Any, level: float | None = None) -> Floats:
        """(1, B, horizons, n) the forecasts; with a `level` 3, for their lower and upper ends."""
        network, x = self._network, real_array(windows, "windows")
        window, horizons, n = network.shape.window, np.array(network.shape.horizons), len(network.shape.names)
        if x.ndim != 3 or x.shape[1:] != (window, n):
            raise InputError(f"windows must have shape (count, {window}, {n}), not {x.shape}")
        inputs = self._effects.checked(covariates, len(x), window + horizons.max())
        found = np.empty((3 if level else 1, len(x), len(horizons), n))
        for start in range(0, len(x), size := network.block):
            block, given = x[start : start + size], inputs[start : start + size]
            forecasts = self._forecasts(filled(block - self._effects(given[:, :window])), level, start)
            found[:, start : start + size] = forecasts + self._effects(given[:, window - 1 + horizons])
        return found

    def _forecasts(self, windows: Array, level: float | None, first: int = 0) -> Floats:
        """As `_predict`, from windows that are filled and free of the covariates' effects."""
        if not np.isfinite(windows).all():
            index, _, column = np.argwhere(~np.isfinite(windows))[0]
            name = self._network.shape.names[column]
            raise InputError(f"in window {first + index}, series {name!r} is empty or infinite")
        forecasts = self._network.predict(windows)
        if level is None:
            return forecasts[None]
        radii = self._calibration.radii(windows, level)
        return np.stack([forecasts, forecasts - radii, forecasts + radii])
