"""From a raw table to numbers: categories become codes, dates seconds, and gaps NaN."""

import numbers
import unicodedata
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.errors import InputError

MAX_CATEGORIES = 1000
FEW_VALUES = 12  # So few distinct numbers lose nothing as categories, as in "2", "4", "more".
LIKE_A_NUMBER = r"[-+$€£\s]*[.,]?\d[\d.,'\s]*(?:[eE][-+]?\d+)?[%$€£\s]*"

# New rows are refused if what they lack has less than this chance, at the training rows' rate or at least LEAST_RATE.
# So a row or two may always have a gap or a new label.
UNLIKELY, LEAST_RATE = 0.002, 0.1


class Column(NamedTuple):
    """How one column is read. The shares are 1 where they are not known, so that nothing is unlikely."""

    name: str
    kind: str  # "number", "time" (in seconds, since 1970 UTC for a date) or "category"
    categories: list[str]  # in the order of their codes
    blank_share: float = 1.0  # of the training rows
    unseen_share: float = 1.0  # of the training labels: those too rare to have a code

    @classmethod
    def of(cls, name: str, values: pd.Series) -> "Column":
        """Decide from the training rows."""
        if values.dtype.kind in "mM" or pd.api.types.infer_dtype(values) in ("date", "datetime", "period"):
            return cls(name, "time", [], float(values.isna().mean()))
        if values.dtype.kind in "fiubc":
            return cls(name, "number", [], float(values.isna().mean()))
        labels = _labels(values).dropna()
        blank_share = 1 - len(labels) / len(values)
        if not isinstance(values.dtype, pd.CategoricalDtype) and not labels.str.fullmatch(r"0\d+").any():
            if not len(stray := _parse(values)[1]):
                return cls(name, "number", [], blank_share)
            numeric = labels[labels.str.fullmatch(LIKE_A_NUMBER)]
            if len(numeric) > len(labels) / 2 and numeric.nunique() > FEW_VALUES:
                raise InputError(
                    f"column {name!r} looks numeric, but holds {stray.iloc[0]!r}: correct that, "
                    'or mark the column as categories with astype("category")'
                )
        # Nothing general can be learned from a label that occurs once, such as a row's identifier.
        counts = labels.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        kept = counts[counts > 1].iloc[:MAX_CATEGORIES]
        return cls(name, "category", kept.index.tolist(), blank_share, 1 - float(kept.sum()) / max(len(labels), 1))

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

    def unseen(self, values: pd.Series, encoded: Floats) -> pd.Series:
        """The labels among `values` that have no code. A column without categories reads none of its labels."""
        labels = _labels(values[np.isnan(encoded) & bool(self.categories)]).dropna()
        return labels[labels != "NA"]  # Unless training had it as a label, it is a gap.

    def check(self, values: pd.Series, encoded: Floats) -> None:
        """Refuse new `values` that tell the model much less than those that it was fitted on."""
        unseen, known = self.unseen(values, encoded), np.count_nonzero(~np.isnan(encoded))
        given = known + len(unseen)
        is_read = bool(self.categories) or self.kind != "category"
        if is_read and not given and max(self.blank_share, LEAST_RATE) ** len(values) < UNLIKELY:
            raise InputError(f"column {self.name!r} is blank in every row; fill it in, or fit a model without it")
        are_few_known = known < (1 - self.unseen_share) * given / 2
        if are_few_known and bdtrc(len(unseen) - 1, given, max(self.unseen_share, LEAST_RATE)) < UNLIKELY:
            raise InputError(
                f"column {self.name!r} has {len(unseen):,} labels that the model has not seen, such as "
                f"{unseen.iloc[0]!r}, and {known:,} that it has, such as {self.categories[0]!r}"
            )

    def _codes(self, labels: pd.Series) -> Floats:
        """An unknown label may be a known one in another spelling, if only one fits: 7 for 007, or york for York."""
        known = pd.Series(self.categories, dtype=object)
        codes = pd.Index(known).get_indexer(labels).astype(np.float64)
        codes[codes < 0] = np.nan
        for spelling in (lambda texts: pd.Series(_parse(texts)[0]), _folded):
            distinct, unknown = spelling(known).dropna().drop_duplicates(keep=False), np.isnan(codes)
            codes[unknown] = pd.Series(distinct.index, distinct.to_numpy()).reindex(spelling(labels[unknown]))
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
    """(rows, n) the table as numbers, if it is like the training rows. Its columns are taken by position."""
    x = np.empty(table.shape)
    for j, (column, (_, values)) in enumerate(zip(columns, table.items(), strict=True)):
        x[:, j] = encoded = column.encode(values)
        if np.isnan(encoded).any():
            column.check(values, encoded)
    return x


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


def _folded(labels: pd.Series) -> pd.Series:
    """Labels without letter case, repeated blanks, and the different ways to encode one character."""
    return labels.map(lambda text: " ".join(unicodedata.normalize("NFKC", text).casefold().split()), "ignore")


def _label(value: Any) -> str | None:
    """3.0 is the label 3, since one missing value turns a column of integers into floats."""
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral) and float(value).is_integer():
        return str(int(float(value)))
    text = str(value).strip()
    return None if text in ("", "nan") else text  # NumPy spells NaN so in an array of text.
