"""Maps through a file's own elements."""

import pickle

import numpy as np
import pytest

import simplexnet as sn
from tests.geometry.elements.test_basis import vtk_weights
from tests.maps.results import block, known_points

KINDS = [
    ("line3", 1), ("line4", 3), ("triangle6", 2), ("triangle10", 3), ("triangle7", 2), ("quad", 2), ("quad", 3),
    ("quad8", 3), ("quad9", 2), ("quad16", 2), ("tetra10", 3), ("tetra20", 3), ("wedge", 3), ("wedge15", 3),
    ("wedge18", 3), ("pyramid", 3), ("pyramid13", 3), ("hexahedron", 3), ("hexahedron20", 3), ("hexahedron27", 3),
    ("hexahedron64", 3), ("triangle6_bezier", 2), (("hexahedron20", "pyramid13", "wedge15"), 3),
    (("quad9", "triangle6"), 3),
]  # fmt: skip
EVERY_KIND = pytest.mark.parametrize(("kind", "ambient"), KINDS, ids=str)


@EVERY_KIND
def test_a_field_is_what_vtk_s_shape_functions_give(kind, ambient):
    K = block(kind, ambient=ambient)
    f = sn.field_map(K, "u")
    x, y = known_points(K, None if "bezier" in kind else vtk_weights)
    np.testing.assert_allclose(f(x), y, atol=1e-10, rtol=0)
    assert f.error == (0, "exact")
    if "bezier" not in kind:
        np.testing.assert_allclose(f(K.points), K.point_data["u"], atol=1e-10, rtol=0)


@pytest.mark.parametrize(("scale", "shift", "rounding"), [(1e-9, 0, 1e-10), (1, 5e6, 2e-7)])
def test_scale_and_offset_change_nothing(scale, shift, rounding):
    K = block("hexahedron20")
    x, y = known_points(K)
    f = sn.field_map(K.with_points(K.points * scale + shift), "u")
    np.testing.assert_allclose(f(x * scale + shift), y, atol=rounding, rtol=0)


@pytest.mark.parametrize("name", ["ElementTetP2", "ElementHex2", "ElementHexS2"])
def test_a_field_and_its_gradient_are_scikit_fem_s(name, tmp_path):
    skfem = pytest.importorskip("skfem")
    lines = [np.linspace(0, 1, 4)] * 3
    straight = (skfem.MeshTet if "Tet" in name else skfem.MeshHex).init_tensor(*lines)
    mesh = (skfem.MeshTet2 if "Tet" in name else skfem.MeshHex2).from_mesh(straight)
    if name == "ElementHexS2":  # A serendipity field is also one of 27 nodes.
        lower = skfem.Basis(straight, skfem.ElementHexS2())
        coefficients = lower.project(lambda x: np.sin(3 * x[0] * x[1] + x[2]))
        values = lower.probes(mesh.p) @ coefficients
    else:
        values = np.sin(3 * mesh.p[0] * mesh.p[1] + mesh.p[2])
    mesh = type(mesh)(mesh.p + 0.06 * np.sin(3 * np.roll(mesh.p, 1, axis=0) + mesh.p), mesh.t)
    mesh.save(tmp_path / "result.vtu", point_data={"u": values})
    space = skfem.Basis(mesh, mesh.elem())
    x, u = space.global_coordinates().value.reshape(3, -1).T, space.interpolate(values)
    f = sn.field_map(sn.load(tmp_path / "result.vtu"), "u")
    np.testing.assert_allclose(f(x)[:, 0], u.value.ravel(), atol=1e-11, rtol=0)
    np.testing.assert_allclose(f.gradient()(x), u.grad.reshape(3, -1).T, atol=1e-10, rtol=0)
    fine = skfem.Basis(mesh, mesh.elem(), intorder=8)
    np.testing.assert_allclose(f.integral(), (fine.interpolate(values).value * fine.dx).sum(), rtol=1e-10)


def ring():
    """A quarter of a ring between the radii 1 and 2, as two elements."""
    K = block("quad9", 2, amount=0, shake=0, keep=lambda place: place[0] == 0)
    radius, angle = 1 + 2 * K.points[:, 0], np.pi / 2 * K.points[:, 1]
    return K.with_points(radius[:, None] * np.c_[np.cos(angle), np.sin(angle)])


def test_the_boundary_is_the_curve_and_not_its_chord():
    K, way = ring(), np.array([np.cos(np.pi / 8), np.sin(np.pi / 8)])
    x = np.outer([0.95, 1, 1.95, 2, 2 + 2e-6, 2.01], way)
    assert np.isnan(sn.field_map(K, "u", outside="nan")(x)[:, 0]).tolist() == [True, False, False, False, False, True]
    assert np.isnan(sn.field_map(K, "u", outside="nan", linear=True)(x)[:, 0]).tolist() == [False] * 2 + [True] * 4
    with pytest.raises(sn.OutsideError, match=r"is 0\.05 away"):
        sn.field_map(K, "u")(x)


@pytest.mark.parametrize(("kind", "ambient"), [KINDS[i] for i in (0, 1, 2, 7, 10, 15, 18, 22, 23)], ids=str)
def test_the_closest_point_beats_a_dense_search_and_has_its_derivative(kind, ambient):
    from scipy.spatial import KDTree

    K, rng = block(kind, 3 if isinstance(kind, tuple) else 2, ambient=ambient), np.random.default_rng(0)
    dense = KDTree(known_points(K, count=3000)[0])
    x = rng.uniform(-0.4, 1.4, (300, ambient))
    closest = sn.deformation(K, K, "nearest")
    distance = np.linalg.norm(closest(x) - x, axis=1)
    np.testing.assert_allclose(closest.distance(x), distance, atol=1e-12, rtol=0)
    assert (distance <= dense.query(x)[0] + 1e-12).all() and closest.distance(closest(x)).max() < 1e-12
    for outside in ("nearest", "extend"):
        f, steps = sn.field_map(K, "u", outside=outside), 1e-6 * np.eye(ambient)
        differences = np.stack([f(x + step) - f(x - step) for step in steps], axis=2) / 2e-6
        np.testing.assert_allclose(f.jacobian(x), differences, atol=1e-4, rtol=0)


def test_a_similarity_extends_and_inverts():
    K, matrix = block("hexahedron20", 2), 2 * np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    f, x = (
        sn.deformation(K, K.with_points(K.points @ matrix + 1), "extend"),
        np.random.default_rng(0).normal(size=(200, 3)),
    )
    np.testing.assert_allclose(f(x), x @ matrix + 1, atol=1e-11, rtol=0)
    bent = sn.deformation(K, K.with_points(K.points + 0.1 * K.points[:, ::-1] ** 2))
    inside = known_points(K)[0]
    np.testing.assert_allclose((bent.inverse() @ bent)(inside), inside, atol=1e-11, rtol=0)
    np.testing.assert_allclose(bent.bind(inside) @ bent.values, bent(inside), atol=1e-13, rtol=0)


@pytest.mark.parametrize("kind", ["tetra10", "hexahedron", "hexahedron27", "quad8"])
def test_the_split_carries_its_true_error(kind):
    K = block(kind)
    f = sn.field_map(K, "u", linear=True, outside="nan")
    x, y = known_points(K, count=800_000 // K.source.parents.max(), seed=5)
    found = np.nanmax(np.linalg.norm(f(x) - y, axis=1))
    assert isinstance(f, sn.PLMap) and f.error.kind == "sampled" and found <= f.error.value < 1.15 * found
    assert sn.compile(sn.field_map(K, "u", outside="nan"), "two-layer").metadata()["error"] == f.error.value


def test_polygons_keep_their_split(tmp_path):
    (tmp_path / "a.obj").write_text("v 0 0 0\nv 1 0 0\nv 1 1 1\nv 0 1 0\nf 1 2 3 4\n")
    K = sn.load(tmp_path / "a.obj")
    assert type(f := sn.deformation(K, K)) is sn.PLMap and f.error == (0, "exact")


def test_cell_fields_tensors_and_nan_stand_side_by_side(tmp_path):
    K = block("hexahedron20")
    tensor = np.arange(9.0).reshape(3, 3) * K.points[:, :1, None]
    K = K.with_data({"S": tensor, "gap": np.where(K.points[:, 0] > 0.9, np.nan, 1), "move": K.points**2})
    f = sn.field_map(K, ["id", "S", "gap"], displacement="move")
    assert {name: (s.start, s.stop) for name, s in f.outputs.items()} == {
        "move": (0, 3), "id": (3, 4), "S": (4, 13), "gap": (13, 14)
    }  # fmt: skip
    x = K.points[K.source.blocks[0].nodes].mean(axis=1)
    sn.save(f, tmp_path / "f.npz")
    for g in (f, sn.load_map(tmp_path / "f.npz"), pickle.loads(pickle.dumps(f))):
        y = g(x)
        assert y[:, g.outputs["id"]].ravel().tolist() == list(range(27))
        np.testing.assert_allclose(y[:, g.outputs["S"]], x[:, :1] * np.arange(9), atol=1e-12, rtol=0)
        assert set(np.nan_to_num(y[:, -1])) == {0, 1} and np.isfinite(y[:, :-1]).all()
    assert not f.jacobian(x)[:, 3].any()


def test_averages_go_to_the_nodes_and_back():
    K = block("wedge15", amount=0.05)
    means = sn.to_cell_data(K, "u")
    as_cells = sn.field_map(sn.Complex(K.cells, K.points, cell_data=means.cell_data, source=K.source), "u")
    np.testing.assert_allclose(as_cells.integral(), sn.field_map(K, "u").integral(), rtol=1e-13)
    bar = sn.Complex([[0, 1], [1, 2]], [0, 1, 4], cell_data={"a": [2, 6]})
    assert sn.to_point_data(bar, "a").point_data["a"].tolist() == [2, 5, 6]
    np.testing.assert_allclose(
        sn.to_point_data(K.with_data(cell_data={"c": 0 * K.cell_data["id"] + 3}), "c").point_data["c"], 3
    )
