"""Which maps are piecewise linear, and their cells that a level meets."""

import math
from collections.abc import Iterator

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.errors import InputError, LimitError
from simplexnet.geometry.meshing.shapes import kuhn_cells
from simplexnet.maps.base import Map
from simplexnet.maps.elements import ElementMap
from simplexnet.maps.grids.grid import GridMap
from simplexnet.maps.grids.lattice import Lattice
from simplexnet.maps.plmap import PLMap
from simplexnet.maps.timed import TimeMap
from simplexnet.topology.complex import Complex
from simplexnet.topology.faces import flipped
from simplexnet.topology.measures import signed_measures
from simplexnet.topology.orientation import is_orientable, is_oriented, orient

Linear = PLMap | GridMap
MAX_AXES = 8  # A box has D! cells.
CELLS_AT_ONCE = 1 << 15


def piecewise_linear(f: Map, what: str) -> Linear:
    """`f`, if it is linear on simplices. Otherwise the error says why not, and how to get such a map from it."""
    if isinstance(f, PLMap):
        return f
    if isinstance(f, GridMap):
        if f.n_inputs > MAX_AXES:
            raise LimitError(f"{what} is found for a grid of up to {MAX_AXES} axes, not {f.n_inputs}")
        if not (f.multilinear and f.n_inputs > 1) and not f.has_gaps:
            return f.linear() if f.n_inputs == 1 else f
        reason = "is multilinear; its on_simplices() is linear, and carries the error of that"
        reason = "has NaN; put a value in its place" if f.has_gaps else reason
        raise InputError(f"{what} is exact only for a piecewise-linear map, and this grid {reason}")
    if not isinstance(f, Map):
        raise InputError(f"{what} needs a map, not {type(f).__name__}; field_map and grid_map make one")
    advice = "approximate it on a mesh first"
    if isinstance(f, ElementMap):
        advice = "take its linear(), which carries the error of that, or make it with linear=True"
    elif isinstance(f, TimeMap):
        advice = "take one time with at_time(t).linear()"
    raise InputError(f"{what} is exact only for a piecewise-linear map, which no {type(f).__name__} is; {advice}")


def output_column(f: Linear, output: int | str | None) -> Floats:
    """(n,) one output at the vertices, by its number or its name."""
    columns = range(f.n_outputs)
    if output is None:
        chosen = columns
    elif isinstance(output, str):
        chosen = columns[f.outputs.get(output, slice(0))]
    else:
        chosen = columns[output : output + 1] if isinstance(output, int | np.integer) and output >= 0 else range(0)
    if len(chosen) != 1:
        options = [f"a number from 0 to {f.n_outputs - 1}"]
        options += [repr(name) for name, span in f.outputs.items() if span.stop - span.start == 1]
        raise InputError(f"a level is of one output, so output must be {' or '.join(options)}, not {output!r}")
    return f.at_vertices()[:, chosen[0]]


def oriented(points: Floats, cells: Ints) -> Ints:
    """The cells with orientations that agree, if they can: positive ones where they fill their space."""
    if cells.shape[1] <= points.shape[1]:
        K = Complex.trusted(cells, None)
        return cells if not len(cells) or is_oriented(K) or not is_orientable(K) else orient(K).cells
    measures = signed_measures(points, cells)
    if (flat := measures == 0).any():  # These have no side of their own, so they go with most of the others.
        measures[flat] = np.sign(measures).sum()
    return flipped(cells, measures < 0) if (measures < 0).any() else cells


def touched_boxes(inside: Array, steps: Ints, solid: bool) -> Ints:
    """The lowest corners of a grid's boxes that have a corner `inside` and, unless `solid`, one outside too."""
    seen = inside.view(np.uint8) + np.uint8(1)  # One bit for outside, and one for inside.
    for axis in range(seen.ndim):
        seen = seen[(slice(None),) * axis + (slice(-1),)] | seen[(slice(None),) * axis + (slice(1, None),)]
    places = np.unravel_index(np.flatnonzero(seen >= 3 - solid), seen.shape)
    return np.sum([place * step for place, step in zip(places, steps, strict=True)], axis=0)


def box_cells(lattice: Lattice, corners: Ints, steps: Ints, reverse: bool = False) -> Iterator[Ints]:
    """The Kuhn simplices of some boxes, a block at a time, and positive in space unless they are to be reversed."""
    one = kuhn_cells(np.zeros(1, np.int64), steps)
    one = flipped(one, np.full(len(one), reverse != (np.linalg.det(lattice.matrix) < 0)))
    stride = math.ceil(CELLS_AT_ONCE / len(one))
    for start in range(0, max(len(corners), 1), stride):
        yield (corners[start : start + stride, None] + one.ravel()).reshape(-1, one.shape[1])


def side_facets(lattice: Lattice, inside: Array) -> Iterator[Ints]:
    """The outward facets on the sides of a grid, in its squares that have a corner `inside`."""
    for axis, count in enumerate(lattice.shape):
        steps = np.delete(lattice.steps, axis)
        for upper, layer in enumerate((0, count - 1)):
            corners = touched_boxes(inside.take(layer, axis), steps, True) + layer * lattice.steps[axis]
            yield from box_cells(lattice, corners, steps, reverse=(axis + upper) % 2 == 0)


def axis_table(lattice: Lattice) -> Floats:
    """(D, longest) a grid's axes as a kernel takes them. The shorter ones repeat."""
    return np.array([np.resize(axis, max(lattice.shape)) for axis in lattice.axes])


def real_fields(K: Complex) -> dict[str, Floats]:
    """The point fields that can be interpolated."""
    return {name: field for name, field in K.point_data.items() if field.dtype.kind == "f"}
