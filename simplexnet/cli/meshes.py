"""The options of every command that reads a mesh."""

from typing import Annotated

import typer

Step = Annotated[int, typer.Option(help="The time step of a result, counted from 0; -1 is the last.")]
Part = Annotated[str | None, typer.Option("--group", help="Take only this named group of the mesh.")]
Fields = Annotated[list[str] | None, typer.Option("--field", help="A point or cell field. Give it again for more.")]
Displacement = Annotated[str | None, typer.Option(help="A point field to add the position to.")]
Linear = Annotated[bool, typer.Option("--linear", help="Use the split into simplices, not the file's own elements.")]
Average = Annotated[bool, typer.Option("--average", help="Average cell fields to the nodes, so they are continuous.")]
