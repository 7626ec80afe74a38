"""A scene, drawn by matplotlib."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.mplot3d.art3d import Line3DCollection, Poly3DCollection

from simplexnet._base.checks import Floats
from simplexnet.plotting.scene import WITH_EDGES, Scene, eye
from simplexnet.plotting.style import INK, LITERAL, MISSING, PALE, SECOND, label

COMPARABLE = 3  # Poses within this ratio of sizes are drawn to one scale.


def draw_scene(axes: list[Any], scene: Scene) -> None:
    """Draw each pose on its own axes."""
    paint = None
    if colors := scene.colors:
        scale = ScalarMappable(Normalize(colors.low, colors.high), colormaps[colors.palette].with_extremes(bad=MISSING))
        paint = scale.to_rgba(colors.values)
        beyond = (colors.values < colors.low).any() + 2 * (colors.values > colors.high).any()
        bar = axes[-1].figure.colorbar(scale, ax=axes, shrink=0.6, extend=("neither", "min", "max", "both")[beyond])
        bar.set_label(label(colors.name), **LITERAL)
    extents = np.array([np.ptp(pose, axis=0) for pose in scene.poses])
    if extents.max() <= COMPARABLE * extents.max(axis=1).min():
        extents[:] = extents.max(axis=0)
    for ax, pose, extent, name in zip(axes, scene.poses, extents, ("rest", "deformed"), strict=False):
        for number, block in enumerate(scene.blocks):
            _draw(ax, pose[block], paint if number == 0 else None, scene.up)
        _frame(ax, (pose.min(axis=0) + pose.max(axis=0)) / 2, extent, scene.up)
        if len(axes) > 1:
            ax.set_title(name)


def _draw(ax: Any, corners: Floats, paint: Floats | None, up: str) -> None:
    """Draw (s, 1 to 3, 2 or 3) points, segments or triangles."""
    count, kind, space = corners.shape
    # Without a raster, a PDF of a large mesh would take minutes to open.
    options: dict[str, Any] = {"rasterized": count > WITH_EDGES, "clip_on": space == 2}
    add = ax.add_collection3d if space == 3 else ax.add_collection
    if kind == 1:
        size = float(np.clip(4000 / count, 0.5, 20))
        ax.scatter(*corners[:, 0].T, s=size, color=SECOND if paint is None else paint, linewidths=0, **options)
    elif kind == 2:
        lines: Any = Line3DCollection if space == 3 else LineCollection
        add(lines(corners, colors=INK if paint is None else paint, linewidths=1 if paint is None else 2, **options))
    else:
        faces = to_rgba_array(PALE).repeat(count, axis=0) if paint is None else paint.copy()
        if space == 3:
            faces[:, :3] *= _brightness(corners, up)[:, None]
        # Edges in the faces' own colour close the seams that smoothing leaves between them.
        edges = faces * [*[1 - 0.6 * max(0.0, 1 - count / WITH_EDGES) ** 2] * 3, 1]
        width = float(np.clip(12 / np.sqrt(count), 0.2, 0.8))
        polygons: Any = Poly3DCollection if space == 3 else PolyCollection
        add(polygons(corners, facecolors=faces, edgecolors=edges, linewidths=width, joinstyle="round", **options))


def _brightness(triangles: Floats, up: str) -> Floats:
    """(s,) the light on either side of each triangle, from above the eye."""
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    light = eye(up) + 0.4 * np.eye(3)["xyz".index(up)]
    lengths = np.linalg.norm(normals, axis=1) * np.linalg.norm(light)
    return 0.55 + 0.45 * np.minimum(np.abs(normals @ light) / np.where(lengths > 0, lengths, 1), 1)


def _frame(ax: Any, centre: Floats, extent: Floats, up: str) -> None:
    """Show a box of this size, with one scale on every axis."""
    sides = 1.06 * np.maximum(extent, 0.2 * (extent.max() or max(1.0, 1e-6 * np.abs(centre).max())))
    for name, middle, side in zip("xyz", centre, sides, strict=False):
        ax.set(**{f"{name}lim": (middle - side / 2, middle + side / 2)})
    if len(centre) == 2:
        ax.set_aspect("equal")
        return
    ax.view_init(25, -60, vertical_axis=up)
    ax.set_box_aspect(sides / sides.max(), zoom=1.08)
    ax.tick_params(labelsize=8, pad=0, colors="0.4")
    for name, axis, side in zip("xyz", (ax.xaxis, ax.yaxis, ax.zaxis), sides, strict=True):
        axis.set_major_locator(MaxNLocator(max(2, round(4 * side / sides.max()))))
        axis.set_label_text(name, color="0.4")
        axis.labelpad = -2
        axis.pane.set_visible(False)
        axis.line.set_color("0.6")
    ax.grid(False)
