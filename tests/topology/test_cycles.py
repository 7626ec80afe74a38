import itertools

import numpy as np
import pytest

import simplexnet as sn
from simplexnet.topology.cycles import homology_basis

PROJECTIVE_PLANE = sn.Complex(
    [[0, i, i % 5 + 1] for i in range(1, 6)] + [[i, i % 5 + 1, (i + 2) % 5 + 1] for i in range(1, 6)]
)


def check_basis(K, dim, field):
    """Return the rank, once the chains are cycles, the cochains cocycles, and the two dual."""
    cycles, cocycles = homology_basis(K, dim, field)
    rank = cycles.shape[1]
    zeros = K.boundary_matrix(dim) @ cycles, cocycles @ K.boundary_matrix(dim + 1)
    for matrix in (*zeros, cocycles @ cycles - np.eye(rank)):
        assert not (matrix % field if field else matrix).any()
    return rank


@pytest.mark.parametrize(
    ("K", "field", "ranks"),
    [
        (sn.sphere(3), None, [1, 0, 1]),
        (sn.torus((12, 7)), None, [1, 2, 1]),
        (sn.ball(2), None, [1, 0, 0, 0]),
        (PROJECTIVE_PLANE, None, [1, 0, 0]),
        (PROJECTIVE_PLANE, 2, [1, 1, 1]),
        (PROJECTIVE_PLANE, 3, [1, 0, 0]),
        (sn.Complex([[0], [3]]), None, [2]),
    ],
)
def test_known_spaces(K, field, ranks):
    assert [check_basis(K, dim, field) for dim in range(K.dim + 1)] == ranks


@pytest.mark.parametrize("seed", range(12))
def test_random_complexes_have_the_ranks_of_dense_linear_algebra(seed):
    rng = np.random.default_rng(seed)
    shares = {1: 0.5, 2: 0.3, 3: 0.2, 4: 0.02}
    subsets = (s for size in shares for s in itertools.combinations(range(11), size))
    K = sn.Complex([s for s in subsets if rng.random() < shares[len(s)]])
    ranks = [0, *(np.linalg.matrix_rank(K.boundary_matrix(d + 1).toarray()) for d in range(K.dim)), 0]
    for dim, count in enumerate(K.f_vector):
        assert check_basis(K, dim, None) == count - ranks[dim] - ranks[dim + 1]
        assert check_basis(K, dim, 2) == sn.betti_numbers(K, 2)[dim]


def test_a_field_must_be_prime():
    with pytest.raises(sn.InputError, match="prime"):
        homology_basis(PROJECTIVE_PLANE, 1, 4)


def test_a_huge_basis_is_refused():
    graph = sn.Complex(np.array(list(itertools.combinations(range(200), 2))))
    with pytest.raises(sn.LimitError, match="betti_numbers"):
        homology_basis(graph, 1)
