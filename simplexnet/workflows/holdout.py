"""From a whole table to a model with a held-out score."""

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
from simplexnet.io.tables.tables import Table
from simplexnet.learn.tabular.estimator_base import HNNEstimator
from simplexnet.learn.tabular.estimators import HNNClassifier, HNNRegressor
from simplexnet.workflows.selection import find_columns, variables

TASKS = {"regression": HNNRegressor, "classification": HNNClassifier}
FEW_CLASSES = 10


def fit_table(
    table: Table,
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
    names, categories = list(dict.fromkeys(find_columns(table, targets))), find_columns(table, categorical)
    frame = variables(table, ignore, [*use, *names], categories)
    # The table's reader has already told text from numbers.
    features = frame.drop(columns=names)
    features = features.astype(dict.fromkeys(features.select_dtypes(["object", "string"]), "category"))
    known = frame[names].notna().all(axis=1).to_numpy()
    X, y = features[known], frame.loc[known, names]
    held = max(2, round(holdout * len(X))) if holdout else 0
    if not X.shape[1] or len(X) < held + 2:
        raise InputError(
            f"{len(X)} rows with a target, and {X.shape[1]} columns to use, are too few to fit; "
            "--use keeps a column of dates or ids"
        )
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
        "ignored": [name for name in table.places if name and name not in X.columns and name not in names],
        "rows": {"fitted": len(train), "held out": held, "without a target": int((~known).sum())},
    }
    if held:
        linear = _linear_predictions(model, model.encode(X), y, train, test)
        score = r2_score if task == "regression" else lambda truth, found: np.mean(truth == found)
        truth = y.iloc[test].to_numpy()
        facts["held_out"] = {
            "metric": "R2" if task == "regression" else "accuracy",
            "hnn": score(truth, model.predict(X)[test].reshape(truth.shape)),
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
