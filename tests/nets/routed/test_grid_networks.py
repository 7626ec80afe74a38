import copy
import pickle

import numpy as np
import onnx
import pytest
import torch
from numpy.testing import assert_allclose

import simplexnet as sn
from simplexnet.nets.export.runtime import onnx_function, read_metadata
from simplexnet.nets.graph.tracing import plain_operators
from tests.maps.grids.test_grid import TURNED, points, table
from tests.nets.export.test_runtimes import openvino_function, tract_function


def with_gap():
    values = np.random.default_rng(0).normal(size=(4, 5, 2))
    values[2, 2, 0] = np.nan
    return sn.GridMap([np.linspace(0, 0.3, 4), np.linspace(-1, 0.4, 5)], values, "nan")


MAPS = {
    "graded curve": sn.grid_map([np.geomspace(1e-9, 1, 3000)], np.sin(np.arange(3000)), "nan"),
    "even": sn.grid_map([np.linspace(-1, 2, n) for n in (4, 2, 5)], table((4, 2, 5), 1)[1], "nan"),
    "uneven": sn.grid_map(*table((3, 4, 2, 3), 5), "nan"),
    "oblique, nearest": sn.grid_map(*table((4, 2, 5)), "nearest", placement=TURNED, multilinear=True),
    "oblique, extended": sn.grid_map(*table((4, 2, 5)), "extend", placement=TURNED),
    "multilinear, extended": sn.grid_map(*table((5, 6)), "extend", multilinear=True),
    "with a gap": with_gap(),
}


def by_file(net, path):
    sn.export(net, path)
    if path.suffix == ".onnx":
        return onnx_function(path)
    module = torch.jit.load(path) if path.suffix == ".pt" else torch.export.load(path).module()
    return lambda *inputs: module(*map(torch.from_numpy, inputs)).numpy()


def hard_points(f):
    return np.vstack([points(f), points(f, margin=0.05), np.full((3, f.n_inputs), [[np.nan], [np.inf], [-np.inf]])])


@pytest.mark.parametrize("name", MAPS)
def test_the_kernels_the_graph_and_the_file_give_the_map(name, tmp_path):
    f = MAPS[name]
    net, x = sn.compile(f), hard_points(f)
    with plain_operators():
        graph = net(torch.from_numpy(x))
    for y in net(torch.from_numpy(x)), graph, by_file(net, tmp_path / "f.onnx")(x):
        assert_allclose(y, f(x), atol=1e-12, rtol=0)
    assert net(torch.full((1, f.n_inputs), 1e300, dtype=torch.float64)).isnan().all()
    operators = {node.op_type for node in onnx.load(tmp_path / "f.onnx").graph.node}
    assert not operators & {"NonZero", "If", "Loop"} and read_metadata(tmp_path / "f.onnx")["routing"]["fixed_shape"]
    assert "domain" not in vars(f)


@pytest.mark.parametrize("name", MAPS)
def test_the_gradient_compiles(name, tmp_path):
    f = MAPS[name]
    x = hard_points(f) if f.placement is None else f.sample_points(300)
    y = by_file(f.gradient(), tmp_path / "f.onnx")(x)
    assert_allclose(y, f.gradient()(x), atol=1e-12 * np.nanmax(np.abs(y)), rtol=0)


@pytest.mark.parametrize("name", ["uneven", "oblique, nearest", "oblique, extended"])
def test_autograd_gives_the_jacobian(name):
    f = MAPS[name]
    x = points(f) if f.placement is None else f.lattice.placed(np.random.default_rng(0).uniform(-0.6, 2, (200, 3)))
    net = sn.compile(f, reach=None if f.outside == "nan" else 100)
    assert_allclose(torch.vmap(torch.func.jacrev(net))(torch.from_numpy(x)), f.jacobian(x), atol=1e-11, rtol=0)


def test_a_point_just_outside_has_the_slopes_of_its_cell():
    x = torch.tensor([[1 + 1e-9]], dtype=torch.float64, requires_grad=True)
    sn.compile(sn.grid_map([[0, 1]], [0, 3]))(x).backward()
    assert x.grad.item() == 3


@pytest.mark.parametrize("suffix", [".pt", ".pt2"])
def test_torchs_own_files(suffix, tmp_path):
    f = MAPS["even"].then(sn.grid_map([[-9, -1, 0.5, 9]], [3, 1, 4, 1], "nearest", multilinear=True))
    x = hard_points(MAPS["even"])
    assert_allclose(by_file(sn.compile(f), tmp_path / f"f{suffix}")(x), f(x), atol=1e-12, rtol=0)


@pytest.mark.parametrize("runtime", [openvino_function, tract_function])
@pytest.mark.parametrize("name", ["even", "oblique, nearest"])
def test_other_runtimes(name, runtime, tmp_path):
    f = MAPS[name].replace(values=(9 * MAPS[name].values).round())
    sn.export(f, tmp_path / "f.onnx")
    x = f.sample_points(200)
    atol = 1e-11 if runtime is tract_function else 2e-3
    assert_allclose(runtime(tmp_path / "f.onnx")(x), f(x), atol=atol, rtol=0)


@pytest.mark.parametrize(
    ("shape", "kind"),
    [
        ((33, 33, 33, 3), "f4"),
        ((6, 6, 6, 6, 6, 1), "f4"),
        ((40, 30, 50, 1), "f8"),
        ((300, 400, 1), "i2"),
        ((300, 400, 1), "f2"),
        ((300, 400, 3), "u1"),
    ],
)
def test_a_file_is_hardly_larger_than_its_table(shape, kind, tmp_path):
    rng = np.random.default_rng(0)
    values = rng.uniform(0, 250, shape).astype(kind) * (-99 if kind == "i2" else 1)
    f = sn.grid_map([np.cumsum(rng.random(n) ** 3) for n in shape[:-1]], values)
    x = points(f)
    assert_allclose(by_file(f, tmp_path / "f.onnx")(x), f(x), atol=1e-9, rtol=0)
    assert (tmp_path / "f.onnx").stat().st_size < values.nbytes + 50_000


def test_values_as_an_input(tmp_path):
    f = MAPS["uneven"]
    other, x = table(f.lattice.shape, 5, seed=7)[1], points(f)
    net = sn.compile(f, values_input=True)
    assert_allclose(net(torch.from_numpy(x), torch.from_numpy(other)), f.replace(values=other)(x), atol=1e-12, rtol=0)
    assert_allclose(by_file(net, tmp_path / "f.onnx")(x, other), f.replace(values=other)(x), atol=1e-12, rtol=0)
    with pytest.raises(sn.InputError, match="only in a PLMap"):
        sn.compile(MAPS["oblique, extended"], values_input=True)


@pytest.mark.parametrize("multilinear", [False, True])
def test_training(multilinear, tmp_path):
    f = sn.grid_map(*table((4, 3)), "nan", multilinear=multilinear, error=(0.1, "proven"))
    net, x = sn.compile(f, trainable=True), hard_points(f)
    net(torch.from_numpy(x)).nansum().backward()
    shares = f.bind(x[~np.isnan(f(x)[:, 0])]).sum(axis=0)
    assert_allclose(net.values.grad.reshape(-1, 2), np.c_[shares, shares], atol=1e-11, rtol=0)
    torch.optim.SGD(net.parameters(), 0.01).step()
    trained = net.to_map()
    assert isinstance(trained, sn.GridMap) and trained.error == (0, "exact")
    for run in by_file(net, tmp_path / "f.onnx"), pickle.loads(pickle.dumps(net)), copy.deepcopy(net):
        with torch.no_grad():
            y = run(torch.from_numpy(x) if isinstance(run, torch.nn.Module) else x)
        assert_allclose(y, trained(x), atol=1e-12, rtol=0)


@pytest.mark.parametrize("placement", [None, TURNED])
def test_a_far_grid_in_float32_needs_an_origin(placement, tmp_path):
    axes, values = table((4, 3, 5))
    f = sn.grid_map([axis + 5e6 for axis in axes], values + 100, placement=placement)
    with pytest.raises(sn.InputError, match="origin=True"):
        sn.compile(f, dtype=torch.float32)
    run, x = by_file(sn.compile(f, dtype=torch.float32, origin=True), tmp_path / "f.onnx"), points(f)
    facts = read_metadata(tmp_path / "f.onnx")
    y = run((x - facts["input_origin"]).astype(np.float32)) + np.array(facts["output_origin"])
    assert np.linalg.norm(y - f(x), axis=1).max() < 2 * facts["rounding_error"] < 1e-4


def test_float32_refuses_nodes_that_it_would_merge():
    with pytest.raises(sn.InputError, match="nodes of axis 0 apart near 3"):
        sn.compile(sn.grid_map([[0, 1, 2, 3, 3 + 1e-9]], np.arange(5)), dtype=torch.float32)


@pytest.mark.parametrize(("form", "outside"), [("two-layer", "extend"), ("relu", "raise")])
def test_the_dense_forms_go_through_the_plmap(form, outside):
    f = sn.grid_map(*table((4, 3)), outside)
    x = points(f, margin=0.05 * (outside == "extend"))
    assert_allclose(sn.compile(f, form)(torch.from_numpy(x)), f(x), atol=1e-9, rtol=0)
    assert sn.compile(f.replace(multilinear=True), form).metadata()["error_kind"] == "proven"
    with pytest.raises(sn.LimitError, match="12 cells, over the limit of 11; raise max_cells"):
        sn.compile(f, form, max_cells=11)


def test_a_network_that_is_constant_on_each_cell_has_zero_slopes():
    x = torch.tensor([[0.2, 0.6]], dtype=torch.float64, requires_grad=True)
    K = sn.box([0, 0], [1, 1]).with_data(cell_data={"label": np.array([3.0, 4])})
    assert not torch.autograd.grad(sn.compile(sn.field_map(K, "label"))(x).sum(), x)[0].any()
