import numpy as np
import pytest

import simplexnet as sn
from simplexnet.maps.formula.parser import Formula
from simplexnet.nets.export.runtime import onnx_function


def cube(dim, cubes=1):
    return sn.box([0] * dim, [1] * dim, cubes)


def inside(K, count=20_000):
    rng = np.random.default_rng(2)
    weights = rng.dirichlet(np.ones(K.dim + 1), count)
    return np.einsum("ni,nid->nd", weights, K.points[K.cells[rng.integers(len(K.cells), size=count)]])


@pytest.mark.parametrize(
    ("text", "dim", "eps", "most"),
    [
        ("x, y, 0.15*tanh(40*(x - 0.5 - 0.1*sin(6*y))) + 0.03*sin(5*x + 3*y)", 2, 1e-4, 20_000),
        ("tanh(40*(x - 0.5 - 0.1*sin(6*y)))", 2, 1e-3, 11_411),
        ("sin(6*x)", 3, 3e-3, 2_000),
        ("tanh(30*(x + y/3 - 2*z - 0.1))", 3, 2e-2, 2_000),
        ("abs(x - 0.7*y), sin(-(x + y))", 2, 1e-2, 2_000),
        ("tanh(50*(x - 0.4))", 3, 1e-2, 2_000),
    ],
)
def test_cells_follow_the_map(text, dim, eps, most):
    f = sn.approximate(text, cube(dim), eps)
    x = inside(f.domain)
    assert len(f.domain.cells) <= most and f.error.kind == "proven"
    assert np.linalg.norm(f(x) - Formula(text, dim)(x), axis=1).max() <= f.error.value <= eps


@pytest.mark.parametrize("K", [cube(2, 3), sn.disc(2), sn.sphere(2), cube(3, 2)], ids=repr)
@pytest.mark.parametrize("shift", [0, 5e6])
def test_the_result_is_a_subdivision_of_the_mesh(K, shift):
    K = sn.Complex(K.cells, K.points + shift, {"height": K.points[:, 0]}, {"region": np.arange(len(K.cells))})
    text = f"sin(5*(x - {shift}) + 2*(y - {shift}))"
    f, plain = (sn.approximate(text, K, 2e-2, stretch=stretch) for stretch in (True, False))
    M, rounding = f.domain, 1e-12 + 1e-14 * shift
    assert len(M.cells) < len(plain.domain.cells)
    assert np.array_equal(M.points[: K.n_vertices], K.points)
    assert np.abs(np.bincount(M.cell_data["region"], M.measures) - K.measures).max() < rounding
    assert np.array_equal(sn.Locator(K)(M.points[M.cells].mean(axis=1)).cell, M.cell_data["region"])
    assert np.abs(M.point_data["height"] - (M.points[:, 0] - shift)).max() < rounding
    assert sn.is_manifold(M) and sn.is_oriented(M) == sn.is_oriented(K)
    assert np.array_equal(sn.betti_numbers(M), sn.betti_numbers(K))
    if K.dim == K.ambient_dim:
        assert abs(sn.boundary(M).measures.sum() - sn.boundary(K).measures.sum()) < 100 * rounding


@pytest.mark.parametrize(
    ("text", "dim", "eps"),
    [("sin(6*x), y", 2, 1e-4), ("tanh(2000*(x - 0.3*y - 0.37))", 2, 1e-3), ("tanh(50*(x - 0.4))", 3, 1e-2)],
)
@pytest.mark.parametrize("form", ["routed", "two-layer", "relu"])
def test_thin_cells_compile_exactly(text, dim, eps, form, tmp_path):
    f = sn.approximate(text, cube(dim), eps)
    x = np.vstack([inside(f.domain, 1000), f.domain.points])
    sn.export(sn.compile(f, form), tmp_path / "f.onnx")
    assert np.abs(onnx_function(tmp_path / "f.onnx")(x) - f(x)).max() < 1e-9


@pytest.mark.parametrize(
    ("text", "dim", "eps"),
    [("x + 0.1*sin(6*y), y + 0.1*tanh(9*x)", 2, 1e-3), ("x*cos(z) - y*sin(z), x*sin(z) + y*cos(z), z", 3, 3e-3)],
)
def test_a_deformation_turns_no_cell(text, dim, eps):
    assert sn.approximate(text, cube(dim), eps).stretches()["volume_change"].min() > 0


def test_bisection_wins_where_its_cuts_follow_a_kink():
    f = sn.approximate("abs(x - 0.5)", cube(2), 1e-9)
    assert len(f.domain.cells) <= 8


def test_a_kink_that_the_samples_of_an_edge_miss_does_not_flatten_its_cells():
    """The mesh outgrows stretching, and is finished by halving. Plain bisection takes two million cells."""

    def g(x):
        return np.abs(x[:, 0] - x[:, 1] ** 2) + np.hypot(x[:, 0] - 0.7, x[:, 1] - 0.2)

    f = sn.approximate(g, cube(2), 1e-5, max_cells=200_000)
    x, corners = f.sample_points(200_000), f.domain.points[f.domain.cells]
    assert np.abs(f(x)[:, 0] - g(x)).max() <= f.error.value <= 1e-5
    longest = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1)
    assert (longest**2 / (2 * f.domain.measures)).max() < 1e5


def test_a_budget_that_only_stretched_cells_meet():
    assert len(sn.approximate("sin(6*x)", cube(2), 1e-4, max_cells=2000).domain.cells) <= 2000
    with pytest.raises(sn.ToleranceError, match="more than 2,000 cells"):
        sn.approximate("sin(6*x)", cube(2), 1e-4, max_cells=2000, stretch=False)
