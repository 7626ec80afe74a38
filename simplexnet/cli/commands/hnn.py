"""simplexnet hnn fit, simplexnet hnn predict"""

from pathlib import Path
from typing import Annotated

import typer

from simplexnet._base.errors import FileError
from simplexnet._base.files import is_archive
from simplexnet.cli.graphs import CliqueSize, Graph, read_graph
from simplexnet.cli.networks import check_output, write_model
from simplexnet.cli.output import Json, progress, report
from simplexnet.cli.tables import DayFirst, Ignore, Table, Use

command = typer.Typer(no_args_is_help=True, help="Learn from a table with Homological Neural Networks.")


@command.command()
def fit(
    table: Table,
    target: Annotated[list[str], typer.Option(help="The column to predict. May be repeated.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The model as .npz, or a network as .onnx, .pt or .pt2.")
    ],
    task: Annotated[
        str | None, typer.Option(help="regression or classification. By default the target decides.")
    ] = None,
    holdout: Annotated[float, typer.Option(help="The share of rows to score on; 0 fits them all.")] = 0.2,
    by_time: Annotated[str | None, typer.Option(help="Hold out the latest rows, by this column.")] = None,
    by_group: Annotated[
        str | None, typer.Option(help="Hold out whole groups of this column, such as patients.")
    ] = None,
    weight: Annotated[str | None, typer.Option(help="A column with the weight of each row.")] = None,
    balance: Annotated[bool, typer.Option("--balance", help="Fit as if every class were equally common.")] = False,
    categorical: Annotated[list[str] | None, typer.Option(help="A column whose numbers are only labels.")] = None,
    ignore: Ignore = None,
    use: Use = None,
    preset: Annotated[str, typer.Option(help="default or paper.")] = "default",
    clique_size: CliqueSize = None,
    graph: Graph = None,
    members: Annotated[int | None, typer.Option(help="The number of networks to average.")] = None,
    epochs: Annotated[int | None, typer.Option(help="The most passes over the rows.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="For the held-out rows and the training.")] = 0,
    dayfirst: DayFirst = None,
    as_json: Json = False,
) -> None:
    """Fit a model, and score it beside a linear one on held-out rows."""
    from simplexnet.io.tables.tables import Table as TextTable
    from simplexnet.workflows.holdout import fit_table

    check_output(output)
    source = TextTable(table, dayfirst)
    with progress() as show:
        model, facts = fit_table(
            source,
            target,
            task=task,
            holdout=holdout,
            by_time=by_time,
            by_group=by_group,
            weight=weight,
            balance=balance,
            categorical=categorical or (),
            ignore=ignore or (),
            use=use or (),
            progress=show,
            preset=preset,
            clique_size=clique_size,
            complex=read_graph(graph),
            n_members=members,
            max_epochs=epochs,
            random_state=seed,
        )
    write_model(model, output)
    report(facts | {"output": output}, as_json)


@command.command()
def predict(
    model: Annotated[Path, typer.Argument(help="A .npz from hnn fit.")],
    table: Table,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The table to write. Without it, they are printed.")
    ] = None,
    dayfirst: DayFirst = None,
    as_json: Json = False,
) -> None:
    """Predict for each row of a table. Columns are matched by name, and those that the model lacks are copied."""
    from simplexnet.io.stored import load_model
    from simplexnet.io.tables.tables import Table as TextTable
    from simplexnet.io.tables.writing import table_separator, write_cells
    from simplexnet.workflows.predict import predict_table

    if not is_archive(model):
        raise FileError(f"predict takes the .npz that `hnn fit` saves, not {model}; a network runs in its own runtime")
    separator = table_separator(output) if output else ""
    predictions, facts = predict_table(load_model(model), TextTable(table, dayfirst))
    if output:
        write_cells(predictions, output, separator)
    report(facts | ({"output": output} if output else {"predictions": predictions.to_dict("records")}), as_json)
