"""Choose the best way to know the error of what is to be approximated."""

from collections.abc import Callable
from typing import Any

import numpy as np

from simplexnet._base.errors import InputError, ToleranceError
from simplexnet.geometry.locate.locator import Locator
from simplexnet.geometry.subdivision.refine import Bisection
from simplexnet.maps.adaptive.estimator import ErrorEstimator
from simplexnet.maps.adaptive.function import Function
from simplexnet.maps.adaptive.lipschitz import LipschitzEstimator
from simplexnet.maps.adaptive.overlay import OverlayEstimator
from simplexnet.maps.adaptive.proof import FormulaEstimator
from simplexnet.maps.adaptive.sampled import SAMPLES, SampledEstimator
from simplexnet.maps.base import Map
from simplexnet.maps.formula.parser import Formula
from simplexnet.maps.grids.grid import GridMap
from simplexnet.maps.nodal import NodalMap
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
    degree: int = 1,
    max_evaluations: int | None = None,
    thin: bool = False,
) -> ErrorEstimator:
    """The best way to know the error of `g`, on a mesh that starts as `K`.

    `thin` says that its cells are stretched. The other options are `approximate`'s.
    """
    if not isinstance(K, Complex):
        raise InputError(f"K must be a Complex, such as box(lower, upper), not a {type(K).__name__}")
    if not len(K.cells):
        raise InputError("K has no cells")
    if isinstance(g, Map) and g.n_inputs != K.ambient_dim:
        raise InputError(f"K has {K.ambient_dim} coordinates, and the map's domain has {g.n_inputs}")
    if max_evaluations is not None and max_evaluations < K.n_vertices:
        raise ToleranceError(
            f"max_evaluations={max_evaluations:,} is less than the {K.n_vertices:,} vertices of K", None
        )
    mesh = Bisection(K, max_cells)
    g = Formula(g, K.ambient_dim) if isinstance(g, str) else g
    name = "the formula" if isinstance(g, Formula) else "g"
    estimator: ErrorEstimator
    if degree > 1 and (lipschitz is not None or curvature is not None):
        raise InputError("lipschitz and curvature prove an error at degree 1 only; leave them out for a sampled one")
    if isinstance(g, PLMap) and degree == 1:
        estimator = OverlayEstimator(g, mesh)
    elif lipschitz is not None or curvature is not None:
        estimator = LipschitzEstimator(Function(g, name, max_evaluations), mesh, lipschitz, curvature)
    elif isinstance(g, Formula) and prove:
        estimator = FormulaEstimator(g, mesh, degree, max_evaluations, thin)
    else:
        estimator = sampled = SampledEstimator(Function(g, name, max_evaluations), mesh, samples, degree)
        if isinstance(g, NodalMap | GridMap) and max_evaluations is None:  # Its error peaks at its own nodes.
            x = g.lattice.points() if isinstance(g, GridMap) else g.domain.points[np.unique(g.index.nodes)]
            x = x.reshape(-1, g.n_inputs)
            inside = (cells := Locator.of(K)(x).cell) >= 0
            sampled.witnesses.add(cells[inside], x[inside], sampled.g(x[inside]))
    if isinstance(g, Formula):
        estimator.notes["formula"] = g.text
    return estimator
