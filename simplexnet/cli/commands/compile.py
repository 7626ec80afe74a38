"""simplexnet compile"""

from pathlib import Path
from typing import Annotated, Any

import typer

from simplexnet._base.checks import given, typed_numbers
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
    files: Annotated[
        list[Path],
        typer.Argument(
            help="A mesh at rest and in another pose; a result, or a file for each of its steps; "
            "a grid (.npy, .nii, .vti); or a saved map or model."
        ),
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help=".onnx, .pt, .pt2, or .npz for the map.")
    ] = None,
    displacement: Displacement = None,
    field: Fields = None,
    step: Annotated[
        int | None, typer.Option(help="Take this time step alone, from 0; -1 is the last. Otherwise time is an input.")
    ] = None,
    times: Annotated[str | None, typer.Option(help="The time of each step's file, as 0,0.5,2.")] = None,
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
    from simplexnet.workflows.results import read_map, read_steps

    how: dict[str, Any] = {"group": group, "linear": linear, "average": average}
    of_one_file: dict[str, Any] = given(step=step, box=corners(box), vectors=vectors)
    if times is None and len(files) <= 2:
        f = read_map(files[0], files[1] if files[1:] else None, field or (), displacement, **how, **of_one_file)
    elif of_one_file:
        raise InputError(f"the files are taken as time steps, and these apply to one file: {', '.join(of_one_file)}")
    else:
        moments = None if times is None else typed_numbers(times, "--times", "0,0.5,2")
        f = read_steps(files, field or (), displacement, times=moments, **how)
    if output is None:
        raise InputError("name the file to write with -o, such as -o network.onnx")
    check_output(output, form)
    options: dict[str, Any] = {"origin": origin, "reach": reach, "values_input": values_input}
    if not isinstance(f, Map):
        others = given(float32=float32, outside=outside, tolerance=tolerance, gradient=gradient, **options)
        if others or form != "routed":
            unused = ", ".join(others) or "form"
            raise InputError(f"{files[0]} holds a fitted model, and these apply to a map: {unused}")
        write_model(f, output)
        report({"output": output, "bytes": output.stat().st_size}, as_json)
        return
    f = f.replace(**given(outside=outside, tolerance=tolerance))
    facts = caveats(f)
    report(write_map(f.gradient() if gradient else f, output, form, float32, **options) | facts, as_json)
