"""The one training loop."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from simplexnet._base.checks import Array
from simplexnet._base.errors import InputError
from simplexnet.learn.training_kernels import Adam, adamw

WARM_UP = 0.03  # of all steps


class Schedule(NamedTuple):
    """How to train: AdamW, with a rate that warms up and then falls to zero along a cosine."""

    epochs: int  # each ends with a validation
    steps: int  # in one epoch
    batch_size: int
    rate: float = 1e-3
    weight_decay: float = 0.0  # of parameters that are not biases
    patience: int | None = None  # stop after this many epochs with no better validation loss
    averaging: float = 0.0  # validate and keep a moving average of the weights, over about this many steps
    clip: float | None = None  # the largest norm of a gradient
    rate_factors: Mapping[str, float] = {}  # for the parameters whose names start with a key


class Epoch(NamedTuple):
    """The losses after an epoch. Epoch 0 is the model as it was given."""

    number: int
    training_loss: float
    validation_loss: float


class Gradient(NamedTuple):
    """A loss that was differentiated without autograd."""

    loss: float
    slopes: Array  # by all trained parameters, end to end


def train(
    model: nn.Module,
    batch_loss: Callable[[Tensor], Tensor | Gradient],
    rows: int,
    validation_loss: Callable[[], Tensor | float],
    schedule: Schedule,
    generator: torch.Generator,
    progress: Callable[[Epoch], None] | None = None,
) -> list[Epoch]:
    """Train `model`, and leave it in eval mode with the weights that had the lowest validation loss.

    The weights as given compete too, so training never makes the validation loss worse. Those that are
    trained must be on the CPU, and all float32 or all float64.

    Parameters
    ----------
    batch_loss
        The loss on the training examples with the given indices, which are below `rows`; or its `Gradient`.
    validation_loss
        The loss to select by. It is called in eval mode, without gradients.
    generator
        The source of the order of examples.
    progress
        Called after each epoch.
    """
    named = {name: p for name, p in model.named_parameters() if p.requires_grad}
    parameters = list(named.values())
    weights = nn.utils.parameters_to_vector(parameters).detach()
    nn.utils.vector_to_parameters(weights, parameters)  # Each is now a view, so one pass updates them all.
    state = _optimiser(named, weights, schedule)
    average = torch.from_numpy(state.average) if schedule.averaging else weights
    batches = _batches(rows, schedule.batch_size, generator)

    @torch.no_grad()
    def validate() -> float:
        current = weights.clone()
        weights.copy_(average)
        model.eval()
        loss = float(validation_loss())
        weights.copy_(current)
        return loss

    def take(step: int) -> float:
        found = batch_loss(next(batches))
        loss, gradient = found if isinstance(found, Gradient) else _differentiated(found, parameters)
        if schedule.clip and (norm := float(torch.from_numpy(gradient).norm())) > schedule.clip:
            gradient *= schedule.clip / norm
        done = (step + 0.5) / (schedule.epochs * schedule.steps)
        pace = min(done / WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2
        # Early on the average is shorter, so that it soon forgets the initial weights.
        adamw(state, gradient, step + 1, pace, 1 / max(1, min(schedule.averaging, step / 4)))
        return loss

    history = [Epoch(0, math.nan, validate())]
    best, best_weights = history[0], weights.clone()
    if not math.isfinite(best.validation_loss):
        raise InputError(f"the validation loss is {best.validation_loss} before any training")
    for number in range(1, schedule.epochs + 1):
        model.train()
        with torch.enable_grad():
            losses = [take(step) for step in range((number - 1) * schedule.steps, number * schedule.steps)]
        epoch = Epoch(number, sum(losses) / len(losses), validate())
        history.append(epoch)
        if progress:
            progress(epoch)
        if epoch.validation_loss < best.validation_loss:
            best = epoch
            best_weights.copy_(average)
        elif number - best.number >= (schedule.patience or math.inf) or math.isnan(epoch.training_loss):
            break
    weights.copy_(best_weights)
    for parameter in parameters:
        parameter.data = parameter.data.clone()  # Exporters take tensors that share memory for tied weights.
    model.eval()
    return history


def _differentiated(loss: Tensor, parameters: list[nn.Parameter]) -> Gradient:
    parts = torch.autograd.grad(loss, parameters, materialize_grads=True)
    return Gradient(loss.item(), torch.cat([part.reshape(-1) for part in parts]).numpy())


def _optimiser(named: dict[str, nn.Parameter], weights: Tensor, schedule: Schedule) -> Adam:
    factors = [next((f for start, f in schedule.rate_factors.items() if name.startswith(start)), 1.0) for name in named]
    flat = weights.numpy()
    return Adam(
        flat,
        average=flat.copy(),
        first=np.zeros_like(flat),
        second=np.zeros_like(flat),
        bounds=np.cumsum([0, *(parameter.numel() for parameter in named.values())]),
        rates=schedule.rate * np.array(factors, np.float64),
        decays=np.array([0.0 if "bias" in name else schedule.weight_decay for name in named], np.float64),
    )


def _batches(rows: int, size: int, generator: torch.Generator) -> Iterator[Tensor]:
    """Full batches without end, from one shuffle after another."""
    size = min(size, rows)
    while True:
        yield from torch.randperm(rows, generator=generator)[: rows - rows % size].split(size)
