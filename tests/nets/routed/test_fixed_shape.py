"""The graph that routes in a fixed number of steps, against the index on awkward meshes."""

import numpy as np
import onnx
import pytest
import torch
from scipy.spatial import Delaunay

import simplexnet as sn
from simplexnet.nets.export.runtime import onnx_function
from simplexnet.nets.graph.tracing import plain_operators
from tests.maps.test_claims import fan, solid_with_beam_and_shell
from tests.nets.samples import graded

CUBE = sn.box([0] * 3, [1] * 3, 3)


def turned(K):
    return K.with_points(K.points @ np.linalg.qr(np.random.default_rng(0).normal(size=(K.ambient_dim,) * 2))[0])


def shaken(K, step):
    return K.with_points(K.points + np.random.default_rng(0).normal(0, step, K.points.shape))


def holed(K):
    return sn.Complex(K.cells[np.random.default_rng(0).random(len(K.cells)) < 0.7], K.points)


def knife():
    K = sn.box([-1, 0], [1, 1], (6, 3))
    return K.with_points(np.c_[np.abs(K.points[:, 0]), K.points[:, 1], 0.02 * K.points[:, 0]])


def scattered(dim, count):
    points = np.random.default_rng(0).random((count, dim))
    return sn.Complex(Delaunay(points).simplices, points)


MESHES = {
    "graded": lambda: graded(2, 2000),
    "fan": lambda: fan(2000),
    "holed plane": lambda: holed(scattered(2, 200)),
    "holed solid": lambda: holed(scattered(3, 80)),
    "rounded grid": lambda: shaken(sn.box([0] * 3, [1] * 3, 5), 1e-10),
    "thin plate": lambda: turned(sn.box([0, 0, 0], [1, 1, 1e-4], 3)),
    "tiny": lambda: CUBE.with_points(CUBE.points * 1e-9),
    "creases": lambda: turned(sn.boundary(CUBE)),
    "knife edge": knife,
    "walls": lambda: sn.Complex(CUBE.simplices(2), CUBE.points),
    "truss": lambda: sn.Complex(CUBE.simplices(1), CUBE.points),
    "4d": lambda: sn.box([0] * 4, [1] * 4, 2),
    "5d": lambda: sn.box([0] * 5, [1] * 5, 1),
}


def on_and_near_faces(K, count, rng):
    corners = K.points[K.cells[rng.integers(len(K.cells), size=count)]]
    weights = rng.dirichlet(np.ones(K.dim + 1), count) * rng.choice([1, 1, 0, 0, 1e-6, 1e-9], (count, K.dim + 1))
    weights[np.arange(count), rng.integers(K.dim + 1, size=count)] += 0.1
    weights /= weights.sum(axis=1, keepdims=True)
    return corners[:, 0] + np.einsum("ni,nid->nd", weights, corners - corners[:, :1])


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32], ids=str)
@pytest.mark.parametrize("name", MESHES)
def test_exact_on_the_mesh_near_within_the_tolerance_and_nan_beyond(name, dtype, tmp_path):
    K, rng = MESHES[name](), np.random.default_rng(0)
    f = sn.PLMap(K, rng.normal(size=(K.n_vertices, 2)), "nan")
    net = sn.compile(f, dtype=dtype)
    sn.export(net, tmp_path / "net.onnx")
    operators = {node.op_type for node in onnx.load(tmp_path / "net.onnx").graph.node}
    assert not operators & {"NonZero", "If", "Loop", "ScatterElements"} and net.metadata()["routing"]["fixed_shape"]
    on = on_and_near_faces(K, 20_000, rng)
    way = rng.normal(size=on.shape) * rng.choice([0.2, 0.5, 3, 10, 1000], (len(on), 1)) * net.tolerance
    x = np.vstack([on, on + way]).astype(str(dtype).removeprefix("torch."))
    y, (cell, _, distance) = onnx_function(tmp_path / "net.onnx")(x), f.locator.closest(x)
    assert not np.isnan(y[distance <= net.tolerance]).any() and np.isnan(y[distance > 4 * net.tolerance]).all()
    steepest = np.zeros(K.n_vertices)
    np.maximum.at(steepest, K.cells, np.linalg.norm(f.gradients, 2, axis=(1, 2))[:, None])
    errors = np.linalg.norm(y - f.replace(outside="nearest")(x), axis=1)
    ratios = errors / steepest[K.cells[cell]].max(axis=1) / net.tolerance
    # Where the mesh branches or is pinched, a cell within the tolerance may answer that is not the closest.
    assert ratios[distance <= net.tolerance].max() < (1.01 if sn.is_manifold(K) else 3)
    assert dtype == torch.float32 or errors[: len(on)].max() < 1e-9


def test_a_mesh_far_away_keeps_the_digits_of_its_coordinates(tmp_path):
    K = scattered(2, 100)
    K = K.with_points(K.points + 5e6)
    f = sn.PLMap(K, np.random.default_rng(0).normal(size=K.n_vertices))
    sn.export(f, tmp_path / "net.onnx")
    x = np.vstack([K.points, f.sample_points(5000)])
    np.testing.assert_allclose(onnx_function(tmp_path / "net.onnx")(x), f(x), atol=1e-11, rtol=0)


def test_overlapping_cells_give_the_value_of_one_that_holds_the_point(tmp_path):
    rng = np.random.default_rng(0)
    corners = rng.random((40, 1, 2)) + 0.3 * rng.normal(size=(40, 3, 2))
    f = sn.PLMap(sn.Complex(np.arange(120).reshape(40, 3), corners.reshape(-1, 2)), np.repeat(np.arange(40), 3))
    sn.export(f, tmp_path / "net.onnx")
    x = f.sample_points(3000)
    held = corners[onnx_function(tmp_path / "net.onnx")(x)[:, 0].astype(int)]
    weights = np.linalg.solve((held[:, 1:] - held[:, :1]).mT, (x - held[:, 0])[..., None])[..., 0]
    assert weights.min() > -1e-9 and weights.sum(axis=1).max() < 1 + 1e-9


@pytest.mark.parametrize(
    ("K", "tolerance"), [(sn.Complex(np.c_[:9, 1:10], np.cumsum(np.eye(10), axis=0)), None), (CUBE, 0.3)]
)
def test_without_a_partition_the_graph_searches(K, tolerance, tmp_path):
    f = sn.PLMap(K, np.sin(K.points), "nan", tolerance=tolerance)
    sn.export(f, tmp_path / "net.onnx")
    x = f.sample_points(500)
    x[250:] += np.random.default_rng(0).normal(0, 0.2, x[250:].shape)
    np.testing.assert_allclose(onnx_function(tmp_path / "net.onnx")(x), f(x), atol=1e-12, rtol=0)
    assert not sn.read_metadata(tmp_path / "net.onnx")["routing"]["fixed_shape"]


@pytest.mark.parametrize("form", ["routed", "two-layer"])
@pytest.mark.parametrize("outside", ["nan", "extend"])
def test_free_beams_and_shells_are_in_the_networks(form, outside, tmp_path):
    K, rng = solid_with_beam_and_shell(), np.random.default_rng(0)
    f = sn.PLMap(K, rng.normal(size=(K.n_vertices, 3)), outside)
    x = np.vstack([f.sample_points(600), K.points, f.sample_points(100) + rng.normal(0, 0.05, (100, 3))])
    net = sn.compile(f, form)
    sn.export(net, tmp_path / "net.onnx")
    for y in (net(torch.tensor(x)), onnx_function(tmp_path / "net.onnx")(x)):
        np.testing.assert_allclose(y, f(x), atol=1e-12, rtol=0)
    with pytest.raises(sn.InputError, match="free beams"):
        sn.compile(f.replace(outside="nan"), "relu")


def test_the_partition_is_built_only_for_a_graph(monkeypatch):
    monkeypatch.setattr("simplexnet.nets.routed.simplices.build_partition", None)
    net, x = sn.compile(sn.PLMap(CUBE, CUBE.points)), torch.rand(5, 3, dtype=torch.float64, requires_grad=True)
    net(x).sum().backward()
    assert "barycentric" in repr(net) and x.grad.allclose(torch.ones_like(x))
    with plain_operators(), pytest.raises(TypeError):
        net(x)


@pytest.mark.parametrize("K", [graded(2, 300), sn.torus()], ids=["plane", "surface"])
def test_torch_compile_makes_one_graph_for_any_batch(K):
    f, graphs = sn.PLMap(K, np.sin(K.points), "nan"), []
    options = {"fullgraph": True, "dynamic": True, "backend": lambda graph, _: graphs.append(graph) or graph}
    torch.compiler.reset()
    compiled = torch.compile(sn.compile(f), **options)
    for count in (5, 64, 1000):
        x = f.sample_points(count)
        x[0] = 100
        np.testing.assert_allclose(compiled(torch.tensor(x)), f(x), atol=1e-12, rtol=0)
    assert len(graphs) == 1
