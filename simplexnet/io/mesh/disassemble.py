"""From a complex back to elements: its file's own where they can be kept, and otherwise its simplices."""

from collections.abc import Callable, Collection

import numpy as np

from simplexnet._base.arrays import in_space
from simplexnet._base.checks import Ints
from simplexnet._base.errors import InputError
from simplexnet.geometry.elements.table import CORNERS, SIMPLEX_KINDS, shape_of
from simplexnet.io.mesh.losses import Losses
from simplexnet.io.mesh.raw import NO_ROWS, Members, Placed, RawMesh, join, padded, raw_mesh, rows_of
from simplexnet.topology.complex import Complex
from simplexnet.topology.source import Block, Source
from simplexnet.topology.subcomplexes import maximal_simplices

Holds = Callable[[Collection[str]], bool]  # whether a format can hold elements of these kinds


def as_simplices(K: Complex) -> RawMesh:
    """The simplices of a complex as elements."""
    return as_elements(K, lambda kinds: False, boundaries=False)[0]


def as_elements(K: Complex, holds: Holds, boundaries: bool) -> tuple[RawMesh, Losses]:
    """A complex as elements, and what is lost of those that had to be split. Lower elements get zeros for cell data.

    With `boundaries`, the elements that only its groups have are among them.
    """
    if K.is_abstract or K.ambient_dim > 3:
        what = "no coordinates" if K.is_abstract else f"{K.ambient_dim} coordinates"
        raise InputError(f"a mesh has up to 3 coordinates, and this complex has {what}; .npz holds any")
    if not len(K.cells):
        raise InputError("the complex has no cells")
    losses = Losses([], [])

    def elements(simplices: Ints, source: Source | None, why: str = "") -> tuple[list[Placed], Ints | slice]:
        """Elements placed as their first simplex is, and the place of each simplex's element."""
        kinds = [kind for kind, _ in source.blocks] if source else []
        simplex = SIMPLEX_KINDS[simplices.shape[1] - 1]
        if source is None or set(kinds) == {simplex} or source.weld is not None or why or not holds(kinds):
            losses.note_split(kinds, why)
            return [(Block(simplex, simplices), np.arange(len(simplices)))], slice(None)
        first = _first_cells(source)
        places = np.split(first, np.cumsum([len(nodes) for _, nodes in source.blocks])[:-1])
        placed = [
            (Block(k, nodes[own >= 0]), own[own >= 0]) for (k, nodes), own in zip(source.blocks, places, strict=True)
        ]
        return placed, first[source.parents]

    placed, place_of_cell = elements(K.cells, K.source, _uneven(K))
    lower = []  # the elements of lower dimension, and the group of each block
    if K.lower:
        sources = K.source.lower if K.source and K.source.lower else [None] * len(K.lower)
        for given, maximal, source in zip(K.lower, maximal_simplices(K)[1:], sources, strict=True):
            lower += [(block, "") for block, _ in elements(given if source else maximal, source)[0]]
    for name, group in K.groups.items() if boundaries else ():
        for simplices, source in zip(group.lower, group.sources, strict=True):
            if holds([SIMPLEX_KINDS[simplices.shape[1] - 1]]):
                lower += [(block, name) for block, _ in elements(simplices, source)[0]]

    count, members = len(K.cells), {name: [NO_ROWS] for name in ("", *K.groups)}
    for kind, width in dict.fromkeys((block.kind, block.nodes.shape[1]) for block, _ in lower):
        alike = [(block.nodes, name) for block, name in lower if (block.kind, block.nodes.shape[1]) == (kind, width)]
        nodes, places = _each_once(join([nodes for nodes, _ in alike]))
        placed.append((Block(kind, nodes), count + np.arange(len(nodes))))
        for (_, name), own in zip(alike, np.split(places, np.cumsum([len(n) for n, _ in alike])[:-1]), strict=True):
            members[name].append(count + own)
        count += len(nodes)

    n_points, place_of_cell = _stored_vertices(K, placed), np.arange(len(K.cells))[place_of_cell]
    groups = {
        name: Members(join([place_of_cell[g.cells], *members[name]]), g.vertices[g.vertices < n_points], g.number)
        for name, g in K.groups.items()
    }
    point_data = rows_of(K.point_data, slice(n_points))
    mesh = raw_mesh(in_space(K.points[:n_points]), placed, point_data, padded(K.cell_data, count), groups=groups)
    return mesh._replace(polygons=bool(K.source and K.source.polygons)), losses


def _first_cells(source: Source) -> Ints:
    """(elements,) the first cell of each; -1 for a repeat, which has none."""
    first = np.full(source.n_elements, -1)
    first[source.parents[::-1]] = np.arange(len(source.parents))[::-1]
    return first


def _uneven(K: Complex) -> str:
    """Why a complex cannot be written with its cell data once an element, if it cannot."""
    if K.source is None or not K.cell_data or K.source.blocks[0].nodes is K.cells:
        return ""
    first = _first_cells(K.source)[K.source.parents]
    for name, field in K.cell_data.items():
        if not np.array_equal(field, field[first], equal_nan=field.dtype.kind in "fc"):
            return f"the cell field {name!r} differs within an element"
    return ""


def _each_once(nodes: Ints) -> tuple[Ints, Ints]:
    """The distinct rows in the order in which they first come, and which of them each row is."""
    _, first, which = np.unique(nodes, axis=0, return_index=True, return_inverse=True)
    return nodes[np.sort(first)], np.argsort(np.argsort(first))[which]


def _stored_vertices(K: Complex, placed: list[Placed]) -> int:
    """The number of vertices without the last ones, which the split of polyhedra added."""
    if all(shape_of(block.kind).name in (*CORNERS, "polygon") for block, _ in placed):
        return K.n_vertices
    added = K.cells[K.cells > max(block.nodes.max(initial=0) for block, _ in placed)]
    return int(added.min(initial=K.n_vertices))
