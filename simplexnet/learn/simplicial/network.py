"""A fitted classifier as a torch module."""

import math
from typing import Any

import torch
from torch import Tensor

from simplexnet.maps.plmap import PLMap
from simplexnet.nets.graph.operators import add_constant
from simplexnet.nets.routed.graph import Plan
from simplexnet.nets.routed.routed import RoutedNetwork
from simplexnet.nets.routed.simplices import SimplexPlan

PARTITIONED = 3  # With more features, a graph of fixed shape takes minutes to plan.


class ClassifierNetwork(RoutedNetwork):
    """(..., D) -> (..., classes): the closest point of the box, the routed network of the scores, and a softmax."""

    _box: Tensor
    _e: Tensor

    def __init__(self, scores: PLMap, facts: dict[str, Any]) -> None:
        super().__init__(scores.replace(outside="nan"))
        self.facts = facts
        add_constant(self, "_box", scores.bounds, self.dtype)
        add_constant(self, "_e", math.e, self.dtype)

    def plan(self, precision: float) -> Plan:
        if self.in_features <= PARTITIONED:
            return super().plan(precision)
        return Plan([SimplexPlan(self.map.locator, self.tolerance, self.tolerance, None, None)])

    def rows(self, x: Tensor, values: Tensor | None = None) -> Tensor:
        lower, upper = self._box.unbind()
        scores = super().rows(torch.where(x < lower, lower, torch.where(x > upper, upper, x)), values)
        odds = self._e ** (scores - scores.amax(dim=1)[:, None])  # in the operators that a map's graph has
        return odds / odds.sum(dim=1)[:, None]

    def metadata(self) -> dict[str, Any]:
        """The order of the columns and of the classes, and how the graph finds a cell."""
        return self.facts | {"routing": self._planned().describe()}
