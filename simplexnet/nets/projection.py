"""The closest point of a simplex, in tensor operators with no loop on the data."""

import numpy as np
import torch
from torch import Tensor, nn

from simplexnet.nets.network import add_constant


class Projection(nn.Module):
    """Projects a point on every face of a simplex at once, and keeps the closest that lands inside its face."""

    heads: Tensor
    tails: Tensor
    spans: Tensor
    bases: Tensor
    absent: Tensor

    def __init__(self, dim: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.dim, corners = dim, np.eye(dim + 2, dim + 1)
        faces = [np.flatnonzero(mask >> np.arange(dim + 1) & 1) for mask in range(2 ** (dim + 1) - 1, 0, -1)]
        # Each face as d edges from its first corner, padded with zero edges, and the way from there to the point,
        # which counts as one more corner.
        heads, tails = np.full((2, dim + 1, len(faces)), dim + 1)
        for number, (base, *others) in enumerate(faces):
            heads[: len(others), number] = others
            tails[: len(others), number] = tails[dim, number] = base
        spans = corners[heads] - corners[tails]
        constants = {"heads": heads, "tails": tails, "spans": spans, "bases": -spans[dim].T[..., None]}
        for name, array in (constants | {"absent": 1.0 * (heads == tails)[..., None]}).items():
            add_constant(self, name, array, dtype)

    def forward(self, corners: Tensor) -> tuple[Tensor, Tensor]:
        """The weights (N, d + 1) and squared distance (N,) of the point of each simplex closest to the origin.

        `corners` is (N, d + 1, D), measured from the query point.
        """
        dim, faces = self.dim, self.spans.shape[1]
        # No matrix product, which a GPU may be set to round to 10 bits.
        by_axis = torch.cat([corners, torch.zeros_like(corners[:, :1])], dim=1).permute(2, 1, 0)
        columns = by_axis[:, self.heads] - by_axis[:, self.tails]  # (D, d + 1, faces, N)
        shares = []
        for i in range(dim):  # Modified Gram-Schmidt, which leaves the residual in the last column.
            edge, later = columns[:, :1], columns[:, 1:]
            products = (edge * columns).sum(dim=0)
            shares.append(products[1:] / (products[:1] + self.absent[i]))
            columns = later - shares[i] * edge
        gaps = (columns * columns).sum(dim=(0, 1))  # (faces, N)
        weights = self.bases.expand(dim + 1, faces, corners.shape[0])
        along: list[Tensor] = []
        for i in reversed(range(dim)):
            weight = shares[i][-1]
            for j, later_weight in enumerate(along):
                weight = weight - shares[i][j] * later_weight
            along.insert(0, weight)
            weights = weights + self.spans[i].T[..., None] * weight
        within = (weights >= 0).to(gaps.dtype).sum(dim=0) > dim
        gap, face = torch.where(within, gaps, torch.inf).min(dim=0)
        return weights.gather(1, face.expand(dim + 1, 1, -1))[:, 0].T, gap
