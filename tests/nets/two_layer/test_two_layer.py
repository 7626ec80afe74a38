import numpy as np
import pytest
import torch

import simplexnet as sn
from simplexnet.nets.export.runtime import onnx_function
from simplexnet.nets.graph.tracing import plain_operators


def run(f, x, **options):
    """The network's values, which its eager and its exported paths must agree on."""
    net, x = sn.compile(f, "two-layer", **options), torch.tensor(np.asarray(x, float))
    with plain_operators():
        traced = net(x)
    torch.testing.assert_close(net(x), traced, rtol=0, atol=0, equal_nan=True)
    return traced.numpy()


def places(K, count=600):
    """Points at vertices, on faces of every dimension and inside."""
    rng = np.random.default_rng(0)
    weights = rng.dirichlet(np.ones(K.dim + 1), count) * (rng.random((count, K.dim + 1)) < 0.6)
    weights[:, 0] += weights.sum(axis=1) == 0
    corners = K.points[K.cells[rng.integers(len(K.cells), size=count)]]
    shares = weights / weights.sum(axis=1, keepdims=True)
    return corners[:, 0] + np.einsum("ni,nid->nd", shares, corners - corners[:, :1])


def random_map(K, outside="nan"):
    return sn.PLMap(K, np.random.default_rng(1).normal(size=(K.n_vertices, 3)), outside)


def collapse():
    """A grid onto a coarser one: most cells go to an edge or a vertex that several cells share."""
    K, L = sn.box([0, 0], [1, 1], 6), sn.box([0, 0], [1, 1], 2)
    return sn.SimplicialMap(K, L, np.linalg.norm(K.points[:, None] - L.points, axis=2).argmin(axis=1))


def literal(net, x):
    """The output layer as the paper writes it, from the three matrices."""
    first, second, accepted = net.activations(x)
    passed = first != 0
    torch.testing.assert_close(first[passed], (x @ net.weight1.T + net.bias1)[passed])
    torch.testing.assert_close(second, first @ net.weight2.to_dense().T)
    gated = second.unflatten(1, (accepted.shape[1], -1)) * accepted[..., None]
    return gated.flatten(1) @ net.weight3.T / accepted.sum(dim=1, keepdim=True)


def test_the_printed_network_is_wrong_and_the_gates_mend_it():
    K = sn.Complex([[0, 1, 2], [0, 2, 3]], [[0, 0], [1, 0], [1, 1], [0, 1]])
    net, x = sn.compile(sn.SimplicialMap(K, K, range(4)), "two-layer"), torch.tensor([[0.7, 0.2]]).double()

    def printed_output(first):
        second = (net.weight2 @ first).reshape(2, 3)
        accepted = (second >= 0).all(dim=1)
        return (net.weight3 @ (second * accepted[:, None]).flatten() / accepted.sum()).tolist()

    assert printed_output(net.weight1 @ x[0] + net.bias1) == pytest.approx([1.4, 0.9])
    assert printed_output(net.activations(x).hidden1[0]) == pytest.approx([0.45, 0.2])
    assert net(x)[0].tolist() == pytest.approx([0.7, 0.2])


def onto_mixed():
    L = sn.Complex([[0, 1, 2], [2, 3]], [[0, 0], [1, 0], [1, 1], [3, 3]])
    return sn.SimplicialMap(sn.box(0, 1, 4), L, [0, 1, 2, 3, 3])


@pytest.mark.parametrize("make", [collapse, onto_mixed, lambda: random_map(sn.sphere(1))])
def test_the_three_matrices_give_the_map(make):
    f = make()
    net, x = sn.compile(f, "two-layer"), torch.tensor(places(f.domain))
    np.testing.assert_allclose(literal(net, x), f(x.numpy()), atol=1e-12, rtol=0)
    np.testing.assert_allclose(net(x), f(x.numpy()), atol=1e-12, rtol=0)
    assert net.layers()[1].parameters == net.weight2.to_dense().count_nonzero()


def test_widths_and_sparsity():
    net = sn.compile(collapse(), "two-layer")
    assert [layer.width for layer in net.layers()] == [72 * 3, 8 * 3, 2]
    assert (net.weight1.shape, net.weight2.shape, net.weight3.shape) == ((216, 2), (24, 216), (2, 24))
    assert net.weight2.is_sparse
    assert "hidden 1: width 216" in repr(net)
    with pytest.raises(sn.LimitError, match="max_parameters"):
        sn.compile(collapse(), "two-layer", max_parameters=100)


@pytest.mark.parametrize("outside", ["nan", "nearest", "extend"])
@pytest.mark.parametrize("make", [lambda: sn.disc(8), lambda: sn.ball(2), lambda: sn.torus((20, 9))])
def test_it_equals_the_map_inside_near_and_outside(make, outside):
    f, rng = random_map(K := make(), outside), np.random.default_rng(2)
    x = places(K)
    x = np.vstack([x + scale * rng.normal(size=x.shape) for scale in (0, 1e-6, 0.3)])
    x[-3:, 0] = np.nan, np.inf, 50
    np.testing.assert_allclose(run(f, x), f(x), atol=1e-9, rtol=1e-9)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1, 5e6), (1e9, 0)])
def test_scale_and_offset_do_not_matter(scale, shift):
    K = sn.disc(3)
    f = random_map(K.with_points(K.points * scale + shift))
    x = places(f.domain)
    np.testing.assert_allclose(run(f, x), f(x), atol=1e-7 if shift else 1e-12, rtol=0)


def test_slivers_and_flat_cells():
    turn = np.array([[0.6, 0.8], [-0.8, 0.6]])
    points = np.array([[0, 0], [1, 0], [0.4, 1e-11], [0.5, 1], [2, 0]]) @ turn + 3
    K = sn.Complex([[0, 1, 4], [0, 1, 2], [0, 2, 3], [2, 1, 3]], points)
    x = places(sn.Complex(K.cells[1:], points))
    np.testing.assert_allclose(run(sn.PLMap(K, points), x), x, atol=1e-13, rtol=0)
    assert np.isnan(run(sn.PLMap(K, points), [points[4]])).all()


def test_at_a_crack_it_gives_one_side_and_never_a_blend():
    K = sn.Complex([[0, 1, 2], [3, 4, 5]], [[0, 0], [1, 0], [1, 1], [0, 0], [1, 1], [0, 1]])
    along = np.linspace(0.1, 0.9, 50)
    x = np.vstack([np.column_stack([along, along + gap]) for gap in (0, -1e-9, 1e-9)])
    on, below, above = run(sn.PLMap(K, [0, 0, 0, 1, 1, 1]), x).reshape(3, -1)
    assert set(on) <= {0, 1}
    assert (set(below), set(above)) == ({0}, {1})


def test_gradients_are_a_cell_s_own_on_faces_too():
    K, matrix = sn.disc(2), np.array([[2.0, 1.0], [-1.0, 3.0]])
    x = torch.tensor(places(K), requires_grad=True)
    sn.compile(sn.PLMap(K, K.points @ matrix), "two-layer")(x)[:, 0].sum().backward()
    np.testing.assert_allclose(x.grad, np.tile(matrix[:, 0], (len(x), 1)), atol=1e-12, rtol=0)


def test_float32():
    f = random_map(sn.sphere(3))
    x = places(f.domain)
    np.testing.assert_allclose(run(f, x, dtype=torch.float32), f(x), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("suffix", "outside"), [(".onnx", "nan"), (".onnx", "extend"), (".pt", "nan"), (".pt2", "nan")]
)
def test_exported_files_equal_the_map(suffix, outside, tmp_path):
    f, path = random_map(sn.torus((20, 9)), outside), tmp_path / f"net{suffix}"
    sn.export(sn.compile(f, "two-layer"), path)
    x = np.vstack([places(f.domain), [[0.1, 0.2, 0.3], [np.nan, 0, 0]]])
    if suffix == ".onnx":
        y = onnx_function(path)(x)
    else:
        y = (torch.jit.load(path) if suffix == ".pt" else torch.export.load(path).module())(torch.tensor(x))
    np.testing.assert_allclose(y, f(x), atol=1e-10, rtol=0)


@pytest.mark.parametrize("name", ["bunny.mesh", "degtri_nullface.off", "beetle.obj"])
def test_real_meshes(shared, name):
    K = sn.load(shared / "meshes" / name)
    f = sn.PLMap(K, np.sin(3 * K.points / np.ptp(K.points)), "nan")
    x = places(K, 150)
    np.testing.assert_allclose(sn.compile(f, "two-layer")(torch.tensor(x)), f(x), atol=1e-10, rtol=0)


def test_cells_with_no_normals_export_as_a_program(tmp_path):
    K = sn.box([0], [1], 3)
    sn.export(sn.compile(sn.PLMap(K, 2 * K.points), "two-layer"), tmp_path / "net.pt2")
    assert torch.export.load(tmp_path / "net.pt2").module()(torch.tensor([[0.25]]).double()).item() == pytest.approx(
        0.5
    )
