import re

import numpy as np
import pytest

import simplexnet as sn


def inside(K, count=500):
    rng = np.random.default_rng(0)
    weights = rng.dirichlet(np.ones(K.dim + 1), count)
    return np.einsum("ij,ijk->ik", weights, K.points[K.cells[rng.integers(len(K.cells), size=count)]])


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("mirror", [1, -1])
def test_round_trip(dim, mirror):
    K = sn.box([0] * dim, [1] * dim, 5)
    values = K.points + 0.1 * np.sin(3 * K.points[:, ::-1])
    values[:, 0] *= mirror
    f = sn.PLMap(K, values, "nan")
    x = np.vstack([inside(K), K.points])
    np.testing.assert_allclose(f.inverse()(f(x)), x, atol=1e-13, rtol=0)
    assert np.isnan(f.inverse()(np.full((1, dim), 9.0))).all()


def test_a_sheet_lifted_into_space_and_back():
    K = sn.box([0, 0], [1, 1], 6)
    f = sn.PLMap(K, np.c_[K.points, np.sin(5 * K.points[:, 0])])
    x = inside(K)
    np.testing.assert_allclose(f.inverse()(f(x)), x, atol=1e-13, rtol=0)
    np.testing.assert_allclose(f.inverse().inverse()(x), f(x), atol=1e-13, rtol=0)


def test_a_layer_squeezed_below_the_tolerance_is_still_one_to_one():
    K = sn.box([0, 0], [3, 1], [3, 2])
    f = sn.PLMap(K, np.c_[np.interp(K.points[:, 0], [0, 1, 2, 3], [0, 1, 1 + 1e-8, 2]), K.points[:, 1]])
    x = inside(K)
    np.testing.assert_allclose(f.inverse()(f(x)), x, atol=1e-7, rtol=0)


def test_collapsed_cells_are_named():
    K = sn.Complex([[0, 1, 2], [1, 2, 3]], [[0, 0], [1, 0], [0, 1], [1, 1]])
    with pytest.raises(sn.InputError, match=r"collapse.*\(cells 1\)"):
        sn.PLMap(K, [[0, 0], [1, 0], [0, 1], [0.5, 0.5]]).inverse()
    with pytest.raises(sn.InputError, match=r"\(cells 0, 1\)"):
        sn.PLMap(K, np.zeros((4, 2))).inverse()
    with pytest.raises(sn.InputError, match="every cell collapses"):
        sn.PLMap(K, [0, 1, 2, 3]).inverse()
    with pytest.raises(sn.InputError, match="cells 0 and 1"):
        sn.PLMap(K, [[0, 0], [1, 0], [0, 1], [0.2, 0.2]]).inverse()


@pytest.mark.parametrize(("turns", "invertible"), [(0.99, True), (1.0, False), (1.2, False)])
def test_a_strip_wound_onto_itself_flips_no_cell(turns, invertible):
    K = sn.box([1, 0], [2, 2 * np.pi * turns], [2, 40])
    radius, angle = K.points.T
    f = sn.PLMap(K, np.c_[radius * np.cos(angle), radius * np.sin(angle)])
    assert (f.stretches()["volume_change"] > 0).all()
    if invertible:
        np.testing.assert_allclose(f.inverse()(f.values), K.points, atol=1e-12, rtol=0)
    else:
        with pytest.raises(sn.InputError, match="overlap"):
            f.inverse()


def test_the_armadillo_pair_is_tangled(shared):
    rest, posed = (sn.load(shared / "meshes" / f"armadillo-598-{pose}.vtk") for pose in ("rest", "init"))
    f = sn.PLMap(rest, posed.points)
    assert (f.stretches()["volume_change"] < 0).sum() == 817
    with pytest.raises(sn.InputError, match="overlap") as error:
        f.inverse()
    position = np.array(re.search(r"at \((.*?)\)", str(error.value))[1].split(","), float)
    for cell in re.search(r"cells (\d+) and (\d+)", str(error.value)).groups():
        corners = np.vstack([posed.points[posed.cells[int(cell)]].T, np.ones(4)])
        assert np.linalg.solve(corners, [*position, 1]).min() > -1e-5
