"""simplexnet forecast"""

from pathlib import Path
from typing import Annotated

import typer

from simplexnet._base.checks import given
from simplexnet.cli.graphs import CliqueSize, Graph, read_graph
from simplexnet.cli.networks import check_output, write_model
from simplexnet.cli.output import Json, progress, report
from simplexnet.cli.tables import DayFirst, Ignore


def command(
    series: Annotated[Path, typer.Argument(help="A table with one column a series and one row a date.")],
    horizon: Annotated[
        list[int] | None,
        typer.Option(min=1, help="Forecast every row up to this far ahead. If repeated, just those rows."),
    ] = None,
    window: Annotated[int | None, typer.Option(help="The rows that a forecast reads; by default it is chosen.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The table of forecasts. Without it, they are printed.")
    ] = None,
    picture: Annotated[Path | None, typer.Option("--plot", help="Draw the backtest and the forecast.")] = None,
    keep: Annotated[
        Path | None, typer.Option("--save", help="Write the model as .npz, or as .onnx, .pt or .pt2.")
    ] = None,
    covariate: Annotated[
        list[str] | None,
        typer.Option(help="A column that is known ahead, and goes on below the series. May be repeated."),
    ] = None,
    level: Annotated[float | None, typer.Option(help="Also write intervals of this coverage, such as 0.9.")] = None,
    season: Annotated[int | None, typer.Option(help="The period in rows; by default it is found.")] = None,
    preset: Annotated[str, typer.Option(help="default or paper.")] = "default",
    architecture: Annotated[str, typer.Option(help="hnn, mlp-hnn, mlp-res, mlp or none.")] = "hnn",
    clique_size: CliqueSize = None,
    graph: Graph = None,
    test: Annotated[float, typer.Option(help="The share of rows, at the end, to score on.")] = 0.2,
    epochs: Annotated[int, typer.Option(help="The most rounds of training for each network.")] = 10,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="For the training.")] = 0,
    ignore: Ignore = None,
    dayfirst: DayFirst = None,
    as_json: Json = False,
) -> None:
    """Backtest a forecaster beside the last value, the season and the mean, then forecast beyond the last row."""
    from simplexnet.io.tables.writing import table_separator, write_table
    from simplexnet.learn.forecast.forecaster import HNNForecaster
    from simplexnet.plotting.plot import check_path, plot
    from simplexnet.workflows.forecast import forecast_series, read_series

    for path, check in ((output, table_separator), (picture, check_path), (keep, check_output)):
        if path:
            check(path)
    data, horizon = read_series(series, ignore or (), dayfirst, covariate or ()), horizon or [1]
    model = HNNForecaster(
        range(1, horizon[0] + 1) if len(horizon) == 1 else sorted(set(horizon)),
        window,
        preset=preset,
        architecture=None if architecture == "none" else architecture,
        season=season,
        clique_size=clique_size,
        complex=read_graph(graph),
        max_epochs=epochs,
        random_state=seed,
    )
    with progress() as show:
        backtest, future, facts = forecast_series(model, data, test, level, show)
    if output:
        write_table(future, output)
    if keep:
        write_model(model, keep)
    if picture:
        plot(backtest, path=picture)
    if as_json or not output:
        rows = future.set_axis(future.index.astype(str))
        facts["forecast"] = [{"series": name, **values} for name, values in rows.items()]
    report(facts | given(output=output, plot=picture, model=keep), as_json)
