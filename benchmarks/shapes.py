"""Meshes for the benchmarks of deformation: boundary layers, holes and discs."""

import numpy as np
from scipy.optimize import brentq

import simplexnet as sn


def aerofoil(stations=100, layers=25, first=1e-5, growth=1.35, far=5.0):
    """A NACA 0012 of chord 1 in a circle: layers of stretched cells, then triangles. Groups: wall, farfield."""
    x = (1 - np.cos(np.linspace(0, np.pi, stations + 1))) / 2
    half = 0.6 * (0.2969 * np.sqrt(x) - 0.126 * x - 0.3516 * x**2 + 0.2843 * x**3 - 0.1036 * x**4)
    wall = np.vstack([np.c_[x, half][:0:-1], np.c_[x, -half][:-1]])
    along = np.roll(wall, -1, axis=0) - np.roll(wall, 1, axis=0)
    normals = along[:, ::-1] * [1, -1] / np.linalg.norm(along, axis=1, keepdims=True)
    heights = np.append(0, first * np.cumsum(growth ** np.arange(layers)))
    rings, count = wall + heights[:, None, None] * normals, len(wall)
    a = np.arange(layers * count).reshape(layers, count)
    b = np.roll(a, -1, axis=1)
    inner = np.vstack(
        [np.stack(corners, axis=2).reshape(-1, 3) for corners in ((a, b + count, b), (a, a + count, b + count))]
    )
    circle = _circle(64, far) + np.array([0.5, 0])
    outer = sn.triangulate(circle, holes=[rings[-1]], max_edge=far / 5)
    points = np.vstack([rings.reshape(-1, 2), outer.points[:64], outer.points[64 + count :]])
    numbers = np.r_[
        rings.size // 2 + np.arange(64), layers * count + np.arange(count), rings.size // 2 + 64 : len(points)
    ]
    K = sn.Complex(np.vstack([inner, numbers[outer.cells]]), points)
    rim = np.unique(sn.boundary(K).cells)
    return K.with_groups(
        {"wall": rim[rim < count], "farfield": rim[np.linalg.norm(points[rim] - [0.5, 0], axis=1) > far / 2]}
    )


def wing(around, layers, span, first=1e-6):
    """A Joukowski wing of chord 1 and span 2, in a structured mesh split into tetrahedra. Groups: wall, farfield."""
    K = sn.box([0] * 3, [around, layers, span], (around, layers, span))
    i, j, k = np.rint(K.points.T).astype(int)
    growth = brentq(lambda g: first * (g**layers - 1) / (g - 1) - 10, 1.001, 3)
    circles = 1.083 * (1 + first * (growth**j - 1) / (growth - 1)) * np.exp(2j * np.pi * i / around) - 0.08 + 0.05j
    w = (circles + 1 / circles) / 4
    _, kept, vertex = np.unique(np.c_[i % around, j, k], axis=0, return_index=True, return_inverse=True)
    K = sn.Complex(vertex.ravel()[K.cells], np.c_[w.real, w.imag, 2 * k / span][kept])
    return K.with_groups({"wall": np.flatnonzero(j[kept] == 0), "farfield": np.flatnonzero(j[kept] == layers)})


def holed_square(radius=0.3, edge=0.04):
    """The square from -1 to 1 with a round hole. Groups: wall, farfield."""
    hole = _circle(round(2 * np.pi * radius / edge * 1.2), radius)
    K = sn.triangulate([[-1, -1], [1, -1], [1, 1], [-1, 1]], holes=[hole], max_edge=edge)
    rim = np.unique(sn.boundary(K).cells)
    inner = np.abs(K.points[rim]).max(axis=1) < 0.99
    return K.with_groups({"wall": rim[inner], "farfield": rim[~inner]})


def holed_cube(cubes):
    """The cube from -1 to 1 in tetrahedra, less the cube of a quarter its side. Groups: wall, farfield."""
    K = sn.box([-1] * 3, [1] * 3, cubes)
    K = sn.compact(sn.subcomplex(K, np.abs(K.points[K.cells].mean(axis=1)).max(axis=1) > 0.25))
    reach = np.abs(K.points).max(axis=1)
    return K.with_groups(
        {"wall": np.flatnonzero(reach < reach.min() + 1e-9), "farfield": np.flatnonzero(reach > 1 - 1e-9)}
    )


def turned(points, degrees, centre=0.0):
    """Points turned about the z axis."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    turn = np.eye(points.shape[1])
    turn[:2, :2] = [[cos, sin], [-sin, cos]]
    return (points - centre) @ turn + centre


def farthest(points, count, first=0):
    """The numbers of some points, each the farthest from those before it."""
    chosen, distances = [first], np.full(len(points), np.inf)
    while len(chosen) < count:
        distances = np.minimum(distances, np.linalg.norm(points - points[chosen[-1]], axis=1))
        chosen.append(distances.argmax())
    return np.array(chosen)


def _circle(count, radius):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return radius * np.c_[np.cos(angles), np.sin(angles)]
