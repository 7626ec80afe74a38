"""Move the points of a table or an array, and keep its other columns."""

from pathlib import Path

import numpy as np

from simplexnet._base.arrays import in_space
from simplexnet._base.checks import Floats
from simplexnet._base.files import PathLike
from simplexnet.io.compressed import content_suffix
from simplexnet.io.mesh.meshes import read_mesh
from simplexnet.io.points import TEXT, coordinate_columns, read_points, write_points
from simplexnet.maps.normals import turned_normals
from simplexnet.workflows.motion import Motion


def is_table(path: PathLike) -> bool:
    """Whether a file holds rows of points and no cells."""
    return content_suffix(path) in (".npy", *TEXT)


def warp_points(motion: Motion, source: Path, target: Path) -> list[str]:
    """Warp from or to a table or an array. Returns what the result leaves out."""
    if content_suffix(source) in TEXT:
        return _warp_table(motion, source, target)
    if is_table(source):
        return _write_moved(motion, np.asarray(read_points(source), np.float64), target)
    return [*_write_moved(motion, read_mesh(source).points, target), "cells and fields"]


def _write_moved(motion: Motion, rows: Floats, target: Path) -> list[str]:
    """Move the first three columns. An array keeps any others, and a mesh file cannot."""
    moved = motion.moved(in_space(rows[:, :3]), allow_nan=is_table(target))
    kept = rows[:, 3:] if is_table(target) else rows[:, :0]
    write_points(np.hstack([moved[:, : max(motion.outputs, min(rows.shape[1], 3))], kept]), target)
    return ["columns after the third"] * (rows.shape[1] > 3 + kept.shape[1])


def _warp_table(motion: Motion, source: Path, target: Path) -> list[str]:
    """A table with a header keeps its other columns, and its nx, ny and nz turn."""
    from simplexnet.io.tables.tables import SEPARATORS, read_table, write_table

    table = read_table(source)
    axes = coordinate_columns(table, source)
    rows = table[axes].to_numpy(np.float64)
    if not table.attrs.get("header", True) or content_suffix(target) not in SEPARATORS:
        return [*_write_moved(motion, rows, target), *(f"column {name!r}" for name in table if name not in axes)]
    points = in_space(rows[:, :3])
    axes = axes[:3] + list("xyz"[len(axes) : motion.outputs])
    table[axes] = motion.moved(points, allow_nan=True)[:, : len(axes)]
    normals = sorted((name for name in table if name.lower() in ("nx", "ny", "nz")), key=str.lower)
    if len(normals) == 3:
        table[normals] = turned_normals(table[normals].to_numpy(np.float64), motion.jacobians(points))
    write_table(table, target)
    return []
