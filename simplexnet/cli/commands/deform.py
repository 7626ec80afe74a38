"""simplexnet deform"""

from pathlib import Path
from typing import Annotated, Any

import typer

from simplexnet._base.checks import given
from simplexnet._base.errors import InputError
from simplexnet.cli.networks import Outside
from simplexnet.cli.output import Json, Lossy, progress, report
from simplexnet.cli.shapes import Result, check_result, write_result

EDITS = "mesh"


def command(
    mesh: Annotated[Path, typer.Argument(help="A planar mesh, a surface or a solid.")],
    output: Result,
    handles: Annotated[
        Path | None, typer.Argument(help="A table: on each row a vertex number, counted from 0, and where it goes.")
    ] = None,
    group: Annotated[list[str] | None, typer.Option(help="In place of a table: a group that moves.")] = None,
    formula: Annotated[
        str | None, typer.Option("--map", help='Where the group goes, such as "x, y + 0.1*x^2".')
    ] = None,
    rotate: Annotated[float | None, typer.Option(help="Or turn it anticlockwise, by so many degrees.")] = None,
    about: Annotated[str | None, typer.Option(help="The centre of the turn, such as 0.25,0.")] = None,
    axis: Annotated[str | None, typer.Option(help="The axis of the turn; by default 0,0,1.")] = None,
    shift: Annotated[str | None, typer.Option(help="Shift it, after any turn, such as by 0,0.1.")] = None,
    fixed: Annotated[list[str] | None, typer.Option(help='A group that stays, or "boundary" for all the rest.')] = None,
    sliding: Annotated[list[str] | None, typer.Option(help="A group that stays in its plane.")] = None,
    outside: Outside = None,
    lossy: Lossy = False,
    as_json: Json = False,
) -> None:
    """Move some vertices of a mesh, and let the rest follow with no cell turned inside out."""
    from simplexnet.io.mesh.meshes import load
    from simplexnet.maps.shaping.deform import deform
    from simplexnet.workflows.shaping import read_handles, rigid_motion

    check_result(output)
    is_rigid = rotate is not None or shift is not None
    if (handles is None) == (not group) or (formula is not None) + is_rigid != bool(group):
        raise InputError("give either a table of handles, or --group with --map or with --rotate and --shift")
    if rotate is None and (about or axis):
        raise InputError("--about and --axis go with --rotate")
    K = load(mesh)
    moves: tuple[Any, Any] = (
        read_handles(handles, K.ambient_dim)
        if handles
        else (group, formula or rigid_motion(rotate, about, axis, shift))
    )
    with progress() as show:
        f = deform(K, *moves, progress=show, **given(fixed=fixed or None, sliding=sliding or None, outside=outside))
    report(write_result(f, mesh, output, lossy), as_json)
