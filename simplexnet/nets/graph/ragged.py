"""Subsets of a batch, and the best of each point's candidates. The sizes of these depend on the data."""

import torch
from torch import Tensor

from simplexnet.nets.graph.operators import pick


def indices(mask: Tensor) -> Tensor:
    """Where a flat mask holds."""
    return mask.nonzero()[:, 0]


def numbers(flat: Tensor) -> Tensor:
    """0, 1, ... for each entry."""
    return torch.ones_like(flat, dtype=torch.int64).cumsum(0) - 1


def put(flat: Tensor, rows: Tensor, new: Tensor) -> Tensor:
    """A copy of `flat` with `[rows] = new`. In onnxruntime this is far quicker than `where`."""
    return flat.scatter(0, rows, new)


def lowest(score: Tensor, owner: Tensor, ceiling: Tensor) -> Tensor:
    """For each item, the least of its owner's `ceiling` and its owner's scores."""
    return pick(ceiling.scatter_reduce(0, owner, score, "amin"), owner)


def winners(score: Tensor, owner: Tensor, ceiling: Tensor) -> Tensor:
    """The first item with the lowest score of each owner, if that is within its `ceiling`."""
    ties = indices(score <= lowest(score, owner, ceiling))
    last = torch.full_like(ceiling, 2**62, dtype=torch.int64)
    return pick(ties, indices(ties == lowest(ties, pick(owner, ties), last)))
