"""A field that changes with time on one mesh: a map of (x, ..., t), linear between the steps."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Array, Floats, Ints, frozen, real_array
from simplexnet._base.errors import InputError
from simplexnet.geometry.locate.index import Index, Location, outside_error, scan, scan_slopes
from simplexnet.geometry.rounding import RELATIVE_TOLERANCE, float_rounding
from simplexnet.maps.base import EXACT, ErrorBound, Map, Outputs
from simplexnet.maps.elements import ElementMap, cell_rows
from simplexnet.maps.nodal_kernels import interpolate
from simplexnet.maps.tables import kept_table
from simplexnet.topology.complex import Complex


class TimeMap(Map):
    """The steps of a result as one map, whose last input is the time or the load factor.

    A point is located once, and the two steps round its time are blended. `field_map` makes one from a `Series`.
    The last column of its `jacobian` is the rate of change.

    Parameters
    ----------
    domain
        The mesh, which is the same at every step.
    times
        (T,) increasing.
    values, cell_values
        (T, n, m) at the nodes, and (T, E, c) on the elements.
    outside
        As for `PLMap`. Before the first step and after the last, "nearest" and "extend" both hold that step.
    cell_columns, split, tolerance, error, notes, outputs
        As for `ElementMap`.
    """

    times: Floats
    values: Floats
    cell_values: Floats
    first: ElementMap

    def __init__(
        self,
        domain: Complex,
        times: ArrayLike,
        values: ArrayLike,
        outside: str = "raise",
        *,
        cell_values: ArrayLike | None = None,
        error: ErrorBound = EXACT,
        notes: Mapping[str, Any] | None = None,
        outputs: Outputs | None = None,
        **options: Any,
    ) -> None:
        self.times = frozen(np.array(real_array(times, "times"), np.float64))
        is_list = self.times.ndim == 1 and len(self.times) and np.isfinite(self.times).all()
        if not is_list or (np.diff(self.times) <= 0).any():
            raise InputError("times must be a list of finite, increasing numbers")
        self.values = self._steps(values, "values")
        constant = None if cell_values is None else self._steps(cell_values, "cell_values")
        first = None if constant is None else constant[0]
        self.first = ElementMap(domain, self.values[0], outside, cell_values=first, outputs=outputs, **options)
        self.cell_values = np.empty((len(self.times), *self.first.cell_values.shape)) if constant is None else constant
        super().__init__((domain.ambient_dim + 1, self.first.n_outputs), outside, error, notes, outputs)
        self.domain = domain

    def _steps(self, value: ArrayLike, name: str) -> Floats:
        array = real_array(value, name)
        if array.ndim < 2 or len(array) != len(self.times):
            raise InputError(f"{name} must have one table a step ({len(self.times)}), not shape {array.shape}")
        return kept_table(value, name, 2)

    def to_state(self) -> dict[str, Any]:
        """The constructor's arguments."""
        steps = {"times": self.times, "values": self.values, "cell_values": self.cell_values}
        return self.first.to_state() | steps | super().to_state()

    def describe(self) -> dict[str, Any]:
        """The facts that `simplexnet info` shows and exported files carry."""
        names = [*"xyz"[: self.n_inputs - 1], "t"] if self.n_inputs <= 4 else []
        steps = {"input_names": names, "steps": len(self.times), "times": self.times[[0, -1]].tolist()}
        return self.first.describe() | super().describe() | steps

    def _source(self) -> str:
        return f"{self.domain} x {len(self.times):,} steps"

    @property
    def index(self) -> Index:
        """The index of the mesh."""
        return self.first.index

    @property
    def tolerance(self) -> float:
        """How far from the mesh a point counts as inside."""
        return self.first.tolerance

    @property
    def time_tolerance(self) -> float:
        """How long before the first step or after the last a time counts as inside."""
        return RELATIVE_TOLERANCE * float(np.ptp(self.times)) + float_rounding(self.times[:, None])

    @property
    def bounds(self) -> Floats:
        """(2, D + 1) the box round the mesh, and the first and last time."""
        return np.c_[self.first.bounds, self.times[[0, -1]]]

    def _split(self, x: ArrayLike) -> tuple[Array, Floats, tuple[int, ...]]:
        """Rows of points, their times, and the shape of the batch."""
        array = real_array(x, "points")
        if array.ndim == 0 or (array.shape[-1] != self.n_inputs and (array.shape[-1], self.n_inputs) != (4, 3)):
            raise InputError(f"points must have shape (..., {self.n_inputs}), with the time last, not {array.shape}")
        rows = array.reshape(-1, array.shape[-1])
        return rows[:, :-1], rows[:, -1].astype(np.float64), array.shape[:-1]

    def _overtime(self, t: Floats) -> Floats:
        beyond = np.where(np.isfinite(t), np.abs(t - t.clip(*self.times[[0, -1]])), np.nan)
        return np.where(beyond <= self.time_tolerance, 0, beyond)

    def distance(self, x: ArrayLike) -> Floats:
        """(...,) how far each point is from the mesh, or its time from the steps if that is more."""
        points, t, shape = self._split(x)
        return np.maximum(self.first.distance(points), self._overtime(t)).reshape(shape)

    def sample_points(self, count: int) -> Floats:
        """(count, D + 1) seeded points well inside cells, at times between the steps."""
        return np.c_[
            self.first.sample_points(count), np.random.default_rng(0).uniform(self.times[0], self.times[-1], count)
        ]

    def intervals(self, t: Floats) -> tuple[Ints, Ints, Floats]:
        """For each time the steps before and after it, and the later one's share."""
        t = np.nan_to_num(t).clip(*self.times[[0, -1]])
        before = (np.searchsorted(self.times, t, "right") - 1).clip(0, max(len(self.times) - 2, 0))
        after = np.minimum(before + 1, len(self.times) - 1)
        spans = np.where(after > before, self.times[after] - self.times[before], 1)
        return before, after, (t - self.times[before]) / spans

    def at_time(self, t: float) -> ElementMap:
        """The map of space alone at one time."""
        if not (self._overtime(np.array([t], np.float64))[0] == 0 or (np.isfinite(t) and self.reach == np.inf)):
            raise InputError(f"the time {t:g} is outside the steps, from {self.times[0]:g} to {self.times[-1]:g}")
        (before,), (after,), (share,) = self.intervals(np.array([t], np.float64))
        values, constant = (_blended(table[[before, after]], share) for table in (self.values, self.cell_values))
        return self.first.replace(values=values, cell_values=constant, error=self.error, notes=self.notes)

    def _at_step(self, steps: Ints, cell: Ints, weights: Floats) -> Floats:
        """(N, m) the values of each row's own step, mixed by weights."""
        nodes = self.first.index.nodes[cell] + (steps * self.values.shape[1])[:, None]
        table = self.values.reshape(-1, self.values.shape[2]) if self.values.size else self.first.values
        rows = np.arange(len(cell))
        nodal = np.empty((len(cell), table.shape[1]))
        interpolate(frozen(nodes), table, np.where(cell < 0, -1, rows), weights, nodal)
        if not self.first.cell_columns:
            return nodal
        top = cell.clip(0, self.cell_values.shape[1] - 1)
        constant = cell_rows(self.cell_values[steps, top], np.where(cell == top, rows, -1))
        return np.hstack([nodal, constant])[:, self.first.order]

    def _late(self, t: Floats) -> Array:
        return ~(self._overtime(t) <= (np.inf if self.reach == np.inf else 0))

    def _blank_late(self, t: Floats, out: Floats) -> int:
        out[late := self._late(t)] = np.nan
        return int(late.sum())

    def _finished(self, x: ArrayLike, out: Floats, missed: int) -> Floats:
        """The rows in the shape of the batch, unless some are outside and that is an error."""
        points, t, shape = self._split(x)
        if missed and self.outside == "raise":
            raise outside_error(
                np.c_[points, t], self._late(t) | (self.index(points).cell < 0), self.distance, self.tolerance
            )
        return out.reshape(*shape, *out.shape[1:])

    def __call__(self, x: ArrayLike) -> Floats:
        """(..., m) the values at points and times of shape (..., D + 1)."""
        return self._finished(x, *self.evaluate(x, self.reach))

    def evaluate(self, x: ArrayLike, reach: float) -> tuple[Floats, int]:
        """(N, m) the values, with NaN beyond `reach` of the mesh or outside the steps, and how many are so."""
        points, t, _ = self._split(x)
        out = np.empty((len(t), self.n_outputs))

        def write(start: int, stop: int, block: Floats, found: Location) -> None:
            *steps, share = self.intervals(t[start:stop])
            ends = (self._at_step(step, found.cell, found.weights) for step in steps)
            out[start:stop] = _blended(ends, share[:, None])

        missed = scan(self.first.index, points, reach, write)
        if self.outside == "extend":
            self._extend(points, t, out)
        return out, missed + self._blank_late(t, out)

    def _extend(self, points: Array, t: Floats, out: Floats) -> None:
        """Each step has frames of its own, so the points off the mesh go through the maps of their two steps."""
        rows = np.flatnonzero(self.first.index(points).cell < 0)
        before, after, share = self.intervals(t[rows])
        for step, later in set(zip(before, after, strict=True)):
            some = rows[before == step]
            ends = (self.at_time(self.times[i])(points[some]) for i in (step, later))
            out[some] = _blended(ends, share[before == step, None])

    def _jacobian(self, x: ArrayLike, sliding: bool) -> Floats:
        if sliding and self.outside == "extend":
            raise InputError('a map of time has no Jacobian with outside="extend"; use "nearest", or at_time(t)')
        points, t, _ = self._split(x)
        out, nodes = np.empty((len(t), self.n_outputs, self.n_inputs)), self.first.index.nodes

        def write(start: int, stop: int, block: Floats, found: Location, slopes: Floats) -> None:
            (before, after, share), vertices = self.intervals(t[start:stop]), nodes[found.cell]
            values = _blended((self.values[step[:, None], vertices] for step in (before, after)), share[:, None, None])
            nodal = (values - values[:, :1]).mT @ slopes
            out[start:stop, :, :-1] = self.first._with_cell_columns(nodal, found.cell, True)
            earlier, later = (self._at_step(step, found.cell, found.weights) for step in (before, after))
            moving = (after > before) & ~(sliding & (self._overtime(t[start:stop]) > 0))
            spans = np.where(moving, self.times[after] - self.times[before], np.inf)
            out[start:stop, :, -1] = (later - earlier) / spans[:, None]
            out[start:stop][found.cell < 0] = np.nan

        missed = scan_slopes(self.index, points, self.reach, write, sliding)
        return self._finished(x, out, missed + self._blank_late(t, out))

    def integral(self) -> Floats:
        """(m,) the integral over the mesh and the time."""
        return np.asarray(np.trapezoid([self.at_time(t).integral() for t in self.times], self.times, axis=0))

    def _scales(self) -> tuple[Floats, Floats, float]:
        *cells, _ = self.first._scales()
        largest = max(np.nanmax(np.abs(step), initial=0) for table in (self.values, self.cell_values) for step in table)
        return cells[0], cells[1], float(largest)

    def _middle(self) -> Floats:
        return self.at_time(self.times[len(self.times) // 2])._middle()

    def _shifted(self, before: Floats, after: Floats) -> dict[str, Any]:
        nodal, constant = np.split(after[np.argsort(self.first.order)], [self.values.shape[2]])
        moved = {
            "times": self.times - before[-1],
            "values": self.values - nodal,
            "cell_values": self.cell_values - constant,
        }
        return moved | {"domain": self.domain.with_points(self.domain.points - before[:-1])}


def _blended(ends: Iterable[Floats], share: Any) -> Floats:
    """At a step the result is that step's own value, even if the next has NaN."""
    earlier, later = ends
    return np.where(share == 0, earlier, np.where(share == 1, later, earlier + share * (later - earlier)))
