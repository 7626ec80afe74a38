"""The forecasting networks: the paper's LSTM-HNN, and ours.

Inside, windows are standardised (batch, n, window) and forecasts (batch, n, horizons). The scaling and the
linear path are float64, so that small moves on a high level survive; what is trained is float32.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from simplexnet._base.checks import Array, Floats
from simplexnet.learn.forecast.examples import BLOCK
from simplexnet.learn.forecast.join import StarReadout
from simplexnet.learn.forecast.linear import MAX_SCORE, VIEWS, LinearPath, centred, faded_level, views
from simplexnet.nets.hnn.hnn import HNN, MAX_PARAMETERS
from simplexnet.nets.hnn.hnn_layers import uniform
from simplexnet.topology.complex import Complex

STEPS = 4  # of our LSTM, which reads a window in at most this many patches
RECENT = 4  # rows that the HNN sees beside each encoding


class Shape(NamedTuple):
    """What fixes the sizes of a network's weights, apart from its complex. All fields are JSON."""

    names: list[str]
    window: int
    horizons: list[int]
    single: bool  # whether the output has no axis for the horizons
    hidden: int
    channels: int
    architecture: str | None
    season: int | None = None
    recent: int | None = None  # the rows that all but the ridge read, if they are not the whole window
    max_dim: int | None = None
    max_parameters: int = MAX_PARAMETERS

    @property
    def span(self) -> int:
        """The latest rows of a window, which the LSTM and the later regressions read."""
        return self.recent or self.window

    @property
    def unit_options(self) -> dict[str, Any]:
        """Of the HNN."""
        return {"architecture": self.architecture, "max_dim": self.max_dim, "max_parameters": self.max_parameters}

    @property
    def patch(self) -> int:
        """The rows in one step of our LSTM: whole seasons if it can, so that each input keeps its phase."""
        unit = self.season if self.season and 2 * self.season <= self.span else 1
        return unit * -(-self.span // (unit * STEPS))


def scaling(rows: Floats) -> tuple[Floats, Floats]:
    """The mean and the standard deviation of (T, n) rows. A constant series is divided by its own size."""
    low = np.nanmin(rows, axis=0)
    extent = np.nanmax(rows, axis=0) - low
    unit = (rows - low) / np.where(extent, extent, 1)  # The squares of the values might overflow.
    deviations = np.where(extent, extent * np.nanstd(unit, axis=0), np.abs(low) + (low == 0))
    return low + extent * np.nanmean(unit, axis=0), deviations


class ForecastNetwork(nn.Module):
    """Windows (batch, window, n) in the series' own units, to forecasts (batch, n) or (batch, horizons, n)."""

    centre: Tensor
    scale: Tensor
    hnn: Any  # a module with `rewired`, or None

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.register_buffer("centre", torch.zeros(len(shape.names), dtype=torch.float64))
        self.register_buffer("scale", torch.ones(len(shape.names), dtype=torch.float64))

    @property
    def block(self) -> int:
        """How many windows to take at once, so that neither they nor the HNN's neurons fill the memory."""
        unit = getattr(self.hnn, "unit", self.hnn)
        neurons = sum(unit.widths) if unit else 0
        return max(1, BLOCK // max(self.shape.window * len(self.shape.names), neurons))

    def standardised(self, z: Tensor) -> Tensor:
        """Forecasts from windows, both standardised."""
        raise NotImplementedError

    def parts(self, horizon: int) -> list[str]:
        """The names of what is in use at the horizon with this position."""
        return ["lstm", "hnn"]

    def forward(self, x: Tensor) -> Tensor:
        z = ((x.double() - self.centre) / self.scale).transpose(1, 2).contiguous()
        y = self.standardised(z).transpose(1, 2) * self.scale + self.centre
        return y[:, 0] if self.shape.single else y

    @torch.no_grad()
    def predict(self, windows: Array) -> Floats:
        """(B, horizons, n) from (B, window, n) windows with no gaps, of which a block at a time is copied."""
        forecasts = np.empty((len(windows), len(self.shape.horizons), len(self.shape.names)))
        for start in range(0, len(windows), size := self.block):
            part = forecasts[start : start + size]
            part[:] = self(torch.from_numpy(np.array(windows[start : start + size], np.float64))).reshape(part.shape)
        return forecasts

    def example_inputs(self) -> tuple[Tensor]:
        """Windows to trace and to check an export with."""
        noise = torch.randn(4, self.shape.window, len(self.scale), generator=torch.Generator().manual_seed(0))
        return (self.centre + self.scale * noise,)

    def metadata(self) -> dict[str, Any]:
        """What a user of the exported file needs to know."""
        return {
            "columns": self.shape.names,
            "window": self.shape.window,
            "horizons": self.shape.horizons,
            "rounding_error": 1e-5 * float(self.scale.max()),
        }


class PaperNetwork(ForecastNetwork):
    """One LSTM gives one number for each series, and the HNN's readout gives every series' forecast."""

    def __init__(self, shape: Shape, K: Complex, generator: torch.Generator) -> None:
        super().__init__(shape)
        self.lstm = _seeded(nn.LSTM(1, shape.hidden, device="meta"), shape.hidden, generator)
        self.summary = _linear(shape.hidden, 1, generator)
        outputs = len(shape.names) * len(shape.horizons)
        self.hnn = HNN(K, outputs, shape.channels, generator=generator, **shape.unit_options).float()

    def standardised(self, z: Tensor) -> Tensor:
        n = len(self.shape.names)
        encodings = self.lstm(z.float().reshape(-1, self.shape.window, 1).transpose(0, 1))[0][-1]
        return self.hnn(self.summary(encodings).reshape(-1, n)).reshape(-1, n, len(self.shape.horizons)).double()


class EncoderInput(NamedTuple):
    """Windows of single series, each divided by its own spread."""

    patches: Tensor  # (steps, count, VIEWS * patch)
    facts: Tensor  # (count, VIEWS + 1 + horizons): the levels, the spread and the linear forecast
    spread: Tensor  # (count, 1)


class Encoder(nn.Module):
    """The LSTM that all series share, and the correction that it makes to one series by itself."""

    reach: Tensor  # (horizons,) the linear path's usual error over the usual spread of a window

    def __init__(self, shape: Shape, generator: torch.Generator) -> None:
        super().__init__()
        self.patch, self.steps = shape.patch, -(-shape.span // shape.patch)
        self.padding = self.steps * self.patch - shape.span
        hidden, horizons = shape.hidden, len(shape.horizons)
        self.lstm = _seeded(nn.LSTM(VIEWS * self.patch, hidden, device="meta"), hidden, generator)
        self.mix = _linear(hidden + VIEWS * self.patch + VIEWS + 1 + horizons, 2 * hidden, generator)
        self.traits = _zeros(len(shape.names), 2 * hidden)  # what sets each series apart
        self.narrow = _linear(2 * hidden, hidden, generator)
        self.out = _zeros(hidden, horizons)
        self.register_buffer("reach", torch.ones(horizons, dtype=torch.float32))

    def read(self, seen: Tensor, linear: Tensor) -> EncoderInput:
        """Normalise (count, VIEWS, window) views, whose linear forecasts are (count, horizons)."""
        deviations, levels = centred(seen)
        deviations, ahead = deviations.float(), (linear - levels[:, 0]).float()
        spread = deviations[:, 0].square().mean(dim=1, keepdim=True).sqrt()
        unit = deviations.square().mean(dim=(1, 2))[:, None].sqrt() + 1e-6
        patches = nn.functional.pad(deviations / unit[..., None], (self.padding, 0))
        patches = patches.reshape(-1, VIEWS, self.steps, self.patch).permute(2, 0, 1, 3).flatten(2)
        facts = torch.cat([faded_level(levels[..., 0]).float(), unit.log(), ahead / unit], dim=1)
        return EncoderInput(patches, facts.clamp(-MAX_SCORE, MAX_SCORE), spread)

    def forward(self, reading: EncoderInput, series: Tensor) -> Tensor:
        """(count, hidden) encodings. The windows belong to `series`, repeated as often as it takes."""
        state = self.lstm(reading.patches)[0][-1]
        mixed = self.mix(torch.cat([state, reading.patches[-1], reading.facts], dim=1))
        mixed = (mixed.reshape(-1, *series.shape, mixed.shape[1]) + self.traits[series]).flatten(0, 1)
        return torch.relu(self.narrow(torch.relu(mixed)))

    def correction(self, encodings: Tensor, reading: EncoderInput) -> Tensor:
        """(count, horizons), in proportion to each window's spread."""
        return encodings @ self.out * reading.spread * self.reach


class DefaultNetwork(ForecastNetwork):
    """The linear path, plus a correction from each series' encoding, plus one from the HNN that joins them.

    Both corrections start at zero.
    """

    reach: Tensor  # (horizons,) the linear path's usual error, which is the unit of the HNN's correction

    def __init__(self, shape: Shape, K: Complex, generator: torch.Generator, stages: Sequence[str] = ()) -> None:
        super().__init__(shape)
        n, horizons = len(shape.names), len(shape.horizons)
        self.linear = LinearPath(n, shape.window, shape.span, horizons, stages)
        self.encoder = Encoder(shape, generator)
        self.register_buffer("reach", torch.ones(horizons, dtype=torch.float32))
        self.recent = min(RECENT, shape.span)
        self.hnn = None
        if shape.architecture:
            self.vertex = _linear(shape.hidden + self.recent, shape.channels, generator)
            self.hnn = StarReadout(K, shape.channels, generator, **shape.unit_options)
            self.out = _zeros(n, shape.channels, horizons)

    def standardised(self, z: Tensor, joined: bool = True) -> Tensor:
        linear, z = self.linear(z), z[..., -self.shape.span :]
        reading = self.encoder.read(views(z, self.linear.factors).flatten(0, 1), linear.flatten(0, 1))
        encodings = self.encoder(reading, torch.arange(len(self.shape.names)))
        forecast = linear + self.encoder.correction(encodings, reading).double().reshape(linear.shape)
        if self.hnn is None or not joined:
            return forecast
        deviations, level = centred(z)
        latest = (deviations[..., -self.recent :] + faded_level(level)).clamp(-MAX_SCORE, MAX_SCORE)
        inputs = torch.cat([encodings, latest.float().flatten(0, 1)], dim=1)
        vertices = self.vertex(inputs).reshape(-1, len(self.shape.names), self.shape.channels)
        return forecast + ((self.hnn(vertices) @ self.out).transpose(0, 1) * self.reach).double()

    def parts(self, horizon: int) -> list[str]:
        outs = {"lstm": self.encoder.out} | ({"hnn": self.out} if self.hnn is not None else {})
        return self.linear.parts(horizon) + [name for name, out in outs.items() if out[..., horizon].any()]


def _zeros(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.zeros(shape, dtype=torch.float32))


def _linear(inputs: int, outputs: int, generator: torch.Generator) -> nn.Module:
    return _seeded(nn.Linear(inputs, outputs, device="meta"), inputs, generator)


def _seeded(module: nn.Module, fan_in: int, generator: torch.Generator) -> nn.Module:
    """Give a module on the meta device torch's usual initial weights, without the global generator."""
    module.to_empty(device="cpu").float()
    for parameter in module.parameters():
        parameter.detach().copy_(uniform(parameter.shape, 1 / (3 * fan_in), generator))
    return module
