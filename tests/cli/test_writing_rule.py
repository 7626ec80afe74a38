"""No command alters a file that it was not told to write, or an input that it cannot write whole."""

import os
import shutil
from pathlib import Path

import h5py
import meshio
import numpy as np
import pytest

import simplexnet as sn

CUBE = sn.box([0, 0, 0], [1, 1, 1])
SUFFIXES = ["vtu", "vtk", "xdmf", "xmf", "node", "ele", "msh", "inp", "mesh", "npz"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cage = sn.box([-1] * 3, [9] * 3)
    sn.save(sn.PLMap(cage, cage.points + 1), "f.npz")
    sn.write_points(np.random.default_rng(0).random((30, 3)), "t.csv")


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "line",
    [
        "tmfg t.csv -o {t}",
        "eval f.npz t.csv -o {t}",
        "hnn predict f.npz t.csv -o {t}",
        "hnn fit t.csv --target x -o {t}",
        "forecast t.csv --save {t}",
        "triangulate t.csv -o {t}",
        "triangulate f.npz --hole t.csv -o {t}",
        "warp f.npz t.csv -o {f}",
        "approximate --map f.npz --eps 1 -o {f}",
    ],
)
def test_an_input_is_no_output_under_any_name(cli, line):
    Path("sub").mkdir()
    for name in "t.csv", "f.npz":
        Path(f"soft_{name}").symlink_to(name)
        os.link(name, f"hard_{name}")
    before = snapshot()
    for prefix in "", "sub/../", "soft_", "hard_", f"{Path.cwd()}/":
        run = cli(*line.format(t=f"{prefix}t.csv", f=f"{prefix}f.npz").split())
        assert run.status == 1 and "overwrite the input" in run.err
    assert snapshot() == before


def test_a_series_is_not_replaced_by_one_of_its_steps(cli):
    with meshio.xdmf.TimeSeriesWriter("a.xdmf") as writer:
        writer.write_points_cells(CUBE.points, [("tetra", CUBE.cells)])
        for time in range(5):
            writer.write_data(time, point_data={"u": np.full(8, time)})
    before = snapshot()
    for verb in "convert", "subdivide":
        assert "time steps" in cli(verb, "a.xdmf", "-o", "a.xdmf", "--lossy").err
    with pytest.raises(sn.FileError, match="time steps"):
        sn.save(sn.load("a.xdmf").with_points(2 * CUBE.points), "a.xdmf")
    assert "a.h5" in cli("warp", "f.npz", "a.xdmf", "-o", "a.xmf").err
    assert snapshot() == before


def test_a_side_file_is_replaced_only_if_it_is_the_outputs_own():
    for name, side in ("results.xdmf", "results.h5"), ("a.node", "a.ele"), ("b.ele", "b.node"):
        Path(side).write_text("someone else's")
        with pytest.raises(sn.FileError, match=f"needs {side}"):
            sn.save(CUBE, name)
        assert Path(side).read_text() == "someone else's" and not Path(name).exists()
        Path(side).unlink()
        sn.save(CUBE, name)
        sn.save(CUBE.with_points(2 * CUBE.points), name)
        assert sn.load(name).points.max() == 2
    with h5py.File("results.h5", "a") as file:
        file["restart"] = [1, 2]
    with pytest.raises(sn.FileError, match=r"needs results\.h5"):
        sn.save(CUBE, "results.xdmf")


def test_a_side_file_is_refused_before_the_work(cli):
    Path("results.h5").write_text("someone else's")
    assert "needs results.h5" in cli("triangulate", "not even read.csv", "-o", "results.xdmf").err


def test_an_included_file_is_an_input(cli):
    sn.save(CUBE, "part.inp")
    Path("deck.inp").write_text("*INCLUDE, INPUT=part.inp\n")
    before = snapshot()
    assert "overwrite the input" in cli("convert", "deck.inp", "-o", "part.inp").err
    with pytest.raises(sn.FileError, match="overwrite the input"):
        sn.warp_file(sn.load_map("f.npz"), "deck.inp", "part.inp")
    with pytest.raises(sn.FileError, match="overwrite the input"):
        sn.save(sn.load("deck.inp"), "part.inp")
    assert snapshot() == before


@pytest.mark.parametrize("suffix", ["vtu", "xdmf", "node", "msh", "inp"])
def test_an_input_that_loses_nothing_may_be_edited_in_place(cli, suffix):
    sn.save(CUBE, name := f"a.{suffix}")
    assert cli("warp", "f.npz", name, "-o", name, "--json").json["left_out"] == []
    np.testing.assert_allclose(sn.load(name).points, CUBE.points + 1)


@pytest.mark.parametrize("seed", range(3))
def test_no_command_alters_a_file_that_it_was_not_told_to_write(cli, seed):
    rng = np.random.default_rng(seed)
    for name in "a.vtu", "b.xdmf", "c.node", "a.inp":
        sn.save(CUBE, name)
    shutil.copy("b.h5", "a.h5")
    Path("b.ele").write_text("notes")
    written = 0
    for _ in range(40):
        meshes = sorted(path.name for path in Path().glob("[abc].*") if path.suffix[1:] in SUFFIXES)
        source, target = rng.choice(meshes), Path(f"{rng.choice([*'abc'])}.{rng.choice(SUFFIXES)}")
        verb = [["convert"], ["warp", "f.npz"], ["triangulate"], ["subdivide", "--times", "0"]][rng.integers(4)]
        before = snapshot()
        run = cli(*verb, source, "-o", target)
        changed = {path for path, content in before.items() if path.read_bytes() != content}
        own = set()
        if target in before and target.suffix in (".node", ".ele"):
            own = {target.with_suffix(".node"), target.with_suffix(".ele")}
        elif f"{target.stem}.h5:".encode() in before.get(target, b""):
            own = {target.with_suffix(".h5")}
        assert changed <= {target, *own} if run.status == 0 else snapshot() == before
        written += run.status == 0
    assert written > 10
