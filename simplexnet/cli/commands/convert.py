"""simplexnet convert"""

from pathlib import Path
from typing import Annotated

import typer

from simplexnet.cli.output import Json, Lossy, Output, report

EDITS = "mesh"


def command(
    mesh: Annotated[Path, typer.Argument(help="The mesh to read.")],
    output: Output,
    lossy: Lossy = False,
    as_json: Json = False,
) -> None:
    """Write a mesh in another format, as a simplicial complex."""
    from simplexnet.io.mesh.meshes import load_with_origin, save_mesh
    from simplexnet.workflows.describe import counts

    K, origin = load_with_origin(mesh)
    lost = save_mesh(K, output, lossy, origin)
    report({"output": output, **counts(K), "left_out": [*origin.left_out, *lost]}, as_json)
