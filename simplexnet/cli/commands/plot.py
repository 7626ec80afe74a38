"""simplexnet plot"""

from pathlib import Path
from typing import Annotated

import typer

from simplexnet._base.checks import given
from simplexnet._base.files import is_archive
from simplexnet.cli.grids import Box, Vectors, corners
from simplexnet.cli.meshes import Displacement, Part, Step
from simplexnet.cli.output import Json, report


def command(
    file: Annotated[Path, typer.Argument(help="A mesh, points, a grid, a saved map or model, a graph or a table.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help=".png, .jpg, .svg, .pdf, or .html for a page that can be rotated.")
    ],
    deformed: Annotated[Path | None, typer.Argument(help="The same mesh in another pose.")] = None,
    view: Annotated[str | None, typer.Option(help="mesh, convergence, persistence, regions, graph or layers.")] = None,
    color: Annotated[
        str | None, typer.Option(help="A field, or u[2] for a component; for a map also stretch, volume or error.")
    ] = None,
    displacement: Displacement = None,
    time: Annotated[float | None, typer.Option(help="When to draw a map of time; by default its last step.")] = None,
    truth: Annotated[str | None, typer.Option(help="The formula or saved map to measure the error from.")] = None,
    cut: Annotated[float, typer.Option(help="The share of a volume's cells that the cut-away keeps.")] = 0.5,
    up: Annotated[str | None, typer.Option(help="The axis that points up; by default y for glTF, else z.")] = None,
    title: Annotated[str | None, typer.Option(help="By default, the file's name.")] = None,
    max_drawn: Annotated[int | None, typer.Option(help="Refuse to draw more simplices than this.")] = None,
    step: Step = -1,
    group: Part = None,
    box: Box = None,
    vectors: Vectors = None,
    as_json: Json = False,
) -> None:
    """Draw a mesh, a deformation, a field, a map's convergence, persistence, a TMFG or a model's layers."""
    from simplexnet.io.stored import load_map
    from simplexnet.plotting.plot import check_path, plot
    from simplexnet.plotting.scene import upright
    from simplexnet.workflows.pictures import read_picture

    check_path(output)
    thing = read_picture(
        file, deformed, displacement, view=view, color=color, step=step, group=group, box=corners(box), vectors=vectors
    )
    exact = load_map(truth) if truth and is_archive(truth) else truth
    options = given(view=view, color=color, truth=exact, time=time, max_drawn=max_drawn)
    plot(thing, path=output, title=file.name if title is None else title, cut=cut, up=up or upright(file), **options)
    report({"output": output, "bytes": output.stat().st_size}, as_json)
