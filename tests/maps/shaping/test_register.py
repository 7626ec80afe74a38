import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import simplexnet as sn
from benchmarks.shapes import farthest, turned


def lumpy(resolution):
    x, y, z = (K := sn.sphere(resolution)).points.T
    return K.with_points(
        K.points * (1 + 0.25 * np.sin(3 * x + 1) * np.cos(2 * y) + 0.2 * y * z)[:, None] * [1.4, 1, 0.8]
    )


def bent(points):
    """With little strain, since a smooth surface would rather slide than stretch."""
    x, y, z = points.T
    return np.column_stack([x - 0.1 * x * z, y, z + 0.05 * x**2])


def errors(f, truth):
    return np.linalg.norm(f.values - truth, axis=1) / np.linalg.norm(np.ptp(truth, axis=0))


def test_a_roughly_aligned_surface_needs_no_landmarks_and_carries_a_field():
    def pose(x):
        return 1.1 * Rotation.from_rotvec([0.2, -0.1, 0.15]).apply(bent(x)) + 0.1

    A, fine = lumpy(7), lumpy(11)
    B = sn.Complex(fine.cells[:, ::-1], pose(fine.points), {"height": fine.points[:, 2]})
    f = sn.register(A, B)
    assert errors(f, pose(A.points)).mean() < 0.015  # from 0.08 at the start
    assert f.notes["distortion"] < 1.002
    assert (f.error.kind, f.notes["unmatched_vertices"], f.notes["folded_cells"]) == ("sampled", 0, 0)
    assert f.notes["scale"] == pytest.approx(1.1, rel=0.05)
    carried = sn.transfer(sn.field_map(B, "height") @ f, A).point_data["height"]
    assert np.abs(carried.ravel() - A.points[:, 2]).mean() < 0.03
    image = f.apply(A)
    assert f.notes["max_distance_from_target"] >= sn.Locator(image).closest(B.points).distance.max() > 0
    assert f.error.value == pytest.approx(sn.Locator(B).closest(image.points[A.cells].mean(axis=1)).distance.max())


def test_landmarks_find_a_noisy_target_with_holes_at_any_pose_and_size():
    def pose(x):
        return 1e-3 * Rotation.from_rotvec([2, 1, -1]).apply(bent(x)) + 500

    A, fine = lumpy(7), lumpy(14)
    noise = 0.004 * np.random.default_rng(0).normal(size=fine.points.shape)
    holes = fine.points[[100, 900]]
    kept = np.linalg.norm(fine.points[fine.cells[:, :1]] - holes, axis=2).min(axis=1) > 0.4
    marked = farthest(A.points, 5)
    f = sn.register(A, sn.Complex(fine.cells[kept], pose(fine.points + noise)), (marked, pose(A.points[marked])))
    assert errors(f, pose(A.points)).mean() < 0.01 and errors(f, pose(A.points)).max() < 0.03
    over_holes = np.linalg.norm(A.points[:, None] - holes, axis=2).min(axis=1) < 0.4
    assert f.notes["unmatched_vertices"] == pytest.approx(over_holes.sum(), rel=0.3)
    assert f.notes["max_distance_to_target"] > 5 * f.notes["max_distance_from_target"]


@pytest.mark.parametrize("with_hole", [False, True])
def test_a_planar_mesh_fills_another_outline_and_inverts_nothing(with_hole):
    outline = np.array([[0, 0], [2, 0], [2, 1], [1, 1], [1, 2], [0, 2.0]])
    A, goal = sn.triangulate(outline, polygon=True, max_edge=0.15), turned(outline * [1.2, 0.9], 10)
    B = sn.triangulate(goal, holes=[[[0.4, 0.4], [0.8, 0.4], [0.6, 0.8]]] * with_hole, max_edge=0.22)
    f = sn.register(A, B)
    assert f.stretches()["volume_change"].min() > 0.2
    assert np.linalg.norm(f.values[:6] - goal, axis=1).max() < 1e-3
    assert f.apply(A).measures.sum() == pytest.approx(3 * 1.2 * 0.9, rel=2e-3)
    assert (f.notes["unmatched_vertices"] > 0) == with_hole


def test_a_flat_sheet_is_laid_on_a_curved_one():
    def rolled(K):
        x, y = K.points.T
        return K.with_points(np.column_stack([np.sin(x), y, 1 - np.cos(x)]))

    A = sn.box([0, 0], [1, 1], 12)
    assert errors(sn.register(A, rolled(sn.box([0, 0], [1, 1], (17, 7)))), rolled(A).points).max() < 0.005


@pytest.mark.parametrize(
    ("B", "landmarks", "message"),
    [
        (sn.ball(1), None, "the target must be a surface.*sn.boundary"),
        (sn.disc(2), [[0, 1, 2]], "must be a pair"),
        (sn.disc(2), ([0, 1], [[0, 0]]), "one row a vertex"),
        (sn.disc(2), ([999], [[0, 0]]), "vertex 999"),
        (sn.disc(2, center=[900, 0]), None, "align them, or give landmarks"),
    ],
)
def test_bad_input_is_named(B, landmarks, message):
    with pytest.raises(sn.SimplexnetError, match=message):
        sn.register(sn.disc(3), B, landmarks)


def test_the_horse_onto_its_decimated_pose(shared):
    igl = pytest.importorskip("igl")
    rest, posed = (sn.load(shared / "meshes" / name) for name in ("horse_ref.obj", "horse-01.obj"))
    points, cells, *_ = igl.decimate(posed.points, posed.cells.astype(np.int32), 6000)
    marked = farthest(rest.points, 30)
    f = sn.register(rest, sn.Complex(cells, points), (marked, posed.points[marked]))
    assert np.linalg.norm(f.values - posed.points, axis=1).mean() < 0.004 * np.linalg.norm(np.ptp(rest.points, axis=0))
