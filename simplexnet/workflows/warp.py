"""Move the vertices that a file stores, and keep the rest of it."""

import filecmp
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from simplexnet._base.checks import Floats, given
from simplexnet._base.errors import InputError
from simplexnet._base.files import Origin, PathLike, editing, job, reading, replacing, same_file
from simplexnet.io.mesh.assemble import assemble
from simplexnet.io.mesh.formats.registry import explaining, format_of
from simplexnet.io.mesh.meshes import read_mesh, save_mesh
from simplexnet.io.mesh.raw import Edited, RawMesh, distinct, join, top_dimension
from simplexnet.io.mesh.writing import own_side_files, write_mesh
from simplexnet.maps.base import Map
from simplexnet.maps.normals import is_normals, turned_normals
from simplexnet.topology.complex import Complex
from simplexnet.topology.measures import orientation_changes
from simplexnet.workflows.motion import Motion
from simplexnet.workflows.warp_points import is_table, warp_points

_COMPANION = re.compile(r"\.(mtl|png|jpe?g|bmp|gif|tga|tiff?|webp|exr|hdr|dds|ktx2?|ppm|pgm)$", re.IGNORECASE)


def warp_file(
    f: Map,
    source: PathLike,
    target: PathLike,
    *,
    outside: str | None = None,
    tolerance: float | None = None,
    lossy: bool = False,
    step: int | None = None,
) -> dict[str, Any]:
    """Move a mesh file or a point cloud by a map.

    The file's own vertices move, unwelded, and its elements are not split. Normals turn with the map's
    Jacobian. Where both files have the same format, most formats keep everything else too, such as materials,
    animations, sets and time steps, and the files that it names are copied beside the result. The result may
    replace the source only if it leaves nothing out.

    Parameters
    ----------
    source, target
        Mesh files, or points as .npy or a text table.
    outside, tolerance
        In place of the map's own; see `PLMap`.
    lossy
        As for `save`.
    step
        Write only this time step. By default every step is moved if the result can hold them, or else the last.

    Returns
    -------
    dict
        The number of "points", how many lay "outside" the map, their "largest_distance" and
        "mean_distance", and what the result has "left_out". For cells that fill their space, how many are
        "inverted_cells", and "mirrored" if the whole is. For an animation, the "largest_miss" in a key frame.
        If the values outside the map jump, the number of "torn_edges", the "largest_tear" and "largest_tear_at".
    """
    motion = Motion(f, given(outside=outside, tolerance=tolerance), lossy)
    with job([], [target], edits=source):
        if is_table(source) or is_table(target):
            if step is not None:
                raise InputError("a time step can be chosen only where both files are meshes")
            left_out = _warp_rows(motion, Path(source), Path(target))
            return _distances(motion) | _tears(motion, None) | {"left_out": left_out}
        return _warp_mesh(motion, Path(source), Path(target), step)


def _distances(motion: Motion) -> dict[str, Any]:
    far = motion.distances[motion.distances > 0]
    return {
        "points": len(motion.distances),
        "outside": len(far),
        "largest_distance": far.max(initial=0),
        "mean_distance": far.sum() / max(len(far), 1),
    }


def _tears(motion: Motion, mesh: RawMesh | None) -> dict[str, Any]:
    if not motion.distances.any() or all(link.outside in ("raise", "nan") for link in motion.links):
        return {}
    from simplexnet.workflows.tears import tears

    if mesh is None or not top_dimension(mesh.blocks):
        return tears(motion, motion.last[0] if mesh is None else mesh.points, None)
    K, _ = _assembled(mesh, mesh.points, motion.welded)
    return tears(motion, K.points, K.simplices(1))


def _warp_rows(motion: Motion, source: Path, target: Path) -> list[str]:
    if not same_file(source, target):
        return warp_points(motion, source, target)
    # What a table loses is known only once it is written, so a draft comes first.
    with tempfile.TemporaryDirectory() as folder:
        lost = warp_points(motion, source, result := Path(folder, target.name))
        with editing(Origin((source,), tuple(lost)), target), replacing(target) as draft:
            shutil.copyfile(result, draft)
    return lost


def _warp_mesh(motion: Motion, source: Path, target: Path, step: int | None) -> dict[str, Any]:
    mesh, motion.welded = read_mesh(source, -1 if step is None else step), format_of(source).welded
    with explaining("write", target):
        rewrite = format_of(target) == format_of(source) and format_of(target).function("rewrite")
    with explaining("warp", source):
        edited = rewrite(source, motion) if rewrite and step is None else None
        left_out = _write_edited(edited, mesh.files, source.parent, target) if edited else []
    if not edited:
        left_out = [*mesh.left_out, *_write_moved(mesh, motion, target)]
    facts = _distances(motion)
    return (
        facts
        | _tears(motion, mesh)
        | _orientation(mesh, motion)
        | dict(edited.facts if edited else {})
        | {"left_out": [*dict.fromkeys(left_out)]}
    )


def _write_edited(edited: Edited, files: tuple[Path, ...], folder: Path, target: Path) -> list[str]:
    """Write the file, and copy those in its own folder that it names, so that the names still lead to them."""
    left_out = []
    with editing(Origin(files), target), replacing(target, own_side_files(target)) as draft:
        for name in [*filter(_COMPANION.search, edited.companions), *edited.included]:
            old, new, copy = (folder / name).resolve(), target.parent / name, (draft.parent / name).resolve()
            if not old.is_file() or (new.is_file() and filecmp.cmp(reading(old), new, shallow=False)):
                continue
            if old.is_relative_to(folder.resolve()) and copy.is_relative_to(draft.parent):
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(reading(old), copy)
            else:
                left_out.append(f"the file {name}, which is outside its folder")
        edited.write(draft)
    return left_out


def _write_moved(mesh: RawMesh, motion: Motion, target: Path) -> list[str]:
    """Write the mesh anew. Returns what is lost of it."""
    moved, format = motion.moved(mesh.points), format_of(target)
    on_points, on_cells = (
        [name for name in own if is_normals(name, own[name])] for own in (mesh.point_data, mesh.cell_data)
    )
    if on_points or on_cells:
        jacobians = motion.jacobians(mesh.points)
        point_data = mesh.point_data | {name: turned_normals(mesh.point_data[name], jacobians) for name in on_points}
        summed = join([jacobians[nodes].sum(axis=1) for _, nodes in mesh.blocks if on_cells])
        cell_data = mesh.cell_data | {name: turned_normals(mesh.cell_data[name], summed) for name in on_cells}
        mesh = mesh._replace(point_data=point_data, cell_data=cell_data)
    if (format.welded or not motion.welded) and not mesh.implied and format.holds([kind for kind, _ in mesh.blocks]):
        return write_mesh(mesh._replace(points=moved), target, motion.lossy, mesh.origin)
    # The other format gets a complex, whose split and weld are those of the mesh at rest.
    K, points = _assembled(mesh, moved, motion.welded)
    assert K.source is not None and K.source.origin is not None
    return [*K.source.origin.left_out, *save_mesh(K.with_points(points), target, motion.lossy)]


def _assembled(mesh: RawMesh, moved: Floats, welded: bool) -> tuple[Complex, Floats]:
    """The complex of a mesh at rest, and where its vertices go."""
    with explaining("read", mesh.files[0]):
        K = assemble(mesh, 3, welded)
        if K.n_vertices == len(moved) and not welded:
            return K, moved
        return K, assemble(mesh._replace(point_data={"moved": moved}), 3, welded).point_data["moved"]


def _orientation(mesh: RawMesh, motion: Motion) -> dict[str, Any]:
    """How many elements the map turns inside out, if they fill their space."""
    if not (dim := top_dimension(mesh.blocks)) or np.ptp(mesh.points[:, dim:], axis=0).any():
        return {}
    moved = motion.last[1] if np.array_equal(motion.last[0], mesh.points) else motion.moved(mesh.points)
    K, points = _assembled(mesh, moved, motion.welded)
    inverted, mirrored = orientation_changes(K.points, points, K.cells)
    assert K.source is not None
    return {"inverted_cells": len(distinct(K.source.parents[inverted]))} | given(mirrored=mirrored)
