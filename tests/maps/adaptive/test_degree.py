import numpy as np
import onnxruntime
import pytest

import simplexnet as sn
from simplexnet.maps.formula.parser import Formula

FOLD = "x, y, 0.15*tanh(40*(x - 0.5 - 0.1*sin(6*y))) + 0.03*sin(5*x + 3*y)"
DEGREES = pytest.mark.parametrize("degree", [2, 3])


def cube(dim, cubes=1):
    return sn.box([0] * dim, [1] * dim, cubes)


def inside(K, count=30_000):
    """Points of the mesh, as many in a small cell as in a large one, and many of them near faces."""
    rng = np.random.default_rng(2)
    weights = rng.dirichlet(np.full(K.dim + 1, 0.6), count)
    return np.einsum("ni,nid->nd", weights, K.points[K.cells[rng.integers(len(K.cells), size=count)]])


def miss(f, g, x=None):
    x = inside(f.domain) if x is None else x
    return np.linalg.norm(f(x) - g(x).reshape(len(x), -1), axis=1).max()


@pytest.mark.parametrize(("degree", "most"), [(2, 4_000), (3, 1_200)])
@pytest.mark.parametrize("prove", [True, False])
def test_the_fold_needs_few_cells(degree, most, prove):
    f = sn.approximate(FOLD, cube(2), 1e-4, degree=degree, prove=prove)
    assert f.error.kind == ("proven" if prove else "sampled") and len(f.domain.cells) <= most * (1 if prove else 1.5)
    assert 0.6 * f.error.value < miss(f, Formula(FOLD, 2)) <= f.error.value <= 1e-4


@DEGREES
@pytest.mark.parametrize("dim", [1, 2, 3, 4])
def test_a_polynomial_of_that_degree_needs_no_cut(degree, dim):
    text = f"(1 + {' - '.join(f'{i + 1}*x{i}' for i in range(dim))})^{degree}"
    f = sn.approximate(text, cube(dim), 1e-9, degree=degree)
    assert len(f.domain.cells) == len(cube(dim).cells) and miss(f, Formula(text, dim), inside(cube(dim), 500)) < 1e-11


@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize("seed", range(12))
def test_a_proven_bound_holds_for_random_formulas(degree, seed):
    rng, dim = np.random.default_rng(seed), 1 + seed % 3
    outer = ["sin({})", "tanh({})", "exp({}/3)", "abs({})", "sqrt(1 + ({})^2)", "atan({})", "max({}, 0.2)", "({})^3/9"]

    def term(depth):
        if not depth:
            return " + ".join(f"{rng.normal():.3f}*x{axis}" for axis in range(dim))
        return rng.choice(outer).format(term(depth - 1)) + rng.choice([" + ", " * "]) + f"({term(0)})"

    text, eps = f"{term(2)}, {term(1)}", [1e-5, 2e-3, 3e-2][dim - 1]
    f = sn.approximate(text, cube(dim), eps, degree=degree)
    assert f.error.kind == "proven" and miss(f, Formula(text, dim)) <= f.error.value + 1e-13 <= eps + 1e-13


@DEGREES
def test_a_sampled_error_holds_at_a_kink_and_on_a_surface(degree):
    def g(x):
        return np.abs(x[:, 0] - x[:, 1] ** 2) + np.sin(3 * x[:, -1])

    for K in (cube(2), sn.sphere(2)):
        f = sn.approximate(g, K, 1e-2, degree=degree, samples=20_000)
        assert miss(f, g) <= f.error.value <= 1e-2


@DEGREES
def test_poles_and_jumps_are_named(degree):
    with pytest.raises(sn.InputError, match="pole"):
        sn.approximate("1/(x - 0.3)", cube(2), 1e-3, degree=degree)
    with pytest.raises(sn.ToleranceError, match="jumps by 1 "):
        sn.approximate(lambda x: 1.0 * (x[:, 0] > 0.3137), cube(2), 1e-3, degree=degree, samples=1000)


@DEGREES
def test_the_map_is_continuous_and_ships(degree, tmp_path):
    f = sn.approximate("sin(3*x*y + z), x", cube(3), 1e-2, degree=degree)
    facets = f.domain.points[f.domain.simplices(2)].mean(axis=1).clip(1e-8, 1 - 1e-8)
    nudge = 1e-10 * np.random.default_rng(0).normal(size=facets.shape)
    assert np.abs(f(facets + nudge) - f(facets - nudge)).max() < 1e-8
    sn.save(f, tmp_path / "f.npz")
    assert sn.load_map(tmp_path / "f.npz").error == f.error
    sn.export(sn.compile(f), tmp_path / "f.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "f.onnx")
    assert np.abs(session.run(None, {session.get_inputs()[0].name: facets})[0] - f(facets)).max() < 1e-9


@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize("kind", ["linear", "elements", "grid"])
def test_a_fine_map_is_compressed(kind, degree):
    text, disc = "x + 0.2*sin(3*y), y*cos(2*x)", sn.disc(40)
    g, axis = Formula(text, 2), np.linspace(-1, 1, 120)
    if kind == "grid":
        fine = sn.grid_map(
            [axis, axis], g(np.dstack(np.meshgrid(axis, axis, indexing="ij")).reshape(-1, 2)).reshape(120, 120, 2)
        )
    else:
        fine = sn.PLMap(disc, g(disc.points)) if kind == "linear" else sn.approximate(text, disc, 1e-4, degree=2)
    for K in (None, sn.box([-0.5, -0.5], [0.5, 0.5])):
        f = sn.approximate(fine, K, 5e-3, degree=degree)
        assert miss(f, fine, inside(fine.domain if K is None else K)) <= f.error.value + 1e-12 <= 5e-3 + 1e-12
        assert len(f.domain.cells) < len(fine.domain.cells) / (4 if degree == 1 else 20)


@pytest.mark.parametrize(("dim", "eps", "calls"), [(2, 1e-3, 10), (3, 1e-2, 30)])
def test_a_costly_function_is_called_little(dim, eps, calls):
    seen = []

    def g(x):
        seen.append(x)
        return np.sin(3 * x[:, 0] + x[:, -1]) * np.exp(x[:, 1])

    f = sn.approximate(g, cube(dim), eps, samples=0)
    assert len(np.vstack(seen)) <= calls * f.domain.n_vertices
    assert miss(f, g) <= f.error.value <= eps


@pytest.mark.parametrize("budget", [1, 7, 50, 700, 100_000])
@pytest.mark.parametrize("options", [{}, {"degree": 3}, {"curvature": 50}])
def test_the_budget_of_evaluations_is_never_passed(budget, options):
    counts = []

    def g(x):
        counts.append(len(x))
        return np.sin(5 * x[:, 0] * x[:, 1])

    if budget < 1000:
        with pytest.raises(sn.ToleranceError, match="max_evaluations") as caught:
            sn.approximate(g, cube(2), 1e-4, max_evaluations=budget, **options)
        assert sum(counts) <= budget and (budget < 50 or caught.value.best.error.value > 1e-4)
    else:
        f = sn.approximate(g, cube(2), 1e-2, max_evaluations=budget, **options)
        assert sum(counts) <= budget and miss(f, g) <= 1e-2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"degree": 0}, "degree"),
        ({"degree": 4}, "1, 2 or 3"),
        ({"degree": 1.5}, "degree"),
        ({"degree": 2, "lipschitz": 1}, "degree 1 only"),
        ({"degree": 2, "target": cube(2)}, "simplicial"),
        ({"max_evaluations": 0}, "max_evaluations"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(sn.InputError, match=cause):
        sn.approximate("x, y", cube(2), 1e-2, **options)
