"""Where a piecewise-linear map has a value, and where it is above or below it."""

import math
import numbers
from collections.abc import Iterable

import numpy as np

from simplexnet._base.checks import Array, Ints, one_of
from simplexnet._base.errors import InputError
from simplexnet.maps.base import Map
from simplexnet.maps.grids.grid import GridMap
from simplexnet.maps.levels.cut import MAX_CELLS, Cut, touched
from simplexnet.maps.levels.linear import (
    Linear,
    box_cells,
    oriented,
    output_column,
    piecewise_linear,
    real_fields,
    side_facets,
    touched_boxes,
)
from simplexnet.maps.plmap import PLMap
from simplexnet.topology.complex import Complex
from simplexnet.topology.measures import signed_measures
from simplexnet.topology.subcomplexes import boundary_facets, compact, maximal_simplices

SIDES = ("above", "below")
Output = int | str | None


def level_set(
    f: Map,
    value: float,
    side: str = "above",
    *,
    closed: bool = False,
    output: Output = None,
    max_cells: int = MAX_CELLS,
) -> Complex:
    """The set where a piecewise-linear map has a value: a conforming, oriented complex, one dimension lower.

    It is the border between the two regions of `level_region`. It may pass through vertices, and may have no cells.
    The real point fields and all cell fields of the domain are carried over.

    Parameters
    ----------
    f
        A `PLMap`, or a grid map on Kuhn simplices, whose cells are not built.
    value
        The level.
    side
        The region that the cells face out of: "above" or "below".
    closed
        Add the domain's boundary where that region meets it, so that the result is watertight.
    output
        For a map with several outputs, the number or the name of one.
    max_cells
        A larger result is refused.
    """
    f = piecewise_linear(f, "a level set")
    cut, inside = _level(f, value, side, output, max_cells)
    if isinstance(f, GridMap):
        lattice, nodes = f.lattice, inside.reshape(f.lattice.shape)
        parts = [_cut_boxes(cut, f, inside, False)]
        parts += [cut.pieces(facets, inside, True)[0] for facets in (side_facets(lattice, nodes) if closed else ())]
        cells = np.concatenate(parts) if closed else parts[0]
        return _assembled(f, cut, [cells[_borders(cut, cells, closed)]])
    blocks, owners = [], []
    for block in _blocks(f):
        rows = touched(block, inside, closed)
        cells = oriented(f.domain.points, block.take(rows, axis=0))
        pieces, parents = cut.pieces(cells, inside, False)
        if closed and len(cells):
            facets, behind = boundary_facets(Complex.trusted(cells, None))
            caps, on = cut.pieces(facets, inside, True)
            pieces, parents = np.r_[pieces, caps], np.r_[parents, behind[on]]
        kept = _borders(cut, pieces, closed)
        blocks.append(pieces[kept])
        owners.append(rows[parents[kept]])
    return _assembled(f, cut, blocks, owners[0])


def level_region(
    f: Map, value: float, side: str = "above", *, output: Output = None, max_cells: int = MAX_CELLS
) -> Complex:
    """The part of the domain where a piecewise-linear map is "above" or "below" a value, as a conforming complex.

    The two regions fill the domain. A cell in which the map equals the value throughout counts as below, unless
    the map is nowhere greater. The arguments are those of `level_set`.
    """
    f = piecewise_linear(f, "a region")
    cut, inside = _level(f, value, side, output, max_cells)
    if isinstance(f, GridMap):
        return _assembled(f, cut, [_cut_boxes(cut, f, inside, True)])
    blocks, owners = [], []
    for block in _blocks(f):
        rows = touched(block, inside, True)
        pieces, parents = cut.pieces(oriented(f.domain.points, block.take(rows, axis=0)), inside, True)
        blocks.append(pieces)
        owners.append(rows[parents])
    return _assembled(f, cut, blocks, owners[0])


def level_measure(
    f: Map, value: float, side: str = "above", *, output: Output = None, max_cells: int = MAX_CELLS
) -> float:
    """The exact length, area or volume of `level_region`. For a grid, only the region's boundary is built."""
    f = piecewise_linear(f, "a region's measure")
    if isinstance(f, GridMap):
        return enclosed_measure(level_set(f, value, side, closed=True, output=output, max_cells=max_cells))
    return float(level_region(f, value, side, output=output, max_cells=max_cells).measures.sum())


def enclosed_measure(surface: Complex) -> float:
    """The measure within a closed hypersurface that faces outward: that of the cones from one of its vertices."""
    return float(signed_measures(surface.points, np.pad(surface.cells, [(0, 0), (1, 0)])).sum())


def _level(f: Linear, value: float, side: str, output: Output, max_cells: int) -> tuple[Cut, Array]:
    """The cut of one output at `value`, and (n,) which vertices are on that `side` of it."""
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise InputError(f"the level must be a finite number, not {value!r}")
    cut = Cut(output_column(f, output), value, max_cells)
    above = cut.values > cut.level
    if isinstance(f, PLMap) and (cut.values == cut.level).any():  # Vertices that no cell has do not count.
        exceeded = any(above[block].any() for block in f.domain.blocks)
    else:
        exceeded = bool(above.any())
    above = above if exceeded else cut.values >= cut.level
    return cut, above if one_of(side, SIDES, "side") == "above" else ~above


def _blocks(f: PLMap) -> list[Ints]:
    """The cells, and then the beams and shells that stand free of them."""
    if f.domain.dim == 0:
        raise InputError("a map on single points has no cells to cut; triangulate them first")
    return [block for block in maximal_simplices(f.domain) if block.shape[1] > 1]


def _cut_boxes(cut: Cut, f: GridMap, inside: Array, solid: bool) -> Ints:
    lattice = f.lattice
    corners = touched_boxes(inside.reshape(lattice.shape), lattice.steps, solid)
    cut.expect(len(corners) * math.factorial(lattice.dim - (not solid)))
    return np.concatenate([cut.pieces(cells, inside, solid)[0] for cells in box_cells(lattice, corners, lattice.steps)])


def _borders(cut: Cut, pieces: Ints, closed: bool) -> Ints | slice:
    """Which pieces to keep. A facet that is at the level comes from each cell beside it that is inside.

    One that comes twice borders nothing. It is kept once if the map only touches the level, so that all do.
    """
    is_vertex = np.equal(*cut.ends.T)
    if not is_vertex.any() or not len(facets := touched(pieces, is_vertex, True)):
        return slice(None)
    facets = facets[is_vertex[pieces[facets]].all(axis=1)]
    numbers = Complex.trusted(pieces[facets], None).faces(pieces.shape[1] - 1).of_blocks[0][:, 0]
    _, firsts, counts = np.unique(numbers, return_index=True, return_counts=True)
    kept = np.ones(len(pieces), bool)
    kept[facets] = False
    kept[facets[firsts[counts % 2 == 1]]] = True
    return np.flatnonzero(kept) if closed or kept.any() else facets[firsts]


def _assembled(f: Linear, cut: Cut, blocks: Iterable[Ints], owners: Ints | None = None) -> Complex:
    """The complex of some blocks of pieces, of which the first come from the domain's cells `owners`."""
    cells, *lower = blocks
    if isinstance(f, GridMap):
        K = Complex.trusted(cells, cut.points_on(f.lattice))
    else:
        K = Complex.trusted(
            cells,
            cut.carry(f.domain.points),
            lower=[block for block in lower if len(block)],
            point_data={name: cut.carry(field) for name, field in real_fields(f.domain).items()},
            cell_data={name: field[owners] for name, field in f.domain.cell_data.items()},
        )
    return compact(K) if np.equal(*cut.ends.T).any() else K  # Pieces that collapse onto vertices can leave them bare.
