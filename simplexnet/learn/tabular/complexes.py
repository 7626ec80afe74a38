"""Complexes that join the columns which act together on the target.

Independent columns that interact never meet in a TMFG of correlations. A small pilot forest finds them:
two columns interact where a split on one pays off below a split on the other.
"""

from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet.learn.graphs import filtered, placed
from simplexnet.topology.complex import Complex

PILOT_ROWS = 8192
PILOT_TREES = 32


class Relevance(NamedTuple):
    """How much of the target the pilot explains with each of n columns, and with pairs of the best k."""

    shares: Floats  # (n,) above zero, and summing to one
    best: Ints  # (k,) columns
    pairs: Floats  # (k, k)


def pilot(x: Array, y: Array, weights: Floats, candidates: int, rng: np.random.Generator) -> Relevance:
    """Fit the forest to (rows, n) ranks, (rows, outputs) targets and (rows,) weights; pair up `candidates` columns."""
    rows, n = rng.permutation(len(x))[:PILOT_ROWS], x.shape[1]
    forest = ExtraTreesRegressor(
        PILOT_TREES,
        max_leaf_nodes=256,
        min_samples_leaf=min(5, 1 + len(x) // 25),
        max_features=min(0.6, 256 / n),
        random_state=rng.integers(2**31),
    ).fit(x[rows], y[rows] if y.shape[1] > 1 else y[rows, 0], weights[rows])
    # A column that the pilot missed keeps a small share, so that the networks may still find a use for it.
    shares = np.maximum(forest.feature_importances_, 0) + 0.01 / n
    ranked = np.argsort(-shares, kind="stable")
    varying = ranked[np.ptp(x, axis=0)[ranked] > 0]
    best = varying[:candidates] if len(varying) else ranked[:1]
    place = np.full(n, len(best))  # The other columns share one more row, which is dropped.
    place[best] = np.arange(len(best))
    pairs = np.zeros((len(best) + 1, len(best) + 1))
    for estimator in forest.estimators_:
        _credit_pairs(estimator.tree_, place, pairs)
    return Relevance(shares / shares.sum(), best, (pairs + pairs.T)[:-1, :-1] * (1 - np.eye(len(best))))


def _credit_pairs(tree: Any, place: Ints, pairs: Floats) -> None:
    """Add the gain of each split to the pairs of its column with those of the splits above it."""
    nodes = np.flatnonzero(tree.feature >= 0)
    left, right = tree.children_left[nodes], tree.children_right[nodes]
    error = tree.impurity * tree.weighted_n_node_samples
    gain = np.maximum(error[nodes] - error[left] - error[right], 0)
    parent = np.full(tree.node_count, -1)
    parent[left] = parent[right] = nodes
    above = parent[nodes]
    while (inside := above >= 0).any():
        nodes, gain, above = nodes[inside], gain[inside], above[inside]
        np.add.at(pairs, (place[tree.feature[nodes]], place[tree.feature[above]]), gain)
        above = parent[above]


def draw_complexes(
    relevance: Relevance, count: int, size: int, clique_size: int, rng: np.random.Generator
) -> list[Complex]:
    """Graphs filtered from the pairs' relevance, each on at most `size` columns, with the others as lone vertices.

    They differ by chance, and because a pair counts for less each time that it has been joined.
    """
    shares, best, pairs = relevance
    uses = np.zeros_like(pairs)
    complexes = []
    for _ in range(count):
        chosen = np.argsort(-shares[best] * rng.lognormal(0, 0.5, len(best)), kind="stable")[:size]
        weights = np.sqrt(pairs / (1 + uses + uses.T)) * rng.lognormal(0, 0.3, pairs.shape)
        T = filtered((weights + weights.T)[np.ix_(chosen, chosen)], clique_size)
        uses[tuple(chosen[T.simplices(1)].T)] += 1
        complexes.append(placed(T, best[chosen], len(shares)))
    return complexes
