"""Training the members of an ensemble side by side."""

import math
import threading
from concurrent.futures import CancelledError
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from simplexnet._base.checks import Array, Floats
from simplexnet._base.reports import Progress
from simplexnet.learn.tabular.backprop import Backprop
from simplexnet.learn.tabular.embedding import Scaler, Statistics
from simplexnet.learn.tabular.ensemble import Classes, Design, Numbers, by_chunks, chunk_rows
from simplexnet.learn.tabular.recipes import Recipe
from simplexnet.learn.threads import run_torch_blocks
from simplexnet.learn.training import Epoch, Gradient, train

VALIDATION_ROWS = 4096  # at most; more would only take rows and time from training
FAILURE_MARGIN = 3.5  # standard errors


class Member(NamedTuple):
    """A trained network, and how it did on its own validation rows."""

    design: Design
    network: nn.Sequential
    history: list[Epoch]
    losses: Array  # (validation rows,)


def fit_members(
    recipe: Recipe,
    statistics: Statistics,
    x: Floats,
    y: Array,
    weights: Floats,
    targets: Numbers | Classes,
    rng: np.random.Generator,
    progress: Progress | None,
) -> list[Member]:
    """Design and train the members on (rows, n) numbers and (rows, outputs) standard scores or indicators.

    The (rows,) `weights` average one.
    Each member validates on another slice of the rows, so the ensemble as a whole learns from all of them.
    """
    scaled = torch.from_numpy(by_chunks(Scaler(statistics), x, torch.float32))
    answers, shares = torch.tensor(y, dtype=torch.float32), torch.tensor(weights, dtype=torch.float32)
    designs = recipe.designs(x, scaled[:, :, 1].numpy(), y, weights, rng)
    order, seeds = torch.from_numpy(rng.permutation(len(x))), rng.integers(2**31, size=len(designs))
    held = int(np.clip(round(len(x) * recipe.validation_fraction), 1, min(len(x) - 1, VALIDATION_ROWS)))
    abandoned = threading.Event()

    def fit(index: int) -> Member:
        generator = torch.Generator().manual_seed(int(seeds[index]))
        network = designs[index].build(statistics.levels, targets.width, generator)
        validation, training = order.roll(-index * held).tensor_split([held])
        schedule = recipe.schedule(network, len(training))

        backprop = None
        if designs[index].gains is not None and recipe.architecture == "hnn":
            backprop = Backprop(network, targets, scaled.numpy(), answers.numpy(), shares.numpy(), schedule.batch_size)

        def losses(rows: Tensor) -> Tensor:
            found = targets.losses(network(scaled.index_select(0, rows)), answers.index_select(0, rows))
            return found * shares.index_select(0, rows)

        def batch_loss(batch: Tensor) -> Tensor | Gradient:
            if abandoned.is_set():
                raise CancelledError
            rows = training.index_select(0, batch)
            return backprop(rows.numpy()) if backprop else losses(rows).mean()

        @torch.no_grad()
        def validation_losses() -> Array:
            if backprop:
                found = backprop.losses(validation.numpy())
            else:
                found = torch.cat([losses(rows) for rows in validation.split(chunk_rows(x.shape[1]))]).numpy()
            return found / (float(shares[validation].mean()) + 1e-30)

        def report(epoch: Epoch) -> None:
            if progress and (epoch.number % 10 == 0 or epoch.number == schedule.epochs):
                state = f"{epoch.number / schedule.epochs:.0%}, validation loss {epoch.validation_loss:.4g}"
                progress(f"network {index + 1} of {len(designs)}: {state}")

        history = train(
            network, batch_loss, len(training), lambda: validation_losses().mean(), schedule, generator, report
        )
        return Member(designs[index], network, history, validation_losses())

    def fit_unless_abandoned(index: int, _: int) -> Member | None:
        """After Ctrl-C or an error in one member, the others stop at their next step."""
        try:
            return fit(index)
        except CancelledError:
            return None
        except BaseException:
            abandoned.set()
            raise

    try:
        return without_failures(list(filter(None, run_torch_blocks(fit_unless_abandoned, len(designs), 1))))
    finally:
        abandoned.set()


def without_failures(members: list[Member]) -> list[Member]:
    """Leave out those that are worse than the best by more than their different rows can explain.

    Such a member has missed an effect that the others found, and would only dilute it.
    """
    best = min((member.losses for member in members), key=np.mean)
    if len(best) < 100:  # too few rows to trust a standard error
        return members

    def failed(losses: Array) -> bool:
        return losses.mean() - best.mean() > FAILURE_MARGIN * math.sqrt((losses.var() + best.var()) / len(best))

    return [member for member in members if not failed(member.losses)]
