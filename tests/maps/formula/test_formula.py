import mpmath
import numpy as np
import pytest

import simplexnet as sn
from simplexnet.maps.formula.parser import Formula

X = np.random.default_rng(0).uniform(0.1, 0.9, (50, 4))
x, y, z, w = X.T


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x, y, 0.1*sin(6*x)*exp(-y**2)", [x, y, 0.1 * np.sin(6 * x) * np.exp(-(y**2))]),
        ("-x^2, 2^-y, x^y^z, x-y-z, x/y/z", [-(x**2), 2**-y, x ** (y**z), x - y - z, x / y / z]),
        ("x0 + x3, w, 3", [x + w, w, 3 + 0 * x]),
        ("(x - 1)^3, (x - 1)**-2, x^0, x^.5", [(x - 1) ** 3, (x - 1) ** -2, x**0, x**0.5]),
        ("min(x, y, z), max(x, .5), abs(x - y)", [X[:, :3].min(axis=1), np.maximum(x, 0.5), abs(x - y)]),
        ("tan(x) + atan(y) * tanh(z), log(e*x) - cos(pi*y)", [
            np.tan(x) + np.arctan(y) * np.tanh(z), np.log(np.e * x) - np.cos(np.pi * y)
        ]),
        ("\t(SIN(X),\r\n 1E-3 * Pi * +Y) ", [np.sin(x), 1e-3 * np.pi * y]),
        ("[x, y]", [x, y]),
        ("(x) * (y)", [x * y]),
        ("+".join(["x"] * 3000), [3000 * x]),
    ],
    ids=range(10),
)  # fmt: skip
def test_formulas_mean_what_they_do_in_numpy(text, expected):
    assert np.allclose(Formula(text, 4)(X), np.column_stack(expected), rtol=1e-12)


@pytest.mark.parametrize(
    ("text", "problem", "character"),
    [
        ("x + foo(y)", "unknown name 'foo'", 5),
        ("__import__('os')", "unknown name", 1),
        ("x.real", "expected an operator", 2),
        ("x + z", "no coordinate z", 5),
        ("2x", "expected an operator", 2),
        ("x ** 9**9", "exponent", 3),
        ("x + 1e999", "not a finite", 5),
        ("x + 1/0", "not a finite", 6),
        ("sin(x", "closing bracket", 6),
        ("sin x", "opening bracket", 5),
        ("sin(x, y)", "one argument", 1),
        ("max(x)", "two arguments", 1),
        ("x,", "not the end", 3),
        ("", "not the end", 1),
        ("1+" + "(" * 500 + "x" + ")" * 500, "nesting", 103),
        ("-" * 500 + "x", "nesting", 101),
    ],
    ids=range(16),
)
def test_a_bad_formula_is_refused_at_its_place(text, problem, character):
    with pytest.raises(sn.InputError, match=f"{problem}.*at character {character} "):
        Formula(text, 2)


def test_a_huge_formula_is_refused():
    with pytest.raises(sn.InputError, match="over the limit"):
        Formula("x+" * 10**6 + "x", 1)


def test_random_text_parses_or_is_refused():
    rng, parsed = np.random.default_rng(0), 0
    words = [*"xy()+-*/^,.1e[]²\0", "**", "sin(", "max(", "0", "x1", "1e308"]
    for _ in range(3000):
        try:
            parsed += len(Formula("".join(rng.choice(words, rng.integers(1, 7))), 2).outputs) > 0
        except sn.InputError as error:
            assert "at character" in str(error)
    assert parsed > 100


def test_a_composite_is_one_formula():
    both = Formula("x*y + z", 3).after(Formula("x, 2, x^2", 1))
    assert both(X[:, :1])[:, 0] == pytest.approx(2 * x + x**2)


def test_rounding_on_a_rim_is_not_a_negative_argument():
    angles = np.linspace(0, 7, 200)
    values = Formula("sqrt(1 - x^2 - y^2)", 2)(np.column_stack([np.cos(angles), np.sin(angles)]))
    assert (values < 1e-7).all()
    assert np.isnan(Formula("sqrt(1 - x^2)", 1)([[1 + 1e-12]])).all()


@pytest.mark.parametrize(
    ("text", "exact"),
    [
        *((f"{name}(x)", getattr(mpmath, name)) for name in ("sin", "cos", "tan", "exp", "tanh", "atan")),
        ("log(abs(x))", lambda t: mpmath.log(abs(t))),
        ("sqrt(abs(x)) + 0.1", lambda t: mpmath.sqrt(abs(t)) + 0.1),
        ("x^3 - x*x*7", lambda t: t**3 - t * t * 7),
        ("3 / x", lambda t: 3 / t),
        ("abs(x)^-0.3 * min(x, 1)", lambda t: abs(t) ** -0.3 * min(t, 1)),
    ],
)
def test_enclosures_hold_the_exact_values_and_little_more(text, exact):
    rng = np.random.default_rng(0)
    lower = rng.normal(size=200) * 10 ** rng.uniform(-3, 2, 200)
    upper = lower + np.where(np.arange(200) < 100, 0, 10 ** rng.uniform(-12, 1, 200))
    low, high = Formula(text, 1).enclose(lower[:, None], upper[:, None])[0][:, 0].T
    with mpmath.workdps(50):
        for a, b, least, most in zip(lower, upper, low.tolist(), high.tolist(), strict=True):
            assert all(least <= exact(mpmath.mpf(t)) <= most for t in np.linspace(a, b, 1 if a == b else 9))
    assert np.allclose(low[:100], high[:100], rtol=1e-10, atol=0)
