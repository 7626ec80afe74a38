"""From a file to a new mesh: what `simplexnet triangulate` does."""

from collections.abc import Iterable
from typing import Any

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


def kind_of_file(path: PathLike) -> str:
    """What a file holds by its suffix: a "mask", a "polygon" or else "points"."""
    return "mask" if content_suffix(path) in IMAGES else "polygon" if content_suffix(path) in POLYGONS else "points"


def triangulate_file(
    path: PathLike, kind: str, step: int = -1, holes: Iterable[PathLike] = (), **options: Any
) -> Complex:
    """Mesh the "points", "polygon", "mask" or "surface" in a file. `options` are those of the function that does so."""
    if kind == "surface":
        return tetrahedralize(load(path, dim=3, step=step), **options)
    if kind == "mask":
        return from_mask(read_mask(path), **options)
    if kind == "polygon":
        outline = read_polygon(path) if kind_of_file(path) == "polygon" else read_points(path)
        return triangulate(outline, holes=[read_points(hole) for hole in holes], **options)
    return triangulate(read_shape(path, step), **options)
