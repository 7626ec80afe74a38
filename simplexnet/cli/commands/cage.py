"""simplexnet cage"""

from pathlib import Path
from typing import Annotated

import typer

from simplexnet._base.checks import given
from simplexnet.cli.networks import Float32, Form, Origin, Outside, Reach, check_output, write_map
from simplexnet.cli.output import Json, Output, progress, report


def command(
    cage: Annotated[Path, typer.Argument(help="A closed surface round a model, or a closed curve in the plane.")],
    posed: Annotated[Path, typer.Argument(help="The same mesh in another pose, or a table of where its vertices go.")],
    output: Output,
    cells: Annotated[int | None, typer.Option(help="About how many cells fill the cage.")] = None,
    form: Form = "routed",
    float32: Float32 = False,
    origin: Origin = False,
    outside: Outside = None,
    reach: Reach = None,
    as_json: Json = False,
) -> None:
    """Make the map by which a cage drives all that is inside it. `simplexnet warp` then moves a model by it."""
    from simplexnet.io.mesh.meshes import load
    from simplexnet.maps.shaping.cages import cage_map
    from simplexnet.workflows.subjects import read_shape

    check_output(output, form)
    with progress() as show:
        f = cage_map(load(cage), read_shape(posed), progress=show, **given(cells=cells, outside=outside))
    report(write_map(f, output, form, float32, origin=origin, reach=reach), as_json)
