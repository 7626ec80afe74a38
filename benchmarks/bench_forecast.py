"""The default forecaster beside its baselines. `benchmarks.forecast_paper` has the paper's two tables."""

import tempfile
import time
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.linear_model import Ridge

import simplexnet as sn
from benchmarks.common import DATA, Row, command, seconds
from simplexnet.io.points import write_points
from simplexnet.io.tables.tables import read_table
from simplexnet.learn.forecast.metrics import rse
from simplexnet.learn.forecast.series import windows
from simplexnet.nets.export.runtime import onnx_function

EXCHANGE = DATA / "series" / "exchange_rate.txt.gz"
SOLAR = DATA / "series" / "solar_FL_hourly_dayahead.csv.gz"
ETT = DATA / "series" / "ETTh1.csv.gz"
STOCKS = DATA / "series" / "sp500_452_prices.csv.gz"


def ring(rows, n):
    """Series on a ring, each driven by the product of its two neighbours, with which it shares noise."""
    noise = np.random.default_rng(0).normal(size=(rows, n))
    x = 0.4 * (noise + np.roll(noise, 1, axis=1))
    for t in range(1, rows):
        x[t] += np.tanh(2 * np.roll(x[t - 1], 1)) * np.tanh(2 * np.roll(x[t - 1], -1))
    return x


def ridge(values, horizon, lags=10):
    """The test RSE of ridge regression on the last rows of all series, with a validated penalty."""
    first, second = int(0.6 * len(values)), int(0.8 * len(values))
    mean, deviation = values[:first].mean(axis=0), values[:first].std(axis=0) + 1e-12
    x = windows((values[:-horizon] - mean) / deviation, lags).reshape(-1, lags * values.shape[1])
    y = values[lags + horizon - 1 :]
    a, b = (row - lags - horizon + 1 for row in (first, second))
    models = [Ridge(10.0**power).fit(x[:a], y[:a]) for power in range(6)]
    best = min(models, key=lambda model: rse(y[a:b], model.predict(x[a:b])))
    return rse(y[b:], best.predict(x[b:]))


def backtest(values, horizon, window, **options):
    """The model, the scores by forecast, and the seconds that it took."""
    model, start = sn.HNNForecaster(horizon, window, **options), time.perf_counter()
    scores = model.backtest(values).scores.set_index("forecast")
    return model, scores, time.perf_counter() - start


def accuracy(name, values, horizon, window, peer, architectures=("hnn",)):
    theirs = ridge(values, horizon) if peer == "ridge" else None
    for architecture in architectures:
        model, scores, took = backtest(values, horizon, window, architecture=architecture)
        what = f"{name}, horizon {horizon}" + ("" if architecture else ", no HNN")
        note = f"CORR {scores['corr']['model']:.4f}; {took:.0f} s; {' + '.join(model.parts_[horizon])}"
        yield Row(what, scores["rse"]["model"], "RSE", peer, theirs or scores["rse"][peer], note)


def shared_ridge(z, horizon, first, second, lags=336):
    """Forecasts from windows by one ridge regression for all series, on a centred window, with a validated penalty."""

    def products(rows):
        total = 0
        for column in rows.T:
            cut = sliding_window_view(column, lags + horizon)
            cut = cut - cut[:, :lags].mean(axis=1, keepdims=True)
            total += cut[:, :lags].T @ cut
        return np.hsplit(total, [lags])

    (gram, moments), (held_gram, held_moments) = products(z[:first]), products(z[first - lags : second])
    fits = [np.linalg.solve(gram + 10.0**power * np.eye(lags), moments) for power in range(-2, 8)]
    weights = min(fits, key=lambda w: np.sum(w * (held_gram @ w - 2 * held_moments)))
    cut = windows(z[second - lags : -horizon], lags)
    return (weights - weights.mean(axis=0) + 1 / lags).T @ cut


def beside_shared_ridge(name, values, horizon):
    """The test MSE of the standardised series over all steps up to `horizon`, with the window left to the model."""
    first, second = int(0.6 * len(values)), int(0.8 * len(values))
    z, start = (values - values[:first].mean(axis=0)) / values[:first].std(axis=0), time.perf_counter()
    model = sn.HNNForecaster(range(1, horizon + 1)).fit(z[:second])
    took, cut = time.perf_counter() - start, windows(z[second - model.window_ : -horizon], model.window_)
    actual, (lower, upper) = windows(z[second:], horizon), model.predict_interval(cut)
    forecasts = (lower + upper) / 2, shared_ridge(z, horizon, first, second)
    ours, theirs = (np.square(forecast - actual).mean(axis=(0, 1)) for forecast in forecasts)
    note = (
        f"window {model.window_}; {took:.0f} s; intervals cover {((lower <= actual) & (actual <= upper)).mean():.1%}; "
        f"{(ours > 1.01 * theirs).sum()} of {len(ours)} series are over 1% worse, the worst {max(ours / theirs):.3f}x; "
        f"the HNN at {sum('hnn' in parts for parts in model.parts_.values())} horizons"
    )
    return Row(f"{name}, {horizon} steps", ours.mean(), "MSE", "shared ridge", theirs.mean(), note)


def long_horizons():
    yield beside_shared_ridge("ETTh1", read_table(ETT).select_dtypes("number").to_numpy()[:14_400], 96)
    for name, path, horizon in (("exchange rate", EXCHANGE, 96), ("solar stand-in", SOLAR, 20), ("stocks", STOCKS, 20)):
        yield beside_shared_ridge(name, read_table(path).to_numpy(), horizon)


def interfaces(values):
    """Predicting, and the whole command."""
    with tempfile.TemporaryDirectory() as folder:
        table, network = Path(folder, "series.csv"), Path(folder, "model.onnx")
        write_points(values, table)
        model, cut = sn.HNNForecaster(1, 8, max_epochs=1).fit(values), windows(values[-1007:], 8).copy()
        yield Row(f"predict {len(cut)} windows", seconds(lambda: model.predict(cut)))
        sn.export(model, network)
        exported = onnx_function(network)
        yield Row("the same in ONNX Runtime", seconds(lambda: exported(cut)))
        start = time.perf_counter()
        command("forecast", table, "--horizon", 3, "-o", Path(folder, "next.csv"))
        yield Row("simplexnet forecast --horizon 3", time.perf_counter() - start)


def run(size):
    both = ("hnn", None)
    if size == "small":
        yield from accuracy("ring of 6", ring(1000, 6), 1, 8, "ridge", both)
        yield from interfaces(ring(1000, 6))
    elif size == "usual":
        exchange, solar = read_table(EXCHANGE).to_numpy(), read_table(SOLAR).to_numpy()
        for horizon in (3, 6, 12, 24):
            yield from accuracy("exchange rate", exchange, horizon, 168, "last value")
        for horizon in (3, 6):
            yield from accuracy("solar stand-in", solar, horizon, 30, "ridge", both)
    else:
        yield from long_horizons()
        yield from accuracy("452 stock prices", read_table(STOCKS).to_numpy(), 5, 30, "last value")
        yield from accuracy("ring of 30", ring(3000, 30), 1, 8, "ridge", both)
        yield from accuracy("ring of 216, 36,500 rows", ring(36_500, 216), 1, 30, "ridge")
        yield from interfaces(ring(100_000, 30))
