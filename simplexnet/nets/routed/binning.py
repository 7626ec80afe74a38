"""The Locator's nested grids, in tensor operators."""

import numpy as np
import torch
from torch import Tensor, nn

from simplexnet._base.checks import Floats
from simplexnet.geometry.locate.grid import Grid
from simplexnet.geometry.locate.grid_layout import node_parts
from simplexnet.nets.graph.columns import Columns, Frames
from simplexnet.nets.graph.ragged import indices, known_within, pick, put
from simplexnet.nets.network import add_constant


class Binning(nn.Module):
    """Sends points (D, N) to the bins (N,) that list their candidates. A far or NaN point gets some bin.

    Attributes
    ----------
    starts, entries
        As in `Grid`. The entries are padded, so that `overrun` of them can be read past the end of any list.
    """

    starts: Tensor
    entries: Tensor

    def __init__(self, grid: Grid, ambient: int, overrun: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.depth = grid.depth
        self.root, self.nested = (_Grids(nodes, ambient, dtype) for nodes in (grid.nodes[:1], grid.nodes))
        add_constant(self, "starts", grid.starts, dtype)
        add_constant(self, "entries", np.pad(grid.entries, (0, overrun)), dtype)

    def forward(self, x: Tensor) -> Tensor:
        return self._descend(x, self.root(x, None), self.depth)

    def _descend(self, x: Tensor, bins: Tensor, depth: int) -> Tensor:
        if depth == 0 or known_within(bins):
            return bins
        entry = pick(self.entries, pick(self.starts, bins).long())
        deeper = indices(entry < 0)
        x = pick(x, deeper)
        return put(bins, deeper, self._descend(x, self.nested(x, (-1 - pick(entry, deeper)).long()), depth - 1))


class _Grids(nn.Module):
    """What `search_kernels._bin` computes."""

    def __init__(self, nodes: Floats, ambient: int, dtype: torch.dtype) -> None:
        super().__init__()
        origins, axes, last, strides, firsts = node_parts(nodes, ambient)
        self.frames = Frames(origins, axes, dtype)
        self.shapes = Columns(np.vstack([firsts, last.T, strides.T]).astype(np.int32), dtype)

    def forward(self, x: Tensor, node: Tensor | None) -> Tensor:
        bins, *shape = self.shapes(node)
        # Clipping the integers, not the floats, also covers whatever integer a runtime makes of NaN.
        places = self.frames(x, node).int().clamp(min=0).unbind()
        for place, last, stride in zip(places, shape, shape[len(places) :], strict=False):
            bins = bins + torch.minimum(place, last) * stride
        return bins.long()
