"""Write mesh files. Each is read back before it takes its name."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from simplexnet._base.checks import Array
from simplexnet._base.errors import InputError
from simplexnet._base.files import Origin, PathLike, check_side_files, editing, replacing
from simplexnet.geometry.elements.orders import mirrored_order
from simplexnet.geometry.elements.split import wedge_signs
from simplexnet.geometry.elements.table import shape_of
from simplexnet.io.mesh.formats.registry import FORMATS, Format, explaining, format_of
from simplexnet.io.mesh.groups import LABELS, labelled
from simplexnet.io.mesh.losses import Extent, Losses, extents, lost_data, lost_groups, same_elements
from simplexnet.io.mesh.raw import Fields, RawMesh
from simplexnet.topology.source import Block

_PLURALS = {"vertex": "lone vertices", "tetra": "tetrahedra", "hexahedron": "hexahedra"}


def write_mesh(
    mesh: RawMesh,
    path: PathLike,
    lossy: bool = False,
    origin: Origin | None = None,
    earlier: Losses | None = None,
    groups: Mapping[str, Extent] | None = None,
) -> list[str]:
    """Write vertices and elements as `save_mesh` does. `earlier` and `groups` are those of the complex behind them."""
    with explaining("write", path), editing(origin, path) as check, replacing(path, own_side_files(path)) as draft:
        format, groups = format_of(path), extents(mesh) if groups is None else groups
        mesh = suited(mesh._replace(left_out=()), format)
        written = labelled(mesh, format.label) if format.label else mesh
        if format.label in mesh.cell_data:  # Its boundary elements have now got their groups' numbers.
            mesh = written
        written = written._replace(point_data=_numeric(written.point_data), cell_data=_numeric(written.cell_data))
        if lossy and format.welded:
            written = written._replace(points=mesh.points.astype(np.float32).astype(np.float64))
        format.write(written, draft)
        stored = format.open(draft).read(0)
        if not same_elements(mesh, stored, format.welded):
            raise InputError(f"{format.title} cannot hold these cells; .vtu holds any")
        found = lost_data(mesh, written.points, stored, format.welded)
        refused, reported = (first + second for first, second in zip(earlier or ([], []), found, strict=True))
        if refused and not lossy:
            others = ".npz" if format == FORMATS[".vtu"] else "a format such as .vtu or .npz"
            raise InputError(
                f"{format.title} cannot hold {', '.join(refused)}. Choose {others}, "
                "or accept the loss with lossy=True (--lossy on the command line)"
            )
        check(lost := [*refused, *reported, *mesh.left_out, *lost_groups(groups, stored)])
    return lost


def check_beside(path: Path) -> None:
    """Refuse now a mesh file whose side files `replacing` would refuse once the work is done."""
    if format := FORMATS.get(path.suffix.lower()):
        sides = [path.with_suffix(suffix) for suffix in format.beside if suffix != path.suffix.lower()]
        if any(side.exists() for side in sides):
            check_side_files(path, sides, own_side_files(path))


def own_side_files(path: PathLike) -> list[Path]:
    """The files that belong to the mesh now at `path` and hold nothing else, and so may be replaced with it."""
    find = format_of(path).function("own_side_files")
    return find(Path(path)) if find and Path(path).is_file() else []


def suited(mesh: RawMesh, format: Format) -> RawMesh:
    """The mesh with its elements and labels as the format has them, or a refusal of its cells."""
    if format.kinds is None:
        raise InputError(f"{format.title} is read but not written; .vtu holds any mesh")
    cloud = np.arange(len(mesh.points))[:, None]
    blocks = mesh.blocks or (Block("vertex", cloud),)
    if format.bare and len(blocks) == 1 and not mesh.cell_data and np.array_equal(blocks[0].nodes, cloud):
        return mesh._replace(blocks=(), groups={})
    for kind, _ in blocks:
        if not format.holds([kind]):
            raise InputError(f"{format.title} cannot hold {_PLURALS.get(kind, kind + 's')}; .vtu holds any mesh")
    own = tuple(_suited_block(block, mesh, format) for block in blocks)
    mesh = mesh._replace(blocks=own, point_data=_relabelled(mesh.point_data, format))
    mesh = mesh._replace(cell_data=_relabelled(mesh.cell_data, format))
    mesh = mesh.only(np.ones(mesh.n_elements, bool)) if len(blocks) > 1 else mesh
    return adapt(mesh) if (adapt := format.function("suited")) else mesh


def _suited_block(block: Block, mesh: RawMesh, format: Format) -> Block:
    kind, nodes = block
    if kind in ("quad", "polygon") and nodes.shape[1] == 4:  # VTK alone tells a polygon from a finite element.
        return Block("polygon" if format.vtk and (mesh.polygons or kind == "polygon") else "quad", nodes)
    # VTK's files have wedges of either orientation, by the age of their writer. Solvers take only one.
    is_plain_wedge = shape_of(kind).name == "wedge" and "_" not in kind
    if is_plain_wedge and not format.vtk and wedge_signs(nodes, mesh.points).max() < 0:
        return Block(kind, nodes[:, mirrored_order(kind)])
    return block


def _relabelled(fields: Fields, format: Format) -> Fields:
    label = next((name for name in LABELS if name in fields), None)
    if format.label is None or format.label in fields:
        return fields
    return {format.label if name == label else name: field for name, field in fields.items()}


def _numeric(fields: Fields) -> Fields:
    """The fields of numbers, in types that every writer knows."""

    def stored(field: Array) -> Array:
        if field.dtype.kind == "f":
            return field.astype(np.float32 if field.itemsize <= 4 else np.float64, copy=False)
        return field.astype(np.uint8) if field.dtype.kind == "b" else field

    return {name: stored(field) for name, field in fields.items() if field.dtype.kind in "fiub" and field.size}
