"""Calling the user's function: in batches, with its answers checked."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from simplexnet._base.checks import Floats, real_array
from simplexnet._base.errors import InputError
from simplexnet._base.reports import place

BATCH = 1 << 16  # points a call: enough to hide the call's cost, and few enough for a wide network


class Stuck(Exception):
    """An estimator cannot go on. The loop turns this into a `ToleranceError` that holds the map so far."""


class Spent(Stuck):
    """The function may not be called again."""


class Function:
    """A NumPy function, a torch module or a map, as a checked function from (n, D) to (n, m) float64.

    Attributes
    ----------
    evaluations
        How many points it was called on. A call that would take that past `budget` raises `Spent`.
    rounding
        The relative spacing of the numbers that it returns.
    """

    def __init__(self, g: Callable[[Any], Any], name: str = "g", budget: int | None = None) -> None:
        if not callable(g):
            raise InputError(f"{name} must be a function, a map or a formula, not a {type(g).__name__}")
        self.g, self.name, self.budget = g, name, budget
        self.evaluations = 0
        self.rounding = float(np.finfo(np.float64).eps)
        self._width: int | None = None

    def __call__(self, x: Floats) -> Floats:
        if self.budget is not None and self.evaluations + len(x) > self.budget:
            raise Spent(f"it needs more than {self.budget:,} evaluations of {self.name}; raise eps or max_evaluations")
        parts = [self._batch(x[start : start + BATCH]) for start in range(0, len(x), BATCH)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts or [np.empty((0, self._width or 1))])

    def _batch(self, x: Floats) -> Floats:
        answer = real_array(_call(self.g, x.copy()), f"what {self.name} returns")
        self.evaluations += len(x)
        if answer.dtype.kind == "f":
            self.rounding = max(self.rounding, float(np.finfo(answer.dtype).eps))
        y = np.array(answer[:, None] if answer.ndim == 1 else answer, np.float64, order="C")
        if y.ndim != 2 or len(y) != len(x) or not y.size or self._width not in (None, y.shape[1]):
            raise InputError(
                f"{self.name} must return one row a point, shape ({len(x)}, {self._width or 'm'}), but for "
                f"points of shape {x.shape} it returned shape {answer.shape}"
            )
        if not np.isfinite(y).all():
            row = np.flatnonzero(~np.isfinite(y).all(axis=1))[0]
            raise InputError(f"{self.name} is not finite at {place(x[row])}: it gives {place(y[row])}")
        self._width = y.shape[1]
        return y


def _call(g: Any, x: Floats) -> Any:
    torch = sys.modules.get("torch")  # Whoever made a module or a tensor has imported it.
    if torch is None:
        return g(x)
    y = _call_module(torch, g, x) if isinstance(g, torch.nn.Module) else g(x)
    return y.detach().cpu().numpy() if isinstance(y, torch.Tensor) else y


def _call_module(torch: Any, module: Any, x: Floats) -> Any:
    """Run a module in its own precision, without dropout and without touching its running statistics."""
    tensor = torch.from_numpy(x)
    like = next((t for t in (*module.parameters(), *module.buffers()) if t.is_floating_point()), tensor)
    training = [part for part in module.modules() if getattr(part, "training", False)]
    try:
        for part in training:
            part.training = False
        with torch.no_grad():
            return module(tensor.to(like))
    finally:
        for part in training:
            part.training = True
