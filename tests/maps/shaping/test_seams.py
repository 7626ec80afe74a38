import numpy as np
import pytest

import simplexnet as sn
from benchmarks.shapes import holed_square, turned

EGG = sn.sphere(3).with_points(sn.sphere(3).points * [1, 1.2, 1.6])


def soup(K):
    """Each triangle on vertices of its own."""
    return sn.Complex(np.arange(K.cells.size).reshape(-1, 3), K.points[K.cells.ravel()])


def test_a_surface_with_seams_deforms_as_one_without():
    handles, positions = [0, 100, 900], EGG.points[EGG.cells.ravel()[[0, 100, 900]]] * [1.2, 0.8, 1]
    whole = sn.deform(EGG, EGG.cells.ravel()[handles], positions).values
    np.testing.assert_allclose(sn.deform(soup(EGG), handles, positions).values, whole[EGG.cells.ravel()], 0, 1e-4)


def test_handles_may_open_a_cut():
    K = sn.Complex([[0, 1, 2], [3, 4, 5]], np.eye(3)[[0, 1, 2, 0, 1, 2]] * [[1], [1], [1], [1], [1], [-1]])
    f = sn.deform(K, [0, 3], K.points[[0, 3]] + [[0, 0, 0], [5, 0, 0]])
    np.testing.assert_allclose(f.values - K.points, np.repeat([[0, 0, 0], [5, 0, 0]], 3, axis=0), atol=1e-9, rtol=0)


def test_seams_are_closed_for_the_sphere_and_left_open_where_they_cut_a_disc():
    f = sn.parametrize(soup(EGG), "sphere")
    assert len(np.unique(f.values, axis=0)) == EGG.n_vertices
    assert f.notes["distortion"] == pytest.approx(sn.parametrize(EGG, "sphere").notes["distortion"], rel=1e-3)
    i, z = (K := sn.box([0, 0], [12, 1], (12, 3))).points.T
    tube = K.with_points(np.c_[np.cos(i % 12 * np.pi / 6), np.sin(i % 12 * np.pi / 6), z])
    assert sn.parametrize(tube, "disc").notes["largest_stretch"] < 1.001


def test_seams_and_two_sided_faces_do_not_disturb_a_registration():
    B = sn.sphere(4).with_points(sn.sphere(4).points * [1.05, 1.2, 1.7] + 0.05)
    two_sided = sn.Complex(np.vstack([B.cells, B.cells[:, ::-1]]), B.points)
    f, whole = sn.register(soup(EGG), two_sided), sn.register(EGG, soup(B))
    np.testing.assert_allclose(f.values, whole.values[EGG.cells.ravel()], atol=2e-3, rtol=0)


@pytest.mark.parametrize("axis", [1, 2])
def test_a_planar_mesh_with_a_third_coordinate_is_still_planar(axis):
    def raised(x):
        return np.insert(x, axis, 7.0, axis=1)

    K = holed_square(edge=0.2)
    goals, in_space = turned(K.points[K.groups["wall"].vertices], 120), K.with_points(raised(K.points))
    f = sn.deform(in_space, "wall", raised(goals), fixed="boundary")
    assert np.array_equal(f.values, raised(sn.deform(K, "wall", goals, fixed="boundary").values))
    with pytest.raises(sn.ToleranceError, match="inverted") as refusal:
        sn.deform(in_space, "wall", "x + 3, y, z", fixed="farfield")
    assert refusal.value.best.domain is in_space
    B = K.with_points(turned(K.points, 5) * 1.1)
    assert np.array_equal(
        sn.register(in_space, B.with_points(raised(B.points))).values, raised(sn.register(K, B).values)
    )
