"""simplexnet info"""

from pathlib import Path
from typing import Annotated

import typer

from simplexnet.cli.meshes import Step
from simplexnet.cli.output import Json, report


def command(
    file: Annotated[Path, typer.Argument(help="A mesh, a NIfTI file, a saved map or model, or an exported network.")],
    prime: Annotated[int, typer.Option(help="Betti numbers are over the integers modulo this prime.")] = 2,
    step: Step = -1,
    as_json: Json = False,
) -> None:
    """Describe a file: a mesh's counts, measure, Betti numbers, defects, fields, groups and times, or a map's error."""
    from simplexnet.workflows.describe import describe_file

    report({"file": file, **describe_file(file, prime, step)}, as_json)
