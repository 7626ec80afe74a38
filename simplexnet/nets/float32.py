"""When float32 can stand for a map."""

from typing import Any

import numpy as np

from simplexnet._base.checks import Floats
from simplexnet.geometry.locate.locator import Locator
from simplexnet.maps.plmap import PLMap
from simplexnet.maps.simplicial import SimplicialMap

EPS = float(np.finfo(np.float32).eps)
SLACK = 1e-6  # a weight this far below zero is rounding

# The step between float32 coordinates may be at most these shares of the diagonal and of a median cell.
OF_DIAGONAL, OF_CELL = 2e-5, 0.05

# Outside these diagonals, squared distances leave float32's range.
SMALLEST, LARGEST = 1e-11, 1e15


def rounding(locator: Locator) -> float:
    """A distance that covers the float32 rounding of a point of the domain."""
    return locator.rounding * EPS / float(np.finfo(np.float64).eps)


def problem(f: PLMap) -> str | None:
    """Why float32 cannot resolve the map, if it cannot."""
    K, (lower, upper) = f.domain, f.locator.bounds
    diagonal = float(np.linalg.norm(upper - lower))
    corners = K.points[K.cells[:: 1 + len(K.cells) // 1024]]
    sizes, magnitudes = np.ptp(corners, axis=1).max(axis=1), np.abs(corners).max(axis=(1, 2))
    if not SMALLEST < diagonal < LARGEST or np.abs(f.values).max() > LARGEST**2:
        return f"a mesh of diagonal {diagonal:.3g}, or its values, pass the range of float32; use float64"
    step = EPS * float(np.abs([lower, upper]).max())
    if step <= OF_DIAGONAL * diagonal and np.median(OF_CELL * sizes - EPS * magnitudes) >= 0:
        return None
    return (
        f"float32 cannot resolve this mesh: its coordinates are {step:.3g} apart here, for a diagonal of "
        f"{diagonal:.3g} and cells of {np.median(sizes):.3g}. Use float64, or origin=True (--origin), which "
        f"measures inputs from the recorded origin {((lower + upper) / 2).tolist()} and outputs from one of their own"
    )


def centred(links: list[PLMap]) -> list[PLMap]:
    """A chain's maps with each space's origin at the centre of its mesh, as recorded in their notes."""
    values = links[-1].values[np.unique(links[-1].domain.cells)]
    origins = [f.locator.bounds.mean(axis=0) for f in links] + [(values.min(axis=0) + values.max(axis=0)) / 2]
    return [_shifted(*link) for link in zip(links, origins, origins[1:], strict=False)]


def _shifted(f: PLMap, before: Floats, after: Floats) -> PLMap:
    if isinstance(f, SimplicialMap):
        image: dict[str, Any] = {"codomain": f.codomain.with_points(f.codomain.points - after)}
    else:
        image = {"values": f.values - after}
    notes = f.notes | {"input_origin": before.tolist(), "output_origin": after.tolist()}
    return f.replace(
        error=f.error,
        domain=f.domain.with_points(f.domain.points - before),
        tolerance=f.tolerance,
        notes=notes,
        **image,
    )
