import numpy as np
import pandas as pd
import pytest

import simplexnet as sn
from simplexnet.io.tables.tables import read_table

PATTERN = np.array([[10, 1], [20, 3], [30, 2], [25, 8], [15, 5], [5, 4], [0, 9]])


@pytest.fixture
def sales(tmp_path):
    values = PATTERN[np.arange(140) % 7] + 0.1 * np.random.default_rng(0).normal(size=(140, 2))
    table = pd.DataFrame(values, pd.date_range("2024-01-01", periods=140, name="Tag"), ["Brot", "=Milch"])
    table = table.drop(table.index[30]).assign(Laden="Nord")[::-1]
    table.to_csv(tmp_path / "sales.csv", sep=";", decimal=",", date_format="%d.%m.%Y")
    return tmp_path / "sales.csv"


def test_a_table_is_backtested_continued_drawn_and_saved(cli, sales, tmp_path):
    output, picture, model = (tmp_path / name for name in ("next.csv", "next.png", "model.npz"))
    files = "-o", output, "--plot", picture, "--save", model
    run = cli("forecast", sales, "--horizon", 3, "--ignore", "laden", "--epochs", 1, *files, "--json")
    facts = run.json
    assert "epoch 1 of 1" in run.err
    assert (facts["rows"], facts["season"], len(facts["notes"])) == (140, 7, 3)
    rse = {row["forecast"]: row["rse"] for row in facts["backtest"] if row["horizon"] == 3}
    assert rse["model"] <= rse["seasonal"] < 0.1 < rse["last value"]
    future = read_table(output).set_index("Tag")
    assert future.index.equals(pd.date_range("2024-05-20", periods=3))
    assert list(future) == ["Brot", "=Milch"]
    np.testing.assert_allclose(future, PATTERN[:3], rtol=0, atol=0.5)
    assert facts["forecast"][0]["2024-05-20"] == future.iloc[0, 0]
    assert picture.read_bytes().startswith(b"\x89PNG")
    np.testing.assert_array_equal(sn.load_model(model).forecast(read_table(sales).drop(columns="Laden")), future)


def test_without_a_file_the_forecast_is_printed(cli, sales):
    run = cli("forecast", sales, "--horizon", 7, "--horizon", 2, "--ignore", "Laden", "--epochs", 0)
    assert all(text in run.out for text in ("last value", "seasonal", "2024-05-21", "2024-05-26"))
    assert "2024-05-20" not in run.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "column 'Laden' holds 'Nord'"),
        (["--ignore", "Laden", "--window", 168], "140 rows are too short for a window of 168"),
        (["-o", "next.xlsx"], "cannot write next.xlsx"),
        (["--plot", "next.doc"], "cannot write next.doc"),
    ],
)
def test_problems_are_named_before_any_training(cli, sales, options, message):
    run = cli("forecast", sales, *options)
    assert run.status == 1
    assert message in run.err
    assert "epoch" not in run.err


def test_the_series_is_not_overwritten(cli, sales):
    assert "would overwrite" in cli("forecast", sales, "-o", sales).err


@pytest.mark.parametrize(
    ("name", "times", "following"),
    [
        ("Year", range(1900, 2020), "2020"),
        ("Datum", pd.date_range("2024-01-01", periods=120).strftime("%Y%m%d"), "2024-04-30"),
        ("when", pd.date_range("2024-01-01", periods=120).strftime("%m/%d/%Y"), "2024-04-30"),
        ("unix_time", 1_700_000_000 + 60 * np.arange(120), "1700007200"),
    ],
)
def test_a_file_stored_newest_first_is_continued_forward(cli, tmp_path, name, times, following):
    pd.DataFrame({"sales": 2.5 * np.arange(120), name: times})[::-1].to_csv(tmp_path / "t.csv", index=False)
    facts = cli("forecast", tmp_path / "t.csv", "--epochs", 0, "--json").json
    assert facts["forecast"] == [{"series": "sales", following: pytest.approx(300, abs=0.1)}]


def test_a_covariate_goes_on_below_the_series_and_intervals_are_written(cli, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "t.csv"
    promo = np.r_[rng.random(300) < 0.2, False, True]
    table = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=302), "Promo": np.where(promo, "yes", "no")})
    table["sales"] = pd.Series(50 + 20 * promo + rng.normal(size=302))[:300]
    table.to_csv(path, sep=";", decimal=",", index=False)
    options = path, "--covariate", "promo", "--epochs", 0, "--clique-size", 2
    facts = cli("forecast", *options, "--horizon", 2, "--level", 0.8, "-o", tmp_path / "next.csv", "--json").json
    assert facts["effects"] == [{"covariate": "Promo=yes", "series": "sales", "effect": pytest.approx(20, abs=0.5)}]
    assert facts["intervals"] == {"level": 0.8, "coverage": pytest.approx(0.8, abs=0.12)}
    future = read_table(tmp_path / "next.csv").set_index("day")
    assert list(future) == ["sales", "sales lower", "sales upper"]
    np.testing.assert_allclose(future, np.add.outer([50, 70], [0, -1.28, 1.28]), rtol=0, atol=0.6)
    run = cli("forecast", *options, "--horizon", 3)
    assert run.status == 1 and "the covariates end before 2024-10-29" in run.err
