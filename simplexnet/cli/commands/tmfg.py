"""simplexnet tmfg"""

from pathlib import Path
from typing import Annotated

import typer

from simplexnet._base.errors import InputError
from simplexnet.cli.output import Json, report
from simplexnet.cli.tables import DayFirst, Ignore, Table, Use


def command(
    table: Table,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The graph: .graphml, .gexf, .gml, or edges as .csv.")
    ] = None,
    method: Annotated[str, typer.Option(help="pearson, spearman or mutual-information.")] = "pearson",
    returns: Annotated[bool, typer.Option("--returns", help="Compare logarithmic returns, as for prices.")] = False,
    differences: Annotated[bool, typer.Option("--differences", help="Compare the changes from row to row.")] = False,
    ignore: Ignore = None,
    use: Use = None,
    dayfirst: DayFirst = None,
    as_json: Json = False,
) -> None:
    """Filter the dependence of a table's numeric columns down to a planar, chordal graph."""
    from simplexnet.io.graphs import edge_table, write_graph
    from simplexnet.io.tables.tables import Table as TextTable
    from simplexnet.workflows.filtering import filter_table

    if returns and differences:
        raise InputError("give --returns or --differences, not both")
    source, changes = TextTable(table, dayfirst), "returns" if returns else "differences" if differences else None
    K, weights, rows, notes = filter_table(source, method, changes, ignore or (), use or ())
    names = set(K.point_data["name"])
    if output:
        write_graph(K, weights, output)
    facts = {
        "rows": rows,
        "variables": K.n_vertices,
        "ignored": [name for name in source.places if name and name not in names],
        "edges": len(weights),
        "cliques": len(K.cells),
        "strongest": edge_table(K, weights).head(10).to_dict("records"),
        "notes": notes,
        "output": output,
    }
    report(facts, as_json)
