"""The thin-plate spline through a few pairs, with its smoothing chosen by leaving each point out."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from simplexnet._base.arrays import lengths
from simplexnet._base.checks import Floats
from simplexnet._base.threads import run_blocks
from simplexnet.maps.fitting.least_squares import THIN, Trend, affine_trend

SMOOTHINGS = 1e-13 * 4.0 ** np.arange(24)  # of the kernel's largest eigenvalue; the first interpolates
WORSE, WILD = 1.5, 8.0  # times the best held-out error: interpolation is given up, and even for trusted pairs
ENTRIES = 1 << 15  # of the kernel at a time, which stay in the cache


class Spline(NamedTuple):
    """An affine trend, plus a sum of r^2 log r about some centres, plus an affine function of its own.

    On a line the sum is of r^3, which gives the natural cubic spline.
    """

    trend: Trend
    extent: float  # the unit of length
    centres: Floats  # (N, D) from the trend's centre
    weights: Floats  # (N + 1 + D, m)

    def basis(self, x: Floats) -> Floats:
        """(len(x), N + 1 + D) the functions that `weights` mix."""
        own, table = (x - self.trend.centre) / self.extent, np.empty((len(x), len(self.weights)))
        run_blocks(lambda a, b: _fill(own[a:b], self.centres, table[a:b]), len(x), 1 + ENTRIES // len(self.centres))
        return table

    def __call__(self, x: Floats) -> Floats:
        """(len(x), m) the values."""
        parts = run_blocks(lambda a, b: self.basis(x[a:b]) @ self.weights, len(x), 1 + ENTRIES // len(self.centres))
        return self.trend(x) + np.concatenate(parts)


class Smoothed(NamedTuple):
    """A spline, and how it was chosen."""

    spline: Spline
    response: Floats  # (N + 1 + D, N) from the values at the centres to the weights
    smoothing: float  # zero if it interpolates
    held_out: Floats  # (N, m) at each centre, the value of the spline through the others


def smoothing_spline(x: Floats, y: Floats, trusted: bool) -> Smoothed:
    """For distinct points, more than an affine map needs. It interpolates unless smoothing clearly predicts better.

    `trusted` pairs are smoothed only if interpolation would swing wildly, as between close points that move apart.
    One eigendecomposition gives every smoothing's spline, and every held-out value in closed form.
    """
    trend, extent = affine_trend(x, y), float(np.ptp(x, axis=0).max())
    centres, targets = (x - trend.centre) / extent, y - trend(x)
    kernel, affine = np.split(_fill(centres, centres, np.empty((len(x), len(x) + 1 + x.shape[1]))), [len(x)], axis=1)
    span, spreads, axes = np.linalg.svd(affine, full_matrices=False)
    span, spreads, axes = span[:, (known := spreads > THIN * spreads[1:].max(initial=0))], spreads[known], axes[known]
    # The kernel's weights must not see affine functions, so those are given the eigenvalue -1 and left out.
    seen = kernel @ span
    seen -= span @ (span.T @ seen - np.eye(len(spreads))) / 2
    roots, modes = np.linalg.eigh(kernel - seen @ span.T - span @ seen.T)
    roots, modes = np.maximum(roots[len(spreads) :], 0), modes[:, len(spreads) :]

    gains = 1 / (roots[:, None] + SMOOTHINGS * roots[-1])
    leverages = modes**2 @ gains  # zero at a point without which the affine part is open
    weights = modes @ (gains[:, :, None] * (modes.T @ targets)[:, None]).reshape(len(roots), -1)
    leverages[(modes**2).sum(axis=1) < 1e-9] = np.inf
    misses = weights.reshape(len(x), len(SMOOTHINGS), -1) / leverages[..., None]
    squares = lengths(misses) ** 2
    errors = np.sqrt(squares.mean(axis=0))
    gain = squares[:, 0] - squares[:, best := int(errors.argmin())]
    is_clear = gain.mean() > 2 * gain.std() / math.sqrt(len(x)) or errors[0] > WORSE * errors[best]
    best = int(np.argmax(errors <= WILD * errors[best])) if trusted else best * bool(is_clear)

    radial = modes * gains[:, best] @ modes.T
    response = np.vstack([radial, axes.T / spreads @ (span.T - span.T @ kernel @ radial)])
    spline = Spline(trend, extent, centres, response @ targets)
    return Smoothed(spline, response, float(SMOOTHINGS[best]) * (best > 0), y - misses[:, best])


def _fill(x: Floats, centres: Floats, table: Floats) -> Floats:
    squares, count = cdist(x, centres, "sqeuclidean"), len(centres)
    np.multiply(squares, np.log(squares + 1e-300) if x.shape[1] > 1 else np.sqrt(squares), out=table[:, :count])
    table[:, count], table[:, count + 1 :] = 1, x
    return table
