"""The element of each point that the walk leaves over. Like `closest.py`, its sizes depend on the data."""

import numpy as np
import torch
from torch import Tensor

from simplexnet.geometry.curved.locator import ElementLocator
from simplexnet.geometry.curved.newton import SURE_STRIDE, closest_start, closest_step, on_patch
from simplexnet.nets.graph.operators import Constants, pick
from simplexnet.nets.graph.ragged import indices, put, winners
from simplexnet.nets.routed.closest import Descent, Surroundings, anchors
from simplexnet.nets.routed.walk import Iterate, Walk

NEWTON_STEPS, CLOSEST_STEPS = 12, 10


class ElementSearch:
    """Tries every element whose box holds the point, and then the closest point of the patches within `reach`."""

    def __init__(self, locator: ElementLocator, walk: Walk, reach: float, constants: Constants) -> None:
        mesh, self.walk, self.reach = locator.mesh, walk, max(reach, walk.noise)
        (boxes, points), (cells, origins, axes, triangular) = mesh.patch_boxes, mesh.patches
        self.patches = Descent(boxes, anchors(boxes, points), constants)
        nowhere = anchors(mesh.hulls, np.full_like(mesh.origins, np.inf))
        self.hulls = None if walk.embedded else Descent(mesh.hulls, nowhere, constants)
        self.cells, self.triangular = constants(cells), constants(triangular)
        self.origins = [constants(column) for column in origins.T]
        self.axes = [[constants(column) for column in axis] for axis in axes.transpose(1, 2, 0)]
        self.surroundings = Surroundings(locator.bounds, 2 * self.reach, constants)

    def __call__(self, at: Iterate, found: Tensor, gap: Tensor) -> tuple[Iterate, Tensor, Tensor]:
        """The same three, with the points that were not `found` filled in."""
        near = self.surroundings.hold(at.x.unbind())
        for stage in (self._closest,) if self.hulls is None else (self._inside, self._closest):
            missed = indices(near & ~found)
            x = pick(at.x, missed)
            owner, (_, cell, u), gaps = stage(x)
            best = winners(gaps.clamp(min=self.walk.noise**2), owner, torch.full_like(x[0], self.reach**2))
            rows = pick(missed, pick(owner, best))
            cell, gap, *u = (
                put(old, rows, pick(new, best))
                for old, new in zip((at.cell, gap, *at.u), (cell, gaps, *u), strict=True)
            )
            at, found = Iterate(at.x, cell, u), put(found.int(), rows, torch.ones_like(rows, dtype=torch.int32)) > 0
        return at, found, gap

    def _inside(self, x: Tensor) -> tuple[Tensor, Iterate, Tensor]:
        """Pairs of a point and an element, and for each a squared distance: infinite unless it holds the point."""
        assert self.hulls is not None
        owner, cell = self.hulls(list(x.detach().unbind()), torch.full_like(x[0], self.walk.noise**2))
        centre = [torch.zeros_like(cell, dtype=x.dtype)] * self.walk.dim
        steps = NEWTON_STEPS * (1 if self.walk.pyramids is None else 2)
        at = self.walk.round(Iterate(pick(x, owner), cell, centre), steps, cross=False, stride=SURE_STRIDE)
        inside, gap = self.walk.check(at, 0.0)
        return owner, at, torch.where(inside, 0 * gap.detach(), torch.inf)

    def _closest(self, x: Tensor) -> tuple[Tensor, Iterate, Tensor]:
        owner, patch = self.patches(list(x.detach().unbind()), torch.full_like(x[0], self.reach**2))
        at = Iterate(pick(x, owner), pick(self.cells, patch), [])
        origins, *axes = ([pick(table, patch) for table in tables] for tables in (self.origins, *self.axes))
        frame, geometry = (origins, axes, pick(self.triangular, patch)), self.walk.coefficients(at.cell)
        offsets = self.walk.offsets(at)
        v = closest_start(torch, self.walk.monomials, geometry, offsets.detach(), frame)
        for left in reversed(range(CLOSEST_STEPS)):  # The last steps alone give the derivatives.
            v = [own.detach() for own in v] if left > 0 else v
            v, gap, _ = closest_step(torch, self.walk.monomials, geometry, offsets, frame, v)
        return owner, at._replace(u=on_patch(origins, axes, v)), gap.detach() / pick(self.walk.rates, at.cell) ** 2
