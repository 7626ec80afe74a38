"""The bins that a partition starts from: a grid, and finer grids in the bins where a graded mesh is crowded."""

from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet.topology.complex import Complex

SPAN = 2.2  # the most bins that a cell's box meets along an axis, on average; slivers cross more, and get fewer
MAX_BINS = 1 << 24  # float32 counts them exactly
MAX_LEVELS = 3
# Every point pays about one step for a level. So it must divide the cells of the most crowded bins by this many.
GAIN = 6.0
FEW = 3.0  # cells in a bin, below which a finer grid would hardly make its tree shallower


class Bins(NamedTuple):
    """Nested grids.

    A point x is at `(x - lower) * rates` in the root. The whole part gives its bin, in row-major order. At each
    level the fraction is multiplied by that bin's entry of `splits`, and the new whole part counts from the bin's
    first child. A bin with the entry 1 has itself as its only child.
    """

    lower: Floats  # (D,)
    rates: Floats  # (D,)
    shape: Ints  # (D,)
    splits: list[Array]  # for each level (bins of the level before,) uint8

    @property
    def size(self) -> int:
        """The number of bins of the last level."""
        return int((self.splits[-1].astype(np.int64) ** len(self.shape)).sum() if self.splits else self.shape.prod())

    def boxes(self, bins: Ints) -> Floats:
        """(b, 2, D) where these bins of the last level are."""
        places = np.tile(np.array([[0.0], [1.0]]), (len(bins), 1, len(self.shape)))
        for splits in reversed(self.splits):
            ends = np.cumsum(splits.astype(np.int64) ** len(self.shape))
            parents = np.searchsorted(ends, bins, "right")
            sides = splits[parents, None].astype(np.int64)
            own = (bins - ends[parents])[:, None] // sides ** np.arange(len(self.shape))[::-1] % sides
            places, bins = (places + own[:, None]) / sides[:, None], parents
        return self.lower + (places + np.stack(np.unravel_index(bins, self.shape), axis=1)[:, None]) / self.rates


def plan_bins(K: Complex, usable: Array, box: Floats) -> Bins:
    """Bins round the usable cells of `K` that fill `box`, (2, D), and a little more."""
    corners, ambient = K.points[K.cells[usable].T], K.ambient_dim
    # These margins keep the walls out of step with a regular mesh.
    lower, extents = box[0] - 0.00731 * (box[1] - box[0]), 1.01937 * (box[1] - box[0])
    middles, sizes = (corners.mean(axis=0) - lower) / extents, np.ptp(corners, axis=0) / extents
    # Beyond the cache, a smaller table gains more than a shallower tree.
    budget = min(len(middles) * (3.0 if len(middles) < 100_000 else 1.0), MAX_BINS / 2)
    shape = _root_shape(sizes[:: 1 + len(sizes) // 4096], extents, K.dim, budget)
    bins = Bins(lower, shape / extents, shape, [])
    fractions, whole = np.modf(middles * shape)
    homes, sizes = np.ravel_multi_index(tuple(whole.astype(np.int64).T), shape), sizes * shape
    counts = np.bincount(homes, minlength=bins.size)
    for _ in range(MAX_LEVELS):
        splits = _splits(counts, homes, sizes, K.dim, min(budget, MAX_BINS - bins.size))
        fractions, whole = np.modf(fractions * (sides := splits[homes, None]))
        firsts = np.cumsum(splits**ambient) - splits**ambient
        homes = firsts[homes] + (whole * sides ** np.arange(ambient)[::-1]).sum(axis=1).astype(np.int64)
        finer = bins._replace(splits=[*bins.splits, splits.astype(np.uint8)])
        most, counts, sizes = counts.max(), np.bincount(homes, minlength=finer.size), sizes * sides
        if most < GAIN * max(counts.max(), FEW):
            break
        bins = finer
    return bins


def _root_shape(sizes: Floats, extents: Floats, dim: int, budget: float) -> Ints:
    """The finest grid within the limits whose bins have the shape of a typical cell's box."""
    typical, scale = np.median(sizes, axis=0) + 1e-12, 4.0
    if dim < len(extents):  # Across a surface, count a cell as a little thick.
        typical = typical + 0.1 * (typical * extents).max() / extents
    while True:
        shape = np.maximum(np.floor(scale / typical), 1)
        if shape.prod() <= budget and (1 + sizes * (shape - 1)).prod(axis=1).mean() <= SPAN ** max(dim, 3):
            return shape.astype(np.int64)
        scale /= 1.05


def _splits(counts: Ints, homes: Ints, sizes: Floats, dim: int, budget: float) -> Ints:
    """How finely to cut each bin, from the `counts` of cells at home in it and their `sizes` as shares of it."""
    ambient = sizes.shape[1]
    widths = np.bincount(homes, np.minimum(sizes, 1).mean(axis=1), len(counts)) / np.maximum(counts, 1)
    finest, aim = np.clip((SPAN - 1) / np.maximum(widths, 1e-3), 1, 255).astype(np.int64), FEW
    while True:
        splits = np.clip(np.ceil((counts / aim) ** (1 / max(dim, 1))).astype(np.int64), 1, finest)
        if (splits**ambient - 1).sum() <= budget:
            return splits
        aim *= 1.5
