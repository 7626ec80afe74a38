"""The MFCF's weight and speed, and the portfolios of its sparse precision matrix."""

import functools
import tracemalloc

import numpy as np
from sklearn.covariance import LedoitWolf

import simplexnet as sn
from benchmarks.bench_hnn import ALONE, noise, one_factor, sectors
from benchmarks.common import DATA, Row, seconds
from simplexnet.io.tables.tables import read_table

# The recorded weight and seconds of the authors' Python toolkit, by clique size. pip cannot install it.
TOOLKIT = {4: (275.8, 0.38), 8: (554.4, 1.3), 12: (787.0, 2.8)}
YEAR = 250  # trading days


def line(n):
    """Each new clique is the best so far for many vertices, which is the hardest case for their updates."""
    places = np.random.default_rng(0).random(n)
    distances = np.subtract.outer(places, places)
    return np.negative(np.abs(distances, out=distances), out=distances)


def logo(returns, build):
    return sn.sparse_precision(build(sn.dependence(returns)), np.cov(returns.T))


def volatility(returns, precision):
    """Of the portfolio of least variance, fitted on one year and held for the next, in percent a year."""
    returns, gains = np.where(np.abs(returns) > 0.3, 0, returns), []
    for start in range(YEAR, len(returns) - YEAR + 1, YEAR):
        shares = precision(returns[start - YEAR : start]).sum(axis=0)
        gains.append(returns[start : start + YEAR] @ shares / shares.sum())
    return 100 * np.sqrt(252) * np.std(gains, axis=1).mean()


def stocks():
    returns = np.diff(np.log(read_table(DATA / "series" / "sp500_452_prices.csv.gz").to_numpy()), axis=0)
    weights = sn.dependence(returns)
    for k, (weight, theirs) in TOOLKIT.items():
        note = f"weight {sn.mfcf(weights, k).weights.sum():.2f}; the toolkit's is {weight}"
        ours = seconds(functools.partial(sn.mfcf, weights, k))
        yield Row(f"MFCF of 452 stocks, size {k}", ours, "s", "the authors' toolkit, as recorded", theirs, note)
    theirs = volatility(returns, lambda year: LedoitWolf().fit(year).precision_)
    builds = {"TMFG": sn.tmfg} | {f"MFCF of size {k}": functools.partial(sn.mfcf, clique_size=k) for k in TOOLKIT}
    for name, build in builds.items():
        ours = volatility(returns, functools.partial(logo, build=build))
        yield Row(f"volatility of the least-variance portfolio, {name}", ours, "%", "Ledoit-Wolf", theirs)


def run(size):
    if size == "usual":
        yield from stocks()
    for make in (sectors, noise, one_factor, line):
        weights = make(n := ALONE[size])
        ours = seconds(functools.partial(sn.mfcf, weights, 8))
        tracemalloc.start()
        T = sn.mfcf(weights, 8)
        note = f"{tracemalloc.get_traced_memory()[1] / 1e6:.1f} MB beside {weights.nbytes / 1e6:,.0f} MB"
        tracemalloc.stop()
        yield Row(f"MFCF of size 8, {n:,} variables, {make.__name__}", ours, note=note)
        if make is sectors:
            yield Row("its precision matrix", seconds(functools.partial(sn.sparse_precision, T, weights)))
            yield Row("the same with max_uses=1", seconds(functools.partial(sn.mfcf, weights, 8, max_uses=1)))
