"""What every map offers, whether it is one piecewise-linear map or a chain of them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.arrays import in_space
from simplexnet._base.checks import Floats
from simplexnet._base.errors import InputError
from simplexnet.maps.normals import is_normals, turned_normals
from simplexnet.topology.complex import Complex

if TYPE_CHECKING:
    from simplexnet.maps.chain import Chain


class ErrorBound(NamedTuple):
    """How far a map is from what it stands for, and how that is known."""

    value: float  # a Euclidean distance, in output units
    kind: str  # "exact", "proven" or "sampled"


KINDS = ("exact", "proven", "sampled")  # from the strongest claim to the weakest
EXACT = ErrorBound(0.0, "exact")


class Map(ABC):
    """An immutable map from the points of `domain`."""

    domain: Complex

    @abstractmethod
    def __call__(self, x: ArrayLike) -> Floats:
        """(..., m) the values at points of shape (..., D)."""

    @abstractmethod
    def at_vertices(self) -> Floats:
        """(n, m) the value at each vertex of the domain, by index."""

    @abstractmethod
    def jacobian(self, x: ArrayLike) -> Floats:
        """(..., m, D) the derivative at points of shape (..., D)."""

    @abstractmethod
    def to_state(self) -> dict[str, Any]:
        """The constructor's arguments."""

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The map with these constructor arguments."""
        return cls(**state)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_state, (self.to_state(),)

    def replace(self, **changes: Any) -> Self:
        """The same map with some constructor arguments changed, as in `f.replace(outside="nan")`."""
        return self.from_state(self.to_state() | changes)

    def then(self, other: Map) -> Chain:
        """The map that applies this one and then `other`, also written `other @ self`."""
        from simplexnet.maps.chain import Chain

        return Chain([self, other])

    def __matmul__(self, other: Map) -> Map:
        return other.then(self) if isinstance(other, Map) else NotImplemented

    def is_own_rest(self, points: Floats) -> bool:
        """Whether `points` are the domain's own vertices, in order."""
        rest = self.domain.points
        own, extra = points[:, : rest.shape[1]], points[:, rest.shape[1] :]
        return np.array_equal(own, rest) and not extra.any()

    def apply(self, mesh: Complex) -> Complex:
        """Move a mesh or a point cloud, keeping its cells and data. A point field of normals turns with it.

        The map's own rest mesh goes by vertex index, so its unreferenced and higher-order nodes move too.
        """
        if not isinstance(mesh, Complex):
            raise InputError(f"apply moves a Complex, not {type(mesh).__name__}; call the map on an array")
        points = mesh.points
        if (points.shape[1], self.domain.ambient_dim) == (2, 3):
            points = in_space(points)
        own = self.is_own_rest(points)
        moved = self.at_vertices() if own else self(points)
        if (lost := np.isnan(moved[:, 0])).any():
            raise InputError(
                f"{lost.sum():,} vertices lie outside the map, the first being {lost.argmax()}, and a mesh "
                'cannot hold NaN; use outside="nearest" or "extend"'
            )
        normals = {name: field for name, field in mesh.point_data.items() if is_normals(name, field)}
        if normals and max(moved.shape[1], points.shape[1]) <= 3:
            jacobians = (self.replace(outside="nearest") if own else self).jacobian(points)
            mesh = mesh.with_data({name: turned_normals(field, jacobians) for name, field in normals.items()})
        return mesh.with_points(moved)
