import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import simplexnet as sn

SAMPLES = Path(__file__).resolve().parents[2] / "meshes"


@pytest.fixture
def bend(tmp_path):
    K = sn.load(SAMPLES / "bar.vtu")
    f = sn.PLMap(
        K, K.points + K.point_data["displacement"], error=sn.ErrorBound(0.25, "proven"), notes={"formula": "x"}
    )
    sn.save(f, tmp_path / "bend.npz")
    return tmp_path / "bend.npz"


def test_info_on_a_mesh(cli):
    facts = cli("info", SAMPLES / "bar.vtu", "--json").json
    assert (facts["vertices"], facts["cells"], facts["betti"]) == (17 * 5 * 5, 16 * 4 * 4 * 6, [1, 0, 0, 0])
    assert (facts["measure"], facts["defects"]) == (pytest.approx(4), {})
    assert facts["point_data"] == {"displacement": "3 x float64", "temperature": "float64"}


def test_info_names_defects_and_what_is_not_loaded(cli, tmp_path):
    (tmp_path / "a.obj").write_text("v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nv 5 5 0\nvt 0 0\nf 1 2 3 4\n")
    out = cli("info", tmp_path / "a.obj").out
    assert all(text in " ".join(out.split()) for text in ("unused vertices 1", "quad 1", "texture coordinates"))


def test_info_on_a_map_and_its_network(cli, bend, tmp_path):
    sn.export(sn.compile(sn.load_map(bend)), tmp_path / "bend.pt")
    for path in bend, tmp_path / "bend.pt":
        facts = cli("info", path, "--json").json
        assert (facts["error"], facts["error_kind"], facts["formula"]) == (0.25, "proven", "x")


def test_info_on_a_mesh_imports_no_heavy_library():
    script = (
        "import sys; from simplexnet.workflows.describe import describe_file; describe_file(sys.argv[1]);"
        "assert not {'torch', 'meshio', 'trimesh', 'pandas', 'sklearn', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, SAMPLES / "bar_rest.obj"], check=True)


def test_convert(cli, tmp_path):
    assert cli("convert", SAMPLES / "bar.vtu", "-o", tmp_path / "a.msh", "--json").json["left_out"] == []
    assert set(sn.load(tmp_path / "a.msh").point_data) == {"displacement", "temperature"}
    refused = cli("convert", SAMPLES / "bar.vtu", "-o", tmp_path / "a.mesh")
    assert (refused.status, "--lossy" in refused.err, (tmp_path / "a.mesh").exists()) == (1, True, False)
    assert (
        len(cli("convert", SAMPLES / "bar.vtu", "-o", tmp_path / "a.mesh", "--lossy", "--json").json["left_out"]) == 2
    )


def test_warp(cli, bend, tmp_path):
    output = tmp_path / "a.obj"
    assert cli("warp", bend, SAMPLES / "bar_rest.obj", "-o", output, "--json").json["outside"] == 0
    np.testing.assert_allclose(sn.load(output).points, sn.load(SAMPLES / "bar_bent.obj").points, atol=2e-6)
    refused = cli("warp", bend, SAMPLES / "bar_bent.obj", "-o", output)
    assert (refused.status, "--outside" in refused.err) == (1, True)
    facts = cli("warp", bend, SAMPLES / "bar_bent.obj", "-o", output, "--outside", "extend", "--json").json
    assert facts["largest_distance"] == pytest.approx(8 / np.pi - 0.5)
