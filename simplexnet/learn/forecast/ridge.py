"""One ridge regression for all series, on a window less its mean; and the choice of that window.

Windows overlap, so their normal equations are sums of products of one series with itself at a lag. That makes a window
of a thousand rows affordable on every row of every series. Series here are standardised float64 (T, n), with no gaps.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from scipy.fft import next_fast_len
from torch import Tensor, nn

from simplexnet.learn.forecast.examples import window_starts

MAX_LAGS = 1024
PENALTIES = [10 ** (power / 2) for power in range(-16, 5)]  # times the features' mean variance
SEASONS = (5, 7, 10, 14, 21, 30, 45, 70, 105, 160, 240, 365)  # in the windows that are tried; or tens of rows
LONG = 100  # rows; one or two seasons of this length are a window too, since few cycles are there to learn from
LEAST_GAIN = 0.005  # for which a longer window is taken
SLACK = 0.005  # of the validation loss, which is given up for a stronger penalty, since later rows differ more


class Equations(NamedTuple):
    """The normal equations of some regressions."""

    gram: Tensor  # (groups, features, features)
    moments: Tensor  # (groups, features, outputs)


def solve(
    training: Equations, validation: Equations, before: Tensor, prior: Tensor | float = 0.0
) -> tuple[Tensor, Tensor]:
    """Weights shrunk towards `prior`, by the strongest penalty whose loss is within SLACK of the least.

    `before` is the validation rows' (horizons,) summed squared error with no weights. Returns the weights and that
    error with them.
    """
    horizons = len(before)
    variances, axes = torch.linalg.eigh(training.gram)
    variances, moments = variances.clamp(min=0)[..., None], axes.mT @ training.moments
    scale, pull = variances.mean(dim=1, keepdim=True) + 1e-12, axes.mT @ prior if torch.is_tensor(prior) else prior

    def weights(penalties: Tensor | float) -> Tensor:
        return axes @ ((moments + penalties * scale * pull) / (variances + penalties * scale))

    def change(weight: Tensor) -> Tensor:
        return (weight * (validation.gram @ weight - 2 * validation.moments)).reshape(-1, horizons).sum(dim=0)

    changes = torch.stack([change(weights(penalty)) for penalty in PENALTIES])
    least = changes.amin(dim=0)
    is_near = changes <= least + SLACK * (before + least).clamp(min=0)
    strongest = (is_near * torch.tensor(PENALTIES, dtype=torch.float64)[:, None]).amax(dim=0)
    chosen = weights(strongest.repeat(moments.shape[2] // horizons))
    return chosen, before + change(chosen)


def autoregression(z: Tensor, lags: int, horizons: Sequence[int], rows: range) -> Equations:
    """From a centred window to the changes after its last row, over the windows whose targets all lie in `rows`."""
    first, stop = window_starts(lags, horizons, rows)
    products = _lagged_products(z[first : rows.stop].diff(dim=0), stop - first, lags - 1, lags - 1 + max(horizons))

    def centred(by_steps: Tensor) -> Tensor:
        """The first axis, from the steps within a window to its rows less their mean."""
        by_rows = torch.cat([by_steps.new_zeros(1, by_steps.shape[1]), by_steps.cumsum(dim=0)])
        return by_rows - by_rows.mean(dim=0)

    past, future = centred(products).tensor_split([lags - 1], dim=1)
    return Equations(centred(past.T)[None], future.cumsum(dim=1)[None, :, torch.tensor(horizons) - 1])


def _lagged_products(x: Tensor, count: int, height: int, width: int) -> Tensor:
    """(height, width) the sums of `x[t + i] @ x[t + j]` over t below `count`."""
    size = next_fast_len(len(x), real=True)
    spectrum = sum(
        (torch.fft.rfft(part[:, :count], size).conj() * torch.fft.rfft(part, size)).sum(dim=0) for part in x.T.split(64)
    )
    top, products = torch.fft.irfft(spectrum, size)[:width], x.new_empty(height, width)
    products[:1], products[:, 0] = top, top[:height]
    # One place down a diagonal, the sum gains a term at its end and loses one at its start.
    gained = x[count : count + height] @ x[count : count + width - 1].T - x[:height] @ x[: width - 1].T
    for i in range(1, height):
        products[i, 1:] = products[i - 1, :-1] + gained[i - 1]
    return products


def _fit(z: Tensor, end: int, lags: int, horizons: Sequence[int], naive: Tensor) -> tuple[Tensor, float]:
    """The (lags, horizons) weights that forecast from a plain window, and the mean log of their loss over `naive`."""
    training, validation = (autoregression(z, lags, horizons, rows) for rows in (range(end), range(end, len(z))))
    last = torch.zeros(1, lags, 1, dtype=torch.float64)
    last[0, -1] = 1
    weights, loss = solve(training, validation, naive, -last)  # The most shrinkage gives the window's mean.
    return (weights - weights.mean(dim=1, keepdim=True) + last)[0], float((loss / naive).clamp(min=1e-9).log().mean())


def _near_best(z: Tensor, end: int, horizons: Sequence[int], windows: list[int]) -> dict[int, tuple[Tensor, float]]:
    """`_fit` on the rows before `end`, for the windows that do about as well on the rest as the best one does."""
    first, stop = end - min(horizons), len(z) - max(horizons)
    naive = torch.stack([(z[first + h : stop + h] - z[first:stop]).square().sum() for h in horizons]) + 1e-12
    fits = {window: _fit(z, end, window, horizons, naive) for window in windows}
    best = min(windows, key=lambda window: fits[window][1])
    # Chance moves a loss by more where there are few series, or few horizons fit into the validation rows.
    luck = 0.02 + 0.3 * (max(horizons) / (len(z) - end) / z.shape[1] ** 0.5) ** 0.5
    # A far shorter window misses what the best one sees, even if that mattered little in the validation rows.
    return {window: fit for window, fit in fits.items() if fit[1] <= fits[best][1] + luck and 3 * window >= best}


def _ladder(season: int | None, shortest: int, longest: int) -> list[int]:
    return [shortest, *(rows for count in SEASONS if shortest < (rows := count * (season or 10)) <= longest)]


def choose_window(z: Tensor, end: int, horizons: Sequence[int], usual: int, season: int | None) -> int:
    """The longest window on which the ridge is near its best.

    It is `usual` if the last value does as well, or if there is no season and the ridge does as well on `usual` rows.
    """
    windows = _ladder(season, usual, min(MAX_LAGS, (end - max(horizons)) // 2))
    losses = {window: loss for window, (_, loss) in _near_best(z, end, horizons, windows).items()}
    to_beat = 0 if season else min(losses.get(usual, 0), 0)
    return max(losses) if min(losses.values()) < to_beat - LEAST_GAIN else usual


def fit_ridge(z: Tensor, end: int, horizons: Sequence[int], usual: int, lags: int, season: int | None) -> Tensor:
    """(lags, horizons) the mean of the ridges that are near the best, on windows up to `lags`.

    Which of them validates best is partly luck, and their mean is steadier than that one.
    """
    few_seasons = [rows for count in (1, 2) if LONG <= (rows := count * (season or 0)) < lags]
    fits = _near_best(z, end, horizons, sorted({*few_seasons, *_ladder(season, min(usual, lags), lags), lags}))
    padded = [nn.functional.pad(weights, (0, 0, lags - window, 0)) for window, (weights, _) in fits.items()]
    return torch.stack(padded).mean(dim=0)
