"""The sparse inverse covariance on a chordal graph: LoGo (Barfuss, Massara, Di Matteo and Aste, 2016)."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Array, Floats, Ints, real_array
from simplexnet._base.errors import InputError
from simplexnet.filtering.cliques import clique_tree
from simplexnet.filtering.growth import ROUNDING
from simplexnet.filtering.weighted import places_in
from simplexnet.topology.complex import Complex

if TYPE_CHECKING:
    from scipy import sparse

SINGULAR = 1e-12  # A clique's correlations must have no eigenvalue below this, nor below their own rounding.


def sparse_precision(T: Complex, covariance: ArrayLike) -> sparse.csr_array:
    """The inverse covariance that is zero off the edges of `T`, and whose inverse equals `covariance` on them.

    It is the Gaussian model of greatest likelihood on that graph: the sum of the inverse covariances of the cliques,
    less those of the separators. So it exists even where there are fewer rows of data than variables.

    Parameters
    ----------
    T
        A complex whose edges make a chordal graph, such as one from `tmfg` or `mfcf`.
    covariance
        (n, n); only its diagonal and its entries on the edges are read. A data frame is matched to the names of `T`.

    Returns
    -------
    scipy.sparse.csr_array
        (n, n) symmetric and positive definite, in the order of the vertices of `T`.
    """
    from scipy import sparse

    if not isinstance(T, Complex):
        raise InputError(f"T must be a Complex, such as mfcf(weights) gives, not a {type(T).__name__}")
    matrix, n = real_array(covariance, "covariance"), T.n_vertices
    places, tree = places_in(covariance, T, "covariance"), clique_tree(T)
    names = T.point_data.get("name", np.array(getattr(covariance, "columns", range(n)), dtype=object))
    alone = [(vertex,) for vertex in np.setdiff1d(range(n), T.simplices(0)).tolist()]
    cliques = [(clique, 1) for clique in tree.cliques + alone]
    separators = [(separator, -count) for separator, count in zip(tree.separators, tree.multiplicities, strict=True)]
    precision = sparse.csr_array((n, n))
    for terms in (cliques, separators):  # A singular separator lies in a singular clique, which is named first.
        for size, alike in itertools.groupby(sorted(terms, key=lambda term: len(term[0])), lambda term: len(term[0])):
            sets, factors = map(np.array, zip(*alike, strict=True))
            inverses = _inverses(matrix[places[sets][:, :, None], places[sets][:, None, :]], sets, names)
            at = sets.repeat(size, axis=1).ravel(), np.tile(sets, size).ravel()
            precision += sparse.csr_array(((inverses * factors[:, None, None]).ravel(), at), (n, n))
    return sparse.csr_array((precision + precision.T) / 2)


def _inverses(blocks: Array, cliques: Ints, names: Array) -> Floats:
    """(cliques, k, k) the inverse of each block. They are inverted as correlations, so that units do not matter."""

    def refuse(wrong: Array, fault: str) -> NoReturn:
        members = ", ".join(map(repr, names[cliques[np.argwhere(wrong)[0, 0]]].tolist()))
        raise InputError(f"the covariance of the clique ({members}) {fault}")

    rounding = np.finfo(blocks.dtype if blocks.dtype.kind == "f" else float).eps * 4 * cliques.shape[1]
    least, variances = max(SINGULAR, float(rounding)), np.diagonal(blocks, axis1=1, axis2=2).astype(np.float64)
    if not np.isfinite(blocks).all():
        refuse(~np.isfinite(blocks), "is not finite")
    if (flat := variances <= 0).any():
        refuse(flat, f"is singular: {names[cliques[flat]].tolist()[0]!r} has a variance of {variances[flat][0]:g}")
    scales = np.sqrt(variances[:, :, None]) * np.sqrt(variances[:, None, :])
    correlations = blocks / scales
    if (uneven := np.abs(correlations - correlations.mT) > ROUNDING).any():
        refuse(uneven, "is not symmetric")
    values, axes = np.linalg.eigh(correlations)
    if (values < -least).any():
        refuse(values < -least, "is not positive definite; were its pairs measured on different rows?")
    if (values < least).any():
        refuse(values < least, "is singular: leave out a variable that the others determine, or use smaller cliques")
    return (axes / values[:, None, :]) @ axes.mT / scales
