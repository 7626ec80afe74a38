import copy
import math

import pytest
import torch

from simplexnet.learn.training import WARM_UP, Schedule, train


def fit(start, goal, best, **options):
    """Pull one weight towards `goal`, while validation prefers `best`."""
    model = torch.nn.ParameterList([torch.tensor(start)])
    batches = []

    def loss(rows):
        batches.append(rows)
        return (model[0] - goal) ** 2

    schedule = Schedule(epochs=40, steps=3, batch_size=4, rate=0.05, **options)
    history = train(model, loss, 12, lambda: (model[0] - best) ** 2, schedule, torch.Generator().manual_seed(0))
    return model[0].item(), history, batches


@pytest.mark.parametrize("options", [{}, {"averaging": 10, "clip": 1.0}])
def test_converges_and_sees_every_row_once_an_epoch(options):
    weight, history, batches = fit(0.0, 1.0, 1.0, **options)
    assert weight == pytest.approx(1, abs=0.02) and len(history) == 41
    assert sorted(torch.cat(batches[3:6]).tolist()) == list(range(12))


@pytest.mark.parametrize("averaging", [0, 10])
def test_stops_early_with_the_best_weights(averaging):
    weight, history, _ = fit(0.0, 3.0, 1.0, patience=3, averaging=averaging)
    best = min(history, key=lambda epoch: epoch.validation_loss)
    assert history[-1].number == best.number + 3
    assert (weight - 1) ** 2 == pytest.approx(best.validation_loss, rel=1e-3)


@pytest.mark.parametrize("goal", [3.0, float("nan")])
def test_keeps_the_given_weights_if_training_only_harms(goal):
    assert fit(0.5, goal, 0.5)[0] == 0.5


def test_takes_the_steps_of_torchs_adamw():
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(20, 3, generator=generator, dtype=torch.float64)
    model = torch.nn.Sequential(torch.nn.Linear(3, 5), torch.nn.Tanh(), torch.nn.Linear(5, 1)).double()
    twin, falling = copy.deepcopy(model), iter([1, 0])

    def loss(net):
        return (net(x)[:, 0] - x.prod(dim=1)).square().mean()

    schedule = Schedule(1, 30, 20, rate=0.05, weight_decay=0.3, clip=0.2, rate_factors={"2.": 0.5})
    train(model, lambda _: loss(model), 20, lambda: next(falling), schedule, generator)
    groups = [{"params": [p], "weight_decay": decay} for p, decay in zip(twin.parameters(), [0.3, 0] * 2, strict=True)]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99))
    for done in (torch.arange(30).double() + 0.5).div(30).tolist():
        for group, rate in zip(optimiser.param_groups, [0.05, 0.05, 0.025, 0.025], strict=True):
            group["lr"] = rate * min(done / WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2
        optimiser.zero_grad()
        loss(twin).backward()
        torch.nn.utils.clip_grad_norm_(twin.parameters(), 0.2)
        optimiser.step()
    torch.testing.assert_close(model.state_dict(), twin.state_dict(), rtol=0, atol=1e-5)
