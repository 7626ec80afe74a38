"""The least and greatest values of a piecewise-linear map over boxes.

They lie at vertices of the polytopes that a box cuts from the cells. A polytope's row holds a point, measured from
the box's lower corner, and then the map's values; see `polytope_kernels`.
"""

from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.jit import hot_kernel, inline, step
from simplexnet.geometry.locate.overlay_kernels import Pieces
from simplexnet.geometry.locate.polytope_kernels import Polytope, keep_part, start_simplex


class Boxes(NamedTuple):
    """Boxes, and the values that have been found in each so far."""

    lower: Floats  # (q, D)
    upper: Floats  # (q, D)
    least: Floats  # (q, m)
    greatest: Floats  # (q, m)


class Nodes(NamedTuple):
    """A grid map on Kuhn simplices. A corner of one of its boxes is a number with a bit an axis, the last lowest."""

    axes: Floats  # (D, longest) filled up with anything
    steps: Ints  # (D,) from a node's number to the next along each axis
    offsets: Ints  # (2^D,) from the number of a box's lowest corner to that of each corner
    simplices: Ints  # (D!, D + 1) corners
    placement: Floats  # (D, D + 1)
    values: Floats  # (n, m)


@hot_kernel
def search_cells(pieces: Pieces, owners: Ints, cells: Ints, boxes: Boxes, work: Polytope) -> None:
    """Widen the range of each box in `owners` by the part of the cell beside it that lies in the box."""
    corners, space = pieces.cells.shape[1], pieces.points.shape[1]
    for pair in range(len(cells)):
        box, vertices = owners[pair], pieces.cells[cells[pair]]
        if _may_widen(pieces.values, 0 * box, vertices, boxes, box):
            for corner in range(corners):
                for axis in range(space):
                    work.rows[corner, axis] = pieces.points[vertices[corner], axis] - boxes.lower[box, axis]
                for output in range(pieces.values.shape[1]):
                    work.rows[corner, space + output] = pieces.values[vertices[corner], output]
            _widen(corners, boxes, box, work)


@hot_kernel
def search_grid(grid: Nodes, starts: Ints, counts: Ints, boxes: Boxes, work: Polytope, place: Ints) -> None:
    """Widen the range of each box by the grid's cells, `counts` (q, D) of them along each axis from `starts` on."""
    space = len(place)
    for box in range(len(starts)):
        node, axis = 0, 0
        for along in range(space):
            place[along], node = starts[box, along], node + starts[box, along] * grid.steps[along]
        while axis >= 0:
            if _may_widen(grid.values, node, grid.offsets, boxes, box):
                for simplex in range(len(grid.simplices)):
                    _read_simplex(grid, simplex, node, place, boxes.lower[box], work.rows)
                    _widen(space + 1, boxes, box, work)
            axis = space - 1
            while axis >= 0 and place[axis] == starts[box, axis] + counts[box, axis] - 1:
                place[axis], node = starts[box, axis], node - (counts[box, axis] - 1) * grid.steps[axis]
                axis -= 1
            place[axis], node = place[axis] + 1, node + grid.steps[axis]


@inline
def _read_simplex(grid: Nodes, simplex: int, node: int, place: Ints, origin: Floats, rows: Floats) -> None:
    space = len(place)
    for corner in range(space + 1):
        bits = grid.simplices[simplex, corner]
        for axis in range(space):
            total = grid.placement[axis, space] - origin[axis]
            for along in range(space):
                total += grid.placement[axis, along] * grid.axes[along, place[along] + (bits >> space - 1 - along & 1)]
            rows[corner, axis] = total
        for output in range(grid.values.shape[1]):
            rows[corner, space + output] = grid.values[node + grid.offsets[bits], output]


@inline
def _may_widen(values: Floats, first: int, vertices: Ints, boxes: Boxes, box: int) -> bool:
    """Whether one of the `vertices`, counted from `first`, has a value beyond the box's range."""
    for output in range(values.shape[1]):
        least, greatest = boxes.least[box, output], boxes.greatest[box, output]
        for corner in range(len(vertices)):
            if not least <= values[np.uint64(first + vertices[corner]), output] <= greatest:
                return True
    return False


@step
def _widen(corners: int, boxes: Boxes, box: int, work: Polytope) -> None:
    """Clip the simplex in the first rows by the box, and widen the box's range by what is left."""
    space, (start, stop) = boxes.lower.shape[1], start_simplex(work, corners)
    for plane in range(2 * space):
        axis, width = plane // 2, boxes.upper[box, plane // 2] - boxes.lower[box, plane // 2]
        for vertex in range(start, stop):
            work.levels[vertex - start] = width - work.rows[vertex, axis] if plane & 1 else work.rows[vertex, axis]
        start, stop = keep_part(work, start, stop, corners + plane)
    for vertex in range(start, stop):
        for output in range(boxes.least.shape[1]):
            boxes.least[box, output] = min(boxes.least[box, output], work.rows[vertex, space + output])
            boxes.greatest[box, output] = max(boxes.greatest[box, output], work.rows[vertex, space + output])
