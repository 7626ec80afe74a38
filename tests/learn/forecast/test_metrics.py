import numpy as np
import pytest
from scipy.stats import pearsonr
from sklearn.metrics import r2_score

from simplexnet import InputError
from simplexnet.learn.forecast.metrics import corr, rse


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_scores_match_their_definitions(scale):
    rng = np.random.default_rng(0)
    actual = rng.normal(size=(50, 3)) + np.arange(3)
    predicted = actual + rng.normal(size=(50, 3))
    pair = actual * scale, predicted * scale
    assert rse(*pair) == pytest.approx(np.sqrt(1 - r2_score(actual.ravel(), predicted.ravel())))
    assert corr(*pair) == pytest.approx(pearsonr(actual, predicted).statistic.mean())


def test_missing_and_constant_values():
    actual = np.array([[1, 5, 1], [2, 5, 2], [np.nan, 5, 3], [3, 5, 4]])
    predicted = np.array([[2, 1, 7], [4, 2, 7], [-99, 3, 7], [6, 4, 7]])
    assert corr(actual, predicted) == pytest.approx(0.5)
    assert rse(actual[:, 0], predicted[:, 0]) == pytest.approx(np.sqrt(14 / 2))
    assert np.isnan([rse(actual[:, 1], predicted[:, 1]), corr(actual[:, 1], predicted[:, 1])]).all()
    with pytest.raises(InputError, match="one shape"):
        rse(actual, predicted[:, :1])
