"""`simplexnet warp`"""

from pathlib import Path
from typing import Annotated

import typer

from simplexnet.cli.output import Json, Lossy, Output, report


def command(
    map_file: Annotated[Path, typer.Argument(metavar="MAP", help="A saved map (.npz).")],
    mesh: Annotated[Path, typer.Argument(help="A mesh, or points as .npy or a text table.")],
    output: Output,
    outside: Annotated[
        str | None,
        typer.Option(help="For points outside the map: raise, nearest, extend or nan. By default, the map's own rule."),
    ] = None,
    tolerance: Annotated[
        float | None, typer.Option(help="How far from the map a point still counts as inside.")
    ] = None,
    lossy: Lossy = False,
    as_json: Json = False,
) -> None:
    """Move a mesh or a point cloud by a map, keeping its cells, data, textures and materials."""
    from simplexnet.io.stored import load_map
    from simplexnet.io.warp import warp_file

    facts = warp_file(load_map(map_file), mesh, output, outside=outside, tolerance=tolerance, lossy=lossy)
    report({"output": output, **facts}, as_json)
