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


def test_writes_an_edge_list(cli, table):
    assert cli("tmfg", "table.csv", "-o", "edges.csv", "--ignore", "F", "--method", "spearman").status == 0
    edges = pd.read_csv("edges.csv")
    assert len(edges) == 9 and edges["weight"].is_monotonic_decreasing


def test_names_the_formats(cli, table):
    run = cli("tmfg", "table.csv", "-o", "graph.obj")
    assert run.status == 1 and ".graphml" in run.err
