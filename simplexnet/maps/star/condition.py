"""Where a pair of subdivisions still misses the star condition or eps, and the vertex map once it does not."""

import contextlib
from typing import NamedTuple

import numpy as np

from simplexnet._base.arrays import grown, lengths
from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.errors import InputError, ToleranceError
from simplexnet._base.reports import place
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.locate.search_kernels import SLACK
from simplexnet.maps.adaptive.refinement import Refinement
from simplexnet.maps.simplicial import holders
from simplexnet.maps.star import star_kernels as kernels
from simplexnet.maps.star.target import Target
from simplexnet.topology.quality import diameters

_BLOCK = 1 << 13  # cells examined at a time
_RESERVE = 1 / 16  # of what the distance to L leaves of eps, kept for the interpolation error
_MOST_ROOM = 1 / 16  # of eps, or of a smaller cell of L; more would only widen the search for faces
_TORN, _TORN_APART = 1 / 256, 1 / 8  # of the thinnest star: an image this small must fit; sooner if its ends are apart
_TORN_DRAWN = 1 / 128  # ends that are apart need some halvings to be drawn together
_STALLED, _FURTHEST = 0.7, 0.75  # of an edge's image that a half may keep; of eps that a crease may be away
_LEAST_ROOM = 1 / 128  # of a hull's extent; with less, bounding the error costs more than halving the cell
_ROUNDING = 1e-10  # of L's extent: a map this close to a simplicial one is taken to be it


class Marks(NamedTuple):
    """The cells that must be subdivided."""

    domain: Ints
    target: Ints


class _Landings(NamedTuple):
    """Where g sends each vertex of K."""

    cells: Ints  # (n,) the closest cell of L: the vertex's home
    homes: Ints  # (n, m + 1) that cell's vertices
    distances: Floats  # (n,) to L
    snaps: Floats  # (n, m + 1) the distance to each of them; infinite where eps does not allow it
    favourites: Ints  # (n,) the one of greatest weight, whose star has room once K is fine enough


class StarCondition:
    """The state of the search. What a round of bisection leaves unchanged is not examined again.

    Parameters
    ----------
    drawn
        Meet the condition for g plus a piecewise-linear offset that puts each vertex's image on L. A new vertex
        starts from the mean offset of its edge, so the sum passes round a crease of L where the closest point to g
        jumps across it. It has the same interpolation error as g, and the error is still measured from g.

    Attributes
    ----------
    vertex_map
        (n,) after a `review` that marks nothing, a simplicial map within `error` of g.
    verdict
        How the star condition is known, if that is not as the estimator knows its errors.
    offsets
        (n, D) zero unless `drawn`.
    """

    def __init__(self, source: Refinement, target: Target, eps: float, drawn: bool = False) -> None:
        self.source, self.target, self.eps, self.drawn = source, target, eps, drawn
        if (width := source.estimator.values.shape[1]) != target.complex.ambient_dim:
            raise InputError(f"g gives {width} coordinates, but the target has {target.complex.ambient_dim}")
        self.vertex_map, self.error = np.empty(0, np.int64), np.inf
        self.verdict: str | None = None
        self._budget = eps - target.allowance
        self._extent = float(np.ptp(target.locator.bounds, axis=0).max())
        # What the geometric tests and the search for a point's cell can be off by.
        self._rounding = 16 * target.locator.rounding + 4 * SLACK * self._extent
        if eps < (least := 256 * self._rounding):
            raise ToleranceError(f"eps={eps:g} is too near the rounding of the target; it must be above {least:.2g}")
        self.offsets = np.zeros(source.estimator.values.shape)
        if drawn:
            self._draw(np.arange(len(source.mesh.points)))
        self._landings = self._land(np.arange(len(source.mesh.points)))
        self._rooms = np.zeros((len(source.mesh.cells), target.complex.dim + 1))
        self._stale = np.ones(len(source.mesh.cells), bool)
        self._drifted = False

    def is_simplicial_already(self) -> bool:
        """Whether g itself is a simplicial map, up to rounding. If so, it becomes `vertex_map`."""
        L, cells, found = self.target.complex, self.source.mesh.cells, self._landings
        rounding = max(_ROUNDING * self._extent, self._rounding)
        self.vertex_map = found.homes[np.arange(len(found.homes)), found.favourites]
        snap = self._snapped().max()
        if self.target.curved or snap > rounding or (holders(L, self.vertex_map[cells]) < 0).any():
            return False
        with contextlib.suppress(ToleranceError):  # A Lipschitz constant cannot show that a map is linear.
            if (self.source.measure(np.arange(len(cells)), rounding) <= rounding).all():
                self.error = snap + self.source.estimator.overall(self.source.errors)
        self.source.errors[:] = np.inf
        self.verdict = "up to rounding" if self.error <= self.eps else None
        return self.error <= self.eps

    def review(self) -> Marks:
        """Choose the vertex map, and mark the cells that stand in its way."""
        cells, found = self.source.mesh.cells, self._landings
        stale = np.flatnonzero(self._stale)
        run_blocks(lambda start, stop: self._find_rooms(stale[start:stop]), len(stale), _BLOCK)
        self._stale[:] = False
        vertices = np.arange(len(found.homes))
        chosen, rooms = np.empty_like(vertices), np.empty(len(cells))
        kernels.choose_vertices(cells, found.homes, self._rooms, found.snaps.copy(), found.favourites, chosen, rooms)
        self.vertex_map = found.homes[vertices, chosen]
        marks = Marks(np.flatnonzero(rooms == 0), found.cells[np.isinf(found.snaps[vertices, chosen])])
        if any(map(len, marks)):
            return marks
        if self._drifted:
            self._relocate(np.ones(len(vertices), bool))
            self._drifted = False
            return self.review()
        return self._measure(rooms)

    def torn(self, rows: Ints) -> int | None:
        """One of these cells that no halving will fit in a star, since the projection of g jumps there.

        Its image is far smaller than the stars around it, and still not inside one.
        """
        cells, found, L = self.source.mesh.cells[rows], self._landings, self.target.complex
        thinnest = np.full(L.n_vertices, np.inf)
        charts = self.target.locator.charts
        heights = np.where(charts.usable, charts.heights, np.inf)
        np.minimum.at(thinnest, L.cells.ravel(), np.repeat(heights, L.dim + 1))
        tiny = thinnest[self.vertex_map[cells]].min(axis=1)
        tiny *= np.where(self._shared(cells).any(axis=1), _TORN, _TORN_DRAWN if self.drawn else _TORN_APART)
        fitting = (found.homes[cells[:, :1]] == self.vertex_map[cells, None]) & (self._rooms[rows, None] > 0)
        suspect = (diameters(self.source.estimator.values, cells) < tiny) & ~fitting.any(axis=2).all(axis=1)
        rows, tiny = rows[suspect], tiny[suspect]
        return next(iter(rows[self.source.measure(rows, tiny) <= tiny]), None)

    def bisect(self, marks: Marks) -> None:
        """Halve the marked cells of both complexes."""
        known = len(self._landings.homes)
        cut = self.source.bisect(marks.domain)
        count = len(self.source.mesh.cells)
        self._rooms, self._stale = grown(self._rooms, count), grown(self._stale, count)
        self._stale[cut.cells] = True
        moved = np.ones(len(self.source.mesh.points), bool)
        moved[:known] = False
        self.offsets, waiting, ends = grown(self.offsets, len(moved)), moved.copy(), self.source.mesh.ends
        while self.drawn and len(new := np.flatnonzero(waiting)):
            new = new[~waiting[ends[new]].any(axis=1)]
            self.offsets[new], waiting[new] = self.offsets[ends[new]].mean(axis=1), False
            self._draw(new)
            self._round_creases(new, ends[new])
        if len(marks.target):
            moved[:known] = self.target.bisect(marks.target)[self._landings.homes].any(axis=1)
            # A new vertex on a curved space also moves its cells towards stars that did not change.
            self._drifted = self.target.curved is not None
        self._landings = _Landings(*(grown(field, len(moved)) for field in self._landings))
        self._relocate(moved)

    def _relocate(self, moved: Array) -> None:
        vertices = np.flatnonzero(moved)
        for field, part in zip(self._landings, self._land(vertices), strict=True):
            field[vertices] = part
        self._stale |= moved[self.source.mesh.cells[:, 0]]  # A cell's candidates are its first corner's home.

    def _draw(self, vertices: Ints) -> None:
        L, y = self.target.complex, self.source.estimator.values[vertices]
        cells, weights, _ = self.target.locator.closest(y + self.offsets[vertices])
        self.offsets[vertices] = np.einsum("ni,nid->nd", weights, L.points[L.cells[cells]] - y[:, None])

    def _round_creases(self, vertices: Ints, ends: Ints) -> None:
        """Where drawing has not shortened an edge's image, put its middle on the way round the crease."""
        values = self.source.estimator.values
        y, tips = values[vertices] + self.offsets[vertices], values[ends] + self.offsets[ends]
        stalled = lengths(tips - y[:, None]).max(axis=1) > _STALLED * lengths(tips[:, 0] - tips[:, 1])
        if stalled.any():
            vertices = vertices[stalled]
            offsets = self.target.creases(tips[stalled], _FURTHEST * self._budget) - values[vertices]
            near = lengths(offsets) < _FURTHEST * self._budget
            self.offsets[vertices[near]] = offsets[near]

    def is_off_target(self, cell: int) -> bool:
        """Whether no corner of a cell lands on L."""
        return bool(self._landings.distances[self.source.mesh.cells[cell]].min() > self.target.locator.tolerance)

    def _land(self, vertices: Ints) -> _Landings:
        L, y, offsets = self.target.complex, self.source.estimator.values[vertices], self.offsets[vertices]
        cells, weights, heights = self.target.locator.closest(y + offsets)
        distances = heights + lengths(offsets)
        if distances.max(initial=0) >= self._budget - 64 * self._rounding:
            worst = distances.argmax()
            raise ToleranceError(
                f"at {place(self.source.mesh.points[vertices[worst]])} g gives {place(y[worst])}, which is "
                f"{distances[worst]:.3g} from the target. That distance alone uses up eps={self.eps:g}: raise "
                "eps, or give a target closer to the image of g (target_homeomorphism for a curved one)"
            )
        homes = L.cells[cells]
        snaps = lengths(L.points[homes] - y[:, None])
        snaps[snaps > (self._budget - _RESERVE * (self._budget - distances))[:, None]] = np.inf
        return _Landings(cells, homes, heights, snaps, weights.argmax(axis=1))

    def _shared(self, cells: Ints) -> Array:
        """(c, m + 1) which of each cell's candidates are in the homes of all its corners."""
        homes = self._landings.homes
        shared = np.empty((len(cells), homes.shape[1]), bool)
        kernels.share_homes(cells, homes, shared)
        return shared

    def _find_rooms(self, rows: Ints) -> None:
        cells, found, values = self.source.mesh.cells[rows], self._landings, self.source.estimator.values
        self._rooms[rows] = 0
        hopeful = (shared := self._shared(cells)).any(axis=1)
        rows, cells, shared = rows[hopeful], cells[hopeful], shared[hopeful]
        y, candidates = values[cells] + self.offsets[cells], found.homes[cells[:, 0]]
        scale = np.minimum(diameters(self.target.complex.points, candidates), self.eps)
        most = _MOST_ROOM * scale + 2 * self._rounding
        least = np.minimum(_LEAST_ROOM * _widths(y) + self._rounding, most / 2)
        hulls = kernels.Hulls(y, found.distances[cells], least, candidates, shared * most[:, None])
        self.target.lower_rooms(hulls, found.cells[cells])
        self._rooms[rows] = np.maximum(hulls.rooms - self._rounding, 0)

    def _measure(self, rooms: Floats) -> Marks:
        """Mark the cells whose interpolation error passes their room, or what snapping leaves of eps."""
        source, curved = self.source, self.target.curved
        snaps = self._snapped() + self._rounding
        goals = np.minimum(rooms, self._budget - snaps - self._rounding)
        rows = np.flatnonzero(~(source.errors <= goals))
        failed = rows[~(source.measure(rows, goals[rows]) <= goals[rows])]
        marks = Marks(failed, self.target.sagging())
        self.error = float((snaps + source.errors).max() + (curved.errors.max() if curved else 0))
        return marks

    def _snapped(self) -> Floats:
        """(k,) the furthest that the vertex map moves a corner of each cell from its value."""
        moves = lengths(self.target.complex.points[self.vertex_map] - self.source.estimator.values)
        return moves[self.source.mesh.cells].max(axis=1)


def _widths(hulls: Floats) -> Floats:
    """(c,) the diameters of (c, corners, D) hulls."""
    count, corners, space = hulls.shape
    return diameters(hulls.reshape(-1, space), np.arange(count * corners).reshape(count, corners))
