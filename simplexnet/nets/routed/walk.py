"""Newton's method in a graph: each point walks from element to element as its coordinates converge."""

import functools
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from simplexnet._base.checks import Floats
from simplexnet.geometry.curved.locator import ElementLocator
from simplexnet.geometry.curved.newton import PYRAMID_REACH, REACH, Vector, dot, duals, linearise, quotient
from simplexnet.nets import float32
from simplexnet.nets.graph.operators import Constants, combined, pick

# The share of an element's size by which a point that has converged may be off, or beyond a wall.
SLACK = {torch.float64: 1e-10, torch.float32: 2e-5}


class Iterate(NamedTuple):
    """Points, and where they are taken to be."""

    x: Tensor  # (D, N)
    cell: Tensor
    u: list[Tensor]  # d reference coordinates


class Walk:
    """The elements' geometry, each in units of its own size. A file derives it from the (D, n) `points`."""

    def __init__(self, locator: ElementLocator, points: Tensor, constants: Constants) -> None:
        mesh, exact = locator.mesh, constants.dtype == torch.float64
        self.monomials, self.dim, self.embedded = mesh.monomials, mesh.dim, mesh.dim < mesh.points.shape[1]
        self.nodes = [constants(column) for column in mesh.nodes.T]
        self.kinds = constants(mesh.kinds.astype(np.uint8)).int() if len(mesh.bases) > 1 else None
        self.origins, self.walls = pick(points, self.nodes[0]), _Walls(mesh.walls, constants)
        # A pyramid is walked in its true shape, where Newton's method is regular.
        pyramids, walls = mesh.tapers > 0, mesh.walls.copy()
        self.pyramids = constants(pyramids[mesh.kinds]).to(constants.dtype) if pyramids.any() else None
        if pyramids.any():
            walls[pyramids[:, None] & (walls[..., 2] == 0), 2:] = -0.5, 0.25
        self.true_walls = _Walls(walls, constants)
        self.slack = SLACK[constants.dtype]
        self.noise = locator.rounding if exact else float32.rounding(locator.bounds)
        if mesh.is_straight:
            return
        offsets = torch.stack([pick(points, node) - self.origins for node in self.nodes])
        parts = [
            constants(table.T) @ offsets[..., rows].reshape(len(self.nodes), -1)
            for table, (_, rows) in zip(mesh.functions, mesh.by_kind(), strict=True)
        ]
        shape = self.dim + 1 if mesh.is_affine else len(self.monomials), mesh.points.shape[1], -1
        geometry = torch.cat([part[: shape[0]].reshape(*shape) for part in parts], dim=2)
        self.rates = quotient(1, geometry[1 : self.dim + 1].abs().sum(dim=1).amax(dim=0))
        self.geometry = list((geometry * self.rates).unbind())
        self.monomials = mesh.monomials.up_to(1) if mesh.is_affine else mesh.monomials
        # A point's choices are to stay, and then to cross each wall.
        own, (codes, maps) = np.arange(len(mesh.nodes))[:, None], mesh.crossings
        onward = constants(np.c_[own, np.where(mesh.neighbours < 0, own, mesh.neighbours)])
        self.onward, self.codes = onward.reshape(-1), constants(np.c_[0 * own, codes].astype(np.int16).ravel()).int()
        self.rims = ((onward[:, 1:] == onward[:, :1]).to(constants.dtype) * 1e9).T.contiguous()
        self.maps = [[constants(table) for table in row] for row in maps.transpose(1, 2, 0)]

    def offsets(self, at: Iterate) -> Tensor:
        """(D, N) the points, measured as their elements' geometry is."""
        return (at.x - pick(self.origins, at.cell)) * pick(self.rates, at.cell)

    def coefficients(self, cell: Tensor) -> list[Tensor]:
        """M of (D, N): the geometry of some elements."""
        return [pick(table, cell) for table in self.geometry]

    def start(self, x: Tensor, cell: Tensor) -> Iterate:
        """The first step, from the elements' centres."""
        at, terms = Iterate(x, cell, []), [pick(table, cell) for table in self.geometry[: self.dim + 1]]
        return self._placed(x, cell, self._step(cell, [0] * self.dim, *linearise(terms, self.offsets(at), self.dim)))

    def _step(
        self, cell: Tensor, u: Vector, way: Vector, tangents: list[Vector], stride: float | None = None
    ) -> list[Tensor]:
        """The next iterate, in the elements' true shapes."""
        rows, scale = duals(tangents)
        inverse = quotient(1, scale)
        steps = [dot(row, way) * inverse for row in rows]
        steps[-1] = steps[-1] if stride is None else steps[-1].clamp(-stride, stride)
        new = [old + step for old, step in zip(u, steps, strict=True)]
        if self.pyramids is not None:
            taper = pick(self.pyramids, cell)
            new[:2] = (new[i] * (1 - taper * (0.5 + u[2])) - taper * u[i] * steps[2] for i in (0, 1))
        return new

    def _placed(self, x: Tensor, cell: Tensor, true: list[Tensor]) -> Iterate:
        if self.pyramids is not None:
            width = 1 - pick(self.pyramids, cell) * (0.5 + true[2])
            lift = (width.abs() < self.slack / 8).to(width.dtype) * (self.slack / 8 - width)  # off the apex
            reach = REACH + (PYRAMID_REACH - REACH) * pick(self.pyramids, cell)
            sides = (torch.minimum(torch.maximum(own / (width + lift), -reach), reach) for own in true[:2])
            true = [*sides, true[2] - lift]
        return Iterate(x, cell, [own.clamp(-REACH, REACH) for own in true])

    def round(self, at: Iterate, steps: int, cross: bool = True, stride: float | None = None) -> Iterate:
        """Some steps, and then a move through the inner wall that the point is farthest beyond, if any."""
        geometry, offsets, cell = self.coefficients(at.cell), self.offsets(at), at.cell
        for _ in range(steps):
            way, tangents = linearise(self.monomials.about(geometry, at.u, 1), offsets, self.dim)
            true = self._step(cell, at.u, way, tangents, stride)
            before, at = at.u, self._placed(at.x, cell, true)
            if stride is not None:
                at = at._replace(u=[a + (b - a).clamp(-stride, stride) for a, b in zip(before, at.u, strict=True)])
        if not cross:
            return at
        true = at.u if self.pyramids is None else [own.clamp(-REACH, REACH) for own in true]
        stay = torch.full_like(true[0], -self.slack / 16)
        if self.embedded:  # Near a crease, a point that is off this element may be on the next.
            height = _squares(way, tangents)[1].detach().sqrt()
            stay = stay + 8 * (height - self.noise * pick(self.rates, cell)).clamp(min=0)
        levels = torch.stack([_affine(wall, true) for wall in self.true_walls(self._kinds(cell))])
        choices = torch.cat([stay[None], levels + pick(self.rims, cell)])
        choice = cell * choices.shape[0] + choices.argmin(dim=0).int()
        code = pick(self.codes, choice)
        moved = [combined((pick(table, code) for table in row[:-1]), true) + pick(row[-1], code) for row in self.maps]
        return self._placed(at.x, pick(self.onward, choice), moved)

    def _kinds(self, cell: Tensor) -> Tensor:
        return cell if self.kinds is None else pick(self.kinds, cell)

    def linearised(self, at: Iterate) -> tuple[Vector, list[Vector]]:
        """The way from each iterate to its point, and the tangents there."""
        return linearise(self.monomials.about(self.coefficients(at.cell), at.u, 1), self.offsets(at), self.dim)

    def check(self, at: Iterate, tolerance: float) -> tuple[Tensor, Tensor]:
        """Where an iterate has converged within `tolerance` of its element, and its squared distance from that."""
        way, tangents = self.linearised(at)
        (rows, scale), squares = duals(tangents), []
        for wall in self.walls(self._kinds(at.cell)):
            normal = [_affine([*wall[:-1], 0], parts) for parts in zip(*rows, strict=True)]
            beyond = _affine(wall, at.u).clamp(max=0) * scale
            squares.append(quotient(beyond * beyond, dot(normal, normal)))
        miss, gap = _squares(way, tangents) if self.embedded else (dot(way, way), None)
        gap = functools.reduce(torch.maximum, squares if gap is None else [gap, *squares])
        rate = pick(self.rates, at.cell)
        close = self.slack + self.noise * rate
        limit = close + tolerance * rate
        inside = (gap <= close * close) & (miss <= close * close)
        near = (gap > close * close) & (gap + miss <= limit * limit)
        return inside | near if tolerance else inside, gap / (rate * rate)


class _Walls:
    """The walls (kinds, F, d + 1) of the reference shapes."""

    def __init__(self, walls: Floats, constants: Constants) -> None:
        entries = walls.transpose(1, 2, 0).tolist()
        self.entries = [[own[0] if len(set(own)) == 1 else constants(own) for own in wall] for wall in entries]

    def __call__(self, kinds: Tensor) -> list[list[float | Tensor]]:
        """Each wall's slopes and constant: numbers, unless the kinds of element differ in them."""
        return [[pick(own, kinds) if isinstance(own, Tensor) else own for own in wall] for wall in self.entries]


def _affine(wall: list[float | Tensor], u: Vector) -> Tensor:
    """An affine function of `u`, given as slopes and a constant. Slopes of 0 and 1 cost no operator."""
    *slopes, total = wall
    for slope, own in zip(slopes, u, strict=True):
        if isinstance(slope, Tensor) or abs(slope) not in (0, 1):
            total = total + slope * own
        elif slope:
            total = total + own if slope > 0 else total - own
    return total if isinstance(total, Tensor) else torch.full_like(u[0], total)


def _squares(way: Vector, tangents: list[Vector]) -> tuple[Tensor, Tensor]:
    """The squared lengths of the parts of `way` along the tangents and across them."""
    rows, scale = duals(tangents)
    shares = [quotient(dot(row, way), scale) for row in rows]
    along = [dot(shares, parts) for parts in zip(*tangents, strict=True)]
    across = [whole - part for whole, part in zip(way, along, strict=True)]
    return dot(along, along), dot(across, across)
