"""The rigid motion or similarity that comes closest to some pairs of points, from which a descent starts."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy.linalg import expm

from simplexnet._base.checks import Floats, Ints
from simplexnet.maps.distortion.energy import Springs


def rigidly_moved(points: Floats, pieces: Ints, vertices: Ints, positions: Floats) -> Floats:
    """Move each piece of (n, m) `points` so that its `vertices` come closest to their `positions`.

    `pieces` (n,) are labels below n. Of equally good turns the least is taken, and a piece with no pair stays.
    """
    labels, own = np.unique(pieces[vertices], return_inverse=True)
    dim, counts = points.shape[1], np.bincount(own)[:, None]

    def sums(rows: Floats) -> Floats:
        return np.column_stack([np.bincount(own, column) for column in rows.reshape(len(rows), -1).T])

    before, after = sums(points[vertices]) / counts, sums(positions) / counts
    products = sums((points[vertices] - before[own])[:, :, None] * (positions - after[own])[:, None])
    ties = 1e-13 * np.abs(products).max(axis=1, keepdims=True) + 1e-200
    left, _, right = np.linalg.svd((products + ties * np.eye(dim).ravel()).reshape(-1, dim, dim))
    left[..., -1] *= np.sign(np.linalg.det(left @ right))[:, None]
    moved, rows = points.copy(), np.flatnonzero(np.isin(pieces, labels))
    piece = np.searchsorted(labels, pieces[rows])
    moved[rows] = np.einsum("ni,nij->nj", points[rows] - before[piece], (left @ right)[piece]) + after[piece]
    return moved


def similarly_moved(x: Floats, springs: Sequence[Springs]) -> Floats:
    """(n, m) points after one Newton step towards the similarity that relaxes the springs most."""
    axes, offsets = np.eye(x.shape[1]), x - x.mean(axis=0)
    generators = np.array([axes, *(np.outer(a, b) - np.outer(b, a) for a, b in itertools.combinations(axes, 2))])
    modes = np.concatenate([offsets @ generators, np.broadcast_to(axes[:, None], (len(axes), *x.shape))])
    forces, *moved = (sum(term(y, 0.0)[1] for term in springs) for y in (x, *(x + modes)))
    hessian = np.einsum("anm,bnm->ab", modes, np.array(moved) - forces)
    shares = np.linalg.lstsq(hessian, -np.einsum("anm,nm->a", modes, forces))[0]
    turn = expm(np.tensordot(shares[: len(generators)].clip(-0.2, 0.2), generators, 1))
    return x + offsets @ (turn - axes) + shares[len(generators) :]
