"""From a whole table to a model with a held-out score, and from a model to a table of predictions."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.preprocessing import OneHotEncoder

from simplexnet._base.checks import Array, Floats, one_of
from simplexnet._base.errors import InputError
from simplexnet._base.reports import Progress
from simplexnet.learn.tabular.estimator_base import HNNEstimator
from simplexnet.learn.tabular.estimators import HNNClassifier, HNNRegressor
from simplexnet.workflows.selection import find_columns, variables

TASKS = {"regression": HNNRegressor, "classification": HNNClassifier}
FEW_CLASSES = 10


def fit_table(
    table: pd.DataFrame,
    targets: Collection[str],
    *,
    task: str | None = None,
    holdout: float = 0.2,
    categorical: Collection[str] = (),
    ignore: Collection[str] = (),
    use: Collection[str] = (),
    progress: Progress | None = None,
    **parameters: Any,
) -> tuple[HNNEstimator, dict[str, Any]]:
    """Fit an estimator to the named `targets`, and score it beside a linear model on rows that neither saw.

    Rows that lack a target are left out. Without a `task`, text, or a few whole numbers, are classes.
    """
    if not 0 <= holdout < 1:
        raise InputError(f"holdout must be at least 0 and below 1, not {holdout}")
    names = list(dict.fromkeys(find_columns(table, targets)))
    # The table's reader has already told text from numbers.
    labels = [*table.select_dtypes(["object", "string"]), *find_columns(table, categorical)]
    features = variables(table.astype(dict.fromkeys(labels, "category")), ignore, [*use, *names]).drop(columns=names)
    known = table[names].notna().all(axis=1).to_numpy()
    X, y = features[known], table.loc[known, names]
    held = max(2, round(holdout * len(X))) if holdout else 0
    if not X.shape[1] or len(X) < held + 2:
        raise InputError(f"{len(X)} rows with a target, and {X.shape[1]} columns to use, are too few to fit")
    task = _task(y) if task is None else one_of(task, TASKS, "task")
    for name, values in y.items():
        if task == "regression" and values.dtype.kind not in "fiub":
            raise InputError(f"target {name!r} holds {values.iloc[0]!r}, and regression needs numbers")
    if task == "classification":
        y = y.convert_dtypes().astype(object)  # A gap must not turn the label 1 into 1.0.
    model = TASKS[task](**parameters)
    test, train = np.split(np.random.default_rng(model.random_state).permutation(len(X)), [held])
    train.sort()
    model.fit(X.iloc[train], y.iloc[train].squeeze(axis=1), progress=progress)
    facts = {
        "task": task,
        "targets": names,
        "columns": X.shape[1],
        "categorical": [column.name for column in model.columns_ if column.kind == "category"],
        "ignored": [name for name in table.columns if name not in X.columns and name not in names],
        "rows": {"fitted": len(train), "held out": held, "without a target": int((~known).sum())},
    }
    if held:
        linear = _linear_predictions(model, model.encode(X), y, train, test)
        score = r2_score if task == "regression" else lambda truth, found: np.mean(truth == found)
        truth = y.iloc[test].to_numpy()
        facts["held_out"] = {
            "metric": "R2" if task == "regression" else "accuracy",
            "hnn": score(truth, model.predict(X.iloc[test]).reshape(truth.shape)),
            "linear": score(truth, linear),
        }
    return model, facts


def _task(y: pd.DataFrame) -> str:
    def is_class(values: pd.Series) -> bool:
        if values.dtype.kind not in "fiu":
            return True
        return values.nunique() <= min(FEW_CLASSES, len(values) / 2) and not (values % 1).any()

    return "classification" if all(is_class(values) for _, values in y.items()) else "regression"


def _linear_predictions(model: HNNEstimator, x: Floats, y: pd.DataFrame, train: Array, test: Array) -> Array:
    """(test rows, targets) from ridge or logistic regression on standard scores and one-hot categories."""
    centre, scale, _, levels = model.network_.statistics
    design = np.nan_to_num((x - centre) / scale)[:, levels == 0]
    if levels.any():
        design = sparse.hstack([design, OneHotEncoder().fit_transform(x[:, levels > 0])], format="csr")
    if isinstance(model, HNNRegressor):
        return Ridge().fit(design[train], y.iloc[train]).predict(design[test])
    found = []
    for _, values in y.items():
        codes, labels = pd.factorize(values.iloc[train])
        best = (
            LogisticRegression(max_iter=1000).fit(design[train], codes).predict(design[test])
            if codes.any()
            else codes[:1].repeat(len(test))
        )
        found.append(np.asarray(labels)[best])
    return np.stack(found, axis=1)


def predict_table(model: Any, table: pd.DataFrame) -> pd.DataFrame:
    """One column a target, and for a classifier one a class with its probability.

    Columns are matched by name, and others are ignored. A model that was fitted without names takes them all.
    """
    if not isinstance(model, HNNEstimator):
        raise InputError(f"this needs a model of a table, not an {type(model).__name__}")
    if hasattr(model, "feature_names_in_"):
        X = table[find_columns(table, model.feature_names_in_)].set_axis(model.feature_names_in_, axis=1)
    else:
        X = table.to_numpy()
    names = model.target_names_
    if isinstance(model, HNNRegressor):
        return pd.DataFrame(model.predict(X), table.index, names)
    parts, columns = model.predict_proba(X), {}
    pairs = zip(model.classes_, parts, strict=True) if len(names) > 1 else [(model.classes_, parts)]
    for name, (labels, probabilities) in zip(names, pairs, strict=True):
        columns[name] = labels[probabilities.argmax(axis=1)]
        columns |= {f"P({name}={label})": p for label, p in zip(labels, probabilities.T, strict=True)}
    return pd.DataFrame(columns, table.index)
