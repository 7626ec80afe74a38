"""The per-vertex frames that carry a map beyond its domain, for `outside="extend"`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from simplexnet._base.checks import Array, Floats

if TYPE_CHECKING:
    from simplexnet.maps.plmap import PLMap


def vertex_frames(f: PLMap) -> Floats:
    """(n, m, D) at each vertex, the mean frame of the cells round it, weighted by their measures.

    A cell's frame is its gradient. Where a hypersurface moves within its own space, the frame also
    sends the normal to the image's normal. Other maps are constant in the directions that leave a cell.
    """
    K = f.domain
    cells = np.flatnonzero(f.locator.usable)
    frames = f.gradients[cells]
    if 0 < K.dim == K.ambient_dim - 1 == f.values.shape[1] - 1:
        normals = f.locator.charts.normals(cells)  # (k, 1, D)
        frames += _image_normals(frames, normals)[..., None] * normals * (-1 if _is_mirror(f) else 1)
    corners, measures = K.cells[cells].ravel(), K.measures[cells]

    def gathered(per_cell: Floats) -> Array:
        return np.bincount(corners, np.repeat(per_cell * measures, K.dim + 1), K.n_vertices)

    total = gathered(np.ones(len(cells)))
    sums = np.stack([gathered(entry) for entry in frames.reshape(len(cells), -1).T], axis=1)
    return (sums / np.where(total > 0, total, 1)[:, None]).reshape(-1, *frames.shape[1:])


def _image_normals(gradients: Floats, normals: Floats) -> Floats:
    """(k, D) each image cell's normal, as long as the cell's mean stretch, by Nanson's formula."""
    ambient = normals.shape[2]
    cofactors = np.stack([np.linalg.det(gradients + axis[:, None] * normals) for axis in np.eye(ambient)], axis=1)
    growth = np.linalg.norm(cofactors, axis=1, keepdims=True)
    return cofactors * np.where(growth > 0, growth, 1) ** (1 / (ambient - 1) - 1)


def _is_mirror(f: PLMap) -> bool:
    """Whether the map is a reflecting similarity. No single cell can tell that from a rotation."""
    used = np.unique(f.domain.cells)
    x, y = (array[used] - array[used].mean(axis=0) for array in (f.domain.points, f.values))
    matrix, _, rank, _ = np.linalg.lstsq(x, y, rcond=1e-7)
    stretches = np.linalg.svd(matrix, compute_uv=False)
    similar = np.abs(x @ matrix - y).max() <= 1e-5 * np.abs(y).max() and np.ptp(stretches) <= 1e-5 * stretches[0]
    return bool(rank == x.shape[1] and similar and np.linalg.det(matrix) < 0)
