"""The derivative of a map at located points, outside its domain too."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from simplexnet._base.checks import Floats
from simplexnet.geometry.locate.locator import Location, Locator

if TYPE_CHECKING:
    from simplexnet.maps.plmap import PLMap


def weight_slopes(locator: Locator, found: Location) -> Floats:
    """(N, d + 1, D) the gradients of the located weights; zero where the cell is -1."""
    K, (cell, weights, distance) = locator.complex, found
    slopes = locator.charts.gradients(cell.clip(0))
    if (far := distance > locator.tolerance).any():
        slopes[far] = _face_slopes(K.points[K.cells[cell[far]]], weights[far])
    slopes[cell < 0] = 0
    return slopes


def jacobians(f: PLMap, x: Floats, found: Location) -> Floats:
    """(N, m, D) the derivative of `f` at `x`; NaN where the cell is -1."""
    missing, slopes = found.cell < 0, weight_slopes(f.locator, found)
    vertices = f.domain.cells[found.cell]
    changes = f.values[vertices] - f.values[vertices[:, :1]]
    result = changes.mT @ slopes
    if f.outside == "extend":
        corners, weights = f.domain.points[vertices], np.where(missing[:, None], 0, found.weights)
        edges, frames = corners - corners[:, :1], f.frames[vertices]
        offsets = np.where(missing[:, None], 0, x - corners[:, 0] - (weights[:, None] @ edges)[:, 0])
        result += np.einsum("nimd,nd->nmi", frames, offsets) @ slopes
        result += np.einsum("ni,nimd->nmd", weights, frames) @ (np.eye(x.shape[1]) - edges.mT @ slopes)
    result[missing] = np.nan
    return result


def _face_slopes(corners: Floats, weights: Floats) -> Floats:
    """(N, d + 1, D) the gradients of the weights of a closest point, which slides within its own face."""
    rows, base = np.arange(len(weights)), weights.argmax(axis=1)
    edges = (corners - corners[rows, base][:, None]) * (weights > 0)[..., None]
    slopes = np.linalg.pinv(edges, rtol=1e-14).mT
    slopes[rows, base] -= slopes.sum(axis=1)
    return slopes
