"""Choose the box, axes and resolution of each grid from the cells that it must separate."""

from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Array, Floats
from simplexnet.geometry.charts import Charts


class Boxes(NamedTuple):
    """Oriented boxes."""

    centres: Floats  # (n, D)
    axes: Floats  # (n, D, D) orthonormal rows
    extents: Floats  # (n, D)

    def rows(self, rows: Array | slice) -> "Boxes":
        """Some of the boxes."""
        return Boxes._make(part[rows] for part in self)


class Level(NamedTuple):
    """The grids of one level, with their bins counted from 0; `grid_kernels` gives a node's layout."""

    nodes: Floats
    widths: Floats  # (n, D) of one bin

    @property
    def bins(self) -> int:
        """The number of bins in all the grids."""
        return int((node_parts(self.nodes, self.widths.shape[1])[2] + 1).prod(axis=1).sum())

    def boxes(self, bins: Array) -> Boxes:
        """Where these bins are."""
        owners = np.searchsorted(self.nodes[:, -1], bins, "right") - 1
        widths = self.widths[owners]
        origins, axes, last, strides, firsts = node_parts(self.nodes[owners], widths.shape[1])
        axes = axes * widths[..., None]
        middles = ((bins - firsts)[:, None] // strides % (last + 1) + 0.5) * widths
        return Boxes(origins + (middles[:, None] @ axes)[:, 0], axes, widths)


def node_parts(nodes: Floats, ambient: int) -> list[Floats]:
    """The origins (n, D), axes (n, D, D), last bins (n, D), strides (n, D) and first bins (n,) of nodes."""
    rows = nodes[:, :-1].reshape(len(nodes), ambient + 3, ambient)
    return [rows[:, 0], rows[:, 1:-2], rows[:, -2], rows[:, -1], nodes[:, -1]]


def directions(charts: Charts, samples: Array, inherited: Floats) -> tuple[Floats, Floats, Array]:
    """Each grid's axes, the relative rate at which each axis crosses cells, and whether they follow slivers.

    `samples` is (n, s) cells of each grid. A grid keeps its `inherited` axes unless its cells are thin one way.
    """
    dim, ambient = len(charts.corners) - 1, len(charts.space)
    gradients = charts.gradients(samples)  # (n, s, d + 1, D)
    gradients /= np.abs(gradients).max(axis=(2, 3), keepdims=True, initial=1e-300)
    stacked = gradients.reshape(len(samples), -1, ambient)
    strengths, principal = np.linalg.eigh(stacked.mT @ stacked)
    slivers = strengths[:, -1] > 16 * strengths[:, -max(dim, 1)]
    axes = np.where(slivers[:, None, None], principal.mT, inherited)
    rates = np.abs(stacked @ axes.mT).sum(axis=1) / 2
    if dim < ambient:  # Across a surface, count a cell as thick as it is long.
        gentlest = np.linalg.norm(gradients, axis=3).min(axis=2)
        leaving = np.linalg.norm(charts.normals(samples) @ axes.mT[:, None], axis=2)
        rates += (gentlest[..., None] * leaving).sum(axis=1)
    return axes, rates + 1e-30, slivers


def lay_out(boxes: Boxes, rates: Floats, bins: Floats) -> Level:
    """Cut each box into about `bins` bins, in proportion to the cells crossed along each axis."""
    crossed = np.log(rates * boxes.extents)
    # Axes that would get less than one bin get one, and the others share the rest.
    longest_first = np.cumsum(-np.sort(-crossed), axis=1)
    scale = ((np.log(np.maximum(bins, 1))[:, None] - longest_first) / np.arange(1, rates.shape[1] + 1)).min(axis=1)
    shapes = np.exp(crossed + scale[:, None]).round().clip(1, 1 << 25)  # An axis's parts are counted in int32.
    widths = boxes.extents / shapes
    sizes = np.cumprod(shapes[:, ::-1], axis=1)[:, ::-1]
    origins = boxes.centres - (boxes.extents[:, None] @ boxes.axes)[:, 0] / 2
    axes = (boxes.axes / widths[..., None]).reshape(len(bins), -1)
    firsts = np.cumsum(sizes[:, :1], axis=0) - sizes[:, :1]
    return Level(np.hstack([origins, axes, shapes - 1, sizes / shapes, firsts]), widths)
