"""Logistic regression for the values at a cage's vertices, by nonlinear conjugate gradients."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet.learn.simplicial.logistic_kernels import fill_softmax
from simplexnet.maps.fitting.least_squares import Bending, Problem, Solver
from simplexnet.maps.multigrid.solver import COLUMNS

SETTLED = 1e-4  # the share of the objective that a step must remove, for the iteration to go on
MAX_STEPS = 50


class Examples(NamedTuple):
    """Labelled points in a cage."""

    design: sparse.csr_array  # (N, n) from values at the vertices to values at the points
    labels: Ints  # (N,)
    weight: float  # of each

    def where(self, chosen: Array) -> "Examples":
        """Some of the examples."""
        return Examples(self.design[chosen], self.labels[chosen], self.weight)


def softmax(scores: Floats) -> tuple[Floats, Floats]:
    """The (N, m) probabilities for some scores, and (N,) the logarithm of the sum of their exponentials."""
    probabilities, totals = np.empty_like(scores), np.empty(len(scores))
    fill_softmax(scores, probabilities, totals)
    return probabilities, totals


def losses(examples: Examples, values: Floats) -> tuple[Floats, Floats]:
    """(N,) each: the cross-entropy, and the doubt, which is the chance that two draws of the class differ."""
    scores = examples.design @ values
    probabilities, totals = softmax(scores)
    doubts = np.einsum("ij,ij->i", probabilities, 1 - probabilities)
    return totals - scores[np.arange(len(scores)), examples.labels], doubts


def preconditioner(examples: Examples, energy: Bending, smoothing: float, values: Floats) -> Solver:
    """The least-squares problem whose matrix is near the loss's Hessian at `values`."""
    curvatures = examples.weight * (losses(examples, values)[1] + 1e-4)
    return Problem(sparse.diags_array(np.sqrt(curvatures)) @ examples.design, energy).solver(smoothing)


def minimise(examples: Examples, solver: Solver, values: Floats) -> Floats:
    """The (n, m) values of least cross-entropy plus half the `solver`'s penalty, from `values` on."""
    design, labels, weight = examples
    truth = np.arange(len(labels)) * values.shape[1] + labels
    blocks = [slice(start, start + COLUMNS) for start in range(0, values.shape[1], COLUMNS)]

    def penalty(u: Floats) -> Floats:
        return solver.smoothing * (solver.kinks @ u) + solver.pull * u

    def state(u: Floats, scores: Floats, forces: Floats) -> tuple[float, Floats]:
        probabilities, totals = softmax(scores)
        return weight * (totals - scores.take(truth)).sum() + _dot(u, forces) / 2, probabilities

    scores, forces = design @ values, penalty(values)
    objective, probabilities = state(values, scores, forces)
    direction, earlier, progress = np.zeros_like(values), np.zeros_like(values), 1.0
    for _ in range(MAX_STEPS):
        misses = -probabilities
        misses.ravel()[truth] += 1
        descent = weight * (design.T @ misses) - forces
        guess = np.hstack([solver.multigrid.cycle(descent[:, block]) for block in blocks])
        direction = guess + max(_dot(descent - earlier, guess) / progress, 0) * direction  # Polak and Ribiere's rule
        earlier, progress = descent, _dot(descent, guess)
        change, push = design @ direction, penalty(direction)
        centred = change - np.einsum("ij,ij->i", probabilities, change)[:, None]
        curvature = weight * _dot(probabilities * centred, centred) + _dot(direction, push)
        if not (progress > 0 and curvature > 0):
            break
        for step in _dot(descent, direction) / curvature * 0.5 ** np.arange(20):  # Newton's step along the line
            moved = values + step * direction, scores + step * change, forces + step * push
            lower, likelier = state(*moved)
            if lower <= objective:
                break
        else:
            break
        (values, scores, forces), probabilities, gain, objective = moved, likelier, objective - lower, lower
        if gain < SETTLED * objective:
            break
    return values


def _dot(a: Floats, b: Floats) -> float:
    return float(np.einsum("ij,ij", a, b))
