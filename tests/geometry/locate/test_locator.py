import itertools
import pickle

import numpy as np
import pytest
from scipy.optimize import nnls
from scipy.spatial import Delaunay

import simplexnet as sn
from simplexnet._base.arrays import read_only
from simplexnet.geometry.locate.locator import grid_search


def soup(rng, dim, ambient, cells=60):
    """Separate simplices that overlap freely: non-convex, disconnected and non-manifold at once."""
    points = rng.random((cells, 1, ambient)) + 0.3 * rng.normal(size=(cells, dim + 1, ambient))
    return sn.Complex(np.arange(cells * (dim + 1)).reshape(cells, -1), points.reshape(-1, ambient))


def points_in(K, rng, count):
    weights = rng.dirichlet(np.ones(K.dim + 1), count)
    return np.einsum("ni,nid->nd", weights, K.points[K.cells[rng.integers(len(K.cells), size=count)]])


def position(K, found):
    return np.einsum("ni,nid->nd", found.weights, K.points[K.cells[found.cell]])


def brute_distance(K, x):
    """Non-negative least squares on each cell; the scale of its solution recovers weights that sum to 1."""
    best = np.inf
    for corners in K.points[K.cells] - x:
        weights = nnls(np.vstack([corners.T, np.ones(len(corners))]), np.append(np.zeros(len(x)), 1))[0]
        best = min(best, np.linalg.norm(weights @ corners / weights.sum()))
    return best


def list_lengths(locator, x):
    """The length of the list that each point's bin holds."""
    from simplexnet.geometry.locate.grid_layout import node_parts

    grid = locator.grid
    origins, axes, last, strides, firsts = node_parts(grid.nodes, x.shape[1])
    node = np.zeros(len(x), int)
    for _ in range(grid.depth + 1):
        index = np.einsum("nij,nj->ni", axes[node], x - origins[node]).clip(0, last[node]).astype(int)
        bins = (firsts[node] + (index * strides[node]).sum(axis=1)).astype(int)
        entry = grid.entries[grid.starts[bins]] >> 32
        node = np.where(entry < 0, ~entry, node)
    return np.diff(grid.starts)[bins]


@pytest.mark.parametrize(("dim", "ambient"), [(1, 1), (1, 2), (2, 2), (2, 3), (3, 3), (4, 4), (5, 5)])
def test_agrees_with_brute_force(dim, ambient):
    rng = np.random.default_rng(10 * dim + ambient)
    K = soup(rng, dim, ambient)
    locator = sn.Locator(K)
    inside = np.vstack([points_in(K, rng, 2000), K.points])
    found = locator(inside)
    assert (found.cell >= 0).all() and found.weights.min() > -1e-11
    np.testing.assert_allclose(position(K, found), inside, atol=1e-13, rtol=0)

    x = np.vstack([rng.normal(0.5, 1, (25, ambient)), inside[:25] + rng.normal(0, 1e-7, (25, ambient))])
    nearest = locator.closest(x)
    np.testing.assert_allclose(nearest.distance, [brute_distance(K, point) for point in x], atol=1e-10, rtol=0)
    np.testing.assert_allclose(np.linalg.norm(position(K, nearest) - x, axis=1), nearest.distance, atol=1e-12, rtol=0)
    assert np.array_equal(locator(x).cell < 0, nearest.distance > locator.tolerance)


def graded_disc(rng, count):
    angle, radius = 2 * np.pi * rng.random(count), 10 ** (-4 * rng.random(count))
    points = radius[:, None] * np.c_[np.cos(angle), np.sin(angle)]
    return sn.Complex(Delaunay(points).simplices, points)


def fan(rng, count):
    angle = np.linspace(0, 6, count)
    rim = np.arange(1, count)
    return sn.Complex(np.c_[0 * rim, rim, rim + 1], np.vstack([[0, 0], np.c_[np.cos(angle), np.sin(angle)]]))


def turned_slivers(rng, count):
    K = sn.box([0, 0], [1, 1e-5], (2, count // 4))
    return K.with_points(K.points @ [[0.6, 0.8], [-0.8, 0.6]])


def far_apart(rng, count):
    K = sn.box([0, 0], [1, 1], 50)
    return sn.Complex(np.vstack([K.cells, K.cells + K.n_vertices]), np.vstack([K.points, K.points + 1e5]))


@pytest.mark.parametrize("make", [graded_disc, fan, turned_slivers, far_apart])
def test_lists_stay_short_on_hard_meshes(make):
    rng = np.random.default_rng(0)
    K = make(rng, 10_000)
    locator, x = sn.Locator(K), points_in(K, rng, 5000)
    found = locator(x)
    np.testing.assert_allclose(position(K, found), x, atol=4 * locator.rounding, rtol=0)
    assert list_lengths(locator, x).mean() < 30


@pytest.mark.parametrize(("dim", "ambient"), [(0, 2), (1, 1), (1, 2), (2, 2), (2, 3), (3, 3), (4, 4), (5, 5)])
@pytest.mark.parametrize("shift", [0, 5e3])
def test_the_grids_alone_find_every_point_in_a_cell(dim, ambient, shift):
    """The tree would hide a part of a bin that is wrongly left out of an entry."""
    rng = np.random.default_rng(dim + ambient)
    K = soup(rng, dim, ambient)
    K = K.with_points(K.points + shift)
    x = read_only(np.vstack([points_in(K, rng, 20_000), K.points[K.cells[:, 0]]]))
    assert grid_search(sn.Locator(K), x)[1] == 0


@pytest.mark.parametrize("make", [graded_disc, fan, turned_slivers, far_apart])
def test_nested_grids_alone_find_every_point_in_a_cell(make):
    rng = np.random.default_rng(1)
    K = make(rng, 10_000)
    assert grid_search(sn.Locator(K), read_only(points_in(K, rng, 50_000)))[1] == 0


def test_a_rotated_square_contains_its_vertices_and_edges():
    K = sn.box([0, 0], [1, 1], 7)
    K = K.with_points(K.points @ [[np.cos(1), np.sin(1)], [-np.sin(1), np.cos(1)]])
    ends = K.points[K.simplices(1)]
    x = np.vstack([(1 - t) * ends[:, 0] + t * ends[:, 1] for t in (0, 0.3, 0.5, 1)])
    assert (sn.Locator(K, tolerance=0)(x).cell >= 0).all()


def test_a_hole_is_outside():
    K = sn.box([0, 0], [3, 3], 3)
    K = sn.Complex(K.cells[np.abs(K.points[K.cells].mean(axis=1) - 1.5).max(axis=1) > 0.5], K.points)
    found = sn.Locator(K)([[1.5, 1.6], [0.5, 1.5], [1, 1.5], [np.nan, 1], [np.inf, 1]])
    assert (found.cell >= 0).tolist() == [False, True, True, False, False]
    np.testing.assert_allclose(found.distance, [0.4, 0, 0, np.nan, np.nan], atol=1e-15, rtol=0)
    assert np.isnan(found.weights[[0, 3, 4]]).all()


def test_an_interval():
    found = sn.Locator(sn.Complex([[0, 1]], [0, 1]))([-0.3, 0.3, 1.5])
    assert found.cell.tolist() == [-1, 0, -1]
    np.testing.assert_allclose(found.weights[1], [0.7, 0.3])


def test_cells_of_zero_measure_never_answer():
    K = sn.Complex([[0, 1, 3], [0, 1, 2], [1, 3, 4]], [[0, 0], [1, 0], [0, 1], [0.5, 0], [2, 0]])
    assert sn.Locator(K)([[0.25, 0], [0.5, 0], [1.5, 0]]).cell.tolist() == [1, 1, -1]
    with pytest.raises(sn.InputError, match="no cell of positive measure"):
        sn.Locator(sn.Complex([[0, 1, 2]], [[0, 0], [1, 1], [2, 2]]))([0, 0])


def test_the_closer_of_two_sheets_within_tolerance_wins():
    sheet = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0.0]])
    K = sn.Complex([[0, 1, 2], [3, 4, 5]], np.vstack([sheet, sheet + np.array([0, 0, 1e-6])]))
    x = [[0.2, 0.2, z] for z in (0, 4e-7, 6e-7, 1e-6, 1e-5)]
    assert sn.Locator(K)(x).cell.tolist() == [0, 0, 1, 1, -1]


def test_tolerance_follows_the_rounding_of_the_file():
    rng = np.random.default_rng(1)
    K = soup(rng, 2, 3)
    small = K.with_points((K.points * 0.03).round(6))
    assert (sn.Locator(small)(points_in(small, rng, 3000).round(6)).cell >= 0).all()
    for resolution in (1, 16, 32, 100):
        assert sn.Locator(sn.box([0, 0], [1, 1], resolution)).tolerance == pytest.approx(1e-6 * 2**0.5)


def test_overlapping_boxes():
    rng = np.random.default_rng(2)
    K = soup(rng, 2, 3, 700)
    lower = rng.random((40, 3))
    upper = lower + 0.3 * rng.random((40, 3))
    corners = K.points[K.cells]
    meets = ((corners.min(axis=1) <= upper[:, None]) & (corners.max(axis=1) >= lower[:, None])).all(axis=2)
    assert sorted(zip(*sn.Locator(K).overlapping(lower, upper), strict=True)) == list(
        zip(*meets.nonzero(), strict=True)
    )


def test_batch_shapes_and_pickling():
    locator = pickle.loads(pickle.dumps(sn.Locator(sn.box([0, 0], [1, 1]), tolerance=0.5)))
    for shape, columns in itertools.product([(), (0,), (2, 3)], (2, 3)):
        found = locator(np.full((*shape, columns), -0.1) * [1, 1, 0][:columns])
        assert found.cell.shape == shape and found.weights.shape == (*shape, 3) and (found.cell >= 0).all()
    for bad in ([1, 2, 3, 4], [0, 0, 1], "points", [[1, 2], [3]]):
        with pytest.raises(sn.InputError):
            locator(bad)
