"""The Numba search and interpolation as differentiable torch functions, for eager mode on the CPU."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from simplexnet._base.arrays import read_only
from simplexnet._base.checks import Floats
from simplexnet._base.threads import THREADS, run_blocks
from simplexnet.geometry.locate.index import Location
from simplexnet.maps.nodal_kernels import spread
from simplexnet.maps.plmap import PLMap


def as_float64(tensor: Tensor) -> Floats:
    """A tensor's values in the array type that the kernels are compiled for."""
    return read_only(tensor.detach().numpy(), np.float64)


class Locate(torch.autograd.Function):
    """Points (N, D) -> their cells, their weights and the gradients of those, as constants."""

    @staticmethod
    def forward(x: Tensor, f: PLMap, reach: float) -> tuple[Tensor, Tensor, Tensor]:
        found, gradients = f.locator._differentiate(as_float64(x), reach)
        found.weights[found.cell < 0] = 0
        weights, slopes = torch.from_numpy(found.weights), torch.from_numpy(gradients)
        return torch.from_numpy(found.cell), weights.to(x.dtype), slopes.to(x.dtype)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.mark_non_differentiable(*output)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, None, None]:
        return None, None, None

    @staticmethod
    def vmap(info: Any, in_dims: Any, x: Tensor, f: PLMap, reach: float) -> Any:
        batches = x.movedim(in_dims[0], 0)
        results = Locate.apply(batches.flatten(0, 1), f, reach)
        return tuple(result.unflatten(0, batches.shape[:2]) for result in results), (0, 0, 0)


class Interpolate(torch.autograd.Function):
    """Vertex values (n, m) -> their values at located points (N, m)."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, f: PLMap, found: Location) -> Tensor:
        ctx.place = f, found
        return torch.from_numpy(f.at(found, as_float64(values))).to(values.dtype)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return Spread.apply(gradient, *ctx.place), None, None


class Spread(torch.autograd.Function):
    """The transpose of `Interpolate`."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, f: PLMap, found: Location) -> Tensor:
        ctx.place = f, found
        array = as_float64(rows)

        def block(start: int, stop: int) -> Floats:
            totals = np.zeros((len(f.values), array.shape[1]))
            spread(f.domain.cells, found.cell[start:stop], found.weights[start:stop], array[start:stop], totals)
            return totals

        first, *others = run_blocks(block, len(array), max(-(-len(array) // THREADS), len(f.values), 1 << 14))
        return torch.from_numpy(sum(others, first)).to(rows.dtype)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        inside = torch.from_numpy(ctx.place[1].cell >= 0)[:, None]
        return torch.where(inside, Interpolate.apply(gradient, *ctx.place), 0), None, None
