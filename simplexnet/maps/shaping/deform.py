"""Move some vertices of a mesh, and let the rest follow."""

import math

import numpy as np

from simplexnet._base.arrays import in_space
from simplexnet._base.checks import Array, Floats, Ints, one_of
from simplexnet._base.errors import InputError, ToleranceError
from simplexnet._base.reports import Progress, place, silent
from simplexnet.maps.base import OUTSIDE
from simplexnet.maps.distortion.elements import own_elements
from simplexnet.maps.distortion.energy import Bending, Distortion
from simplexnet.maps.distortion.rigid import rigidly_moved
from simplexnet.maps.distortion.samples import distortion_notes, edges_of, simplex_samples, sound_cells
from simplexnet.maps.distortion.solver import Solver
from simplexnet.maps.plmap import PLMap
from simplexnet.maps.shaping.handles import Positions, Vertices, across_planes, check_mesh, targets, vertex_numbers
from simplexnet.maps.shaping.seams import level_axis, lifted, planar, twins
from simplexnet.maps.shaping.solid import Solid
from simplexnet.topology.adjacency import roots
from simplexnet.topology.complex import Complex

THICKNESS = 0.02  # of a surface's shell, against the root of its area
SETTLED = 0.05  # the solver's tolerance for a shell, whose last steps move it little


def deform(
    K: Complex,
    handles: Vertices,
    positions: Positions,
    *,
    fixed: Vertices | None = None,
    sliding: Vertices | None = None,
    outside: str = "raise",
    progress: Progress | None = None,
) -> PLMap:
    """Move some vertices exactly, and let the others follow as rigidly as they can.

    No cell of a planar mesh or a solid is turned inside out, nor any of a file's own elements, so `f.apply(K)` is a
    valid mesh. Small cells and those near the handles are the stiffest, so boundary layers keep their shape. A surface
    bends like a thin shell, and its seams stay closed. A piece of the mesh that has no handle stays where it is.

    Parameters
    ----------
    K
        A planar mesh, a surface or a solid.
    handles
        Vertex numbers, a mask, or the names of groups, whose vertices count in ascending order. "boundary" is the
        whole boundary, unless a group has that name.
    positions
        (h, D) where the handles go; or a formula, a function or a map that gives that from where they are.
    fixed
        Vertices that stay, such as a far field, given as `handles` are. A vertex that is also a handle moves.
    sliding
        Boundary vertices that stay in their plane, such as one of symmetry. It must be normal to an axis.
    outside
        As for `PLMap`.
    progress
        Called with a line of text now and then.

    Returns
    -------
    PLMap
        `notes` has the "distortion", which is 1 for a rigid motion, the "largest_stretch" and, unless `K` is a
        surface, the "least_volume_change".

    Raises
    ------
    ToleranceError
        If some cell stays inverted. The message says where, and `best` is the best map found.
    """
    check_mesh(K, "K")
    one_of(outside, OUTSIDE, "outside")
    if not len(moved := vertex_numbers(K, handles, "handles")):
        raise InputError("there are no handles; give at least one vertex")
    goals = targets(K, moved, positions, "positions")
    if K.dim == 2 and (axis := level_axis(K.points, goals)) is not None:
        flat = planar(K, axis), moved, np.delete(goals, axis, axis=1)
        return lifted(K, axis, outside, lambda: deform(*flat, fixed=fixed, sliding=sliding, progress=progress))
    start = in_space(K.points, goals.shape[1])
    fills, twin = K.dim == start.shape[1], np.arange(K.n_vertices)
    if not fills:
        twin = _unparted(twins(K), moved, goals)
    held = np.zeros(start.shape, bool)
    if sliding is not None:
        held[:, : K.ambient_dim] = across_planes(K, vertex_numbers(K, sliding, "sliding"))
    moved, places = twin[moved], start.copy()
    held[moved] = held[[] if fixed is None else twin[vertex_numbers(K, fixed, "fixed")]] = True
    places[moved] = goals

    rows, pinned = sound_cells(K), np.asarray(held.all(axis=1))
    cells, elements = twin[K.cells[rows]], own_elements(K) if fills else []
    pieces = roots(K.n_vertices, [cells, *(block.nodes for block in elements)])
    solved = np.isin(pieces, pieces[moved]) & np.isin(pieces, pieces[cells[:, 0]])
    centre, extent = start[cells[0, 0]], float(np.ptp(start[np.isin(pieces, pieces[cells[:, 0]])], axis=0).max())
    rest, goal = (start - centre) / extent, (places - centre) / extent
    guides = np.flatnonzero(pinned & solved)
    x = rigidly_moved(rest, pieces, guides, goal[guides]) if sliding is None and len(guides) else rest
    free, moves = ~held & solved[:, None], np.where(held, goal - x, 0)
    if fills:
        x, notes, faults = Solid(K, rows, elements, rest, pinned).solve(x, moves, free, progress or silent)
    else:
        x, notes, faults = *_shell(Complex.trusted(cells, rest), x, moves, free, progress or silent), rows[:0]

    values = np.where(free, start + (x - rest) * extent, places)[twin]
    _follow(K, rows, values, ~solved & ~pinned, moved)
    f = PLMap(K, values, outside, notes=notes)
    if len(faults):
        raise ToleranceError(_inversion(K, faults, pinned, values), f)
    return f


def _unparted(twin: Ints, moved: Ints, goals: Floats) -> Ints:
    """The twins, unless the handles part two of them: the seams are then cuts."""
    places = np.empty((len(twin), goals.shape[1]))
    places[twin[moved]] = goals
    return twin if (places[twin[moved]] == goals).all() else np.arange(len(twin))


def _shell(S: Complex, x: Floats, moves: Floats, free: Array, progress: Progress) -> tuple[Floats, dict[str, float]]:
    samples = simplex_samples(S.cells, edges_of(S.points, S.cells))
    solver = Solver([Distortion(samples), Bending(S, THICKNESS * math.sqrt(S.measures.sum()))], free, progress=progress)
    solver.renew(x)
    x = solver.descend(x + solver.spread(moves), SETTLED)
    return x, distortion_notes(samples, x)


def _follow(K: Complex, rows: Ints, values: Floats, waiting: Array, moved: Ints) -> None:
    """Carry along the `waiting` vertices that are only in flat cells, in beams or between a surface's corners."""
    if not waiting.any():
        return
    nodes = K.source.arrays() if K.source and K.source.weld is None else ()
    pieces = roots(K.n_vertices, [*K.blocks, *nodes])
    waiting[K.cells[rows]] = False
    if len(followers := np.flatnonzero(waiting & np.isin(pieces, pieces[moved]))):
        values[followers] = PLMap(Complex.trusted(K.cells[rows], K.points), values, "extend")(K.points[followers])


def _inversion(K: Complex, faults: Ints, pinned: Array, values: Floats) -> str:
    forced = faults[pinned[K.cells[faults]].all(axis=1)]
    cell = (forced if len(forced) else faults)[0]
    where = f"cell {cell} at {place(K.points[K.cells[cell]].mean(axis=0))}"
    if len(forced):
        cause = f"Every corner of {where} is held, so free one of them, or split the cell"
    else:
        cause = (
            f"One is {where}, which goes to {place(values[K.cells[cell]].mean(axis=0))}. Check that the handles do not "
            "cross what is fixed or one another, move them less, or refine the mesh there"
        )
    return f"no way was found to move the handles without inverting cells: {len(faults):,} stay inverted. {cause}"
