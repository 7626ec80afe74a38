"""What a written file lost, found by reading it back."""

import numpy as np

from simplexnet._base.checks import Array
from simplexnet.io.mesh.assemble import assemble
from simplexnet.io.mesh.fields import COLOR, NORMALS, as_columns, as_fractions
from simplexnet.io.mesh.raw import Fields, RawMesh, in_sequence, join, raw_mesh, rows_of

LABELS = ("gmsh:physical", "medit:ref", "tetgen:ref")
# Normals follow from the cells, and an entity's number means nothing without Gmsh's own model.
_DISPENSABLE = (NORMALS, "gmsh:geometrical")


def same_elements(mesh: RawMesh, stored: RawMesh, welded: bool) -> bool:
    """Whether a file has a mesh's elements. One without shared vertices numbers them anew."""
    ours, theirs = _gathered(mesh).blocks, stored.blocks
    return len(ours) == len(theirs) and all(
        a.kind == b.kind and (a.nodes.shape == b.nodes.shape if welded else np.array_equal(a.nodes, b.nodes))
        for a, b in zip(ours, theirs, strict=True)
    )


def losses(mesh: RawMesh, stored: RawMesh, welded: bool) -> list[str]:
    """In words, the digits and fields that a file with the same elements lacks."""
    mesh, lost = _gathered(mesh), []
    if welded:
        shares_vertices = sum(block.nodes.size for block in mesh.blocks) != len(mesh.points)
        if shares_vertices and (gone := len(assemble(mesh).cells) - len(assemble(stored, welded=True).cells)) > 0:
            lost.append(f"{gone:,} cells that vanish when coinciding vertices are welded")
        mesh, stored = _by_corner(mesh), _by_corner(stored)
    if not np.array_equal(mesh.points, stored.points):
        lost.append("every digit of the coordinates")
    for where, ours, theirs in (
        ("point", mesh.point_data, stored.point_data),
        ("cell", mesh.cell_data, stored.cell_data),
    ):
        lost += [f"the {where} field {name!r}" for name in ours if not _kept(name, ours, theirs)]
    return lost


def _gathered(mesh: RawMesh) -> RawMesh:
    return raw_mesh(mesh.points, in_sequence(mesh.blocks), mesh.point_data, mesh.cell_data)


def _by_corner(mesh: RawMesh) -> RawMesh:
    corners = join([block.nodes.ravel() for block in mesh.blocks])
    return mesh._replace(points=mesh.points.take(corners, axis=0), point_data=rows_of(mesh.point_data, corners))


def _kept(name: str, ours: Fields, theirs: Fields) -> bool:
    field = ours[name]
    if name in _DISPENSABLE or (name in LABELS and (field == field[0]).all()):
        return True
    if name not in theirs or field.dtype.kind not in "fiub":
        return False
    if (
        name == COLOR
        and field.dtype.kind != theirs[name].dtype.kind
        and _equal(as_fractions(field), as_fractions(theirs[name]))
    ):
        return True
    return _equal(field, theirs[name])


def _equal(field: Array, stored: Array) -> bool:
    """Whether the values are the same. Some formats give a planar vector a third component of zero."""
    field, stored = as_columns(field), as_columns(stored)
    own, extra = stored[:, : field.shape[1]], stored[:, field.shape[1] :]
    if not np.array_equal(field, own, equal_nan=True) or extra.any():
        return False
    return field.dtype.kind == "f" or np.array_equal(field, own.astype(field.dtype))  # Large integers round.
