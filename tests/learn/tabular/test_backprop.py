import numpy as np
import pytest
import torch

import simplexnet as sn
from simplexnet.learn.tabular.backprop import Backprop
from simplexnet.learn.tabular.embedding import Scaler, Statistics
from simplexnet.learn.tabular.ensemble import Classes, Design, Numbers

COMPLEXES = {"mixed": [(0, 1, 2, 4), (1, 2, 4, 5), (0, 3), (6,)], "no edges": [(j,) for j in range(7)]}


@pytest.mark.parametrize("cells", COMPLEXES.values(), ids=COMPLEXES)
@pytest.mark.parametrize(
    ("counts", "levels", "channels", "batch"),
    [(None, [0] * 7, 8, 32), (None, [0, 3, 0, 0, 0, 0, 9], 1, 5), ([3, 1, 2], [4, 0, 0, 0, 2, 0, 0], 6, 70)],
)
def test_gives_the_losses_and_gradients_of_autograd(cells, counts, levels, channels, batch):
    rng, generator, levels = np.random.default_rng(0), torch.Generator().manual_seed(0), np.array(levels)
    x = np.where(levels, rng.integers(levels + 1, size=(150, 7)), rng.standard_t(2, size=(150, 7)))
    x[rng.random(x.shape) < 0.1] = np.nan
    if counts:
        targets, y = Classes(counts), np.hstack([np.eye(k)[rng.integers(k, size=150)] for k in counts])
    else:
        targets, y = Numbers(np.zeros(2), np.ones(2)), rng.normal(size=(150, 2))
    member = Design(sn.Complex(cells), "hnn", channels, 16, rng.random(7), 1.0).build(levels, targets.width, generator)
    for parameter in member.parameters():
        parameter.data += 0.2 * torch.randn(parameter.shape, generator=generator)
    scaled, shares = Scaler(Statistics.of(x, levels))(torch.tensor(x)).float(), rng.random(150).astype(np.float32)
    backprop = Backprop(member, targets, scaled.numpy(), y.astype(np.float32), shares, batch)

    losses = targets.losses(member(scaled), torch.tensor(y).float()) * torch.tensor(shares)
    np.testing.assert_allclose(backprop.losses(np.arange(150)), losses.detach(), rtol=1e-4, atol=1e-5)
    for rows in rng.permutation(150)[: 2 * batch].reshape(2, batch):
        loss, slopes = backprop(rows)
        parts = torch.autograd.grad(losses[rows].mean(), member.parameters(), retain_graph=True, materialize_grads=True)
        assert loss == pytest.approx(losses[rows].mean().item(), rel=1e-5)
        expected = torch.cat([part.ravel() for part in parts]).numpy()
        np.testing.assert_allclose(slopes, expected, rtol=0, atol=2e-5 * np.abs(expected).max())
