import numpy as np
import pytest

import simplexnet as sn
from simplexnet.maps.fields import field_map

SQUARE = sn.box([0, 0], [1, 1], 2)


@pytest.mark.parametrize(
    "names",
    [
        ("horse_ref.obj", "horse-01.obj"),
        ("cat_reference.obj", "cat_000018.obj"),
        ("armadillo-598-rest.vtk", "armadillo-598-init.vtk"),
    ],
)
def test_real_pairs(shared, names):
    rest, deformed = (sn.load(shared / "meshes" / name) for name in names)
    weights = np.random.default_rng(0).dirichlet(np.ones(rest.dim + 1), len(rest.cells))
    x, y = (np.einsum("ni,nid->nd", weights, pose.points[rest.cells]) for pose in (rest, deformed))
    f = sn.deformation(rest, deformed)
    np.testing.assert_allclose(f(x), y, atol=1e-11 * np.ptp(y), rtol=0)
    np.testing.assert_allclose(f(x.round(6)), y, atol=1e-3 * np.ptp(y), rtol=0)


def test_poses_whose_polygons_split_differently_correspond(tmp_path):
    for name, corners in {"a": "0 0,2 0,2 2,1.5 0.5", "b": "0 0,0.5 1.5,2 2,0 2", "c": "0 0,2 0,0.5 0.5,0 2"}.items():
        (tmp_path / f"{name}.obj").write_text("".join(f"v {xy} 0\n" for xy in corners.split(",")) + "f 1 2 3 4\n")
    rest, deformed = sn.load(tmp_path / "a.obj"), sn.load(tmp_path / "c.obj")
    assert not np.array_equal(rest.simplices(2), deformed.simplices(2))
    f = sn.deformation(rest, deformed)
    assert np.array_equal(f.domain.cells, rest.cells) and np.array_equal(f.values, deformed.points)


def test_the_rest_weld_serves_both_poses(tmp_path):
    rest = SQUARE.with_points(np.c_[SQUARE.points, SQUARE.points[:, 0]])
    folded = rest.with_points(np.abs(rest.points - [0.5, 0, 0.5]))  # Its two halves coincide, and would weld.
    for name, pose in (("rest", rest), ("folded", folded)):
        facets = "".join(
            "facet normal 0 0 1\nouter loop\n"
            + "".join(f"vertex {x} {y} {z}\n" for x, y, z in corners)
            + "endloop\nendfacet\n"
            for corners in pose.points[pose.cells]
        )
        (tmp_path / f"{name}.stl").write_text(f"solid s\n{facets}endsolid s\n")
    flat, bent = sn.load(tmp_path / "rest.stl"), sn.load(tmp_path / "folded.stl")
    assert bent.n_vertices < flat.n_vertices
    np.testing.assert_allclose(sn.deformation(flat, bent)(rest.points), folded.points, atol=1e-15, rtol=0)


def test_a_sheet_that_folds_is_a_surface_in_space():
    f = sn.deformation(SQUARE, SQUARE.with_points(np.c_[SQUARE.points, SQUARE.points[:, 0]]))
    assert f([0.5, 0.25, 0]).tolist() == [0.5, 0.25, 0.5]


def test_a_pair_that_does_not_correspond_says_how():
    with pytest.raises(sn.InputError, match="9 vertices and the deformed pose 16"):
        sn.deformation(SQUARE, sn.box([0, 0], [1, 1], 3))
    with pytest.raises(sn.InputError, match=r"8 and 7 elements of 3 vertices, of which 1 .* of the rest pose"):
        sn.deformation(SQUARE, sn.Complex(SQUARE.cells[1:], SQUARE.points))
    assert sn.deformation(SQUARE, sn.Complex(SQUARE.cells[::-1, ::-1], SQUARE.points + 1))([0, 0]).tolist() == [1, 1]


def test_fields():
    K = SQUARE.with_data({"u": np.tile([1, 2, 0], (9, 1)), "w": np.tile([0, 0, 3], (9, 1)), "t": np.arange(9)})
    assert field_map(K, "u", displacement=True)([0.5, 0.5]).tolist() == [1.5, 2.5]
    assert field_map(K, "w", displacement=True)([0.5, 0.5, 0]).tolist() == [0.5, 0.5, 3]
    assert field_map(K, "t")([0.5, 0.5]).tolist() == [4]
    with pytest.raises(sn.InputError, match=r"u \(3\), w \(3\), t \(1\)"):
        field_map(K, "v")
    with pytest.raises(sn.InputError, match="cannot displace"):
        field_map(K, "t", displacement=True)


def test_a_point_cloud_stands_for_the_second_pose_of_a_welded_mesh(tmp_path):
    sn.save(sn.sphere(1), tmp_path / "rest.stl")
    rest = sn.load(tmp_path / "rest.stl")
    cloud = sn.Complex(np.arange(rest.n_vertices)[:, None], 2 * rest.points)
    np.testing.assert_allclose(sn.deformation(rest, cloud)(rest.points), 2 * rest.points, atol=1e-15, rtol=0)
    with pytest.raises(sn.InputError, match="26 vertices and the deformed pose 1"):
        sn.deformation(rest, sn.Complex([[0]], [[0, 0, 0]]))
