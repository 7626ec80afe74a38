"""Which vertices a caller holds, and where: checked, and turned into arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Array, Floats, Ints, finite_rows, real_array
from simplexnet._base.errors import InputError
from simplexnet._base.reports import place
from simplexnet.maps.adaptive.function import Function
from simplexnet.maps.distortion.elements import with_side_nodes
from simplexnet.maps.formula.parser import Formula
from simplexnet.topology.complex import Complex
from simplexnet.topology.subcomplexes import boundary_facets, named_group

Vertices = ArrayLike | str | Sequence[str]
Positions = ArrayLike | str | Callable[[Any], Any]

LEVEL = 1e-6  # of its size: a facet that is this thin along an axis is normal to it


def check_mesh(K: Complex, name: str) -> None:
    """Refuse anything but a planar mesh, a surface or a solid."""
    if not isinstance(K, Complex) or K.dim not in (2, 3) or not len(K.cells) or K.ambient_dim > 3:
        raise InputError(f"{name} must be a planar mesh, a surface or a solid in 2 or 3 coordinates, not {K!r:.80}")


def vertex_numbers(K: Complex, chosen: Vertices, name: str) -> Ints:
    """The vertices that are given by number, by a mask, or by the names of groups, which give them in ascending order.

    Unless a group has that name, "boundary" is the whole boundary.
    """
    names = [chosen] if isinstance(chosen, str) else chosen
    if isinstance(names, list | tuple) and names and all(isinstance(each, str) for each in names):
        return np.unique(np.concatenate([_group(K, str(each)) for each in names]))
    numbers = np.atleast_1d(real_array(chosen, name))
    if numbers.dtype == bool and numbers.shape == (K.n_vertices,):
        return np.flatnonzero(numbers)
    if numbers.ndim != 1 or numbers.dtype == bool or not (numbers == np.round(numbers)).all():
        raise InputError(f"{name} must be vertex numbers, one true or false a vertex, or the names of groups")
    if (wrong := (numbers < 0) | (numbers >= K.n_vertices)).any():
        raise InputError(f"{name} has vertex {numbers[wrong][0]:g}, but the vertices are 0 to {K.n_vertices - 1}")
    return numbers.astype(np.int64)


def _group(K: Complex, name: str) -> Ints:
    if name != "boundary" or name in K.groups:
        return named_group(K, name).vertices
    return with_side_nodes(K, boundary_facets(K)[0])


def targets(K: Complex, vertices: Ints, positions: Positions, name: str) -> Floats:
    """(h, m) where the vertices go. A planar mesh stays in its plane unless a third coordinate takes it out."""
    if isinstance(positions, str):
        positions = Formula(positions, K.ambient_dim)
    if callable(positions):
        positions = Function(positions, name)(K.points[vertices])
    rows = finite_rows(np.atleast_2d(real_array(positions, name)), name)
    if len(rows) != len(vertices) or rows.shape[1] not in (K.ambient_dim, 3):
        raise InputError(
            f"{name} must have one row a vertex, shape ({len(vertices)}, {K.ambient_dim}), not {rows.shape}"
        )
    places = np.empty((K.n_vertices, rows.shape[1]))
    places[vertices] = rows
    if (differs := (places[vertices] != rows).any(axis=1)).any():
        vertex, one = vertices[differs][0], rows[differs][0]
        raise InputError(f"vertex {vertex} is sent to two places, {place(one)} and {place(places[vertex])}")
    return rows if rows[:, K.ambient_dim :].any() else rows[:, : K.ambient_dim]


def across_planes(K: Complex, vertices: Ints) -> Array:
    """(n, D) the coordinates that must stay as they are, for boundary `vertices` to slide within their planes."""
    if K.dim != K.ambient_dim:
        raise InputError("sliding applies to a planar mesh or a solid, not to a surface")
    facets, held = boundary_facets(K)[0], np.zeros(K.points.shape, bool)
    facets = facets[np.isin(facets, vertices).all(axis=1)]
    widths = np.ptp(K.points[facets], axis=1)
    level = widths <= LEVEL * widths.max(axis=1, keepdims=True)
    for axis in range(K.ambient_dim):
        held[with_side_nodes(K, facets[level[:, axis]]), axis] = True
    if len(loose := vertices[~held[vertices].any(axis=1)]):
        raise InputError(
            f"only flat parts of the boundary that are normal to an axis can slide, and vertex {loose[0]} at "
            f"{place(K.points[loose[0]])} is on none; hold it with fixed, or leave it free"
        )
    return held
