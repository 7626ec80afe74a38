"""The one training loop."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from simplexnet._base.errors import InputError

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


def train(
    model: nn.Module,
    batch_loss: Callable[[Tensor], Tensor],
    rows: int,
    validation_loss: Callable[[], Tensor | float],
    schedule: Schedule,
    generator: torch.Generator,
    progress: Callable[[Epoch], None] | None = None,
) -> list[Epoch]:
    """Train `model`, and leave it in eval mode with the weights that had the lowest validation loss.

    The weights as given compete too, so training never makes the validation loss worse.

    Parameters
    ----------
    batch_loss
        The loss on the training examples with the given indices, which are below `rows`.
    validation_loss
        The loss to select by. It is called in eval mode, without gradients.
    generator
        The source of the order of examples.
    progress
        Called after each epoch.
    """
    named = {name: p for name, p in model.named_parameters() if p.requires_grad}
    parameters = list(named.values())
    optimiser = torch.optim.AdamW(_groups(named, schedule), betas=(0.9, 0.99), fused=True)
    peaks = [group["lr"] for group in optimiser.param_groups]
    weights = [p.detach() for p in parameters]
    average = _copies(weights) if schedule.averaging else weights
    batches = _batches(rows, schedule.batch_size, generator)

    @torch.no_grad()
    def validate() -> float:
        current = _copies(weights) if schedule.averaging else weights
        torch._foreach_copy_(weights, average)
        model.eval()
        loss = float(validation_loss())
        torch._foreach_copy_(weights, current)
        return loss

    @torch.enable_grad()
    def take(step: int) -> float:
        done = (step + 0.5) / (schedule.epochs * schedule.steps)
        for group, peak in zip(optimiser.param_groups, peaks, strict=True):
            group["lr"] = peak * min(done / WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2
        loss = batch_loss(next(batches))
        loss.backward()
        if schedule.clip:
            nn.utils.clip_grad_norm_(parameters, schedule.clip)
        optimiser.step()
        for parameter in parameters:
            parameter.grad = None
        if schedule.averaging:
            # Early on the average is shorter, so that it soon forgets the initial weights.
            torch._foreach_lerp_(average, weights, 1 / max(1, min(schedule.averaging, step / 4)))
        return loss.item()

    history = [Epoch(0, math.nan, validate())]
    best, best_weights = history[0], _copies(weights)
    if not math.isfinite(best.validation_loss):
        raise InputError(f"the validation loss is {best.validation_loss} before any training")
    for number in range(1, schedule.epochs + 1):
        model.train()
        losses = [take(step) for step in range((number - 1) * schedule.steps, number * schedule.steps)]
        epoch = Epoch(number, sum(losses) / len(losses), validate())
        history.append(epoch)
        if progress:
            progress(epoch)
        if epoch.validation_loss < best.validation_loss:
            best = epoch
            torch._foreach_copy_(best_weights, average)
        elif number - best.number >= (schedule.patience or math.inf) or math.isnan(epoch.training_loss):
            break
    torch._foreach_copy_(weights, best_weights)
    model.eval()
    return history


def _copies(tensors: list[Tensor]) -> list[Tensor]:
    return [tensor.clone() for tensor in tensors]


def _groups(named: dict[str, nn.Parameter], schedule: Schedule) -> list[dict]:
    """The optimiser's groups: as few as the rates and decays allow, since each costs a call a step."""
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, parameter in named.items():
        factor = next((f for start, f in schedule.rate_factors.items() if name.startswith(start)), 1.0)
        decay = 0.0 if "bias" in name else schedule.weight_decay
        groups.setdefault((schedule.rate * factor, decay), []).append(parameter)
    return [{"params": group, "lr": rate, "weight_decay": decay} for (rate, decay), group in groups.items()]


def _batches(rows: int, size: int, generator: torch.Generator) -> Iterator[Tensor]:
    """Full batches without end, from one shuffle after another."""
    size = min(size, rows)
    while True:
        yield from torch.randperm(rows, generator=generator)[: rows - rows % size].split(size)
