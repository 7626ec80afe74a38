"""The error of a formula, proven cell by cell in interval arithmetic."""

import copy
import math
from collections.abc import Iterator

import numpy as np

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.errors import InputError, LimitError
from simplexnet._base.reports import place
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.subdivision.refine import Bisection, Cut
from simplexnet.maps.adaptive import proof_kernels as kernels
from simplexnet.maps.adaptive.estimator import Batch, ErrorEstimator, missed
from simplexnet.maps.adaptive.function import Function, Stuck
from simplexnet.maps.adaptive.lattice import factors, hull, lattice
from simplexnet.maps.formula import interval_kernels as op
from simplexnet.maps.formula.parser import Formula

_BUDGET = 1 << 15  # pieces of one cell, after which the cell itself is cut
_WASTE = 512  # cells cut only because their bound stayed loose, after which the proof is given up
_SURVEY = 1 << 16  # pieces spent at the start on the search for undefined places
_MOST_DERIVATIVES = 5000
_MOST_LIFTED = 4
_TIGHT = 1.2  # the final bound aims at this multiple of the largest error that was found


class FormulaEstimator(ErrorEstimator):
    """Proven errors of a formula. On a mesh of `thin` cells, its affine sums become variables; see `Tape.lift`."""

    kind = "proven"

    def __init__(
        self, formula: Formula, mesh: Bisection, degree: int = 1, budget: int | None = None, thin: bool = False
    ) -> None:
        self.formula, self.mesh, dim = formula, mesh, mesh.original.dim
        if (count := math.comb(formula.dim + degree + 1, degree + 1)) > _MOST_DERIVATIVES:
            raise LimitError(f"a proof needs {count:,} derivatives, over {_MOST_DERIVATIVES:,}; use prove=False")
        tape, matrix = copy.deepcopy(formula.tape), hull(dim, degree + 1)
        self._lift = tape.lift(np.abs(mesh.points).max(axis=0), _MOST_LIFTED * thin)
        derivatives = tape.derivatives(formula.outputs, formula.dim + self._lift.shape[1], degree + 1)
        self._program = kernels.Program(*tape.arrays(), *derivatives)
        nodes, growth = (lattice(dim, degree + 1) / (degree + 1)).T.copy(), float(np.abs(matrix).sum(axis=0).max())
        self._shapes = kernels.Shapes(nodes, *factors(dim, degree), matrix, growth)
        self._deepest, self._wasted = kernels.HALVINGS * dim, 0
        self._dear = np.empty(0, np.int64)  # the cells of this round that were given up short of their goal
        self._survey()  # before any sample, whose NaN could not say which operation failed
        super().__init__(Function(formula, "the formula", budget), mesh, degree)

    def bound(self, batch: Batch) -> Floats:
        bounds, reached = self._bound_cells(batch).T
        self._dear = np.append(self._dear, batch.rows[(bounds > batch.goals) & (reached < self.aim * batch.goals)])
        return np.where(bounds <= batch.goals, bounds, missed(reached, batch.goals))

    def follow(self, cut: Cut) -> None:
        super().follow(cut)
        self._dear = self._dear[:0]

    def worst_edges(self, rows: Ints, errors: Floats) -> Ints:
        """The pieces of a proof are boxes, so where it grew too dear the longest edge is to blame."""
        return super().worst_edges(rows, np.where(np.isin(rows, self._dear), np.inf, errors))

    def overall(self, errors: Floats) -> float:
        """The bound on the whole map, once the checks of the cells that set it are split further."""
        errors, work = errors.copy(), self._work()
        rows = np.argpartition(errors, -min(len(errors), 256))[-256:]
        goal = _TIGHT * self.batch(rows, errors[rows]).seen.max()
        rows = np.flatnonzero(errors > goal)
        # The loosest go first, in growing parts. A cell that misses the goal raises it for all the rest.
        for part in np.split(rows[np.argsort(-errors[rows])], 4 ** np.arange(16)):
            while len(part := part[errors[part] > goal]):
                cells = self.mesh.cells[part[:4096]]
                outcomes, found = next(self._calls(work, cells, self.nodal(cells), np.full(len(cells), goal), _BUDGET))
                done = part[: len(outcomes)]
                errors[done] = np.minimum(errors[done], found[:, 0])
                if (outcomes != kernels.MET).any():
                    goal = max(_TIGHT * max(goal, found[:, 1].max()), errors[done].max() / 1024)
        return super().overall(errors)

    def _survey(self) -> None:
        """Raise if a search within a fixed budget finds the formula undefined or unbounded somewhere."""
        cells = self.mesh.cells
        budget = max(_SURVEY // len(cells), 8 * self._deepest)
        nodal = np.zeros((len(cells), len(self._shapes.corners), len(self.formula.outputs)))
        for outcomes, _ in self._calls(self._work(), cells, nodal, np.full(len(cells), np.inf), budget, survey=True):
            if (outcomes == kernels.LOOSE).any():  # The rest could cost as much, and the proof meets any pole.
                return

    def _bound_cells(self, batch: Batch) -> Floats:
        """(c, 2) each cell's bound, infinite if it missed its goal, and an error that it reaches."""

        cells = batch.cells

        def block(start: int, stop: int) -> Iterator[Floats]:
            some = batch.take(slice(start, stop))
            for outcomes, found in self._calls(self._work(), some.cells, some.nodal, some.goals, _BUDGET):
                loose = start + np.flatnonzero(outcomes == kernels.LOOSE)
                self._wasted += len(loose)
                if len(loose) and self._wasted > _WASTE:
                    raise Stuck(
                        f"the formula's bound stays loose near {place(self.mesh.points[cells[loose[0], 0]])}: "
                        "write it with fewer terms that cancel, raise eps, or settle for a sampled error "
                        "with prove=False"
                    )
                start += len(outcomes)
                yield found

        return np.concatenate(
            run_blocks(lambda *span: np.concatenate([*block(*span)]), len(cells), min(2048, 1 + len(cells) // 8))
        )

    def _calls(
        self, work: kernels.Work, cells: Ints, nodal: Floats, goals: Floats, budget: int, survey: bool = False
    ) -> Iterator[tuple[Ints, Floats]]:
        """The kernel's outcomes and findings, one short call after another."""
        points = self.mesh.points
        if self._lift.size:
            used, places = np.unique(cells, return_inverse=True)
            points, cells = np.c_[points[used], points[used] @ self._lift[:-1] + self._lift[-1]], places
        while len(cells):
            outcomes, found = np.empty(len(cells), np.int64), np.empty((len(cells), 2))
            done = kernels.bound_cells(
                self._program,
                self._shapes,
                work,
                points,
                cells,
                nodal,
                goals,
                budget,
                survey,
                outcomes,
                found,
            )
            if outcomes[done - 1] >= kernels.UNDEFINED:
                raise self._fault(work, outcomes[done - 1])
            yield outcomes[:done], found[:done]
            cells, nodal, goals = cells[done:], nodal[done:], goals[done:]

    def _work(self) -> kernels.Work:
        (corners, nodes), (m, terms) = self._shapes.nodes.shape, self._program.derivatives.shape
        stack, dim, rows = self._deepest + 2, self.formula.dim + self._lift.shape[1], len(self._program.code)
        return kernels.Work(
            weights=np.empty((stack, corners, corners)),
            marks=np.zeros((stack, 2), np.int64),
            frame=np.empty((dim, 3)),
            edges=np.empty((corners, dim)),
            nodal=np.empty((len(self._shapes.corners) + 2, m)),
            x=np.empty((corners, dim)),
            box=np.empty((dim, 2)),
            centre=np.empty((dim, 2)),
            rows=np.empty((rows, 2)),
            central=np.empty((rows, 2)),
            reaches=np.ones((2, terms)),
            blame=np.zeros(terms),
            places=np.empty((corners + 1, nodes)),
            terms=np.ones((terms, nodes)),
            f=np.zeros((m, nodes)),
            error=np.empty((m, nodes)),
            net=np.empty((2, self._shapes.hull.shape[1])),
        )

    def _fault(self, work: kernels.Work, outcome: int) -> InputError:
        """The error for the place that the kernel stopped at."""
        code, numbers, plain = self._program.code, self._program.numbers, self._program.stops[0]
        row, centre = op.run(code, numbers, plain, work.box, work.rows), work.box.mean(axis=1)
        where = place(np.where(np.abs(centre) <= 8 * np.ptp(work.box, axis=1), 0.0, centre)[: self.formula.dim])
        if outcome == kernels.UNDEFINED:
            what = {op.SQRT: "square root", op.LOG: "logarithm"}.get(code[row, 0], "fractional power")
            return self.formula.blame(row, f"the {what} of a negative number is taken at {where}")
        row = int(np.argmin(np.abs(work.rows[:plain]).max(axis=1) < 1e150))
        return self.formula.blame(row, f"there is a pole, a 0/0 or an overflow at {where}")
