"""Flatten a disc with a free outline that never crosses itself.

Where the outline would cross, the plane round it is filled with soft triangles, which cannot be inverted either, as
in Jiang, Schaefer and Panozzo, "Simplicial complex augmentation framework for bijective maps".
"""

import numpy as np
import shapely

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.reports import Progress
from simplexnet.geometry.meshing.triangulate import triangulate
from simplexnet.maps.distortion.energy import Distortion
from simplexnet.maps.distortion.samples import edges_of, simplex_samples
from simplexnet.maps.distortion.solver import TOLERANCE, Solver

SOFTNESS = 0.01  # the weight of all the scaffold's triangles, against the disc's energy
STEPS, MAX_SCAFFOLDS = 10, 50


def flatten(cells: Distortion, x: Floats, loop: Ints, progress: Progress) -> Floats:
    """The positions of least distortion near the one-to-one `x`. `loop` is the outline, in order."""
    safe, count = x, len(x)

    def is_simple(positions: Floats) -> bool:
        return bool(shapely.LinearRing(positions[loop]).is_simple)

    def remember(positions: Floats) -> bool:
        nonlocal safe
        safe = positions if is_simple(positions) else safe
        return True

    solver = Solver([cells], np.ones(count, bool), progress=progress)
    if is_simple(x := solver.descend(x, allows=remember)):
        return x
    x, energy = safe, cells(safe, 0.0)[0]
    for _ in range(MAX_SCAFFOLDS):
        progress(f"keeping the outline apart: energy {energy:.4g}")
        frame = x.mean(axis=0) + 2 * np.ptp(x, axis=0).max() * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
        around = np.concatenate([count + np.arange(4), loop])[triangulate(frame, holes=[x[loop]]).cells]
        x = np.vstack([x, frame])
        scaffold = simplex_samples(around, edges_of(x, around))
        weights = (scaffold.weights > 0) * SOFTNESS * energy / len(around)
        solver = Solver(
            [Distortion(cells.samples), Distortion(scaffold._replace(weights=weights))], np.arange(count + 4) < count
        )
        x = solver.descend(x, steps=STEPS, allows=is_simple)[:count]
        energy, before = cells(x, 0.0)[0], energy
        if before - energy < TOLERANCE * energy:
            break
    return x
