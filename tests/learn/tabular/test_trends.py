import numpy as np
import pytest

import simplexnet as sn
from simplexnet.nets.export.runtime import onnx_function


def test_a_straight_line_goes_on_at_both_ends():
    x = np.random.default_rng(0).random((300, 1))
    found = sn.HNNRegressor(n_members=2).fit(x, 10 * x[:, 0]).predict([[2], [-1], [11]])
    np.testing.assert_allclose(found, [20, -10, 110], rtol=0.03)


@pytest.fixture(scope="module")
def model():
    """The first target has a trend in column 0 and levels off in column 1; the second has a trend in column 2."""
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (1200, 4))
    X[::20, 0] = np.nan
    y = np.c_[3 * np.nan_to_num(X[:, 0]) + np.tanh(6 * X[:, 1]), -50 * X[:, 2]]
    return sn.HNNRegressor(n_members=2).fit(X, y + 0.1 * rng.normal(size=y.shape))


def test_only_trends_go_on(model):
    rows = [[5, 0, 0, 0], [0, 50, 0, 0], [0, 0, -4, 0], [0, 0, 0, 1e6], [np.nan, 0, 0, 0]]
    expected = np.array([[15, 0], [1, 0], [0, 200], [0, 0], [0, 0]])
    assert (np.abs(model.predict(rows) - expected) < [1.2, 12]).all()


def test_saved_and_exported_files_continue_them(model, tmp_path):
    X = np.random.default_rng(1).normal(scale=3, size=(40, 4))
    X[0] = np.nan
    sn.save(model, tmp_path / "model.npz"), sn.export(model, tmp_path / "model.onnx")
    for found in (sn.load_model(tmp_path / "model.npz").predict(X), onnx_function(tmp_path / "model.onnx")(X)):
        np.testing.assert_allclose(found, model.predict(X), rtol=0, atol=1e-9)
