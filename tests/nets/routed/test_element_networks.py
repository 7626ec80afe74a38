"""The networks and files of maps through elements."""

import numpy as np
import onnx
import pytest
import torch

import simplexnet as sn
from simplexnet.nets.export.runtime import onnx_function
from simplexnet.nets.graph.tracing import plain_operators
from tests.maps.results import block, known_points

KINDS = [
    ("line4", 3), ("triangle6", 2), ("quad8", 3), ("tetra10", 3), ("wedge", 3), ("pyramid", 3), ("hexahedron20", 3),
    (("hexahedron20", "pyramid13", "wedge15"), 3), (("quad9", "triangle6"), 3),
]  # fmt: skip


def exported(network, path):
    sn.export(network, path)
    return onnx_function(path)


def by_graph(network, x):
    with torch.no_grad(), plain_operators():
        return network(torch.from_numpy(x)).numpy()


@pytest.mark.parametrize(("kind", "ambient"), KINDS, ids=str)
def test_a_file_of_fixed_shape_gives_the_shape_functions(kind, ambient, tmp_path):
    K = block(kind, ambient=ambient, amount=0.04)
    f = sn.field_map(K, "u", outside="nan")
    run, (x, y) = exported(f, tmp_path / "f.onnx"), known_points(K, count=200, seed=7)
    np.testing.assert_allclose(run(np.r_[x, K.points]), np.r_[y, K.point_data["u"]], atol=1e-9, rtol=0)
    around = np.r_[
        np.random.default_rng(0).uniform(-0.2, 1.2, (3000, ambient)), np.diag([np.nan, np.inf, 1e300])[:, :ambient]
    ]
    np.testing.assert_allclose(run(around), f(around), atol=1e-9, rtol=0)
    operators = {node.op_type for node in onnx.load(tmp_path / "f.onnx").graph.node}
    assert not operators & {"NonZero", "If", "Loop", "ScatterElements"}
    near = x + f.tolerance / 2 * np.random.default_rng(0).uniform(-1, 1, x.shape)
    np.testing.assert_allclose(run(near), y, atol=100 * f.tolerance, rtol=0)


def test_bodies_that_touch_along_a_curve_get_a_search(tmp_path):
    inner, outer = block("quad9", 2, amount=0, shake=0), block("quad9", 3, amount=0, shake=0)
    parts = []
    for K, least in ((inner, 1), (outer, 2.02)):
        radius, angle = least + K.points[:, 0], np.pi / 2 * K.points[:, 1]
        parts.append(sn.to_pyvista(K.with_points(radius[:, None] * np.c_[np.cos(angle), np.sin(angle)])))
    K = sn.from_pyvista(parts[0].merge(parts[1], merge_points=False))
    x, y = known_points(K, count=500)
    np.testing.assert_allclose(exported(sn.field_map(K, "u"), tmp_path / "f.onnx")(x), y, atol=1e-9, rtol=0)


def test_a_tangle_of_pyramids_has_no_hole():
    K = block("pyramid13")
    f, (x, y) = sn.field_map(K, "u"), known_points(K, count=300, seed=3)
    np.testing.assert_allclose(f(x), y, atol=1e-9, rtol=0)
    np.testing.assert_allclose(by_graph(sn.compile(f), x), y, atol=1e-9, rtol=0)


def test_hexahedra_that_have_collapsed_into_wedges():
    K = block("hexahedron", amount=0.04)
    nodes = K.source.blocks[0].nodes
    collapsed = np.r_[nodes[:, [0, 1, 2, 2, 4, 5, 6, 6]], nodes[:, [0, 2, 3, 3, 4, 6, 7, 7]]]
    K = sn.from_pyvista(pytest.importorskip("pyvista").UnstructuredGrid({12: collapsed}, K.points.copy()))
    K = K.with_data({"u": np.sin(3 * K.points)})
    f, (x, y) = sn.field_map(K, "u"), known_points(K, count=200)
    np.testing.assert_allclose(f(x), y, atol=1e-9, rtol=0)
    np.testing.assert_allclose(by_graph(sn.compile(f), x), y, atol=1e-9, rtol=0)


@pytest.mark.parametrize("outside", ["nearest", "extend"])
@pytest.mark.parametrize(("kind", "ambient"), [KINDS[1], KINDS[2], KINDS[4]], ids=str)
def test_the_rules_for_points_outside(kind, ambient, outside, tmp_path):
    f = sn.field_map(block(kind, ambient=ambient), "u", outside=outside)
    run = exported(sn.compile(f, reach=0.3), tmp_path / "f.onnx")
    x = np.random.default_rng(0).uniform(-0.5, 1.2, (2000, ambient))
    np.testing.assert_allclose(run(x), np.where(f.distance(x)[:, None] <= 0.3, f(x), np.nan), atol=1e-9, rtol=0)


@pytest.mark.parametrize("amount", [0, 0.1])
@pytest.mark.parametrize(("kind", "ambient"), [KINDS[2], KINDS[3]], ids=str)
def test_a_gradient_ships_and_is_what_autograd_finds(kind, ambient, amount, tmp_path):
    f = sn.field_map(block(kind, ambient=ambient, amount=amount), ["id", "u"])
    x = f.sample_points(50)
    np.testing.assert_allclose(exported(f.gradient(), tmp_path / "f.onnx")(x), f.gradient()(x), atol=1e-9, rtol=0)
    net = sn.compile(f)
    found = torch.func.vmap(torch.func.jacrev(net))(torch.from_numpy(x))
    np.testing.assert_allclose(found, f.jacobian(x), atol=1e-9, rtol=0)
    if kind == "tetra10":
        assert torch.autograd.gradgradcheck(net, torch.from_numpy(x[:2]).requires_grad_())


@pytest.mark.parametrize("suffix", [".onnx", ".pt", ".pt2"])
def test_each_file_takes_values_and_float32(suffix, tmp_path):
    f = sn.field_map(block("quad", 2), ["u", "id"])
    sn.export(sn.compile(f, dtype=torch.float32, values_input=True), tmp_path / f"f{suffix}")
    facts = sn.read_metadata(tmp_path / f"f{suffix}")
    assert facts["rounding_error"] < 1e-5 and facts["output_names"] == {"u": [0, 2], "id": [2, 3]}


def test_training_finds_the_nodal_values():
    f = sn.field_map(block("quad8", 2), "u")
    net, x = sn.compile(f.replace(values=0 * f.values), trainable=True), torch.from_numpy(known_points(f.domain)[0])
    optimiser, y = torch.optim.LBFGS(net.parameters(), max_iter=200, tolerance_change=0), torch.from_numpy(f(x))

    def loss():
        optimiser.zero_grad()
        (total := ((net(x) - y) ** 2).sum()).backward()
        return total

    optimiser.step(loss)
    np.testing.assert_allclose(net.to_map().values, f.values, atol=1e-6, rtol=0)


@pytest.mark.parametrize(("scale", "shift", "rounding"), [(1e-9, 0, 1e-9), (1, 5e6, 2e-7)])
def test_scale_and_offset_change_nothing(scale, shift, rounding):
    K = block("wedge15")
    x, y = known_points(K)
    net = sn.compile(sn.field_map(K.with_points(K.points * scale + shift), "u"))
    np.testing.assert_allclose(by_graph(net, x * scale + shift), y, atol=rounding, rtol=0)
    assert net.metadata()["routing"]["fixed_shape"]
