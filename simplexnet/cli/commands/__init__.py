"""One module a verb. Each defines `command`: a function, or a Typer group."""
