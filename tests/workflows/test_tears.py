import numpy as np
import pytest

import simplexnet as sn

RAILS = sn.Complex([[0, 1], [2, 3]], [[0, 0], [1, 0], [0, 1], [1, 1]])
MODEL = sn.box([0.2, 0.1], [0.8, 0.8], (2, 3))


@pytest.mark.parametrize("suffix", ["obj", "stl", "csv"])
@pytest.mark.parametrize("slide", [0.4, 0.002])
def test_a_tear_is_found_and_measured_even_if_it_is_smaller_than_an_edge(tmp_path, suffix, slide):
    f = sn.PLMap(RAILS, RAILS.points + RAILS.points[:, 1:] * [slide, 0], "extend")
    source, target = tmp_path / f"model.{suffix}", tmp_path / f"moved.{suffix}"
    sn.write_points(MODEL.points, source) if suffix == "csv" else sn.save(MODEL, source)
    facts = sn.warp_file(f, source, target, lossy=True)
    assert facts["largest_tear"] == pytest.approx(slide, rel=1e-3)
    assert facts["largest_tear_at"][1] == pytest.approx(0.5, abs=1e-5)
    assert facts["torn_edges"] == 5 or suffix == "csv"


def test_a_steep_or_creased_extension_is_no_tear(tmp_path):
    square = sn.box([0.4, 0.3], [0.6, 0.5], 4)
    sn.save(MODEL, tmp_path / "model.obj")
    for f in sn.PLMap(square, np.sin(40 * square.points)), sn.PLMap(RAILS, 3 * RAILS.points[:, ::-1] * [1, -1]):
        facts = sn.warp_file(f, tmp_path / "model.obj", tmp_path / "moved.obj", outside="extend")
        assert facts["outside"] > 0 and "torn_edges" not in facts


def test_a_map_of_time_does_not_take_height_for_time(tmp_path):
    sn.save(MODEL, tmp_path / "model.obj")
    with pytest.raises(sn.InputError, match="a map of time"):
        sn.warp_file(sn.TimeMap(MODEL, [0, 1], [MODEL.points] * 2), tmp_path / "model.obj", tmp_path / "moved.obj")
