"""Plain bisection and stretching, side by side. Whichever has fewer cells goes on, and the first to finish wins.

Stretching nearly always does. Bisection is sure to end, is exact on kinks that lie along its cuts, and is the one to
say why a function cannot be approximated.
"""

import contextlib
import math
from collections.abc import Callable, Iterator

from simplexnet._base.errors import ToleranceError
from simplexnet._base.reports import Progress
from simplexnet.maps.adaptive.estimator import ErrorEstimator
from simplexnet.maps.adaptive.refinement import Refinement
from simplexnet.maps.adaptive.stretch import Stretching
from simplexnet.topology.complex import Complex

_HEAD_START = 1.25  # Bisection runs alone until it has this many times the cells of the start.

Estimate = Callable[[Complex], ErrorEstimator]
Turns = Iterator[tuple[int, Refinement | None]]  # after each round: the cells, and the refinement if it is finished


def race(plain: Refinement, estimate: Estimate, eps: float, progress: Progress) -> Refinement:
    """A refinement that meets `eps`: `plain`, or one of a stretched mesh, whose estimator `estimate` makes."""
    halving, stretching = _turns(plain, eps, progress), _stretched_turns(plain, estimate, eps, progress)
    rival = _HEAD_START * len(plain.errors)
    try:
        for count, winner in halving:
            while not winner and rival < count:
                rival, winner = next(stretching, (math.inf, None))
            if winner:
                break
    except ToleranceError:
        winner = next((finished for _, finished in stretching if finished), None) if plain.outgrown else None
        if not winner:
            raise
    return winner or plain


def _turns(refinement: Refinement, eps: float, progress: Progress) -> Turns:
    for line in refinement.rounds(eps):
        progress(line)
        yield len(refinement.errors), refinement if refinement.errors.max() <= eps else None


def _stretched_turns(plain: Refinement, estimate: Estimate, eps: float, progress: Progress) -> Turns:
    """Stretch the mesh, and then refine it where the estimator finds fault. It ends with no winner if that fails."""
    mesh, history = Stretching(plain.estimator), []
    for level in mesh.rounds(plain.estimator.aim * eps):
        count = len(mesh.cells.errors)
        history += [[count, level]] * (level > eps)
        progress(f"{count:,} stretched cells, error about {level:.3g}")
        yield count, None
    if len(mesh.cells.errors) <= plain.mesh.max_cells:
        refinement = Refinement(estimate(mesh.complex()), plain.outside, stretched=True)
        refinement.history += history
        with contextlib.suppress(ToleranceError):
            yield from _turns(refinement, eps, progress)
