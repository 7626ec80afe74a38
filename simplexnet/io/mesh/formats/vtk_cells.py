"""The cell types and data sets that VTK's legacy and XML formats share."""

from collections.abc import Sequence

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.errors import InputError
from simplexnet.geometry.elements.table import SHAPES
from simplexnet.io.mesh.raw import Placed, chain, in_sequence, ragged, sized
from simplexnet.topology.source import Block

# The cell type of each list of a PolyData, in the order in which its cell data counts them.
POLY_VERTEX, POLY_LINE, POLYGON, STRIP = 2, 4, 7, 6

# A few numbers describe a grid of any size.
MAX_GRID_POINTS = 20_000_000

_SHAPES = {
    "vertex": [1],
    "line": [3, 21, 35, 68, 75],
    "triangle": [5, 22, 34, 69, 76],
    "polygon": [7],
    "quad": [8, 9, 23, 28, 30, 70, 77],
    "tetra": [10, 24, 71, 78],
    "hexahedron": [11, 12, 25, 29, 33, 72, 79],
    "wedge": [13, 26, 31, 32, 73, 80],
    "pyramid": [14, 27, 37, 74, 81],
}
_SHAPE_OF = {code: shape for shape, codes in _SHAPES.items() for code in codes}
_CHAINS = {POLY_VERTEX: 1, POLY_LINE: 2, STRIP: 3}
_PIXEL, _VOXEL, _WEDGE = 8, 11, 13
# Pixels and voxels count their corners along the axes. Blocks hold a wedge as meshio does, base reversed.
_ORDER = {_PIXEL: [0, 1, 3, 2], _VOXEL: [0, 1, 3, 2, 4, 5, 7, 6], _WEDGE: [0, 2, 1, 3, 5, 4]}
_LAGRANGE = ["CURVE", "TRIANGLE", "QUADRILATERAL", "TETRAHEDRON", "HEXAHEDRON", "WEDGE", "PYRAMID"]


def cells(connectivity: Array, sizes: Ints, types: Array, starts: Ints | None = None) -> list[Placed]:
    """Elements from VTK's three arrays."""
    if len(sizes) != len(types):
        raise InputError(f"it has {len(sizes):,} cells and {len(types):,} cell types")
    return ragged(connectivity, sizes, _block, types, starts)


def _block(code: int, nodes: Ints) -> Block:
    if code in _CHAINS:
        return chain(nodes, _CHAINS[code])
    if code not in _SHAPE_OF:
        raise InputError(f"VTK's cell type {code}{', the polyhedron,' * (code == 42)} is not supported")
    shape = _SHAPE_OF[code]
    if 68 <= code <= 74 and nodes.shape[1] != SHAPES[shape].corners:
        return Block(f"VTK_LAGRANGE_{_LAGRANGE[code - 68]}", nodes)
    return sized(shape, nodes[:, _ORDER[code]] if code in _ORDER else nodes)


def grid_cells(counts: Ints, n_points: int) -> list[Placed]:
    """The cells of a structured grid with `counts` points along x, y and z, x running fastest."""
    if counts.min() < 1 or np.prod(counts, dtype=float) != n_points:
        raise InputError(f"its grid of {counts.tolist()} does not match its {n_points:,} points")
    index = np.arange(n_points).reshape(counts[::-1]).squeeze()
    if index.ndim == 0:
        return []
    nodes = np.lib.stride_tricks.sliding_window_view(index, (2,) * index.ndim).reshape(-1, 2**index.ndim)
    return in_sequence([_block((3, _PIXEL, _VOXEL)[index.ndim - 1], nodes)])


def grid_points(axes: list[Array]) -> Floats:
    """(n, 3) the points of a rectilinear grid, x running fastest."""
    if (count := np.prod([len(axis) for axis in axes], dtype=float)) > MAX_GRID_POINTS:
        raise InputError(f"its grid has {count:,.0f} points, over the limit of {MAX_GRID_POINTS:,}")
    return np.stack(np.meshgrid(*axes[::-1], indexing="ij")[::-1], axis=-1, dtype=np.float64).reshape(-1, 3)


def polydata(lists: Sequence[tuple[int, Array, Ints, Ints | None]]) -> list[Placed]:
    """Elements from the lists of a PolyData: each one's cell type, then what `cells` takes."""
    elements: list[Placed] = []
    count = 0
    for code, connectivity, sizes, starts in lists:
        found = cells(connectivity, sizes, np.full(len(sizes), code), starts)
        elements += [(block, places + count) for block, places in found]
        count += len(sizes)
    return elements
