"""simplexnet level"""

from pathlib import Path
from typing import Annotated

import typer

from simplexnet._base.errors import InputError
from simplexnet.cli.grids import Box, corners
from simplexnet.cli.meshes import Average, Linear, Part, Step
from simplexnet.cli.output import Json, Lossy, MaxCells, report
from simplexnet.geometry.subdivision.subdivide import MAX_CELLS


def command(
    source: Annotated[Path, typer.Argument(help="A result with fields, a scan or another grid, or a saved map.")],
    value: Annotated[float | None, typer.Option(help="The level.")] = None,
    label: Annotated[float | None, typer.Option(help="In place of --value: outline the nodes with this label.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The mesh to write, if any.")] = None,
    field: Annotated[str | None, typer.Option(help="The field to cut.")] = None,
    component: Annotated[int | None, typer.Option(help="Which of several columns to cut, counted from 0.")] = None,
    side: Annotated[str, typer.Option(help="The region to measure and to face out of: above or below.")] = "above",
    closed: Annotated[bool, typer.Option("--closed", help="Cap the set where it meets the boundary.")] = False,
    region: Annotated[bool, typer.Option("--region", help="Write the region, and not the level set.")] = False,
    step: Step = -1,
    time: Annotated[float | None, typer.Option(help="The time at which to take a saved map of time.")] = None,
    group: Part = None,
    linear: Linear = False,
    average: Average = False,
    box: Box = None,
    max_cells: MaxCells = MAX_CELLS,
    lossy: Lossy = False,
    as_json: Json = False,
) -> None:
    """Find where a field has a value, and the volume above or below that."""
    from simplexnet.io.mesh.meshes import save_mesh
    from simplexnet.workflows.levels import cut_level, scalar_map
    from simplexnet.workflows.results import read_map

    if (value is None) == (label is None):
        raise InputError("give either --value or --label")
    fields = [] if field is None else [field]
    f = read_map(source, None, fields, step=step, group=group, average=average, box=corners(box))
    f = scalar_map(f, component, label, time, linear)
    K, facts = cut_level(f, 0.5 if value is None else value, side, closed, region, max_cells)
    if output is not None:
        facts = {"output": output, **facts, "left_out": list(save_mesh(K, output, lossy))}
    report(facts, as_json)
