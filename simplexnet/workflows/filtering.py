"""From a table to the TMFG or MFCF of its variables: what `simplexnet tmfg` does."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simplexnet._base.checks import Floats
from simplexnet._base.errors import InputError
from simplexnet._base.row_labels import is_id, is_time
from simplexnet.filtering.dependence import correlation, dependence
from simplexnet.filtering.mfcf import mfcf
from simplexnet.filtering.tmfg import tmfg
from simplexnet.filtering.weighted import WeightedComplex
from simplexnet.io.tables.tables import Table
from simplexnet.learn.order import in_time_order
from simplexnet.workflows.selection import find_columns, without


class Filtered(NamedTuple):
    """A filtered graph, and what it was made from."""

    complex: WeightedComplex
    correlations: Floats  # one for each edge; of the ranks, unless the method is Pearson's
    rows: int
    notes: list[str]


def filter_table(
    table: Table,
    method: str = "pearson",
    changes: str | None = None,
    ignore: Collection[str] = (),
    use: Collection[str] = (),
    **forest: Any,
) -> Filtered:
    """The TMFG of a table's numeric variables, or of their `changes` in time: "returns" or "differences".

    Times and ids are no variables, unless they are named in `use`. With any option of `mfcf` in `forest`, it is that.
    """
    used = set(find_columns(table, use))
    frame = table.frame(without(table, ignore, used))
    times = [name for name, column in frame.items() if name not in used and is_time(column)]
    numeric = frame.drop(columns=times).select_dtypes(["number", "bool"])
    numeric = numeric[[name for name, column in numeric.items() if name in used or not is_id(column)]]
    if not numeric.shape[1]:
        raise InputError("the table has no column of numbers; --use keeps one that looks like a label of the rows")
    notes = []
    if changes:
        numeric = _changes(frame[[*times, *numeric]], [*numeric], changes)
    elif count := _trending(numeric.iloc[np.argsort(frame[times[0]].array)] if times else numeric):
        notes.append(
            f"{count} of the {numeric.shape[1]} columns drift from row to row, as prices do. Such levels share trends "
            "by accident: compare their returns with --returns, or their changes with --differences"
        )
    weights = dependence(numeric, method)
    K = mfcf(weights, **forest) if forest else tmfg(weights)
    return Filtered(K, correlation(numeric, method != "pearson")[tuple(K.simplices(1).T)], len(frame), notes)


def _changes(frame: pd.DataFrame, names: list[str], kind: str) -> pd.DataFrame:
    """The change of the named columns from each row to the next in time."""
    levels = in_time_order(frame, names)[0][names].astype(np.float64)
    if kind == "returns" and (wrong := (levels <= 0).any()).any():
        raise InputError(f"returns need values above zero, unlike those of {wrong.idxmax()!r}; use --differences")
    return (np.log(levels) if kind == "returns" else levels).diff().iloc[1:]


def _trending(frame: pd.DataFrame) -> int:
    """The number of columns that stay near their value in the row before, if that is most of them; else zero."""
    levels = frame.astype(np.float64)
    # For noise the mean squared change is twice the variance, so this is a correlation of neighbours above 0.8.
    count = int((levels.diff().pow(2).mean() < 0.4 * levels.var()).sum())
    return count if 2 * count >= frame.shape[1] > 1 else 0
