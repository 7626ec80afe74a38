"""simplexnet subdivide"""

from pathlib import Path
from typing import Annotated

import typer

from simplexnet.cli.meshes import Part, Step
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
    step: Step = -1,
    group: Part = None,
    as_json: Json = False,
) -> None:
    """Split every cell of a mesh, and carry its point and cell data over."""
    from simplexnet.io.mesh.losses import left_behind
    from simplexnet.io.mesh.meshes import save_mesh
    from simplexnet.workflows.describe import counts
    from simplexnet.workflows.subjects import read_part

    K, origin = read_part(mesh, step, group)
    finer = subdivide(K, method, times, max_cells=max_cells)
    origin = origin._replace(left_out=(*origin.left_out, *left_behind(K, finer)))
    lost = save_mesh(finer, output, lossy, origin)
    report({"output": output, **counts(finer), "left_out": [*origin.left_out, *lost]}, as_json)
