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
from simplexnet.plotting.pieces import eye
from simplexnet.plotting.scene import Scene
from simplexnet.plotting.style import INK, INSIDE_OUT, MISSING, PALE, label

FAINT = 0.15  # Outlines of less contrast are left out, since plotly's lines have one colour.


def page(scene: Scene, title: str | None) -> str:
    """The page's text. Users' words go only into escaped HTML: plotly would read tags in its own labels."""
    library = optional_module("plotly.offline", "html").get_plotlyjs()
    template = Template(resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    return template.substitute(
        title=html.escape(label(title or "simplexnet", 300)),
        legend=html.escape(f"colour: {label(scene.colors.name)}" if scene.colors else ""),
        keys="".join(f'<span><i style="background: {color}"></i>{text}</span>' for color, text in scene.keys.items()),
        library=library,
        scene=json.dumps(_data(scene)),
    )


def _data(scene: Scene) -> dict[str, Any]:
    poses = np.pad(scene.poses, ((0, 0), (0, 0), (0, 3 - scene.poses[0].shape[1])))
    # A place with no pose is left out, since the slider cannot move it.
    known = np.asarray(np.isfinite(poses).all(axis=(0, 2)))
    poses[:, ~known] = poses[0, known.argmax()]
    lower, upper = poses.min(axis=(0, 1)), poses.max(axis=(0, 1))
    # WebGL computes in float32, which cannot resolve a small mesh far from the origin.
    poses = (poses - (lower + upper) / 2) / ((upper - lower).max() or 1)

    def part(simplices: Array, color: str) -> dict[str, Any]:
        columns = simplices[known[simplices].all(axis=1)].T
        return {"corners": [_packed(column, "<u4") for column in columns], "color": color}

    main = scene.blocks[0]
    parts = [part(block, PALE if block.shape[1] == 3 else INK) for block in scene.blocks]
    if colors := scene.colors:
        missing, palette = np.isnan(colors.values) & ~scene.inverted, colormaps[colors.palette]
        usual = ~missing & ~scene.inverted & known[main].all(axis=1)
        parts[0] = part(main[usual], PALE) | {
            "values": _packed(colors.values[usual], "<f8"),
            "scale": {
                "cmin": colors.low,
                "cmax": colors.high,
                "colorscale": [[at, to_hex(palette(at))] for at in np.linspace(0, 1, 17).tolist()],
            },
        }
        parts += [part(main[missing], MISSING), part(main[scene.inverted], INSIDE_OUT)]
    if scene.contrast > FAINT:
        parts.append(part(scene.edges, INK) | {"thin": True})
    planar = scene.poses[0].shape[1] == 2
    up = "y" if planar else scene.up
    return {
        "poses": [[_packed(column, "<f4") for column in pose.T] for pose in poses],
        "parts": [own for own in parts if own["corners"][0]],
        "sides": np.maximum(1.02 * np.ptp(poses, axis=(0, 1)), 0.05).tolist(),
        "eye": [0, 0, 1] if planar else eye(up).tolist(),
        "light": {"ambient": 1, "diffuse": 0} if planar else {"ambient": 0.5, "diffuse": 0.5},
        "up": [int(axis == up) for axis in "xyz"],
    }


def _packed(array: Array, dtype: str) -> str:
    return base64.b64encode(array.astype(dtype).tobytes()).decode()
