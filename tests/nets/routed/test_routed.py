import pickle

import numpy as np
import pytest
import torch

import simplexnet as sn
from simplexnet.nets.graph.tracing import plain_operators
from tests.nets.samples import awkward_points, graded, wavy

DOMAINS = {
    "interval": lambda: sn.box([0], [1], 9),
    "curve": lambda: sn.Complex(
        np.c_[:99, 1:100], np.exp(np.linspace(0, 20, 100) * (1j + 0.05)).view(float).reshape(-1, 2)
    ),
    "plane": lambda: graded(2, 600),
    "surface": sn.torus,
    "volume": lambda: graded(3, 600),
    "4d": lambda: sn.box([0] * 4, [1] * 4, 2),
}


@pytest.fixture(params=["kernels", "operators"])
def either_path(request):
    if request.param == "kernels":
        yield
    else:
        with plain_operators():
            yield


@pytest.mark.parametrize("outside", ["nan", "nearest", "extend"])
@pytest.mark.parametrize("domain", DOMAINS)
def test_equals_the_map(domain, outside, either_path):
    f = wavy(DOMAINS[domain](), outside)
    net = sn.compile(f)
    x = awkward_points(net)
    expected = np.where(f.locator.closest(x).distance[:, None] <= net.reach, f(x), np.nan)
    assert 0 < np.isnan(expected[:, 0]).sum() < len(x) / 2
    np.testing.assert_allclose(net(torch.tensor(x)), expected, atol=1e-11, rtol=0)


@pytest.mark.parametrize(("domain", "outside"), [("plane", "nearest"), ("surface", "extend"), ("volume", "extend")])
def test_is_differentiable_in_its_input(domain, outside, either_path):
    f = wavy(DOMAINS[domain](), outside)
    net = sn.compile(f, reach=1)
    x = torch.tensor(net.sample_points(40) + np.random.default_rng(0).normal(0, 0.2, (40, net.in_features)))
    x[0] = 100
    x.requires_grad_()
    net(x)[1:, 0].sum().backward()
    np.testing.assert_allclose(x.grad[1:], f.jacobian(x.detach()[1:])[:, 0], atol=1e-9, rtol=0)
    assert not x.grad[0].any()


def test_a_point_cloud_gives_its_nearest_value(either_path):
    f = sn.PLMap(sn.Complex([[0], [1]], [[0, 0], [1, 1]]), [1, 2], "nearest")
    assert sn.compile(f)(torch.tensor([[0.05, 0.05], [1, 1]])).tolist() == [[1], [2]]


def test_works_under_torch_func():
    f = wavy(DOMAINS["plane"]())
    net = sn.compile(f)
    x = torch.tensor(net.sample_points(5))
    for derivative in (torch.func.jacrev, torch.func.jacfwd):
        np.testing.assert_allclose(torch.vmap(derivative(net))(x), f.jacobian(x), atol=1e-10, rtol=0)


def test_batch_shapes_dtypes_and_devices():
    net = pickle.loads(pickle.dumps(sn.compile(wavy(sn.box([0, 0], [1, 1], 3)))))
    for shape in [(2,), (0, 2), (3, 4, 2), (3, 0, 2)]:
        for dtype in (torch.float32, torch.float64):
            y = net(torch.rand(shape, dtype=dtype))
            assert (y.shape, y.dtype) == (shape, dtype) and y.isfinite().all()
    with pytest.raises(sn.InputError, match=r"\(\.\.\., 2\)"):
        net(torch.zeros(4, 5))
    net.to("meta")
    tensors = [value for part in net.modules() for value in (*vars(part).values(), *part.buffers())]
    assert all(tensor.is_meta for tensor in tensors if isinstance(tensor, torch.Tensor))


@pytest.mark.parametrize("domain", ["plane", "surface", "volume"])
def test_float32_stays_within_its_reported_rounding(domain, either_path):
    f = wavy(DOMAINS[domain]())
    for net in (sn.compile(f, dtype=torch.float32), sn.compile(f).float()):
        x = np.vstack([net.sample_points(3000)[::-1], f.domain.points])
        error = np.linalg.norm(net(torch.tensor(x, dtype=torch.float32)).numpy() - f(x), axis=1).max()
        assert error <= net.metadata()["rounding_error"] < 1e-3


def test_float32_is_refused_far_from_the_origin_unless_one_is_recorded():
    K = sn.box([5e6, 5e6], [5e6 + 1, 5e6 + 1], 4)
    f, x = sn.PLMap(K, K.points[:, ::-1]), np.array([[5e6 + 0.3, 5e6 + 0.6]])
    with pytest.raises(sn.InputError, match="origin=True"):
        sn.compile(f, dtype=torch.float32)
    with pytest.raises(sn.InputError, match="origin=True"):
        sn.compile(f).float()(torch.tensor(x))
    net = sn.compile(f, dtype=torch.float32, origin=True)
    facts = net.metadata()
    y = net(torch.tensor(x - facts["input_origin"]).float()).numpy() + np.array(facts["output_origin"])
    np.testing.assert_allclose(y, x[:, ::-1], atol=1e-6, rtol=0)


def test_trainable_values_pass_gradcheck(either_path):
    net = sn.compile(wavy(sn.box([0, 0], [1, 1], 2)), trainable=True)
    x = torch.tensor(net.sample_points(6))
    for points in (x, x.clone().requires_grad_()):
        assert torch.autograd.gradcheck(net, (points, net.values))
        assert torch.autograd.gradgradcheck(net, (points, net.values))


def test_the_frames_of_an_extension_follow_trained_values(either_path):
    net = sn.compile(wavy(sn.sphere(1), "extend"), trainable=True)
    x = torch.tensor(net.sample_points(6) * 1.1)
    with torch.no_grad():
        net.values.mul_(1.5).sin_()
        np.testing.assert_allclose(net(x), net.to_map()(x), atol=1e-13, rtol=0)
    assert torch.autograd.gradcheck(net, (x, net.values))


def test_training_gives_back_a_map_with_no_stale_claims():
    K = sn.box([0, 0], [1, 1], 2)
    net = sn.compile(sn.PLMap(K, K.points, notes={"formula": "x, y"}), trainable=True)
    x, optimiser = torch.tensor(net.sample_points(40_000)), torch.optim.LBFGS(net.parameters(), max_iter=60)

    def loss():
        optimiser.zero_grad()
        (value := (net(x) - 2 * x).square().sum()).backward()
        return value

    optimiser.step(loss)
    np.testing.assert_allclose(net.to_map().values, 2 * K.points, atol=1e-5, rtol=0)
    assert "formula" not in net.metadata()


def test_a_chain_compiles(either_path):
    K = sn.box([0, 0], [1, 1], 3)
    chain = wavy(K) @ sn.PLMap(K, K.points**2, "nan")
    x = np.random.default_rng(0).uniform(-0.1, 1, (100, 2))
    np.testing.assert_allclose(sn.compile(chain)(torch.tensor(x)), chain(x), atol=1e-13, rtol=0)


@pytest.mark.parametrize("form", ["routed", "two-layer", "relu"])
def test_mixed_precision_around_a_network_does_not_reach_it(form, either_path):
    K = sn.box([0, 0], [1, 1], 5)
    f = wavy(K)
    net = sn.compile(f, form, torch.float32)
    x = np.vstack([net.sample_points(500), K.points])
    with torch.autocast("cpu"):
        y = net(torch.tensor(x, dtype=torch.float32))
    np.testing.assert_allclose(y, f(x), atol=1e-4, rtol=0)


def test_points_that_are_not_finite_leave_no_nan_in_any_gradient(either_path):
    net = sn.compile(wavy(DOMAINS["surface"](), "extend"), trainable=True)
    x = torch.tensor(net.sample_points(8) * 1.02)
    x[:3, 1] = torch.tensor([np.nan, np.inf, -1e300], dtype=torch.float64)
    x.requires_grad_()
    net(x)[3:].sum().backward()
    expected = torch.autograd.grad(net(x[3:]).sum(), (x, net.values))
    torch.testing.assert_close((x.grad, net.values.grad), expected)
