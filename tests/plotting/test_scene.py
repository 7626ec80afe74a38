"""What a picture shows of each kind of map, against the formulas that the maps were made from."""

import numpy as np
import pytest

import simplexnet as sn
from simplexnet.plotting.sampled import Sampled
from simplexnet.plotting.scene import build_scene
from simplexnet.plotting.style import INSIDE_OUT, MISSING
from tests.maps.results import block


def scene(thing, color=None, time=None, **options):
    return build_scene(Sampled(thing, time), color, **options)


def middles(shown):
    return shown.poses[0][shown.blocks[0]].mean(axis=1)


def area(shown):
    a, b, c = np.pad(shown.poses[0], [(0, 0), (0, 3 - shown.poses[0].shape[1])])[shown.blocks[0].T]
    return np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2


def close(actual, expected, atol):
    np.testing.assert_allclose(actual, expected, atol=atol, rtol=0)


@pytest.mark.parametrize("kind", ["tetra10", "hexahedron20", "wedge15", "pyramid13", "pyramid", "hexahedron"])
def test_the_pieces_of_a_solid_cover_its_outside_once(kind):
    shown = scene(block(kind, 2, amount=0, shake=0), cut=1)
    assert area(shown) == pytest.approx(6)
    close(np.abs(middles(shown) - 0.5).max(axis=1), 0.5, 1e-12)


@pytest.mark.parametrize("kind", ["triangle6", "quad9"])
def test_curved_elements_are_drawn_curved(kind):
    K = block(kind, 2, amount=0, shake=0)
    K = K.with_points(K.points * np.c_[np.ones(K.n_vertices), 1 + K.points[:, 0] ** 2])
    assert K.measures.sum() == pytest.approx(1.375)  # the chords
    assert area(scene(K)) == pytest.approx(4 / 3, abs=2e-4)


def test_named_outputs_are_colours_and_only_a_displacement_is_a_pose():
    K = block("quad9", 2, amount=0, shake=0)
    x, y = K.points.T
    K = K.with_data({"d": np.c_[y**2, 0 * x], "S": np.c_[x * y, x, y, x**2]})
    assert len(scene(sn.field_map(K, "d")).poses) == 1
    f = sn.field_map(K, "S", displacement="d")
    assert scene(f).colors.name == "length of S"
    shown = scene(f, "S[3]")
    rest, deformed = shown.poses
    close(deformed, rest + rest[:, ::-1] ** 2 * [1, 0], 1e-12)
    close(shown.colors.values, middles(shown)[:, 0] ** 2, 1e-12)
    assert (shown.colors.low, shown.colors.high) == pytest.approx((0, 1))
    shear = 2 * middles(scene(f, "stretch"))[:, 1]
    close(scene(f, "stretch").colors.values, shear / 2 + np.hypot(1, shear / 2), 1e-9)


def test_a_cell_field_and_a_nan_stay_within_their_elements():
    K = block("quad", 3, amount=0, shake=0)
    left = K.points[K.cells].mean(axis=1)[:, 0] < 1 / 3
    K = K.with_data({"T": np.where(K.points.any(axis=1), 1.0, np.nan)}, {"left": left})
    for thing in K, sn.field_map(K, ["T", "left"]):
        shown = scene(thing, "left")
        assert np.array_equal(shown.colors.values, middles(shown)[:, 0] < 1 / 3)
        shown = scene(thing, "T")
        assert np.array_equal(np.isnan(shown.colors.values), (middles(shown) < 1 / 3).all(axis=1))
        assert shown.keys == {MISSING: "no value"}


def test_a_map_of_time_its_gradient_and_its_chain_are_drawn_at_one_time():
    K = sn.box([0, 0], [1, 1], 2)
    f = sn.TimeMap(K, [0, 4], [0 * K.points[:, 0], 4 * K.points[:, 0]])
    doubled = f.then(sn.PLMap(sn.box(0, 4), [0, 8]))
    for thing, color, time, factor in (f, None, None, 4), (doubled, None, 3, 6), (f.gradient(), "value[2]", 1, 1):
        shown = scene(thing, color, time)
        close(shown.colors.values, factor * middles(shown)[:, 0], 1e-12)
    assert shown.colors.name == "value[2] at t = 1"


def test_a_chain_bends_within_a_cell_and_is_missing_where_it_leaves_its_domain():
    K, half = sn.box([0, 0], [1, 1]), sn.box([0, 0], [1, 0.5], (2, 1))
    shown = scene(sn.PLMap(K, K.points).then(sn.PLMap(half, half.points + np.abs(half.points - 0.5) * [0.5, 0])))
    (x, y), deformed = shown.poses[0].T, shown.poses[1]
    close(deformed[:, 0], np.where(y <= 0.5, x + np.abs(x - 0.5) / 2, np.nan), 1e-12)


def test_a_large_grid_is_drawn_without_its_cells():
    axis = np.linspace(0, 1, 1000)
    f = sn.grid_map([axis, 2 * axis], np.add.outer(axis, 2 * axis))
    shown = scene(f)
    close(shown.colors.values, middles(shown).sum(axis=1), 1e-12)
    assert area(shown) == pytest.approx(2)
    assert len(shown.blocks[0]) < 200_000 and "domain" not in vars(f)


@pytest.mark.parametrize("mirror", [1, -1])
def test_inverted_cells_have_their_own_colour_and_a_mirror_inverts_none(mirror):
    K = sn.box([0, 0], [4, 1], (4, 1))
    folded = np.c_[np.interp(K.points[:, 0], range(5), [0, 1, 2, 1.5, 3]), mirror * K.points[:, 1]]
    grid = sn.grid_map([range(5), range(2)], folded.reshape(5, 2, 2))
    for f, key in (sn.PLMap(K, folded), "inside out: 2 cells"), (grid, "inside out: at least 1 cell"):
        shown = scene(f)
        assert np.array_equal(shown.inverted, np.floor(middles(shown)[:, 0]) == 2)
        assert shown.keys == {INSIDE_OUT: key}
    assert not scene(sn.PLMap(K, K.points * [1, mirror])).keys


def test_cells_that_the_cut_hides_are_counted():
    K = sn.box([0] * 3, [1] * 3, 2)
    shown = scene(sn.PLMap(K, K.points + 0.6 * (K.points == 0.5).all(axis=1, keepdims=True) * [1, 0, 0]), cut=0.1)
    assert shown.keys == {INSIDE_OUT: "inside out: 6 cells"}


def test_gltf_stands_upright(tmp_path):
    for name, up in ("ball.GLB", "y"), ("ball.obj", "z"):
        sn.save(sn.sphere(1), tmp_path / name, lossy=True)
        K = sn.load(tmp_path / name)
        assert scene(K).up == scene(sn.deformation(K, K)).up == up
        assert scene(K, up="x").up == "x"


def test_a_lone_scalar_field_is_the_colour_and_a_signed_one_has_zero_in_the_middle():
    K = sn.box([0, 0], [1, 1])
    assert scene(K.with_data({"a": K.points[:, 0], "b": K.points[:, 1]})).colors is None
    colors = scene(K.with_data({"T": 3 * K.points[:, 0] - 1, "u": K.points})).colors
    assert (colors.name, colors.low, colors.high) == ("T", pytest.approx(-2), pytest.approx(2))
    assert len(np.unique(colors.values.round(9))) > 100  # The two triangles are not two flat colours.
