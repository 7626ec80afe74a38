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
    "business month ends": pd.date_range("2013-04-30", periods=60, freq="BME"),
    "business month starts": pd.date_range("2013-04-01", periods=60, freq="BMS"),
    "business quarter ends": pd.date_range("2003-03-31", periods=60, freq="BQE"),
    "business year ends": pd.date_range("1960-01-01", periods=60, freq="BYE"),
    "third Fridays": pd.date_range("2020-01-01 16:00", periods=60, freq="WOM-3FRI", tz="America/New_York"),
    "four weeks": pd.date_range("2020-01-03", periods=60, freq="28D"),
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


def test_a_holiday_at_a_month_end_does_not_shift_the_next_ones():
    dates = pd.date_range("2015-01-30", "2018-02-28", freq="BME").append(pd.DatetimeIndex(["2018-03-29"]))
    assert as_series(frame(dates)).labels_ahead([1, 3]).tolist() == list(pd.to_datetime(["2018-04-30", "2018-06-29"]))


DAYS, VALUES = pd.date_range("2023-12-10", periods=40), np.random.default_rng(0).random(40)
MONTHS = pd.date_range("2020-01-01", periods=40, freq="MS")
TIMES = {
    "year index": (None, np.arange(1980, 2020)),
    "durations": (None, pd.to_timedelta(np.arange(40), "h")),
    "ISO text": (None, DAYS.strftime("%Y-%m-%d")),
    "periods": ("p", MONTHS.to_period()),
    "Jahr": ("Jahr", np.arange(1980, 2020)),
    "years in any language": ("vuosi", np.arange(1980, 2020)),
    "compact dates": ("Datum", DAYS.strftime("%Y%m%d").astype(int)),
    "compact months": ("yyyymm", MONTHS.strftime("%Y%m").astype(int)),
    "days of a spreadsheet": ("Date", np.arange(45300, 45340)),
    "uneven Unix time": ("unix_time", 1_700_000_000 + (100 * VALUES + 1).astype(int).cumsum()),
    "seconds": ("Time (s)", np.arange(40) / 50),
    "id": ("sample_id", np.arange(40) + 17),
}


@pytest.mark.parametrize(("name", "times"), TIMES.values(), ids=TIMES)
@pytest.mark.parametrize(
    "order", [np.arange(40)[::-1], np.random.default_rng(0).permutation(40)], ids=["back", "mixed"]
)
def test_time_runs_forward(name, times, order):
    table = pd.DataFrame({"a": VALUES, name: times}) if name else pd.DataFrame({"a": VALUES}, times)
    series = as_series(table.iloc[order].reset_index(drop=True) if name else table.iloc[order])
    np.testing.assert_array_equal(series.values, VALUES[:, None])
    assert series.labels_ahead([1])[0] > series.index.max()


def test_a_year_and_a_month_make_a_date():
    table = pd.DataFrame({"Year": MONTHS.year, "Month": MONTHS.month, "a": VALUES})[::-1]
    for series in (as_series(table), as_series(table.set_index(["Year", "Month"]))):
        assert series.names == ["a"] and series.index.equals(MONTHS)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame({"a": VALUES}, DAYS.strftime("%m/%d/%Y")), "'12/10/2023' is not a time"),
        (pd.DataFrame({"a": VALUES})[::-1], "out of order"),
        (pd.DataFrame({"kausi": np.arange(40, 0, -1), "a": VALUES}), "'kausi' counts down"),
        (pd.DataFrame({"year": MONTHS.year, "a": VALUES}), "more than one row is dated 2020"),
    ],
)
def test_an_order_that_cannot_be_told_is_refused(table, message):
    with pytest.raises(InputError, match=message):
        as_series(table)
