import pickle

import gudhi
import meshio
import networkx as nx
import numpy as np
import pytest
import trimesh

import simplexnet as sn

MIXED = [(0, 1, 2), (2, 3), (5,)]


def test_gudhi_keeps_every_filtration_value():
    points = np.random.default_rng(0).random((25, 3))
    tree = gudhi.RipsComplex(points=points, max_edge_length=0.4).create_simplex_tree(max_dimension=3)
    K = sn.from_gudhi(tree, points)
    assert sum(K.f_vector) == tree.num_simplices()
    assert K.lower
    assert K.cell_data["filtration"].tolist() == [tree.filtration(cell) for cell in K.cells.tolist()]
    assert K.filtration[1].tolist() == [tree.filtration(edge) for edge in K.simplices(1).tolist()]
    for same in K, pickle.loads(pickle.dumps(K)), K.with_points(2 * points):
        assert list(sn.to_gudhi(same).get_filtration()) == list(tree.get_filtration())


def test_gudhi_gets_every_simplex_of_a_plain_complex():
    tree = sn.to_gudhi(sn.Complex(MIXED))
    assert (tree.num_simplices(), tree.filtration([2, 3])) == (10, 0)
    assert [block.tolist() for block in sn.from_gudhi(tree).blocks] == [[[0, 1, 2]], [[2, 3]], [[5]]]


def test_trimesh_both_ways():
    mesh = trimesh.creation.icosphere(1)
    mesh.visual.vertex_colors = np.arange(168, dtype=np.uint8).reshape(42, 4)
    mesh.face_attributes["id"] = np.arange(80)
    K = sn.from_trimesh(mesh)
    back = sn.to_trimesh(K)
    assert K.measures.sum() == pytest.approx(mesh.area)
    np.testing.assert_array_equal(back.vertices, mesh.vertices)
    np.testing.assert_array_equal(back.faces, mesh.faces)
    np.testing.assert_array_equal(back.visual.vertex_colors, mesh.visual.vertex_colors)
    np.testing.assert_array_equal(back.face_attributes["id"], np.arange(80))
    mesh.vertices *= 2  # The complex shares no memory with either mesh.
    back.vertices *= 2
    assert np.abs(K.points).max() == pytest.approx(1)


def test_trimesh_point_clouds_and_refusals():
    K = sn.from_trimesh(trimesh.PointCloud(np.eye(3)))
    assert (K.dim, sn.to_trimesh(K).vertices.tolist()) == (0, np.eye(3).tolist())
    with pytest.raises(sn.InputError, match="boundary"):
        sn.to_trimesh(sn.box([0, 0, 0], [1, 1, 1]))
    with pytest.raises(sn.InputError, match="Scene"):
        sn.from_trimesh(trimesh.Scene())


def test_meshio_both_ways():
    points = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], ">f4")
    cells = [("line", [[0, 1]]), ("triangle", np.empty((0, 3), int)), ("quad", [[0, 1, 2, 3]])]
    K = sn.from_meshio(meshio.Mesh(points, cells, {"u": [1, 2, 3, 4]}, {"id": [[7], [], [8]]}))
    assert (K.cells.tolist(), K.ambient_dim, K.lower) == ([[0, 1, 2], [0, 2, 3]], 2, ())
    back = sn.to_meshio(K)
    np.testing.assert_array_equal(back.points, points)
    assert (back.point_data["u"].tolist(), back.cell_data["id"][0].tolist()) == ([1, 2, 3, 4], [8, 8])


@pytest.mark.parametrize("max_dim", [None, 1, 2])
def test_the_clique_complex(max_dim):
    graph = nx.gnp_random_graph(14, 0.5, seed=0)
    sizes = np.bincount([len(clique) for clique in nx.enumerate_all_cliques(graph)])[1:]
    K = sn.from_networkx(graph, max_dim)
    assert K.f_vector == tuple(sizes[: max_dim and max_dim + 1])
    assert nx.utils.edges_equal(sn.to_networkx(K).edges, graph.edges)
    with pytest.raises(sn.LimitError, match="max_simplices"):
        sn.from_networkx(graph, max_dim, max_simplices=5)


def test_a_graph_keeps_its_names_positions_and_attributes():
    graph = nx.Graph([("a", "b"), ("b", "b")])
    graph.add_node("c")
    nx.set_node_attributes(graph, {name: {"pos": [i, 0.5], "mass": i} for i, name in enumerate(graph)})
    K = sn.from_networkx(graph)
    assert (K.f_vector, K.points[2].tolist()) == ((3, 1), [2, 0.5])
    assert dict(sn.to_networkx(K).nodes(data=True)) == dict(graph.nodes(data=True))


def test_the_hasse_diagram_as_a_graph():
    diagram = sn.to_networkx(sn.Complex(MIXED), "hasse")
    expected = [(a, b) for a in diagram for b in diagram if len(b) == len(a) + 1 and set(a) < set(b)]
    assert (len(diagram), sorted(diagram.edges)) == (10, sorted(expected))
    assert diagram.nodes[0, 1, 2] == {"dim": 2}
