"""From a whole table to a model with a held-out score."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from simplexnet._base.checks import Floats, one_of
from simplexnet._base.errors import InputError
from simplexnet._base.reports import Progress
from simplexnet.io.tables.tables import Table
from simplexnet.learn.tabular.estimator_base import HNNEstimator
from simplexnet.learn.tabular.estimators import HNNClassifier, HNNRegressor
from simplexnet.workflows.scores import class_scores, linear_predictions, regression_scores
from simplexnet.workflows.selection import find_columns, variables, without
from simplexnet.workflows.splits import at_random, latest, whole_groups

TASKS = {"regression": HNNRegressor, "classification": HNNClassifier}
FEW_CLASSES = 10


def fit_table(
    table: Table,
    targets: Collection[str],
    *,
    task: str | None = None,
    holdout: float = 0.2,
    by_time: str | None = None,
    by_group: str | None = None,
    weight: str | None = None,
    balance: bool = False,
    categorical: Collection[str] = (),
    ignore: Collection[str] = (),
    use: Collection[str] = (),
    progress: Progress | None = None,
    **parameters: Any,
) -> tuple[HNNEstimator, dict[str, Any]]:
    """Fit an estimator to the named `targets`, and score it beside a linear model on rows that neither saw.

    Those are the latest rows in the column `by_time`, whole groups of the column `by_group`, or else rows at random.
    The column `weight` weighs the rows in the fits and the scores; `balance` makes each class weigh alike in the fits.
    Rows that lack a target are left out. Without a `task`, text, or a few whole numbers, are classes.
    """
    if not 0 <= holdout < 1:
        raise InputError(f"holdout must be at least 0 and below 1, not {holdout}")
    if by_time and by_group:
        raise InputError("hold out by time or by group, not both")
    names, categories = list(dict.fromkeys(find_columns(table, targets))), find_columns(table, categorical)
    time, group, weigh = (_column(table, name, names) for name in (by_time, by_group, weight))
    # Later rows show what a date is worth, so it is used. No held-out row has a group that the model knows.
    dates = [time.name] if time is not None and time.dtype.kind == "M" and time.name in without(table, ignore) else []
    unread = [column.name for column in (group, weigh) if column is not None]
    frame = variables(table, [*ignore, *unread], [*use, *names, *dates], categories)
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
    elif balance:
        raise InputError("--balance weighs classes, and this is a regression")
    model = TASKS[task](**parameters)
    rng = np.random.default_rng(model.random_state)
    if time is not None:
        is_held = latest(time[known], held)
    elif group is not None:
        is_held = whole_groups(group[known], held, rng)
    else:
        is_held = at_random(y.iloc[:, 0] if task == "classification" else pd.Series(0, y.index), held, rng)
    weights = np.ones(len(X)) if weigh is None else _weights(weigh[known])
    if held and not weights[is_held].any():
        raise InputError(f"every held-out row has a weight of zero in column {weight!r}")
    fitting = _balanced(y[~is_held], weights[~is_held]) if balance else weights[~is_held]
    model.fit(X[~is_held], y[~is_held].squeeze(axis=1), fitting, progress=progress)
    facts = {
        "task": task,
        "targets": names,
        "columns": X.shape[1],
        "categorical": [column.name for column in model.columns_ if column.kind == "category"],
        "ignored": [name for name in table.places if name and name not in X.columns and name not in names],
        "rows": {
            "fitted": int((~is_held).sum()),
            "held out": int(is_held.sum()),
            "without a target": int((~known).sum()),
        },
    }
    if held:
        truth = y[is_held].to_numpy()
        predictions = {
            "hnn": model.predict(X)[is_held].reshape(truth.shape),
            "linear": linear_predictions(model, X, y, is_held, fitting).reshape(truth.shape),
        }
        score = regression_scores if task == "regression" else class_scores
        facts["held_out"] = score(y[is_held], predictions, weights[is_held])
        if time is not None:
            facts["held_out"]["from"] = time[known][is_held].min()
        if group is not None:
            facts["held_out"]["groups"] = group[known][is_held].nunique()
    return model, facts


def _column(table: Table, name: str | None, targets: list[str]) -> pd.Series | None:
    """The column that splits or weighs the rows."""
    if name is None:
        return None
    (found,) = find_columns(table, [name])
    if found in targets:
        raise InputError(f"column {found!r} is a target, so it cannot also split or weigh the rows")
    return table.frame([found])[found]


def _weights(column: pd.Series) -> Floats:
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if (wrong := ~(np.isfinite(numbers) & (numbers >= 0))).any():
        found = column[wrong].tolist()[0]
        raise InputError(f"the weights in column {column.name!r} must be numbers of zero or more, not {found!r}")
    return numbers


def _balanced(y: pd.DataFrame, weights: Floats) -> Floats:
    """`weights`, scaled so that each class has the same sum. Several targets take the mean of their scales."""
    sums = [pd.Series(weights).groupby(labels.to_numpy()).transform("sum") for _, labels in y.items()]
    return np.mean(
        [(weights / total).fillna(0) / y[name].nunique() for name, total in zip(y, sums, strict=True)], axis=0
    )


def _task(y: pd.DataFrame) -> str:
    def is_class(values: pd.Series) -> bool:
        if values.dtype.kind not in "fiu":
            return True
        return values.nunique() <= min(FEW_CLASSES, len(values) / 2) and not (values % 1).any()

    return "classification" if all(is_class(values) for _, values in y.items()) else "regression"
