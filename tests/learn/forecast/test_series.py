import numpy as np
import pandas as pd
import pytest

from simplexnet import InputError
from simplexnet.learn.forecast.series import as_series, filled, find_season, windows


def frame(index):
    return pd.DataFrame({"a": np.arange(len(index)) ** 2.0}, index)


HOURS = pd.date_range("2024-01-01", periods=24 * 40, freq="h")
CALENDARS = {
    "days": pd.date_range("2024-01-01", periods=60),
    "business days": pd.bdate_range("2024-01-01", periods=60),
    "weeks": pd.date_range("2024-01-07", periods=60, freq="W"),
    "month starts": pd.date_range("2020-01-01", periods=60, freq="MS"),
    "month ends": pd.date_range("2020-02-29", periods=60, freq="ME"),
    "mid-months": pd.date_range("2020-01-01", periods=60, freq="MS") + pd.Timedelta(days=14),
    "quarters": pd.date_range("2000-03-31", periods=60, freq="QE"),
    "years": pd.date_range("1960-01-01", periods=60, freq="YS"),
    "ten minutes": pd.date_range("2024-01-01", periods=600, freq="10min"),
    "milliseconds": pd.date_range("2024-01-01", periods=60, freq="20ms"),
    "office hours": HOURS[(HOURS.day_of_week < 5) & (HOURS.hour >= 9) & (HOURS.hour < 17)],
    "days across summer time": pd.date_range("2024-03-01", periods=60, tz="Europe/Rome"),
    "hours across summer time": pd.date_range("2024-03-28", periods=200, freq="h", tz="Europe/Rome"),
    "numbered years": pd.Index(np.arange(1700, 2000, 5)),
}


@pytest.mark.parametrize("dates", CALENDARS.values(), ids=CALENDARS)
def test_gaps_are_found_and_dates_go_on(dates):
    known = dates[:-12]
    series = as_series(frame(known).drop(known[[20, 31]]))
    assert series.index.equals(known)
    assert np.flatnonzero(np.isnan(series.values)).tolist() == [20, 31]
    assert "2 rows are absent" in series.notes[0]
    assert series.labels_ahead(range(1, 13)).equals(dates[-12:])


def test_a_short_stretch_follows_the_calendar_that_is_given():
    dates = CALENDARS["business days"]
    series = as_series(frame(dates[:10]), as_series(frame(dates)).calendar)
    assert series.notes == []
    assert series.labels_ahead([1])[0] == dates[10]


def test_unsorted_dates_in_a_column():
    table = frame(CALENDARS["days"]).rename_axis("when")
    series = as_series(table.reset_index().sample(frac=1, random_state=0))
    np.testing.assert_array_equal(series.values, table)
    assert series.notes == ["the rows were sorted by date"]
    assert series.labels_ahead([1]).name == "when"


def test_irregular_dates_count_as_steps():
    seconds = np.random.default_rng(0).integers(1, 10**6, 50).cumsum()
    series = as_series(frame(pd.to_datetime(seconds, unit="s")))
    assert len(series) == 50
    assert "not evenly spaced" in series.notes[0]
    assert (series.labels_ahead([1, 2]) > series.index[-1]).all()


def test_a_column_is_time_only_if_it_steps_evenly():
    rng = np.random.default_rng(0)
    assert as_series(pd.DataFrame({"t": np.arange(30) / 10, "a": rng.random(30)})).names == ["a"]
    assert as_series(pd.DataFrame({"t": rng.random(30), "a": rng.random(30)})).names == ["t", "a"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (frame(pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-02"])), "more than one row is dated 2024-01-02"),
        (frame(pd.to_datetime(["2024-01-01", None])), "row 2 .* no date"),
        (pd.DataFrame({"a": [1, 2], "shop": ["x", "y"]}), "column 'shop' holds 'x'"),
        (pd.DataFrame({"a": [1, np.inf]}), "'a' is infinite at 1"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "more than one column"),
        (np.zeros((0, 3)), "nothing to forecast"),
        (np.zeros((2, 2, 2)), "shape"),
    ],
)
def test_bad_series_are_named(data, message):
    with pytest.raises(InputError, match=message):
        as_series(data)


def test_windows_are_views():
    values = np.arange(20.0).reshape(10, 2)
    cut = windows(values, 4)
    assert np.shares_memory(cut, values)
    assert np.shares_memory(as_series(values).values, values)
    np.testing.assert_array_equal(cut, [values[i : i + 4] for i in range(7)])


def test_filling_matches_pandas():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((40, 9)) < 0.5, np.nan, rng.random((40, 9)))
    np.testing.assert_array_equal(filled(values), pd.DataFrame(values).ffill().bfill())


@pytest.mark.parametrize("period", [2, 7, 12, 24, 60])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_the_season_is_found(period, noise):
    rng, t = np.random.default_rng(period), np.arange(1000)[:, None]
    values = np.cos(2 * np.pi * t / period + rng.random(5)) + noise * rng.normal(size=(1000, 5)) + t / 1000
    assert find_season(values, 400) == period
    assert find_season(values - t / 1000, 400) == period


@pytest.mark.parametrize("n", [1, 8])
def test_noise_and_random_walks_have_no_season(n):
    for seed in range(20):
        noise = np.random.default_rng(seed).normal(size=(300, n))
        assert find_season(noise, 400) is None
        assert find_season(noise.cumsum(axis=0), 400) is None
    assert find_season(np.ones((300, n)), 400) is None
