"""The options of the commands that read a table of variables."""

from pathlib import Path
from typing import Annotated

import typer

Table = Annotated[Path, typer.Argument(help="A table with one column a variable: .csv, .tsv or other text.")]
Ignore = Annotated[list[str] | None, typer.Option(help="A column to leave out. May be repeated.")]
Use = Annotated[list[str] | None, typer.Option(help="A column to keep, though it holds dates or ids.")]
DayFirst = Annotated[
    bool | None, typer.Option("--day-first/--month-first", help="How to read a date such as 01/02/2024.")
]
