import numpy as np
import pytest
import shapely
from scipy.spatial.transform import Rotation

import simplexnet as sn
from simplexnet.geometry.elements.split import MAX_CONCAVE_CORNERS, split, split_polygons
from simplexnet.topology.measures import signed_measures
from simplexnet.topology.source import Block
from simplexnet.topology.subcomplexes import boundary


def star(rng, n):
    angles = 2 * np.pi * (np.arange(n) + 0.9 * rng.random(n)) / n
    return np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(0.05, 1, (n, 1))


COMB = [(0, 0), (5, 0), (5, 3), (4, 3), (4, 1), (3, 1), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)]
STRAIGHT_CORNERS = [(0, 0), (1, 0), (2, 0), (2, 1), (2, 2), (1, 2), (0, 2), (0, 1)]
KEYHOLE = [(0, 0), (3, 0), (3, 3), (0, 3), (0, 0), (1, 1), (1, 2), (2, 2), (2, 1), (1, 1)]
DART = [(0, 0), (2, 1), (4, 0), (2, 3)]


@pytest.mark.parametrize("ring", [COMB, STRAIGHT_CORNERS, KEYHOLE, DART, *range(4, 40, 5)])
def test_triangles_tile_a_polygon_from_any_first_corner_in_any_plane(ring):
    rng = np.random.default_rng(0)
    flat = star(rng, ring) if isinstance(ring, int) else np.array(ring, float)
    n = len(flat)
    rings = (np.arange(n)[:, None] + np.arange(n)) % n
    tilted = Rotation.random(random_state=n).apply(np.pad(flat, ((0, 0), (0, 1)))) + 10
    for points in flat, tilted:
        for sign, triangles in (1, split_polygons(rings, points)), (-1, split_polygons(rings[:, ::-1].copy(), points)):
            areas = sign * signed_measures(flat, triangles.reshape(-1, 3)).reshape(n, n - 2)
            assert (areas > 1e-9).all()
            np.testing.assert_allclose(areas.sum(axis=1), shapely.Polygon(flat).area)


def test_a_convex_polygon_is_a_fan_even_if_it_is_not_planar():
    points = np.array([[0, 0, 0], [1, 0, 0.3], [1, 1, 0], [0, 1, 0.3]])
    assert split_polygons(np.array([[1, 2, 3, 0]]), points).tolist() == [[[1, 2, 3], [1, 3, 0]]]


def test_polygons_that_cross_themselves_or_have_no_area_still_give_a_disc():
    for points in np.random.default_rng(0).random((9, 3)), np.zeros((9, 3)):
        K = sn.Complex(split_polygons(np.arange(9)[None], points)[0])
        assert K.f_vector == (9, 15, 7)


def test_a_huge_non_convex_polygon_is_refused():
    n = MAX_CONCAVE_CORNERS + 1
    with pytest.raises(sn.LimitError, match="corners"):
        split_polygons(np.arange(n)[None], star(np.random.default_rng(0), n))


@pytest.mark.parametrize("seed", range(10))
def test_mixed_solids_conform_under_any_numbering(seed):
    """A 3 x 3 x 3 grid: one column of wedges, one cube of pyramids, and hexahedra."""
    rng = np.random.default_rng(seed)
    grid = np.arange(64).reshape(4, 4, 4)
    points = np.vstack([np.argwhere(grid >= 0), [1.5, 1.5, 1.5]]).astype(float)
    ring = [(0, 0), (1, 0), (1, 1), (0, 1)]
    cubes = {
        c: np.array([grid[c[0] + i, c[1] + j, c[2] + k] for k in (0, 1) for i, j in ring]) for c in np.ndindex(3, 3, 3)
    }
    middle = cubes.pop((1, 1, 1))
    bases = [[0, 1, 2, 3], [7, 6, 5, 4], [0, 4, 5, 1], [1, 5, 6, 2], [2, 6, 7, 3], [3, 7, 4, 0]]
    column = [cubes.pop((0, 1, k)) for k in range(3)]
    elements = {
        "pyramid": [[*middle[base], 64] for base in bases],
        "wedge": [cube[half] for cube in column for half in ([0, 1, 2, 4, 5, 6], [0, 3, 2, 4, 7, 6])],
        "hexahedron": list(cubes.values()),
    }
    number = rng.permutation(65)
    points = points[np.argsort(number)]
    cells = np.vstack([split(Block(kind, number[np.array(rows)]), points)[0] for kind, rows in elements.items()])
    volumes = signed_measures(points, cells)
    assert (volumes > 0.01).all()
    assert volumes.sum() == pytest.approx(27)
    assert len(boundary(sn.Complex(cells, points)).cells) == 6 * 9 * 2


def test_a_hexahedron_collapsed_to_a_wedge_gives_three_tetrahedra():
    points = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [0, 1, 1.0]])
    cells, parents = split(Block("hexahedron", np.array([[0, 1, 2, 2, 3, 4, 5, 5]])), points)
    np.testing.assert_allclose(signed_measures(points, cells), [1 / 6] * 3)
    assert parents.tolist() == [0, 0, 0]
