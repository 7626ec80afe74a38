"""Pictures without coordinates: the graph of a complex, and the layers of its Homological Neural Network."""

import itertools
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.errors import InputError
from simplexnet.plotting.style import ACCENT, INK, LITERAL, PALE, SECOND, group_colors, label, name_groups
from simplexnet.topology.complex import Complex
from simplexnet.topology.hasse import facets_by_level

NAMED = 600  # the most vertices whose names are shown, and whose layout is polished
PIVOTS = 50
LISTED = 60  # the most inputs whose names fit down the side of a network
LEVELS = ("vertices", "edges", "triangles", "tetrahedra")


def graph_inches(K: Complex) -> float:
    """The side of a figure that has room for the names."""
    return float(np.clip(0.8 * np.sqrt(K.n_vertices), 6, 16)) if K.n_vertices <= NAMED else 10.0


def draw_graph(ax: Any, K: Complex, color: str | None) -> None:
    """The edges of `K`, with each vertex sized by its degree, coloured by a point field, and named."""
    edges, n = K.simplices(1), K.n_vertices
    places = _layout(n, edges)
    if n <= NAMED:
        _push_apart(places)
    sizes = np.clip(6000 / n, 1, 40) * np.sqrt(1 + np.bincount(edges.ravel(), minlength=n))
    ax.add_collection(LineCollection(list(places[edges]), colors=PALE, linewidths=1 if n <= NAMED else 0.3, zorder=1))
    if color is None:
        ax.scatter(*places.T, s=sizes, color=SECOND, linewidths=0)
    elif color not in K.point_data or K.point_data[color].ndim != 1:
        raise InputError(f"there is no point field {color!r} with one value a vertex to colour by")
    elif (field := K.point_data[color]).dtype.kind == "f":
        dots = ax.scatter(*places.T, s=sizes, c=field, linewidths=0)
        ax.figure.colorbar(dots, ax=ax, shrink=0.6).set_label(label(color), **LITERAL)
    else:
        _draw_groups(ax, places, sizes, field)
    if n <= NAMED:
        for name, place, size in zip(_names(K), places, sizes, strict=True):
            offset = {"xytext": (0, np.sqrt(size) / 2 + 1), "textcoords": "offset points", "ha": "center"}
            ax.annotate(name, place, fontsize=9 if n <= LISTED else 6.5, color=INK, **offset, **LITERAL)
    ax.margins(0.07)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set_axis_off()


def _draw_groups(ax: Any, places: Floats, sizes: Floats, field: np.ndarray) -> None:
    names, groups = np.unique(field.astype(str), return_inverse=True)
    colors = group_colors(len(names))
    ax.scatter(*places.T, s=sizes, color=colors[groups], linewidths=0)
    name_groups(ax, names, colors)


def _layout(n: int, edges: Ints) -> Floats:
    """(n, 2) places whose distances follow those along the edges: pivot MDS, then Kamada-Kawai."""
    import networkx as nx
    from scipy import sparse
    from scipy.sparse.csgraph import dijkstra

    rng = np.random.default_rng(0)
    graph = sparse.csr_array((np.ones(len(edges)), edges.T.astype(np.int32)), (n, n))
    steps = dijkstra(graph, directed=False, indices=None if n <= NAMED else rng.choice(n, PIVOTS, replace=False))
    steps[np.isinf(steps)] = steps[np.isfinite(steps)].max() + 1
    squares = steps**2 - np.mean(steps**2, axis=0)
    _, spreads, axes = np.linalg.svd(squares - squares.mean(axis=1, keepdims=True), full_matrices=False)
    places = np.zeros((n, 2))
    places[:, : min(n, 2)] = axes[:2].T * np.sqrt(spreads[:2])
    places += rng.normal(scale=0.01 * (np.ptp(places) or 1), size=places.shape)  # Twins would coincide.
    if not 1 < n <= NAMED:
        return places
    lengths = {vertex: dict(enumerate(row)) for vertex, row in enumerate(steps.tolist())}
    return np.array(list(nx.kamada_kawai_layout(nx.empty_graph(n), lengths, dict(enumerate(places))).values()))


def _push_apart(places: Floats) -> None:
    """Move close vertices until each has room for a short name."""
    from scipy.spatial import KDTree

    room = np.ptp(places) / max(20, 2.3 * np.sqrt(len(places))) * np.array([1.3, 0.8])
    for _ in range(60):
        first, second = KDTree(places / room).query_pairs(1.0, output_type="ndarray").T
        gaps = places[first] - places[second]
        pushes = 0.3 * gaps * (1 / np.linalg.norm(gaps / room, axis=1, keepdims=True).clip(1e-9) - 1)
        np.add.at(places, first, pushes)
        np.subtract.at(places, second, pushes)


def _names(K: Complex) -> list[str]:
    return [label(name, 24) for name in K.point_data.get("name", range(K.n_vertices))]


def draw_layers(ax: Any, K: Complex, sparse: bool, residual: bool) -> None:
    """One column of neurons for each dimension of `K`, linked to their faces and to the readout."""
    facets = facets_by_level(K)
    heights = [_spaced(_layout(K.n_vertices, K.simplices(1))[:, 0])]
    for below in facets:  # Each neuron stands near its faces, so that few links cross.
        heights.append(_spaced(heights[-1][below].mean(axis=1)))
    for level, (below, (left, right)) in enumerate(zip(facets, itertools.pairwise(heights), strict=True)):
        if sparse:
            _links(ax, level, left[below].ravel(), right.repeat(below.shape[1]))
        else:  # A sample of a large dense layer looks the same as all of it.
            _links(ax, level, *np.meshgrid(*(np.sort(side)[:: 1 + len(side) // 40] for side in (left, right))))
    for level, column in enumerate(heights):
        size = np.clip((200 / len(column)) ** 2, 1, 110)
        ax.scatter(np.full(len(column), level), column, s=size, color=SECOND, linewidths=0, zorder=3)
        name = LEVELS[level] if level < len(LEVELS) else f"{level}-simplices"
        ax.text(level, 1.02, f"{name}\n{len(column):,}", ha="center", va="bottom", color=INK)
        if residual or level == K.dim:
            path = [level, level, level + 0.12, K.dim + 0.5], [column.max(), -0.03, -0.08, -0.08]
            ax.plot(*path, color=ACCENT, linewidth=1.2, zorder=2)
    ax.scatter(K.dim + 0.5, -0.08, s=140, color=ACCENT, zorder=3)
    ax.annotate("readout", (K.dim + 0.5, -0.08), (0, 10), textcoords="offset points", ha="center", color=ACCENT)
    if K.n_vertices <= LISTED:
        style = {"fontsize": min(9, 300 / K.n_vertices), "ha": "right", "va": "center", "color": INK, **LITERAL}
        for name, height in zip(_names(K), heights[0], strict=True):
            ax.annotate(name, (0, height), (-9, 0), textcoords="offset points", **style)
    ax.set(xlim=(-0.2, K.dim + 0.75), ylim=(-0.13, 1.12))
    ax.set_axis_off()


def _spaced(keys: Floats) -> Floats:
    """Even heights between 0 and 1, in the order of `keys`."""
    return (np.argsort(np.argsort(keys, kind="stable")) + 0.5) / len(keys)


def _links(ax: Any, level: int, left: Floats, right: Floats) -> None:
    heights = np.column_stack([left.ravel(), right.ravel()])
    segments = np.stack(np.broadcast_arrays([level, level + 1], heights), axis=2)
    alpha = float(np.clip(20 / len(heights) ** 0.7, 0.02, 0.7))
    ax.add_collection(
        LineCollection(list(segments), colors=INK, linewidths=0.6, alpha=alpha, rasterized=len(heights) > 5000)
    )
