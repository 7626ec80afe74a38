"""Barycentric and edgewise subdivision, and how any subdivision carries data over."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, overload

import numpy as np

from simplexnet._base.arrays import aligned
from simplexnet._base.checks import Array, Floats, Ints, one_of, whole, within_limit
from simplexnet._base.errors import LimitError
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.subdivision import subdivide_kernels as kernels
from simplexnet.topology.complex import Complex, made_from
from simplexnet.topology.faces import corner_subsets, flipped, permutation_signs

if TYPE_CHECKING:
    from scipy import sparse

METHODS = ("barycentric", "edgewise")
MAX_CELLS = 50_000_000


class Subdivision(NamedTuple):
    """A finer complex, and how it lies in the one it came from. Old vertices keep their numbers."""

    complex: Complex
    parents: Ints  # (new cells,) the old cell that holds each
    transfer: sparse.csr_array  # (new vertices, old vertices); `transfer @ values` interpolates


def subdivision(
    K: Complex,
    blocks: Sequence[Ints],
    parents: Ints,
    transfer: sparse.csr_array,
    points: Floats | None = None,
) -> Subdivision:
    """The subdivision of `K` whose simplices are `blocks` (cells first), with the data of `K` carried over.

    Real and complex point data is interpolated. Other point data, such as integer labels, is copied from
    the old vertex of greatest weight. `points` defaults to `transfer @ K.points`.
    """
    if points is None and not K.is_abstract:
        points = transfer @ K.points
    finer = Complex.trusted(
        blocks[0],
        points,
        lower=blocks[1:],
        point_data={name: _carry(field, transfer) for name, field in K.point_data.items()},
        cell_data={name: field[parents] for name, field in K.cell_data.items()},
    )
    return Subdivision(made_from(K, finer), parents, transfer)


def _carry(field: Array, transfer: sparse.csr_array) -> Array:
    if field.dtype.kind in "fc":
        columns = field.reshape(len(field), math.prod(field.shape[1:]))
        values = transfer @ columns.astype(np.result_type(field, np.float64), copy=False)
        return values.astype(field.dtype, copy=False).reshape(len(values), *field.shape[1:])
    starts = transfer.indptr[:-1]
    greatest = np.repeat(np.maximum.reduceat(transfer.data, starts), np.diff(transfer.indptr))
    return field[np.minimum.reduceat(np.where(transfer.data == greatest, transfer.indices, len(field)), starts)]


@overload
def subdivide(
    K: Complex,
    method: str = ...,
    times: int = ...,
    *,
    return_maps: Literal[False] = ...,
    max_cells: int = ...,
) -> Complex: ...
@overload
def subdivide(
    K: Complex, method: str = ..., times: int = ..., *, return_maps: Literal[True], max_cells: int = ...
) -> Subdivision: ...
def subdivide(
    K: Complex,
    method: str = "barycentric",
    times: int = 1,
    *,
    return_maps: bool = False,
    max_cells: int = MAX_CELLS,
) -> Complex | Subdivision:
    """Split every simplex, keeping its orientation and carrying point and cell data over.

    Parameters
    ----------
    K
        A complex of any dimension, pure or not, with or without points.
    method
        "barycentric" puts a vertex in every face, and makes (d + 1)! cells of each. "edgewise" halves
        every edge and makes 2^d cells of each, of at most d!/2 shapes however often it is repeated.
    times
        How often to repeat it.
    return_maps
        Return a `Subdivision`: the complex, each new cell's parent, and the matrix that carries vertex
        values over.
    max_cells
        A larger result is refused before any work is done.
    """
    one_of(method, METHODS, "method")
    times = whole(times, "times")
    if K.dim == 0 or not any(map(len, K.blocks)):
        times = 0
    if times > 64:
        raise LimitError(f"subdividing {times} times needs over 2^{times} cells")
    growth = [_children(method, block.shape[1]) ** times for block in K.blocks]
    total = sum(len(block) * factor for block, factor in zip(K.blocks, growth, strict=True))
    within_limit(total, whole(max_cells, "max_cells"), "cells", "max_cells")

    with_maps = return_maps or K.point_data or K.cell_data
    finer, steps = K, []
    for _ in range(times):
        split = range(1, K.dim + 1 if method == "barycentric" else 2)
        if with_maps:
            steps.append(_averages(finer.n_vertices, [finer.simplices(dim) for dim in split]))
        finer = _split(finer, method, split)
    if not with_maps:
        return made_from(K, finer)
    transfer = functools.reduce(lambda a, b: b @ a, steps or [_averages(K.n_vertices, [])])
    parents = np.repeat(np.arange(len(K.cells)), growth[0])
    result = subdivision(K, finer.blocks, parents, transfer, None if K.is_abstract else finer.points)
    return result if return_maps else result.complex


def _children(method: str, corners: int) -> int:
    return math.factorial(corners) if method == "barycentric" else 2 ** (corners - 1)


def _averages(n: int, faces: list[Ints]) -> sparse.csr_array:
    """The matrix that keeps `n` vertex values, and appends the mean over each face."""
    from scipy import sparse

    groups = [np.arange(n)[:, None], *faces]
    widths = np.repeat([0, *(g.shape[1] for g in groups)], [1, *map(len, groups)])
    weights = np.repeat([1 / g.shape[1] for g in groups], [g.size for g in groups])
    columns = np.concatenate([g.ravel() for g in groups])
    return sparse.csr_array((weights, columns, np.cumsum(widths)), shape=(len(widths) - 1, n))


def _split(K: Complex, method: str, dims: range) -> Complex:
    """One round, with a new vertex in each face of the dimensions `dims`."""
    faces = [K.faces(dim) for dim in dims]
    offsets = [0, *itertools.accumulate((len(f.simplices) for f in faces), initial=K.n_vertices)]
    points = None
    if not K.is_abstract:
        points = aligned((offsets[-1], K.ambient_dim), np.float64)
        points[: K.n_vertices] = K.points
        for found, offset in zip(faces, offsets[1:], strict=False):
            _barycentres(K.points, found.simplices, points[offset:])
    blocks = []
    for index, block in enumerate(K.blocks):
        patterns, choices = _patterns(K, block, method)
        blocks.append(_stamp([block, *(f.of_blocks[index] for f in faces)], offsets, patterns, choices))
    return Complex.trusted(blocks[0], points, lower=blocks[1:])


def _barycentres(points: Floats, faces: Ints, out: Floats) -> None:
    run_blocks(lambda start, stop: kernels.barycentres(points, faces[start:stop], out[start:stop]), len(faces), 1 << 16)


def _stamp(faces: list[Ints], offsets: list[int], patterns: Ints, choices: Ints) -> Ints:
    """The children of each simplex. `faces` has its corners, its edges and so on: together, its nodes."""
    columns = [0, *itertools.accumulate(f.shape[1] for f in faces)]
    flat = patterns.reshape(len(patterns), math.prod(patterns.shape[1:]))
    children = aligned((len(choices), flat.shape[1]), np.int64)

    def work(start: int, stop: int) -> None:
        nodes = np.empty((stop - start, columns[-1]), np.int64)
        for of_simplices, offset, column in zip(faces, offsets, columns[:-1], strict=False):
            kernels.gather_nodes(of_simplices[start:stop], offset, column, nodes)
        kernels.stamp_children(nodes, flat, choices[start:stop], children[start:stop])

    run_blocks(work, len(choices), 1 << 13)
    return children.reshape(-1, patterns.shape[2])


def _patterns(K: Complex, block: Ints, method: str) -> tuple[Ints, Ints]:
    """(patterns, children, corners) ways to split a simplex, as node numbers, and which each row takes."""
    corners = block.shape[1]
    only = np.zeros(len(block), np.int64)
    if method == "barycentric":
        return _barycentric(corners)[None], only
    if corners <= 3:
        return _edgewise(np.arange(corners)[None]), only
    # Neighbours agree if all follow one order of the vertices. Height along a line is an order that
    # midpoints inherit, which is what keeps the shapes few; its direction is one that no grid has.
    heights = np.arange(K.n_vertices) if K.is_abstract else _heights(K.points)
    ranks = np.empty(K.n_vertices, np.int64)
    ranks[np.argsort(heights, kind="stable")] = np.arange(K.n_vertices)
    columns = ranks[block.T]
    codes = only  # each row's order, as a number in the factorial base
    for i in range(corners - 1):
        codes = codes * (corners - i) + sum(later < columns[i] for later in columns[i + 1 :])
    if (count := math.factorial(corners)) <= len(block):
        return _edgewise(np.argsort(list(itertools.permutations(range(corners)))).reshape(count, -1)), codes
    return _edgewise(np.argsort(columns.T)), np.arange(len(block))


def _heights(points: Floats) -> Floats:
    return (points - points[:1]) @ np.exp(-np.arange(points.shape[1]) / np.pi)


def _barycentric(corners: int) -> Ints:
    """One child for each order of the corners: the barycentres of its first one, first two, and so on."""
    masks = np.concatenate([(1 << corner_subsets(corners, i + 1)).sum(axis=1) for i in range(corners)])
    node_of_mask = np.argsort(np.append(0, masks)) - 1
    orders = np.array(list(itertools.permutations(range(corners))))
    return flipped(node_of_mask[np.cumsum(1 << orders, axis=1)], permutation_signs(orders) < 0)


def _edgewise(orders: Ints) -> Ints:
    """Freudenthal's children, for each given order of the corners.

    A child is a walk over pairs (i, j), which stand for the midpoint of corners i and j. It goes from
    (0, m) to (m, d), and each step raises i or j by one.
    """
    corners = orders.shape[1]
    node = np.diag(np.arange(corners))
    first, second = corner_subsets(corners, 2).T
    node[first, second] = node[second, first] = corners + np.arange(len(first))
    raises_j = np.arange(2 ** (corners - 1))[:, None] >> np.arange(corners - 1) & 1
    i = np.pad(np.cumsum(1 - raises_j, axis=1), ((0, 0), (1, 0)))
    j = i[:, -1:] + np.arange(corners) - i
    edge_crossed = np.where(raises_j, j[:, 1:], i[:, 1:])
    signs = permutation_signs(orders)[:, None] * permutation_signs(edge_crossed)
    return flipped(node[orders[:, i], orders[:, j]], signs < 0)
