"""A fitted classifier as a torch module."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from simplexnet.maps.plmap import PLMap
from simplexnet.nets.compile import compile


class ClassifierNetwork(nn.Module):
    """(..., D) -> (..., classes): the closest point of the box, the routed network of the scores, and a softmax."""

    bounds: Tensor

    def __init__(self, scores: PLMap, facts: dict[str, Any]) -> None:
        super().__init__()
        self.scores, self.facts = compile(scores.replace(outside="nan")), facts
        self.register_buffer("bounds", torch.tensor(scores.bounds))

    def forward(self, x: Tensor) -> Tensor:
        lower, upper = self.bounds.unbind()
        return self.scores(torch.where(x < lower, lower, torch.where(x > upper, upper, x))).softmax(dim=-1)

    def example_inputs(self) -> tuple[Tensor]:
        """Points in the box and round it, to trace and to check an export with."""
        lower, upper = self.scores.map.bounds
        x = lower + (upper - lower) * np.random.default_rng(0).uniform(-0.2, 1.2, (256, len(lower)))
        return (torch.tensor(x).to(self.bounds),)

    def metadata(self) -> dict[str, Any]:
        """The order of the columns and of the classes, and the facts about the network of the scores."""
        return self.facts | {"scores": self.scores.metadata()}
