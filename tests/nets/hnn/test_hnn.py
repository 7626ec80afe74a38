import copy
import pickle

import numpy as np
import pytest
import torch

import simplexnet as sn
from simplexnet.nets.export.runtime import onnx_function
from simplexnet.nets.hnn.architectures import ARCHITECTURES


def random_tmfg(n, seed=0):
    return sn.tmfg(sn.dependence(np.random.default_rng(seed).normal(size=(30, n))))


PAPER = sn.Complex([(0, 3), (1, 3, 5), (2, 3, 5), (3, 4, 5, 6)])
COMPLEXES = {
    "tmfg": random_tmfg(9),
    "paper": PAPER,
    "graph with an unused vertex": sn.Complex([(0, 1), (1, 4), (4, 3), (3, 0)]),
    "mesh": sn.Complex([(0, 1, 2), (2, 1, 3)], [(0, 0), (1, 0), (0, 1), (1, 1)]),
    "points": sn.Complex([(0,), (1,)]),
}


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def unit(K, *args, **options):
    return sn.HNN(K, *args, generator=seeded(), **options).double()


def rows(*shape):
    return torch.randn(shape, generator=seeded(1), dtype=torch.float64, requires_grad=True)


def masked_dense(net, x):
    """The definition: full matrices that are zero wherever a neuron is not a face of the one above."""
    K, C = net.complex, net.channels
    below = [(v,) for v in range(K.n_vertices)]
    levels, links, biases = [x.reshape(len(x), -1)], iter(net.layers.weight), iter(net.layers.bias)
    for dim in range(1, K.dim + 1):
        above = list(map(tuple, K.simplices(dim).tolist()))
        matrix = torch.zeros(len(above), C, len(below), C, dtype=x.dtype)
        for i, simplex in enumerate(above):
            faces = [j for j, face in enumerate(below) if set(face) < set(simplex)]
            for j in reversed(faces):
                matrix[i, :, j] = next(links)
        bias = torch.cat([next(biases) for _ in above])
        levels.append(torch.relu(levels[-1] @ matrix.reshape(len(above) * C, -1).T + bias))
        below = above
    readout = net.readout.transpose(1, 2).flatten(0, 1)
    if net.readout_units:
        parts = readout.split([level.shape[1] for level in levels])
        units = torch.cat([level @ part for level, part in zip(levels, parts, strict=True)], dim=1)
        return torch.relu(units + net.readout_bias.T) @ net.head.T + net.head_bias
    return torch.cat(levels if net.architecture == "hnn" else levels[-1:], 1) @ readout + net.readout_bias.T


@pytest.mark.parametrize("name", COMPLEXES)
@pytest.mark.parametrize(
    ("channels", "batch", "options"),
    [
        (1, 5, {}),
        (1, 64, {"readout_units": 1}),
        (3, 33, {"architecture": "mlp-hnn"}),
        (8, 500, {"readout_units": 2}),
    ],
)
def test_outputs_and_gradients_match_a_dense_masked_network(name, channels, batch, options):
    K = COMPLEXES[name]
    net = unit(K, 2, channels, in_channels=channels, **options)
    x = rows(batch, K.n_vertices, channels).squeeze(2)
    results = []
    for y in (net(x), masked_dense(net, x)):
        results.append([y, *torch.autograd.grad(y.sin().sum(), [x, *net.parameters()], materialize_grads=True)])
    torch.testing.assert_close(*results, rtol=1e-10, atol=1e-10)


def test_the_papers_example_has_one_neuron_a_simplex():
    net = sn.HNN(PAPER)
    assert net.widths == [7, 11, 6, 1]
    assert net.layers.weight.numel() == 11 * 2 + 6 * 3 + 4
    assert net.readout.numel() == 7 + 11 + 6 + 1


def test_size_is_linear_in_the_simplices():
    strip = sn.Complex(np.arange(4997)[:, None] + np.arange(4))
    net = sn.HNN(strip, generator=seeded())
    net(torch.ones(4, 5000)).sum().backward()
    held = [*net.parameters(), *net.buffers(), *(p.grad for p in net.parameters())]
    assert sum(tensor.numel() for tensor in held) < 12 * sum(strip.f_vector)
    with pytest.raises(sn.LimitError, match="max_parameters"):
        sn.HNN(strip, channels=2, architecture="mlp")


def test_higher_derivatives_and_function_transforms():
    net, x = unit(PAPER, 7), rows(2, 7)
    assert torch.autograd.gradgradcheck(lambda x: net(net(x).tanh()).sin(), [x])
    jacobian = torch.autograd.functional.jacobian(net, x[0])
    torch.testing.assert_close(torch.autograd.functional.jacobian(net, x[0], vectorize=True), jacobian)
    torch.testing.assert_close(torch.func.vmap(torch.func.jacfwd(net))(x)[0], jacobian)
    loss, parameters = net(net(x)).sum(), list(net.parameters())
    torch.testing.assert_close(
        torch.autograd.grad(loss, parameters, create_graph=True), torch.autograd.grad(loss, parameters)
    )


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_learns_as_a_block_of_another_network(architecture):
    block = unit(PAPER, 3, 8, architecture=architecture)
    x = rows(256, 7).detach()
    y = (x[:, 3] + x[:, 5]).abs()
    model = torch.nn.Sequential(block, torch.nn.AdaptiveAvgPool1d(1), torch.nn.Flatten(0))
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(250):
        optimiser.zero_grad()
        (loss := (model(x) - y).square().mean()).backward()
        optimiser.step()
    assert loss < 0.1 * y.var()


def test_takes_any_leading_shape_and_keeps_nan_to_its_row():
    net, x = unit(PAPER, 2, 4), rows(3, 5, 7).detach()
    torch.testing.assert_close(net(x)[1, 2], net(x[1, 2]))
    assert net(x[0, :0]).shape == (0, 2)
    x[0, 0, 4] = torch.nan
    assert net(x).isnan().any(dim=2).nonzero().tolist() == [[0, 0]]
    with pytest.raises(sn.InputError, match=r"end in \(7,\)"):
        net(torch.zeros(7, 14))


def test_copies_and_other_precisions_agree():
    net, x = unit(PAPER, 2, 4), rows(5, 7)
    torch.testing.assert_close(pickle.loads(pickle.dumps(net))(x), net(x))
    for dtype, tolerance in [(torch.float32, 1e-5), (torch.bfloat16, 0.05)]:
        torch.testing.assert_close(copy.deepcopy(net).to(dtype)(x.to(dtype)).double(), net(x), atol=tolerance, rtol=0)


@pytest.mark.parametrize("options", [{}, {"readout_units": 2}, {"architecture": "mlp-hnn"}])
def test_rewiring_keeps_the_simplices_that_remain(options):
    small = sn.Complex([(2, 3, 5, 6), (3, 4, 5, 6)])
    large = sn.Complex([(0, 2, 3, 5), (2, 3, 5, 6), (3, 4, 5, 6), (1, 3, 4, 5)])
    net, x = unit(small, 2, 4, **options), rows(9, 7)
    grown = net.rewired(large, seeded(5))
    assert grown.widths == [7, 15, 13, 4]
    torch.testing.assert_close(grown(x), net(x))
    torch.testing.assert_close(grown.rewired(small, seeded(6)).state_dict(), net.state_dict())


@pytest.mark.parametrize(("architecture", "suffix"), [("hnn", ".onnx"), ("mlp-res", ".onnx"), ("hnn", ".pt")])
def test_exports(architecture, suffix, tmp_path):
    net, x, path = unit(PAPER, 2, 4, architecture=architecture), rows(40, 7).detach(), tmp_path / f"unit{suffix}"
    sn.export(net, path)
    found = onnx_function(path)(x.numpy()) if suffix == ".onnx" else torch.jit.load(path)(x).detach()
    np.testing.assert_allclose(found, net(x).detach(), atol=1e-12, rtol=0)


def test_max_dim_gives_the_unit_of_the_skeleton():
    K = sn.mfcf(sn.dependence(np.random.default_rng(0).normal(size=(30, 12))), 7)
    net, x = unit(K, max_dim=2), rows(5, 12)
    assert net.widths == list(K.f_vector[:3]) and net.rewired(K).widths == net.widths
    torch.testing.assert_close(net(x), unit(sn.skeleton(K, 2))(x))


@pytest.mark.parametrize("K", [*COMPLEXES.values(), sn.mfcf(np.ones((9, 9)), 6)])
def test_the_limit_on_weights_is_exact(K):
    net = unit(K, 1, 3)
    count = net.layers.weight.numel() + net.readout.numel()
    unit(K, 1, 3, max_parameters=count)
    with pytest.raises(sn.LimitError, match="max_parameters"):
        unit(K, 1, 3, max_parameters=count - 1)


def test_large_cliques_are_refused_before_their_faces_are_listed(monkeypatch):
    K = sn.mfcf(np.ones((400, 400)), 22)
    monkeypatch.setattr(sn.Complex, "faces", None)
    with pytest.raises(sn.LimitError, match="lower max_dim"):
        sn.HNN(K)
