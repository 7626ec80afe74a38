"""Where a map's values outside its domain jump, and so tear what it moves.

Those values come from the closest point of the domain, which jumps wherever two parts of it are equally near.
"""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from simplexnet._base.arrays import in_space, lengths
from simplexnet._base.checks import Floats, Ints
from simplexnet.maps.base import Chain
from simplexnet.workflows.motion import Motion

SMALLEST = 1e-4  # of the moved points' diagonal
NEIGHBOURS = 6  # of a point in a cloud, which stand for its edges
QUARTERINGS = 10  # after which a slope no longer passes for a jump
EDGES = 1 << 18  # at a time


def tears(motion: Motion, points: Floats, edges: Ints | None) -> dict[str, Any]:
    """The "torn_edges", the "largest_tear" and where that is, among (n, 3) `points`; nothing if there is no tear."""
    x = points[:, : motion.inputs]
    if edges is None:
        x = x[np.isfinite(x).all(axis=1)]
        edges = _neighbours(x)
    outside = np.isnan(Chain(motion.links).replace(outside="nan")(x)[:, 0])
    edges, x = edges[outside[edges].any(axis=1)], in_space(x)
    y = motion.followed(x)
    if not len(edges) or not (known := np.isfinite(y).all(axis=1)).any():
        return {}
    least = SMALLEST * float(lengths(np.ptp(y[known], axis=0)))
    found = [
        _jumps(motion, x[part], y[part], least) for part in np.split(edges.T, range(EDGES, len(edges), EDGES), axis=1)
    ]
    places, gaps = (np.concatenate(parts) for parts in zip(*found, strict=True))
    if not len(gaps):
        return {}
    return {
        "torn_edges": len(gaps),
        "largest_tear": float(gaps.max()),
        "largest_tear_at": places[gaps.argmax()].tolist(),
    }


def _neighbours(x: Floats) -> Ints:
    others = KDTree(x).query(x, range(1, min(NEIGHBOURS + 1, len(x)) + 1))[1]
    pairs = np.sort(np.column_stack([np.arange(len(x)).repeat(others.shape[1]), others.ravel()]))
    return np.column_stack(np.divmod(np.unique(pairs[pairs[:, 0] < pairs[:, 1]] @ [len(x), 1]), len(x)))


def _jumps(motion: Motion, ends: Floats, images: Floats, least: float) -> tuple[Floats, Floats]:
    """The places and sizes of the jumps on segments with (2, e, 3) `ends`, by closing in on each one's oddest part."""
    bent = lengths(motion.followed(ends.mean(axis=0)) - images.mean(axis=0)) > least / 2
    ends, gaps, shares = ends[:, bent], np.empty(0), np.linspace(0, 1, 5)[:, None, None]
    for _ in range(QUARTERINGS):
        x = ends[0] + shares * (ends[1] - ends[0])
        steps = np.diff(motion.followed(x.reshape(-1, 3)).reshape(x.shape), axis=0)
        oddness = lengths(steps - np.median(steps, axis=0))
        rows = np.flatnonzero(oddness.max(axis=0) > least)
        oddest = oddness.argmax(axis=0)[rows]
        ends, gaps = x[[oddest, oddest + 1], rows], oddness[oddest, rows]
    return ends[0], gaps
