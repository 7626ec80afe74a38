"""The way through a `Partition`: a grid lookup, then a fixed number of decisions at planes."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from simplexnet.geometry.partition.bins import Bins
from simplexnet.geometry.partition.partition import Partition
from simplexnet.nets.graph.operators import Constants, combined, pick

# With up to this many slots each has its own copy of its plane, which saves a step one read. More leave the cache.
FEW_SLOTS = 300_000


class Binning:
    """Sends points within the grids to their bins. A point that is NaN gets any."""

    def __init__(self, bins: Bins, constants: Constants) -> None:
        self.lower, self.rates = constants(bins.lower).unbind(), constants(bins.rates).unbind()
        self.shape, self.counts = bins.shape.tolist(), [*map(len, bins.splits), bins.size]
        self.levels = []
        for splits in (constants(level) for level in bins.splits):
            children = math.prod([splits.int()] * (len(self.shape) - 1), start=splits.int())
            self.levels.append((splits.to(constants.dtype), children.cumsum(0, dtype=torch.int32) - children))

    def __call__(self, x: list[Tensor]) -> Tensor:
        places = [(c - lower) * rate for c, lower, rate in zip(x, self.lower, self.rates, strict=True)]
        wholes = [place.floor() for place in places]
        number = _row_major(wholes, self.shape).clamp(0, self.counts[0] - 1)
        for (splits, firsts), count in zip(self.levels, self.counts[1:], strict=True):
            side = pick(splits, number)
            places = [(place - whole) * side for place, whole in zip(places, wholes, strict=True)]
            wholes = [place.floor() for place in places]
            number = (pick(firsts, number) + _row_major(wholes, [side] * len(x))).clamp(0, count - 1)
        return number


def _row_major(wholes: list[Tensor], shape: list[Any]) -> Tensor:
    number = wholes[0]
    for whole, side in zip(wholes[1:], shape[1:], strict=True):
        number = number * side + whole
    return number.int()


class Steps:
    """Sends each point to one of `count` cells, or to the number `count` if none answers for it.

    A file holds the slots' codes alone, and the tables here follow from them. They start with a slot for each cell,
    which leads to itself, and to which the leaves lead: a point that is done then waits where the cache has it.
    """

    def __init__(self, partition: Partition, count: int, constants: Constants) -> None:
        box, origin, bins, codes, planes, self.depth = partition
        self.box = [constants(side).unbind() for side in box]
        self.origin = [constants(coordinate) if coordinate else None for coordinate in origin]
        self.binning, self.first_bin = Binning(bins, constants), count + 1
        slots = constants(codes)
        inner, cells = (slots >= 0).int(), (-2 - slots) + (slots == -1).int() * (count + 1)
        children = 2 * inner.cumsum(0, dtype=torch.int32) + (self.first_bin + bins.size - 2)
        waiting = torch.arange(count + 1, dtype=torch.int32, device=constants.device)
        self.following = torch.cat([waiting, cells + inner * (children - cells)])
        plane_of = torch.cat([0 * waiting, inner * (slots + 1)])
        never = np.r_[np.zeros(len(origin) - 1), torch.finfo(constants.dtype).max]
        self.planes = [constants(column) for column in np.vstack([never, planes]).T]
        self.plane_of = plane_of if len(codes) > FEW_SLOTS else None
        if self.plane_of is None:
            self.planes = [pick(column, plane_of) for column in self.planes]

    def __call__(self, x: list[Tensor]) -> tuple[list[Tensor], Tensor]:
        """The coordinates, clamped so that no sum overflows, and the cell. A point that is NaN gets any."""
        x = [coordinate.clamp(low, high) for coordinate, low, high in zip(x, *self.box, strict=True)]
        moved = [c.detach() if o is None else c.detach() - o for c, o in zip(x, self.origin, strict=True)]
        *others, last = moved
        slot = self.binning(moved) + self.first_bin
        for _ in range(self.depth):
            plane = slot if self.plane_of is None else pick(self.plane_of, slot)
            *slopes, level = (pick(column, plane) for column in self.planes)
            level = level + combined(slopes, others) if others else level
            slot = pick(self.following, slot) + (last > level).int()
        return x, pick(self.following, slot)
