"""Tables laid out for a graph that reads a row for each point of a batch.

The batch is the last axis, so that every operator runs along it. Runtimes share the rows of a matrix among their
threads, but copy it to take it apart, and are slow to sum along a short axis.
"""

import functools
import operator
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from simplexnet._base.checks import Array, Floats
from simplexnet.nets.graph.ragged import pick_all
from simplexnet.nets.network import add_constant


class Columns(nn.Module):
    """Flat arrays, or matrices of one shape, that are read at the same places along their last axis."""

    def __init__(self, columns: Iterable[Array], dtype: torch.dtype) -> None:
        super().__init__()
        for number, column in enumerate(columns):
            add_constant(self, f"column{number}", column, dtype)

    def forward(self, places: Tensor | None) -> list[Tensor]:
        """Each array at `places`, or whole."""
        return list(self.buffers()) if places is None else pick_all(list(self.buffers()), places)


class Frames(nn.Module):
    """k origins (k, D), each with D axes (k, D, D). The graph grows with D, not with its square."""

    def __init__(self, origins: Floats, axes: Floats, dtype: torch.dtype) -> None:
        super().__init__()
        self.tables = Columns([origins.T, *axes.T], dtype)  # Each is (D, k): one coordinate of every axis.

    def forward(self, x: Tensor, frame: Tensor | None) -> Tensor:
        """(D, N) each point of `x`, (D, N), along the axes of its frame, or of the only one."""
        origin, *axes = self.tables(frame)
        return total(part * offset for part, offset in zip(axes, (x - origin).unbind(), strict=True))


def total(terms: Iterable[Tensor]) -> Tensor:
    """The sum of one term or more. Python's `sum` would spend an operator on its zero."""
    first, *others = terms
    return sum(others, first)


def dot(a: Tensor, b: Tensor) -> Tensor:
    """The sum of products along the first axis. It is no matrix product, which a GPU may round to 10 bits."""
    return total((a * b).unbind())


def at_least(values: Iterable[Tensor], floor: Tensor | int) -> Tensor:
    """Where all of `values` reach `floor`. NaN never does, whereas runtimes differ on its minimum."""
    return functools.reduce(operator.and_, (value >= floor for value in values))
