import numpy as np
import pytest
import shapely

import simplexnet as sn


def lifted(K, height):
    return K.with_points(np.column_stack([K.points, height(*K.points.T)]))


def areas(f):
    return np.linalg.det(f.values[f.domain.cells[:, 1:]] - f.values[f.domain.cells[:, :1]]) / 2


def assert_covers_the_sphere_once(f):
    a, b, c = f.values[sn.orient(f.domain).cells.T]
    volumes = (a * np.cross(b, c)).sum(axis=1)
    assert volumes.min() > 0
    assert 2 * np.arctan2(volumes, 1 + (a * b + b * c + c * a).sum(axis=1)).sum() == pytest.approx(4 * np.pi)
    np.testing.assert_allclose(np.linalg.norm(a, axis=1), 1, atol=1e-14, rtol=0)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (1, 5e6)])
def test_a_rolled_sheet_is_unrolled_at_its_own_size(scale, shift):
    x, y = (K := sn.box([0, 0], [4, 1], (20, 5))).points.T
    K = K.with_points(np.column_stack([np.sin(x), y, np.cos(x)]) * scale + shift)
    f = sn.parametrize(K, "disc")
    np.testing.assert_allclose(f.stretches()["principal_stretches"], 1, atol=1e-4, rtol=0)
    assert areas(f).min() > 0 and f.notes["distortion"] == pytest.approx(1)


def test_the_distortion_is_that_of_slim():
    igl = pytest.importorskip("igl")
    K = lifted(sn.disc(12), lambda x, y: 0.8 * np.exp(-6 * (x**2 + y**2)) + 0.2 * np.sin(5 * x))
    none = np.zeros(0, np.int32), np.zeros((0, 2))
    energy = igl.MappingEnergyType.SYMMETRIC_DIRICHLET
    slim = igl.slim_solve(
        igl.slim_precompute(K.points, K.cells.astype(np.int32), K.points[:, :2], energy, *none, 0), 50
    )
    stretches = sn.PLMap(K, slim).stretches()["principal_stretches"]
    theirs = np.average((stretches**2 + stretches**-2.0).sum(axis=1), weights=K.measures) / 4
    assert sn.parametrize(K, "disc").notes["distortion"] == pytest.approx(theirs, rel=1e-4)


def test_an_outline_that_would_overlap_is_kept_apart():
    turn, radius = (K := sn.box([0, 1], [8, 2], (40, 4))).points.T
    ramp = K.with_points(np.column_stack([radius * np.cos(turn), radius * np.sin(turn), 0.1 * turn]))
    f = sn.parametrize(ramp, "disc")
    assert areas(f).min() > 0 and f.notes["distortion"] < 1.02
    assert shapely.union_all(shapely.polygons(f.values[K.cells])).area == pytest.approx(areas(f).sum(), rel=1e-12)


def test_the_outline_can_be_the_unit_circle():
    K = lifted(sn.box([-1, -1], [1, 1], 6), lambda x, y: x * y)
    f, rim = sn.parametrize(K, "disc", boundary="circle"), np.unique(sn.boundary(K).cells)
    np.testing.assert_allclose(np.linalg.norm(f.values[rim], axis=1), 1)
    assert f.values[0].tolist() == [1, 0] and areas(f).min() > 0


def test_flat_triangles_mixed_orientations_and_unused_vertices_are_borne():
    K = lifted(sn.box([0, 0], [1, 1], 4), lambda x, y: x * x)
    points = np.vstack([K.points, K.points[:2].mean(axis=0), K.points[7]])
    f = sn.parametrize(sn.Complex([*K.cells[:5, ::-1], *K.cells[5:], (0, 25, 1)], points), "disc")
    assert (areas(f)[5:-1] > 0).all() and (areas(f)[:5] < 0).all() and areas(f)[-1] != 0
    np.testing.assert_allclose(f.values[26], f.values[7], atol=1e-12, rtol=0)
    assert areas(sn.parametrize(sn.Complex([[0, 1, 2]], np.eye(3)), "disc")) == pytest.approx(0.75**0.5, rel=1e-4)


SPHERES = {
    "a tetrahedron": sn.boundary(sn.Complex([[0, 1, 2, 3]], np.eye(4)[:, :3])),
    "a rod": sn.boundary(sn.box([0, 0, 0], [1, 1, 30], (2, 2, 60))),
    "inside out": sn.Complex(sn.sphere(3).cells[:, ::-1], sn.sphere(3).points * [1, 2, 3]),
}


@pytest.mark.parametrize("name", SPHERES)
def test_a_closed_surface_covers_the_sphere_once(name):
    assert_covers_the_sphere_once(sn.parametrize(SPHERES[name], "sphere"))


def test_a_sphere_is_only_turned():
    assert sn.parametrize(sn.sphere(6, radius=7), "sphere").notes["largest_stretch"] < 1.02


@pytest.mark.parametrize(("name", "most"), [("spot.obj", 1.41), ("fandisk.obj", 1.14), ("octopus-low.mesh", 6.6)])
def test_real_surfaces_onto_the_sphere(shared, name, most):
    K = sn.load(shared / "meshes" / name)
    f = sn.parametrize(K if K.dim == 2 else sn.boundary(K), "sphere")
    assert_covers_the_sphere_once(f)
    assert f.notes["distortion"] < most


BAND = [[i, (i + 1) % 5, (i + 2) % 5] for i in range(5)]
CLOUD = np.random.default_rng(0).random((6, 3))


@pytest.mark.parametrize(
    ("K", "shape", "message"),
    [
        (sn.torus(6), "sphere", "has genus 1 and has 0 boundaries"),
        (sn.subcomplex(sn.torus(6), np.arange(len(sn.torus(6).cells)) > 0), "disc", "has genus 1 and has 1 boundary"),
        (sn.sphere(2), "disc", "has genus 0 and has 0 boundaries; it is a sphere"),
        (sn.from_mask(np.pad([[False]], 1, constant_values=True)), "disc", "genus 0 and has 2 boundaries"),
        (sn.Complex(BAND, CLOUD), "disc", "not orientable"),
        (sn.Complex([[0, 1, 2], [3, 4, 5]], CLOUD), "disc", "in 2 pieces"),
        (sn.Complex([[0, 1, 2], [2, 3, 4]], CLOUD), "disc", r"not a manifold.* such as \[2\]"),
        (sn.ball(1), "sphere", "sn.boundary"),
        (sn.disc(1), "square", "shape must be one of"),
    ],
)
def test_the_wrong_surface_is_refused(K, shape, message):
    with pytest.raises(sn.InputError, match=message):
        sn.parametrize(K, shape)
