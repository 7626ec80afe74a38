"""Which columns of a table hold its coordinates, its normals and its time. They are found by name."""

import itertools
import re
from collections.abc import Collection, Sequence

import numpy as np

from simplexnet._base.checks import Floats
from simplexnet._base.errors import FileError
from simplexnet._base.row_labels import ID_NAMES, ID_WORDS, TIME_UNITS, is_id, words
from simplexnet.io.tables.layout import COMMENT
from simplexnet.io.tables.tables import Table

AXES = ("x", "y", "z")
PLACE_WORDS = {"point", "points", "pos", "position", "coord", "coords", "coordinate", "coordinates", "loc", "location"}
LENGTH_UNITS = {"m", "cm", "mm", "um", "µm", "nm", "km", "in", "ft"}
_OTHER_NAMES = {"easting": "x", "northing": "y"}
_HEIGHTS = ({"elevation"}, {"elev"}, {"altitude"})  # They stand for z only where a third coordinate is needed.


def coordinate_columns(table: Table, least: int | None = None, any_names: bool = False) -> list[str]:
    """The names of the columns that hold the coordinates, in order: `least` or more, if that is known.

    Without a header they go by position. With `any_names` so do columns whose names are not those of axes.
    """
    names = [name for name in table.places if name]
    found = _lettered(table, names) or _numbered(names)
    heights = [name for name in names if set(words(name)) - LENGTH_UNITS in _HEIGHTS]
    if (least, len(found), len(heights)) == (3, 2, 1):
        found += heights
    if len(found) >= (least or 2):
        return found
    first = table.frame(names[:1], codes=False).iloc[:, 0]
    unlabelled = names[len(names) > 1 and (first.dtype.kind == "O" or (_has_names(table) and is_id(first))) :]
    if _has_names(table) and not any_names and (len(unlabelled) > 1 or (least or 1) > 1):
        wanted = "x, y and any z" if not least else ", ".join(AXES[:least]) if least <= 3 else f"x1 to x{least}"
        raise FileError(
            f"cannot read {table.path}: its columns ({', '.join(names)[:120]}) do not show the coordinates; "
            f"name them {wanted}"
        )
    if least and len(unlabelled) > max(least, 3) and unlabelled == names and is_id(first):
        raise FileError(f"cannot read {table.path}: its first column may number the rows or be x; add a header")
    return unlabelled


def input_columns(table: Table, count: int, inputs: Sequence[str] | None) -> list[str]:
    """The names of the columns that hold a map's `count` inputs, which may have names such as x, y, z and t."""
    spatial = [name for name in inputs if name in AXES] if inputs else range(count)
    axes = coordinate_columns(table, len(spatial) if _has_names(table) else count) if spatial else [*table.places]
    if not _has_names(table) or (len(spatial) == count == 2 and len(axes) == 3):  # A planar map checks that z is zero.
        return axes
    found = dict(zip(spatial, axes, strict=False))
    return [found.get(name) or _named(table, str(name)) for name in inputs or spatial]


def normal_columns(table: Table) -> list[str]:
    """The names of the columns nx, ny and any nz, also spelled `normal_x` or `Normals:0`; or none."""
    matches = (re.fullmatch(r"n([xyz])|normals?([xyz012])", "".join(words(name))) for name in table.places)
    pairs = zip(matches, table.places, strict=True)
    found = sorted(("xyz012".index(match[1] or match[2]) % 3, name) for match, name in pairs if match)
    return [name for _, name in found] if [axis for axis, _ in found] in ([0, 1], [0, 1, 2]) else []


def coordinates(table: Table, axes: Sequence[str]) -> tuple[Floats, dict[str, str]]:
    """(n, D) the numbers in some columns, and the unit that each one's cells have."""
    frame = table.frame(axes, codes=False)
    for name, column in frame.items():
        if column.dtype.kind not in "fiu":
            raise FileError(
                f"cannot read {table.path}: column {name!r} holds {column.dropna().iloc[0]!r}, which is not a "
                "coordinate; delete it, or name the coordinates x, y and z"
            )
    units = frame.attrs["units"]
    if len({*units.values(), *re.findall(r"[^\W\d_]+", " ".join(axes))} & LENGTH_UNITS) > 1:
        raise FileError(f"cannot read {table.path}: the coordinates {', '.join(axes)} are in different units")
    return np.ascontiguousarray(frame.to_numpy(np.float64, na_value=np.nan)), units


def _has_names(table: Table) -> bool:
    """Whether there is a header. A comment that has one word a column, and names no axis or id, is only prose."""
    if table.header is None or not COMMENT.match(table.header.text):
        return table.header is not None
    telling = {*AXES, *ID_NAMES, *ID_WORDS}
    return table.separator != " " or any(telling.intersection(words(name)) for name in table.places)


def _named(table: Table, name: str) -> str:
    """The column of an input that is not a coordinate. T is more often a temperature than a time."""
    spellings = (["t"], ["time"]) if name == "t" else (words(name),)
    alike = [
        other
        for other in table.places
        if _without(other, TIME_UNITS) in spellings and not re.match(r"T(?![a-zA-Z])", other)
    ]
    if name not in table.places and len(alike) != 1:
        raise FileError(f"cannot read {table.path}: the map needs one column named {name}{' or time' * (name == 't')}")
    return name if name in table.places else alike[0]


def _without(name: str, ignored: Collection[str]) -> list[str]:
    return [word for word in words(name) if word not in ignored]


def _lettered(table: Table, names: list[str]) -> list[str]:
    """x, y and z, as far as they go: also `X (mm)`, `pos_x`, `X Location` and `Easting`."""
    spelled: dict[str, list[str]] = {}
    for name in names:
        rest = " ".join(_without(name, PLACE_WORDS | LENGTH_UNITS))
        spelled.setdefault(_OTHER_NAMES.get(rest, rest), []).append(name)
    found = []
    for axis in AXES:
        if not (alike := [name for name in spelled.get(axis, ()) if name.lower() == axis] or spelled.get(axis)):
            break
        if len(alike) > 1:
            raise FileError(f"cannot read {table.path}: both {alike[0]!r} and {alike[1]!r} may be {axis}; rename one")
        found += alike
    return found


def _numbered(names: list[str]) -> list[str]:
    """x1, x2, ... or ParaView's `Points:0`; or the names that pandas and R give to unnamed columns, if all are so."""
    by_stem: dict[str, dict[int, str]] = {}
    for name in names:
        if match := re.fullmatch(r"(\D*?)[ _:.]?(\d{1,4})", name.lower()):
            by_stem.setdefault(match[1], {})[int(match[2])] = name
    for stem, found in by_stem.items():
        is_axis = stem in PLACE_WORDS or (stem == "x" and "y" not in by_stem)  # x1 beside y1 is the x of a point.
        if (is_axis or (stem in ("", "v") and len(found) == len(names))) and min(found) < 2:
            numbers = itertools.takewhile(found.__contains__, itertools.count(min(found)))
            return [found[number] for number in numbers]
    return []
