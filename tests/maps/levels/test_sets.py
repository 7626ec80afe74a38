import math

import numpy as np
import pytest

import simplexnet as sn
from simplexnet.maps.levels.sets import enclosed_measure
from simplexnet.topology.measures import signed_measures
from simplexnet.topology.orientation import signed_facets


def scrambled(K, rng):
    """The same cells, with the vertices renumbered and each cell's corners in any order."""
    order = rng.permutation(K.n_vertices)
    return sn.Complex(rng.permuted(np.argsort(order)[K.cells], axis=1), K.points[order])


def cube(dim, resolution, seed=0):
    return scrambled(sn.box([0] * dim, [1] * dim, resolution), np.random.default_rng(seed))


def centres(K):
    return K.points[K.cells].mean(axis=1)


def on_the_cube_s_sides(K):
    corners = K.points[K.cells]
    return ((corners == 0).all(axis=1) | (corners == 1).all(axis=1)).any(axis=1).all()


def is_cycle(K):
    """Whether each facet is met as often from one side as from the other."""
    facets, signs = signed_facets(K)
    return not np.bincount(facets.ravel(), signs.ravel()).any()


def below_diagonal_plane(dim, total):
    """The Irwin-Hall distribution: the share of the unit cube where the coordinates add up to less, and its slope."""
    terms = [((-1) ** k * math.comb(dim, k) / math.factorial(dim), total - k) for k in range(math.ceil(total))]
    return sum(c * t**dim for c, t in terms), sum(c * dim * t ** (dim - 1) for c, t in terms)


@pytest.mark.parametrize("dim", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("total", [0.5, 0.77], ids=["through vertices", "between them"])
def test_a_plane_through_the_cube(dim, total):
    K, total = cube(dim, 2), total + dim // 3
    f = sn.PLMap(K, K.points.sum(axis=1))
    share, slope = below_diagonal_plane(dim, total)
    L = sn.level_set(f, total)
    assert L.dim == dim - 1 and L.measures.min() > 1e-9 and len(np.unique(L.points, axis=0)) == L.n_vertices
    assert L.measures.sum() == pytest.approx(slope * math.sqrt(dim), rel=1e-12)
    assert sn.level_measure(f, total, "below") == pytest.approx(share, rel=1e-12)
    assert sn.level_measure(f, total) == pytest.approx(1 - share, rel=1e-12)
    if dim > 1:
        assert sn.is_manifold(L) and on_the_cube_s_sides(sn.boundary(L))
        from_above = np.c_[np.full(len(L.cells), L.n_vertices), L.cells]
        assert (signed_measures(np.r_[L.points, np.ones((1, dim))], from_above) > 0).all()


@pytest.mark.parametrize(("dim", "resolution"), [(2, 7), (3, 4), (4, 2)])
@pytest.mark.parametrize("ties", [False, True], ids=["real", "whole"])
def test_random_values_give_conforming_regions_and_their_border(dim, resolution, ties):
    for seed in range(5):
        K, rng = cube(dim, resolution, seed), np.random.default_rng(seed)
        f = sn.PLMap(K, rng.integers(3, size=K.n_vertices) if ties else 2 * rng.random(K.n_vertices))
        above, below = sn.level_region(f, 1), sn.level_region(f, 1, "below")
        assert above.measures.sum() + below.measures.sum() == pytest.approx(1, rel=1e-12)
        assert (f(centres(above)) > 1).all() and (f(centres(below)) <= 1 + 1e-14).all()
        np.testing.assert_allclose(f(sn.level_set(f, 1).points), 1, atol=1e-13, rtol=0)
        for side, region in ("above", above), ("below", below):
            assert (signed_measures(region.points, region.cells) > 0).all()
            skin = sn.level_set(f, 1, side, closed=True)
            assert is_cycle(skin) and len(skin.simplices(dim - 1)) == len(skin.cells)
            assert len(np.unique(skin.cells)) == skin.n_vertices
            assert enclosed_measure(skin) == pytest.approx(region.measures.sum(), rel=1e-12)
            # Faces that did not conform would count as boundary.
            assert sn.boundary(region).measures.sum() == pytest.approx(skin.measures.sum(), rel=1e-12)


@pytest.mark.parametrize(
    ("formula", "value", "length", "area_above"),
    [
        (lambda x: x, 0, 1, 1),
        (lambda x: x, 1, 1, 0),
        (lambda x: x, 2, 0, 0),
        (lambda x: x, -1, 0, 1),
        (lambda x: x, 0.3, 1, 0.7),  # The vertices there are a rounding away from 0.3.
        (lambda x: abs(x - 0.5), 0, 1, 1),
        (lambda x: -abs(x - 0.5), 0, 1, 0),
        (lambda x: x > 0.45, 1, 1, 0.5),
        (lambda x: x > 0.45, 0, 1, 0.6),
        (lambda x: 0 * x, 0, 0, 1),
    ],
)
def test_levels_at_ridges_plateaus_and_the_boundary(formula, value, length, area_above):
    K = cube(2, 10)
    f = sn.PLMap(K, formula(K.points[:, 0]))
    L = sn.level_set(f, value)
    assert (len(L.cells), L.n_vertices) == (10 * length, 11 * length) and sn.is_oriented(L)
    assert (L.measures.sum(), sn.level_measure(f, value)) == pytest.approx((length, area_above), abs=1e-14)


def test_a_contour_on_a_surface_is_a_loop():
    S = scrambled(sn.sphere(8), np.random.default_rng(0))
    L = sn.level_set(sn.PLMap(S, S.points[:, 2]), 0.6)
    assert is_cycle(L) and list(sn.betti_numbers(L)) == [1, 1]
    assert L.measures.sum() == pytest.approx(2 * np.pi * 0.8, rel=5e-3)


def test_fields_free_beams_and_named_outputs():
    points = np.array([[0, 0], [1, 0], [0, 1], [1, 1], [-1, 3], [5, 5.0]])
    K = sn.Complex([(0, 1, 2), (1, 3, 2), (3, 4)], points, {"x": points[:, 0], "y": points[:, 1]}, {"n": [7, 8]})
    f = sn.field_map(K, ["y", "x"])
    L = sn.level_set(f, 0.25, output="x")
    assert L.cell_data["n"].tolist() == [7, 8] and L.points[L.lower[0].ravel()].tolist() == [[0.25, 1.75]]
    np.testing.assert_allclose(L.point_data["y"], L.points[:, 1], atol=1e-15, rtol=0)
    assert sn.level_set(f, 1, output=1).measures.sum() == 1  # The unused vertex has a greater value.
    for output in (None, "z", 2, -1, 0.5):
        with pytest.raises(sn.InputError, match="0 to 1 or 'y' or 'x'"):
            sn.level_set(f, 0.25, output=output)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1, 5e6)])
def test_small_and_far_meshes(scale, shift):
    K = cube(3, 4)
    values = np.random.default_rng(0).random(K.n_vertices)
    near, far = (sn.PLMap(K.with_points(points), values) for points in (K.points, K.points * scale + shift))
    assert np.array_equal(sn.level_set(near, 0.5).cells, sn.level_set(far, 0.5).cells)
    assert sn.level_measure(far, 0.5) / scale**3 == pytest.approx(sn.level_measure(near, 0.5), rel=1e-7)


@pytest.mark.parametrize("shape", [(9,), (7, 5), (5, 6, 4), (3, 4, 3, 3)])
@pytest.mark.parametrize("mirror", [None, 1, -1])
def test_a_grid_gives_what_its_cells_give(shape, mirror):
    rng, dim = np.random.default_rng(1), len(shape)
    placement = np.eye(dim + 1) + np.pad(rng.uniform(0, 0.3, (dim, dim + 1)), [(0, 1), (0, 0)])
    placement[0] *= mirror or 1
    axes = [rng.uniform(0.5, 1, count).cumsum() for count in shape]
    f = sn.grid_map(axes, rng.integers(5, size=shape), placement=placement if mirror else None)
    cases = [(value, side) for value in (0, 2, 2.3, 4, 9) for side in ("above", "below")]
    results = [(sn.level_set(f, *case), sn.level_region(f, *case), sn.level_measure(f, *case)) for case in cases]
    assert dim == 1 or "domain" not in vars(f)
    for case, (L, region, measure) in zip(cases, results, strict=True):
        expected = sn.level_set(f.linear(), *case)
        np.testing.assert_allclose(L.points[L.cells], expected.points[expected.cells], atol=1e-13, rtol=0)
        assert measure == pytest.approx(sn.level_measure(f.linear(), *case), abs=1e-11)
        assert signed_measures(region.points, region.cells).sum() == pytest.approx(measure, abs=1e-11)
        assert dim == 1 or is_cycle(sn.level_set(f, *case, closed=True))


def test_a_scan_agrees_with_marching_cubes():
    from skimage import measure

    axes = [np.arange(n) * step for n, step in ((60, 0.05), (50, 0.06), (30, 0.04))]
    x, y, z = np.meshgrid(*(axis - axis.mean() for axis in axes), indexing="ij")
    ring = 0.4 - np.hypot(np.hypot(x, y) - 1, z)
    f = sn.grid_map(axes, ring)
    L = sn.level_set(f, 0)
    points, triangles, *_ = measure.marching_cubes(ring, 0, spacing=(0.05, 0.06, 0.04))
    assert sn.is_manifold(L) and is_cycle(L) and list(sn.betti_numbers(L)) == [1, 2, 1]
    assert L.measures.sum() == pytest.approx(measure.mesh_surface_area(points, triangles), rel=2e-3)
    assert sn.PLMap(L, L.points).distance(points).max() < 1e-6  # Its vertices are on the grid's edges too.
    assert sn.level_measure(f, 0) == pytest.approx(2 * np.pi**2 * 0.4**2, rel=1e-2)


def test_tetrahedra_agree_with_vtk():
    pytest.importorskip("pyvista")
    K = sn.ball(6)
    K = K.with_data({"u": np.sin(4 * K.points + 1).sum(axis=1)})
    f, theirs = sn.field_map(K, "u"), sn.to_pyvista(K)
    L, contour = sn.level_set(f, 0.3), theirs.contour([0.3], "u")
    assert (len(L.cells), L.n_vertices) == (contour.n_cells, contour.n_points)
    assert L.measures.sum() == pytest.approx(contour.area, rel=1e-6)
    clipped = theirs.clip_scalar(scalars="u", value=0.3, invert=False).triangulate()
    volumes = clipped.compute_cell_sizes()["Volume"]
    assert sn.level_measure(f, 0.3) == pytest.approx(np.abs(volumes).sum(), rel=1e-6)


@pytest.mark.parametrize(("dim", "resolution", "outputs"), [(1, 9, 3), (2, 5, 1), (2, 5, 6), (3, 2, 4), (4, 1, 3)])
@pytest.mark.parametrize("ties", [False, True], ids=["real", "whole"])
def test_argmax_regions(dim, resolution, outputs, ties):
    K, rng = cube(dim, resolution), np.random.default_rng(2)
    values = rng.uniform(0, 3, (K.n_vertices, outputs))
    f = sn.PLMap(K, values.round() if ties else values)
    R = sn.argmax_regions(f)
    assert R.measures.sum() == pytest.approx(1, rel=1e-12) and sn.is_oriented(R)
    assert on_the_cube_s_sides(sn.boundary(R))
    x = rng.random((3000, dim))
    assert np.array_equal(R.cell_data["output"][sn.Locator(R)(x).cell], f(x).argmax(axis=1))


def test_the_greatest_coordinate_has_an_equal_share_of_the_cube():
    axes = [np.linspace(0, 1, count) for count in (3, 4, 5)]
    R = sn.argmax_regions(sn.grid_map(axes, np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)))
    np.testing.assert_allclose(np.bincount(R.cell_data["output"], R.measures), 1 / 3, atol=1e-14, rtol=0)


def test_other_maps_and_bad_arguments_are_refused():
    K = cube(2, 4)
    f, axes = sn.PLMap(K, K.points[:, 0]), [[0, 1], [0, 1]]
    others = {
        "ElementMap is; take its linear": sn.ElementMap(K, K.points[:, 0]),
        "TimeMap is; take one time": sn.TimeMap(K, [0, 1], np.zeros((2, K.n_vertices))),
        "Chain is; approximate": f @ sn.PLMap(K, K.points),
        "Gradient is": f.gradient(),
        "multilinear; its on_simplices": sn.grid_map(axes, np.eye(2), multilinear=True),
        "has NaN": sn.GridMap(axes, [[0, 1], [2, np.nan]]),
        "needs a map, not Complex": K,
    }
    for reason, other in others.items():
        for ask in (sn.level_set, sn.level_region, sn.level_measure, sn.value_range):
            with pytest.raises(sn.InputError, match=reason):
                ask(other, 0.5)
        for ask in (sn.argmax_regions, sn.lipschitz_constant):
            with pytest.raises(sn.InputError, match=reason):
                ask(other)
    for value in (np.nan, "1", [0.5]):
        with pytest.raises(sn.InputError, match="finite number"):
            sn.level_set(f, value)
    with pytest.raises(sn.InputError, match="side must be"):
        sn.level_region(f, 0.5, "inside")
    for g in (f, sn.grid_map([range(9)] * 2, np.eye(9))):
        with pytest.raises(sn.LimitError, match="raise max_cells"):
            sn.level_region(g, 0.5, max_cells=10)
