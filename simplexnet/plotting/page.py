"""A scene as one web page that needs no network, drawn by plotly.js."""

import base64
import html
import json
from importlib import resources
from string import Template
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from simplexnet._base.checks import Array, optional_module
from simplexnet.plotting.scene import WITH_EDGES, Scene, eye
from simplexnet.plotting.style import INK, MISSING, PALE, label
from simplexnet.topology.faces import enumerate_faces


def page(scene: Scene, title: str | None) -> str:
    """The page's text. Users' words go only into escaped HTML: plotly would read tags in its own labels."""
    library = optional_module("plotly.offline", "html").get_plotlyjs()
    template = Template(resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    return template.substitute(
        title=html.escape(label(title or "simplexnet", 300)),
        legend=html.escape(f"colour: {label(scene.colors.name)}" if scene.colors else ""),
        library=library,
        scene=json.dumps(_data(scene)),
    )


def _data(scene: Scene) -> dict[str, Any]:
    poses = np.pad(scene.poses, ((0, 0), (0, 0), (0, 3 - scene.poses[0].shape[1])))
    lower, upper = poses.min(axis=(0, 1)), poses.max(axis=(0, 1))
    # WebGL computes in float32, which cannot resolve a small mesh far from the origin.
    poses = (poses - (lower + upper) / 2) / ((upper - lower).max() or 1)
    main = scene.blocks[0]
    parts = [_part(block, PALE if block.shape[1] == 3 else INK) for block in scene.blocks]
    if colors := scene.colors:
        known = np.isfinite(colors.values)
        palette = colormaps[colors.palette]
        parts[0] = _part(main[known], PALE) | {
            "values": _packed(colors.values[known], "<f8"),
            "scale": {
                "cmin": colors.low,
                "cmax": colors.high,
                "colorscale": [[at, to_hex(palette(at))] for at in np.linspace(0, 1, 17).tolist()],
            },
        }
        if not known.all():
            parts.append(_part(main[~known], MISSING))
    if main.shape[1] == 3 and len(main) <= WITH_EDGES / 2:
        parts.append(_part(enumerate_faces([main], 1).simplices, INK) | {"thin": True})
    planar = scene.poses[0].shape[1] == 2
    up = "y" if planar else scene.up
    return {
        "poses": [[_packed(column, "<f4") for column in pose.T] for pose in poses],
        "parts": parts,
        "sides": np.maximum(1.02 * np.ptp(poses, axis=(0, 1)), 0.05).tolist(),
        "eye": [0, 0, 1] if planar else eye(up).tolist(),
        "light": {"ambient": 1, "diffuse": 0} if planar else {"ambient": 0.5, "diffuse": 0.5},
        "up": [int(axis == up) for axis in "xyz"],
    }


def _part(simplices: Array, color: str) -> dict[str, Any]:
    return {"corners": [_packed(column, "<u4") for column in simplices.T], "color": color}


def _packed(array: Array, dtype: str) -> str:
    return base64.b64encode(array.astype(dtype).tobytes()).decode()
