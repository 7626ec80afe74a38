import base64
import itertools
import json
import re
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import simplexnet as sn
from simplexnet.learn.forecast.backtest import Backtest
from simplexnet.plotting.pieces import eye
from simplexnet.plotting.sampled import Sampled
from simplexnet.plotting.scene import build_scene
from simplexnet.plotting.style import INSIDE_OUT, MISSING, PALE

NAMES = ["price $ to $", r"$\bad{$", "_hidden", "a<b>&c", "bell\a", *"vwxyz"]


def flat(count=1):
    return Figure().subplots(1, count)


def scene(thing, color=None, **options):
    return build_scene(Sampled(thing), color, **options)


def tmfg(names=NAMES):
    weights = np.random.default_rng(0).random((len(names), len(names)))
    return sn.tmfg(weights + weights.T, names)


def backtest():
    actual = np.random.default_rng(0).normal(size=(40, 4))
    actual[3, 0] = np.nan
    misses = {"model": [0.1, 0.2], "last value": [1, 1], "seasonal": [0.5, 0.5]}
    predictions = {name: np.stack([actual + a, actual + b], axis=1) for name, (a, b) in misses.items()}
    index = pd.date_range("2024-01-01", periods=42, tz="Europe/Paris")
    return Backtest(NAMES[:4], [1, 2], index[:40], actual, predictions, 7, pd.DataFrame(actual[:2], index[40:]))


def test_a_planar_mesh_is_drawn_cell_for_cell_on_the_callers_axes():
    K, ax = sn.disc(2), flat()
    assert sn.plot(K, ax) is ax
    np.testing.assert_array_equal([path.vertices[:3] for path in ax.collections[0].get_paths()], K.points[K.cells])


@pytest.mark.parametrize("up", "xyz")
def test_a_cut_away_removes_the_half_nearest_the_eye(up):
    cube = sn.box([-1] * 3, [1] * 3, 4)
    (points,), (faces,), *_ = scene(cube, up=up)
    assert sn.Complex(faces, points).measures.sum() == pytest.approx(2 * 4 + 4 * 2)
    assert (points.min(axis=0) + points.max(axis=0)) @ eye(up) < -0.5
    ax = sn.plot(cube, Figure().add_subplot(projection="3d"), up=up)
    np.testing.assert_allclose((ax.get_proj() @ [*eye(up), 0])[:2], 0, atol=1e-9, rtol=0)  # matplotlib looks along it
    (points,), (faces,), *_ = scene(cube, cut=1)
    assert sn.Complex(faces, points).measures.sum() == pytest.approx(6 * 4)


def test_a_map_is_drawn_at_rest_beside_deformed_and_coloured_by_stretch():
    K = sn.box([0, 0], [1, 1], 3)
    f = sn.PLMap(K, K.points * [3, 0.5])
    rest, deformed = sn.plot(f, flat(2))
    assert (rest.get_title(), deformed.get_title()) == ("rest", "deformed")
    np.testing.assert_allclose(deformed.collections[0].get_paths()[5].vertices[:3], f.values[K.cells[5]])
    np.testing.assert_allclose(scene(f).colors.values, 3)
    np.testing.assert_allclose(scene(f, "volume").colors.values, 1.5)
    np.testing.assert_allclose(scene(f.then(f.inverse())).colors.values, 1)


def test_error_is_measured_from_a_function_a_formula_or_a_map():
    K = sn.box([0, 0], [1, 1], 4)
    f = sn.PLMap(K, K.points ** [2, 1])
    sag = 0.25**2 / 4  # of a chord of the parabola
    np.testing.assert_allclose(scene(f, truth=lambda x: x ** [2, 1]).colors.values, sag)
    bar = sn.plot(f.replace(notes={"formula": "x^2, y"}), flat(2))[0].figure.axes[-1]
    assert (bar.get_ylabel(), bar.get_ylim()) == ("error", pytest.approx((0, sag)))
    corner = sn.box([0, 0], [0.3, 0.3])
    errors = scene(f, truth=sn.PLMap(corner, corner.points)).colors.values
    assert 0 < np.isnan(errors).sum() < len(errors)


def test_fields_colour_the_faces_of_the_cells_that_own_them():
    K = sn.ball(2)
    K = K.with_data({"place": K.points}, {"height": K.points[K.cells, 2].mean(axis=1)})
    (points,), (faces,), colors, *_ = scene(K, "height")
    assert np.abs(colors.values - points[faces, 2].mean(axis=1)).max() < 0.45
    (points,), (faces,), colors, *_ = scene(K, "place")
    np.testing.assert_allclose(colors.values, np.linalg.norm(points[faces].mean(axis=1), axis=1), atol=1e-3, rtol=0)


def test_persistence_has_a_point_for_each_class():
    K = sn.box(0, 4, 4).with_data({"height": [0.0, 3, 1, 4, 2]})
    for ax in sn.plot(sn.persistence(K, "height"), flat()), sn.plot(K, flat(), view="persistence", color="height"):
        never = ax.lines[0].get_ydata()[0]
        assert ax.collections[1].get_offsets().tolist() == [[0, never], [1, 3], [2, 4]]
        assert max(ax.get_yticks()) <= 4 < never < ax.get_ylim()[1]


@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize(("scale", "shift"), [(700, [512_345, 5_412_345, 320]), (1e-3, [-5e6] * 3), (1e-9, [0] * 3)])
def test_tick_labels_are_apart_and_give_the_coordinates(dim, scale, shift):
    K = sn.box([0] * dim, [3, 1, 0.5][:dim])
    ax = sn.plot(K.with_points(scale * K.points + shift[:dim]))
    ax.figure.draw_without_rendering()
    for name in "xyz"[:dim]:
        axis, (low, high) = getattr(ax, f"{name}axis"), getattr(ax, f"get_{name}lim")()
        origin = -float(axis.get_label_text()[1:].translate({0x2212: "-", 32: "", 44: ""}) or 0)
        ticks = [(at, text) for at, text in zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=True)]
        ticks = [(at, text) for at, text in ticks if low <= at <= high]
        assert ticks
        for at, text in ticks:
            assert float(text.get_text().translate({0x2212: "-"})) + origin == pytest.approx(at, abs=1e-4 * scale)
        boxes = [text.get_window_extent() for _, text in ticks]
        assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    pyplot.close(ax.figure)


@pytest.mark.parametrize("features", [1, 2, 3, 4])
def test_a_classifier_is_drawn_as_it_predicts(features, tmp_path):
    x = np.random.default_rng(0).random((200, features)) * [1, 10, 1, 1][:features]
    model = sn.SimplicialClassifier(200).fit(x, np.where(x[:, 0] > 0.3, "$high$", "low"))
    ax = sn.plot(model, flat())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["$high$", "low"]
    if features == 1:
        at, drawn = ax.lines[0].get_data()
        np.testing.assert_allclose(drawn, model.predict_proba(at.reshape(-1, 1))[:, 0], atol=1e-12, rtol=0)
    else:
        left, right, *_ = ax.images[0].get_extent()
        row, high = ax.images[0].get_array()[200], ax.get_legend().legend_handles[0].get_color()
        assert (row == high).all(axis=1).mean() == pytest.approx((right - 0.3) / (right - left), abs=0.05)
        assert (row[-1] == high).all()
    if features < 4:
        sn.plot(model, path=tmp_path / "boundary.html")
    else:
        with pytest.raises(sn.InputError, match="shows a slice"):
            sn.plot(model, view="mesh")


def test_convergence_shows_each_round():
    x = np.linspace(0, 1, 50)
    f = sn.fit(x, np.sin(6 * x), 1e-3)
    np.testing.assert_array_equal(sn.plot(f, flat(), view="convergence").lines[0].get_xydata(), f.notes["history"])
    assert len(sn.plot(f, flat()).collections[0].get_segments()) == len(f.domain.cells)


@pytest.mark.parametrize("count", [1, 2, 12, 700])
def test_a_graph_has_every_edge_and_keeps_neighbours_close(count):
    T = tmfg(list(range(count)))
    ax = sn.plot(T, flat())
    edges, places = np.array(ax.collections[0].get_segments()), ax.collections[1].get_offsets()
    assert len(edges) == len(T.simplices(1))
    assert len(np.unique(places, axis=0)) == count
    if count > 2:
        apart = np.linalg.norm(places[:, None] - places, axis=2).mean()
        assert np.linalg.norm(edges[:, 0] - edges[:, 1], axis=1).mean() < 0.8 * apart


def test_layers_have_a_neuron_a_simplex_and_a_link_a_face():
    T = tmfg()
    collections = sn.plot(sn.HNN(T), flat()).collections
    assert [len(links.get_segments()) for links in collections[:3]] == [2 * 24, 3 * 22, 4 * 7]
    assert [len(neurons.get_offsets()) for neurons in collections[3:7]] == [10, 24, 22, 7]
    dense = sn.plot(sn.HNN(T, architecture="mlp"), flat())
    assert len(dense.collections[0].get_segments()) == 10 * 24
    assert len(dense.lines) == 1  # Only the last level feeds the readout.


def test_a_forecast_shows_the_truth_the_better_baseline_and_the_model():
    result = backtest()
    ax = sn.plot(result, flat(), series=NAMES[1], horizon=1)
    actual, baseline, model, ahead = ax.lines
    np.testing.assert_array_equal(actual.get_ydata(), result.actual[:, 1])
    np.testing.assert_array_equal(model.get_ydata(), result.actual[:, 1] + 0.1)
    assert baseline.get_label().startswith("seasonal")
    assert len(ahead.get_ydata()) == 2


@pytest.mark.parametrize(
    ("thing", "options"),
    [(tmfg(), {"color": "name"}), (tmfg(), {"view": "layers"}), (backtest(), {"series": [0, 1, 2, 3]})],
)
def test_names_and_titles_stay_text(tmp_path, thing, options):
    with pyplot.rc_context({"svg.fonttype": "none"}):
        sn.plot(thing, path=tmp_path / "names.svg", title="$1 or $2", **options)
    assert {*NAMES[:4], "$1 or $2"} <= set(ElementTree.parse(tmp_path / "names.svg").getroot().itertext())


@pytest.mark.parametrize(
    "thing",
    [
        np.zeros((1, 3)),
        np.arange(5.0),
        sn.Complex([(0, 1, 2), (2, 3), (4,)], np.random.default_rng(0).random((6, 3))),
        sn.Complex([(0, 1, 2)], np.full((3, 2), 5e6)),
        sn.PLMap(sn.disc(1), np.full(9, 2.0)),
        sn.PLMap(sn.box(0, 1, 3), np.eye(4, 3)),
        sn.PLMap(sn.box(0, 1, 3), np.eye(4)),
        sn.PLMap(sn.Complex([(0, 1, 2), (2, 3), (4,)], np.random.default_rng(0).random((6, 3))), np.eye(6, 3)),
        sn.PLMap(sn.Complex([[0], [1]], np.eye(2)), np.ones((2, 2))),
        sn.ElementMap(sn.box([0] * 3, [1] * 3), np.full((8, 3), np.nan)),
        sn.grid_map([[0, 1, 3]], [1, 0, 2]),
    ],
)
def test_odd_things_are_saved_without_a_figure_left_open(tmp_path, thing):
    before = pyplot.get_fignums()
    sn.plot(thing, path=tmp_path / "odd.PNG")
    assert pyplot.imread(tmp_path / "odd.PNG").std() > 0.01
    assert pyplot.get_fignums() == before


def test_without_axes_or_a_path_the_figure_is_pyplots():
    ax = sn.plot(sn.disc(1))
    assert ax.figure is pyplot.gcf()
    pyplot.close(ax.figure)


def test_the_page_holds_its_library_and_escapes_the_title(tmp_path):
    assert sn.plot(sn.sphere(1), path=tmp_path / "view.html", title="<b>R&D</b>") is None
    text = (tmp_path / "view.html").read_text(encoding="utf-8")
    assert "<h1>&lt;b&gt;R&amp;D&lt;/b&gt;</h1>" in text
    assert "plotly.js" in text
    assert "<script src" not in text


def test_the_page_has_parts_for_inverted_cells_and_missing_values_and_no_nan(tmp_path):
    K = sn.box([0, 0], [4, 1], (4, 1))
    x, y = K.points.T
    folded = np.c_[np.interp(x, range(5), [0, 1, 2, 1.5, np.nan]) - x, 0 * y]
    f = sn.field_map(K.with_data({"u": folded, "T": np.where(x > 0, y, np.nan)}), "T", displacement="u")
    sn.plot(f, path=tmp_path / "view.html")
    text = (tmp_path / "view.html").read_text(encoding="utf-8")
    data = json.loads(re.search(r"^const scene = (.*);$", text, re.MULTILINE)[1])
    poses = np.array([[np.frombuffer(base64.b64decode(column), "<f4") for column in pose] for pose in data["poses"]])
    assert np.isfinite(poses).all() and "inside out: at least 2 cells" in text
    spans = {}
    for part in data["parts"][:3]:
        along = poses[0, 0, np.frombuffer(b"".join(map(base64.b64decode, part["corners"])), "<u4")]
        spans[part["color"]] = np.round((along - poses[0, 0].min())[[along.argmin(), along.argmax()]] * 3).tolist()
    assert spans == {MISSING: [0, 1], PALE: [1, 2], INSIDE_OUT: [2, 3]}


def test_the_page_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly.offline", None)
    with pytest.raises(sn.MissingExtraError, match=r"\[html\]"):
        sn.plot(sn.sphere(1), path=tmp_path / "view.html")


@pytest.mark.parametrize(
    ("thing", "options", "message"),
    [
        ("mesh.obj", {}, "cannot draw a str"),
        (sn.disc(1), {"path": "mesh.obj"}, "a picture is saved as"),
        (sn.disc(1), {"ax": "out.png"}, "goes in path="),
        (sn.disc(1), {"color": "heat"}, "no 'heat' to colour by"),
        (sn.disc(1), {"view": "convergence"}, "view must be one of"),
        (sn.disc(1), {"up": "w"}, "up must be one of"),
        (sn.disc(1), {"max_drawn": 3}, "raise max_drawn"),
        (sn.ball(1), {"ax": flat()}, 'projection="3d"'),
        (sn.ball(1), {"cut": 2}, "at most 1"),
        (sn.ball(1, dim=4), {}, "4 coordinates"),
        (sn.PLMap(sn.disc(1), np.eye(9, 2)), {"ax": flat()}, "needs 2 axes"),
        (sn.PLMap(sn.disc(1), np.eye(9, 2)), {"color": "error"}, "give truth"),
        (sn.PLMap(sn.disc(1), np.eye(9, 2)), {"truth": "x"}, "truth gives 1 values"),
        (sn.PLMap(sn.disc(1), np.eye(9, 2)), {"view": "convergence"}, "history"),
        (sn.PLMap(sn.disc(1), np.eye(9)), {"color": "value[9]"}, "9 components"),
        (sn.PLMap(sn.disc(1), np.eye(9)), {"color": "stretch"}, "no 'stretch' to colour by"),
        (sn.PLMap(sn.disc(1), np.eye(9)), {"time": 1}, "a map of time"),
        (sn.TimeMap(sn.disc(1), [0, 1], np.eye(2, 9)), {"time": 2}, "outside the steps"),
        (sn.grid_map([[0, 1]] * 4, np.zeros([2] * 4)), {}, "4 coordinates"),
        (sn.disc(1), {"view": "persistence"}, "names a point field"),
        ([np.array([[1.0, 0.0]])], {}, "no earlier"),
        (tmfg(), {"path": "graph.html"}, "a mesh or a map"),
        (backtest(), {"series": "rain"}, "no series 'rain'"),
        (backtest(), {"horizon": 9}, "horizon must be one of"),
        (sn.SimplicialClassifier(), {}, "not fitted"),
        (sn.HNNRegressor(), {}, "until it is fitted"),
    ],
)
def test_what_cannot_be_drawn_is_named(thing, options, message):
    before = pyplot.get_fignums()
    with pytest.raises(sn.SimplexnetError, match=message):
        sn.plot(thing, **options)
    assert pyplot.get_fignums() == before
