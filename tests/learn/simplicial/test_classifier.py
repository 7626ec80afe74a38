import functools
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import simplexnet as sn
from benchmarks.bench_levels import nearest_neighbour_radii, searched_radii
from simplexnet.geometry.locate.gridless import Gridless
from simplexnet.nets.export.runtime import onnx_function, read_metadata


@functools.cache
def blobs(dim, classes):
    X, y = datasets.make_blobs(120, n_features=dim, centers=classes, cluster_std=3, random_state=dim)
    return sn.SimplicialClassifier(4000 if dim == 5 else 800).fit(X, y), X


def round_the_box(model, count, margin=0.5):
    lower, upper = model.map_.bounds
    return lower + (upper - lower) * np.random.default_rng(0).uniform(-margin, 1 + margin, (count, len(lower)))


def with_scores(K, values):
    state = {"parameters": {}, "classes": np.arange(values.shape[1]), "columns": None}
    return sn.SimplicialClassifier.from_state(state | {"map": sn.PLMap(K, values, "nearest")})


def test_it_is_a_scikit_learn_estimator(monkeypatch):
    monkeypatch.setattr("simplexnet.learn.simplicial.scores.MOST_COPIES", 2)
    monkeypatch.setattr("simplexnet.learn.simplicial.scores.WITNESSES", 1)
    monkeypatch.setattr("simplexnet.learn.simplicial.scores.CELLS", 0.1)
    results = check_estimator(sn.SimplicialClassifier(), on_fail=None, on_skip=None)
    failed = {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"}
    assert len(results) > 50 and failed.keys() <= {"check_dtype_object"}, failed
    assert all("X has 10 features" in str(error) for error in failed.values())


@pytest.mark.parametrize("noise", [0, 0.15], ids=["clean labels", "flipped labels"])
def test_moons_beside_an_svm_and_the_nearest_neighbour(noise):
    (X, y), (test, truth) = (datasets.make_moons(n, noise=0.2, random_state=n) for n in (500, 3000))
    y ^= np.random.default_rng(0).random(len(y)) < noise
    model = sn.SimplicialClassifier().fit(X, y)
    assert model.score(test, truth) > SVC().fit(X, y).score(test, truth) - 0.01
    ours = np.where(model.predict(test) == truth, model.certified_radius(test), -1)
    labels, radii = nearest_neighbour_radii(X, y, test)
    for radius in np.linspace(0, 0.5, 11):
        assert (ours >= radius).mean() > ((labels == truth) & (radii >= radius)).mean()


def test_a_gap_is_split_in_the_middle_whatever_the_classes_weigh():
    rng = np.random.default_rng(0)
    X = np.r_[rng.uniform([0, 0], [1, 1], (300, 2)), rng.uniform([3, 0], [4, 1], (60, 2))]
    boundary = sn.SimplicialClassifier().fit(X, X[:, 0] > 2).decision_boundary()
    assert np.abs(boundary.points[:, 0] - 2).max() < 0.2


def test_probabilities_are_near_the_true_ones():
    rng = np.random.default_rng(0)
    X = rng.uniform(-3, 3, (5000, 1))
    chance = 0.5 + 0.4 * np.sin(2 * X[:, 0])
    model = sn.SimplicialClassifier().fit(X, rng.random(len(X)) < chance)
    assert np.abs(model.predict_proba(X)[:, 1] - chance).mean() < 0.025


def test_features_with_few_values_or_long_tails():
    rng = np.random.default_rng(0)
    counts, sizes = rng.integers(4, size=(600, 2)), rng.lognormal(0, 1.5, (3000, 2))
    for X, y in (counts, counts.sum(axis=1) % 2), (sizes, np.sin(np.log(sizes[:, 0])) > np.log(sizes[:, 1]) / 2):
        ours, theirs = (model.fit(X[::3], y[::3]) for model in (sn.SimplicialClassifier(), KNeighborsClassifier()))
        assert ours.score(X[1::3], y[1::3]) > theirs.score(X[1::3], y[1::3]) - 0.01


def test_a_wide_table_goes_through_a_pipeline():
    X, y = datasets.load_wine(return_X_y=True)
    with pytest.raises(sn.InputError, match=r"X has 13 features.*PCA\(5\)"):
        sn.SimplicialClassifier().fit(X, y)
    pipeline = make_pipeline(StandardScaler(), PCA(3), sn.SimplicialClassifier()).fit(X[::2], y[::2])
    assert pipeline.score(X[1::2], y[1::2]) > 0.93


@pytest.mark.parametrize(("dim", "classes"), [(1, 3), (2, 2), (2, 5), (3, 4)])
def test_radii_are_what_a_search_finds(dim, classes):
    model, X = blobs(dim, classes)
    x = np.r_[X[:5], round_the_box(model, 5)]
    ratios = searched_radii(model, x, np.random.default_rng(0)) / model.certified_radius(x)
    assert (ratios > 1 - 1e-9).all() and (ratios < 1.01).all()


def test_radii_are_attained_and_never_broken_in_five_dimensions():
    model, X = blobs(5, 3)
    x, rng = np.r_[X[:20], round_the_box(model, 20, 0.2)], np.random.default_rng(0)
    radii, labels = model.certified_radius(x), model.predict(x)
    ways = np.transpose([model.certified_radius(x + 1e-7 * axis) - radii for axis in np.eye(5)]) / -1e-7
    for lean in (0, 0.1, 0.3, 1, 3) * 10:
        steps = ways + lean * rng.normal(size=x.shape)
        steps *= 0.99999 * (radii / np.linalg.norm(steps, axis=1))[:, None]
        assert np.array_equal(model.predict(x + steps), labels)
    assert (model.predict(x + 1.0001 * radii[:, None] * ways) != labels).all()


def test_radii_of_a_plane_that_goes_on_straight_out_of_the_box():
    K, normal = sn.box([0] * 3, [1] * 3, 2), np.array([1, 2, -0.5])
    model = with_scores(K, np.c_[K.points @ normal, np.full(K.n_vertices, 1.03)])
    x = np.random.default_rng(0).uniform(-1, 2, (12, 3))
    for point, radius in zip(x, model.certified_radius(x), strict=True):
        # The distance to all the points that are brought to z is convex in z on each face of the box.
        found = []
        for held in np.ndindex(2, 2, 2):
            free = (np.array(held) == 0) | ((point >= 0) & (point <= 1))
            bounds = [(0, 1) if loose else (end, end) for loose, end in zip(free, point.clip(0, 1), strict=True)]
            if free.any():
                best = minimize(
                    lambda z, point=point, free=free: np.square(z - point)[free].sum(),
                    point.clip(0, 1),
                    bounds=bounds,
                    constraints={"type": "eq", "fun": lambda z: z @ normal - 1.03},
                    tol=1e-12,
                )
                found += [best.fun**0.5] if abs(best.x @ normal - 1.03) < 1e-8 else []
        assert radius == pytest.approx(min(found), abs=1e-5)


def test_many_radii_at_once_are_those_of_a_few():
    model, X = blobs(3, 4)
    x = np.r_[np.random.default_rng(0).normal(X[0], 2, (40_000, 3)), round_the_box(model, 2000)]
    np.testing.assert_allclose(model.certified_radius(x)[::97], model.certified_radius(x[::97]), atol=1e-12, rtol=0)


@pytest.mark.parametrize(("dim", "classes"), [(1, 3), (2, 2), (2, 5), (3, 4), (4, 3)])
def test_regions_volumes_and_the_boundary_agree(dim, classes):
    model, _ = blobs(dim, classes)
    regions, volumes, boundary = model.class_regions(), model.class_volumes(), model.decision_boundary()
    np.testing.assert_allclose(volumes, np.bincount(regions.cell_data["output"], regions.measures), rtol=1e-9)
    x, whole = round_the_box(model, 5000, 0), np.ptp(model.map_.bounds, axis=0).prod()
    np.testing.assert_allclose(volumes / whole, np.bincount(model.predict(x)) / len(x), atol=0.025, rtol=0)

    corners = boundary.points[boundary.cells]
    scores, rows = model.map_(corners.mean(axis=1)), np.arange(len(corners))[:, None]
    np.testing.assert_allclose(scores[rows, boundary.cell_data["classes"]] - scores.max(axis=1)[:, None], 0, atol=1e-9)
    np.testing.assert_allclose(Gridless(boundary).closest(x[:200]).distance, model.certified_radius(x[:200]))
    if dim > 1:  # It ends only on the sides of the box.
        rim = sn.boundary(boundary)
        assert (rim.points[rim.cells][:, :, None] == model.map_.bounds).all(axis=1).any(axis=(1, 2)).all()


def test_a_boundary_along_facets_faces_out_of_the_first_class():
    K = sn.box([0, 0], [1, 1], 4)
    model = with_scores(K, K.points)
    boundary = model.decision_boundary()
    assert len(boundary.cells) == 4 and boundary.cell_data["classes"].tolist() == [[0, 1]] * 4
    assert (np.diff(boundary.points[boundary.cells], axis=1) == -0.25).all()  # The first class is on the left.
    np.testing.assert_allclose(model.class_volumes(), 0.5)
    np.testing.assert_allclose(model.certified_radius([[1, 0], [0.5, 0.5], [9, 4]]), [0.5**0.5, 0, 8], atol=1e-15)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1, 5e6), ([1, 1000], 0)])
def test_units_and_origin_do_not_matter(scale, shift):
    X, y = datasets.make_circles(200, noise=0.05, factor=0.4, random_state=0)
    model = sn.SimplicialClassifier(400).fit(X * scale + shift, y)
    assert model.score(X * scale + shift, y) == 1
    assert 0.2 < np.median(model.certified_radius(X * scale + shift)) / np.min(scale) < 0.6


def test_awkward_tables():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=100), np.full(100, 0.1), rng.integers(2, size=100)]
    y = X[:, 0] > 0
    X[0, 0] *= 1e9
    model = sn.SimplicialClassifier(1000).fit(X, y)
    assert model.score(X, y) > 0.95 and np.isfinite(model.certified_radius(X)).all()
    assert sn.SimplicialClassifier().fit([[0], [1]], ["a", "b"]).predict([[-5], [0.4], [0.6]]).tolist() == list("aab")
    assert sn.SimplicialClassifier().fit(np.ones((9, 2)), [0] * 3 + [1] * 6).predict([[1, 1]]) == 1
    alone = sn.SimplicialClassifier().fit(X, ["a"] * 100)
    assert np.isinf(alone.certified_radius(X)).all() and len(alone.decision_boundary().cells) == 0


def test_bad_input_is_refused():
    X, y = np.arange(400.0).reshape(200, 2), np.arange(200) % 2
    for ask in ("predict", "certified_radius"):
        with pytest.raises(NotFittedError):
            getattr(sn.SimplicialClassifier(), ask)(X)
    mixed = np.array([1, "a"] * 100, object)
    for table, labels, cause in (X, np.arange(200) % 51, "51 classes"), (X, mixed, "mixes text"):
        with pytest.raises(sn.InputError, match=cause):
            sn.SimplicialClassifier().fit(table, labels)
    with pytest.raises(sn.InputError, match="NaN"):
        blobs(2, 2)[0].certified_radius([[0, np.nan]])
    with pytest.raises(sn.LimitError, match="raise max_cells"):
        sn.SimplicialClassifier(5).fit(X, y)


def test_it_is_saved_pickled_and_exported(tmp_path, cli):
    X, y = datasets.load_iris(return_X_y=True, as_frame=True)
    X, names = X.iloc[:, 2:], pd.Series(["setosa", "versicolor", "virginica"])[y]
    model = sn.SimplicialClassifier(300).fit(X, names)
    rows = pd.DataFrame(round_the_box(model, 500, 3), columns=X.columns)
    radii = model.certified_radius(rows)
    sn.save(model, tmp_path / "iris.npz")
    for copy in sn.load_model(tmp_path / "iris.npz"), pickle.loads(pickle.dumps(model)):
        assert copy.predict(rows).tolist() == model.predict(rows).tolist()
        assert np.array_equal(copy.certified_radius(rows), radii)
    assert cli("info", tmp_path / "iris.npz", "--json").json["columns"] == list(X.columns)
    sn.export(model, tmp_path / "iris.onnx")
    exported = onnx_function(tmp_path / "iris.onnx")(np.ascontiguousarray(rows))
    np.testing.assert_allclose(exported, model.predict_proba(rows), atol=1e-12, rtol=0)
    assert read_metadata(tmp_path / "iris.onnx")["classes"] == [["setosa", "versicolor", "virginica"]]


def test_a_model_of_four_features_is_exported(tmp_path):
    model, _ = blobs(4, 3)
    sn.export(model, tmp_path / "model.onnx")
    x = round_the_box(model, 500)
    np.testing.assert_allclose(onnx_function(tmp_path / "model.onnx")(x), model.predict_proba(x), atol=1e-12, rtol=0)
