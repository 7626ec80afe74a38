"""Evaluate a saved map or an exported network on a file of points."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simplexnet._base.arrays import in_space
from simplexnet._base.checks import Array
from simplexnet._base.errors import FileError, InputError, OutsideError
from simplexnet._base.files import PathLike, replacing
from simplexnet.io.compressed import content_suffix
from simplexnet.io.points import holds_points, read_points, write_points
from simplexnet.io.stored import load_map
from simplexnet.maps.base import Map
from simplexnet.nets.export.runtime import SUFFIXES, onnx_function, read_metadata

# Rows held at a time. A network's working tensors are far larger than its input.
MAP_ROWS, NETWORK_ROWS = 1 << 20, 1 << 14


class _Function(NamedTuple):
    call: Callable[[Array], Array]
    inputs: int
    rows: int


def evaluate_file(source: PathLike, points: PathLike, output: PathLike | None, **changes: Any) -> dict[str, Any]:
    """Write the values at `points` to `output`, and return the counts; with no output, the values too.

    From .npy to .npy it holds one block of rows at a time, so the files may be larger than memory.

    Parameters
    ----------
    source
        A saved map (.npz) or an exported one (.onnx).
    changes
        `outside` or `tolerance`, for a saved map.
    """
    facts = {"points": 0, "outside": 0}

    def counted(blocks: Iterator[Array]) -> Iterator[Array]:
        for block in blocks:
            facts["points"] += len(block)
            facts["outside"] += int(np.isnan(block[:, 0]).sum())
            yield block

    blocks = counted(_blocks(_open(source, changes), points))
    if output is not None and Path(output).suffix.lower() == ".npy":
        _write_blocks(blocks, output)
        return facts
    values = np.concatenate(list(blocks))
    if output is None:
        return facts | {"values": values}
    write_points(values, output)
    return facts


def _open(source: PathLike, changes: dict[str, Any]) -> _Function:
    suffix = Path(source).suffix.lower()
    if suffix not in SUFFIXES:
        f = load_map(source).replace(**changes)
        return _Function(f, f.domain.ambient_dim, MAP_ROWS)
    if suffix != ".onnx":
        raise FileError(f"{source} is a torch program, and loading one can run any code; evaluate the .npz or .onnx")
    if changes:
        raise InputError(f"{', '.join(changes)} is fixed when a network is compiled, and cannot change for {source}")
    facts, run = read_metadata(source), onnx_function(source)
    if "form" not in facts or "values_shape" in facts:
        raise FileError(f"{source} is not a map of points alone")

    def call(x: Array) -> Array:
        if x.shape[1] == 3 and facts["inputs"] == 2 and not x[:, 2].any():
            x = x[:, :2]
        if x.shape[1] != facts["inputs"]:
            raise InputError(f"{source} takes points of {facts['inputs']} coordinates, not {x.shape[1]}")
        moved = x - np.array(facts.get("input_origin", 0.0))
        return run(moved.astype(facts["dtype"])) + np.array(facts.get("output_origin", 0.0))

    return _Function(call, facts["inputs"], NETWORK_ROWS)


def _blocks(function: _Function, path: PathLike) -> Iterator[Array]:
    points = read_points(path)
    if not holds_points(path):
        if (points.shape[1], function.inputs) == (2, 3):  # Loading dropped the mesh's zero coordinate.
            points = in_space(points)
        if isinstance(function.call, Map) and function.call.is_own_rest(points):
            yield function.call.at_vertices()
            return
    for start in range(0, max(len(points), 1), function.rows):
        if content_suffix(path) == ".npy":
            points = read_points(path)  # A new mapping lets go of the pages that were read.
        try:
            yield function.call(points[start : start + function.rows])
        except OutsideError as error:
            where = f", counting from row {start:,}" if start else ""
            raise OutsideError(f"{path}{where}: {error}") from error


def _write_blocks(blocks: Iterator[Array], path: PathLike) -> None:
    """Write a .npy file whose length is known only at the end. Its header has room for any length."""
    with replacing(path) as draft, draft.open("wb") as file:
        first = next(blocks)
        header = np.lib.format.header_data_from_array_1_0(first) | {"fortran_order": False}
        np.lib.format.write_array_header_1_0(file, header)
        rows = len(first)
        first.tofile(file)
        for block in blocks:
            rows += len(block)
            block.tofile(file)
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, header | {"shape": (rows, first.shape[1])})
