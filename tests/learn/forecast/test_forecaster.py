import copy
import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import simplexnet as sn
from simplexnet.io.tables.tables import read_table
from simplexnet.learn.forecast.join import StarReadout
from simplexnet.learn.forecast.metrics import rse
from simplexnet.learn.forecast.series import windows


def coupled(rows=700, n=6, seed=0):
    """Chaotic series: the first three drive themselves, and each of the others is a product of two of those."""
    rng = np.random.default_rng(seed)
    x = np.empty((rows, n))
    x[0] = rng.uniform(-1, 1, n)
    for t in range(1, rows):
        x[t, :3] = 1 - 1.9 * x[t - 1, :3] ** 2
        x[t, 3:] = (x[t - 1, :3] * np.roll(x[t - 1, :3], 1))[: n - 3]
    return x + 0.01 * rng.normal(size=x.shape)


def weekly(rows=300, n=5, seed=0):
    rng = np.random.default_rng(seed)
    values = 50 + 10 * rng.normal(size=(7, n))[np.arange(rows) % 7] + rng.normal(size=(rows, n))
    return pd.DataFrame(values, pd.date_range("2024-01-01", periods=rows, name="day"), list("abcdefgh")[:n])


def quick(horizon=1, window=14, **options):
    return sn.HNNForecaster(horizon, window, **{"max_epochs": 1, "hidden": 8} | options)


def scores(result):
    return result.scores.set_index(["forecast", "horizon"])["rse"].unstack()


@pytest.fixture(scope="module")
def trained():
    """A model in which every kind of part is in use, and its backtest."""
    model = sn.HNNForecaster([1, 2], 4, hidden=24, max_epochs=8)
    return model, model.backtest(coupled())


def test_the_lstm_learns_each_series_and_the_hnn_what_joins_them(trained):
    model, result = trained
    assert model.parts_[1][-2:] == ["lstm", "hnn"]
    alone = copy.deepcopy(model)
    alone.network_.out.data.zero_()
    linear = clone(model).set_params(max_epochs=0).backtest(coupled())
    with_hnn, actual = result.predictions["model"][:, 0], result.actual
    without = alone.predict(windows(coupled()[556:-1], 4))[:, 0]
    assert rse(actual[:, :3], without[:, :3]) < 0.7 * rse(actual[:, :3], linear.predictions["model"][:, 0, :3])
    assert rse(actual[:, 3:], with_hnn[:, 3:]) < 0.7 * rse(actual[:, 3:], without[:, 3:])


def test_the_backtest_lines_forecasts_up_with_their_rows(trained):
    model, result = trained
    x = coupled()
    np.testing.assert_array_equal(result.actual, x[560:])
    for row in (560, 611, 699):
        for i, h in enumerate([1, 2]):
            found = {name: values[row - 560, i] for name, values in result.predictions.items()}
            np.testing.assert_allclose(found["model"], model.forecast(x[: row - h + 1])[i], rtol=0, atol=1e-5)
            np.testing.assert_array_equal(found["last value"], x[row - h])
            np.testing.assert_array_equal(found["seasonal"], x[row - result.season])
    assert "last value" in repr(result)


@pytest.mark.parametrize("seed", range(3))
def test_a_random_walk_is_left_to_the_last_value(seed):
    walk = np.random.default_rng(seed).normal(size=(500, 5)).cumsum(axis=0)
    table = scores(quick([1, 5], max_epochs=2, random_state=seed).backtest(walk))
    assert (table.loc["model"] <= 1.01 * table.loc["last value"]).all()


@pytest.mark.parametrize("seed", range(10))
def test_noise_is_left_to_the_mean(seed):
    noise = 100 + np.random.default_rng(seed).normal(size=(120, 1 + seed % 3))
    model = quick([1, 4], None, max_epochs=0)
    result = model.backtest(noise)
    np.testing.assert_allclose(result.predictions["mean"][5, 1], noise[:96].mean(axis=0), rtol=0, atol=1e-12)
    assert (scores(result).loc["model"] <= 1.05 * scores(result).loc["mean"]).all()
    assert np.abs(model.update(noise).forecast(noise) - 100).max() < 0.6


def test_noise_beside_a_random_walk_gets_its_mean_in_every_format(tmp_path):
    series = np.random.default_rng(0).normal(size=(300, 2))
    series[:, 1] = series[:, 1].cumsum()
    model, x = quick(max_epochs=0).fit(series), windows(series[-20:], 14).copy()
    expected = model.predict(x)
    np.testing.assert_allclose(expected[:, 0], series[:225, 0].mean(), rtol=0, atol=1e-12)
    np.testing.assert_allclose(expected[:, 1], x[:, -1, 1], rtol=0, atol=1)
    sn.save(model, tmp_path / "model.npz"), sn.export(model, tmp_path / "model.onnx")
    exported = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"x": x})[0]
    for found in (sn.load_model(tmp_path / "model.npz").predict(x), exported):
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


def test_a_changed_unit_is_refused():
    series, later = weekly(), weekly()
    series.attrs["units"], later.attrs["units"] = {"b": "kW"}, {"b": "MW"}
    with pytest.raises(sn.InputError, match="column 'b' is in MW, and the model was fitted on kW"):
        quick(max_epochs=0).fit(series).forecast(later)


def test_a_season_on_a_trend_beats_both_baselines():
    series = weekly(400).add(0.2 * np.arange(400), axis=0)
    model = quick([1, 9], None)
    result = model.backtest(series)
    assert (model.season_, result.season) == (7, 7)
    assert (scores(result).loc["model"] < 0.7 * scores(result).loc["seasonal"]).all()
    np.testing.assert_array_equal(result.predictions["seasonal"][:, 1], series.shift(14)[320:])


def test_a_lead_between_series_is_found():
    noise = np.random.default_rng(0).normal(size=(803, 3))
    series = np.c_[noise[3:], noise[:-3, :1]]
    result = quick(3, 8, max_epochs=0).backtest(series)
    assert rse(result.actual[:, 3], result.predictions["model"][:, 0, 3]) < 0.4


def test_a_series_that_moves_far_away_is_not_pulled_back():
    rng = np.random.default_rng(0)
    series = np.sin(np.arange(400)[:, None] / 3 + rng.random(4)) + 0.3 * rng.normal(size=(400, 4))
    model = quick(3, 20).fit(series)
    assert "level" in model.parts_[3]
    near, far = (model.predict(windows(series[:-3] + shift, 20)) - shift for shift in (10, 1000))
    np.testing.assert_allclose(near, far, rtol=0, atol=1e-4)
    assert np.abs(far - series[22:]).mean() < 0.35


@pytest.mark.parametrize("architecture", ["hnn", "mlp-hnn", "mlp-res"])
def test_a_series_is_read_from_its_star_alone(architecture):
    generator = torch.Generator().manual_seed(0)
    K = sn.tmfg(sn.dependence(np.random.default_rng(0).normal(size=(30, 12))))
    join = StarReadout(K, 8, generator, architecture=architecture)
    x = torch.randn(50, 12, 8, generator=generator, requires_grad=True)
    quiet = int(np.bincount(K.cells.ravel()).argmin())
    join(x).expand(12, 50, 8)[quiet].sum().backward()
    star = K.cells[(K.cells == quiet).any(axis=1)].ravel()
    assert set(np.flatnonzero(x.grad.abs().sum(dim=(0, 2)))) == set(range(12) if architecture == "mlp-res" else star)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_takes_a_clique_size_or_a_complex(preset, tmp_path):
    series, own = weekly(100, 8), sn.Complex([(0, 1), (1, 2)], point_data={"name": ["h", "a", "c"]})
    for options, widths in (
        ({"clique_size": 6, "max_dim": 2}, [8, 25, 40]),
        ({"clique_size": 1}, [8]),
        ({"complex": own}, [8, 2]),
    ):
        sn.save(model := quick(preset=preset, **options).fit(series).update(series), tmp_path / "model.npz")
        loaded = sn.load_model(tmp_path / "model.npz")
        assert getattr(loaded.network_.hnn, "unit", loaded.network_.hnn).widths == widths
        assert loaded.forecast(series).equals(model.forecast(series))
    assert model.complex_.simplices(1).tolist() == [[0, 2], [0, 7]]
    with pytest.raises(sn.LimitError, match="max_parameters"):
        quick(preset=preset, clique_size=8, max_parameters=100).fit(series)


def test_a_frame_is_continued_with_its_names_and_dates():
    series = weekly()
    model = quick([1, 3]).fit(series)
    future = model.forecast(series[list("edcba")].assign(other=0.0))
    assert list(future) == list("abcde")
    assert future.index.equals(series.index[-1] + pd.to_timedelta([1, 3], unit="D"))
    np.testing.assert_array_equal(future, model.predict(series.to_numpy()[None, -14:])[0])
    np.testing.assert_array_equal(future, model.forecast(series.to_numpy()))
    assert list(model.complex_.point_data["name"]) == list("abcde")
    with pytest.raises(sn.InputError, match="lack 'c'"):
        model.forecast(series.rename(columns={"c": "x"}))


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_test_rows_change_nothing(preset):
    series, changed = weekly(), weekly()
    changed.iloc[240:] = 1e3 * np.random.default_rng(1).normal(size=(60, 5))
    first, second = quick(2, preset=preset), quick(2, preset=preset)
    first.backtest(series), second.backtest(changed)
    torch.testing.assert_close(first.network_.state_dict(), second.network_.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_validation_rows_select_but_give_no_statistic_and_no_gradient(preset):
    series = weekly(n=8)
    series.iloc[220:228, 0] = np.nan  # A gap across the border must not be filled from beyond it.
    changed = series.copy()
    changed.iloc[225:] = 1e3 * np.random.default_rng(1).normal(size=(75, 1)).cumsum(axis=0) + series[225:]
    first, second = (quick(2, preset=preset).fit(data) for data in (series, changed))
    np.testing.assert_array_equal(first.complex_.cells, second.complex_.cells)
    assert first.season_ == second.season_
    for name in ["centre", "scale"] + ["linear.factors"] * (preset == "default"):
        assert torch.equal(first.network_.get_buffer(name), second.network_.get_buffer(name))
    np.testing.assert_allclose(first.network_.centre, series[:225].mean())
    if preset == "paper":
        assert first.history_["lstm-hnn"][1].training_loss == second.history_["lstm-hnn"][1].training_loss


def test_gaps_and_constant_series():
    series = weekly()
    truth = series.iloc[-3]
    series = series.mask(np.random.default_rng(0).random(series.shape) < 0.05).assign(flat=0.1, zero=0)
    series.iloc[:20, 1] = np.nan
    model = quick(5).fit(series.drop(series.index[50:53]).sample(frac=1, random_state=0))
    assert len(model.notes_) == 4
    assert model.notes_[-1] == "constant in the training rows: 'flat', 'zero'"
    future = model.forecast(series).iloc[0]
    np.testing.assert_allclose(future[["flat", "zero"]], [0.1, 0], rtol=0, atol=1e-12)
    np.testing.assert_allclose(future[:5], truth, rtol=0, atol=6)


@pytest.mark.parametrize(("scale", "offset"), [(1e-170, 0), (1e170, 0), (1e-3, 1e6)])
def test_units_do_not_matter(scale, offset):
    series = weekly().to_numpy()
    plain, moved = (quick(max_epochs=0).fit(x).forecast(x) for x in (series, series * scale + offset))
    np.testing.assert_allclose((moved - offset) / scale, plain, rtol=0, atol=1e-4)


@pytest.mark.parametrize(("n", "window", "channels"), [(1, 14, 4), (2, 1, 4), (3, 9, 1)])
def test_few_series_and_short_windows(n, window, channels):
    series = weekly(120, n).to_numpy()
    model = quick(7, window, channels=channels).fit(series)
    predicted = model.predict(windows(series[:-7], window))
    assert predicted.shape == (114 - window, n)
    assert np.abs(predicted - series[window + 6 :]).mean() < 2
    assert model.predict(np.empty((0, window, n))).shape == (0, n)


@pytest.mark.parametrize("architecture", ["hnn", "mlp-hnn", "mlp-res", "mlp"])
def test_the_papers_model_and_its_ablations_learn(architecture):
    series = weekly(200)
    model = quick(1, 7, preset="paper", architecture=architecture, max_epochs=2, hidden=16).fit(series)
    losses = [epoch.validation_loss for epoch in model.history_["lstm-hnn"]]
    assert model.network_.hnn.architecture == architecture
    assert min(losses) < 0.9 * losses[0]


def test_update_keeps_the_weights_of_the_simplices_that_remain():
    rng = np.random.default_rng(0)
    early, late = (rng.normal(size=(200, 3)) @ rng.normal(size=(3, 8)) for _ in range(2))
    model = quick(1, 4, preset="paper").fit(early)

    def weights():
        layers, K = model.network_.hnn.layers, model.complex_
        levels = enumerate(layers.by_level(layers.weight, layers.bias), 1)
        return {
            tuple(s): w for d, level in levels for s, w in zip(K.simplices(d).tolist(), level[1].tolist(), strict=True)
        }

    before, lstm, scale = weights(), model.network_.lstm.weight_hh_l0.clone(), model.network_.scale
    model.update(np.r_[early, late], recent=100, train=False)
    after = weights()
    np.testing.assert_array_equal(model.complex_.cells, sn.tmfg(sn.dependence(late[:100])).cells)
    assert 0 < len(before.keys() & after.keys()) < len(after)
    assert all(before[simplex] == after[simplex] for simplex in before.keys() & after.keys())
    assert torch.equal(lstm, model.network_.lstm.weight_hh_l0)
    assert torch.equal(scale, model.network_.scale)


def test_update_goes_on_from_where_training_stopped(trained):
    model = copy.deepcopy(trained[0]).set_params(max_epochs=1)
    start = model.history_["lstm"][0].validation_loss
    assert model.update(coupled()).history_["lstm"][0].validation_loss < 0.8 * start


def test_saving_and_pickling(trained, tmp_path):
    series = weekly()
    others = quick(np.int64(2), preset="paper"), quick(range(1, 3), architecture=None)
    for model, data in [(trained[0], pd.DataFrame(coupled())), *((m.fit(series), series) for m in others)]:
        sn.save(model, tmp_path / "model.npz")
        for twin in (sn.load_model(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
            pd.testing.assert_frame_equal(twin.forecast(data), model.forecast(data), check_exact=True)
            assert twin.parts_ == model.parts_


@pytest.mark.parametrize("suffix", [".onnx", ".pt", ".pt2"])
@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.filterwarnings("ignore:.*torch.jit.load")
def test_an_exported_file_has_the_scaling_inside(trained, tmp_path, suffix, preset):
    series = coupled()
    model = trained[0] if preset == "default" else quick(1, 4, preset="paper").fit(series[:80])
    path, x = tmp_path / f"model{suffix}", windows(series[-10:], 4).copy()
    sn.export(model, path)
    if suffix == ".onnx":
        found = onnxruntime.InferenceSession(path).run(None, {"x": x})[0]
    else:
        module = torch.jit.load(path) if suffix == ".pt" else torch.export.load(path).module()
        found = module(torch.from_numpy(x)).detach()
    np.testing.assert_allclose(found, model.predict(x), rtol=0, atol=1e-5)


def test_a_seed_fixes_the_result_and_no_global_generator_is_used():
    state = torch.get_rng_state()
    first, second = (quick(preset="paper", random_state=3).fit(weekly(60)).forecast(weekly()) for _ in range(2))
    quick(random_state=None).fit(weekly(60))
    pd.testing.assert_frame_equal(first, second, check_exact=True)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("window", [20, None])
def test_the_length_that_the_message_asks_for_is_enough(window):
    model = quick([1, 6], window, max_epochs=0)
    for run in (model.fit, model.backtest):
        with pytest.raises(sn.InputError, match="12 rows are too short") as error:
            run(weekly(12))
        least = int(str(error.value).split("need ")[1].split(";")[0])
        run(weekly(least))
        with pytest.raises(sn.InputError, match="too short"):
            run(weekly(least - 1))


@pytest.mark.parametrize(
    "options",
    [
        {"horizon": 0},
        {"horizon": [1, 1]},
        {"horizon": 1.5},
        {"window": 0},
        {"preset": "best"},
        {"architecture": None, "preset": "paper"},
        {"validation_fraction": 1},
        {"season": 1},
        {"clique_size": 0},
        {"clique_size": 2, "complex": sn.Complex([(0, 1)])},
        {"max_dim": 0},
    ],
)
def test_a_bad_parameter_is_named(options):
    with pytest.raises(sn.InputError, match=next(iter(options))):
        sn.HNNForecaster(**options).fit(weekly())


def test_bad_calls_are_named(trained):
    model, late = trained[0], weekly()
    late.iloc[:250, 2] = np.nan
    with pytest.raises(sn.InputError, match="no value of 'c'"):
        quick().fit(late)
    with pytest.raises(sn.LimitError, match="max_outputs"):
        quick(range(1, 10**9)).fit(weekly())
    with pytest.raises(sn.InputError, match="not fitted"):
        quick().forecast(weekly())
    with pytest.raises(sn.InputError, match=r"shape \(count, 4, 6\)"):
        model.predict(np.zeros((2, 6, 4)))
    with pytest.raises(sn.InputError, match="in window 0, series '0'"):
        model.predict(np.full((1, 4, 6), np.nan))
    with pytest.raises(sn.InputError, match="reads 4 rows"):
        model.forecast(np.zeros((3, 6)))


def test_the_baselines_on_exchange_rate_are_the_known_ones(shared):
    rates = read_table(shared / "series" / "exchange_rate.txt.gz")
    result = sn.HNNForecaster([3, 6, 12, 24], 24, max_epochs=0).backtest(rates)
    last = result.scores.query("forecast == 'last value'")
    assert last["rse"].round(4).tolist() == [0.0171, 0.0238, 0.0329, 0.0434]
    assert last["corr"].round(4).tolist() == [0.9761, 0.9679, 0.9526, 0.9331]
    assert (scores(result).loc["model"] <= 1.01 * scores(result).loc["last value"]).all()


def test_an_unfitted_forecaster_and_a_bad_seed_are_refused_as_by_the_other_estimators():
    model = sn.HNNForecaster()
    assert not any(hasattr(model, name) for name in ("window_", "season_", "parts_", "effects_"))
    with pytest.raises(NotFittedError):
        model.forecast(weekly())
    for seed in (-1, "seven"):
        with pytest.raises(sn.InputError, match=r"[Ss]eed"):
            sn.HNNForecaster(random_state=seed).fit(weekly())


def test_the_fitted_complex_is_the_one_drawn():
    model = sn.HNNForecaster(1, 4, max_epochs=1, hidden=8, complex=sn.Complex([[0, 1]]))
    with pytest.raises(sn.InputError, match="until it is fitted"):
        sn.plot(model, view="graph")
