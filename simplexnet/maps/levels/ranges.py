"""The exact range of a piecewise-linear map over boxes, and its Lipschitz constant."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.arrays import lengths, read_only
from simplexnet._base.checks import Array, Floats, real_array
from simplexnet._base.errors import InputError, OutsideError
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.locate.index import parts_of
from simplexnet.geometry.locate.overlay import border_points, nearby_pairs
from simplexnet.geometry.locate.overlay_kernels import Pieces
from simplexnet.geometry.locate.polytope_kernels import room_for_polytope
from simplexnet.geometry.meshing.shapes import kuhn_cells
from simplexnet.geometry.rounding import float_rounding
from simplexnet.maps.base import Map
from simplexnet.maps.grids.grid import GridMap
from simplexnet.maps.levels.linear import Linear, axis_table, piecewise_linear
from simplexnet.maps.levels.range_kernels import Boxes, Nodes, search_cells, search_grid
from simplexnet.maps.plmap import PLMap, cell_slopes
from simplexnet.topology.complex import Complex

BOXES_AT_ONCE = 1024
NODES_AT_ONCE = 1 << 18


def value_range(f: Map, lower: ArrayLike = -np.inf, upper: ArrayLike = np.inf) -> tuple[Floats, Floats]:
    """The exact least and greatest value of each output of a piecewise-linear map, over one box or many.

    If `f.error` is proven, the range widened by `f.error.value` encloses that of the formula.

    Parameters
    ----------
    f
        A `PLMap`, or a grid map on Kuhn simplices, whose cells are not built.
    lower, upper
        (..., D) opposite corners, which may be equal or infinite. Only the part of a box in the domain counts, unless
        the map has values outside. A box that misses the domain raises, or gives NaN with `outside="nan"`.

    Returns
    -------
    least, greatest : (..., m) arrays
    """
    f = piecewise_linear(f, "a range")
    lower, upper, shape = _corners(lower, upper, f.n_inputs)
    if f.reach == np.inf:
        lower, upper = _brought_inside(f, lower, upper)
    least, greatest = np.empty((2, len(lower), f.n_outputs))
    missed, rounding = np.arange(len(lower)), float_rounding(f.bounds)
    # Rounding could lose a box of no width. One that misses the cells is given the map's tolerance.
    for pad in (rounding * (upper - lower < rounding), np.full(lower.shape, f.tolerance)):
        if len(missed):
            least[missed], greatest[missed] = _search(f, (lower - pad)[missed], (upper + pad)[missed])
            missed = missed[np.isinf(least[missed, 0])]
    if len(missed) and f.outside != "nan":
        raise OutsideError(
            f"{len(missed):,} of {len(lower):,} boxes miss the domain. The first, row {missed[0]}, is from "
            f'{lower[missed[0]].tolist()} to {upper[missed[0]].tolist()}. With outside="nan" they give NaN.'
        )
    least[missed] = greatest[missed] = np.nan
    return least.reshape(*shape, f.n_outputs), greatest.reshape(*shape, f.n_outputs)


def lipschitz_constant(f: Map) -> float:
    """The exact Lipschitz constant of a piecewise-linear map: the largest spectral norm of a cell's derivative.

    It bounds `|f(a) - f(b)|` by the length of any path from a to b within the domain, and so by `|a - b|` where the
    domain is convex.
    """
    f = piecewise_linear(f, "a Lipschitz constant")
    largest = 0.0
    for slopes in _grid_slopes(f) if isinstance(f, GridMap) else cell_slopes(f):
        bounds = lengths(slopes.reshape(len(slopes), -1))  # The Frobenius norm is never less, and far quicker.
        largest = max(largest, bounds.max() / np.sqrt(min(slopes.shape[1:])))
        largest = np.linalg.norm(slopes[bounds > largest], 2, axis=(1, 2)).max(initial=largest)
    return float(largest)


def _grid_slopes(f: GridMap) -> Iterator[Floats]:
    """The (k, m, D) derivatives in some of the simplices at a time. Each has one edge along each axis."""
    dim, layers = f.n_inputs, max(1, NODES_AT_ONCE // f.values[0].size)
    for start in range(0, len(f.values) - 1, layers):
        slab, axes = f.values[start : start + layers + 1], [f.axes[0][start : start + layers + 1], *f.axes[1:]]
        edges = [np.diff(slab, axis=i) / np.diff(axes[i]).reshape(-1, *[1] * (dim - i)) for i in range(dim)]
        for turns in itertools.permutations(range(dim)):
            sides = [
                [slice(None) if t == own else slice(1, None) if t < own else slice(-1) for t in turns] for own in turns
            ]
            slopes = np.stack([edge[*side] for edge, side in zip(edges, sides, strict=True)], axis=-1).reshape(-1, dim)
            yield (slopes if f.placement is None else slopes @ f.lattice.inverse).reshape(-1, f.n_outputs, dim)


def _corners(lower: ArrayLike, upper: ArrayLike, dim: int) -> tuple[Floats, Floats, tuple[int, ...]]:
    """The corners as (q, D) rows, and the shape of their batch. On a line, a flat array has one end a box."""
    given = [real_array(lower, "lower"), real_array(upper, "upper")]
    given = [each[:, None] if dim == 1 and each.ndim == 1 and len(each) != 1 else each for each in given]
    try:
        if any(each.shape[-1:] not in ((), (dim,)) for each in given):
            raise ValueError
        low, high, _ = np.broadcast_arrays(*given, np.empty(dim))
    except ValueError:
        shapes = " and ".join(str(each.shape) for each in given)
        raise InputError(f"lower and upper must have one shape (..., {dim}), not {shapes}") from None
    shape, (low, high) = low.shape[:-1], (each.reshape(-1, dim).astype(np.float64) for each in (low, high))
    if not (ordered := (low <= high) & (low < np.inf) & (high > -np.inf)).all():
        row = ordered.all(axis=1).argmin()
        raise InputError(f"lower must be at most upper, but box {row} is {low[row].tolist()} to {high[row].tolist()}")
    return low, high, shape


def _brought_inside(f: Linear, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """For a map with values outside its domain, boxes within the domain that have the same ranges."""
    low, high = lower.clip(*f.bounds), upper.clip(*f.bounds)
    if isinstance(f, GridMap):
        is_box = np.count_nonzero(f.lattice.matrix) == f.n_inputs
    else:
        K, whole = f.domain, np.ptp(f.bounds, axis=0).prod()
        is_box = K.dim == K.ambient_dim and abs(K.measures.sum() - whole) <= 1e-12 * whole
    if f.outside == "nearest" and is_box:
        return low, high
    beyond = (np.maximum(low - lower, upper - high) > f.tolerance).any()
    if beyond or (not is_box and any((f.distance(x) > f.tolerance).any() for x in _witnesses(f, low, high))):
        raise OutsideError(
            f'a box leaves the domain, and there a map with outside="{f.outside}" has no exact range; '
            'for the range of the part in the domain, use f.replace(outside="nan")'
        )
    return low, high


def _witnesses(f: Linear, lower: Floats, upper: Floats) -> Iterator[Array]:
    """Points of the boxes, of which some are outside the domain if any part of a box is."""
    dim = f.n_inputs
    bits = np.array(list(itertools.product((False, True), repeat=dim)))
    corners = np.where(bits, upper[:, None], lower[:, None]).reshape(-1, dim)
    yield corners
    if isinstance(f, PLMap):  # A grid is convex.
        cells = kuhn_cells(np.arange(0, len(corners), len(bits)), 2 ** np.arange(dim))
        yield from border_points(f.locator, Complex.trusted(cells, corners), 2 * f.tolerance)


def _search(f: Linear, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """The ranges over the parts of the boxes that are in cells; infinite for a box that has none."""
    width = np.ptp(f.bounds, axis=0).max()
    limits = f.bounds[0] - width, f.bounds[1] + width
    shape = len(lower), f.n_outputs
    boxes = Boxes(lower.clip(*limits), upper.clip(*limits), np.full(shape, np.inf), np.full(shape, -np.inf))
    search = _search_grid if isinstance(f, GridMap) else _search_cells
    run_blocks(lambda start, stop: search(f, Boxes(*(part[start:stop] for part in boxes))), len(lower), BOXES_AT_ONCE)  # type: ignore[arg-type]
    return boxes.least, boxes.greatest


def _search_cells(f: PLMap, boxes: Boxes) -> None:
    diagonals = np.r_[boxes.lower, boxes.upper], np.arange(2 * len(boxes.lower)).reshape(2, -1).T
    for part in parts_of(f.index):
        pieces = Pieces(*map(read_only, (f.domain.points, part.nodes, f.values)))
        work = room_for_polytope(part.complex.dim, 2 * f.n_inputs, f.n_inputs + f.n_outputs)
        for owners, cells in nearby_pairs(part, *diagonals, 0.0, scaled=False):  # type: ignore[arg-type]
            search_cells(pieces, read_only(owners), read_only(cells), boxes, work)


def _search_grid(f: GridMap, boxes: Boxes) -> None:
    lattice, dim = f.lattice, f.n_inputs
    terms = (np.stack([boxes.lower, boxes.upper]) - lattice.origin)[:, :, None] * lattice.inverse
    low, high = terms.min(axis=0).sum(axis=2), terms.max(axis=0).sum(axis=2)  # along the grid's own axes
    starts, lasts = (
        np.column_stack([np.searchsorted(axis[1:-1], own) for axis, own in zip(f.axes, u.T, strict=True)])
        for u in (low, high)
    )
    axes = axis_table(lattice)
    simplices = kuhn_cells(np.zeros(1, np.int64), 2 ** np.arange(dim))
    tables = axes, lattice.steps, lattice.offsets, simplices, np.c_[lattice.matrix, lattice.origin], f.at_vertices()
    work = room_for_polytope(dim, 2 * dim, dim + f.n_outputs)
    search_grid(Nodes(*map(read_only, tables)), starts, lasts + 1 - starts, boxes, work, np.empty(dim, np.int64))
