import meshio
import numpy as np
import pytest
import torch
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import simplexnet as sn
from benchmarks.shapes import aerofoil, farthest, holed_cube, holed_square, turned, wing

SQUARE = sn.box([0, 0], [1, 1], 6)


def volume_changes(K, values):
    before, after = (np.linalg.det(x[K.cells[:, 1:]] - x[K.cells[:, :1]]) for x in (K.points, values))
    return after / before


def test_a_pitched_aerofoil_keeps_its_boundary_layer():
    K = aerofoil(40, 20)
    wall, far = (K.groups[name].vertices for name in ("wall", "farfield"))
    positions = turned(K.points[wall], 75, np.array([0.25, 0]))
    f = sn.deform(K, "wall", positions, fixed="farfield")
    assert np.array_equal(f.values[wall], positions) and np.array_equal(f.values[far], K.points[far])
    assert f.notes["least_volume_change"] == pytest.approx(volume_changes(K, f.values).min())
    assert f.notes["least_volume_change"] > 0.5
    layers = np.flatnonzero((K.cells < 12 * len(wall)).all(axis=1))
    assert np.abs(f.stretches()["principal_stretches"][layers] - 1).max() < 0.02


@pytest.mark.parametrize(("K", "degrees"), [(wing(48, 30, 3, first=1e-7), 75), (aerofoil(), 180)])
def test_a_wall_takes_its_layers_round_with_it(monkeypatch, K, degrees):
    monkeypatch.setattr("simplexnet.maps.distortion.solver.LARGEST_FACTORS", 0)  # as for a large mesh
    plane = K.points[:, 2] == 0 if K.dim == 3 else None
    f = sn.deform(K, "wall", lambda x: turned(x, degrees), fixed="farfield", sliding=plane)
    assert volume_changes(K, f.values).min() > 0.1
    near = KDTree(K.points[K.groups["wall"].vertices]).query(K.points)[0] < 1e-4
    assert np.abs(f.stretches()["principal_stretches"][near[K.cells].all(axis=1)] - 1).max() < 0.01


@pytest.mark.parametrize(
    ("K", "degrees"), [(holed_square(edge=0.1), 90), (holed_square(edge=0.1), 180), (holed_cube(8), 80)]
)
def test_a_hole_turns(K, degrees):
    f = sn.deform(K, "wall", lambda x: turned(x, degrees), fixed="boundary")
    assert volume_changes(K, f.values).min() > 0.05
    x = f.sample_points(200)
    np.testing.assert_allclose(f.inverse()(f(x)), x, atol=1e-9, rtol=0)


def test_the_result_compiles_and_is_saved(tmp_path):
    f = sn.deform(SQUARE, [0, 48], [[0, 0], [1.3, 0.8]], outside="nan")
    x = f.sample_points(50)
    np.testing.assert_allclose(sn.compile(f)(torch.from_numpy(x)).numpy(), f(x), atol=1e-12, rtol=0)
    sn.save(f, tmp_path / "f.npz")
    assert (sn.load_map(tmp_path / "f.npz").notes, f.outside) == (f.notes, "nan")


@pytest.mark.parametrize("K", [SQUARE, sn.sphere(3), sn.ball(2)], ids=repr)
def test_rigid_handles_move_the_whole_rigidly(K):
    dim, handles = K.ambient_dim, farthest(K.points, 4)
    moved = (turned(K.points, 160) if dim == 2 else Rotation.from_rotvec([2, 1, 1.5]).apply(K.points.copy())) + 3
    np.testing.assert_allclose(sn.deform(K, handles, moved[handles]).values, moved, atol=1e-9, rtol=0)
    np.testing.assert_allclose(sn.deform(K, 5, K.points[5] + 1).values, K.points + 1, atol=1e-12, rtol=0)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1, 5e6)])
def test_scale_position_and_orientation_do_not_matter(scale, shift):
    handles, positions = [0, 6, 24, 48], np.array([[0, 0], [0, 1], [0.6, 0.3], [1.2, 1]])
    cells = np.where(np.arange(len(SQUARE.cells))[:, None] % 3, SQUARE.cells, SQUARE.cells[:, ::-1])
    f = sn.deform(sn.Complex(cells, SQUARE.points * scale + shift), handles, positions * scale + shift)
    np.testing.assert_allclose(
        (f.values - shift) / scale, sn.deform(SQUARE, handles, positions).values, atol=1e-3, rtol=0
    )


def test_a_sheet_leaves_its_plane_by_bending():
    K = sn.box([0, 0], [2, 1], (24, 12))
    x, y = K.points.T
    rolled = np.column_stack([np.sin(x), y, 1 - np.cos(x)])
    f = sn.deform(K, (x < 0.1) | (x > 1.9), rolled[(x < 0.1) | (x > 1.9)])
    assert np.linalg.norm(f.values - rolled, axis=1).max() < 0.02


def test_a_plane_of_symmetry_slides():
    K = holed_cube(8)
    K = sn.compact(sn.subcomplex(K, K.points[K.cells, 2].mean(axis=1) > 0))
    on_plane = K.points[:, 2] == 0
    f = sn.deform(K, "wall", "1.5*x + 0.1, y, 1.8*z", fixed="farfield", sliding=on_plane)
    assert not f.values[on_plane, 2].any() and volume_changes(K, f.values).min() > 0.1
    between = on_plane & np.isclose(np.abs(K.points).max(axis=1), 0.5)
    assert np.abs(f.values - K.points)[between].max() > 0.1
    with pytest.raises(sn.InputError, match="normal to an axis"):
        sn.deform(sn.disc(3), [0], [[0, 0]], sliding="boundary")


def test_other_pieces_stay_and_flat_cells_and_beams_follow():
    n = SQUARE.n_vertices
    points = np.vstack([SQUARE.points, SQUARE.points + 5, [[0, 1 / 12], [-1, 0], [9, 9]]])
    K = sn.Complex([*SQUARE.cells, *SQUARE.cells + n, (0, 1, 2 * n), (0, 2 * n + 1)], points)
    f = sn.deform(K, [0, 48], turned(points[[0, 48]], 90))
    moves = np.r_[:n, 2 * n, 2 * n + 1]
    np.testing.assert_allclose(f.values[moves], turned(points[moves], 90), atol=1e-9, rtol=0)
    assert np.array_equal(np.delete(f.values, moves, axis=0), np.delete(points, moves, axis=0))


def test_what_cannot_be_had_says_where():
    K = holed_square(edge=0.15)
    with pytest.raises(sn.ToleranceError, match=r"stay inverted. One is cell \d+ at \(") as refusal:
        sn.deform(K, "wall", "x + 0.9, y", fixed="farfield")
    assert volume_changes(K, refusal.value.best.values).min() < 0
    with pytest.raises(sn.ToleranceError, match=r"Every corner of cell 0 at"):
        sn.deform(SQUARE, SQUARE.cells[0], SQUARE.points[SQUARE.cells[0, ::-1]])


def ring(tmp_path, kind):
    """An O-grid of quadrilaterals, hexahedra or six-node triangles between radii 1 and 4, with thin inner layers."""
    step = 2 if kind == "triangle6" else 1
    radii = np.interp(np.arange(8 * step + 1) / step, np.arange(9), 1 + 3 * np.linspace(0, 1, 9) ** 2)
    angles = np.linspace(0, 2 * np.pi, 24 * step, endpoint=False)
    points = (radii[:, None, None] * np.c_[np.cos(angles), np.sin(angles), 0 * angles]).reshape(-1, 3)
    i, j = step * np.indices((8, 24)).reshape(2, -1)

    def nodes(text):
        return np.column_stack([(i + int(a)) * len(angles) + (j + int(b)) % len(angles) for a, b in text.split()])

    cells = nodes("00 10 11 01")
    if kind == "triangle6":
        cells = np.vstack([nodes("00 20 22 10 21 11"), nodes("00 22 02 11 12 01")])
    if kind == "hexahedron":
        cells, points = np.hstack([cells, cells + len(points)]), np.vstack([points, points + np.array([0, 0, 0.5])])
    meshio.write(tmp_path / "ring.vtu", meshio.Mesh(points, [(kind, cells)]))
    return sn.load(tmp_path / "ring.vtu"), cells


def least_jacobian(kind, points, cells):
    """By VTK's own shape functions, on a lattice."""
    vtk = pytest.importorskip("vtk")
    cell = {"quad": vtk.vtkQuad, "hexahedron": vtk.vtkHexahedron, "triangle6": vtk.vtkQuadraticTriangle}[kind]()
    dim, least = points.shape[1], np.inf
    for place in np.indices((8,) * dim).reshape(dim, -1).T / 7:
        if kind != "triangle6" or place.sum() <= 1:
            slopes = [0.0] * (dim * cells.shape[1])
            cell.InterpolateDerivs([*place, 0][:3], slopes)
            least = min(least, np.linalg.det(np.reshape(slopes, (dim, -1)) @ points[cells]).min())
    return least


@pytest.mark.parametrize("kind", ["quad", "hexahedron", "triangle6"])
def test_a_files_own_elements_stay_valid(tmp_path, kind):
    K, cells = ring(tmp_path, kind)
    radii = np.hypot(*K.points.T[:2])
    shift = np.eye(K.dim)[0] * 1.5
    outer = "boundary" if K.dim == 2 else radii > 3.999
    f = sn.deform(K, radii < 1.001, lambda x: turned(x, 100) + shift, fixed=outer)
    assert np.array_equal(f.values[radii > 3.999], K.points[radii > 3.999])
    sn.save(f.apply(K), tmp_path / "moved.vtu")
    (block,), points = (mesh := meshio.read(tmp_path / "moved.vtu")).cells, mesh.points[:, : K.dim]
    assert block.type == kind and np.array_equal(block.data, cells)
    assert least_jacobian(kind, points, cells) > 0


def test_a_quadrilateral_may_not_become_concave_though_its_triangles_could(tmp_path):
    points = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0.0]])
    meshio.write(tmp_path / "quad.vtu", meshio.Mesh(points, [("quad", [[0, 1, 2, 3]])]))
    K, dart = sn.load(tmp_path / "quad.vtu"), np.array([[0, 0], [1, 0], [0.3, 0.3], [0, 1]])
    assert volume_changes(K, dart).min() > 0
    with pytest.raises(sn.ToleranceError, match="inverted"):
        sn.deform(K, range(4), dart)


@pytest.mark.parametrize(
    ("handles", "positions", "message"),
    [
        ([], [], "no handles"),
        ([49], [[0, 0]], "vertex 49, but the vertices are 0 to 48"),
        ([0.5], [[0, 0]], "must be vertex numbers"),
        ("wall", [[0, 0]], "no group 'wall'"),
        ([0, 1], [[0, 0]], r"shape \(2, 2\)"),
        ([0], [[0, np.nan]], "must be finite"),
        ([3, 3], [[0, 0], [1, 0]], "vertex 3 is sent to two places"),
        ([0], "x", r"shape \(1, 2\)"),
    ],
)
def test_bad_input_is_named(handles, positions, message):
    with pytest.raises(sn.InputError, match=message):
        sn.deform(SQUARE, handles, positions)
    with pytest.raises(sn.InputError, match="a planar mesh, a surface or a solid"):
        sn.deform(sn.boundary(SQUARE), handles, positions)


def test_the_horse_comes_nearer_its_pose_than_arap(shared):
    rest, posed = (sn.load(shared / "meshes" / name) for name in ("horse_ref.obj", "horse-01.obj"))
    handles = farthest(rest.points, 30)
    errors = np.linalg.norm(sn.deform(rest, handles, posed.points[handles]).values - posed.points, axis=1)
    assert errors.mean() < 0.011 * np.linalg.norm(np.ptp(rest.points, axis=0))


def test_the_armadillo_is_untangled(shared):
    rest, tangled = (sn.load(shared / "meshes" / f"armadillo-598-{name}.vtk") for name in ("rest", "init"))
    skin = np.unique(sn.boundary(rest).cells)
    assert volume_changes(rest, sn.deform(rest, skin, tangled.points[skin]).values).min() > 0
