"""Any continuous map as a piecewise-linear one, to a given error."""

import sys
import time
from collections.abc import Callable
from typing import Any

from simplexnet._base.checks import one_of, positive
from simplexnet._base.errors import InputError
from simplexnet._base.reports import Progress
from simplexnet.maps.adaptive.choose import choose_estimator
from simplexnet.maps.adaptive.refinement import Refinement
from simplexnet.maps.adaptive.sampled import SAMPLES
from simplexnet.maps.base import OUTSIDE
from simplexnet.maps.fitting.compress import compress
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
    target: Complex | None = None,
    lipschitz: float | None = None,
    curvature: float | None = None,
    prove: bool = True,
    samples: int = SAMPLES,
    max_cells: int | None = None,
    outside: str = "raise",
    progress: Progress | None = None,
    **target_options: Any,
) -> PLMap:
    """Refine `K` where `g` needs it, and return the piecewise-linear map that is within `eps` of `g`.

    Parameters
    ----------
    g
        A formula such as `"x, y, 0.1*sin(6*x)"`, a function from (n, D) to (n, m) arrays, a torch module or
        a `PLMap`. It is called in batches, and only on points of `K`.
    K
        The domain, of any dimension. For a `PLMap`, None asks for a cage around its own domain.
    eps
        The greatest error, as a Euclidean distance in output units.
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
        For a sampled error, the points spread over the domain, besides those that each cell gets.
    max_cells
        The budget of cells: by default 20 million, or a cage's own.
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
    PLMap
        Its `error` holds the bound and how that is known: "proven", "exact" or "sampled".

    Raises
    ------
    InputError
        If `g` is undefined somewhere, returns the wrong shape or contradicts a given constant.
    ToleranceError
        If `g` jumps by more than `eps`, or the budget runs out. Its `best` is the map so far.
    """
    eps = positive(eps, "eps")
    one_of(outside, OUTSIDE, "outside")
    progress = _after_a_while() if progress is None else progress
    if not callable(progress):
        raise InputError(f"progress must be a function that takes a line of text, not {progress!r}")
    if wrong := sorted(set(target_options) - set(() if target is None else _TARGET_OPTIONS)):
        raise InputError(f"approximate has no option {wrong[0]}" + " without a target" * (wrong[0] in _TARGET_OPTIONS))
    budget = {} if max_cells is None else {"max_cells": max_cells}
    if K is None:
        if target is not None or not isinstance(g, PLMap):
            raise InputError("K is needed, unless g is a PLMap and there is no target")
        return compress(g, eps, outside=outside, progress=progress, **budget)
    options: dict[str, Any] = {"lipschitz": lipschitz, "curvature": curvature, "prove": prove, "samples": samples}
    options |= budget
    if target is not None:
        return simplicial_approximation(
            g, K, eps, target, outside=outside, progress=progress, **options, **target_options
        )
    refinement = Refinement(choose_estimator(g, K, **options), outside)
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
