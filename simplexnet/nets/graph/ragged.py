"""Subsets of a batch and lists of unequal length, in tensor operators with no loop."""

from typing import Any

import torch
from torch import Tensor

from simplexnet.nets.graph.tracing import tracing


def indices(mask: Tensor) -> Tensor:
    """Where a flat mask holds."""
    return mask.nonzero()[:, 0]


def known_within(rows: Tensor, count: int = 0) -> bool:
    """Whether there are `count` rows at most, which a graph never knows. A GPU pays for every stage it starts."""
    return not tracing() and len(rows) <= count


def pick(table: Tensor, columns: Tensor) -> Tensor:
    """`table[..., columns]` for one or two axes, by the operator that runs fastest in every runtime."""
    return pick_all([table], columns)[0]


def pick_all(tables: list[Tensor], columns: Tensor) -> list[Tensor]:
    """`pick` from tables that differ only in length."""
    places = columns.expand(tables[0].shape[0], -1) if tables and tables[0].dim() == 2 else columns
    return [table.gather(table.dim() - 1, places) for table in tables]


def put(flat: Tensor, rows: Tensor, new: Tensor) -> Tensor:
    """A copy of `flat` with `[rows] = new`. In onnxruntime this is far quicker than `where`."""
    return flat.scatter(0, rows, new)


def expand(counts: Tensor) -> tuple[Tensor, Tensor]:
    """For lists of these lengths laid end to end: each item's list, and its place in that list."""
    ends = counts.cumsum(0)
    total: Any = counts.sum()
    if torch.compiler.is_compiling():  # TorchScript keeps a size dynamic only as a tensor, torch.export as an item.
        total = total.item()
        torch._check(total >= 0)
    items = torch.arange(total + 1, device=counts.device)
    owner = torch.zeros_like(items).scatter_add(0, ends, torch.ones_like(ends)).cumsum(0)[:-1]
    return owner, items[:-1] - pick(ends - counts, owner)


def lowest(score: Tensor, owner: Tensor, ceiling: Tensor) -> Tensor:
    """For each item, the least of its owner's `ceiling` and its owner's scores."""
    return pick(ceiling.scatter_reduce(0, owner, score, "amin"), owner)


def winners(score: Tensor, owner: Tensor, ceiling: Tensor) -> Tensor:
    """The first item with the lowest score of each owner, if that is within its `ceiling`. `owner` ascends."""
    ties = indices(score <= lowest(score, owner, ceiling))
    owner = pick(owner, ties)
    return pick(ties, indices(owner != torch.cat([owner.new_full((1,), -1), owner])[:-1]))
