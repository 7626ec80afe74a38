"""The forecaster's linear path: a naive forecast or the shared ridge, then the regressions that validation supports.

Tensors here are standardised float64: windows are (batch, n, window), and forecasts (batch, n, horizons).
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from simplexnet.learn.forecast.examples import Examples, errors
from simplexnet.learn.forecast.ridge import MAX_LAGS, Equations, fit_ridge, solve
from simplexnet.learn.forecast.series import seasonal_lag, usual_window, wanders

FACTORS = 8
MAX_SCORE = 4  # standard deviations of the training rows
VIEWS = 3  # of a series: itself, its part in the first principal component, and in the first FACTORS
FEW_WINDOWS = 10  # to train on, for each row that a regression reads
MEAN_MARGIN = 8  # Over k windows, a forecast must beat the mean by MEAN_MARGIN / k of its squared error.


def centred(z: Tensor) -> tuple[Tensor, Tensor]:
    """Windows less their means, and those means."""
    level = z.mean(dim=-1, keepdim=True)
    return z - level, level


def faded_level(level: Tensor) -> Tensor:
    """`level`, fading to zero far from the training rows: a series that has moved away does not revert."""
    return level * (MAX_SCORE - level.abs()).clamp(0, 1)


def views(z: Tensor, factors: Tensor) -> Tensor:
    """(batch, n, VIEWS, window) each series beside the movement that it shares with the others."""
    scores = factors.T @ z
    return torch.stack([z, factors[:, :1] * scores[:, :1], factors @ scores], dim=2)


class Ridge(nn.Module):
    """Replaces the naive forecast by that of `fit_ridge`, which reads the whole window."""

    weight: Tensor  # (lags, horizons) summing to one where it is used, and otherwise zero

    def __init__(self, n: int, window: int, horizons: int) -> None:
        super().__init__()
        self.lags = min(window, MAX_LAGS)
        self.register_buffer("weight", torch.zeros(self.lags, horizons, dtype=torch.float64))

    def added(self, forecast: Tensor, z: Tensor, factors: Tensor) -> Tensor:
        """`forecast`, with the ridge's where that is used."""
        return forecast * (1 - self.weight.sum(dim=0)) + z[..., -self.lags :] @ self.weight


class Regression(nn.Module):
    """One regression, on groups of rows (groups, rows, features) with a matrix of weights for each group."""

    weight: Tensor
    least_gain = 0.005

    def __init__(self, groups: int, features: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.zeros(groups, features, outputs, dtype=torch.float64))

    def features(self, z: Tensor, factors: Tensor) -> Tensor:
        """The rows, from windows and the (n, k) principal axes."""
        raise NotImplementedError

    def grouped(self, y: Tensor) -> Tensor:
        """Forecasts laid out like the rows."""
        return y.reshape(1, -1, self.weight.shape[2])

    def added(self, forecast: Tensor, z: Tensor, factors: Tensor) -> Tensor:
        """`forecast` with this regression's correction."""
        return forecast + (self.features(z, factors) @ self.weight).reshape(forecast.shape)


class Shared(Regression):
    """One autoregression for all series. It ignores their levels, so it follows a trend anywhere."""

    def __init__(self, n: int, window: int, horizons: int) -> None:
        self.lags = min(window, 512)
        super().__init__(1, VIEWS * self.lags, horizons)

    def features(self, z: Tensor, factors: Tensor) -> Tensor:
        return views(centred(z[..., -self.lags :])[0], factors).reshape(1, -1, VIEWS * self.lags)


class Level(Shared):
    """The same with the levels, for series that revert to their mean."""

    def features(self, z: Tensor, factors: Tensor) -> Tensor:
        deviations, level = centred(z[..., -self.lags :])
        return views(deviations + faded_level(level), factors).reshape(1, -1, VIEWS * self.lags)


class Own(Regression):
    """An autoregression for each series."""

    least_gain = 0.03  # So many weights also fit what is peculiar to the season of the validation rows.

    def __init__(self, n: int, window: int, horizons: int) -> None:
        self.lags = max(1, min(window, 256, int((2e6 / n) ** 0.5)))
        super().__init__(n, self.lags + 2, horizons)

    def features(self, z: Tensor, factors: Tensor) -> Tensor:
        deviations, level = centred(z[..., -self.lags :])
        return torch.cat([deviations, faded_level(level), torch.ones_like(level)], dim=2).transpose(0, 1)

    def grouped(self, y: Tensor) -> Tensor:
        return y.transpose(0, 1)

    def added(self, forecast: Tensor, z: Tensor, factors: Tensor) -> Tensor:
        return forecast + (self.features(z, factors) @ self.weight).transpose(0, 1)


class Cross(Regression):
    """Each series from the recent past of the principal components: leads and lags between series."""

    least_gain = Own.least_gain

    def __init__(self, n: int, window: int, horizons: int) -> None:
        self.lags = min(window, 32)
        super().__init__(1, min(n, FACTORS) * self.lags, n * horizons)

    def features(self, z: Tensor, factors: Tensor) -> Tensor:
        return (factors.T @ centred(z[..., -self.lags :])[0]).flatten(1)[None]


class Mean(nn.Module):
    """Replaces the forecast of some series by the mean of their training rows, or by that of the window."""

    weight: Tensor  # (n, 2, horizons) 1 where the first or the second of those is used, and otherwise 0

    def __init__(self, n: int, window: int, horizons: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.zeros(n, 2, horizons, dtype=torch.float64))

    def means(self, z: Tensor) -> Tensor:
        """(batch, n, 2) both means. A series that has moved far from its training rows has only the window's."""
        level = z.mean(dim=2, keepdim=True)
        return torch.cat([level - faded_level(level), level], dim=2)

    def added(self, forecast: Tensor, z: Tensor, factors: Tensor) -> Tensor:
        """`forecast`, with the means where they are used."""
        return forecast * (1 - self.weight.sum(dim=1)) + (self.means(z)[..., None] * self.weight).sum(dim=2)


REGRESSIONS = {"shared": Shared, "level": Level, "own": Own, "cross": Cross}
STAGES = {"ridge": Ridge, **REGRESSIONS, "mean": Mean}


class LinearPath(nn.Module):
    """The naive forecast plus the regressions named in `stages`, and the mean where none of them beats it.

    The ridge and the mean read the whole window, and the other regressions its last `span` rows.
    """

    factors: Tensor
    repeated: Tensor

    def __init__(self, n: int, window: int, span: int, horizons: int, stages: Sequence[str] = ()) -> None:
        super().__init__()
        self.sizes, self.span = (n, window, horizons), span
        self.register_buffer("factors", torch.zeros(n, min(n, FACTORS), dtype=torch.float64))
        self.register_buffer("repeated", torch.full((horizons,), window - 1))  # the naive forecast's row
        self.stages = nn.ModuleDict({name: self._stage(name) for name in stages})

    def _stage(self, name: str) -> Any:
        n, window, horizons = self.sizes
        return STAGES[name](n, self.span if name in REGRESSIONS else window, horizons)

    def forward(self, z: Tensor) -> Tensor:
        forecast = z.index_select(2, self.repeated)
        stage: Any
        for stage in self.stages.values():
            forecast = stage.added(forecast, z, self.factors)
        return forecast

    def fit_factors(self, rows: Tensor) -> None:
        """Take the principal axes of the standardised (T, n) training rows."""
        if len(rows) >= rows.shape[1]:
            axes = torch.linalg.eigh(rows.T @ rows)[1].flip(1)
        else:
            axes = torch.linalg.svd(rows, full_matrices=False)[2].T
        axes = axes[:, :FACTORS] * rows.any(dim=0)[:, None]  # A constant series has no part in any.
        self.factors[:, : axes.shape[1]] = axes

    def fit(self, training: Examples, validation: Examples, season: int | None) -> None:
        """Choose the naive forecast, and add each regression at the horizons where it gains."""
        last = self.sizes[1] - 1
        self.stages.clear()
        self.repeated.fill_(last)
        if season and season <= last + 1:
            rows = torch.tensor([last + h - seasonal_lag(h, season) for h in training.horizons.tolist()])
            better = validation.gains(validation.losses(self), validation.losses(lambda z: z[..., rows]))
            self.repeated[better] = rows[better]
        self._try_the_ridge(training, validation, season)
        losses = validation.losses(self)
        for name in REGRESSIONS:
            stage = self._stage(name)
            fitted, held = self._equations(stage, training), self._equations(stage, validation)
            stage.weight = solve(fitted, held, losses.sum(dim=0) * self.sizes[0])[0]
            self.stages[name] = stage
            found = validation.losses(self)
            used = validation.gains(losses, found, stage.least_gain)
            stage.weight.unflatten(2, (-1, len(used))).mul_(used)
            losses = torch.where(used, found, losses)
            if not used.any():
                del self.stages[name]
        self._fall_back_on_the_mean(training, validation)

    def _try_the_ridge(self, training: Examples, validation: Examples, season: int | None) -> None:
        """Where the series may be random walks, the ridge must show a gain; elsewhere the naive forecast must."""
        stage, end, naive = self._stage("ridge"), training.rows.stop, validation.losses(self)
        horizons = training.horizons.tolist()
        usual = usual_window(season, end, max(horizons))
        stage.weight = fit_ridge(training.inputs, end, horizons, usual, stage.lags, season)
        self.stages["ridge"] = stage
        found = validation.losses(self)
        used = validation.gains(naive, found)
        has_pattern = season or used[training.horizons.argmin()] or wanders(training.inputs[:end].numpy()).mean() < 0.5
        if has_pattern and found.sum() < naive.sum():
            used = ~validation.gains(found, naive, 0.05)
        stage.weight *= used
        if not used.any():
            del self.stages["ridge"]

    def _fall_back_on_the_mean(self, training: Examples, validation: Examples) -> None:
        """Use a mean where it beats a series' last value, unless the path beats that mean by more than luck.

        The path must do so on all rows. Where there are so few that it may have fitted their noise, it must also do so
        on the validation rows alone.
        """
        stage, known = Mean(*self.sizes), training.inputs[: int(training.starts[-1]) + training.window]
        if (walks := wanders(known.numpy())).all():
            return
        n, _, horizons = self.sizes
        losses, count = torch.zeros(n, 4, horizons, dtype=torch.float64), 0  # both means, the path and the last value
        for examples in (validation, training):
            for z, target in examples.blocks():
                rivals = (*stage.means(z).split(1, dim=2), self(z), z[..., -1:])
                losses += torch.stack([errors(rival, target).square().sum(dim=0) for rival in rivals], dim=1)
            count += len(examples.starts)
            handicaps = (1 + MEAN_MARGIN / count) ** torch.tensor([[0], [0.5], [1]])
            best = (losses[:, :3] * handicaps).argmin(dim=1, keepdim=True)
            if examples is training or len(training.starts) < FEW_WINDOWS * self.span:
                stage.weight = torch.where(best < 2, (best == torch.arange(2)[:, None]).double(), stage.weight)
        stage.weight *= losses[:, :2] < losses[:, 3:]
        stage.weight[walks] = 0
        if stage.weight.any():
            self.stages["mean"] = stage

    def parts(self, horizon: int) -> list[str]:
        """The names of what is in use at the horizon with this position."""
        naive = "last value" if self.repeated[horizon] == self.sizes[1] - 1 else "seasonal"
        weights = {name: stage.get_buffer("weight") for name, stage in self.stages.items()}
        if "mean" in weights and weights["mean"][..., horizon].sum() == self.sizes[0]:
            return ["mean"]
        used = [name for name, weight in weights.items() if weight[..., horizon :: self.sizes[2]].any()]
        return used if "ridge" in used else [naive, *used]

    def _equations(self, stage: Regression, examples: Examples) -> Equations:
        """Of `stage`, for what is still missed."""
        groups, width, _ = stage.weight.shape
        gram, moments = stage.weight.new_zeros(groups, width, width), torch.zeros_like(stage.weight)
        for z, target in examples.blocks():
            rows = stage.features(z, self.factors)
            gram.baddbmm_(rows.mT, rows)
            moments.baddbmm_(rows.mT, stage.grouped(errors(self(z), target)))
        return Equations(gram, moments)
