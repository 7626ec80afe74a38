"""How far above a cell of a hypersurface a point may be, with that cell sure to be the closest.

Take a point at height h, whose foot is m inside a facet. A cell beyond that facet which rises at a slope of at most
s is further away than h if m >= h (sqrt(1 + s^2) - 1) / s. A cell that is beyond no facet limits h itself.
"""

import numpy as np

from simplexnet._base.arrays import lengths
from simplexnet._base.checks import Floats
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.locate.locator import Locator

HIGHEST = 1.5  # least heights of the cell, beyond which a point is not vouched for
MOST_NEIGHBOURS = 200  # on average; more, as in a fan, are not worth examining


def clearances(locator: Locator) -> Floats:
    """(k, 2, d + 2) limits, below and above each cell: on the height over each weight, and on the height itself.

    A point whose weights are all positive, and whose height keeps to these, is closest to that cell.
    """
    K, charts = locator.complex, locator.charts
    limits = np.zeros((len(K.cells), 2, K.dim + 2))
    # A cell that touches a corner is beyond no single facet, but beyond the mean of those at the corner.
    sets = np.vstack([np.eye(K.dim + 1), *([1 - np.eye(K.dim + 1)] if K.dim > 1 else [])])

    def block(start: int, stop: int) -> None:
        cells = start + np.flatnonzero(locator.usable[start:stop])
        corners, gradients = K.points[K.cells[cells]], charts.gradients(cells)
        heights = 1 / lengths(gradients)
        highest = HIGHEST * heights.min(axis=1)
        boxes = corners.min(axis=1), corners.max(axis=1), 2 * highest
        if len(locator.overlapping(*(part[::16] for part in boxes))[0]) > MOST_NEIGHBOURS * len(cells[::16]):
            return
        own, other = locator.overlapping(*boxes)
        own, other = own[cells[own] != other], other[cells[own] != other]
        offsets = K.points[K.cells[other]] - corners[own, :1]  # (pairs, d + 1, D)
        beyond = -(offsets @ gradients[own].mT + np.eye(K.dim + 1)[0]) * heights[own, None]
        beyond, noise = beyond @ (sets.T / sets.sum(axis=1)), 8 * locator.rounding
        apart = (beyond >= -noise).all(axis=1)  # (pairs, sets)
        for side in range(2):
            rises = (offsets @ charts.normals(cells)[own].mT) * (2 * side - 1)
            slopes = (np.maximum(rises - noise, 0) / np.maximum(beyond, noise)).max(axis=1)
            slopes, best = np.where(apart, slopes, np.inf).min(axis=1), np.where(apart, slopes, np.inf).argmin(axis=1)
            steepest, ceiling = np.zeros(heights.shape), highest.copy()
            np.maximum.at(steepest, own, np.where(np.isfinite(slopes), slopes, 0)[:, None] * sets[best])
            threat = np.isinf(slopes) & (rises.max(axis=(1, 2)) > noise)
            np.minimum.at(ceiling, own[threat], rises[threat].min(axis=(1, 2)).clip(0) / 2)
            margins = np.maximum(steepest / (np.hypot(1, steepest) + 1), 1e-6)
            limits[cells, side] = np.column_stack([heights / margins, ceiling])

    run_blocks(block, len(K.cells), 2048)
    return limits
