"""simplexnet subdivide"""

from pathlib import Path
from typing import Annotated

import typer

from simplexnet.cli.output import Json, Lossy, MaxCells, Output, report
from simplexnet.geometry.subdivision.subdivide import MAX_CELLS, subdivide

EDITS = "mesh"


def command(
    mesh: Annotated[Path, typer.Argument(help="The mesh to read.")],
    output: Output,
    method: Annotated[str, typer.Option(help="barycentric, or edgewise, which keeps shapes.")] = "barycentric",
    times: Annotated[int, typer.Option(help="How often to subdivide.")] = 1,
    max_cells: MaxCells = MAX_CELLS,
    lossy: Lossy = False,
    as_json: Json = False,
) -> None:
    """Split every cell of a mesh, and carry its point and cell data over."""
    from simplexnet.io.mesh.meshes import load_with_origin, save_mesh
    from simplexnet.workflows.describe import counts

    K, origin = load_with_origin(mesh)
    finer = subdivide(K, method, times, max_cells=max_cells)
    lost = save_mesh(finer, output, lossy, origin)
    report({"output": output, **counts(finer), "left_out": [*origin.left_out, *lost]}, as_json)
