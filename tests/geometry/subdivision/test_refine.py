import pickle

import numpy as np
import pytest
from scipy.spatial import Delaunay

import simplexnet as sn
from simplexnet.geometry.subdivision.refine import Bisection
from simplexnet.topology.measures import signed_measures
from simplexnet.topology.quality import cell_quality
from simplexnet.topology.subcomplexes import boundary


def random_mesh(dim, rng):
    if dim == 1:
        return sn.Complex([[1, 0], [1, 2], [3, 2]], np.sort(rng.random(4)))
    points = rng.normal(size=(dim + 6, dim))
    return sn.Complex(Delaunay(points).simplices, points)


@pytest.mark.parametrize("dim", [1, 2, 3, 4])
def test_refinement_conforms_and_keeps_measure_orientation_and_data(dim):
    rng = np.random.default_rng(dim)
    K = random_mesh(dim, rng)
    rim = boundary(K).measures.sum()
    for _ in range(3):
        K = K.with_data({"position": K.points}, {"row": np.arange(len(K.cells))})
        marked = rng.choice(len(K.cells), 2, replace=False)
        finer, parents, transfer = sn.refine(K, marked, return_maps=True)
        assert (np.bincount(parents)[marked] >= 2).all()
        before, after = signed_measures(K.points, K.cells), signed_measures(finer.points, finer.cells)
        assert np.allclose(np.bincount(parents, after), before)
        assert (np.sign(after) == np.sign(before[parents])).all()
        assert np.isclose(boundary(finer).measures.sum(), rim)  # A hanging vertex would add to the boundary.
        assert np.array_equal(finer.points[: K.n_vertices], K.points)
        assert np.allclose(transfer @ K.points, finer.points)
        assert np.allclose(finer.point_data["position"], finer.points)
        assert np.array_equal(finer.cell_data["row"], parents)
        K = finer
    assert list(sn.betti_numbers(K)) == [1] + [0] * dim


@pytest.mark.parametrize("dim", [2, 3, 4])
def test_shapes_do_not_degenerate_when_the_worst_cell_is_cut_again_and_again(dim):
    K, worst = sn.box([0] * dim, [1] * dim), []
    for _ in range(30):
        quality = cell_quality(K)
        worst.append(quality.min())
        K = sn.refine(K, [np.lexsort((K.measures, quality.round(9)))[0]])
    assert min(worst) > 0.99 * min(worst[: 3 * dim]) > 0.2 * worst[0]


def test_refinement_is_local():
    K = sn.box([0, 0], [1, 1], 16)
    assert len(sn.refine(K, [100]).cells) == len(K.cells) + 2
    assert np.array_equal(sn.refine(K, []).cells, K.cells)
    assert len(sn.refine(K, np.ones(len(K.cells), bool)).cells) == 2 * len(K.cells)


def test_mixed_dimensions_and_non_manifold_edges_follow():
    points = [[0, 0, 0], [2, 0, 0], [1, 1, 0], [1, 0, 1], [1, -1, 0], [1, -1, -1], [5, 5, 5], [7, 7, 7]]
    K = sn.Complex([[0, 1, 2, 3], [0, 1, 4], [0, 1, 5], [0, 1], [5, 6], [7]], points)
    finer = K
    for _ in range(5):
        finer = sn.refine(finer, np.arange(len(finer.cells)))
    assert list(sn.betti_numbers(finer)) == [2, 0, 0, 0]
    for before, after in zip(K.blocks[:3], finer.blocks, strict=False):
        assert len(after) > len(before)
        assert np.isclose(sn.Complex(after, finer.points).measures.sum(), sn.Complex(before, points).measures.sum())
    assert finer.lower[-1].tolist() == [[7]]


def test_flat_cells_and_coincident_points_are_cut_like_any_other():
    K = sn.Complex([[0, 1, 2], [1, 2, 3], [3, 4, 5]], [[0, 0], [1, 0], [2, 0], [1, 1], [1, 1], [1, 1]])
    for _ in range(4):
        K = sn.refine(K, np.arange(len(K.cells)))
    assert len(K.cells) >= 48 and np.isclose(K.measures.sum(), 0.5)


def test_a_round_tells_which_cells_are_new_and_where_they_came_from():
    mesh, rng = Bisection(sn.box([0, 0], [1, 1])), np.random.default_rng(0)
    for _ in range(22):
        cells, areas = mesh.cells.copy(), signed_measures(mesh.points, mesh.cells)
        cut = mesh.bisect(np.flatnonzero(rng.random(len(cells)) < 0.3))
        kept = np.setdiff1d(np.arange(len(mesh.cells)), cut.cells)
        assert np.array_equal(mesh.cells[kept], cells[kept])
        parts = np.bincount(cut.parents, signed_measures(mesh.points, mesh.cells[cut.cells]))
        assert np.allclose(parts[cut.parents], areas[cut.parents])
    assert len(mesh.cells) > 2000
    assert np.array_equal(np.abs(signed_measures(mesh.points, mesh.cells)), 0.5 ** (mesh.depths + 1))


@pytest.mark.parametrize("marked", [[2], [-1], [0.5], [True], [[0]], "a"])
def test_bad_marks_are_refused(marked):
    with pytest.raises(sn.InputError, match="marked"):
        sn.refine(sn.box([0, 0], [1, 1]), marked)


def test_the_budget_and_abstract_complexes_are_refused():
    with pytest.raises(sn.LimitError, match="max_cells"):
        sn.refine(sn.box([0, 0], [1, 1]), [0], max_cells=3)
    with pytest.raises(sn.InputError, match="abstract"):
        sn.refine(sn.Complex([[0, 1, 2]]), [0])


def test_a_copy_of_a_refined_complex_is_refined_alike(tmp_path):
    K = sn.box([0] * 4, [1] * 4)
    for _ in range(3):
        K = sn.refine(K, np.arange(0, len(K.cells), 3))
    sn.save(K, tmp_path / "K.npz")
    expected = sn.refine(K, np.arange(len(K.cells))).cells
    for copy in (pickle.loads(pickle.dumps(K)), sn.load(tmp_path / "K.npz"), K.with_data({"a": K.points})):
        assert np.array_equal(sn.refine(copy, np.arange(len(K.cells))).cells, expected)
