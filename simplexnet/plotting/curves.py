"""Pictures that are lines: a function of one variable, convergence, and forecasts."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.dates import ConciseDateFormatter

from simplexnet._base.errors import InputError
from simplexnet.maps.base import Map
from simplexnet.plotting.scene import reference
from simplexnet.plotting.style import ACCENT, INK, LITERAL, SECOND, label

if TYPE_CHECKING:
    from simplexnet.learn.forecast.backtest import Backtest

ROWS = 150  # the latest rows of a forecast that are drawn; more would blur into a band
MAX_SERIES = 24


def is_function(f: Map) -> bool:
    """Whether `f` maps a line to a line."""
    return f.domain.ambient_dim == f.domain.dim == 1 and f.at_vertices().shape[1] == 1


def draw_function(ax: Any, f: Map, truth: Any) -> None:
    """The graph of a map from a line to a line, over that of `truth`."""
    K = f.domain
    pieces = np.hstack([K.points, f.at_vertices()])[K.cells]
    ax.add_collection(LineCollection(list(pieces), colors=SECOND, label="map"))
    if len(pieces) <= 100:
        ax.scatter(*pieces.reshape(-1, 2).T, s=12, color=SECOND)
    if truth is not None:
        x = np.linspace(K.points.min(axis=0), K.points.max(axis=0), 2000)
        ax.plot(x, reference(truth, 1)(x), color=ACCENT, linewidth=1, label="truth", zorder=1)
        ax.legend(frameon=False)
    ax.autoscale_view()
    ax.set(xlabel="x", ylabel="f(x)")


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
