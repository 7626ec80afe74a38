import json
import pickle

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from scipy.spatial import Delaunay

import simplexnet as sn
from simplexnet.nets.graph.tracing import plain_operators


def on_faces(K, count=1500):
    """Points inside cells, on their faces of every dimension and at their vertices."""
    rng = np.random.default_rng(0)
    corners = K.points[K.cells[rng.integers(len(K.cells), size=count)]]
    weights = rng.dirichlet(np.ones(K.dim + 1), count)
    weights *= (rng.random(weights.shape) < 0.6) | (weights == weights.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    return corners[:, 0] + np.einsum("ni,nid->nd", weights, corners - corners[:, :1])


def rough(K, outputs=2):
    return sn.PLMap(K, np.random.default_rng(1).normal(size=(len(K.points), outputs)))


def error(f, x, net=None):
    net = net or sn.compile(f, "relu", max_dense_weights=0)
    return np.abs(net(torch.from_numpy(x)).numpy() - f(x)).max() / np.ptp(f.values)


@pytest.mark.parametrize(("dim", "vertices"), [(1, 30), (2, 300), (3, 50), (4, 14)])
@pytest.mark.parametrize("kept", [1.0, 0.6])
def test_exact_on_random_meshes_with_and_without_holes(dim, vertices, kept):
    rng = np.random.default_rng(dim)
    points = rng.random((vertices, dim))
    order = np.argsort(points[:, 0])
    cells = Delaunay(points).simplices if dim > 1 else np.c_[order[:-1], order[1:]]
    K = sn.Complex(cells[rng.random(len(cells)) < kept], points)
    assert error(rough(K), on_faces(K)) < 1e-11


@pytest.mark.parametrize(("name", "count"), [("woody.obj", 3000), ("alligator.obj", 1500), ("bunny.mesh", 200)])
def test_exact_on_real_meshes(shared, name, count):
    K = sn.load(shared / "meshes" / name)
    assert error(rough(K, K.dim), on_faces(K, count)) < 1e-10


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (100, 5e6)])
def test_exact_at_any_scale_and_offset(scale, shift):
    K = sn.disc(4)
    K = K.with_points(K.points * scale + shift)
    assert error(rough(K), on_faces(K)) < 1e-9


@pytest.mark.parametrize("width", [1e-2, 1e-5])
def test_the_banks_of_a_narrow_slit_keep_their_own_values(width):
    points = [[0, 0], [1, width], [0, 1], [-1, 0], [0, -1], [0.9, -width]]
    K = sn.Complex([[0, 1, 2], [0, 2, 3], [0, 3, 4], [0, 4, 5]], points)
    assert error(sn.PLMap(K, [0, 1, 0, 0, 0, -1]), on_faces(K)) < 1e-13


def test_exact_on_a_mesh_graded_to_a_singularity():
    x = np.r_[0, np.logspace(-12, 0, 60)]
    K = sn.Complex(np.c_[np.arange(60), np.arange(1, 61)], x)
    assert error(sn.PLMap(K, np.sqrt(x)), on_faces(K)) < 1e-12


def test_a_sliver_that_rounding_made_is_left_out():
    K = sn.Complex([[0, 1, 2], [0, 2, 3], [2, 1, 3]], [[0, 0], [2, 0], [1, 1e-14], [1, 1]])
    solid = sn.Complex(K.cells[1:], K.points)
    values = [0, 1, 5, 2]
    assert error(sn.PLMap(solid, values), on_faces(solid), sn.compile(sn.PLMap(K, values), "relu")) < 1e-12


def test_unwelded_vertices_and_t_junctions_pass_if_their_values_agree():
    K = sn.disc(2)
    corners = K.cells.ravel()
    soup = sn.Complex(np.arange(len(corners)).reshape(-1, 3), K.points[corners])
    assert error(sn.PLMap(soup, rough(K).values[corners]), on_faces(K)) < 1e-12
    T = sn.Complex([[0, 1, 2], [0, 3, 4], [3, 1, 4]], [[0, 0], [2, 0], [1, 1], [1, 0], [1, -1]])
    assert error(sn.PLMap(T, [0, 2, 7, 1, 5]), on_faces(T)) < 1e-12
    with pytest.raises(sn.InputError, match=r"cells 0 and [12] differ by 0.5 at \(1, "):
        sn.compile(sn.PLMap(T, [0, 2, 7, 1.5, 5]), "relu")


def test_cells_that_overlap_and_agree():
    points = np.array([[0, 0], [2, 0], [0, 2], [0.5, 0.5], [3, 0.5], [0.5, 3], [3, 3]])
    K = sn.Complex([[0, 1, 2], [3, 4, 5], [4, 5, 6]], points)
    assert error(sn.PLMap(K, points @ [1, 2] - 20 * (np.arange(7) == 6)), on_faces(K)) < 1e-12


def test_refusals_name_their_cause():
    with pytest.raises(sn.InputError, match="fill their space"):
        sn.compile(rough(sn.sphere(1)), "relu")
    step = sn.PLMap(sn.Complex([[0, 1], [1, 2], [2, 3]], [0, 1, 1 + 1e-9, 2]), [0, 0, 1, 1])
    with pytest.raises(sn.InputError, match="jumps in cell 1"):
        sn.compile(step, "relu")


def test_a_constant_on_one_cell():
    net = sn.compile(sn.PLMap(sn.Complex([[0, 1, 2]], [[0, 0], [1, 0], [0, 1]]), [3, 3, 3]), "relu")
    assert net(torch.tensor([[0.2, 0.2], [9, 9]])).tolist() == [[3], [3]]


def test_weights_grow_linearly_and_the_layers_are_the_network():
    for resolution in (30, 6):
        f = rough(sn.box([0, 0], [1, 1], resolution))
        net = sn.compile(f, "relu")
        assert sum(layer.weight.nnz for layer in net.affine) <= 25 * len(f.domain.cells)
    x = on_faces(f.domain, 50)
    units = x
    for layer in net.affine:
        y = units @ layer.weight.T + layer.bias
        units = np.maximum(y, 0)
    np.testing.assert_allclose(y, f(x), atol=1e-12, rtol=0)
    np.testing.assert_allclose(net.sequential()(torch.from_numpy(x)).detach(), f(x), atol=1e-12, rtol=0)
    assert {type(module) for module in net.sequential()} == {torch.nn.Linear, torch.nn.ReLU}
    assert "pieces: width 144" in repr(net)
    assert error(f, x, pickle.loads(pickle.dumps(net))) < 1e-12


def test_outside_it_stays_within_the_values_and_ends_at_the_least():
    f = rough(sn.disc(3))
    net = sn.compile(f, "relu")
    y = net(torch.from_numpy(np.random.default_rng(0).uniform(-1.2, 1.2, (3000, 2)))).numpy()
    assert (y >= f.values.min(axis=0) - 1e-12).all()
    assert (y <= f.values.max(axis=0) + 1e-12).all()
    np.testing.assert_allclose(net(torch.tensor([[9.0, 9.0]]))[0], f.values.min(axis=0), rtol=1e-6)


def test_gradients_are_the_jacobian():
    f = rough(sn.disc(3), 1)
    x = torch.tensor([[0.11, 0.23], [-0.41, 0.37]], dtype=torch.float64, requires_grad=True)
    sn.compile(f, "relu")(x).sum().backward()
    np.testing.assert_allclose(x.grad, f.jacobian(x.detach().numpy())[:, 0], atol=1e-9, rtol=0)


def test_float32_also_by_conversion():
    f = rough(sn.disc(5))
    x = on_faces(f.domain).astype(np.float32)
    for net in (sn.compile(f, "relu", torch.float32), sn.compile(f, "relu").float()):
        assert error(f, x, net) < 1e-5
    assert error(f, on_faces(f.domain), net.double()) < 1e-12


@pytest.mark.parametrize("dense", [True, False])
def test_onnx_is_gemm_and_relu_up_to_the_limit(tmp_path, dense):
    K = sn.disc(2)
    f = rough(K.with_points(100 * K.points + 5e6))
    net = sn.compile(f, "relu", **({} if dense else {"max_dense_weights": 100}))
    sn.export(net, tmp_path / "net.onnx")
    model, x = onnx.load(tmp_path / "net.onnx"), on_faces(f.domain)
    assert ({node.op_type for node in model.graph.node} == {"Gemm", "Relu"}) == dense
    facts = json.loads(model.metadata_props[0].value)
    assert facts["outside"].startswith("never NaN")
    assert facts["operators"].startswith("Gemm" if dense else "Gather")
    (y,) = onnxruntime.InferenceSession(tmp_path / "net.onnx").run(None, {"x": x})
    np.testing.assert_allclose(y, f(x), atol=1e-9 * np.ptp(f.values), rtol=0)
    with plain_operators():
        assert error(f, x, net) < 1e-9


@pytest.mark.parametrize("limit", [100, 10**6])
def test_torch_formats(tmp_path, limit):
    f = rough(sn.box([0, 0], [1, 1]))
    net, x = sn.compile(f, "relu", max_dense_weights=limit), on_faces(f.domain, 20)
    sn.export(net, tmp_path / "net.pt")
    sn.export(net, tmp_path / "net.pt2")
    assert error(f, x, torch.jit.load(tmp_path / "net.pt")) < 1e-12
    assert error(f, x, torch.export.load(tmp_path / "net.pt2").module()) < 1e-12


def test_dense_modules_are_refused_past_the_limit():
    with pytest.raises(sn.LimitError, match="max_dense_weights"):
        sn.compile(rough(sn.disc(2)), "relu", max_dense_weights=100).sequential()
