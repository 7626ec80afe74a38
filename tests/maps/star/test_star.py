import numpy as np
import pytest

import simplexnet as sn
from simplexnet.maps.formula.parser import Formula

SQUARE, CUBE = sn.box([0, 0], [1, 1]), sn.box([0, 0, 0], [1, 1, 1])
WAVE = "x + 0.1*sin(pi*x)*sin(5*y), y^2"
RADIAL = "x/sqrt(x^2+y^2+z^2), y/sqrt(x^2+y^2+z^2), z/sqrt(x^2+y^2+z^2)"


def wave(p):
    return np.column_stack([p[:, 0] + 0.1 * np.sin(np.pi * p[:, 0]) * np.sin(5 * p[:, 1]), p[:, 1] ** 2])


def radial(p):
    return p / np.linalg.norm(p, axis=1, keepdims=True)


def power(n):
    def g(p):
        angle, radius = n * np.arctan2(p[:, 1], p[:, 0]), np.hypot(p[:, 0], p[:, 1])
        return np.column_stack([radius * np.cos(angle), radius * np.sin(angle), p[:, 2:]])

    return g


def check(f, g, eps, count=40_000):
    """On fresh points, drawn towards the faces: the error, and the star condition for g projected on L."""
    K, L, rng = f.domain, f.codomain, np.random.default_rng(0)
    g = Formula(g, K.ambient_dim) if isinstance(g, str) else g
    assert isinstance(f, sn.SimplicialMap)
    for block in K.blocks:
        cells, weights = rng.choice(block, count), rng.dirichlet(np.full(block.shape[1], 0.3), count)
        y = g(np.einsum("ni,nid->nd", weights, K.points[cells]))
        found = np.einsum("ni,nid->nd", weights, L.points[f.vertex_map[cells]])
        assert np.linalg.norm(y - found, axis=1).max() <= f.error.value <= eps
        home, shares, _ = sn.Locator(L).closest(y)
        is_image = L.cells[home][:, None] == f.vertex_map[cells][..., None]
        assert (is_image * shares[:, None]).sum(axis=2).min() > 0


def uneven_square():
    points = np.vstack([np.random.default_rng(3).random((25, 2)), SQUARE.points])
    return sn.triangulate(points)


CASES = {
    "smooth": (WAVE, SQUARE, 0.05, SQUARE, 7_000),
    "nearly the identity": ("x + 0.001*x*(1 - x), y", SQUARE, 0.05, SQUARE, 10_000),
    "onto the boundary": ("x*y, 0", SQUARE, 0.05, SQUARE, 2_000),
    "kinks and collapse": ("min(2*x, 1), max(0, 2*y - 1)", SQUARE, 0.1, SQUARE, 5_000),
    "a singularity": ("sqrt(x), y", SQUARE, 0.1, SQUARE, 15_000),
    "a constant": ("0.3, 0.4", SQUARE, 0.01, SQUARE, 2),
    "just outside": ("1.04*x - 0.02, 1.04*y - 0.02", SQUARE, 0.05, SQUARE, 10_000),
    "an uneven target": (WAVE, SQUARE, 0.2, uneven_square(), 30_000),
    "a disc": ("x*cos(y) - y*sin(y), x*sin(y) + y*cos(y)", sn.disc(2), 0.15, sn.disc(3), 10_000),
    "mixed dimensions": (
        WAVE,
        sn.Complex([[0, 1, 2], [2, 3], [4]], [[0, 0], [1, 0], [0.5, 0.5], [0, 1], [1, 1], [9, 9]]),
        0.05,
        SQUARE,
        2_000,
    ),
    "a curve in a solid": ("0.5 + 0.4*cos(9*x), 0.5 + 0.4*sin(9*x), x", sn.box(0, 1), 0.05, CUBE, 300),
    "a solid": ("x + 0.1*sin(pi*x)*sin(5*y), y^2, z", CUBE, 0.35, CUBE, 30_000),
    "off a surface": ("-y, x, z*0.97", sn.sphere(3), 0.2, sn.sphere(4), 15_000),
    "far off a surface": (
        "x, y, 0.09",
        SQUARE,
        0.1,
        SQUARE.with_points(np.pad(SQUARE.points, [(0, 0), (0, 1)])),
        20_000,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_error_and_the_star_condition_are_proven_and_hold(name):
    g, K, eps, L, most_cells = CASES[name]
    f = sn.approximate(g, K, eps, target=L)
    check(f, g, eps)
    assert (f.error.kind, f.notes["star_condition"]) == ("proven", "proven")
    assert len(f.domain.cells) <= most_cells
    assert f.domain.measures.sum() == pytest.approx(K.measures.sum())
    assert f.codomain.measures.sum() == pytest.approx(L.measures.sum())


def test_a_narrow_spike_is_found():
    g = "0.2 + 0.5*exp(-1e7*((x - 0.3137)^2 + (y - 0.7219)^2)), 0.5"
    f = sn.approximate(g, SQUARE, 0.05, target=SQUARE)
    check(f, g, 0.05)
    assert f([0.3137, 0.7219])[0] == pytest.approx(0.7, abs=0.05)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (1, 5e6)])
def test_a_python_function_at_any_scale_and_offset(scale, shift):
    def g(p):
        return wave((p - shift) / scale) * scale + shift

    K = SQUARE.with_points(SQUARE.points * scale + shift)
    f = sn.approximate(g, K, 0.1 * scale, target=K, samples=10_000)
    check(f, g, 0.1 * scale, 200_000)
    assert (f.error.kind, f.notes["star_condition"], f.degree()) == ("sampled", "sampled", 1)


def test_a_lipschitz_constant_proves_it():
    f = sn.approximate(wave, SQUARE, 0.2, target=SQUARE, lipschitz=3)
    check(f, wave, 0.2)
    assert f.error.kind == "proven"


def test_a_map_that_is_simplicial_already_needs_no_subdivision():
    K = uneven_square()
    f = sn.approximate("2*y, x", K, 0.01, target=K.with_points(K.points[:, ::-1] * [2, 1]))
    assert f.vertex_map.tolist() == list(range(K.n_vertices))
    assert (f.error.value < 1e-12, f.notes["star_condition"], f.degree()) == (True, "up to rounding", -1)


def test_the_paper_s_procedure_takes_over_twenty_times_the_cells():
    f = sn.approximate(WAVE, SQUARE, 0.5, target=SQUARE, method="barycentric")
    check(f, WAVE, 0.5)
    t1, t2 = f.notes["t1"], f.notes["t2"]
    assert (len(f.domain.cells), len(f.codomain.cells), t2) == (2 * 6**t1, 2 * 6**t2, 2)
    # Even if one subdivision fewer had done for the paper.
    assert 20 * len(sn.approximate(WAVE, SQUARE, 0.5, target=SQUARE).domain.cells) < 2 * 6 ** (t1 - 1)
    assert sn.approximate("x, y", SQUARE, 0.5, target=SQUARE, method="barycentric").notes["t1"] == 2


@pytest.mark.parametrize(("dim", "n", "eps"), [(1, 5, 0.02), (1, -2, 0.02), (2, 2, 0.3), (2, -3, 0.4)])
def test_powers_of_true_spheres(dim, n, eps):
    S = sn.sphere(1, dim=dim)
    f = sn.approximate(
        power(n), S, eps, target=S, domain_homeomorphism=radial, target_homeomorphism=radial, samples=10_000
    )
    check(f, lambda p: power(n)(radial(p)), eps)
    assert (f.degree(), f.homology_map(dim).tolist(), f.error.kind) == (n, [[n]], "sampled")
    middles = f.domain.points[f.domain.cells].mean(axis=1)
    assert np.linalg.norm(radial(f(middles)) - power(n)(radial(middles)), axis=1).max() <= f.error.value


@pytest.mark.parametrize(("onto", "kind"), [(RADIAL, "proven"), (radial, "sampled")])
def test_the_antipodal_map_is_proven_if_the_homeomorphisms_are_formulas(onto, kind):
    S = sn.sphere(1)
    f = sn.approximate("-x, -y, -z", S, 0.3, target=S, domain_homeomorphism=RADIAL, target_homeomorphism=onto)
    check(f, lambda p: -radial(p), 0.3)
    assert (f.degree(), f.error.kind) == (-1, kind)


def test_a_linear_map_of_the_true_torus_has_its_determinant():
    def linear(matrix):
        def g(p):
            angles = np.arctan2(p[:, 1], p[:, 0]), np.arctan2(p[:, 2], np.hypot(p[:, 0], p[:, 1]) - 1)
            u, v = np.array(matrix) @ angles
            return np.column_stack(
                [(1 + 0.4 * np.cos(v)) * np.cos(u), (1 + 0.4 * np.cos(v)) * np.sin(u), 0.4 * np.sin(v)]
            )

        return g

    T, g = sn.torus((12, 6)), linear([[2, 1], [1, -1]])
    f = sn.approximate(g, T, 0.5, target=T, target_homeomorphism=linear(np.eye(2)), samples=10_000)
    check(f, g, 0.5)
    assert f.degree() == -3
    assert abs(round(np.linalg.det(f.homology_map(1)))) == 3


def step(size):
    return lambda p: np.column_stack([0.5 * p[:, 0] + size * (p[:, 0] > 0.37), p[:, 1]])


CRACKED = sn.Complex([[0, 1, 2], [3, 4, 5]], [[0, 0], [1, 0], [1, 1], [0, 0], [1, 1], [0, 1]])


@pytest.mark.parametrize(
    ("g", "eps", "options", "message"),
    [
        ("1.2*x, y", 0.1, {}, r"at \(1, [01]\) .* 0.2 from the target. That distance alone"),
        ("x, y + 0.3*x*(1 - x)", 0.05, {}, "That distance alone"),
        (step(0.3), 0.05, {}, r"jumps by 0.3 at \(0.37,"),
        (step(0.01), 0.05, {}, r"jumps by 0.01 at \(0.37,"),
        (WAVE, 0.1, {"target": CRACKED}, "a crack"),
        (WAVE, 1e-5, {}, "likely over"),
        ("0.3, 0.4", 1e-15, {}, "rounding of the target"),
        (WAVE, 0.01, {"max_cells": 500}, "more than 500 cells"),
        (WAVE, 0.2, {"max_cells": 5000, "method": "barycentric"}, "t1 = 4, t2 = 4 is not enough"),
    ],
)
def test_what_cannot_be_reached_says_why(g, eps, options, message):
    with pytest.raises(sn.ToleranceError, match=message):
        sn.approximate(g, SQUARE, eps, **{"target": SQUARE} | options)


def test_lone_vertices_are_snapped_unless_two_places_are_closest():
    cloud = sn.Complex([[0], [1]], [[0.1, 0.7], [0.3, 0.3]])
    check(sn.approximate("x, y", cloud, 0.01, target=SQUARE), "x, y", 0.01)
    with pytest.raises(sn.ToleranceError, match=r"at \(0.3, 0.3\)"):
        sn.approximate("x, y", cloud, 0.01, target=CRACKED)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": CUBE}, "g gives 2 coordinates, but the target has 3"),
        ({"target": sn.Complex([[0, 1, 2]])}, "must have points"),
        ({"target": sn.Complex([[0]], [[0, 0]])}, "only vertices"),
        ({"target": "square.obj"}, "must be a Complex"),
        ({"target": sn.Complex([[0, 1, 2], [2, 3]], SQUARE.points)}, r"pure, but its simplex \[2, 3\]"),
        ({"method": "uniform"}, "method must be one of"),
        ({"domain_homeomorphism": wave, "lipschitz": 1}, "compose it into g"),
        ({"target_homeomorphism": 3}, "target_homeomorphism must be a function"),
        ({"homeomorphism": wave}, "no option homeomorphism"),
    ],
)
def test_wrong_arguments(options, message):
    with pytest.raises(sn.InputError, match=message):
        sn.approximate(WAVE, SQUARE, 0.1, **{"target": SQUARE} | options)


@pytest.mark.parametrize("eps", [0.2, 0.1])
@pytest.mark.parametrize("seed", range(2))
def test_an_image_that_cuts_across_a_sharp_pleat_is_drawn_round_it(eps, seed):
    """The order of the cells decides which of two holds a point on their edge, and must not matter."""
    profile = np.array([[0, 0], [0.48, 0], [0.49, 0.03], [0.5, 0.06], [0.51, 0.03], [0.52, 0], [1, 0]])
    L = sn.box([0, 0], [1, 1], (6, 2))
    L = L.with_points(np.column_stack([profile.repeat(3, axis=0), L.points[:, 1]])[:, [0, 2, 1]])
    L = sn.Complex(np.random.default_rng(seed).permutation(L.cells), L.points)
    f = sn.approximate("x, y, 0.01", SQUARE, eps, target=L)
    x = f.sample_points(20_000)
    assert np.linalg.norm(f(x) - np.c_[x, np.full(len(x), 0.01)], axis=1).max() <= f.error.value <= eps
    assert (f.error.kind, f.notes["star_condition"]) == ("proven", "proven") and 0.04 < f.notes["drawn_by"] < eps
    images = f.values[f.domain.cells]
    areas = np.linalg.norm(np.cross(images[:, 1] - images[:, 0], images[:, 2] - images[:, 0]), axis=1) / 2
    assert areas.sum() > 0.8 * L.measures.sum() and f.values[:, 2].max() == 0.06


def test_spot_onto_its_decimation(shared):
    igl, spot = pytest.importorskip("igl"), sn.load(shared / "meshes" / "spot.obj")
    points, cells, *_ = igl.qslim(spot.points, spot.cells.astype(np.int32), 1500)
    eps = 0.05 * np.linalg.norm(np.ptp(spot.points, axis=0))
    f = sn.approximate("x,y,z", spot, eps, target=sn.Complex(cells, points))
    x = f.sample_points(20_000)
    assert f.degree() == 1 and np.linalg.norm(f(x) - x, axis=1).max() <= f.error.value <= eps
