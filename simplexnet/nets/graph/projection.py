"""The closest point of a simplex, and the closest of several simplices, with no loop on the data."""

import functools

import numpy as np
import torch
from torch import Tensor

from simplexnet.geometry.curved.newton import quotient
from simplexnet.nets.graph.operators import Constants, at_least, dot, pick, total
from simplexnet.nets.graph.ragged import winners
from simplexnet.topology.faces import corner_subsets


class Projection:
    """Projects a point on every face of a simplex at once, and keeps the closest that lands inside its face."""

    def __init__(self, dim: int, constants: Constants) -> None:
        by_size = [corner_subsets(dim + 1, size) for size in range(dim + 1, 0, -1)]
        self.members = [[constants(column) for column in faces.T] for faces in by_size]
        # Where each corner comes among the weights of each face, which end in a zero for the corners that it lacks.
        slots = [[[*face, c].index(c) for c in range(dim + 1)] for faces in by_size for face in faces.tolist()]
        self.slots = constants(np.transpose(slots)).long()

    def __call__(self, corners: Tensor) -> tuple[Tensor, Tensor]:
        """The weights (d + 1, N) and squared distance (N,) of the point of each simplex closest to the origin.

        `corners` is (D, d + 1, N), measured from the query point. The distance has no gradient.
        """
        weights, gaps = zip(*(_on_faces(corners, members) for members in self.members), strict=True)
        every = torch.cat(gaps)
        face = every.argmin(dim=0)
        padded = [own + [torch.zeros_like(own[0])] * (len(weights[0]) - len(own)) for own in weights]
        chosen = torch.cat([torch.cat(slot).gather(0, face[None]) for slot in zip(*padded, strict=True)])
        return chosen.gather(0, pick(self.slots, face)), every.gather(0, face[None])[0]

    def select(self, corners: Tensor, owner: Tensor, floor: Tensor, reach: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each owner's closest simplex within its squared `reach`: their columns, weights and squared distances.

        Below `floor` all distances tie, so that every runtime takes the same cell where cells overlap.
        """
        weights, gap = self(corners)
        best = winners(torch.maximum(gap, floor), owner, reach)
        return best, pick(weights, best), pick(gap, best)


def _on_faces(corners: Tensor, members: list[Tensor]) -> tuple[list[Tensor], Tensor]:
    """For the faces of one size: each corner's weight (faces, N), and the squared distance, infinite if outside."""
    base, *others = (corners.index_select(1, member) for member in members)
    columns = [*(other - base for other in others), -base]  # the edges from the first corner, then the way to the point
    shares = []
    for _ in others:  # Modified Gram-Schmidt, which leaves the residual in the last column.
        edge, *columns = columns
        square = dot(edge, edge)
        shares.append([quotient(dot(edge, column), square) for column in columns])
        columns = [column - share * edge for column, share in zip(columns, shares[-1], strict=True)]
    gaps = dot(columns[0], columns[0]).detach()
    weights: list[Tensor] = []
    for *couplings, weight in reversed(shares):
        for coupling, later in zip(couplings, weights, strict=True):
            weight = weight - coupling * later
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
        near = near - step * quotient(dot(near, step), dot(step, step)).clamp(-1, 0)
    square = dot(near, near)
    support = functools.reduce(torch.minimum, (dot(near, corner) for corner in corners)).clamp(min=0)
    return support * quotient(support, square), square
