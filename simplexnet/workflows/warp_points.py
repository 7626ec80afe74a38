"""Move the points of a table or an array, and keep its other columns."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simplexnet._base.arrays import in_space
from simplexnet._base.checks import Array, Floats
from simplexnet._base.errors import InputError
from simplexnet._base.files import PathLike
from simplexnet.io.compressed import content_suffix
from simplexnet.io.mesh.meshes import read_mesh
from simplexnet.io.points import TEXT, read_points, write_points
from simplexnet.maps.normals import turned_normals
from simplexnet.workflows.motion import Motion

if TYPE_CHECKING:
    from simplexnet.io.tables.tables import Table

# A number that changes by less than this keeps its text: for a coordinate, times the largest in the map's domain.
ROUNDING, NORMAL_ROUNDING = 4 * np.finfo(np.float64).eps, 1e-10


class _Column(NamedTuple):
    """A column after the warp."""

    values: Floats
    changed: Array  # for each row, whether by more than rounding
    unit: str


def is_table(path: PathLike) -> bool:
    """Whether a file holds rows of points and no cells."""
    return content_suffix(path) in (".npy", *TEXT)


def warp_points(motion: Motion, source: Path, target: Path) -> list[str]:
    """Warp from or to a table or an array. Returns what the result leaves out."""
    if content_suffix(source) in TEXT:
        return _warp_table(motion, source, target)
    if not is_table(source):
        return [*_write_moved(motion, read_mesh(source).points, target), "cells and fields"]
    rows = np.asarray(read_points(source), np.float64)
    _check_width(motion, rows.shape[1], source)
    return _write_moved(motion, rows, target)


def _check_width(motion: Motion, columns: int, source: Path) -> None:
    if columns < motion.inputs:
        raise InputError(f"the map takes {motion.inputs} coordinates, and {source} has only {columns}")


def _write_moved(motion: Motion, rows: Floats, target: Path) -> list[str]:
    """Move the first three columns. An array keeps any others, and a mesh file cannot."""
    moved = motion.moved(in_space(rows[:, :3]), allow_nan=is_table(target))
    kept = rows[:, 3:] if is_table(target) else rows[:, :0]
    write_points(np.hstack([moved[:, : max(motion.outputs, min(rows.shape[1], 3))], kept]), target)
    return ["columns after the third"] * (rows.shape[1] > 3 + kept.shape[1])


def _warp_table(motion: Motion, source: Path, target: Path) -> list[str]:
    """In a file of the same kind only the cells that move are changed. Another kind gets the other columns' text."""
    from simplexnet.io.coordinates import coordinate_columns, coordinates
    from simplexnet.io.tables.tables import Table
    from simplexnet.io.tables.writing import SEPARATORS, rewrite, write_cells

    table, suffix = Table(source), content_suffix(target)
    axes = coordinate_columns(table, motion.inputs)
    _check_width(motion, len(axes), source)
    if suffix not in TEXT:
        lost = _write_moved(motion, coordinates(table, axes)[0], target)
        return [*lost, *(f"column {name!r}" for name in table.places if name not in axes), *_prose(table)]
    columns = _moved_columns(motion, table, axes[:3])
    if suffix == content_suffix(source) and columns.keys() <= table.places.keys():
        rewrite(table, {name: _spelled(table, column) for name, column in columns.items()}, target)
        return []
    frame = table.text([*table.places]).assign(**{name: column.values for name, column in columns.items()})
    lost = [*(f"the unit of column {name!r}" for name, column in columns.items() if column.unit), *_prose(table)]
    if table.header and suffix in SEPARATORS:
        write_cells(frame, target, SEPARATORS[suffix])
    elif table.header:  # Without names, only their place can tell the coordinates.
        write_cells(frame[[*columns, *frame.columns.drop([*columns])]], target, " ", header=False)
        lost.insert(0, "column names")
    else:
        write_cells(frame.rename(columns=dict(zip(columns, "xyz", strict=False))), target, *TEXT[suffix])
    return lost


def _moved_columns(motion: Motion, table: "Table", axes: list[str]) -> dict[str, _Column]:
    """The coordinates, with any that the map adds, and the normals. A row with a gap in either keeps them."""
    from simplexnet.io.coordinates import coordinates, normal_columns

    def columns(names: list[str], old: Floats, new: Floats, rounding: float) -> dict[str, _Column]:
        changed = ~(np.abs(new - old) <= rounding) & np.isfinite(old + points).all(axis=1, keepdims=True)
        values = np.where(changed, new, old)
        return {name: _Column(values[:, i], changed[:, i], units.get(name, "")) for i, name in enumerate(names)}

    points, units = coordinates(table, axes)
    points, rounding = in_space(points), ROUNDING * np.abs(motion.links[0].domain.points).max()
    moved = motion.moved(points, allow_nan=True)
    found = columns([*axes, *"xyz"[len(axes) : motion.outputs]], points, moved, rounding)
    if names := normal_columns(table):
        normals = in_space(coordinates(table, names)[0])
        turned = turned_normals(normals, motion.jacobians(points)) * np.linalg.norm(normals, axis=1, keepdims=True)
        found |= columns(names, normals, turned, NORMAL_ROUNDING)
    return found


def _spelled(table: "Table", column: _Column) -> Iterator[str | None]:
    """The new text of each cell that changes, with the table's decimal mark and the column's unit."""
    mark, unit = table.spelling.decimal or ".", " " * (bool(column.unit) and table.separator != " ") + column.unit
    is_european = mark == "," or table.separator == ";"
    for value, changed in zip(column.values.tolist(), column.changed.tolist(), strict=True):
        text = repr(value)
        padding = "0" * (is_european and text[-4:-3] == ".")  # 1,234 might be taken for a thousand and more.
        yield None if not changed else "NaN" if text == "nan" else text.replace(".", mark) + padding + unit


def _prose(table: "Table") -> list[str]:
    """What is lost where only the cells are kept."""
    others = (record.text for record in table.above if not table.header or record.line != table.header.line)
    is_lost = any(map(str.isalnum, "".join(others))) or any(
        not record.cells and "#" in record.text for record in (table.records() if b"#" in table.body else ())
    )
    return ["titles and comments"] * is_lost
