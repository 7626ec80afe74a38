"""From points or a polygon to a complex."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import finite_rows, positive, real_array, whole
from simplexnet._base.errors import InputError
from simplexnet.geometry.meshing.alpha import alpha_complex, alpha_shape
from simplexnet.geometry.meshing.delaunay import delaunay_cells
from simplexnet.geometry.subdivision.subdivide import MAX_CELLS
from simplexnet.topology.complex import Complex
from simplexnet.topology.quality import rounding


def triangulate(
    points: ArrayLike | Complex | Any,
    *,
    alpha: float | None = None,
    pure: bool = True,
    tolerance: float | None = None,
    polygon: bool = False,
    holes: Iterable[ArrayLike] | None = None,
    max_edge: float | None = None,
    max_area: float | None = None,
    max_cells: int = MAX_CELLS,
) -> Complex:
    """The Delaunay triangulation of points, their alpha shape, or a mesh of a polygon with holes.

    Points keep their numbers. Every distinct point is used (of repeated ones, the first), and grids and
    cospherical points give no flat cells. Points that lie in a plane or on a line give cells of that
    dimension. Cells that fill the space are positively oriented.

    Parameters
    ----------
    points
        (n, D) coordinates; a Complex, whose points and point data are taken; or a shapely polygon or
        multipolygon.
    alpha
        Keep the cells whose circumradius is at most this length.
    pure
        With `alpha`, false gives the whole alpha complex: the edges, faces and vertices that stand alone too.
    tolerance
        How far the points may be from where they were meant to be, such as 1e-6 for six decimals. Thinner
        cells count as flat. By default it is the rounding of the points' float type.
    polygon
        Take the points as an outline, in order. Its sides become edges of the mesh.
    holes
        The outlines of holes in that polygon. Giving them implies `polygon`.
    max_edge, max_area
        Add points to a polygon until no edge is longer and no triangle larger. Angles are then at least
        20 degrees, except near the outline's sharper corners and finest details.
    max_cells
        A larger result is refused.
    """
    whole(max_cells, "max_cells")
    if not (polygon or holes is not None or hasattr(points, "__geo_interface__")):
        if max_edge is not None or max_area is not None:
            raise InputError("max_edge and max_area apply to a polygon; for points, alpha limits cell size")
        return _from_points(points, alpha, pure, tolerance, max_cells)
    if alpha is not None or tolerance is not None:
        raise InputError("alpha and tolerance apply to points, not to a polygon")

    from simplexnet.geometry.meshing.polygons import polygon_of, triangulate_polygon

    return triangulate_polygon(
        polygon_of(points, holes),
        math.inf if max_edge is None else positive(max_edge, "max_edge"),
        math.inf if max_area is None else positive(max_area, "max_area"),
        max_cells,
    )


def _from_points(given: Any, alpha: float | None, pure: bool, tolerance: float | None, max_cells: int) -> Complex:
    stored, data = (given.points, given.point_data) if isinstance(given, Complex) else (given, {})
    stored = real_array(stored, "points")
    points = finite_rows(stored, "points")
    if not len(points):
        raise InputError("there are no points to triangulate")
    radius = None if alpha is None else positive(alpha, "alpha")
    noise = rounding(stored) if tolerance is None else max(4 * positive(tolerance, "tolerance"), rounding(points))
    K = Complex.trusted(np.ascontiguousarray(delaunay_cells(points, noise, max_cells)), points, point_data=data)
    if radius is None:
        return K
    return alpha_shape(K, radius) if pure else alpha_complex(K, radius)
