"""Where a descent starts: at the closest rigid motion or similarity, or at a blend of the walls' own screw motions."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
from scipy.linalg import expm
from scipy.spatial.transform import Rotation

from simplexnet._base.arrays import in_space, lengths
from simplexnet._base.checks import Array, Floats, Ints
from simplexnet.maps.distortion.energy import Springs

SLIGHT = 0.05  # radians: a turn that straight moves follow well enough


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
    turns = _rotations(products.reshape(-1, dim, dim))
    moved, rows = points.copy(), np.flatnonzero(np.isin(pieces, labels))
    piece = np.searchsorted(labels, pieces[rows])
    moved[rows] = np.einsum("ni,nij->nj", points[rows] - before[piece], turns[piece]) + after[piece]
    return moved


def _rotations(products: Floats) -> Floats:
    """(k, m, m) the rotations of rows that are closest to these sums of outer products. Of several, the least."""
    ties = 1e-13 * np.abs(products).max(axis=(1, 2), keepdims=True) + 1e-200
    left, _, right = np.linalg.svd(products + ties * np.eye(products.shape[1]))
    left[..., -1] *= np.sign(np.linalg.det(left @ right))[:, None]
    return left @ right


def screwed(x: Floats, moves: Floats, cells: Ints, pinned: Array, spread: Callable[[Floats], Floats]) -> Floats | None:
    """(n, m) positions at which the `pinned` vertices have made their `moves`, and the cells beside them turn along.

    Each pinned vertex has the screw motion that best fits its pinned edges, and `spread` blends their logarithms, as
    in Arsigny and others' polyrigid transformations. Blending the moves would leave a boundary layer pointing the old
    way. None if nothing turns.
    """
    dim, cells = x.shape[1], cells[pinned[cells].sum(axis=1) > 1]
    ends = np.vstack([cells[:, pair] for pair in itertools.combinations(range(cells.shape[1]), 2)])
    ends = np.searchsorted(rows := np.flatnonzero(pinned), ends[pinned[ends].all(axis=1)])
    before, after = (y[rows[ends[:, 1]]] - y[rows[ends[:, 0]]] for y in (x, x + moves))
    products, turns = np.zeros((len(rows), dim, dim)), np.tile(np.eye(3), (len(rows), 1, 1))
    np.add.at(products, ends.T, (before / lengths(before)[:, None] ** 2)[:, :, None] * after[:, None])
    turns[:, :dim, :dim] = _rotations(products).mT
    if not len(ends) or lengths(spins := Rotation.from_matrix(turns).as_rotvec()).max() < SLIGHT:
        return None
    # Near half a turn, rounding would send some vertices one way round and some the other.
    against = (lengths(spins) > 0.9 * np.pi) & (spins @ spins[lengths(spins).argmax()] < 0)
    spins[against] *= 1 - 2 * np.pi / lengths(spins[against])[:, None]

    def mixed(v: Floats, spins: Floats, once: Floats | float, twice: Floats) -> Floats:
        return v + once * (across := np.cross(spins, v)) + twice * np.cross(spins, across)

    places, angles = in_space(x), np.maximum(lengths(spins), 1e-4)[:, None]
    speeds = mixed(in_space(moves[rows]), spins, -0.5, (1 - angles / 2 / np.tan(angles / 2)) / angles**2)
    twists, own = np.zeros((len(x), 6)), slice(None) if dim == 3 else slice(2, 5)
    twists[rows] = np.hstack([spins, speeds - np.cross(spins, places[rows])])
    twists[:, own] = spread(twists[:, own])
    spins, shifts = np.hsplit(twists, 2)
    angles = np.maximum(lengths(spins), 1e-4)[:, None]
    once, twice = np.sinc(angles / (2 * np.pi)) ** 2 / 2, (angles - np.sin(angles)) / angles**3
    return x + mixed(np.cross(spins, places) + shifts, spins, once, twice)[:, :dim]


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
