import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator
from scipy.spatial.transform import Rotation

import simplexnet as sn


def wave(x):
    return x + 0.1 * np.sin(5 * x[:, ::-1])


def cloud(n, dim, seed=0):
    return np.random.default_rng(seed).random((n, dim))


def distances(a, b):
    return np.linalg.norm(a - b, axis=1)


def rms(a, b):
    return np.sqrt(np.mean(distances(a, b) ** 2))


@pytest.mark.parametrize("eps", [None, 1e-9])
@pytest.mark.parametrize(("dim", "outputs"), [(1, 1), (2, 6), (3, 3)])
def test_affine_maps_are_reproduced_over_the_whole_cage(dim, outputs, eps):
    matrix, x = cloud(dim, outputs, 1), cloud(10, dim)
    f = sn.fit(x, x @ matrix + 3, eps)
    np.testing.assert_allclose(f.values, f.domain.points @ matrix + 3, atol=1e-12, rtol=0)
    assert len(f.notes["history"]) == 1


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize(("count", "eps"), [(10, 1e-10), (400, 1e-4)])
def test_every_pair_is_met_within_eps(dim, count, eps):
    x = cloud(count, dim)
    y = wave(x) + 0.01 * cloud(count, dim, 1)
    f = sn.fit(x, y, eps)
    assert distances(f(x), y).max() == pytest.approx(f.error.value)
    assert f.error.value <= eps
    assert f.error.kind == "sampled"


def test_the_domain_has_a_margin_on_every_side():
    x = cloud(50, 3) * [4, 1, 0]
    for f, share in ((sn.fit(x, wave(x), 0.01), 0.25), (sn.fit(x, wave(x), 0.01, margin=1), 1)):
        room = 0.999 * share * np.ptp(x[:, 0])
        assert np.isfinite(f([x.min(axis=0) - room, x.max(axis=0) + room])).all()
        with pytest.raises(sn.OutsideError):
            f([100, 0, 0])


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_noise_is_not_fitted_and_the_held_out_error_says_how_much_there_is(dim):
    x, fresh, noise = cloud(4000, dim), cloud(1000, dim, 1), 0.03
    y = wave(x) + noise * np.random.default_rng(2).normal(size=x.shape)
    f = sn.fit(x, y)
    assert rms(f(fresh), wave(fresh)) < 0.25 * noise * np.sqrt(dim)
    assert f.notes["held_out_rms"] == pytest.approx(noise * np.sqrt(dim), rel=0.1)
    assert f.notes["rms_error"] == pytest.approx(rms(f(x), y))
    assert f.error.value >= distances(f(x), y).max() * (1 - 1e-9)


def test_clean_pairs_are_interpolated_about_as_well_as_by_a_thin_plate_spline():
    x, fresh = cloud(300, 2), cloud(1000, 2, 1)
    f = sn.fit(x, wave(x))
    assert rms(f(fresh), wave(fresh)) < 1.5 * rms(RBFInterpolator(x, wave(x))(fresh), wave(fresh))


def test_detail_that_coarse_cages_cannot_show_is_still_found():
    x, fresh = cloud(4000, 1), cloud(500, 1, 1)
    knots, truth = np.sort(x[:, 0]), np.sin(400 * fresh)
    assert rms(sn.fit(x, np.sin(400 * x))(fresh), truth) < rms(np.interp(fresh, knots, np.sin(400 * knots)), truth)


def test_repeating_noisy_pairs_does_not_pass_them_off_as_signal():
    x = cloud(200, 2)
    y = x + 0.05 * np.random.default_rng(1).normal(size=x.shape)
    f = sn.fit(x.repeat(5, axis=0), y.repeat(5, axis=0))
    assert f.notes["held_out_rms"] > 0.06
    assert rms(f(x), x) < 0.02


def test_repeated_points_are_met_if_their_images_allow_it():
    x = cloud(20, 2)[[0, 0, 0, *range(20)]]
    y = wave(x)
    y[0] += [0.2, 0]
    assert distances(sn.fit(x, y, 0.101)(x), y).max() <= 0.101
    with pytest.raises(sn.ToleranceError, match=r"repeated, with images up to 0\.1 from") as refusal:
        sn.fit(x, y, 0.01, outside="nan")
    assert distances(refusal.value.best(x), y)[4:].max() <= 0.01
    assert refusal.value.best.outside == "nan"


def test_close_points_with_different_images_are_told_apart():
    x = cloud(30, 2)
    x[1] = x[0] + 1e-7
    y = wave(x)
    y[1] += 0.01
    assert distances(sn.fit(x, y, 1e-4)(x), y).max() <= 1e-4
    x[1] = np.nextafter(x[0], 1)
    with pytest.raises(sn.ToleranceError, match="float64"):
        sn.fit(x, y, 1e-4)


@pytest.mark.parametrize(("count", "decimals"), [(40, 17), (40, 6), (4, 6)])
@pytest.mark.parametrize("eps", [None, 1e-4])
def test_coplanar_points_carry_the_space_round_them_along(count, decimals, eps):
    tilt, turn = Rotation.random(2, random_state=0)
    x = tilt.apply(cloud(count, 3) * [1, 1, 0]).round(decimals)
    f = sn.fit(x, (2 * turn.apply(x) + 1).round(decimals), eps)
    off = x + tilt.apply([0, 0, 0.2])
    np.testing.assert_allclose(f(off), 2 * turn.apply(off) + 1, atol=1e-4, rtol=0)


def test_an_affine_map_of_a_thin_slab_is_still_exact():
    matrix, x = cloud(3, 3, 1), cloud(20, 3) * [1, 1, 1e-5]
    f = sn.fit(x, x @ matrix)
    np.testing.assert_allclose(f.values, f.domain.points @ matrix, atol=1e-9, rtol=0)


def test_a_bent_sheet_stays_tame_off_its_plane():
    x = cloud(200, 3) * [1, 1, 1e-9]
    y = x + np.sin(4 * x[:, :1]) * [0, 0, 0.1]
    f = sn.fit(x, y, 1e-4)
    for side in ([0, 0, 0.05], [0, 0, -0.05]):
        assert distances(f(x + side), y + side).max() < 0.02


def test_one_or_two_pairs_give_a_shift_or_a_similarity():
    shift = sn.fit([[1.0, 2.0]], [[4.0, 4.0]])
    np.testing.assert_allclose(shift([1.1, 2.2]), [4.1, 4.2])
    assert "held_out_rms" not in shift.notes
    np.testing.assert_allclose(sn.fit([[0, 0], [1, 0]], [[0, 0], [0, 2]])([0.5, 0.1]), [-0.2, 1.0])


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1, 5e6), (1e9, 0)])
def test_scale_and_position_do_not_matter(scale, shift):
    x, fresh = cloud(200, 3), cloud(200, 3, 1)
    f = sn.fit(x * scale + shift, wave(x) * scale + shift, 1e-5 * scale)
    assert distances((f(x * scale + shift) - shift) / scale, wave(x)).max() <= 1.001e-5
    assert rms((f(fresh * scale + shift) - shift) / scale, wave(fresh)) < 0.01


def test_the_same_seed_gives_the_same_map():
    x = cloud(60, 2)
    np.testing.assert_array_equal(sn.fit(x, wave(x)).values, sn.fit(x, wave(x)).values)


@pytest.mark.parametrize("resolution", [5, 40])
def test_the_callers_cage_is_kept_and_its_own_functions_are_recovered(resolution):
    cage, x = sn.box([0, 0], [1, 1], resolution), cloud(40 * resolution**2, 2)
    f = sn.fit(x, sn.PLMap(cage, wave(cage.points))(x), cage=cage)
    assert f.domain is cage
    np.testing.assert_allclose(f.values, wave(cage.points), atol=1e-3, rtol=0)


def test_the_callers_cage_is_refined_only_for_eps():
    cage, x = sn.disc(2), cloud(200, 2) - 0.5
    assert sn.fit(x, wave(x), 1.0, cage=cage).domain is cage
    f = sn.fit(x, wave(x), 1e-4, cage=cage)
    assert distances(f(x), wave(x)).max() <= 1e-4
    assert f.domain.measures.sum() == pytest.approx(cage.measures.sum())
    with pytest.raises(sn.OutsideError, match="points lie outside the cage"):
        sn.fit(3 * x, x, cage=cage)


def test_a_cage_may_be_a_surface_with_a_flat_cell_and_an_unused_vertex():
    sphere = sn.sphere(2)
    a, b, c = sphere.cells[0]
    points = np.vstack([sphere.points, (sphere.points[a] + sphere.points[b]) / 2, [9, 9, 9]])
    cage = sn.Complex([*sphere.cells, (a, b, len(points) - 2), (a, b, c)], points)
    x = points[sphere.cells].mean(axis=1)
    assert distances(sn.fit(x, wave(x), 1e-6, cage=cage)(x), wave(x)).max() <= 1e-6


def test_the_budget_of_cells_is_kept():
    x = cloud(2000, 2)
    with pytest.raises(sn.ToleranceError, match="max_cells") as refusal:
        sn.fit(x, wave(x), 1e-8, max_cells=500)
    assert len(refusal.value.best.domain.cells) <= 500
    assert refusal.value.best.error.value < 0.02
    assert len(sn.fit(x, wave(x), max_cells=500).domain.cells) <= 500


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        ([[0, 0]], [[0, 0], [1, 1]], {}, "one row a pair"),
        (np.empty((0, 2)), np.empty((0, 2)), {}, "one row a pair"),
        ([[0, np.nan]], [[0, 0]], {}, "x must be finite"),
        ([0, 1], [0, 1], {"eps": 0}, "eps must be a positive"),
        ([0, 1], [0, 1], {"outside": "wrap"}, "outside must be"),
        ([0, 1], [0, 1], {"cage": "box"}, "cage must be a Complex"),
        (np.eye(20), np.eye(20), {}, "at most 6 coordinates"),
    ],
)
def test_bad_input_is_named(x, y, options, message):
    with pytest.raises(sn.SimplexnetError, match=message):
        sn.fit(x, y, **options)


def test_poses_must_correspond():
    sheet = sn.box([0, 0], [1, 1], 4)
    folded = sheet.with_points(np.c_[sheet.points, sheet.points[:, 0] ** 2])
    assert sn.fit(sheet, folded, 1e-6).domain.ambient_dim == 3
    with pytest.raises(sn.InputError, match="do not correspond"):
        sn.fit(sheet, sn.Complex((sheet.cells + 1) % 25, sheet.points))


@pytest.mark.parametrize(
    ("rest", "posed", "bound"),
    [("horse_ref.obj", "horse-01.obj", 6e-4), ("cat_reference.obj", "cat_000018.obj", 4.8e-4)],
)
def test_held_out_vertices_of_real_poses(shared, rest, posed, bound):
    x, y = (sn.load(shared / "meshes" / name).points for name in (rest, posed))
    held = np.arange(len(x)) % 5 == 0
    f = sn.fit(x[~held], y[~held])
    error = rms(f(x[held]), y[held])
    assert error <= bound * np.linalg.norm(np.ptp(x, axis=0))
    assert error / 2 < f.notes["held_out_rms"] < 2 * error


def landmarks(count, dim, by):
    rng = np.random.default_rng(count)
    x = rng.random((count, dim))
    return x, x + by * rng.normal(size=x.shape)


def largest_kink(g, dim):
    along = np.linspace(0, 1, 201)[:, None]
    lines = [(g(a + along * (b - a)), np.linalg.norm(b - a)) for a, b in cloud(20, dim, 5).reshape(10, 2, dim)]
    return max(np.linalg.norm(np.diff(y, 2, axis=0), axis=1).max() * 200 / length for y, length in lines)


@pytest.mark.parametrize("eps", [None, 1e-8])
@pytest.mark.parametrize("dim", [2, 3])
def test_landmarks_are_met_by_the_thin_plate_spline_with_no_crease(dim, eps):
    x, y = landmarks(12, dim, 0.05)
    f, spline, fresh = sn.fit(x, y, eps), RBFInterpolator(x, y), cloud(500, dim, 1)
    assert distances(f(x), y).max() < 1e-9
    assert distances(f(fresh), spline(fresh)).max() < 4e-3
    assert largest_kink(f, dim) < largest_kink(spline, dim) + 0.1


def test_a_few_noisy_measurements_are_no_landmarks():
    x, fresh = cloud(25, 1), np.linspace(0.1, 0.9, 50)[:, None]
    y = np.sin(3 * x) + 0.05 * np.random.default_rng(3).normal(size=x.shape)
    assert rms(sn.fit(x, y)(fresh), np.sin(3 * fresh)) < 0.03


def test_the_held_out_error_is_that_of_leaving_each_point_out():
    x = cloud(25, 2)
    y = wave(x)
    left_out = [RBFInterpolator(np.delete(x, i, 0), np.delete(y, i, 0))(x[i : i + 1])[0] for i in range(25)]
    assert sn.fit(x, y).notes["held_out_rms"] == pytest.approx(rms(np.array(left_out), y), rel=0.01)


@pytest.mark.parametrize(("dim", "mirror", "eps"), [(2, 1, None), (2, -3, 1e-9), (3, 1, None)])
def test_landmarks_that_fold_a_spline_get_a_one_to_one_map(dim, mirror, eps):
    x, y = landmarks(10, dim, 0.25 if dim == 2 else 0.1)
    y[:, 0] *= mirror
    assert sn.fit(x, y, eps, one_to_one=False, max_cells=8000).notes["inverted_cells"] > 0
    f, fresh = sn.fit(x, y, eps, max_cells=8000), cloud(100, dim, 1)
    assert distances(f(x), y).max() < 1e-9 and f.notes["inverted_cells"] == 0
    np.testing.assert_allclose(f.inverse()(f(fresh)), fresh, atol=1e-9, rtol=0)


def test_a_fold_that_the_pairs_show_is_kept():
    x, fresh = cloud(100, 2) - [0.3, 0], cloud(100, 2, 1) - [0.3, 0]
    f = sn.fit(x, x ** [2, 1])
    assert f.notes["inverted_cells"] > 0 and rms(f(fresh), fresh ** [2, 1]) < 0.005


def test_one_to_one_is_refused_where_it_cannot_be_had():
    x = np.array([[0, 0], [1, 0], [0, 1], [1, 1], [0.3, 0.5], [0.7, 0.5]])
    with pytest.raises(sn.ToleranceError, match="no one-to-one map") as refusal:
        sn.fit(x, x[[0, 1, 2, 3, 4, 0]], one_to_one=True, max_cells=1000)
    assert refusal.value.best.notes["inverted_cells"] > 0
    with pytest.raises(sn.InputError, match="one_to_one applies"):
        sn.fit(x, x[:, 0], one_to_one=True)
