import math

import numpy as np
import pytest

import simplexnet as sn
from simplexnet.geometry.meshing.masks import from_mask
from simplexnet.topology.defects import defects
from simplexnet.topology.measures import signed_measures
from simplexnet.topology.subcomplexes import boundary


@pytest.mark.parametrize("dim", [1, 2, 3, 4])
def test_box(dim):
    counts = [2, 1, 3, 2][:dim]
    K = sn.box(-np.ones(dim), np.arange(dim), counts)
    volume = math.factorial(dim)
    assert len(K.cells) == math.prod(counts) * math.factorial(dim)
    assert signed_measures(K.points, K.cells) == pytest.approx(volume / len(K.cells))
    assert boundary(K).measures.sum() == pytest.approx(sum(2 * volume / side for side in range(1, dim + 1)))
    assert defects(K) == {}


def test_the_unit_square_and_the_interval():
    assert sn.box([0, 0], [1, 1]).simplices(2).tolist() == [[0, 1, 3], [0, 2, 3]]
    assert sn.box(0, 1, 2).points.tolist() == [[0], [0.5], [1]]


@pytest.mark.parametrize(("dim", "volume"), [(2, np.pi), (3, 4 * np.pi / 3)])
def test_ball_and_sphere(dim, volume):
    center = np.arange(dim)
    solid, skin = sn.ball(6, 2, center, dim), sn.sphere(6, 2, center, dim - 1)
    assert signed_measures(solid.points, solid.cells).sum() == pytest.approx(volume * 2**dim, rel=0.01)
    assert np.linalg.norm(skin.points - center, axis=1) == pytest.approx(2)
    cones = np.linalg.det(skin.points[skin.cells] - center) / math.factorial(dim)
    assert cones.sum() == pytest.approx(solid.measures.sum())
    assert defects(solid) == defects(skin) == {}


def test_torus():
    K = sn.torus((64, 48), radius=2, tube=0.5)
    assert K.measures.sum() == pytest.approx(4 * np.pi**2, rel=0.01)
    assert np.linalg.det(K.points[K.cells]).sum() / 6 == pytest.approx(np.pi**2, rel=0.01)
    assert defects(K) == {}


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: sn.box([0, 0], [1, 0]), "below upper"),
        (lambda: sn.box([0, 0], [1, 1, 1]), "below upper"),
        (lambda: sn.box([0, 0], [1, np.inf]), "finite"),
        (lambda: sn.box([0, 0], [1, 1], 1.5), "whole number"),
        (lambda: sn.box([0, 0], [1, 1], [1, 2, 3]), "one number or 2"),
        (lambda: sn.box([0] * 20, [1] * 20), "max_cells"),
        (lambda: sn.sphere(10**6), "max_cells"),
        (lambda: sn.disc(radius=0), "positive"),
        (lambda: sn.disc(center=[0, 0, 0]), "2 coordinates"),
        (lambda: sn.torus(2), "at least 3"),
        (lambda: sn.torus(tube=1), "crosses itself"),
        (lambda: from_mask(np.zeros((2, 2))), "no voxel"),
        (lambda: from_mask([[0.5]]), "threshold"),
        (lambda: from_mask([[np.nan]]), "whole-number"),
        (lambda: from_mask([[1]], spacing=(1, 0)), "positive"),
        (lambda: from_mask(np.ones((3, 3, 3)), max_cells=100), "162 cells"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(sn.SimplexnetError, match=message):
        build()


def test_a_label_image_keeps_its_spacing_and_labels():
    image = np.full((3, 4, 5), 2, np.uint8)
    image[1, 1, 1], image[:, :, 4] = 0, 7
    K = from_mask(image, spacing=(0.5, 1, 3), origin=(10, 20, 30))
    voxels = ((K.points[K.cells].mean(axis=1) - (10, 20, 30)) // (0.5, 1, 3)).astype(int)
    assert np.array_equal(K.cell_data["label"], image[tuple(voxels.T)])
    assert signed_measures(K.points, K.cells).sum() == pytest.approx(59 * 1.5)
    assert sn.betti_numbers(K) == [1, 0, 1, 0]
    assert defects(K) == {}
    assert from_mask(image, labels=7).measures.sum() == pytest.approx(12)


def test_a_boolean_mask_in_the_plane():
    K = from_mask(~np.pad([[True]], 1))
    assert (K.f_vector, K.cell_data, sn.betti_numbers(K)) == ((16, 32, 16), {}, [1, 1, 0])
