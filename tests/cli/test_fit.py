import numpy as np

import simplexnet as sn


def test_point_files_give_a_map_and_its_held_out_error(cli, tmp_path):
    x = np.random.default_rng(0).random((100, 2))
    np.savetxt(tmp_path / "x.csv", x, delimiter=",", header="x,y", comments="")
    np.save(tmp_path / "y.npy", x**2)
    facts = cli("fit", tmp_path / "x.csv", tmp_path / "y.npy", "-o", tmp_path / "f.npz", "--json").json
    assert facts["pairs"] == 100
    assert 0 < facts["held_out_rms"] < 0.01
    np.testing.assert_allclose(sn.load_map(tmp_path / "f.npz")([0.5, 0.4]), [0.25, 0.16], atol=0.005, rtol=0)


def test_two_poses_are_met_within_eps(cli, tmp_path):
    rest = sn.sphere(2)
    posed = rest.with_points(rest.points + 0.2 * np.sin(3 * rest.points[:, ::-1]))
    files = tmp_path / "rest.obj", tmp_path / "posed.obj"
    sn.save(rest, files[0])
    sn.save(posed, files[1])
    facts = cli("fit", *files, "--eps", 1e-4, "--outside", "extend", "-o", tmp_path / "f.npz", "--json").json
    f = sn.load_map(tmp_path / "f.npz")
    assert np.abs(f(rest.points) - posed.points).max() <= facts["error"] <= 1e-4
    assert f.outside == "extend"


def test_a_fit_that_fails_says_why_and_writes_nothing(cli, tmp_path):
    np.save(tmp_path / "x.npy", [0.0, 0.0, 1.0])
    np.save(tmp_path / "y.npy", [0.0, 1.0, 1.0])
    run = cli("fit", tmp_path / "x.npy", tmp_path / "y.npy", "--eps", 0.1, "-o", tmp_path / "f.npz")
    assert run.status == 1
    assert "repeated" in run.err
    assert not (tmp_path / "f.npz").exists()
