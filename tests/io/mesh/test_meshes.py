import runpy
from pathlib import Path

import meshio
import numpy as np
import pytest
import trimesh

import simplexnet as sn
from simplexnet.io.mesh.formats.library import raw_from_meshio
from simplexnet.io.mesh.writing import write_mesh

SAMPLES = Path(__file__).resolve().parents[3] / "meshes"


def rough(K):
    return K.with_points(K.points + np.random.default_rng(0).normal(0, 0.01, K.points.shape))


@pytest.fixture
def solid():
    return rough(sn.box([0, 0, 0], [1, 1, 1], 2))


@pytest.fixture
def sheet():
    return rough(sn.box([0, 0], [1, 1], 2))


@pytest.fixture
def again(tmp_path):
    def saved_and_loaded(K, suffix, **options):
        sn.save(K, tmp_path / f"a.{suffix}", **options)
        return sn.load(tmp_path / f"a.{suffix}")

    return saved_and_loaded


@pytest.mark.parametrize("suffix", ["msh", "mesh", "meshb", "vtk", "vtu", "xdmf", "node", "inp", "su2"])
def test_tetrahedra_are_saved_exactly_and_meshio_agrees(again, solid, suffix, tmp_path, capfd):
    K = again(solid, suffix)
    assert capfd.readouterr() == ("", "")
    assert not K.point_data | K.cell_data
    peer = meshio.read(tmp_path / f"a.{suffix}", "gmsh" if suffix == "msh" else None)
    for points, cells in (K.points, K.cells), (peer.points, peer.cells_dict["tetra"]):
        np.testing.assert_array_equal(points, solid.points)
        np.testing.assert_array_equal(cells, solid.cells)


@pytest.mark.parametrize("suffix", ["obj", "off", "PLY", "stl", "glb", "gltf"])
def test_a_planar_mesh_is_saved_in_space_and_trimesh_agrees(again, sheet, suffix, tmp_path):
    if suffix.startswith("gl"):
        sheet = sheet.with_points(sheet.points.astype(np.float32))
    K = again(sheet, suffix)
    np.testing.assert_array_equal(K.points[K.cells], sheet.points[sheet.cells])
    in_space = sn.load(tmp_path / f"a.{suffix}", dim=3)
    np.testing.assert_array_equal(trimesh.load_mesh(tmp_path / f"a.{suffix}").triangles, in_space.points[K.cells])


@pytest.mark.parametrize("suffix", ["ply", "msh", "vtk", "vtu", "xdmf"])
def test_fields_survive_subdivision_and_saving(again, sheet, suffix):
    rng = np.random.default_rng(0)
    point_data = {'a <"é&> b': rng.random(9), "u": rng.random((9, 3)), "gap": np.r_[np.nan, np.ones(8)]}
    cell_data = {"id": np.arange(8) + 2**40, "flag": rng.random(8) > 0.5, "stress": rng.random((8, 3, 3))}
    fine = sn.subdivide(again(sheet.with_data(point_data, cell_data), suffix), "edgewise")
    K = again(fine, suffix)
    for name, field in point_data.items():
        np.testing.assert_array_equal(K.point_data[name][:9], field)
    for name, field in cell_data.items():
        np.testing.assert_array_equal(
            np.unique(K.cell_data[name], axis=0), np.unique(field.reshape(8, -1), axis=0).squeeze()
        )


@pytest.mark.parametrize("suffix", ["obj", "off", "ply", "xdmf"])
def test_colours_survive(again, sheet, suffix):
    color = np.arange(36, dtype=np.uint8).reshape(9, 4) * 7
    K = again(sheet.with_data({"color": color}), suffix)
    np.testing.assert_array_equal(K.point_data["color"], color / 255 if suffix == "obj" else color)


def test_region_labels_pass_between_formats(again, solid):
    K = solid.with_data(cell_data={"medit:ref": np.arange(48) % 3})
    for suffix, name in ("msh", "gmsh:physical"), ("ele", "tetgen:ref"), ("mesh", "medit:ref"):
        K = again(K, suffix)
        assert K.cell_data[name].tolist() == [0, 1, 2] * 16


@pytest.mark.parametrize("suffix", ["obj", "off", "vtu", "vtk", "msh", "xdmf"])
def test_simplices_that_bound_no_cell_survive(again, suffix):
    K = again(sn.Complex([(0, 1, 2), (0, 1), (2, 3), (1, 3), (4,), (0,)], np.eye(6, 3)), suffix)
    assert [block.tolist() for block in K.blocks] == [[[0, 1, 2]], [[2, 3], [1, 3]], [[4]]]


@pytest.mark.parametrize("suffix", ["obj", "off", "ply", "vtu", "glb"])
def test_a_point_cloud(again, suffix):
    K = again(sn.Complex(np.arange(5)[:, None], np.eye(5, 3)), suffix)
    assert (K.dim, len(K.cells), K.points.tolist()) == (0, 5, np.eye(5, 3).tolist())


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1, 5e6), (1e12, 0)])
def test_welding_is_relative_to_the_mesh(again, scale, shift):
    ball = sn.sphere()
    assert again(ball.with_points(ball.points * scale + shift), "stl").f_vector == ball.f_vector


def test_welding_closes_hairline_cracks_and_is_remembered(tmp_path):
    ball = sn.sphere()
    corners = ball.points[ball.cells].reshape(-1, 3)
    corners += np.random.default_rng(0).uniform(-5e-9, 5e-9, corners.shape)
    meshio.write(tmp_path / "a.stl", meshio.Mesh(corners, [("triangle", np.arange(len(corners)).reshape(-1, 3))]))
    K = sn.load(tmp_path / "a.stl")
    assert K.f_vector == ball.f_vector
    np.testing.assert_array_equal(K.source.weld[K.source.blocks[0].nodes], K.cells)


def test_each_cell_counts_once(again):
    cells = np.array([np.random.default_rng(seed).permutation(9)[:3] for seed in range(500)])
    first = np.sort(np.unique(np.sort(cells), axis=0, return_index=True)[1])
    K = again(sn.Complex(cells, np.eye(9, 3), cell_data={"row": np.arange(500)}), "ply")
    np.testing.assert_array_equal(K.cells, cells[first])
    np.testing.assert_array_equal(K.cell_data["row"], first)


def test_what_a_format_cannot_hold_is_refused_and_the_old_file_stays(tmp_path, solid, sheet):
    pinched = sn.Complex([[0, 1, 2], [1, 3, 2]], [[0, 0], [1, 0], [0, 1], [1, 0]])
    for K, suffix, cause in [
        (solid, "obj", "cannot hold tetrahedra"),
        (sheet, "node", "cannot hold triangles"),
        (sn.Complex([(0, 1, 2), (2, 3)], np.eye(4, 3)), "stl", "cannot hold lines"),
        (pinched, "stl", "1 cells that vanish"),
        (sheet, "glb", "every digit"),
        (sheet.with_data({"heat": np.ones(9)}), "obj", "point field 'heat'"),
        (sheet.with_data({"name": list("abcdefghi")}), "vtu", "point field 'name'"),
        (sheet.with_data(cell_data={"id": np.full(8, 2**60 + 1)}), "ply", "cell field 'id'"),
        (sn.Complex([[0, 1]]), "vtu", "no coordinates"),
        (sn.box([0] * 4, [1] * 4), "vtu", "4 coordinates"),
    ]:
        (path := tmp_path / f"a.{suffix}").write_text("old")
        with pytest.raises(sn.FileError, match=f"a.{suffix}: .*{cause}"):
            sn.save(K, path)
        assert path.read_text() == "old"
        path.unlink()
        assert not list(tmp_path.iterdir())


def test_lossy_gives_up_digits_and_fields_but_not_cells(again, sheet, solid, tmp_path):
    K = again(sheet.with_data({"heat": np.ones(9)}), "stl", lossy=True)
    np.testing.assert_array_equal(K.points[K.cells], sheet.points[sheet.cells].astype(np.float32))
    assert (tmp_path / "a.stl").stat().st_size == 84 + 50 * 8
    with pytest.raises(sn.FileError, match="tetrahedra"):
        again(solid, "stl", lossy=True)


def test_dim_never_flattens(tmp_path):
    with pytest.raises(sn.FileError, match="would flatten"):
        sn.load(SAMPLES / "bar_rest.obj", dim=2)
    for path, cause in (tmp_path / "absent.obj", "No such file"), (tmp_path, "not a file"):
        with pytest.raises(sn.FileError, match=cause):
            sn.load(path)


def test_the_samples_are_what_their_script_makes():
    for name, made in runpy.run_path(str(SAMPLES / "generate.py"))["samples"]().items():
        K = sn.load(SAMPLES / name)
        np.testing.assert_allclose(K.points, made.points, atol=2e-6)
        np.testing.assert_array_equal(K.cells, made.cells)


def test_medit_text_holds_every_linear_element_as_meshio_reads_it(tmp_path):
    rng = np.random.default_rng(0)
    widths = {"line": 2, "triangle": 3, "quad": 4, "tetra": 4, "pyramid": 5, "wedge": 6, "hexahedron": 8}
    cells = {kind: rng.permutation(30)[: 2 * width].reshape(2, width) for kind, width in widths.items()}
    labels = {kind: np.array([number, -number]) for number, kind in enumerate(cells)}
    given = meshio.Mesh(
        rng.normal(size=(30, 3)), cells, {"medit:ref": np.arange(30)}, {"medit:ref": [*labels.values()]}
    )
    write_mesh(raw_from_meshio(given), tmp_path / "a.mesh")
    found = meshio.read(tmp_path / "a.mesh")
    np.testing.assert_equal((found.points, found.point_data), (given.points, given.point_data))
    np.testing.assert_equal((found.cells_dict, found.cell_data_dict["medit:ref"]), (cells, labels))


def test_what_vtu_cannot_hold_is_not_sent_to_vtu(tmp_path):
    with pytest.raises(sn.FileError, match=r"cannot hold the point field 'name'\. Choose \.npz,"):
        sn.save(sn.box(0, 1).with_data({"name": ["left", "right"]}), tmp_path / "a.vtu")
