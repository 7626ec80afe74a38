"""Maps of time."""

import pickle

import numpy as np
import pytest
import torch

import simplexnet as sn
from simplexnet.nets.export.runtime import onnx_function
from tests.maps.results import block, known_points

TIMES = np.array([0, 0.1, 0.5, 0.6, 2.0])
FACTORS = np.array([1, -2, 0.5, 3, 7.0])


def series(K, times=TIMES):
    return sn.Series(
        times, lambda i: K.with_data({"u": K.point_data["u"] * FACTORS[i]}, {"id": K.cell_data["id"] + FACTORS[i]})
    )


@pytest.fixture(scope="module", params=["triangle", "quad9"])
def case(request):
    K = block(request.param)
    x, y = known_points(K)
    t = np.r_[TIMES, np.random.default_rng(0).uniform(0, 2, len(x) - len(TIMES))]
    return sn.field_map(series(K), ["id", "u"]), np.c_[x, t], y * np.interp(t, TIMES, FACTORS)[:, None]


def test_steps_are_blended(case, tmp_path):
    f, x, y = case
    sn.save(f, tmp_path / "f.npz")
    for g in (f, sn.load_map(tmp_path / "f.npz"), pickle.loads(pickle.dumps(f))):
        np.testing.assert_allclose(g(x)[:, 1:], y, atol=1e-11, rtol=0)
    inner = f.sample_points(50)
    ids = f(inner)[:, 0] - np.interp(inner[:, 2], TIMES, FACTORS)
    np.testing.assert_allclose(ids, sn.field_map(f.domain, "id")(inner[:, :2])[:, 0] - 7, atol=1e-12, rtol=0)
    np.testing.assert_allclose(f.at_time(inner[0, 2])(inner[0, :2]), f(inner[0]), atol=1e-12, rtol=0)
    differences = np.stack([f(inner + step) - f(inner - step) for step in 1e-6 * np.eye(3)], axis=2) / 2e-6
    np.testing.assert_allclose(f.jacobian(inner), differences, atol=1e-6, rtol=0)
    share = np.trapezoid(FACTORS, TIMES) / FACTORS[-1]
    np.testing.assert_allclose(f.integral()[1:], share * sn.field_map(f.domain, "u").integral(), rtol=1e-12)


def test_a_time_outside_follows_the_rule(case):
    f, x, _ = case
    late = np.c_[x[:3, :2], [-0.1, 2.1, np.nan]]
    with pytest.raises(sn.OutsideError, match="3 of 3"):
        f(late)
    held = f.replace(outside="nearest")(late)
    np.testing.assert_array_equal(held[:2], f(np.c_[x[:2, :2], [0, 2]]))
    assert np.isnan(held[2]).all() and np.isnan(f.replace(outside="nan")(late)).all()


@pytest.mark.parametrize("outside", ["nan", "nearest"])
def test_the_file_is_the_map(case, outside, tmp_path):
    f, x, y = case
    f, inner = f.replace(outside=outside), f.sample_points(200) * [1, 1, 1.4] - [0, 0, 0.3]
    inner[:2, 1:] = np.diag([np.nan, np.nan]) + inner[:2, 1:]
    sn.export(f, tmp_path / "f.onnx")
    run = onnx_function(tmp_path / "f.onnx")
    np.testing.assert_allclose(run(x)[:, 1:], y, atol=1e-9, rtol=0)
    np.testing.assert_allclose(run(inner), f(inner), atol=1e-9, rtol=0)
    sn.export(f.gradient(), tmp_path / "g.onnx")
    np.testing.assert_allclose(onnx_function(tmp_path / "g.onnx")(inner), f.gradient()(inner), atol=1e-9, rtol=0)
    points = torch.from_numpy(f.sample_points(5)).requires_grad_()
    assert torch.autograd.gradcheck(sn.compile(f), points)


def test_the_file_grows_by_the_values_of_each_step(tmp_path):
    K, sizes = block("triangle", 30), []
    for count in (2, 5):
        sn.export(sn.field_map(series(K, TIMES[:count]), "u"), tmp_path / "f.onnx")
        sizes.append((tmp_path / "f.onnx").stat().st_size)
    assert 0 <= sizes[1] - sizes[0] - 3 * K.point_data["u"].nbytes < 1000


def test_nan_in_one_step_leaves_the_others_whole(tmp_path):
    K = sn.box([0, 0], [1, 1])
    f = sn.TimeMap(K, [0, 1, 2], np.array([1, np.nan, 3])[:, None] * np.ones(K.n_vertices))
    x = np.c_[np.full((4, 2), 0.3), [0, 0.5, 1, 2]]
    sn.export(f, tmp_path / "f.onnx")
    for function in (f, onnx_function(tmp_path / "f.onnx")):
        np.testing.assert_array_equal(function(x)[:, 0], [1, np.nan, np.nan, 3])


def test_steps_that_cannot_make_one_map_are_refused():
    K = block("triangle")
    with pytest.raises(sn.InputError, match="mesh of step 0 differs"):
        sn.field_map(sn.Series([0, 1], lambda i: K.with_points(K.points + i)), "u")
    with pytest.raises(sn.InputError, match="two steps have the time 1"):
        sn.field_map(series(K, [0, 1, 1]), "u")


def test_steps_are_kept_apart_from_the_caller_s_array_and_masked_values_are_gaps():
    K = sn.box([0], [1], 2)
    steps = np.ones((2, 3))
    f = sn.TimeMap(K, [0, 1], np.broadcast_to(steps, (2, 3)))  # a read-only view of an array that can change
    steps[:, 0] = -9999
    assert (f.values == 1).all() and np.shares_memory(f.values, f.replace(outside="nan").values)
    masked = np.ma.masked_equal(steps, -9999)
    np.testing.assert_array_equal(sn.TimeMap(K, [0, 1], masked)([[0.2, 0.5], [0.8, 0.5]]), [[np.nan], [1]])
    np.testing.assert_array_equal(sn.ElementMap(K, masked[0])([[0.2], [0.8]]), [[np.nan], [1]])


@pytest.mark.parametrize("times", [[0, np.inf], [np.nan, 1], [1, 1], [[0, 1]]])
def test_times_are_finite_and_increase(times):
    with pytest.raises(sn.InputError, match="finite, increasing"):
        sn.TimeMap(sn.box([0], [1], 2), times, np.ones((2, 3)))
