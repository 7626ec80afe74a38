"""Write the API reference from the docstrings, and with --pictures the pictures too: `make docs`."""

import contextlib
import inspect
import re
import runpy
import sys
import tempfile
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

import simplexnet as sn
from simplexnet.geometry.locate.grid_layout import node_parts
from simplexnet.geometry.locate.list_kernels import PARTS
from simplexnet.nets.export.runtime import onnx_function
from simplexnet.plotting.style import INK, SIGNED

DOCS = Path(__file__).resolve().parent
SECTIONS = {
    "topology": "Complexes and topology",
    "geometry": "Geometry",
    "maps": "Maps",
    "nets": "Networks",
    "filtering": "Dependence and the TMFG",
    "learn": "Estimators",
    "io": "Files and other libraries",
    "workflows": "Jobs from file to file",
    "plotting": "Pictures",
    "_base": "Errors",
}


def markdown(thing):
    """A numpydoc docstring with its sections as lists."""
    summary, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(thing), flags=re.MULTILINE)
    parts = [summary.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        items = re.findall(r"^(\S.*)\n?((?: +.*\n?)*)", body, flags=re.MULTILINE)
        lines = [f"- `{name.split(' : ')[0]}`: {' '.join(text.split())}".removesuffix(": ") for name, text in items]
        parts.append(f"{title}:\n\n" + "\n".join(lines))
    return "\n\n".join(parts)


def signature(function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


def members(cls):
    """The documented public methods and properties that simplexnet defines."""
    for name, member in inspect.getmembers_static(cls):
        function = member.func if isinstance(member, cached_property) else getattr(member, "fget", member)
        ours = inspect.isfunction(function) and function.__module__.startswith("simplexnet")
        if ours and not name.startswith("_") and (text := inspect.getdoc(function)):
            call = signature(function) if function is member else ""
            yield f"- `{name}{call}`: {text.splitlines()[0]}"


def entry(name):
    thing = getattr(sn, name)
    is_error = inspect.isclass(thing) and issubclass(thing, Exception)
    parts = [f"### {name}", *([] if is_error else [f"`{name}{signature(thing)}`"]), markdown(thing)]
    if inspect.isclass(thing) and (listed := list(members(thing))):
        parts.append("Members:\n\n" + "\n".join(listed))
    return "\n\n".join(parts)


def api_reference():
    def section(name):
        return list(SECTIONS).index(getattr(sn, name).__module__.split(".")[1])

    parts = ["# API reference", "Every name below is `simplexnet.NAME`. `make docs` writes this page."]
    for number, names in groupby(sorted(sn.__all__, key=lambda name: (section(name), name.lower())), section):
        parts += [f"## {list(SECTIONS.values())[number]}", *map(entry, names)]
    return "\n\n".join(parts) + "\n"


def draw_index(path):
    """A graded mesh under its grids, and the cells that one bin lists."""
    rng = np.random.default_rng(3)
    angle, radius = 2 * np.pi * rng.random(110), 10 ** (-1.7 * rng.random(110))
    K = sn.triangulate(radius[:, None] * np.c_[np.cos(angle), np.sin(angle)])
    grid, point = sn.Locator(K).grid, min(K.points, key=lambda p: np.hypot(p[0] - 0.3, p[1])) + 0.008
    origins, axes, last, strides, _ = node_parts(grid.nodes, 2)
    index = (axes[0] @ (point - origins[0])).astype(int)
    number = int(index @ strides[0])
    listed = grid.entries[grid.starts[number] : grid.starts[number + 1]] >> PARTS
    figure = Figure(figsize=(10, 5), layout="constrained")
    for ax, half in zip(figure.subplots(1, 2), (0.7, 0.09), strict=True):
        ax.add_collection(PolyCollection(K.points[K.cells[listed]], color="#f4c27a"))
        ax.triplot(*K.points.T, K.cells, color="0.2", linewidth=0.6)
        for node, (origin, inverse, ends) in enumerate(zip(origins, np.linalg.inv(axes), last + 1, strict=True)):
            lines = [[(i, 0), (i, ends[1])] for i in range(int(ends[0]) + 1)]
            lines += [[(0, j), (ends[0], j)] for j in range(int(ends[1]) + 1)]
            style = {"color": "#c0392b", "linewidth": 0.4} if node else {"color": "#2b6cb0", "linewidth": 0.6}
            ax.add_collection(LineCollection(origin + np.array(lines) @ inverse.T, alpha=0.7, **style))
        ax.plot(*point, "ko")
        ax.set(xlim=(-half, half), ylim=(-half, half), xticks=[], yticks=[], aspect=1)
    figure.axes[0].set_title("A point's bin lists a few cells")
    figure.axes[1].set_title("Crowded bins hold grids of their own")
    figure.savefig(path, dpi=100)


def draw_beams(ax, beams):
    """For each load a (mesh, moved points, stress), one beneath another."""
    cells, points, stresses = [], [], []
    for load, (K, moved, stress) in beams.items():
        cells.append(K.cells + sum(map(len, points)))
        points.append(moved - [0, 0, 2.1 * load])
        stresses.append(stress.ravel())
        ax.text(-0.3, 0, 0.3 - 2.1 * load, f"load {load:g}", ha="right", color=INK)
    place = ax.get_position()
    sn.plot(sn.Complex(np.vstack(cells), np.vstack(points), {"stress": np.concatenate(stresses)}), ax, cut=1)
    ax.figure.axes[-1].remove()  # The panels share one colour bar.
    ax.set(position=place, facecolor="none")
    ax.view_init(16, -72)
    ax.set_axis_off()


def draw_cantilever(path):
    """The tutorial's three results, beside what its exported file gives at those loads and between them."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        tutorial = runpy.run_path(str(DOCS.parent / "tutorials" / "cantilever.py"))
        twin, steps = onnx_function("twin.onnx"), dict(zip(tutorial["loads"], tutorial["steps"], strict=True))
    solved = {load: (K, K.points + K.point_data["u"], K.point_data["stress"]) for load, K in steps.items()}
    outputs, skin = tutorial["twin"].outputs, sn.compact(sn.boundary(sn.box([0, 0, 0], [10, 1, 1], (100, 24, 24))))
    answers = {load: twin(np.c_[skin.points, np.full(skin.n_vertices, load)]) for load in (0, 0.7, 1.5, 2.2, 3)}
    shipped = {load: (skin, y[:, outputs["u"]], y[:, outputs["stress"]]) for load, y in answers.items()}
    figure = Figure(figsize=(11, 4.4))
    titles = "A solver's results at three loads", "One ONNX file: every point, and the loads between"
    for middle, beams, title in zip((0.22, 0.72), (solved, shipped), titles, strict=True):
        draw_beams(figure.add_axes((middle - 0.3, -0.12, 0.6, 1.08), projection="3d"), beams)
        figure.text(middle - 0.01, 0.92, title, ha="center", size=14, color=INK)
    arrow = {"boxstyle": "rarrow,pad=0.4", "color": "0.92"}
    figure.text(0.445, 0.43, "no training", ha="center", size=11, color=INK, bbox=arrow)
    peak = np.abs(solved[3][2]).max()
    scale = ScalarMappable(Normalize(-peak, peak), SIGNED)
    figure.colorbar(scale, figure.add_axes((0.91, 0.2, 0.012, 0.55)), label="stress along the beam")
    figure.savefig(path, dpi=130)


def draw_pictures(folder):
    draw_cantilever(folder / "cantilever.png")
    bar = sn.box([-0.5, -0.5, 0], [0.5, 0.5, 3], (6, 6, 18))
    x, y, z = bar.points.T
    turn, bend = 0.9 * z, 0.45 * z
    u, v = x * np.cos(turn) - y * np.sin(turn), x * np.sin(turn) + y * np.cos(turn)
    posed = np.c_[2.2 - (2.2 - u) * np.cos(bend), v, (2.2 - u) * np.sin(bend)]
    sn.plot(sn.deformation(bar, bar.with_points(posed)), cut=1, path=folder / "deformation.png")
    fold = "x, y, 0.15*tanh(40*(x - 0.5 - 0.1*sin(6*y))) + 0.03*sin(5*x + 3*y)"
    sn.plot(sn.approximate(fold, sn.box([0, 0], [1, 1]), 4e-3), path=folder / "fold.png")
    T = sn.tmfg(np.corrcoef(np.random.default_rng(0).normal(size=(7, 40))) ** 2, names=list("abcdefg"))
    figure = Figure(figsize=(10, 4.5), layout="constrained")
    left, right = figure.subplots(1, 2)
    sn.plot(T, left)
    sn.plot(T, right, view="layers", path=folder / "hnn.png")
    draw_index(folder / "index.png")


if __name__ == "__main__":
    (DOCS / "api.md").write_text(api_reference())
    if "--pictures" in sys.argv:
        draw_pictures(DOCS / "images")
