import itertools
import pickle

import numpy as np
import pytest

import simplexnet as sn


def circle(n, abstract=False):
    angles = 2 * np.pi * np.arange(n) / n
    points = None if abstract else np.column_stack([np.cos(angles), np.sin(angles)])
    return sn.Complex([[i, (i + 1) % n] for i in range(n)], points)


def suspension(n):
    """A sphere: a circle of n vertices, and two poles."""
    ring = circle(n)
    cells = [[*edge, pole] for edge in ring.cells for pole in (n, n + 1)]
    return sn.Complex(cells, np.vstack([np.pad(ring.points, ((0, 0), (0, 1))), [[0, 0, 1], [0, 0, -1]]]))


def flat_torus(n):
    def index(i, j):
        return i % n * n + j % n

    squares = list(itertools.product(range(n), repeat=2))
    lower = [[index(i, j), index(i + 1, j), index(i + 1, j + 1)] for i, j in squares]
    return sn.Complex(lower + [[index(i, j), index(i + 1, j + 1), index(i, j + 1)] for i, j in squares])


def winding(n, abstract=False):
    """z -> z^n from a circle of 5|n| vertices to one of 5."""
    count = 5 * max(abs(n), 1)
    return sn.SimplicialMap(circle(count, abstract), circle(5, abstract), np.sign(n) * np.arange(count) % 5)


@pytest.mark.parametrize("abstract", [False, True])
@pytest.mark.parametrize("n", [-3, -1, 0, 1, 2, 7])
def test_powers_of_the_circle(n, abstract):
    f = winding(n, abstract)
    assert f.degree() == n
    assert [f.homology_map(dim).tolist() for dim in range(3)] == [[[1]], [[n]], []]
    assert f.homology_map(1, field=3).tolist() == [[n % 3]]


@pytest.mark.parametrize("n", [-2, 1, 3])
def test_powers_of_the_sphere_whatever_the_order_of_corners(n):
    count = 4 * abs(n)
    f = sn.SimplicialMap(suspension(count), suspension(4), [*(np.sign(n) * np.arange(count) % 4), 4, 5])
    assert f.degree() == n
    assert f.homology_map(2).tolist() == [[n]]


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_the_antipodal_map(dim):
    S = sn.sphere(1, dim=dim)
    opposite = np.linalg.norm(S.points[:, None] + S.points, axis=2).argmin(axis=1)
    assert sn.SimplicialMap(S, S, opposite).degree() == (-1) ** (dim + 1)


@pytest.mark.parametrize("matrix", [[[0, 1], [1, 0]], [[1, -1], [1, 0]], [[-1, 0], [0, -1]], [[1, 0], [1, 0]]])
def test_a_linear_map_of_the_torus_has_its_determinant_and_trace(matrix):
    T, grid = flat_torus(5), np.array(list(itertools.product(range(5), repeat=2)))
    f = sn.SimplicialMap(T, T, grid @ np.transpose(matrix) % 5 @ [5, 1])
    assert f.degree() == round(np.linalg.det(matrix)) == round(np.linalg.det(f.homology_map(1)))
    assert np.trace(f.homology_map(1)) == np.trace(matrix)


def test_degree_with_a_boundary():
    square = sn.box([0, 0], [1, 1])
    swap = [np.flatnonzero((square.points == point[::-1]).all(axis=1))[0] for point in square.points]
    assert sn.SimplicialMap(square, square, swap).degree() == -1
    path = sn.Complex([[0, 1], [1, 2]])
    with pytest.raises(sn.InputError, match="boundary to boundary"):
        sn.SimplicialMap(path, path, [0, 1, 1]).degree()


def test_what_has_no_degree():
    band = sn.Complex([[i, (i + 1) % 5, (i + 2) % 5] for i in range(5)])
    with pytest.raises(sn.InputError, match="not orientable"):
        sn.SimplicialMap(band, band, range(5)).degree()
    with pytest.raises(sn.InputError, match="one dimension"):
        sn.SimplicialMap(circle(5), band, range(5)).degree()


@pytest.mark.parametrize("seed", range(5))
def test_chain_maps_commute_with_the_boundary_and_compose(seed):
    rng = np.random.default_rng(seed)
    K = sn.Complex([rng.choice(14, rng.integers(1, 5), replace=False) for _ in range(30)])
    maps = []
    for count in (10, 7):
        vertex_map = rng.integers(count, size=K.n_vertices)
        vertex_map[K.cells[0, 0]] = count - 1
        vertex_map[np.setdiff1d(range(K.n_vertices), K.simplices(0))] = count - 1
        L = sn.Complex([set(vertex_map[row]) for block in K.blocks for row in block])
        maps.append(sn.SimplicialMap(K, L, vertex_map))
        K = L
    f, g = maps
    for dim in range(1, 4):
        left = f.codomain.boundary_matrix(dim) @ f.chain_map(dim)
        assert (left != f.chain_map(dim - 1) @ f.domain.boundary_matrix(dim)).nnz == 0
        assert ((g @ f).chain_map(dim) != g.chain_map(dim) @ f.chain_map(dim)).nnz == 0
        expected = g.homology_map(dim - 1, 5) @ f.homology_map(dim - 1, 5) % 5
        assert np.array_equal((g @ f).homology_map(dim - 1, 5), expected)


def test_composition_is_simplicial_where_the_complexes_match():
    first = sn.SimplicialMap(circle(30), circle(15), np.arange(30) % 15)
    both = winding(3) @ first
    x = first.domain.points[first.domain.cells].mean(axis=1)
    assert both.degree() == 6
    np.testing.assert_allclose(both(x), winding(3)(first(x)), atol=1e-12, rtol=0)
    assert isinstance(first.then(winding(2)), sn.Chain)
    with pytest.raises(sn.InputError, match="another complex"):
        winding(2, abstract=True).then(winding(2, abstract=True))


def test_the_inverse_of_an_isomorphism_is_simplicial():
    turn = sn.SimplicialMap(circle(5, True), circle(5, True), [2, 3, 4, 0, 1])
    assert (turn.inverse() @ turn).vertex_map.tolist() == [0, 1, 2, 3, 4]
    with pytest.raises(sn.InputError, match="no inverse"):
        winding(2, abstract=True).inverse()


@pytest.mark.parametrize(
    ("vertex_map", "message"),
    [
        ([0, 1, 3, 3, 4], r"cell 1, \[1, 2\], goes to \[1, 3\]"),
        ([0, 1, 2], "one index a vertex"),
        ([0, 1, 2, 3, 5], "vertex 4 to 5"),
        ([0, 1, 2, 3, -1], "vertex 4 to -1"),
        ([0, 1, 2, 3, 3.5], "vertex 4 to 3.5"),
        ({0: 0, 1: 1}, "where vertex 2 goes"),
        ({"a": 0}, "key 'a'"),
    ],
)
def test_a_wrong_vertex_map_is_named(vertex_map, message):
    with pytest.raises(sn.InputError, match=message):
        sn.SimplicialMap(circle(5), circle(5), vertex_map)


def test_a_hollow_triangle_is_no_image_of_a_full_one_or_of_a_loose_edge():
    with pytest.raises(sn.InputError, match=r"cell 0, \[0, 1, 2\]"):
        sn.SimplicialMap(sn.Complex([[0, 1, 2]]), circle(3), [0, 1, 2])
    with pytest.raises(sn.InputError, match=r"the simplex, \[2, 3\]"):
        sn.SimplicialMap(sn.Complex([[0, 1, 2], [2, 3]]), circle(4), {0: 0, 1: 0, 2: 1, 3: 3})


@pytest.mark.parametrize("abstract", [False, True])
def test_saving_and_pickling(abstract, tmp_path):
    f = winding(2, abstract)
    sn.save(f, tmp_path / "map.npz")
    for copy in (sn.load_map(tmp_path / "map.npz"), pickle.loads(pickle.dumps(f))):
        assert copy.degree() == 2
        assert copy.describe() == f.describe()


def test_an_abstract_map_has_no_values():
    f = winding(2, abstract=True)
    for use in (lambda: f([[0.0, 1.0]]), lambda: f.values, lambda: sn.compile(f)):
        with pytest.raises(sn.InputError, match="abstract"):
            use()


def test_other_values_make_a_plain_map():
    f = winding(2)
    assert type(f.replace(values=2 * f.values)) is sn.PLMap
    assert f.replace(outside="nan").degree() == 2
