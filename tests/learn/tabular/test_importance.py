import itertools

import numpy as np
import pytest

from simplexnet.learn.tabular.importance import strongest


def function(x):
    """Orthogonal terms with variances 4, 9 and 1."""
    return (2 * x[:, 0] + 3 * x[:, 1] * x[:, 2] + x[:, 2] * x[:, 3] * x[:, 4])[:, None]


@pytest.mark.parametrize(
    ("size", "variances"),
    [
        (1, {(2,): 10, (1,): 9, (0,): 4}),
        (2, {(1, 2): 9, (2, 3): 1, (2, 4): 1, (3, 4): 1}),
        (3, {(2, 3, 4): 1}),
    ],
)
def test_finds_the_known_shares_of_variance(size, variances):
    x, other = np.random.default_rng(0).choice([-1.0, 1.0], (2, 20_000, 8))
    found = strongest(function, x, other, itertools.combinations(range(8), size), len(variances))
    assert found == pytest.approx({simplex: variance / 14 for simplex, variance in variances.items()}, rel=0.06)
