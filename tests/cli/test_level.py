import numpy as np
import pytest

import simplexnet as sn


def test_a_segmented_scan_gives_a_watertight_surface_and_a_volume(cli, tmp_path):
    nibabel, trimesh = pytest.importorskip("nibabel"), pytest.importorskip("trimesh")
    i, j, k = np.ogrid[:40, :40, :20]
    labels = np.where(np.hypot(np.hypot(i - 20, j - 20), 2 * k) < 15, 3, np.where(i < 4, 7, 0)).astype(np.uint8)
    scan, surface = tmp_path / "scan.nii.gz", tmp_path / "organ.stl"
    nibabel.save(nibabel.Nifti1Image(labels, np.diag([-0.5, 0.5, 1, 1])), scan)
    refused = cli("level", scan, "--label", 3)
    assert refused.status == 1 and "multilinear" in refused.err and "--linear" in refused.err
    assert cli("level", scan, "--label", 3, "--linear", "--json").json["watertight"] is False
    facts = cli("level", scan, "--label", 3, "--linear", "--closed", "-o", surface, "--json").json
    mesh = trimesh.load(surface)
    assert facts["watertight"] and mesh.is_volume and facts["measure_above"] == pytest.approx(mesh.volume, rel=1e-6)
    assert facts["measure_above"] == pytest.approx(2 / 3 * np.pi * 7.5**3, rel=0.02)  # half a ball
    assert "there are 0, 3, 7" in cli("level", scan, "--label", 4, "--linear").err
    assert cli("level", scan, "--value", 5, "--linear", "--json").json["error_kind"] == "proven"


def test_a_field_of_a_result(cli, tmp_path):
    K = sn.box([0, 0, 0], [1, 1, 1], 3)
    sn.save(K.with_data({"u": K.points - 1}, {"c": np.ones(len(K.cells))}), result := tmp_path / "result.vtu")
    cut = ["level", result, "--field", "u", "--component", 1, "--value", -0.75, "--json"]
    facts = cli(*cut, "--side", "below", "-o", tmp_path / "cut.vtu").json
    assert (facts["level_set_measure"], facts["measure_below"]) == pytest.approx((1, 0.25))
    np.testing.assert_allclose(sn.load(tmp_path / "cut.vtu").point_data["u"][:, 1], -0.75)
    assert cli(*cut, "--region", "-o", tmp_path / "part.vtu").json["measure_above"] == pytest.approx(0.75)
    assert sn.load(tmp_path / "part.vtu").measures.sum() == pytest.approx(0.75)
    for options, cause in [
        (["--field", "u"], "--value or --label"),
        (["--value", 0], "--field"),
        (["--field", "u", "--value", 0], "give --component, from 0 to 2"),
        (["--field", "c", "--value", 0], "--average"),
        (["--field", "u", "--component", 0, "--value", 3], "run from -1 to 0"),
    ]:
        refused = cli("level", result, *options, "-o", tmp_path / "none.vtu")
        assert refused.status == 1 and cause in refused.err and not (tmp_path / "none.vtu").exists()


def test_an_array_and_a_saved_map_of_time(cli, tmp_path):
    np.save(tmp_path / "ramp.npy", np.add.outer(np.arange(5.0), np.arange(5.0)))
    facts = cli("level", tmp_path / "ramp.npy", "--box", "0:2,0:2", "--value", 4, "--json").json
    assert (facts["level_set_measure"], facts["measure_above"]) == pytest.approx((8**0.5, 2))
    K = sn.box([0, 0], [1, 1], 2)
    sn.save(sn.TimeMap(K, [0, 1], [0 * K.points[:, 0], K.points[:, 0]]), saved := tmp_path / "heat.npz")
    assert "--time" in cli("level", saved, "--value", 0.1, "--linear").err
    facts = cli("level", saved, "--value", 0.1, "--linear", "--time", 0.5, "--json").json
    assert facts["measure_above"] == pytest.approx(0.8)
