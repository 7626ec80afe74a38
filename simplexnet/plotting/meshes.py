"""A scene, drawn by matplotlib."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Normalize, to_rgba, to_rgba_array
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.mplot3d.art3d import Line3DCollection, Poly3DCollection

from simplexnet._base.checks import Floats, Ints
from simplexnet.plotting.pieces import eye
from simplexnet.plotting.scene import Scene
from simplexnet.plotting.style import INK, INSIDE_OUT, LITERAL, MISSING, PALE, SECOND, label

COMPARABLE = 3  # Poses within this ratio of sizes are drawn to one scale.
AS_VECTORS = 5000  # More simplices become a raster, or a PDF would take minutes to open.
FAR = 30  # An axis this many of its lengths from zero is measured from a round number near it.
LIFT = 0.008  # of the mesh's length
MINUS = "\N{MINUS SIGN}"


def draw_scene(axes: list[Any], scene: Scene) -> None:
    """Draw each pose on its own axes."""
    paint = None
    if colors := scene.colors:
        scale = ScalarMappable(Normalize(colors.low, colors.high), colormaps[colors.palette].with_extremes(bad=MISSING))
        paint = scale.to_rgba(colors.values)
        paint[scene.inverted] = to_rgba(INSIDE_OUT)
        beyond = (colors.values < colors.low).any() + 2 * (colors.values > colors.high).any()
        ends, pad = ("neither", "min", "max", "both")[beyond], (0.12 if axes[0].name == "3d" else 0.05) / len(axes)
        bar = axes[-1].figure.colorbar(scale, ax=axes, shrink=0.6, pad=pad, extend=ends)
        bar.set_label(label(colors.name), **LITERAL)
        if scene.keys:
            keys = [Patch(color=color, label=text) for color, text in scene.keys.items()]
            bar.ax.legend(handles=keys, loc="upper left", bbox_to_anchor=(-0.6, -0.06), frameon=False, fontsize=9)
    known = [pose[np.isfinite(pose).all(axis=1)] for pose in scene.poses]
    boxes = np.array(
        [[own.min(axis=0), own.max(axis=0)] for own in (pose if len(pose) else known[0] for pose in known)]
    )
    extents = boxes[:, 1] - boxes[:, 0]
    if extents.max() <= COMPARABLE * extents.max(axis=1).min():
        extents[:] = extents.max(axis=0)
    for ax, pose, box, extent, name in zip(axes, scene.poses, boxes, extents, ("rest", "deformed"), strict=False):
        for number, block in enumerate(scene.blocks):
            if block.shape[1] == 3:
                _draw_triangles(ax, pose, scene, number, paint if number == 0 else None)
            else:
                _draw_thin(ax, pose[block], paint if number == 0 else None)
        _frame(ax, box.mean(axis=0), extent, scene.up)
        if len(axes) > 1:
            ax.set_title(name)


def _draw_thin(ax: Any, corners: Floats, paint: Floats | None) -> None:
    """Draw (s, 1 or 2, 2 or 3) points or segments."""
    known = np.isfinite(corners).all(axis=(1, 2))
    corners, paint = corners[known], None if paint is None else paint[known]
    count, kind, space = corners.shape
    options: dict[str, Any] = {"rasterized": count > AS_VECTORS, "clip_on": space == 2}
    if count and kind == 1:
        size = float(np.clip(4000 / count, 0.5, 20))
        ax.scatter(*corners[:, 0].T, s=size, color=SECOND if paint is None else paint, linewidths=0, **options)
    elif count:
        lines: Any = Line3DCollection if space == 3 else LineCollection
        style = {"colors": INK, "linewidths": 1} if paint is None else {"colors": paint, "linewidths": 2}
        (ax.add_collection3d if space == 3 else ax.add_collection)(lines(corners, capstyle="round", **style, **options))


def _draw_triangles(ax: Any, pose: Floats, scene: Scene, number: int, paint: Floats | None) -> None:
    """Draw one block of the scene, and its outlines."""
    triangles: Any = pose[scene.blocks[number]]
    solid = pose.shape[1] == 3
    faces = to_rgba_array(PALE).repeat(len(triangles), axis=0) if paint is None else paint.copy()
    if solid:
        faces[:, :3] *= _brightness(triangles, scene.up)[:, None]
    rows: Ints = np.flatnonzero(np.isfinite(triangles).all(axis=(1, 2)))
    darker = [*[1 - scene.contrast] * 3, 1]
    if number == 0:
        rows = rows[np.argsort(scene.inverted[rows], kind="stable")]  # Their neighbours must not cover them.
        shown = np.isin(scene.beside, rows)
        lines, inks = pose[scene.edges[shown]], faces[scene.beside[shown]] * darker
    else:
        lines = triangles[rows][:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2, pose.shape[1])
        inks = faces[rows].repeat(3, axis=0) * darker
    if not len(rows):
        return
    # Edges in the faces' own colour close the seams that smoothing leaves between them.
    style: dict[str, Any] = {"rasterized": len(rows) > AS_VECTORS, "joinstyle": "round"}
    triangles, faces, seam, width = triangles[rows], faces[rows], 0.3, 0.2 + 0.8 * scene.contrast**2
    if not solid:
        smooth = not style["rasterized"]
        ax.add_collection(PolyCollection(triangles, color=faces, linewidths=seam, antialiased=smooth, **style))
        ax.add_collection(LineCollection(list(lines), colors=inks, linewidths=width, **style))
        return
    # matplotlib has no depth buffer: it sorts the polygons of one collection, here by their farthest corners. An
    # outline is a flat polygon, lifted towards the eye so that it comes after the triangles round it.
    strokes = lines[:, [0, 1, 1]] + LIFT * np.ptp(triangles, axis=(0, 1)).max() * eye(scene.up)
    polygons, colors = np.concatenate([triangles, strokes]), np.concatenate([faces, inks])
    style |= {"facecolors": colors, "edgecolors": colors, "zsort": "max", "clip_on": False}
    ax.add_collection3d(Poly3DCollection(polygons, linewidths=max(seam, width), **style))


def _brightness(triangles: Floats, up: str) -> Floats:
    """(s,) the light on either side of each triangle, from above the eye."""
    normals = np.nan_to_num(np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]))
    light = eye(up) + 0.4 * np.eye(3)["xyz".index(up)]
    lengths = np.linalg.norm(normals, axis=1) * np.linalg.norm(light)
    return np.minimum(0.6 + 0.45 * np.abs(normals @ light) / np.where(lengths > 0, lengths, 1), 1)


def _frame(ax: Any, centre: Floats, extent: Floats, up: str) -> None:
    """Show a box of this size, with one scale on every axis."""
    sides = 1.06 * np.maximum(extent, 0.2 * (extent.max() or max(1.0, 1e-6 * np.abs(centre).max())))
    solid = len(centre) == 3
    rooms = sides / sides.max() * (4.5 * np.sqrt(1 - eye(up) ** 2) if solid else 6)  # Depth shortens an axis.
    for name, middle, side, room in zip("xyz", centre, sides, rooms, strict=False):
        ax.set(**{f"{name}lim": (middle - side / 2, middle + side / 2)})
        _mark(getattr(ax, f"{name}axis"), name, middle, side, room, solid)
    if not solid:
        ax.set_aspect("equal")
        return
    ax.view_init(25, -60, vertical_axis=up)
    ax.set_box_aspect(sides / sides.max(), zoom=1.08)
    ax.tick_params(labelsize=8, pad=0, colors="0.4")
    for axis in ax.xaxis, ax.yaxis, ax.zaxis:
        axis.label.set_color("0.4")
        axis.pane.set_visible(False)
        axis.line.set_color("0.6")
    ax.grid(False)


def _mark(axis: Any, name: str, middle: float, side: float, room: float, named: bool) -> None:
    """Give an axis about `room` short tick labels. One far from zero, as on a map, has its origin in its name."""
    unit = 10 ** np.ceil(np.log10(side))
    origin = unit * np.floor((middle - side / 2) / unit + 0.1) if abs(middle) > FAR * side else 0.0
    axis.set_major_locator(MaxNLocator(max(1, round(room)), steps=[1, 2, 2.5, 5, 10], min_n_ticks=1 + (room > 1.5)))
    axis.set_major_formatter(lambda at, _: f"{round((at - origin) / unit, 6) * unit + 0:.6g}".replace("-", MINUS))
    if origin or named:
        axis.set_label_text(f"{name} {MINUS if origin > 0 else '+'} {abs(origin):,.12g}" if origin else name)
