"""Telling a jump from a steep slope, without refining the mesh down to it."""

from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Floats
from simplexnet.maps.adaptive.function import Function

_STEPS = 64  # parts that a segment is cut into at a time


class Jump(NamedTuple):
    """A change of value between two points that float64 can barely tell apart."""

    point: Floats
    size: float


def resolution(x: Floats, extent: float) -> Floats:
    """The shortest length worth cutting near the points `x`, (..., D), of a domain of this extent."""
    return np.maximum(4 * np.spacing(np.abs(x)), 1e-100 * extent)


def find_jump(g: Function, a: Floats, b: Floats, eps: float, extent: float) -> Jump | None:
    """Look for a jump above `eps` on the segments from `a` to `b`, by closing in on each one's oddest step."""
    along = np.linspace(0, 1, _STEPS + 1)[:, None]
    while len(a):
        x = a[:, None] + along * (b - a)[:, None]
        x = np.clip(x, np.minimum(a, b)[:, None], np.maximum(a, b)[:, None])
        x[:, -1] = b
        steps = np.diff(g(x.reshape(-1, x.shape[2])).reshape(len(a), _STEPS + 1, -1), axis=1)
        oddness = np.linalg.norm(steps - np.median(steps, axis=1, keepdims=True), axis=2)
        rows, oddest = np.arange(len(a)), oddness.argmax(axis=1)
        sizes = np.linalg.norm(steps[rows, oddest], axis=1)
        a, b = x[rows, oddest], x[rows, oddest + 1]
        alive = np.maximum(sizes, oddness[rows, oddest]) > eps
        ended = (np.abs(b - a) <= resolution(a, extent)).all(axis=1)
        if (jumps := ended & (sizes > eps)).any():
            row = np.where(jumps, sizes, 0).argmax()
            return Jump(a[row], float(sizes[row]))
        a, b = a[alive & ~ended], b[alive & ~ended]
    return None
