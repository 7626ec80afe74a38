"""Which rows to hold out. Each function marks about `count` of them, and leaves two or more to fit."""

import numpy as np
import pandas as pd

from simplexnet._base.checks import Array
from simplexnet._base.errors import InputError


def at_random(classes: pd.Series, count: int, rng: np.random.Generator) -> Array:
    """The same share of each class, so that a rare one is both fitted and scored. A class of one row is fitted."""
    order, is_held = rng.permutation(len(classes)), np.zeros(len(classes), bool)
    shuffled = classes.iloc[order].groupby(classes.to_numpy()[order])
    rank, size = shuffled.cumcount().to_numpy(), shuffled.transform("size").to_numpy()
    turns = np.where(size > 1, rank / size, 1)  # The first row of every class comes first.
    is_held[order[np.argsort(turns, kind="stable")[:count]]] = True
    return is_held


def latest(times: pd.Series, count: int) -> Array:
    """The last rows. Those of one time stay together."""
    _check_filled(times)
    if times.dtype.kind not in "Mmfiu":
        raise InputError(f"column {times.name!r} holds {times.iloc[0]!r}, and a time must be a date or a number")
    ranks = pd.factorize(times, sort=True)[0]
    return _first_parts(ranks.max() - ranks, count, f"times in column {times.name!r}")


def whole_groups(groups: pd.Series, count: int, rng: np.random.Generator) -> Array:
    """All the rows of some groups, drawn at random."""
    _check_filled(groups)
    codes = pd.factorize(groups)[0]
    return _first_parts(rng.permutation(codes.max() + 1)[codes], count, f"groups in column {groups.name!r}")


def _check_filled(column: pd.Series) -> None:
    if blank := column.isna().sum():
        raise InputError(f"column {column.name!r} splits the rows, but is blank in {blank:,} of them")


def _first_parts(parts: Array, count: int, what: str) -> Array:
    """The rows of parts 0, 1 and so on, as near to `count` as whole parts come."""
    if not count:
        return np.zeros(len(parts), bool)
    totals = np.bincount(parts).cumsum()
    if not (allowed := (totals >= 2) & (totals <= len(parts) - 2)).any():
        raise InputError(f"there are too few {what} to fit on some and score on the others")
    return parts <= np.where(allowed, np.abs(totals - count), np.inf).argmin()
