"""Move the vertices that a file stores, and keep the rest of it."""

import filecmp
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

from simplexnet._base.checks import given
from simplexnet._base.files import Origin, PathLike, editing, job, reading, replacing, same_file
from simplexnet.geometry.elements.table import shape_of
from simplexnet.io.mesh.assemble import as_stored, assemble
from simplexnet.io.mesh.formats.registry import format_of
from simplexnet.io.mesh.meshes import explaining, read_mesh, write_mesh
from simplexnet.maps.base import Chain
from simplexnet.maps.normals import is_normals, turned_normals
from simplexnet.maps.plmap import PLMap
from simplexnet.workflows.motion import Motion
from simplexnet.workflows.warp_points import is_table, warp_points

_COMPANION = re.compile(r"\.(mtl|png|jpe?g|bmp|gif|tga|tiff?|webp|exr|hdr|dds|ktx2?|ppm|pgm)$", re.IGNORECASE)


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
    Jacobian. Where both files are OBJ, PLY, glTF, Gmsh or Abaqus, everything else is kept too, such as texture
    coordinates, materials and sets, and the materials and textures that it names are copied beside the result.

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
    motion = Motion(f, given(outside=outside, tolerance=tolerance), lossy)
    warp = _warp_rows if is_table(source) or is_table(target) else _warp_mesh
    with job([], [target], edits=source):
        left_out = warp(motion, Path(source), Path(target))
    far = motion.distances[motion.distances > 0]
    return {
        "points": len(motion.distances),
        "outside": len(far),
        "largest_distance": far.max(initial=0),
        "mean_distance": far.sum() / max(len(far), 1),
        "left_out": left_out,
    }


def _warp_rows(motion: Motion, source: Path, target: Path) -> list[str]:
    if not same_file(source, target):
        return warp_points(motion, source, target)
    # What a table loses is known only once it is written, so a draft comes first.
    with tempfile.TemporaryDirectory() as folder:
        lost = warp_points(motion, source, result := Path(folder, target.name))
        with editing(Origin((source,), tuple(lost)), target), replacing(target) as draft:
            shutil.copyfile(result, draft)
    return lost


def _warp_mesh(motion: Motion, source: Path, target: Path) -> list[str]:
    mesh, motion.welded = read_mesh(source), format_of(source).welded
    with explaining("write", target):
        format, same = format_of(target), format_of(target) == format_of(source)
    with explaining("warp", source):
        if same and hasattr(format.code, "rewrite") and (edited := format.code.rewrite(source, motion)):
            with editing(Origin(mesh.files), target), replacing(target) as draft:
                _copy_companions(edited.companions, source.parent, target.parent, draft.parent)
                edited.write(draft)
            return []
    moved, point_data = motion.moved(mesh.points), dict(mesh.point_data)
    for name, field in point_data.items():
        if is_normals(name, field):
            point_data[name] = turned_normals(field, motion.jacobians(mesh.points))
    if same:
        result = mesh._replace(points=moved, point_data=point_data).in_file_order()
    elif motion.welded or not all(shape_of(block.kind).name in format.shapes for block in mesh.blocks):
        # The other format gets a complex, whose split and weld are those of the mesh at rest.
        with explaining("read", source):
            K = assemble(mesh._replace(point_data=point_data | {"": moved}), 3, motion.welded)
        result = as_stored(K)
        result = result._replace(points=result.point_data.pop(""))
    else:
        result = mesh._replace(points=moved, point_data=point_data)
    return [*mesh.left_out, *write_mesh(result, target, motion.lossy, mesh.origin)]


def _copy_companions(names: list[str], source: Path, target: Path, drafts: Path) -> None:
    """Copy the materials and textures in a mesh's own folder, so that their names still lead to them."""
    source = source.resolve()
    for name in filter(_COMPANION.search, names):
        old, new = (source / name).resolve(), target / name
        within = old.is_relative_to(source) and (drafts / name).resolve().is_relative_to(drafts)
        if within and old.is_file() and not (new.is_file() and filecmp.cmp(reading(old), new, shallow=False)):
            (drafts / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(reading(old), drafts / name)
