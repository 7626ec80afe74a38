import copy

import numpy as np
import pandas as pd
import pytest
import torch
from mapie.regression import SplitConformalRegressor
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import simplexnet as sn
from simplexnet._base import threads
from simplexnet.learn.tabular.members import Member, without_failures
from simplexnet.nets.export.runtime import onnx_function, read_metadata

QUICK = {"n_members": 1, "channels": 4, "max_epochs": 4, "learning_rate": 0.03}


def raw_table(rows, seed):
    """Wild scales, gaps, categories, dates and useless columns; and two targets."""
    rng = np.random.default_rng(seed)
    a, b, c, noise = rng.uniform(-1, 1, (4, rows))
    town, gap = rng.integers(3, size=rows), rng.random(rows) < 0.2
    X = pd.DataFrame(
        {
            "tiny": a * 1e-12,
            "far": b + 1e9,
            "holed": np.where(gap, np.nan, noise),
            "town": np.array(["Leeds", "York", "Hull"])[town],
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(c * 400, "D"),
            "constant": 0.1,
            "id": [f"{seed}/{row}" for row in range(rows)],
        }
    )
    return X, pd.DataFrame({"price": 1e6 + 1e3 * (3 * a * b + gap + (town == 1)), "trend": c})


@pytest.fixture(scope="module")
def regressor():
    return sn.HNNRegressor(n_members=2, max_epochs=12).fit(*raw_table(800, 0))


@pytest.fixture(scope="module")
def classifier():
    X, y = raw_table(600, 0)
    return sn.HNNClassifier(**QUICK).fit(X, grades(y))


def grades(y):
    return pd.cut(y["trend"], [-1, -0.3, 0.3, 1], labels=["low", "mid", "high"])


@pytest.mark.parametrize("kind", ["HNNRegressor", "HNNClassifier"])
def test_scikit_learns_checks(kind):
    # As in scikit-learn's own forests, a row's copies are drawn apart from it, so the fits agree only in distribution.
    by_chance = {"check_sample_weight_equivalence_on_dense_data": "rows are drawn at random"}
    check_estimator(getattr(sn, kind)(**QUICK), on_skip=None, expected_failed_checks=by_chance)


def test_learns_several_targets_from_a_raw_frame(regressor):
    X, y = raw_table(300, 1)
    assert ((regressor.predict(X) - y).std() < 0.25 * y.std()).all()


def test_learns_named_classes(classifier):
    X, y = raw_table(300, 1)
    assert classifier.classes_.tolist() == ["high", "low", "mid"]
    assert classifier.score(X, grades(y)) > 0.9


def test_classifies_several_targets():
    X, y = raw_table(400, 0)
    labels = pd.DataFrame({"grade": grades(y), "york": X["town"] == "York"})
    model = sn.HNNClassifier(**QUICK).fit(X, labels)
    assert [p.shape for p in model.predict_proba(X)] == [(400, 3), (400, 2)]
    assert ((labels == model.predict(X)).mean() > 0.85).all()


def test_unseen_categories_gaps_and_outliers_give_sane_numbers(regressor):
    X, _ = raw_table(4, 1)
    X = X.assign(town=["Paris", None, "York", "Hull"], tiny=[0, 0, np.nan, 1e300])
    assert (np.abs(regressor.predict(X)[:, 0] - 1e6) < 2e4).all()


def test_a_row_is_predicted_alike_in_any_company(regressor):
    X, _ = raw_table(500, 1)
    np.testing.assert_allclose(regressor.predict(X.tail(1)), regressor.predict(X)[-1:], rtol=1e-12)


def test_importances_name_the_columns_that_act_together(regressor):
    X, _ = raw_table(300, 1)
    columns, edges, triangles = (regressor.importances(X, dim, rows=200) for dim in range(3))
    assert columns[["id", "constant"]].tolist() == [0, 0] and columns.index[0] == "day"
    assert edges.index[0] == ("tiny", "far") and edges.iloc[0] > 10 * edges.iloc[1]
    assert triangles.index.nlevels == 3 and triangles.iloc[0] < 0.02


def test_the_paper_preset_is_one_scalar_unit_on_the_correlation_tmfg():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 7)) @ rng.normal(size=(7, 7))
    model = sn.HNNRegressor("paper", max_epochs=20).fit(X, X[:, 0] - X[:, 3])
    (K,), (member,) = model.complexes_, model.network_.members
    assert K.cells.tolist() == sn.tmfg(sn.dependence(X)).cells.tolist()
    links, neurons = 15 * 2 + 13 * 3 + 4 * 4, 7 + 15 + 13 + 4
    assert sum(p.numel() for p in member.parameters()) == links + (neurons - 7) + neurons + 4 + 5
    assert model.score(X, X[:, 0] - X[:, 3]) > 0.9


def test_stops_early_on_noise():
    X, y = np.split(np.random.default_rng(0).normal(size=(100, 6)), [5], axis=1)
    (history,) = sn.HNNRegressor(**QUICK | {"max_epochs": 40}).fit(X, y).history_
    assert len(history) < 30


def test_works_in_a_grid_search_of_a_pipeline():
    X = np.random.default_rng(0).normal(size=(300, 3))
    pipeline = make_pipeline(StandardScaler(), sn.HNNRegressor(**QUICK))
    search = GridSearchCV(pipeline, {"hnnregressor__learning_rate": [1e-6, 0.03]}, cv=2).fit(X, X[:, 0])
    assert search.best_index_ == 1 and search.best_score_ > 0.8


def test_a_fit_repeats_on_any_number_of_threads_and_changes_no_global_state(monkeypatch):
    X, y = raw_table(100, 0)
    before = torch.get_rng_state(), torch.get_num_threads()
    predictions = []
    for count in (2, 1):
        monkeypatch.setattr(threads, "THREADS", count)
        predictions.append(sn.HNNRegressor(**QUICK | {"n_members": 3}).fit(X, y).predict(X))
    np.testing.assert_array_equal(*predictions)
    assert torch.equal(before[0], torch.get_rng_state()) and before[1] == torch.get_num_threads()


def test_an_interrupted_fit_leaves_no_model(regressor):
    def interrupt(text):
        raise KeyboardInterrupt

    model, (X, y) = copy.deepcopy(regressor), raw_table(50, 0)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y, progress=interrupt)
    with pytest.raises(sn.SimplexnetError, match="not fitted"):
        model.predict(X)


@pytest.mark.parametrize("name", ["regressor", "classifier"])
def test_a_saved_model_predicts_the_same(name, request, tmp_path):
    model, X = request.getfixturevalue(name), raw_table(50, 1)[0]
    sn.save(model, tmp_path / "model.npz")
    loaded = sn.load_model(tmp_path / "model.npz")
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    assert loaded.get_params() == model.get_params() and list(loaded.feature_names_in_) == list(X.columns)


def test_an_export_holds_the_preprocessing(regressor, tmp_path):
    X = raw_table(50, 1)[0]
    sn.export(regressor, tmp_path / "model.onnx")
    metadata = read_metadata(tmp_path / "model.onnx")
    codes = {label: code for code, label in enumerate(metadata["categories"]["town"])}
    seconds = (X["day"] - pd.Timestamp("1970-01-01")).dt.total_seconds()
    numbers = X.assign(town=X["town"].map(codes), day=seconds, id=np.nan)[metadata["columns"]]
    found = onnx_function(tmp_path / "model.onnx")(numbers.to_numpy(float))
    np.testing.assert_allclose(found, regressor.predict(X), rtol=1e-12, atol=1e-9)


@pytest.mark.parametrize("suffix", [".onnx", ".pt", ".pt2"])
def test_a_classifier_exports_probabilities(classifier, suffix, tmp_path):
    path, X = tmp_path / f"model{suffix}", raw_table(50, 1)[0]
    sn.export(classifier, path)
    x = torch.tensor(classifier.encode(X))
    run = {
        ".onnx": lambda: onnx_function(path)(x.numpy()),
        ".pt": lambda: torch.jit.load(path)(x),
        ".pt2": lambda: torch.export.load(path).module()(x),
    }
    with torch.no_grad():
        np.testing.assert_allclose(run[suffix](), classifier.predict_proba(X), rtol=0, atol=1e-9)
    assert read_metadata(path)["classes"] == [["high", "low", "mid"]]


@pytest.mark.parametrize(
    "option",
    [
        {"preset": "best"},
        {"n_members": 0},
        {"dependence": "kendall"},
        {"validation_fraction": 1},
        {"clique_size": 0},
        {"max_dim": 0},
        {"complex": [(0, 1)]},
        {"complex": sn.Complex([(0, 9)])},
        {"clique_size": 3, "complex": sn.Complex([(0, 1)])},
    ],
)
def test_names_a_bad_parameter(option):
    with pytest.raises(sn.InputError, match=next(iter(option))):
        sn.HNNRegressor(**option).fit(np.eye(4), np.arange(4))


def test_a_member_is_left_out_only_if_it_clearly_fails():
    losses = np.random.default_rng(0).exponential(size=(3, 400)) * [[1], [1.1], [2]]
    members = [Member(index, None, [], row) for index, row in enumerate(losses)]
    assert [member.design for member in without_failures(members)] == [0, 1]


def test_weights_give_the_weighted_mean_and_the_weighted_odds():
    X, y = np.random.default_rng(0).normal(size=(1500, 2)), np.arange(1500) % 2
    weights = 1 + 3 * y
    assert sn.HNNRegressor(**QUICK).fit(X, y, weights).predict(X).mean() == pytest.approx(0.8, abs=0.04)
    assert sn.HNNClassifier(**QUICK).fit(X, y, weights).predict_proba(X)[:, 1].mean() == pytest.approx(0.8, abs=0.04)


def test_a_row_of_weight_zero_is_left_out_and_the_scale_of_weights_is_nothing():
    (X, y), kept = raw_table(120, 0), np.arange(120) % 3 > 0
    expected = sn.HNNRegressor(**QUICK).fit(X[kept], y[kept]).predict(X)
    found = sn.HNNRegressor(**QUICK).fit(X, y, sample_weight=1e300 * kept).predict(X)
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("weights", [[1, 1, -1, 1], [1, np.nan, 1, 1], [1, 1], [0, 0, 0, 1], list("abcd")])
def test_bad_weights_are_refused(weights):
    with pytest.raises(sn.InputError, match="sample_weight"):
        sn.HNNRegressor().fit(np.eye(4), np.arange(4), weights)


@pytest.mark.parametrize(
    ("size", "dependence", "widths"), [(1, None, [9]), (2, "pearson", [9, 8]), (7, None, [9, 33, 65])]
)
def test_takes_a_clique_size_and_bounds_the_depth(size, dependence, widths):
    X = np.random.default_rng(0).normal(size=(300, 9))
    model = sn.HNNRegressor(**QUICK, clique_size=size, dependence=dependence, max_dim=2).fit(X, X[:, 0])
    assert model.complexes_[0].dim == size - 1 and model.network_.members[0].unit.widths == widths
    assert model.score(X, X[:, 0]) > 0.8


def test_a_network_that_is_too_large_is_refused():
    X = np.random.default_rng(0).normal(size=(50, 40))
    with pytest.raises(sn.LimitError, match="max_parameters, or lower max_dim"):
        sn.HNNRegressor(clique_size=30, complex_size=40, max_dim=29).fit(X, X[:, 0])


def test_takes_a_complex_by_name_or_by_number(tmp_path):
    X, y = raw_table(100, 0)
    named = sn.Complex([(0, 1), (1, 2)], point_data={"name": ["town", "far", "tiny"]})
    for K in (named, sn.Complex([(3, 1), (1, 0)])):
        sn.save(clone(sn.HNNRegressor(**QUICK, complex=K)).fit(X, y), tmp_path / "model.npz")
        assert sn.load_model(tmp_path / "model.npz").complexes_[0].simplices(1).tolist() == [[0, 1], [1, 3]]
    with pytest.raises(sn.InputError, match="vertex 'far' that is not among the columns"):
        sn.HNNRegressor(complex=named).fit(X.drop(columns="far"), y)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_mapie_takes_a_raw_frame_with_dates():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=900), "town": rng.choice(["Hull", "York"], 900)})
    X["day"] = rng.permutation(pd.date_range("2020-01-01", periods=900))
    y = X["a"] + rng.normal(size=900)
    model = sn.HNNRegressor(n_members=1).fit(X[:300], y[:300])
    intervals = SplitConformalRegressor(model, 0.9).conformalize(X[300:600], y[300:600]).predict_interval(X[600:])[1]
    assert y[600:].between(*intervals[:, :, 0].T).mean() == pytest.approx(0.9, abs=0.06)
    with pytest.raises(sn.InputError, match="'day' must hold dates"):
        model.predict([[0, 0, 20240131.0]])
