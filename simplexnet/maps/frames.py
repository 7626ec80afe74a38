"""The per-vertex frames that carry a map beyond its domain, for `outside="extend"`."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

import numpy as np

from simplexnet._base.checks import Floats
from simplexnet.geometry.locate.index import Index, parts_of
from simplexnet.geometry.locate.locator import Locator
from simplexnet.topology.complex import Complex


class FrameRule(NamedTuple):
    """What the domain contributes to the frames, for its k usable cells. Arrays here, and tensors in a network.

    A cell's frame is its gradient. Where a hypersurface moves within its own space, the frame also sends
    the normal to the image's normal, scaled by the mean stretch. Other maps are constant across a cell.
    A vertex's frame is the mean of its cells' frames, weighted by their measures.
    """

    cells: Any  # (k, d + 1)
    shares: Any  # (k, d + 1) of each cell in the frame of each of its corners
    slopes: Any  # (k, d, D) the gradients of the weights after the first
    sizes: Any  # (k, 1, 1) a length of each cell, which keeps products of edges in range
    normals: Any  # (k, 1, D) or None; divided by the length that `_stretched_normals` gives the cell itself

    @classmethod
    def of(cls, locator: Locator, values: Floats) -> FrameRule:
        """The rule for maps on the cells of `locator` with values like these."""
        K, usable = locator.complex, np.flatnonzero(locator.usable)
        cells, measures = K.cells[usable], K.measures[usable, None]
        shares = measures / np.bincount(cells.ravel(), measures.repeat(K.dim + 1))[cells]
        sizes, normals = measures[..., None] ** (1 / max(K.dim, 1)), None
        if 0 < K.dim == K.ambient_dim - 1 == values.shape[1] - 1:
            own = np.stack(_stretched_normals(_edges(K.points, cells) / sizes), axis=2)
            normals = own / np.square(own).sum(axis=2, keepdims=True) * (-1 if _is_mirror(K, values) else 1)
        return cls(cells, shares, locator.charts.gradients(usable)[:, 1:], sizes, normals)

    def rows(self, values: Any) -> list[Any]:
        """For each of the m columns of the vertex `values`, that row of every cell's frame, (k, D)."""
        edges = _edges(values, self.cells)
        rows = [(edges[:, :, i : i + 1] * self.slopes).sum(1) for i in range(values.shape[1])]
        if self.normals is None:
            return rows
        images = _stretched_normals(edges / self.sizes)
        return [row + image * self.normals[:, 0] for row, image in zip(rows, images, strict=True)]


def vertex_frames(index: Index, values: Floats) -> Floats:
    """(n, m, D) the frame at each vertex, from its simplices of highest dimension."""
    frames = np.zeros((*values.shape, index.complex.ambient_dim))
    for part in reversed(parts_of(index)):
        rule = FrameRule.of(part, values)  # type: ignore[arg-type]
        corners, entries = rule.cells.ravel(), np.hstack(rule.rows(values)).T
        sums = [np.bincount(corners, (entry[:, None] * rule.shares).ravel(), len(values)) for entry in entries]
        used = np.bincount(corners, minlength=len(values)) > 0
        frames[used] = np.stack(sums, axis=1).reshape(frames.shape)[used]
    return frames


def _edges(table: Any, cells: Any) -> Any:
    corners = table[cells]
    return corners[:, 1:] - corners[:, :1]


def _stretched_normals(edges: Any) -> list[Any]:
    """The D components (k, 1) of the normal to (k, D - 1, D) edges, as long as the mean side of their span."""
    ambient = int(edges.shape[2])
    minors: dict[tuple[int, ...], Any] = {(): 1}
    for row in range(ambient - 1):  # Laplace's expansion, along each new row.
        minors = {
            axes: sum(
                (-1) ** i * edges[:, row, a : a + 1] * minors[axes[:i] + axes[i + 1 :]] for i, a in enumerate(axes)
            )
            for axes in itertools.combinations(range(ambient), row + 1)
        }
    cross = [(-1) ** axis * minor for axis, minor in enumerate(reversed(minors.values()))]
    square: Any = sum(component * component for component in cross)
    scale = (square + (square == 0) * 1) ** ((1 / (ambient - 1) - 1) / 2)
    return [component * scale for component in cross]


def _is_mirror(K: Complex, values: Floats) -> bool:
    """Whether the map is a reflecting similarity. No single cell can tell that from a rotation."""
    used = np.unique(K.cells)
    x, y = (array[used] - array[used].mean(axis=0) for array in (K.points, values))
    matrix, _, rank, _ = np.linalg.lstsq(x, y, rcond=1e-7)
    stretches = np.linalg.svd(matrix, compute_uv=False)
    similar = np.abs(x @ matrix - y).max() <= 1e-5 * np.abs(y).max() and np.ptp(stretches) <= 1e-5 * stretches[0]
    return bool(rank == x.shape[1] and similar and np.linalg.det(matrix) < 0)
