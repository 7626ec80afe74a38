"""Scores on held-out rows, and the linear model that an estimator is scored beside."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import precision_recall_fscore_support, r2_score
from sklearn.preprocessing import OneHotEncoder

from simplexnet._base.checks import Array, Floats
from simplexnet.learn.tabular.estimator_base import HNNEstimator
from simplexnet.learn.tabular.estimators import HNNRegressor

LISTED_CLASSES = 10  # the rarest


def regression_scores(truth: pd.DataFrame, predictions: dict[str, Array], weights: Floats) -> dict[str, Any]:
    """The R2 of each model's (rows, targets) predictions."""
    return {"metric": "R2"} | {name: r2_score(truth, y, sample_weight=weights) for name, y in predictions.items()}


def class_scores(truth: pd.DataFrame, predictions: dict[str, Array], weights: Floats) -> dict[str, Any]:
    """Each model's accuracy, and scores in which a rare class counts as much as a common one.

    Balanced accuracy is the mean recall of the held-out classes, and macro F1 their mean F1.
    """
    parts = []
    for j, (target, labels) in enumerate(truth.items()):
        codes, classes = pd.factorize(labels)
        part = pd.DataFrame({"target": target, "class": classes, "rows": np.bincount(codes)})
        for name, y in predictions.items():
            _, part[f"{name} recall"], part[f"{name} F1"], _ = precision_recall_fscore_support(
                codes, classes.get_indexer(y[:, j]), labels=range(len(classes)), sample_weight=weights, zero_division=0
            )
        parts.append(part[np.bincount(codes, weights) > 0])
    table = pd.concat(parts)
    means = table.drop(columns="class").groupby("target").mean().mean()
    right = {name: np.average((y == truth.to_numpy()).mean(axis=1), weights=weights) for name, y in predictions.items()}
    return {
        "metric": "accuracy",
        **right,
        "balanced accuracy": {name: means[f"{name} recall"] for name in predictions},
        "macro F1": {name: means[f"{name} F1"] for name in predictions},
        "rarest classes": table.nsmallest(LISTED_CLASSES, "rows").to_dict("records"),
    }


def linear_predictions(model: HNNEstimator, X: pd.DataFrame, y: pd.DataFrame, is_held: Array, weights: Floats) -> Array:
    """For the held-out rows, from ridge or logistic regression on standard scores and one-hot categories.

    It reads the columns that `model` does, and is fitted to the other rows with their `weights`.
    """
    centre, scale, _, levels = model.network_.statistics
    x, weights = model.network_.cycles(torch.tensor(model.encode(X))).numpy(), weights / weights.mean()
    design = np.nan_to_num((x - centre) / scale)[:, levels == 0]
    if levels.any():
        design = sparse.hstack([design, OneHotEncoder().fit_transform(x[:, levels > 0])], format="csr")
    fitted, held = design[~is_held], design[is_held]
    if isinstance(model, HNNRegressor):
        return Ridge().fit(fitted, y[~is_held], weights).predict(held)
    found = []
    for _, values in y.items():
        codes, labels = pd.factorize(values[~is_held])
        best = LogisticRegression(max_iter=1000).fit(fitted, codes, weights).predict(held) if codes.any() else 0
        found.append(np.asarray(labels)[np.broadcast_to(best, is_held.sum())])
    return np.stack(found, axis=1)
