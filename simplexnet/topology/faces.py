"""The one face enumeration."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Ints


class Faces(NamedTuple):
    """The distinct faces of one dimension, and where each simplex's faces are among them."""

    simplices: Ints  # (f, dim + 1); each row ascends, and the rows are in lexicographic order
    of_blocks: tuple[
        Ints, ...
    ]  # for each block, (rows, subsets) in `itertools.combinations` order of its corners


def enumerate_faces(blocks: Sequence[Ints], dim: int) -> Faces:
    """The faces of dimension `dim` of the simplices in `blocks`, each an array with one simplex a row."""
    subsets = [list(itertools.combinations(range(block.shape[1]), dim + 1)) for block in blocks]
    rows = [block[:, s].reshape(-1, dim + 1) for block, s in zip(blocks, subsets, strict=True)]
    simplices, inverse = np.unique(np.sort(np.concatenate(rows)), axis=0, return_inverse=True)
    parts = np.split(inverse, np.cumsum([len(r) for r in rows])[:-1])
    return Faces(simplices, tuple(p.reshape(len(b), -1) for p, b in zip(parts, blocks, strict=True)))
