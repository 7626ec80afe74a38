"""Test scores on the public tables: R2, or accuracy for classes. Larger is better.

"usual" is the default model beside the reference XGBoost. "large" is the two tables of Wang, Briola and
Aste (2023): their HNN and its ablations, then the classical models. "small" runs both on one small table.
"""

import time

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor, early_stopping
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split
from xgboost import XGBClassifier, XGBRegressor

import simplexnet as sn
from benchmarks.common import DATA, Row
from simplexnet._base.threads import THREADS

CLASSIFICATION = ["spambase", "optdigits"]
BOOSTING = {"n_estimators": 2000, "learning_rate": 0.05, "subsample": 0.8, "colsample_bytree": 0.8, "n_jobs": THREADS}
GROUPS = {"under 20 features": range(20), "20 to 40 features": range(20, 40), "over 40 features": range(40, 1000)}
# The paper's mean R2 in those groups, on its own choice of 46 tables.
PUBLISHED = {
    "hnn": (0.70, 0.75, 0.89),
    "mlp-hnn": (-9.64, 0.21, 0.55),
    "mlp-res": (-5.14, 0.40, 0.32),
    "mlp": (-7.18, 0.09, 0.12),
    "linear": (0.53, 0.36, 0.34),
    "random forest": (0.78, 0.87, 0.89),
    "LightGBM": (0.65, 0.89, 0.91),
    "XGBoost": (0.80, 0.91, 0.92),
}


def split(name):
    X = pd.read_csv(DATA / "tables" / f"{name}.tsv.gz", sep="\t")
    y = X.pop("target")
    return train_test_split(X, y.astype(int) if name in CLASSIFICATION else y, test_size=0.3, random_state=0)


def xgboost(X, y, kind=XGBRegressor):
    X, X_stop, y, y_stop = train_test_split(X, y, test_size=0.15, random_state=0)
    model = kind(**BOOSTING, max_depth=6, early_stopping_rounds=50, random_state=0)
    return model.fit(X, y, eval_set=[(X_stop, y_stop)], verbose=False)


def lightgbm(X, y):
    X, X_stop, y, y_stop = train_test_split(X, y, test_size=0.15, random_state=0)
    model = LGBMRegressor(**BOOSTING, subsample_freq=1, random_state=0, verbose=-1)
    return model.fit(X, y, eval_X=X_stop, eval_y=y_stop, callbacks=[early_stopping(50, verbose=False)])


def fit(model, X, y):
    match model:
        case "linear":
            return LinearRegression().fit(X, y)
        case "random forest":
            return RandomForestRegressor(n_jobs=THREADS, random_state=0).fit(X, y)
        case "LightGBM":
            return lightgbm(X, y)
        case "XGBoost":
            return xgboost(X, y)
    return sn.HNNRegressor("paper", architecture=model).fit(X, y)


def beside_xgboost(names):
    scores = []
    for name in names:
        X, X_test, y, y_test = split(name)
        classes = name in CLASSIFICATION
        start = time.perf_counter()
        model = (sn.HNNClassifier if classes else sn.HNNRegressor)().fit(X, y)
        note = f"{len(X):,} rows by {X.shape[1]} fitted in {time.perf_counter() - start:.0f} s"
        ours = model.score(X_test, y_test)
        theirs = xgboost(X, y, XGBClassifier if classes else XGBRegressor).score(X_test, y_test)
        yield Row(name, ours, "accuracy" if classes else "R2", note=f"XGBoost {theirs:.4f}; {note}")
        scores += [] if classes else [(ours, theirs)]
    ours, theirs = np.array(scores).T
    note = f"XGBoost {theirs.mean():.4f}; the worst difference is {min(ours - theirs):+.4f}"
    yield Row("mean of the regression tables", ours.mean(), "R2", note=note)


def papers_tables(names):
    splits = {name: split(name) for name in names}
    for model, published in PUBLISHED.items():
        scores = {}
        for name, (X, X_test, y, y_test) in splits.items():
            scores[name] = fit(model, X, y).score(X_test, y_test)
            yield Row(f"{model}, {name}", scores[name], "R2")
        for (group, widths), claim in zip(GROUPS.items(), published, strict=True):
            if found := [score for name, score in scores.items() if splits[name][0].shape[1] in widths]:
                deciles = ", ".join(f"{q:.2f}" for q in np.quantile(found, [0.1, 0.5, 0.9]))
                note = f"{len(found)} tables; 10th, 50th, 90th percentile {deciles}; the paper's mean {claim}"
                yield Row(f"**{model}, mean, {group}**", np.mean(found), "R2", note=note)


def run(size):
    names = sorted(file.name.removesuffix(".tsv.gz") for file in (DATA / "tables").glob("*.tsv.gz"))
    if size == "small":
        names = ["586_fri_c3_1000_25"]
    if size != "large":
        yield from beside_xgboost(names)
    if size != "usual":
        yield from papers_tables([name for name in names if name not in CLASSIFICATION])
