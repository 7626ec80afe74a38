"""A complex that changes with time."""

import operator
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Floats, frozen, real_array
from simplexnet._base.errors import InputError
from simplexnet.topology.complex import Complex


class Series:
    """The time steps of a result. `S[i]` is a Complex, made when it is asked for and not kept.

    Parameters
    ----------
    times
        (steps,) the time, load factor or frequency of each step, as the file gives it.
    step
        Gives the complex of a step from its number, 0 to steps - 1.
    """

    def __init__(self, times: ArrayLike, step: Callable[[int], Complex]) -> None:
        self._times, self._step = frozen(np.array(real_array(times, "times"), np.float64)), step
        if self._times.ndim != 1 or not len(self._times) or not np.isfinite(self._times).all():
            raise InputError("times must be a list of finite numbers, one a step")

    @property
    def times(self) -> Floats:
        """(steps,) the time of each step."""
        return self._times

    def __len__(self) -> int:
        return len(self._times)

    def __getitem__(self, step: int) -> Complex:
        if not -len(self) <= (step := operator.index(step)) < len(self):
            raise IndexError(f"there is no step {step}: the steps are 0 to {len(self) - 1}")
        return self._step(step % len(self))

    def __iter__(self) -> Iterator[Complex]:
        return map(self._step, range(len(self)))

    def __repr__(self) -> str:
        return f"Series({len(self):,} steps, from time {self._times[0]:g} to {self._times[-1]:g})"
