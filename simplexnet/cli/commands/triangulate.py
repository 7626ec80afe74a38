"""simplexnet triangulate"""

from pathlib import Path
from typing import Annotated, Any

import typer

from simplexnet._base.checks import given, typed_numbers
from simplexnet._base.errors import InputError
from simplexnet.cli.meshes import Step
from simplexnet.cli.output import Json, Lossy, MaxCells, Output, report
from simplexnet.geometry.subdivision.subdivide import MAX_CELLS

# For each kind of input, the options that apply and what it is called.
_OPTIONS = {
    "points": ({"alpha", "tolerance"}, "points; an outline needs --polygon, and a surface --fill"),
    "polygon": ({"hole", "max_edge", "max_area"}, "a polygon"),
    "mask": ({"spacing", "origin", "label"}, "a mask"),
    "surface": ({"edge", "tolerance"}, "a surface to fill"),
}


def _for(kind: str, text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=kind)


def command(
    file: Annotated[
        Path,
        typer.Argument(
            help="Points (.csv, .npy or a mesh), polygons (.geojson, .wkt), a mask (.png, .tif) or a surface."
        ),
    ],
    output: Output,
    alpha: Annotated[float | None, _for("Points", "Keep the cells of at most this circumradius.")] = None,
    polygon: Annotated[bool, _for("Polygon", "The points are an outline, in order.", "--polygon")] = False,
    hole: Annotated[list[Path] | None, _for("Polygon", "The outline of a hole. May be repeated.")] = None,
    max_edge: Annotated[float | None, _for("Polygon", "Add points until no edge is longer.")] = None,
    max_area: Annotated[float | None, _for("Polygon", "Add points until no triangle is larger.")] = None,
    mask: Annotated[bool, _for("Mask", "The .npy file is a mask or label image.", "--mask")] = False,
    spacing: Annotated[str | None, _for("Mask", "The voxel size, such as 0.5 or 0.5,0.5,2.")] = None,
    origin: Annotated[str | None, _for("Mask", "The lower corner of the first voxel.")] = None,
    label: Annotated[list[int] | None, _for("Mask", "Keep this label only. May be repeated.")] = None,
    fill: Annotated[bool, _for("Surface", "Fill a closed surface with tetrahedra.", "--fill")] = False,
    edge: Annotated[float | None, _for("Surface", "The edge length to aim for.")] = None,
    tolerance: Annotated[
        float | None,
        typer.Option(help="The error in the points' coordinates, or how far a filled surface may move."),
    ] = None,
    max_cells: MaxCells = MAX_CELLS,
    lossy: Lossy = False,
    step: Step = -1,
    as_json: Json = False,
) -> None:
    """Make a mesh from points, a polygon with holes, a label image or a closed surface."""
    from simplexnet.io.mesh.meshes import save_mesh
    from simplexnet.workflows.describe import counts
    from simplexnet.workflows.triangulate import kind_of_file, triangulate_file

    options = given(
        alpha=alpha, hole=hole or None, max_edge=max_edge, max_area=max_area, edge=edge, tolerance=tolerance
    )
    options |= given(spacing=spacing, origin=origin, label=label or None)
    kind = "surface" if fill else kind_of_file(file)
    if not fill and (mask or kind == "mask" or options.keys() & _OPTIONS["mask"][0]):
        kind = "mask"
    elif not fill and (polygon or hole):
        kind = "polygon"
    allowed, words = _OPTIONS[kind]
    for name in [*options, *given(mask=mask, polygon=polygon)]:
        if name not in (*allowed, kind):
            raise InputError(f"--{name.replace('_', '-')} does not apply to {words}")
    for name in options.keys() & {"spacing", "origin"}:
        options[name] = typed_numbers(options[name], f"--{name}", "0.5,0.5,2")
    names = {"hole": "holes", "label": "labels"}
    K = triangulate_file(
        file, kind, step, max_cells=max_cells, **{names.get(name, name): own for name, own in options.items()}
    )
    lost = save_mesh(K, output, lossy)
    report({"output": output, **counts(K), "measure": K.measures.sum(), "left_out": lost}, as_json)
