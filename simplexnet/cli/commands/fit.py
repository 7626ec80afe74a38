"""simplexnet fit"""

from pathlib import Path
from typing import Annotated

import typer

from simplexnet._base.checks import given
from simplexnet.cli.meshes import Step
from simplexnet.cli.networks import Float32, Form, Origin, Outside, Reach, check_output, write_map
from simplexnet.cli.output import Json, Output, progress, report


def command(
    source: Annotated[Path, typer.Argument(help="Points (.npy, .csv or other text), or a mesh in its rest pose.")],
    target: Annotated[Path, typer.Argument(help="Where each of them goes, in the same order.")],
    output: Output,
    eps: Annotated[
        float | None, typer.Option(help="Meet every pair within this distance. Without it, noise is smoothed.")
    ] = None,
    cage: Annotated[Path | None, typer.Option(help="A mesh round the points, in place of a box.")] = None,
    one_to_one: Annotated[
        bool | None, typer.Option("--one-to-one/--may-fold", help="By default, up to 200 points are kept from folding.")
    ] = None,
    margin: Annotated[float | None, typer.Option(help="Space round the points, as a share of their extent.")] = None,
    max_cells: Annotated[int | None, typer.Option(help="The budget of cells.")] = None,
    seed: Annotated[int, typer.Option(help="Chooses the held-out pairs.")] = 0,
    form: Form = "routed",
    float32: Float32 = False,
    origin: Origin = False,
    outside: Outside = None,
    reach: Reach = None,
    step: Step = -1,
    as_json: Json = False,
) -> None:
    """Fit a map of the space round some points, from where they go or from two poses of a mesh."""
    from simplexnet.io.mesh.meshes import load
    from simplexnet.maps.fitting.fit import fit
    from simplexnet.workflows.subjects import read_shape, read_targets

    check_output(output, form)
    options = given(cage=cage and load(cage), margin=margin, max_cells=max_cells, outside=outside)
    with progress() as show:
        pairs = read_shape(source), read_targets(target, step)
        f = fit(*pairs, eps, one_to_one=one_to_one, random_state=seed, progress=show, **options)
    report(write_map(f, output, form, float32, origin=origin, reach=reach), as_json)
