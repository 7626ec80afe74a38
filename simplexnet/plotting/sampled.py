"""Any kind of map, or the fields of a complex, at places in its mesh."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.errors import InputError
from simplexnet.geometry.curved.mesh import ElementMesh, element_blocks, unknown_kinds
from simplexnet.geometry.elements.split import split
from simplexnet.geometry.elements.table import CORNERS
from simplexnet.geometry.locate.index import parts_of
from simplexnet.geometry.meshing.shapes import grid_steps
from simplexnet.maps.adaptive.function import Function
from simplexnet.maps.base import Chain, Gradient, Map
from simplexnet.maps.elements import ElementMap, cell_rows, elements_of
from simplexnet.maps.formula.parser import Formula
from simplexnet.maps.grids.grid import GridMap
from simplexnet.maps.nodal import NodalMap
from simplexnet.maps.plmap import PLMap
from simplexnet.maps.strain import stretches
from simplexnet.maps.timed import TimeMap
from simplexnet.plotting.pieces import Places, joined, places
from simplexnet.topology.complex import Complex
from simplexnet.topology.measures import inverted_cells
from simplexnet.topology.source import Block, Source

GRID_NODES = {1: 4000, 2: 300, 3: 64}  # the most that are drawn along an axis of a grid
OUTLINED = 40  # the most with which its boxes are outlined


class Sampled:
    """What a picture asks of a complex or a map.

    Attributes
    ----------
    K, mesh
        The complex that is drawn, and its cells as elements; None for points.
    outlined
        Whether the edges of those are worth drawing.
    f
        The map, with NaN where it would raise.
    time
        For a map of time, when it is drawn.
    position
        The outputs that say where a point goes, if any do.
    """

    def __init__(self, thing: Complex | Map, time: float | None = None) -> None:
        self.f = None if isinstance(thing, Complex) else _lenient(thing)
        base: Any = thing if self.f is None else _innermost(self.f)
        if time is not None and not isinstance(base, TimeMap):
            raise InputError("time chooses a moment of a map of time, and this is none")
        self.time = None
        if isinstance(base, TimeMap):
            self.time = float(base.times[-1] if time is None else time)
            base = base.at_time(self.time)
        if (space := base.ambient_dim if isinstance(base, Complex) else base.n_inputs) > 3:
            hint = '; view="graph" shows the edges' * (self.f is None)
            raise InputError(f"points with {space} coordinates cannot be drawn{hint}")
        self.base, self.outlined = base, not isinstance(base, GridMap) or max(base.lattice.shape) <= OUTLINED
        self.K = base if isinstance(base, Complex) else _boxes(base) if isinstance(base, GridMap) else base.domain
        if not len(self.K.cells):
            raise InputError("the complex has no cells to draw")
        self.mesh, self.simplices = _elements(self.K, base)
        self.position = None if self.f is None else _position(self.f)

    def points(self, at: Places) -> Floats:
        """(p, D) where the places are at rest."""
        return at.mix @ self.K.points

    def field(self, name: str, at: Places) -> Floats:
        """(p, c) a point field or a cell field of the complex."""
        field = (self.K.point_data if name in self.K.point_data else self.K.cell_data)[name]
        if field.dtype.kind not in "fiub":
            raise InputError("only a field of numbers can colour a mesh")
        rows = field.reshape(len(field), -1).astype(np.float64)
        return at.mix @ rows if name in self.K.point_data else cell_rows(rows[self.simplices], at.cells)

    def values(self, at: Places) -> Floats:
        """(p, m) those of the map. Shape functions give them where they can, so cracks and overlaps are drawn right."""
        first, *others = Chain([self.f]).maps  # type: ignore[list-item]
        if not isinstance(first, NodalMap | TimeMap):
            values = first(self._inputs(at))
        else:
            values = at.mix @ self.base.values
            if isinstance(self.base, ElementMap):
                values = np.hstack([values, cell_rows(self.base.cell_values, at.cells)])[:, self.base.order]
        for link in others:
            values = link(values)
        return values

    def _inputs(self, at: Places) -> Floats:
        points = self.points(at)
        return points if self.time is None else np.c_[points, np.full(len(points), self.time)]

    def _jacobians(self, at: Places) -> Floats:
        """(p, 2 or 3, D) the derivative of the position."""
        f: Any = self.f
        jacobians = f.gradients[at.cells] if isinstance(f, PLMap) else f.jacobian(self._inputs(at))
        return jacobians[:, self.position, : self.K.ambient_dim]

    def stretches(self, at: Places) -> dict[str, Floats]:
        """The volume change and principal stretches at places inside the elements."""
        return stretches(self._jacobians(at), self.K.dim)

    def inside_out(self, at: Places) -> tuple[Array, int]:
        """Which of the places the map turns inside out, and how many elements of the whole mesh.

        The rule is that of `inverted_cells`. Beyond a PLMap it is applied at these places and each element's centre.
        """
        K, f, mesh = self.K, self.f, self.mesh
        if mesh and self.position and isinstance(f, PLMap):
            turned = inverted_cells(K.points, f.values[:, self.position], K.cells)
            return turned[at.cells], int(turned.sum())
        if not (mesh and self.position and K.dim == K.ambient_dim == _width(self.position)):
            return np.zeros(len(at.cells), bool), 0
        centres = joined([places(mesh, own, np.r_[rows], np.zeros((1, K.dim))) for own, rows in mesh.by_kind()])
        shown, every = (_signs(self._jacobians(some)) for some in (at, centres))
        wrong = 1 if every @ mesh.sizes**K.dim < 0 else -1
        return shown == wrong, len(np.union1d(at.cells[shown == wrong], centres.cells[every == wrong]))

    def errors(self, truth: Any, cells: Ints) -> Floats:
        """(s,) the largest distance from `truth` in each of some elements, at its nodes and halfway between them."""
        if truth is None or self.mesh is None:
            raise InputError("to colour cells by error, give truth: the function, formula or map to compare with")
        g, worst = reference(truth, self.f.n_inputs), np.full(len(self.mesh.nodes), np.nan)  # type: ignore[union-attr]
        for own, rows in self.mesh.by_kind():
            some = np.intersect1d(cells, np.r_[rows])
            steps = np.linspace(0, 1, 2 * own.monomials.exponents.max() + 1)
            lattice = own.from_cube(np.array(list(itertools.product(steps, repeat=self.mesh.dim))))
            u = np.unique(np.vstack([lattice, 0 * lattice[0]]), axis=0)
            for block in np.array_split(some, 1 + len(some) * len(u) // 200_000) if len(some) else ():
                at = places(self.mesh, own, block, u)
                values, right = self.values(at), g(self._inputs(at))
                if right.shape != values.shape:
                    raise InputError(f"truth gives {right.shape[1]} values a point, and the map {values.shape[1]}")
                worst[block] = np.fmax.reduce(np.linalg.norm(values - right, axis=1).reshape(len(block), -1), axis=1)
        return worst[cells]


def reference(truth: Any, dim: int) -> Callable[[Floats], Floats]:
    """`truth` as a function of rows. A map gives NaN outside its domain, since a cage reaches beyond that."""
    if isinstance(truth, Map):
        return truth.replace(outside="nan")
    return Function(Formula(truth, dim) if isinstance(truth, str) else truth, "truth")


def _lenient(f: Map) -> Map:
    if isinstance(f, Chain):
        return Chain(map(_lenient, f.maps))
    if isinstance(f, Gradient):
        return Gradient(_lenient(f.of))
    # Only points inside are asked for, and a map of time has no Jacobian under "extend".
    return f.replace(outside="nan") if f.outside == "raise" or isinstance(f, TimeMap) else f


def _innermost(f: Map) -> Map:
    """The map whose mesh a chain or a gradient is defined on."""
    return _innermost(f.maps[0]) if isinstance(f, Chain) else _innermost(f.of) if isinstance(f, Gradient) else f


def _boxes(f: GridMap) -> Complex:
    """The boxes of a grid as elements, or those of an even choice of its nodes."""
    dim, kind = f.n_inputs, ("line", "quad", "hexahedron")[f.n_inputs - 1]
    axes = [axis[np.unique(np.linspace(0, len(axis) - 1, GRID_NODES[dim]).round().astype(int))] for axis in f.axes]
    nodes = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    numbers = np.arange(nodes.size // dim).reshape(nodes.shape[:-1])
    offsets = np.array(CORNERS[kind], np.int64) @ grid_steps(numbers.shape)
    block = Block(kind, numbers[(slice(-1),) * dim].reshape(-1, 1) + offsets)
    points = f.lattice.placed(nodes.reshape(-1, dim))
    cells, parents = split(block, points)
    return Complex.trusted(cells, points, source=Source((block,), parents))


def _elements(K: Complex, base: Any) -> tuple[ElementMesh | None, Ints]:
    """The elements that a map uses, or that a complex's file has, and a simplex of each."""
    every = np.arange(len(K.cells))
    if K.dim == 0:
        return None, every
    if isinstance(base, NodalMap):
        part = parts_of(base.index)[0]
        return elements_of(part), np.unique(getattr(part, "owners", every), return_index=True)[1]
    blocks, owners = element_blocks(K.cells, None if unknown_kinds(K.source) else K.source)
    firsts = np.unique(owners, return_index=True)[1]
    fields = (field for field in K.cell_data.values() if field.dtype.kind in "fiub")
    if not all(np.array_equal(field, field[firsts][owners], equal_nan=True) for field in fields):
        blocks, firsts = element_blocks(K.cells, None)  # A field that varies within an element belongs to simplices.
    return ElementMesh(K.points, blocks), firsts


def _position(f: Map) -> slice | None:
    """A displaced field, or all of two or three outputs that have no names. Other fields are no place to go."""
    *_, last = links = Chain([f]).maps
    if any(isinstance(link, Gradient) for link in links):
        return None
    if isinstance(last, ElementMap) and last.cell_columns and not last.outputs:
        return None
    span = last.outputs.get(last.notes.get("displacement", "")) if last.outputs else slice(0, f.n_outputs)
    return span if span and _width(span) in (2, 3) else None


def _width(span: slice) -> int:
    return span.stop - span.start


def _signs(matrices: Floats) -> Floats:
    """Those of the determinants; zero for a matrix that has NaN, or is flat up to rounding."""
    matrices = np.nan_to_num(matrices) * np.isfinite(matrices).all(axis=(1, 2), keepdims=True)
    volumes = np.linalg.det(matrices)
    return np.sign(volumes) * (np.abs(volumes) > 1e-12 * np.linalg.norm(matrices, axis=2).prod(axis=1))
