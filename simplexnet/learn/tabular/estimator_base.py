"""What the regressor and the classifier share: all but how targets become numbers and back."""

import copy
import functools
import numbers
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import validate_data

from simplexnet._base.checks import Array, Floats, real_array, whole
from simplexnet._base.errors import InputError
from simplexnet._base.reports import Progress
from simplexnet.learn.checks import NotFittedError, as_input_errors
from simplexnet.learn.columns import Column, describe, encode, levels
from simplexnet.learn.graphs import on_columns
from simplexnet.learn.tabular.cycles import Cycles, cycle_columns, find_clocks
from simplexnet.learn.tabular.embedding import Statistics
from simplexnet.learn.tabular.ensemble import Classes, Ensemble, Numbers, by_chunks
from simplexnet.learn.tabular.importance import strongest
from simplexnet.learn.tabular.members import fit_members
from simplexnet.learn.tabular.recipes import Recipe
from simplexnet.learn.training import Epoch
from simplexnet.learn.units import check_units, units_of
from simplexnet.topology.complex import Complex


class HNNEstimator(BaseEstimator):
    """A model of a table, made of Homological Neural Networks.

    It takes an array or a raw data frame: unscaled, with missing values, categories and dates. The scaling
    and the complexes come from the rows given to `fit`. A parameter left at None is set by the preset.

    Parameters
    ----------
    preset
        "default" is an ensemble of HNNs with embedded columns, on TMFGs of the columns' interactions.
        "paper" is one HNN with one neuron a simplex, on the TMFG of squared correlations.
    architecture
        "hnn", or one of the paper's ablations: "mlp-hnn", "mlp-res" or "mlp".
    dependence
        The weights of the TMFG: "target" for interactions found by a pilot forest, or a method of
        `simplexnet.dependence`.
    n_members
        The number of networks to train and average; 6 by default. One that clearly fails is left out.
    channels
        The number of values in a neuron; by default 8, or 12 for over 8,000 rows of at most 20 columns.
    complex_size
        With "target" weights, the most columns in one member's graph: 36, or 24 up to 1,000 rows. The others feed
        its readout alone.
    clique_size
        The columns in a clique of the graph: 4 for the TMFG, 1 for no edges, and any other for the MFCF.
    complex
        A `Complex` of your own for every member, in place of a learned one. Its vertices are the columns of the same
        `point_data["name"]`, or else of the same number. Other columns feed the readout alone.
    max_dim
        The largest dimension of a simplex that gets a neuron, which bounds the depth of a network.
    max_parameters
        A member with more weights than this is refused before it is built.
    max_epochs
        The most passes over the rows. By default it follows from the size of the table and the networks.
    batch_size, learning_rate
        Of the optimiser.
    validation_fraction
        The share of rows, up to 4,096, that each member sets aside to stop early on.
    random_state
        The seed.

    Attributes
    ----------
    columns_
        For each column, its name, its kind and its categories in the order of their codes.
    complexes_
        The complex of each member. Its vertices are the columns, and then the cycles of their dates.
    history_
        For each member, its losses at each validation.
    """

    def __init__(
        self,
        preset: str = "default",
        *,
        architecture: str = "hnn",
        dependence: str | None = None,
        n_members: int | None = None,
        channels: int | None = None,
        complex_size: int | None = None,
        clique_size: int | None = None,
        complex: Complex | None = None,
        max_dim: int = 3,
        max_parameters: int = 100_000_000,
        max_epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        validation_fraction: float = 0.1,
        random_state: Any = 0,
    ) -> None:
        self.preset = preset
        self.architecture = architecture
        self.dependence = dependence
        self.n_members = n_members
        self.channels = channels
        self.complex_size = complex_size
        self.clique_size = clique_size
        self.complex = complex
        self.max_dim = max_dim
        self.max_parameters = max_parameters
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.validation_fraction = validation_fraction
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.multi_output = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "network_")

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, progress: Progress | None = None) -> Self:
        """Learn from a table `X` and (rows,) or (rows, targets) `y`.

        `sample_weight` scales each row's loss, and a row of weight zero is left out. `progress` is given lines of text.
        """
        self.__dict__.pop("network_", None)  # A fit that fails must not leave new columns with old weights.
        table = self._table(X, reset=True)
        with as_input_errors():
            values = self._target_array(y)
            check_consistent_length(table, values)
            weights = _weights(sample_weight, len(table))
            if not (kept := weights > 0).all():
                table, values, weights = table[kept], values[kept], weights[kept]
            answers, targets, facts = self._learn_targets(values)
            rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        recipe = Recipe.of(self.get_params(), *table.shape)
        self.columns_ = describe(table)
        self.target_names_ = _target_names(y, values)
        x = encode(table, self.columns_)
        clocks = find_clocks(table, self.columns_, x)
        x, columns = Cycles(clocks)(torch.from_numpy(x)).numpy(), self.columns_ + cycle_columns(clocks, self.columns_)
        if self.complex is not None:
            names = [column.name for column in columns]
            recipe = recipe._replace(complex=on_columns(self.complex, names, hasattr(self, "feature_names_in_")))
        statistics = Statistics.of(x, levels(columns))
        members = fit_members(recipe, statistics, x, answers, weights / weights.mean(), targets, rng, progress)
        designs, networks = [member.design for member in members], [member.network for member in members]
        self.history_ = [member.history for member in members]
        facts |= {
            "model": type(self).__name__,
            "columns": [column.name for column in self.columns_],
            "categories": {c.name: c.categories for c in self.columns_ if c.kind == "category"},
            "times": [column.name for column in self.columns_ if column.kind == "time"],
            "units": {name: unit for name, unit in (units_of(X) or {}).items() if name in table.columns},
            "targets": self.target_names_,
        }
        network = Ensemble(statistics, designs, networks, targets, facts, clocks)
        network.continue_trends(x, rng)
        self.network_ = network
        return self

    def _learn_targets(self, y: Array) -> tuple[Floats, Numbers | Classes, dict[str, Any]]:
        """The (rows, outputs) numbers to train on, the module that turns them back, and facts for an export."""
        raise NotImplementedError

    @property
    def complexes_(self) -> list[Complex]:
        columns = self.columns_ + cycle_columns(self.network_.cycles.clocks, self.columns_)
        names = {"name": [column.name for column in columns]}
        return [design.complex.with_data(names) for design in self.network_.designs]

    def encode(self, X: Any) -> Floats:
        """(rows, columns) the numbers that an exported file takes: codes, seconds, and NaN for gaps."""
        self._check_fitted()
        x = encode(self._table(X, reset=False), self.columns_)
        measured = [c.name for j, c in enumerate(self.columns_) if c.kind == "number" and not np.isnan(x[:, j]).all()]
        check_units(measured, self.network_.facts.get("units"), units_of(X))
        return x

    def importances(self, X: Any, dim: int = 0, top: int | None = None, rows: int = 480) -> pd.Series:
        """Which columns (`dim=0`), edges (1), triangles (2) or tetrahedra (3) matter on the table `X`.

        Parameters
        ----------
        top
            How many to give; by default every column, or 20 larger simplices.
        rows
            The size of the sample from `X`.

        Returns
        -------
        Series
            By column names, largest first: the share of the variance of the predictions (of the logits, for
            a classifier) that needs all of those columns. Effects that merely add up give an edge nothing.
        """
        x = self.encode(X)
        sources = np.array([*range(x.shape[1]), *(c.column for c in self.network_.cycles.clocks for _ in c.cycles)])
        sets = (set(row) for K in self.complexes_ for row in sources[K.simplices(dim)].tolist())
        simplices = {tuple(sorted(columns)) for columns in sets if len(columns) > dim}  # A cycle counts as its date.
        count = whole(top, "top", 1) if top is not None else 20 if dim else len(simplices)
        samples = x[np.random.default_rng(0).integers(len(x), size=(2, whole(rows, "rows", 2)))]
        function = functools.partial(by_chunks, self.network_.mean_scores)
        found = strongest(function, samples[0], samples[1], simplices, count)
        names = [[self.columns_[simplex[k]].name for simplex in found] for k in range(dim + 1)]
        index = pd.MultiIndex.from_arrays(names) if dim else names[0]
        return pd.Series(list(found.values()), index, dtype=float, name="importance")

    def to_module(self) -> Ensemble:
        """The model as a float64 torch module, from `encode`d rows to values or to class probabilities."""
        self._check_fitted()
        return copy.deepcopy(self.network_)

    def to_state(self) -> dict[str, Any]:
        self._check_fitted()
        seed = self.random_state if isinstance(self.random_state, numbers.Integral) else None
        return {
            "parameters": self.get_params() | {"random_state": seed},
            "named": hasattr(self, "feature_names_in_"),
            "columns": self.columns_,
            "history": [np.array(history) for history in self.history_],
            "network": self.network_.to_state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        self = cls(**state["parameters"])
        self.columns_ = [Column(*parts) for parts in state["columns"]]
        self.n_features_in_ = len(self.columns_)
        if state["named"]:
            self.feature_names_in_ = np.array([column.name for column in self.columns_], dtype=object)
        self.history_ = [[Epoch(int(n), *rest) for n, *rest in rows.tolist()] for rows in state["history"]]
        self.network_ = Ensemble.from_state(state["network"])
        self.target_names_ = self.network_.facts["targets"]
        return self

    def _table(self, X: Any, reset: bool) -> pd.DataFrame:
        least = 2 if reset else 1
        with as_input_errors():
            if isinstance(X, pd.DataFrame):
                check_array(np.broadcast_to(0.0, X.shape), ensure_min_samples=least, estimator=self)
                table = X
            else:
                array = check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=least, estimator=self)
                names = getattr(X, "columns", [f"x{j}" for j in range(array.shape[1])])
                table = pd.DataFrame(array, columns=list(names), copy=False)
                if not reset and array.dtype.kind == "f" and array.shape == (1, len(self.columns_)) and not array.any():
                    # MAPIE tries a model on one row of zeros, to see if it is fitted. Zero is no date, so it is a gap.
                    table = table * [np.nan if column.kind == "time" else 1 for column in self.columns_]
            validate_data(self, X, reset=reset, skip_check_array=True)
        return table

    def _target_array(self, y: Any) -> Array:
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        given = y.to_numpy() if isinstance(y, pd.Series | pd.DataFrame) else y
        values = check_array(given, ensure_2d=False, dtype=None, ensure_all_finite=False, estimator=self)
        if (gaps := pd.isna(values)).any():
            raise InputError(f"y contains NaN, first in row {np.argwhere(gaps)[0, 0]}; leave such rows out")
        return values

    def _outputs(self, X: Any) -> Floats:
        x = self.encode(X)  # First, since it refuses a model that is not fitted.
        return by_chunks(self.network_, x)


def _weights(sample_weight: Any, rows: int) -> Floats:
    """(rows,) the checked weights, scaled so that the largest is one."""
    weights = real_array(1.0 if sample_weight is None else sample_weight, "sample_weight").astype(np.float64)
    if weights.shape not in ((), (rows,)):
        raise InputError(f"sample_weight must have shape ({rows},), one for each row, not {weights.shape}")
    weights = np.broadcast_to(weights, rows)
    if (wrong := ~np.isfinite(weights) | (weights < 0)).any():
        raise InputError(
            f"sample_weight must be finite and not negative, but row {wrong.argmax()} has {weights[wrong][0]}"
        )
    if np.count_nonzero(weights) < 2:
        raise InputError("sample_weight is zero for all rows, or for all but one")
    return weights / weights.max()


def _target_names(y: Any, values: Array) -> list[str]:
    if values.ndim == 1:
        return ["y" if getattr(y, "name", None) is None else str(y.name)]
    return [str(name) for name in getattr(y, "columns", [f"y{j}" for j in range(values.shape[1])])]
