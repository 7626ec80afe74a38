"""simplexnet demo"""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from simplexnet._base.checks import given
from simplexnet._base.errors import FileError
from simplexnet.cli.output import Json, report


def command(
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Keep the network, as .onnx.")] = None,
    as_json: Json = False,
) -> None:
    """Compile a sample deformation, export it, run the file, and print its error and speed."""
    if output is not None and output.suffix.lower() != ".onnx":
        raise FileError(f"cannot write {output}: the demo writes .onnx")
    from simplexnet.workflows.demo import demo

    with tempfile.TemporaryDirectory() as folder:
        report(given(output=output) | demo(output or Path(folder, "twist.onnx")), as_json)
