import numpy as np
import pytest

from simplexnet import FileError, InputError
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
        "id,a,b,c\n7,1.5,2,3\n8,4,5,6\n",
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
    (tmp_path / "p.csv").write_text("a,b,c\n1,2,red\n")
    with pytest.raises(FileError, match="column 'c' holds 'red'"):
        read_points(tmp_path / "p.csv")
    with pytest.raises(InputError, match="shape"):
        write_points(np.zeros((2, 2, 2)), path)
