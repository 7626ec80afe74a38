import itertools

import numpy as np
import pytest
from scipy.optimize import linprog

import simplexnet as sn
from simplexnet.geometry.charts import build_charts
from simplexnet.geometry.locate import overlay
from simplexnet.geometry.locate.overlay_kernels import Pieces


def soup(rng, count, dim, space):
    points = rng.normal(size=(count * (dim + 1), space))
    return Pieces(points, np.arange(len(points)).reshape(count, -1), rng.normal(size=(len(points), 1)))


def gap_by_linear_programming(a, b):
    """The largest difference of values over the points that two simplices share, or -1."""
    ones = np.r_[np.ones(len(a[0])), np.zeros(len(b[0]))]
    equations = np.vstack([np.vstack([a[0], -b[0]]).T, ones, 1 - ones])
    right = np.r_[np.zeros(a[0].shape[1]), 1, 1]
    costs = np.r_[a[1], -b[1]].ravel()
    results = [linprog(sign * costs, A_eq=equations, b_eq=right) for sign in (1, -1)]
    return max(abs(result.fun) for result in results) if results[0].status == 0 else -1


@pytest.mark.parametrize(
    ("a", "b", "space"),
    [(1, 1, 1), (1, 1, 2), (2, 2, 2), (2, 2, 3), (1, 3, 3), (3, 2, 3), (3, 3, 3), (4, 4, 4)],
)
def test_gaps_match_linear_programming(a, b, space):
    rng, count = np.random.default_rng(a + b), 40
    first, second = soup(rng, count, a, space), soup(rng, count, b, space)
    cutters = overlay.as_cutters(second, build_charts(sn.Complex(second.cells, second.points)), 1e-14, 1e-14)
    gaps = overlay.largest_gaps(first, cutters, np.arange(count), np.arange(count))
    expected = [
        gap_by_linear_programming((first.points[i], first.values[i]), (second.points[j], second.values[j]))
        for i, j in zip(first.cells, second.cells, strict=True)
    ]
    assert 0 < (gaps.sizes >= 0).sum() < count
    np.testing.assert_allclose(gaps.sizes, expected, atol=1e-8, rtol=0)
    assert gaps.misses.max() < 1e-10


def test_batches_are_small_and_hold_every_pair(monkeypatch):
    monkeypatch.setattr(overlay, "PAIRS_AT_ONCE", 2000)
    pieces = soup(np.random.default_rng(0), 150, 2, 2)
    locator = sn.Locator(sn.Complex(pieces.cells, pieces.points))
    batches = list(overlay.nearby_pairs(locator, pieces.points, pieces.cells, 0.0))
    lower, upper = pieces.points[pieces.cells].min(axis=1), pieces.points[pieces.cells].max(axis=1)
    expected = [
        (i, j)
        for i, j in itertools.product(range(150), repeat=2)
        if (lower[i] <= upper[j]).all() and (lower[j] <= upper[i]).all()
    ]
    assert sorted(pair for batch in batches for pair in zip(*batch, strict=True)) == expected
    assert max(len(rows) for rows, _ in batches) < len(expected) / 4


def test_the_rim_is_the_boundary_and_the_creases():
    cells = np.array([[0, 1], [2, 1], [2, 3]])
    for points, expected in (
        ([0, 1, 2, 3], {(0, 1), (2, 0)}),
        ([0, 1, 3, 2], {(0, 1), (1, 1), (2, 0), (2, 1)}),
    ):
        assert set(zip(*overlay.rim(np.array(points, float)[:, None], cells), strict=True)) == expected
