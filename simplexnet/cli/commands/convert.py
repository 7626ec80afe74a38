"""simplexnet convert"""

from pathlib import Path
from typing import Annotated

import typer

from simplexnet.cli.meshes import Part, Step
from simplexnet.cli.output import Json, Lossy, Output, report

EDITS = "mesh"


def command(
    mesh: Annotated[Path, typer.Argument(help="The mesh to read.")],
    output: Output,
    lossy: Lossy = False,
    step: Step = -1,
    group: Part = None,
    as_json: Json = False,
) -> None:
    """Write a mesh in another format, with its own elements and groups where that can hold them."""
    from simplexnet.io.mesh.meshes import save_mesh
    from simplexnet.workflows.describe import counts
    from simplexnet.workflows.subjects import read_part

    K, origin = read_part(mesh, step, group)
    lost = save_mesh(K, output, lossy, origin)
    report({"output": output, **counts(K), "left_out": [*origin.left_out, *lost]}, as_json)
