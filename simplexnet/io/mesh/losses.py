"""What a written file lost, found by reading it back."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Array
from simplexnet._base.reports import listed
from simplexnet.geometry.elements.table import SIMPLEX_KINDS, is_curved, shape_of
from simplexnet.io.mesh.assemble import assemble, weld_points
from simplexnet.io.mesh.fields import COLOR, NORMALS, as_columns, as_fractions
from simplexnet.io.mesh.groups import LABELS, default_name, nodes_of
from simplexnet.io.mesh.raw import Fields, RawMesh, join, rows_of, top_dimension
from simplexnet.topology.complex import Complex

# Normals follow from the cells, and an entity's number means nothing without Gmsh's own model.
_DISPENSABLE = (NORMALS, "gmsh:geometrical")


class Losses(NamedTuple):
    """In words, what a file lacks."""

    refused: list[str]  # digits, fields and curved elements, which only `lossy` accepts
    reported: list[str]  # the rest

    def note_split(self, kinds: Collection[str], why: str = "") -> None:
        """Note that elements of some kinds are written as their linear simplices."""
        for kind in dict.fromkeys(kind if is_curved(kind) else shape_of(kind).name for kind in kinds):
            words = f"the {kind} elements, which are split into linear simplices" + f" because {why}" * bool(why)
            if kind not in SIMPLEX_KINDS and words not in self.refused + self.reported:
                (self.refused if is_curved(kind) else self.reported).append(words)


def left_behind(K: Complex, result: Complex) -> list[str]:
    """In words, the elements and groups of a complex that one which was made from it no longer has."""
    losses, groups = Losses([], []), [name for name in K.groups if name not in result.groups]
    if K.source and not result.source:
        losses.note_split([kind for source in (K.source, *K.source.lower) for kind, _ in source.blocks])
    return [*losses.refused, *losses.reported, *[f"the groups {listed(groups)}"] * bool(groups)]


def same_elements(mesh: RawMesh, stored: RawMesh, welded: bool) -> bool:
    """Whether a file has a mesh's elements. One without shared vertices numbers them anew."""

    def same(ours: Array, theirs: Array, implied: bool) -> bool:
        if implied:  # A face that is only named takes the order of its element.
            ours, theirs = (np.unique(np.sort(nodes), axis=0) for nodes in (ours, theirs))
        return ours.shape == theirs.shape if welded else np.array_equal(ours, theirs)

    top = top_dimension(mesh.blocks)
    return len(mesh.blocks) == len(stored.blocks) and all(
        a.kind == b.kind and same(a.nodes, b.nodes, stored.implied and shape_of(a.kind).dim < top)
        for a, b in zip(mesh.blocks, stored.blocks, strict=True)
    )


def lost_data(mesh: RawMesh, written: Array, stored: RawMesh, welded: bool) -> Losses:
    """The digits and fields that a file with the same elements lacks. `written` are the points that it was given."""
    losses = Losses([], [])
    if welded:
        shares_vertices = sum(block.nodes.size for block in mesh.blocks) != len(mesh.points)
        may_vanish = shares_vertices and len(weld_points(written)[1]) < len(written)
        if may_vanish and (gone := len(assemble(mesh).cells) - len(assemble(stored, welded=True).cells)) > 0:
            losses.refused.append(f"{gone:,} cells that vanish when coinciding vertices are welded")
        mesh, stored = _by_corner(mesh), _by_corner(stored)
    if not np.array_equal(mesh.points, stored.points):
        losses.refused.append("every digit of the coordinates")
    for where, ours, theirs in (
        ("point", mesh.point_data, stored.point_data),
        ("cell", mesh.cell_data, stored.cell_data),
    ):
        for name in (name for name in ours if not _kept(name, ours, theirs)):
            minor = name in _DISPENSABLE or (name in LABELS and (ours[name] == ours[name][0]).all())
            (losses.reported if minor else losses.refused).append(f"the {where} field {name!r}")
    return losses


class Extent(NamedTuple):
    """Enough of a group to tell it again in another file."""

    nodes: bytes
    dims: tuple[int, ...]  # of its elements
    number: int | None


def extents(mesh: RawMesh) -> dict[str, Extent]:
    """The extent of each group."""
    dims = mesh.dims
    return {
        name: Extent(nodes_of(mesh, g).tobytes(), tuple(np.flatnonzero(np.bincount(dims[g.elements]))), g.number)
        for name, g in mesh.groups.items()
    }


def lost_groups(groups: Mapping[str, Extent], stored: RawMesh) -> list[str]:
    """In words, the groups that a file lacks, or has under another name."""
    theirs = extents(stored)
    lost: dict[str, list[str]] = {}
    found, dims = {extent[:2] for extent in theirs.values()}, set(np.unique(stored.dims) if groups else ())
    has_labels = any(label in stored.cell_data for label in LABELS)
    for name, (nodes, own, number) in groups.items():
        as_nodes = name in theirs and theirs[name].nodes == nodes
        is_label = bool(own and number) and name == default_name(own[-1], number or 0)
        as_field = is_label and has_labels and not stored.groups and own[-1] in dims
        if not as_field and not (as_nodes and set(own) <= set(theirs[name].dims)):
            what = "the group names" if (nodes, own) in found else "the groups"
            lost.setdefault("the elements of the groups" if as_nodes else what, []).append(name)
    return [f"{what} {listed(names)}" for what, names in lost.items()]


def _by_corner(mesh: RawMesh) -> RawMesh:
    corners = join([block.nodes.ravel() for block in mesh.blocks])
    return mesh._replace(points=mesh.points.take(corners, axis=0), point_data=rows_of(mesh.point_data, corners))


def _kept(name: str, ours: Fields, theirs: Fields) -> bool:
    field = ours[name]
    if name not in theirs or field.dtype.kind not in "fiub":
        return name in LABELS and field.dtype.kind in "fiub" and not field.any()
    stored = theirs[name]
    rescaled = name == COLOR and field.dtype.kind != stored.dtype.kind
    return (rescaled and _equal(as_fractions(field), as_fractions(stored))) or _equal(field, stored)


def _equal(field: Array, stored: Array) -> bool:
    """Whether the values are the same. Some formats give a planar vector a third component of zero."""
    field, stored = as_columns(field), as_columns(stored)
    own, extra = stored[:, : field.shape[1]], stored[:, field.shape[1] :]
    if not np.array_equal(field, own, equal_nan=True) or extra.any():
        return False
    return field.dtype.kind == "f" or np.array_equal(field, own.astype(field.dtype))  # Large integers round.
