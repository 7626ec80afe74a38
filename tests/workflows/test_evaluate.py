from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import simplexnet as sn
from simplexnet.nets.export.runtime import read_metadata
from simplexnet.workflows import evaluate

SQUARE = sn.box([0, 0], [1, 1], 4)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sn.save(sn.PLMap(SQUARE, 2 * SQUARE.points), "double.npz")


def described(monkeypatch, **facts):
    """Give every map some more facts, as a map of named fields has."""
    describe = sn.PLMap.describe
    monkeypatch.setattr(sn.PLMap, "describe", lambda f: describe(f) | facts)


def test_the_values_follow_the_text_of_the_other_columns(cli):
    Path("p.csv").write_text("Y;id;X;share\n0,5;007;0,25;5%\n1;NA;0;\n")
    assert cli("eval", "double.npz", "p.csv", "-o", "out.csv").status == 0
    assert Path("out.csv").read_text() == "id,share,x,y\n007,5%,0.5,1.0\nNA,,0.0,2.0\n"
    assert cli("eval", "double.npz", "p.csv").out == "007,5%,0.5,1.0\nNA,,0.0,2.0\n"
    assert cli("eval", "double.npz", "p.csv", "--json").json["columns"]["id"] == ["007", "NA"]
    assert cli("eval", "double.npz", "p.csv", "-o", "out.npy", "--json").json["left_out"][0] == "column 'id'"


def test_inputs_and_outputs_go_by_their_names(cli, monkeypatch):
    cube = sn.box([0, 0, 0], [1, 1, 10])
    sn.save(sn.PLMap(cube, cube.points[:, [2, 0, 1]]), "f.npz")
    described(monkeypatch, input_names=["x", "y", "t"], output_names={"T": [0, 1], "u": [1, 3]})
    Path("p.csv").write_text("T,Time (s),y,x\n99,5,0.25,0.5\n")
    assert cli("eval", "f.npz", "p.csv", "-o", "out.csv").status == 0
    expected = {"T (input)": 99, "T": 5, "u_x": 0.5, "u_y": 0.25}
    assert pd.read_csv("out.csv").to_dict("records") == [pytest.approx(expected)]
    assert cli("eval", "f.npz", "p.csv", "-o", "out.vtu").status == 0
    cloud = sn.load("out.vtu")
    assert cloud.points.tolist() == [[0.5, 0.25]] and cloud.point_data["T"].tolist() == [pytest.approx(5)]
    Path("p.csv").write_text("x,y,T\n0.5,0.25,5\n")
    assert "named t or time" in cli("eval", "f.npz", "p.csv").err


def test_a_mesh_gets_the_values_as_point_fields(cli):
    mesh = sn.box([0.1, 0.1], [0.9, 0.7], 2).with_data({"old": np.arange(9.0)})
    sn.save(mesh, "mesh.vtu")
    assert cli("eval", "double.npz", "mesh.vtu", "-o", "out.vtu").status == 0
    found = sn.load("out.vtu")
    assert np.array_equal(found.points, mesh.points) and np.array_equal(found.cells, mesh.cells)
    assert found.point_data["old"].tolist() == list(range(9))
    np.testing.assert_allclose(found.point_data["values"], 2 * mesh.points, rtol=0, atol=1e-15)


def test_the_maps_own_mesh_is_evaluated_like_any_other(cli):
    K = sn.Complex([[0, 1, 2]], [[0, 0], [1, 0], [0, 1], [5, 5]])
    sn.save(sn.PLMap(K, [1, 2, 3, 99], "nan"), "f.npz"), sn.save(K, "mesh.vtu")
    facts = cli("eval", "f.npz", "mesh.vtu", "--json").json
    assert (facts["values"], facts["outside"]) == ([[1], [2], [3], [None]], 1)


def test_a_relu_network_gives_no_count_of_points_outside_and_runs_in_blocks_of_its_size(cli, monkeypatch):
    assert cli("compile", "double.npz", "--form", "relu", "-o", "relu.onnx").status == 0
    x = np.r_[np.random.default_rng(0).random((99, 2)), [[7, 7]]]
    np.save("x.npy", x)
    run, blocks = evaluate.onnx_function("relu.onnx"), []
    monkeypatch.setattr(evaluate, "onnx_function", lambda _: lambda rows: blocks.append(len(rows)) or run(rows))
    monkeypatch.setattr(
        evaluate, "ACTIVATIONS", 30 * max(layer["width"] for layer in read_metadata("relu.onnx")["layers"])
    )
    assert cli("eval", "relu.onnx", "x.npy", "-o", "y.npy", "--json").json == {"output": "y.npy", "points": 100}
    assert blocks == [30, 30, 30, 10]
    np.testing.assert_allclose(np.load("y.npy")[:99], 2 * x[:99], rtol=0, atol=1e-9)
