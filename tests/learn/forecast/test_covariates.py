import numpy as np
import pandas as pd
import pytest

import simplexnet as sn
from simplexnet.nets.export.runtime import onnx_function, read_metadata

NAMES = ["promo", "heat", "holiday", "idle"]


def shop(rows=503):
    """Two products with a week and a drift. Only one is promoted, and promotions grow commoner as sales drift up."""
    rng, days = np.random.default_rng(0), pd.date_range("2023-01-01", periods=rows, name="day")
    plan = pd.DataFrame({"promo": rng.random(rows) < np.linspace(0.05, 0.4, rows)}, days)
    plan = plan.assign(heat=rng.normal(15, 5, rows), idle=rng.normal(size=rows))
    plan["holiday"] = rng.choice([None, "fair", "feast"], rows, p=[0.9, 0.05, 0.05])
    base = 8 * rng.normal(size=(7, 2))[days.day_of_week] + 0.2 * np.arange(rows)[:, None] + rng.normal(size=(rows, 2))
    sales = pd.DataFrame(base + 100, days, ["tea", "ice"])
    sales["tea"] += 30 * plan["promo"] - 20 * (plan["holiday"] == "feast")
    sales["ice"] += 2 * plan["heat"]
    return sales, plan[NAMES]


def quick(horizon=(1, 2, 3)):
    return sn.HNNForecaster(horizon, max_epochs=0)


@pytest.fixture(scope="module")
def model():
    sales, plan = shop()
    return quick().fit(sales[:500], covariates=plan)


def test_effects_are_found_and_the_others_are_zero(model):
    expected = pd.DataFrame(0.0, ["promo", "heat", "holiday=fair", "holiday=feast", "idle"], ["tea", "ice"])
    expected.loc["promo", "tea"], expected.loc["holiday=feast", "tea"], expected.loc["heat", "ice"] = 30, -20, 2
    pd.testing.assert_frame_equal(model.effects_.sort_index(), expected.sort_index(), rtol=0.04, atol=0)
    assert model.season_ == 7 and model.notes_ == ["no clear effect in the training rows: 'idle'"]


def test_the_backtest_gains_and_its_rows_are_the_forecasts():
    (sales, plan), model = shop(), quick()
    result, without = model.backtest(sales, covariates=plan), quick().backtest(sales)
    assert result.scores["rse"][0] < 0.15 * without.scores["rse"][0] and 0.85 < result.coverage < 0.95
    np.testing.assert_array_equal(result.predictions["last value"], without.predictions["last value"])
    upper = model.forecast_interval(sales[:450], plan)[1]
    np.testing.assert_allclose([result.upper[48 + i, i] for i in range(3)], upper, rtol=0, atol=1e-9)


def test_a_planned_promotion_lifts_its_day_alone(model):
    sales, plan = shop()
    plan.iloc[500:, 0] = False
    usual = model.forecast(sales[:500], plan)
    plan.iloc[501, 0] = True
    np.testing.assert_allclose(model.forecast(sales[:500], plan) - usual, [[0, 0], [30, 0], [0, 0]], rtol=0, atol=0.5)


def test_every_way_to_give_them_agrees(model, tmp_path):
    sales, plan = shop()
    sales, expected = sales[:500], model.forecast(sales[:500], plan)
    together = plan.join(sales)
    sn.save(model, tmp_path / "model.npz")
    for found in (
        model.forecast(together),
        model.forecast(together[:500], plan[500:]),
        model.forecast(sales[::-1], plan.reset_index().sample(frac=1, random_state=0)),
        model.forecast(sales, plan.reset_index(drop=True)),
        model.forecast(sales[-model.window_ :], plan[-model.window_ - 3 :]),
        quick().fit(together.reset_index(), covariates=NAMES).forecast(together),
        quick().fit(sales, covariates=plan).update(together).forecast(together),
        sn.load_model(tmp_path / "model.npz").forecast(sales, plan),
    ):
        pd.testing.assert_frame_equal(found, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("horizon", [2, [1, 3]])
def test_arrays_windows_and_an_exported_file_agree(horizon, tmp_path):
    sales, plan = shop()
    x, u = sales.to_numpy(), plan[["promo", "heat"]].to_numpy(float)
    model = quick(horizon).fit(x[:400], covariates=u)
    rows = sn.windows(np.hstack([x, u]), model.window_ + np.max(horizon))[-5:].copy()
    expected = model.predict(rows[:, : model.window_, :2], rows[..., 2:])
    np.testing.assert_allclose(np.squeeze(model.forecast(x[: -np.max(horizon)], u)), expected[-1], rtol=0, atol=1e-9)
    sn.export(model, tmp_path / "model.onnx")
    rows[:, model.window_ :, :2] = np.nan
    np.testing.assert_allclose(onnx_function(tmp_path / "model.onnx")(rows), expected, rtol=0, atol=1e-9)
    assert read_metadata(tmp_path / "model.onnx")["covariates"] == ["0", "1"]


def test_gaps_in_the_series_need_no_covariates():
    sales, plan = shop()
    kept = np.random.default_rng(1).random(503) > 0.05
    kept[-4:] = True
    model = quick().fit(sales[kept][:-3], covariates=plan[kept])
    assert model.effects_.loc["promo", "tea"] == pytest.approx(30, abs=2)
    np.testing.assert_allclose(model.forecast(sales[kept][:-3], plan[kept]), sales[-3:], rtol=0, atol=6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, x, u: m.forecast(x), "needs the covariates 'promo', 'heat'"),
        (lambda m, x, u: m.forecast(x, u[:501]), "'promo' has no value at 2024-05-16"),
        (lambda m, x, u: m.forecast(x, u.assign(heat=u["heat"].shift(-1))), "'heat' has no value at 2024-05-17"),
        (lambda m, x, u: m.forecast(x, u.assign(heat="warm")), "must hold numbers"),
        (lambda m, x, u: m.forecast(x, u.tz_localize("UTC")), "the covariates' times are"),
        (lambda m, x, u: m.forecast(x[::-1], u.reset_index(drop=True)), "row by row"),
        (lambda m, x, u: m.predict(np.ones((1, m.window_, 2))), "covariates must have shape"),
        (lambda m, x, u: quick().fit(x, covariates="promo"), "no column 'promo'"),
        (lambda m, x, u: quick().fit(x, covariates=x["tea"]), "both a series and a covariate"),
        (lambda m, x, u: quick().fit(x).forecast(x, u), "fitted without covariates"),
    ],
)
def test_mistakes_are_named(model, call, message):
    sales, plan = shop()
    with pytest.raises(sn.InputError, match=message):
        call(model, sales[:500], plan)
