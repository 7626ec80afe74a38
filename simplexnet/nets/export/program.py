"""Write a .pt2 file, through `torch.export`."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from simplexnet.nets.export.runtime import METADATA
from simplexnet.nets.graph.tracing import plain_operators


def exported_program(module: nn.Module, inputs: tuple[Tensor, ...]) -> torch.export.ExportedProgram:
    """The module's graph, for any batch."""
    shapes = torch.export.ShapesCollection()
    shapes[inputs[0]] = {0: torch.export.Dim.DYNAMIC}
    with plain_operators():
        return torch.export.export(module, inputs, dynamic_shapes=shapes.dynamic_shapes(module, inputs), strict=False)


def write(module: nn.Module, inputs: tuple[Tensor, ...], metadata: str, path: Path) -> Callable[..., Tensor]:
    """Write the file, and return what loading it gives."""
    program = exported_program(module, inputs)
    program.example_inputs = None  # They may be rows of the user's data.
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # It holds paths of this machine.
    with path.open("wb") as file:
        torch.export.save(program, file, extra_files={METADATA: metadata})
    with path.open("rb") as file:
        return torch.export.load(file).module()
