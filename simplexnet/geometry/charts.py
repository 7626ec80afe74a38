"""The barycentric charts of a complex's cells; `chart_kernels` gives their layout."""

from typing import NamedTuple

import numpy as np

from simplexnet._base.arrays import aligned
from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import Size, size
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.chart_kernels import fill_charts, fill_gradients
from simplexnet.topology.complex import Complex


class Charts(NamedTuple):
    """One chart a cell."""

    rows: Floats  # (k, chart width)
    usable: Array  # (k,) False for a cell of zero measure, whose row means nothing
    corners: Size
    space: Size

    @property
    def heights(self) -> Floats:
        """(k,) each cell's least height."""
        return self.rows[:, -1]

    def gradients(self, cells: Ints) -> Floats:
        """(..., d + 1, D) the gradients of the barycentric weights in each of `cells`."""
        chosen = np.array(cells, dtype=np.int64).ravel()
        gradients = np.empty((len(chosen), len(self.corners), len(self.space)))
        fill_gradients(self.rows, chosen, gradients, self.corners, self.space)
        return gradients.reshape(*cells.shape, *gradients.shape[1:])

    def normals(self, cells: Ints) -> Floats:
        """(..., D - d, D) an orthonormal basis of the directions that leave each of `cells`."""
        corners, ambient = len(self.corners), len(self.space)
        columns = self.rows[cells, ambient * corners : ambient * (ambient + 1)]
        return columns.reshape(*cells.shape, ambient + 1 - corners, ambient)


def build_charts(K: Complex) -> Charts:
    """Factorise every cell of `K`."""
    count, ambient = len(K.cells), K.ambient_dim
    width = ambient * (ambient + 1) + K.dim * (K.dim - 1) // 2 + 1
    rows = aligned((count, width), np.float64)
    usable = np.empty(count, dtype=bool)
    sizes = size(K.dim + 1), size(ambient)
    run_blocks(lambda a, b: fill_charts(K.points, K.cells[a:b], rows[a:b], usable[a:b], *sizes), count, 1 << 14)
    return Charts(rows, usable, *sizes)
