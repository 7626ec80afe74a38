import numpy as np
import pytest

import simplexnet as sn
from simplexnet.nets.export.runtime import onnx_function
from simplexnet.workflows import evaluate

SQUARE = sn.box([0, 0], [1, 1], 3)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sn.save(SQUARE.with_data({"u": SQUARE.points, "heat": SQUARE.points[:, 0]}), "result.vtu")
    sn.save(sn.PLMap(SQUARE, 2 * SQUARE.points), "double.npz")


def test_the_horse(cli, shared, tmp_path):
    poses = [shared / "meshes" / name for name in ("horse_ref.obj", "horse-01.obj")]
    facts = cli("compile", *poses, "-o", tmp_path / "pose.onnx", "--json").json
    assert (facts["cells"], facts["error_kind"]) == (16843, "exact")
    rest, posed = map(sn.load, poses)
    np.testing.assert_allclose(onnx_function(tmp_path / "pose.onnx")(rest.points), posed.points, atol=1e-11, rtol=0)


def test_split_elements_are_reported(cli, shared, tmp_path):
    hexes = shared / "meshes" / "sol_p0_000000.vtu"
    facts = cli("compile", hexes, "--displacement", "sol", "-o", tmp_path / "f.npz", "--json").json
    assert "linear split" in facts["exactness"] and facts["dropped_nodes"] == 0


def test_the_error_at_dropped_nodes(cli, tmp_path):
    import meshio

    points = np.array([[0, 0, 0], [2, 0, 0], [0, 2, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0.0]])
    meshio.Mesh(points, {"triangle6": [range(6)]}, {"t": points[:, 0] ** 2}).write(tmp_path / "p2.vtu")
    facts = cli("compile", tmp_path / "p2.vtu", "--field", "t", "-o", tmp_path / "f.npz", "--json").json
    assert (facts["dropped_nodes"], facts["error_at_dropped_nodes"]) == (3, pytest.approx(1))


def test_fields(cli, folder):
    run = cli("compile", "result.vtu")
    assert run.status == 1 and "u (2)" in run.err and "heat (1)" in run.err
    for option, name, expected in (("--displacement", "u", [0.6, 1.0]), ("--field", "heat", [0.3])):
        assert cli("compile", "result.vtu", option, name, "-o", "f.npz").status == 0
        np.testing.assert_allclose(sn.load_map("f.npz")([0.3, 0.5]), expected)


def test_a_crack_is_reported(cli, folder):
    K = sn.Complex([[0, 1, 2], [3, 4, 5]], [[0, 0], [1, 0], [1, 1], [0, 0], [1, 1], [0, 1]], {"t": [1, 1, 1, 5, 5, 5]})
    sn.save(K, "crack.vtu")
    assert "differ by 4" in cli("compile", "crack.vtu", "--field", "t", "-o", "f.npz", "--json").json["conflicts"]


def test_eval_reads_each_kind_of_points(cli, folder, tmp_path):
    np.save("x.npy", SQUARE.points)
    np.savetxt("x.csv", SQUARE.points, delimiter=",", header="x,y", comments="")
    assert cli("compile", "double.npz", "-o", "double.onnx", "--float32", "--origin").status == 0
    for source, rounding in (("double.npz", 1e-15), ("double.onnx", 1e-6)):
        for points in ("x.npy", "x.csv", "result.vtu"):
            assert cli("eval", source, points, "-o", "y.npy", "--json").json["points"] == 16
            np.testing.assert_allclose(np.load("y.npy"), 2 * SQUARE.points, atol=rounding, rtol=0)
    assert cli("eval", "double.npz", "x.csv").out.splitlines()[-1] == "2.0,2.0"


def test_eval_streams_and_keeps_the_old_file_on_error(cli, folder, monkeypatch):
    monkeypatch.setattr(evaluate, "MAP_ROWS", 7)
    x = np.random.default_rng(0).random((1000, 2))
    x[990] = 3
    np.save("x.npy", np.asfortranarray(x))
    assert cli("eval", "double.npz", "x.npy", "-o", "y.npy", "--outside", "nan", "--json").json["outside"] == 1
    run = cli("eval", "double.npz", "x.npy", "-o", "y.npy")
    assert run.status == 1 and "from row 987" in run.err and "row 3" in run.err
    np.testing.assert_allclose(np.load("y.npy"), np.where(x < 3, 2 * x, np.nan), atol=1e-15, rtol=0)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("compile missing.obj other.obj -o f.onnx", "missing.obj"),
        ("compile result.vtu --field u -o f.txt", ".onnx"),
        ("compile result.vtu --field u", "-o"),
        ("compile result.vtu --field u --displacement u -o f.npz", "give one of"),
        ("compile double.npz -o f.npz --float32", "float32"),
        ("compile double.npz -o nowhere/f.npz", "nowhere"),
        ("eval result.vtu result.vtu", "result.vtu"),
    ],
)
def test_errors_name_their_cause(cli, folder, arguments, cause):
    run = cli(*arguments.split())
    assert run.status == 1 and cause in run.err and "Traceback" not in run.err


def test_demo(cli):
    assert all(row["largest error"] < 1e-12 and row["ns a point"] > 0 for row in cli("demo", "--json").json["results"])
