"""From a file to a new mesh: what `simplexnet triangulate` does."""

from collections.abc import Collection
from typing import Any

from simplexnet._base.checks import given
from simplexnet._base.errors import InputError
from simplexnet._base.files import PathLike
from simplexnet.geometry.meshing.masks import from_mask
from simplexnet.geometry.meshing.solids import tetrahedralize
from simplexnet.geometry.meshing.triangulate import triangulate
from simplexnet.io.compressed import content_suffix
from simplexnet.io.mesh.meshes import load
from simplexnet.io.points import read_points
from simplexnet.io.regions import IMAGES, POLYGONS, read_mask, read_polygon
from simplexnet.topology.complex import Complex
from simplexnet.workflows.subjects import read_shape


def triangulate_file(path: PathLike, max_cells: int, **options: Any) -> Complex:
    """Mesh the points, polygon, mask or surface in a file. The suffix and the options say which it is.

    `options` are named as on the command line; those that are None or False are not given.
    """
    options = given(**options)
    suffix = content_suffix(path)
    if options.pop("fill", False):
        _only(options, ("edge", "tolerance"), "a surface to fill")
        return tetrahedralize(load(path, dim=3), **options, max_cells=max_cells)
    if options.pop("mask", False) or suffix in IMAGES or options.keys() & {"spacing", "origin", "label"}:
        _only(options, ("spacing", "origin", "label"), "a mask")
        labels = options.pop("label", None)
        vectors = {name: _numbers(text, name) for name, text in options.items()}
        return from_mask(read_mask(path), **vectors, labels=labels, max_cells=max_cells)
    if options.pop("polygon", False) or suffix in POLYGONS or "hole" in options:
        _only(options, ("hole", "max_edge", "max_area"), "a polygon")
        holes = [read_points(hole) for hole in options.pop("hole", ())]
        outline = read_polygon(path) if suffix in POLYGONS else read_points(path)
        return triangulate(outline, holes=holes, **options, max_cells=max_cells)
    _only(options, ("alpha", "tolerance"), "points; an outline needs --polygon, and a surface --fill")
    points = read_shape(path)
    return triangulate(points, **options, max_cells=max_cells)


def _only(options: Collection[str], allowed: Collection[str], kind: str) -> None:
    for name in options:
        if name not in allowed:
            raise InputError(f"--{name.replace('_', '-')} does not apply to {kind}")


def _numbers(text: str, name: str) -> list[float]:
    try:
        return [float(word) for word in text.replace(",", " ").replace("x", " ").split()]
    except ValueError as error:
        raise InputError(f"--{name} must be numbers such as 0.5,0.5,2 and not {text!r}") from error
