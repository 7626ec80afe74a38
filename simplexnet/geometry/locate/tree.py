"""A tree of the cells' bounding boxes, for closest points and overlaps."""

from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Array, Floats
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.locate.tree_kernels import FAN, bound_cells, halve_runs
from simplexnet.topology.complex import Complex


class Tree(NamedTuple):
    """Every cell is at the same depth; `tree_kernels` gives the layout."""

    boxes: Floats  # (nodes, 2D, FAN)
    children: Array  # (nodes, FAN) int32
    depth: int


def build_tree(K: Complex, usable: Array) -> Tree:
    """Order the usable cells as a k-d tree does, and group them FAN at a time from the bottom up."""
    order = _spatial_order(K, usable)
    counts = [-(-len(order) // FAN)]
    while counts[0] > 1:
        counts.insert(0, -(-counts[0] // FAN))
    firsts = np.cumsum([0, *counts])
    ambient = K.ambient_dim
    boxes = np.empty((firsts[-1], 2 * ambient, FAN))
    boxes[:, :ambient], boxes[:, ambient:] = np.inf, -np.inf
    children = np.zeros((firsts[-1], FAN), np.int32)
    bound_cells(K.points, K.cells, order, boxes[firsts[-2] :])
    children[firsts[-2] :].reshape(-1)[: len(order)] = ~order
    for level in range(len(counts) - 1, 0, -1):
        below = boxes[firsts[level] : firsts[level + 1]]
        parent, slot = np.divmod(np.arange(len(below)), FAN)
        parent += firsts[level - 1]
        boxes[parent, :, slot] = np.hstack([below[:, :ambient].min(axis=2), below[:, ambient:].max(axis=2)])
        children[parent, slot] = firsts[level] + np.arange(len(below))
    return Tree(boxes, children, len(counts))


def _spatial_order(K: Complex, usable: Array) -> Array:
    order = np.flatnonzero(usable).astype(np.int32)
    centres = np.zeros((len(order), K.ambient_dim))
    for corner in K.cells.T:
        centres += K.points.take(corner[order], axis=0)

    def halve(length: int) -> None:
        run_blocks(lambda a, b: halve_runs(centres[a:b], order[a:b], length), len(order), max(length, 1 << 15))

    for power in range((len(order) - 1).bit_length(), FAN.bit_length() - 1, -1):
        halve(1 << power)
    return order
