"""What a picture of a complex or a map shows, whichever library draws it."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simplexnet._base.arrays import in_space
from simplexnet._base.checks import Array, Floats, Ints, one_of, positive
from simplexnet._base.errors import InputError
from simplexnet._base.files import PathLike
from simplexnet.maps.plmap import PLMap
from simplexnet.plotting.colors import Colors, choose, paint
from simplexnet.plotting.pieces import cut_up
from simplexnet.plotting.sampled import Sampled
from simplexnet.plotting.style import INSIDE_OUT, MISSING

MAX_DRAWN = 1_000_000
WITH_EDGES = 20_000  # Past this many sides of elements, their edges would hide them.
SMOOTH = 100  # pieces across a mesh whose curves or colours they follow
SORTABLE = 20  # pieces across any other in 3D, since long ones cannot be sorted by depth


class Scene(NamedTuple):
    """Points, segments and triangles in one pose or two."""

    poses: list[Floats]  # each (n, 2) or (n, 3): at rest and, for a deformation, deformed, where NaN can be
    blocks: list[Ints]  # each (s, 1 to 3); the first holds the pieces
    colors: Colors | None
    up: str
    edges: Ints  # (e, 2) the outlines of the elements
    beside: Ints  # (e,) a piece that has each of those
    contrast: float  # how much darker than that piece an outline is
    inverted: Array  # (s,) the pieces that are turned inside out
    keys: dict[str, str]  # what each colour that is off the scale means


def upright(path: PathLike | None) -> str:
    """The axis that points up in a file. glTF is the one format that says."""
    return "y" if path and Path(path).suffix.lower() in (".glb", ".gltf") else "z"


def build_scene(
    thing: Sampled,
    color: str | None = None,
    truth: Any = None,
    cut: float = 0.5,
    up: str | None = None,
    max_drawn: int = MAX_DRAWN,
) -> Scene:
    """The scene of a complex or a map."""
    K, f, mesh = thing.K, thing.f, thing.mesh
    up = upright(K.origin.files[0] if K.origin and K.origin.files else None) if up is None else up
    one_of(up, ("x", "y", "z"), "up")
    if positive(cut, "cut") > 1:
        raise InputError(f"cut is the share of the cells to keep, at most 1, not {cut}")
    what = choose(thing, color, truth)
    linear = mesh is None or (mesh.is_affine if f is None else isinstance(f, PLMap))
    smooth = not linear or (what is not None and what.kind in ("output", "point"))
    width = max(2, K.ambient_dim, thing.position.stop - thing.position.start if thing.position else 0)
    pieces = cut_up(K, mesh, cut, up, SMOOTH if smooth else SORTABLE if width == 3 and K.dim > 1 else 0, max_drawn)

    poses = [thing.points(pieces.corners)]
    if thing.position:
        poses.append(thing.values(pieces.corners)[:, thing.position])
    inverted, count = thing.inside_out(pieces.centres)
    how_many = f"{'' if isinstance(f, PLMap) else 'at least '}{count:,} cell{'s' * (count > 1)}"
    keys = {INSIDE_OUT: f"inside out: {how_many}"} if count else {}
    if colors := what and paint(thing, what, pieces, truth):
        if K.dim < 2:  # Light points and lines would vanish on white.
            colors = colors._replace(palette="viridis")
        if thing.time is not None:
            colors = colors._replace(name=f"{colors.name} at t = {thing.time:g}")
        if np.isnan(colors.values).any():
            keys[MISSING] = "no value"
    sides = len(np.unique(pieces.centres.cells))
    contrast = 0.6 * max(0.0, 1 - sides / WITH_EDGES) ** 2 * thing.outlined
    shown = slice(None if contrast else 0)
    poses = [in_space(pose, width) for pose in poses]
    return Scene(poses, pieces.blocks, colors, up, pieces.edges[shown], pieces.beside[shown], contrast, inverted, keys)
