"""What every map offers, and the two maps that are made from others: a chain, and a gradient."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.arrays import in_space
from simplexnet._base.checks import Floats, one_of
from simplexnet._base.errors import InputError
from simplexnet._base.values import Immutable
from simplexnet.maps.normals import is_normals, turned_normals
from simplexnet.topology.complex import Complex


class ErrorBound(NamedTuple):
    """How far a map is from what it stands for, and how that is known."""

    value: float  # a Euclidean distance, in output units
    kind: str  # "exact", "proven" or "sampled"


KINDS = ("exact", "proven", "sampled")  # from the strongest claim to the weakest
EXACT = ErrorBound(0.0, "exact")
OUTSIDE = ("raise", "nan", "nearest", "extend")
# The arguments that leave a map the same on its domain. Any other change voids its error and its notes.
_HARMLESS = frozenset({"outside", "tolerance", "outputs", "error", "notes"})

Outputs = Mapping[str, slice | tuple[int, int]]


class Map(Immutable, ABC):
    """An immutable map from the points of `domain`.

    Attributes
    ----------
    n_inputs, n_outputs
        The numbers of coordinates that it takes and gives.
    outputs
        For a map of named fields, each name's slice of the columns.
    outside, error, notes
        See `PLMap`.
    """

    domain: Complex
    n_inputs: int
    n_outputs: int
    outputs: Mapping[str, slice]
    outside: str
    error: ErrorBound
    notes: MappingProxyType[str, Any]

    def __init__(
        self,
        shape: tuple[int, int],
        outside: str,
        error: ErrorBound | None,
        notes: Mapping[str, Any] | None = None,
        outputs: Outputs | None = None,
    ) -> None:
        self.n_inputs, self.n_outputs = shape
        self.outside = one_of(outside, OUTSIDE, "outside")
        if error is not None:
            self.error = ErrorBound(float(error[0]), one_of(error[1], KINDS, "the error's kind"))
        self.notes = MappingProxyType(dict(notes or {}))
        spans = {name: span if isinstance(span, slice) else slice(*span) for name, span in (outputs or {}).items()}
        if wrong := [name for name, span in spans.items() if not 0 <= span.start < span.stop <= self.n_outputs]:
            raise InputError(f"the output {wrong[0]!r} is not among the map's {self.n_outputs} columns")
        self.outputs = MappingProxyType(spans)

    @abstractmethod
    def __call__(self, x: ArrayLike) -> Floats:
        """(..., m) the values at points of shape (..., D)."""

    def jacobian(self, x: ArrayLike) -> Floats:
        """(..., m, D) the derivative at each point, by the same rule for points outside as `f(x)`."""
        return self._jacobian(x, True)

    @abstractmethod
    def _jacobian(self, x: ArrayLike, sliding: bool) -> Floats:
        """`jacobian` if `sliding`. Otherwise a point outside gets the derivative of the cell at its closest point."""

    @abstractmethod
    def distance(self, x: ArrayLike) -> Floats:
        """(...,) how far each point is from the domain; NaN for one that is not finite."""

    @abstractmethod
    def sample_points(self, count: int) -> Floats:
        """(count, D) seeded points well inside cells, where even a map with cracks has one value."""

    @property
    @abstractmethod
    def tolerance(self) -> float:
        """How far from the domain a point counts as inside."""

    @property
    @abstractmethod
    def bounds(self) -> Floats:
        """(2, D) the lower and upper corner of the box round the domain."""

    @property
    def reach(self) -> float:
        """How far from the domain the map has values."""
        return np.inf if self.outside in ("nearest", "extend") else self.tolerance

    @property
    def has_time(self) -> bool:
        """Whether its last input is a time."""
        return self.n_inputs > self.domain.ambient_dim

    def to_state(self) -> dict[str, Any]:
        """The constructor's arguments."""
        state = {"outside": self.outside, "error": self.error, "notes": dict(self.notes)}
        return state | ({"outputs": self._spans()} if self.outputs else {})

    def _spans(self) -> dict[str, list[int]]:
        return {name: [span.start, span.stop] for name, span in self.outputs.items()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The map with these constructor arguments."""
        return cls(**state)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_state, (self.to_state(),)

    def replace(self, **changes: Any) -> Self:
        """The same map with some constructor arguments changed, as in `f.replace(outside="nan")`.

        With other values or another domain it stands only for itself, so its error and notes are dropped.
        """
        return self.from_state(revised(self.to_state(), changes))

    def describe(self) -> dict[str, Any]:
        """The facts that `simplexnet info` shows and exported files carry."""
        facts: dict[str, Any] = {"inputs": self.n_inputs, "outputs": self.n_outputs}
        facts |= {"output_names": self._spans()} if self.outputs else {}
        claims = {"outside": self.outside, "tolerance": self.tolerance}
        claims |= {"error": self.error.value, "error_kind": self.error.kind}
        return facts | claims | {name: note for name, note in self.notes.items() if name != "history"}

    def __repr__(self) -> str:
        name, (value, kind) = type(self).__name__, self.error
        return f"{name}({self._source()} -> {self.n_outputs}D, outside={self.outside!r}, error {value:.3g} {kind})"

    def _source(self) -> str:
        return repr(self.domain)

    def _steepest(self) -> float:
        """The largest stretch of the map within a cell, as far as samples show it."""
        return float(np.nanmax(np.linalg.norm(np.nan_to_num(self.jacobian(self.sample_points(4000))), 2, axis=(1, 2))))

    def _scales(self) -> tuple[Floats, Floats, float]:
        """The widths (s,) and largest coordinates (s, D) of a sample of the cells, and the largest value."""
        raise NotImplementedError

    def _middle(self) -> Floats:
        """(m,) the middle of each output's range."""
        raise NotImplementedError

    def _shifted(self, before: Floats, after: Floats) -> dict[str, Any]:
        """The arguments to `replace` that measure inputs from `before` and outputs from `after`."""
        raise InputError(f"a {type(self).__name__} within a chain cannot be measured from another origin")

    def then(self, other: Map) -> Chain:
        """The map that applies this one and then `other`, also written `other @ self`."""
        return Chain([self, other])

    def __matmul__(self, other: Map) -> Map:
        return other.then(self) if isinstance(other, Map) else NotImplemented

    def gradient(self) -> Map:
        """The derivative as a map with m * D outputs, row by row. It compiles like any other."""
        return Gradient(self)

    def inverse(self) -> Map:
        """The exact inverse, which only a piecewise-linear map or a chain of them has."""
        raise InputError(f"the inverse of a {type(self).__name__} is no map of its kind; invert a PLMap")

    def integral(self) -> Floats:
        """(m,) the integral over the cells of top dimension."""
        raise InputError(f"a {type(self).__name__} has no exact integral; transfer it to a mesh, and integrate that")

    def is_own_rest(self, points: Floats) -> bool:
        """Whether `points` are the domain's own vertices, in order, at which the map stores its values."""
        return False

    def at_vertices(self) -> Floats:
        """(n, m) the value at each vertex of the domain, by index."""
        if self.has_time:
            raise InputError("a map of time has values at its vertices at one time: use at_time(t)")
        return self(self.domain.points)

    def apply(self, mesh: Complex) -> Complex:
        """Move a mesh or a point cloud, keeping its cells and data. A point field of normals turns with it.

        The map's own rest mesh goes by vertex index, so its unreferenced nodes move too.
        """
        if not isinstance(mesh, Complex):
            raise InputError(f"apply moves a Complex, not {type(mesh).__name__}; call the map on an array")
        if self.has_time:
            raise InputError("a map of time moves a mesh at one time: use at_time(t).apply(mesh)")
        points = mesh.points
        if (points.shape[1], self.n_inputs) == (2, 3):
            points = in_space(points)
        own = self.is_own_rest(points)
        moved = self.at_vertices() if own else self(points)
        if (lost := np.isnan(moved).any(axis=1)).any():
            raise InputError(
                f"{lost.sum():,} vertices lie outside the map, the first being {lost.argmax()}, and a mesh "
                'cannot hold NaN; use outside="nearest" or "extend"'
            )
        normals = {name: field for name, field in mesh.point_data.items() if is_normals(name, field)}
        if normals and max(moved.shape[1], points.shape[1]) <= 3:
            jacobians = (self.replace(outside="nearest") if own else self).jacobian(points)
            mesh = mesh.with_data({name: turned_normals(field, jacobians) for name, field in normals.items()})
        return mesh.with_points(moved)


def revised(state: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """A map's arguments with some changed, and without the claims that this makes untrue."""
    if not changes.keys() <= _HARMLESS:
        state = {name: value for name, value in state.items() if name not in ("error", "notes")}
    if "values" in changes and np.shape(changes["values"])[1:] != np.shape(state["values"])[1:]:
        state.pop("outputs", None)
    return state | changes


class _Derived(Map):
    """A map that takes the points of another."""

    _first: Map

    @property
    def domain(self) -> Complex:  # type: ignore[override]
        """The complex that it is defined on."""
        return self._first.domain

    @property
    def tolerance(self) -> float:
        """How far from the domain a point counts as inside."""
        return self._first.tolerance

    @property
    def bounds(self) -> Floats:
        """(2, D) the lower and upper corner of the box round the domain."""
        return self._first.bounds

    @property
    def has_time(self) -> bool:
        """Whether its last input is a time."""
        return self._first.has_time

    def distance(self, x: ArrayLike) -> Floats:
        """(...,) how far each point is from the domain; NaN for one that is not finite."""
        return self._first.distance(x)

    def sample_points(self, count: int) -> Floats:
        """(count, D) seeded points well inside cells."""
        return self._first.sample_points(count)


class Chain(_Derived):
    """Maps applied one after another, each with its own rule for points outside.

    The composite bends inside the first map's cells, so it is never resampled.

    Parameters
    ----------
    maps
        In the order in which they apply. `g @ f` and `f.then(g)` are `Chain([f, g])`.
    """

    maps: tuple[Map, ...]

    def __init__(self, maps: Iterable[Map]) -> None:
        links: list[Map] = []
        for link in maps:
            if not isinstance(link, Map):
                raise InputError(f"only maps can be chained, not {type(link).__name__}")
            links += link.maps if isinstance(link, Chain) else [link]
        if not links:
            raise InputError("a chain needs at least one map")
        for first, second in itertools.pairwise(links):
            if first.n_outputs != second.n_inputs:
                raise InputError(f"one map gives {first.n_outputs} coordinates, and the next takes {second.n_inputs}")
        super().__init__((links[0].n_inputs, links[-1].n_outputs), links[0].outside, None, None, links[-1].outputs)
        self.maps, self._first = tuple(links), links[0]

    def to_state(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {"maps": self.maps}

    def replace(self, **changes: Any) -> Chain:
        """The chain with the same change, such as `outside="nan"`, made to each of its maps."""
        return Chain(link.replace(**changes) for link in self.maps)

    def __repr__(self) -> str:
        return f"Chain({list(self.maps)})"

    def describe(self) -> dict[str, Any]:
        """The facts that `simplexnet info` shows and exported files carry."""
        links = {str(number): link.describe() for number, link in enumerate(self.maps, 1)}
        facts = {name: fact for name, fact in super().describe().items() if name not in ("outside", "tolerance")}
        return facts | {name: fact for name, fact in links["1"].items() if name == "input_names"} | {"maps": links}

    @property
    def error(self) -> ErrorBound:  # type: ignore[override]
        """Each map's error, magnified by the steepest cells of the maps after it.

        Slopes bound the magnification only where the later domains are convex, so a magnified error is never
        called proven.
        """
        return self._error

    @cached_property
    def _error(self) -> ErrorBound:
        value, kind = self.maps[0].error
        for link in self.maps[1:]:
            if value > 0:
                value, kind = value * link._steepest(), "sampled"
            value, kind = value + link.error.value, max(kind, link.error.kind, key=KINDS.index)
        return ErrorBound(value, kind)

    def __call__(self, x: ArrayLike) -> Floats:
        """(..., m) the values at points of shape (..., D)."""
        values = self.maps[0](x)
        for link in self.maps[1:]:
            values = _passing_nan(link, values)
        return values

    def is_own_rest(self, points: Floats) -> bool:
        """Whether `points` are the domain's own vertices, in order."""
        return self._first.is_own_rest(points)

    def at_vertices(self) -> Floats:
        """(n, m) the value at each vertex of the domain, by index."""
        values = self.maps[0].at_vertices()
        for link in self.maps[1:]:
            values = link.at_vertices() if link.is_own_rest(values) else _passing_nan(link, values)
        return values

    def _jacobian(self, x: ArrayLike, sliding: bool) -> Floats:
        product, values = self.maps[0]._jacobian(x, sliding), self.maps[0](x)
        for link in self.maps[1:]:
            product = _passing_nan(partial(link._jacobian, sliding=sliding), values) @ product
            values = _passing_nan(link, values)
        return product

    def inverse(self) -> Chain:
        """The inverses of the maps, last first."""
        return Chain(link.inverse() for link in reversed(self.maps))


class Gradient(_Derived):
    """The derivative of the map `of`, as a map with m * D outputs, row by row.

    It is exact for that map itself, even where that approximates another. Where the map has values outside its
    domain, its gradient is that at the closest point.
    """

    of: Map

    def __init__(self, of: Map) -> None:
        if isinstance(of, Gradient):
            raise InputError("a gradient jumps between cells, so it has no gradient of its own")
        width = of.n_inputs
        names = {f"grad_{name}": (span.start * width, span.stop * width) for name, span in of.outputs.items()}
        super().__init__((width, of.n_outputs * width), of.outside, EXACT, None, names)
        self.of = self._first = of

    def to_state(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {"of": self.of}

    def replace(self, **changes: Any) -> Gradient:
        """The gradient of the map with these changes."""
        return Gradient(self.of.replace(**changes))

    def __repr__(self) -> str:
        return f"Gradient({self.of})"

    def describe(self) -> dict[str, Any]:
        """The facts that `simplexnet info` shows and exported files carry."""
        inner = self.of.describe()
        shared = {name: inner[name] for name in ("cells", "cell_dimension", "input_names") if name in inner}
        return shared | super().describe() | {"gradient_of": inner}

    def __call__(self, x: ArrayLike) -> Floats:
        """(..., m * D) the derivative at points of shape (..., D)."""
        jacobians = self.of._jacobian(x, False)
        return jacobians.reshape(*jacobians.shape[:-2], self.n_outputs)

    def _jacobian(self, x: ArrayLike, sliding: bool) -> Floats:
        raise InputError("a gradient jumps between cells, so it has no Jacobian; transfer it to a mesh first")


def _passing_nan(function: Callable[[Floats], Floats], x: Floats) -> Floats:
    """`function(x)`, where rows that an earlier map made NaN stay NaN and raise nothing."""
    lost = np.isnan(x).any(axis=-1)
    if x.ndim > 1 and not lost.any():
        return function(x)
    kept = function(x[~lost])
    result = np.full(lost.shape + kept.shape[1:], np.nan)
    result[~lost] = kept
    return result
