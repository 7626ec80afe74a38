"""Kernels of uniform subdivision."""

import numpy as np

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.jit import hot_kernel


@hot_kernel
def gather_nodes(faces: Ints, offset: int, column: int, nodes: Ints) -> None:
    """Write the new vertex of each of a cell's faces into its row of `nodes`, from `column` on."""
    for cell in range(len(faces)):
        for i in range(faces.shape[1]):
            nodes[cell, np.uint64(column + i)] = faces[cell, i] + offset


@hot_kernel
def stamp_children(nodes: Ints, patterns: Ints, choices: Ints, children: Ints) -> None:
    """`children[cell] = nodes[cell, patterns[choices[cell]]]`."""
    for cell in range(len(nodes)):
        choice = np.uint64(choices[cell])
        for i in range(patterns.shape[1]):
            children[cell, i] = nodes[cell, np.uint64(patterns[choice, i])]


@hot_kernel
def barycentres(points: Floats, faces: Ints, centres: Floats) -> None:
    """The mean of each face's points. A coordinate that they share is kept exactly."""
    weight = 1 / faces.shape[1]
    for face in range(len(faces)):
        for axis in range(points.shape[1]):
            origin = points[np.uint64(faces[face, 0]), axis]
            total = 0.0
            for i in range(1, faces.shape[1]):
                total += points[np.uint64(faces[face, i]), axis] - origin
            centres[face, axis] = origin + total * weight
