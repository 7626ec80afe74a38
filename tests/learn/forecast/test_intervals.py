import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import simplexnet as sn


def quick(horizon, window=None):
    return sn.HNNForecaster(horizon, window, max_epochs=0, architecture=None)


@pytest.mark.parametrize("level", [0.5, 0.82, 0.95])
def test_a_random_walk_gets_the_gaussian_interval(level):
    walk = np.random.default_rng(0).normal(size=(4000, 6)).cumsum(axis=0) * [1, 1, 1, 1, 1e-6, 1e6]
    model, given = quick([1, 9]).fit(walk), sn.windows(walk, 30)[::7]
    lower, upper = model.predict_interval(given, level=level)
    np.testing.assert_allclose((lower + upper) / 2, model.predict(given), rtol=1e-9)
    radii = ((upper - lower) / 2 / [1, 1, 1, 1, 1e-6, 1e6]).mean(axis=(0, 2))
    np.testing.assert_allclose(radii, norm.ppf(0.5 + level / 2) * np.array([1, 3]), rtol=0.07)


@pytest.mark.parametrize("change", [1, 4, 0.4])
@pytest.mark.parametrize("kind", ["walk", "season", "heavy tails"])
def test_coverage_holds_where_the_test_rows_are_calmer_or_wilder(kind, change):
    rng = np.random.default_rng(1)
    noise = rng.standard_t(3, (1500, 5)) if kind == "heavy tails" else rng.normal(size=(1500, 5))
    noise[1150:] *= change
    series = noise + 9 * np.sin(np.arange(1500) * np.pi / 6)[:, None] if kind == "season" else noise.cumsum(axis=0)
    series[rng.random(series.shape) < 0.02] = np.nan
    result = quick([1, 4]).backtest(series)
    inside = (result.lower <= result.actual[:, None]) & (result.actual[:, None] <= result.upper)
    shares = inside.sum(axis=(0, 2)) / np.isfinite(result.actual).sum()
    assert result.scores.query("forecast == 'model'")["coverage"].tolist() == shares.tolist()
    assert 0.85 < result.coverage < 0.95 and "90% intervals" in repr(result)


def test_a_frame_gives_frames_and_they_are_saved(tmp_path):
    values = np.random.default_rng(0).normal(size=(200, 2)).cumsum(axis=0)
    series = pd.DataFrame(values, pd.date_range("2024-01-01", periods=200), ["a", "ended"]).assign(flat=3.0)
    series.iloc[140:, 1] = np.nan
    sn.save(model := quick([1, 3], 10).fit(series), tmp_path / "model.npz")
    (lower, upper), future = model.forecast_interval(series), model.forecast(series)
    assert (lower["a"] < future["a"]).all() and (future["a"] < upper["a"]).all()
    assert (lower["ended"] < upper["ended"]).all()
    assert (lower["flat"] == 3).all() and (upper["flat"] == 3).all()
    assert sn.load_model(tmp_path / "model.npz").forecast_interval(series)[1].equals(upper)
    for level in (0, 90, "high"):
        with pytest.raises(sn.InputError, match="level must be"):
            model.forecast_interval(series, level=level)
