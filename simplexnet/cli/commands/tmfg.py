"""simplexnet tmfg"""

from pathlib import Path
from typing import Annotated

import typer

from simplexnet._base.checks import given
from simplexnet._base.errors import InputError
from simplexnet.cli.output import Json, report
from simplexnet.cli.tables import DayFirst, Ignore, Table, Use


def command(
    table: Table,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The graph: .graphml, .gexf, .gml, or edges as .csv.")
    ] = None,
    method: Annotated[str, typer.Option(help="pearson, spearman or mutual-information.")] = "pearson",
    clique_size: Annotated[
        int | None, typer.Option(min=2, help="Build an MFCF with cliques of up to this size; 2 gives a tree.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="In an MFCF, join a column only if its summed weight is above this.")
    ] = None,
    max_uses: Annotated[
        int | None, typer.Option(min=1, help="In an MFCF, how many columns may join one separator.")
    ] = None,
    returns: Annotated[bool, typer.Option("--returns", help="Compare logarithmic returns, as for prices.")] = False,
    differences: Annotated[bool, typer.Option("--differences", help="Compare the changes from row to row.")] = False,
    ignore: Ignore = None,
    use: Use = None,
    dayfirst: DayFirst = None,
    as_json: Json = False,
) -> None:
    """Filter the dependence of a table's numeric columns down to a chordal graph: the planar TMFG, or an MFCF."""
    from simplexnet.io.graphs import edge_table, write_graph
    from simplexnet.io.tables.tables import Table as TextTable
    from simplexnet.workflows.filtering import filter_table

    if returns and differences:
        raise InputError("give --returns or --differences, not both")
    source, changes = TextTable(table, dayfirst), "returns" if returns else "differences" if differences else None
    forest = given(clique_size=clique_size, threshold=threshold, max_uses=max_uses)
    K, correlations, rows, notes = filter_table(source, method, changes, ignore or (), use or (), **forest)
    names = set(K.point_data["name"])
    if output:
        write_graph(K, correlations, output)
    facts = {
        "rows": rows,
        "variables": K.n_vertices,
        "ignored": [name for name in source.places if name and name not in names],
        "edges": len(K.weights),
        "cliques": sum(map(len, K.blocks)),
        "strongest": edge_table(K, correlations).head(10).to_dict("records"),
        "notes": notes,
        "output": output,
    }
    report(facts, as_json)
