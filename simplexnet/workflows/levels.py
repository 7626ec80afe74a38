"""From a file to a level set and its measures: what `simplexnet level` does."""

from typing import Any

import numpy as np

from simplexnet._base.checks import Array
from simplexnet._base.errors import InputError
from simplexnet.maps.base import Map
from simplexnet.maps.elements import ElementMap
from simplexnet.maps.grids.grid import GridMap
from simplexnet.maps.levels.linear import Linear, output_column, piecewise_linear
from simplexnet.maps.levels.sets import level_measure, level_region, level_set
from simplexnet.maps.plmap import PLMap
from simplexnet.topology.complex import Complex
from simplexnet.topology.subcomplexes import boundary_facets
from simplexnet.workflows.describe import counts
from simplexnet.workflows.results import at_time


def scalar_map(f: Any, component: int | None, label: float | None, time: float | None, linear: bool) -> Map:
    """The piecewise-linear map with one output that the options ask for. With `label`, that is its indicator."""
    if not isinstance(f, Map):
        raise InputError("a level set is of a map, and this is a fitted model")
    f = at_time(f, time)
    if isinstance(f, ElementMap) and f.cell_columns:
        raise InputError("a cell field is constant on each cell, so it has no level sets; add --average")
    if not linear and (isinstance(f, ElementMap) or (isinstance(f, GridMap) and f.multilinear)):
        kind = "multilinear" if isinstance(f, GridMap) else "on other elements"
        raise InputError(f"this map is {kind}, and level sets are found on simplices; add --linear to split it so")
    f = f.linear() if isinstance(f, ElementMap) else f.on_simplices() if isinstance(f, GridMap) else f
    f = piecewise_linear(f, "a level set")
    if f.n_outputs > 1 and not (component is not None and 0 <= component < f.n_outputs):
        names = f" ({', '.join(f.outputs)})" if f.outputs else ""
        raise InputError(f"the map has {f.n_outputs} outputs{names}; give --component, from 0 to {f.n_outputs - 1}")
    values = output_column(f, component).reshape(*f.values.shape[:-1], 1)
    if label is None:
        return f if f.n_outputs == 1 else _with_values(f, values).replace(error=f.error)
    if not (marked := values == label).any():
        found = [f"{value:g}" for value in np.unique(values)[:21]]
        raise InputError(
            f"no node has the label {label:g}; there are {', '.join(found[:20] + ['...'] * len(found[20:]))}"
        )
    return _with_values(f, marked)


def cut_level(
    f: Map, value: float, side: str, closed: bool, region: bool, max_cells: int
) -> tuple[Complex, dict[str, Any]]:
    """The level set or the region, and the facts for a report. A level that the map does not reach is refused."""
    K = surface = level_set(f, value, side, closed=closed, max_cells=max_cells)
    if region:
        K = level_region(f, value, side, max_cells=max_cells)
    if not len(K.cells):
        values = f.at_vertices()
        raise InputError(
            f"the level {value:g} gives no cells: the values run from {values.min():g} to {values.max():g}"
        )
    facts = counts(K) | {"level_set_measure": surface.measures.sum()}
    facts[f"measure_{side}"] = K.measures.sum() if region else level_measure(f, value, side, max_cells=max_cells)
    if not region and K.dim:
        facts["watertight"] = not len(boundary_facets(K)[0])
    return K, facts | {"error": f.error.value, "error_kind": f.error.kind}


def _with_values(f: Linear, values: Array) -> Map:
    return f.replace(values=values) if isinstance(f, GridMap) else PLMap(f.domain, values)
