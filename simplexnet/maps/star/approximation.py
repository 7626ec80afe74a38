"""The simplicial approximation theorem, carried out.

A vertex map φ meets the *star condition* if g sends the star of each vertex v into the open star of φ(v). It
is then simplicial, and homotopic to g. Subdividing L brings φ close to g; subdividing K makes φ exist.
"""

import contextlib
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from simplexnet._base.arrays import lengths
from simplexnet._base.checks import Ints, one_of, positive
from simplexnet._base.errors import InputError, LimitError, ToleranceError
from simplexnet._base.reports import Progress, place, silent
from simplexnet.geometry.subdivision.subdivide import subdivide
from simplexnet.maps.adaptive.choose import MAX_CELLS, choose_estimator
from simplexnet.maps.adaptive.function import Function
from simplexnet.maps.adaptive.jumps import find_jump, resolution
from simplexnet.maps.adaptive.refinement import Refinement
from simplexnet.maps.base import ErrorBound
from simplexnet.maps.formula.parser import Formula
from simplexnet.maps.simplicial import SimplicialMap
from simplexnet.maps.star.condition import StarCondition
from simplexnet.maps.star.target import Homeomorphism, Target
from simplexnet.topology.complex import Complex
from simplexnet.topology.orientation import is_orientable, orient
from simplexnet.topology.quality import diameters, mesh_size
from simplexnet.topology.subcomplexes import maximal_simplices, part

METHODS = ("local", "barycentric")

_SUSPECTS = 8  # cells searched for a jump
_FORECAST_FROM = 20_000  # marked cells, from which on their typical image foretells the final size

Start = Callable[[Complex], Refinement]


class _Tear(ToleranceError):
    """The closest point of the target jumps, by more than any star holds, where g is off the target."""


def simplicial_approximation(
    g: str | Callable[[Any], Any],
    K: Complex,
    eps: float,
    target: Complex,
    *,
    method: str = "local",
    domain_homeomorphism: Homeomorphism | None = None,
    target_homeomorphism: Homeomorphism | None = None,
    outside: str = "raise",
    max_cells: int = MAX_CELLS,
    progress: Progress | None = None,
    **options: Any,
) -> SimplicialMap:
    """The simplicial map between subdivisions of `K` and `target` that is within `eps` of `g`.

    This is what `approximate(g, K, eps, target=L)` calls. The star condition holds for `g` projected on the
    codomain, and the error is measured from `g` itself. Where that projection jumps across a crease, `g` is first
    drawn onto the codomain, by at most `notes["drawn_by"]`.

    Parameters
    ----------
    g, K, eps, outside, progress, **options
        As for `approximate`.
    target
        A pure complex with points, on or near which `g` has its values.
    method
        "local" halves only the cells that need it. "barycentric" is the paper's procedure, which subdivides
        all of `target` `notes["t2"]` times and all of `K` `notes["t1"]` times.
    domain_homeomorphism
        A formula or function from the points of `K` onto a curved space, on which `g` is defined. The result
        approximates the composite of the two.
    target_homeomorphism
        A formula or function from the points of `target` onto a curved space, in which `g` has its values.
        The codomain's vertices are placed on that space, and its cells' distance from it counts in the error.
    max_cells
        The budget of cells for each of the two complexes.

    Returns
    -------
    SimplicialMap
        Its `error.kind` and `notes["star_condition"]` say whether the two are proven or sampled.

    Raises
    ------
    ToleranceError
        If `g` is `eps` or more from the target, `g` jumps or crosses a gap in it, or the budget runs out.
    """
    eps = positive(eps, "eps")
    procedure = _local if one_of(method, METHODS, "method") == "local" else _barycentric
    K, L = _oriented(K, "K"), _pure(_oriented(target, "target"))
    if domain_homeomorphism is not None:
        if options.get("lipschitz") is not None or options.get("curvature") is not None:
            raise InputError("lipschitz and curvature say nothing of a domain_homeomorphism; compose it into g")
        g = _composite(g, domain_homeomorphism, K)

    def start(K: Complex) -> Refinement:
        return Refinement(choose_estimator(g, K, max_cells=max_cells, **options), outside)

    def aim(L: Complex) -> Target:
        return Target(L, target_homeomorphism, eps, max_cells)

    condition, notes = procedure(start, aim, K, L, eps, progress or silent)
    source, curved = condition.source, condition.target.curved
    sampled = source.estimator.kind == "sampled"
    notes |= {"method": method, "star_condition": condition.verdict or ("sampled" if sampled else "proven")}
    kind = "sampled" if sampled or (curved and curved.estimator.kind == "sampled") else "proven"
    return SimplicialMap(
        source.mesh.complex(),
        condition.target.codomain(),
        condition.vertex_map,
        outside,
        error=ErrorBound(condition.error, kind),
        notes=source.estimator.notes | notes,
    )


def _local(
    start: Start, aim: Callable[[Complex], Target], K: Complex, L: Complex, eps: float, progress: Progress
) -> tuple[StarCondition, dict[str, Any]]:
    """Meet the star condition for g's closest points or, if those jump, for g as it is drawn onto L."""

    def solved(drawn: bool) -> StarCondition:
        target = aim(L)
        while len(sagging := target.sagging()) and not target.mesh.full:
            target.bisect(sagging)
        condition = StarCondition(start(K), target, eps, drawn)
        if drawn or not condition.is_simplicial_already():
            _halve(condition, progress)
        return condition

    with contextlib.suppress(_Tear):
        return solved(False), {}
    condition = solved(True)
    return condition, {"drawn_by": float(lengths(condition.offsets).max())}


def _halve(condition: StarCondition, progress: Progress) -> None:
    """Halve the cells of K whose images fit in no star, and those of L with no vertex near enough."""
    for turn in itertools.count(1):
        if not any(map(len, marks := condition.review())):
            break
        progress(f"{_sizes(condition)}; {len(marks.domain):,} and {len(marks.target):,} to be halved")
        _check_budget(condition, marks.domain)
        if turn % (2 * condition.source.mesh.original.dim + 2) == 0:
            _check_continuity(condition, marks.domain)
        condition.bisect(marks)


def _barycentric(
    start: Start, aim: Callable[[Complex], Target], K: Complex, L: Complex, eps: float, progress: Progress
) -> tuple[StarCondition, dict[str, Any]]:
    """Subdivide all of L until its cells are smaller than eps, then all of K until the star condition holds."""
    times = {"t1": 0, "t2": 0}
    target = aim(L)

    def finer(M: Complex, count: str) -> Complex:
        try:
            M = subdivide(M, "barycentric", max_cells=target.mesh.max_cells)
        except LimitError as error:
            reached = ", ".join(f"{name} = {value}" for name, value in times.items())
            raise ToleranceError(
                f'{reached} is not enough for eps={eps:g}. As for a larger {count}, {error}, or use method="local"'
            ) from None
        times[count] += 1
        return M

    while mesh_size(target.complex) > eps or len(target.sagging()):
        target = aim(L := finer(L, "t2"))
    while not (condition := StarCondition(start(K), target, eps)).is_simplicial_already():
        if not any(map(len, marks := condition.review())):
            break
        progress(f"t1 = {times['t1']}, t2 = {times['t2']}: {_sizes(condition)}")
        _check_continuity(condition, marks.domain)
        if len(marks.target):  # The distance from g to L leaves less than eps for the cells.
            target = aim(L := finer(L, "t2"))
        else:
            K = finer(K, "t1")
    return condition, times


def _sizes(condition: StarCondition) -> str:
    return f"{len(condition.source.mesh.cells):,} cells into {len(condition.target.mesh.cells):,}"


def _check_budget(condition: StarCondition, marked: Ints) -> None:
    """Raise if a complex has used its budget, or K is sure to."""
    source, eps, limit = condition.source, condition.eps, condition.source.mesh.max_cells
    needed = 0.0
    if len(marked) >= _FORECAST_FROM:  # In the end a cell's image is well under eps across.
        images = diameters(source.estimator.values, source.mesh.cells[marked[:: len(marked) // 1000]])
        needed = len(marked) * (np.median(images) / eps) ** source.mesh.original.dim
    if needed > limit or source.mesh.full or condition.target.mesh.full:
        _check_continuity(condition, marked)
        forecast = f", likely over {needed:.0e}" if needed > limit else ""
        raise ToleranceError(
            f"a simplicial map to eps={eps:g} needs more than {limit:,} cells{forecast} (stopped at "
            f"{_sizes(condition)}); raise eps or max_cells, or leave out the target, which takes far fewer"
        )


def _check_continuity(condition: StarCondition, marked: Ints) -> None:
    """Raise if a marked cell holds a jump of g or of its projection, which no subdivision mends."""
    estimator, mesh = condition.source.estimator, condition.source.mesh
    if (torn := condition.torn(marked)) is not None:
        vertex = mesh.cells[torn, 0]
        raise (_Tear if condition.is_off_target(torn) else ToleranceError)(
            f"no star condition can hold at {place(mesh.points[vertex])}: the closest point of the target to g "
            f"jumps there, near {place(estimator.values[vertex])}. The image of g crosses a gap, a crack, a flat cell "
            "or an overlap in the target, or passes too far inside a corner"
        )
    marked = marked[mesh.cells[marked, 0] != mesh.cells[marked, -1]]  # A lone vertex has no edge to search.
    images, extent = diameters(estimator.values, mesh.cells[marked]), float(np.ptp(mesh.points, axis=0).max())
    steepest = np.argsort(-images / diameters(mesh.points, mesh.cells[marked]))[:_SUSPECTS]
    for cell, image in zip(mesh.cells[marked[steepest]], images[steepest], strict=True):
        corners = mesh.points[cell]
        first, others = corners[0], corners[1:]
        noticed = max(image / 4, condition.eps / 256)
        if jump := find_jump(estimator.g, np.tile(first, (len(others), 1)), others, noticed, extent):
            raise ToleranceError(
                f"g jumps by {jump.size:.3g} at {place(jump.point)}; only a continuous map has a simplicial "
                "approximation"
            )
        if (np.ptp(corners, axis=0) <= resolution(first, extent)).all():
            raise ToleranceError(f"the star condition fails at {place(first)}, on a cell too small to halve")


def _composite(g: Any, homeomorphism: Homeomorphism, K: Complex) -> Callable[[Any], Any]:
    """g after the homeomorphism: a formula if both are."""
    inner = Formula(homeomorphism, K.ambient_dim) if isinstance(homeomorphism, str) else homeomorphism
    curve = Function(inner, "domain_homeomorphism")
    outer = Formula(g, curve(K.points[K.cells[0]]).shape[1]) if isinstance(g, str) else g
    if isinstance(inner, Formula) and isinstance(outer, Formula):
        return outer.after(inner)
    function = Function(outer)
    return lambda x: function(curve(x))


def _pure(L: Complex) -> Complex:
    """The target as its cells alone, which must be all of it."""
    if L.dim == 0:
        raise InputError("the target has only vertices; it needs cells of dimension 1 or more")
    if loose := [block[0].tolist() for block in maximal_simplices(L)[1:] if len(block)]:
        raise InputError(f"the target must be pure, but its simplex {loose[0]} is in no cell of dimension {L.dim}")
    return part(L, [L.cells], np.arange(len(L.cells)))


def _oriented(K: Complex, name: str) -> Complex:
    """The complex with its cells turned to agree, so that a subdivision has the same `orient` as it has."""
    if not isinstance(K, Complex):
        raise InputError(f"{name} must be a Complex, not a {type(K).__name__}")
    if K.is_abstract or not len(K.cells):
        raise InputError(f"{name} must have points and cells, but it is {K}")
    return orient(K) if K.dim and is_orientable(K) else K
