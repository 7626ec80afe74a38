import csv
from pathlib import Path

import numpy as np
import pytest

import simplexnet as sn
from simplexnet.workflows.warp import warp_file

CUBE = sn.box([-100] * 3, [100] * 3, 3)
IDENTITY, SHIFT = sn.PLMap(CUBE, CUBE.points), sn.PLMap(CUBE, CUBE.points + np.array([0, 0, 0.25]))
CELLS = [
    "007",
    "01234",
    "1E5",
    "5%",
    "NA",
    "9007199254740993",
    "",
    "=A1",
    "#1",
    "1/2/24",
    "TRUE",
    '"a,b;\tc|""d""\r\n# e"',
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def warped(f, text, source="a.csv", target="b.csv"):
    Path(source).write_bytes(text.encode())
    left_out = warp_file(f, source, target)["left_out"]
    return Path(target).read_bytes().decode(), left_out


def any_table(rng):
    separator, end = rng.choice([",", ";", "\t", "|", " , ", "  "]), rng.choice(["\n", "\r\n"])
    mark, spelling = rng.choice([".", "," if separator in ";\t" else "."]), rng.choice(["{:.2f}", "{:.4e}", '"{:.1f}"'])
    unit = rng.choice(["", "mm"]) if spelling == "{:.2f}" else ""
    texts = [cell for cell in CELLS if cell or separator != "  "]
    columns = {name: [spelling.format(v).replace(".", mark) + unit for v in rng.normal(0, 9, 9)] for name in "XYZ"}
    columns |= {name: [f"{v:.2f}".replace(".", mark) for v in rng.normal(size=9)] for name in ("nx", "ny", "nz")}
    columns |= {"id": rng.choice(texts, 9), "note": rng.choice(texts, 9)}
    names = rng.permutation([*columns])
    rows = [separator.join(row) for row in [names, *zip(*(columns[name] for name in names), strict=True)]]
    rows.insert(rng.integers(2, 9), rng.choice(["", "# halfway"]))
    return rng.choice(["", "\ufeff", f"Survey{end}{end}"]) + end.join(rows) + rng.choice(["", end])


@pytest.mark.parametrize("seed", range(100))
def test_the_identity_changes_nothing(seed):
    text = any_table(np.random.default_rng(seed))
    assert warped(IDENTITY, text) == (text, [])
    before = sn.read_points("a.csv")
    moved, _ = warped(SHIFT, text)
    np.testing.assert_allclose(sn.read_points("b.csv"), before + np.array([0, 0, 0.25]), rtol=0, atol=1e-12)
    assert [moved.count(cell) for cell in CELLS[3:5] + CELLS[7:]] == [text.count(c) for c in CELLS[3:5] + CELLS[7:]]


@pytest.mark.parametrize("target", ["b.csv", "b.tsv"])
def test_the_other_columns_keep_their_text(target):
    cells = CELLS[:7]
    text, _ = warped(SHIFT, "code,x,y,z\n" + "".join(f"{cell},1,2,3\n" for cell in cells), target=target)
    rows = list(csv.reader(text.splitlines(), delimiter="," if target == "b.csv" else "\t"))
    assert [row[0] for row in rows] == ["code", *cells]
    np.testing.assert_allclose(sn.read_points(target), [[1, 2, 3.25]] * 7, rtol=0, atol=1e-13)


@pytest.mark.parametrize(
    ("header", "row"),
    [("X,Y,Elevation", "1,2,3"), ("Node Number,X Location (mm),Y Location (mm),Z Location (mm)", "7,1,2,3")],
)
def test_coordinates_are_found_by_name(header, row):
    names, moved = warped(SHIFT, f"{header}\n{row}\n")[0].splitlines()
    assert (names, moved[: len(row) - 1]) == (header, row[:-1])
    assert float(moved[len(row) - 1 :]) == pytest.approx(3.25)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("X,Y,Depth\n1,2,3\n", "name them x, y, z"),
        ("a,b,c\n1,2,3\n", "name them x, y, z"),
        ("1.5,2\n3,4\n", "takes 3 coordinates, and a.csv has only 2"),
        ("".join(f"{i},0.5,2,3\n" for i in range(1, 6)), "may number the rows"),
    ],
)
def test_no_coordinate_is_invented_or_guessed(text, message):
    with pytest.raises(sn.SimplexnetError, match=message):
        warped(SHIFT, text)
    assert not Path("b.csv").exists()


def test_an_array_gets_no_z():
    np.save("a.npy", np.ones((3, 2)))
    with pytest.raises(sn.InputError, match="has only 2"):
        warp_file(SHIFT, "a.npy", "b.npy")


def test_a_map_into_space_adds_z():
    square = sn.box([0, 0], [4, 4])
    _, left_out = warped(sn.PLMap(square, square.points[:, [0, 1, 0]]), "Plan\n\nid,x,y\n007,1,2\n")
    assert sn.read_table("b.csv").to_dict("records") == [{"id": "007", "x": 1, "y": 2, "z": pytest.approx(1)}]
    assert left_out == ["titles and comments"]


def test_what_another_format_cannot_hold_is_named():
    text = "name,z,y,x\n# tip\ntip,3,2,1.5\n"
    assert warped(IDENTITY, text, target="b.xyz") == ("1.5 2.0 3.0 tip\n", ["column names", "titles and comments"])
    assert warp_file(IDENTITY, "a.csv", "b.npy")["left_out"] == ["column 'name'", "titles and comments"]
    assert warped(IDENTITY, "1.5 2 3 007\n", "a.xyz") == ("x,y,z,column4\n1.5,2.0,3.0,007\n", [])
