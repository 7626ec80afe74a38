"""Choosing the columns of a table, and their TMFG."""

import difflib
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

from simplexnet._base.checks import Floats
from simplexnet._base.errors import InputError
from simplexnet.filtering.dependence import dependence
from simplexnet.filtering.tmfg import tmfg
from simplexnet.topology.complex import Complex


def find_columns(table: pd.DataFrame, names: Iterable[str]) -> list[Any]:
    """The labels of the named columns. Letter case and surrounding spaces count only to break a tie."""
    found = []
    for name in names:
        alike = [label for label in table.columns if str(label).strip().casefold() == name.strip().casefold()]
        if name not in alike and len(alike) != 1:
            labels = list(map(str, table.columns))
            near = difflib.get_close_matches(name, labels, n=8, cutoff=0)
            raise InputError(f"the table has no column {name!r}; the nearest are {', '.join(map(repr, near))}")
        found.append(name if name in alike else alike[0])
    return found


def variables(table: pd.DataFrame, ignore: Collection[str] = (), use: Collection[str] = ()) -> pd.DataFrame:
    """The table without the columns to `ignore`, and without those that only label its rows.

    Those are dates, and a first column that counts the rows from 0 or 1, unless they are named in `use`.
    """
    labels = [name for name, values in table.items() if values.dtype.kind == "M"]
    first = table.iloc[:, 0]
    if first.dtype.kind in "iuf" and len(first) > 3 and first.iloc[0] in (0, 1) and (np.diff(first) == 1).all():
        labels.append(first.name)
    kept = table.drop(columns=list({*labels, *find_columns(table, ignore)} - {*find_columns(table, use)}))
    if not kept.shape[1]:
        raise InputError("no column is left; name one to use, even if it looks like a label of the rows")
    return kept


def filter_table(
    table: pd.DataFrame, method: str, ignore: Collection[str] = (), use: Collection[str] = ()
) -> tuple[Complex, Floats]:
    """The TMFG of a table's numeric variables, and the weight of each of its edges."""
    numeric = variables(table, ignore, use).select_dtypes(["number", "bool"])
    if not numeric.shape[1]:
        raise InputError("the table has no column of numbers")
    weights = dependence(numeric, method)
    K = tmfg(weights)
    return K, weights.to_numpy()[tuple(K.simplices(1).T)]
