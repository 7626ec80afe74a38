"""Write Gmsh MSH in binary: version 2.2, which most programs read, or 4.1 where an element is in several groups."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from simplexnet._base.arrays import in_space
from simplexnet._base.checks import Array, Ints
from simplexnet.geometry.elements.orders import stored_order
from simplexnet.io.mesh.fields import as_columns
from simplexnet.io.mesh.formats.gmsh.elements import CODES, GEOMETRICAL, PHYSICAL
from simplexnet.io.mesh.groups import default_name, memberships, nodes_of
from simplexnet.io.mesh.raw import Fields, Members, RawMesh, distinct, join, padded, raw_mesh, rows_of
from simplexnet.topology.source import Block

_Entity = tuple[int, int, tuple[int, ...]]  # its dimension, its tag and its physical groups


def suited(mesh: RawMesh) -> RawMesh:
    """The mesh with a point element for each node of a node set, since Gmsh's groups hold only elements."""
    sets = {name: group.nodes for name, group in mesh.groups.items() if group.nodes is not None}
    sets = {
        n: own for n, own in sets.items() if not np.array_equal(own, nodes_of(mesh, Members(mesh.groups[n].elements)))
    }
    if not sets:
        return mesh
    ranks, nodes = mesh.ranks, distinct(join(list(sets.values())))
    placed = [(block, ranks[rows]) for block, rows in mesh.spans()]
    placed.append((Block("vertex", nodes[:, None]), len(ranks) + np.arange(len(nodes))))
    groups = {name: group._replace(elements=ranks[group.elements]) for name, group in mesh.groups.items()}
    for name, own in sets.items():
        points = len(ranks) + nodes.searchsorted(own)
        groups[name] = groups[name]._replace(elements=np.r_[groups[name].elements, points])
    cell_data = padded(rows_of(mesh.cell_data, mesh.order), len(ranks) + len(nodes))
    return raw_mesh(mesh.points, placed, mesh.point_data, cell_data, groups=groups)


def write(mesh: RawMesh, path: Path) -> None:
    """Write the elements, their physical groups, and each field of 1, 2, 3 or 9 columns as a view."""
    entity_of, entities = _entities(mesh)
    new = any(len(physical) > 1 for _, _, physical in entities)
    dims = mesh.dims
    names = [
        f'{dim} {group.number} "{_quotable(name)}"\n'
        for name, group in mesh.groups.items()
        for dim in np.unique(dims[group.elements]).tolist()
        if name != default_name(dim, group.number or 0)
    ]
    sections: list[tuple[str, Any]] = [("MeshFormat", [b"4.1 1 8\n" if new else b"2.2 1 8\n", struct.pack("<i", 1)])]
    sections += [("PhysicalNames", [f"{len(names)}\n{''.join(names)}".encode()[:-1]])] * bool(names)
    sections += (_version_4 if new else _version_2)(mesh, entity_of, entities)
    cell_data = {name: field for name, field in mesh.cell_data.items() if name not in (PHYSICAL, GEOMETRICAL)}
    sections += [*_views("NodeData", mesh.point_data), *_views("ElementData", rows_of(cell_data, mesh.order))]
    with path.open("wb") as file:
        for name, parts in sections:
            file.writelines([f"${name}\n".encode(), *parts, f"\n$End{name}\n".encode()])


def _entities(mesh: RawMesh) -> tuple[Ints, list[_Entity]]:
    """Each element's row in a list of entities. Gmsh gives physical groups to entities, so those must part them."""
    dims, given = mesh.dims, mesh.cell_data.get(GEOMETRICAL, np.zeros(mesh.n_elements)).astype(np.int64).ravel()
    if not mesh.groups and not given.any():
        return dims.astype(np.int64), [(dim, 0, ()) for dim in range(4)]
    membership, sets = memberships([group.elements for group in mesh.groups.values()], mesh.n_elements)
    numbers = [group.number or 0 for group in mesh.groups.values()]
    labels = mesh.cell_data.get(PHYSICAL, given * 0).astype(np.int64).ravel()
    keys = (np.unique(given, return_inverse=True)[1] * len(sets) + membership) * 4 + dims
    _, firsts, entity_of = np.unique(keys, return_index=True, return_inverse=True)
    entities, taken, fresh = [], {(dim, 0) for dim in range(4)}, int(given.max()) + 1
    for row in firsts:
        dim, tag = int(dims[row]), int(given[row])
        if (dim, tag) in taken:
            tag, fresh = fresh, fresh + 1
        taken.add((dim, tag))
        # A reader takes the first group for the element's label.
        physical = sorted((numbers[i] for i in sets[membership[row]]), key=lambda number: number != labels[row])
        entities.append((dim, tag, tuple(physical) or (int(labels[row]),) * bool(labels[row])))
    return entity_of, entities


def _rows(mesh: RawMesh, *labels: Array) -> list[Array]:
    """For each block: every element's number from 1, its labels, and its nodes from 1 in Gmsh's order."""
    ranks, tables = mesh.ranks, []
    for (kind, nodes), rows in mesh.spans():
        table = np.empty((len(nodes), 1 + len(labels) + nodes.shape[1]), "<i4")
        for column, values in zip(table.T, [ranks + 1, *labels], strict=False):
            column[:] = values[rows]
        np.add(nodes[:, stored_order("Gmsh", kind)], 1, out=table[:, 1 + len(labels) :], casting="unsafe")
        tables.append(table)
    return tables


def _runs(mesh: RawMesh, tables: list[Array], keys: Array) -> Iterator[tuple[int, int, Array]]:
    """Each run of like elements with equal keys in the file's order: their type, their key and their rows."""
    values, sizes = mesh.end_to_end(tables)
    codes, keys = mesh.each([CODES[kind] for kind, _ in mesh.blocks])[mesh.order], keys[mesh.order]
    starts = np.r_[0, np.flatnonzero((codes[1:] != codes[:-1]) | (keys[1:] != keys[:-1])) + 1]
    ends = np.cumsum(np.add.reduceat(sizes, starts))
    for start, run in zip(starts.tolist(), np.split(values, ends[:-1]), strict=True):
        yield codes[start], keys[start], run.reshape(-1, sizes[start])


def _version_2(mesh: RawMesh, entity_of: Ints, entities: list[_Entity]) -> list[tuple[str, Any]]:
    physical, tags = np.array([[(*groups, 0)[0], tag] for _, tag, groups in entities]).T
    elements: list[Any] = [f"{mesh.n_elements}\n".encode()]
    for code, _, rows in _runs(mesh, _rows(mesh, physical[entity_of], tags[entity_of]), mesh.dims):
        elements += [struct.pack("<3i", code, len(rows), 2), rows.data]
    return [("Nodes", [f"{len(mesh.points)}\n".encode(), _numbered(mesh.points)]), ("Elements", elements)]


def _version_4(mesh: RawMesh, entity_of: Ints, entities: list[_Entity]) -> list[tuple[str, Any]]:
    box, n = [*mesh.points.min(axis=0), *mesh.points.max(axis=0)], len(mesh.points)
    listed = [struct.pack("<4Q", *(sum(entity[0] == dim for entity in entities) for dim in range(4)))]
    for dim, tag, groups in sorted(entities):
        place = box if dim else box[:3]
        listed.append(
            struct.pack(f"<i{len(place)}dQ{len(groups)}i", tag, *place, len(groups), *groups) + bytes(8 * (dim > 0))
        )
    head = struct.pack("<4Q3iQ", 1, n, 1, n, *max(entities)[:2], 0, n)
    nodes = [head, np.arange(1, n + 1, dtype="<u8").data, mesh.points.astype("<f8").data]
    runs = list(_runs(mesh, _rows(mesh), entity_of))
    elements: list[Any] = [struct.pack("<4Q", len(runs), mesh.n_elements, 1, mesh.n_elements)]
    for code, entity, rows in runs:
        elements += [struct.pack("<3iQ", *entities[entity][:2], code, len(rows)), rows.astype("<u8").data]
    return [("Entities", listed), ("Nodes", nodes), ("Elements", elements)]


def _views(section: str, fields: Fields) -> Iterator[tuple[str, Any]]:
    for name, field in fields.items():
        columns = in_space(field) if field.shape[1:] == (2,) else as_columns(field)
        if columns.shape[1] in (1, 3, 9):
            tags = f'1\n"{_quotable(name)}"\n1\n0.0\n3\n0\n{columns.shape[1]}\n{len(columns)}\n'
            yield section, [tags.encode(), _numbered(columns)]


def _numbered(rows: Array) -> memoryview:
    table = np.empty(len(rows), [("tag", "<i4"), ("values", "<f8", rows.shape[1:])])
    table["tag"], table["values"] = np.arange(1, len(rows) + 1), rows
    return table.view(np.uint8).data


def _quotable(name: str) -> str:
    return " ".join(name.split())
