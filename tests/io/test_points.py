import subprocess
import sys

import numpy as np
import pytest

from simplexnet import FileError, InputError
from simplexnet._base.files import job
from simplexnet.io import points as point_files
from simplexnet.io.points import read_points, write_points


@pytest.mark.parametrize("name", ["p.npy", "p.NPY", "p.csv", "p.tsv", "p.txt", "p.xyz", "p.csv.gz"])
@pytest.mark.parametrize("shape", [(40, 1), (40, 2), (1, 3), (40, 3), (40, 5)])
def test_points_read_back_exactly(tmp_path, name, shape):
    points = np.random.default_rng(0).integers(0, 2**64, shape, dtype=np.uint64).view(np.float64)
    points[::7] = np.nan  # A point outside a map keeps its row.
    write_points(points, tmp_path / name)
    np.testing.assert_array_equal(read_points(tmp_path / name), points, strict=True)


@pytest.mark.parametrize("name", ["p.obj", "p.ply"])
def test_a_mesh_file_holds_a_point_cloud(tmp_path, name):
    points = np.random.default_rng(0).random((5, 3))
    write_points(points, tmp_path / name)
    np.testing.assert_array_equal(read_points(tmp_path / name), points)


@pytest.mark.parametrize(
    "text",
    [
        "1.5 2 3\n4 5 6\n",
        "# x y z\n1.5 2 3\n4 5 6\n",
        "Z;X;Y\n3;1,5;2\n6;4;5\n",
        ",0,1,2\n0,1.5,2,3\n1,4,5,6\n",
        "Node Number,X Location (mm),Y Location (mm),Z Location (mm)\n7,1.5,2,3\n8,4,5,6\n",
        "Northing,Easting,z,remark\n2,1.5,3,007\n5,4,6,5%\n",
        "id,x2,x1,x3\n7,2,1.5,3\n8,5,4,6\n",
        "# scanned by Ann\n1.5 2 3\n4 5 6\n",
        "% Model: plate\n% x y z\n1.5 2 3\n4 5 6\n",
        "//X,Y,Z\n1.5,2,3\n4,5,6\n",
        "x,y,z\n1.5,02,3\n4,05,6\n",
        "A,1.5,2,3\nB,4,5,6\n",
        "part,y (mm),x (mm),z (mm),nx\nlid,2,1.5,3,0\nlid,5,4,6,1\n",
        '"stress","Points:0","Points:1","Points:2"\n9,1.5,2,3\n9,4,5,6\n',
    ],
)
def test_the_coordinates_are_found(tmp_path, text):
    (tmp_path / "p.csv").write_text(text)
    assert read_points(tmp_path / "p.csv").tolist() == [[1.5, 2, 3], [4, 5, 6]]


def test_npy_is_mapped_and_may_be_overwritten_with_itself(tmp_path):
    np.save(tmp_path / "p.npy", np.ones((4, 3), np.float32))
    points = read_points(tmp_path / "p.npy")
    assert isinstance(points.base, np.memmap)
    assert points.dtype == np.float32
    write_points(points, tmp_path / "p.npy")
    assert read_points(tmp_path / "p.npy").sum() == 12


def test_what_is_not_points_is_refused(tmp_path):
    path = tmp_path / "p.npy"
    for array in (np.array([{"a": 1}]), np.zeros((2, 2, 2)), np.zeros((2, 2), complex)):
        np.save(path, array)
        with pytest.raises(FileError, match="numbers"):
            read_points(path)
    np.save(path, np.zeros((99, 3)))
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(FileError, match="not a complete"):
        read_points(path)
    (tmp_path / "p.csv").write_text("x,y,z\n1,2,red\n")
    with pytest.raises(FileError, match="column 'z' holds 'red'"):
        read_points(tmp_path / "p.csv")
    with pytest.raises(InputError, match="shape"):
        write_points(np.zeros((2, 2, 2)), path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,a,b,c\n7,1.5,2,3\n8,4,5,6\n", "do not show the coordinates"),
        ("x,z\n1.5,2\n", "do not show the coordinates"),
        ("x1,y1,x2,y2\n1.5,2,3,4\n", "do not show the coordinates"),
        ("# id east north\n1 1.5 2\n", "do not show the coordinates"),
        ("x (mm),x (in),y (mm)\n25.4,1,2\n", "may be x"),
        ("x (mm),y (mm),z (m)\n1.5,1,2\n", "different units"),
    ],
)
def test_a_header_is_never_read_by_position(tmp_path, text, message):
    (tmp_path / "p.csv").write_text(text)
    with pytest.raises(FileError, match=message):
        read_points(tmp_path / "p.csv")


def test_small_plain_files_are_read_as_any_other(tmp_path, monkeypatch):
    def outcome(limit):
        monkeypatch.setattr(point_files, "SMALL", limit)
        try:
            return repr(read_points(path).tolist())
        except FileError as error:
            return str(error)

    rng, path, quick = np.random.default_rng(0), tmp_path / "p.csv", 0
    for _ in range(150):
        separator, width = rng.choice([",", " ", "\t", ", "]), rng.integers(1, 4)
        rows = rng.choice(["1.5", "-2", "100", "3e-2", "007", "0.125", ""], (4, width), p=[0.16] * 6 + [0.04])
        path.write_text("\n".join(map(separator.join, [*["xyz"[:width]] * rng.integers(2), *rows])))
        assert outcome(1000) == outcome(0), path.read_text()
        monkeypatch.setattr(point_files, "SMALL", 1000)
        quick += point_files.plain_points(path) is not None
    assert quick > 50


def test_a_small_plain_file_needs_no_pandas(tmp_path):
    write_points(np.eye(3), tmp_path / "p.csv")
    program = (
        "import sys, simplexnet as sn; assert sn.read_points('p.csv').trace() == 3 and 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_an_array_is_not_written_under_the_name_of_a_compressed_file(tmp_path):
    with pytest.raises(FileError, match="only text is compressed"):
        write_points(np.eye(3), tmp_path / "p.npy.gz")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["points.csv", "points.csv.gz", "points.npy"])
def test_a_job_does_not_replace_points_that_it_has_read(name, tmp_path):
    write_points(np.eye(3), path := tmp_path / name)
    with job(), pytest.raises(FileError, match="would overwrite the input"):
        write_points(2 * read_points(path), path)
    assert read_points(path).tolist() == np.eye(3).tolist()
