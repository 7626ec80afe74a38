"""The complex that a model's HNN is built on: one filtered from weights, or the user's own."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.errors import InputError
from simplexnet.filtering.mfcf import mfcf
from simplexnet.filtering.tmfg import tmfg
from simplexnet.topology.complex import Complex


def filtered(weights: Floats, clique_size: int) -> Complex:
    """The TMFG for cliques of 4, as in the paper; the vertices alone for 1; and otherwise the MFCF."""
    if clique_size == 1:
        return Complex(np.arange(len(weights))[:, None])
    return tmfg(weights) if clique_size == 4 else mfcf(weights, clique_size)


def placed(K: Complex, places: Ints, n: int) -> Complex:
    """`K` with its vertices at `places` among n, and the others as lone vertices."""
    blocks = [places[block] for block in K.blocks]
    alone = np.setdiff1d(range(n), np.concatenate(blocks, axis=None))[:, None]
    return Complex([block for block in (*blocks, alone) if len(block)])


def on_columns(K: Any, columns: Sequence[str], are_named: bool) -> Complex:
    """A user's complex with one vertex a column. They are matched by name if both have names, and else by number."""
    if not isinstance(K, Complex):
        raise InputError(f"complex must be a Complex, such as mfcf or from_networkx gives, not a {type(K).__name__}")
    names = [str(name) for name in K.point_data.get("name", ())]
    if not (names and are_named):
        if K.n_vertices > len(columns):
            raise InputError(f"complex has {K.n_vertices} vertices, and the data only {len(columns)} columns")
        return placed(K, np.arange(K.n_vertices), len(columns))
    place = {name: j for j, name in enumerate(columns)}
    for name, count in Counter(names).items():
        if name not in place or count > 1:
            fault = "twice" if name in place else "that is not among the columns that the model reads"
            raise InputError(f"complex has a vertex {name!r} {fault}")
    return placed(K, np.array([place[name] for name in names]), len(columns))
