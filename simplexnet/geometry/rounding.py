"""How finely a mesh's coordinates are known, and so how near to it a point counts as inside."""

import math

import numpy as np

from simplexnet._base.checks import Floats

RELATIVE_TOLERANCE = 1e-6

# Coordinates on a coarser lattice than this share of the diagonal were chosen so, not rounded.
COARSEST_ROUNDING = 2e-5


def float_rounding(bounds: Floats) -> float:
    """A distance that covers the float64 rounding of any point computed within `bounds`, (2, D)."""
    return max(4 * np.finfo(np.float64).eps * float(np.linalg.norm(np.abs(bounds).max(axis=0))), 1e-150)


def default_tolerance(bounds: Floats, sample: Floats) -> float:
    """1e-6 of the diagonal, or more if the sampled vertices show that their file rounded more."""
    diagonal = float(np.linalg.norm(bounds[1] - bounds[0]))
    step = _lattice_step(sample, COARSEST_ROUNDING * diagonal, RELATIVE_TOLERANCE * diagonal / 4)
    return max(RELATIVE_TOLERANCE * diagonal, float_rounding(bounds), step * math.sqrt(bounds.shape[1]) / 2)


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
