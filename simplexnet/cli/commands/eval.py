"""simplexnet eval"""

from pathlib import Path
from typing import Annotated

import typer

from simplexnet._base.checks import given
from simplexnet.cli.networks import Outside, Tolerance
from simplexnet.cli.output import Json, note, report


def command(
    source: Annotated[Path, typer.Argument(metavar="MAP", help="A saved map (.npz) or an exported one (.onnx).")],
    points: Annotated[Path, typer.Argument(help="Points: .npy, .csv or other text, or a mesh.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Without it, the values are printed.")] = None,
    outside: Outside = None,
    tolerance: Tolerance = None,
    as_json: Json = False,
) -> None:
    """Evaluate a map at points. From .npy to .npy the files may be larger than memory."""
    from simplexnet.workflows.evaluate import evaluate_file

    facts = evaluate_file(source, points, output, **given(outside=outside, tolerance=tolerance))
    if output is not None or as_json:
        report(given(output=output) | facts, as_json)
        return
    for row in facts["values"]:
        print(*row.tolist(), sep=",")
    if facts["outside"]:
        note(f"{facts['outside']:,} of {facts['points']:,} points lie outside, and their values are NaN.")
