import numpy as np
import pytest
from scipy.stats import ortho_group

import simplexnet as sn


def skin(K):
    return sn.compact(sn.boundary(K))


def twisted_prism():
    """Schönhardt's polyhedron, which no tetrahedra fill without more points."""
    angles = np.radians([0, 120, 240, 30, 150, 270])
    sides = [face for a, b in ((0, 1), (1, 2), (2, 0)) for face in ((a, b, b + 3), (a, b + 3, a + 3))]
    return sn.Complex([(0, 2, 1), (3, 4, 5), *sides], np.c_[np.cos(angles), np.sin(angles), np.repeat([0, 1], 3)])


U = np.array([[1, 1, 1], [1, 0, 0], [1, 1, 1]], bool)
CUBE = sn.box([0] * 3, [1] * 3)
CAGES = {"cube": skin(CUBE), "ring": sn.torus(6), "prism": twisted_prism(), "outline": skin(sn.from_mask(U))}


@pytest.mark.parametrize("name", CAGES)
def test_the_inside_is_filled_and_follows_the_faces_with_no_tear(name):
    cage = CAGES[name]
    posed = cage.points + 0.05 * np.random.default_rng(0).normal(size=cage.points.shape)
    f, on_faces = sn.cage_map(cage, posed, cells=2000), sn.PLMap(cage, posed)
    volume = np.linalg.det(cage.points[sn.orient(cage).cells]).sum() / (6 if cage.dim == 2 else 2)
    assert f.domain.measures.sum() == pytest.approx(volume)
    x = np.vstack([cage.points, on_faces.sample_points(500)])
    np.testing.assert_allclose(f(x), on_faces(x), atol=1e-9, rtol=0)
    assert sn.defects(f.domain) == {} and not len(sn.conflicts(f).cells)
    assert f.stretches()["volume_change"].min() > 0 and f.notes["inverted_cells"] == 0


@pytest.mark.parametrize("name", ["cube", "outline"])
@pytest.mark.parametrize(("scale", "shift"), [(0.1, 3), (-20, 0), (1, 5e6)])
def test_similarities_and_affine_maps_are_exact(name, scale, shift):
    cage = CAGES[name]
    turn = scale * ortho_group.rvs(cage.ambient_dim, random_state=1)
    for matrix in turn, turn[::-1], turn * np.arange(1, len(turn) + 1):
        f = sn.cage_map(cage, cage.with_points(cage.points @ matrix + shift), cells=500)
        np.testing.assert_allclose(f.values, f.domain.points @ matrix + shift, atol=1e-12 + 1e-15 * shift, rtol=0)
        assert f.notes["inverted_cells"] == 0


def test_one_arm_of_a_concave_cage_leaves_the_other_alone():
    cage = skin(sn.from_mask(U[..., None]))
    lower, upper = cage.points.min(axis=0), cage.points.max(axis=0)
    tip = (cage.points[:, 0] > upper[0] - 1.1) & (cage.points[:, 1] == upper[1])
    f = sn.cage_map(cage, cage.points + tip[:, None] * [0.5, 0.3, 0], cells=3000)
    other = lower + np.array([0.5, 2.5, 0.5])
    assert np.linalg.norm(f(other) - other) < 1e-3
    with pytest.raises(sn.OutsideError):
        f(other + np.array([1, 0, 0]))


def test_seams_are_closed_and_a_folded_pose_is_reported():
    cage = CAGES["cube"]
    loose = sn.Complex(np.arange(36).reshape(12, 3), cage.points[cage.cells].reshape(-1, 3))
    np.testing.assert_allclose(sn.cage_map(loose, 2 * loose.points, cells=100)([0.2, 0.3, 0.4]), [0.4, 0.6, 0.8])
    posed = cage.points.copy()
    posed[-1] = [0.5, -0.5, 0.2]
    assert sn.cage_map(cage, posed, cells=200).notes["inverted_cells"] > 0


@pytest.mark.parametrize(
    ("cage", "posed", "message"),
    [
        (sn.subcomplex(CAGES["cube"], range(11)), CUBE.points, "open at 3 edges"),
        (CUBE, CUBE.points, "use deformation"),
        (CAGES["cube"], CUBE.points[:5], r"shape \(8, 3\)"),
        (CAGES["cube"], sn.sphere(1), "do not correspond"),
        (sn.Complex([[0, 1, 2], [0, 2, 1]], np.eye(3)), np.eye(3), "flat"),
    ],
)
def test_bad_input_is_named(cage, posed, message):
    with pytest.raises(sn.InputError, match=message):
        sn.cage_map(cage, posed)
