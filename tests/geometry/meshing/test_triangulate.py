import itertools
from fractions import Fraction

import gudhi
import numpy as np
import pytest
from scipy.spatial import ConvexHull, Delaunay

import simplexnet as sn
from simplexnet.geometry.meshing.delaunay import _space
from simplexnet.geometry.meshing.predicates_kernels import exact_sign, quick_sign
from simplexnet.topology.defects import defects
from simplexnet.topology.measures import signed_measures
from simplexnet.topology.quality import cell_quality
from simplexnet.topology.subcomplexes import boundary


def grid(n, dim):
    return np.array(list(itertools.product(range(n), repeat=dim)), float)


def turned(points, space=None, seed=0):
    space = space or points.shape[1]
    return points @ np.linalg.qr(np.random.default_rng(seed).normal(size=(space, space)))[0][: points.shape[1]]


def circle(n):
    angles = np.arange(n) * 2 * np.pi / n
    return np.column_stack([np.cos(angles), np.sin(angles)])


def globe():
    rings = [np.column_stack([circle(12) * y, np.full(12, x)]) for x, y in circle(16)[1:8]]
    return np.vstack([*rings, [0, 0, 1], [0, 0, -1]])


def determinant(matrix):
    minors = (np.delete(matrix[1:], j, axis=1) for j in range(len(matrix)))
    return sum((-1) ** j * matrix[0, j] * determinant(m) for j, m in enumerate(minors)) if len(matrix) else 1


def check_tiles_hull(K, rel=1e-7):
    """Positive cells with the hull's volume and the hull's surface leave no gap, overlap or slit."""
    hull = ConvexHull(K.points - K.points[0])
    assert signed_measures(K.points, K.cells).min() > 0
    assert K.measures.sum() == pytest.approx(hull.volume, rel=rel, abs=0)
    assert boundary(K).measures.sum() == pytest.approx(hull.area, rel=rel, abs=0)


@pytest.mark.parametrize(("dim", "count"), [(2, 3000), (3, 500), (4, 100), (7, 15), (12, 14)])
def test_random_points_match_qhull(dim, count):
    points = np.random.default_rng(dim).normal(size=(count, dim))
    K = sn.triangulate(points)
    assert np.array_equal(K.points, points)
    assert np.array_equal(K.simplices(dim), sn.Complex(Delaunay(points).simplices).simplices(dim))


PLACEMENTS = {
    "as is": lambda points: points,
    "far": lambda points: points / 10 + 5e6,
    "tiny": lambda points: points * 1e-9,
    "turned": turned,
    "turned and far": lambda points: turned(points) / 3 + 5e6,
    "turned, in float32": lambda points: turned(points).astype(np.float32),
}


@pytest.mark.parametrize("placement", PLACEMENTS)
@pytest.mark.parametrize(("n", "dim"), [(12, 2), (5, 3), (3, 4)])
def test_grids(placement, n, dim):
    K = sn.triangulate(PLACEMENTS[placement](grid(n, dim)))
    check_tiles_hull(K, rel=1e-5)
    assert defects(K) == {}
    assert cell_quality(K).min() > 0.6


@pytest.mark.parametrize("placement", PLACEMENTS)
@pytest.mark.parametrize("shape", ["circle", "globe", "cylinder"])
def test_cospherical_points(placement, shape):
    cylinder = np.array([(*point, z / 3) for point in circle(16) for z in range(5)])
    K = sn.triangulate(PLACEMENTS[placement]({"circle": circle(50), "globe": globe(), "cylinder": cylinder}[shape]))
    check_tiles_hull(K, rel=1e-5)
    assert defects(K) == {}
    assert cell_quality(K).min() > 0.01


def test_scattered_lattice_points():
    rng = np.random.default_rng(0)
    for trial in range(40):
        dim = 2 + trial % 3
        points = rng.permutation(grid(4, dim))[: rng.integers(9, 40)]
        K = sn.triangulate(turned(points, seed=trial) + 5e6 * (trial % 2))
        check_tiles_hull(K)
        assert defects(K) == {}


def test_slivers_inside_that_touch_the_hull_leave_no_slit():
    for seed in range(10):
        K = sn.triangulate(turned(grid(4, 3), seed=seed) / 20 + 5e6)
        check_tiles_hull(K, rel=1e-6)
        assert len(K.cells) == 27 * 6


def test_a_tolerance_covers_points_written_with_few_decimals():
    K = sn.triangulate(turned(grid(5, 3)).round(6), tolerance=1e-6)
    assert cell_quality(K).min() > 0.7
    assert K.measures.sum() == pytest.approx(64)


def test_every_distinct_point_is_used():
    rng = np.random.default_rng(0)
    cloud = rng.random((200, 3))
    graded = rng.normal(size=(500, 2)) * 10 ** rng.uniform(-30, 0, (500, 1))
    for points in graded, np.vstack([cloud, cloud[::-1] + 5e6]), np.vstack([cloud, np.nextafter(cloud, 2)]):
        K = sn.triangulate(points)
        assert K.f_vector[0] == len(points)
        assert defects(K).keys() <= {"flat cells"}
        assert sn.betti_numbers(K) == [1] + [0] * K.dim


def test_of_repeated_points_the_first_is_used():
    K = sn.triangulate(np.vstack([grid(3, 2), -0.0 * grid(1, 2), grid(3, 2)]))
    assert (K.n_vertices, K.simplices(0).ravel().tolist()) == (19, list(range(9)))


@pytest.mark.parametrize("offset", [0, 5e6])
@pytest.mark.parametrize(("dim", "space"), [(1, 1), (1, 3), (2, 3), (3, 6)])
def test_points_in_a_flat(dim, space, offset):
    for points in turned(grid(4, dim), space), np.pad(grid(4, dim), ((0, 0), (space - dim, 0))):
        K = sn.triangulate(points + offset)
        assert (K.dim, defects(K)) == (dim, {})
        assert K.measures.sum() == pytest.approx(3**dim)


def test_one_point():
    assert sn.triangulate([[1, 2], [1, 2]]).cells.tolist() == [[0]]


def test_a_complex_keeps_its_point_data():
    K = sn.triangulate(sn.Complex([[0], [1], [2]], np.eye(3), {"t": [4, 5, 6]}))
    assert (K.dim, K.point_data["t"].tolist()) == (2, [4, 5, 6])


@pytest.mark.parametrize("dim", [2, 3])
def test_predicates_match_rational_arithmetic(dim):
    rng = np.random.default_rng(dim)
    for trial in range(40):
        points = rng.integers(-1, 2, (dim + 2, dim)) / 4
        points = turned(points, seed=trial) if trial % 2 else points * 2.0 ** -rng.integers(0, 600, dim)
        space = _space(points, 40)
        exact = np.array([[Fraction(x) for x in point] for point in points])
        rows = exact[1:] - exact[0]
        lift = (rows**2).sum(axis=1) - (rows @ space.shear.tolist()) ** 2 / 2**space.shift
        for matrix in rows[:-1], np.column_stack([rows, lift]):
            sign = np.sign(determinant(matrix))
            assert exact_sign(space, len(matrix)) == sign
            assert quick_sign(space, len(matrix)) in (sign, 2)


@pytest.mark.parametrize("dim", [2, 3])
def test_the_alpha_complex_matches_gudhi(dim):
    points = np.random.default_rng(dim).random((150, dim))
    tree = gudhi.AlphaComplex(points=points).create_simplex_tree()
    theirs = list(tree.get_simplices())
    for alpha in 0.01, 0.08, 0.15:
        K = sn.triangulate(points, alpha=alpha, pure=False)
        ours = sorted(simplex for i in range(K.dim + 1) for simplex in K.simplices(i).tolist())
        assert ours == sorted(simplex for simplex, square in theirs if square <= alpha**2)
    assert np.array_equal(sn.triangulate(points, alpha=0.15).cells, K.cells)


def test_the_alpha_shape_of_a_grid_with_a_hole():
    points = grid(8, 2)
    points = points[np.abs(points - 3.5).max(axis=1) > 1]
    assert sn.betti_numbers(sn.triangulate(turned(points), alpha=0.5**0.5)) == [1, 1, 0]


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        (np.empty((0, 2)), {}, "no points"),
        ([[0, 0], [1, np.nan]], {}, "row 1"),
        (grid(2, 2), {"alpha": 0.1}, "smallest circumradius is 0.707107"),
        (grid(2, 2), {"alpha": -1}, "positive"),
        (grid(2, 2), {"max_edge": 1}, "apply to a polygon"),
        (grid(9, 2), {"max_cells": 100}, "max_cells"),
        (np.eye(60), {}, "50 dimensions"),
    ],
)
def test_refusals(points, options, message):
    with pytest.raises(sn.SimplexnetError, match=message):
        sn.triangulate(points, **options)
