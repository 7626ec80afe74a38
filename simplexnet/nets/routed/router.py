"""The Locator's search as a graph of tensor operators with no loop, which every format and device can run.

It reads the Locator's own grids and tree. Each stage works only on the points that the stages before it
left unresolved. Points are columns, (D, N); see `columns`.
"""

import functools
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from simplexnet.geometry.locate.locator import Locator
from simplexnet.geometry.locate.search_kernels import SLACK
from simplexnet.nets import float32
from simplexnet.nets.graph.columns import Columns, Frames, at_least, dot, total
from simplexnet.nets.graph.projection import Projection, distance_bounds
from simplexnet.nets.graph.ragged import expand, indices, known_within, lowest, pick, put, winners
from simplexnet.nets.network import add_constant
from simplexnet.nets.routed.binning import Binning
from simplexnet.nets.routed.descent import Descent

# How many candidates each stage tests, up to two dimensions and beyond. The rest of a list goes all at once.
STAGES = (1, 1, 1, 2, 3), (1, 1, 1, 1, 2, 2, 3, 4, 6, 10)
FEW = 1 << 17  # points, for which a GPU tests whole lists sooner than it starts the stages

Place = list[Tensor]  # each point's cell, then its d weights after the first


class _Limits(NamedTuple):
    """The thresholds of one precision. They are tensors, since ONNX would round Python floats to float32."""

    least_weight: Tensor
    rounding: Tensor  # squared, as are the next two
    pad: Tensor
    reach: Tensor


class _Test(NamedTuple):
    """Points against one cell each."""

    cell: Tensor
    weights: list[Tensor]  # d + 1 of (N,)
    off_plane: Tensor | None  # squared; None for cells that fill their space

    @property
    def place(self) -> Place:
        return [self.cell, *self.weights[1:]]

    def beside(self, limits: _Limits) -> Tensor:
        """Whether a point does not project into its cell, as one that is not finite never does."""
        return ~at_least(self.weights, limits.least_weight)

    def misses(self, limits: _Limits) -> Tensor:
        beside = self.beside(limits)
        return beside if self.off_plane is None else beside | ~(self.off_plane <= limits.rounding)


class Router(nn.Module):
    """Sends points (D, N) to their `Place`, and lists those out of reach, which get some finite one."""

    heights: Tensor
    points: Tensor
    surroundings: Tensor
    steps: Tensor
    limits: Tensor

    def __init__(self, locator: Locator, reach: float, dtype: torch.dtype) -> None:
        super().__init__()
        K, ambient = locator.complex, locator.complex.ambient_dim
        self.dim, self.embedded = K.dim, K.dim < ambient
        self.stages, self.wide = STAGES[K.dim > 2], reach > locator.tolerance
        self.first_cell = int(locator.usable.argmax())
        charts = np.nan_to_num(locator.charts.rows, posinf=0, neginf=0) * locator.usable[:, None]
        corners, axes, couplings, heights = np.split(charts, [ambient, ambient * (ambient + 1), -1], axis=1)
        self.binning = Binning(locator.grid, ambient, sum(self.stages), dtype)
        self.frames = Frames(corners, axes.reshape(-1, ambient, ambient), dtype)
        self.couplings = Columns(couplings.T, dtype)
        self.cells = Columns(K.cells.T.astype(np.int32), dtype)
        self.descent = Descent(locator, self.wide, dtype)
        self.projection = Projection(self.dim, dtype)
        pad, coarse = min(locator.grid.pad, locator.tolerance), float32.rounding(locator)
        lower, upper = locator.bounds
        extent = (upper - lower + 2 * (reach + coarse)) * np.sqrt(ambient)
        constants: dict[str, ArrayLike] = {
            "heights": heights[:, 0],
            "points": K.points.T,
            "surroundings": np.array([(lower + upper) / 2, 1 / extent])[..., None],
            "steps": np.arange(max(self.stages), dtype=np.int32)[:, None],
            "limits": [
                (-SLACK, locator.rounding**2, pad**2, reach**2),
                (-float32.SLACK, coarse**2, pad**2, max(reach, coarse) ** 2),
            ],
        }
        for name, array in constants.items():
            add_constant(self, name, array, dtype)

    def forward(self, x: Tensor) -> tuple[Place, Tensor]:
        limits = _Limits(*self.limits[0 if x.dtype == torch.float64 else 1].split(1))
        bins = self.binning(x.detach())
        return self._search(x, bins, pick(self.binning.starts, bins).long(), self.stages, limits)

    def _test(self, x: Tensor, cell: Tensor) -> _Test:
        """What `chart_kernels.weigh` computes."""
        along, couplings = self.frames(x, cell).unbind(), self.couplings(cell)
        weights, normals = list(along[: self.dim]), along[self.dim :]
        for j in reversed(range(self.dim)):
            for i in range(j):
                weights[i] = weights[i] - couplings[j * (j - 1) // 2 + i] * weights[j]
        weights.insert(0, 1 - total(weights) if weights else torch.ones_like(along[0]))
        return _Test(cell, weights, total(normal * normal for normal in normals) if normals else None)

    def _gap(self, test: _Test) -> Tensor:
        """What `chart_kernels.squared_gap` computes."""
        beyond = functools.reduce(torch.minimum, test.weights).clamp(max=0) * pick(self.heights, test.cell)
        return beyond * beyond if test.off_plane is None else beyond * beyond + test.off_plane

    def _candidates(self, slots: Tensor) -> Tensor:
        """Reading past the end of a short list gives some other cell to test, which does no harm."""
        return pick(self.binning.entries, slots).clamp(min=self.first_cell).long()

    def _search(
        self, x: Tensor, bins: Tensor, slots: Tensor, stages: tuple[int, ...], limits: _Limits
    ) -> tuple[Place, Tensor]:
        """`forward`, by the first slot from `slots` on whose cell contains each point."""
        if not stages or known_within(bins, FEW):
            return self._settle(x, bins, slots, limits)
        if (width := stages[0]) == 1:
            test = self._test(x, self._candidates(slots))
            place, misses = test.place, test.misses(limits)
        else:
            steps = self.steps[:width]
            test = self._test(torch.cat([x] * width, dim=1), self._candidates((slots + steps).flatten()))
            step = (test.misses(limits).reshape(width, -1).int() * width + steps).amin(dim=0)
            misses, chosen = step >= width, step.clamp(max=width - 1).long()[None]
            place = [part.reshape(width, -1).gather(0, chosen).flatten() for part in test.place]
        left = indices(misses)
        x, bins, slots = (pick(each, left) for each in (x, bins, slots))
        later, lost = self._search(x, bins, slots + width, stages[1:], limits)
        return _updated(place, left, later), pick(left, lost)

    def _settle(self, x: Tensor, bins: Tensor, slots: Tensor, limits: _Limits) -> tuple[Place, Tensor]:
        """`_search` through the rest of each list at once, and then through the tree."""
        place = [torch.full_like(bins, -1), *[torch.zeros_like(x[0])] * self.dim]
        place = _updated(place, *self._scan(x, bins, slots, limits))
        # Far and non-finite points stay out of the tree, whose operators must meet no NaN.
        centre, scale = self.surroundings.unbind()
        offsets = (x.detach() - centre) * scale
        missed = indices((place[0] < 0) & (dot(offsets, offsets) < 1))
        if not known_within(missed):
            owner, closest = self._closest(pick(x, missed), limits)
            place = _updated(place, pick(missed, owner), closest)
        cell, *weights = place
        return [cell.clamp(min=self.first_cell), *weights], indices(cell < 0)

    def _scan(self, x: Tensor, bins: Tensor, slots: Tensor, limits: _Limits) -> tuple[Tensor, Place]:
        """The points that the rest of their lists answers for, and where; on a surface, `search_kernels._settle`."""
        starts = self.binning.starts
        start = pick(starts, bins).long() if self.embedded else slots
        owner, rank = expand((pick(starts, bins + 1) - start).clamp(min=0))
        test = self._test(pick(x, owner), self._candidates(pick(start, owner) + rank))
        contains = (~test.misses(limits)).to(x.dtype)
        # A cell that contains the point scores -1. Off a surface, the others score their lower bounds.
        score = self._gap(test).detach() * (1 - contains) - contains if self.embedded else 1 - 2 * contains
        hopeful = indices(score <= limits.pad)
        best = pick(hopeful, winners(pick(score, hopeful), pick(owner, hopeful), torch.zeros_like(x[0]) + limits.pad))
        best = pick(best, indices(~pick(test.beside(limits), best)))
        return pick(owner, best), [pick(part, best) for part in test.place]

    def _closest(self, x: Tensor, limits: _Limits) -> tuple[Tensor, Place]:
        """The points that have a cell in reach, and their closest places."""
        fixed = x.detach()
        reach = torch.zeros_like(fixed[0]) + limits.reach
        owner, cell = self.descent(fixed, reach)
        test = self._test(pick(fixed, owner), cell)
        # The margins cover the rounding of the lower bounds.
        if self.wide:
            least, most = distance_bounds(self._corners(fixed, owner, cell), test.weights)
            kept = indices(least <= (1 + 2**-8) * lowest(most, owner, reach) + 4096 * limits.rounding)
        else:
            kept = indices(self._gap(test) <= 1.0625 * limits.reach + 32 * limits.rounding)
        owner, cell = pick(owner, kept), pick(cell, kept)
        weights, gap = self.projection(torch.stack(self._corners(x, owner, cell), dim=1))
        best = winners(gap, owner, reach)
        return pick(owner, best), [pick(part, best) for part in (cell, *weights.unbind()[1:])]

    def _corners(self, x: Tensor, owner: Tensor, cell: Tensor) -> list[Tensor]:
        """d + 1 of (D, P): the corners of each cell, measured from its owner."""
        point = pick(x, owner)
        return [pick(self.points, corner.long()) - point for corner in self.cells(cell)]


def _updated(place: Place, rows: Tensor, new: Place) -> Place:
    return [put(part, rows, better) for part, better in zip(place, new, strict=True)]
