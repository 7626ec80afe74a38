"""Move the vertices that a file stores, and keep the rest of it."""

import filecmp
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from simplexnet._base.errors import FileError, InputError
from simplexnet._base.files import PathLike, replacing
from simplexnet.io.assemble import as_stored, assemble
from simplexnet.io.compressed import content_suffix
from simplexnet.io.formats.registry import format_of
from simplexnet.io.meshes import explaining, read_mesh, write_mesh
from simplexnet.io.motion import Motion
from simplexnet.io.points import TEXT, read_points, write_points
from simplexnet.io.raw import in_space
from simplexnet.maps.chain import Chain
from simplexnet.maps.normals import is_normals, turned_normals
from simplexnet.maps.plmap import PLMap


def warp_file(
    f: PLMap | Chain,
    source: PathLike,
    target: PathLike,
    *,
    outside: str | None = None,
    tolerance: float | None = None,
    lossy: bool = False,
) -> dict[str, Any]:
    """Move a mesh file or a point cloud by a map.

    The file's own vertices move, unwelded, and its elements are not split. Normals turn with the map's
    Jacobian. From OBJ to OBJ, PLY to PLY and glTF to glTF everything else is kept too, texture coordinates
    and materials included, and the files that it names are copied beside the result.

    Parameters
    ----------
    source, target
        Mesh files, or points as .npy or a text table.
    outside, tolerance
        In place of the map's own; see `PLMap`.
    lossy
        As for `save`.

    Returns
    -------
    dict
        The number of "points", how many lay "outside" the map, their "largest_distance" and
        "mean_distance", and what the result has "left_out".
    """
    changes = {"outside": outside, "tolerance": tolerance}
    motion = Motion(f, {name: value for name, value in changes.items() if value is not None}, lossy)
    warp = _warp_points if _is_table(source) or _is_table(target) else _warp_mesh
    left_out = warp(motion, Path(source), Path(target))
    far = motion.distances[motion.distances > 0]
    return {
        "points": len(motion.distances),
        "outside": len(far),
        "largest_distance": far.max(initial=0),
        "mean_distance": far.sum() / max(len(far), 1),
        "left_out": left_out,
    }


def _is_table(path: PathLike) -> bool:
    return content_suffix(path) in (".npy", *TEXT)


def _warp_mesh(motion: Motion, source: Path, target: Path) -> list[str]:
    mesh = read_mesh(source)
    with explaining("write", target):
        format, same = format_of(target), format_of(target) == format_of(source)
    if same and hasattr(format.code, "rewrite"):
        with replacing(target) as draft, explaining("warp", source):
            _copy_companions(format.code.rewrite(source, draft, motion), source.parent, target.parent)
        return []
    moved, point_data = motion.moved(mesh.points), dict(mesh.point_data)
    for name, field in point_data.items():
        if is_normals(name, field):
            point_data[name] = turned_normals(field, motion.jacobians(mesh.points))
    if same:
        result = mesh._replace(points=moved, point_data=point_data).in_file_order()
    elif format_of(source).welded or not all(block.kind in format.shapes for block in mesh.blocks):
        # The other format gets a complex, whose split and weld are those of the mesh at rest.
        with explaining("read", source):
            K = assemble(mesh._replace(point_data=point_data | {"": moved}), 3, format_of(source).welded)
        result = as_stored(K)
        result = result._replace(points=result.point_data.pop(""))
    else:
        result = mesh._replace(points=moved, point_data=point_data)
    return [*mesh.left_out, *write_mesh(result, target, motion.lossy)]


def _warp_points(motion: Motion, source: Path, target: Path) -> list[str]:
    rows = np.asarray(read_points(source) if _is_table(source) else read_mesh(source).points, np.float64)
    if rows.shape[1] > 3 and not _is_table(target):
        raise InputError(f"{source} has {rows.shape[1]} columns, and a mesh file would keep only three")
    moved = motion.moved(in_space(rows[:, :3]), allow_nan=_is_table(target))
    write_points(np.hstack([moved[:, : max(motion.outputs, min(rows.shape[1], 3))], rows[:, 3:]]), target)
    return [] if _is_table(source) else ["cells and fields"]


def _copy_companions(names: list[str], source: Path, target: Path) -> None:
    """Copy the materials and textures in a mesh's own folder, so that their names still lead to them."""
    source, target = source.resolve(), target.resolve()
    copies = {}
    for name in names:
        old, new = (source / name).resolve(), (target / name).resolve()
        if old != new and old.is_file() and old.is_relative_to(source) and new.is_relative_to(target):
            if not new.exists():
                copies[new] = old
            elif not filecmp.cmp(old, new, shallow=False):
                raise FileError(f"the result needs a copy of {old}, and {new} is a different file; write it elsewhere")
    for new, old in copies.items():
        new.parent.mkdir(parents=True, exist_ok=True)
        with replacing(new) as draft:
            shutil.copyfile(old, draft)
