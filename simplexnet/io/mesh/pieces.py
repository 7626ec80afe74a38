"""One mesh from several: the instances of a scene, the zones of a result, or the pieces of a partition."""

from collections.abc import Sequence

import numpy as np

from simplexnet._base.checks import Array, Ints
from simplexnet.io.mesh.assemble import weld_points
from simplexnet.io.mesh.fields import COLOR, as_columns
from simplexnet.io.mesh.raw import (
    Fields,
    Members,
    NoVertices,
    RawMesh,
    counted,
    distinct,
    join,
    raw_mesh,
    rows_of,
    top_dimension,
)
from simplexnet.topology.source import Block


def named(piece: RawMesh, name: str, number: int | None = None) -> RawMesh:
    """The piece, with all of it as one more group. A piece of lone vertices becomes a node set."""
    if top_dimension(piece.blocks) > 0:
        return piece._replace(groups={**piece.groups, name: Members(np.arange(piece.n_elements), None, number)})
    nodes = distinct(piece.blocks[0].nodes) if piece.blocks else np.arange(len(piece.points))
    return piece._replace(groups={**piece.groups, name: Members(nodes=nodes, number=number)})


def merged(pieces: Sequence[RawMesh], shared_points: bool = False) -> RawMesh:
    """Pieces side by side, or all on the points of the first. A field that some lack is NaN there, or is left out."""
    if len(pieces) == 1:
        return pieces[0]
    if not pieces:
        raise NoVertices
    top = max(top_dimension(piece.blocks) for piece in pieces)
    main = [top_dimension(piece.blocks) == top for piece in pieces]
    elements, vertices, count = [], 0, 0
    parts: dict[str, list[Members]] = {}
    for piece, is_main in zip(pieces, main, strict=True):
        places = piece.ranks + count
        is_node_set = not is_main and top_dimension(piece.blocks) == 0 and piece.groups
        elements += [
            (Block(k, nodes + vertices), places[rows]) for (k, nodes), rows in piece.spans() if not is_node_set
        ]
        for name, (rows, nodes, number) in piece.groups.items():
            parts.setdefault(name, []).append(
                Members(places[rows], None if nodes is None else nodes + vertices, number)
            )
        vertices, count = vertices + len(piece.points) * (not shared_points), count + piece.n_elements
    groups = {
        name: Members(
            join([g.elements for g in own]), join([g.nodes for g in own if g.nodes is not None]), own[0].number
        )
        for name, own in parts.items()
    }
    holders = pieces[:1] if shared_points else pieces
    point_data = _common([(piece.point_data, len(piece.points)) for piece in holders], main)
    cell_data = _common([(rows_of(piece.cell_data, piece.order), piece.n_elements) for piece in pieces], main)
    partial = {name for p in pieces for name in p.point_data | p.cell_data} - {*point_data, *cell_data}
    left_out = [what for piece in pieces for what in piece.left_out]
    left_out += [f"the field {name!r}, which only some parts have" for name in sorted(partial)]
    mesh = raw_mesh(join([piece.points for piece in holders]), elements, point_data, cell_data, left_out, groups)
    return mesh._replace(polygons=pieces[0].polygons, implied=any(piece.implied for piece in pieces))


def _common(tables: Sequence[tuple[Fields, int]], main: Sequence[bool]) -> Fields:
    """The fields of some pieces end to end. Whole numbers have no NaN, so every `main` piece must have those."""
    fields = {}
    for name, first in {name: field for table, _ in reversed(tables) for name, field in table.items()}.items():
        gap = np.nan if first.dtype.kind == "f" and name != COLOR else 0
        if (gap or all(name in table for (table, _), is_main in zip(tables, main, strict=False) if is_main)) and all(
            table[name].shape[1:] == first.shape[1:] for table, _ in tables if name in table
        ):
            filled = [
                t[name] if name in t else np.full((rows, *first.shape[1:]), gap, first.dtype) for t, rows in tables
            ]
            fields[name] = join(filled)
    return fields


def welded(pieces: Sequence[RawMesh], partition: bool) -> RawMesh:
    """Pieces joined where their vertices coincide. Vertices that coincide within a piece, as on a crack, stay apart.

    Pieces that are not known to be a `partition` of one mesh also stay apart where a point field jumps between them.
    """
    if len(pieces) > 1:
        pieces = [piece if piece.ghostly is None else _without_unused(piece, piece.ghostly) for piece in pieces]
        pieces = [piece for piece in pieces if len(piece.points)]
    top = max((top_dimension(piece.blocks) for piece in pieces), default=0)
    pieces = sorted(pieces, key=lambda piece: top_dimension(piece.blocks) < top)
    mesh = merged(pieces)
    if len(pieces) == 1:
        return mesh
    piece_of = np.arange(len(pieces)).repeat([len(piece.points) for piece in pieces])
    vertex, firsts = weld_points(mesh.points)
    target, own = firsts[vertex], np.arange(len(vertex))
    later = np.flatnonzero(target != own)
    later = later[np.array([top_dimension(piece.blocks) == top for piece in pieces])[piece_of[later]]]
    pairs = np.sort(vertex[later] * len(pieces) + piece_of[later])
    cracks = np.r_[
        pairs[1:][np.diff(pairs) == 0] // len(pieces), vertex[later[piece_of[later] == piece_of[target[later]]]]
    ]
    apart = np.isin(vertex[later], cracks)
    if not partition:
        for field in mesh.point_data.values():
            apart |= _jumps(field, later, target[later])
    target[later[apart]] = later[apart]
    mesh, piece_of = _renumbered(mesh, target == own, target), piece_of[target == own]
    # A node set that is a piece of its own may list nodes that no element has, and for which there are no values.
    stray = np.array([top_dimension(piece.blocks) == 0 < top and bool(piece.groups) for piece in pieces])[piece_of]
    if not stray.any():
        return mesh
    fewer = _without_unused(mesh, stray)
    return fewer.without(*counted(len(mesh.points) - len(fewer.points), "node(s) of a set that no element has"))


def _jumps(field: Array, ours: Ints, theirs: Ints) -> Array:
    """Whether the values at pairs of vertices differ by more than float32 rounds them. Labels do not count."""
    if field.dtype.kind != "f":
        return np.zeros(len(ours), bool)
    a, b = as_columns(field[ours]), as_columns(field[theirs])
    scale = np.abs(field[np.isfinite(field)]).max(initial=0)
    return np.asarray(~np.isclose(a, b, rtol=0, atol=1e-6 * scale, equal_nan=True).all(axis=1))


def _without_unused(mesh: RawMesh, candidates: Array) -> RawMesh:
    """The mesh without those of some vertices that no element has."""
    kept = ~candidates
    for block in mesh.blocks:
        kept[block.nodes] = True
    return _renumbered(mesh, kept, np.arange(len(kept)))


def _renumbered(mesh: RawMesh, kept: Array, target: Ints) -> RawMesh:
    """The mesh on the vertices of a mask. Each old vertex becomes its `target`, which is among them."""
    number = (np.cumsum(kept) - 1)[target]
    return mesh._replace(
        points=mesh.points[kept],
        blocks=tuple(Block(kind, number[nodes]) for kind, nodes in mesh.blocks),
        point_data=rows_of(mesh.point_data, kept),
        groups={
            n: g if g.nodes is None else g._replace(nodes=distinct(number[g.nodes[kept[target[g.nodes]]]]))
            for n, g in mesh.groups.items()
        },
    )
