import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.covariance import LedoitWolf

import simplexnet as sn


def table(rows=40, n=14, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(rows, n)) @ rng.normal(size=(n, n))).add_prefix("v")


@pytest.mark.parametrize("rows", [9, 200])
@pytest.mark.parametrize(
    "build",
    [
        sn.tmfg,
        lambda w: sn.mfcf(w, 2),
        lambda w: sn.mfcf(w, 6),
        lambda w: sn.mfcf(w, 4, threshold=0.3),
        lambda w: sn.mfcf(w, 3, threshold=9),
        lambda w: sn.Complex(list(nx.complete_to_chordal_graph(nx.cycle_graph([1, 3, 5, 7, 13]))[0].edges)),
    ],
)
def test_is_zero_off_the_edges_and_its_inverse_is_the_covariance_on_them(rows, build):
    data = table(rows)
    T, covariance = build(sn.dependence(data)), data.cov().to_numpy()
    kept = np.eye(14, dtype=bool)
    kept[tuple(T.simplices(1).T)] = True
    kept |= kept.T
    precision = sn.sparse_precision(T, np.where(kept, covariance, np.nan)).toarray()
    assert not precision[~kept].any() and (precision == precision.T).all() and np.linalg.eigvalsh(precision)[0] > 0
    np.testing.assert_allclose(np.linalg.inv(precision)[kept], covariance[kept], rtol=0, atol=1e-9)


def test_one_clique_gives_the_inverse_in_any_units():
    covariance, units = table().cov().to_numpy(), np.outer(*[10.0 ** np.linspace(-60, 60, 14)] * 2)
    found = sn.sparse_precision(sn.mfcf(np.ones((14, 14)), 14), covariance * units).toarray()
    np.testing.assert_allclose(found * units, np.linalg.inv(covariance), rtol=1e-7)


def test_a_frame_is_matched_by_name():
    data = table()
    T = sn.tmfg(sn.dependence(data))
    precision = sn.sparse_precision(T, data.iloc[:, ::-1].assign(more=1.0).cov())
    np.testing.assert_allclose(precision.toarray(), sn.sparse_precision(T, np.cov(data.T)).toarray(), rtol=1e-9)
    assert [w for *_, w in sn.to_networkx(T, weights=precision).edges(data="weight")] == [
        precision[a, b] for a, b in T.simplices(1)
    ]
    with pytest.raises(sn.InputError, match="no column 'v3'"):
        sn.sparse_precision(T, data.drop(columns="v3").cov())
    with pytest.raises(sn.InputError, match="another order"):
        sn.sparse_precision(T, data.cov()[::-1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(v2=3 * t["v0"] - t["v1"]).cov(), r"clique \('v0', 'v1', 'v2'\) is singular"),
        (lambda t: t.assign(v3=1.0).cov(), "singular: 'v3' has a variance of 0"),
        (lambda t: t.assign(v3=np.nan).cov(), r"\('v2', 'v3'\) is not finite"),
        (lambda t: t.cov() + np.eye(4, k=3)[::-1, ::-1] + np.eye(4, k=1), "not symmetric"),
        (lambda t: t.cov() * 0 + 2 - np.eye(4), "not positive definite"),
    ],
)
def test_a_faulty_clique_is_named(change, message, dtype):
    with pytest.raises(sn.InputError, match=message):
        sn.sparse_precision(sn.Complex([(0, 1, 2), (2, 3)]), change(table(n=4)).astype(dtype))


def test_refuses_a_cycle_and_another_size():
    with pytest.raises(sn.InputError, match="chordal"):
        sn.sparse_precision(sn.Complex([(0, 1), (1, 2), (2, 3), (3, 0)]), np.eye(4))
    with pytest.raises(sn.InputError, match=r"shape \(2, 2\)"):
        sn.sparse_precision(sn.Complex([(0, 1)]), np.eye(3))


def test_gives_a_calmer_portfolio_than_ledoit_wolf(shared):
    returns = np.diff(np.log(pd.read_csv(shared / "series" / "sp500_452_prices.csv.gz").to_numpy()), axis=0)
    returns[np.abs(returns) > 0.3] = 0
    past, future = returns[:250], returns[250:500]
    ours = sn.sparse_precision(sn.mfcf(sn.dependence(past), 12), np.cov(past.T))
    risks = [(future @ p.sum(axis=0) / p.sum()).std() for p in (ours, LedoitWolf().fit(past).precision_)]
    assert risks[0] < risks[1]
