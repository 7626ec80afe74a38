"""Pictures that are charts: a function of one variable, convergence, persistence, and forecasts."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.dates import ConciseDateFormatter

from simplexnet._base.checks import Floats
from simplexnet._base.errors import InputError
from simplexnet.maps.plmap import PLMap
from simplexnet.plotting.colors import Quantity, choose, scalars
from simplexnet.plotting.pieces import INWARD, joined, places
from simplexnet.plotting.sampled import Sampled, reference
from simplexnet.plotting.style import ACCENT, INK, LITERAL, SECOND, label

if TYPE_CHECKING:
    from simplexnet.learn.forecast.backtest import Backtest

ROWS = 150  # the latest rows of a forecast that are drawn; more would blur into a band
MAX_SERIES = 24


def is_function(thing: Sampled) -> bool:
    """Whether it is a map on a line whose values are no positions."""
    return thing.f is not None and thing.K.ambient_dim == thing.K.dim == 1 and not thing.position


def draw_function(ax: Any, thing: Sampled, color: str | None, truth: Any) -> None:
    """The graph of a map on a line, over that of `truth`. Each element is a curve of its own, so jumps show."""
    mesh: Any = thing.mesh
    what = choose(thing, color, truth)
    if what is None or what.kind == "error":
        what = Quantity("output", "value")
    linear = isinstance(thing.f, PLMap) and thing.f.n_outputs == 1
    u = np.linspace(-0.5, 0.5, 2 if linear else 2 + min(60, 4000 // len(mesh.nodes)))[:, None]
    at = joined([places(mesh, own, np.r_[rows], u if linear else u * (1 - INWARD)) for own, rows in mesh.by_kind()])
    name, values = scalars(thing, what, at)
    curves = np.c_[thing.points(at), values].reshape(-1, len(u), 2)
    ax.add_collection(LineCollection(list(curves), colors=SECOND, label="map"))
    if len(curves) <= 100:
        ax.scatter(*curves[:, [0, -1]].reshape(-1, 2).T, s=12, color=SECOND)
    if truth is not None and thing.f.n_inputs == thing.f.n_outputs == 1:  # type: ignore[union-attr]
        x = np.linspace(mesh.points.min(axis=0), mesh.points.max(axis=0), 2000)
        ax.plot(x, reference(truth, 1)(x), color=ACCENT, linewidth=1, label="truth", zorder=1)
        ax.legend(frameon=False)
    ax.autoscale_view()
    ax.set_xlabel("x")
    when = "" if thing.time is None else f" at t = {thing.time:g}"
    ax.set_ylabel(label(("f(x)" if name == "value" else name) + when), **LITERAL)


def is_diagrams(thing: Any) -> bool:
    """Whether it is what `persistence` gives: for each dimension, an array of births and deaths."""
    listed = isinstance(thing, list | tuple) and len(thing) > 0
    return listed and all(isinstance(pairs, np.ndarray) and pairs.shape[1:] == (2,) for pairs in thing)


def draw_persistence(ax: Any, diagrams: list[Floats]) -> None:
    """Each class at its birth and death. Those that never die stand on a line above the rest."""
    every = np.concatenate(diagrams)
    if every.dtype.kind not in "fiu" or not (np.isfinite(every[:, 0]) & (every[:, 0] <= every[:, 1])).all():
        raise InputError("a persistence diagram has rows of a finite birth, and a death that is no earlier")
    finite = every[np.isfinite(every)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 1)
    gap = 0.08 * (high - low or abs(high) or 1)
    ends, never = (low - gap, high + 2 * gap), high + gap
    ax.fill_between(ends, ends, ends[0], color="0.94", linewidth=0)
    ax.axhline(never, color="0.6", linewidth=0.8, linestyle="--")
    ax.annotate("never", (0, never), (-4, 0), ("axes fraction", "data"), "offset points", ha="right", va="center")
    for dim, pairs in enumerate(diagrams):
        style = {"marker": "o^sDvP"[dim % 6], "s": 30 if len(every) < 1000 else 8, "alpha": 0.75, "linewidths": 0}
        name = f"dimension {dim}: {len(pairs):,}"
        ax.scatter(*np.minimum(pairs, never).T, label=name, rasterized=len(pairs) > 5000, zorder=3, **style)
    ax.set(xlim=ends, ylim=ends, xlabel="birth", ylabel="death", aspect="equal")
    ax.set_yticks([tick for tick in ax.get_yticks() if ends[0] <= tick < never - gap / 2])
    ax.legend(title="classes", loc="lower right", frameon=False)


def draw_convergence(ax: Any, f: Any) -> None:
    """The error of each round of refinement against its cells."""
    notes = getattr(f, "notes", {})
    if not notes.get("history"):
        raise InputError("only a map from approximate or fit has a history of convergence")
    cells, errors = np.array(notes["history"], dtype=np.float64).T
    ax.plot(cells, errors, "o-", color=SECOND, markersize=4)
    ax.set(xscale="log", yscale="log" if errors.min() > 0 else "linear", xlabel="cells")
    ax.set_ylabel("held-out RMS error" if "held_out_rms" in notes else "largest error")
    ax.axvline(len(f.domain.cells), color=ACCENT, linewidth=1, label=f"this map: {len(f.domain.cells):,} cells")
    ax.legend(frameon=False)
    ax.grid(color="0.9")


def choose_series(result: Backtest, series: Iterable[str | int] | str | int | None, usual: int) -> list[int]:
    """The columns that `series` names or numbers; by default `usual` of them, evenly spread."""
    count = len(result.names)
    if series is None:
        return np.linspace(0, count - 1, min(usual, count)).astype(int).tolist()
    columns = []
    for item in series if isinstance(series, Iterable) and not isinstance(series, str) else [series]:
        if isinstance(item, str) and item in result.names:
            columns.append(result.names.index(item))
        elif isinstance(item, int | np.integer) and 0 <= item < count:
            columns.append(int(item))
        else:
            raise InputError(f"there is no series {item!r} among the {count}, which begin {result.names[:5]}")
    if not 0 < len(columns) <= MAX_SERIES:
        raise InputError(f"a picture holds 1 to {MAX_SERIES} series, not {len(columns)}")
    return columns


def draw_forecast(axes: list[Any], result: Backtest, columns: list[int], horizon: int | None) -> None:
    """For each series its latest rows, with the model's forecasts of them and those of the better baseline."""
    horizon = max(result.horizons) if horizon is None else horizon
    if horizon not in result.horizons:
        raise InputError(f"horizon must be one of {result.horizons}, not {horizon!r}")
    scores = result.scores
    rse = scores[scores["horizon"] == horizon].set_index("forecast")["rse"]
    baseline = rse.drop("model").fillna(np.inf).idxmin()
    index = result.index[-ROWS:]
    for ax, column in zip(axes, columns, strict=True):
        ax.plot(index, result.actual[-ROWS:, column], color=INK, linewidth=1.4, label="actual")
        for name, color, style in ((baseline, "0.65", "--"), ("model", ACCENT, "-")):
            values = result.predictions[name][-ROWS:, result.horizons.index(horizon), column]
            ax.plot(index, values, style, color=color, linewidth=1, label=f"{name} (RSE {rse[name]:.3g})")
        if result.future is not None:
            ax.plot(result.future.index, result.future.iloc[:, column], "o", color=SECOND, markersize=4, label="ahead")
        ax.set_ylabel(label(result.names[column], 24), **LITERAL)
        ax.spines[["top", "right"]].set_visible(False)
        if index.dtype.kind == "M":
            ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator(), tz=index.tz))
    heading = f"horizon {horizon}; RSE over all series and test rows"
    axes[0].legend(title=heading, ncols=4, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
