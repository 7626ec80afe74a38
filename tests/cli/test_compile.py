import numpy as np
import pytest

import simplexnet as sn
from simplexnet.nets.export.runtime import onnx_function
from simplexnet.workflows import evaluate
from tests.maps.results import block, known_points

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


def test_elements_are_used_unless_the_split_is_asked_for(cli, tmp_path):
    import meshio

    points = np.array([[0, 0, 0], [2, 0, 0], [0, 2, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0.0]])
    meshio.Mesh(points, {"triangle6": [range(6)]}, {"t": points[:, 0] ** 2}).write(tmp_path / "p2.vtu")
    words = "compile", tmp_path / "p2.vtu", "--field", "t", "--json", "-o", tmp_path / "f.onnx"
    facts = cli(*words).json
    assert (facts["elements"], facts["error"], facts["error_kind"]) == ("triangle6", 0, "exact")
    np.testing.assert_allclose(onnx_function(words[-1])(np.array([[0.5, 0.7]])), [[0.25]], atol=1e-15, rtol=0)
    for options in (["--linear"], ["--form", "relu"]):
        facts = cli(*words, *options).json
        assert facts["error_kind"] == "sampled" and 1 <= facts["error"] < 1.05


def write_steps(K, folder, times):
    """A .pvd in which u grows with the time, and the cell field is the time."""
    for i, t in enumerate(times):
        sn.save(K.with_data({"u": t * K.point_data["u"]}, {"stress": t + 0 * K.cell_data["id"]}), folder / f"{i}.vtu")
    rows = "".join(f'<DataSet timestep="{t}" file="{i}.vtu"/>' for i, t in enumerate(times))
    (folder / "steps.pvd").write_text(f'<VTKFile type="Collection"><Collection>{rows}</Collection></VTKFile>')


def test_steps_become_one_network_of_space_and_time(cli, folder, tmp_path):
    K = block("quad8")
    write_steps(K := K.with_data({"u": K.point_data["u"] / 50}), tmp_path, [0, 0.5, 2])
    facts = cli("compile", "steps.pvd", "--displacement", "u", "--field", "stress", "-o", "twin.onnx", "--json").json
    assert facts["output_names"] == {"u": [0, 2], "stress": [2, 3]} and facts["input_names"] == ["x", "y", "t"]
    x, u = known_points(K)
    np.savetxt("x.csv", np.c_[np.full(len(x), 1.5), x], delimiter=",", header="t,x,y", comments="")
    assert cli("eval", "twin.onnx", "x.csv", "-o", "y.csv").status == 0
    table = sn.read_table("y.csv")
    assert list(table) == ["position_x", "position_y", "stress"]
    np.testing.assert_allclose(table, np.c_[x + 1.5 * u, np.full(len(x), 1.5)], atol=1e-10, rtol=0)
    assert cli("compile", "steps.pvd", "--field", "stress", "--step", "1", "--average", "-o", "f.npz").status == 0
    np.testing.assert_allclose(sn.load_map("f.npz").values, 0.5)


def test_a_file_for_each_step_goes_by_its_number_and_not_by_the_alphabet(cli, folder, tmp_path):
    for i in range(12):
        sn.save(SQUARE.with_data({"heat": i**2 * SQUARE.points[:, 0]}), f"step_{i}.vtu")
    words = "compile", *sorted(tmp_path.glob("step_*.vtu")), "--field", "heat", "-o", "f.npz"
    assert cli(*words).status == 0
    np.testing.assert_allclose(sn.load_map("f.npz")([[1, 0, i] for i in range(12)])[:, 0], np.arange(12) ** 2)
    assert cli(*words, "--times", ",".join(str(i / 4) for i in range(12))).status == 0
    assert sn.load_map("f.npz")([0.5, 0, 2.5]) == pytest.approx(50)
    assert "one number a step (12)" in cli(*words, "--times", "0,1").err
    assert "must rise" in cli(*words, "--times", "1,0").err
    assert cli(*words, "--times", " ".join(str(i / 2) for i in range(12))).status == 0
    assert sn.load_map("f.npz")([0.5, 0, 5]) == pytest.approx(50)
    assert "commas" in cli(*words, "--times", "0;1").err
    assert "one file: step" in cli(*words, "--step", "0").err
    assert "heat (1)" in cli(*words[:-4], "-o", "f.npz").err


def test_displaced_positions_are_never_written_under_the_name_of_the_displacement(cli, folder):
    K = SQUARE.with_data({"u": np.tile([0.25, 0], (16, 1)), "position": np.ones(16)})
    sn.save(K, "r.vtu")
    assert "columns 0 to 1, the displaced position" in cli("compile", "r.vtu", "--displacement", "u", "-o", "f.npz").out
    assert cli("transfer", "f.npz", "result.vtu", "-o", "out.vtu", "--json").json["fields"] == ["position"]
    np.testing.assert_allclose(sn.load("out.vtu").point_data["position"], np.add(K.points, [0.25, 0]))
    chain = sn.load_map("f.npz") @ sn.PLMap(SQUARE, SQUARE.points)
    assert list(sn.transfer(chain, SQUARE).point_data) == ["position"]
    both = sn.field_map(K, ["u", "position"], displacement="u")
    assert list(both.outputs) == list(sn.transfer(both, SQUARE).point_data) == ["displaced position", "u", "position"]
    np.testing.assert_allclose(both([0.5, 0.5]), [0.75, 0.5, 0.25, 0, 1], atol=1e-15, rtol=0)


@pytest.mark.parametrize("saved", ["f.npz", "f.onnx"])
def test_a_map_of_time_is_evaluated_at_one_time(cli, folder, saved):
    f = sn.TimeMap(SQUARE, [0, 2], [SQUARE.points, 3 * SQUARE.points])
    (sn.save if saved == "f.npz" else sn.export)(f, saved)
    np.save("x.npy", np.c_[SQUARE.points, np.zeros(16)])
    for points in ("result.vtu", "x.npy"):
        values = cli("eval", saved, points, "--time", "1", "--json").json["values"]
        np.testing.assert_allclose(values, 2 * SQUARE.points, atol=1e-14, rtol=0)
    assert "give --time" in cli("eval", saved, "result.vtu").err
    assert "no such input" in cli("eval", "double.npz", "x.npy", "--time", "1").err
    assert "name the map (.npz or .onnx) first" in cli("eval", "x.npy", saved).err


def test_the_version_and_the_short_help(cli):
    assert cli("--version").out == f"simplexnet {sn.__version__}\n"
    assert "--time" in cli("eval", "-h").out


def test_transfer_keeps_the_target_s_elements_and_fields(cli, folder, tmp_path):
    write_steps(K := block("quad9", amount=0, shake=0), tmp_path, [0, 2])
    sn.save(target := block("triangle6", 2, amount=0, shake=0), "target.vtu")
    assert cli("transfer", "steps.pvd", "target.vtu", "-o", "out.vtu", "--json").json["fields"] == ["id", "stress", "u"]
    out = sn.load("out.vtu")
    np.testing.assert_allclose(out.point_data["u"], 2 * sn.field_map(K, "u")(target.points), atol=1e-12, rtol=0)
    np.testing.assert_array_equal(out.point_data["u (input)"], target.point_data["u"])
    assert out.source.blocks[0].kind == "triangle6"
    assert (
        cli("transfer", "steps.pvd", "target.vtu", "--field", "stress", "--conservative", "-o", "target.vtu").status
        == 0
    )
    np.testing.assert_allclose(sn.load("target.vtu").cell_data["stress"], 2, rtol=1e-13)
    assert cli("transfer", "1.vtu", "target.vtu", "-o", "1.vtu").status == 1


def test_inverted_cells_are_counted(cli, folder):
    moved = SQUARE.points.copy()
    moved[5] += 0.5
    sn.save(SQUARE.with_data({"u": moved - SQUARE.points}), "folded.vtu")
    expected = (
        np.linalg.det(np.diff(moved[SQUARE.cells], axis=1))
        * np.linalg.det(np.diff(SQUARE.points[SQUARE.cells], axis=1))
        < 0
    ).sum()
    assert (
        cli("compile", "folded.vtu", "--displacement", "u", "-o", "f.npz", "--json").json["inverted_cells"]
        == expected
        > 0
    )
    assert "inverted_cells" not in cli("compile", "folded.vtu", "--field", "u", "-o", "f.npz", "--json").json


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
        ("compile result.vtu result.vtu --field u -o f.npz", "not both"),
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
