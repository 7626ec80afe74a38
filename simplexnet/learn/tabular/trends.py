"""Beyond the training range, a straight trend goes on.

A column's waves are flat out there, and its score is squeezed, so a network by itself levels off. That is right for an
effect that saturates, and for a stray value in a column that does not matter. So only the trends that the fitted model
shows up to the end of a column's range are continued.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from simplexnet._base.checks import Floats, Ints
from simplexnet.learn.tabular.embedding import MAX_SCORE

ROWS = 16  # on which a column's effect is measured
TOGETHER = 24  # columns in one call
LEAST_RISE = 0.1  # of the target's standard deviation, over the half of the range that the trend continues
LEAST_SLOPE = 0.6  # in the outer part of that half, as a share of the whole half's


class Trend(NamedTuple):
    """t straight lines, each from one end of one column's range."""

    columns: Ints  # (t,)
    ends: Floats  # (t,)
    halves: Floats  # (t,) from the median to that end, with its sign
    rises: Floats  # (t, outputs) over that distance, in standard scores of the targets


def find_trend(function: Callable[[Floats], Floats], x: Floats, columns: Ints, rng: np.random.Generator) -> Trend:
    """The trends in `columns` of a `function` from the training rows `x` to standard scores."""
    known = x[:, columns]
    low, high = np.nanmin(known, axis=0), np.nanmax(known, axis=0)
    middle = np.nanmedian(known, axis=0)
    middle = np.where((middle == low) | (middle == high), np.nanmean(known, axis=0), middle)
    places = np.stack([low, (low + middle) / 2, middle, (middle + high) / 2, high], axis=1)
    sample = x[rng.permutation(len(x))[:ROWS]]

    def along(some: Ints) -> Floats:
        rows = np.tile(sample, (len(some), places.shape[1], 1, 1))
        rows[np.arange(len(some)), :, :, columns[some]] = places[some, :, None]
        return function(rows.reshape(-1, x.shape[1])).reshape(*rows.shape[:3], -1)

    groups = np.array_split(np.arange(len(columns)), -(-len(columns) // TOGETHER))
    values = np.concatenate(list(map(along, groups)))  # (columns, 5, rows, outputs)
    whole, outer = values[:, [0, 4]] - values[:, [2]], (values[:, [0, 4]] - values[:, [1, 3]]).mean(axis=2)
    rises = whole.mean(axis=2)
    is_clear = np.abs(rises) > np.maximum(whole.std(axis=2), LEAST_RISE)  # and so much the same in every row
    is_steady = is_clear & (2 * outer * rises > LEAST_SLOPE * rises**2)
    column, side = np.nonzero(is_steady.any(axis=2))
    ends = places[column, 4 * side]
    return Trend(columns[column], ends, ends - middle[column], (rises * is_steady)[column, side])


class Continuation(nn.Module):
    """Splits (batch, n) raw numbers into the same held at the ends of their trends, and what the trends add beyond."""

    columns: Tensor
    ends: Tensor
    halves: Tensor
    rises: Tensor
    bounds: Tensor

    def __init__(self, trend: Trend, n: int) -> None:
        super().__init__()
        bounds = np.tile([[-np.inf], [np.inf]], n)
        bounds[(trend.halves > 0).astype(int), trend.columns] = trend.ends
        for name, value in (trend._asdict() | {"bounds": bounds}).items():
            self.register_buffer(name, torch.tensor(value))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        low, high = self.bounds.unbind()
        beyond = (x.index_select(1, self.columns) - self.ends) / self.halves
        beyond = torch.where(beyond > 0, beyond, torch.zeros_like(beyond)).clamp(max=MAX_SCORE)  # NaN adds nothing.
        return torch.where(x < low, low, torch.where(x > high, high, x)), beyond @ self.rises
