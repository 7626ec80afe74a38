import numpy as np

import simplexnet as sn


def test_a_mirrored_stretch_of_a_volume():
    K = sn.box([0] * 3, [1] * 3, 2)
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    data = K.with_data(cell_data=sn.PLMap(K, K.points @ turn * [0.5, -3, 2] @ turn.T).stretches()).cell_data
    np.testing.assert_allclose(data["volume_change"], -3)
    np.testing.assert_allclose(data["principal_stretches"], [[3, 2, 0.5]] * len(K.cells))


def test_a_surface_changes_as_its_areas_do():
    K = sn.sphere(3)
    values = K.points * [1, 2, 3] + K.points**2 / 5
    found = sn.PLMap(K, values).stretches()
    assert found["principal_stretches"].shape == (len(K.cells), 2)
    np.testing.assert_allclose(found["volume_change"], K.with_points(values).measures / K.measures)


def test_fewer_outputs_than_dimensions_and_a_cell_of_zero_measure():
    K = sn.Complex([[0, 1, 2], [0, 1, 3]], [[0, 0], [1, 0], [0, 1], [2, 0]])
    found = sn.PLMap(K, K.points @ [3, 4]).stretches()
    np.testing.assert_allclose(found["principal_stretches"], [[5, 0], [np.nan, np.nan]])
    np.testing.assert_allclose(found["volume_change"], [0, np.nan])
