import sys

import numpy as np
import pytest

import simplexnet as sn

X = np.random.default_rng(0).random((1000, 2))
SOURCE = "import numpy as np\n\ndef wave(x):\n    return np.sin(3 * x)\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own_waves.py").write_text(SOURCE)
    yield
    sys.modules.pop("own_waves", None)


def test_a_formula_on_a_box_is_proven_and_a_saved_map_is_compressed(cli):
    run = cli("approximate", "--map", "-x, y^2", "--box", "-1:1,0:2", "--eps", 1e-3, "-o", "f.npz", "--json")
    assert (run.json["error_kind"], run.json["formula"]) == ("proven", "-x, y^2")
    assert "cells above 0.001" in run.err
    f = sn.load_map("f.npz")
    assert f.error == (run.json["error"], "proven") and f.notes["formula"] == "-x, y^2"
    assert np.linalg.norm(f(X) - X ** [1, 2] * [-1, 1], axis=1).max() <= 1e-3
    facts = cli("approximate", "--map", "f.npz", "--box", "0:1,0:1", "--eps", 0.1, "-o", "g.npz", "--json").json
    assert facts["error_kind"] == "exact" and facts["cells"] < 20


@pytest.mark.parametrize(
    ("name", "options", "kind"),
    [("own_waves:wave", ["--samples", 1000], "sampled"), ("own_waves.py:wave", ["--curvature", 9], "proven")],
)
def test_a_function_on_a_mesh(cli, name, options, kind):
    sn.save(sn.box([0, 0], [1, 1]), "square.obj")
    path = list(sys.path)
    facts = cli("approximate", "square.obj", "--map", name, "--eps", 1e-2, *options, "-o", "f.npz", "--json").json
    assert facts["error_kind"] == kind and sys.path == path
    assert np.linalg.norm(sn.load_map("f.npz")(X) - np.sin(3 * X), axis=1).max() <= 1e-2


def test_the_bound_and_the_formula_travel_with_a_network(cli):
    options = ["--box", "0:1,0:1", "--eps", 0.1, "--form", "relu", "-o", "net.pt", "--json"]
    facts = cli("approximate", "--map", "x*y", *options).json
    assert (facts["form"], facts["error_kind"], facts["formula"]) == ("relu", "proven", "x*y")
    assert 0 < facts["error"] <= 0.1


def test_a_target_gives_a_simplicial_map(cli):
    sn.save(sn.box([0, 0], [1, 1]), "square.obj")
    options = ["--target", "square.obj", "--method", "barycentric", "--eps", 0.8, "-o", "f.npz", "--json"]
    facts = cli("approximate", "--map", "x, x^2", "--box", "0:1", *options).json
    assert facts["t2"] >= 1 and "t1" in facts
    assert isinstance(sn.load_map("f.npz"), sn.SimplicialMap)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--map", "x"], "either as a mesh file or as a box"),
        (["--map", "x", "--box", "0:1", "square.obj"], "either as a mesh file or as a box"),
        (["--map", "x", "--box", "0,1"], "one range an axis"),
        (["--map", "x", "--box", "1:0"], "lower must be below upper"),
        (["--map", "x + q", "--box", "0:1"], "at character 5"),
        (["--map", "own_waves:gone", "--box", "0:1"], "cannot load own_waves:gone"),
        (["--map", "gone.py:g", "--box", "0:1"], "cannot load gone.py:g"),
        (["--map", "gone.npz"], "gone.npz"),
    ],
)
def test_mistakes_get_one_line_and_no_file(cli, tmp_path, arguments, message):
    run = cli("approximate", *arguments, "--eps", 0.1, "-o", "f.npz")
    assert run.status == 1 and message in run.err
    assert not (tmp_path / "f.npz").exists()


def test_a_large_smooth_result_says_what_a_higher_degree_would_save(cli):
    arguments = "approximate", "--map", "x*x + y*y*y", "--box", "0:1,0:1", "--eps", 1e-4, "-o", "f.npz", "--json"
    assert cli(*arguments).json["with_degree_3"].startswith("2 cells, ")
    facts = cli(*arguments, "--degree", 3, "--max-evaluations", 1000).json
    assert facts["cells"] == 2 and facts["error_kind"] == "proven" and "with_degree_3" not in facts


def test_a_table_on_a_grid_is_compressed(cli):
    x, y = np.meshgrid(np.linspace(0, 1, 90), np.linspace(0, 2, 80), indexing="ij")
    np.save("table.npy", (x * y)[..., None])
    facts = cli(
        "approximate", "--map", "table.npy", "--box", "0:1,0:2", "--eps", 1e-3, "--degree", 2, "-o", "f.npz", "--json"
    ).json
    assert facts["cells"] < 20 and abs(sn.load_map("f.npz")([0.3, 1.7])[0] - 0.51) <= 1e-3


def test_a_linear_form_of_a_higher_degree_is_refused(cli):
    run = cli(
        "approximate", "--map", "sin(x)", "--box", "0:1", "--eps", 1e-4, "--degree", 3, "--form", "relu", "-o", "f.onnx"
    )
    assert run.status and "needs --degree 1" in run.err
