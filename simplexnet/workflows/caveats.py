"""Where a map made from a file is less than the whole truth about it, or is not one-to-one."""

from typing import Any

import numpy as np

from simplexnet._base.checks import given
from simplexnet.geometry.curved.mesh import unknown_kinds
from simplexnet.geometry.locate.locator import Locator
from simplexnet.geometry.meshing.shapes import kuhn_cells
from simplexnet.maps.base import Map
from simplexnet.maps.conflicts import conflicts
from simplexnet.maps.elements import ElementMap
from simplexnet.maps.grids.grid import GridMap
from simplexnet.maps.plmap import PLMap
from simplexnet.maps.timed import TimeMap
from simplexnet.topology.measures import inverted_cells, signed_measures


def caveats(f: Map) -> dict[str, Any]:
    """Facts for a report: cracks and overlaps, cells of zero measure or turned inside out, and split elements."""
    f = f.at_time(f.times[-1]) if isinstance(f, TimeMap) else f
    if isinstance(f, GridMap):
        return given(inverted_cells=_inverted_in_grid(f) or None)
    if not isinstance(f, PLMap | ElementMap):
        return {}
    K, facts = f.domain, dict[str, Any]()
    if len((found := conflicts(f)).cells):
        facts["conflicts"] = f"{found.describe()}. The network gives one cell's value there."
    if flat := int((~Locator.of(K).usable).sum()):
        facts["cells_of_zero_measure"] = flat
    if (moved := _positions(f)) is not None:
        positions = f.at_vertices()[:, moved] if isinstance(f, PLMap) else f.nodal_columns(moved)
        if inverted := int(inverted_cells(K.points, positions, K.cells).sum()):
            facts["inverted_cells"] = inverted
    if unknown := unknown_kinds(K.source):
        facts["exactness"] = f"there are no shape functions for {', '.join(unknown)} elements, so they are split"
    elif K.source and not all(K.source.finite_elements):
        split = dict.fromkeys(kind for kind, nodes in K.source.blocks if nodes.shape[1] > K.dim + 1)
        facts |= {"exactness": f"covers the file's {', '.join(split)} faces as split into simplices"} if split else {}
    return facts


def _positions(f: Map) -> slice | None:
    """The outputs that may be where the points move to."""
    return f.outputs.get(f.notes.get("displacement", ""), None if f.outputs else slice(None))


def _inverted_in_grid(f: GridMap) -> int:
    """How many Kuhn simplices a displacement turns against the rest, counted a layer at a time."""
    if "displacement" not in f.notes or f.n_inputs not in (2, 3):
        return 0
    lattice, positions, signs = f.lattice, f.values[..., _positions(f) or slice(None)], np.zeros(2, np.int64)
    lowest = np.arange(lattice.steps[0]).reshape(lattice.shape[1:])[(slice(-1),) * (lattice.dim - 1)]
    cells = kuhn_cells(lowest, lattice.steps)
    for layer in range(len(positions) - 1):
        measures = np.nan_to_num(signed_measures(positions[layer : layer + 2].reshape(-1, lattice.dim).copy(), cells))
        rounding = 1e-12 * np.abs(measures).max()
        signs += (measures < -rounding).sum(), (measures > rounding).sum()
    return int(signs.min())
