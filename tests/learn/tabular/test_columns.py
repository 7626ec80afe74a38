import datetime

import numpy as np
import pandas as pd
import pytest

import simplexnet as sn
from simplexnet.learn.tabular.columns import Column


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
