"""The softmax, in one pass. NumPy is slow along a short last axis."""

import numpy as np

from simplexnet._base.checks import Floats
from simplexnet._base.jit import hot_kernel


@hot_kernel
def fill_softmax(scores: Floats, probabilities: Floats, totals: Floats) -> None:
    """Write each row's probabilities, and the logarithm of the sum of its exponentials."""
    for row in range(len(scores)):
        top, total = scores[row, 0], 0.0
        for column in range(scores.shape[1]):
            top = max(top, scores[row, column])
        for column in range(scores.shape[1]):
            probabilities[row, column] = np.exp(scores[row, column] - top)
            total += probabilities[row, column]
        for column in range(scores.shape[1]):
            probabilities[row, column] /= total
        totals[row] = top + np.log(total)
