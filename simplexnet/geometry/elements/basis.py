"""Each element's shape functions, as polynomials, and the walls of its reference shape.

They are derived from the table's nodes and the space of polynomials that the element spans. Reference coordinates
are measured here from the element's centre, where monomials are best conditioned.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from simplexnet._base.checks import Floats, Ints
from simplexnet.geometry.elements.table import CORNERS, SHAPES, SIMPLEX_KINDS, Element, element, kind_of

MAX_MONOMIALS = 216  # those of a hexahedron of order 5
_EDGES = {"line": ((0,), (1,)), "triangle": ((0, 1), (1, 2), (2, 0)), "quad": ((0, 1), (1, 2), (2, 3), (3, 0))}
# Kinds whose shape functions are not polynomials, or on which programs disagree.
_UNSETTLED = ("pyramid19",)


class Monomials:
    """The products of powers of d coordinates, in order of degree. With each one come all its divisors.

    The methods take a list of d arrays or tensors of one shape, so the index and the graphs share them.

    Attributes
    ----------
    exponents
        (M, d).
    lower
        (M, d) the monomial with one power less of each coordinate, where there is one.
    """

    def __init__(self, exponents: Sequence[tuple[int, ...]]) -> None:
        rows = sorted(set(exponents), key=lambda row: (sum(row), row[::-1]))
        self.places = {row: place for place, row in enumerate(rows)}
        self.exponents: Ints = np.array(rows, np.int64).reshape(len(rows), -1)
        steps = np.eye(self.exponents.shape[1], dtype=int)
        self.lower: Ints = np.array([[self.places.get(tuple(row - s), 0) for s in steps] for row in self.exponents])

    def __len__(self) -> int:
        return len(self.exponents)

    def up_to(self, degree: int) -> "Monomials":
        """The first few."""
        return Monomials([row for row in self.places if sum(row) <= degree])

    def at(self, u: Sequence[Any]) -> list[Any]:
        """Their values. The first is None, which stands for 1."""
        values: list[Any] = [None]
        for row in list(self.places)[1:]:
            axis = row.index(max(row))
            lower = values[self.places[(*row[:axis], row[axis] - 1, *row[axis + 1 :])]]
            values.append(u[axis] if lower is None else lower * u[axis])
        return values

    def about(self, coefficients: Sequence[Any], u: Sequence[Any], order: int) -> list[Any]:
        """A polynomial's Taylor coefficients about `u`, up to an order, by Horner's rule along each axis in turn.

        So the first is its value, and the next d are its derivatives.
        """
        terms, rows = list(coefficients), list(self.places)
        for axis, done in itertools.product(reversed(range(len(u))), range(order + 1)):
            for row in reversed(rows):
                if row[axis] > done and done + sum(row[axis + 1 :]) <= order:
                    lower = self.places[(*row[:axis], row[axis] - 1, *row[axis + 1 :])]
                    terms[lower] = terms[lower] + u[axis] * terms[self.places[row]]
        return [term for term, row in zip(terms, rows, strict=True) if sum(row) <= order]

    def table(self, u: Floats) -> Floats:
        """(N, M) their values at points (N, d)."""
        return np.column_stack([np.ones(len(u)), *self.at(list(u.T))[1:]])

    def derivative(self, axis: int) -> Floats:
        """(M, M) the matrix that takes a row of coefficients to that of its derivative."""
        return self.exponents[:, axis, None] * np.eye(len(self))[self.lower[:, axis]]


class Basis(NamedTuple):
    """The shape functions of one kind of element."""

    nodes: Floats  # (n, d)
    monomials: Monomials
    coefficients: Floats  # (n, M) of each node's function
    simplex: int  # how many of the first axes span a simplex; each of the others spans an interval
    sides: tuple[tuple[int, ...], ...]  # the corners of each facet, in order round it
    corners: Floats  # (c, d) with a pyramid's apex in the middle of its top
    centre: Floats  # (d,) in the table's coordinates

    @property
    def is_simplex(self) -> bool:
        """Whether the reference shape is a simplex."""
        return len(self.corners) == self.nodes.shape[1] + 1

    @property
    def walls(self) -> Floats:
        """(sides, d + 1) the affine functions, as slopes and a constant, that are not negative inside."""
        dim, axes = self.nodes.shape[1], np.eye(self.nodes.shape[1] + 1)
        planes = [*axes[:dim], *(axes[-1] - axes[self.simplex : dim])]
        planes += [axes[-1] - axes[: self.simplex].sum(axis=0)] * (self.simplex > 0)
        every = np.array(planes)
        every[:, -1] += every[:, :-1] @ self.centre
        levels = np.abs(self.corners @ every[:, :-1].T + every[:, -1])
        return every[[levels[list(side)].sum(axis=0).argmin() for side in self.sides]]

    def values(self, u: Floats) -> Floats:
        """(N, n) the functions at points (N, d)."""
        return self.monomials.table(u) @ self.coefficients.T

    def from_cube(self, cube: Floats) -> Floats:
        """Points of the unit cube (N, d), squeezed into the reference shape so that sides go to sides."""
        points = cube.copy()
        for axis in range(1, self.simplex):
            points[:, axis] *= 1 - points[:, :axis].sum(axis=1)
        return points - self.centre

    def quadrature(self, degree: int) -> tuple[Floats, Floats]:
        """Points and weights that integrate each polynomial of that degree in each coordinate exactly."""
        roots, weights = np.polynomial.legendre.leggauss((degree + max(self.simplex, 1) + 1) // 2)
        rows = np.array(list(itertools.product(range(len(roots)), repeat=self.nodes.shape[1])))
        cube, powers = (roots[rows] + 1) / 2, np.maximum(self.simplex - 1 - np.arange(rows.shape[1]), 0)
        return self.from_cube(cube), (weights[rows] / 2 * (1 - cube) ** powers).prod(axis=1)


def simplex_kind(dim: int, degree: int) -> str:
    """The kind of a Lagrange simplex. Beyond three dimensions, where no file has one, it is like "simplex4_2"."""
    return f"simplex{dim}_{degree}" if dim > 3 else kind_of(SIMPLEX_KINDS[dim], math.comb(dim + degree, dim))


@functools.cache
def basis(kind: str) -> Basis | None:
    """The shape functions of a kind, unless they are rational, in dispute or of too high an order."""
    if kind.startswith("simplex"):
        dim, order = map(int, kind.removeprefix("simplex").split("_"))
        steps = [row for row in itertools.product(range(order + 1), repeat=dim) if sum(row) <= order]
        corners = np.vstack([np.zeros(dim), np.eye(dim)])
        nodes = np.array([*corners, *(np.divide(row, order) for row in steps if 0 < max(row) < order)])
        sides = tuple(itertools.combinations(range(dim + 1), dim))
        return _interpolating(nodes, corners, dim, sides, Monomials(steps), None)
    own = element(kind)
    name, simplex = own.shape.name, own.shape.simplex
    if own.family == "rational" or kind in _UNSETTLED or name == "vertex" or (own.family == "incomplete" and simplex):
        return None
    monomials, corners = Monomials(_exponents(own, simplex)), np.array(CORNERS[name], np.float64)
    if len(monomials) > MAX_MONOMIALS or ((span := _span(own, simplex)) is None and len(monomials) != len(own.nodes)):
        return None
    sides = _EDGES.get(name) or SHAPES[name].faces
    if name == "pyramid":  # It is a cube whose top has collapsed.
        corners[4, :2], sides = 0.5, (*sides, (4, 4, 4, 4))
    return _interpolating(own.nodes, corners, simplex, sides, monomials, span, own)


def _exponents(own: Element, simplex: int) -> list[tuple[int, ...]]:
    """The least set of monomials that holds the element's space."""
    bubble = {"triangle7": 1, "wedge21": 1, "tetra15": 2}.get(own.kind, 0)
    degrees = [degree + bubble * (axis < simplex) for axis, degree in enumerate(own.degrees)]
    rows = [row for row in itertools.product(*(range(d + 1) for d in degrees)) if sum(row[:simplex]) <= degrees[0]]
    if own.family not in ("serendipity", "incomplete") or own.shape.name == "pyramid":
        return rows
    # A serendipity space counts only the powers above the first. A triangle's two axes count as one.
    axes = slice(2 if own.kind == "hexahedron24" else None)
    powers = {row: (sum(row[:simplex]), *row[simplex:][axes]) for row in rows}
    return [row for row in rows if sum(power for power in powers[row] if power > 1) <= own.order]


def _span(own: Element, simplex: int) -> Any:
    """If the space is less than all those monomials: a function from (N, d) points to (N, n) that spans it."""

    def powers(at: Floats, exponents: Sequence[tuple[int, ...]]) -> Floats:
        return (at[:, None] ** np.array(exponents)).prod(axis=2)

    def with_bubbles(at: Floats) -> Floats:
        weights = np.c_[1 - at[:, :simplex].sum(axis=1), at[:, :simplex]]
        sets = [s for size in range(1, simplex + 2) for s in itertools.combinations(range(simplex + 1), size)]
        products = np.column_stack([weights[:, chosen].prod(axis=1) for chosen in sets])
        return np.hstack([products * at[:, -1:] ** k for k in range(3 if own.shape.name == "wedge" else 1)])

    def collapsing(at: Floats) -> Floats:
        """Bergot's space: each layer has polynomials of its own degree, which vanish as the cube's top collapses."""
        rows = [(i, j, k) for k in range(own.order + 1) for i in range(k + 1) for j in range(k + 1)]
        return powers(np.c_[at[:, :2], 1 - at[:, 2]], rows)

    def serendipity(at: Floats) -> Floats:
        """Felippa's, which VTK has: a bubble takes the place of the last power. Other programs leave it out."""
        excess = collapsing(own.nodes[5:9]).sum(axis=0) - collapsing(own.nodes[:4]).sum(axis=0)
        return (collapsing(at) + 8 * (at * (1 - at)).prod(axis=1, keepdims=True) * excess)[:, :-1]

    if own.shape.name == "pyramid":
        return serendipity if own.family == "serendipity" else collapsing
    return with_bubbles if own.family == "bubble" else None


def _interpolating(
    nodes: Floats,
    corners: Floats,
    simplex: int,
    sides: Any,
    monomials: Monomials,
    span: Any,
    own: Element | None = None,
) -> Basis:
    centre = np.where(np.arange(nodes.shape[1]) < simplex, 1 / (simplex + 1), 0.5)
    polynomials = np.eye(len(monomials))
    if span is not None:
        grid = np.array(list(itertools.product(np.linspace(0, 1, monomials.exponents.max() + 1), repeat=len(centre))))
        polynomials = np.linalg.lstsq(monomials.table(grid - centre), span(grid))[0].T
    coefficients: Any = np.linalg.solve(polynomials @ monomials.table(nodes - centre).T, polynomials)
    if own is not None and own.family == "bezier":
        coefficients = _bernstein(own, simplex).T @ coefficients
    coefficients[np.abs(coefficients) < 1e-12] = 0
    return Basis(nodes - centre, monomials, coefficients, simplex, sides, corners - centre, centre)


def _bernstein(own: Element, simplex: int) -> Floats:
    """(nodes, control points) each Bernstein polynomial at each point of the lattice."""
    values, groups = 1.0, [list(range(simplex))] * (simplex > 0) + [[a] for a in range(simplex, own.shape.dim)]
    for axes in groups:
        weights, degree = np.c_[1 - own.nodes[:, axes].sum(axis=1), own.nodes[:, axes]], own.degrees[axes[0]]
        steps = np.rint(weights * degree).astype(int)
        counts = [math.factorial(degree) / math.prod(map(math.factorial, row)) for row in steps]
        values = values * np.array(counts) * (weights[:, None] ** steps).prod(axis=2)
    return np.asarray(values)
