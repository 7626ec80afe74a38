import itertools
import pickle
import tracemalloc
from collections import Counter

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import simplexnet as sn

KINDS = {
    "positive": lambda rng, n: rng.random((n, n)),
    "signed": lambda rng, n: rng.normal(size=(n, n)),
    "ties": lambda rng, n: rng.integers(-1, 2, (n, n)),
    "zero": lambda rng, n: np.zeros((n, n)),
    "one factor": lambda rng, n: np.outer(*[rng.random(n)] * 2),
    "line": lambda rng, n: -np.abs(np.subtract.outer(*[rng.random(n)] * 2)),
}


def weights_of(kind, n):
    matrix = KINDS[kind](np.random.default_rng(n), n)
    return matrix + matrix.T


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("size", "max_uses"), [(2, None), (2, 1), (3, 2), (4, None), (4, 1), (6, None), (7, 1)])
def test_each_step_takes_the_greatest_gain_on_offer(kind, size, max_uses):
    weights = weights_of(kind, 30)
    first, *later = sn.mfcf(weights, size, max_uses=max_uses).cells.tolist()
    free, uses = sorted(set(range(30)) - set(first)), Counter()
    offered = set(itertools.combinations(sorted(first), size - 1))
    for v, *face in later:
        face = tuple(sorted(face))
        best = max(weights[np.ix_(other, free)].sum(axis=0).max() for other in offered)
        assert face in offered and weights[v, face].sum() == pytest.approx(best, rel=0, abs=1e-12)
        free.remove(v)
        uses[face] += 1
        offered |= set(itertools.combinations(sorted([v, *face]), size - 1))
        offered -= {face} if uses[face] == max_uses else set()
    assert not free


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("threshold", [None, 1.0])
def test_size_two_is_the_maximum_spanning_forest(kind, threshold):
    weights = weights_of(kind, 60)
    pairs = [(a, b, weights[a, b]) for a, b in itertools.combinations(range(60), 2)]
    graph = nx.empty_graph(60)
    graph.add_weighted_edges_from(pair for pair in pairs if threshold is None or pair[2] > threshold)
    expected, found = nx.maximum_spanning_tree(graph), sn.to_networkx(sn.mfcf(weights, 2, threshold=threshold))
    assert nx.is_forest(found) and len(found) == 60 and len(found.edges) == len(expected.edges)
    assert found.size("weight") == pytest.approx(expected.size("weight"), rel=0, abs=1e-9)


@pytest.mark.parametrize("seed", range(60))
def test_every_result_is_chordal_and_its_cells_are_its_cliques(seed):
    rng = np.random.default_rng(seed)
    n, size = int(rng.integers(1, 25)), int(rng.integers(2, 9))
    weights = weights_of(rng.choice(list(KINDS)), n)
    threshold, max_uses = rng.choice([None, 0, 1.7, 3]), rng.choice([None, 1, 2])
    K = sn.mfcf(weights, size, threshold=threshold, max_uses=max_uses)
    graph, cells = sn.to_networkx(K), sorted(tuple(sorted(cell)) for block in K.blocks for cell in block.tolist())
    assert len(graph) == n and nx.is_chordal(graph) and K.dim < size
    assert cells == sorted(sn.clique_tree(K).cliques) == sorted(tuple(sorted(c)) for c in nx.find_cliques(graph))
    assert all(weight == weights[a, b] for a, b, weight in graph.edges(data="weight"))


def test_size_four_with_one_use_is_a_tmfg_at_least_as_heavy():
    weights = weights_of("positive", 600)
    K = sn.mfcf(weights, max_uses=1)
    assert K.f_vector == (600, 1794, 1792, 597) and nx.is_planar(sn.to_networkx(K))
    assert K.weights.sum() >= sn.tmfg(weights).weights.sum()


def test_a_threshold_parts_unrelated_groups():
    groups = np.random.default_rng(0).permutation(np.repeat(range(4), [9, 5, 2, 1]))
    weights = np.where(groups[:, None] == groups, 0.6, 0.02)
    parts = nx.connected_components(sn.to_networkx(sn.mfcf(weights, threshold=0.1)))
    assert sorted(map(sorted, parts)) == sorted(np.flatnonzero(groups == g).tolist() for g in range(4))


@pytest.mark.parametrize(("size", "edges", "published"), [(4, 1350, 275.8), (8, 3136, 554.4), (12, 4906, 787.0)])
def test_keeps_the_weight_of_the_authors_toolkit_on_stock_returns(shared, size, edges, published):
    prices = pd.read_csv(shared / "series" / "sp500_452_prices.csv.gz")
    K = sn.mfcf(sn.dependence(np.log(prices).diff()[1:]), size)
    assert len(K.weights) == edges and K.weights.sum() >= published
    assert K.point_data["name"].tolist() == list(prices)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_does_not_copy_the_matrix(dtype):
    weights = weights_of("positive", 1500).astype(dtype)
    sn.mfcf(weights[:20, :20].copy(), 8)
    tracemalloc.start()
    sn.mfcf(weights, 8)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < weights.nbytes / 4


def test_weights_survive_copies_and_a_trip_through_networkx():
    frame = pd.DataFrame(weights_of("signed", 7), list("abcdefg"), list("abcdefg"))
    K = sn.mfcf(frame, 3)
    expected = frame.to_numpy()[tuple(K.simplices(1).T)]
    for twin in (pickle.loads(pickle.dumps(K)), K.with_data({"x": range(7)}), sn.from_networkx(sn.to_networkx(K))):
        np.testing.assert_array_equal(twin.weights, expected)
    graph = sn.to_networkx(K, weights=-frame.iloc[::-1, ::-1])
    assert all(weight == -frame.loc[a, b] for a, b, weight in graph.edges(data="weight"))


@pytest.mark.parametrize(
    "option", [{"clique_size": 1}, {"clique_size": 2.5}, {"max_uses": 0}, {"threshold": np.nan}, {"threshold": "low"}]
)
def test_names_a_bad_option(option):
    with pytest.raises(sn.InputError, match=next(iter(option))):
        sn.mfcf(np.ones((5, 5)), **option)


def test_refuses_cliques_that_would_fill_the_memory():
    with pytest.raises(sn.LimitError, match="lower clique_size"):
        sn.mfcf(np.broadcast_to(1.0, (3000, 3000)), 1000)
