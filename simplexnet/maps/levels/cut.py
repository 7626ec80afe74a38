"""Cut simplices where a linear function crosses a level, so that the pieces of neighbours conform.

With p corners inside and q outside, the level cuts the p * q edges between them, and those crossings span the
product of two simplices. Its staircase triangulation has a simplex for each monotone path through the p by q table
of crossings. Rows and columns go by vertex number, so two cells split the face that they share alike. The part
inside is the same, with one more column: the inside corners themselves.
"""

import functools
import itertools

import numpy as np

from simplexnet._base.arrays import grown, read_only
from simplexnet._base.checks import Array, Floats, Ints, whole
from simplexnet._base.errors import LimitError
from simplexnet._base.jit import size
from simplexnet._base.threads import run_blocks
from simplexnet.maps.grids.lattice import Lattice
from simplexnet.maps.levels.cut_kernels import (
    Crossings,
    Staircases,
    count_pieces,
    cut_cells,
    place_on_grid,
    select_cells,
)
from simplexnet.maps.levels.linear import axis_table
from simplexnet.topology.faces import flipped

MAX_CELLS = 50_000_000
MAX_DIM = 10  # The table of staircases triples with each dimension.
BLOCK = 1 << 15  # cells a call of the kernel


@functools.cache
def staircases(corners: int, solid: bool) -> Staircases:
    """The pieces of the part inside if `solid`, and else of the cut, oriented as the boundary of that part."""
    if corners - 1 > MAX_DIM:
        raise LimitError(f"cells are cut in up to {MAX_DIM} dimensions, not {corners - 1}")
    paths, starts, steps = [], [0, 0], corners - 2 + solid
    for inside in range(1, corners + 1):
        for downs in itertools.combinations(range(steps), inside - 1):
            row = np.cumsum(np.isin(np.arange(-1, steps), downs))
            column = np.arange(steps + 1) - row + inside - solid
            paths.append([row, np.where(column < inside, row, column)])
        starts.append(len(paths))
    rows, columns = np.reshape(paths, (-1, 2, steps + 1)).swapaxes(0, 1)
    weights = np.eye(corners)[rows] + np.eye(corners)[columns]
    if not solid:  # The cut faces away from the first corner.
        weights = np.insert(weights, 0, np.eye(corners)[0], axis=1)
    return Staircases(np.array(starts), flipped(rows * corners + columns, np.linalg.det(weights) < 0))


def touched(cells: Ints, inside: Array, solid: bool) -> Ints:
    """The rows of the cells that have a corner inside and, unless `solid`, one outside too."""
    cells, inside, corners = read_only(cells), read_only(inside).view(np.uint8), cells.shape[1]

    def block(start: int, stop: int) -> Ints:
        rows = np.empty(stop - start, np.int64)
        return rows[: select_cells(cells[start:stop], inside, corners - (not solid), size(corners), start, rows)]

    return np.concatenate(run_blocks(block, len(cells), 4 * BLOCK))


class Cut:
    """Where some (n,) vertex `values` cross a `level`. All the pieces that it gives share one numbering of points."""

    def __init__(self, values: Floats, level: float, max_cells: int = MAX_CELLS) -> None:
        self.values, self.level = read_only(values, np.float64), float(level)
        self.max_cells, self._n_cells, self._n_points = whole(max_cells, "max_cells", 1), 0, 0
        empty = np.empty(0, np.int32), np.empty((0, 2), np.int64), np.empty(0)
        self._crossings = Crossings(np.zeros(len(values), np.int32), *empty)

    @property
    def ends(self) -> Ints:
        """(points, 2) the edge that each point is on. For a vertex, both ends are that vertex."""
        return self._crossings.ends[: self._n_points]

    def pieces(self, cells: Ints, inside: Array, solid: bool) -> tuple[Ints, Ints]:
        """The simplices of the part `inside` (n,) if `solid`, and else of the cut; and the row that each is from."""
        cells, inside, corners = read_only(cells), read_only(inside).view(np.uint8), size(cells.shape[1])
        table = staircases(len(corners), solid)
        most, width = count_pieces(cells, inside, table.starts, corners), table.slots.shape[1]
        self.expect(most)
        pieces, parents, done = np.empty((most, width), np.int64), np.empty(most, np.int64), 0
        for start in range(0, len(cells), BLOCK):
            block = cells[start : start + BLOCK]
            self._make_room(len(block) * (len(corners) + 1) ** 2 // 4)
            task = block, inside, self.values, self.level, table, self._crossings, self._n_points
            written, self._n_points = cut_cells(*task, corners, size(width), pieces[done:], parents[done:])
            parents[done : done + written] += start
            done += written
        self._n_cells += done
        return pieces[:done], parents[:done]

    def expect(self, cells: int) -> None:
        """Refuse to go on if so many more cells would pass the limit."""
        if (total := self._n_cells + cells) > self.max_cells:
            raise LimitError(
                f"that needs {total:,} cells or more, over the limit of {self.max_cells:,}; raise max_cells"
            )

    def _make_room(self, points: int) -> None:
        first, *tables = self._crossings
        if (needed := self._n_points + points) > len(tables[0]):
            self._crossings = Crossings(first, *(grown(table[: self._n_points], 3 * needed) for table in tables))

    def carry(self, table: Array) -> Array:
        """A table with a row a vertex, interpolated to the points."""
        lower, result = (table.take(end, axis=0) for end in self.ends.T)
        result -= lower
        result *= self._crossings.shares[: self._n_points].reshape(-1, *[1] * (table.ndim - 1))
        result += lower
        return result

    def points_on(self, lattice: Lattice) -> Floats:
        """(points, D) where the points are, if the vertices are a grid's nodes."""
        ends, shares, points = self.ends, self._crossings.shares, np.empty((self._n_points, lattice.dim))
        grid, space = (axis_table(lattice), lattice.steps), size(lattice.dim)
        run_blocks(lambda a, b: place_on_grid(*grid, ends[a:b], shares[a:b], space, points[a:b]), len(ends), BLOCK)
        return lattice.placed(points)
