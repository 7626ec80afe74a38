"""The speed of the TMFG, the HNN unit and a default fit."""

import functools
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.stats import rankdata
from sklearn.datasets import make_friedman1
from sklearn.metrics import mutual_info_score

import simplexnet as sn
from benchmarks.common import Row, command, once, seconds
from simplexnet.nets.export.runtime import onnx_function

BESIDE_PEER = {"small": 100, "usual": 1000, "large": 3000}  # variables
ALONE = {"small": 500, "usual": 10_000, "large": 20_000}  # the last is a matrix of 3.2 GB
UNITS = {"small": [20], "usual": [137, 452, 2000], "large": [20_000]}
ROWS = {"small": 200, "usual": 20_000, "large": 200_000}
MAX_DENSE = 2000  # variables


def sectors(n):
    """Squared correlations of series that follow a market and one of ten sectors."""
    rng = np.random.default_rng(0)
    market, sector = rng.normal(size=(500, 1)), rng.normal(size=(500, 10))[:, rng.integers(10, size=n)]
    return sn.dependence(market * rng.random(n) + sector * rng.random(n) + rng.normal(size=(500, n)))


def noise(n):
    return sn.dependence(np.random.default_rng(0).normal(size=(100, n)))


def one_factor(n):
    """Every vertex wants the same face, which is the hardest case for a lazy search."""
    return np.outer(*[np.random.default_rng(0).random(n)] * 2)


def pairwise_information(table):
    """The seconds for all pairs, from those for a hundred."""
    codes, n = np.argsort(np.argsort(table[:, :101], axis=0), axis=0) // 100, table.shape[1]
    return seconds(lambda: [mutual_info_score(codes[:, 0], other) for other in codes.T[-100:]]) * n * (n - 1) / 200


DEPENDENCES = {
    "pearson": ("np.corrcoef", lambda table: seconds(lambda: np.corrcoef(table.T) ** 2)),
    "spearman": ("SciPy", lambda table: seconds(lambda: np.corrcoef(rankdata(table.T, axis=1)) ** 2)),
    "mutual-information": ("scikit-learn", pairwise_information),
}


def graphs(size):
    from fast_tmfg import TMFG

    for make in (sectors, noise, one_factor):
        n = min(BESIDE_PEER[size], 1000) if make is one_factor else BESIDE_PEER[size]  # There the peer is cubic.
        weights = make(n)
        theirs = seconds(lambda w=weights: TMFG().fit(pd.DataFrame(w, copy=True), "unweighted_sparse_W_matrix"))
        ours = seconds(functools.partial(sn.tmfg, weights))
        yield Row(f"TMFG, {n:,} variables, {make.__name__}", ours, "s", "fast-tmfg", theirs)
        weights = make(n := ALONE[size])
        ours = seconds(functools.partial(sn.tmfg, weights))
        tracemalloc.start()
        sn.tmfg(weights)
        note = f"{tracemalloc.get_traced_memory()[1] / 1e6:.1f} MB beside {weights.nbytes / 1e6:,.0f} MB"
        tracemalloc.stop()
        yield Row(f"TMFG, {n:,} variables, {make.__name__}", ours, note=note)
    table = np.random.default_rng(0).normal(size=(1000, BESIDE_PEER[size]))
    for method, (peer, work) in DEPENDENCES.items():
        ours, theirs = seconds(functools.partial(sn.dependence, table, method)), work(table)
        yield Row(f"dependence, 1,000 rows by {table.shape[1]:,}, {method}", ours, "s", peer, theirs)


class MaskedDense(torch.nn.Module):
    """The scalar unit as it is usually written: full layers times a mask."""

    def __init__(self, K):
        super().__init__()
        masks = (torch.tensor(abs(K.boundary_matrix(d)).T.astype("f4").toarray()) for d in (1, 2, 3))
        self.masks = torch.nn.ParameterList(masks).requires_grad_(False)
        self.layers = torch.nn.ModuleList(torch.nn.Linear(*mask.shape[::-1]) for mask in self.masks)
        self.readout = torch.nn.Linear(sum(K.f_vector), 1)

    def forward(self, x):
        levels = [x]
        for layer, mask in zip(self.layers, self.masks, strict=True):
            levels.append(torch.nn.functional.linear(levels[-1], layer.weight * mask, layer.bias).relu())
        return self.readout(torch.cat(levels, dim=1))


def step_time(net, x):
    def step():
        net.zero_grad()
        net(x).sum().backward()

    return seconds(step, repeats=200)


def units(size):
    for n in UNITS[size]:
        K, x = sn.tmfg(noise(n)), torch.randn(256, n)
        peer = ("masked dense", step_time(MaskedDense(K), x)) if n <= MAX_DENSE else ()
        yield Row(f"unit, forward and backward, {n:,} variables", step_time(sn.HNN(K), x), "s", *peer)
        if n <= MAX_DENSE:
            yield Row("the same with 16 channels", step_time(sn.HNN(K, channels=16), x))


def estimators(size, folder):
    rows = ROWS[size]
    # With no noise the validation loss keeps falling, so no member stops early.
    X, y = make_friedman1(rows, 16, random_state=0)
    sn.HNNRegressor(n_members=1, max_epochs=1).fit(X[:100], y[:100]).predict(X[:100])
    model = sn.HNNRegressor()
    yield Row(f"default fit, {rows:,} rows by 16", once(lambda: model.fit(X, y)))
    yield Row("predict those rows", seconds(lambda: model.predict(X)))
    yield Row("predict one row", seconds(lambda: model.predict(X[:1])))
    sn.export(model, folder / "model.onnx")
    exported = onnx_function(folder / "model.onnx")
    yield Row("predict up to 1,000 rows in ONNX Runtime", seconds(lambda: exported(X[:1000])))
    yield Row("the strongest 20 edges", once(lambda: model.importances(X, 1)))
    if size != "large":
        table, saved = folder / "table.csv", folder / "model.npz"
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(table, index=False)
        yield Row("simplexnet hnn fit", once(lambda: command("hnn", "fit", table, "--target", "y", "-o", saved)))
        yield Row(
            "simplexnet hnn predict", once(lambda: command("hnn", "predict", saved, table, "-o", folder / "y.csv"))
        )
        yield Row("simplexnet tmfg", once(lambda: command("tmfg", table, "-o", folder / "graph.graphml")))


def run(size):
    yield from graphs(size)
    yield from units(size)
    with tempfile.TemporaryDirectory() as folder:
        yield from estimators(size, Path(folder))
