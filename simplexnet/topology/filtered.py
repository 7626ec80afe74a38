"""A complex with a value on every simplex."""

from __future__ import annotations

from typing import Any

from simplexnet._base.checks import Floats, frozen
from simplexnet.topology.complex import Complex


class FilteredComplex(Complex):
    """A complex that came from gudhi.

    Attributes
    ----------
    filtration
        For each dimension i, the (f_i,) value of each of `simplices(i)`.
    """

    filtration: tuple[Floats, ...]
    _PARTS = (*Complex._PARTS, "filtration")

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | {"filtration": tuple(map(frozen, state["filtration"]))})

    @classmethod
    def of(cls, K: Complex, filtration: tuple[Floats, ...]) -> FilteredComplex:
        """`K` with a value on every simplex."""
        self = cls.__new__(cls)
        self.__setstate__(K.__getstate__() | {"filtration": filtration})
        return self
