"""Parts of a complex. Each keeps the vertex numbers, points and point data of the whole."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Array, Ints, real_array, whole
from simplexnet._base.errors import InputError
from simplexnet.topology.complex import Complex, made_from, with_origin
from simplexnet.topology.faces import corner_subsets, enumerate_faces, flipped
from simplexnet.topology.source import Group, Source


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


def subcomplex(K: Complex, cells: ArrayLike | str) -> Complex:
    """Some of the cells, chosen by index, by a boolean mask or by the name of a group, with their data.

    Whole elements of a loaded mesh stay elements. A group with no cells, such as a boundary, gives the complex of
    its own elements, and a node set gives its vertices.
    """
    if isinstance(cells, str):
        return _named_part(K, cells)
    choice = real_array(cells, "cells")
    try:
        rows = np.arange(len(K.cells))[choice if choice.size else []].ravel()
    except IndexError as error:
        raise InputError(f"cells must be indices or a mask of the {len(K.cells)} cells: {error}") from error
    return _with_own_groups(part(K, [K.cells[rows]], rows, K.source and K.source.of_cells(rows)), K, rows)


def named_group(K: Complex, name: str) -> Group:
    """The group of that name, or an error that lists those there are."""
    if name not in K.groups:
        others = f"the groups are: {', '.join(K.groups)}" if K.groups else "this mesh has none"
        raise InputError(f"there is no group {name!r}; {others}")
    return K.groups[name]


def _named_part(K: Complex, name: str) -> Complex:
    group = named_group(K, name)
    if len(rows := group.cells):
        source = K.source and K.source.of_cells(rows)
        chosen = part(K, [K.cells[rows], *group.lower], rows, source and source._replace(lower=group.sources))
    elif group.lower:
        chosen = part(K, group.lower, source=group.sources[0]._replace(lower=group.sources[1:]))
    else:
        chosen = part(K, [group.vertices[:, None].astype(np.int64)])
    return _with_own_groups(chosen, K, rows)


def _with_own_groups(chosen: Complex, K: Complex, rows: Ints) -> Complex:
    """A part with what lies in it of each group of the whole. `rows` are its cells among those of `K`."""
    if not K.groups:
        return chosen
    inside, groups = _used(chosen, K.n_vertices), {}
    place = np.full(len(K.cells), -1)
    place[rows] = np.arange(len(rows))
    for name, group in K.groups.items():
        cells, lower, sources = np.sort(place[group.cells]), [], []
        for simplices, source in zip(group.lower, group.sources, strict=True):
            whole = np.concatenate([inside[nodes].all(axis=1) for nodes in source.arrays()])
            kept = np.flatnonzero(whole[source.parents])
            if simplices.shape[1] <= chosen.dim and (own := source.of_cells(kept)):
                lower.append(simplices[kept])
                sources.append(own)
        cells, vertices = cells[cells >= 0], group.vertices[inside[group.vertices]]
        if len(cells) or lower or (len(vertices) and not len(group.cells) and not group.lower):
            groups[name] = Group(vertices, cells, tuple(lower), tuple(sources), group.number)
    return chosen.with_groups(groups)


def _used(K: Complex, count: int) -> Array:
    """(count,) whether a simplex or an element has each vertex."""
    used = np.zeros(count, bool)
    for nodes in (*K.blocks, *(K.source.arrays() if K.source and K.source.weld is None else ())):
        used[nodes] = True
    return used


def compact(K: Complex) -> Complex:
    """The same complex without the vertices that no simplex or element uses. The others keep their order."""
    if K.source is None and not K.groups:  # Vertex numbers may then be far apart.
        vertices, (cells, *lower) = K.faces(0)
        used, source, groups = vertices[:, 0], None, {}
    else:
        kept = _used(K, K.n_vertices)
        for group in K.groups.values():
            for nodes in (nodes for source in group.sources for nodes in source.arrays()):
                kept[nodes] = True
        used, number = np.flatnonzero(kept), (np.cumsum(kept) - 1).take
        cells, *lower = map(number, K.blocks)
        source = K.source.renumbered(number) if K.source and K.source.weld is None else None
        groups = {
            name: group._replace(
                vertices=number(group.vertices[kept[group.vertices]]),
                lower=tuple(map(number, group.lower)),
                sources=tuple(source.renumbered(number) for source in group.sources),
            )
            for name, group in K.groups.items()
        }
    renumbered = Complex.trusted(
        cells,
        None if K.is_abstract else K.points[used],
        lower=lower,
        point_data={name: field[used] for name, field in K.point_data.items()},
        cell_data=K.cell_data,
        source=source,
        groups=groups,
    )
    return made_from(K, renumbered)


def maximal_simplices(K: Complex) -> list[Ints]:
    """For each of `K.blocks`, the rows that are not a face of a larger simplex."""
    maximal = [K.cells]
    for count, block in enumerate(K.lower, 1):
        *larger, own = enumerate_faces(K.blocks[: count + 1], block.shape[1] - 1).of_blocks
        maximal.append(block[~np.isin(own[:, 0], np.concatenate(larger, axis=None))])
    return maximal


def part(K: Complex, blocks: Iterable[Ints], owners: Ints | None = None, source: Source | None = None) -> Complex:
    """The complex of `blocks`, largest first, on the vertices of `K`. Its cells take the data of `owners`."""
    blocks = list(blocks)
    cells, *lower = [block for block in blocks if len(block)] or blocks[:1]
    # Without points, a complex's vertices end at the last one that it uses.
    count = max(block.max(initial=-1) for block in blocks) + 1 if K.is_abstract else K.n_vertices
    chosen = Complex.trusted(
        cells,
        None if K.is_abstract else K.points,
        lower=lower,
        point_data={name: field[:count] for name, field in K.point_data.items()},
        cell_data={} if owners is None else {name: field[owners] for name, field in K.cell_data.items()},
        source=source,
    )
    return chosen if K.origin is None else with_origin(chosen, K.origin, "all that is not in this part of it")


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
