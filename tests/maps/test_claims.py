"""A map cannot change, covers all of its mesh, and claims only what is true of it."""

import numpy as np
import pytest

import simplexnet as sn
from simplexnet.geometry.locate import overlay

SQUARE = sn.box([0, 0], [1, 1], 2)


def solid_with_beam_and_shell():
    K = sn.box([0] * 3, [1] * 3, 2)
    n, corner = K.n_vertices, K.n_vertices - 1
    points = np.vstack([K.points, [[2, 1, 1], [3, 1.5, 1], [0, 0, 3], [1, 0, 3], [0, 1, 3.5]]])
    return sn.Complex([K.cells, np.array([[n + 2, n + 3, n + 4]]), np.array([[corner, n], [n, n + 1]])], points)


def test_nothing_of_a_map_or_its_index_can_be_set():
    f = sn.PLMap(SQUARE, SQUARE.points, notes={"a": 1})
    simplicial = sn.SimplicialMap(SQUARE, SQUARE, range(9))
    for thing in (f, f @ f, f.gradient(), simplicial, f.locator):
        for name in ("outside", "error", "values", "index", "domain", "charts", "tolerance", "misspelt"):
            with pytest.raises(AttributeError, match="immutable"):
                setattr(thing, name, "bogus")
            with pytest.raises(AttributeError, match="immutable"):
                delattr(thing, name)
    with pytest.raises(TypeError):
        f.notes["a"] = 2


def test_other_values_or_cells_void_the_error_and_the_formula():
    f = sn.approximate("sin(x*y)", SQUARE, 1e-2)
    for g in (f.replace(values=100 * f.values), f.replace(domain=f.domain.with_points(2 * f.domain.points))):
        assert g.error == (0, "exact") and not g.notes
    kept = f.replace(outside="nan", tolerance=0.1)
    assert kept.error == f.error and kept.notes == f.notes
    proven = sn.SimplicialMap(SQUARE, SQUARE, range(9), error=(0.1, "proven"))
    for g in (proven.replace(vertex_map=np.zeros(9)), proven.replace(values=SQUARE.points * 2)):
        assert g.error.value == 0


@pytest.mark.parametrize("angle", [0, 0.4])
def test_the_tolerance_is_far_below_a_thin_domain_s_height(angle):
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    K = sn.box([0, 0], [1e6, 1e-3], (50, 1))
    f = sn.PLMap(K.with_points(K.points @ turn), K.points, "nan")
    y = f(np.array([[5e5, 0.1], [5e5, 1.05e-3], [5e5, 1e-3], [0, 0]]) @ turn)
    assert np.isnan(y[:, 0]).tolist() == [True, True, False, False]


@pytest.mark.parametrize("outside", ["raise", "nearest", "extend"])
def test_free_beams_and_shells_belong_to_the_map(outside):
    K, rng = solid_with_beam_and_shell(), np.random.default_rng(0)
    f = sn.PLMap(K, rng.normal(size=(K.n_vertices, 3)), outside)
    for block in K.blocks:
        weights = rng.dirichlet(np.ones(block.shape[1]), len(block))
        x, y = (np.einsum("ni,nid->nd", weights, table[block]) for table in (K.points, f.values))
        np.testing.assert_allclose(f(x), y, atol=1e-13, rtol=0)
    along = K.points[-4] - K.points[-5]
    np.testing.assert_allclose(f.jacobian(K.points[-5] + along / 2) @ along, f.values[-4] - f.values[-5])
    np.testing.assert_allclose(f.distance([[1.5, 1, 1.25], [0.5, 0.5, 1.5]]), [0.25, 0.5])


def without(K, lower, upper):
    centres = K.points[K.cells].mean(axis=1)
    return sn.Complex(K.cells[~((centres > lower) & (centres < upper)).all(axis=1)], K.points)


@pytest.mark.parametrize("lift", [False, True])
@pytest.mark.parametrize("corners", [[[0, 1], [1, 1]], [[0.01, 0.9], [0.99, 0.95]], [[0, 0.7], [1, 0.7], [0, 1]]])
def test_a_mesh_that_crosses_a_notch_is_not_approximated(corners, lift):
    whole = sn.box([0, 0], [1, 1], 16)
    K = sn.Complex([range(len(corners))], corners)
    meshes = [K, whole, without(whole, [1 / 8, 0.75], [3 / 16, 1])]
    if lift:
        meshes = [M.with_points(np.c_[M.points, M.points @ [0.3, 0.2]]) for M in meshes]
    K, whole, notched = meshes
    assert sn.approximate(sn.PLMap(whole, whole.points), K, 0.1).error.value < 1e-5
    with pytest.raises(sn.OutsideError, match="leaves it at"):
        sn.approximate(sn.PLMap(notched, notched.points), K, 0.1)


def fan(count, turn=6.0):
    angle, rim = np.linspace(0, turn, count + 1), np.arange(1, count + 1)
    return sn.Complex(np.c_[0 * rim, rim, rim + 1], np.vstack([[0, 0], np.c_[np.cos(angle), np.sin(angle)]]))


@pytest.mark.parametrize("height", [None, 0.5])
def test_the_inverse_of_a_fan_compares_each_cell_with_few_others(height):
    K = fan(3000)
    f = sn.PLMap(K, K.points if height is None else np.c_[K.points, height * np.hypot(*K.points.T)])
    image = f.inverse().locator
    assert sum(len(rows) for rows, _ in overlay.neighbouring_pairs(image, np.arange(3000), 0.0)) < 6 * 3000


def test_a_fan_that_laps_itself_or_another_cell_has_no_inverse():
    K = fan(1000)
    with pytest.raises(sn.InputError, match="overlap"):
        sn.PLMap(K, fan(1000, 6.4).points).inverse()
    corners = np.array([[0.1, 0.1], [0.2, 0.1], [0.1, 0.2]])
    both = sn.Complex(np.vstack([K.cells, K.n_vertices + np.arange(3)]), np.vstack([K.points, corners + 5]))
    with pytest.raises(sn.InputError, match="overlap"):
        sn.PLMap(both, np.vstack([K.points, corners])).inverse()
