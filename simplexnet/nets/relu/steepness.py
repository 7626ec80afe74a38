"""A Lipschitz constant for straight-line distance, also across the notches and holes of a domain.

A segment between two points of the domain runs through cells, where their slopes bound the change, and
jumps between facets of the boundary. A long jump changes a value by at most its range. For two facets that
are near each other, the slope of the steepest jump is a small least-distance problem.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from simplexnet._base.checks import Floats, Ints
from simplexnet.geometry.locate.locator import Locator
from simplexnet.geometry.locate.overlay import nearby_pairs, outward_facets
from simplexnet.maps.conflicts import agreement
from simplexnet.maps.plmap import PLMap
from simplexnet.topology.complex import Complex

NEIGHBOURS = 64  # about how many facets count as near each one


class Steepness(NamedTuple):
    """No output changes faster than `slope`, give or take the gap at which two values count as one."""

    slope: float
    cells: tuple[int, ...]  # the steepest cell, or the two cells that the steepest jump joins


def steepness(f: PLMap, cells: Ints, owners: Ints, opposite: Ints) -> Steepness:
    """Bound the slope of each output of `f` between any two points of `cells`, which fill their space.

    Their boundary is the facet of each cell in `owners` that leaves out its corner `opposite`.
    """
    K, dim = f.domain, f.domain.dim
    slopes = np.linalg.norm(f.gradients[cells], axis=2).max(axis=1)
    floor = agreement(f.values) + 4 * slopes.max() * f.locator.rounding
    facets, outward = outward_facets(f.locator, owners, opposite)
    corners, values = K.points[facets], f.values[facets]  # (facets, D, D), (facets, D, m)
    lower, upper = corners.min(axis=1), corners.max(axis=1)
    least, most = values.min(axis=1), values.max(axis=1)

    share = min(1.0, NEIGHBOURS / len(facets)) ** (1 / max(dim - 1, 1))
    near = share * float(np.linalg.norm(upper.max(axis=0) - lower.min(axis=0))) / 4
    far_slope = (most.max(axis=0) - least.min(axis=0)).max() / near
    found = Steepness(float(max(slopes.max(), far_slope)), (int(cells[slopes.argmax()]),))
    index = Locator(Complex.trusted(K.cells[owners], K.points))  # one row a facet
    for a, b in nearby_pairs(index, K.points, facets, near, scaled=False):
        a, b = a[a < b], b[a < b]
        apart = np.linalg.norm(np.maximum(lower[a] - upper[b], lower[b] - upper[a]).clip(min=0), axis=1)
        spread = np.maximum(most[a] - least[b], most[b] - least[a]).max(axis=1)
        doubtful = spread > floor + found.slope * apart
        a, b = a[doubtful], b[doubtful]
        # A jump leaves one facet outward and enters the other, which rules out flat and convex stretches.
        heights = np.minimum(_height(corners, outward, a, b), _height(corners, outward, b, a))
        facing = heights > f.locator.rounding
        for i, j in zip(a[facing], b[facing], strict=True):
            steps, changes = ((x[i, :, None] - x[j]).reshape(dim * dim, -1) for x in (corners, values))
            if (slope := _steepest_jump(steps, changes, floor, found.slope)) > found.slope:
                found = Steepness(slope, (int(owners[i]), int(owners[j])))
    return found


def _height(corners: Floats, outward: Floats, a: Ints, b: Ints) -> Floats:
    """(pairs,) how far facet `b` reaches beyond the plane of facet `a`."""
    return np.einsum("pcd,pd->pc", corners[b] - corners[a, :1], outward[a]).max(axis=1)


def _steepest_jump(steps: Floats, changes: Floats, floor: float, unit: float) -> float:
    """The least slope that bounds `changes`, less `floor`, over the convex hull of `steps`.

    By duality it is the length of the shortest `g` with `steps @ g >= changes - floor`. Lawson and Hanson
    turn that into non-negative least squares, whose residual r gives |g|² = 1 / r² - 1, here in `unit`s.
    """
    scale = np.abs(steps).max()
    system, target = np.empty((steps.shape[1] + 1, len(steps))), np.zeros(steps.shape[1] + 1)
    system[:-1], target[-1] = steps.T / scale, 1.0
    residual = 1.0
    for needed in (np.vstack([changes.T, -changes.T]) - floor) / (unit * scale):
        system[-1] = needed
        residual = min(residual, nnls(system, target, maxiter=100 * len(steps))[1])
    return unit * math.sqrt(1 - residual**2) / residual if residual > 0 else math.inf
