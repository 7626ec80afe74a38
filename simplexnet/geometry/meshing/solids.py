"""Tetrahedra inside a closed surface, through fTetWild."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from simplexnet._base.checks import Floats, Ints, optional_module, positive, within_limit
from simplexnet._base.errors import InputError
from simplexnet._base.threads import THREADS
from simplexnet.geometry.subdivision.subdivide import MAX_CELLS
from simplexnet.topology.complex import Complex
from simplexnet.topology.faces import flipped
from simplexnet.topology.measures import signed_measures
from simplexnet.topology.orientation import is_oriented, orient
from simplexnet.topology.subcomplexes import boundary_facets, compact

_PROGRAM = """
import sys, numpy, pytetwild
surface, (edge, tolerance, threads) = numpy.load("surface.npz"), map(float, sys.argv[1:])
points, cells = pytetwild.tetrahedralize(
    surface["points"], surface["triangles"], edge_length_fac=edge, epsilon=tolerance, num_threads=int(threads)
)
numpy.savez("solid.npz", points=points, cells=cells)
"""


def tetrahedralize(
    surface: Complex, edge: float | None = None, tolerance: float | None = None, *, max_cells: int = MAX_CELLS
) -> Complex:
    """Fill a closed surface with well-shaped, positively oriented tetrahedra. Needs the `tetrahedra` extra.

    The boundary is meshed anew, so the surface's vertices and data are not kept. fTetWild takes no seed,
    so two runs give different cells.

    Parameters
    ----------
    surface
        Triangles in space. A shell inside another is a cavity if it faces the other way.
    edge
        The edge length to aim for. By default it is 1/20 of the bounding diagonal.
    tolerance
        How far the new boundary may be from the surface. By default it is 1/1000 of the diagonal.
    max_cells
        A result that is likely to be larger is refused.
    """
    if surface.dim != 2 or surface.ambient_dim != 3 or not len(surface.cells):
        raise InputError(f"the surface must be triangles in three coordinates, not {surface}")
    if open_edges := len(boundary_facets(surface)[0]):
        raise InputError(f"the surface is not closed: {open_edges:,} of its edges have only one triangle")
    surface = compact(surface if is_oriented(surface) else orient(surface))
    low, high = surface.points.min(axis=0), surface.points.max(axis=0)
    centre, diagonal = (low + high) / 2, float(np.linalg.norm(high - low)) or 1.0
    points = (surface.points - centre) / diagonal  # fTetWild has tolerances that assume a size near 1.
    volume = np.linalg.det(points[surface.cells]).sum() / 6
    if abs(volume) < 1e-12:
        raise InputError("the surface encloses no volume")
    share = 0.05 if edge is None else min(positive(edge, "edge") / diagonal, 1)
    # fTetWild meshes the whole bounding box, and a regular tetrahedron's volume is edge^3 / 8.5.
    within_limit(8.5 * np.ptp(points, axis=0).prod() / max(share, 1e-12) ** 3, max_cells, "cells", "max_cells")
    points, cells = _run_tetwild(
        points,
        flipped(surface.cells, np.full(len(surface.cells), volume < 0)),
        share,
        1e-3 if tolerance is None else positive(tolerance, "tolerance") / diagonal,
    )
    if not len(cells):
        raise InputError("no tetrahedron fits inside the surface; lower the tolerance")
    return compact(Complex(flipped(cells, signed_measures(points, cells) < 0), points * diagonal + centre))


def _run_tetwild(points: Floats, triangles: Ints, edge: float, tolerance: float) -> tuple[Floats, Ints]:
    """Run it in a process and folder of its own: it writes a file where it runs, and is deaf to Ctrl-C."""
    optional_module("pytetwild", "tetrahedra")
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "surface.npz"), points=points, triangles=triangles)
        command = [sys.executable, "-c", _PROGRAM, str(edge), str(tolerance), str(THREADS)]
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        if run.returncode:
            raise InputError(f"fTetWild failed on this surface (status {run.returncode}): {run.stderr[-300:]}")
        with np.load(Path(folder, "solid.npz")) as solid:
            return solid["points"], solid["cells"]
