"""From a fitted model and a table to a table of predictions: what `simplexnet hnn predict` does."""

from typing import Any

import pandas as pd

from simplexnet._base.errors import InputError
from simplexnet.io.tables.tables import Table
from simplexnet.io.tables.writing import beside
from simplexnet.learn.tabular.estimator_base import HNNEstimator
from simplexnet.learn.tabular.estimators import HNNRegressor
from simplexnet.workflows.selection import find_columns


def predict_table(model: Any, table: Table) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The text of the columns that the model does not read, then its predictions; and facts for a report.

    Columns are matched by name, and read as the model read them. A model that was fitted without names takes them
    all. A prediction replaces the table's own column of that target.
    """
    if not isinstance(model, HNNEstimator):
        raise InputError(f"this needs a model of a table, not an {type(model).__name__}")
    is_named, own = hasattr(model, "feature_names_in_"), [column.name for column in model.columns_]
    names = find_columns(table, own) if is_named else [name for name in table.places if name]
    if len(names) != len(own):
        raise InputError(f"the model takes {len(own)} columns without names, and the table has {len(names)}")
    columns = dict(zip(names, model.columns_, strict=True))
    X = table.frame(names, {name for name, column in columns.items() if column.kind == "category"}, codes=False)
    X.attrs["units"] = {columns[name].name: unit for name, unit in X.attrs["units"].items()}
    X = X.set_axis(own if is_named else range(len(own)), axis=1)
    predictions, unseen = _predictions(model, X), {}
    for column, (_, values) in zip(model.columns_, X.items(), strict=True):
        if column.categories and (count := len(column.unseen(values, column.encode(values)))):
            unseen[column.name] = count
    read = {name for name, column in columns.items() if column.categories or column.kind != "category"}
    targets = {name.casefold() for name in model.target_names_}
    copied = table.text([name for name in table.places if name not in read and name.casefold() not in targets])
    return beside(copied, predictions), {"rows": len(X), "unseen_labels": unseen}


def _predictions(model: Any, X: pd.DataFrame) -> pd.DataFrame:
    """One column a target, and for a classifier one a class with its probability."""
    names = model.target_names_
    if isinstance(model, HNNRegressor):
        return pd.DataFrame(model.predict(X), columns=names)
    parts, columns = model.predict_proba(X), {}
    pairs = zip(model.classes_, parts, strict=True) if len(names) > 1 else [(model.classes_, parts)]
    for name, (labels, probabilities) in zip(names, pairs, strict=True):
        columns[name] = labels[probabilities.argmax(axis=1)]
        columns |= {f"P({name}={label})": p for label, p in zip(labels, probabilities.T, strict=True)}
    return pd.DataFrame(columns)
