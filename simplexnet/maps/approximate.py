"""Any continuous map as a piecewise-polynomial one, to a given error."""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from simplexnet._base.checks import one_of, positive, whole
from simplexnet._base.errors import InputError
from simplexnet._base.reports import Progress
from simplexnet.geometry.meshing.shapes import box
from simplexnet.maps.adaptive.choose import choose_estimator
from simplexnet.maps.adaptive.race import race
from simplexnet.maps.adaptive.refinement import Refinement
from simplexnet.maps.adaptive.sampled import SAMPLES
from simplexnet.maps.adaptive.stretch import can_stretch
from simplexnet.maps.base import OUTSIDE
from simplexnet.maps.elements import ElementMap
from simplexnet.maps.fitting.compress import compress
from simplexnet.maps.grids.grid import GridMap
from simplexnet.maps.nodal import NodalMap
from simplexnet.maps.plmap import PLMap
from simplexnet.maps.star.approximation import simplicial_approximation
from simplexnet.topology.complex import Complex

_TARGET_OPTIONS = ("method", "domain_homeomorphism", "target_homeomorphism")
_QUIET = 5.0  # seconds between lines of progress that nobody asked for


def approximate(
    g: str | Callable[[Any], Any],
    K: Complex | None,
    eps: float,
    *,
    degree: int = 1,
    stretch: bool = True,
    target: Complex | None = None,
    lipschitz: float | None = None,
    curvature: float | None = None,
    prove: bool = True,
    samples: int = SAMPLES,
    max_cells: int | None = None,
    max_evaluations: int | None = None,
    outside: str = "raise",
    progress: Progress | None = None,
    **target_options: Any,
) -> NodalMap:
    """Refine `K` where `g` needs it, and return a map on it that is within `eps` of `g`.

    Parameters
    ----------
    g
        A formula such as `"x, y, 0.1*sin(6*x)"`, a function from (n, D) to (n, m) arrays, a torch module or
        a map. It is called in batches, and only on points of `K`.
    K
        The domain, of any dimension. None asks for a cage round the domain of a map on a mesh, or the box of a grid.
    eps
        The greatest error, as a Euclidean distance in output units.
    degree
        Of the polynomial on each simplex: 1, 2 or 3. A smooth map needs far fewer cells at a higher degree.
    stretch
        At degree 1, let cells grow long where `g` is straight. False only halves them, which is quicker and keeps
        their shapes, but takes more cells.
    target
        A complex that `g` maps into. The result is then a `SimplicialMap` to a subdivision of it.
    lipschitz
        A bound on `|g(a) - g(b)| / |a - b|` within each cell of `K`. It makes the error proven.
    curvature
        A bound on the length of the second derivative of `g` along any line. It makes the error proven, from
        far fewer samples.
    prove
        False settles for a sampled error of a formula.
    samples
        For a sampled error, the points spread over the domain, besides those that each cell gets. With 0,
        `g` is called as little as can be, and cells are not stretched.
    max_cells
        The budget of cells: by default 20 million, or a cage's own.
    max_evaluations
        The most points to call `g` on. They are spent as sparingly as with `samples=0`.
    outside
        What the map gives outside its domain; see `PLMap`.
    progress
        Called with a line of text after each round. By default a run shows its progress on standard error
        once it has lasted a few seconds.
    **target_options
        With a target: `method`, `domain_homeomorphism` and `target_homeomorphism`; see
        `simplicial_approximation`.

    Returns
    -------
    PLMap, or at a higher degree ElementMap
        Its `error` holds the bound and how that is known: "proven", "exact" or "sampled".

    Raises
    ------
    InputError
        If `g` is undefined somewhere, returns the wrong shape or contradicts a given constant.
    ToleranceError
        If `g` jumps by more than `eps`, or a budget runs out. Its `best` is the map so far.
    """
    eps = positive(eps, "eps")
    one_of(outside, OUTSIDE, "outside")
    if whole(degree, "degree", 1) > 3:
        raise InputError(f"degree must be 1, 2 or 3, not {degree}")
    if max_evaluations is not None:
        max_evaluations = whole(max_evaluations, "max_evaluations", 1)
    if target is not None and (degree > 1 or max_evaluations is not None):
        raise InputError("with a target the result is a simplicial map, which takes no degree or max_evaluations")
    progress = _after_a_while() if progress is None else progress
    if not callable(progress):
        raise InputError(f"progress must be a function that takes a line of text, not {progress!r}")
    if wrong := sorted(set(target_options) - set(() if target is None else _TARGET_OPTIONS)):
        raise InputError(f"approximate has no option {wrong[0]}" + " without a target" * (wrong[0] in _TARGET_OPTIONS))
    budget = {} if max_cells is None else {"max_cells": max_cells}
    if K is None and isinstance(g, GridMap):
        K = box(*np.transpose([axis[[0, -1]] for axis in g.axes]))
        K = K.with_points(g.lattice.placed(K.points))
    if K is None:
        if target is not None or not isinstance(g, PLMap | ElementMap):
            raise InputError("K is needed, unless g is a map on a mesh or a grid and there is no target")
        if max_evaluations is not None:
            raise InputError("a cage is fitted to all of a map's values, so it takes no max_evaluations")
        return compress(g, eps, degree=degree, outside=outside, progress=progress, **budget)
    options: dict[str, Any] = {"lipschitz": lipschitz, "curvature": curvature, "prove": prove, "samples": samples}
    options |= budget
    if target is not None:
        return simplicial_approximation(
            g, K, eps, target, outside=outside, progress=progress, **options, **target_options
        )
    options |= {"degree": degree, "max_evaluations": max_evaluations}
    refinement = Refinement(choose_estimator(g, K, **options), outside)
    if stretch and degree == 1 and samples and max_evaluations is None and can_stretch(K):
        return race(refinement, lambda mesh: choose_estimator(g, mesh, thin=True, **options), eps, progress).result()
    refinement.run(eps, progress)
    return refinement.result()


def _after_a_while() -> Progress:
    """Print to standard error, but no more often than every few seconds."""
    last = time.monotonic()

    def show(text: str) -> None:
        nonlocal last
        if time.monotonic() - last >= _QUIET:
            print(f"approximate: {text}", file=sys.stderr)
            last = time.monotonic()

    return show
