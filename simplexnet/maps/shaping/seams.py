"""The surface that a file means: with no seams where vertices were repeated, and planar if it lies in a plane."""

from collections.abc import Callable

import numpy as np

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.errors import ToleranceError
from simplexnet.maps.plmap import PLMap
from simplexnet.topology.complex import Complex
from simplexnet.topology.quality import distinct_points, point_numbers
from simplexnet.topology.subcomplexes import boundary_facets


def twins(K: Complex) -> Ints:
    """(n,) for each vertex on the boundary, the first one there at the same place. Any other is its own twin.

    Files repeat a vertex wherever its normal or its texture coordinates jump.
    """
    first, places = np.arange(K.n_vertices), point_numbers(K.points)
    if places.max() + 1 < K.n_vertices:
        rim = np.unique(boundary_facets(K)[0])
        _, lowest, same = np.unique(places[rim], return_index=True, return_inverse=True)
        first[rim] = rim[lowest[same]]
    return first


def distinct(triangles: Ints) -> Ints:
    """The triangles that repeat neither a corner nor, as the back of a sheet does, an earlier triangle."""
    corners = np.sort(triangles)
    rows = distinct_points(corners.astype(float))
    return triangles[rows[np.diff(corners[rows]).all(axis=1)]]


def level_axis(*points: Floats) -> int | None:
    """The axis along which all these points in space have one coordinate, if there is one."""
    if any(x.shape[1] != 3 for x in points):
        return None
    level = np.flatnonzero(np.ptp(np.vstack(points), axis=0) == 0)
    return int(level[-1]) if len(level) else None


def planar(K: Complex, axis: int) -> Complex:
    """Without the coordinate along this axis."""
    return K.with_points(np.delete(K.points, axis, axis=1))


def lifted(K: Complex, axis: int, outside: str, solve: Callable[[], PLMap]) -> PLMap:
    """The map that `solve` finds for `planar(K, axis)`, on `K` itself. So is the best map of a refusal."""

    def lift(f: PLMap) -> PLMap:
        return PLMap(K, np.insert(f.values, axis, K.points[:, axis], axis=1), outside, error=f.error, notes=f.notes)

    try:
        return lift(solve())
    except ToleranceError as error:
        error.best = error.best and lift(error.best)
        raise
