"""Let a closed surface drive what is inside it."""

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Floats, finite_rows, one_of, whole
from simplexnet._base.errors import InputError, LimitError
from simplexnet._base.reports import Progress, place, silent
from simplexnet.maps.base import OUTSIDE, ErrorBound
from simplexnet.maps.deformation import paired_poses
from simplexnet.maps.distortion.energy import Distortion
from simplexnet.maps.distortion.samples import distortion_notes, edges_of, simplex_samples
from simplexnet.maps.distortion.solver import Solver
from simplexnet.maps.plmap import PLMap
from simplexnet.maps.shaping.interior import interior
from simplexnet.topology.complex import Complex
from simplexnet.topology.orientation import orient
from simplexnet.topology.quality import point_numbers

CELLS = {2: 4000, 3: 30_000}
MAX_CELLS = 5_000_000
PROBES = 20_000


def cage_map(
    cage: Complex,
    posed: Complex | ArrayLike,
    *,
    cells: int | None = None,
    outside: str = "raise",
    progress: Progress | None = None,
) -> PLMap:
    """The continuous map of all that is inside `cage`, which takes the cage to `posed` with the least distortion.

    Every affine map is reproduced exactly, and so is every similarity, mirrors included.

    Parameters
    ----------
    cage
        A closed surface in space, or a closed curve in the plane. It may have several pieces.
    posed
        The same mesh in another pose, or (n, D) where its vertices go.
    cells
        About how many cells fill the cage: by default 30,000, or 4,000 in the plane. A cage with many faces takes more.
    outside
        What a point outside the cage gives, as for `PLMap`.
    progress
        Called with a line of text now and then.

    Returns
    -------
    PLMap
        The cage's vertices are met exactly, and `error` is the largest miss at points on its faces. `notes` has the
        "distortion" and "largest_stretch" apart from the pose's scale, and the number of "inverted_cells", which a
        cage leaves if it is folded or pinched, or has slivers for faces.
    """
    one_of(outside, OUTSIDE, "outside")
    cage, goals = _closed(cage, posed)
    count = CELLS[cage.ambient_dim] if cells is None else whole(cells, "cells", 1)
    if count > MAX_CELLS:
        raise LimitError(f"cells must be at most {MAX_CELLS:,}, not {count:,}")
    K, transfer = interior(cage, count)

    # The pose's scale and mirror are no distortion, so the solver works without them.
    centres = cage.points.mean(axis=0), goals.mean(axis=0)
    extent = np.ptp(cage.points, axis=0).max()
    rest = (K.points - centres[0]) / extent
    affine = np.linalg.lstsq(rest[: len(goals)], goals - centres[1])[0]
    scale = np.full(K.dim, np.linalg.norm(affine) / np.sqrt(K.dim) or 1.0)
    scale[0] *= -1 if np.linalg.det(affine) < 0 else 1
    x, on_cage = rest @ affine / scale, transfer.shape[0]
    moves = np.zeros(x.shape)
    moves[:on_cage] = transfer @ (goals - centres[1]) / scale - x[:on_cage]

    free = np.arange(K.n_vertices) >= on_cage
    samples = simplex_samples(K.cells, edges_of(rest, K.cells))
    movable = free[K.cells].any(axis=1)
    solver = Solver(
        [Distortion(simplex_samples(K.cells[movable], edges_of(rest, K.cells[movable])))],
        free,
        progress=progress or silent,
    )
    x = x + moves
    if movable.any():
        solver.renew(rest)
        x = solver.descend(solver.untangle(x - moves + solver.spread(moves)))
    (every := Distortion(samples))(x, 1.0)

    values = x * scale + centres[1]
    values[:on_cage] = transfer @ goals
    notes = distortion_notes(samples, x) | {"inverted_cells": int((every.least <= 0).sum())}
    skin = PLMap(cage, goals)
    probes = skin.sample_points(PROBES)
    miss = np.linalg.norm(PLMap(K, values, "nearest")(probes) - skin(probes), axis=1).max()
    return PLMap(K, values, outside, error=ErrorBound(float(miss), "sampled"), notes=notes)


def _closed(cage: Complex, posed: Complex | ArrayLike) -> tuple[Complex, Floats]:
    """The cage facing outward, on its distinct vertices alone, and where those go."""
    if not isinstance(cage, Complex) or (cage.dim, cage.ambient_dim) not in ((1, 2), (2, 3)):
        hint = "; for cells that fill their space, use deformation(cage, posed)" * isinstance(cage, Complex)
        raise InputError(f"a cage is a closed surface in space or a closed curve in the plane, not {cage!r:.80}{hint}")
    if isinstance(posed, Complex):
        cage, posed = paired_poses(cage, posed)
    goals = finite_rows(posed, "posed")
    if goals.shape != cage.points.shape or cage.dim != goals.shape[1] - 1:
        raise InputError(f"posed must have shape ({cage.n_vertices}, {cage.dim + 1}), not {goals.shape}")
    # Files repeat a vertex along a seam, and its copies are one if they go to one place.
    used, corners = np.unique(cage.cells, return_inverse=True)
    _, first, same = np.unique(
        point_numbers(np.hstack([cage.points, goals])[used]), return_index=True, return_inverse=True
    )
    facets, kept = np.argsort(np.argsort(first))[same][corners.reshape(cage.cells.shape)], used[np.sort(first)]
    cage = Complex.trusted(facets[(np.diff(np.sort(facets), axis=1) > 0).all(axis=1)], cage.points[kept])
    sides = cage.faces(cage.dim - 1).of_blocks[0]
    if len(wrong := np.flatnonzero(np.bincount(sides.ravel()) % 2)):
        where = place(cage.points[cage.simplices(cage.dim - 1)[wrong[0]]].mean(axis=0))
        what = "edges" if cage.dim == 2 else "vertices"
        raise InputError(f"the cage is not closed: it is open at {len(wrong):,} {what}, such as that at {where}")
    if (numbers := point_numbers(cage.points)).max() + 1 < cage.n_vertices:
        where = place(cage.points[np.bincount(numbers)[numbers].argmax()])
        raise InputError(f"the pose tears the cage: its vertices at {where} go to different places")
    return orient(cage), goals[kept]
