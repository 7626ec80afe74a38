import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import RegularGridInterpolator

import simplexnet as sn

SHAPES = [(7,), (5, 6), (4, 2, 5), (3, 4, 2, 3)]
# A turn, a reflection and unequal spacings.
TURNED = np.array([[0, -1.2, 0.4, 5], [0, 1.6, 0.3, -3], [3, 0, 0, 40], [0, 0, 0, 1]])


def table(shape, m=2, seed=0):
    rng = np.random.default_rng(seed)
    return [np.cumsum(rng.uniform(0.1, 1, n)) - 1 for n in shape], rng.normal(size=(*shape, m))


def points(f, count=400, margin=0.0):
    """Points along the grid's own axes: anywhere, and on its nodes, edges and faces."""
    rng = np.random.default_rng(1)
    columns = []
    for axis in f.axes:
        anywhere = rng.uniform(axis[0] - margin, axis[-1] + margin, count)
        columns.append(np.where(rng.random(count) < 0.3, rng.choice(axis, count), anywhere))
    return f.lattice.placed(np.column_stack(columns))


def by_every_simplex(axes, values, x):
    """Solve for the weights in each simplex of each box, until none is negative."""
    dim = len(axes)
    for box in np.ndindex(*(len(axis) - 1 for axis in axes)):
        if all(axis[i] <= own <= axis[i + 1] for axis, i, own in zip(axes, box, x, strict=True)):
            for order in itertools.permutations(range(dim)):
                nodes = box + np.r_[np.zeros((1, dim), int), np.eye(dim, dtype=int)[list(order)].cumsum(axis=0)]
                corners = [axis[own] for axis, own in zip(axes, nodes.T, strict=True)]
                weights = np.linalg.solve(np.vstack([*corners, np.ones(dim + 1)]), np.r_[x, 1])
                if weights.min() > -1e-12:
                    return weights @ values[tuple(nodes.T)]


@pytest.mark.parametrize("shape", SHAPES)
def test_values_are_those_of_the_kuhn_simplices(shape):
    axes, values = table(shape)
    f = sn.grid_map(axes, values)
    x = points(f, 100)
    assert_allclose(f(x), [by_every_simplex(axes, values, own) for own in x], atol=1e-12, rtol=0)
    assert_allclose(f.bind(x) @ f.at_vertices(), f(x), atol=1e-12, rtol=0)
    assert "domain" not in vars(f)


@pytest.mark.parametrize("shape", SHAPES[:3])
def test_the_multilinear_grid_is_scipys(shape):
    axes, values = table(shape)
    f = sn.grid_map(axes, values, multilinear=True)
    x = points(f)
    assert_allclose(f(x), RegularGridInterpolator(axes, values)(x), atol=1e-12, rtol=0)
    assert_allclose(f.bind(x) @ f.at_vertices(), f(x), atol=1e-12, rtol=0)
    for axis in axes:
        values = np.trapezoid(values, axis, axis=0)
    assert_allclose(f.integral(), values, atol=1e-12, rtol=0)


@pytest.mark.parametrize(
    "axis", [np.geomspace(1e-12, 1e3, 500), np.r_[0, 1 + 1e-9 * np.arange(300), 2], np.arange(2.0)]
)
def test_very_uneven_axes(axis):
    rng = np.random.default_rng(0)
    values = rng.normal(size=len(axis))
    x = np.r_[axis, np.interp(rng.uniform(0, len(axis) - 1, 3000), np.arange(len(axis)), axis)]
    assert_allclose(sn.grid_map([axis], values)(x)[:, 0], np.interp(x, axis, values), atol=1e-12, rtol=0)


@pytest.mark.parametrize("outside", ["nan", "nearest", "extend"])
@pytest.mark.parametrize("placement", [None, TURNED])
def test_a_grid_equals_its_plmap_inside_and_outside(outside, placement):
    f = sn.grid_map(*table((4, 2, 5)), outside, placement=placement)
    g, x = f.linear(), points(f, margin=0.7)
    assert isinstance(g, sn.PLMap) and g.error == (0, "exact")
    assert (np.linalg.det(np.diff(g.domain.points[g.domain.cells], axis=1)) > 0).all()
    assert_allclose(f(x), g(x), atol=1e-10, rtol=0)
    assert_allclose(f.distance(x), g.distance(x), atol=1e-10, rtol=0)
    assert_allclose(f.integral(), g.integral(), atol=1e-10, rtol=0)
    assert_allclose(f.bounds, g.bounds, atol=1e-12, rtol=0)
    assert_allclose(f.gradient()(x := f.sample_points(200)), g.gradient()(x), atol=1e-10, rtol=0)


@pytest.mark.parametrize("outside", ["nearest", "extend"])
@pytest.mark.parametrize("multilinear", [False, True])
def test_the_jacobian_is_the_limit_of_differences(outside, multilinear):
    f = sn.grid_map(*table((4, 3, 5)), outside, multilinear=multilinear, placement=TURNED)
    x = f.lattice.placed(np.random.default_rng(2).uniform(-1.5, 2.5, (300, 3)))
    differences = np.stack([(f(x + step) - f(x - step)) / 2e-7 for step in 1e-7 * np.eye(3)], axis=2)
    assert_allclose(f.jacobian(x), differences, atol=1e-5, rtol=0)


def test_the_integral_in_four_dimensions():
    f = sn.grid_map(*table(SHAPES[3]))
    assert_allclose(f.integral(), f.linear().integral(), atol=1e-12, rtol=0)


@pytest.mark.parametrize("shape", SHAPES[1:3])
def test_the_split_of_a_multilinear_grid_proves_its_error(shape):
    f = sn.grid_map(*table(shape), multilinear=True)
    g, x = f.linear(), points(f, 50_000)
    seen = np.linalg.norm(f(x) - g(x), axis=1).max()
    assert g.error.kind == "proven" and seen <= g.error.value < (1.05 if len(shape) == 2 else 5) * seen
    assert f.replace(values=f.lattice.points()).linear().error == (0, "exact")


def test_outside_is_never_silent():
    f = sn.grid_map([[0, 1, 3], [0, 4]], np.arange(6).reshape(3, 2))
    assert f.tolerance == pytest.approx(5e-6) and f([3 + 4e-6, 4]) == [5]
    for x in [3 + 4e-6, 4 + 4e-6], [np.nan, 0], [np.inf, 0], [1e300, 0]:
        for call in f, f.jacobian, f.bind:
            with pytest.raises(sn.OutsideError, match=r"1 of 2 points .* row 1"):
                call([[1, 1], x])
        assert np.isnan(f.replace(outside="nan")(x)).all()
    assert f.replace(tolerance=0.5)([3.4, 4]) == [5] and f.replace(outside="nearest")([1e300, 9]) == [5]
    for outside in "nearest", "extend":
        assert np.isnan(f.replace(outside=outside)([[np.inf, 0], [0, np.nan]])).all()
    assert f(np.empty((0, 2))).shape == (0, 1) and f(np.zeros((4, 5, 3))).shape == (4, 5, 1)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1, 5e6)])
def test_scale_and_position_do_not_matter(scale, shift):
    axes, values = table((4, 3, 5))
    f, moved = sn.grid_map(axes, values), sn.grid_map([scale * axis + shift for axis in axes], values)
    assert_allclose(moved(scale * points(f) + shift), f(points(f)), atol=1e-7 if shift else 1e-12, rtol=0)


def test_a_gap_spreads_over_its_own_cells_alone():
    values = np.ones((4, 4))
    values[0, 0] = np.inf
    with pytest.raises(sn.InputError, match=r"node \(0, 0\)"):
        sn.grid_map([range(4)] * 2, values)
    f = sn.GridMap([range(4)] * 2, values)
    assert_allclose(f([[0.5, 0.2], [1.5, 0.5], [1, 1]])[:, 0], [np.nan, 1, 1], atol=0, rtol=0)
    assert sn.GridMap([range(3)], np.ma.masked_equal([1, -999, 3], -999)).has_gaps
    with pytest.raises(sn.InputError, match="NaN"):
        f.linear()


def test_it_is_an_immutable_value(tmp_path):
    axes, values = table((4, 2, 5))
    f = sn.grid_map(axes, values, "extend", multilinear=True, placement=TURNED, outputs={"a": (1, 2)}, tolerance=0.1)
    x = points(f, margin=0.5)
    y = f(x)
    values[:], axes[0][:] = 0, 0
    sn.save(f, tmp_path / "f.npz")
    for copy in f, sn.load_map(tmp_path / "f.npz"), pickle.loads(pickle.dumps(f)):
        assert np.array_equal(copy(x), y) and copy.describe() == f.describe()
    assert np.shares_memory(f.replace(outside="nan").values, f.values)
    with pytest.raises(AttributeError, match="immutable"):
        f.values = values


def test_it_composes_moves_meshes_and_inverts():
    axes = [[-2, 0, 0.5, 2]] * 3
    nodes = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    f, ball = sn.grid_map(axes, nodes / 2 + 0.05 * np.sin(nodes[..., ::-1])), sn.ball(2)
    assert np.array_equal((f @ f).apply(ball).points, f(f(ball.points)))
    assert_allclose(f.inverse()(f(ball.points)), ball.points, atol=1e-12, rtol=0)


def test_cells_are_counted_before_they_are_made():
    f = sn.grid_map([range(4)] * 9, np.zeros((4,) * 9))
    with pytest.raises(sn.LimitError, match=r"7,142,567,040 cells.*max_cells"):
        f.linear()


@pytest.mark.parametrize(
    ("axes", "values", "options", "message"),
    [
        ([0, 1, 2], [1, 2, 3], {}, r"as \[x\]"),
        ([], [], {}, "one array of coordinates"),
        ([[0]], [1], {}, "two numbers or more"),
        ([[0, 1, 1]], [1, 2, 3], {}, "axis 0 must increase, but 1 follows 1"),
        ([[0, 1], [2, 1]], np.eye(2), {}, "axis 1 .* reverse it"),
        ([[0, np.nan]], [1, 2], {}, "finite"),
        ([[0, 1], [0, 1, 2]], np.ones((3, 2)), {}, r"shape \(2, 3, m\)"),
        ([[0, 1]], [1j, 2], {}, "real"),
        ([[0, 1]], [1, 2], {"tolerance": -1}, "tolerance"),
        ([[0, 1]], [1, 2], {"placement": np.eye(3)}, "affine matrix"),
        ([[0, 1]], [1, 2], {"placement": [[0, 1], [0, 1]]}, "no inverse"),
    ],
)
def test_bad_input_is_named(axes, values, options, message):
    with pytest.raises(sn.InputError, match=message):
        sn.grid_map(axes, values, **options)


@pytest.mark.parametrize("multilinear", [False, True])
def test_approximate_compresses_it(multilinear):
    axes = [np.linspace(0, 1, 120), np.geomspace(1, 2, 100)]
    x, y = np.meshgrid(*axes, indexing="ij")
    f = sn.grid_map(axes, np.sin(3 * x) * y, multilinear=multilinear, placement=[[0, 2, 5], [1, 0, 0], [0, 0, 1]])
    g, places = sn.approximate(f, None, 0.01), points(f, 20_000)
    assert len(g.values) < f.values.size / 30 and np.abs(g(places) - f(places)).max() <= 0.01


def test_one_time_of_a_series_keeps_its_error():
    notes = {"input_names": ["x", "t"]}
    f = sn.GridMap([[0, 1], [0, 2]], [[0, 4], [2, 8]], multilinear=True, error=(0.1, "sampled"), notes=notes)
    assert f.at_time(1).error == (0.1, "sampled") and f.at_time(1).values.tolist() == [[2], [5]]
