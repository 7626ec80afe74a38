"""The places where a map has two values: cells that overlap or meet at a crack, and disagree."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.errors import InputError
from simplexnet._base.reports import place
from simplexnet.geometry.locate.locator import Locator
from simplexnet.geometry.locate.overlay import as_cutters, largest_gaps, neighbouring_pairs, rim, worst_of_each
from simplexnet.geometry.locate.overlay_kernels import Gaps, Pieces
from simplexnet.geometry.rounding import float_rounding
from simplexnet.topology.complex import Complex


class LinearMap(Protocol):
    """What the search reads of a `PLMap`."""

    domain: Complex
    values: Floats

    @property
    def locator(self) -> Locator: ...

    @property
    def gradients(self) -> Floats: ...


AGREEMENT = 1e-10  # values this close, as a share of their extent, are one value
WAVES = 16  # An overlap that is deeper than this many cells is quicker to search all at once.
MOST_CONFLICTS = 1_000_000  # the search stops after this many pairs: a tangle can have k² of them


class Conflicts(NamedTuple):
    """Pairs of cells that give one point two values, the worst first.

    A cell is listed with its worst partner, so there are never more rows than cells.
    """

    cells: Ints  # (c, 2)
    positions: Floats  # (c, D) where the two differ most
    gaps: Floats  # (c,) the distance between their values there
    complete: bool = True  # False if the search stopped at `MOST_CONFLICTS`

    def describe(self, shown: int = 3) -> str:
        """The number of cells in conflict and the worst pairs, as a clause for a message."""
        worst = "; ".join(
            f"cells {a} and {b} differ by {gap:.3g} at {place(position)}"
            for (a, b), position, gap in zip(self.cells[:shown], self.positions, self.gaps, strict=False)
        )
        count = f"{'' if self.complete else 'at least '}{len(np.unique(self.cells)):,}"
        return f"{count} cells overlap or meet at a crack, and disagree: {worst}"


def agreement(values: Floats) -> float:
    """The distance below which two of `values` count as one."""
    return AGREEMENT * float(np.linalg.norm(np.ptp(values, axis=0))) + float_rounding(values)


def conflicts(f: Any, tolerance: float | None = None) -> Conflicts:
    """Find where cells of a map's domain overlap or meet at a crack, and disagree.

    Parameters
    ----------
    f
        The map. Its domain may be a curve, a surface or a volume. Of an `ElementMap`, the simplices are searched.
    tolerance
        Cells this close count as meeting, unless their slopes explain the gap. By default, the map's own.

    Returns
    -------
    Conflicts
        `cells`, `positions` and `gaps`, with no rows if the map has one value everywhere.
    """
    if not hasattr(f := getattr(f, "on_split", f), "locator"):
        raise InputError(
            f"conflicts are found between the cells of a PLMap or an ElementMap, not of a {type(f).__name__}"
        )
    K, locator = f.domain, f.locator
    floor, noise = agreement(f.values), locator.rounding
    pieces = Pieces(K.points, K.cells, f.values)
    found = Conflicts(np.empty((0, 2), np.int64), np.empty((0, K.ambient_dim)), np.empty(0))
    slopes, tight, count = np.empty(0), None, 0
    for first, second, near in _meetings(f, max(locator.tolerance if tolerance is None else tolerance, noise)):
        suspect = np.flatnonzero(near.sizes > floor)
        if len(suspect) == 0:
            continue
        if tight is None:
            slopes, tight = _slopes_around(f), as_cutters(pieces, locator.charts, noise, noise)
        first, second, near = first[suspect], second[suspect], Gaps(*(array[suspect] for array in near))
        touching = largest_gaps(pieces, tight, first, second)
        # Cells that only come near each other may differ by what the slopes between them explain.
        slope = slopes[first] + slopes[second]
        at_touch, nearby = (g.sizes > floor + 2 * slope * (g.misses + noise) for g in (touching, near))
        wrong = at_touch | nearby
        positions = np.where(at_touch[:, None], touching.positions, near.positions)
        gaps = np.where(at_touch, touching.sizes, near.sizes)
        found = _merged(found, np.sort(np.column_stack([first, second])[wrong]), positions[wrong], gaps[wrong])
        count += int(wrong.sum())
        if count > MOST_CONFLICTS:
            return found._replace(complete=False)
    return found


def _meetings(f: LinearMap, reach: float) -> Iterator[tuple[Ints, Ints, Gaps]]:
    """Batches of pairs of cells, among which is each pair that meets other than in a shared face, once.

    Where cells fill their space, the number over a point changes only across the rim. So every overlap
    reaches the rim, and the search starts there and spreads to the cells that it meets.
    """
    K, locator = f.domain, f.locator
    pieces = Pieces(K.points, K.cells, f.values)
    cutters = as_cutters(pieces, locator.charts, reach, reach)
    front = np.flatnonzero(locator.usable)
    if K.dim == K.ambient_dim:
        front = front[np.unique(rim(K.points, K.cells[front])[0])]
    never = len(K.cells)
    turn, met = np.full(len(K.cells), never), np.zeros(len(K.cells), bool)  # when each cell is searched from
    done = 0
    for wave in itertools.count():
        turn[front] = done + np.arange(len(front))
        for rows, others in neighbouring_pairs(locator, front, reach):
            later = turn[others] > done + rows
            first, second = others[later], front[rows[later]]
            gaps = largest_gaps(pieces, cutters, first, second)
            met[first[gaps.sizes >= 0]] = True
            yield first, second, gaps
        done += len(front)
        front = np.flatnonzero((met if wave < WAVES else locator.usable) & (turn == never))
        if len(front) == 0:
            return


def _slopes_around(f: LinearMap) -> Floats:
    """(k,) the steepest slope among the cells that share a vertex with each cell."""
    cells, usable = f.domain.cells, f.locator.usable
    at_vertices = np.zeros(len(f.values))
    np.maximum.at(at_vertices, cells[usable], np.linalg.norm(f.gradients[usable], axis=(1, 2))[:, None])
    return at_vertices[cells].max(axis=1)


def _merged(found: Conflicts, *more: Array) -> Conflicts:
    """`found` and `more`, keeping the pairs that are the worst of one of their cells."""
    cells, positions, gaps = (np.concatenate(parts) for parts in zip(found[:3], more, strict=True))
    kept = np.unique(worst_of_each(cells.ravel(), gaps.repeat(2)) // 2)
    kept = kept[np.argsort(-gaps[kept], kind="stable")]
    return Conflicts(cells[kept], positions[kept], gaps[kept])
