"""A fitted model of a table as one torch module: scaling, the member networks, and their mean."""

import functools
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import log_softmax
from torch import Tensor, nn

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.errors import InputError
from simplexnet._base.simd import LANES
from simplexnet.learn.tabular.cycles import Clock, Cycles
from simplexnet.learn.tabular.embedding import Embedding, Scaler, Score, Statistics
from simplexnet.learn.tabular.trends import Continuation, Trend, find_trend
from simplexnet.learn.threads import run_torch_blocks
from simplexnet.nets.graph.tracing import tracing
from simplexnet.nets.hnn.hnn import CHUNK, HNN, MAX_PARAMETERS
from simplexnet.topology.complex import Complex

TREND_MEMBERS = 3  # on which trends are measured


class Design(NamedTuple):
    """What one member is made of, apart from its learned weights."""

    complex: Complex
    architecture: str
    channels: int
    readout_units: int
    gains: Floats | None  # see `Embedding`; without them the inputs are plain standard scores
    smoothness: float
    max_dim: int | None = None
    max_parameters: int = MAX_PARAMETERS

    def build(self, levels: Ints, outputs: int, generator: torch.Generator) -> nn.Sequential:
        """A float32 network from a `Scaler`'s output to (batch, outputs)."""
        embedding: nn.Module = Score()
        if self.gains is not None:
            embedding = Embedding(levels, self.gains, self.smoothness, self.channels, generator)
        unit = HNN(
            self.complex,
            outputs,
            self.channels,
            in_channels=1 if self.gains is None else self.channels,
            readout_units=self.readout_units,
            architecture=self.architecture,
            max_dim=self.max_dim,
            generator=generator,
            max_parameters=self.max_parameters,
        )
        return nn.Sequential(OrderedDict(embedding=embedding, unit=unit)).float()


class Numbers(nn.Module):
    """Targets that are numbers. The members predict their standard scores."""

    centre: Tensor
    scale: Tensor

    def __init__(self, centre: Floats, scale: Floats) -> None:
        super().__init__()
        self.width, self.arguments = len(centre), [centre, scale]
        self.register_buffer("centre", torch.tensor(centre))
        self.register_buffer("scale", torch.tensor(scale))

    def losses(self, scores: Tensor, targets: Tensor) -> Tensor:
        """(batch,) squared errors."""
        return nn.functional.mse_loss(scores, targets, reduction="none").mean(dim=1)

    def losses_and_slopes(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        """`losses` of (outputs, batch) arrays, and their derivatives by the scores."""
        errors = scores - targets
        return np.square(errors).sum(axis=0) / self.width, errors * (2 / self.width)

    def forward(self, scores: Tensor) -> Tensor:
        return scores * self.scale + self.centre


class Classes(nn.Module):
    """Targets that are classes, `counts` of them each. The members predict logits, side by side."""

    def __init__(self, counts: list[int]) -> None:
        super().__init__()
        self.counts, self.width, self.arguments = counts, sum(counts), [counts]

    def losses(self, scores: Tensor, targets: Tensor) -> Tensor:
        """(batch,) cross-entropies."""
        logarithms = torch.cat([part.log_softmax(dim=1) for part in scores.split(self.counts, dim=1)], dim=1)
        return -(logarithms * targets).sum(dim=1)

    def losses_and_slopes(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        """`losses` of (outputs, batch) arrays, and their derivatives by the scores."""
        logarithms = np.concatenate(
            [log_softmax(part, 0) for part in np.split(scores, np.cumsum(self.counts[:-1], dtype=int))]
        )
        return -(logarithms * targets).sum(axis=0), np.exp(logarithms) - targets

    def forward(self, scores: Tensor) -> Tensor:
        return torch.cat([part.softmax(dim=1) for part in scores.split(self.counts, dim=1)], dim=1)


class Ensemble(nn.Module):
    """(batch, n) raw numbers and category codes to (batch, targets) values or (batch, classes) probabilities.

    The members are trained in float32 and run in float64, so that a row's result does not depend on the
    rows beside it. `statistics`, the complexes and `trend` cover the n columns and then the cycles of their dates.
    """

    def __init__(
        self,
        statistics: Statistics,
        designs: list[Design],
        members: list[nn.Sequential],
        targets: Numbers | Classes,
        facts: dict[str, Any],
        clocks: list[Clock],
        trend: Trend | None = None,
    ) -> None:
        super().__init__()
        self.statistics, self.designs, self.facts = statistics, designs, facts
        self.scaler, self.members, self.targets = Scaler(statistics), nn.ModuleList(members), targets
        self.cycles, self.trend = Cycles(clocks), trend
        self.continuation = Continuation(trend, len(statistics.centre)) if trend else None
        self.double().eval()

    def forward(self, x: Tensor) -> Tensor:
        return torch.stack([self.targets(scores) for scores in self._scores(x)]).mean(dim=0)

    def _scores(self, x: Tensor) -> list[Tensor]:
        if not tracing() and x.shape[1:] != (len(self.facts["columns"]),):
            raise InputError(f"the input must have shape (rows, {len(self.facts['columns'])}), not {tuple(x.shape)}")
        x = self.cycles(x.to(self.scaler.centre.dtype))
        x, beyond = self.continuation(x) if self.continuation else (x, 0)
        scaled = self.scaler(x)
        return [member(scaled) + beyond for member in self.members]

    def continue_trends(self, x: Floats, rng: np.random.Generator) -> None:
        """Find the trends of a regression with embedded columns, from its training rows `x` with their cycles."""
        gains, statistics, n = self.designs[0].gains, self.statistics, len(self.facts["columns"])
        numbers = np.flatnonzero(np.isfinite(statistics.scale[:n]) & (statistics.levels[:n] == 0))
        if gains is None or isinstance(self.targets, Classes) or not len(numbers):
            return

        def scores(rows: Tensor) -> Tensor:
            scaled = self.scaler(rows)
            return torch.stack([member(scaled) for member in self.members[:TREND_MEMBERS]]).mean(dim=0)

        # The columns that matter most, and few enough that measuring them costs little beside the training.
        best = numbers[np.argsort(-gains[numbers], kind="stable")][: max(32, len(x) // 32)]
        trend = find_trend(functools.partial(by_chunks, scores), x, best, rng)
        if len(trend.columns):
            self.trend, self.continuation = trend, Continuation(trend, x.shape[1])

    def mean_scores(self, x: Tensor) -> Tensor:
        """The mean of the members' own outputs: standard scores, or logits."""
        return torch.stack(self._scores(x)).mean(dim=0)

    def example_inputs(self) -> tuple[Tensor]:
        """Made-up rows within the training range, with gaps, to trace and to check an export with."""
        centre, scale, knots, levels = self.statistics
        rng, shape = np.random.default_rng(0), (16, len(centre))
        scores = knots[np.arange(len(centre)), rng.integers(knots.shape[1], size=shape)]
        x = np.where(levels, rng.integers(levels + 1, size=shape), centre + scores * np.nan_to_num(scale))
        x[0, ::2] = np.nan
        return (torch.tensor(x[:, : len(self.facts["columns"])]).to(self.scaler.centre),)

    def metadata(self) -> dict[str, Any]:
        """The order of the columns, their category codes, and what the outputs are."""
        return self.facts

    def to_state(self) -> dict[str, Any]:
        weights = [{name: w.float().numpy() for name, w in member.state_dict().items()} for member in self.members]
        targets = [isinstance(self.targets, Classes), *self.targets.arguments]
        return {
            "statistics": self.statistics,
            "designs": self.designs,
            "weights": weights,
            "targets": targets,
            "facts": self.facts,
            "clocks": self.cycles.clocks,
            "trend": self.trend,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Ensemble":
        classify, *arguments = state["targets"]
        targets = Classes(*arguments) if classify else Numbers(*arguments)
        statistics, designs = Statistics(*state["statistics"]), [Design(*parts) for parts in state["designs"]]
        members = [design.build(statistics.levels, targets.width, torch.Generator()) for design in designs]
        for member, weights in zip(members, state["weights"], strict=True):
            member.load_state_dict({name: torch.tensor(weight) for name, weight in weights.items()})
        clocks, trend = [Clock(*parts) for parts in state.get("clocks", ())], state.get("trend")
        return cls(statistics, designs, members, targets, state["facts"], clocks, trend and Trend(*trend))


def chunk_rows(columns: int) -> int:
    """How many rows to take at once, so that a wide table's embeddings stay within a few megabytes."""
    return max(LANES, min(CHUNK, 2**14 // columns // LANES * LANES))


def by_chunks(function: Callable[[Tensor], Tensor], x: Floats, dtype: torch.dtype = torch.float64) -> Array:
    """A torch `function` of the rows of `x`, on every core and in bounded memory."""

    @torch.no_grad()
    def chunk(start: int, stop: int) -> Array:
        return function(torch.tensor(x[start:stop])).to(dtype).numpy()

    return np.concatenate(run_torch_blocks(chunk, len(x), chunk_rows(x.shape[1])))
