"""What a forecaster learns from, and how a gain is told from luck.

Tensors here are standardised float64: windows are (batch, n, window), and forecasts (batch, n, horizons).
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import stdtrit
from torch import Tensor

BLOCK = 1 << 18  # values in one block of windows
PERIODS = 16  # into which the test for a gain cuts the validation rows
# Many series are random walks or noise, so leaving the last value or the mean takes strong evidence.
# Later steps take less.
FIRST_CONFIDENCE, LATER_CONFIDENCE = 0.99, 0.7


class Examples(NamedTuple):
    """Windows of some series, and the rows that they should predict."""

    inputs: Tensor  # (T, n) with its gaps filled
    targets: Tensor  # (T, n) with NaN in its gaps
    window: int
    horizons: Tensor
    starts: Tensor  # the first row of each window in use
    block: int  # how many windows to take at once
    rows: range  # in which the targets lie

    @classmethod
    def within(
        cls, inputs: Tensor, targets: Tensor, window: int, horizons: Sequence[int], block: int, rows: range
    ) -> Examples:
        """The windows whose targets all lie in `rows`."""
        first, stop = window_starts(window, horizons, rows)
        return cls(inputs, targets, window, torch.tensor(horizons), torch.arange(first, max(first, stop)), block, rows)

    def take(self, which: Tensor | slice) -> tuple[Tensor, Tensor]:
        """Some windows and their targets. Only these are copied out of the series."""
        starts = self.starts[which]
        windows = self.inputs.unfold(0, self.window, 1)[starts].contiguous()
        return windows, self.targets[starts[:, None] + self.window - 1 + self.horizons].mT

    def blocks(self) -> Iterator[tuple[Tensor, Tensor]]:
        """All of them, a few at a time."""
        return (self.take(slice(start, start + self.block)) for start in range(0, len(self.starts), self.block))

    def at_most(self, count: float, generator: torch.Generator) -> Examples:
        """A sample in order of time. It is random because a fixed stride would lock onto a season."""
        chosen = torch.randperm(len(self.starts), generator=generator)[: max(64, int(count))]
        return self._replace(starts=self.starts[chosen.sort().values])

    @torch.no_grad()
    def losses(self, forecast: Callable[[Tensor], Tensor]) -> Tensor:
        """(windows, horizons) mean squared errors."""
        return torch.cat([errors(forecast(z), target).square().mean(dim=1) for z, target in self.blocks()])

    def gains(self, before: Tensor, after: Tensor, least: float = 0.005) -> Tensor:
        """For each horizon, whether the losses fell by the share `least`, and by more than chance.

        Neighbouring windows err alike, so the t-test compares whole periods.
        """
        latest = self._replace(window=1, starts=self.starts + self.window - 1)
        last, mean = (latest.losses(naive).sum(dim=0) for naive in (lambda z: z, lambda z: 0 * z))
        naive = torch.minimum(last, mean)
        confidences = np.where((before.sum(dim=0) < 0.98 * naive).numpy(), LATER_CONFIDENCE, FIRST_CONFIDENCE)
        found = []
        for i, horizon in enumerate(self.horizons.tolist()):
            old, new = before[:, i], after[:, i]
            count = int(np.clip(len(old) // (2 * horizon - 1), 3, PERIODS))
            old, new = (torch.stack([part.sum() for part in loss.tensor_split(count)]) for loss in (old, new))
            shares = (old - new) / (old + new + 1e-12)
            is_steady = shares.mean() > stdtrit(count - 1, confidences[i]) * shares.std() / count**0.5
            found.append(bool(is_steady and new.sum() < (1 - least) * old.sum() - 1e-12))
        return torch.tensor(found)


def window_starts(window: int, horizons: Sequence[int], rows: range) -> tuple[int, int]:
    """From which row, and up to which, a window may start so that its targets all lie in `rows`."""
    return max(0, rows.start + 1 - window - min(horizons)), rows.stop + 1 - window - max(horizons)


def errors(forecast: Tensor, target: Tensor) -> Tensor:
    """What a forecast misses by, with zero where the target is unknown."""
    return torch.where(target.isnan(), 0, target - forecast)
