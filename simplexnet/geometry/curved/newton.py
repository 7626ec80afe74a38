"""Newton's method on elements, written once for NumPy arrays and for tensors.

A vector is one array (D, N), and reference coordinates are a list of d arrays (N,). `xp` is `numpy` or `torch`.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from simplexnet.geometry.elements.basis import Monomials

REACH = 1.5  # An iterate stays within this distance of the element's centre, along each reference axis.
PYRAMID_REACH = 0.6  # A pyramid's functions soon grow wild beyond its sides.
SURE_STRIDE = 0.2  # With steps no longer than this, the method is slower and surer.
Vector = Sequence[Any]  # of components


def dot(a: Vector, b: Vector) -> Any:
    """The product of two lists of components."""
    first, *others = (x * y for x, y in zip(a, b, strict=True))
    return sum(others, first)


def _cross(a: Vector, b: Vector) -> list[Any]:
    return [a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)]


def duals(tangents: list[Vector]) -> tuple[list[Vector], Any]:
    """Vectors in the span of up to three tangents, and a scale: their products with those are that or zero."""
    if len(tangents) == 1:
        return tangents, dot(tangents[0], tangents[0])
    if len(tangents[0]) == 2:
        (a, b), (c, d) = tangents
        return [(d, -c), (-b, a)], a * d - b * c
    first, second, *third = tangents
    normal = _cross(first, second)
    last = third[0] if third else normal
    rows: list[Vector] = [_cross(second, last), _cross(last, first), normal]
    return rows[: len(tangents)], dot(normal, last)


def quotient(part: Any, whole: Any) -> Any:
    """`part / whole`, or `part` where `whole` is zero, as at a collapsed corner."""
    return part / (whole + (whole == 0))


def _components(vector: Any) -> list[Any]:
    return list(vector if isinstance(vector, np.ndarray) else vector.unbind())


def linearise(terms: list[Any], x: Any, dim: int) -> tuple[Vector, list[Vector]]:
    """From the Taylor coefficients of elements' positions: the way from there to `x`, and the tangents."""
    return _components(x - terms[0]), [_components(term) for term in terms[1 : dim + 1]]


def closest_start(xp: Any, monomials: Monomials, geometry: list[Any], x: Any, frame: Any) -> list[Any]:
    """The nearest of each patch's middle and corners. Beyond a centre of curvature, steps lead to any end."""
    origins, axes, triangular = frame
    best, least = [], None
    for v in [(0.4,) * len(axes), *itertools.product((0.0, 1.0), repeat=len(axes))][: 1 + 4 * len(axes)]:
        point = [share * (1 - triangular * (sum(v) == 2) / 2) for share in v]
        way = _components(x - monomials.about(geometry, on_patch(origins, axes, point), 0)[0])
        gap = dot(way, way)
        best = point if least is None else [xp.where(gap < least, *pair) for pair in zip(point, best, strict=True)]
        least = gap if least is None else xp.minimum(gap, least)
    return best


def closest_step(
    xp: Any, monomials: Monomials, geometry: list[Any], x: Any, frame: Any, v: list[Any]
) -> tuple[list[Any], Any, list[list[Any]]]:
    """One step towards the closest point of each patch, from its own coordinates `v`.

    `frame` has the patches' origins (d of (N,)), axes (j lists like that), and whether they are triangular. Returns
    the next `v`, the squared distance at this one, and the Hessian of half of that.
    """
    origins, axes, triangular = frame
    terms = monomials.about(geometry, on_patch(origins, axes, v), 2)
    way, tangents = linearise(terms, x, len(origins))
    along = [[dot(axis, parts) for parts in zip(*tangents, strict=True)] for axis in axes]
    reach = range(len(origins))
    bends: list[list[Any]] = [[0 for _ in reach] for _ in reach]  # the second derivatives' products with the way
    for row, term in list(zip(monomials.places, terms, strict=False))[len(origins) + 1 :]:
        a, b = (axis for axis in reach for _ in range(row[axis]))
        bends[a][b] = bends[b][a] = max(row) * dot(_components(term), way)
    metric = [[dot(one, other) for other in along] for one in along]
    bending = [[dot(one, [dot(other, row) for row in bends]) for other in axes] for one in axes]
    hessian = [[g - s for g, s in zip(*rows, strict=True)] for rows in zip(metric, bending, strict=True)]
    pull = [dot(tangent, way) for tangent in along]
    if len(v) == 1:
        curvature = xp.maximum(hessian[0][0], 0.05 * metric[0][0])
        v = [(v[0] + quotient(pull[0], curvature)).clip(0, 1)]
    elif v:
        v = _least_on_polygon(xp, _convex(xp, hessian, metric), pull, v, triangular)
    return v, dot(way, way), hessian


def on_patch(origins: list[Any], axes: list[list[Any]], v: list[Any]) -> list[Any]:
    """The reference coordinates of the points `v` of patches."""
    return [origin + dot(parts, v) for origin, *parts in zip(origins, *axes, strict=True)] if v else origins


def _convex(xp: Any, hessian: list[list[Any]], metric: list[list[Any]]) -> list[Any]:
    """The entries a, b, c of the Hessian, with as much of the metric added as makes it positive definite."""
    ((a, b), (_, c)), ((e, f), (_, g)) = hessian, metric
    area = e * g - f * f
    mean, product = quotient(a * g + c * e - 2 * b * f, 2 * area), quotient(a * c - b * b, area)
    lift = (0.05 - mean + xp.sqrt((mean * mean - product).clip(0))).clip(0)  # from the least relative eigenvalue
    return [a + lift * e, b + lift * f, c + lift * g]


def _least_on_polygon(xp: Any, hessian: list[Any], pull: list[Any], v: list[Any], triangular: Any) -> list[Any]:
    """Where in the unit square or triangle the quadratic model about `v` is least."""
    a, b, c = hessian

    def product(p: Vector, q: Vector) -> Any:
        return p[0] * (a * q[0] + b * q[1]) + p[1] * (b * q[0] + c * q[1])

    far, best, least = 1 - triangular / 2, v, None
    for start, end in (((0, 0), (1, 0)), ((0, 0), (0, 1)), ((1, 0), (far, far)), ((0, 1), (far, far))):
        edge, offset = [end[0] - start[0], end[1] - start[1]], [start[0] - v[0], start[1] - v[1]]
        share = quotient(dot(pull, edge) - product(offset, edge), product(edge, edge)).clip(0, 1)
        point = [start[0] + share * edge[0], start[1] + share * edge[1]]
        step = [point[0] - v[0], point[1] - v[1]]
        value = product(step, step) / 2 - dot(pull, step)
        best = point if least is None else [xp.where(value < least, *pair) for pair in zip(point, best, strict=True)]
        least = value if least is None else xp.minimum(value, least)
    scale = a * c - b * b
    s, t = v[0] + quotient(c * pull[0] - b * pull[1], scale), v[1] + quotient(a * pull[1] - b * pull[0], scale)
    inside = (scale > 0) & (s >= 0) & (t >= 0) & (s + triangular * t <= 1) & (t + triangular * s <= 1)
    return [xp.where(inside, s, best[0]), xp.where(inside, t, best[1])]
