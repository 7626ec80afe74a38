"""Meshes, maps and points that the tests of the networks share."""

import numpy as np
from scipy.spatial import Delaunay

import simplexnet as sn


def graded(dim, count):
    rng = np.random.default_rng(dim)
    points = rng.normal(size=(count, dim)) * 10 ** (-3 * rng.random((count, 1)))
    return sn.Complex(Delaunay(points).simplices, points)


def wavy(K, outside="nan"):
    return sn.PLMap(K, np.sin(3 * K.points) + K.points[:, ::-1], outside)


def awkward_points(net):
    """Inside cells, at vertices, on edges, just off the mesh, well off it, and not finite."""
    K, rng = net.map.domain, np.random.default_rng(0)
    on = np.vstack([net.sample_points(400), K.points, K.points[K.simplices(1)[:400]].mean(axis=1)])
    x = np.vstack([on, *(on[::4] + rng.normal(0, step, on[::4].shape) for step in (net.tolerance / 2, 0.05, 1))])
    if net.form == "routed" and net.map.outside == "nan":  # Just off the mesh its graph has tests of its own.
        x = x[~((distance := net.map.distance(x)) > 1e-14) | (distance > 4 * net.tolerance)]
    x[:3, 0] = np.nan, np.inf, -1e300
    return x
