"""Every network gives on a GPU what it gives on the CPU."""

import copy

import numpy as np
import pytest
import torch

import simplexnet as sn
from simplexnet.nets.export.runtime import onnx_function
from tests.maps.results import block
from tests.nets.samples import awkward_points, graded, wavy

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


DOMAINS = {
    "interval": lambda: sn.box([0], [1], 9),
    "plane": lambda: graded(2, 200),
    "surface": sn.torus,
    "volume": lambda: graded(3, 200),
}


def assert_same(on_gpu, on_cpu, atol=1e-10):
    assert on_gpu.is_cuda
    torch.testing.assert_close(on_gpu.cpu(), on_cpu, atol=atol, rtol=0, equal_nan=True)


@pytest.mark.parametrize("form", ["routed", "two-layer"])
@pytest.mark.parametrize("outside", ["nan", "nearest", "extend"])
@pytest.mark.parametrize("domain", DOMAINS)
def test_a_compiled_map(domain, outside, form):
    net = sn.compile(wavy(DOMAINS[domain](), outside), form)
    x = torch.tensor(awkward_points(net))
    expected = net(x)
    net.cuda()
    for count in (len(x), 0, 1, 4):
        assert_same(net(x[:count].cuda()), expected[:count])


@pytest.mark.parametrize("domain", ["plane", "surface", "volume"])
def test_a_graph_of_fixed_shape_can_be_captured(domain):
    net = sn.compile(wavy(DOMAINS[domain]()))
    points = torch.tensor(awkward_points(net))
    expected, x, graph = net(points), torch.zeros_like(points).cuda(), torch.cuda.CUDAGraph()
    net.cuda()(x)
    with torch.cuda.graph(graph):
        y = net(x)
    x.copy_(points)
    graph.replay()
    assert_same(y, expected)


def cube_map(times=None):
    K = graded(3, 200)
    return sn.TimeMap(K, times, [np.sin(t + K.points) for t in times]) if times else wavy(K)


KINDS = {
    "curved": lambda: sn.field_map(block("tetra10", 3), "u"),
    "hexahedra": lambda: sn.field_map(block("hexahedron", 3), "u"),
    "cubic": lambda: sn.approximate("sin(3*x*y)", sn.box([0, 0], [1, 1]), 1e-5, degree=3),
    "time": lambda: cube_map([0, 1, 3]),
    "gradient": lambda: cube_map().gradient(),
    "grid": lambda: sn.grid_map([np.arange(5.0) ** 2] * 3, np.random.default_rng(0).random((5, 5, 5, 2))),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_other_kinds_of_map(kind, tmp_path):
    net = sn.compile(f := KINDS[kind]())
    points = f.sample_points(500)
    x, expected = torch.tensor(points).cuda(), torch.tensor(f(points))
    sn.export(net, tmp_path / "net.pt")
    for run in (net.cuda(), torch.jit.load(tmp_path / "net.pt", "cuda")):
        assert_same(run(x), expected, atol=1e-9)


@pytest.mark.parametrize("domain", ["interval", "plane", "volume"])
def test_the_relu_form(domain):
    f = wavy(DOMAINS[domain]())
    net = sn.compile(f, "relu").cuda()
    x = np.vstack([net.sample_points(400), f.domain.points])
    assert_same(net(torch.tensor(x).cuda()), torch.tensor(f(x)), atol=1e-9)


@pytest.mark.parametrize("form", ["routed", "two-layer", "relu"])
@pytest.mark.parametrize("mixed", [False, True])
def test_float32_stays_within_its_reported_rounding(form, mixed):
    K = sn.box([0] * 3, [1] * 3, 4)
    f = sn.PLMap(K, np.sin(3 * K.points))
    net = sn.compile(f, form).to("cuda", torch.float32)
    x = np.vstack([net.sample_points(3000), K.points])
    with torch.autocast("cuda", enabled=mixed):
        y = net(torch.tensor(x, dtype=torch.float32).cuda())
    assert np.linalg.norm(y.cpu().numpy() - f(x), axis=1).max() <= net.rounding_error() < 1e-3


@pytest.mark.parametrize(("domain", "outside"), [("plane", "nearest"), ("surface", "extend"), ("volume", "nan")])
def test_gradients_and_trained_values(domain, outside):
    net = sn.compile(wavy(DOMAINS[domain](), outside), trainable=True)
    points, found = net.sample_points(300) * 1.01, []
    for device in ("cpu", "cuda"):
        x = torch.tensor(points, device=device, requires_grad=True)
        y = net.to(device)(x)
        found.append(torch.autograd.grad(y[y.isfinite()].sin().sum(), (x, net.values)))
    for on_cpu, on_gpu in zip(*found, strict=True):
        assert_same(on_gpu, on_cpu, atol=1e-8)
    net.values.detach().mul_(2)
    np.testing.assert_array_equal(net.to_map().values, 2 * net.map.values)


@pytest.mark.parametrize("architecture", ["hnn", "mlp"])
@pytest.mark.parametrize("channels", [1, 8])
def test_the_hnn_unit(channels, architecture):
    K, other = (sn.tmfg(sn.dependence(np.random.default_rng(seed).normal(size=(50, 20)))) for seed in (0, 1))
    net, x = sn.HNN(K, 3, channels, architecture=architecture).double(), torch.randn(700, 20, dtype=torch.float64)
    moved = copy.deepcopy(net).cuda()
    assert_same(moved(x.cuda()), net(x))
    net(x).square().sum().backward()
    moved(x.cuda()).square().sum().backward()
    for on_gpu, on_cpu in zip(moved.parameters(), net.parameters(), strict=True):
        assert_same(on_gpu.grad, on_cpu.grad)
    rewired = [unit.rewired(other, torch.Generator().manual_seed(0)) for unit in (moved, net)]
    assert_same(rewired[0](x.cuda()), rewired[1](x))


@pytest.mark.parametrize("first", [0, 1, 300])
@pytest.mark.parametrize(("domain", "outside"), [("plane", "nan"), ("surface", "nearest"), ("volume", "extend")])
def test_torchscript_answers_whatever_batch_came_first(tmp_path, domain, outside, first):
    net = sn.compile(wavy(DOMAINS[domain](), outside))
    sn.export(net, tmp_path / "net.pt")
    run, inside = torch.jit.load(tmp_path / "net.pt", "cuda"), torch.tensor(net.sample_points(300))
    for x in (inside[:first], inside, torch.tensor(awkward_points(net))):
        for _ in range(3):
            assert_same(run(x.cuda()), net(x))


def table_model():
    X = np.random.default_rng(0).normal(size=(200, 5))
    labels = np.where(X[:, 0] * X[:, 1] > 0, "a", "b")
    return sn.HNNClassifier(n_members=2, max_epochs=2).fit(X, labels).to_module()


def forecaster(preset):
    series = np.random.default_rng(0).normal(size=(300, 5)).cumsum(axis=0)
    return sn.HNNForecaster([1, 3], 8, preset=preset, max_epochs=1).fit(series).to_module()


MODULES = {
    "routed": lambda: sn.compile(wavy(DOMAINS["surface"](), "extend")),
    "two-layer": lambda: sn.compile(wavy(DOMAINS["plane"](), "nearest"), "two-layer"),
    "relu": lambda: sn.compile(wavy(DOMAINS["plane"]()), "relu"),
    "unit": lambda: sn.HNN(sn.torus(4), 2, 4).double(),
    "classifier": table_model,
    "forecaster": lambda: forecaster("default"),
    "paper's forecaster": lambda: forecaster("paper"),
}


@pytest.mark.parametrize("name", MODULES)
def test_a_module_on_the_gpu_exports_files_that_run_anywhere(tmp_path, name):
    net = MODULES[name]().requires_grad_(False)
    (x,) = net.example_inputs()
    expected, atol = net(x), 1e-2 if "forecaster" in name else 1e-9  # cuDNN rounds an LSTM's products to 10 bits.
    assert_same(net.cuda()(x.cuda()), expected, atol)
    for suffix in (".onnx", ".pt", ".pt2"):
        sn.export(net, tmp_path / f"net{suffix}")
    assert all(buffer.is_cuda for buffer in net.buffers())
    np.testing.assert_allclose(onnx_function(tmp_path / "net.onnx")(x.numpy()), expected, atol=atol, rtol=0)

    from torch.export.passes import move_to_device_pass

    program = move_to_device_pass(torch.export.load(tmp_path / "net.pt2"), "cuda").module()
    for run in (program, torch.jit.load(tmp_path / "net.pt", "cuda"), torch.jit.load(tmp_path / "net.pt").cuda()):
        for _ in range(4):  # TorchScript optimises after its first runs.
            assert_same(run(x.cuda()), expected, atol)
