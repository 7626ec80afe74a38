"""How each forecasting network is trained. Budgets are counted work, so a seed fixes the result."""

import copy
import functools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from simplexnet._base.checks import Floats
from simplexnet._base.reports import Progress
from simplexnet.learn.forecast.examples import Examples, errors
from simplexnet.learn.forecast.linear import centred, views
from simplexnet.learn.forecast.network import DefaultNetwork, ForecastNetwork
from simplexnet.learn.forecast.ridge import SLACK
from simplexnet.learn.forecast.series import filled
from simplexnet.learn.training import Epoch, Schedule, train

# The most work in one epoch or validation, counted in windows of one series unless it says otherwise.
LINEAR_PRODUCTS = 2e9  # windows times window length squared, in one regression
COPY_PRODUCTS = 30  # that take as long as copying one row of a window
STORED_FORECASTS = 2e7  # values
VALIDATION_WINDOWS = 160_000  # in one validation
ENCODER_BATCH, ENCODER_STEPS = 256, 150
HNN_WINDOWS = 200_000  # in one epoch of the HNN
PAPER_ROWS = 6e6  # windows times window length

NOISE = 0.3  # added to the encoder's normalised inputs while it trains
# A finished schedule holds up better on later rows than a lucky early epoch, which must win by up to this share.
EARLY_HANDICAP = 0.03


def train_network(
    network: ForecastNetwork, values: Floats, end: int, epochs: int, generator: torch.Generator, progress: Progress
) -> dict[str, list[Epoch]]:
    """Train on the (T, n) `values` before row `end`, select on the rest, and give each stage's losses."""
    z = (values - network.centre.numpy()) / network.scale.numpy()
    inputs, targets = torch.from_numpy(filled(z)), torch.from_numpy(z)
    given = inputs, targets, network.shape.window, network.shape.horizons, network.block
    training, validation = Examples.within(*given, range(end)), Examples.within(*given, range(end, len(z)))
    trainer = _Trainer(training, validation, epochs, generator, progress)
    if isinstance(network, DefaultNetwork):
        trainer.fit_default(network)
    else:
        trainer.fit_paper(network)
    network.eval()
    return trainer.history


@dataclass
class _Trainer:
    """One fit's data and settings, and the losses of each stage of training."""

    training: Examples
    validation: Examples
    epochs: int
    generator: torch.Generator
    progress: Progress
    history: dict[str, list[Epoch]] = field(default_factory=dict)
    error_scale: Tensor | float = 1.0  # the unit of the losses at each horizon

    def fit_paper(self, network: ForecastNetwork) -> None:
        """Adam on the squared error."""
        rows = self.training.inputs.shape[1] * self.training.window
        self.validation = self.validation.at_most(PAPER_ROWS / 4 / rows, self.generator)
        steps = int(np.clip(min(PAPER_ROWS / rows, 4 * len(self.training.starts)) / 16, 8, 100))

        def loss(batch: Tensor) -> Tensor:
            z, target = self.training.take(batch)
            return errors(network.standardised(z), target).square().mean()

        schedule = Schedule(self.epochs, steps, 16, rate=0.01, patience=4, clip=1.0)
        self._train("lstm-hnn", network, network.standardised, loss, len(self.training.starts), schedule)

    def fit_default(self, network: DefaultNetwork) -> None:
        """Fit the linear path, the LSTM and the HNN in turn, each to what the ones before it miss."""
        self.progress("fitting the linear path")
        self._fit_linear(network)
        n, span = self.training.inputs.shape[1], network.shape.span
        self.training = self.training.at_most(STORED_FORECASTS / n / len(network.reach), self.generator)
        self.validation = self.validation.at_most(VALIDATION_WINDOWS / n, self.generator)
        blocks = self.training.blocks()
        parts = [(network.linear(z), target, centred(z[..., -span:])[0].square().mean(dim=2)) for z, target in blocks]
        linear, targets, variances = (torch.cat(part) for part in zip(*parts, strict=True))
        self.error_scale = errors(linear, targets).square().mean(dim=(0, 1)).sqrt() + 1e-9
        network.reach.copy_(self.error_scale)
        network.encoder.reach.copy_(self.error_scale / (variances.mean().sqrt() + 1e-9))
        self._fit_encoder(network, linear, targets)
        if network.hnn is not None:
            self._fit_join(network)

    def _fit_linear(self, network: DefaultNetwork) -> None:
        each = max(network.shape.span**2, COPY_PRODUCTS * network.shape.window)
        count = max(LINEAR_PRODUCTS / (self.training.inputs.shape[1] * each), 1000)
        training, validation = (part.at_most(count, self.generator) for part in (self.training, self.validation))
        fresh = copy.deepcopy(network.linear)
        fresh.fit(training, validation, network.shape.season)
        # In an update, the path that is there already may have seen more rows.
        if validation.losses(fresh).sum() <= validation.losses(network.linear).sum():
            network.linear = fresh

    def _fit_encoder(self, network: DefaultNetwork, linear: Tensor, targets: Tensor) -> None:
        """Train on single series: series at one time err alike, so a batch from many times teaches more."""
        encoder, n, training = network.encoder, linear.shape[1], self.training
        span = network.shape.span
        whole = views(training.inputs.T[None], network.linear.factors)[0]
        seen = whole[..., training.window - span :].unfold(2, span, 1)
        # Large series weigh more in the RSE. The bounds keep series in other units from being ignored.
        probabilities = (network.scale / network.scale.median()).clamp(1 / 3, 3).square()

        def loss(batch: Tensor) -> Tensor:
            time, series = batch // n, torch.multinomial(probabilities, len(batch), True, generator=self.generator)
            reading = encoder.read(seen[series, :, training.starts[time]], linear[time, series])
            noise = NOISE * torch.randn(reading.patches.shape, generator=self.generator, dtype=torch.float32)
            encodings = encoder(reading._replace(patches=reading.patches + noise), series)
            return self._loss(linear[time, series] + encoder.correction(encodings, reading), targets[time, series])

        rows = len(training.starts) * n
        steps = int(np.clip(2 * rows / ENCODER_BATCH, 25, ENCODER_STEPS))
        schedule = Schedule(self.epochs, steps, ENCODER_BATCH, 3e-3, 1.0, patience=3, averaging=steps, clip=1.0)
        alone = functools.partial(network.standardised, joined=False)
        self._train("lstm", encoder, alone, loss, rows, schedule, EARLY_HANDICAP)
        self._keep_if_gain(encoder.out, alone)

    def _fit_join(self, network: DefaultNetwork) -> None:
        def loss(batch: Tensor) -> Tensor:
            z, target = self.training.take(batch)
            return self._loss(network.standardised(z), target)

        rows = len(self.training.starts)
        steps = int(np.clip(min(HNN_WINDOWS / self.training.inputs.shape[1], 2 * rows) / 32, 10, 100))
        schedule = Schedule(self.epochs, steps, 32, 0.02, 0.1, patience=4, averaging=steps / 2, clip=1.0)
        network.encoder.requires_grad_(False)
        self._train("hnn", network, network.standardised, loss, rows, schedule)
        network.encoder.requires_grad_(True)
        self._keep_if_gain(network.out, network.standardised)

    def _loss(self, forecast: Tensor, target: Tensor) -> Tensor:
        """Squared up to a usual error and linear beyond, so that a few shocks do not set the weights."""
        scaled = errors(forecast, target) / self.error_scale
        return nn.functional.huber_loss(scaled, torch.zeros_like(scaled))

    def _train(
        self,
        name: str,
        module: nn.Module,
        forecast: Callable[[Tensor], Tensor],
        loss: Callable[[Tensor], Tensor],
        rows: int,
        schedule: Schedule,
        handicap: float = 0.0,
    ) -> None:
        losses: list[float] = []

        def validate() -> float:
            early = 1 - len(losses) / max(self.epochs, 1)
            losses.append(float((self.validation.losses(forecast) / self.error_scale**2).mean()))
            return losses[-1] * (1 + handicap * early)

        def report(epoch: Epoch) -> None:
            self.progress(f"{name}: epoch {epoch.number} of {self.epochs}, validation loss {losses[-1]:.4g}")

        epochs = train(module, loss, rows, validate, schedule, self.generator, report)
        self.history[name] = [epoch._replace(validation_loss=losses[epoch.number]) for epoch in epochs]

    @torch.no_grad()
    def _keep_if_gain(self, out: Tensor, forecast: Callable[[Tensor], Tensor]) -> None:
        """Zero the (..., horizons) weights of a correction at the horizons where it shows no gain; shrink the rest."""
        if out.any():
            trained, after = out.clone(), self.validation.losses(forecast)
            out.zero_()
            before = self.validation.losses(forecast)
            # The loss is about a parabola in the correction's size, so this size gives up the share SLACK of it.
            sizes = 1 - (SLACK * after.sum(dim=0) / (before - after).sum(dim=0).clamp(min=1e-12)).sqrt()
            out.copy_(trained * sizes.clamp(min=0) * self.validation.gains(before, after))
