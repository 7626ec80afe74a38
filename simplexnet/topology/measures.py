"""Lengths, areas and volumes of simplices."""

import math

import numpy as np

from simplexnet._base.arrays import read_only
from simplexnet._base.checks import Floats, Ints
from simplexnet._base.threads import run_blocks
from simplexnet.topology.measures_kernels import span_volumes


def signed_measures(points: Floats, cells: Ints) -> Floats:
    """(k,) the measure of each cell: negative where it fills the space and is negatively oriented."""
    points = read_only(points, np.float64)
    cells = read_only(cells, np.int64)
    dim = cells.shape[1] - 1
    volumes = np.empty(len(cells))

    def work(start: int, stop: int) -> None:
        span_volumes(points, cells[start:stop], np.empty((dim, points.shape[1])), volumes[start:stop])
        volumes[start:stop] /= math.factorial(dim)

    run_blocks(work, len(cells), 1 << 15)
    return volumes
