"""The meshes that maps are timed on."""

import numpy as np
from scipy.spatial import Delaunay

import simplexnet as sn
from benchmarks.common import DATA


def mesh(name, splits=0):
    K = sn.load(DATA / "meshes" / name)
    return sn.subdivide(K, "edgewise", splits) if splits else K


def graded_disc(count):
    rng = np.random.default_rng(0)
    angle, radius = 2 * np.pi * rng.random(count), 10 ** (-4 * rng.random(count))
    points = radius[:, None] * np.c_[np.cos(angle), np.sin(angle)]
    return sn.Complex(Delaunay(points).simplices, points)


def fan(count):
    angle, rim = np.linspace(0, 6, count + 1), np.arange(1, count + 1)
    return sn.Complex(np.c_[0 * rim, rim, rim + 1], np.vstack([[0, 0], np.c_[np.cos(angle), np.sin(angle)]]))


def random_volume(count):
    points = np.random.default_rng(0).normal(size=(count, 3))
    return sn.Complex(Delaunay(points).simplices, points)


# The index was tuned on the usual meshes and the fan, and its density for large meshes on the large ones.
MESHES = {
    "small": {
        "woody": lambda: mesh("woody.obj"),
        "octopus": lambda: mesh("octopus-low.mesh"),
        "CAD surface": lambda: mesh("featuretype.STL"),
        "fan of slivers": lambda: fan(10_000),
    },
    "usual": {
        "alligator": lambda: mesh("alligator.obj"),
        "alligator, split": lambda: mesh("alligator.obj", 4),
        "graded disc": lambda: graded_disc(100_000),
        "bunny volume": lambda: mesh("bunny.mesh"),
        "bunny volume, split": lambda: mesh("bunny.mesh", 1),
        "bunny surface": lambda: mesh("stanford-bunny.obj"),
    },
    "large": {
        "divertor, split": lambda: mesh("mesh_domains.xdmf", 4),
        "hand, split": lambda: mesh("hand.mesh", 2),
        "Gaussian volume": lambda: random_volume(100_000),
        "horse, split": lambda: mesh("horse_ref.obj", 3),
    },
}


def smooth_values(K):
    """A deformation of the mesh in its own space."""
    unit = (K.points - K.points.min(axis=0)) / np.ptp(K.points, axis=0).max()
    return unit + 0.1 * np.sin(5 * unit[:, ::-1])


def queries(K, values, count):
    """Points in random order, each in a random cell at random weights, and their right values."""
    rng = np.random.default_rng(1)
    cells, weights = K.cells[rng.integers(len(K.cells), size=count)], rng.dirichlet(np.ones(K.dim + 1), count)
    return tuple(np.einsum("ni,nid->nd", weights, table[cells]) for table in (K.points, values))
