"""simplexnet tmfg"""

from pathlib import Path
from typing import Annotated

import typer

from simplexnet.cli.output import Json, report
from simplexnet.cli.tables import DayFirst, Ignore, Table, Use


def command(
    table: Table,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The graph: .graphml, .gexf, .gml, or edges as .csv.")
    ] = None,
    method: Annotated[str, typer.Option(help="pearson, spearman or mutual-information.")] = "pearson",
    ignore: Ignore = None,
    use: Use = None,
    dayfirst: DayFirst = None,
    as_json: Json = False,
) -> None:
    """Filter the dependence of a table's numeric columns down to a planar, chordal graph."""
    from simplexnet.io.graphs import edge_table, write_graph
    from simplexnet.io.tables.tables import read_table
    from simplexnet.workflows.selection import filter_table

    frame = read_table(table, categories=ignore or (), dayfirst=dayfirst)
    K, weights = filter_table(frame, method, ignore or (), use or ())
    if output:
        write_graph(K, weights, output)
    facts = {
        "rows": len(frame),
        "variables": K.n_vertices,
        "ignored": frame.columns.difference(K.point_data["name"], sort=False).tolist(),
        "edges": len(weights),
        "cliques": len(K.cells),
        "strongest": edge_table(K, weights).head(10).to_dict("records"),
        "output": output,
    }
    report(facts, as_json)
