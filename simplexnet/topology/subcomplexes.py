"""Parts of a complex. Each keeps the vertex numbers, points and point data of the whole."""

import numpy as np

from simplexnet._base.checks import Ints
from simplexnet._base.errors import InputError
from simplexnet.topology.complex import Complex
from simplexnet.topology.faces import corner_subsets, flipped


def boundary_facets(K: Complex) -> tuple[Ints, Ints]:
    """The facets that belong to one cell only.

    Returns
    -------
    facets : (b, dim) array
        Their vertices, with the orientation that the cell induces: outward for a positive cell.
    owners : (b,) array
        The cell that each belongs to.
    """
    if K.dim == 0:
        raise InputError("a complex of dimension 0 has no facets")
    of_cells = K.faces(K.dim - 1).of_blocks[0]
    owners, subset = np.nonzero((np.bincount(of_cells.ravel()) == 1)[of_cells])
    facets = K.cells[owners[:, None], corner_subsets(K.dim + 1, K.dim)[subset]]
    return flipped(facets, (K.dim - subset) % 2 == 1), owners
