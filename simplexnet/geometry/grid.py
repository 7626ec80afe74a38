"""Nested grids that say which few cells may contain a point.

Each bin lists the cells that meet it, likeliest first. A crowded bin holds a grid of its own, fitted to
its cells: finer for a graded mesh, turned and stretched for slivers. The grids only speed a search up.
Whatever they miss, the box tree finds.
"""

import math
from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Array, Floats
from simplexnet._base.threads import run_blocks
from simplexnet.geometry import grid_kernels as kernels
from simplexnet.geometry.charts import Charts
from simplexnet.topology.complex import Complex

MAX_CELLS = 1 << kernels.CELL_BITS
MAX_DEPTH = 7
BLOCK = 1 << 13


class Grid(NamedTuple):
    """All the nested grids; `grid_kernels` gives a node's layout."""

    nodes: Floats  # (nodes, node width), the root first
    starts: Array  # (bins + 1,) int32; bin b lists entries[starts[b]:starts[b + 1]]
    entries: Array  # int32 cells; a bin with a grid of its own lists only ~node
    depth: int  # levels below the root
    pad: float  # a bin lists every cell that comes this near to it


class _Boxes(NamedTuple):
    """The oriented boxes that the grids of one level fill."""

    centres: Floats  # (n, D)
    axes: Floats  # (n, D, D) orthonormal rows
    extents: Floats  # (n, D)


class _Level(NamedTuple):
    """The grids of one level, with bins counted from 0."""

    nodes: Floats
    widths: Floats  # (n, D) of one bin


def build_grid(K: Complex, charts: Charts, pad: float) -> Grid:
    """Index the usable cells of `K`, a level at a time, until no bin is crowded or the budget is spent."""
    builder = _Builder(K, charts, pad)
    members = np.flatnonzero(charts.usable).astype(np.int32)
    sentinel = members[:1]  # An empty bin reads the entry after it, which is harmless if there is one.
    counts = np.array([len(members)])
    regions = _Boxes(K.points[K.cells[members[:1], 0]], np.eye(K.ambient_dim)[None], np.empty((0, 0)))
    budget = min(max(48 * 2 ** max(K.dim - 3, 0) * len(members), 1 << 20), 2**31 - 2)
    all_nodes, all_lengths, all_entries = [], [], []
    while True:
        root = not all_nodes
        level, lengths, entries = builder.fill(regions, counts, members, budget, root)
        budget -= len(lengths) + len(entries)
        crowded = builder.crowded(level, lengths, counts, budget if len(all_nodes) < MAX_DEPTH else 0)
        all_nodes.append(level.nodes.copy())
        all_nodes[-1][:, -1] += sum(map(len, all_lengths))
        if len(crowded):
            regions, counts = _bin_boxes(level, crowded), lengths[crowded]
            members, entries = _hand_down(lengths, entries, crowded, sum(map(len, all_nodes)))
            budget += len(members)
        all_lengths.append(lengths)
        all_entries.append(entries)
        if not len(crowded):
            starts = np.concatenate([np.zeros(1, np.int32), *all_lengths])
            np.cumsum(starts, out=starts)
            entries = np.concatenate([*all_entries, sentinel])
            return Grid(np.concatenate(all_nodes), starts, entries, len(all_nodes) - 1, pad)


class _Builder:
    def __init__(self, K: Complex, charts: Charts, pad: float) -> None:
        self.K, self.charts, self.pad = K, charts, pad
        self.sizes = charts.corners, charts.space
        # Below this, the cells round one vertex fill a list, and no finer grid can part them.
        self.long_list = 2 * math.factorial(K.dim + 1) + 4

    def fill(
        self, regions: _Boxes, counts: Array, members: Array, budget: int, root: bool
    ) -> tuple[_Level, Array, Array]:
        """Lay a grid over each region and list its `counts` members: the level, list lengths and entries."""
        owners = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        spread = np.arange(1, 257 if root else 9) * 0.6180339887 % 1
        samples = members[(np.cumsum(counts) - counts)[:, None] + (counts[:, None] * spread).astype(int)]
        axes, rates = self._directions(samples, regions.axes)
        boxes = self._enclose(regions, axes, owners, members, root)
        bins_each, entries_each = self._density(root)
        bins = bins_each * counts.astype(float)
        for _ in range(4):
            level = _lay_out(boxes, rates, bins)
            excess = self._typical_entries(level, samples) / entries_each
            if excess.max() <= 1:
                break
            bins /= np.where(excess > 1, 1.1 * excess**1.5, 1)
        while (listed := self._list(_lay_out(boxes, rates, bins), owners, members, budget)) is None:
            bins /= 4
        return listed

    def _density(self, root: bool) -> tuple[float, float]:
        """The bins to aim at for each cell, and the most entries that a typical cell may take."""
        dim, embedded = self.K.dim, self.K.dim < self.K.ambient_dim
        entries = 24.0 * 2 ** max(dim - 3, 0)
        if not root:
            return 2.0, entries / 2 if dim > 2 else 4.0
        if embedded:
            return 12.0, entries
        return (4.0 if dim <= 2 and len(self.K.cells) < 1 << 17 else 1.5), entries

    def _directions(self, samples: Array, inherited: Floats) -> tuple[Floats, Floats]:
        """Each grid's axes, and the relative rate at which a line along each crosses cells."""
        gradients = self.charts.gradients(samples)  # (n, samples, d + 1, D)
        gradients /= np.abs(gradients).max(axis=(2, 3), keepdims=True, initial=1e-300)
        stacked = gradients.reshape(len(samples), -1, self.K.ambient_dim)
        strengths, directions = np.linalg.eigh(stacked.mT @ stacked)
        slivers = strengths[:, -1] > 16 * strengths[:, -max(self.K.dim, 1)]
        axes = np.where(slivers[:, None, None], directions.mT, inherited)
        rates = np.abs(stacked @ axes.mT).sum(axis=1) / 2
        if self.K.dim < self.K.ambient_dim:
            gentlest = np.linalg.norm(gradients, axis=3).min(axis=2)
            leaving = np.linalg.norm(self.charts.normals(samples) @ axes.mT[:, None], axis=2)
            rates += (gentlest[..., None] * leaving).sum(axis=1)
        return axes, rates + 1e-30

    def _enclose(self, regions: _Boxes, axes: Floats, owners: Array, members: Array, root: bool) -> _Boxes:
        """The least box along `axes` that holds what each region has of its members."""
        spans = np.full((len(axes), 2, self.K.ambient_dim), np.inf) * [[1], [-1]]
        nodes = np.hstack([regions.centres, axes.reshape(len(axes), -1)])
        kernels.widen_spans(nodes, owners, members, self.K.points, self.K.cells, spans, *self.sizes)
        spans += [[-self.pad], [self.pad]]
        if not root:
            reach = (np.abs(axes @ regions.axes.mT) @ regions.extents[..., None]).mT / 2
            spans = spans.clip(-reach, reach)
        extents = spans[:, 1] - spans[:, 0]
        centres = regions.centres + (spans.mean(axis=1, keepdims=True) @ axes)[:, 0]
        # The margin outlasts the rounding of the centre, and keeps bins out of step with a regular mesh.
        return _Boxes(centres, axes, extents * 1.00137 + 4 * self.pad)

    def _rasterise(self, level: _Level, owners: Array, members: Array, room: int) -> tuple[int, Array, Array]:
        pairs, counts = np.empty((room + 1, 2), np.int32), np.empty(len(members), np.int32)
        mesh = self.K.points, self.K.cells, self.charts.rows
        total = kernels.rasterise(*level, owners, members, *mesh, self.pad, pairs, counts, *self.sizes)
        return total, pairs[:total], counts

    def _typical_entries(self, level: _Level, samples: Array) -> Floats:
        """The mean entries of each grid's sample, less the odd large cell, which costs no more than the bins."""
        owners = np.repeat(np.arange(len(samples), dtype=np.int32), samples.shape[1])
        counts = self._rasterise(level, owners, samples.ravel(), 0)[2].reshape(samples.shape)
        return np.sort(counts)[:, : -max(samples.shape[1] // 32, 2)].mean(axis=1)

    def _list(self, level: _Level, owners: Array, members: Array, budget: int) -> tuple[_Level, Array, Array] | None:
        """The level with its list lengths and entries, unless those pass the budget."""
        bins = int(_shapes(level).prod(axis=1).sum())
        totals = [bins]
        limit = max(budget, bins + len(members)) if bins == len(level.nodes) else budget

        def block(start: int, stop: int) -> Array | None:
            total, room = 32 * (stop - start), 0
            while total > room:
                if sum(totals) + (total if room else 0) > limit:
                    return None
                room = total
                total, pairs, _ = self._rasterise(level, owners[start:stop], members[start:stop], room)
            totals.append(total)
            return pairs

        blocks = run_blocks(block, len(members), BLOCK)
        if sum(totals) > limit or any(pairs is None for pairs in blocks):
            return None
        lengths = np.zeros(bins, np.int32)
        for pairs in blocks:
            kernels.count_pairs(pairs, lengths)
        starts = np.zeros(bins + 2, np.int32)
        np.cumsum(lengths, out=starts[2:])
        entries = np.empty(starts[-1], np.int32)
        while blocks:
            kernels.place_pairs(blocks.pop(), starts[1:], entries)  # Each cursor ends where the next list starts.
        run_blocks(lambda a, b: kernels.rank_lists(starts[a : b + 1], entries), bins, 8 * BLOCK)
        return level, lengths, entries

    def crowded(self, level: _Level, lengths: Array, counts: Array, budget: int) -> Array:
        """The bins that get a grid of their own: the longest lists that the budget allows."""
        bins = np.flatnonzero(lengths > self.long_list)
        inherited = counts[np.searchsorted(level.nodes[:, -1], bins, "right") - 1]
        bins = bins[(lengths[bins] < 0.9 * inherited) | (lengths[bins] > 8 * self.long_list)]
        bins = bins[np.argsort(-lengths[bins], kind="stable")]
        cost = np.cumsum(lengths[bins] * self._density(root=False)[1] + 2 * level.nodes.shape[1])
        return np.sort(bins[cost <= budget])


def _lay_out(boxes: _Boxes, rates: Floats, bins: Floats) -> _Level:
    """Cut each box into about `bins` bins, in proportion to the cells crossed along each axis."""
    crossed = np.log(rates * boxes.extents)
    # Axes that would get less than one bin get one, and the others share the rest.
    longest_first = np.cumsum(-np.sort(-crossed), axis=1)
    scale = ((np.log(np.maximum(bins, 1))[:, None] - longest_first) / np.arange(1, rates.shape[1] + 1)).min(axis=1)
    shapes = np.exp(crossed + scale[:, None]).round().clip(1)
    widths = boxes.extents / shapes
    sizes = np.cumprod(shapes[:, ::-1], axis=1)[:, ::-1]
    origins = boxes.centres - (boxes.extents[:, None] @ boxes.axes)[:, 0] / 2
    axes = (boxes.axes / widths[..., None]).reshape(len(bins), -1)
    firsts = np.cumsum(sizes[:, :1], axis=0) - sizes[:, :1]
    return _Level(np.hstack([origins, axes, shapes - 1, sizes / shapes, firsts]), widths)


def node_parts(nodes: Floats, ambient: int) -> list[Floats]:
    """The origins (n, D), axes (n, D, D), last bins (n, D), strides (n, D) and first bins (n,) of nodes."""
    rows = nodes[:, :-1].reshape(len(nodes), ambient + 3, ambient)
    return [rows[:, 0], rows[:, 1:-2], rows[:, -2], rows[:, -1], nodes[:, -1]]


def _shapes(level: _Level) -> Floats:
    return node_parts(level.nodes, level.widths.shape[1])[2] + 1


def _bin_boxes(level: _Level, bins: Array) -> _Boxes:
    owners = np.searchsorted(level.nodes[:, -1], bins, "right") - 1
    widths = level.widths[owners]
    origins, axes, last, strides, firsts = node_parts(level.nodes[owners], widths.shape[1])
    axes = axes * widths[..., None]
    middles = ((bins - firsts)[:, None] // strides % (last + 1) + 0.5) * widths
    return _Boxes(origins + (middles[:, None] @ axes)[:, 0], axes, widths)


def _hand_down(lengths: Array, entries: Array, crowded: Array, first_node: int) -> tuple[Array, Array]:
    """Replace each crowded bin's list by a link to its node: the cells taken out, and the entries left."""
    counts = lengths[crowded]
    starts = np.cumsum(lengths, dtype=np.int32)[crowded] - counts
    slots = np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
    members = entries[slots]
    kept = np.ones(len(entries), dtype=bool)
    kept[slots], kept[starts] = False, True
    entries[starts] = ~(first_node + np.arange(len(crowded)))
    lengths[crowded] = 1
    return members, entries[kept]
