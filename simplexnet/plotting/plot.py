"""One function that draws everything."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simplexnet._base.checks import finite_rows, one_of, whole, within_limit
from simplexnet._base.errors import FileError, InputError
from simplexnet._base.files import PathLike, replacing
from simplexnet.maps.base import Map
from simplexnet.nets.hnn.architectures import ARCHITECTURES
from simplexnet.plotting import curves, graphs
from simplexnet.plotting.meshes import draw_scene
from simplexnet.plotting.page import page
from simplexnet.plotting.regions import draw_regions
from simplexnet.plotting.sampled import Sampled
from simplexnet.plotting.scene import MAX_DRAWN, build_scene
from simplexnet.plotting.style import LITERAL, label
from simplexnet.topology.complex import Complex
from simplexnet.topology.homology import persistence

SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf", ".html")
DOTS_AN_INCH = 150
CLASSIFIER = "learn.simplicial.classifier", "SimplicialClassifier"


def check_path(path: PathLike) -> None:
    """Refuse a file name that `plot` would, before any work is done."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise FileError(f"cannot write {path}: a picture is saved as {', '.join(SUFFIXES)}")


def plot(
    thing: Any,
    ax: Any = None,
    *,
    path: PathLike | None = None,
    view: str | None = None,
    title: str | None = None,
    color: str | None = None,
    truth: Any = None,
    time: float | None = None,
    cut: float = 0.5,
    up: str | None = None,
    series: Iterable[str | int] | str | int | None = None,
    horizon: int | None = None,
    max_drawn: int = MAX_DRAWN,
) -> Any:
    """Draw a complex, a point cloud, a map, persistence diagrams, a TMFG, an HNN, a fitted model or a backtest.

    Parameters
    ----------
    thing
        What to draw.
    ax
        The matplotlib axes to draw on: two for rest beside deformed, and one a series for a forecast. A
        picture in 3D needs axes with ``projection="3d"``. By default a new figure is made.
    path
        Also save the figure, as .png, .jpg, .svg or .pdf. For a mesh or a map, .html gives a self-contained
        page that can be rotated, with a slider from rest to deformed.
    view
        For a complex "mesh", "graph", "layers", or "persistence" of the point field `color`; for a map "mesh" or
        "convergence"; for an HNN or its models "layers" or "graph"; for a SimplicialClassifier "regions", or "mesh"
        for its boundary. The default is the first that suits.
    title
        Shown as plain text.
    color
        The name of a point or cell field. For a map also that of an output, "stretch", "volume", "error" or "value".
        A vector counts by its length, and "u[2]" is one component.
    truth
        The function, formula or map from which a map's error is measured; by default the formula that it
        was made from, if there is one.
    time
        When a map of time is drawn; by default at its last step.
    cut
        The share of a volume's cells that the cut-away keeps.
    up
        The axis that points up in 3D: by default "y" for a mesh from a glTF file, and otherwise "z".
    series, horizon
        For a forecast, the names or numbers of the series to draw, and at which horizon.
    max_drawn
        A picture of more simplices than this is refused.

    Returns
    -------
    Axes or array of Axes
        What was drawn on, or None for a web page.
    """
    if path is not None:
        check_path(path)
    if isinstance(thing, np.ndarray):
        points = finite_rows(thing, "points")
        thing = Complex(np.arange(len(points))[:, None], points)
    views, as_page = _views(thing), path is not None and Path(path).suffix.lower() == ".html"
    view = ("mesh" if as_page and "mesh" in views else views[0]) if view is None else one_of(view, views, "view")
    if view == "mesh" and _is(thing, *CLASSIFIER):
        thing = _boundary(thing)
    max_drawn = whole(max_drawn, "max_drawn", 1)
    truth = thing.notes.get("formula") if truth is None and isinstance(thing, Map) else truth
    if path is not None and as_page:
        if view != "mesh" or ax is not None:
            raise InputError("a web page shows a mesh or a map, on no axes; save other pictures as .png, .svg or .pdf")
        text = page(build_scene(Sampled(thing, time), color, truth, cut, up, max_drawn), title)
        with replacing(path) as draft:
            draft.write_text(text, encoding="utf-8")
        return None

    with _Canvas(ax, on_screen=path is None) as canvas:
        if view == "convergence":
            curves.draw_convergence(canvas.axes((6, 4.2))[0], thing)
        elif view == "forecast":
            columns = curves.choose_series(thing, series, len(canvas.given) or 3)
            curves.draw_forecast(canvas.axes((9, 1 + 2 * len(columns)), rows=len(columns)), thing, columns, horizon)
        elif view in ("graph", "layers"):
            _draw_network(canvas, thing, view, color, max_drawn)
        elif view == "regions":
            draw_regions(canvas.axes((6.5, 5))[0], thing)
        elif view == "persistence":
            curves.draw_persistence(canvas.axes((5, 5))[0], _diagrams(thing, color))
        elif curves.is_function(sampled := Sampled(thing, time)):
            curves.draw_function(canvas.axes((6, 4.2))[0], sampled, color, truth)
        else:
            scene = build_scene(sampled, color, truth, cut, up, max_drawn)
            count, solid = len(scene.poses), scene.poses[0].shape[1] == 3
            draw_scene(canvas.axes((5 * count + 1, 4.8), panels=count, solid=solid), scene)
        return canvas.finish(title, path)


def _views(thing: Any) -> tuple[str, ...]:
    """The views that suit `thing`, the default first."""
    if isinstance(thing, Complex):
        return ("mesh", "graph", "layers", "persistence")[thing.is_abstract :]
    if curves.is_diagrams(thing):
        return ("persistence",)
    if isinstance(thing, Map):
        return "mesh", "convergence"
    if _is(thing, *CLASSIFIER):
        return "regions", "mesh"
    if _is(thing, "learn.forecast.backtest", "Backtest"):
        return ("forecast",)
    models = [
        ("nets.hnn.hnn", "HNN"),
        ("learn.tabular.estimator_base", "HNNEstimator"),
        ("learn.forecast.forecaster", "HNNForecaster"),
    ]
    if any(_is(thing, *model) for model in models):
        return "layers", "graph"
    raise InputError(
        f"cannot draw a {type(thing).__name__}; plot takes a Complex, an array of points, a map, persistence "
        "diagrams, an HNN, a fitted model or a backtest"
    )


def _is(thing: Any, module: str, name: str) -> bool:
    """`isinstance` without importing torch or pandas: whoever made such a thing has imported its module."""
    return isinstance(thing, getattr(sys.modules.get(f"simplexnet.{module}"), name, ()))


def _boundary(model: Any) -> Complex:
    if (features := len(model.describe()["columns"])) > 3:
        raise InputError(f'a boundary among {features} features cannot be drawn; view="regions" shows a slice')
    return model.decision_boundary()


def _diagrams(thing: Any, color: str | None) -> list[Any]:
    if not isinstance(thing, Complex):
        return list(thing)
    if color is None:
        raise InputError(
            f"for persistence, color names a point field; there is: {', '.join(thing.point_data) or 'none'}"
        )
    return persistence(thing, color)


def _complex_of(model: Any) -> Complex:
    """The complex of an HNN, of a forecaster, or of an estimator's first member."""
    if hasattr(model, "complexes_"):
        return model.complexes_[0]
    if (K := getattr(model, "complex_" if hasattr(model, "fit") else "complex", None)) is None:
        raise InputError(f"this {type(model).__name__} has no complex until it is fitted")
    return K


def _draw_network(canvas: "_Canvas", thing: Any, view: str, color: str | None, max_drawn: int) -> None:
    K = thing if isinstance(thing, Complex) else _complex_of(thing)
    if not len(K.cells):
        raise InputError("the complex has no cells to draw")
    drawn = len(K.simplices(1)) if view == "graph" else sum(K.f_vector[1:])
    within_limit(K.n_vertices + drawn, max_drawn, "simplices drawn", "max_drawn")
    if view == "graph":
        side = graphs.graph_inches(K)
        graphs.draw_graph(canvas.axes((1.15 * side, side))[0], K, color)
    elif (architecture := getattr(thing, "architecture", "hnn")) is None:
        raise InputError('this forecaster has no HNN; view="graph" shows its TMFG')
    else:
        graphs.draw_layers(canvas.axes((8, 5.5))[0], K, *ARCHITECTURES[architecture])


class _Canvas:
    """The caller's axes, or those of a new figure. One that goes to a file stays out of pyplot's care."""

    def __init__(self, ax: Any, on_screen: bool) -> None:
        self.given = [] if ax is None else list(np.ravel(np.array(ax, dtype=object)))
        if not all(isinstance(item, Axes) for item in self.given):
            raise InputError(f"ax must be matplotlib axes, not {ax!r:.60}; a file to write goes in path=")
        self.used, self.on_screen = self.given, on_screen and not self.given

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: Any, *details: Any) -> None:
        if failure and self.on_screen and self.used:  # Or a notebook would show an empty figure.
            pyplot.close(self.used[0].figure)

    def axes(self, inches: tuple[float, float], rows: int = 1, panels: int = 1, solid: bool = False) -> list[Any]:
        if not self.given:
            figure = (pyplot.figure if self.on_screen else Figure)(figsize=inches, layout="constrained")
            kind = {"projection": "3d" if solid else None}
            self.used = list(figure.subplots(rows, panels, sharex=rows > 1, squeeze=False, subplot_kw=kind).flat)
        if len(self.used) != rows * panels or any((item.name == "3d") != solid for item in self.used):
            how = 'with projection="3d"' if solid else "in 2D"
            raise InputError(f"this picture needs {rows * panels} axes {how}")
        return self.used

    def finish(self, title: str | None, path: PathLike | None) -> Any:
        figure = self.used[0].figure
        if title is not None:
            (self.used[0].set_title if len(self.used) == 1 else figure.suptitle)(label(title), **LITERAL)
        if path is not None:
            with replacing(path) as draft:
                figure.figure.savefig(draft, dpi=DOTS_AN_INCH, bbox_inches="tight", pad_inches=0.2)
        return self.used[0] if len(self.used) == 1 else np.array(self.used, dtype=object)
