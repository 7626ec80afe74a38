import networkx as nx
import numpy as np
import pytest

import simplexnet as sn
from simplexnet.filtering.cliques import clique_tree


def test_the_papers_example():
    tree = clique_tree(sn.Complex([(0, 3), (1, 3, 5), (2, 3, 5), (3, 4, 5, 6)]))
    assert sorted(tree.cliques) == [(0, 3), (1, 3, 5), (2, 3, 5), (3, 4, 5, 6)]
    assert dict(zip(tree.separators, tree.multiplicities, strict=True)) == {(3,): 1, (3, 5): 2}


def test_a_tmfg_has_its_cells_as_cliques():
    K = sn.tmfg(sn.dependence(np.random.default_rng(0).normal(size=(50, 30))))
    tree = clique_tree(K)
    assert set(tree.cliques) == set(map(tuple, np.sort(K.cells).tolist()))
    assert set(tree.separators) == set(map(tuple, np.sort(K.cells[1:, 1:]).tolist()))
    assert tree.multiplicities == [1] * 26


@pytest.mark.parametrize("seed", range(40))
def test_agrees_with_networkx(seed):
    graph = nx.gnp_random_graph(10, 0.25, seed)
    graph = nx.complete_to_chordal_graph(graph)[0] if seed % 2 else graph
    K = sn.Complex([*graph.edges, *((vertex,) for vertex in graph)])
    if not nx.is_chordal(graph):
        with pytest.raises(sn.InputError, match="chordal"):
            clique_tree(K)
        return
    tree = clique_tree(K)
    assert sorted(tree.cliques) == sorted(tuple(sorted(clique)) for clique in nx.find_cliques(graph))
    links = nx.empty_graph(len(tree.cliques))
    links.add_edges_from((child, parent) for child, parent in enumerate(tree.parents) if parent >= 0)
    assert sum(tree.multiplicities) == links.number_of_edges()
    for vertex in graph:
        assert nx.is_tree(links.subgraph(i for i, clique in enumerate(tree.cliques) if vertex in clique))
