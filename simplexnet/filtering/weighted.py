"""A complex with a weight on every edge."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Array, Floats, Ints, frozen, real_array
from simplexnet._base.errors import InputError
from simplexnet.topology.complex import Complex


class WeightedComplex(Complex):
    """A complex that was filtered from a matrix of weights, or that came from a weighted graph.

    Attributes
    ----------
    weights
        (f_1,) the weight of each of `simplices(1)`, with its sign.
    """

    weights: Floats
    _PARTS = (*Complex._PARTS, "weights")

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | {"weights": frozen(state["weights"])})

    @classmethod
    def of(cls, K: Complex, weights: ArrayLike) -> WeightedComplex:
        """`K` with a weight on every edge."""
        self = cls.__new__(cls)
        self.__setstate__(K.__getstate__() | {"weights": np.array(weights, np.float64)})
        return self


def tree_edges(cells: Ints) -> tuple[Ints, Ints]:
    """The two ends of each edge of a tree of cliques, in which a later cell starts with its new vertex."""
    a, b = (cells[0, ends] for ends in np.triu_indices(cells.shape[1], 1))
    return np.concatenate([a, cells[1:, 0].repeat(cells.shape[1] - 1)]), np.concatenate([b, cells[1:, 1:].ravel()])


def clique_forest(trees: list[Ints], matrix: Array, names: Iterable[Any] | None) -> WeightedComplex:
    """The complex of some trees of cliques, with its names and with its weights from `matrix`."""
    widths = sorted({tree.shape[1] for tree in trees}, reverse=True)
    cells, *lower = (np.concatenate([tree for tree in trees if tree.shape[1] == width]) for width in widths)
    K = Complex.trusted(cells, None, lower=lower)
    a, b = map(np.concatenate, zip(*map(tree_edges, trees), strict=True))
    in_order = np.sort(np.minimum(a, b) * len(matrix) + np.maximum(a, b))
    K = K if names is None else K.with_data({"name": [str(name) for name in names]})
    return WeightedComplex.of(K, matrix[np.divmod(in_order, len(matrix))])


def edge_values(table: Any, K: Complex) -> Array:
    """(f_1,) the entries of a square array, data frame or sparse matrix on the edges of `K`."""
    a, b = places_in(table, K, "weights")[K.simplices(1).T]
    matrix = table.tocsr() if hasattr(table, "tocsr") else real_array(table, "weights")
    return np.asarray(matrix[a, b]).ravel() if len(a) else np.empty(0)


def places_in(table: Any, K: Complex, what: str) -> Ints:
    """Where each vertex of `K` is along both axes of a square `table`: by name if both have names, else by number."""
    n, labels = K.n_vertices, [str(label) for label in getattr(table, "columns", ())]
    if hasattr(table, "iloc") and list(table.index) != list(table.columns) and set(table.index) == set(table.columns):
        raise InputError(f"the rows of {what} are in another order than its columns")
    names = [str(name) for name in K.point_data.get("name", ())]
    if labels and names and labels != names and labels != [str(i) for i in range(len(labels))]:
        place = {label: i for i, label in enumerate(labels)}
        if len(place) < len(labels) or len(set(names)) < n:
            raise InputError(f"{what} cannot be matched to the complex by name, since a name is repeated")
        if missing := [name for name in names if name not in place]:
            raise InputError(f"{what} has no column {missing[0]!r}")
        places, n = np.array([place[name] for name in names]), len(labels)
    else:
        places = np.arange(n)
    if (shape := np.shape(table)) != (n, n):
        raise InputError(f"{what} must have shape ({n}, {n}), a row and a column for each vertex, not {shape}")
    return places
