"""Where distortion is measured: once in each simplex. `elements.py` has the places in a file's own elements."""

import math

import numpy as np

from simplexnet._base.arrays import read_only
from simplexnet._base.checks import Floats, Ints
from simplexnet._base.errors import InputError
from simplexnet._base.jit import size
from simplexnet._base.threads import run_blocks
from simplexnet.maps.distortion.energy_kernels import Samples, measure_stretches
from simplexnet.topology.complex import Complex
from simplexnet.topology.quality import flat_cells, rounding


def edges_of(points: Floats, cells: Ints) -> Floats:
    """(k, D, d) the edges from each simplex's first corner, as columns."""
    return (points[cells[:, 1:]] - points[cells[:, :1]]).mT


def flattened(edges: Floats) -> Floats:
    """(k, 2, 2) the edges of triangles in space, each in its own plane and anticlockwise."""
    u, v = edges[..., 0], edges[..., 1]
    length = np.linalg.norm(u, axis=1)
    rows = [length, np.einsum("ij,ij->i", u, v) / length, 0 * length, np.linalg.norm(np.cross(u, v), axis=1) / length]
    return np.stack(rows, axis=1).reshape(-1, 2, 2)


def inverted(jacobians: Floats) -> tuple[Floats, Floats]:
    """The inverses of (..., d, d) matrices with d of 2 or 3, and their determinants. A singular one gives zeros."""
    if jacobians.shape[-1] == 2:
        adjugates = jacobians[..., ::-1, ::-1].mT * [[1, -1], [-1, 1]]
    else:
        columns = np.moveaxis(jacobians, -1, 0)
        adjugates = np.stack([np.cross(columns[a - 2], columns[a - 1]) for a in range(3)], axis=-2)
    determinants = np.einsum("...i,...i", adjugates[..., 0, :], jacobians[..., 0])
    divisors = np.where(determinants == 0, np.inf, determinants)
    return np.divide(adjugates, divisors[..., None, None], order="C"), determinants


def simplex_samples(cells: Ints, edges: Floats, stiffness: Floats | float = 1.0) -> Samples:
    """For simplices whose edges at rest are the columns of `edges`, (k, D, d)."""
    dim = edges.shape[2]
    inverses, determinants = inverted(edges if edges.shape[1] == dim else flattened(edges))
    slopes = np.vstack([-np.ones(dim), np.eye(dim)])
    weights = np.abs(determinants) / math.factorial(dim) * stiffness
    return Samples(cells, slopes[None], inverses[:, None], weights[:, None])


def distortion_notes(samples: Samples, x: Floats) -> dict[str, float]:
    """How much simplices are distorted at the positions `x`.

    "distortion" is the mean of (s^2 + 1 / s^2) / 2 over the principal stretches s and the cells, by their measure.
    "largest_stretch" is the largest s or 1 / s.
    """
    dim, extremes = samples.slopes.shape[2], np.empty((2, len(samples.nodes)))
    shared = Samples(*map(read_only, samples)), read_only(x), *extremes, size(dim), size(x.shape[1])
    run_blocks(lambda a, b: measure_stretches(a, b, *shared), len(samples.nodes), 1 << 15)
    counted = samples.weights[:, 0] > 0
    return {
        "distortion": float(np.average(extremes[0, counted], weights=samples.weights[counted, 0])),
        "largest_stretch": float(extremes[1, counted].max()),
    }


def sound_cells(K: Complex) -> Ints:
    """The rows of the cells that are not flat. The others have no shape to keep."""
    rows = np.delete(np.arange(len(K.cells)), flat_cells(K.points, K.cells, rounding(K.points))[0])
    if not len(rows):
        raise InputError(f"{K} has no cell of positive measure")
    return rows
