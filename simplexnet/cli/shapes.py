"""The option and the last step of the commands whose result is a map of a mesh, or that mesh moved."""

from pathlib import Path
from typing import Annotated, Any

import typer

from simplexnet._base.files import is_archive
from simplexnet.cli.networks import check_folder, check_output, write_map
from simplexnet.nets.export.runtime import SUFFIXES

Result = Annotated[
    Path,
    typer.Option("--output", "-o", help="A mesh file for the moved mesh, .npz for the map, or .onnx, .pt or .pt2."),
]


def _holds_map(output: Path) -> bool:
    return is_archive(output) or output.suffix.lower() in SUFFIXES


def check_result(output: Path) -> None:
    """Refuse a place that the result cannot be written in, before the work is done."""
    if _holds_map(output):
        return check_output(output)
    from simplexnet.io.mesh.formats.registry import explaining, format_of

    with explaining("write", output):
        format_of(output)
    check_folder(output)


def write_result(f: Any, mesh: Path, output: Path, lossy: bool) -> dict[str, Any]:
    """Write the map, or the file `mesh` as the map moves it. Returns the facts to report."""
    if _holds_map(output):
        return write_map(f, output)
    from simplexnet.workflows.warp import warp_file

    facts = warp_file(f, mesh, output, lossy=lossy)
    return {"output": output, "points": facts["points"], **f.notes, "left_out": facts["left_out"]}
