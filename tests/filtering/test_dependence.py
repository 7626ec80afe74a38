import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mutual_info_score

import simplexnet as sn
from simplexnet.filtering.dependence import METHODS


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    values = np.round(rng.normal(size=(200, 5)) @ rng.normal(size=(5, 5)), 1)
    return pd.DataFrame(values, columns=list("abcde"))


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_matches_pandas(table, method):
    pd.testing.assert_frame_equal(sn.dependence(table, method), table.corr(method) ** 2)
    np.testing.assert_allclose(sn.dependence(table.to_numpy(), method), table.corr(method) ** 2)


def test_pairs_use_the_rows_that_both_have(table):
    holed = table.mask(np.random.default_rng(1).random(table.shape) < 0.3)
    np.testing.assert_allclose(sn.dependence(holed.astype("Float64")), holed.corr() ** 2)
    np.testing.assert_allclose(sn.dependence(holed, "spearman"), holed.rank().corr() ** 2)


def test_ignores_scale_and_offset(table):
    moved = table * [1e-200, 1e200, 1, 1, -3] + [0, 0, 1e9, 0, 0]
    np.testing.assert_allclose(sn.dependence(moved), sn.dependence(table), rtol=0, atol=1e-7)


def test_mutual_information_matches_scikit_learn():
    rng = np.random.default_rng(0)
    a = rng.choice(4, 500, p=[0.9, 0.02, 0.03, 0.05])
    b = (a + rng.integers(0, 2, 500)).astype(float)
    b[:50] = np.nan
    found = sn.dependence(np.c_[a, b], "mutual-information")
    assert found[0, 1] == pytest.approx(mutual_info_score(a[50:], b[50:].astype(int)))


def test_mutual_information_sees_what_correlation_cannot():
    x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    table = np.c_[x, np.abs(x), noise]
    assert sn.dependence(table)[0, 1] < 0.01
    found = sn.dependence(table, "mutual-information")
    assert found[0, 1] > 1 and found[0, 2] < 0.06


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("useless", [0.1, np.nan, np.r_[1, 2, np.full(198, np.nan)]])
def test_constant_and_empty_columns_depend_on_nothing(table, method, useless):
    weights = sn.dependence(table.assign(f=useless), method)
    assert not weights["f"].any()
    np.testing.assert_allclose(weights.iloc[:5, :5], sn.dependence(table, method))
    assert sn.tmfg(weights).f_vector[1] == 12


def test_names_a_column_of_text(table):
    with pytest.raises(sn.InputError, match="column 'town'"):
        sn.dependence(table.assign(town="Leeds"))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("present", [5, 20])
def test_a_column_of_few_values_is_no_hub(method, present):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        values = rng.normal(size=(400, 20)) + 0.5 * rng.normal(size=(400, 1))
        values[:, 0] = rng.permutation(np.r_[rng.normal(size=present), np.full(400 - present, np.nan)])
        degrees = np.bincount(sn.tmfg(sn.dependence(values, method)).simplices(1).ravel())
        assert degrees[0] <= np.median(degrees)
