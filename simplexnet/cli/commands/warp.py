"""simplexnet warp"""

from pathlib import Path
from typing import Annotated

import typer

from simplexnet.cli.networks import Outside, Tolerance
from simplexnet.cli.output import Json, Lossy, Output, note, report

EDITS = "mesh"


def command(
    map_file: Annotated[Path, typer.Argument(metavar="MAP", help="A saved map (.npz).")],
    mesh: Annotated[Path, typer.Argument(help="A mesh, or points as .npy or a text table.")],
    output: Output,
    outside: Outside = None,
    tolerance: Tolerance = None,
    lossy: Lossy = False,
    step: Annotated[int | None, typer.Option(help="Write only this time step, counted from 0.")] = None,
    as_json: Json = False,
) -> None:
    """Move a mesh or a point cloud by a map, keeping its cells, data, textures and materials."""
    from simplexnet.io.stored import load_map
    from simplexnet.workflows.warp import warp_file

    facts = warp_file(load_map(map_file), mesh, output, outside=outside, tolerance=tolerance, lossy=lossy, step=step)
    if "torn_edges" in facts:
        note(
            f"warning: the result is torn, by up to {facts['largest_tear']:.3g}, where two parts of the map's mesh are "
            "equally near. `simplexnet cage` and `simplexnet fit` make maps that are continuous there."
        )
    report({"output": output, **facts}, as_json)
