"""simplexnet transfer"""

from pathlib import Path
from typing import Annotated

import typer

from simplexnet._base.checks import given
from simplexnet._base.errors import InputError
from simplexnet.cli.meshes import Average, Fields, Linear, Part, Step
from simplexnet.cli.networks import Outside, Tolerance
from simplexnet.cli.output import Json, Lossy, Output, report

EDITS = "target"


def command(
    source: Annotated[Path, typer.Argument(help="A result with fields, or a saved map.")],
    target: Annotated[Path, typer.Argument(help="The mesh to put them on.")],
    output: Output,
    field: Fields = None,
    conservative: Annotated[
        bool, typer.Option("--conservative", help="Give each element its mean, and keep the integral.")
    ] = False,
    step: Step = -1,
    time: Annotated[float | None, typer.Option(help="The time at which to take a saved map of time.")] = None,
    group: Part = None,
    linear: Linear = False,
    average: Average = False,
    outside: Outside = None,
    tolerance: Tolerance = None,
    lossy: Lossy = False,
    as_json: Json = False,
) -> None:
    """Put fields on another mesh, and save that with its own elements. Without --field, all fields of floats go."""
    import numpy as np

    from simplexnet.io.mesh.meshes import save_mesh
    from simplexnet.maps.base import Map
    from simplexnet.maps.names import written_names
    from simplexnet.maps.transfer import transfer
    from simplexnet.workflows.describe import counts
    from simplexnet.workflows.results import at_time, read_map
    from simplexnet.workflows.subjects import read_part

    f = read_map(source, fields=field or None, step=step, group=group, linear=linear, average=average)
    if not isinstance(f, Map):
        raise InputError(f"{source} holds a fitted model, and not a map")
    f = at_time(f, time)
    K, origin = read_part(target)
    names, old = list(written_names(f.describe()) or ["values"]), K.cell_data if conservative else K.point_data
    kept = {f"{name} (input)": old[name] for name in names if name in old}
    K = K.with_data(cell_data=kept) if conservative else K.with_data(kept)
    K = transfer(f.replace(**given(outside=outside, tolerance=tolerance)), K, conservative)
    lost = save_mesh(K, output, lossy, origin)
    new = K.cell_data if conservative else K.point_data
    missing = int(np.isnan(np.column_stack([new[name] for name in names])).all(axis=1).sum())
    facts = {"output": output, **counts(K), "fields": names} | given(without_a_value=missing or None)
    report(facts | {"left_out": [*origin.left_out, *lost]}, as_json)
