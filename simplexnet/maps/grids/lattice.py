"""Where the nodes of a grid are, and in which of its boxes a point lies."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.arrays import lengths
from simplexnet._base.checks import Floats, Ints, finite_rows, frozen, real_array, within_limit
from simplexnet._base.errors import InputError
from simplexnet._base.jit import size
from simplexnet.geometry.meshing.shapes import grid_steps, kuhn_cells
from simplexnet.geometry.rounding import OF_NARROWEST, RELATIVE_TOLERANCE, float_rounding
from simplexnet.maps.grids.grid_kernels import find_boxes
from simplexnet.topology.complex import Complex
from simplexnet.topology.faces import flipped

EVEN = 1e-12  # of a step: nodes this close to even ones are found by arithmetic alone


class AxisSearch(NamedTuple):
    """Finds the interval of a coordinate: an even bin gives the first candidate, and a bisection does the rest."""

    scale: float  # bins a unit of length
    firsts: Ints  # the lowest interval that meets each bin
    strides: list[int]  # of the bisection: falling powers of two

    @classmethod
    def of(cls, axis: Floats, most_bins: int) -> AxisSearch:
        """The search with one node a bin, or with `most_bins` if that takes more."""
        span = axis[-1] - axis[0]
        scale = min(1.01 * span / np.diff(axis).min(), most_bins) / span
        bins = ((axis - axis[0]) * scale).astype(np.int64)
        counts = np.bincount(bins[1:-1], minlength=bins[-1] + 1)
        strides = [1 << power for power in reversed(range(int(counts.max()).bit_length()))]
        return cls(scale, np.cumsum(counts) - counts, strides)


class Lattice:
    """The nodes `matrix @ u + origin`, for every `u` that takes one number from each of the `axes`.

    They are numbered as a C array's entries are, with the last axis fastest.
    """

    def __init__(self, axes: Iterable[ArrayLike], placement: ArrayLike | None = None) -> None:
        if not isinstance(axes, Iterable) or isinstance(axes, str) or not (given := list(axes)):
            raise InputError("axes must be a list with one array of coordinates for each dimension")
        self.axes = tuple(_axis(axis, number) for number, axis in enumerate(given))
        self.dim, self.shape = len(self.axes), tuple(map(len, self.axes))
        self.placement = None if placement is None else _placement(placement, self.dim)
        whole = np.eye(self.dim + 1) if self.placement is None else self.placement
        self.matrix, self.origin = whole[:-1, :-1], whole[:-1, -1]
        self.inverse = np.linalg.inv(self.matrix).astype(np.float64)
        self.ends = np.array([axis[[0, -1]] for axis in self.axes]).T  # (2, D)
        self.steps = frozen(grid_steps(self.shape))

    @cached_property
    def offsets(self) -> Ints:
        """(2^D,) what leads from the number of a box's lowest corner to each of its corners."""
        return frozen(np.array(list(itertools.product((0, 1), repeat=self.dim))) @ self.steps)

    @property
    def n_boxes(self) -> int:
        """The number of boxes."""
        return math.prod(count - 1 for count in self.shape)

    @cached_property
    def bounds(self) -> Floats:
        """(2, D) the lower and upper corner of the box round the nodes."""
        terms = self.matrix * self.ends[:, None]
        return frozen(np.array([terms.min(axis=0), terms.max(axis=0)]).sum(axis=2) + self.origin)

    def tolerance(self, given: float | None) -> float:
        """How far from the boxes a point counts as inside: by default as for a mesh."""
        if given is None:
            narrowest = (np.ptp(self.ends, axis=0) / lengths(self.inverse)).min()
            given = min(RELATIVE_TOLERANCE * math.dist(*self.bounds), OF_NARROWEST[0] * narrowest)
        return max(float(given), float_rounding(self.bounds) * (1 if self.placement is None else 4))

    @cached_property
    def rates(self) -> list[float]:
        """The intervals in a unit of each axis whose nodes are evenly spaced, and 0 for the others."""

        def rate(axis: Floats) -> float:
            even, step = np.linspace(axis[0], axis[-1], len(axis), retstep=True)
            return float(1 / step) if np.abs(axis - even).max() <= EVEN * step else 0.0

        return list(map(rate, self.axes))

    def placed(self, u: Floats) -> Floats:
        """(..., D) the points with these coordinates along the axes."""
        return u if self.placement is None else u @ self.matrix.T + self.origin

    def points(self) -> Floats:
        """(n1, ..., nD, D) the nodes."""
        return self.placed(np.stack(np.meshgrid(*self.axes, indexing="ij", copy=False), axis=-1))

    def clamped(self, x: Floats) -> tuple[Floats, Floats]:
        """(N, D) each: the coordinates of points, brought within the axes, and by how much they were beyond."""
        with np.errstate(invalid="ignore", over="ignore"):
            u = x if self.placement is None else (x - self.origin) @ self.inverse.T
            near = u.clip(*self.ends)
            return near, np.where(np.isfinite(u).all(axis=1, keepdims=True), u - near, np.nan)

    def boxes(self, x: Floats, reach: float, exact: bool = True) -> tuple[Ints, Floats, int]:
        """Each point's lowest corner, negative beyond `reach`; the (D, N) fractions; and how many points are beyond.

        A point on a face between two boxes is in the upper one, or unless it is to be `exact`, in either.
        """
        corner, fractions = np.empty(len(x), np.int64), np.empty(x.shape[::-1])
        return corner, fractions, find_boxes(*self._tables, x.reshape(-1), reach, exact, corner, fractions)

    def widths(self, corner: Ints) -> Floats:
        """(N, D) the sides of the boxes with these lowest corners, along the axes."""
        places = np.unravel_index(corner.clip(0), self.shape)
        return np.column_stack([axis[i + 1] - axis[i] for axis, i in zip(self.axes, places, strict=True)])

    @cached_property
    def _tables(self) -> tuple[Any, ...]:
        """The leading arguments of `find_boxes`.

        These are all axes' nodes and all their bins, end to end; for each axis its ends, its bins' scale and its
        `rate`; for each its first node, bin and stride, its last interval and its step; and any inverse, matrix and
        origin, stacked.
        """
        searches = [AxisSearch.of(axis, 4 * len(axis) + 1024) for axis in self.axes]
        strides = [max(search.strides, default=0) for search in searches]
        nodes = [np.r_[axis, np.full(stride, np.inf)] for axis, stride in zip(self.axes, strides, strict=True)]
        firsts = [search.firsts for search in searches]
        node_starts, bin_starts = (np.cumsum([0, *map(len, parts[:-1])]) for parts in (nodes, firsts))
        layout = np.column_stack([node_starts, bin_starts, strides, np.array(self.shape) - 2, self.steps])
        ranges = np.column_stack([*self.ends, [search.scale for search in searches], self.rates])
        frame = np.vstack([self.inverse, self.matrix, self.origin])[: 0 if self.placement is None else None]
        return np.concatenate(nodes), np.concatenate(firsts), ranges, layout, frame, size(self.dim)

    def complex(self, max_cells: int, option: str = "max_cells") -> Complex:
        """The Kuhn simplices, positively oriented."""
        within_limit(self.n_boxes * math.factorial(self.dim), max_cells, "cells", option)
        numbers = np.arange(math.prod(self.shape)).reshape(self.shape)
        cells = kuhn_cells(numbers[(slice(-1),) * self.dim], self.steps)
        if np.linalg.det(self.matrix) < 0:
            cells = flipped(cells, np.ones(len(cells), bool))
        return Complex.trusted(cells, self.points().reshape(-1, self.dim))


def _axis(value: ArrayLike, number: int) -> Floats:
    axis = np.array(real_array(value, f"axis {number}"), np.float64)
    if axis.ndim != 1 or len(axis) < 2:
        advice = "; give the one axis of a curve as [x]" if axis.ndim == 0 else ""
        raise InputError(f"axis {number} must be a flat array of two numbers or more, not shape {axis.shape}{advice}")
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        gaps = np.diff(axis)
        if not np.isfinite(gaps.sum()):
            raise InputError(f"axis {number} must be finite")
        if not (rising := (gaps > 0) & np.isfinite(len(axis) / gaps)).all():
            first = rising.argmin()
            advice = "; reverse it, and the values with np.flip" if (gaps < 0).all() else ""
            raise InputError(f"axis {number} must increase, but {axis[first + 1]:g} follows {axis[first]:g}{advice}")
    return frozen(axis)


def _placement(value: ArrayLike, dim: int) -> Floats:
    matrix = finite_rows(value, "placement")
    if matrix.shape != (dim + 1, dim + 1) or not np.array_equal(matrix[-1], np.eye(dim + 1)[-1]):
        raise InputError(f"placement must be an affine matrix of shape {(dim + 1, dim + 1)}, ending in 0, ..., 0, 1")
    sides = lengths(matrix[:-1, :-1].T)
    if not sides.all() or np.linalg.cond(matrix[:-1, :-1] / sides) > 1e6:
        raise InputError("the placement flattens the grid: its matrix has no inverse")
    return frozen(matrix)
