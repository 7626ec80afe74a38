"""Store a grid's table in an .onnx file as briefly as it came. The runtime widens it once, as it loads."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from simplexnet._base.checks import Array
from simplexnet.maps.grids.grid import GridMap

NARROW = (np.uint8, np.int8, np.int16, np.uint16, np.float16, np.float32)


def from_brief(f: GridMap, values: Tensor) -> Tensor:
    """The same values, computed from a table of the narrowest type that holds them.

    What the map's notes say was done to a file's numbers is undone for that: a scaling, and adding the positions.
    """
    table = values.detach().numpy()
    if (narrow := _narrowed(table, 0)) is not None:
        return torch.tensor(narrow).to(values.dtype)
    slope, offset = f.notes.get("nifti_scaling", (1.0, 0.0))
    positions, lattice = np.zeros((f.n_inputs, f.n_outputs)), f.lattice  # takes a node to what was added there
    if moved := f.notes.get("displacement"):
        positions = np.eye(f.n_inputs, f.n_outputs, f.outputs[moved].start if moved in f.outputs else 0)
    if values.dtype != torch.float64 or not (moved or "nifti_scaling" in f.notes):
        return values
    largest = np.fmax.reduce(np.abs(table).reshape(-1, f.n_outputs)) + np.abs(f.bounds).max(axis=0) @ positions
    rounding = 4 * math.ulp(1) * (largest + abs(offset)) / abs(slope)
    if (narrow := _narrowed((table - offset - lattice.points() @ positions) / slope, rounding)) is None:
        return values
    added = torch.tensor(offset + lattice.origin @ positions)
    for number, (axis, direction) in enumerate(zip(f.axes, lattice.matrix.T @ positions, strict=True)):
        if direction.any():
            added = added + torch.tensor(axis.reshape(-1, *[1] * (f.n_inputs - number))) * torch.tensor(direction)
    wide = torch.tensor(narrow).to(values.dtype)
    return (wide if slope == 1 else wide * slope) + added


def _narrowed(table: Array, rounding: Any) -> Array | None:
    """The table in the first narrower type that holds each column to within its `rounding`, if there is one."""

    def cast(part: Array, kind: Any) -> Array | None:
        with np.errstate(invalid="ignore", over="ignore"):
            narrow = (part.round() if np.issubdtype(kind, np.integer) else part).astype(kind)
            same = (np.abs(narrow - part) <= rounding) | (np.isnan(narrow) & np.isnan(part))
        return narrow if same.all() else None

    sample = table.reshape(-1, table.shape[-1])[::997]
    kinds = (kind for kind in NARROW if np.dtype(kind).itemsize < table.itemsize and cast(sample, kind) is not None)
    return next((narrow for kind in kinds if (narrow := cast(table, kind)) is not None), None)
