"""From a table's raw numbers to the neurons of an HNN's vertices."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from simplexnet._base.checks import Floats, Ints
from simplexnet.nets.graph.tracing import tracing
from simplexnet.nets.hnn.hnn import VertexLayer
from simplexnet.nets.hnn.hnn_layers import uniform

BINS = 32
MAX_SCORE = 2.0**30  # standard deviations; squares stay finite
WAVES = 24
SOFT_LIMIT = 5.0  # standard deviations, towards which a score is gently squeezed


class Statistics(NamedTuple):
    """What the training rows say about each of n columns."""

    centre: Floats  # (n,) the mean, which also stands in for a missing value
    scale: Floats  # (n,) the standard deviation; infinite for a constant column
    knots: Floats  # (n, BINS + 1) quantiles of the standard score
    levels: Ints  # (n,) the number of categories, or 0 for a number

    @classmethod
    def of(cls, x: Floats, levels: Ints) -> "Statistics":
        """From (rows, n) numbers and category codes, with NaN for what is missing."""
        n = x.shape[1]
        centre, scale, knots = np.zeros(n), np.full(n, np.inf), np.zeros((n, BINS + 1))
        for j, column in enumerate(x.T):
            known = column[~np.isnan(column)]
            if len(known) and known.min() < known.max():
                centre[j], scale[j] = mean_and_deviation(known)
                quantiles = np.quantile(known, np.linspace(0, 1, BINS + 1), method="nearest")
                knots[j] = (quantiles - centre[j]) / scale[j]
        return cls(centre, scale, knots, levels)


def mean_and_deviation(values: Floats) -> tuple[Floats, Floats]:
    """Along the first axis, without overflow or underflow in the squares."""
    size = np.maximum(np.abs(values).max(axis=0), np.finfo(float).tiny)
    return (values / size).mean(axis=0) * size, (values / size).std(axis=0) * size


class Scaler(nn.Module):
    """(batch, n) raw numbers to (batch, n, 4): standard score, rank from 0 to 1, missing flag, category.

    The rank is piecewise linear, and rises equally between each two distinct quantiles. The category is a
    code from 1, or 0 for one that is missing or unknown.
    """

    centre: Tensor
    factor: Tensor
    starts: Tensor
    slopes: Tensor
    rises: Tensor
    levels: Tensor

    def __init__(self, statistics: Statistics) -> None:
        super().__init__()
        widths = np.diff(statistics.knots)
        distinct = widths > 0
        buffers = {
            "centre": statistics.centre,
            "factor": 1 / np.maximum(statistics.scale, np.finfo(float).tiny),
            "starts": statistics.knots[:, :-1],
            "slopes": distinct / np.maximum(widths, 1e-30),
            "rises": distinct / np.maximum(distinct.sum(axis=1, keepdims=True), 1),
            "levels": statistics.levels,
        }
        for name, value in buffers.items():
            self.register_buffer(name, torch.tensor(value, dtype=torch.float64))

    def forward(self, x: Tensor) -> Tensor:
        missing = x != x
        score = ((torch.where(missing, self.centre, x) - self.centre) * self.factor).clamp(-MAX_SCORE, MAX_SCORE)
        ramps = (score[..., None] - self.starts).mul_(self.slopes).clamp(0, 1)
        known = (x >= 0) & (x < self.levels)
        category = torch.where(known, x + 1, torch.zeros_like(x))
        return torch.stack([score, (ramps * self.rises).sum(dim=2), missing.to(x.dtype), category], dim=2)


class Embedding(nn.Module):
    """(batch, n, 4) from a `Scaler` to (batch, n, channels), each column by itself.

    A number's channels are learned sums of its score and of cosine waves of its rank, so they can follow
    any curve, however skewed the column is. A category has a learned vector.

    Parameters
    ----------
    levels
        (n,) the number of categories, or 0 for a number.
    gains
        (n,) how strongly each column comes in. A weak column is fitted only after the strong ones.
    smoothness
        The k-th wave is damped by this power of k.
    """

    frequencies: Tensor
    amplitudes: Tensor
    categorical: Tensor
    first_rows: Tensor
    category_gains: Tensor

    def __init__(
        self, levels: Ints, gains: Floats, smoothness: float, channels: int, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.channels = channels
        k = np.arange(1.0, WAVES + 1)[:, None]
        categorical = np.flatnonzero(levels)
        rows = levels[categorical] + 1
        buffers = {
            "frequencies": np.pi * k,
            "amplitudes": np.where(levels, 0, gains)[:, None, None] * np.vstack([1, k**-smoothness, 1]),
            "category_gains": gains[categorical, None, None],
        }
        for name, value in buffers.items():
            self.register_buffer(name, torch.tensor(value, dtype=torch.float32))
        self.register_buffer("categorical", torch.tensor(categorical), persistent=False)
        self.register_buffer("first_rows", torch.tensor(rows.cumsum() - rows)[:, None], persistent=False)
        self.layer = VertexLayer(len(levels), WAVES + 2, channels, generator)
        with torch.no_grad():
            self.layer.weight[..., :2] *= (WAVES / 2) ** 0.5  # Start from trends, with little ripple.
            self.layer.weight[..., -1] = 0  # So a flag that training never raises has no effect.
        # A few categories start well apart. Many are each rare, and start alike; so does "unknown", at zero.
        variances = torch.tensor(np.repeat(np.minimum(2 / rows, 0.3), rows), dtype=torch.float32)[:, None]
        variances[self.first_rows] = 0
        self.table = nn.Parameter(uniform((rows.sum(), channels), variances, generator)) if len(rows) else None

    def forward(self, scaled: Tensor) -> Tensor:
        score, rank, missing, category = scaled.permute(2, 1, 0)[:, :, None].contiguous().unbind()
        squeezed = score / torch.sqrt(1 + (score / SOFT_LIMIT).square())
        phases = rank * self.frequencies
        waves = (phases + np.pi / 2).sin() if tracing() else phases.cos_()  # onnxruntime 1.27 has no float64 cosine.
        vertices = self.layer(torch.cat([squeezed, waves, missing], dim=1).mul_(self.amplitudes))
        if self.table is not None:
            rows = category.squeeze(1).index_select(0, self.categorical).long() + self.first_rows
            vectors = nn.functional.embedding(rows, self.table).transpose(1, 2)
            vertices = vertices.index_add(0, self.categorical, vectors * self.category_gains)
        return vertices.permute(2, 0, 1) if self.channels > 1 else vertices[:, 0].T


class Score(nn.Module):
    """The paper's input: (batch, n, 4) from a `Scaler` to the (batch, n) standard scores."""

    def forward(self, scaled: Tensor) -> Tensor:
        return scaled[:, :, 0]
