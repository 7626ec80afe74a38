from pathlib import Path

import numpy as np
import pytest

import simplexnet as sn
from benchmarks.shapes import holed_square, turned

SQUARE = sn.box([0, 0], [1, 1], 4)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sn.save(SQUARE, "square.obj")


def test_a_group_turns_and_the_file_keeps_its_groups(cli):
    sn.save(holed_square(edge=0.2), "hole.inp")
    K = sn.load("hole.inp")
    options = "--group wall --rotate 60 --about 0.1,0 --shift 0,0.1 --fixed boundary --json"
    assert cli("deform", "hole.inp", "-o", "turned.inp", *options.split()).json["least_volume_change"] > 0.2
    moved, wall = sn.load("turned.inp"), K.groups["wall"].vertices
    expected = turned(K.points[wall], 60, np.array([0.1, 0])) + np.array([0, 0.1])
    np.testing.assert_allclose(moved.points[wall], expected, atol=1e-12, rtol=0)
    assert moved.groups.keys() == K.groups.keys() and np.array_equal(moved.cells, K.cells)


@pytest.mark.parametrize(
    "text",
    [
        "0 0 0\n24 1.5 1\n",
        "0\t0\t0\t0\n24\t1.5\t1\t0\n",
        "vertex,x,y\n0,0,0\n\n24,1.5,1\n",
        "Handles\nY;X;Name;Node ID\n0;0;foot;0\n1;1,5;head;24\n",
    ],
)
def test_handles_are_read_as_people_write_them(cli, text):
    Path("handles.txt").write_text(text)
    assert cli("deform", "square.obj", "handles.txt", "-o", "f.npz", "--json").json["distortion"] > 1
    assert sn.load_map("f.npz").values[[0, 24]].tolist() == [[0, 0], [1.5, 1]]


def test_a_surface_goes_onto_the_sphere_and_back_onto_another(cli):
    egg = sn.sphere(4).with_points(sn.sphere(4).points * [1, 1.2, 1.5])
    sn.save(egg, "egg.obj")
    assert cli("parametrize", "egg.obj", "sphere", "-o", "round.obj", "--json").json["distortion"] < 1.1
    np.testing.assert_allclose(np.linalg.norm(sn.load("round.obj").points, axis=1), 1)
    np.save("marks.npy", np.c_[[0, 40, 200], egg.points[[0, 40, 200]]])
    facts = cli("register", "round.obj", "egg.obj", "--landmarks", "marks.npy", "-o", "f.npz", "--json").json
    assert facts["error_kind"] == "sampled" and facts["mean_distance_from_target"] < 0.01


def test_a_cage_moves_a_model_that_extend_tears(cli):
    cage, model = sn.compact(sn.boundary(sn.box([-1] * 3, [1] * 3))), sn.sphere(6, radius=0.7)
    posed = cage.with_points(cage.points + 0.4 * (cage.points.sum(axis=1, keepdims=True) == 3))
    for name, K in {"cage": cage, "posed": posed, "model": model}.items():
        sn.save(K, f"{name}.obj")
    sn.save(sn.deformation(cage, posed), "skin.npz")
    assert "`simplexnet cage`" in cli("warp", "skin.npz", "model.obj", "-o", "out.obj").err
    run = cli("warp", "skin.npz", "model.obj", "-o", "out.obj", "--outside", "extend", "--json")
    assert "torn" in run.err and run.json["largest_tear"] > 0.01
    assert cli("cage", "cage.obj", "posed.obj", "--cells", 2000, "-o", "cage.npz", "--json").json["inverted_cells"] == 0
    run = cli("warp", "cage.npz", "model.obj", "-o", "out.obj", "--outside", "extend", "--json")
    assert "torn_edges" not in run.json and run.json["outside"] == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("deform square.obj -o out.obj", "either a table of handles, or --group"),
        ("deform square.obj --group boundary --shift 1 -o out.obj", "two or three numbers"),
        ("deform square.obj --group boundary --map=-x,y -o out.obj", "stay inverted"),
        ("deform square.obj --group wall --shift 1,0 -o out.obj", "no group 'wall'"),
        ("deform square.obj points.csv -o out.obj", "numbers the vertices"),
        ("deform square.obj --group boundary --shift 1,0 -o out.what", "cannot write"),
        ("parametrize square.obj sphere -o out.obj", "genus 0 and has 1 boundary"),
        ("register square.obj square.obj -o square.obj", "overwrite the input"),
        ("cage square.obj square.obj -o out.npz", "closed surface"),
    ],
)
def test_a_refusal_says_why_and_writes_nothing(cli, line, message):
    Path("points.csv").write_text("x,y\n0,0\n")
    run = cli(*line.split())
    assert run.status == 1 and message in run.err
    assert sorted(path.name for path in Path().iterdir()) == ["points.csv", "square.obj"]
