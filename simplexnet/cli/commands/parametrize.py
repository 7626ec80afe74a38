"""simplexnet parametrize"""

from pathlib import Path
from typing import Annotated

import typer

from simplexnet._base.checks import given
from simplexnet.cli.networks import Outside
from simplexnet.cli.output import Json, Lossy, progress, report
from simplexnet.cli.shapes import Result, check_result, write_result


def command(
    mesh: Annotated[Path, typer.Argument(help="A surface of genus 0, with one boundary or none.")],
    shape: Annotated[str, typer.Argument(help="disc or sphere.")],
    output: Result,
    boundary: Annotated[str, typer.Option(help="A disc's outline: free, or circle for the unit circle.")] = "free",
    outside: Outside = None,
    lossy: Lossy = False,
    as_json: Json = False,
) -> None:
    """Map a surface one-to-one into the plane or onto the sphere, with little distortion."""
    from simplexnet.io.mesh.meshes import load
    from simplexnet.maps.shaping.parametrize import parametrize

    check_result(output)
    with progress() as show:
        f = parametrize(load(mesh), shape, boundary=boundary, progress=show, **given(outside=outside))
    report(write_result(f, mesh, output, lossy), as_json)
