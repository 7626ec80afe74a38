import gzip

import h5py
import nibabel
import numpy as np
import pytest
import pyvista
from numpy.testing import assert_allclose
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

import simplexnet as sn
from simplexnet.nets.export.runtime import onnx_function
from simplexnet.workflows.results import read_map

TURN = Rotation.from_rotvec([0.3, -0.2, 0.5]).as_matrix()
AFFINES = {
    "plain": nibabel.affines.from_matvec(np.diag([2.0, 3, 1.5]), [-10, 4, 7]),
    "left-handed": nibabel.affines.from_matvec(np.diag([-2.0, 2, 2]), [90, -126, -72]),
    "oblique": nibabel.affines.from_matvec(TURN * [1.2, -0.8, 3], [30, -5, 11]),
    "sheared": nibabel.affines.from_matvec(np.array([[1, 0, 0], [0, 1, 0.8], [0, 0, 2]]), [1, 2, 3]),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def nifti(data, affine=AFFINES["plain"], intent=0, name="", path="a.nii", kind=nibabel.Nifti1Image):
    image = kind(data, affine)
    image.header.set_intent(intent, name=name)
    image.to_filename(path)
    return path


def resampled(path, count=300):
    """Points in the image, and its numbers there as SciPy interpolates them."""
    image = nibabel.load(path)
    voxels = np.random.default_rng(1).random((count, 3)) * (np.array(image.shape[:3]) - 1)
    volumes = np.moveaxis(image.get_fdata().reshape(*image.shape[:3], -1), -1, 0)
    values = np.column_stack([map_coordinates(volume, voxels.T, order=1) for volume in volumes])
    return nibabel.affines.apply_affine(image.affine, voxels), values


@pytest.mark.parametrize("affine", AFFINES)
@pytest.mark.parametrize(("intent", "signs"), [(1007, [-1, -1, 1]), (1006, [1, 1, 1])])
def test_a_displacement_field_moves_points_in_the_files_own_axes(affine, intent, signs):
    path = nifti(noise(5, 4, 6, 1, 3), AFFINES[affine], intent, path="warp.nii.gz")
    x, vectors = resampled(path)
    assert_allclose(sn.load_grid(path)(x), x + signs * vectors, atol=1e-11, rtol=0)
    assert_allclose(sn.load_grid(path, "displacement")(x), signs * vectors, atol=1e-11, rtol=0)
    assert_allclose(sn.load_grid(path, vectors="ras")(x), x + vectors, atol=1e-11, rtol=0)
    assert_allclose(sn.load_grid(path, vectors="none")(x), vectors, atol=1e-11, rtol=0)


def test_a_planar_displacement_field():
    path = nifti(np.ones((4, 3, 1, 1, 2)) * [1, 2], np.diag([-1.0, -1, 1, 1]), 1007)
    assert_allclose(sn.load_grid(path)([-2.5, -1]), [-3.5, -3], atol=1e-14, rtol=0)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_a_scaled_scan_keeps_its_size_as_a_network(kind, cli):
    image = kind(1000 + 50 * noise(60, 50, 40), AFFINES["oblique"], dtype=np.int16)
    image.to_filename("SCAN.NII")
    facts, (x, values) = cli("compile", "SCAN.NII", "-o", "f.onnx", "--json").json, resampled("SCAN.NII")
    assert facts["nifti_scaling"][0] != 1 and facts["bytes"] < 2 * 60 * 50 * 40 + 50_000
    assert_allclose(onnx_function("f.onnx")(x), values, atol=1e-9, rtol=0)


@pytest.mark.parametrize("affine", ["plain", "oblique"])
def test_a_displacement_field_keeps_its_size_as_a_network(affine, cli):
    data = noise(30, 31, 32, 1, 3) / 20
    data[0, 0, 0] = 0
    path = nifti(data, AFFINES[affine], 1007)
    facts, (x, vectors) = cli("compile", path, "-o", "f.onnx", "--json").json, resampled(path)
    assert facts["bytes"] < data.nbytes + 50_000 and facts["error_kind"] == "exact" and "inverted_cells" not in facts
    assert_allclose(onnx_function("f.onnx")(x), x + vectors * [-1, -1, 1], atol=1e-11, rtol=0)
    assert cli("info", path, "--json").json["grid"] == [30, 31, 32]


def test_folds_are_counted(cli):
    path = nifti(noise(6, 5, 4, 1, 3), AFFINES["left-handed"], 1007)
    inverted = (sn.load_grid(path).stretches()["volume_change"] < 0).sum()
    assert cli("compile", path, "-o", "f.npz", "--json").json["inverted_cells"] == inverted > 0


def test_the_affine_is_the_sform_then_the_qform_then_the_voxel_sizes():
    image = nibabel.Nifti1Image(noise(3, 3, 3), None)
    for sform, qform, lower in (2, 1, [86, -126, -72]), (0, 1, [-10, 4, 7]), (0, 0, [0, 0, 0]):
        image.header.set_sform(AFFINES["left-handed"], sform)
        image.header.set_qform(AFFINES["plain"], qform)
        image.to_filename("a.nii")
        assert_allclose(sn.load_grid("a.nii").bounds[0], lower, atol=1e-6, rtol=0)
    assert sn.load_grid("a.nii").bounds[1].tolist() == [4, 6, 3]


def test_the_time_of_a_series_is_an_input():
    image = nibabel.Nifti1Image(noise(3, 4, 2, 5), AFFINES["oblique"])
    image.header["pixdim"][4] = 2.5
    image.to_filename("a.nii")
    x, volumes = resampled("a.nii")
    halfway = sn.load_grid("a.nii")(np.c_[x, np.full(len(x), 3.75)])
    assert_allclose(halfway[:, 0], volumes[:, 1:3].mean(axis=1), atol=1e-12, rtol=0)
    assert_allclose(sn.load_grid("a.nii").at_time(3.75)(x), halfway, atol=1e-12, rtol=0)
    with pytest.raises(sn.InputError, match="at one time"):
        sn.load_grid("a.nii").gradient().apply(sn.ball())
    assert_allclose(sn.load_grid("a.nii", step=-1)(x), volumes[:, 4:], atol=1e-12, rtol=0)


def test_colours_and_gaps():
    colours = np.zeros((2, 3, 2), [("R", "u1"), ("G", "u1"), ("B", "u1")])
    colours["G"][1, 2, 0] = 200
    assert sn.load_grid(nifti(colours, np.eye(4)))([1, 1.5, 0]).tolist() == [0, 100, 0]
    masked = np.ones((3, 2, 2))
    masked[0] = np.nan
    assert_allclose(sn.load_grid(nifti(masked, np.eye(4)))([[0.5, 0, 0], [1.5, 0, 0]]), [[np.nan], [1]], atol=0, rtol=0)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (noise(3, 3, 3, 3), {}, "no intent code.*--vectors"),
        (noise(3, 3, 3, 1, 3), {}, "no intent code.*--vectors"),
        (noise(3, 3, 3, 3), {"intent": 2006}, "FSL"),
        (noise(3, 3, 3, 1, 3), {"intent": 1007, "name": "NREG_TRANS"}, "NiftyReg"),
        (noise(3, 3, 3, 1, 2), {"intent": 1007}, "has 3 components, and it has 2"),
        (noise(3, 3, 3, 2, 3), {"intent": 1007}, "--step"),
        (noise(3, 3, 3).astype(np.complex64), {}, "complex"),
        (noise(1, 3, 3), {}, "neither a volume"),
        (noise(3, 3, 1), {"affine": AFFINES["oblique"]}, "tilted"),
    ],
)
def test_what_a_nifti_file_leaves_unclear_is_refused(data, options, message):
    with pytest.raises(sn.FileError, match=rf"a\.nii.*{message}"):
        sn.load_grid(nifti(data, **options))


def vtk_grids():
    axes = [0, 1, 3, 3.5], [2, 1, -4.0], [0, 0.1, 5, 6, 7]
    oblique = pyvista.ImageData(dimensions=(4, 3, 5), spacing=(1, 2, 0.5), origin=(5, 6, 7), direction_matrix=TURN)
    oblique.offset = 2, -3, 1
    image = pyvista.ImageData(dimensions=(4, 3, 5), spacing=(0.1, 2, 0.5), origin=(5, -6, 7))
    flat = pyvista.ImageData(dimensions=(4, 3, 1), spacing=(0.1, 2, 1), origin=(5, -6, 0))
    rectilinear = pyvista.RectilinearGrid(*map(np.array, axes))
    return {"a.vti": oblique, "b.vtk": image, "c.vti": flat, "d.vtr": rectilinear, "e.vtk": rectilinear.copy()}


@pytest.mark.parametrize("name", vtk_grids())
def test_vtk_grids_give_what_their_own_cells_do(name):
    grid = vtk_grids()[name]
    dim = grid.get_cell(0).dimension
    grid["T"], grid["u"] = noise(grid.n_points), noise(grid.n_points, 3) * (np.arange(3) < dim)
    grid.save(name)
    rng, x, expected = np.random.default_rng(0), [], []
    for number in rng.integers(grid.n_cells, size=50):
        cell, weights = grid.get_cell(number), np.empty(2**dim)
        cell.InterpolateFunctions(rng.random(3), weights)
        x.append(weights @ grid.points[cell.point_ids, :dim])
        expected.append(weights @ np.c_[grid["u"][:, :dim], grid["T"]][cell.point_ids] + [*x[-1], 0])
    f = read_map(name, fields=["T"], displacement="u")
    assert isinstance(f, sn.GridMap) and f.outputs == {"u": slice(0, dim), "T": slice(dim, dim + 1)}
    assert_allclose(f(x), expected, atol=1e-12, rtol=0)
    net = sn.compile(sn.field_map(sn.load(name), ["u", "T"], displacement=True))
    assert isinstance(net.to_map(), sn.GridMap)
    assert_allclose(net.to_map()(x), expected, atol=1e-12, rtol=0)


def test_an_image_in_vtkhdf():
    values = noise(5, 3, 4)
    with h5py.File("a.vtkhdf", "w") as file:
        root = file.create_group("VTKHDF")
        root.attrs.update(Version=[1, 0], Type=np.bytes_("ImageData"), WholeExtent=[0, 3, 0, 2, 0, 4])
        root.attrs.update(Origin=[1.0, 0, 0], Spacing=[2.0, 1, 1], Direction=np.eye(3).ravel())
        root["PointData/T"] = values
    assert sn.load_grid("a.vtkhdf")([5, 1, 3]) == values[3, 1, 2]


def test_what_a_grid_cannot_give_goes_through_the_mesh():
    grid = pyvista.ImageData(dimensions=(3, 3, 1))
    grid["u"], grid.cell_data["label"] = np.ones((9, 3)), np.arange(4.0)
    grid.save("a.vti")
    grid.translate([0, 0, 1]).save("lifted.vti")
    grid.cell_data["vtkGhostType"] = np.array([32, 0, 0, 0], np.uint8)
    grid.save("blanked.vti")
    assert read_map("a.vti", fields=["label"])([1.5, 0.5]) == [1]
    assert read_map("a.vti", displacement="u")([1.5, 0.5, 0]).tolist() == [2.5, 1.5, 1]
    assert read_map("lifted.vti", fields=["u"]).n_inputs == 3
    assert read_map("blanked.vti", fields=["u"]).distance([0, 0]) == 1
    with pytest.raises(sn.FileError, match="constant on each cell; use field_map"):
        sn.load_grid("a.vti", "label")
    with pytest.raises(sn.FileError, match=r"no point field 'T'.*u \(3\).*label"):
        read_map("a.vti", fields=["T"])


def test_a_bent_grid_keeps_its_elements():
    grid = pyvista.ImageData(dimensions=(3, 3, 3)).cast_to_structured_grid()
    grid.points[13] += 1e-6
    grid["T"] = noise(27)
    assert isinstance(sn.compile(sn.field_map(sn.from_pyvista(grid), "T")).to_map(), sn.ElementMap)


def test_an_array_spans_its_box(cli):
    np.save("a.npy", values := np.asfortranarray(noise(40, 50, 30, 2)))
    facts = cli("compile", "a.npy", "--box", "-1:1,0:5,2:3", "-o", "f.onnx", "--json").json
    f = sn.grid_map([np.linspace(-1, 1, 40), np.linspace(0, 5, 50), np.linspace(2, 3, 30)], values)
    assert facts["interpolation"] == "simplices" and facts["bytes"] < values.nbytes + 50_000
    assert_allclose(onnx_function("f.onnx")(x := f.sample_points(99)), f(x), atol=1e-12, rtol=0)
    assert cli("compile", "a.npy", "--box", "0:1,0:1,0:1,0:1", "-o", "f.npz", "--json").json["inputs"] == 4
    np.save("u.npy", np.ones((3, 3, 2), np.int8))
    assert sn.load_grid("u.npy", displacement="values", box=[[0, 0], [1, 1]])([0.5, 1]).tolist() == [1.5, 2]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["a.npy"], "--box"),
        (["a.npy", "--box", "0:1"], "not shape (3, 4, 2)"),
        (["a.npy", "--box", "0,1"], "one range an axis"),
        (["a.npy", "--box", "1:0,0:1"], "a lower and an upper corner"),
        (["a.npy", "a.nii", "--box", "0:1,0:1"], "holds no mesh"),
        (["text.npy", "--box", "0:1"], "real numbers"),
        (["a.nii", "--box", "0:1,0:1"], "a box places"),
        (["a.nii", "--vectors", "xyz"], "'lps', 'ras', 'none'"),
        (["a.nii", "--step", "3"], "no time step 3"),
        (["absent.nii"], "No such file"),
        (["short.nii"], "short.nii"),
        (["short.nii.gz"], "short.nii.gz"),
        (["empty.nii"], "empty.nii"),
        (["empty.vti"], "empty.vti"),
        (["huge.nii"], "27,000,000,000,000 values"),
    ],
)
def test_bad_input_is_named(words, message, cli, tmp_path):
    np.save("a.npy", noise(3, 4, 2))
    np.save("text.npy", ["a", "b"])
    whole = (tmp_path / nifti(noise(9, 9, 9))).read_bytes()
    huge = whole[:42] + np.full(3, 30_000, "<i2").tobytes() + whole[48:]
    damaged = {"short.nii": whole[:-9], "short.nii.gz": gzip.compress(whole)[:-99], "huge.nii": huge}
    for name, content in (damaged | {"empty.nii": b"", "empty.vti": b""}).items():
        (tmp_path / name).write_bytes(content)
    status, _, error = cli("compile", *words, "-o", "f.npz")
    assert status and message in error and not (tmp_path / "f.npz").exists()


def test_a_displacement_that_is_also_a_field_gives_both(tmp_path):
    pyvista = pytest.importorskip("pyvista")
    image = pyvista.ImageData(dimensions=(3, 3, 3))
    image.point_data["u"] = 0.5 * image.points
    image.save(tmp_path / "u.vti")
    f = sn.load_grid(tmp_path / "u.vti", "u", displacement="u")
    assert list(f.outputs) == ["position", "u"] and np.allclose(f([1, 1, 1]), [1.5] * 3 + [0.5] * 3)
