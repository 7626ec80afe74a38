import numpy as np
import pandas as pd
import pytest

from simplexnet._base.row_labels import is_id, is_time

RNG = np.random.default_rng(0)
SCATTERED, FRACTIONS = RNG.choice(10**6, 50, replace=False), RNG.random(50)


@pytest.mark.parametrize(
    ("name", "values", "kinds"),
    [
        ("customer_id", SCATTERED, "id"),
        ("OrderNo", SCATTERED, "id"),
        ("Node Number", SCATTERED, "id"),
        ("anything", np.delete(np.arange(1001, 1060), [3, 17, 18]), "id"),
        ("anything", RNG.permutation(50), "id"),
        ("anything", [f"c{i}" for i in range(50)], "id"),
        ("year", np.arange(1970, 2020), "id time"),
        ("date", SCATTERED % 9 + 45000, "time"),
        ("t", np.arange(50) / 10, "time"),
        ("time_s", FRACTIONS.cumsum(), "time"),
        ("store_id", SCATTERED % 5, ""),
        ("income", SCATTERED, ""),
        ("income", np.sort(SCATTERED), ""),
        ("paid", SCATTERED, ""),
        ("rank", RNG.permutation(50), ""),
        ("index", FRACTIONS, ""),
        ("t", FRACTIONS, ""),
        ("total_time", FRACTIONS.cumsum(), ""),
        ("month", np.arange(50) % 12 + 1, ""),
    ],
)
def test_both_the_name_and_the_values_count(name, values, kinds):
    column = pd.Series(values, name=name)
    assert (is_id(column), is_time(column)) == ("id" in kinds, "time" in kinds)
