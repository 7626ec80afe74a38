"""Tables laid out for a graph that reads a row for each point of a batch.

The batch is the last axis, so that every operator runs along it. Runtimes share the rows of a matrix among their
threads, but copy it to take it apart, and are slow to sum along a short axis.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from simplexnet._base.checks import Array, Floats
from simplexnet.nets.network import add_constant
from simplexnet.nets.ragged import pick, pick_all


class Columns(nn.Module):
    """Flat arrays that are read at the same rows."""

    def __init__(self, columns: Iterable[Array], dtype: torch.dtype) -> None:
        super().__init__()
        for number, column in enumerate(columns):
            add_constant(self, f"column{number}", column, dtype)

    def forward(self, rows: Tensor | None) -> list[Tensor]:
        """Each column at `rows`, or whole."""
        return [column if rows is None else pick(column, rows) for column in self.buffers()]


class Frames(nn.Module):
    """k origins (k, D), each with D axes (k, D, D). The graph grows with D, not with its square."""

    def __init__(self, origins: Floats, axes: Floats, dtype: torch.dtype) -> None:
        super().__init__()
        for number, table in enumerate([origins.T, *axes.T]):  # Each is (D, k): one coordinate of every axis.
            add_constant(self, f"table{number}", table, dtype)

    def forward(self, x: Tensor, frame: Tensor | None) -> Tensor:
        """(D, N) each point of `x`, (D, N), along the axes of its frame, or of the only one."""
        origin, *axes = self.buffers() if frame is None else pick_all(list(self.buffers()), frame)
        return total(part * offset for part, offset in zip(axes, (x - origin).unbind(), strict=True))


def total(terms: Iterable[Tensor]) -> Tensor:
    """The sum of one term or more. Python's `sum` would spend an operator on its zero."""
    first, *others = terms
    return sum(others, first)
