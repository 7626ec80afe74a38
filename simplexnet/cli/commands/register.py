"""simplexnet register"""

from pathlib import Path
from typing import Annotated

import typer

from simplexnet._base.checks import given
from simplexnet.cli.networks import Outside
from simplexnet.cli.output import Json, Lossy, progress, report
from simplexnet.cli.shapes import Result, check_result, write_result


def command(
    source: Annotated[Path, typer.Argument(help="The surface or planar mesh that moves, such as a template.")],
    target: Annotated[Path, typer.Argument(help="The mesh that it is laid onto, such as a scan.")],
    output: Result,
    landmarks: Annotated[
        Path | None,
        typer.Option(help="A table: on each row a vertex of the source, from 0, and its point on the target."),
    ] = None,
    outside: Outside = None,
    lossy: Lossy = False,
    as_json: Json = False,
) -> None:
    """Lay one mesh onto a different one, from a few landmarks or from a rough alignment."""
    from simplexnet.io.mesh.meshes import load
    from simplexnet.maps.shaping.register import register
    from simplexnet.workflows.shaping import read_handles

    check_result(output)
    A, B = load(source), load(target)
    pairs = read_handles(landmarks, B.ambient_dim) if landmarks else None
    with progress() as show:
        f = register(A, B, pairs, progress=show, **given(outside=outside))
    report(write_result(f, source, output, lossy), as_json)
