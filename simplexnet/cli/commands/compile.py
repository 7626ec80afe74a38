"""simplexnet compile"""

from pathlib import Path
from typing import Annotated, Any

import typer

from simplexnet._base.checks import given
from simplexnet._base.errors import InputError
from simplexnet._base.files import is_archive
from simplexnet.cli.networks import Float32, Form, Origin, Outside, Reach, Tolerance, check_output, write_map
from simplexnet.cli.output import Json, report


def command(
    rest: Annotated[Path, typer.Argument(help="The rest mesh, a mesh with point data, or a saved map.")],
    deformed: Annotated[Path | None, typer.Argument(help="The same mesh in another pose.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help=".onnx, .pt, .pt2, or .npz for the map.")
    ] = None,
    displacement: Annotated[str | None, typer.Option(help="Compile position plus this point field.")] = None,
    field: Annotated[str | None, typer.Option(help="Compile this point field itself.")] = None,
    form: Form = "routed",
    float32: Float32 = False,
    origin: Origin = False,
    outside: Outside = None,
    reach: Reach = None,
    tolerance: Tolerance = None,
    values_input: Annotated[bool, typer.Option("--values-input", help="Take vertex values as an input.")] = False,
    as_json: Json = False,
) -> None:
    """Turn a deformation or a field into a network that reproduces it exactly."""
    from simplexnet.maps.plmap import PLMap
    from simplexnet.workflows.caveats import caveats

    f = _read(rest, deformed, displacement, field)
    if output is None:
        raise InputError("name the file to write with -o, such as -o network.onnx")
    check_output(output, form)
    f = f.replace(**given(outside=outside, tolerance=tolerance))
    facts = caveats(f) if isinstance(f, PLMap) else {}
    report(write_map(f, output, form, float32, origin=origin, reach=reach, values_input=values_input) | facts, as_json)


def _read(rest: Path, deformed: Path | None, displacement: str | None, field: str | None) -> Any:
    from simplexnet.io.mesh.meshes import load
    from simplexnet.io.stored import load_map
    from simplexnet.maps.deformation import deformation, field_map, list_fields

    chosen = given(deformed=deformed, displacement=displacement, field=field)
    if len(chosen) > 1:
        raise InputError("give one of: a second pose, --displacement or --field")
    if not chosen and is_archive(rest):
        return load_map(rest)
    K = load(rest)
    if deformed is not None:
        return deformation(K, load(deformed))
    if (name := displacement or field) is None:
        raise InputError(f"give a second pose, --displacement NAME or --field NAME. For {rest}, {list_fields(K)}")
    return field_map(K, name, displacement=displacement is not None)
