"""Parts of a complex. Each keeps the vertex numbers, points and point data of the whole."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Array, Ints, real_array, whole
from simplexnet._base.errors import InputError
from simplexnet.topology.complex import Complex
from simplexnet.topology.faces import corner_subsets, enumerate_faces, flipped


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


def boundary(K: Complex) -> Complex:
    """The complex of the facets that belong to one cell only, each with that cell's orientation and data."""
    facets, owners = boundary_facets(K)
    return part(K, [facets], owners)


def skeleton(K: Complex, dim: int) -> Complex:
    """The simplices of dimension `dim` or less."""
    if whole(dim, "dim") >= K.dim:
        return K
    return part(K, [K.simplices(dim), *(block for block in K.lower if block.shape[1] <= dim)])


def star(K: Complex, simplex: ArrayLike) -> Complex:
    """The closed star of a vertex or a simplex: all simplices that contain it, with their faces."""
    _, rows = _cofaces(K, simplex)
    blocks = [block[kept] for block, kept in zip(K.blocks, rows, strict=True)]
    return part(K, blocks, rows[0] if len(rows[0]) else None)


def link(K: Complex, simplex: ArrayLike) -> Complex:
    """The link of a vertex or a simplex: the faces of its star that do not touch it."""
    vertices, rows = _cofaces(K, simplex)
    around = [block[kept] for block, kept in zip(K.blocks, rows, strict=True)]
    blocks = [b[~np.isin(b, vertices)].reshape(len(b), -1) for b in around if b[:, len(vertices) :].size]
    return part(K, blocks or [np.empty((0, 1), np.int64)])


def subcomplex(K: Complex, cells: ArrayLike) -> Complex:
    """Some of the cells, chosen by index or by a boolean mask, with their data."""
    choice = real_array(cells, "cells")
    try:
        rows = np.arange(len(K.cells))[choice if choice.size else []].ravel()
    except IndexError as error:
        raise InputError(f"cells must be indices or a mask of the {len(K.cells)} cells: {error}") from error
    return part(K, [K.cells[rows]], rows)


def compact(K: Complex) -> Complex:
    """The same complex without the vertices that no simplex uses. The others keep their order."""
    vertices, (cells, *lower) = K.faces(0)
    used = vertices[:, 0]
    return Complex.trusted(
        cells,
        None if K.is_abstract else K.points[used],
        lower=lower,
        point_data={name: field[used] for name, field in K.point_data.items()},
        cell_data=K.cell_data,
    )


def maximal_simplices(K: Complex) -> list[Ints]:
    """For each of `K.blocks`, the rows that are not a face of a larger simplex."""
    maximal = [K.cells]
    for count, block in enumerate(K.lower, 1):
        *larger, own = enumerate_faces(K.blocks[: count + 1], block.shape[1] - 1).of_blocks
        maximal.append(block[~np.isin(own[:, 0], np.concatenate(larger, axis=None))])
    return maximal


def part(K: Complex, blocks: Iterable[Ints], owners: Ints | None = None) -> Complex:
    """The complex of `blocks`, largest first, on the vertices of `K`. Its cells take the data of `owners`."""
    blocks = list(blocks)
    cells, *lower = [block for block in blocks if len(block)] or blocks[:1]
    # Without points, a complex's vertices end at the last one that it uses.
    count = max(block.max(initial=-1) for block in blocks) + 1 if K.is_abstract else K.n_vertices
    return Complex.trusted(
        cells,
        None if K.is_abstract else K.points,
        lower=lower,
        point_data={name: field[:count] for name, field in K.point_data.items()},
        cell_data={} if owners is None else {name: field[owners] for name, field in K.cell_data.items()},
    )


def _cofaces(K: Complex, simplex: ArrayLike) -> tuple[Array, list[Ints]]:
    """The vertices of `simplex`, and for each of `K.blocks` the rows that contain them all."""
    vertices = real_array(simplex, "simplex").ravel()
    if vertices.dtype.kind not in "iu" or not len(vertices):
        raise InputError(f"simplex must be one vertex index or several, not {vertices.tolist()}")
    rows = []
    for block in K.blocks:
        near = np.flatnonzero(block.ravel() == vertices[0]) // block.shape[1]
        rows.append(near[np.isin(block[near], vertices).sum(axis=1) == len(vertices)])
    if not any(map(len, rows)):
        raise InputError(f"{vertices.tolist()} is not a simplex of this complex")
    return vertices, rows
