"""Lengths, areas and volumes of simplices."""

import math

import numpy as np

from simplexnet._base.arrays import read_only
from simplexnet._base.checks import Array, Floats, Ints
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


def orientation_changes(points: Floats, moved: Floats, cells: Ints) -> tuple[Array, bool]:
    """(k,) the cells that a move turns inside out, and whether it mirrors the mesh as a whole.

    A mirror is no fold: where most of the measure changes its sign, the cells that keep theirs are the inverted
    ones. Flat cells have no sign, nor have cells that do not fill their space, as on a surface.
    """
    dim = cells.shape[1] - 1
    if not 0 < dim <= min(points.shape[1], moved.shape[1]) or any(
        np.ptp(x[:, dim:], axis=0).any() for x in (points, moved)
    ):
        return np.zeros(len(cells), bool), False
    before, after = (_beyond_rounding(x[:, :dim], cells) for x in (points, moved))
    change = np.sign(before) * np.sign(after)
    mirrored = bool(change @ np.abs(before) < 0)
    return change == (1 if mirrored else -1), mirrored


def inverted_cells(points: Floats, moved: Floats, cells: Ints) -> Array:
    """(k,) whether each cell is turned inside out when `points` go to `moved`: see `orientation_changes`."""
    return orientation_changes(points, moved, cells)[0]


def _beyond_rounding(points: Floats, cells: Ints) -> Floats:
    """Signed measures, with zero where the rounding of the coordinates could change the sign."""
    measures, dim = signed_measures(points, cells), points.shape[1]
    noise = 4 * np.finfo(np.float64).eps * np.abs(points).max(initial=0)
    small = np.flatnonzero(np.abs(measures) <= noise * np.ptp(points, axis=0).max() ** (dim - 1))
    widths = np.ptp(points[cells[small]], axis=1).max(axis=1)
    measures[small[np.abs(measures[small]) <= noise * widths ** (dim - 1)]] = 0
    return measures
