"""Nested grids that say which few cells may contain a point.

Each bin lists the cells that meet it, likeliest first, with the parts of it that they meet. A crowded bin holds a grid
of its own, fitted to its cells: finer for a graded mesh, turned and stretched for slivers. The grids only speed a
search up. Whatever they miss, the box tree finds.
"""

import math
from typing import NamedTuple

import numpy as np

from simplexnet._base.arrays import aligned
from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.simd import WINDOW
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.charts import Charts
from simplexnet.geometry.locate import grid_kernels, list_kernels
from simplexnet.geometry.locate.grid_layout import Boxes, Level, directions, lay_out
from simplexnet.geometry.locate.grid_plan import Plan, plan
from simplexnet.geometry.locate.list_kernels import CELL_BITS, PARTS
from simplexnet.topology.complex import Complex

MAX_CELLS = 1 << CELL_BITS
MAX_DEPTH = 7
RESERVE = 1 << 23  # entries beyond the plan's, for the very long lists that slivers make
BLOCK = 1 << 13

_Pairs = tuple[Array, Ints]  # entries, after the bins that they belong in


class Grid(NamedTuple):
    """All the nested grids; `grid_kernels` gives a node's layout."""

    nodes: Floats  # (nodes, node width), the root first
    starts: Array  # (bins + 1,) int32; bin b lists entries[starts[b]:starts[b + 1]]
    entries: Ints  # in a bin with a grid of its own there is one, with ~node for its cell
    depth: int  # levels below the root
    pad: float  # a bin lists every cell that comes this near to it


class _Lists(NamedTuple):
    """The lists of one level's bins, laid end to end."""

    lengths: Array
    entries: Array

    @property
    def owners(self) -> Array:
        """The list of each entry."""
        return np.repeat(np.arange(len(self.lengths), dtype=np.int32), self.lengths)


def build_grid(K: Complex, charts: Charts, pad: float, thorough: bool) -> Grid:
    """Index the usable cells of `K`, a level at a time, until no bin is crowded or the budget is spent."""
    builder = _Builder(K, charts, pad, plan(K, thorough))
    members = np.flatnonzero(charts.usable).astype(np.int32)
    sentinel = np.full(2 * WINDOW + 1, int(members[0]) << PARTS)  # A search reads so far past an empty list.
    regions, waiting = None, _Lists(np.array([len(members)]), members)
    nodes: list[Floats] = []
    done: list[_Lists] = []
    while len(waiting.entries):
        level, lists = builder.fill(regions, waiting)
        nodes.append(level.nodes.copy())
        nodes[-1][:, -1] += sum(len(above.lengths) for above in done)
        crowded = builder.crowded(lists) if len(nodes) <= MAX_DEPTH else np.empty(0, np.int64)
        regions, (lists, waiting) = level.boxes(crowded), _hand_down(lists, crowded, sum(map(len, nodes)))
        done.append(lists)
    starts = _joined([np.zeros(1, np.int32), *(lists.lengths for lists in done)])
    entries = _joined([*(lists.entries for lists in done), sentinel])
    return Grid(np.concatenate(nodes), np.cumsum(starts, out=starts), entries, len(nodes) - 1, pad)


def _joined(parts: list[Array]) -> Array:
    return np.concatenate(parts, out=aligned((sum(map(len, parts)),), parts[0].dtype))


class _Builder:
    def __init__(self, K: Complex, charts: Charts, pad: float, aims: Plan) -> None:
        self.K, self.charts, self.pad, self.aims = K, charts, pad, aims
        self.sizes = charts.corners, charts.space
        self.budget = min(aims.budget + RESERVE, 2**31 - 2)
        # How much of each cell one of its entries stands for. Queries are taken to fall in all cells alike.
        self.shares = np.ones(len(K.cells), np.float32)

    def fill(self, regions: Boxes | None, waiting: _Lists) -> tuple[Level, _Lists]:
        """Lay a grid over each region, or the root over everything, and list the cells waiting for it."""
        counts, members = waiting
        starts = np.r_[0, counts.cumsum()]

        def design(a: int, b: int) -> tuple[Array, ...]:
            some = None if regions is None else regions.rows(slice(a, b))
            return self._design(some, _Lists(counts[a:b], members[starts[a] : starts[b]]))

        *boxes, rates, bins = map(np.concatenate, zip(*run_blocks(design, len(counts), BLOCK // 8), strict=True))
        self.budget += 0 if regions is None else len(members)
        while (lists := self._list(level := lay_out(Boxes(*boxes), rates, bins), waiting.owners, members)) is None:
            bins /= 4
        return level, lists

    def _design(self, regions: Boxes | None, waiting: _Lists) -> tuple[Array, ...]:
        """The arguments of `lay_out` for each region, chosen on a sample of its cells."""
        counts, members = waiting
        spread = np.arange(1, 257 if regions is None else 9) * 0.6180339887 % 1
        samples = members[(np.cumsum(counts) - counts)[:, None] + (counts[:, None] * spread).astype(int)]
        inherited = np.eye(self.K.ambient_dim)[None] if regions is None else regions.axes
        axes, rates, slivers = directions(self.charts, samples, inherited)
        boxes = self._enclose(regions, axes, waiting)
        if regions is None:
            bins, allowed = self.aims.root_bins * counts, np.array([self.aims.entries])
        else:
            bins, allowed = self.aims.nested_bins * counts, self.aims.entries / np.where(slivers, 4, 2)
        fine = np.arange(len(counts))  # the grids that may be too fine for their cells
        for _ in range(4):
            level = lay_out(boxes.rows(fine), rates[fine], bins[fine])
            excess = self._typical_entries(level, samples[fine]) / allowed[fine]
            if not len(fine := fine[excess > 1]):
                break
            bins[fine] /= 1.1 * excess[excess > 1] ** 1.5
        return *boxes, rates, bins

    def _enclose(self, regions: Boxes | None, axes: Floats, waiting: _Lists) -> Boxes:
        """The least box along `axes` that holds what each region has of its members."""
        centres = self.K.points[self.K.cells[waiting.entries[:1], 0]] if regions is None else regions.centres
        if regions is None:  # Its vertices are several times fewer than its corners.
            used = np.zeros(self.K.n_vertices, bool)
            used[self.K.cells if self.charts.usable.all() else self.K.cells[waiting.entries]] = True
            along = np.einsum("ad,nd->an", axes[0], self.K.points[used] - centres, order="C")
            spans = np.array([[along.min(axis=1), along.max(axis=1)]])
        else:
            spans = np.full((len(axes), 2, self.K.ambient_dim), np.inf) * [[1], [-1]]
            nodes, mesh = np.hstack([centres, axes.reshape(len(axes), -1)]), (self.K.points, self.K.cells)
            grid_kernels.widen_spans(nodes, waiting.owners, waiting.entries, *mesh, spans, *self.sizes)
        spans += [[-self.pad], [self.pad]]
        if regions is not None:
            reach = (np.abs(axes @ regions.axes.mT) @ regions.extents[..., None]).mT / 2
            spans = spans.clip(-reach, reach)
        centres = centres + (spans.mean(axis=1, keepdims=True) @ axes)[:, 0]
        # The margin outlasts the rounding of the centre, and keeps bins out of step with a regular mesh.
        return Boxes(centres, axes, (spans[:, 1] - spans[:, 0]) * 1.00137 + 4 * self.pad)

    def _rasterise(self, level: Level, owners: Array, members: Array, room: int, counts: Array) -> tuple[int, _Pairs]:
        pairs = np.empty(room + 1, np.int32), np.empty(room + 1, np.int64)
        mesh = self.K.points, self.K.cells, self.charts.rows
        total = grid_kernels.rasterise(*level, owners, members, *mesh, self.pad, *pairs, counts, *self.sizes)
        return total, (pairs[0][:total], pairs[1][:total])

    def _typical_entries(self, level: Level, samples: Array) -> Floats:
        """The mean entries of each grid's sample, less the odd large cell, which costs no more than the bins."""
        owners = np.repeat(np.arange(len(samples), dtype=np.int32), samples.shape[1])
        counts = np.empty(samples.shape, np.int32)
        self._rasterise(level, owners, samples.ravel(), 0, counts.ravel())
        return np.sort(counts)[:, : -max(samples.shape[1] // 32, 1)].mean(axis=1)

    def _list(self, level: Level, owners: Array, members: Array) -> _Lists | None:
        """The level's lists, unless they pass the budget."""
        bins, counts = level.bins, np.empty(len(members), np.int32)
        limit = self.budget if bins > len(level.nodes) else math.inf
        totals = [bins // 2]  # A bin takes half the room of an entry.

        def block(start: int, stop: int) -> _Pairs | None:
            room = 24 * (stop - start)
            while sum(totals) <= limit:
                total, pairs = self._rasterise(level, owners[start:stop], members[start:stop], room, counts[start:stop])
                if total <= room or sum(totals) + total > limit:
                    totals.append(total)
                    return pairs
                room = total
            return None

        blocks = [pairs for pairs in run_blocks(block, len(members), BLOCK) if pairs]
        if sum(totals) > limit:
            return None
        self.budget -= sum(totals)
        list_kernels.divide_shares(members, counts, self.shares, np.zeros((len(self.shares), 2), np.float32))
        lengths, starts = np.zeros(bins, np.int32), np.zeros(bins + 2, np.int32)
        for numbers, _ in blocks:
            list_kernels.count_entries(numbers, lengths)
        np.cumsum(lengths, out=starts[2:])
        entries = np.empty(starts[-1], np.int64)
        run_blocks(lambda a, b: entries[a:b:512].fill(0), len(entries), 1 << 20)  # Every core takes some page faults.
        while blocks:  # Each cursor ends where the next list starts.
            list_kernels.place_entries(*blocks.pop(), starts[1:], entries)
        run_blocks(lambda a, b: list_kernels.rank_lists(starts[a : b + 1], entries), bins, 8 * BLOCK)
        return _Lists(lengths, entries)

    def crowded(self, lists: _Lists) -> Array:
        """The bins that get a grid of their own: long lists that queries often meet, as the budget allows."""
        bins = np.flatnonzero(lists.lengths > self.aims.long_list)
        if not len(bins):
            return bins
        lengths, traffic = lists.lengths[bins], np.empty(len(bins))
        list_kernels.sum_shares(lists.entries, _firsts(lists, bins), lengths, self.shares, traffic)
        busiest = np.argsort(-traffic, kind="stable")[: (traffic > self.aims.traffic).sum()]
        cost, very_long = lengths[busiest] * self.aims.entries / 2 + 64, lengths[busiest] > 4 * self.aims.long_list
        modest = np.cumsum(cost * ~very_long) <= self.budget - RESERVE
        affordable = (very_long | modest) & (np.cumsum(cost) <= self.budget)
        return np.sort(bins[busiest[affordable]])


def _firsts(lists: _Lists, bins: Array) -> Array:
    """Where the lists of these bins start."""
    return np.cumsum(lists.lengths, dtype=np.int32)[bins] - lists.lengths[bins] if len(bins) else lists.lengths[:0]


def _hand_down(lists: _Lists, crowded: Array, first_node: int) -> tuple[_Lists, _Lists]:
    """Replace each crowded bin's list by a link to its node, in place: the lists that are left, and the cells taken."""
    lengths, entries = lists
    taken = _Lists(lengths[crowded], np.empty(lengths[crowded].sum(), np.int32))
    left = list_kernels.link(entries, _firsts(lists, crowded), taken.lengths, first_node, taken.entries)
    lengths[crowded] = 1
    return _Lists(lengths, entries[:left]), taken
