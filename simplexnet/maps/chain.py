"""Composition by chaining. The composite bends inside the first map's cells, so resampling would be wrong."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Floats
from simplexnet._base.errors import InputError
from simplexnet.maps.base import KINDS, ErrorBound, Map
from simplexnet.maps.plmap import PLMap


class Chain(Map):
    """Maps applied one after another, each with its own rule for points outside.

    Parameters
    ----------
    maps
        In the order in which they apply. `g @ f` and `f.then(g)` are `Chain([f, g])`.
    """

    maps: tuple[PLMap, ...]

    def __init__(self, maps: Iterable[Map]) -> None:
        links: list[PLMap] = []
        for link in maps:
            if not isinstance(link, PLMap | Chain):
                raise InputError(f"only maps can be chained, not {type(link).__name__}")
            links += link.maps if isinstance(link, Chain) else [link]
        if not links:
            raise InputError("a chain needs at least one map")
        for first, second in itertools.pairwise(links):
            if (gives := first.values.shape[1]) != second.domain.ambient_dim:
                raise InputError(f"one map gives {gives} coordinates, and the next takes {second.domain.ambient_dim}")
        self.maps = tuple(links)
        self.domain = links[0].domain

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
        return {
            "inputs": self.domain.ambient_dim,
            "outputs": self.maps[-1].values.shape[1],
            "error": self.error.value,
            "error_kind": self.error.kind,
            "maps": {str(number): link.describe() for number, link in enumerate(self.maps, 1)},
        }

    @cached_property
    def error(self) -> ErrorBound:
        """Each map's error, magnified by the steepest cells of the maps after it.

        Slopes bound the magnification only where the later domains are convex, so a magnified error is never
        called proven.
        """
        value, kind = self.maps[0].error
        for link in self.maps[1:]:
            if value > 0:
                value *= float(np.linalg.norm(link.gradients[link.locator.usable], 2, axis=(1, 2)).max())
                kind = "sampled"
            value, kind = value + link.error.value, max(kind, link.error.kind, key=KINDS.index)
        return ErrorBound(value, kind)

    def __call__(self, x: ArrayLike) -> Floats:
        """(..., m) the values at points of shape (..., D)."""
        values = self.maps[0](x)
        for link in self.maps[1:]:
            values = _passing_nan(link, values)
        return values

    def at_vertices(self) -> Floats:
        """(n, m) the value at each vertex of the domain, by index."""
        values = self.maps[0].values
        for link in self.maps[1:]:
            values = link.values if link.is_own_rest(values) else _passing_nan(link, values)
        return values

    def jacobian(self, x: ArrayLike) -> Floats:
        """(..., m, D) the derivative at each point, by the chain rule."""
        product = self.maps[0].jacobian(x)
        values = self.maps[0](x)
        for link in self.maps[1:]:
            product = _passing_nan(link.jacobian, values) @ product
            values = _passing_nan(link, values)
        return product

    def inverse(self) -> Chain:
        """The inverses of the maps, last first."""
        return Chain(link.inverse() for link in reversed(self.maps))


def _passing_nan(function: Callable[[Floats], Floats], x: Floats) -> Floats:
    """`function(x)`, where rows that an earlier map made NaN stay NaN and raise nothing."""
    lost = np.isnan(x[..., 0])
    if x.ndim > 1 and not lost.any():
        return function(x)
    kept = function(x[~lost])
    result = np.full(lost.shape + kept.shape[1:], np.nan)
    result[~lost] = kept
    return result
