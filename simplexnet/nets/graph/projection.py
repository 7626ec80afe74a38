"""The closest point of a simplex, in tensor operators with no loop on the data."""

import functools

import numpy as np
import torch
from torch import Tensor, nn

from simplexnet._base.checks import Ints
from simplexnet.nets.graph.columns import at_least, dot, total
from simplexnet.nets.graph.ragged import pick
from simplexnet.nets.network import add_constant
from simplexnet.topology.faces import corner_subsets


class Projection(nn.Module):
    """Projects a point on every face of a simplex at once, and keeps the closest that lands inside its face."""

    slots: Tensor

    def __init__(self, dim: int, dtype: torch.dtype) -> None:
        super().__init__()
        by_size = [corner_subsets(dim + 1, size) for size in range(dim + 1, 0, -1)]
        self.faces = nn.ModuleList(_Faces(faces, dtype) for faces in by_size)
        # Where each corner comes among the weights of each face, which end in a zero for the corners that it lacks.
        slots = [[[*face, c].index(c) for c in range(dim + 1)] for faces in by_size for face in faces.tolist()]
        add_constant(self, "slots", np.transpose(slots), dtype)

    def forward(self, corners: Tensor) -> tuple[Tensor, Tensor]:
        """The weights (d + 1, N) and squared distance (N,) of the point of each simplex closest to the origin.

        `corners` is (D, d + 1, N), measured from the query point. The distance has no gradient.
        """
        weights, gaps = zip(*(faces(corners) for faces in self.faces), strict=True)
        gap, face = torch.cat(gaps).min(dim=0)
        padded = [own + [torch.zeros_like(own[0])] * (len(weights[0]) - len(own)) for own in weights]
        chosen = torch.cat([torch.cat(slot).gather(0, face[None]) for slot in zip(*padded, strict=True)])
        return chosen.gather(0, pick(self.slots, face)), gap


class _Faces(nn.Module):
    """The faces of one size."""

    members: Tensor

    def __init__(self, faces: Ints, dtype: torch.dtype) -> None:
        super().__init__()
        self.edges = faces.shape[1] - 1
        add_constant(self, "members", faces.T, dtype)

    def forward(self, corners: Tensor) -> tuple[list[Tensor], Tensor]:
        """For each corner its weight (faces, N) in the projection, and the squared distance: infinite if outside."""
        base = corners[:, self.members[:1]]
        # The edges from the first corner, and the way from there to the point: (D, size, faces, N).
        columns = torch.cat([corners[:, self.members[1:]] - base, -base], dim=1) if self.edges else base
        shares = []
        for _ in range(self.edges):  # Modified Gram-Schmidt, which leaves the residual in the last column.
            edge, later = columns[:, :1], columns[:, 1:]
            shares.append(dot(edge, later) / dot(edge, edge))
            columns = later - shares[-1] * edge
        gaps = dot(columns, columns).detach().squeeze(0)
        weights: list[Tensor] = []
        for *couplings, weight in (share.unbind() for share in reversed(shares)):
            for coupling, later_weight in zip(couplings, weights, strict=True):
                weight = weight - coupling * later_weight
            weights.insert(0, weight)
        if not weights:
            return [torch.ones_like(gaps)], gaps
        weights.insert(0, 1 - total(weights))
        return weights, torch.where(at_least(weights, 0), gaps, torch.inf)


def distance_bounds(corners: list[Tensor], weights: list[Tensor]) -> tuple[Tensor, Tensor]:
    """The least and the most that each simplex's squared distance can be, for less work than a `Projection`.

    Both come from one point of it: that of its clamped weights, moved towards each corner in turn while that
    brings it nearer. The plane across the way to it, through the nearest corner, has the whole simplex behind it.
    """
    weights = [weight.clamp(min=0) for weight in weights]
    near = total(weight * corner for weight, corner in zip(weights, corners, strict=True)) / total(weights)
    for corner in corners:
        step = corner - near
        near = near - step * _share(dot(near, step), dot(step, step)).clamp(-1, 0)
    square = dot(near, near)
    support = functools.reduce(torch.minimum, (dot(near, corner) for corner in corners)).clamp(min=0)
    return support * _share(support, square), square


def _share(part: Tensor, whole: Tensor) -> Tensor:
    return part / (whole + (whole == 0))
