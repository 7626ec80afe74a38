import itertools

import numpy as np
import pytest

import simplexnet as sn
from simplexnet.topology.faces import enumerate_faces


def random_complex(seed, n=12, largest=5):
    rng = np.random.default_rng(seed)
    return sn.Complex([rng.choice(n, rng.integers(1, largest + 1), replace=False) for _ in range(40)])


def check_faces(blocks, dim):
    found = enumerate_faces(blocks, dim)
    faces = [[list(itertools.combinations(row, dim + 1)) for row in block.tolist()] for block in blocks]
    distinct = {tuple(sorted(face)) for block in faces for row in block for face in row}
    assert list(map(tuple, found.simplices.tolist())) == sorted(distinct)
    for block, indices in zip(faces, found.of_blocks, strict=True):
        assert found.simplices[indices].tolist() == [list(map(sorted, row)) for row in block]


@pytest.mark.parametrize("dim", range(6))
def test_faces_match_brute_force(dim):
    for seed in range(5):
        check_faces(random_complex(seed).blocks, dim)


def test_faces_that_do_not_fit_one_key():
    rng = np.random.default_rng(0)
    vertices = np.append(rng.choice(70_000, 11, replace=False), 70_000)
    check_faces([vertices[np.argsort(rng.random((5000, 12)))[:, :5]]], 4)


def test_a_vertex_with_thousands_of_edges():
    rim = np.random.default_rng(0).permutation(5000) + 1
    check_faces([np.column_stack([rim, np.zeros_like(rim), np.roll(rim, 1)])], 1)


def test_vertex_numbers_far_apart():
    K = sn.Complex([(0, 10**15, 7), (7, 10**12)])
    assert K.simplices(1).tolist() == [[0, 7], [0, 10**15], [7, 10**12], [7, 10**15]]
    assert sn.betti_numbers(K) == [1, 0, 0]


def test_too_many_faces_are_refused():
    with pytest.raises(sn.LimitError, match="faces of dimension 30"):
        sn.Complex([range(60)]).simplices(30)


@pytest.mark.parametrize("seed", range(3))
def test_hasse_diagram_and_boundary_matrices(seed):
    K = random_complex(seed)
    for dim, facets in enumerate(sn.hasse_diagram(K), 1):
        matrix = K.boundary_matrix(dim).toarray()
        assert matrix.shape == K.f_vector[dim - 1 : dim + 1]
        assert np.abs(matrix).sum() == facets.size
        for j in range(dim + 1):
            assert np.array_equal(K.simplices(dim - 1)[facets[:, j]], np.delete(K.simplices(dim), j, axis=1))
            assert (matrix[facets[:, j], np.arange(len(facets))] == (-1) ** j).all()
        assert not (K.boundary_matrix(dim - 1) @ matrix).any()
    assert K.boundary_matrix(K.dim + 1).shape == (K.f_vector[-1], 0)


@pytest.mark.parametrize("dim", [1, 2, 5])
def test_blocks_side_by_side_match_brute_force(dim, monkeypatch):
    """With 5,000 vertices, six corners take a second round of sorting."""
    monkeypatch.setattr("simplexnet.topology.faces.BLOCK", 64)
    rng = np.random.default_rng(dim)
    cells = rng.permuted(rng.integers(0, 30, (600, 1)) * 160 + np.arange(9) * 20, axis=1)[:, :7]
    check_faces([cells, cells[:50, :6]], dim)
