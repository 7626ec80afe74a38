"""A piecewise-linear map: a value at each vertex, interpolated over the cells."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from numpy.typing import ArrayLike

from simplexnet._base.checks import Floats, finite_rows, frozen, one_of
from simplexnet._base.errors import InputError
from simplexnet.topology.complex import Complex

OUTSIDE = ("raise", "nan", "nearest", "extend")


class ErrorBound(NamedTuple):
    """How far a map is from what it stands for, and how that is known."""

    value: float  # a Euclidean distance, in output units
    kind: str  # "exact", "proven" or "sampled"


EXACT = ErrorBound(0.0, "exact")


class PLMap:
    """The map that is linear on each cell of `domain` and takes `values` at its vertices."""

    def __init__(
        self,
        domain: Complex,
        values: ArrayLike,
        outside: str = "raise",
        *,
        tolerance: float | None = None,
        error: ErrorBound = EXACT,
        notes: Mapping[str, Any] | None = None,
    ) -> None:
        self.domain = domain
        self.values: Floats = frozen(finite_rows(values, "values"))
        if len(self.values) != len(domain.points):
            raise InputError(
                f"values must have one row a vertex ({len(domain.points)}), not {len(self.values)}"
            )
        self.outside = one_of(outside, OUTSIDE, "outside")
        self.tolerance = tolerance
        self.error = ErrorBound(*error)
        self.notes = dict(notes or {})

    def to_state(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {
            name: getattr(self, name)
            for name in ("domain", "values", "outside", "tolerance", "error", "notes")
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The map with these constructor arguments."""
        return cls(**state)

    def replace(self, **changes: Any) -> Self:
        """The same map with some constructor arguments changed."""
        return self.from_state(self.to_state() | changes)
