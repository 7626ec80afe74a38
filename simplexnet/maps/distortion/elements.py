"""A file's own quadrilaterals, hexahedra and curved elements, whose Jacobians must stay positive throughout."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet.geometry.elements.basis import Basis, basis
from simplexnet.geometry.elements.table import element
from simplexnet.maps.distortion.energy_kernels import Samples
from simplexnet.maps.distortion.samples import inverted
from simplexnet.topology.complex import Complex
from simplexnet.topology.faces import corner_subsets
from simplexnet.topology.quality import point_numbers

CHECKS = 6  # steps along each axis, for each degree, of the lattice on which a result is checked
CHUNK = 1 << 18  # places at a time
SINGULAR = 1e-9  # of an element's mean determinant: a place with less, such as a collapsed corner, does not count


class Elements(NamedTuple):
    """Some elements of one kind."""

    kind: str
    nodes: Ints  # (k, n)
    numbers: Ints  # (k,) counted through the blocks of the source

    def some(self, chosen: Array | slice) -> "Elements":
        """Those with these rows."""
        return Elements(self.kind, self.nodes[chosen], self.numbers[chosen])

    def samples(self, rest: Floats, stiffness: Floats, steps: int = 1) -> Samples:
        """Their Jacobians at a lattice of `steps` for each degree: at first, at their nodes.

        `stiffness` is (k,). A place that is singular or inverted at `rest` gets no weight.
        """
        shape = basis(self.kind)
        assert shape is not None
        at = _lattice(self.kind, shape, steps)
        table, dim = shape.monomials.table(at), at.shape[1]
        slopes = np.stack([table @ (shape.coefficients @ shape.monomials.derivative(a)).T for a in range(dim)], axis=2)
        offsets = rest[self.nodes] - rest[self.nodes[:, :1]]
        inverses, determinants = inverted(np.einsum("kni,qna->kqia", offsets, slopes, optimize=True))
        mean = determinants.mean(axis=1, keepdims=True)
        counts = determinants * np.sign(mean) > SINGULAR * np.abs(mean)
        volume = float(shape.quadrature(0)[1].sum())
        return Samples(
            self.nodes, slopes, inverses, counts * np.abs(determinants) * stiffness[:, None] * volume / len(at)
        )

    def chunks(self) -> Iterator["Elements"]:
        """Parts that are small enough to sample at `CHECKS` steps."""
        own = element(self.kind)
        count = max(CHUNK // (CHECKS * own.order + 1) ** own.shape.dim, 1)
        return (self.some(slice(start, start + count)) for start in range(0, len(self.nodes), count))


def own_elements(K: Complex) -> list[Elements]:
    """The finite elements behind the cells, other than plain simplices."""
    if K.source is None or K.source.weld is not None:
        return []
    found, first = [], 0
    for (kind, nodes), finite in zip(K.source.blocks, K.source.finite_elements, strict=True):
        if finite and nodes.shape[1] > K.dim + 1 and basis(kind) is not None:
            found.append(Elements(kind, nodes, first + np.arange(len(nodes))))
        first += len(nodes)
    return found


def with_side_nodes(K: Complex, facets: Ints) -> Ints:
    """The vertices of some facets, and the higher-order nodes on the elements' sides that those make up."""
    found = [facets.ravel()]
    for kind, nodes, _ in own_elements(K):
        shape, straight = basis(kind), element(kind).straight
        assert shape is not None
        for side in map(list, shape.sides if len(straight) > straight.shape[1] else ()):
            spans = np.sort(nodes[:, side], axis=1)
            found.append(nodes[_among(spans, facets)][:, np.isclose(straight[:, side].sum(axis=1), 1)].ravel())
    return np.unique(np.concatenate(found))


def _among(sides: Ints, facets: Ints) -> Array:
    """(s,) whether some of each side's corners are those of one of the facets."""
    subsets = corner_subsets(sides.shape[1], facets.shape[1])
    own = sides[:, subsets].reshape(-1, facets.shape[1])
    numbers = point_numbers(np.vstack([own, np.sort(facets, axis=1)]))
    return np.asarray(np.isin(numbers[: len(own)], numbers[len(own) :]).reshape(len(sides), -1).any(axis=1))


def _lattice(kind: str, shape: Basis, steps: int) -> Floats:
    """(q, d) evenly spaced places in the reference element, its corners among them."""
    count = steps * element(kind).order
    rows = np.array(list(itertools.product(range(count + 1), repeat=len(shape.centre))))
    rows = rows[rows[:, : shape.simplex].sum(axis=1) <= count]
    if element(kind).shape.name == "pyramid":  # Its Jacobian vanishes at the apex, and has a limit along each line.
        return np.minimum(rows / count, [1, 1, 0.9]) - shape.centre
    return rows / count - shape.centre
