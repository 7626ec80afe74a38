"""simplexnet eval"""

from pathlib import Path
from typing import Annotated

import typer

from simplexnet._base.checks import given
from simplexnet.cli.networks import Outside, Tolerance
from simplexnet.cli.output import Json, note, printable, report


def command(
    source: Annotated[Path, typer.Argument(metavar="MAP", help="A saved map (.npz) or an exported one (.onnx).")],
    points: Annotated[Path, typer.Argument(help="Points: .npy, .csv or other text, or a mesh.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A table, .npy or mesh. Without it, they are printed.")
    ] = None,
    time: Annotated[float | None, typer.Option(help="For a map of time, the time of every point.")] = None,
    outside: Outside = None,
    tolerance: Tolerance = None,
    as_json: Json = False,
) -> None:
    """Evaluate a map at points. From .npy to .npy the files may be larger than memory."""
    from simplexnet.workflows.evaluate import evaluate_file

    facts, values, others = evaluate_file(source, points, output, time, **given(outside=outside, tolerance=tolerance))
    if values is None or as_json:
        copied = None if others is None else others.to_dict("list")
        report(given(output=output) | facts | given(columns=copied, values=values), as_json)
        return
    if others is None:
        for row in values:
            print(*row.tolist(), sep=",")
    else:
        import pandas as pd

        from simplexnet.io.tables.writing import beside, table_lines

        for lines in table_lines(beside(others, pd.DataFrame(values)), ",", header=False):
            print(printable(lines), end="")
    if facts.get("outside"):
        note(f"{facts['outside']:,} of {facts['points']:,} points lie outside, and their values are NaN.")
