import numpy as np
import pytest
from scipy.optimize import linprog

import simplexnet as sn


def by_linear_programs(f, lower, upper):
    """The range of the first output, from two programs in the weights of each cell near the box."""
    found = []
    for cell in f.domain.cells:
        corners, values = f.domain.points[cell].T, f.values[cell, 0]
        if (corners.max(axis=1) >= lower).all() and (corners.min(axis=1) <= upper).all():
            for sign in (1, -1):
                best = linprog(sign * values, np.r_[corners, -corners], np.r_[upper, -lower], [np.ones(len(cell))], [1])
                found += [sign * best.fun] if best.success else []
    return min(found, default=np.nan), max(found, default=np.nan)


def random_boxes(rng, count, dim):
    return np.sort(rng.uniform(-1.1, 1.1, (2, count, dim)), axis=0)


@pytest.mark.parametrize("K", [sn.ball(4, dim=1), sn.disc(2), sn.ball(1), sn.sphere(1), sn.box([-1] * 4, [1] * 4)])
def test_ranges_are_those_of_linear_programs(K):
    rng = np.random.default_rng(0)
    f = sn.PLMap(K, rng.normal(size=(K.n_vertices, 2)), "nan")
    lower, upper = random_boxes(rng, 8, K.ambient_dim)
    upper[:2, 0] = lower[:2, 0]
    least, greatest = sn.value_range(f, lower, upper)
    expected = [by_linear_programs(f, *box) for box in zip(lower, upper, strict=True)]
    np.testing.assert_allclose(np.c_[least[:, 0], greatest[:, 0]], expected, atol=1e-8, rtol=0)
    assert np.isfinite(least).sum() >= 6


@pytest.mark.parametrize("shape", [(9, 7), (5, 6, 4), (3, 4, 3, 3)])
@pytest.mark.parametrize("oblique", [False, True])
def test_a_grid_gives_what_its_cells_give(shape, oblique):
    rng, dim = np.random.default_rng(1), len(shape)
    placement = np.eye(dim + 1) + np.pad(rng.uniform(-0.3, 0.3, (dim, dim + 1)), [(0, 1), (0, 0)])
    axes = [np.r_[-1, np.sort(rng.uniform(-1, 1, count - 2)), 1] for count in shape]
    f = sn.grid_map(axes, rng.normal(size=(*shape, 2)), "nan", placement=placement if oblique else None)
    boxes = random_boxes(rng, 60, dim)
    ranges, constant = sn.value_range(f, *boxes), sn.lipschitz_constant(f)
    assert "domain" not in vars(f)
    np.testing.assert_allclose(ranges, sn.value_range(f.linear(), *boxes), atol=1e-11, rtol=0)
    assert constant == pytest.approx(np.linalg.norm(f.linear().gradients, 2, axis=(1, 2)).max(), rel=1e-10)


def test_points_whole_domains_and_batches():
    K, rng = sn.sphere(3), np.random.default_rng(0)
    f = sn.PLMap(K, rng.normal(size=(K.n_vertices, 2)))
    x = np.r_[f.sample_points(3000 - K.n_vertices), K.points].reshape(2, -1, 3)
    np.testing.assert_allclose(sn.value_range(f, x, x), [f(x), f(x)], atol=1e-12, rtol=0)
    assert np.array_equal(sn.value_range(f), [f.values.min(axis=0), f.values.max(axis=0)])
    assert sn.value_range(f, np.empty((0, 3)), np.empty((0, 3)))[0].shape == (0, 2)
    line = sn.grid_map([[0, 1, 2]], [0, 4, 1])
    assert np.array_equal(sn.value_range(line, 0.5, 2), [[1], [4]])
    assert np.array_equal(sn.value_range(line, [0.5], [2]), [[1], [4]])
    assert np.array_equal(sn.value_range(line, [0, 0.5], [0.25, 2]), [[[0], [1]], [[1], [4]]])


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1, 5e6)])
def test_small_and_far_meshes(scale, shift):
    K, rng = sn.box([-1] * 3, [1] * 3, 4), np.random.default_rng(0)
    values, boxes = rng.random(K.n_vertices), random_boxes(rng, 50, 3).clip(-1, 1)
    moved = sn.value_range(sn.PLMap(K.with_points(K.points * scale + shift), values), *(boxes * scale + shift))
    np.testing.assert_allclose(moved, sn.value_range(sn.PLMap(K, values), *boxes), atol=1e-7, rtol=0)


def test_a_proven_error_encloses_the_formula():
    f = sn.approximate("sin(3*x) * cos(2*y)", sn.box([-1.1, -1.1], [1.1, 1.1]), 0.01)
    lower, upper = random_boxes(np.random.default_rng(0), 30, 2)
    least, greatest = sn.value_range(f, lower, upper)
    x, y = np.linspace(lower, upper, 300).T
    exact = np.sin(3 * x)[:, :, None] * np.cos(2 * y)[:, None]
    assert f.error.kind == "proven"
    assert np.abs(exact.min(axis=(1, 2)) - least[:, 0]).max() <= f.error.value
    assert np.abs(exact.max(axis=(1, 2)) - greatest[:, 0]).max() <= f.error.value


def test_boxes_that_leave_the_domain():
    square = sn.box([0, 0], [3, 3], 3)
    middles = square.points[square.cells].mean(axis=1)
    frame = sn.subcomplex(square, np.abs(middles - 1.5).max(axis=1) > 0.5)
    f = sn.PLMap(frame, square.points @ [1, 10])
    assert np.array_equal(sn.value_range(f, [1.5, 1.5], [9, 1.75]), [[17], [20.5]])
    with pytest.raises(sn.OutsideError, match=r"1 of 2 boxes miss the domain\. The first, row 1"):
        sn.value_range(f, [[0, 0], [1.2, 1.2]], [1.8, 1.8])
    held = f.replace(outside="nearest")
    assert np.array_equal(sn.value_range(held, [0, 0], [3, 1]), [[0], [13]])
    for box in ([0.5, 0.5], [2.5, 2.5]), ([0, 0], [4, 1]):
        with pytest.raises(sn.OutsideError, match="has no exact range"):
            sn.value_range(held, *box)
    for whole in held.replace(domain=square), sn.grid_map([range(4)] * 2, f.values.reshape(4, 4), "nearest"):
        np.testing.assert_allclose(sn.value_range(whole, [5, -2], [6, 1]), [[3], [13]], atol=1e-13, rtol=0)
        with pytest.raises(sn.OutsideError, match="has no exact range"):
            sn.value_range(whole.replace(outside="extend"), [2, 0], [6, 1])


def test_bad_boxes_are_refused():
    f = sn.grid_map([[0, 1]] * 2, np.eye(2))
    for box in ([0, 1], [1, 0]), ([0, np.nan], [1, 1]):
        with pytest.raises(sn.InputError, match="lower must be at most upper"):
            sn.value_range(f, *box)
    for box in ([0], [1]), (np.zeros((3, 2)), np.ones((2, 2))):
        with pytest.raises(sn.InputError, match=r"one shape \(..., 2\)"):
            sn.value_range(f, *box)


def test_the_lipschitz_constant_is_attained_and_never_passed():
    K, rng = sn.box([0, 0], [1, 1], 3), np.random.default_rng(0)
    assert sn.lipschitz_constant(sn.PLMap(K, K.points @ [[3, 0], [4, 5]])) == pytest.approx(45**0.5, rel=1e-14)
    f = sn.PLMap(K, rng.normal(size=(K.n_vertices, 3)))
    a, b = rng.uniform(0.01, 0.99, (20_000, 2)) + rng.normal(0, 1e-3, (2, 20_000, 2))
    slopes = np.linalg.norm(f(a) - f(b), axis=1) / np.linalg.norm(a - b, axis=1)
    assert 0.9999 < slopes.max() / sn.lipschitz_constant(f) < 1 + 1e-9
