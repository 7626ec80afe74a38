"""The two presets, and how the members of an ensemble are designed and trained."""

from typing import Any, NamedTuple

import numpy as np
from torch import nn

from simplexnet._base.checks import Array, Floats, given, one_of, positive, whole
from simplexnet._base.errors import InputError
from simplexnet.filtering.dependence import METHODS, dependence
from simplexnet.learn.graphs import filtered
from simplexnet.learn.tabular.complexes import draw_complexes, pilot
from simplexnet.learn.tabular.ensemble import Design
from simplexnet.learn.training import Schedule
from simplexnet.nets.hnn.architectures import ARCHITECTURES
from simplexnet.topology.complex import Complex

PRESETS = ("default", "paper")
VALIDATIONS = 40  # in a full run
PATIENCE = 16  # of those validations

# The default length of training is counted in weights times rows, never timed, so that a fit can be repeated.
TRAINING_WORK = {"default": 3.2e10, "paper": 5.5e10}  # for one member
STEP_WORK = 7e6  # what the calls of one step cost, whatever its size
UPDATE_ROWS = 64  # what the optimiser's update costs, as rows

# The members take turns among these (power of a column's share that sets its gain, smoothness). Trusting
# the pilot suits sharp effects of a few columns; doubting it suits smooth ones that trees find hard.
EMBEDDING_SETTINGS = [(0.4, 1.5), (0.5, 1.0), (0.25, 2.0), (0.5, 1.5)]


class Recipe(NamedTuple):
    """An estimator's parameters, checked, with the preset's choice wherever it had None."""

    preset: str
    architecture: str
    dependence: str
    n_members: int
    channels: int
    complex_size: int
    clique_size: int
    complex: Complex | None  # on the columns
    max_dim: int
    max_parameters: int
    max_epochs: int | None
    batch_size: int
    learning_rate: float
    validation_fraction: float

    @classmethod
    def of(cls, parameters: dict[str, Any], rows: int, columns: int) -> "Recipe":
        paper = one_of(parameters["preset"], PRESETS, "preset") == "paper"
        chosen: dict[str, Any] = {
            "dependence": "pearson" if paper else "target",
            "n_members": 1 if paper else 6,
            "channels": 1 if paper else 12 if rows > 8000 and columns <= 20 else 8,
            "complex_size": 36 if rows > 1000 else 24,
            "batch_size": 224 if rows > 8000 else 96 if rows > 1500 else 32,
            "learning_rate": 0.01,
            "clique_size": 4,
        } | {name: value for name, value in parameters.items() if value is not None}
        recipe = cls._make(chosen.get(name) for name in cls._fields)
        one_of(recipe.architecture, ARCHITECTURES, "architecture")
        one_of(recipe.dependence, ("target", *METHODS), "dependence")
        for name in ("n_members", "channels", "complex_size", "clique_size", "max_dim", "max_parameters", "batch_size"):
            whole(getattr(recipe, name), name, 1)
        if recipe.max_epochs is not None:
            whole(recipe.max_epochs, "max_epochs", 1)
        if parameters["complex"] is not None and given(
            clique_size=parameters["clique_size"], dependence=parameters["dependence"]
        ):
            raise InputError("clique_size and dependence describe a complex to learn, so leave them out with complex=")
        positive(recipe.learning_rate, "learning_rate")
        if positive(recipe.validation_fraction, "validation_fraction") >= 1:
            raise InputError(f"validation_fraction must be below 1, not {recipe.validation_fraction}")
        return recipe

    def designs(self, x: Floats, ranks: Array, y: Array, weights: Floats, rng: np.random.Generator) -> list[Design]:
        """One for each member."""
        paper, limits = self.preset == "paper", (self.max_dim, self.max_parameters)
        if self.dependence == "target" or not paper:
            relevance = pilot(ranks, y, weights, 4 * self.complex_size, rng)
        if self.complex is not None:
            complexes = [self.complex] * self.n_members
        elif self.dependence == "target":
            complexes = draw_complexes(relevance, self.n_members, self.complex_size, self.clique_size, rng)
        else:
            complexes = [filtered(dependence(x, self.dependence), self.clique_size)] * self.n_members
        if paper:
            return [Design(K, self.architecture, self.channels, 1, None, 0, *limits) for K in complexes]
        designs = []
        for member, K in enumerate(complexes):
            power, smoothness = EMBEDDING_SETTINGS[member % len(EMBEDDING_SETTINGS)]
            gains = relevance.shares**power
            gains /= np.sqrt(relevance.shares @ gains**2)
            designs.append(Design(K, self.architecture, self.channels, 16, gains, smoothness, *limits))
        return designs

    def schedule(self, member: nn.Module, rows: int) -> Schedule:
        """How to train `member` on that many rows."""
        paper, batch = self.preset == "paper", min(self.batch_size, rows)
        epoch = rows // batch
        if self.max_epochs is not None:
            steps = self.max_epochs * epoch
            validations = self.max_epochs * min(epoch, -(-VALIDATIONS // self.max_epochs))
        else:
            wanted = max(100 * epoch, 2000) if paper else max(40 * epoch, min(200 * epoch, 600))
            weights = sum(parameter.numel() for parameter in member.parameters())
            affordable = int(TRAINING_WORK[self.preset] / (weights * (batch + UPDATE_ROWS) + STEP_WORK))
            steps = max(min(wanted, affordable), 8 * epoch, 200)
            validations = min(VALIDATIONS, steps // 10)
        plain = Schedule(validations, steps // validations, batch, self.learning_rate, patience=PATIENCE)
        if paper:
            return plain
        decay = float(np.clip(50 / rows, 0.01, 0.1))  # Few rows need more of it, and many are hurt by it.
        # A readout unit adds up thousands of neurons, so its weights need smaller steps than the others.
        return plain._replace(weight_decay=decay, averaging=100, rate_factors={"unit.readout": 0.2})
