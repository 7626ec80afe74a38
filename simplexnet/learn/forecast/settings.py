"""A forecaster's parameters, checked, and the rows that they need."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from simplexnet._base.checks import one_of, whole, within_limit
from simplexnet._base.errors import InputError
from simplexnet._base.reports import listed
from simplexnet.filtering.dependence import METHODS
from simplexnet.learn.forecast.network import Shape
from simplexnet.learn.forecast.series import Series
from simplexnet.nets.hnn.architectures import ARCHITECTURES

# The LSTM's width and the HNN's channels. The paper's width follows from its count of parameters.
PRESETS = {"default": (48, 8), "paper": (52, 1)}
LEAST_WINDOWS = 8  # in the training rows, and in the validation rows


def checked_shape(model: Any, names: list[str]) -> Shape:
    """The shape that the parameters of an `HNNForecaster` give. A window that is yet to be chosen is one row."""
    hidden, channels = PRESETS[one_of(model.preset, PRESETS, "preset")]
    if model.architecture is not None or model.preset == "paper":
        one_of(model.architecture, ARCHITECTURES, "architecture")
    one_of(model.dependence, METHODS, "dependence")
    whole(model.max_epochs, "max_epochs")
    if model.season is not None:
        whole(model.season, "season", 2)
    if model.clique_size is not None:
        whole(model.clique_size, "clique_size", 1)
        if model.complex is not None:
            raise InputError("clique_size describes a complex to learn, so leave it out with complex=")
    single = not isinstance(model.horizon, Sequence | np.ndarray)
    given: Any = [model.horizon] if single else model.horizon
    within_limit(len(given) * len(names), model.max_outputs, "outputs", "max_outputs")
    horizons = [whole(horizon, "horizon", 1) for horizon in given]
    if not horizons or len(set(horizons)) < len(horizons):
        raise InputError(f"horizon must be one or more different numbers, not {model.horizon!r}")
    return Shape(
        names,
        whole(1 if model.window is None else model.window, "window", 1),
        horizons,
        single,
        whole(hidden if model.hidden is None else model.hidden, "hidden", 1),
        whole(channels if model.channels is None else model.channels, "channels", 1),
        model.architecture,
        max_dim=whole(model.max_dim, "max_dim", 1),
        max_parameters=whole(model.max_parameters, "max_parameters", 1),
    )


def check_length(rows: int, shape: Shape, validation_fraction: Any, test: float = 0.0) -> None:
    """Refuse too few rows to train and validate on, once the share `test` of them is set aside."""
    held, longest = share(validation_fraction, "validation_fraction"), max(shape.horizons)
    training = (shape.window + longest - 1 + LEAST_WINDOWS) / (1 - held)
    validation = (longest - min(shape.horizons) + LEAST_WINDOWS) / held
    if rows < (least := math.ceil(math.ceil(max(training, validation)) / (1 - test))):
        raise InputError(
            f"{rows} rows are too short for a window of {shape.window} and a horizon of {longest}, which "
            f"need {least}; give more rows, or a shorter window or horizon"
        )


def training_rows(data: Series, shape: Shape, validation_fraction: Any) -> int:
    """How many of the first rows train."""
    check_length(len(data), shape, validation_fraction)
    end = before(len(data), validation_fraction)
    if (empty := np.isnan(data.values[:end]).all(axis=0)).any():
        raise InputError(f"the first {end} rows, which train, have no value of {listed(data.columns[empty])}")
    return end


def share(value: Any, name: str) -> float:
    """`value`, which must lie between 0 and 1."""
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must be a share between 0 and 1, not {value!r}")
    return float(value)


def before(rows: int, last: float) -> int:
    """How many of `rows` lie before the share `last` at their end."""
    return int(rows * (1 - last) + 1e-6)
