import numpy as np
import pandas as pd
import pytest
from matplotlib import rc_context

import simplexnet as sn


@pytest.fixture
def drawn(cli, tmp_path):
    """The text of the SVG picture that the command writes."""

    def run(*arguments):
        with rc_context({"svg.fonttype": "none"}):
            facts = cli("plot", *arguments, "-o", tmp_path / "picture.svg", "--json").json
        assert facts["bytes"] == (tmp_path / "picture.svg").stat().st_size
        return (tmp_path / "picture.svg").read_text(encoding="utf-8")

    return run


def test_meshes_poses_maps_and_points(drawn, tmp_path):
    rest = sn.disc(2)
    posed = rest.with_points(rest.points**3 + rest.points)
    sn.save(rest, tmp_path / "rest.obj")
    sn.save(posed, tmp_path / "posed.obj")
    sn.save(sn.deformation(rest, posed), tmp_path / "map.npz")
    np.save(tmp_path / "points.npy", rest.points)
    assert ">rest.obj<" in drawn(tmp_path / "rest.obj")
    assert ">largest stretch<" in drawn(tmp_path / "rest.obj", tmp_path / "posed.obj")
    assert ">error<" in drawn(tmp_path / "map.npz", "--truth", "x^3 + x, y^3 + y")
    assert ">cloud<" in drawn(tmp_path / "points.npy", "--title", "cloud")


def test_results_and_maps_of_time(cli, drawn, tmp_path):
    K = sn.disc(1)
    K = K.with_data({"u": 0.1 * K.points, "T": K.points[:, 0] ** 2})
    sn.save(K, tmp_path / "result.vtu")
    sn.save(sn.field_map(sn.Series([0, 4], lambda _: K), "T", displacement="u"), tmp_path / "twin.npz")
    assert ">T<" in drawn(tmp_path / "result.vtu")
    assert ">dimension 0: " in drawn(tmp_path / "result.vtu", "--view", "persistence", "--color", "T")
    assert ">deformed<" in drawn(tmp_path / "result.vtu", "--displacement", "u")
    assert ">T at t = 4<" in drawn(tmp_path / "twin.npz")
    assert ">u[1] at t = 2.5<" in drawn(tmp_path / "twin.npz", "--time", 2.5, "--color", "u[1]")


def test_arrays_scans_and_images(drawn, tmp_path, monkeypatch):
    nibabel, pyvista = pytest.importorskip("nibabel"), pytest.importorskip("pyvista")
    table = np.random.default_rng(0).random((4, 3, 2))
    np.save(tmp_path / "table.npy", table)
    assert ">deformed<" in drawn(tmp_path / "table.npy", "--box", "0:1,0:2")
    nibabel.Nifti1Image(table, np.eye(4)).to_filename(tmp_path / "scan.nii.gz")
    assert ">value" in drawn(tmp_path / "scan.nii.gz")
    image = pyvista.ImageData(dimensions=(4, 3, 1))
    image.point_data["T"], image.cell_data["part"] = table[..., 0].ravel(), np.arange(6)
    image.save(tmp_path / "image.vti")
    assert ">part<" in drawn(tmp_path / "image.vti", "--color", "part")
    monkeypatch.delattr("simplexnet.workflows.pictures.read_subject")  # A point field needs no mesh.
    assert ">T<" in drawn(tmp_path / "image.vti")


@pytest.mark.parametrize("graph", [None, "graph.graphml", "edges.csv"])
def test_the_tmfg_of_a_table_or_of_a_saved_graph(cli, drawn, tmp_path, graph):
    names = ["rain", "wind", "sun", "frost", "fog", "hail"]
    pd.DataFrame(np.random.default_rng(0).random((30, 6)), columns=names).to_csv(tmp_path / "table.csv", index=False)
    if graph:
        assert cli("tmfg", tmp_path / "table.csv", "-o", tmp_path / graph).status == 0
    picture = drawn(tmp_path / (graph or "table.csv"), "--view", "layers")
    assert all(f">{text}<" in picture for text in [*names, "tetrahedra", "12"])


def test_bad_files_are_named(cli, tmp_path):
    (tmp_path / "graph.gexf").write_text("<gexf")
    assert "cannot read" in cli("plot", tmp_path / "graph.gexf", "-o", tmp_path / "out.png").err
    assert "a picture is saved as" in cli("plot", tmp_path / "graph.gexf", "-o", tmp_path / "out.obj").err
