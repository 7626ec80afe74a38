"""Named groups, and the whole-number labels that stand for them in some formats."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from simplexnet._base.checks import Array, Ints
from simplexnet.geometry.elements.table import shape_of
from simplexnet.io.mesh.raw import Members, RawMesh, distinct, join, top_dimension

LABELS = ("gmsh:physical", "medit:ref", "tetgen:ref", "nastran:ref")
TAGS = (*LABELS, "gmsh:geometrical", "netgen:index", "ugrid:ref", "avsucd:material")
# A label with more values than this is a field, and makes no groups.
MAX_LABELS = 10_000

Numbered = dict[tuple[int, int], Ints]  # elements, by their dimension and the number of their group


def default_name(dim: int, number: int) -> str:
    """What a group is called that has only a number."""
    return f"{('point', 'curve', 'surface', 'volume')[dim]}_{number}"


def rows_by_value(values: Array) -> dict[int, Ints]:
    """The rows at which each whole number stands."""
    if not len(values) or values.min() == values.max():
        return {int(value): np.arange(len(values)) for value in values[:1]}
    is_narrow = int(values.max()) - int(values.min()) < 1 << 16  # NumPy then sorts by radix.
    order = np.argsort((values - values.min()).astype(np.uint16) if is_narrow else values, kind="stable")
    return {int(values[rows[0]]): rows for rows in np.split(order, np.flatnonzero(np.diff(values[order])) + 1)}


def by_label(mesh: RawMesh, label: Array | None) -> Numbered:
    """The elements with each value of a label but zero."""
    found: dict[tuple[int, int], list[Ints]] = {}
    if label is None or label.ndim != 1 or label.dtype.kind not in "iu":
        return {}
    for block, span in mesh.spans():
        if np.count_nonzero(np.diff(label[span])) > MAX_LABELS and len(distinct(label[span])) > MAX_LABELS:
            return {}
        for number, rows in rows_by_value(label[span]).items():
            found.setdefault((shape_of(block.kind).dim, number), []).append(rows + span.start)
    return {key: join(rows) for key, rows in found.items() if key[1]}


def with_numbered(mesh: RawMesh, numbered: Numbered, names: Mapping[tuple[int, int], str] | None = None) -> RawMesh:
    """The mesh with more groups.

    One name and number in several dimensions is one group, whose points are then its node set. Any other name that
    is taken gets the dimension and the number added.
    """
    groups = dict(mesh.groups)
    for (dim, number), rows in sorted(numbered.items(), key=lambda item: (-item[0][0], item[0][1])):
        name = (names or {}).get((dim, number)) or default_name(dim, number)
        if name not in groups or groups[name].number != number:
            groups[f"{name}_{default_name(dim, number)}" if name in groups else name] = Members(rows, None, number)
        elif dim:
            groups[name] = Members(np.union1d(groups[name].elements, rows), None, number)
        else:
            groups[name] = groups[name]._replace(nodes=nodes_of(mesh, Members(rows)))
    return mesh._replace(groups=groups)


def with_label_groups(mesh: RawMesh, label: str) -> RawMesh:
    """The mesh with a group for each value of a cell field, if it has that field."""
    return with_numbered(mesh, by_label(mesh, mesh.cell_data.get(label)))


def nodes_of(mesh: RawMesh, group: Members) -> Ints:
    """A node set's nodes, or else those of the group's elements."""
    if group.nodes is not None:
        return group.nodes
    return distinct(join([block.nodes.ravel() for block, _ in mesh.blocks_of(group.elements)]))


def memberships(groups: Sequence[Ints], count: int) -> tuple[Ints, list[tuple[int, ...]]]:
    """For each of `count` things, its row in a list of the sets of groups that occur. Row 0 is in no group."""
    sets: list[tuple[int, ...]] = [()]
    rows = np.zeros(count, np.int64)
    for group, members in enumerate(groups):
        before, which = np.unique(rows[members], return_inverse=True)
        rows[members] = len(sets) + which
        sets += [(*sets[row], group) for row in before]
    return rows, sets


def labelled(mesh: RawMesh, label: str) -> RawMesh:
    """The mesh for a format that numbers its groups: each has a number, and agrees with the field `label`.

    Where they disagree, as when the field was changed after loading, the field wins.
    """
    dims, top = mesh.dims, top_dimension(mesh.blocks)
    numbered = {
        (int(dim), group.number): name
        for name, group in mesh.groups.items()
        for dim in distinct(dims[group.elements])
        if group.number
    }
    given, groups = by_label(mesh, mesh.cell_data.get(label)), dict(mesh.groups)
    if not all(key in numbered and np.isin(rows, groups[numbered[key]].elements).all() for key, rows in given.items()):
        stale = {name for key, name in numbered.items() if key[0] == top or key in given}
        others = {name: group for name, group in groups.items() if name not in stale}
        groups = dict(with_numbered(mesh._replace(groups=others), given, numbered).groups)
    unused = itertools.count(max((group.number or 0 for group in groups.values()), default=0) + 1)
    groups = {name: group._replace(number=group.number or next(unused)) for name, group in groups.items()}
    if not groups or (label in mesh.cell_data and not given and mesh.cell_data[label].any()):
        return mesh._replace(groups=groups)
    values = np.zeros(mesh.n_elements, np.int64)
    for group in sorted(groups.values(), key=lambda group: -len(group.elements)):  # The smallest says most.
        values[group.elements] = group.number or 0
    for (_, number), rows in given.items():
        values[rows] = number
    return mesh._replace(groups=groups, cell_data=mesh.cell_data | {label: values})
