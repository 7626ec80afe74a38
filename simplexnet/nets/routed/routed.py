"""The routed form: of all the neurons of the paper's first layer, only those near the point are evaluated."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd import forward_ad

from simplexnet._base.checks import positive
from simplexnet._base.errors import InputError
from simplexnet.maps.frames import FrameRule
from simplexnet.maps.nodal import evaluate
from simplexnet.maps.plmap import PLMap
from simplexnet.nets.graph.columns import total
from simplexnet.nets.graph.ragged import pick
from simplexnet.nets.graph.tracing import tracing
from simplexnet.nets.network import Layer, MapNetwork, add_constant
from simplexnet.nets.routed.native import Interpolate, Locate, as_float64
from simplexnet.nets.routed.router import Router

DEFAULT_REACH = 0.1  # of the domain's diagonal


class RoutedNetwork(MapNetwork):
    """Route each point to its cell, compute its barycentric weights, and mix the values at the corners.

    Attributes
    ----------
    values
        (n, m) the vertex values: a parameter if the network is trainable.
    reach
        How far from the domain the network has values. Beyond that it gives NaN.
    """

    form = "routed"
    values: Tensor
    frames: Tensor

    def __init__(
        self,
        f: PLMap,
        dtype: torch.dtype = torch.float64,
        *,
        trainable: bool = False,
        values_input: bool = False,
        reach: float | None = None,
    ) -> None:
        super().__init__(f, dtype)
        self.extends, self.values_input = f.outside == "extend", values_input
        self.reach = f.tolerance
        if f.reach > f.tolerance:
            default = DEFAULT_REACH * float(np.linalg.norm(np.ptp(f.locator.bounds, axis=0)))
            self.reach = max(default if reach is None else positive(reach, "reach"), f.tolerance)
        # Long lists cost a graph far more than a kernel. Both read one index, and so agree where cells overlap.
        self.index = f.locator
        self.router = Router(self.index, self.reach, dtype)
        values = torch.tensor(f.values, dtype=dtype)
        if trainable:
            self.values = nn.Parameter(values)
        else:
            self.register_buffer("values", values)
        self.moving_frames = _MovingFrames(f, dtype) if self.extends and (trainable or values_input) else None
        if self.extends and self.moving_frames is None:
            add_constant(self, "frames", f.frames, dtype)

    def rows(self, x: Tensor, values: Tensor | None = None) -> Tensor:
        """(N, D) -> (N, m), with the network's own vertex values unless others are given."""
        if values is None:
            values = self.values
        elif not tracing() and values.shape != self.values.shape:
            raise InputError(f"values must have shape {tuple(self.values.shape)}, not {tuple(values.shape)}")
        elif self.extends and self.moving_frames is None:
            raise InputError('with outside="extend", other vertex values need compile(f, values_input=True)')
        values = values if values.dtype == x.dtype else values.to(x.dtype)
        if tracing() or not x.is_cpu:
            columns = x.T.contiguous()
            (cell, *weights), lost = self.router(columns)
            y = self._mix(_filled(columns, lost, 0) if self.extends else columns, values, cell, weights)
            return _filled(y, lost, torch.nan).T.contiguous()
        f, reach = self.map, max(self.reach, self.tolerance)
        transformed = torch._C._are_functorch_transforms_active() or _has_tangent(x) or _has_tangent(values)
        learns = torch.is_grad_enabled() and values.requires_grad
        if transformed or self.moving_frames is not None or (torch.is_grad_enabled() and x.requires_grad):
            # The weights are linear near each point, so this is exact for derivatives of every order.
            cell, weights, slopes = Locate.apply(x.detach(), f, reach)
            x = torch.where(found := cell[:, None] >= 0, x, 0)
            weights = weights + (slopes * (x - x.detach())[:, None]).sum(dim=2)
            return torch.where(found, self._mix(x.T, values, cell.clamp(min=0), weights.unbind(1)[1:]).T, torch.nan)
        if learns:
            return Interpolate.apply(values, f, f.locator.closest(x.detach().numpy(), reach))
        out, _ = evaluate(f, f.index, x.detach().numpy(), reach, as_float64(values))
        return torch.from_numpy(out).to(x.dtype)

    def _mix(self, x: Tensor, values: Tensor, cell: Tensor, weights: Sequence[Tensor]) -> Tensor:
        """(m, N) the values at the corners of each cell, mixed by its `weights` after the first. `x` is (D, N)."""
        vertices = [corner.long() for corner in self.router.cells(cell)]

        def change(table: Tensor) -> tuple[Tensor, Tensor]:
            """A vertex table's row at corner 0, and how far the interpolated row is from that; (columns, N)."""
            start, *others = (pick(table.T, corner) for corner in vertices)
            terms = [weight * (other - start) for weight, other in zip(weights, others, strict=True)]
            return start, total(terms or [torch.zeros_like(start)])

        y = torch.add(*change(values))
        if self.extends:
            start, along = change(self.router.points.T)
            frames = self.frames.flatten(1) if self.moving_frames is None else self.moving_frames(values)
            frame = torch.add(*change(frames)).reshape(self.out_features, self.in_features, -1)
            y = y + (frame * (x - start - along)).sum(dim=1)
        return y

    def layers(self) -> list[Layer]:
        K, router = self.map.domain, self.router
        charts = self.map.locator.charts.rows.size
        routing = sum(buffer.numel() for buffer in router.buffers()) - charts
        mixing = self.values.numel() * (1 + self.in_features * self.extends)
        return [
            Layer("routing", len(router.binning.starts) - 1, routing),
            Layer("barycentric", len(K.cells) * (K.dim + 1), charts),
            Layer("output", self.out_features, mixing),
        ]

    def to_map(self) -> PLMap:
        """The map with the network's present vertex values. Training voids the error bound and the formula."""
        f = self.map
        if torch.equal(self.values.cpu(), torch.tensor(f.values, dtype=self.dtype)):
            return f
        origins = {name: note for name, note in f.notes.items() if name.endswith("_origin")}
        values = self.values.detach().cpu().numpy()
        return PLMap(f.domain, values, f.outside, tolerance=f.locator.given_tolerance, notes=origins)

    def metadata(self) -> dict[str, Any]:
        f = self.map
        beyond = {"outside": f.outside, "reach": self.reach} if self.router.wide else {}
        return super().metadata() | beyond | ({"values_shape": list(f.values.shape)} if self.values_input else {})

    def example_inputs(self) -> tuple[Tensor, ...]:
        return super().example_inputs() + ((self.values.detach().flip(0),) if self.values_input else ())


class _MovingFrames(nn.Module):
    """(n, m) vertex values to their (n, m * D) frames, for values that vary."""

    def __init__(self, f: PLMap, dtype: torch.dtype) -> None:
        super().__init__()
        for name, array in FrameRule.of(f.locator, f.values)._asdict().items():
            if array is not None:
                add_constant(self, name, array, dtype)

    def forward(self, values: Tensor) -> Tensor:
        rule = FrameRule._make(getattr(self, name, None) for name in FrameRule._fields)
        parts = (torch.cat(rule.rows(values), dim=1)[:, None] * rule.shares[..., None]).flatten(0, 1)
        corners = rule.cells.flatten()[:, None].expand_as(parts)
        return parts.new_zeros(values.shape[0], parts.shape[1]).scatter_add(0, corners, parts)


def _filled(matrix: Tensor, columns: Tensor, value: float) -> Tensor:
    places = columns.expand(matrix.shape[0], -1)
    return matrix.scatter(1, places, matrix.new_full((1, 1), value).expand_as(places))


def _has_tangent(tensor: Tensor) -> bool:
    return forward_ad.unpack_dual(tensor).tangent is not None
