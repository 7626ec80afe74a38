import numpy as np
import pytest
from scipy.optimize import minimize

import simplexnet as sn
from simplexnet.maps.formula.parser import Formula

FOLD = "x, y, 0.15*tanh(40*(x - 0.5 - 0.1*sin(6*y))) + 0.03*sin(5*x + 3*y)"
SQUARE = sn.box([0, 0], [1, 1])


def cube(dim):
    return sn.box([0] * dim, [1] * dim)


def opaque(text, dim):
    """The formula as a function that cannot be looked into."""
    return Formula(text, dim).__call__


def largest_error(f, g, n=200_000, climbs=0):
    """By fresh points, half spread over the cells and half over the domain, and an optimiser from the worst."""
    K, rng = f.domain, np.random.default_rng(1)

    def errors(rows, weights):
        corners = K.points[K.cells[rows]]
        x = np.clip(np.einsum("ni,nid->nd", weights, corners), corners.min(axis=1), corners.max(axis=1))
        linear = np.einsum("ni,nim->nm", weights, f.values[K.cells[rows]])
        return np.linalg.norm(g(x).reshape(linear.shape) - linear, axis=1)

    rows = np.concatenate([rng.choice(len(K.cells), n // 2, p=p) for p in (None, K.measures / K.measures.sum())])
    weights = rng.dirichlet(np.ones(K.dim + 1), n)
    found = errors(rows, weights)
    for i in np.argsort(-found)[:climbs]:
        result = minimize(
            lambda u, i=i: -errors(rows[[i]], u[None] ** 2 / (u @ u))[0],
            np.sqrt(weights[i]),
            method="Nelder-Mead",
            options={"maxfev": 100, "fatol": 0},
        )
        found[i] = -result.fun
    return found.max()


def test_the_fold_needs_few_cells_sampled_or_proven():
    g = opaque(FOLD, 2)
    sampled, proven = sn.approximate(g, SQUARE, 1e-4), sn.approximate(FOLD, SQUARE, 1e-4)
    assert (sampled.error.kind, proven.error.kind) == ("sampled", "proven")
    assert len(sampled.domain.cells) <= 85_000
    assert len(proven.domain.cells) <= 1.5 * len(sampled.domain.cells)
    x = np.random.default_rng(0).random((2_000_000, 2))
    for f in (sampled, proven):
        assert np.linalg.norm(f(x) - g(x), axis=1).max() <= f.error.value <= 1e-4
        assert np.array_equal(f.values, g(f.domain.points))
        assert f.notes["history"][-1] == [len(f.domain.cells), f.error.value]
    assert proven.notes["formula"] == FOLD


HARD = [
    ("sqrt(abs(x - 0.3137))", cube(1), 1e-4),
    ("x^0.1", cube(1), 1e-2),
    ("abs(x - 0.3137 - 0.2*y) + max(x*y, 0.3)", SQUARE, 1e-3),
    ("sqrt(x)", SQUARE, 2e-2),
    ("((x - 0.3)^2 + (y - 0.4)^2)^0.25", SQUARE, 1e-3),
    ("sqrt(x^2 + y^2)", SQUARE, 1e-3),
    ("sqrt(max(0, 0.2 - (x - 0.5)^2 - (y - 0.5)^2))", SQUARE, 3e-2),
    ("sin(8*pi*x) * sin(8*pi*y)", SQUARE, 3e-2),
    ("max(0, 1 - 1e5*((x - 0.71)^2 + (y - 0.13)^2))", SQUARE, 3e-2),
    ("0.003*atan(1e30*(x - 0.3137)) + y^2", SQUARE, 1e-2),
    ("sqrt(1 - x^2 - y^2)", sn.disc(), 3e-2),
    ("sin(x - 5e6) * y", sn.box([5e6, 0], [5e6 + 3, 1]), 1e-3),
    ("sin(1e9*x) * y", sn.box([0, 0], [1e-9, 1e-9]), 1e-12),
    ("x*y, z^2, abs(x - 0.1)", sn.sphere(), 3e-3),
    ("x*y, sin(5*z)", sn.Complex([[0, 1], [1, 2]], np.eye(3)), 1e-5),
    ("x*y*z, sqrt(x^2 + y^2 + z^2)", cube(3), 1e-2),
    ("x*y*z*w", cube(4), 5e-2),
]


@pytest.mark.parametrize("kind", ["sampled", "proven"])
@pytest.mark.parametrize(("text", "K", "eps"), HARD, ids=[case[0] for case in HARD])
def test_fresh_points_find_nothing_above_the_error(text, K, eps, kind):
    f = sn.approximate(text, K, eps, prove=kind == "proven")
    assert f.error.kind == kind
    assert eps / 4 < largest_error(f, opaque(text, K.ambient_dim), 100_000) <= f.error.value <= eps
    assert np.isclose(f.domain.measures.sum(), K.measures.sum(), atol=0, rtol=1e-12)


def test_a_proof_finds_a_spike():
    f = sn.approximate(spike := "exp(-1e8*((x-0.3137)**2 + (y-0.7219)**2))", SQUARE, 1e-3)
    assert f([0.3137, 0.7219])[0] == pytest.approx(1, abs=1e-3)
    assert largest_error(f, opaque(spike, 2), climbs=3) <= f.error.value <= 1e-3
    assert len(f.domain.cells) < 10_000


def random_formula(rng, dim, depth, smooth):
    if depth == 0:
        return f"({rng.uniform(-2, 2):.3f}*x{rng.integers(dim)} + {rng.uniform(-1, 1):.3f})"
    shapes = ["({} + {})", "({} * {})", "({} - {})", "sin(2*{})", "cos({})", "tanh(3*{})", "atan({})"]
    shapes += ["exp(-{}^2)", "({} / (1 + {}^2))", "log(1 + {}^2)", "tan(sin({}))", "sin({})^3", "2^cos({})"]
    if not smooth:
        shapes += ["abs({})", "min({}, {})", "max({}, {})", "abs({})^1.5", "sqrt({}^2 + {}^2)"]
        shapes += ["sqrt(abs({}))"] * (dim == 1)
    return rng.choice(shapes).format(*(random_formula(rng, dim, depth - 1, smooth) for _ in range(2)))


@pytest.mark.parametrize("seed", range(36))
def test_random_formulas_stay_within_a_tight_bound(seed):
    rng, dim, smooth = np.random.default_rng(seed), 1 + seed % 3, seed % 2 == 0
    text = ", ".join(random_formula(rng, dim, rng.integers(1, 4), smooth) for _ in range(rng.integers(1, 3)))
    eps = 10 ** rng.uniform((-4, -2.3, -1.3)[dim - 1], 0)
    f = sn.approximate(text, cube(dim), eps)
    found = largest_error(f, opaque(text, dim), 20_000, climbs=2)
    assert found <= f.error.value <= eps
    assert not smooth or f.error.value <= 1.5 * found + 1e-12


def test_random_cusps_do_not_hide_from_the_samples():
    rng = np.random.default_rng(0)
    for _ in range(40):
        cusps, power, eps = rng.random(5), rng.uniform(0.25, 0.6), 10 ** rng.uniform(-2.5, -0.7)

        def g(x, cusps=cusps, power=power):
            return (np.abs(x - cusps) ** power).sum(axis=1, keepdims=True)

        f = sn.approximate(g, cube(1), eps, samples=0)
        assert (
            np.abs(np.interp(cusps, *np.unique(np.c_[f.domain.points, f.values], axis=0).T) - g(cusps[:, None]).T).max()
            <= eps
        )


def test_a_loose_bound_splits_the_check_and_not_the_mesh():
    f = sn.approximate("sin(3*x*y)^2 + cos(3*x*y)^2", SQUARE, 1e-3)
    assert len(f.domain.cells) == 2 and f.error.value <= 1e-3
    assert sn.approximate("x*y", SQUARE, 10).error.value == pytest.approx(0.25)
    assert sn.approximate("2*x - y, 7", SQUARE, 1e-9).error.value < 1e-13


def test_a_bound_that_stays_loose_is_given_up(monkeypatch):
    monkeypatch.setattr("simplexnet.maps.adaptive.proof._WASTE", 4)
    with pytest.raises(sn.ToleranceError, match=r"stays loose.*prove=False"):
        sn.approximate("sqrt(abs(2*x - x - x))", SQUARE, 1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1/((x - 0.3137)^2 + (y - 0.7219)^2)", r"pole.* at \(0.3137, 0.7219\), at character 2 "),
        ("y + tan(2*x)", r"pole.* at \(0.785398163, .* at character 5 "),
        ("log(x)", r"pole.* at \(0, "),
        ("y, log(x + y - 0.3)", r"logarithm of a negative number.* at character 4 "),
        ("sqrt((x - 0.3)^2 + (y - 0.7)^2 - 1e-9)", r"root of a negative number is taken at \(0\.(3000|2999)"),
        ("(x - 0.5)^1.5", "power of a negative number"),
        ("exp(1000*x)", "overflow"),
    ],
)
def test_an_undefined_formula_is_refused_with_the_place(text, message):
    with pytest.raises(sn.InputError, match=message):
        sn.approximate(text, SQUARE, 1e-3)


@pytest.mark.parametrize(
    ("constants", "eps"),
    [({"lipschitz": 7.5}, 2e-2), ({"curvature": 300}, 1e-3), ({"lipschitz": 7.5, "curvature": 300}, 3e-3)],
)
def test_a_constant_makes_a_function_proven(constants, eps):
    f = sn.approximate(g := opaque(FOLD, 2), SQUARE, eps, **constants)
    assert f.error.kind == "proven" and constants.items() <= f.notes.items()
    assert largest_error(f, g, 50_000) <= f.error.value <= eps
    assert len(f.domain.cells) < 1.5 * len(sn.approximate(FOLD, SQUARE, eps).domain.cells)


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_a_lipschitz_constant_finds_the_narrowest_tent_that_it_allows(dim):
    for apex in np.random.default_rng(dim).random((5, dim)):

        def tent(x, apex=apex):
            return np.maximum(0, 0.0505 - np.linalg.norm(x - apex, axis=1))

        f = sn.approximate(tent, cube(dim), 0.05, lipschitz=1, samples=0)
        assert abs(f(apex)[0] - 0.0505) <= f.error.value <= 0.05


def test_constants_are_checked_against_the_samples():
    with pytest.raises(sn.InputError, match="contradict lipschitz=3: near"):
        sn.approximate(opaque(FOLD, 2), SQUARE, 1e-2, lipschitz=3)
    with pytest.raises(sn.InputError, match="contradict curvature=100: near"):
        sn.approximate(opaque(FOLD, 2), SQUARE, 1e-2, curvature=100)
    with pytest.raises(sn.ToleranceError, match="evaluations"):
        sn.approximate(opaque(FOLD, 2), SQUARE, 1e-8, lipschitz=8)
    assert len(sn.approximate(lambda x: 3 * x - 1, SQUARE, 1e-9, lipschitz=3, curvature=0).domain.cells) == 2
    assert sn.approximate(lambda x: x**2, cube(1), 1e-6, curvature=2).error.kind == "proven"


def test_g_is_called_in_batches_on_points_of_the_domain_and_once_a_point():
    K = sn.Complex([[0, 1, 2], [2, 3]], [[0, 0], [1, 0], [0, 1], [0, 2], [-5, -5]])
    calls = []

    def g(x):
        calls.append(x.copy())
        x *= 5  # Changing its argument does no harm.
        return np.sin(x)

    f = sn.approximate(g, K, 1e-3, samples=10_000)
    x = np.concatenate(calls)
    assert (x >= 0).all() and ((x.sum(axis=1) <= 1 + 1e-15) | (x[:, 0] == 0)).all()
    assert len(np.unique(x, axis=0)) > 0.999 * len(x)
    assert len(x) > 1000 * len(calls)
    assert np.array_equal(f.domain.points[:5], K.points) and len(f.domain.lower[0]) > 20


def test_a_torch_module_runs_in_its_own_precision_and_is_left_as_it_was():
    import torch

    layers = torch.nn.Linear(2, 4), torch.nn.ReLU(), torch.nn.Dropout(), torch.nn.Linear(4, 2)
    net, generator = torch.nn.Sequential(*layers), torch.Generator().manual_seed(0)
    for parameter in net.parameters():
        torch.nn.init.normal_(parameter, generator=generator)
    f = sn.approximate(net, sn.box([-1, -1], [1, 1]), 1e-2, samples=10_000)
    assert all(part.training for part in net.modules())
    net.double().eval()
    assert largest_error(f, lambda x: net(torch.from_numpy(x)).detach().numpy(), 50_000) <= 1e-2


def test_a_fine_map_is_compressed_with_an_exact_error():
    fine = sn.approximate(FOLD, SQUARE, 3e-3)
    f = sn.approximate(fine, sn.box([0.1, 0.1], [0.9, 0.9]), 3e-2, outside="nan")
    assert (f.error.kind, f.outside) == ("exact", "nan")
    assert largest_error(f, fine, 50_000) <= f.error.value <= 3e-2


@pytest.mark.parametrize(
    ("g", "dim"),
    [
        (lambda x: np.sin(9 * x[:, 0]) + 0.0015 * (x[:, 0] > 0.3137), 1),
        (lambda x: x[:, 1] ** 2 + (x[:, 0] > 0.3137), 2),
        (lambda x: np.sign(x[:, 0] - 0.3137), 3),
        ("atan(1/(x - 0.3137))", 2),
    ],
)
def test_a_jump_is_found_early(g, dim):
    with pytest.raises(sn.ToleranceError, match=r"jumps by \S+ at \(0.3137") as caught:
        sn.approximate(g, cube(dim), 1e-3)
    assert len(caught.value.best.domain.cells) < 5000


def test_a_break_at_one_point_is_refused():
    with pytest.raises(sn.ToleranceError, match=r"jumps|too small"):
        sn.approximate(lambda x: np.arctan2(x[:, 1], x[:, 0]), SQUARE, 0.1)


@pytest.mark.parametrize("g", [FOLD, opaque(FOLD, 2)])
def test_an_exhausted_budget_gives_the_place_and_the_best_map(g):
    with pytest.raises(sn.ToleranceError, match=r"more than 500 cells.* near \(0\.[3-6]") as caught:
        sn.approximate(g, SQUARE, 1e-4, max_cells=500)
    best = caught.value.best
    assert 490 < len(best.domain.cells) <= 500 and best.error.kind == "sampled"
    assert best.error.value == pytest.approx(largest_error(best, opaque(FOLD, 2), 20_000), rel=0.5)


def test_a_hopeless_eps_is_refused_long_before_the_budget_is_spent():
    with pytest.raises(sn.ToleranceError, match="needs about") as caught:
        sn.approximate(FOLD, SQUARE, 1e-11)
    assert len(caught.value.best.domain.cells) < 300_000
    with pytest.raises(sn.ToleranceError, match="rounding"):
        sn.approximate("x^2", SQUARE, 1e-17)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"g": lambda x: np.where(x[:, 0] == 0.5, np.nan, 1)}, r"not finite at \(0.5, "),
        ({"g": lambda x: x.T}, r"one row a point.*returned shape \(2, 4\)"),
        ({"g": lambda x: 1.0}, "one row a point"),
        ({"g": lambda x: np.ones((len(x), len(x)))}, r"shape \(5, 4\)"),
        ({"g": lambda x: x * 1j}, "real numbers"),
        ({"g": 3}, "a function, a map or a formula"),
        ({"K": None}, "K is needed"),
        ({"K": [[0, 1]]}, "must be a Complex"),
        ({"K": sn.Complex([[0, 1]])}, "abstract"),
        ({"eps": 0}, "eps must be a positive"),
        ({"lipschitz": -1}, "lipschitz must be"),
        ({"method": "local"}, "method without a target"),
        ({"lipshitz": 1}, "no option lipshitz"),
        ({"outside": "zero"}, "outside must be"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(sn.InputError, match=message):
        sn.approximate(**{"g": np.sin, "K": SQUARE, "eps": 0.1} | changes)


def test_progress_and_results_repeat(capsys, monkeypatch):
    lines = []
    first = sn.approximate(np.sin, SQUARE, 1e-3, samples=1000, progress=lines.append)
    assert len(lines) >= len(first.notes["history"]) and lines[-1].endswith("; 0 cells above 0.001")
    monkeypatch.setattr("simplexnet.maps.approximate._QUIET", 0)
    second = sn.approximate(np.sin, SQUARE, 1e-3, samples=1000)
    assert lines[-1] in capsys.readouterr().err
    assert np.array_equal(first.domain.cells, second.domain.cells) and first.error == second.error
