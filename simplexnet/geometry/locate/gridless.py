"""A locator for a mesh that is asked only once."""

import numpy as np

from simplexnet._base.checks import Floats
from simplexnet.geometry.locate import tree_kernels
from simplexnet.geometry.locate.index import Location
from simplexnet.geometry.locate.locator import Locator


class Gridless(Locator):
    """Searches the tree of boxes alone. For about as many points as cells, the grids cost more than they save."""

    def _search(self, x: Floats, reach: float) -> tuple[Location, int]:
        K, (boxes, children, _), (rows, _, *sizes) = self.complex, self.tree, self.charts
        found = Location(np.full(len(x), -1), np.zeros((len(x), K.dim + 1)), np.full(len(x), np.inf))
        return found, tree_kernels.closest(boxes, children, K.points, K.cells, rows, reach, *sizes, x, *found)
