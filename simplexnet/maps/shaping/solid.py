"""Deform a mesh that fills its space, planar or solid, so that neither a cell nor an element is inverted."""

import itertools

import numpy as np
from scipy.spatial import KDTree

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.reports import Progress
from simplexnet._base.threads import THREADS
from simplexnet.maps.distortion.elements import CHECKS, Elements
from simplexnet.maps.distortion.energy import Distortion
from simplexnet.maps.distortion.rigid import screwed
from simplexnet.maps.distortion.samples import distortion_notes, edges_of, simplex_samples
from simplexnet.maps.distortion.solver import Solver
from simplexnet.topology.complex import Complex
from simplexnet.topology.quality import squared_edges

SPLIT = 0.1  # the stiffness of an element's simplices against its own. They need only stay positive.
SUSPECT = 0.7  # An element that keeps less than this share of its volume at a node is checked between its nodes.
ATTEMPTS = 4


class Solid:
    """The cells of `K` in these `rows` and its own `elements`, at `rest`, with the vertices that are `pinned`.

    Stiffness falls with the size of the cells, which protects thin layers, and with the distance from what is pinned,
    which spreads the distortion that would gather there.
    """

    def __init__(self, K: Complex, rows: Ints, elements: list[Elements], rest: Floats, pinned: Array) -> None:
        self.rows, self.elements, self.rest, self.pinned = rows, elements, rest, pinned
        self.parents = np.arange(len(K.cells)) if K.source is None else K.source.parents
        cells, squares = K.cells[rows], np.full(len(rest), np.inf)
        self.simplices = simplex_samples(cells, edges_of(rest, cells))
        for ends, of_edges in zip(itertools.combinations(cells.T, 2), squared_edges(rest, cells), strict=True):
            for end in ends:
                np.minimum.at(squares, end, of_edges)
        distances = KDTree(rest[pinned]).query(rest, eps=0.3, workers=THREADS)[0]
        self._compliance = np.log(squares + np.sqrt(squares) * (distances + 1e-300))

    def _stiffness(self, nodes: Ints) -> Floats:
        logarithms = self._compliance[nodes]
        counted = np.isfinite(logarithms)  # Only the corners of cells have a size.
        return np.exp(-logarithms.sum(axis=1, where=counted) / np.maximum(counted.sum(axis=1), 1))

    def _term(self, block: Elements, steps: int) -> Distortion:
        return Distortion(block.samples(self.rest, self._stiffness(block.nodes), steps))

    def solve(self, x: Floats, moves: Floats, free: Array, progress: Progress) -> tuple[Floats, dict[str, float], Ints]:
        """Start from `x`, and let what is not `free` make these `moves`.

        Returns the positions, their notes, and the cells that are inverted or lie in an inverted element.
        """
        free, stiffness = free[:, 0] if (free == free[:, :1]).all() else free, self._stiffness(self.simplices.nodes)
        for block in self.elements:
            stiffness[np.isin(self.parents[self.rows], block.numbers)] *= SPLIT
        cells = Distortion(self.simplices._replace(weights=self.simplices.weights * stiffness[:, None]))
        solver = Solver([cells, *(self._term(block, 1) for block in self.elements)], free, progress=progress)
        solver.inversions(start := self._start(solver, x, moves, free))
        if len(forced := np.flatnonzero((cells.least <= 0) & self.pinned[self.simplices.nodes].all(axis=1))):
            return start, distortion_notes(self.simplices, start), self.rows[forced]  # No descent can help.
        result = self._descended(solver, start, free, progress)
        if len(result[2]) and (led := solver.lead(x, moves)) is not None:
            return min(result, self._descended(solver, led, free, progress), key=lambda each: len(each[2]))
        return result

    def _descended(
        self, solver: Solver, x: Floats, free: Array, progress: Progress
    ) -> tuple[Floats, dict[str, float], Ints]:
        cells, *terms = solver.cells
        at_nodes = list(zip(self.elements, terms, strict=True))
        own = at_nodes.copy()
        for attempt in range(ATTEMPTS):
            solver = Solver([cells, *(term for _, term in own)], free, progress=progress) if attempt else solver
            x = solver.descend(solver.untangle(x))
            if solver.least().min() <= 0:
                break
            # An element that is inverted between its nodes joins the energy with its whole lattice.
            within = [part for block, term in at_nodes for part in self._inverted(block.some(term.least < SUSPECT), x)]
            own += within
            if not within:
                break
        least = min(float(term.least.min()) for term in (cells, *(term for _, term in own)))
        faulty = np.isin(self.parents, np.concatenate([self.rows[:0], *(b.numbers[t.least <= 0] for b, t in own)]))
        faulty[self.rows[cells.least <= 0]] = True
        return x, distortion_notes(self.simplices, x) | {"least_volume_change": least}, np.flatnonzero(faulty)

    def _start(self, solver: Solver, x: Floats, moves: Floats, free: Array) -> Floats:
        """The moves spread as screw motions, unless spreading them as they are inverts fewer cells."""

        def spread(values: Floats) -> Floats:
            if free.ndim == 1:
                return solver.spread(values)
            (whole := Solver(solver.terms, free.sum(axis=1) > 0)).renew(x)  # A vertex that slides also turns.
            return whole.spread(values)

        solver.renew(x)
        if (y := screwed(x, moves, self.simplices.nodes, self.pinned, spread)) is None:
            return x + solver.spread(moves)
        left = np.where(free.reshape(len(x), -1), 0, x + moves - y)
        y += solver.spread(left) if np.abs(left).max() > 1e-13 else left
        if not solver.inversions(y):
            return y
        return min(y, x + solver.spread(moves), key=solver.inversions)

    def _inverted(self, suspects: Elements, x: Floats) -> list[tuple[Elements, Distortion]]:
        """Those that are inverted somewhere on a fine lattice, with their term on it; or nothing."""

        def evaluated(block: Elements) -> Distortion:
            (term := self._term(block, CHECKS))(x, 0.0)
            return term

        wrong = np.concatenate([np.zeros(0, bool), *(evaluated(chunk).least <= 0 for chunk in suspects.chunks())])
        return [(suspects.some(wrong), evaluated(suspects.some(wrong)))] if wrong.any() else []
