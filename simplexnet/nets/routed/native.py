"""The Numba search and interpolation as differentiable torch functions, for eager mode on the CPU."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from simplexnet._base.arrays import read_only
from simplexnet._base.checks import Floats
from simplexnet._base.threads import THREADS, run_blocks
from simplexnet.geometry.locate.index import Index, Location, scan_slopes
from simplexnet.maps.nodal import NodalMap
from simplexnet.maps.nodal_kernels import spread


def as_float64(tensor: Tensor) -> Floats:
    """A tensor's values in the array type that the kernels are compiled for."""
    return read_only(tensor.detach().numpy(), np.float64)


class Locate(torch.autograd.Function):
    """Points (N, D) -> their cells, those cells' nodes, their weights and the gradients of those, as constants."""

    @staticmethod
    def forward(x: Tensor, index: Index, reach: float) -> tuple[Tensor, ...]:
        cell, weights = np.empty(len(x), np.int64), np.empty((len(x), index.nodes.shape[1]))
        slopes = np.empty((*weights.shape, x.shape[1]))

        def keep(start: int, stop: int, _: Floats, found: Location, gradients: Floats) -> None:
            cell[start:stop], weights[start:stop], slopes[start:stop] = found.cell, found.weights, gradients

        scan_slopes(index, x.detach().numpy(), reach, keep)
        weights[cell < 0] = 0
        floats = (torch.from_numpy(array).to(x.dtype) for array in (weights, slopes))
        return torch.from_numpy(cell), torch.from_numpy(index.nodes[cell]), *floats

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.mark_non_differentiable(*output)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, None, None]:
        return None, None, None

    @staticmethod
    def vmap(info: Any, in_dims: Any, x: Tensor, index: Index, reach: float) -> Any:
        batches = x.movedim(in_dims[0], 0)
        results = Locate.apply(batches.flatten(0, 1), index, reach)
        return tuple(result.unflatten(0, batches.shape[:2]) for result in results), (0, 0, 0, 0)


class Interpolate(torch.autograd.Function):
    """Vertex values (n, m) -> their values at located points (N, m)."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, f: NodalMap, found: Location) -> Tensor:
        ctx.place = f, found
        return torch.from_numpy(f.at(found, as_float64(values))).to(values.dtype)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return Spread.apply(gradient, *ctx.place), None, None


class Spread(torch.autograd.Function):
    """The transpose of `Interpolate`."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, f: NodalMap, found: Location) -> Tensor:
        ctx.place = f, found
        array = as_float64(rows)

        def block(start: int, stop: int) -> Floats:
            totals = np.zeros((len(f.values), array.shape[1]))
            spread(f.index.nodes, found.cell[start:stop], found.weights[start:stop], array[start:stop], totals)
            return totals

        first, *others = run_blocks(block, len(array), max(-(-len(array) // THREADS), len(f.values), 1 << 14))
        return torch.from_numpy(sum(others, first)).to(rows.dtype)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        inside = torch.from_numpy(ctx.place[1].cell >= 0)[:, None]
        return torch.where(inside, Interpolate.apply(gradient, *ctx.place), 0), None, None
