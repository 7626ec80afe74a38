import datetime

import numpy as np
import pandas as pd
import pytest

import simplexnet as sn
from simplexnet.learn.columns import Column, encode


def read(training, later=None):
    column = Column.of("x", pd.Series(training))
    return column.kind, column.encode(pd.Series(training if later is None else later))


@pytest.mark.parametrize(
    "values",
    [
        [1.0, None, 0.0],
        pd.array([1, None, 0], "Int64"),
        pd.array([True, None, False], "boolean"),
        [True, None, False],
        ["1", " ", "0.0"],
        np.array([1, np.nan, "0"]),
    ],
)
def test_numbers_in_any_dtype(values):
    np.testing.assert_equal(read(values), ("number", [1, np.nan, 0]))


@pytest.mark.parametrize(
    "values",
    [
        pd.to_datetime(["1970-01-02", None]),
        pd.to_datetime(["1970-01-02 01:00+01:00", None]),
        [datetime.date(1970, 1, 2), None],
        pd.PeriodIndex(["1970-01-02", None], freq="D"),
        pd.to_timedelta(["1D", None]),
    ],
)
def test_times_are_seconds(values):
    np.testing.assert_equal(read(values), ("time", [86400, np.nan]))


def test_categories_go_by_label_most_frequent_first():
    training = pd.Categorical([7, 7, 3, 3, 3, 5])
    np.testing.assert_equal(read(training, [3.0, 7.0, np.nan, 5.0, 9.0]), ("category", [0, 1, *[np.nan] * 3]))
    np.testing.assert_equal(read(list("bbaac"), pd.Categorical(list("ab"), list("ba")))[1], [0, 1])


@pytest.mark.parametrize("values", [[*map(str, range(30)), "l2"], [f"{i},5" for i in range(30)]])
def test_a_numeric_column_never_turns_into_categories(values):
    with pytest.raises(sn.InputError, match="'x' looks numeric"):
        read(values)


@pytest.mark.parametrize(("later", "message"), [(["two"], "holds 'two'"), ([np.inf], "infinity")])
def test_later_rows_must_fit_the_column(later, message):
    with pytest.raises(sn.InputError, match=message):
        read([1, 2], later)


def test_a_numeric_label_may_be_spelled_another_way():
    training = pd.Categorical(["007", "1.1", "1.10"] * 2)
    np.testing.assert_equal(read(training, ["7.0", 7, "1.10", "1.100", "x"])[1], [0, 0, 2, np.nan, np.nan])


def test_codes_with_zeros_in_front_are_categories():
    np.testing.assert_equal(read(["00060", "060"] * 2), ("category", [0, 1, 0, 1]))


def test_letter_case_counts_only_where_training_had_both():
    later = ["NEW  york", "a", "A", "TRUE", True, "ab"]
    np.testing.assert_equal(read(["New York", "a", "A", "True", "Ab", "aB"] * 2, later)[1], [2, 4, 0, 3, 3, np.nan])


@pytest.mark.parametrize(
    ("training", "later", "message"),
    [
        (["a", "b"] * 50, ["c"], None),
        (["a", "b"] * 50, ["c"] * 20 + ["a"] * 30, None),
        (["a", "b"] * 50, ["c"] * 30 + ["a"] * 20, "30 labels that the model has not seen"),
        (["a"] * 20 + [f"rare {i}" for i in range(80)], ["new"] * 85 + ["a"] * 15, None),
        ([f"id {i}" for i in range(100)], ["id 100", None] * 50, None),
        ([1.0, 2.0] * 50, [np.nan], None),
        ([1.0, 2.0] * 50, [np.nan] * 5, "blank in every row"),
        ([1.0] * 5 + [np.nan] * 95, [np.nan] * 20, None),
    ],
)
def test_new_rows_are_refused_only_if_they_are_unlike_the_training_rows(training, later, message):
    columns, table = [Column.of("x", pd.Series(training))], pd.DataFrame({"x": later})
    if message:
        with pytest.raises(sn.InputError, match=f"'x' .*{message}"):
            encode(table, columns)
    else:
        assert np.isnan(encode(table, columns)[:, 0]).tolist() == [value != "a" for value in later]
