"""LSTM-HNN: many series forecast at once (Wang, Briola and Aste, 2023)."""

from __future__ import annotations

import copy
import math
import numbers
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from simplexnet._base.checks import Floats, one_of, real_array, whole, within_limit
from simplexnet._base.errors import InputError
from simplexnet._base.reports import Progress, silent
from simplexnet.filtering.dependence import METHODS, dependence
from simplexnet.filtering.tmfg import tmfg
from simplexnet.learn.forecast.backtest import Backtest, score
from simplexnet.learn.forecast.calendar import Calendar
from simplexnet.learn.forecast.examples import BLOCK
from simplexnet.learn.forecast.network import DefaultNetwork, ForecastNetwork, PaperNetwork, Shape
from simplexnet.learn.forecast.series import Series, as_series, filled, find_season, listed
from simplexnet.learn.forecast.training import train_network
from simplexnet.learn.units import Units, check_units
from simplexnet.nets.hnn.architectures import ARCHITECTURES
from simplexnet.topology.complex import Complex

# The LSTM's width and the HNN's channels. The paper's width follows from its count of parameters.
PRESETS = {"default": (48, 8), "paper": (52, 1)}
LEAST_WINDOWS = 8  # in the training rows, and in the validation rows
LONGEST_SEASON = 400  # that is looked for, unless the window is longer
_STORED_NAMES = {"epochs": "max_epochs", "validation": "validation_fraction"}  # in files of format version 1


class HNNForecaster(BaseEstimator):
    """Forecast many series at once: one LSTM encodes each, and an HNN on their TMFG joins them.

    Parameters
    ----------
    horizon : int or sequence of int
        How many rows after a window's last row its target lies. Several horizons share one model.
    window : int, optional
        The rows that a forecast reads. By default 30 or three seasons, and less for a short series.
    preset : {"default", "paper"}
        The default starts from the last value, the season or the mean, and adds linear regressions, the LSTM and
        the HNN, each only where validation shows a gain. "paper" is the LSTM and the HNN alone.
    architecture : {"hnn", "mlp-hnn", "mlp-res", "mlp", None}
        The HNN or one of the paper's ablations of it. None leaves the default model without it.
    season : int, optional
        The period in rows. By default it is found in the training rows.
    validation_fraction : float
        The share of the rows, at the end, that only selects and never trains.
    dependence : {"pearson", "spearman", "mutual-information"}
        The weights of the graph: between the series' changes, or for the paper between their values.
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
        The TMFG, with the series' names in ``point_data["name"]``.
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
        self.hidden = hidden
        self.channels = channels
        self.max_epochs = max_epochs
        self.max_outputs = max_outputs
        self.random_state = random_state

    def fit(self, series: Any, *, progress: Progress | None = None) -> Self:
        """Train on the first rows of `series`, and select on the last.

        Parameters
        ----------
        series : array or DataFrame
            (T, n) numbers, which may be missing. A frame may have dates as its index or in a column.
        progress : callable, optional
            Called with a line of text at each stage and epoch.
        """
        data = as_series(series)
        shape, generator = self._shape(data), self._generator()
        known = self._training_part(data, shape)
        season = self.season or find_season(known, max(shape.window, LONGEST_SEASON))
        usual = min(max(30, 3 * (season or 0)), 512, max(1, (len(known) - max(shape.horizons)) // 3))
        shape = shape._replace(season=season, window=shape.window if self.window else usual)
        K = self._graph(known, shape)
        network: ForecastNetwork = (PaperNetwork if self.preset == "paper" else DefaultNetwork)(shape, K, generator)
        network.fit_scaling(known)
        if isinstance(network, DefaultNetwork):
            network.linear.fit_factors((torch.tensor(filled(known)) - network.centre) / network.scale)
        self.history_ = train_network(network, data.values, len(known), self.max_epochs, generator, progress or silent)
        self.network_, self.complex_, self.calendar_, self.notes_ = network, K, data.calendar, list(data.notes)
        self.units_: Units = dict(data.units or {})
        if (constant := np.nanmax(known, axis=0) == np.nanmin(known, axis=0)).any():
            self.notes_.append(f"constant in the training rows: {listed(data.columns[constant])}")
        return self

    def update(
        self, series: Any, *, recent: int | None = None, train: bool = True, progress: Progress | None = None
    ) -> Self:
        """Rebuild the graph on recent rows, and go on training from the present weights.

        Simplices that remain keep their weights, new ones start silent, and the scaling stays as it is.

        Parameters
        ----------
        series : array or DataFrame
            The same series, usually with newer rows. Its last part validates, as in `fit`.
        recent : int, optional
            Build the graph on only this many rows, the last before the validation part.
        train : bool
            With False, only the graph changes.
        """
        network, generator = copy.deepcopy(self._network), self._generator()
        data = self._matched(series)
        known = self._training_part(data, network.shape)
        K = self._graph(known if recent is None else known[-whole(recent, "recent", 4) :], network.shape)
        if network.hnn is not None:
            network.hnn = network.hnn.rewired(K, generator)
        if train:
            self.history_ = train_network(
                network, data.values, len(known), self.max_epochs, generator, progress or silent
            )
        self.network_, self.complex_ = network, K
        return self

    def predict(self, windows: Any) -> Floats:
        """Forecast from each of some windows.

        Parameters
        ----------
        windows : array
            (B, window, n), oldest row first. A view is not copied. A NaN repeats the value before it.

        Returns
        -------
        ndarray
            (B, n), or (B, horizons, n) if `horizon` is a sequence.
        """
        forecasts = self._predict(windows)
        return forecasts[:, 0] if self._network.shape.single else forecasts

    def forecast(self, series: Any) -> Any:
        """Continue `series` from its last `window` rows.

        Returns
        -------
        DataFrame or ndarray
            One row for each horizon. A frame gives a frame with its column names and the dates ahead.
        """
        data, shape = self._matched(series), self._network.shape
        if len(data) < shape.window:
            raise InputError(f"a forecast reads {shape.window} rows, and the series has {len(data)}")
        values = self._predict(filled(data.values)[None, -shape.window :])[0]
        if not isinstance(series, pd.DataFrame | pd.Series | Series):
            return values
        return pd.DataFrame(values, data.labels_ahead(shape.horizons), data.columns)

    def backtest(self, series: Any, test: float = 0.2, *, progress: Progress | None = None) -> Backtest:
        """Fit on all but the last rows, and score on those beside the last value, the season and the mean.

        Parameters
        ----------
        series : array or DataFrame
            As for `fit`. The defaults split it 60/20/20 into training, validation and test rows.
        test : float
            The share of the rows to score on.
        """
        data = as_series(series)
        self._check_length(len(data), self._shape(data), _share(test, "test"))
        start = _before(len(data), test)
        shape = self.fit(data.head(start), progress=progress).network_.shape
        season = shape.season or (data.calendar.period if data.calendar else 7)
        return score(self._predict, data, start, shape.window, shape.horizons, season)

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

    def to_module(self) -> ForecastNetwork:
        """A copy of the network, with the scaling inside. It takes what `predict` takes, without NaN."""
        return copy.deepcopy(self._network).eval()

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
        return model

    @property
    def _network(self) -> ForecastNetwork:
        if "network_" not in vars(self):
            raise InputError("this HNNForecaster is not fitted yet; call fit first")
        return self.network_

    def _generator(self) -> torch.Generator:
        source = np.random.RandomState() if self.random_state is None else check_random_state(self.random_state)
        return torch.Generator().manual_seed(int(source.randint(2**31)))

    def _shape(self, data: Series) -> Shape:
        """Check the parameters."""
        hidden, channels = PRESETS[one_of(self.preset, PRESETS, "preset")]
        if self.architecture is not None or self.preset == "paper":
            one_of(self.architecture, ARCHITECTURES, "architecture")
        one_of(self.dependence, METHODS, "dependence")
        whole(self.max_epochs, "max_epochs")
        if self.season is not None:
            whole(self.season, "season", 2)
        single = not isinstance(self.horizon, Sequence | np.ndarray)
        given: Any = [self.horizon] if single else self.horizon
        within_limit(len(given) * len(data.columns), self.max_outputs, "outputs", "max_outputs")
        horizons = [whole(horizon, "horizon", 1) for horizon in given]
        if not horizons or len(set(horizons)) < len(horizons):
            raise InputError(f"horizon must be one or more different numbers, not {self.horizon!r}")
        hidden = whole(hidden if self.hidden is None else self.hidden, "hidden", 1)
        channels = whole(channels if self.channels is None else self.channels, "channels", 1)
        return Shape(
            data.names,
            whole(1 if self.window is None else self.window, "window", 1),
            horizons,
            single,
            hidden,
            channels,
            self.architecture,
        )

    def _check_length(self, rows: int, shape: Shape, test: float = 0.0) -> None:
        share, longest = _share(self.validation_fraction, "validation_fraction"), max(shape.horizons)
        training = (shape.window + longest - 1 + LEAST_WINDOWS) / (1 - share)
        validation = (longest - min(shape.horizons) + LEAST_WINDOWS) / share
        if rows < (least := math.ceil(math.ceil(max(training, validation)) / (1 - test))):
            raise InputError(
                f"{rows} rows are too short for a window of {shape.window} and a horizon of {longest}, which "
                f"need {least}; give more rows, or a shorter window or horizon"
            )

    def _training_part(self, data: Series, shape: Shape) -> Floats:
        self._check_length(len(data), shape)
        rows = data.values[: _before(len(data), self.validation_fraction)]
        if (empty := np.isnan(rows).all(axis=0)).any():
            raise InputError(f"the first {len(rows)} rows, which train, have no value of {listed(data.columns[empty])}")
        return rows

    def _graph(self, rows: Floats, shape: Shape) -> Complex:
        """Levels that trend are correlated by accident, so the default compares changes."""
        table = rows if self.preset == "paper" else np.diff(rows, axis=0)
        return tmfg(dependence(table, self.dependence), shape.names)

    def _matched(self, series: Any) -> Series:
        names = self._network.shape.names
        data = as_series(series, self.calendar_, names).with_columns(names)
        check_units(names, self.units_, data.units)
        return data

    def _predict(self, windows: Any) -> Floats:
        """(B, horizons, n), a block of windows at a time."""
        network, x = self._network, real_array(windows, "windows")
        names, row = network.shape.names, (network.shape.window, len(network.shape.names))
        if x.ndim != 3 or x.shape[1:] != row:
            raise InputError(f"windows must have shape (count, {row[0]}, {row[1]}), not {x.shape}")
        forecasts = np.empty((len(x), len(network.shape.horizons), len(names)))
        size = max(1, BLOCK // (row[0] * row[1]))
        for start in range(0, len(x), size):
            block = filled(np.array(x[start : start + size], np.float64))
            if not np.isfinite(block).all():
                index, _, column = np.argwhere(~np.isfinite(block))[0]
                raise InputError(f"in window {start + index}, series {names[column]!r} is empty or infinite")
            with torch.no_grad():
                found = network(torch.from_numpy(block)).numpy()
            forecasts[start : start + size] = found.reshape(len(block), -1, len(names))
        return forecasts


def _share(value: Any, name: str) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must be a share between 0 and 1, not {value!r}")
    return float(value)


def _before(rows: int, share: float) -> int:
    """How many of `rows` lie before the last `share` of them."""
    return int(rows * (1 - share) + 1e-6)
