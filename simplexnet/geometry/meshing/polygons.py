"""Constrained Delaunay triangulation of polygons with holes, through CDT."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pythoncdt as cdt
import shapely
from numpy.typing import ArrayLike

from simplexnet._base.arrays import ranges
from simplexnet._base.checks import Floats, Ints, finite_rows, within_limit
from simplexnet._base.errors import InputError
from simplexnet.topology.complex import Complex
from simplexnet.topology.quality import distinct_points

EQUILATERAL = math.sqrt(3) / 4  # the area of the equilateral triangle of side 1
SMALLEST_ANGLE = math.radians(20)  # Ruppert's refinement is known to end for bounds up to about this.


def polygon_of(outline: Any, holes: Iterable[ArrayLike] | None) -> Any:
    """The shapely geometry for an outline and holes, each a ring of (n, 2) points, or for a ready shape."""
    rings = [] if holes is None else [_ring(hole, "each hole") for hole in holes]
    if not hasattr(outline, "__geo_interface__"):
        return shapely.Polygon(_ring(outline, "the outline"), rings)
    if rings:
        raise InputError("a shape brings its own holes; further ones can go with an outline of points only")
    return outline if isinstance(outline, shapely.Geometry) else shapely.geometry.shape(outline)


def _ring(points: ArrayLike, name: str) -> Floats:
    ring = finite_rows(points, name)
    if ring.shape[1] == 3 and not ring[:, 2].any():
        ring = ring[:, :2]
    if ring.shape[1] != 2 or len(distinct_points(ring)) < 3:
        raise InputError(f"{name} must be at least three distinct points in the plane, not shape {ring.shape}")
    return ring


def triangulate_polygon(shape: Any, max_edge: float, max_area: float, max_cells: int) -> Complex:
    """Triangulate a shapely polygon or multipolygon. Its own vertices come first, in their order."""
    points, segments = _outline(shape)
    # Equilateral triangles of this side meet both limits, with room for the irregular ones at the rim.
    side = min(0.95 * max_edge, math.sqrt(0.9 * max_area / EQUILATERAL))
    if side < math.inf:
        estimate = min((shape.area / EQUILATERAL / side + shape.length) / side, 1e300)
        within_limit(estimate, max_cells, "cells or more", "max_cells")
        points, segments = _shortened(points, segments, side)
        points = np.concatenate([points, _lattice(shape, side)])
    scale = 2.0 ** -math.frexp(np.ptp(points, axis=0).max())[1]  # CDT assumes a size near 1.
    mesh: Any = cdt.Triangulation(cdt.VertexInsertionOrder.AUTO, cdt.IntersectingConstraintEdges.NOT_ALLOWED, 0.0)
    mesh.insert_vertices(np.ascontiguousarray(points * scale))
    mesh.insert_edges(segments.astype(np.uint32))
    if side < math.inf:
        _refine(mesh, max_edge * scale, max_area * scale**2, max_cells)
    mesh.erase_outer_triangles_and_holes()
    cells, scaled = _arrays(mesh)
    return Complex.trusted(cells, scaled / scale)


def _outline(shape: Any) -> tuple[Floats, Ints]:
    """The distinct vertices of a valid shape, and its (segments, 2) sides."""
    if shape.geom_type not in ("Polygon", "MultiPolygon") or shape.is_empty:
        raise InputError(f"the shape must be a polygon with some area, not {shape.wkt[:40]}")
    if not shape.is_valid:
        raise InputError(f"the polygon is not valid: {shapely.is_valid_reason(shape)}")
    given = shapely.get_coordinates(shape)
    # Where one ring touches the middle of another's side, that side is cut in two.
    ends, line = shapely.get_coordinates(shapely.get_parts(shapely.node(shape.boundary)), return_index=True)
    corners = np.concatenate([given, ends])
    _, first, same = np.unique(corners, axis=0, return_index=True, return_inverse=True)
    numbers = np.argsort(np.argsort(first))[same.ravel()[len(given) :]]
    sides = (line[:-1] == line[1:]) & (numbers[:-1] != numbers[1:])
    return corners[np.sort(first)], np.column_stack([numbers[:-1][sides], numbers[1:][sides]])


def _shortened(points: Floats, segments: Ints, length: float) -> tuple[Floats, Ints]:
    """Cut each side into equal pieces below `length`. A point added later, being rounded, would miss it."""
    starts, spans = points[segments[:, 0]], points[segments[:, 1]] - points[segments[:, 0]]
    pieces = (np.linalg.norm(spans, axis=1) / length).astype(np.int64) + 1
    side, step = np.arange(len(pieces)).repeat(pieces), ranges(np.zeros_like(pieces), pieces)
    tails = np.where(step > 0, len(points) + np.cumsum(step > 0) - 1, segments[side, 0])
    heads = np.where(step + 1 < pieces[side], np.roll(tails, -1), segments[side, 1])
    added = (starts[side] + spans[side] * (step / pieces[side])[:, None])[step > 0]
    return np.concatenate([points, added]), np.column_stack([tails, heads])


def _lattice(shape: Any, side: float) -> Floats:
    """The points of a triangular lattice that are well inside the shape, found a row at a time."""
    inner = shape.buffer(-0.6 * side, quad_segs=3)
    if inner.is_empty:
        return np.empty((0, 2))
    left, bottom, right, top = shape.bounds
    rise = 2 * EQUILATERAL * side
    rows = np.arange(bottom + rise, top, rise)
    lines = shapely.linestrings(np.broadcast_to([left, right], (len(rows), 2)), np.column_stack([rows, rows]))
    spans = shapely.bounds(shapely.get_parts(shapely.multilinestrings(lines).intersection(inner)))
    spans = spans[~np.isnan(spans[:, 0])]
    shifts = left + np.round((spans[:, 1] - bottom) / rise) % 2 * side / 2
    first, stop = np.ceil((spans[:, [0, 2]].T - shifts) / side).astype(np.int64)
    counts = stop - first
    return np.column_stack([shifts.repeat(counts) + ranges(first, counts) * side, spans[:, 1].repeat(counts)])


def _refine(mesh: cdt.Triangulation, max_edge: float, max_area: float, max_cells: int) -> None:
    """Add points until no triangle is too large, and none is sharp unless the outline forces it."""
    finest = min(max_edge, math.sqrt(max_area), 1) * 1e-3
    while True:
        outer = mesh.collect_outer_triangles_and_holes()
        budget = min(max_cells // 2, 1 << 30)
        mesh.refine_triangles(budget, cdt.RefinementCriterion.SMALLEST_ANGLE, SMALLEST_ANGLE, outer, finest)
        cells, points = _arrays(mesh)
        inner = Complex.trusted(np.delete(cells, list(outer), axis=0), points)
        within_limit(len(inner.cells), max_cells, "cells or more", "max_cells")
        ends = points[inner.simplices(1)]
        if (long := np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1) > max_edge).any():
            mesh.insert_vertices(ends[long].mean(axis=1))
        elif (large := inner.measures > max_area).any():
            mesh.insert_vertices(points[inner.cells[large]].mean(axis=1))
        else:
            return


def _arrays(mesh: cdt.Triangulation) -> tuple[Ints, Floats]:
    points = mesh.vertices_array()
    return mesh.triangles_array()["vertices"].astype(np.int64), np.column_stack([points["x"], points["y"]])
