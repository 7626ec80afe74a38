"""The router of finite elements: the element of each point, and its shape functions there.

A partition of the simplices suggests an element, and the point walks on from it for a fixed number of rounds. That
number is the most that hard points of the mesh are seen to need, and one more. A point that has not converged by
then gets no value. Where no number will do, as between curved bodies that touch, a search takes the rest.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from simplexnet._base.checks import Floats
from simplexnet._base.errors import LimitError
from simplexnet.geometry.curved.locator import ElementLocator
from simplexnet.geometry.curved.newton import duals, quotient
from simplexnet.geometry.partition.partition import Partition, build_partition
from simplexnet.nets.graph.operators import Constants, combined, pick, product, total
from simplexnet.nets.graph.place import Place
from simplexnet.nets.graph.ragged import indices
from simplexnet.nets.routed.element_search import ElementSearch
from simplexnet.nets.routed.simplices import SimplexPlan
from simplexnet.nets.routed.steps import Steps
from simplexnet.nets.routed.walk import Iterate, Walk

MOST_ROUNDS, STEPS_A_ROUND = 10, (1, 2, 4)
TRIALS, LEAST_TRIALS = 12, 100_000  # hard points an element, and in all
BAND = 2  # tolerances, within which a point beyond a wall is inside


class ElementPlan(NamedTuple):
    """How a graph will find points in elements. It is made once for each precision, and holds no tensor."""

    locator: ElementLocator
    tolerance: float
    straight: SimplexPlan | None  # for elements that are their simplices
    partition: Partition | None = None
    rounds: tuple[int, ...] = ()  # the Newton steps in each
    reach: float | None = None  # how far the search looks; None where the walk answers alone

    @classmethod
    def of(cls, locator: ElementLocator, tolerance: float, reach: float, precision: float) -> "ElementPlan":
        """The plan that answers within `reach`, or if that is no more than the tolerance, with fixed shapes."""
        if locator.mesh.is_straight:
            return cls(locator, tolerance, SimplexPlan.of(locator.simplices, tolerance, reach, precision))
        searching = cls(locator, tolerance, None, reach=max(reach, tolerance))
        if tolerance > np.median(locator.mesh.sizes) / 20:
            return searching
        try:
            partition = build_partition(locator.simplices, locator.margins + tolerance, precision, tolerance)
        except LimitError:
            return searching
        plan = cls(locator, tolerance, None, partition)
        dtype = torch.float64 if precision < 1e-10 else torch.float32
        rounds = _calibrated(plan, Constants(dtype, torch.device("cpu")))
        if rounds is None or reach > tolerance:
            return searching._replace(partition=partition, rounds=(2, 2) if rounds is None else rounds)
        return plan._replace(rounds=rounds)

    def router(self, points: Tensor, constants: Constants) -> "ElementRouter":
        """The graph, on the (D, n) vertices `points`."""
        return ElementRouter(self, points, constants)

    def describe(self) -> dict[str, int | bool]:
        """What a file's metadata says of it."""
        if self.straight:
            return self.straight.describe()
        steps = self.partition.steps if self.partition else 0
        return {"steps": steps + sum(self.rounds), "fixed_shape": self.reach is None}


class ElementRouter:
    """Gives a `Place`. Within the mesh's tolerance an element's functions go on, unless there is a search."""

    def __init__(self, plan: ElementPlan, points: Tensor, constants: Constants) -> None:
        locator, mesh = plan.locator, plan.locator.mesh
        self.walk, self.rounds = Walk(locator, points, constants), plan.rounds
        self.simplices = plan.straight and plan.straight.router(points, constants)
        self.steps = plan.partition and Steps(plan.partition, len(locator.owners), constants)
        alike = np.array_equal(locator.owners, np.arange(len(mesh.nodes)))
        self.owners, self.last = None if alike else constants(np.r_[locator.owners, 0]), len(mesh.nodes) - 1
        self.search = None if plan.reach is None else ElementSearch(locator, self.walk, plan.reach, constants)
        self.band = 0.0 if self.search else BAND * plan.tolerance
        self.monomials, self.centre = mesh.monomials, mesh.bases[0].centre.tolist()
        matrices = [np.eye(len(mesh.monomials)), *map(mesh.monomials.derivative, range(mesh.dim))]
        self.functions = [[constants(own[1:] @ matrix) for own in mesh.functions] for matrix in matrices]

    def __call__(self, x: list[Tensor], gap: bool = False, slopes: bool = False) -> Place:
        if self.simplices is not None:
            simplex, _, weights, found, distance, rates = self.simplices(x, gap, slopes)
            cell, u = self._owner(simplex), [own - middle for own, middle in zip(weights, self.centre, strict=True)]
        else:
            at, found, distance = self._walked(x)
            (_, cell, u), rates = at, []
            if slopes:
                rows, scale = duals(self.walk.linearised(at)[1])
                factor = quotient(pick(self.walk.rates, cell), scale)
                rates = [[part * factor for part in parts] for parts in zip(*rows, strict=True)]
        powers = [torch.ones_like(u[0]), *self.monomials.at(u)[1:]]
        values, *changes = (self._functions(own, cell, powers) for own in self.functions[: None if slopes else 1])
        nodes = [pick(node, cell) for node in self.walk.nodes]
        along = [list(combined(changes, axis).unbind()) for axis in rates]
        return Place(cell, nodes, list(values.unbind()), found, distance, along)

    def _owner(self, simplex: Tensor) -> Tensor:
        return simplex.clamp(0, self.last) if self.owners is None else pick(self.owners, simplex)

    def _functions(self, tables: list[Tensor], cell: Tensor, powers: list[Tensor]) -> Tensor:
        """(w - 1, N) the shape functions after the first, or their derivatives, from each kind's coefficients."""
        if self.walk.kinds is None:
            return product(tables[0], powers)
        kinds = pick(self.walk.kinds, cell)
        return total(product(table, powers) * (kinds == kind).to(table.dtype) for kind, table in enumerate(tables))

    def seeded(self, x: list[Tensor]) -> Iterate:
        """The first iterate of each point. One that is far from the mesh is brought nearer, but not to it."""
        assert self.steps is not None
        near, simplex = self.steps(x)
        return self.walk.start(torch.stack(near), self._owner(simplex))

    def _walked(self, x: list[Tensor]) -> tuple[Iterate, Tensor, Tensor]:
        if self.steps is None:
            zero = torch.zeros_like(x[0])
            at, found, gap = Iterate(torch.stack(x), zero.int(), [zero] * self.walk.dim), zero > 0, zero
        else:
            at = self.seeded(x)
            for count in self.rounds[:-1]:  # The last rounds alone give the derivatives.
                at = self.walk.round(at._replace(u=[own.detach() for own in at.u]), count)
            at = self.walk.round(at, self.rounds[-1], cross=False) if self.rounds else at
            found, gap = self.walk.check(at, self.band)
        return self.search(at._replace(x=torch.stack(x)), found, gap) if self.search else (at, found, gap)


def _calibrated(plan: ElementPlan, constants: Constants) -> tuple[int, ...] | None:
    """The rounds that bring every hard point to its element, with one to spare."""
    router = plan.router(constants(plan.locator.complex.points.T), constants)
    for count in STEPS_A_ROUND:
        most = 0
        for x in _hard_points(plan.locator):
            most = max(most, _rounds_needed(router, list(constants(x.T).unbind()), count))
            if most > MOST_ROUNDS:
                break
        else:
            return (count,) * (most + 1) if most else ()
    return None


def _rounds_needed(router: ElementRouter, x: list[Tensor], count: int) -> int:
    at = router.seeded(x)
    for needed in range(MOST_ROUNDS + 1):
        left = indices(~router.walk.check(at, 0.0)[0])
        if not len(left):
            return needed
        at = Iterate(pick(at.x, left), pick(at.cell, left), [pick(own, left) for own in at.u])
        at = router.walk.round(at, count)
    return MOST_ROUNDS + 1


def _hard_points(locator: ElementLocator) -> Iterator[Floats]:
    """Blocks of points in every element, most of them on or very near its facets, edges and corners."""
    mesh, rng = locator.mesh, np.random.default_rng(0)
    usable: Any = np.unique(locator.owners[locator.simplices.usable])
    cells = rng.permutation(np.resize(usable, max(TRIALS * len(usable), min(LEAST_TRIALS, 2000 * len(usable)))))
    for some in np.array_split(cells, 1 + len(cells) // 30_000):
        cube = rng.random((len(some), mesh.dim)) * rng.choice(
            [1, 1, 0.1, 0.01, 1e-3, 1e-5, 1e-7, 0], (len(some), mesh.dim)
        )
        yield mesh.positions(some, mesh.from_cube(some, np.where(rng.random(cube.shape) < 0.5, cube, 1 - cube)))
