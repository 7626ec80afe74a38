import math

import numpy as np
import pytest
import trimesh

import simplexnet as sn
from simplexnet.geometry.subdivision.subdivide import METHODS
from simplexnet.topology.defects import defects
from simplexnet.topology.measures import signed_measures
from simplexnet.topology.quality import cell_quality, mesh_size
from simplexnet.topology.subcomplexes import boundary, maximal_simplices


def scrambled_box(dim):
    """Uneven cells of both orientations, with vertices and corners in no order."""
    rng = np.random.default_rng(dim)
    K = sn.box([0] * dim, [1] * dim, 2 if dim < 4 else 1)
    numbers = rng.permutation(K.n_vertices)
    points = K.points + rng.uniform(-0.05, 0.05, K.points.shape)
    return sn.Complex(rng.permuted(numbers[K.cells], axis=1), points[np.argsort(numbers)])


def shapes(K):
    return np.unique(cell_quality(K).round(7))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("dim", "times"), [(1, 3), (2, 2), (3, 1), (4, 1)])
def test_children_tile_their_parent_and_conform(method, dim, times):
    K = scrambled_box(dim)
    L, parents, transfer = sn.subdivide(K, method, times, return_maps=True)
    growth = (math.factorial(dim + 1) if method == "barycentric" else 2**dim) ** times
    assert signed_measures(L.points, L.cells) * growth == pytest.approx(signed_measures(K.points, K.cells)[parents])
    assert boundary(L).measures.sum() == pytest.approx(boundary(K).measures.sum())
    assert sn.betti_numbers(L) == [1] + [0] * dim
    assert np.array_equal(L.points[: K.n_vertices], K.points)
    assert np.allclose(transfer @ K.points, L.points, rtol=0, atol=1e-14)
    weights = transfer.toarray()[L.cells[:, :, None], K.cells[parents][:, None, :]]
    assert np.allclose(weights.sum(axis=2), 1)


def test_edgewise_triangles_match_trimesh():
    K = sn.torus(5)
    L = sn.subdivide(K, "edgewise")
    points, cells = trimesh.remesh.subdivide(K.points, K.cells)
    ours, theirs = (np.unique(c.mean(axis=1).round(9), axis=0) for c in (L.points[L.cells], points[cells]))
    assert np.allclose(ours, theirs)
    assert defects(L) == {}


@pytest.mark.parametrize(("dim", "rounds"), [(2, 4), (3, 4), (4, 3)])
def test_edgewise_keeps_shapes_over_separate_calls(dim, rounds):
    K = sn.Complex([range(dim + 1)], np.random.default_rng(0).normal(size=(dim + 1, dim)))
    for _ in range(rounds):
        K = sn.subdivide(K, "edgewise")
    assert len(shapes(K)) <= math.factorial(dim) // 2


def test_edgewise_halves_a_box():
    L = sn.subdivide(sn.box([0] * 3, [1] * 3), "edgewise", 3)
    assert len(shapes(L)) == 1
    assert mesh_size(L) == pytest.approx(3**0.5 / 8)


@pytest.mark.parametrize(("method", "counts"), [("barycentric", [120, 24, 6, 2, 1]), ("edgewise", [16, 8, 4, 2, 1])])
def test_mixed_dimensions_stay_attached(method, counts):
    loose = [(4, 1, 0, 2, 3), (3, 5, 1, 0), (5, 6, 0), (6, 7), (8,)]
    L = sn.subdivide(sn.Complex([*loose, (2, 0, 4, 3), (1, 4)]), method)
    assert list(map(len, maximal_simplices(L))) == counts
    assert sn.betti_numbers(L) == [2, 0, 0, 0, 0]


@pytest.mark.parametrize("method", METHODS)
def test_data_is_carried_over(method):
    K = sn.disc(1)
    tensor = (K.points[:, :, None] * [1, 2, 3]).astype(np.float32)
    K = K.with_data({"tensor": tensor, "id": 10 * np.arange(9), "name": list("abcdefghi")}, {"id": np.arange(8)})
    L = sn.subdivide(K, method, 2)
    assert L.point_data["tensor"].dtype == np.float32
    assert np.allclose(L.point_data["tensor"], L.points[:, :, None] * [1, 2, 3], atol=1e-6, rtol=0)
    assert set(L.point_data["id"]) == set(K.point_data["id"])
    assert np.array_equal(L.point_data["name"], K.point_data["name"][L.point_data["id"] // 10])
    assert np.array_equal(L.cell_data["id"], sn.subdivide(K, method, 2, return_maps=True).parents)


def test_a_plane_far_away_stays_exactly_flat():
    K = sn.disc(1)
    L = sn.subdivide(K.with_points(np.column_stack([K.points, np.full(9, 5e6 + 0.1)])), times=2)
    assert (L.points[:, 2] == 5e6 + 0.1).all()


@pytest.mark.parametrize("method", METHODS)
def test_nothing_to_split(method):
    cloud, empty = sn.Complex([[0], [1]], [[0], [1]]), sn.Complex(np.empty((0, 4), int), np.eye(3))
    for K, times in (sn.disc(1), 0), (cloud, 10**9), (empty, 2):
        L, parents, transfer = sn.subdivide(K, method, times, return_maps=True)
        assert np.array_equal(L.cells, K.cells)
        assert parents.tolist() == list(range(len(K.cells)))
        assert np.array_equal(transfer.toarray(), np.eye(K.n_vertices))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "loop"}, "'barycentric', 'edgewise'"),
        ({"times": -1}, "times"),
        ({"times": 10}, "483,729,408 cells.*max_cells"),
        ({"times": 10**9}, "cells"),
        ({"max_cells": 47}, "48 cells"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(sn.SimplexnetError, match=message):
        sn.subdivide(sn.disc(1), **options)
