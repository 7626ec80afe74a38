"""The scikit-learn estimator."""

from __future__ import annotations

import numbers
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from simplexnet._base.checks import Array, Floats, whole
from simplexnet._base.errors import InputError
from simplexnet._base.reports import Progress, silent
from simplexnet.geometry.locate.gridless import Gridless
from simplexnet.learn.checks import NotFittedError, as_input_errors
from simplexnet.learn.simplicial.logistic import softmax
from simplexnet.learn.simplicial.margins import Margins
from simplexnet.learn.simplicial.scores import fit_scores
from simplexnet.maps.levels.argmax import MAX_OUTPUTS, argmax_borders, argmax_measures, argmax_regions
from simplexnet.maps.plmap import PLMap
from simplexnet.topology.complex import Complex, derived

if TYPE_CHECKING:
    from simplexnet.learn.simplicial.network import ClassifierNetwork

MAX_FEATURES = 5  # A cube of dimension D has D! cells.
MAX_PIECES = 10_000_000


class SimplicialClassifier(ClassifierMixin, BaseEstimator):
    """A classifier for up to five features, whose boundary, volumes and margins are known exactly.

    It triangulates a box round the rows, and gives each vertex a score for each class. Scores are linear on each
    cell, and their softmax maps the box to the simplex of classes. Outside the box the closest point answers.

    Parameters
    ----------
    max_cells
        The most cells of the triangulation. Below that, their number follows from the rows and the classes.
    random_state
        The seed.

    Attributes
    ----------
    classes_
        The sorted labels.
    map_
        The `PLMap` of scores, with an output for each of `classes_`. Its `bounds` are the box.
    """

    def __init__(self, max_cells: int = 200_000, *, random_state: Any = 0) -> None:
        self.max_cells = max_cells
        self.random_state = random_state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "map_")

    def fit(self, X: Any, y: Any, progress: Progress | None = None) -> Self:
        """Learn from (rows, features) finite numbers `X` and (rows,) labels `y`. `progress` is given lines of text."""
        self.__dict__.pop("map_", None)  # A fit that fails must not leave new columns with the old map.
        with as_input_errors():
            x, y = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
            if y.dtype == object and len({isinstance(label, str) for label in y}) > 1:
                raise InputError("y mixes text with other labels; make them all text")
            check_classification_targets(y)
            rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        if x.shape[1] > MAX_FEATURES:
            raise InputError(
                f"X has {x.shape[1]} features, and a SimplicialClassifier takes at most {MAX_FEATURES}. Reduce them in "
                f"a pipeline, as in make_pipeline(StandardScaler(), PCA({MAX_FEATURES}), SimplicialClassifier())"
            )
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) > MAX_OUTPUTS:
            raise InputError(f"y has {len(self.classes_):,} classes, over the limit of {MAX_OUTPUTS}")
        return self._adopt(fit_scores(x, labels, whole(self.max_cells, "max_cells", 1), rng, progress or silent))

    def _adopt(self, f: PLMap) -> Self:
        self.map_, self._margins = f, Margins(f)
        return self

    def _fitted(self) -> PLMap:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self.map_

    def _scores(self, X: Any) -> tuple[Floats, Floats]:
        """The rows as numbers, and their (rows, classes) scores."""
        f = self._fitted()
        with as_input_errors():
            x = validate_data(self, X, reset=False, dtype=np.float64)
        # In five dimensions the grids take longer to build than the fit, so a few rows do without them.
        index = derived(f.domain, Gridless) if len(x) < len(f.domain.cells) else f.index
        return x, f.at(index.closest(x.clip(*f.bounds), f.tolerance))

    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes) probabilities in the order of `classes_`."""
        return softmax(self._scores(X)[1])[0]

    def predict(self, X: Any) -> Array:
        """(rows,) the likeliest labels."""
        best = self._scores(X)[1].argmax(axis=1)
        return self.classes_[best]

    def certified_radius(self, X: Any) -> Floats:
        """(rows,) the exact Euclidean distance from each row to the nearest point that gets another class.

        It is in the units of `X`, and holds outside the box too. It is infinite if no point gets another class.
        """
        x, scores = self._scores(X)
        return self._margins(x, scores.argmax(axis=1))

    def decision_boundary(self, max_cells: int = MAX_PIECES) -> Complex:
        """Where the class changes within the box: a conforming complex, one dimension lower.

        Its cell field "classes", (k, 2), has the positions in `classes_` of those on either side, ascending. Each cell
        faces out of the first. Work on more than `max_cells` is refused.
        """
        K = argmax_borders(self._fitted(), max_cells)
        return Complex.trusted(K.cells, K.points, cell_data={"classes": K.cell_data["outputs"]})

    def class_regions(self, max_cells: int = MAX_PIECES) -> Complex:
        """The box, cut so that each cell has one class. The cell field "output" is its position in `classes_`."""
        return argmax_regions(self._fitted(), max_cells=max_cells)

    def class_volumes(self) -> Floats:
        """(classes,) the exact length, area or volume of each class's region within the box."""
        return argmax_measures(self._fitted())

    def describe(self) -> dict[str, Any]:
        """The facts that `simplexnet info` shows and exported files carry."""
        f = self._fitted()
        columns = getattr(self, "feature_names_in_", [f"x{j}" for j in range(f.n_inputs)])
        facts = {"model": type(self).__name__, "columns": list(map(str, columns)), "outputs": "probabilities"}
        return facts | {"classes": [self.classes_.tolist()], "cells": len(f.domain.cells), "bounds": f.bounds.tolist()}

    def to_module(self) -> ClassifierNetwork:
        """The model as a float64 torch module, from (batch, features) to class probabilities."""
        from simplexnet.learn.simplicial.network import ClassifierNetwork

        return ClassifierNetwork(self._fitted(), self.describe())

    def to_state(self) -> dict[str, Any]:
        seed = self.random_state if isinstance(self.random_state, numbers.Integral) else None
        return {
            "parameters": self.get_params() | {"random_state": seed},
            "map": self._fitted(),
            "classes": self.classes_,
            "columns": getattr(self, "feature_names_in_", None),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        self = cls(**state["parameters"])
        self.classes_, self.n_features_in_ = state["classes"], state["map"].n_inputs
        if state["columns"] is not None:
            self.feature_names_in_ = state["columns"].astype(object)
        return self._adopt(state["map"])
