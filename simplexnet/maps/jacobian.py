"""The derivative of a map at located points, outside its domain too."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from simplexnet._base.checks import Floats
from simplexnet.geometry.locator import Location

if TYPE_CHECKING:
    from simplexnet.maps.plmap import PLMap


def jacobians(f: PLMap, x: Floats, found: Location) -> Floats:
    """(N, m, D) the derivative of `f` at `x`; NaN where the cell is -1."""
    cell, weights, distance = found
    missing = cell < 0
    cell = np.where(missing, f.locator.usable.argmax(), cell)
    weights = np.where(missing[:, None], 1 / weights.shape[1], weights)
    vertices = f.domain.cells[cell]
    corners = f.domain.points[vertices]
    slopes = f.locator.charts.gradients(cell)  # (N, d + 1, D), of the weights
    if (far := distance > f.tolerance).any():
        slopes[far] = _face_slopes(corners[far], weights[far])
    changes = f.values[vertices] - f.values[vertices[:, :1]]
    result = changes.mT @ slopes
    if f.outside == "extend":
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
