import pickle
import tracemalloc

import numpy as np
import pytest
from scipy.interpolate import LinearNDInterpolator
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation

import simplexnet as sn

SQUARE = sn.box([0, 0], [1, 1], 4)


def random_map(dim, seed=0, **options):
    rng = np.random.default_rng(seed)
    mesh = Delaunay(rng.random((150, dim)))
    values = rng.normal(size=(150, 3))
    return sn.PLMap(sn.Complex(mesh.simplices, mesh.points), values, **options), LinearNDInterpolator(mesh, values)


@pytest.mark.parametrize("dim", [2, 3, 4])
def test_agrees_with_scipy(dim):
    f, peer = random_map(dim, outside="nan", tolerance=0)
    x = np.random.default_rng(1).random((40_000, dim))
    np.testing.assert_allclose(f(x), peer(x), atol=1e-10, rtol=0)
    np.testing.assert_allclose(f(f.domain.points), f.values, atol=1e-11, rtol=0)


@pytest.mark.parametrize(("scale", "shift", "rounding"), [(1e-9, 0, 1e-10), (1e9, 0, 1e-10), (1, 5e6, 1e-7)])
def test_scale_and_offset_change_nothing(scale, shift, rounding):
    K = sn.box([0] * 3, [1] * 3, 5)
    values, x = np.sin(5 * K.points), np.random.default_rng(0).random((3000, 3))
    moved = sn.PLMap(K.with_points(K.points * scale + shift), values)
    np.testing.assert_allclose(moved(x * scale + shift), sn.PLMap(K, values)(x), atol=rounding, rtol=0)


def test_slivers_lose_no_digits():
    turn = np.array([[0.6, 0.8], [-0.8, 0.6]])
    K = sn.box([0, 0], [1, 1e-11], 3)
    K = K.with_points(K.points @ turn)
    x = np.random.default_rng(0).random((500, 2)) * [1, 1e-11] @ turn
    np.testing.assert_allclose(sn.PLMap(K, K.points)(x), x, atol=1e-14, rtol=0)


def test_a_constant_field_is_exact_on_faces():
    K = sn.box([0] * 3, [1] * 3, 3)
    assert (sn.PLMap(K, np.full(K.n_vertices, 0.1))(K.points[K.simplices(2)].mean(axis=1)) == 0.1).all()


def test_a_crack_gives_one_cell_s_value():
    K = sn.Complex([[0, 1, 2], [3, 4, 5]], [[0, 0], [1, 0], [1, 1], [0, 0], [1, 1], [0, 1]])
    t = np.linspace(0, 1, 11)
    assert set(sn.PLMap(K, [1, 1, 1, 5, 5, 5])(np.c_[t, t]).ravel()) <= {1, 5}


def test_outside_raises_with_the_facts():
    with pytest.raises(sn.OutsideError, match=r"2 of 3 points.*row 1 at \[1.5, 0.5\], is 0.5 away.*nearest"):
        sn.PLMap(SQUARE, SQUARE.points)([[0.5, 0.5], [1.5, 0.5], [np.nan, 0]])
    with pytest.raises(sn.OutsideError, match="not finite"):
        sn.PLMap(SQUARE, SQUARE.points)([np.inf, 0])


def test_each_rule_for_points_outside():
    f, x = sn.PLMap(SQUARE, 2 * SQUARE.points), [[1.5, 0.3], [-1, -1], [1 + 1e-6, 0.5], [np.nan, 0]]
    nan = [np.nan, np.nan]
    np.testing.assert_allclose(f.replace(outside="nan")(x), [nan, nan, [2, 1], nan])
    np.testing.assert_allclose(f.replace(outside="nearest")(x), [[2, 0.6], [0, 0], [2, 1], nan])
    np.testing.assert_allclose(f.replace(outside="extend")(x), [[3, 0.6], [-2, -2], [2 + 2e-6, 1], nan], rtol=1e-14)


@pytest.mark.parametrize("mirror", [1, -1])
@pytest.mark.parametrize("K", [sn.torus(), sn.box([0] * 3, [1] * 3, 2)], ids=["surface", "volume"])
def test_a_similarity_extends_to_all_space(K, mirror):
    matrix = 1.7 * Rotation.random(rng=0).as_matrix() * [1, 1, mirror]
    x = np.random.default_rng(0).normal(0, 5, (2000, 3))
    f = sn.deformation(K, K.with_points(K.points @ matrix + 3), "extend")
    np.testing.assert_allclose(f(x), x @ matrix + 3, atol=1e-11, rtol=0)


def test_a_similarity_of_a_curve_or_a_hypersurface_extends():
    for ambient in (2, 4):
        K, rng = sn.sphere(1, dim=ambient - 1), np.random.default_rng(ambient)
        matrix, x = 0.3 * np.linalg.qr(rng.normal(size=(ambient, ambient)))[0], rng.normal(size=(100, ambient))
        np.testing.assert_allclose(sn.PLMap(K, K.points @ matrix, "extend")(x), x @ matrix, atol=1e-13, rtol=0)


def bent_sheet(outside):
    K = sn.box([0, 0], [1, 1], 40)
    u, v = K.points.T
    return sn.deformation(K, K.with_points(np.c_[np.sin(u), v, 1 - np.cos(u)]), outside)


def test_an_offset_turns_with_the_normal_and_does_not_tear():
    u = np.linspace(0.1, 0.9, 4001)
    y = bent_sheet("extend")(np.c_[u, 0 * u + 0.5, 0 * u + 0.2])
    np.testing.assert_allclose(y, np.c_[0.8 * np.sin(u), 0 * u + 0.5, 1 - 0.8 * np.cos(u)], atol=2e-4, rtol=0)
    assert np.linalg.norm(np.diff(y, axis=0), axis=1).max() < u[1] - u[0]


@pytest.mark.parametrize("outside", ["nearest", "extend"])
def test_the_jacobian_matches_differences(outside):
    for f in (random_map(2, outside=outside)[0], random_map(3, outside=outside)[0], bent_sheet(outside)):
        steps = 1e-7 * np.eye(f.domain.ambient_dim)
        x = np.random.default_rng(2).uniform(-0.3, 1.3, (100, len(steps)))
        differences = np.stack([f(x + step) - f(x - step) for step in steps], axis=2) / 2e-7
        np.testing.assert_allclose(f.jacobian(x), differences, atol=1e-5, rtol=1e-5)


def test_bound_points_replay_frames():
    f, _ = random_map(2, outside="nan")
    x, frame = np.random.default_rng(0).random((200, 2)), np.cos(f.values)
    np.testing.assert_allclose(f.bind(x) @ frame, f.replace(values=frame)(x), atol=1e-14, rtol=0)


def test_apply_moves_its_own_rest_mesh_by_index():
    K = sn.Complex([[0, 1, 2]], [[0, 0], [1, 0], [0, 1], [9, 9]], {"t": [1, 2, 3, 4]})
    moved = sn.PLMap(K, K.points + 1).apply(K)
    assert moved.points[3].tolist() == [10, 10] and moved.point_data["t"].tolist() == [1, 2, 3, 4]
    with pytest.raises(sn.InputError, match="first being 3"):
        sn.PLMap(K, K.points, "nan").apply(K.with_points(K.points / 2))


def test_a_chain_is_not_resampled(tmp_path):
    coarse = sn.box([0, 0], [1, 1])
    f, g = sn.PLMap(coarse, coarse.points / 2, "nan"), sn.PLMap(SQUARE, SQUARE.points**2)
    sn.save(g @ f, tmp_path / "chain.npz")
    chain, x = sn.load_map(tmp_path / "chain.npz"), np.random.default_rng(0).random((50, 2))
    np.testing.assert_allclose(chain([[0.5, 0.5], [2, 2]]), [[1 / 16, 1 / 16], [np.nan, np.nan]])
    np.testing.assert_allclose(chain.jacobian(x), g.jacobian(x / 2) / 2, atol=1e-14, rtol=0)
    np.testing.assert_allclose(chain.inverse()(chain(x)), x, atol=1e-14, rtol=0)


def test_shapes():
    f = sn.PLMap(SQUARE, SQUARE.points.sum(axis=1))
    assert [f(np.zeros(shape)).shape for shape in [(2,), (0, 2), (4, 5, 2), (6, 3)]] == [
        (1,),
        (0, 1),
        (4, 5, 1),
        (6, 1),
    ]
    curve = sn.PLMap(sn.Complex([[0, 1]], [0, 2]), [[0, 0], [2, 4]])
    assert curve(1).tolist() == [1, 2] and curve([0, 1]).tolist() == [[0, 0], [1, 2]]


def test_queries_need_little_beyond_their_output():
    f, x = sn.PLMap(SQUARE, SQUARE.points), np.random.default_rng(0).random((2_000_000, 2), dtype=np.float32)
    f(x[:10])
    tracemalloc.start()
    y = f(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < y.nbytes * 1.25 and np.abs(y - x).max() < 1e-15


def test_saving_and_pickling_keep_everything(tmp_path):
    f = random_map(2, outside="nan", tolerance=0.01, error=(0.5, "proven"), notes={"formula": "x"})[0]
    sn.save(f, tmp_path / "f.npz")
    for copy in (sn.load_map(tmp_path / "f.npz"), pickle.loads(pickle.dumps(f))):
        assert copy.describe() == f.describe()
        assert np.array_equal(copy.values, f.values) and np.array_equal(copy.domain.cells, f.domain.cells)


@pytest.mark.parametrize(
    "arguments",
    [
        (SQUARE, np.zeros(3)),
        (SQUARE, SQUARE.points * np.nan),
        (SQUARE, SQUARE.points, "clamp"),
        (sn.Complex([[0, 1]]), [0, 1]),
    ],
)
def test_bad_arguments(arguments):
    with pytest.raises(sn.InputError):
        sn.PLMap(*arguments)


def test_masked_values_are_refused():
    with pytest.raises(sn.InputError, match="masked"):
        sn.PLMap(sn.box([0], [1]), np.ma.masked_equal([1.0, -9999], -9999))
