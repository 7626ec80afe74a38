"""Betti numbers and persistence. gudhi does the algebra, on as little of the complex as will do."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Floats, Ints, finite_rows, frozen, whole
from simplexnet._base.errors import InputError
from simplexnet._base.threads import interruptible
from simplexnet.topology.adjacency import facet_pairs, facet_uses, roots, sheets
from simplexnet.topology.adjacency_kernels import collapse
from simplexnet.topology.complex import Complex
from simplexnet.topology.faces import check_face_counts, enumerate_faces, facets_of

LARGEST_FIELD = 46337  # gudhi's limit
_NONE = np.empty(0, np.int64)


def euler_characteristic(K: Complex) -> int:
    """Vertices, minus edges, plus triangles, and so on. Vertices that no simplex uses do not count."""
    return sum((-1) ** dim * count for dim, count in enumerate(K.f_vector))


def betti_numbers(K: Complex, field: int = 2) -> list[int]:
    """The ranks of the homology groups: components, tunnels, cavities, and so on.

    Parameters
    ----------
    K
        Any complex. Vertices that no simplex uses do not count.
    field
        The prime p of the coefficients Z/p. It matters only for spaces with torsion, such as the
        projective plane.

    Returns
    -------
    list
        `K.dim + 1` integers.
    """
    check_field(field)
    check_face_counts(K.blocks)
    betti = [0] * (K.dim + 1)
    simplices = K.simplices(K.dim)
    stuck: list[Ints] = []
    for dim in range(K.dim, 1, -1):
        below, facets = facets_of(K.blocks, simplices)
        level = _Level(facets, len(below))
        if dim == 2 and not stuck and field == 2 and level.uses[:, 0].max(initial=0) <= 2:
            # A surface needs no collapse: each closed sheet is a cycle, and every other triangle fills a loop.
            betti[2] += (closed := level.closed_sheets())
            betti[1] -= len(simplices) - closed
            simplices = below
            break
        if dim > 2:
            # Fronts from several cavities would meet in walls. One from outside leaves each a closed shell.
            level.collapse(free=_largest_sheet(below, level.free()))
        level.collapse(free=level.free())
        if not stuck and len(left := np.flatnonzero(level.alive)):
            cycles, twisted = _punctures(facets[left], field)
            betti[dim] += len(cycles)
            betti[dim - 1] -= len(twisted)
            level.collapse(holes=left[np.append(cycles, twisted)])
        if level.alive.any():
            stuck.append(simplices.compress(level.alive, axis=0))
        simplices = below.compress(level.facet_alive, axis=0)
    rest = [*stuck, simplices, *(block for block in K.lower if block.shape[1] == 1)]
    vertices = enumerate_faces(rest, 0)
    count = len(vertices.simplices)
    if stuck:
        ranks = interruptible(lambda: _reduced(simplex_tree(vertices.of_blocks), field).betti_numbers())
    else:
        pieces = int((roots(count, vertices.of_blocks) == np.arange(count)).sum())
        ranks = [pieces, len(simplices) - count + pieces][: K.dim + 1]
    for dim, rank in enumerate(ranks):
        betti[dim] += rank
    return betti


class _Level:
    """The simplices of one dimension and their facets, while they are collapsed."""

    def __init__(self, facets: Ints, count: int) -> None:
        self.facets, self.uses = frozen(facets), facet_uses(facets, count)
        self.alive, self.facet_alive = np.ones(len(facets), bool), np.ones(count, bool)

    def free(self) -> Ints:
        return np.flatnonzero(self.uses[:, 0] == 1)

    def closed_sheets(self) -> int:
        """How many sheets have no free facet, where no facet has over two simplices."""
        first = roots(len(self.uses), [self.facets])
        leads = np.flatnonzero(first == np.arange(len(first)))
        return int((self.uses[leads, 0] > 0).sum()) - len(np.unique(first[self.free()]))

    def collapse(self, free: Ints = _NONE, holes: Ints = _NONE) -> None:
        queue = np.empty(len(self.uses) + 1, np.int64)
        queue[: len(free)] = free
        collapse(self.facets, self.uses, holes, queue, len(free), self.alive, self.facet_alive)


def _largest_sheet(simplices: Ints, rows: Ints) -> Ints:
    """Those of `rows` that form the largest sheet among them."""
    (facets,) = enumerate_faces([simplices[rows]], simplices.shape[1] - 2).of_blocks
    first = roots(len(rows), [np.column_stack(facet_pairs(facets)) // facets.shape[1]])
    return rows[first == np.bincount(first, minlength=1).argmax()]


def _punctures(facets: Ints, field: int) -> tuple[Ints, Ints]:
    """One simplex from each sheet whose puncture has a known effect, so that collapsing can go on.

    A cycle is constant on an oriented sheet. If the sheet is itself a cycle, a hole in it ends one class
    of its dimension. If it is twisted it is in no cycle, and a hole starts a class one dimension lower.
    """
    signs = (-1) ** np.arange(facets.shape[1])
    found = sheets(facets, signs)
    twisted = found.twisted & (field != 2)
    # Sum each sheet's boundary. Only facets with more than two cofaces can be in it.
    row, column = np.nonzero((np.bincount(facets.ravel()) > 2)[facets])
    places, place = np.unique(facets[row, column] * len(facets) + found.first[row], return_inverse=True)
    boundary = np.bincount(place, np.where(found.reversed[row], -1, 1) * signs[column]) % field
    leads = found.first == np.arange(len(facets))
    cycles = leads & ~twisted
    cycles[places[boundary != 0] % len(facets)] = False
    return np.flatnonzero(cycles), np.flatnonzero(leads & twisted)


def persistence(K: Complex, values: ArrayLike | str, field: int = 2) -> list[Floats]:
    """The persistence diagrams of the sublevel sets of a function on the vertices.

    Parameters
    ----------
    K
        Any complex. A simplex appears at the largest value of its vertices.
    values
        (n,) one number a vertex, or the name of such a field in `K.point_data`.
    field
        The prime p of the coefficients Z/p.

    Returns
    -------
    list
        For each dimension up to `K.dim`, a (classes, 2) array of births and deaths, longest-lived first.
        A class that never dies has death `inf`, and one that dies at birth is left out.
    """
    check_field(field)
    if isinstance(values, str):
        if values not in K.point_data:
            raise InputError(f"there is no point field {values!r}; there are: {list(K.point_data)}")
        values = K.point_data[values]
    heights = finite_rows(values, "values")
    if heights.shape != (K.n_vertices, 1):
        raise InputError(f"values must be one number a vertex ({K.n_vertices}), not shape {heights.shape}")
    diagrams = interruptible(lambda: _sublevel_diagrams(K, heights[:, 0], field))
    return [pairs[np.lexsort((pairs[:, 0], pairs[:, 0] - pairs[:, 1]))] for pairs in diagrams]


def _sublevel_diagrams(K: Complex, heights: Floats, field: int) -> list[Floats]:
    tree, used = simplex_tree(K.blocks, heights.min(initial=0)), K.simplices(0)
    for vertex, height in zip(used.tolist(), heights[used[:, 0]].tolist(), strict=True):
        tree.assign_filtration(vertex, height)
    tree.make_filtration_non_decreasing()
    intervals = _reduced(tree, field).persistence_intervals_in_dimension
    return [intervals(dim).reshape(-1, 2) for dim in range(K.dim + 1)]


def simplex_tree(blocks: Sequence[Ints], start: float = 0.0) -> Any:
    """gudhi's tree of these simplices and their faces, all at the filtration value `start`."""
    import gudhi

    check_face_counts(blocks)
    tree = gudhi.SimplexTree()
    for block in filter(len, blocks):
        tree.insert_batch(block.T, np.full(len(block), start))
    return tree


def _reduced(tree: Any, field: int) -> Any:
    tree.compute_persistence(field, persistence_dim_max=True)
    return tree


def check_field(field: int) -> None:
    """Refuse anything but a prime that gudhi can count modulo."""
    if whole(field, "field", 2) > LARGEST_FIELD or any(field % p == 0 for p in range(2, math.isqrt(field) + 1)):
        raise InputError(f"field must be a prime up to {LARGEST_FIELD}, not {field}")
