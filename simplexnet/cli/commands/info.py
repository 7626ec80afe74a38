"""simplexnet info"""

from pathlib import Path
from typing import Annotated

import typer

from simplexnet.cli.output import Json, report


def command(
    file: Annotated[Path, typer.Argument(help="A mesh, a saved map or model (.npz), or an exported network.")],
    prime: Annotated[int, typer.Option(help="Betti numbers are over the integers modulo this prime.")] = 2,
    as_json: Json = False,
) -> None:
    """Describe a file: a mesh's counts, measure, Betti numbers, defects and fields, or a map's error."""
    from simplexnet.workflows.describe import describe_file

    report({"file": file, **describe_file(file, prime)}, as_json)
