import itertools

import gudhi
import numpy as np
import pytest

import simplexnet as sn
from simplexnet.geometry.meshing.masks import from_mask
from simplexnet.topology import homology
from simplexnet.topology.homology import euler_characteristic
from simplexnet.topology.orientation import is_orientable
from simplexnet.topology.subcomplexes import skeleton, subcomplex

PROJECTIVE_PLANE = sn.Complex(
    [[int(v) for v in cell] for cell in ("012", "023", "034", "045", "051", "124", "235", "341", "452", "513")]
)


def klein_bottle(n=4):
    numbers = np.pad(np.arange(n * n).reshape(n, n), (0, 1), mode="wrap")
    numbers[-1] = numbers[0, ::-1]
    return sn.Complex(numbers.ravel()[sn.box([0, 0], [1, 1], n).cells])


def wrapped_disc(turns):
    """A disc whose rim runs `turns` times around a triangle: the first homology is Z/turns."""
    n = 3 * turns
    cells = []
    for i in range(n):
        inner, following = 4 + i, 4 + (i + 1) % n
        cells += [(3, inner, following), (inner, i % 3, (i + 1) % 3), (inner, (i + 1) % 3, following)]
    return sn.Complex(cells)


def by_gudhi(K, field):
    tree = gudhi.SimplexTree()
    for simplex in itertools.chain(*K.blocks):
        tree.insert(simplex.tolist())
    tree.compute_persistence(field, persistence_dim_max=True)
    return (tree.betti_numbers() + [0] * (K.dim + 1))[: K.dim + 1]


KNOWN = {
    "points": (lambda: sn.Complex([[0], [4], [4]]), 2, [2]),
    "circle": (lambda: sn.sphere(1, dim=1), 2, [1, 1]),
    "sphere": (lambda: sn.sphere(1), 3, [1, 0, 1]),
    "3-sphere": (lambda: sn.Complex(list(itertools.combinations(range(5), 4))), 5, [1, 0, 0, 1]),
    "ball": (lambda: sn.ball(1), 2, [1, 0, 0, 0]),
    "torus": (lambda: sn.torus(4), 7, [1, 2, 1]),
    "klein bottle mod 2": (klein_bottle, 2, [1, 2, 1]),
    "klein bottle mod 3": (klein_bottle, 3, [1, 1, 0]),
    "projective plane mod 2": (lambda: PROJECTIVE_PLANE, 2, [1, 1, 1]),
    "projective plane mod 3": (lambda: PROJECTIVE_PLANE, 3, [1, 0, 0]),
    "Z/3 mod 2": (lambda: wrapped_disc(3), 2, [1, 0, 0]),
    "Z/3 mod 3": (lambda: wrapped_disc(3), 3, [1, 1, 1]),
    "mixed": (lambda: sn.Complex([(0, 1, 2, 3), (3, 4, 5), (5, 6), (6, 0), (9,), (1, 2)]), 2, [2, 1, 0, 0]),
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_spaces_and_their_subdivisions(name):
    build, field, expected = KNOWN[name]
    K = build()
    for L in K, sn.subdivide(K, "barycentric"), sn.subdivide(K, "edgewise", 2):
        assert sn.betti_numbers(L, field) == expected
        assert euler_characteristic(L) == sum(expected[::2]) - sum(expected[1::2])


def test_orientability_of_closed_surfaces():
    assert is_orientable(sn.torus(4))
    assert not is_orientable(klein_bottle())
    assert not is_orientable(PROJECTIVE_PLANE)


def test_random_complexes_agree_with_gudhi():
    rng = np.random.default_rng(0)
    twisted = [klein_bottle().cells, PROJECTIVE_PLANE.cells, wrapped_disc(3).cells]
    for trial in range(300):
        n = rng.integers(6, 18)
        cells = [rng.choice(n, rng.integers(1, 4 + trial % 3), replace=False) for _ in range(rng.integers(1, 60))]
        if trial % 2:
            cells += list(rng.permutation(24)[twisted[trial % 3]])
        K, field = sn.Complex(cells), int(rng.choice([2, 3, 5]))
        assert sn.betti_numbers(K, field) == by_gudhi(K, field)


@pytest.mark.parametrize("share", [0.3, 0.7, 0.97])
def test_porous_solids_agree_with_gudhi(share):
    solid = sn.box([0] * 3, [1] * 3, 6)
    K = subcomplex(solid, np.random.default_rng(1).random(len(solid.cells)) < share)
    for L in K, skeleton(K, 2):
        assert sn.betti_numbers(L, 3) == by_gudhi(L, 3)


def test_manifolds_shrink_to_a_graph(monkeypatch):
    monkeypatch.delattr(homology, "simplex_tree")
    assert sn.betti_numbers(sn.ball(6)) == [1, 0, 0, 0]
    assert sn.betti_numbers(sn.torus()) == [1, 2, 1]
    cheese = np.ones((10, 10, 10), bool)
    cheese[1::3, 1::3, 1::3] = False
    assert sn.betti_numbers(from_mask(cheese)) == [1, 0, 27, 0]
    assert sn.betti_numbers(klein_bottle(9), 3) == [1, 1, 0]


def test_empty_complex():
    K = sn.Complex(np.empty((0, 3), int))
    assert sn.betti_numbers(K) == [0, 0, 0]
    assert [len(diagram) for diagram in sn.persistence(K, [])] == [0, 0, 0]


@pytest.mark.parametrize("field", [0, 1, 4, 2.0, 46349])
def test_field_must_be_a_small_prime(field):
    with pytest.raises(sn.InputError, match="field"):
        sn.betti_numbers(PROJECTIVE_PLANE, field)


def test_persistence_of_a_path():
    K = sn.Complex([[0, 1], [1, 2], [2, 3], [3, 4]], point_data={"height": [1, 4, -2, 6, 5]})
    pieces, loops = sn.persistence(K, "height")
    assert pieces.tolist() == [[-2, np.inf], [1, 4], [5, 6]]
    assert loops.shape == (0, 2)


def test_persistence_finds_the_critical_points_of_a_standing_torus():
    K = sn.torus(16)
    diagrams = sn.persistence(K, K.points[:, 0])
    births = np.concatenate(diagrams)[np.isinf(np.concatenate(diagrams)[:, 1]), 0]
    assert births == pytest.approx([-1.4, -0.6, 0.6, 1.4])


def test_persistence_over_two_fields():
    assert [len(sn.persistence(PROJECTIVE_PLANE, np.zeros(6), p)[2]) for p in (2, 3)] == [1, 0]


@pytest.mark.parametrize("values", ["absent", [1, 2], [0, 1, 2, 3, 4, np.nan]])
def test_persistence_refuses_bad_values(values):
    with pytest.raises(sn.InputError):
        sn.persistence(PROJECTIVE_PLANE, values)
