import itertools

import numpy as np
import pytest

import simplexnet as sn
from simplexnet.topology.adjacency import components
from simplexnet.topology.defects import defects
from simplexnet.topology.faces import flipped
from simplexnet.topology.manifold import is_manifold, singular_simplices
from simplexnet.topology.orientation import is_orientable, is_oriented, orient
from simplexnet.topology.quality import cell_quality, mesh_size
from simplexnet.topology.subcomplexes import boundary, compact, link, skeleton, star, subcomplex

MOBIUS = sn.Complex([[i, (i + 1) % 5, (i + 2) % 5] for i in range(5)])


def closure(K):
    return {tuple(simplex) for dim in range(K.dim + 1) for simplex in K.simplices(dim).tolist()}


def suspension(K):
    return sn.Complex([(*cell, K.n_vertices + pole) for cell in K.cells.tolist() for pole in (0, 1)])


def test_star_link_and_skeleton_follow_their_definitions():
    rng = np.random.default_rng(0)
    K = sn.Complex([rng.choice(12, rng.integers(1, 5), replace=False) for _ in range(25)])
    everything = closure(K)
    for simplex in everything:
        around = {face for face in everything if tuple(sorted({*face, *simplex})) in everything}
        assert closure(star(K, simplex)) == around
        assert closure(link(K, simplex)) == {face for face in around if not {*face} & {*simplex}}
    for dim in range(5):
        assert closure(skeleton(K, dim)) == {face for face in everything if len(face) <= dim + 1}


@pytest.mark.parametrize("simplex", [9, (0, 1, 3), (0, 0), (), 0.5])
def test_star_needs_a_simplex_of_the_complex(simplex):
    with pytest.raises(sn.InputError, match="simplex"):
        star(sn.Complex([[0, 1, 2], [1, 2, 3]]), simplex)


def test_the_boundary_faces_outward_and_keeps_data():
    K = sn.box([0] * 3, [1, 2, 3], 2)
    K = K.with_data({"x": K.points[:, 0]}, {"id": np.arange(48)})
    surface = compact(boundary(K))
    assert surface.n_vertices == 26
    assert np.linalg.det(surface.points[surface.cells]).sum() / 6 == pytest.approx(6)
    assert np.array_equal(surface.point_data["x"], surface.points[:, 0])
    assert all(map(set.issubset, map(set, boundary(K).cells), K.cells[surface.cell_data["id"]]))
    assert len(boundary(surface).cells) == 0


def test_subcomplex_by_mask_or_index():
    K = sn.disc(1).with_data(cell_data={"id": np.arange(8)})
    assert subcomplex(K, [5, 2]).cell_data["id"].tolist() == [5, 2]
    assert len(subcomplex(K, np.arange(8) < 3).cells) == 3
    assert len(subcomplex(K, []).cells) == 0
    with pytest.raises(sn.InputError, match="8 cells"):
        subcomplex(K, [8])


def test_components():
    assert components(sn.Complex([(5, 6, 1), (0, 4), (7,), (4, 8)])).tolist() == [0, 1, -1, -1, 0, 1, 1, 2, 0]


@pytest.mark.parametrize("K", [sn.ball(2), sn.sphere(2), sn.disc(2), sn.sphere(1, dim=1), sn.torus(6)], ids=repr)
def test_orient_restores_scrambled_cells(K):
    scrambled = sn.Complex(flipped(K.cells, np.random.default_rng(0).random(len(K.cells)) < 0.8), K.points)
    assert is_orientable(scrambled) and not is_oriented(scrambled)
    assert np.array_equal(orient(scrambled).cells, K.cells)


def test_an_open_surface_follows_most_of_its_cells():
    K = subcomplex(sn.sphere(2), range(20))
    inward = flipped(K.cells, np.full(20, True))
    assert np.array_equal(orient(sn.Complex([K.cells[0], *inward[1:]], K.points)).cells, inward)


def test_a_mobius_band_is_a_manifold_that_cannot_be_oriented():
    assert is_manifold(MOBIUS)
    assert defects(MOBIUS)["non-orientable pieces"] == 1
    with pytest.raises(sn.InputError, match="not orientable"):
        orient(MOBIUS)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([[0, 1], [0, 2], [0, 3]], [[[0]]]),
        ([[0, 1, 2], [0, 3, 4]], [[[0]], []]),
        ([[0, 1, 2], [0, 1, 3], [0, 1, 4]], [[], [[0, 1]]]),
        ([[0, 1, 2, 3], [0, 4, 5, 6]], [[[0]], [], []]),
        ([[0, 1, 2, 3], [0, 1, 4, 5]], [[], [[0, 1]], []]),
        (suspension(sn.torus(3)).cells, [[[9], [10]], [], []]),
        (suspension(MOBIUS).cells, [[[5], [6]], [], []]),
    ],
)
def test_singular_simplices(cells, expected):
    K = sn.Complex(cells)
    assert [simplices.tolist() for simplices in singular_simplices(K)] == expected
    assert not is_manifold(K)


def test_manifolds_in_four_dimensions():
    numbers = np.pad(np.arange(27).reshape(3, 3, 3), (0, 1), mode="wrap").ravel()
    three_torus = sn.Complex(numbers[sn.box([0] * 3, [1] * 3, 3).cells])
    assert is_manifold(three_torus)
    assert not is_manifold(suspension(three_torus))
    assert is_manifold(sn.box([0] * 4, [1] * 4, 2))
    assert is_manifold(sn.Complex(list(itertools.combinations(range(6), 5))))


def test_only_loose_simplices_spoil_a_manifold():
    assert is_manifold(sn.Complex([(0, 1, 2), (1, 0)]))
    assert not is_manifold(sn.Complex([(0, 1, 2), (2, 3)]))


def test_each_defect_is_counted():
    K = sn.box([0, 0], [2, 2], 2)
    assert defects(K) == {}
    points = [*K.points, [0, 0], [5, 5], [6, 6], [7, 7], [9, 0]]
    cells = [*flipped(K.cells, np.arange(8) == 0), (10, 11, 12), (8, 13)]
    assert defects(sn.Complex(cells, points)) == {
        "unused vertices": 1,
        "repeated points": 1,
        "flat cells": 1,
        "inverted cells": 1,
        "loose simplices": 1,
        "misoriented facets": 2,
    }
    assert defects(sn.Complex([[0], [0]], [[1.0]])) == {"repeated cells": 1}
    assert defects(sn.Complex(np.empty((0, 3), int), np.empty((0, 2)))) == {}


@pytest.mark.parametrize("dim", [1, 2, 3, 5])
def test_a_regular_simplex_has_quality_one(dim):
    K = sn.Complex([range(dim + 1)], 1e-9 * np.eye(dim + 1))
    assert cell_quality(K) == pytest.approx([1])
    assert mesh_size(K) * 1e9 == pytest.approx(2**0.5)


def test_quality_of_other_triangles():
    K = sn.Complex([[0, 1, 2], [0, 1, 3], [0, 4, 5]], [[0, 0], [1, 0], [0, 1], [2, 0], [0, 0], [0, 0]])
    assert cell_quality(K) == pytest.approx([3**0.5 / 2, 0, 0])
