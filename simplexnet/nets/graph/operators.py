"""Tables that are read once for each point of a batch, and sums over a few terms."""

import functools
import operator
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn


class Constants(NamedTuple):
    """Turns arrays into a graph's tensors. Floats take `dtype`, and int64 becomes int32."""

    dtype: torch.dtype
    device: torch.device

    def __call__(self, array: ArrayLike) -> Tensor:
        array = np.asarray(array, order="C")
        dtype = self.dtype if array.dtype.kind == "f" else torch.int32 if array.dtype == np.int64 else None
        return torch.tensor(array, dtype=dtype, device=self.device)

    @property
    def precision(self) -> float:
        """The machine epsilon."""
        return torch.finfo(self.dtype).eps


def add_constant(module: nn.Module, name: str, array: ArrayLike, dtype: torch.dtype) -> None:
    """Give `module` a buffer that moves with it but stays out of its `state_dict`. Floats take `dtype`."""
    tensor = torch.tensor(np.asarray(array, order="C"))
    module.register_buffer(name, tensor.to(dtype) if tensor.is_floating_point() else tensor, persistent=False)


def pick(table: Tensor, columns: Tensor) -> Tensor:
    """`table[..., columns]`."""
    return table.index_select(-1, columns)


def total(terms: Iterable[Tensor]) -> Tensor:
    """The sum of one term or more. Python's `sum` would spend an operator on its zero."""
    first, *others = terms
    return sum(others, first)


def combined(a: Iterable[Tensor], b: Iterable[Tensor]) -> Tensor:
    """The sum of the products of two lists. It is no matrix product, which a GPU may round to 10 bits."""
    return total(first * second for first, second in zip(a, b, strict=True))


def product(matrix: Tensor, rows: list[Tensor]) -> Tensor:
    """(k, N) a (k, r) matrix times r rows. Only in float64 is that left to a matrix product."""
    if matrix.dtype == torch.float64:
        return matrix @ torch.stack(rows)
    return combined((column[:, None] for column in matrix.unbind(1)), rows)


def dot(a: Tensor, b: Tensor) -> Tensor:
    """The sum of products along the first axis."""
    return total((a * b).unbind())


def at_least(values: Iterable[Tensor], floor: Tensor | int) -> Tensor:
    """Where all of `values` reach `floor`. NaN never does, whereas runtimes differ on its minimum."""
    return functools.reduce(operator.and_, (value >= floor for value in values))
