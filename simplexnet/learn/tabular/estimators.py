"""Homological Neural Networks for tables, as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets

from simplexnet._base.checks import Array, Floats
from simplexnet._base.errors import InputError
from simplexnet.learn.tabular.embedding import mean_and_deviation
from simplexnet.learn.tabular.ensemble import Classes, Numbers
from simplexnet.learn.tabular.estimator_base import HNNEstimator

MAX_CLASSES = 2000
_SHARED_DOCS = (HNNEstimator.__doc__ or "").partition("\n")[2]


class HNNRegressor(RegressorMixin, HNNEstimator):
    __doc__ = f"Predict one or several numbers with Homological Neural Networks.\n{_SHARED_DOCS}"

    def _learn_targets(self, y: Array) -> tuple[Floats, Numbers, dict[str, Any]]:
        self.flat_target_ = y.ndim == 1
        values = check_array(y.reshape(len(y), -1), dtype=np.float64, input_name="y")
        centre, scale = mean_and_deviation(values)
        return (values - centre) / np.where(scale, scale, 1), Numbers(centre, scale), {"outputs": "values"}

    def predict(self, X: Any) -> Floats:
        """(rows,) or (rows, targets) values, in the shape and units of the `y` that was fitted."""
        values = self._outputs(X)
        return values[:, 0] if self.flat_target_ else values

    def to_state(self) -> dict[str, Any]:
        return super().to_state() | {"flat_target": self.flat_target_}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        self = super().from_state(state)
        self.flat_target_ = state["flat_target"]
        return self


class HNNClassifier(ClassifierMixin, HNNEstimator):
    __doc__ = f"""Predict one or several classes with Homological Neural Networks.\n{_SHARED_DOCS.rstrip()}
    classes_
        The sorted labels; with several targets, a list with those of each.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _learn_targets(self, y: Array) -> tuple[Floats, Classes, dict[str, Any]]:
        classes, indicators = [], []
        for labels in y.reshape(len(y), -1).T:
            if labels.dtype == object:
                kinds = {isinstance(label, str) for label in labels}
                if len(kinds) > 1:
                    raise InputError("y mixes text with other labels; make them all text")
                if kinds == {False}:
                    labels = np.array(labels.tolist())  # Targets of several dtypes arrive as objects.
            check_classification_targets(labels)
            found, codes = np.unique(labels, return_inverse=True)
            if len(found) > MAX_CLASSES:
                raise InputError(f"y has {len(found):,} classes, over the limit of {MAX_CLASSES:,}")
            classes.append(found)
            indicators.append(np.eye(len(found), dtype=np.float32)[codes])
        self._set_classes(classes)
        facts = {"outputs": "probabilities", "classes": [labels.tolist() for labels in classes]}
        return np.hstack(indicators), Classes([len(labels) for labels in classes]), facts

    def _set_classes(self, classes: list[Array]) -> None:
        self._classes = classes
        self.classes_ = classes[0] if len(classes) == 1 else classes

    def _probabilities(self, X: Any) -> list[Floats]:
        return np.split(self._outputs(X), np.cumsum([len(labels) for labels in self._classes])[:-1], axis=1)

    def predict_proba(self, X: Any) -> Floats | list[Floats]:
        """(rows, classes) probabilities in the order of `classes_`; with several targets, a list of them."""
        parts = self._probabilities(X)
        return parts[0] if len(parts) == 1 else parts

    def predict(self, X: Any) -> Array:
        """(rows,) or (rows, targets) the likeliest labels."""
        parts = self._probabilities(X)
        best = [labels[part.argmax(axis=1)] for part, labels in zip(parts, self._classes, strict=True)]
        if len(best) == 1:
            return best[0]
        return np.stack(best, axis=1, dtype=None if len({labels.dtype for labels in best}) == 1 else object)

    def to_state(self) -> dict[str, Any]:
        return super().to_state() | {"dtypes": [labels.dtype.str for labels in self._classes]}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        self = super().from_state(state)
        self._set_classes(list(map(np.array, self.network_.facts["classes"], state["dtypes"])))
        return self
