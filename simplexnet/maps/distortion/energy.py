"""The terms that the solver adds up: the distortion of cells, the bending of a surface, and springs."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy import sparse

from simplexnet._base.arrays import lengths, read_only
from simplexnet._base.checks import Floats, Ints
from simplexnet._base.jit import size
from simplexnet._base.threads import run_blocks
from simplexnet.maps.distortion import energy_kernels as kernels
from simplexnet.maps.distortion.energy_kernels import Hinges, Samples
from simplexnet.maps.multigrid.solver import gram
from simplexnet.topology.complex import Complex

BLOCK = 6000  # the fewest elements that are worth a thread
MOST_BLOCKS = 16  # Each has a gradient of its own. Their number does not follow the cores', so nor do the results.
THINNEST = 1e-2  # of its edge: a thinner triangle bends as easily as one this high


class Term(Protocol):
    """A function of the (n, m) positions `x` that is never negative. Only `Distortion` heeds `softness`."""

    def __call__(self, x: Floats, softness: float) -> tuple[float, Floats]:
        """The energy, and its (n, m) gradient."""

    def matrix(self, x: Floats, softness: float) -> sparse.csr_array:
        """(n, n) positive semi-definite, and about the Hessian in any one coordinate."""


class Distortion:
    """How far elements are from rigid copies of themselves, with a barrier against inversion.

    Attributes
    ----------
    samples
        They may be replaced by others on the same nodes.
    least, stiffness
        (k,) at the last call, each element's least ratio of volumes, and its stiffness against that at rest.
    """

    def __init__(self, samples: Samples) -> None:
        self.samples = samples
        self.least, self.stiffness = np.ones((2, len(samples.nodes)))
        self._pattern: tuple[sparse.csr_array, np.ndarray] | None = None

    def _some(self, start: int, stop: int) -> Samples:
        nodes, slopes, inverses, weights = self.samples
        return Samples(*map(read_only, (nodes[start:stop], slopes, inverses[start:stop], weights[start:stop])))

    def __call__(self, x: Floats, softness: float) -> tuple[float, Floats]:
        """The energy, and its (n, m) gradient."""
        sizes = size(self.samples.slopes.shape[2]), size(x.shape[1])

        def add(a: int, b: int, gradient: Floats) -> float:
            state = self.least[a:b], self.stiffness[a:b]
            return kernels.add_distortion(self._some(a, b), read_only(x), softness, gradient, *state, *sizes)

        return _summed(add, len(self.least), x)

    def matrix(self, x: Floats, softness: float) -> sparse.csr_array:
        """The Laplacian, weighted by each element's stiffness at `x` in each direction."""
        pattern, slots = self._pattern = self._pattern or _pattern(self.samples.nodes, len(x))
        sizes, blocks = (size(self.samples.slopes.shape[2]), size(x.shape[1])), np.zeros(slots.shape)

        def fill(a: int, b: int) -> None:
            kernels.fill_stiffness(self._some(a, b), read_only(x), softness, blocks[a:b], *sizes)

        run_blocks(fill, len(blocks), BLOCK)
        entries = np.zeros(pattern.nnz)
        np.add.at(entries, slots.ravel(), blocks.ravel())
        return sparse.csr_array((entries, pattern.indices, pattern.indptr), pattern.shape)


class Bending:
    """How much the Jacobian of a surface changes from each triangle to the next, as in a shell of some `thickness`."""

    def __init__(self, K: Complex, thickness: float) -> None:
        edges = K.faces(1).of_blocks[0].ravel()
        # On each edge, the largest triangle gives the frame for the others.
        order = np.lexsort([-K.measures.repeat(3), edges])
        is_first = np.diff(edges[order], prepend=-1) != 0
        first, other = order[np.flatnonzero(is_first)[is_first.cumsum() - 1]][~is_first], order[~is_first]
        turned = K.cells[first[:, None] // 3, (np.arange(3) - first[:, None]) % 3]  # the edge, then the third corner
        nodes = np.column_stack([turned, K.cells[other // 3, 2 - other % 3]])
        u, v, w = (K.points[nodes[:, corner]] - K.points[nodes[:, 0]] for corner in (1, 2, 3))
        normal, areas = np.cross(u, v), (K.measures[first // 3], K.measures[other // 3])
        doubled = 2 * areas[0]
        duals = np.cross(v, normal), np.cross(normal, u), normal * np.sqrt(doubled)[:, None]
        places = np.column_stack([np.einsum("ij,ij->i", w, dual) / doubled**2 for dual in duals])
        edge = lengths(u)
        height = np.maximum(2 * areas[1] / edge, THINNEST * edge)
        self.hinges = Hinges(nodes, places, (thickness * edge / height) ** 2 / (areas[0] + areas[1]))
        rows = np.column_stack([places[:, 0] + places[:, 1] - 1, -places[:, :2], np.ones(len(nodes))])
        rows *= np.sqrt(2 * self.hinges.weights)[:, None]
        starts = np.arange(0, rows.size + 1, 4)
        self._matrix = gram(sparse.csr_array((rows.ravel(), nodes.ravel(), starts), (len(rows), K.n_vertices)))

    def __call__(self, x: Floats, softness: float) -> tuple[float, Floats]:
        """The energy, and its (n, 3) gradient."""

        def add(a: int, b: int, gradient: Floats) -> float:
            return kernels.add_bending(Hinges._make(part[a:b] for part in self.hinges), read_only(x), gradient)

        return _summed(add, len(self.hinges.nodes), x)

    def matrix(self, x: Floats, softness: float) -> sparse.csr_array:
        """The Hessian for normals that stay as they are."""
        return self._matrix


class Springs:
    """The weighted squares of `design @ x - targets`.

    With unit `normals`, one a row, only the share `grip` of a miss across its normal counts.
    """

    def __init__(
        self, design: sparse.csr_array, targets: Floats, weights: Floats, normals: Floats | None = None, grip: float = 1
    ) -> None:
        self.design, self.targets, self.weights, self.normals, self.grip = design, targets, weights, normals, grip

    def __call__(self, x: Floats, softness: float) -> tuple[float, Floats]:
        """The energy, and its (n, m) gradient."""
        forces = misses = self.design @ x - self.targets
        if self.normals is not None:
            along = np.einsum("ij,ij->i", misses, self.normals)[:, None] * self.normals
            forces = self.grip * misses + (1 - self.grip) * along
        forces = self.weights[:, None] * forces
        return float(np.einsum("ij,ij", forces, misses)), 2 * (self.design.T @ forces)

    def matrix(self, x: Floats, softness: float) -> sparse.csr_array:
        """The Hessian, between that along the normals and that across them."""
        scales = np.sqrt(2 * self.weights * np.sqrt(self.grip))
        return gram(sparse.diags_array(scales, format="csr") @ self.design)


def _summed(add: Callable[[int, int, Floats], float], count: int, x: Floats) -> tuple[float, Floats]:
    def block(start: int, stop: int) -> tuple[float, Floats]:
        gradient = np.zeros(x.shape)
        return add(start, stop, gradient), gradient

    blocks = min(max(count // BLOCK, 1), MOST_BLOCKS)
    (energy, gradient), *others = run_blocks(block, count, -(-count // blocks))
    for more, part in others:
        energy += more
        gradient += part
    return energy, gradient


def _pattern(nodes: Ints, count: int) -> tuple[sparse.csr_array, np.ndarray]:
    """The matrix with an entry for each two nodes of an element, and (k, n, n) where those are."""
    starts = np.arange(0, nodes.size + 1, nodes.shape[1], dtype=np.int32)
    ones = np.ones(nodes.size, bool)
    pattern = gram(sparse.csr_array((ones, nodes.ravel().astype(np.int32), starts), (len(nodes), count)))
    pattern.sort_indices()
    slots = np.empty((*nodes.shape, nodes.shape[1]), np.int32)
    rows = pattern.indptr, pattern.indices
    run_blocks(lambda a, b: kernels.find_slots(read_only(nodes[a:b]), *rows, slots[a:b]), len(nodes), BLOCK)
    return pattern, slots
