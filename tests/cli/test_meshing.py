import json

import numpy as np
import pytest
import shapely
from PIL import Image

import simplexnet as sn

SQUARE = np.array([(0, 0), (4, 0), (4, 4), (0, 4)])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("square.csv", SQUARE, delimiter=",", header="x,y", comments="")
    return tmp_path


def test_subdivide_carries_data(cli):
    K = sn.box([0] * 3, [1] * 3)
    sn.save(K.with_data({"x": K.points[:, 0]}), "cube.vtu")
    facts = cli("subdivide", "cube.vtu", "-o", "fine.vtu", "--method", "edgewise", "--times", 2, "--json").json
    L = sn.load("fine.vtu")
    assert (facts["cells"], facts["vertices"]) == (len(L.cells), L.n_vertices) == (384, 125)
    assert np.array_equal(L.point_data["x"], L.points[:, 0])
    refused = cli("subdivide", "cube.vtu", "-o", "fine.vtu", "--times", 9)
    assert refused.status == 1 and "over the limit" in refused.err


def test_points_from_a_table_and_from_a_mesh(cli):
    assert cli("triangulate", "square.csv", "-o", "out.obj", "--json").json["measure"] == 16
    K = sn.box([0] * 3, [4] * 3, 4)
    sn.save(K.with_data({"x": K.points[:, 0]}), "grid.vtu")
    assert cli("triangulate", "grid.vtu", "-o", "out.vtu", "--alpha", 0.9, "--json").json["cells"] == 384
    assert np.array_equal(sn.load("out.vtu").point_data["x"], K.points[:, 0])


def test_polygons(cli, folder):
    np.save("hole.npy", SQUARE / 4 + 1)
    shape = shapely.Polygon(SQUARE, [SQUARE / 4 + 1])
    halves = [shape & shapely.box(x, 0, x + 2.5, 4) for x in (-1, 1.5)]
    features = [{"type": "Feature", "properties": {}, "geometry": half.__geo_interface__} for half in halves]
    (folder / "a.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    (folder / "a.WKT").write_text(shape.wkt.lower() + "\r\n", encoding="utf-8-sig")
    for source in ["square.csv", "--hole", "hole.npy"], ["a.geojson"], ["a.WKT"]:
        facts = cli("triangulate", *source, "--max-area", 0.1, "-o", "out.off", "--json").json
        assert facts["measure"] == pytest.approx(15)
        assert sn.load("out.off").measures.max() <= 0.1


@pytest.mark.parametrize("mode", ["L", "RGB", "P", "I;16"])
def test_a_picture_stands_upright(cli, mode):
    Image.fromarray(np.array([[0, 0, 9], [0, 0, 0]], np.uint8)).convert(mode).save("mask.png")
    assert cli("triangulate", "mask.png", "-o", "out.vtu").status == 0
    K = sn.load("out.vtu")
    assert (K.points.min(axis=0).tolist(), K.cell_data["label"].tolist()) == ([2, 1], [9, 9])


def test_a_scan(cli):
    scan = np.zeros((2, 3, 4), np.uint8)
    scan[0, 0, 0], scan[1] = 1, 2
    np.save("scan.npy", scan)
    Image.fromarray(scan[0]).save("scan.tif", save_all=True, append_images=[Image.fromarray(scan[1])])
    for name, corner in ("scan.npy", [1, 1.5, 8]), ("scan.tif", [2, 1.5, 4]):
        facts = cli("triangulate", name, "--spacing", "0.5,0.5,2", "--label", 2, "-o", "out.vtu", "--json").json
        assert facts["measure"] == pytest.approx(6)
        assert sn.load("out.vtu").points.max(axis=0).tolist() == corner


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["square.csv", "--max-edge", 1], "needs --polygon"),
        (["square.csv", "--polygon", "--alpha", 1], "--alpha does not apply to a polygon"),
        (["square.csv", "--mask"], "cannot read square.csv as a mask"),
        (["absent.png"], "absent.png"),
        (["bad.png"], "bad.png"),
        (["bad.png", "--spacing", "wide"], "--spacing must be numbers"),
        (["bad.geojson"], "bad.geojson"),
        (["line.wkt"], "has a LineString"),
        (["open.obj", "--fill"], "not closed"),
    ],
)
def test_triangulate_says_what_is_wrong(cli, folder, arguments, message):
    for name in "bad.png", "bad.geojson":
        (folder / name).write_text("{")
    (folder / "line.wkt").write_text("LINESTRING (0 0, 1 1)")
    sn.save(sn.disc(1), "open.obj")
    run = cli("triangulate", *arguments, "-o", "out.vtu")
    assert run.status == 1 and message in run.err
    assert not (folder / "out.vtu").exists()
