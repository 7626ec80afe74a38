import copy
import math
import pickle
from fractions import Fraction

import numpy as np
import pytest

import simplexnet as sn
from simplexnet.topology.measures import inverted_cells, orientation_changes, signed_measures

SQUARE = [[0, 0], [1, 0], [1, 1], [0, 1]]


def test_cells_keep_their_order_and_sizes_may_mix():
    K = sn.Complex([(4, 5), (2, 1, 0), (7,), (0, 2, 3)])
    assert K.cells.tolist() == [[2, 1, 0], [0, 2, 3]]
    assert [block.tolist() for block in K.lower] == [[[4, 5]], [[7]]]
    assert (K.dim, K.n_vertices, K.f_vector, K.is_abstract) == (2, 8, (7, 6, 2), True)


def test_a_complex_is_an_immutable_copy():
    cells, points = np.array([[0, 1, 2]]), np.array(SQUARE, float)
    K = sn.Complex(cells, points)
    cells[0, 0], points[1] = 3, 9
    assert K.measures.tolist() == [0.5]
    for array in K.cells, K.points, K.measures, K.simplices(1):
        assert not array.flags.writeable
    with pytest.raises(AttributeError, match="immutable"):
        K.cells = cells


def test_changes_and_pickles_keep_the_rest():
    K = sn.Complex([(0, 1, 2), (2, 3)], SQUARE, {"t": [1, 2, 3, 4]}).with_data(cell_data={"id": [7]})
    L = pickle.loads(pickle.dumps(K.with_points(2 * K.points)))
    assert (L.f_vector, L.measures.tolist()) == ((4, 4, 1), [2])
    assert (L.point_data["t"].tolist(), L.cell_data["id"].tolist()) == ([1, 2, 3, 4], [7])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0, 1, 4]], SQUARE), "outside 0 to 3"),
        (([[0, -1, 2]],), "outside"),
        (([[0, 1, 1]],), "repeats a vertex"),
        (([[0, 1.5]],), "integer"),
        (([0, 1, 2],), "rows of vertex indices"),
        (([],), "rows of vertex indices"),
        (([[0, 1, 2, 3]], SQUARE), "do not fit"),
        (([[0, 1]], [[0], [np.nan]]), "finite"),
        (([[0, 1]], SQUARE, {"t": [1]}), "one row a vertex"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(sn.InputError, match=message):
        sn.Complex(*arguments)


def test_an_abstract_complex_has_no_measures():
    with pytest.raises(sn.InputError, match="abstract"):
        _ = sn.Complex([[0, 1]]).measures


@pytest.mark.parametrize(("dim", "space"), [(0, 2), (1, 1), (1, 3), (2, 2), (2, 3), (3, 3), (3, 7), (5, 5)])
def test_measures_match_determinants(dim, space):
    corners = np.random.default_rng(dim).normal(size=(50, dim + 1, space))
    K = sn.Complex(np.arange(50 * (dim + 1)).reshape(50, -1), corners.reshape(-1, space))
    edges = corners[:, 1:] - corners[:, :1]
    assert K.measures * math.factorial(dim) == pytest.approx(np.linalg.det(edges @ edges.mT) ** 0.5)
    if dim == space:
        assert np.array_equal(np.sign(signed_measures(K.points, K.cells)), np.sign(np.linalg.det(edges)))


@pytest.mark.parametrize("offset", [0, 5e6])
def test_the_area_of_a_sliver(offset):
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    points = np.array([[0, 0, 0], [1, 0, 0], [0.3, 1e-8, 0]]) @ turn + offset
    exact = np.array([[Fraction(x) for x in point] for point in points])
    area = math.sqrt((np.cross(*(exact[1:] - exact[0])) ** 2).sum()) / 2
    assert sn.Complex([[0, 1, 2]], points).measures[0] == pytest.approx(area, rel=1e-7, abs=0)


def test_degenerate_cells_measure_exactly_zero():
    points = [[0, 0, 0], [1, 2, 3], [3, 6, 9], [0, 0, 0]]
    assert sn.Complex([[0, 1, 2], [1, 0, 3], [0, 3, 1]], points).measures.tolist() == [0, 0, 0]


def test_fields_and_attributes_cannot_be_changed():
    K = sn.Complex([[0, 1, 2]], SQUARE, {"t": [1, 2, 3, 4]}, {"id": [7]}).with_groups({"base": [1, 0]})
    for L in K, pickle.loads(pickle.dumps(K)), copy.deepcopy(K), K.with_points(2 * K.points):
        for mapping in L.point_data, L.cell_data, L.groups:
            for change, arguments in ("__setitem__", ("a", [1])), ("pop", ("t",)), ("update", ({},)), ("clear", ()):
                with pytest.raises(TypeError, match="with_data"):
                    getattr(mapping, change)(*arguments)
        assert not any(a.flags.writeable for a in (L.point_data["t"], L.cell_data["id"], L.groups["base"].vertices))
        with pytest.raises(AttributeError, match="immutable"):
            del L.cells
        assert L.groups["base"].vertices.tolist() == [0, 1]
    with pytest.raises(sn.InputError, match="between 0 and 3"):
        K.with_groups({"far": [4]})


def test_generations_stay_with_the_value(tmp_path):
    K = sn.box([0, 0], [1, 1])
    K = sn.Complex.trusted(K.cells, K.points, generations=(np.array([3, 1, 4, 1]), 5))
    sn.save(K, tmp_path / "K.npz")
    for L in (
        sn.load(tmp_path / "K.npz"),
        pickle.loads(pickle.dumps(K.with_points(-K.points).with_data({"a": range(4)}))),
    ):
        assert (L.generations[0].tolist(), L.generations[1]) == ([3, 1, 4, 1], 5)


@pytest.mark.parametrize(
    "ask",
    [lambda K: K.f_vector, lambda K: K.simplices(7), sn.betti_numbers, sn.hasse_diagram, sn.defects, sn.to_gudhi],
)
def test_a_simplex_with_too_many_faces_is_refused(ask):
    with pytest.raises(sn.LimitError, match="faces of dimension"):
        ask(sn.Complex([range(40)]))


def test_a_fold_inverts_cells_and_a_mirror_does_not():
    K = sn.box([0, 0], [4, 1], [4, 1])
    cells = np.vstack([K.cells[:3, ::-1], K.cells[3:]])  # either orientation
    folded = np.column_stack([3 - np.abs(3 - K.points[:, 0]), K.points[:, 1]])
    beyond = (K.points[cells, 0].max(axis=1) > 3).tolist()
    for sign in 1, -1:
        inverted, mirrored = orientation_changes(K.points, folded * [sign, 1], cells)
        assert (inverted.tolist(), mirrored) == (beyond, sign < 0)
    assert not inverted_cells(K.points, -K.points[:, ::-1], cells).any()
    assert not inverted_cells(K.points, np.outer(K.points @ [0.3, 0.7], [0.1, 0.9]) + 5, cells).any()  # flattened
    assert not inverted_cells(K.points, np.column_stack([folded, K.points[:, 0]]), cells).any()  # a surface


def test_a_series_makes_a_step_when_it_is_asked_for():
    K, asked = sn.box([0], [1]), []
    S = sn.Series([0, 0.5, 2], lambda i: asked.append(i) or K.with_points(K.points * (i + 1)))
    assert (len(S), S.times.tolist(), asked) == (3, [0, 0.5, 2], [])
    assert [S[-1].measures.sum(), *(L.measures.sum() for L in S)] == [3, 1, 2, 3]
    with pytest.raises(IndexError, match="0 to 2"):
        S[3]


def test_what_is_derived_is_shared_by_one_complex_alone():
    K = sn.Complex([[0, 1, 2]], SQUARE)
    locator = sn.Locator.of(K)
    assert sn.PLMap(K, K.points).locator is locator
    for other in K.with_points(2 * K.points), pickle.loads(pickle.dumps(K)):
        assert sn.Locator.of(other).complex is other
    with pytest.raises(AttributeError, match="immutable"):
        K.__setstate__(K.__getstate__())
