"""The options of the commands that build an HNN on a graph of a table's columns."""

from pathlib import Path
from typing import Annotated, Any

import typer

CliqueSize = Annotated[
    int | None, typer.Option(min=1, help="The columns in a clique of the graph: 4 is the TMFG, and 1 has no edges.")
]
Graph = Annotated[Path | None, typer.Option(help="A graph of your own on the columns, as tmfg writes one.")]


def read_graph(path: Path | None) -> Any:
    """The clique complex of the graph that --graph names, if it names one."""
    if path is None:
        return None
    from simplexnet.workflows.subjects import read_subject

    return read_subject(path, as_graph=True)
