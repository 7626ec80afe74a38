"""The one solver: L-BFGS on a sum of terms, preconditioned by their stiffness matrix.

That matrix has a row for each vertex and serves every coordinate, so it has a quarter or a ninth of the Hessian's
entries. It is renewed only when cells have become much stiffer or softer. No step inverts a cell. A start that has
inverted cells is first untangled, by a barrier that is soft and then ever harder.
"""

import math
from collections import Counter, deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.reports import Progress, silent
from simplexnet.maps.distortion.energy import Distortion, Term
from simplexnet.maps.distortion.preconditioner import Cycles, Factors, Inverse

MEMORY = 8  # steps from which L-BFGS learns the curvature
TOLERANCE, WINDOW = 1e-3, 5  # The descent ends when so many steps remove less than this share of the energy.
MAX_STEPS = 1000
DRIFT = 10.0  # the factor by which an element's stiffness may change before the matrix is renewed
FEWEST = 8  # steps on one matrix, unless one is shorter than this share of what the matrix proposed:
SHORT = 0.02
LARGE_SOLID = 4000  # vertices, from which on multigrid costs less than a solid's factors
LARGEST_FACTORS = 30_000  # vertices of a solid that is factorised if multigrid does badly, as slivers make it
CYCLES = 30  # that good multigrid never needs
SPREAD = 1e-5  # of its energy: the error that is left in a start
ROUND_STEPS = 40  # at one softness
PATIENCE = 6  # rounds that untangle under a tenth of the cells; one that gains anything counts half
HARDEST = 1e-8
STAGES, STALLED = 30, 0.01  # in which handles are led to their places; the least share of the way that one must make
KEPT = 0.5  # of its volume, by each cell in one stage


class Surface:
    """What the free vertices are confined to. This one is all of space."""

    def tangent(self, x: Floats, v: Floats) -> Floats:
        """The part of each vector `v` that lies along the surface at `x`."""
        return v

    def closest(self, x: Floats) -> Floats:
        """The places on the surface for points that have left it along a tangent."""
        return x


class _State(NamedTuple):
    x: Floats
    energy: float
    gradient: Floats


class _Secant(NamedTuple):
    step: Floats
    change: Floats  # of the gradient
    curvature: float  # their product


class _Block(NamedTuple):
    """The coordinates that are free at the same vertices."""

    rows: Ints
    axes: list[int] | slice
    inverter: Factors | Cycles


class Solver:
    """Minimises the sum of `terms` over the coordinates that are `free`, a mask of shape (n,) or (n, m).

    Attributes
    ----------
    terms
        They may be replaced between calls. The preconditioner follows them at the next `renew`.
    work
        How many "steps" and "matrices" it has taken.
    """

    def __init__(
        self,
        terms: Sequence[Term],
        free: Array,
        *,
        surface: Surface | None = None,
        inverter: Callable[[], Factors | Cycles] | None = None,
        progress: Progress = silent,
    ) -> None:
        self.terms, self.work = list(terms), Counter[str]()
        self._held, self._count = np.nonzero(~free), int(free.reshape(len(free), -1).any(axis=1).sum())
        self._surface, self._progress, self._softness = surface or Surface(), progress, 0.0
        is_solid = any(cells.samples.slopes.shape[2] == 3 for cells in self.cells)
        inverter = inverter or (Cycles if is_solid and self._count > LARGE_SOLID else Factors)
        alike: dict[bytes, list[int]] = {}
        for axis, column in enumerate(free.reshape(len(free), -1).T):
            alike.setdefault(column.tobytes(), []).append(axis)
        self._blocks = [
            _Block(np.flatnonzero(np.frombuffer(mask, bool)), axes if len(alike) > 1 else slice(None), inverter())
            for mask, axes in alike.items()
            if np.frombuffer(mask, bool).any()
        ]
        self._matrix = sparse.csr_array((0, 0))
        self._inverses: list[Inverse] = []
        self._known = np.empty(0)  # each element's stiffness in the matrix

    @property
    def cells(self) -> list[Distortion]:
        """The terms that have a barrier against inversion."""
        return [term for term in self.terms if isinstance(term, Distortion)]

    def least(self) -> Floats:
        """Each element's least ratio of volumes, term after term, at the positions last returned."""
        return np.concatenate([cells.least for cells in self.cells])

    def inversions(self, x: Floats) -> int:
        """How many elements are inverted at `x`."""
        return int((self._least_at(x) <= 0).sum())

    def renew(self, x: Floats) -> None:
        """Make the preconditioner for the positions `x`."""
        self._renew(self._state(x).x)

    def spread(self, moves: Floats) -> Floats:
        """(n, m) the smoothest values for the free vertices, given those of the others. It follows a `renew`."""
        u, direction, previous, total = np.zeros(moves.shape), np.zeros(moves.shape), 1.0, 0.0
        u[self._held] = moves[self._held]
        residual, enough = -(self._matrix @ u), math.inf
        for cycle in range(4 * CYCLES):  # conjugate gradients
            guess = self._solve(residual)
            total += (current := _dot(residual, guess))
            if current > 1e-9 * total:
                if cycle == CYCLES:
                    break
            # Beside a thin layer the start is so rough that only the answer's own roughness is a measure.
            elif not current > 0 or (current < enough and current < (enough := SPREAD * self._roughness(u))):
                return u
            direction = guess + current / previous * direction
            image, previous = self._matrix @ direction, current
            length = current / _dot(direction, image)
            u, residual = u + length * direction, residual - length * image
        if isinstance(self._blocks[0].inverter, Cycles) and self._count <= LARGEST_FACTORS:
            self._blocks = [block._replace(inverter=Factors()) for block in self._blocks]
            self._invert()
            return self.spread(moves)
        return u

    def untangle(self, x: Floats) -> Floats:
        """Positions near `x` with no inverted cell, or those with the fewest that were found: see `least`."""
        best, fewest, idle = x, self.inversions(x), 0.0
        softness, record = 1.0, -math.inf
        while fewest and idle < PATIENCE and softness > HARDEST and self._count:
            self._softness = softness
            x = self.descend(x, 10 * TOLERANCE, ROUND_STEPS)
            worst, count = float(self.least().min()), int((self.least() <= 0).sum())
            self._progress(f"untangling: {count:,} cells inverted")
            idle = 0 if count < 0.9 * fewest else idle + (0.5 if count < fewest or worst > 0.8 * record else 1)
            record = max(record, worst)
            if count <= fewest:
                best, fewest = x, count
            if count:  # Halve the softened determinant of the worst cell.
                goal = softness**2 / (math.hypot(worst, softness) - worst) / 4
                softness = 2 * math.sqrt(goal * (goal - worst))
        if self._softness:
            self._softness = 0.0
            self._state(best)
        return best

    def lead(self, x: Floats, moves: Floats) -> Floats | None:
        """From `x`, which has no inverted cell, make the `moves` of what is held in stages that invert none either.

        That keeps a thin part from turning over on its way. None if the stages stall.
        """
        goal = x + moves
        for _ in range(STAGES):
            self.renew(x)
            before, step, share = self.least(), self.spread(goal - x), 1.0
            while share > STALLED and (self._least_at(x + share * step) < KEPT * before).any():
                share *= 0.7
            if not STALLED < share < 1:
                return x + step if share == 1 else None
            self._progress(f"leading the handles: {share:.0%} of the rest of the way")
            x = self.descend(x + share * step, 10 * TOLERANCE, ROUND_STEPS // 2)
        return None

    def descend(
        self,
        x: Floats,
        tolerance: float = TOLERANCE,
        steps: int = MAX_STEPS,
        allows: Callable[[Floats], bool] | None = None,
    ) -> Floats:
        """The positions of least energy near `x`. The descent ends before a step that `allows` refuses."""
        now, memory = self._state(x), deque[_Secant](maxlen=MEMORY)
        energies, age, stuck = [now.energy], FEWEST, False
        rounding = 1e-14 * sum(float(cells.samples.weights.sum()) for cells in self.cells)
        while self._count and len(energies) <= steps and rounding < now.energy < np.inf:
            if not self._inverses or stuck or (age >= FEWEST and self._drift() > DRIFT):
                self._renew(now.x)
                memory.clear()
                age = 0
            direction = self._direction(now, memory)
            slope = _dot(now.gradient, direction)
            if -slope < rounding:
                break
            then, length = self._search(now, direction, slope)
            if (stuck := then is now) or (allows and not allows(then.x)):
                self._state(now.x)
                if stuck and age:
                    continue
                break
            step, change = then.x - now.x, then.gradient - now.gradient
            if (curvature := _dot(step, change)) > 0:
                memory.append(_Secant(step, change, curvature))
            now, age = then, age + (1 if length > SHORT else FEWEST)
            energies.append(now.energy)
            self.work["steps"] += 1
            if len(energies) % 20 == 0:
                self._progress(f"step {self.work['steps']}: energy {now.energy:.4g}")
            if len(energies) > WINDOW and max(energies[-WINDOW - 1] - now.energy, -slope / 4) < tolerance * now.energy:
                if age <= 2 or self._drift() <= DRIFT:
                    break
                age = FEWEST  # A stale matrix may be all that holds it back.
        return now.x

    def _state(self, x: Floats) -> _State:
        (energy, gradient), *others = (term(x, self._softness) for term in self.terms)
        for more, part in others:
            energy += more
            gradient += part
        gradient[self._held] = 0
        return _State(x, energy, self._surface.tangent(x, gradient))

    def _roughness(self, u: Floats) -> float:
        """u.A.u, by differences, which do not cancel."""
        pairs = sparse.triu(self._matrix, 1)
        return abs(sum(_dot(pairs.data, (column[pairs.row] - column[pairs.col]) ** 2) for column in u.T.copy()))

    def _least_at(self, x: Floats) -> Floats:
        self._state(x)
        return self.least()

    def _stiffness(self) -> Floats:
        return np.concatenate([cells.stiffness for cells in self.cells])

    def _drift(self) -> float:
        ratios = self._stiffness() / self._known
        return float(max(ratios.max(), 1 / ratios.min()))

    def _renew(self, x: Floats) -> None:
        first, *others = (term.matrix(x, self._softness) for term in self.terms)
        self._matrix, self._known = sum(others, first), self._stiffness()
        self._invert()

    def _invert(self) -> None:
        whole = self._matrix
        self._inverses = [
            invert(whole if len(rows) == whole.shape[0] else whole[rows][:, rows]) for rows, _, invert in self._blocks
        ]
        self.work["matrices"] += 1

    def _solve(self, b: Floats) -> Floats:
        u = np.zeros(b.shape)
        for (rows, axes, _), inverse in zip(self._blocks, self._inverses, strict=True):
            own = inverse(np.ascontiguousarray(b.take(rows, axis=0)[:, axes]))
            u[rows if isinstance(axes, slice) else (rows[:, None], axes)] = own
        return u

    def _direction(self, now: _State, memory: deque[_Secant]) -> Floats:
        """The two loops of L-BFGS, round the preconditioner as scaled by the last step."""
        v, shares = -now.gradient, []
        for step, change, curvature in reversed(memory):
            shares.append(_dot(step, v) / curvature)
            v -= shares[-1] * change
        v = self._solve(self._surface.tangent(now.x, v))
        if memory:
            v *= min(_dot(memory[-1].step, self._matrix @ memory[-1].step) / memory[-1].curvature, 2)
        for (step, change, curvature), share in zip(memory, reversed(shares), strict=True):
            v += (share - _dot(change, v) / curvature) * step
        return self._surface.tangent(now.x, v)

    def _search(self, now: _State, direction: Floats, slope: float) -> tuple[_State, float]:
        """A state of less energy along the direction, and how far along it is. Failing that, `now`."""
        length = 1.0
        while -slope * length > 1e-13 * now.energy and length > 1e-12:
            then = self._state(self._surface.closest(now.x + length * direction))
            if then.energy <= now.energy + 1e-4 * length * slope:
                return then, length
            excess = then.energy - now.energy - length * slope  # The least of a parabola, within bounds.
            length *= min(max(-slope * length / (2 * excess), 0.3), 0.5) if excess < np.inf else 0.3
        return now, 0.0


def _dot(a: Floats, b: Floats) -> float:
    return float(np.einsum("i,i", a.ravel(), b.ravel()))  # BLAS would take longer to wake its threads.
