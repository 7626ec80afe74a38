"""From a raw table to numbers: categories become codes, dates seconds, and gaps NaN."""

import numbers
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.errors import InputError

MAX_CATEGORIES = 1000
FEW_VALUES = 12  # So few distinct numbers lose nothing as categories, as in "2", "4", "more".
LIKE_A_NUMBER = r"[-+$€£\s]*[.,]?\d[\d.,'\s]*(?:[eE][-+]?\d+)?[%$€£\s]*"


class Column(NamedTuple):
    """How one column is read."""

    name: str
    kind: str  # "number", "time" (in seconds, since 1970 UTC for a date) or "category"
    categories: list[str]  # in the order of their codes

    @classmethod
    def of(cls, name: str, values: pd.Series) -> "Column":
        """Decide from the training rows."""
        if values.dtype.kind in "mM" or pd.api.types.infer_dtype(values) in ("date", "datetime", "period"):
            return cls(name, "time", [])
        if not isinstance(values.dtype, pd.CategoricalDtype):
            if values.dtype.kind in "fiubc" or not len(stray := _parse(values)[1]):
                return cls(name, "number", [])
            labels = _labels(values).dropna()
            numeric = labels[labels.str.fullmatch(LIKE_A_NUMBER)]
            if len(numeric) > len(labels) / 2 and numeric.nunique() > FEW_VALUES:
                raise InputError(
                    f"column {name!r} looks numeric, but holds {stray.iloc[0]!r}: correct that, "
                    'or mark the column as categories with astype("category")'
                )
        # Nothing general can be learned from a label that occurs once, such as a row's identifier.
        counts = _labels(values).value_counts().sort_index().sort_values(ascending=False, kind="stable")
        return cls(name, "category", counts.index[counts > 1][:MAX_CATEGORIES].tolist())

    def encode(self, values: pd.Series) -> Floats:
        """(rows,) numbers, with NaN for what is missing and for an unknown category."""
        if self.kind == "category":
            return self._codes(_labels(values))
        if self.kind == "time":
            return self._seconds(values)
        if values.dtype.kind in "mMc":
            raise InputError(f"column {self.name!r} must hold real numbers, not {values.dtype}")
        parsed, stray = _parse(values)
        if len(stray):
            raise InputError(f"column {self.name!r} must hold numbers, but holds {stray.iloc[0]!r}")
        if np.isinf(parsed).any():
            raise InputError(f"column {self.name!r} holds infinity; write NaN for a missing value")
        return parsed

    def _codes(self, labels: pd.Series) -> Floats:
        """A label that is unknown as text may be a known number in another spelling: 7, 7.0 or 007."""
        known = pd.Series(self.categories, dtype=object)
        codes = pd.Index(known).get_indexer(labels).astype(np.float64)
        by_value = pd.Series(_parse(known)[0]).dropna().drop_duplicates(keep=False)
        unknown = codes < 0
        codes[unknown] = pd.Series(by_value.index, by_value.to_numpy()).reindex(_parse(labels[unknown])[0])
        return codes

    def _seconds(self, values: pd.Series) -> Floats:
        if isinstance(values.dtype, pd.PeriodDtype):
            values = values.dt.to_timestamp()
        if values.isna().all():
            return np.full(len(values), np.nan)
        if values.dtype.kind != "m":
            if pd.api.types.infer_dtype(values) not in ("date", "datetime", "datetime64"):
                raise InputError(f"column {self.name!r} must hold dates or durations, not {values.dtype}")
            values = pd.to_datetime(values, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
        return values.dt.total_seconds().to_numpy(dtype=np.float64, na_value=np.nan)


def describe(table: pd.DataFrame) -> list[Column]:
    """How to read each column of the training rows."""
    return [Column.of(str(name), values) for name, values in table.items()]


def encode(table: pd.DataFrame, columns: list[Column]) -> Floats:
    """(rows, n) the table as numbers. Its columns are taken by position."""
    pairs = zip(columns, table.items(), strict=True)
    return np.column_stack([column.encode(values) for column, (_, values) in pairs])


def levels(columns: list[Column]) -> Ints:
    """(n,) the number of categories in each column."""
    return np.array([len(column.categories) for column in columns])


def _parse(values: pd.Series) -> tuple[Floats, pd.Series]:
    """The values as floats, and those that are neither a number nor blank."""
    if values.dtype.kind in "fiub":
        return values.to_numpy(dtype=np.float64, na_value=np.nan), values.iloc[:0]
    parsed = pd.to_numeric(values.astype(object), errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)
    unread = values[np.isnan(parsed)]
    return parsed, unread[_labels(unread).notna().to_numpy()]


def _labels(values: pd.Series) -> pd.Series:
    """The values as text, or None where blank."""
    present = values.notna().to_numpy()
    labels = np.full(len(values), None)
    labels[present] = [_label(value) for value in values[present].tolist()]
    return pd.Series(labels, dtype=object)


def _label(value: Any) -> str | None:
    """3.0 is the label 3, since one missing value turns a column of integers into floats."""
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral) and float(value).is_integer():
        return str(int(float(value)))
    text = str(value).strip()
    return None if text in ("", "nan") else text  # NumPy spells NaN so in an array of text.
