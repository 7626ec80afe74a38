"""When float32 can stand for a map."""

import numpy as np

from simplexnet._base.checks import Floats
from simplexnet._base.errors import InputError
from simplexnet.geometry.rounding import float_rounding
from simplexnet.maps.base import Chain, Gradient, Map
from simplexnet.maps.grids.grid import GridMap

EPS = float(np.finfo(np.float32).eps)
SLACK = 1e-6  # a weight this far below zero is rounding

# The step between float32 coordinates may be at most these shares of the diagonal and of a median cell.
OF_DIAGONAL, OF_CELL = 2e-5, 0.05

# Outside these diagonals, squared distances leave float32's range.
SMALLEST, LARGEST = 1e-11, 1e15


def rounding(bounds: Floats) -> float:
    """A distance that covers the float32 rounding of a point within `bounds`, (2, D), and of sums of its terms."""
    return float_rounding(bounds) * EPS / float(np.finfo(np.float64).eps)


def problem(f: Map) -> str | None:
    """Why float32 cannot resolve the map, if it cannot."""
    if isinstance(f, Chain):
        return next(filter(None, map(problem, f.maps)), None)
    if isinstance(f, Gradient):
        return problem(f.of)
    (lower, upper), (sizes, magnitudes, largest) = f.bounds, f._scales()
    lower, upper = lower[: magnitudes.shape[1]], upper[: magnitudes.shape[1]]
    diagonal, magnitudes = float(np.linalg.norm(upper - lower)), magnitudes.max(axis=1)
    if not SMALLEST < diagonal < LARGEST or largest > LARGEST**2:
        return f"a mesh of diagonal {diagonal:.3g}, or its values, pass the range of float32; use float64"
    step = EPS * float(np.abs([lower, upper]).max())
    if step <= OF_DIAGONAL * diagonal and np.median(OF_CELL * sizes - EPS * magnitudes) >= 0:
        return _merged_nodes(f) if isinstance(f, GridMap) else None
    return (
        f"float32 cannot resolve this mesh: its coordinates are {step:.3g} apart here, for a diagonal of "
        f"{diagonal:.3g} and cells of {np.median(sizes):.3g}. Use float64, or origin=True (--origin), which "
        f"measures inputs from the recorded origin {((lower + upper) / 2).tolist()} and outputs from one of their own"
    )


def _merged_nodes(f: GridMap) -> str | None:
    for number, axis in enumerate(f.axes):
        if not (gaps := np.diff(axis.astype(np.float32))).all():
            return f"float32 cannot tell the nodes of axis {number} apart near {axis[gaps.argmin()]:g}; use float64"
    return None


def centred(f: Map) -> Map:
    """The map with each space's origin at the centre of its mesh, as recorded in the notes."""
    links = Chain([f]).maps
    if isinstance(links[-1], Gradient):
        inner = centred(links[-1].of)
        if len(links) > 1:
            raise InputError("origin=True cannot move a gradient at the end of a chain")
        return Gradient(inner)
    origins = [link.bounds.mean(axis=0) for link in links] + [links[-1]._middle()]
    moved = [_shifted(*link) for link in zip(links, origins, origins[1:], strict=False)]
    return Chain(moved) if isinstance(f, Chain) else moved[0]


def _shifted(f: Map, before: Floats, after: Floats) -> Map:
    notes = f.notes | {"input_origin": before.tolist(), "output_origin": after.tolist()}
    return f.replace(**f._shifted(before, after), tolerance=f.tolerance, error=f.error, notes=notes)
