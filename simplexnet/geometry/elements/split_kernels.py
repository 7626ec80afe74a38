"""Kernels that split polygons and solids into simplices."""

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import hot_kernel, inline

# A triangle with less than this share of its polygon's area is flat.
_FLAT = 1e-12


@inline
def _area(flat: Floats, a: int, b: int, c: int) -> float:
    """Twice the signed area of a triangle."""
    x, y = flat[a, 0], flat[a, 1]
    return (flat[b, 0] - x) * (flat[c, 1] - y) - (flat[b, 1] - y) * (flat[c, 0] - x)


@inline
def _gap(flat: Floats, a: int, b: int) -> float:
    return (flat[a, 0] - flat[b, 0]) ** 2 + (flat[a, 1] - flat[b, 1]) ** 2


@hot_kernel
def _flatten(points: Floats, ring: Ints, flat: Floats) -> float:
    """Project a polygon along its Newell normal, so that it runs anticlockwise. Returns twice its area."""
    origin = ring[0]
    nx = ny = nz = px = py = pz = 0.0
    for v in ring:
        x, y, z = points[v, 0] - points[origin, 0], points[v, 1] - points[origin, 1], points[v, 2] - points[origin, 2]
        nx, ny, nz = nx + py * z - pz * y, ny + pz * x - px * z, nz + px * y - py * x
        px, py, pz = x, y, z
    area = np.sqrt(nx * nx + ny * ny + nz * nz)
    if area == 0:
        return 0.0
    nx, ny, nz = nx / area, ny / area, nz / area
    # An orthonormal frame of the plane, by the formula of Duff and others (2017).
    sign = 1.0 if nz >= 0 else -1.0
    a = -1 / (sign + nz)
    b = nx * ny * a
    for i, v in enumerate(ring):
        x, y, z = points[v, 0] - points[origin, 0], points[v, 1] - points[origin, 1], points[v, 2] - points[origin, 2]
        flat[i, 0] = x * (1 + sign * nx * nx * a) + y * sign * b - z * sign * nx
        flat[i, 1] = x * b + y * (sign + ny * ny * a) - z * ny
    return area


@hot_kernel
def fan_polygons(points: Floats, rings: Ints, flat: Floats, triangles: Ints, folded: Array) -> None:
    """Split each polygon as a fan from its first corner, and mark those whose fan folds or has a flat triangle."""
    for p in range(len(rings)):
        area = _flatten(points, rings[p], flat)
        folded[p] = False
        for i in range(rings.shape[1] - 2):
            triangles[p, i, 0], triangles[p, i, 1], triangles[p, i, 2] = rings[p, 0], rings[p, i + 1], rings[p, i + 2]
            folded[p] |= area > 0 and _area(flat, 0, i + 1, i + 2) <= _FLAT * area


@hot_kernel
def _ear_score(flat: Floats, before: Ints, after: Ints, b: int, least: float) -> float:
    """How well shaped the ear at corner `b` is: above 0 for an ear, and below it for any other corner."""
    a, c = before[b], after[b]
    if _gap(flat, a, b) == 0 or _gap(flat, b, c) == 0:
        return 1.0  # An edge of no length goes first.
    area = _area(flat, a, b, c)
    shape = area / (_gap(flat, a, b) + _gap(flat, b, c) + _gap(flat, c, a))
    if area <= least:
        return -1 - abs(shape) if area >= -least else shape - 3
    v = after[c]
    while v != a:
        inside = min(_area(flat, a, b, v), _area(flat, b, c, v), _area(flat, c, a, v)) >= -least
        # A polygon with a hole passes twice through the ends of the bridge to it.
        if inside and min(_gap(flat, v, a), _gap(flat, v, b), _gap(flat, v, c)) > 0:
            return shape - 2
        v = after[v]
    return shape


@hot_kernel
def clip_ears(
    points: Floats, rings: Ints, chosen: Ints, flat: Floats, links: Ints, scores: Floats, triangles: Ints
) -> None:
    """Split the chosen polygons by cutting off the best ear, again and again.

    A polygon that crosses itself runs out of ears, and loses its least bad corner instead.
    """
    n = rings.shape[1]
    before, after = links[0], links[1]
    for p in chosen:
        least = _FLAT * _flatten(points, rings[p], flat)
        for i in range(n):
            before[i], after[i] = (i + n - 1) % n, (i + 1) % n
        for i in range(n):
            scores[i] = _ear_score(flat, before, after, i, least)
        c = 0
        for t in range(n - 2):
            b, v = c, after[c]
            while v != c:
                b = v if scores[v] > scores[b] else b
                v = after[v]
            a, c = before[b], after[b]
            triangles[p, t, 0], triangles[p, t, 1], triangles[p, t, 2] = rings[p, a], rings[p, b], rings[p, c]
            after[a], before[c] = c, a
            scores[a] = _ear_score(flat, before, after, a, least)
            scores[c] = _ear_score(flat, before, after, c, least)


@hot_kernel
def pull_solids(nodes: Ints, faces: Ints, tetrahedra: Ints, parents: Ints) -> int:
    """Cone each solid's lowest vertex over its other faces, each a fan from its own lowest vertex.

    `faces` is (faces, 4): corners anticlockwise from outside, where a triangle repeats its last.
    Returns the number of tetrahedra.
    """
    count = 0
    for e in range(len(nodes)):
        apex = nodes[e, 0]
        for v in nodes[e]:
            apex = min(apex, v)
        for f in range(len(faces)):
            a, b, c, d = nodes[e, faces[f, 0]], nodes[e, faces[f, 1]], nodes[e, faces[f, 2]], nodes[e, faces[f, 3]]
            if min(b, d) < min(a, c):
                a, b, c, d = b, c, d, a
            if min(a, c) == apex:
                continue
            for second, third in ((b, c), (c, d)):
                if second != third and a != second and a != third:
                    tetrahedra[count, 0], tetrahedra[count, 1] = apex, a
                    tetrahedra[count, 2], tetrahedra[count, 3] = second, third
                    parents[count] = e
                    count += 1
    return count
