import numpy as np
import pytest
import shapely
from scipy.spatial import Delaunay

import simplexnet as sn
from simplexnet.maps import conflicts as module
from simplexnet.maps.conflicts import conflicts


def unwelded(K, values):
    cells = np.arange(K.cells.size).reshape(K.cells.shape)
    return sn.Complex(cells, K.points[K.cells.ravel()]), values[K.cells.ravel()]


def joined(K, L):
    return sn.Complex(np.vstack([K.cells, L.cells + len(K.points)]), np.vstack([K.points, L.points]))


def noise(K):
    return np.random.default_rng(0).normal(size=(len(K.points), 2))


@pytest.mark.parametrize("dim", [1, 2, 3, 4])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (1, 5e6)])
def test_a_clean_mesh_has_none_welded_or_not(dim, scale, shift):
    K = sn.box([0] * dim, [1] * dim, 3 if dim < 4 else 1)
    turn = np.linalg.qr(np.random.default_rng(1).normal(size=(dim, dim)))[0]
    K = K.with_points(K.points @ turn * scale + shift)
    assert len(conflicts(sn.PLMap(K, noise(K))).cells) == 0
    assert len(conflicts(sn.PLMap(*unwelded(K, noise(K)))).cells) == 0


def test_slivers_and_tiny_cells_are_no_conflict():
    rng = np.random.default_rng(0)
    angle, radius = rng.uniform(0, 2 * np.pi, 3000), 10 ** (-6 * rng.random(3000))
    points = np.c_[radius * np.cos(angle), radius * np.sin(angle)]
    K = sn.Complex(Delaunay(points).simplices, points)
    for mesh in (K, K.with_points(np.c_[points, np.abs(points[:, 0])])):
        assert len(conflicts(sn.PLMap(mesh, noise(K))).cells) == 0


@pytest.mark.parametrize("width", [0, 3e-7])
@pytest.mark.parametrize("in_space", [False, True])
def test_a_t_junction_is_reported_only_if_it_disagrees(width, in_space):
    points = np.array([[0, 0], [2, 0], [1, 1], [1, -width], [1, -1]])
    if in_space:
        points = np.c_[points, np.abs(points[:, 1])]
    K = sn.Complex([[0, 1, 2], [0, 3, 4], [3, 1, 4]], points)
    assert len(conflicts(sn.PLMap(K, [0, 2, 7, 1, 5])).cells) == 0
    found = conflicts(sn.PLMap(K, [0, 2, 7, 1.5, 5]))
    assert sorted(found.cells.tolist()) == [[0, 1], [0, 2]]
    np.testing.assert_allclose(found.gaps, 0.5, atol=1e-4, rtol=0)
    np.testing.assert_allclose(found.positions, [points[3]] * 2, atol=1e-5, rtol=0)
    assert "3 cells" in found.describe()


@pytest.mark.parametrize("resolution", [8, 50])
def test_copies_that_agree_on_the_rim_and_differ_inside(resolution):
    K = sn.box([0, 0], [1, 1], resolution)
    bump = (K.points == 0.5).all(axis=1) * 0.25
    found = conflicts(sn.PLMap(joined(K, K), np.r_[0 * bump, bump]))
    assert found.gaps[0] == pytest.approx(0.25)
    np.testing.assert_allclose(found.positions[0], 0.5)


@pytest.mark.parametrize("seed", range(5))
def test_the_search_from_the_rim_misses_no_overlap(seed):
    K = sn.box([0, 0], [1, 1], 14)
    points = K.points + 0.25 * np.sin(6 * K.points[:, ::-1] + seed) + 0.01 * noise(K)
    triangles = shapely.polygons(points[K.cells])
    a, b = shapely.STRtree(triangles).query(triangles)
    overlapping = (a != b) & (shapely.area(shapely.intersection(triangles[a], triangles[b])) > 1e-15)
    found = conflicts(sn.PLMap(K.with_points(points), K.points), tolerance=0)
    assert set(found.cells.ravel()) == set(a[overlapping]) != set()


def test_a_body_wholly_inside_another():
    K, L = sn.box([0] * 3, [1] * 3, 5), sn.box([0.45] * 3, [0.5] * 3)
    found = conflicts(sn.PLMap(joined(K, L), np.r_[np.zeros(len(K.points)), np.full(8, 3.0)]))
    assert set(found.cells[:, 1]) == set(len(K.cells) + np.arange(6))
    np.testing.assert_allclose(found.gaps, 3)


def test_surfaces_and_curves_that_cross():
    sheets = sn.Complex([[0, 1, 2], [0, 3, 4]], [[0, 0, 0], [4, 0, 0], [0, 4, 0], [1, 1, 1], [1, 1, -1]])
    found = conflicts(sn.PLMap(sheets, [0, 0, 0, 1, 3]))
    np.testing.assert_allclose([*found.positions[0], found.gaps[0]], [1, 1, 0, 2], atol=1e-12, rtol=0)
    loop = sn.Complex([[0, 1], [1, 2], [2, 3]], [[0, 0], [2, 2], [2, 0], [0, 2]])
    found = conflicts(sn.PLMap(loop, [0, 1, 2, 3]))
    assert found.cells.tolist() == [[0, 2]]
    np.testing.assert_allclose([*found.positions[0], found.gaps[0]], [1, 1, 2])


def test_the_search_of_a_tangle_stops_early(monkeypatch):
    monkeypatch.setattr(module, "MOST_CONFLICTS", 100)
    K = sn.box([0, 0], [1, 1], 10)
    found = conflicts(sn.PLMap(K.with_points(noise(K)), K.points))
    assert not found.complete
    assert len(found.cells) <= len(K.cells)
    assert found.describe().startswith("at least")


@pytest.mark.parametrize("name", ["alligator.obj", "bunny.mesh", "spot.obj", "fandisk.obj"])
def test_real_meshes_are_clean(shared, name):
    K = sn.load(shared / "meshes" / name)
    assert len(conflicts(sn.PLMap(K, noise(K))).cells) == 0
