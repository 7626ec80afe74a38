import networkx as nx
import numpy as np
import pandas as pd
import pytest

import simplexnet as sn


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = np.random.default_rng(0).normal(size=(40, 6)).cumsum(axis=1)
    frame = pd.DataFrame(values, columns=["a", "b <&>", "größe", "=d", "e", "f"])
    frame.assign(town="York", day=pd.date_range("2024-01-01", periods=40)).to_csv("table.csv")
    return frame


@pytest.mark.parametrize("suffix", ["graphml", "gexf", "gml"])
def test_writes_the_weighted_graph_by_name(cli, table, suffix):
    facts = cli("tmfg", "table.csv", "-o", f"graph.{suffix}", "--json").json
    assert (facts["edges"], facts["ignored"]) == (12, ["town", "day"])
    graph = getattr(nx, f"read_{suffix}")(f"graph.{suffix}")
    expected = sn.to_networkx(sn.tmfg(table.corr() ** 2))
    assert set(map(frozenset, graph.edges)) == set(map(frozenset, expected.edges))
    for a, b, weight in graph.edges(data="weight"):
        assert weight == pytest.approx(table[a].corr(table[b]) ** 2)
        assert graph[a][b]["correlation"] == pytest.approx(table[a].corr(table[b]))


def test_writes_an_edge_list(cli, table):
    assert cli("tmfg", "table.csv", "-o", "edges.csv", "--ignore", "F", "--method", "spearman").status == 0
    edges = pd.read_csv("edges.csv")
    assert len(edges) == 9 and edges["weight"].is_monotonic_decreasing


@pytest.mark.parametrize("method", ["pearson", "spearman", "mutual-information"])
def test_edges_keep_the_sign_of_their_correlation(cli, table, method):
    table = table.drop(columns="=d").assign(e=-table["e"])
    table.to_csv("table.csv", index=False)
    cli("tmfg", "table.csv", "-o", "edges.csv", "--method", method)
    edges, expected = pd.read_csv("edges.csv"), table.corr("pearson" if method == "pearson" else "spearman")
    assert edges["correlation"].min() < -0.5
    for a, b, _, found in edges.itertuples(index=False):
        assert found == pytest.approx(expected.loc[a, b])


@pytest.mark.parametrize(
    ("options", "edges", "cliques"),
    [(["--clique-size", 2], 5, 5), (["--clique-size", 5, "--max-uses", 1], 14, 2), (["--threshold", 1], 0, 6)],
)
def test_builds_an_mfcf(cli, table, options, edges, cliques):
    facts = cli("tmfg", "table.csv", *options, "-o", "graph.graphml", "--json").json
    graph = nx.read_graphml("graph.graphml")
    assert (facts["edges"], facts["cliques"], len(graph.edges), len(graph)) == (edges, cliques, edges, 6)


def test_names_the_formats(cli, table):
    run = cli("tmfg", "table.csv", "-o", "graph.obj")
    assert run.status == 1 and ".graphml" in run.err


def test_ids_and_times_are_left_out_wherever_they_stand(cli, table):
    table.assign(customerID=np.arange(40) * 37 + 1001, n=range(500, 540), time=np.arange(40) / 8).to_csv("table.csv")
    assert cli("tmfg", "table.csv", "--json").json["ignored"] == ["customerID", "n", "time"]
    assert cli("tmfg", "table.csv", "--use", "N", "--json").json["ignored"] == ["customerID", "time"]


def test_prices_are_pointed_to_their_returns(cli, table):
    assert cli("tmfg", "table.csv", "--json").json["notes"] == []
    rng = np.random.default_rng(0)
    returns = pd.DataFrame(0.01 * rng.normal(size=(300, 8)) @ rng.normal(size=(8, 8)), columns=list("abcdefgh"))
    prices = np.exp(returns.cumsum()).assign(day=pd.bdate_range("2024-01-01", periods=300))
    prices.sample(frac=1, random_state=0).to_csv("prices.csv", index=False)
    assert "share trends" in (note := cli("tmfg", "prices.csv").out) and "--returns" in note
    for option, changes in ("--returns", returns[1:]), ("--differences", prices.drop(columns="day").diff()):
        assert cli("tmfg", "prices.csv", option, "-o", "edges.csv", "--json").json["notes"] == []
        edges = pd.read_csv("edges.csv")
        expected = [changes[a].corr(changes[b]) ** 2 for a, b in zip(edges["source"], edges["target"], strict=True)]
        np.testing.assert_allclose(edges["weight"], expected, rtol=0, atol=1e-12)
    assert "above zero" in cli("tmfg", "table.csv", "--returns").err
