"""The options of every command that reads a mesh."""

from typing import Annotated

import typer

Step = Annotated[int, typer.Option(help="The time step of a result, counted from 0; -1 is the last.")]
Part = Annotated[str | None, typer.Option("--group", help="Take only this named group of the mesh.")]
