"""The map that an estimator's samples make."""

from typing import Any

import numpy as np
from scipy import sparse

from simplexnet.geometry.elements.basis import basis, simplex_kind
from simplexnet.geometry.locate.index import interpolation_matrix
from simplexnet.geometry.subdivision.subdivide import subdivision
from simplexnet.maps.adaptive.estimator import ErrorEstimator
from simplexnet.maps.elements import ElementMap
from simplexnet.maps.nodal import NodalMap
from simplexnet.maps.plmap import PLMap
from simplexnet.topology.complex import Complex
from simplexnet.topology.source import Block, Source


def interpolant(estimator: ErrorEstimator, **options: Any) -> NodalMap:
    """A `PLMap`, or at a higher degree an `ElementMap` of Lagrange simplices, whose other nodes follow the vertices."""
    K, degree = estimator.mesh.complex(), estimator.degree
    if degree == 1 or K.dim == 0:
        return PLMap(K, estimator.values, **options)
    n, sources, numbers, values, mixes = K.n_vertices, [], [], [], []
    for cells in K.blocks:
        own: Any = basis(simplex_kind(cells.shape[1] - 1, degree)) if cells.shape[1] > 1 else None
        places = own.nodes[cells.shape[1] :] + own.centre if own else np.empty((0, 0))
        counts = np.rint(degree * np.c_[1 - places.sum(axis=1), places]).astype(np.int64)
        ids, found = estimator.sample(cells, counts)
        numbers.append(ids)
        values.append(found.reshape(ids.size, found.shape[2]))
        owners = np.arange(len(cells)).repeat(len(counts))
        mixes.append(interpolation_matrix(cells, n, owners, np.tile(counts / degree, (len(cells), 1))))
    distinct, first = np.unique(np.concatenate(numbers, axis=None), return_index=True)
    for cells, ids in zip(K.blocks, numbers, strict=True):
        kind = simplex_kind(cells.shape[1] - 1, degree) if cells.shape[1] > 1 else "vertex"
        sources.append(Source((Block(kind, np.c_[cells, n + distinct.searchsorted(ids)]),), np.arange(len(cells))))
    transfer = sparse.vstack([sparse.eye_array(n), sparse.vstack(mixes, "csr")[first]], "csr")
    finer = subdivision(K, K.blocks, np.arange(len(K.cells)), transfer).complex
    source = sources[0]._replace(lower=tuple(sources[1:]))
    domain = Complex(K.blocks, finer.points, finer.point_data, K.cell_data, source=source)
    return ElementMap(domain, np.vstack([estimator.values, np.concatenate(values)[first]]), **options)
