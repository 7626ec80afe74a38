"""The error of a formula, proven cell by cell in interval arithmetic."""

import copy
from collections.abc import Iterator

import numpy as np

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.errors import InputError
from simplexnet._base.reports import place
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.subdivision.refine import Bisection
from simplexnet.maps.adaptive import proof_kernels as kernels
from simplexnet.maps.adaptive.estimator import Batch, ErrorEstimator, Stuck, missed
from simplexnet.maps.adaptive.function import Function
from simplexnet.maps.formula import interval_kernels as op
from simplexnet.maps.formula.parser import Formula

_BUDGET = 1 << 15  # pieces of one cell, after which the cell itself is cut
_WASTE = 512  # cells cut only because their bound stayed loose, after which the proof is given up
_SURVEY = 1 << 16  # pieces spent at the start on the search for undefined places
_TIGHT = 1.2  # the final bound aims at this multiple of the largest error that was found


class FormulaEstimator(ErrorEstimator):
    """Proven errors of a formula."""

    kind = "proven"

    def __init__(self, formula: Formula, mesh: Bisection) -> None:
        self.formula, self.mesh = formula, mesh
        tape = copy.deepcopy(formula.tape)
        derivatives = tape.derivatives(formula.outputs, formula.dim)
        self._program = kernels.Program(*tape.arrays(), len(formula.tape.rows), np.array(formula.outputs), *derivatives)
        self._deepest = kernels.HALVINGS * mesh.original.dim
        self._wasted = 0
        self.values = np.zeros((len(mesh.points), len(formula.outputs)))
        self._survey()  # before any sample, whose NaN could not say which operation failed
        super().__init__(Function(formula, "the formula"), mesh)

    def bound(self, batch: Batch) -> Floats:
        bounds, reached = self._bound_cells(batch.cells, batch.goals).T
        return np.where(bounds <= batch.goals, bounds, missed(reached, batch.goals))

    def overall(self, errors: Floats) -> float:
        """The bound on the whole map, once the checks of the cells that set it are split further."""
        errors, work = errors.copy(), self._work()
        rows = np.argpartition(errors, -min(len(errors), 256))[-256:]
        goal = _TIGHT * self.batch(rows, errors[rows]).seen.max()
        rows = np.flatnonzero(errors > goal)
        # The loosest go first, in growing parts. A cell that misses the goal raises it for all the rest.
        for part in np.split(rows[np.argsort(-errors[rows])], 4 ** np.arange(16)):
            while len(part := part[errors[part] > goal]):
                outcomes, found = next(self._calls(work, self.mesh.cells[part], np.full(len(part), goal), _BUDGET))
                done = part[: len(outcomes)]
                errors[done] = np.minimum(errors[done], found[:, 0])
                if (outcomes != kernels.MET).any():
                    goal = max(_TIGHT * max(goal, found[:, 1].max()), errors[done].max() / 1024)
        return super().overall(errors)

    def _survey(self) -> None:
        """Raise if a search within a fixed budget finds the formula undefined or unbounded somewhere."""
        cells = self.mesh.cells
        budget = max(_SURVEY // len(cells), 8 * self._deepest)
        for outcomes, _ in self._calls(self._work(), cells, np.full(len(cells), np.inf), budget, survey=True):
            if (outcomes == kernels.LOOSE).any():  # The rest could cost as much, and the proof meets any pole.
                return

    def _bound_cells(self, cells: Ints, goals: Floats) -> Floats:
        """(c, 2) each cell's bound, infinite if it missed its goal, and an error that it reaches."""

        def block(start: int, stop: int) -> Iterator[Floats]:
            for outcomes, found in self._calls(self._work(), cells[start:stop], goals[start:stop], _BUDGET):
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

        return np.concatenate(run_blocks(lambda *span: np.concatenate([*block(*span)]), len(cells), 2048))

    def _calls(
        self, work: kernels.Work, cells: Ints, goals: Floats, budget: int, survey: bool = False
    ) -> Iterator[tuple[Ints, Floats]]:
        """The kernel's outcomes and findings, one short call after another."""
        while len(cells):
            outcomes, found = np.empty(len(cells), np.int64), np.empty((len(cells), 2))
            done = kernels.bound_cells(
                self._program, work, self.mesh.points, self.values, cells, goals, budget, survey, outcomes, found
            )
            if outcomes[done - 1] >= kernels.UNDEFINED:
                raise self._fault(work, outcomes[done - 1])
            yield outcomes[:done], found[:done]
            cells, goals = cells[done:], goals[done:]

    def _work(self) -> kernels.Work:
        stack, corners = self._deepest + 2, self.mesh.cells.shape[1]
        m, dim = self._program.gradients.shape
        return kernels.Work(
            x=np.empty((stack, corners, dim)),
            f=np.empty((stack, corners, m)),
            error=np.empty((stack, corners, m)),
            radius=np.empty((stack, corners, m)),
            depths=np.empty(stack, np.int64),
            frame=np.empty((dim, 2)),
            sizes=np.empty(m),
            box=np.empty((dim, 2)),
            rows=np.empty((len(self._program.code), 2)),
            net=np.empty((corners, corners, m)),
        )

    def _fault(self, work: kernels.Work, outcome: int) -> InputError:
        """The error for the place that the kernel stopped at."""
        code, numbers, plain = self._program[:3]
        row, centre = op.run(code, numbers, plain, work.box, work.rows), work.box.mean(axis=1)
        where = place(np.where(np.abs(centre) <= 8 * np.ptp(work.box, axis=1), 0.0, centre))
        if outcome == kernels.UNDEFINED:
            what = {op.SQRT: "square root", op.LOG: "logarithm"}.get(code[row, 0], "fractional power")
            return self.formula.blame(row, f"the {what} of a negative number is taken at {where}")
        row = int(np.argmin(np.abs(work.rows[:plain]).max(axis=1) < 1e150))
        return self.formula.blame(row, f"there is a pole, a 0/0 or an overflow at {where}")
