import numpy as np
import pandas as pd
import pytest
import torch

import simplexnet as sn
from simplexnet.learn.columns import describe, encode
from simplexnet.learn.tabular.cycles import Cycles, find_clocks
from simplexnet.nets.export.runtime import onnx_function


def clocks_of(dates):
    table = pd.DataFrame({"when": dates})
    return find_clocks(table, describe(table), encode(table, describe(table)))


@pytest.mark.parametrize("zone", [None, "UTC", "Europe/Berlin", "America/Los_Angeles", "Asia/Kolkata"])
def test_cycles_follow_the_local_clock_long_after_the_training_rows(zone):
    dates = pd.date_range("1965-01-01", "1992-01-01", freq="431min", tz=zone)
    table = pd.DataFrame({"when": dates})
    cycles = Cycles(clocks_of(dates[:3000]))
    _, hour, weekday, season = cycles(torch.tensor(encode(table, describe(table)))).numpy().T
    np.testing.assert_allclose(hour, dates.hour + dates.minute / 60, rtol=0, atol=1e-9)
    np.testing.assert_array_equal(weekday, dates.day_of_week)
    assert np.abs((season - dates.day_of_year + 180) % 365.25 - 180).max() < 2


@pytest.mark.parametrize(
    ("dates", "cycles"),
    [
        (pd.date_range("2024-01-01", periods=100, freq="h"), ["hour"]),
        (pd.date_range("2024-01-01", periods=300, tz="Europe/Rome"), ["weekday"]),
        (pd.date_range("2024-01-01", periods=900).date, ["weekday", "season"]),
        (pd.date_range("2024-01-01", periods=200, freq="W"), ["season"]),
        (pd.period_range("2000-01", periods=60, freq="M"), ["season"]),
        (pd.date_range("1950-01-01", periods=60, freq="YS"), []),
        (pd.to_timedelta(range(900), "h"), []),
        (pd.to_datetime([None, "2024-01-01"]), []),
    ],
)
def test_only_cycles_that_the_rows_show_are_used(dates, cycles):
    assert [name for clock in clocks_of(dates) for name in clock.cycles] == cycles


def test_a_model_forecasts_by_hour_weekday_and_season_in_every_format(tmp_path):
    rng = np.random.default_rng(0)
    when = pd.Timestamp("2020-01-01", tz="Europe/Berlin") + pd.to_timedelta(
        np.sort(rng.integers(26_000, size=2400)), "h"
    )
    y = np.cos(when.hour * np.pi / 12) + 2 * (when.day_of_week == 2) + np.sin(when.day_of_year / 58)
    X = pd.DataFrame({"noise": rng.normal(size=2400), "when": when})
    model = sn.HNNRegressor(n_members=1, max_epochs=12).fit(X[:1800], y[:1800])
    assert model.score(X[1800:], y[1800:]) > 0.9
    assert list(model.complexes_[0].point_data["name"][2:]) == ["when.hour", "when.weekday", "when.season"]
    assert list(model.importances(X, rows=50).index) == ["when", "noise"]
    X.loc[0, "when"] = pd.NaT
    sn.save(model, tmp_path / "model.npz"), sn.export(model, tmp_path / "model.onnx")
    exported = onnx_function(tmp_path / "model.onnx")(model.encode(X))[:, 0]
    for found in (sn.load_model(tmp_path / "model.npz").predict(X), exported):
        np.testing.assert_allclose(found, model.predict(X), rtol=0, atol=1e-9)
