"""Files that a release wrote. Every later release must open them and give the same answers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import simplexnet as sn
from simplexnet.io.stored import FORMAT_VERSION, MAPS, MODELS

FIXTURES = Path(__file__).parents[1] / "fixtures"
V1 = FIXTURES / "v1"
ROWS = pd.DataFrame({"a": [0.5, -1], "b": [1, np.nan], "c": [0, 2], "town": ["York", "Hull"]})


@pytest.fixture(params=["v1", "v2"])
def saved(request):
    return FIXTURES / request.param


def test_the_current_format_has_a_file_of_each_kind():
    assert {file.stem for file in (FIXTURES / f"v{FORMAT_VERSION}").iterdir()} == {"Complex", *MAPS, *MODELS}


def test_a_complex():
    K = sn.load(V1 / "Complex.npz")
    assert K.f_vector == (4, 4, 1) and K.points[3].tolist() == [2, 2]
    assert K.point_data["t"].tolist() == [1, 2, 3, 4] and K.cell_data["label"].tolist() == [7]


def test_maps(saved):
    f = sn.load_map(saved / "PLMap.npz")
    assert (f.error, f.tolerance, f.notes) == ((0.125, "proven"), 0.01, {"formula": "x^2, y^2"})
    np.testing.assert_allclose(f([0.25, 2]), [0.125, 1])
    np.testing.assert_allclose(sn.load_map(saved / "Chain.npz")([0.25, 2]), [0.0625, 1])
    mirror = sn.load_map(saved / "SimplicialMap.npz")
    np.testing.assert_allclose(mirror([0.1, 0.7]), [0.7, 0.1])
    assert mirror.degree() == -1


def test_estimators(saved):
    np.testing.assert_allclose(
        sn.load_model(saved / "HNNRegressor.npz").predict(ROWS), [1.5603086, -0.0870302], atol=1e-6
    )
    classifier = sn.load_model(saved / "HNNClassifier.npz")
    assert classifier.predict(ROWS).tolist() == ["high", "low"]
    np.testing.assert_allclose(classifier.predict_proba(ROWS)[:, 0], [0.9996087, 0.0046974], atol=1e-6)


def test_a_forecaster(saved):
    window = np.sin(np.arange(14)[:, None] * 2 * np.pi / 7 + np.arange(4))
    forecast = sn.load_model(saved / "HNNForecaster.npz").predict(window[None])
    np.testing.assert_allclose(forecast, [[0.783271, 0.946095, 0.238980, -0.690051]], atol=1e-5)


def test_a_complex_with_its_elements_and_groups():
    K = sn.load(FIXTURES / "v2" / "Complex.npz")
    elements = [(kind, nodes.tolist()) for source in (K.source, *K.source.lower) for kind, nodes in source.blocks]
    assert elements == [("quad", [[0, 1, 2, 3]]), ("line3", [[2, 4, 5]])]
    assert (K.groups["plate"].cells.tolist(), K.groups["plate"].number, K.generations[1]) == ([0, 1], 7, 6)
    assert sn.subcomplex(K, "base").cells.tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("kind", "x", "y"),
    [
        ("ElementMap", [0.5, 0.2], [7, 0.05]),
        ("Gradient", [0.5, 0.2], [0, 0, 0.2, 0.25]),
        ("GridMap", [11, 0.4], [2]),
        ("TimeMap", [0.5, 0.2, 1], [7, 0.075]),
    ],
)
def test_the_maps_of_version_2(kind, x, y):
    np.testing.assert_allclose(sn.load_map(FIXTURES / "v2" / f"{kind}.npz")(x), y, atol=1e-14, rtol=0)


def test_a_simplicial_classifier():
    model = sn.load_model(FIXTURES / "v2" / "SimplicialClassifier.npz")
    rows = pd.DataFrame({"a": [0.8, -0.5], "b": [0, -3]})
    assert model.predict(rows).tolist() == ["high", "low"]
    np.testing.assert_allclose(model.predict_proba(rows)[:, 0], [0.9991991, 1.05e-05], atol=1e-6, rtol=0)
    np.testing.assert_allclose(model.certified_radius(rows), [0.5619304, 0.9042422], atol=1e-6, rtol=0)
