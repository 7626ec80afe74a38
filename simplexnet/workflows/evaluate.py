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
from simplexnet.io.points import TEXT, axis_names, holds_points, plain_points, read_points, write_text
from simplexnet.io.save import save
from simplexnet.io.stored import load_map
from simplexnet.maps.names import as_fields, written_names
from simplexnet.nets.export.runtime import SUFFIXES, onnx_function, read_metadata
from simplexnet.topology.complex import Complex

# The most rows held at a time, and the most values in one layer of a network for all of those rows.
MAP_ROWS, NETWORK_ROWS, ACTIVATIONS = 1 << 20, 1 << 14, 1 << 21


class _Function(NamedTuple):
    call: Callable[[Array], Array]
    facts: dict[str, Any]  # the map's description, or the network's metadata
    rows: int


class _Input(NamedTuple):
    points: Array
    others: Any = None  # a frame with the text of a table's other columns, if it has any
    mesh: Complex | None = None


class Evaluation(NamedTuple):
    """The counts of an evaluation, and what was not written to a file."""

    facts: dict[str, Any]
    values: Array | None = None  # (n, m)
    others: Any = None  # a frame with the text of the input's other columns, if it has any


def evaluate_file(
    source: PathLike, points: PathLike, output: PathLike | None, time: float | None = None, **changes: Any
) -> Evaluation:
    """Write the values at `points` to `output`, or with no output return them.

    A table gets the input's other columns and then the values, and a mesh file gets them as point fields.
    From .npy to .npy it holds one block of rows at a time, so the files may be larger than memory.

    Parameters
    ----------
    source
        A saved map (.npz) or an exported one (.onnx).
    time
        For a map of time, the time of every point.
    changes
        `outside` or `tolerance`, for a saved map.
    """
    function = _open(source, changes)
    function = function if time is None else _at_time(function, time)
    given = _read(points, function.facts)
    facts = {"points": len(given.points)}
    if function.facts.get("form") != "relu":  # A ReLU network has a value everywhere, so it cannot tell.
        facts["outside"] = 0

    def counted(blocks: Iterator[Array]) -> Iterator[Array]:
        for block in blocks:
            if "outside" in facts:
                facts["outside"] += int(np.isnan(block[np.isnan(block[:, 0])]).all(axis=1).sum())
            yield block

    blocks = counted(_blocks(function, given.points, points))
    if output is None:
        return Evaluation(facts, np.concatenate(list(blocks)), given.others)
    if Path(output).suffix.lower() == ".npy":
        _write_blocks(blocks, output)
    elif content_suffix(output) in TEXT:
        _write_table(np.concatenate(list(blocks)), function.facts, given.others, output)
        return Evaluation(facts)
    else:
        _write_mesh(np.concatenate(list(blocks)), function.facts, given, output)
    left_out = [] if given.others is None else [f"column {name!r}" for name in given.others]
    return Evaluation(facts | ({"left_out": left_out} if left_out else {}))


def _open(source: PathLike, changes: dict[str, Any]) -> _Function:
    suffix = Path(source).suffix.lower()
    if content_suffix(source) in (*TEXT, ".npy"):
        raise FileError(f"{source} is no map; name the map (.npz or .onnx) first, and the points second")
    if suffix not in SUFFIXES:
        f = load_map(source)
        f = f.replace(**changes) if changes else f
        return _Function(f, f.describe(), MAP_ROWS)
    if suffix != ".onnx":
        raise FileError(f"{source} is a torch program, and loading one can run any code; evaluate the .npz or .onnx")
    if changes:
        raise InputError(f"{', '.join(changes)} is fixed when a network is compiled, and cannot change for {source}")
    facts, run = read_metadata(source), onnx_function(source)
    if "targets" in facts:
        raise FileError(f"{source} is a model of a table; give its .npz to `simplexnet hnn predict`")
    if "form" not in facts or "values_shape" in facts:
        raise FileError(f"{source} is not a map of points alone")

    planar = facts["inputs"] - _has_time(facts) == 2

    def call(x: Array) -> Array:
        if planar and x.shape[1] == facts["inputs"] + 1 and not x[:, 2].any():
            x = np.delete(x, 2, axis=1)
        if x.shape[1] != facts["inputs"]:
            raise InputError(f"{source} takes points of {facts['inputs']} coordinates, not {x.shape[1]}")
        moved = x - np.array(facts.get("input_origin", 0.0))
        return run(moved.astype(facts["dtype"])) + np.array(facts.get("output_origin", 0.0))

    # The routed form computes one cell's units for a point, and the others compute them all.
    widest = facts["outputs"] if facts["form"] == "routed" else max(layer["width"] for layer in facts["layers"])
    return _Function(call, facts, min(max(1, ACTIVATIONS // widest), NETWORK_ROWS))


def _has_time(facts: dict[str, Any]) -> bool:
    return "t" in facts.get("input_names", ())


def _at_time(function: _Function, time: float) -> _Function:
    """A function of space and time as one of space alone."""
    call, facts, rows = function
    if not _has_time(facts):
        raise InputError("--time goes with a map of time, and this map has no such input")
    of_space: dict[str, Any] = facts | {"inputs": facts["inputs"] - 1, "input_names": []}
    return _Function(lambda x: call(np.c_[x, np.full(len(x), time)]), of_space, rows)


def _read(path: PathLike, facts: dict[str, Any]) -> _Input:
    count, names = facts["inputs"], facts.get("input_names")
    if not holds_points(path):
        from simplexnet.io.mesh.meshes import load

        K = load(path)
        if _has_time(facts):
            raise InputError(f"the map needs a time, which {path} lacks; give --time, or a table with a column t")
        return _Input(in_space(K.points, min(count, 3)), mesh=K)  # Loading drops a coordinate that is always zero.
    if content_suffix(path) == ".npy":
        return _Input(read_points(path))
    if not names and (points := plain_points(path)) is not None and points.shape[1] == count:
        return _Input(points)
    from simplexnet.io.coordinates import coordinates, input_columns
    from simplexnet.io.tables.tables import Table

    table = Table(path)
    inputs = input_columns(table, count, names)
    others = [name for name in table.places if name not in inputs]
    return _Input(coordinates(table, inputs)[0], table.text(others) if others else None)


def _blocks(function: _Function, points: Array, path: PathLike) -> Iterator[Array]:
    mapped = 0
    for start in range(0, max(len(points), 1), function.rows):
        if content_suffix(path) == ".npy" and start >= mapped + NETWORK_ROWS:
            points, mapped = read_points(path), start  # A new mapping lets go of the pages that were read.
        try:
            yield function.call(points[start : start + function.rows])
        except OutsideError as error:
            where = f", counting from row {start:,}" if start else ""
            raise OutsideError(f"{path}{where}: {error}") from error


def _column_names(facts: dict[str, Any]) -> list[str]:
    """A name for each output: T, or u_x, u_y and u_z, or S_1 to S_6."""
    names = axis_names(facts["outputs"])
    for name, (start, stop) in written_names(facts).items():
        parts = "xyz"[: stop - start] if stop - start <= 3 else range(1, stop - start + 1)
        names[start:stop] = [f"{name}_{part}" for part in parts] if stop - start > 1 else [name]
    return names


def _write_table(values: Array, facts: dict[str, Any], others: Any, path: PathLike) -> None:
    names, (separator, has_header) = _column_names(facts), TEXT[content_suffix(path)]
    if others is None and (not has_header or all(map(str.isidentifier, names))):
        write_text(values, path, names)
        return
    import pandas as pd

    from simplexnet.io.tables.writing import beside, write_cells

    results = pd.DataFrame(values, columns=names, copy=False)
    write_cells(results if others is None else beside(others, results), path, separator)


def _write_mesh(values: Array, facts: dict[str, Any], given: _Input, path: PathLike) -> None:
    K = given.mesh
    if K is None:
        spatial = [i for i, name in enumerate(facts.get("input_names", ())) if name != "t"] or slice(None)
        K = Complex(np.arange(len(values))[:, None], given.points[:, spatial])
    fields = as_fields(values, facts)
    replaced = {f"{name} (input)": K.point_data[name] for name in fields if name in K.point_data}
    save(K.with_data(replaced | fields), path)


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
