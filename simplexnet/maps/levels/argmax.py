"""Where each output of a piecewise-linear map is the greatest: the regions, their borders and their measures."""

import numpy as np

from simplexnet._base.arrays import read_only
from simplexnet._base.checks import Floats, Ints
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.locate.overlay import facing_corners
from simplexnet.geometry.locate.polytope_kernels import room_for_polytope
from simplexnet.maps.base import Map
from simplexnet.maps.grids.grid import GridMap
from simplexnet.maps.levels.argmax_kernels import add_measures, fill_contenders
from simplexnet.maps.levels.cut import MAX_CELLS, Cut, touched
from simplexnet.maps.levels.linear import oriented, piecewise_linear, real_fields
from simplexnet.maps.plmap import PLMap
from simplexnet.topology.complex import Complex
from simplexnet.topology.faces import flipped
from simplexnet.topology.subcomplexes import compact

MAX_OUTPUTS = 50  # of `contenders` and `argmax_measures`, which give each a bit
BLOCK = 1 << 12


def argmax_regions(f: Map, *, max_cells: int = MAX_CELLS) -> Complex:
    """The domain of a piecewise-linear map, subdivided so that one output is the greatest throughout each cell.

    The result conforms. Its cell field "output" has that output's number: of equal outputs the first, as in
    `np.argmax`. Cells of lower dimension are left out. A result of more than `max_cells` is refused.
    """
    f = piecewise_linear(f, "the greatest output")
    f = f.linear(max_cells) if isinstance(f, GridMap) else f
    K, values = f.domain, f.values
    points, cells, fields = K.points, oriented(K.points, K.cells), real_fields(K)
    greatest, owners = np.zeros(len(cells), np.int64), np.arange(len(cells))
    for column in range(1, f.n_outputs):
        # The cuts so far have made the greatest of the earlier outputs linear on each cell.
        cut = Cut(values[:, column] - values[:, :column].max(axis=1), 0.0, max_cells)
        (won, new), (lost, old) = (cut.pieces(cells, side, True) for side in (cut.values > 0, cut.values <= 0))
        cells, owners = np.r_[lost, won], owners[np.r_[old, new]]
        greatest = np.r_[greatest[old], np.full(len(new), column)]
        points, values = cut.carry(points), cut.carry(values)
        fields = {name: cut.carry(field) for name, field in fields.items()}
    cell_data = {name: field[owners] for name, field in K.cell_data.items()} | {"output": greatest}
    return compact(Complex.trusted(cells, points, point_data=fields, cell_data=cell_data))


def argmax_borders(f: PLMap, max_cells: int = MAX_CELLS) -> Complex:
    """The facets between the regions of `argmax_regions`, each facing out of that of the earlier output.

    The cell field "outputs", (k, 2), has the numbers of the two.
    """
    K, ranked = f.domain, np.sort(f.values, axis=1)
    tied = np.diff(ranked[:, -2:], axis=1).sum(axis=1) <= 1e-9 * np.ptp(ranked)
    winners = f.values.argmax(axis=1)[K.cells]
    contested = (winners != winners[:, :1]).any(axis=1)
    contested[touched(K.cells, tied, True)] = True  # A border may run along such a cell.
    if not contested.any():
        return Complex.trusted(K.cells[:0, 1:].copy(), K.points[:0], cell_data={"outputs": np.empty((0, 2), np.int64)})
    regions = argmax_regions(PLMap(Complex.trusted(K.cells[contested], K.points), f.values), max_cells=max_cells)
    facing, greatest = facing_corners(regions.cells), regions.cell_data["output"]
    beyond = np.where(facing < 0, -1, greatest[facing // (K.dim + 1)])
    owners, opposite = np.nonzero(beyond > greatest[:, None])
    others = np.arange(K.dim) + (np.arange(K.dim) >= opposite[:, None])
    facets = flipped(regions.cells[owners[:, None], others], opposite % 2 == 1)
    outputs = np.column_stack([greatest[owners], beyond[owners, opposite]])
    return compact(Complex.trusted(facets, regions.points, cell_data={"outputs": outputs}))


def contenders(values: Floats, cells: Ints) -> Ints:
    """(k,) a bit for each output that no other one beats at all of a cell's corners. Only those can be greatest."""
    values, cells, masks = read_only(values), read_only(cells), np.empty(len(cells), np.int64)
    run_blocks(lambda start, stop: fill_contenders(values, cells[start:stop], masks[start:stop]), len(cells), BLOCK)
    return masks


def argmax_measures(f: PLMap) -> Floats:
    """(m,) the measure of each region of `argmax_regions`, which are not built."""
    K, masks = f.domain, contenders(f.values, f.domain.cells)

    def block(start: int, stop: int) -> Floats:
        work, totals = room_for_polytope(K.dim, f.n_outputs - 1, K.dim + 1), np.zeros(f.n_outputs)
        room = work, np.empty((K.dim + 1, 3), np.int64), np.empty((K.dim + 1, K.dim + 1))
        add_measures(f.values, K.cells[start:stop], masks[start:stop], K.measures[start:stop], *room, totals)
        return totals

    return np.sum(run_blocks(block, len(K.cells), BLOCK), axis=0)
