import numpy as np
import pytest
import shapely
from shapely import affinity

import simplexnet as sn
from simplexnet.geometry.meshing.solids import tetrahedralize
from simplexnet.topology.defects import defects
from simplexnet.topology.measures import signed_measures
from simplexnet.topology.quality import cell_quality, mesh_size
from simplexnet.topology.subcomplexes import boundary, subcomplex

ELL = [(0, 0), (4, 0), (4, 2), (2, 2), (2, 4), (0, 4)]
HOLE = [(0.5, 0.5), (1.5, 0.5), (1.5, 1.5), (0.5, 1.5)]


def check_fills(K, shape):
    assert signed_measures(K.points, K.cells).min() > 0
    assert K.measures.sum() == pytest.approx(shape.area, rel=1e-6, abs=0)
    assert boundary(K).measures.sum() == pytest.approx(shape.length, rel=1e-6, abs=0)
    assert defects(K).keys() <= {"non-manifold vertices"}


def test_without_limits_no_point_is_added():
    K = sn.triangulate([*ELL, ELL[-1], ELL[0]], holes=[HOLE])
    assert np.array_equal(K.points, ELL + HOLE)
    assert sn.betti_numbers(K) == [1, 1, 0]
    check_fills(K, shapely.Polygon(ELL, [HOLE]))


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-9, 0), (1, 5e6)])
def test_size_limits(scale, offset):
    shape = shapely.transform(affinity.rotate(shapely.Polygon(ELL, [HOLE]), 17), lambda p: p * scale + offset)
    by_edge, by_area = sn.triangulate(shape, max_edge=0.2 * scale), sn.triangulate(shape, max_area=0.02 * scale**2)
    assert mesh_size(by_edge) <= 0.2 * scale
    assert by_area.measures.max() <= 0.02 * scale**2
    for K in by_edge, by_area:
        check_fills(K, shape)
        assert cell_quality(K).min() > 0.4
        assert len(K.cells) < 1100


def test_random_shapes():
    rng = np.random.default_rng(0)
    for _ in range(30):
        angles = np.linspace(0, 2 * np.pi, 20, endpoint=False) + rng.uniform(0, 0.3, 20)
        star = shapely.Polygon(np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(0.2, 1, (20, 1)))
        shape = star - shapely.MultiPoint(rng.uniform(-0.5, 0.5, (5, 2))).buffer(0.1, quad_segs=2)
        K = sn.triangulate(shape, max_edge=(limit := rng.uniform(0.05, 1)))
        check_fills(K, shape)
        assert mesh_size(K) <= limit


def test_a_hole_may_touch_the_middle_of_a_side():
    shape = shapely.Polygon(ELL, [[(1, 0), (1.5, 1), (0.5, 1)]])
    check_fills(sn.triangulate(shape, max_edge=0.5), shape)


@pytest.mark.parametrize(
    ("outline", "options", "message"),
    [
        ([(0, 0), (1, 1), (1, 0), (0, 1)], {"polygon": True}, "Self-intersection"),
        (HOLE, {"holes": [np.add(HOLE, 5)]}, "outside"),
        (ELL, {"holes": HOLE}, "each hole"),
        (np.eye(3), {"polygon": True}, "in the plane"),
        (shapely.LineString(ELL), {}, "LINESTRING"),
        (ELL, {"polygon": True, "alpha": 1}, "apply to points"),
        (ELL, {"polygon": True, "max_edge": 1e-5}, "max_cells"),
        (ELL, {"polygon": True, "max_edge": 1e-300}, "max_cells"),
    ],
)
def test_polygon_refusals(outline, options, message):
    with pytest.raises(sn.SimplexnetError, match=message):
        sn.triangulate(outline, **options)


def test_a_hollow_surface_far_away_is_filled(tmp_path, monkeypatch):
    pytest.importorskip("pytetwild", exc_type=ImportError)
    monkeypatch.chdir(tmp_path)
    outer, inner = boundary(sn.box([0] * 3, [3] * 3)), boundary(sn.box([1] * 3, [2] * 3))
    inside_out = np.vstack([outer.cells[:, ::-1], inner.cells + 8])
    K = tetrahedralize(sn.Complex(inside_out, np.vstack([outer.points, inner.points]) + 5e6), edge=1.5)
    assert signed_measures(K.points, K.cells).sum() == pytest.approx(26, rel=0.01)
    assert (sn.betti_numbers(K), defects(K)) == ([1, 0, 1, 0], {})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("surface", "options", "message"),
    [
        (sn.disc(1), {}, "three coordinates"),
        (subcomplex(sn.sphere(1), range(47)), {}, "3 of its edges"),
        (sn.Complex([[0, 1, 2], [2, 1, 0]], np.eye(3)), {}, "no volume"),
        (sn.sphere(1), {"edge": 1e-4}, "max_cells"),
    ],
)
def test_surface_refusals(surface, options, message):
    with pytest.raises(sn.SimplexnetError, match=message):
        tetrahedralize(surface, **options)
