import itertools
import tracemalloc

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import simplexnet as sn


def edges(K):
    return set(map(tuple, K.simplices(1).tolist()))


def by_definition(weights):
    n = len(weights)
    seed = np.argsort((weights * (weights > weights.mean())).sum(axis=1), kind="stable")[::-1][:4].tolist()
    cells, faces = [seed], list(itertools.combinations(seed, 3))
    free = [v for v in range(n) if v not in seed]
    while free:
        gains = np.array([weights[x, free] + weights[y, free] + weights[z, free] for x, y, z in faces])
        slot, best = np.unravel_index(gains.argmax(), gains.shape)
        v, (x, y, z) = free.pop(best), faces[slot]
        cells.append([v, x, y, z])
        faces[slot] = (x, y, v)
        faces += [(x, z, v), (y, z, v)]
    return cells


def symmetric(matrix):
    return matrix + matrix.T


KINDS = {
    "positive": lambda rng, n: symmetric(rng.random((n, n))),
    "negative": lambda rng, n: -symmetric(rng.random((n, n))),
    "ties": lambda rng, n: symmetric(rng.integers(-1, 2, (n, n))),
    "ties by rounding": lambda rng, n: symmetric(rng.integers(5, size=(n, n)) / 10),
    "zero": lambda rng, n: np.zeros((n, n)),
    "one factor": lambda rng, n: np.outer(*[rng.random(n)] * 2),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [4, 5, 6, 10, 11, 70, 130])
def test_follows_the_rule_and_is_planar_and_chordal(kind, n):
    weights = KINDS[kind](np.random.default_rng(n), n)
    K = sn.tmfg(weights)
    assert K.cells.tolist() == by_definition(weights)
    assert K.f_vector == (n, 3 * n - 6, 3 * n - 8, n - 3)
    graph = nx.Graph(edges(K))
    assert nx.is_planar(graph) and (n > 70 or nx.is_chordal(graph))


def test_matches_fast_tmfg_on_stock_returns(shared):
    fast_tmfg = pytest.importorskip("fast_tmfg")
    prices = pd.read_csv(shared / "series" / "sp500_452_prices.csv.gz").to_numpy()[:, :200]
    weights = sn.dependence(np.diff(np.log(prices), axis=0))
    *_, adjacency = fast_tmfg.TMFG().fit_transform(pd.DataFrame(weights), "unweighted_sparse_W_matrix")
    assert edges(sn.tmfg(weights)) == set(map(tuple, np.argwhere(np.triu(adjacency)).tolist()))


def test_constant_columns_still_get_their_edges(shared):
    table = pd.read_csv(shared / "tables" / "201_pol.tsv.gz", sep="\t").drop(columns="target")
    K = sn.tmfg(sn.dependence(table))
    assert len(edges(K)) == 138
    assert K.point_data["name"].tolist() == list(table.columns)


@pytest.mark.parametrize("n", [1, 2, 3])
def test_few_variables_give_one_simplex(n):
    assert sn.tmfg(np.eye(n)).cells.tolist() == [list(range(n))]


@pytest.mark.parametrize("order", "CF")
def test_neither_copies_nor_changes_the_matrix(order):
    weights = np.array(symmetric(np.random.default_rng(0).random((1100, 1100))), order=order)
    before = weights.copy()
    sn.tmfg(np.eye(5))
    tracemalloc.start()
    K = sn.tmfg(weights)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < weights.size
    assert len(edges(K)) == 3 * 1100 - 6
    assert weights.flags.writeable and np.array_equal(weights, before)


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ((2, 80), np.nan, "finite, but variables 2 and 80"),
        ((5, 5), np.inf, "finite, but variables 5 and 5"),
        ((90, 3), 1.001, "symmetric, but variables 3 and 90"),
    ],
)
def test_refuses_bad_entries(place, value, message):
    weights = np.ones((100, 100))
    weights[place] = value
    with pytest.raises(sn.InputError, match=message):
        sn.tmfg(weights)


@pytest.mark.parametrize("weights", [np.ones((4, 5)), np.ones(4), np.ones((0, 0))])
def test_refuses_other_shapes(weights):
    with pytest.raises(sn.InputError, match="square"):
        sn.tmfg(weights)


def test_accepts_asymmetry_from_rounding():
    weights = symmetric(np.random.default_rng(0).random((20, 20)))
    assert edges(sn.tmfg(weights * (1 + 1e-7 * np.tri(20)))) == edges(sn.tmfg(weights))
