"""How finely a mesh's coordinates are known, and so how near to it a point counts as inside."""

import math

import numpy as np

from simplexnet._base.checks import Floats
from simplexnet.topology.complex import Complex

RELATIVE_TOLERANCE = 1e-6

# Coordinates on a coarser lattice than this share of the diagonal were chosen so, not rounded.
COARSEST_ROUNDING = 2e-5
# In a domain that fills its space, those two give at most these shares of its narrowest side.
OF_NARROWEST = np.array([1e-3, 1e-2])


def float_rounding(bounds: Floats) -> float:
    """A distance that covers the float64 rounding of any point computed within `bounds`, (2, D)."""
    return max(4 * np.finfo(np.float64).eps * float(np.linalg.norm(np.abs(bounds).max(axis=0))), 1e-150)


def default_tolerance(K: Complex, bounds: Floats) -> float:
    """1e-6 of the diagonal, or more if the vertices show that their file rounded more; less in a very thin domain."""
    diagonal, sample = float(np.linalg.norm(bounds[1] - bounds[0])), K.points[K.cells[:: 1 + len(K.cells) // 512]]
    step = _lattice_step(sample, COARSEST_ROUNDING * diagonal, RELATIVE_TOLERANCE * diagonal / 4)
    wanted = np.array([RELATIVE_TOLERANCE * diagonal, step * math.sqrt(bounds.shape[1]) / 2])
    if K.dim == K.ambient_dim and (wanted > OF_NARROWEST * _narrowest(sample.reshape(-1, K.dim))).any():
        wanted = np.minimum(wanted, OF_NARROWEST * _narrowest(K.points[np.unique(K.cells)]))
    return max(float(wanted.max()), float_rounding(bounds))


def _narrowest(points: Floats) -> float:
    """The least width of some points, along a coordinate axis or one of their principal axes."""
    offsets = points - points.mean(axis=0)
    axes = np.linalg.svd(offsets, full_matrices=False)[2]
    return float(np.ptp(np.hstack([offsets, offsets @ axes.T]), axis=0).min())


def _lattice_step(sample: Floats, coarsest: float, finest: float) -> float:
    """The float32 or decimal step that the coordinates were rounded to, if it is between these; else 0."""
    if not finest > 0:
        return 0.0
    largest = np.abs(sample).max()
    steps = [10.0**power for power in range(math.floor(math.log10(coarsest)), math.floor(math.log10(finest)), -1)]
    if (single := math.ulp(largest) * 2**29) <= coarsest:
        steps.append(single)
    for step in sorted(steps, reverse=True):
        # Float32 is finer for smaller numbers, so only the largest show its step.
        counts = (sample[np.abs(sample) >= step * 2**23] if step == single else sample) / step
        whole = counts.round()
        if np.abs(counts - whole).max() < 1e-3 and len(np.unique(whole % 10)) == 10:
            return step
    return 0.0
