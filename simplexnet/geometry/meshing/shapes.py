"""Standard complexes: boxes, balls, spheres and tori. All are coherently oriented."""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Floats, Ints, finite_rows, positive, real_array, whole, within_limit
from simplexnet._base.errors import InputError
from simplexnet.geometry.subdivision.subdivide import MAX_CELLS
from simplexnet.topology.complex import Complex
from simplexnet.topology.faces import flipped, permutation_signs


def kuhn_cells(origins: Ints, steps: ArrayLike) -> Ints:
    """Split cubes into d! simplices each: one for each order of the axes, from corner to opposite corner.

    `origins` (cubes,) numbers each cube's first corner, and `steps` (d,) is what a move along each axis
    adds to a vertex number. A negative step goes backwards. The cells are positively oriented.
    """
    steps = np.asarray(steps)
    orders = np.array(list(itertools.permutations(range(len(steps)))))
    walks = np.pad(np.cumsum(steps[orders], axis=1), ((0, 0), (1, 0)))
    walks = flipped(walks, permutation_signs(orders) * np.sign(steps).prod() < 0)
    return (origins.reshape(-1, 1) + walks.ravel()).reshape(-1, len(steps) + 1)


def grid_steps(shape: tuple[int, ...]) -> Ints:
    """What a move along each axis adds to a flat index into an array of this shape."""
    return np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))])


def box(lower: ArrayLike, upper: ArrayLike, resolution: ArrayLike = 1, *, max_cells: int = MAX_CELLS) -> Complex:
    """The Kuhn triangulation of a box in any dimension.

    Parameters
    ----------
    lower, upper
        (d,) opposite corners. Two numbers give an interval.
    resolution
        The number of cubes along each axis: one number, or one an axis. Each cube becomes d! cells.
    max_cells
        A larger result is refused.
    """
    low, high = _vector(lower, "lower"), _vector(upper, "upper")
    if len(low) != len(high) or not (low < high).all():
        raise InputError(f"lower must be below upper on every axis, not {low.tolist()} and {high.tolist()}")
    counts = _counts(resolution, len(low), least=1)
    within_limit(math.prod(counts) * math.factorial(len(low)), max_cells, "cells", "max_cells")
    points = _lattice([np.linspace(a, b, count + 1) for a, b, count in zip(low, high, counts, strict=True)])
    shape = tuple(count + 1 for count in counts)
    origins = np.arange(len(points)).reshape(shape)[(slice(-1),) * len(shape)]
    return Complex.trusted(kuhn_cells(origins, grid_steps(shape)), points)


def ball(
    resolution: int = 4,
    radius: float = 1.0,
    center: ArrayLike | None = None,
    dim: int = 3,
    *,
    max_cells: int = MAX_CELLS,
) -> Complex:
    """A solid ball of dimension `dim`, in `resolution` shells: (2 resolution)^dim dim! cells."""
    resolution, dim = whole(resolution, "resolution", 1), whole(dim, "dim", 1)
    within_limit((2 * resolution) ** dim * math.factorial(dim), max_cells, "cells", "max_cells")
    cells, lattice = _centred_cube(resolution, dim)
    return Complex.trusted(cells, _round(lattice / resolution, radius, center))


def disc(
    resolution: int = 4, radius: float = 1.0, center: ArrayLike | None = None, *, max_cells: int = MAX_CELLS
) -> Complex:
    """A disc in the plane, in `resolution` rings: 8 resolution^2 triangles."""
    return ball(resolution, radius, center, dim=2, max_cells=max_cells)


def sphere(
    resolution: int = 4,
    radius: float = 1.0,
    center: ArrayLike | None = None,
    dim: int = 2,
    *,
    max_cells: int = MAX_CELLS,
) -> Complex:
    """The boundary of `ball(resolution, radius, center, dim + 1)`, facing outward. `dim=1` is a circle."""
    resolution, dim = whole(resolution, "resolution", 1), whole(dim, "dim", 1)
    within_limit(2 * (2 * resolution) ** dim * math.factorial(dim + 1), max_cells, "cells", "max_cells")
    cells, lattice = _centred_cube(resolution, dim)
    sides = list(itertools.product(range(dim + 1), (-1, 1)))
    corners = np.concatenate([np.insert(lattice, axis, sign * resolution, axis=1) for axis, sign in sides])
    codes = corners @ grid_steps((2 * resolution + 1,) * (dim + 1))
    _, kept, numbers = np.unique(codes, return_index=True, return_inverse=True)
    blocks = [
        flipped(of_side[cells], np.full(len(cells), sign * (-1) ** axis < 0))
        for of_side, (axis, sign) in zip(numbers.reshape(len(sides), -1), sides, strict=True)
    ]
    return Complex.trusted(np.concatenate(blocks), _round(corners[kept] / resolution, radius, center))


def torus(
    resolution: ArrayLike = (32, 16),
    radius: float = 1.0,
    tube: float = 0.4,
    center: ArrayLike | None = None,
    *,
    max_cells: int = MAX_CELLS,
) -> Complex:
    """The surface at distance `tube` from a circle of `radius` around the z axis, facing outward.

    `resolution` is the number of steps around the axis and around the tube, or one number for both.
    """
    around, across = _counts(resolution, 2, least=3)
    if positive(tube, "tube") >= positive(radius, "radius"):
        raise InputError(f"tube ({tube}) must be less than radius ({radius}), or the torus crosses itself")
    sheet = box([0, 0], [2 * np.pi, 2 * np.pi], [around, across], max_cells=max_cells)
    numbers = np.pad(np.arange(around * across).reshape(around, across), (0, 1), mode="wrap").ravel()
    u, v = sheet.points.reshape(around + 1, across + 1, 2)[:-1, :-1].reshape(-1, 2).T
    reach = radius + tube * np.cos(v)
    points = np.column_stack([reach * np.cos(u), reach * np.sin(u), tube * np.sin(v)])
    return Complex.trusted(numbers[sheet.cells], _centred(points, center))


def _vector(value: ArrayLike, name: str) -> Floats:
    vector = np.atleast_1d(real_array(value, name))
    if vector.ndim != 1 or not len(vector):
        raise InputError(f"{name} must be a number or a flat list of them, not shape {vector.shape}")
    return finite_rows(vector, name)[:, 0]


def per_axis(value: ArrayLike, dim: int, name: str) -> Floats:
    """(dim,) finite numbers, from one number for all axes or one for each."""
    if len(vector := _vector(value, name)) not in (1, dim):
        raise InputError(f"{name} must be one number or {dim}, not {len(vector)}")
    return np.broadcast_to(vector, dim)


def _counts(resolution: ArrayLike, dim: int, least: int) -> list[int]:
    counts = per_axis(resolution, dim, "resolution").tolist()
    return [whole(int(count) if count.is_integer() else count, "resolution", least) for count in counts]


def _lattice(axes: list[np.ndarray]) -> np.ndarray:
    return np.stack(np.meshgrid(*axes, indexing="ij", copy=False), axis=-1).reshape(-1, len(axes))


def _centred_cube(resolution: int, dim: int) -> tuple[Ints, Ints]:
    """Cells and integer points of a cube whose diagonals all lead outward, so no cell straddles a shell."""
    lattice = _lattice([np.arange(-resolution, resolution + 1)] * dim)
    orthant = _lattice([np.arange(resolution)] * dim)
    steps = grid_steps((2 * resolution + 1,) * dim)
    mirrors = steps * _lattice([np.array([1, -1])] * dim)
    return np.concatenate([kuhn_cells(len(lattice) // 2 + orthant @ m, m) for m in mirrors]), lattice


def _round(points: Floats, radius: float, center: ArrayLike | None) -> Floats:
    """Send each shell of the cube [-1, 1]^d to a sphere, with even angles along the axes."""
    shells = np.abs(points).max(axis=1, keepdims=True)
    directions = np.tan(np.pi / 4 * np.divide(points, shells, out=np.ones_like(points), where=shells > 0))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return _centred(positive(radius, "radius") * shells * directions, center)


def _centred(points: Floats, center: ArrayLike | None) -> Floats:
    if center is None:
        return points
    if len(offset := _vector(center, "center")) != points.shape[1]:
        raise InputError(f"center must have {points.shape[1]} coordinates, not {len(offset)}")
    return points + offset
