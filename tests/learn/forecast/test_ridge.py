import numpy as np
import pytest
import torch
from sklearn.linear_model import RidgeCV

import simplexnet as sn
from simplexnet.learn.forecast.ridge import autoregression


def examples(x, lags, horizons, rows):
    """Centred windows, their targets and their means, with one row a series and time."""
    lasts = np.arange(max(lags - 1, rows.start - min(horizons)), rows.stop - max(horizons))
    given = x[lasts[:, None] + np.arange(1 - lags, 1)].transpose(0, 2, 1).reshape(-1, lags)
    targets = x[lasts[:, None] + horizons].transpose(0, 2, 1).reshape(-1, len(horizons))
    means = given.mean(axis=1, keepdims=True)
    return given - means, targets - means


@pytest.mark.parametrize("rows", [range(90), range(70, 120)])
@pytest.mark.parametrize(("lags", "horizons"), [(1, [1]), (2, [3]), (25, [7, 2, 30])])
def test_lagged_products_give_the_normal_equations_of_the_windows(lags, horizons, rows):
    x = np.random.default_rng(0).normal(size=(120, 70)).cumsum(axis=0)
    given, targets = examples(x, lags, horizons, rows)
    gram, moments = autoregression(torch.tensor(x), lags, horizons, rows)
    np.testing.assert_allclose(gram[0], given.T @ given, rtol=0, atol=1e-7)
    np.testing.assert_allclose(moments[0], given.T @ (targets - given[:, -1:]), rtol=0, atol=1e-7)


def test_a_week_of_hours_is_found_behind_the_day_and_no_ridge_does_better():
    rng, hours = np.random.default_rng(0), np.arange(4000)[:, None]
    x = np.sin(hours * np.pi / 12) * rng.uniform(2, 3, 4) + rng.normal(size=(168, 4))[hours[:, 0] % 168] / 2
    x += rng.normal(size=x.shape) / 2
    model = sn.HNNForecaster([1, 24], max_epochs=0, season=24).fit(x[:3200])
    assert model.window_ >= 336 and model.parts_[24][0] == "ridge"
    given, targets = examples(x, 336, [1, 24], range(3200, 4000))
    ridge = RidgeCV(10.0 ** np.arange(6)).fit(*examples(x, 336, [1, 24], range(2400)))
    forecasts = model.predict(sn.windows(x[3200 - model.window_ : -24], model.window_))
    errors = forecasts - np.stack([x[3200:-23], x[3223:]], axis=1)
    assert np.square(errors).mean() < np.square(ridge.predict(given) - targets).mean()


def test_a_random_walk_keeps_a_short_window():
    model = sn.HNNForecaster([1, 5], max_epochs=0).fit(np.random.default_rng(0).normal(size=(2000, 4)).cumsum(axis=0))
    assert model.window_ == 30 and model.parts_ == {1: ["last value"], 5: ["last value"]}
