"""What the graph contributes: the default models with it learned, permuted, without edges, and with other cliques.

Every score is on rows within the training rows of the `tables` and `forecast` suites, whose test rows stay unseen.
"""

import time
from unittest import mock

import numpy as np
from sklearn.model_selection import train_test_split

import simplexnet as sn
from benchmarks.bench_forecast import SOLAR, ring
from benchmarks.bench_tables import split
from simplexnet.io.tables.tables import read_table
from simplexnet.learn.graphs import placed
from simplexnet.learn.tabular import recipes

TABLES = ["583_fri_c1_1000_50", "586_fri_c3_1000_25", "197_cpu_act", "294_satellite_image", "537_houses"]
GRAPHS = {"learned": 4, "permuted": 4, "no edges": 1, "cliques of 2": 2, "cliques of 6": 6}


def permuted(K):
    return placed(K, np.random.default_rng(0).permutation(K.n_vertices), K.n_vertices)


def table_score(name, graph):
    """R2 on a fifth of the training rows. Small tables take the mean of three such splits."""
    X, _, y, _ = split(name)
    draw, change, scores = recipes.draw_complexes, permuted if graph == "permuted" else lambda K: K, []
    for seed in range(3 if len(X) < 1000 else 1):
        X_fit, X_held, y_fit, y_held = train_test_split(X, y, test_size=0.2, random_state=seed)
        with mock.patch.object(recipes, "draw_complexes", lambda *given: list(map(change, draw(*given)))):
            scores.append(sn.HNNRegressor(clique_size=GRAPHS[graph]).fit(X_fit, y_fit).score(X_held, y_held))
    return np.mean(scores)


def series_score(values, horizon, window, graph):
    """1 - RSE squared, which is R2, in a backtest of the first four fifths."""
    values, options = values[: int(0.8 * len(values))], {"clique_size": GRAPHS[graph]}
    if graph == "permuted":
        options = {"complex": permuted(sn.tmfg(sn.dependence(np.diff(values[: int(0.6 * len(values))], axis=0))))}
    scores = sn.HNNForecaster(horizon, window, **options).backtest(values).scores
    return 1 - scores.set_index("forecast")["rse"]["model"] ** 2


def row(name, score, *arguments):
    cells = []
    for graph in GRAPHS:
        start = time.process_time()
        cells.append(f"{score(*arguments, graph):.4f} ({time.process_time() - start:.0f} s)")
    print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    print("| R2 (CPU time) |", " | ".join(GRAPHS), "|\n" + "|---" * (len(GRAPHS) + 1) + "|")
    for name in TABLES:
        row(name, table_score, name)
    row("ring of 30, 1 row ahead", series_score, ring(3000, 30), 1, 8)
    row("36 solar plants, 3 rows ahead", series_score, read_table(SOLAR).to_numpy()[:, ::6], 3, 30)
