"""The tables of values that maps keep."""

import math

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Floats, frozen, real_array


def kept_table(value: ArrayLike, name: str, lead: int) -> Floats:
    """A read-only float64 table, with NaN for what is masked or not finite, and its axes after `lead` made one.

    A table may be large, so one that cannot change is not copied.
    """
    array = real_array(value, name)
    if np.ma.is_masked(value):  # as netCDF gives, with a fill value beneath
        array = np.where(np.ma.getmask(value), np.nan, array)
    owner = array if array.base is None else array.base
    settled = isinstance(owner, np.ndarray) and owner.flags.owndata and not owner.flags.writeable
    table = np.array(array, np.float64, order="C", copy=None if settled else True)
    if np.isinf(table).any():
        table = np.where(np.isinf(table), np.nan, table)
    return frozen(table).reshape(*table.shape[:lead], math.prod(table.shape[lead:]))
