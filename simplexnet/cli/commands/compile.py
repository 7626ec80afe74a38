"""simplexnet compile"""

from pathlib import Path
from typing import Annotated, Any

import typer

from simplexnet._base.checks import given
from simplexnet._base.errors import InputError
from simplexnet.cli.grids import Box, Vectors, corners
from simplexnet.cli.meshes import Average, Displacement, Fields, Linear, Part
from simplexnet.cli.networks import (
    Float32,
    Form,
    Origin,
    Outside,
    Reach,
    Tolerance,
    check_output,
    write_map,
    write_model,
)
from simplexnet.cli.output import Json, report


def command(
    rest: Annotated[
        Path, typer.Argument(help="The rest mesh, a result, a grid (.npy, .nii, .vti), or a saved map or model.")
    ],
    deformed: Annotated[Path | None, typer.Argument(help="The same mesh in another pose.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help=".onnx, .pt, .pt2, or .npz for the map.")
    ] = None,
    displacement: Displacement = None,
    field: Fields = None,
    step: Annotated[
        int | None, typer.Option(help="Take this time step alone, from 0; -1 is the last. Otherwise time is an input.")
    ] = None,
    group: Part = None,
    box: Box = None,
    vectors: Vectors = None,
    linear: Linear = False,
    average: Average = False,
    gradient: Annotated[bool, typer.Option("--gradient", help="Compile the derivative, row by row.")] = False,
    form: Form = "routed",
    float32: Float32 = False,
    origin: Origin = False,
    outside: Outside = None,
    reach: Reach = None,
    tolerance: Tolerance = None,
    values_input: Annotated[bool, typer.Option("--values-input", help="Take vertex values as an input.")] = False,
    as_json: Json = False,
) -> None:
    """Turn a deformation, a grid or some fields into a network that reproduces them exactly."""
    from simplexnet.maps.base import Map
    from simplexnet.workflows.caveats import caveats
    from simplexnet.workflows.results import read_map

    how: dict[str, Any] = {"step": step, "group": group, "linear": linear, "average": average, "vectors": vectors}
    f = read_map(rest, deformed, field or (), displacement, box=corners(box), **how)
    if output is None:
        raise InputError("name the file to write with -o, such as -o network.onnx")
    check_output(output, form)
    options: dict[str, Any] = {"origin": origin, "reach": reach, "values_input": values_input}
    if not isinstance(f, Map):
        others = given(float32=float32, outside=outside, tolerance=tolerance, gradient=gradient, **options)
        if others or form != "routed":
            raise InputError(f"{rest} holds a fitted model, and these apply to a map: {', '.join(others) or 'form'}")
        write_model(f, output)
        report({"output": output, "bytes": output.stat().st_size}, as_json)
        return
    f = f.replace(**given(outside=outside, tolerance=tolerance))
    facts = caveats(f)
    report(write_map(f.gradient() if gradient else f, output, form, float32, **options) | facts, as_json)
