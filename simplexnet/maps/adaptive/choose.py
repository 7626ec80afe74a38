"""Choose the best way to know the error of what is to be approximated."""

from collections.abc import Callable
from typing import Any

from simplexnet._base.errors import InputError
from simplexnet.geometry.subdivision.refine import Bisection
from simplexnet.maps.adaptive.estimator import ErrorEstimator
from simplexnet.maps.adaptive.function import Function
from simplexnet.maps.adaptive.lipschitz import LipschitzEstimator
from simplexnet.maps.adaptive.overlay import OverlayEstimator
from simplexnet.maps.adaptive.proof import FormulaEstimator
from simplexnet.maps.adaptive.sampled import SAMPLES, SampledEstimator
from simplexnet.maps.formula.parser import Formula
from simplexnet.maps.plmap import PLMap
from simplexnet.topology.complex import Complex

MAX_CELLS = 20_000_000


def choose_estimator(
    g: str | Callable[[Any], Any],
    K: Complex,
    *,
    lipschitz: float | None = None,
    curvature: float | None = None,
    prove: bool = True,
    samples: int = SAMPLES,
    max_cells: int = MAX_CELLS,
) -> ErrorEstimator:
    """The best way to know the error of `g`, on a mesh that starts as `K`. The options are `approximate`'s."""
    if not isinstance(K, Complex):
        raise InputError(f"K must be a Complex, such as box(lower, upper), not a {type(K).__name__}")
    if not len(K.cells):
        raise InputError("K has no cells")
    mesh = Bisection(K, max_cells)
    g = Formula(g, K.ambient_dim) if isinstance(g, str) else g
    name = "the formula" if isinstance(g, Formula) else "g"
    estimator: ErrorEstimator
    if isinstance(g, PLMap):
        estimator = OverlayEstimator(g, mesh)
    elif lipschitz is not None or curvature is not None:
        estimator = LipschitzEstimator(Function(g, name), mesh, lipschitz, curvature)
    elif isinstance(g, Formula) and prove:
        estimator = FormulaEstimator(g, mesh)
    else:
        estimator = SampledEstimator(Function(g, name), mesh, samples)
    if isinstance(g, Formula):
        estimator.notes["formula"] = g.text
    return estimator
