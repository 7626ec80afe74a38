"""What a picture of a complex or a map shows, whichever library draws it."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from simplexnet._base.checks import Floats, Ints, one_of, positive, within_limit
from simplexnet._base.errors import InputError
from simplexnet.maps.adaptive.function import Function
from simplexnet.maps.base import Map
from simplexnet.maps.formula.parser import Formula
from simplexnet.maps.plmap import PLMap
from simplexnet.topology.complex import Complex
from simplexnet.topology.subcomplexes import boundary_facets

MAX_DRAWN = 1_000_000
WITH_EDGES = 20_000  # Past this many triangles, their edges would hide them.


class Colors(NamedTuple):
    """A number for each of the main simplices of a scene."""

    name: str
    values: Floats  # (s,) NaN where there is none
    low: float
    high: float
    palette: str = "YlGnBu"  # a matplotlib colour map; a light low end lets the shading show


class Scene(NamedTuple):
    """Points, segments and triangles in one pose or two."""

    poses: list[Floats]  # each (n, 2) or (n, 3): at rest and, for a deformation, deformed
    blocks: list[Ints]  # each (s, 1 to 3); the first holds the main simplices
    colors: Colors | None
    up: str


def eye(up: str) -> Floats:
    """The direction from which a picture in 3D is first seen: 25 degrees up, and 60 round."""
    elevation, azimuth = np.radians([25, -60])
    direction = [np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)]
    return np.roll(direction, "xyz".index(up) - 2)


def build_scene(thing: Complex | Map, color: str | None, truth: Any, cut: float, up: str, max_drawn: int) -> Scene:
    """The scene of a complex, or of a map at the vertices of its domain."""
    K, values = (thing, None) if isinstance(thing, Complex) else (thing.domain, thing.at_vertices())
    if K.ambient_dim > 3:
        raise InputError(f'points with {K.ambient_dim} coordinates cannot be drawn; view="graph" shows the edges')
    if values is not None and values.shape[1] > 3:
        raise InputError(f"a map with {values.shape[1]} outputs cannot be drawn; choose up to 3 of its values' columns")
    if not len(K.cells):
        raise InputError("the complex has no cells to draw")
    one_of(up, ("x", "y", "z"), "up")
    main, cells = _cut_away(K, cut, up) if K.dim == 3 else (K.cells, np.arange(len(K.cells)))
    blocks = [main, *(block for block in K.lower if len(block))]
    within_limit(sum(map(len, blocks)), max_drawn, "simplices drawn", "max_drawn")

    poses = [K.points] if values is None or values.shape[1] == 1 else [K.points, values]
    width = max(2, *(pose.shape[1] for pose in poses))
    used, numbers = np.unique(np.concatenate([block.ravel() for block in blocks]), return_inverse=True)
    parts = np.split(numbers, np.cumsum([block.size for block in blocks])[:-1])
    f = None if values is None else thing if isinstance(thing, PLMap) else PLMap(K, values)
    colors = _colors(K, f, color, truth, main, cells)
    if colors and K.dim < 2:  # Light points and lines would vanish on white.
        colors = colors._replace(palette="viridis")
    return Scene(
        [np.pad(pose[used], ((0, 0), (0, width - pose.shape[1]))) for pose in poses],
        [part.reshape(block.shape) for part, block in zip(parts, blocks, strict=True)],
        colors,
        up,
    )


def _cut_away(K: Complex, cut: float, up: str) -> tuple[Ints, Ints]:
    """The faces that show once the cells nearest the eye are gone, and the cell of each."""
    if positive(cut, "cut") > 1:
        raise InputError(f"cut is the share of the cells to keep, at most 1, not {cut}")
    # Cutting across the thinnest axis shows the largest section. An axis that faces the eye counts as thinner.
    toward = eye(up)
    axis = np.argmin(np.ptp(K.points, axis=0) * (1 - 0.5 * np.abs(toward)))
    depths = K.points[K.cells, axis].mean(axis=1) * np.sign(toward[axis])
    kept = np.flatnonzero(depths <= np.quantile(depths, cut, method="lower"))
    facets, owners = boundary_facets(Complex.trusted(K.cells[kept], K.points))
    return facets, kept[owners]


def _colors(K: Complex, f: PLMap | None, color: str | None, truth: Any, main: Ints, cells: Ints) -> Colors | None:
    if f is None and truth is not None:
        raise InputError("truth is what a map is compared with, and this is a complex")
    if f is not None:
        truth = f.notes.get("formula") if truth is None else truth
        color = color or ("value" if f.values.shape[1] == 1 else "stretch" if truth is None else "error")
        if color == "error":
            errors = _errors(f, truth, cells)
            return Colors("error", errors, 0.0, float(np.nanmax(errors, initial=0.0)) or 1.0, "YlOrRd")
        if color == "value":
            return _ranged("value", _scalars(f.values)[main].mean(axis=1), 0)
        if color in ("stretch", "volume") and K.dim > 0:
            shown = PLMap(Complex.trusted(K.cells[cells], K.points), f.values).stretches()
            if color == "stretch":
                return _ranged("largest stretch", shown["principal_stretches"][:, 0], 3)
            return _ranged("volume change", shown["volume_change"], 3)
    if color is None:
        return None
    if color in K.point_data:
        return _ranged(color, _scalars(K.point_data[color])[main].mean(axis=1), 0)
    if color in K.cell_data:
        return _ranged(color, _scalars(K.cell_data[color])[cells], 0)
    options = [*(["stretch", "volume", "error", "value"] if f else []), *K.point_data, *K.cell_data]
    raise InputError(f"there is no {color!r} to colour by; there is: {', '.join(options) or 'no field'}")


def _scalars(field: np.ndarray) -> Floats:
    """(rows,) a field of numbers as it is, and a field of vectors as their lengths."""
    if field.dtype.kind not in "fiub":
        raise InputError("only a field of numbers can colour a mesh")
    rows = field.reshape(len(field), -1).astype(np.float64)
    return rows[:, 0] if rows.shape[1] == 1 else np.linalg.norm(rows, axis=1)


def _ranged(name: str, values: Floats, outliers: float) -> Colors:
    """Colours that span `values`, but for `outliers` per cent at each end, which slivers would fill."""
    finite = np.isfinite(values)
    low, high = np.percentile(values[finite], [outliers, 100 - outliers]) if finite.any() else (0.0, 0.0)
    if high - low <= 1e-9 * max(abs(low), abs(high)):  # Rounding is not worth a rainbow.
        low, high = low - (abs(low) / 10 or 1), high + (abs(high) / 10 or 1)
    return Colors(name, np.where(finite, values, np.nan), float(low), float(high))


def _errors(f: PLMap, truth: Any, cells: Ints) -> Floats:
    """(s,) the largest distance from `truth` at the corners, edge midpoints and centre of each of `cells`."""
    if truth is None:
        raise InputError("to colour by error, give truth: the function, formula or map to compare with")
    K, corners = f.domain, np.eye(f.domain.dim + 1)
    g = reference(truth, K.ambient_dim)
    worst, vertices = np.full(len(cells), np.nan), K.cells[cells]
    points, values = K.points[vertices], f.values[vertices]
    pairs = itertools.combinations_with_replacement(corners, 2)
    for weights in [corners.mean(axis=0), *((a + b) / 2 for a, b in pairs)]:
        right = g(weights @ points)
        if right.shape[1] != values.shape[2]:
            raise InputError(f"truth gives {right.shape[1]} values a point, and the map {values.shape[2]}")
        worst = np.fmax(worst, np.linalg.norm(weights @ values - right, axis=1))
    return worst


def reference(truth: Any, dim: int) -> Callable[[Floats], Floats]:
    """`truth` as a function of rows. A map gives NaN outside its domain, since a cage reaches beyond that."""
    if isinstance(truth, Map):
        return truth.replace(outside="nan")
    return Function(Formula(truth, dim) if isinstance(truth, str) else truth, "truth")
